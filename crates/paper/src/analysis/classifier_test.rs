//! The classifier two-sample test: can a classifier tell SGD's solutions from the posterior's draws, or from any
//! tempered one's?

use moonbayes_core::comparison::Comparison;
use moonbayes_core::comparison::matching::Match;
use moonbayes_core::parallel;
use moonbayes_core::posterior::Posterior;
use moonbayes_core::reference::Rung;
use moonbayes_core::sample::draws::Draws;
use moonbayes_core::stats::{Estimate, argmin};
use moonbayes_core::two_sample::{Answer, FOLDS, Folded, MIN_EFFECTIVE_DRAWS, THRESHOLD, TwoSample};
use serde::{Deserialize, Serialize};

use super::contrast::Contrasts;

/// The factors by which the solutions and the replicates might grow, the cheapest first.
const GROWTH: [(usize, usize); 6] = [(2, 1), (4, 1), (4, 2), (8, 4), (16, 8), (32, 16)];

/// What would settle an answer that is undecided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Need {
    /// A larger sample, with these total numbers of solutions and of replicates.
    More { solutions: usize, replicates: usize },
    /// The solutions' losses are below the coldest rung's.
    Colder,
    /// The posterior has no ladder of tempered posteriors.
    Ladder,
    /// The bound lies so near the threshold, or the rungs so disagree, that no sample within reach would settle it.
    Nothing,
    /// The classifier finds nothing, but the sample is of chains that have not mixed.
    Mixing,
    /// The reference failed a check at a rung that the answer uses.
    PassingChecks,
}

/// The solutions against one tempered posterior.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RungTest {
    pub nbeta: f64,
    pub two_sample: TwoSample,
    /// The bound between two halves of that posterior, where there is no difference to find. It needs two replicates.
    pub floor: f64,
}

impl RungTest {
    pub fn total_variation(&self) -> Estimate {
        self.two_sample.total_variation()
    }

    /// The least growth at which the classifier's present rates would decide.
    fn need(&self, solutions: usize, replicates: usize) -> Need {
        // With few solutions the rates say little, since a classifier learns more from more.
        if self.total_variation().value.is_nan() || solutions < MIN_EFFECTIVE_DRAWS {
            return Need::More {
                solutions: solutions.max(MIN_EFFECTIVE_DRAWS),
                replicates: if replicates < 2 { FOLDS } else { replicates },
            };
        }
        for (more_solutions, more_replicates) in GROWTH {
            let bounds =
                self.two_sample.bounds.map(|bound| bound.grown([more_solutions as f64, more_replicates as f64]));
            if (TwoSample { bounds }).answer(more_solutions * solutions) != Answer::Undecided {
                return Need::More { solutions: more_solutions * solutions, replicates: more_replicates * replicates };
            }
        }
        Need::Nothing
    }
}

/// The answer to one of the two questions, with the test that it rests on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TestResult {
    pub answer: Answer,
    pub test: RungTest,
    pub need: Option<Need>,
}

impl TestResult {
    fn from_test(test: RungTest, solutions: usize, replicates: usize) -> Self {
        let answer = test.two_sample.answer(solutions);
        Self { answer, test, need: (answer == Answer::Undecided).then(|| test.need(solutions, replicates)) }
    }

    /// Replaces the result with "undecided", because the draws that it needs failed a check.
    pub fn withdraw(&mut self) {
        let test = RungTest { nbeta: f64::NAN, two_sample: TwoSample::UNKNOWN, floor: f64::NAN };
        *self = Self { answer: Answer::Undecided, test, need: Some(Need::PassingChecks) };
    }
}

#[derive(Serialize, Deserialize)]
pub struct ClassifierTest {
    /// Do the solutions follow the posterior?
    pub posterior: TestResult,
    /// Do the solutions follow some tempered posterior?
    pub tempered: TestResult,
    /// The nβ whose median loss is the solutions'; `None` if the solutions' median is below the coldest rung's.
    pub matched: Option<Match>,
    /// The tests by rising nβ: the prior, every rung and the match.
    pub by_rung: Vec<RungTest>,
    pub contrasts: Contrasts,
    /// The effective sample size of the solutions.
    pub effective: usize,
}

impl ClassifierTest {
    /// Extends the `comparison` of the solutions with the posterior to every other rung. `matched` has the draws at the
    /// matched nβ, and the test against them.
    pub fn test(
        posterior: &Posterior,
        own: &Draws,
        comparison: &Comparison,
        matched: Option<(&Rung, TwoSample)>,
    ) -> Self {
        let problem = posterior.problem();
        let reference = posterior.reference();
        let effective = comparison.effective_draws;
        let replicates = reference.replicates.len();
        let with_floor = |rung: &Rung, two_sample: TwoSample| RungTest {
            nbeta: rung.nbeta,
            two_sample,
            floor: rung.between_halves(problem).map_or(f64::NAN, |halves| halves.total_variation().value),
        };
        let at_posterior = with_floor(reference.posterior(), comparison.test);
        let at_match = matched.map(|(rung, test)| with_floor(rung, test));
        let folded = Folded::new(problem, own, effective, replicates);
        let mut by_rung = parallel::map(posterior.rungs_from_prior(), |rung| {
            if rung.nbeta == at_posterior.nbeta { at_posterior } else { with_floor(&rung, folded.against(&rung.draws)) }
        });
        by_rung.extend(at_match);
        by_rung.sort_by(|a, b| a.nbeta.total_cmp(&b.nbeta));
        let is_unmixed = comparison.chains.is_some_and(|chains| chains.is_unmixed());
        let unless_unmixed = |result: TestResult| match result.answer {
            Answer::Yes if is_unmixed => TestResult { answer: Answer::Undecided, need: Some(Need::Mixing), ..result },
            _ => result,
        };
        let matched_temperature = if matched.is_some() {
            comparison.matched_rung.map(|rung| Match { nbeta: comparison.matched_nbeta, rung })
        } else {
            None
        };
        let mut tempered = is_tempered(at_posterior, at_match, &by_rung, effective, replicates);
        if !reference.has_ladder && tempered.need == Some(Need::Colder) {
            tempered.withdraw();
            tempered.need = Some(Need::Ladder);
        }
        Self {
            posterior: unless_unmixed(TestResult::from_test(at_posterior, effective, replicates)),
            tempered: unless_unmixed(tempered),
            matched: matched_temperature,
            by_rung,
            contrasts: Contrasts::between(
                problem,
                own,
                &reference.posterior().draws,
                matched.map(|(rung, _)| &rung.draws),
            ),
            effective,
        }
    }

    /// The match, if the `tempered` result rests on the test there, and not on a rung's.
    pub fn deciding_match(&self) -> Option<Match> {
        self.matched.filter(|matched| matched.nbeta.value == self.tempered.test.nbeta)
    }

    /// The nβ of the `tempered` result. A rung has no interval, and a ladder that ends too soon gives no nβ.
    pub fn nbeta(&self) -> Estimate {
        match self.deciding_match() {
            Some(matched) => matched.nbeta,
            None if self.tempered.need == Some(Need::Colder) => Estimate::UNDEFINED,
            None => Estimate::without_interval(self.tempered.test.nbeta),
        }
    }
}

/// A yes at any rung is a yes. A no needs the matched nβ.
fn is_tempered(
    at_posterior: RungTest,
    at_match: Option<RungTest>,
    all: &[RungTest],
    solutions: usize,
    replicates: usize,
) -> TestResult {
    let result = |test: RungTest| TestResult::from_test(test, solutions, replicates);
    let nearest = argmin(all.iter().map(|test| test.total_variation().value)).map_or(at_posterior, |index| all[index]);
    let mut by_preference = at_match.iter().chain([&at_posterior, &nearest]).chain(all);
    if let Some(&test) = by_preference.find(|test| test.two_sample.answer(solutions) == Answer::Yes) {
        return result(test);
    }
    match at_match.map(result) {
        None => TestResult { answer: Answer::Undecided, test: nearest, need: Some(Need::Colder) },
        // A rung that does better than the threshold stands in the way of a "no".
        Some(matched) if matched.answer == Answer::No && nearest.total_variation().value < THRESHOLD => result(nearest),
        Some(matched) => matched,
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::testing::test_of_shifted_normals;

    use super::*;

    fn test(nbeta: f64, solutions: usize, shift: f32) -> RungTest {
        RungTest { nbeta, two_sample: test_of_shifted_normals(solutions, shift), floor: f64::NAN }
    }

    #[test]
    fn an_undecided_answer_says_how_many_solutions_it_needs() {
        assert_eq!(test(1.0, 150, 0.0).need(150, 4), Need::More { solutions: 200, replicates: 4 });
        assert!(matches!(test(1.0, 400, 1.1).need(400, 4), Need::More { solutions: 800.., .. } | Need::Nothing));
    }

    #[test]
    fn tempered_is_no_only_at_a_match_and_with_no_rung_near() {
        let far = test(1.0, 400, 9.0);
        let same = test(2.0, 400, 0.0);
        let unsure = test(3.0, 100, 0.0);
        let tempered = |matched: Option<RungTest>, other: RungTest| {
            let found = is_tempered(far, matched, &[far, other], 400, 4);
            (found.answer, found.test.nbeta, found.need == Some(Need::Colder))
        };
        assert_eq!(tempered(Some(far), far), (Answer::No, 1.0, false));
        assert_eq!(tempered(Some(far), same), (Answer::Yes, 2.0, false));
        assert_eq!(tempered(None, far), (Answer::Undecided, 1.0, true));
        assert!(unsure.total_variation().value < THRESHOLD && tempered(Some(far), unsure).0 != Answer::No);
    }
}
