//! The direct test: can a classifier tell SGD's solutions from the posterior's draws, or from any tempered one's?

mod bound;
pub mod contrast;
mod discriminant;
pub mod matching;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::reference::{Reference, Rung};
use super::spaces::{Aspect, Spaces};
use crate::model::Problem;
use crate::model::draws::{Draws, Predict};
use crate::parallel;
use crate::stats::{Interval, argmin};
pub use bound::Bound;
use bound::Fold;
use contrast::Contrasts;
pub use matching::Match;

/// Two samples are told apart if the bound is surely above this.
pub const THRESHOLD: f64 = 0.2;
/// A classifier with less than this to learn from finds nothing, so its silence is no "yes".
pub const LEAST_SOLUTIONS: usize = 200;
pub const FOLDS: usize = 4;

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
    /// The reference failed a check at a rung that the answer uses.
    SoundReference,
}

/// The solutions against one tempered posterior.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TwoSample {
    pub nbeta: f64,
    /// In each of [`Aspect::BOTH`].
    pub bounds: [Bound; 2],
    /// The larger bound between two halves of the draws, where there is no difference to find.  It needs two replicates.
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

    pub fn answer(&self, solutions: usize) -> Answer {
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

/// One of the two answers, with the test that it rests on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub answer: Answer,
    pub test: TwoSample,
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
    pub by_rung: Vec<TwoSample>,
    pub contrasts: Contrasts,
    /// How many independent draws the sample is worth.
    pub effective: usize,
}

impl Direct {
    /// At least one draw, worth so many independent ones, against the reference and the `prior`. Also returns the
    /// draws at the match.
    pub fn of<'a>(
        problem: &Problem,
        own: &Draws,
        effective: usize,
        reference: &Reference<'a>,
        prior: &Rung<'a>,
    ) -> (Self, Option<Rung<'a>>) {
        let ladder: Vec<&Rung> = [prior].into_iter().chain(&reference.rungs).collect();
        let (matched, draws) = matching::find(&ladder, &own.losses, effective).unzip();
        let rungs: Vec<&Rung> = ladder.iter().copied().chain(&draws).collect();
        let (mut by_rung, at_n) = (by_rung(problem, own, effective, &rungs), reference.posterior());
        let contrasts = Contrasts::of(problem, own, &at_n.draws, draws.as_ref().map(|rung| &rung.draws));
        let at_n = by_rung.iter().find(|test| test.nbeta == at_n.nbeta).expect("the posterior is a rung").clone();
        let at_match = matched.and(by_rung.last().cloned());
        by_rung.sort_by(|a, b| a.nbeta.total_cmp(&b.nbeta));
        let (posterior, tempered) = judge(at_n, at_match, &by_rung, effective, reference.replicates.len());
        (Self { posterior, tempered, matched, by_rung, contrasts, effective }, draws)
    }

    /// The nβ of the rung whose draws the second answer rests on.
    pub fn source(&self) -> f64 {
        self.matched.filter(|_| self.is_at_match()).map_or(self.tempered.test.nbeta, |matched| matched.source)
    }

    /// Leaves undecided any answer that uses a rung which `fails`. Only a yes to the second does without the others.
    pub fn withdraw(&mut self, fails: impl Fn(f64) -> bool) {
        let others = self.tempered.answer != Answer::Yes && self.by_rung.iter().any(|test| fails(test.nbeta));
        let withdrawn = [fails(self.posterior.test.nbeta), fails(self.source()) || others];
        for (finding, _) in [&mut self.posterior, &mut self.tempered].into_iter().zip(withdrawn).filter(|(_, is)| *is) {
            (finding.answer, finding.need) = (Answer::Undecided, Some(Need::SoundReference));
        }
    }

    /// Whether the second answer rests on the test at the match, and not on a rung's.
    pub fn is_at_match(&self) -> bool {
        self.matched.is_some_and(|matched| matched.nbeta == self.tempered.test.nbeta)
    }

    /// The nβ of the second answer. A rung has no interval, and a ladder that ends too soon gives no nβ.
    pub fn nbeta(&self) -> (f64, Interval) {
        match self.matched {
            Some(matched) if self.is_at_match() => (matched.nbeta, matched.interval),
            _ if self.tempered.need == Some(Need::Colder) => (f64::NAN, Interval::UNDEFINED),
            _ => (self.tempered.test.nbeta, Interval::UNDEFINED),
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
    let on = |test: &TwoSample| {
        let answer = test.answer(solutions);
        Finding {
            answer,
            test: test.clone(),
            need: (answer == Answer::Undecided).then(|| test.need(solutions, replicates)),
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
        (None, Some(matched)) if matched.answer == Answer::No && nearest.test.tv() < THRESHOLD => nearest,
        (None, Some(matched)) => matched,
    };
    (posterior, tempered)
}

/// What the classifier sees of a draw, given its loss.
type View<'a> = &'a (dyn Fn(&[f32], f64) -> Vec<f32> + Sync);

fn view(spaces: &Spaces, aspect: Aspect) -> impl Fn(&[f32], f64) -> Vec<f32> + Sync {
    move |weights, loss| {
        // The loss follows from the predictions, but from all of them, and it is what tells one rung from the next.
        let level = (aspect == Aspect::Function).then(|| libm::log(loss.max(1e-30)) as f32);
        level.into_iter().chain(spaces.coordinates(aspect, weights)).collect()
    }
}

/// Whole units, dealt out in turn. The draws are worth this `share` of their number.
fn folds(view: View, draws: &Draws, count: usize, share: f64) -> Vec<Fold> {
    let (units, coordinates) = (draws.units(), |&draw: &usize| view(draws.networks[draw], draws.losses[draw]));
    parallel::map(0..count, |fold| {
        let points: Vec<_> = units.iter().skip(fold).step_by(count).flatten().map(coordinates).collect();
        Fold::new(points.iter().map(Vec::as_slice).collect(), share)
    })
}

/// How many coordinates the classifier takes as they stand.
fn kept(aspect: Aspect) -> usize {
    usize::from(aspect == Aspect::Function)
}

/// The surer bound between two halves of the replicates, if there are two. Every fold has a block of every replicate, so
/// that what sets one replicate apart can be learned.
pub fn between_halves(problem: &Problem, draws: &Draws) -> Option<Bound> {
    let (spaces, halves) = (Spaces::of(problem), draws.halves()?.map(|half| half.in_blocks(FOLDS)));
    let bounds = Aspect::BOTH.map(|aspect| {
        let [first, second] = halves.each_ref().map(|half| folds(&view(&spaces, aspect), half, FOLDS, 1.0));
        Bound::cross_fitted([&first, &second], kept(aspect))
    });
    let sureness = |bound: &Bound| (bound.interval().0, bound.tv());
    bounds
        .into_iter()
        .filter(|bound| !bound.tv().is_nan())
        .reduce(|a, b| if sureness(&b) > sureness(&a) { b } else { a })
}

impl TwoSample {
    /// Networks that are worth so many independent ones, against one rung. It has no floor.
    pub fn of_networks(problem: &Problem, own: &Draws, effective: usize, rung: &Rung) -> Self {
        let spaces = Spaces::of(problem);
        let bounds = Aspect::BOTH.map(|aspect| {
            let view = view(&spaces, aspect);
            bound([(own, &view), (&rung.draws, &view)], effective, kept(aspect))
        });
        Self { nbeta: rung.nbeta, bounds, floor: f64::NAN }
    }

    /// The same where only predictions are known. Each side says what its draws predict, at the same points.
    pub fn of_predictions(own: (&Draws, Predict), effective: usize, rung: (&Rung, Predict)) -> Self {
        let bound = bound([(own.0, &|draw, _| own.1(draw)), (&rung.0.draws, &|draw, _| rung.1(draw))], effective, 0);
        Self { nbeta: rung.0.nbeta, bounds: [Bound::UNKNOWN, bound], floor: f64::NAN }
    }
}

fn bound([own, theirs]: [(&Draws, View); 2], effective: usize, kept: usize) -> Bound {
    let count = FOLDS.min(theirs.0.groups()).min(own.0.units().len());
    let own = folds(own.1, own.0, count, effective as f64 / own.0.len() as f64);
    Bound::cross_fitted([&own, &folds(theirs.1, theirs.0, count, 1.0)], kept)
}

/// One sample against each rung.
fn by_rung(problem: &Problem, own: &Draws, effective: usize, rungs: &[&Rung]) -> Vec<TwoSample> {
    let (spaces, replicates) = (Spaces::of(problem), rungs[0].draws.groups());
    let count = FOLDS.min(replicates).min(own.units().len());
    let in_space = |aspect| {
        let own = folds(&view(&spaces, aspect), own, count, effective as f64 / own.len() as f64);
        let against = |rung: &&Rung| {
            let theirs = folds(&view(&spaces, aspect), &rung.draws, count, 1.0);
            let floor = Bound::cross_fitted(theirs.split_at(count / 2).into(), kept(aspect));
            (Bound::cross_fitted([&own, &theirs], kept(aspect)), floor.tv())
        };
        parallel::map(rungs, against)
    };
    let [weights, function] = Aspect::BOTH.map(in_space);
    let test = |(i, rung): (usize, &&Rung)| TwoSample {
        nbeta: rung.nbeta,
        bounds: [weights[i].0, function[i].0],
        floor: if count == FOLDS {
            weights[i].1.max(function[i].1)
        } else {
            between_halves(problem, &rung.draws).map_or(f64::NAN, |bound| bound.tv())
        },
    };
    rungs.iter().enumerate().map(test).collect()
}
