//! The direct test: can a classifier tell SGD's solutions from the posterior's draws, or from any tempered one's?

mod bound;
pub mod contrast;
mod discriminant;
mod matching;
mod matrix;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::Experiment;
use super::experiment::Rung;
use super::spaces::{Aspect, Spaces};
use crate::parallel;
use crate::stats::{Interval, argmin};
pub use bound::Bound;
use bound::{Fold, identity};
use contrast::Contrasts;
pub use matching::Match;

/// Two samples are told apart if the bound is surely above this.
pub const THRESHOLD: f64 = 0.2;
/// A classifier with less than this to learn from finds nothing, so its silence is no "yes".
pub const LEAST_SOLUTIONS: usize = 200;
const FOLDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// This test cannot tell them apart.
    Yes,
    No,
    Undecided,
}

/// What would settle an answer that is undecided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Need {
    /// So many solutions and so many replicates, in all.
    More { solutions: usize, replicates: usize },
    /// The solutions' losses are below the coldest rung's.
    Colder,
    /// The bound lies so near the threshold, or the rungs so disagree, that no sample within reach would settle it.
    Nothing,
}

/// The solutions against one tempered posterior.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TwoSample {
    pub nbeta: f64,
    /// In each of [`Aspect::BOTH`].
    pub bounds: [Bound; 2],
    /// The larger bound between two halves of the draws, where there is no difference to find. It needs four replicates.
    pub floor: f64,
}

impl TwoSample {
    /// The larger bound counts.
    pub fn tv(&self) -> f64 {
        self.bounds[0].tv().max(self.bounds[1].tv())
    }

    pub fn interval(&self) -> Interval {
        let [a, b] = self.bounds.map(|bound| bound.interval());
        Interval(a.0.max(b.0), a.1.max(b.1))
    }

    fn answer(&self, solutions: usize) -> Answer {
        match self.interval() {
            Interval(low, _) if low > THRESHOLD => Answer::No,
            Interval(_, high) if high < THRESHOLD && solutions >= LEAST_SOLUTIONS => Answer::Yes,
            _ => Answer::Undecided,
        }
    }

    /// The least growth, by doubling the solutions and then the replicates too, at which these rates would decide.
    fn need(&self, solutions: usize, replicates: usize) -> Need {
        // With few solutions the rates say little, since a classifier learns more from more.
        if self.tv().is_nan() || solutions < LEAST_SOLUTIONS {
            return Need::More {
                solutions: solutions.max(LEAST_SOLUTIONS),
                replicates: if replicates < 2 { FOLDS } else { replicates },
            };
        }
        let decides = |&(more, again): &(usize, usize)| {
            let bounds = self.bounds.map(|bound| bound.grown([more as f64, again as f64]));
            Self { bounds, ..*self }.answer(more * solutions) != Answer::Undecided
        };
        let found = [(2, 1), (4, 1), (4, 2), (8, 4), (16, 8), (32, 16)].into_iter().find(decides);
        found.map_or(Need::Nothing, |(more, again)| Need::More {
            solutions: more * solutions,
            replicates: again * replicates,
        })
    }
}

/// One of the two answers, with the trial that it rests on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub answer: Answer,
    pub trial: TwoSample,
    pub need: Option<Need>,
}

#[derive(Serialize, Deserialize)]
pub struct Direct {
    /// Is it the posterior?
    pub posterior: Finding,
    /// Is it some tempered posterior?
    pub tempered: Finding,
    /// The nβ whose median loss is the solutions'; none if theirs is below the coldest rung's.
    pub matched: Option<Match>,
    /// By rising nβ: the prior, every rung and the match.
    pub trials: Vec<TwoSample>,
    pub contrasts: Contrasts,
}

impl Direct {
    /// `None` without solutions or without SMC.
    pub fn of(experiment: &Experiment) -> Option<Self> {
        let reference = experiment.reference.as_ref().filter(|_| !experiment.solutions.is_empty())?;
        let (weights, losses) = (experiment.weights(), experiment.losses());
        let prior = matching::Prior::draw(experiment, reference.posterior());
        let hottest = prior.rung();
        let ladder: Vec<&Rung> = [&hottest].into_iter().chain(reference.rungs()).collect();
        let (matched, draws) = matching::find(&ladder, &losses).unzip();
        let rungs: Vec<&Rung> = ladder.iter().copied().chain(&draws).collect();
        let mut trials = trials(&Spaces::of(experiment), &weights, &losses, &rungs);
        let at_match = matched.and(trials.last().cloned());
        let at_n = trials.iter().find(|trial| trial.nbeta == reference.posterior().nbeta)?.clone();
        trials.sort_by(|a, b| a.nbeta.total_cmp(&b.nbeta));
        let (posterior, tempered) = judge(at_n, at_match, &trials, weights.len(), reference.replicates.len());
        let contrasts = Contrasts::of(experiment, reference.posterior(), draws.as_ref());
        Some(Self { posterior, tempered, matched, trials, contrasts })
    }

    /// Whether the second answer rests on the trial at the match, and not on a rung's.
    pub fn is_at_match(&self) -> bool {
        self.matched.is_some_and(|matched| matched.nbeta == self.tempered.trial.nbeta)
    }

    /// The nβ of the second answer. A rung has no interval, and a ladder that ends too soon gives no nβ.
    pub fn nbeta(&self) -> (f64, Interval) {
        match self.matched {
            Some(matched) if self.is_at_match() => (matched.nbeta, matched.interval),
            _ if self.tempered.need == Some(Need::Colder) => (f64::NAN, Interval::UNDEFINED),
            _ => (self.tempered.trial.nbeta, Interval::UNDEFINED),
        }
    }
}

fn judge(
    at_n: TwoSample,
    at_match: Option<TwoSample>,
    all: &[TwoSample],
    solutions: usize,
    replicates: usize,
) -> (Finding, Finding) {
    let on = |trial: &TwoSample| {
        let answer = trial.answer(solutions);
        Finding {
            answer,
            trial: trial.clone(),
            need: (answer == Answer::Undecided).then(|| trial.need(solutions, replicates)),
        }
    };
    let (posterior, matched) = (on(&at_n), at_match.as_ref().map(on));
    let nearest = on(argmin(all.iter().map(TwoSample::tv)).map_or(&at_n, |nearest| &all[nearest]));
    let yes = matched
        .iter()
        .chain([&posterior, &nearest])
        .cloned()
        .chain(all.iter().map(on))
        .find(|found| found.answer == Answer::Yes);
    let tempered = match (yes, matched) {
        (Some(yes), _) => yes,
        (None, None) => Finding { answer: Answer::Undecided, need: Some(Need::Colder), ..nearest },
        // A rung that does better than the threshold stands in the way of a "no".
        (None, Some(matched)) if matched.answer == Answer::No && nearest.trial.tv() < THRESHOLD => nearest,
        (None, Some(matched)) => matched,
    };
    (posterior, tempered)
}

/// The solutions, given with their losses, against each rung.
fn trials(spaces: &Spaces, solutions: &[&[f32]], losses: &[f64], rungs: &[&Rung]) -> Vec<TwoSample> {
    // The loss follows from the predictions, but from all of them, and it is what tells one rung from the next.
    let coordinates = |aspect, weights: &[f32], loss: f64| {
        let level = (aspect == Aspect::Function).then(|| libm::log(loss.max(1e-30)) as f32);
        level.into_iter().chain(spaces.coordinates(aspect, weights)).collect::<Vec<f32>>()
    };
    // Copies get one fold, and so stay on one side of every split.
    let identities: Vec<u64> = solutions.iter().map(|weights| identity(weights)).collect();
    let mut order: Vec<usize> = (0..solutions.len()).collect();
    order.sort_by_key(|&solution| identities[solution]);
    let families: Vec<&[usize]> = order.chunk_by(|&a, &b| identities[a] == identities[b]).collect();
    let count = FOLDS.min(rungs[0].particles.len()).min(families.len());

    let in_space = |aspect| {
        let kept = usize::from(aspect == Aspect::Function);
        let points: Vec<Vec<f32>> =
            parallel::map(solutions.iter().zip(losses), |(weights, &loss)| coordinates(aspect, weights, loss));
        let fold = |fold| {
            families
                .iter()
                .skip(fold)
                .step_by(count)
                .flat_map(|family| family.iter().map(|&one| &points[one][..]))
                .collect()
        };
        let own: Vec<Fold> = parallel::map((0..count).map(fold), Fold::new);
        let against = |rung: &&Rung| {
            let of_replicate = |(draws, losses): (&Vec<&[f32]>, &Vec<f64>)| {
                draws.iter().zip(losses).map(|(weights, &loss)| coordinates(aspect, weights, loss)).collect::<Vec<_>>()
            };
            // A replicate's particles share ancestors, so it is never split.
            let draws: Vec<_> = rung.particles.iter().zip(&rung.losses).map(of_replicate).collect();
            let fold = |fold| Fold::new(draws.iter().skip(fold).step_by(count).flatten().map(Vec::as_slice).collect());
            let theirs: Vec<Fold> = (0..count).map(fold).collect();
            let floor = Bound::cross_fitted(theirs.split_at(count / 2).into(), kept);
            (Bound::cross_fitted([&own, &theirs], kept), floor.tv())
        };
        parallel::map(rungs, against)
    };
    let [weights, function] = Aspect::BOTH.map(in_space);
    let trial = |(i, rung): (usize, &&Rung)| TwoSample {
        nbeta: rung.nbeta,
        bounds: [weights[i].0, function[i].0],
        floor: weights[i].1.max(function[i].1),
    };
    rungs.iter().enumerate().map(trial).collect()
}
