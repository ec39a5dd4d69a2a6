//! The classifier two-sample test: can a classifier tell one sample of networks from another?

mod bound;
mod discriminant;
pub mod spaces;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::model::Problem;
use crate::parallel;
use crate::sample::draws::{Draws, Predict};
use crate::stats::Estimate;
pub use bound::{Bound, Fold};
use spaces::{FeatureSpace, Spaces};

/// Two samples differ if the bound's whole interval is above this.
pub const THRESHOLD: f64 = 0.2;
/// The smallest effective sample size that allows a "yes". With less to learn from, a classifier finds no difference
/// even if there is one.
pub const MIN_EFFECTIVE_DRAWS: usize = 200;
pub const FOLDS: usize = 4;

/// Whether a sample follows the posterior.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// A classifier with enough draws to learn from cannot tell the two apart. That is evidence, and not a proof.
    Yes,
    /// A classifier tells them apart: the whole interval of their total variation is above 0.2.
    No,
    /// There are too few draws, their chains have not mixed, the total variation is too near 0.2, or the posterior failed a check.
    Undecided,
}

/// Lower bounds on the total variation between two samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TwoSample {
    /// In each of [`FeatureSpace::BOTH`].
    pub bounds: [Bound; 2],
}

impl TwoSample {
    pub const UNKNOWN: Self = Self { bounds: [Bound::UNKNOWN; 2] };

    /// Tests one half of the replicates against the other, if there are at least two. Every fold has a block of every
    /// replicate, so that the classifier can learn what sets one replicate apart.
    pub fn between_halves(problem: &Problem, draws: &Draws) -> Option<Self> {
        let [first, second] = draws.halves()?.map(|half| half.in_blocks(FOLDS));
        let spaces = Spaces::for_problem(problem);
        let bounds = FeatureSpace::BOTH.map(|aspect| {
            let [first, second] =
                [&first, &second].map(|half| folds(&feature_map(&spaces, aspect), half, FOLDS, half.effective()));
            Bound::cross_fitted([&first, &second], unprojected_coordinates(aspect))
        });
        Some(Self { bounds })
    }

    /// The test for a sample of which only predictions are known. Each sample comes with a function that gives its
    /// draws' predictions at the same points. `effective` is the effective sample size of `sample`.
    pub fn of_predictions(sample: (&Draws, Predict), effective: usize, reference: (&Draws, Predict)) -> Self {
        let (sample, predict_sample) = sample;
        let (reference, predict_reference) = reference;
        let count = fold_count(sample, reference.groups());
        let sample = folds(&|draw, _| predict_sample(draw), sample, count, effective);
        let reference = folds(&|draw, _| predict_reference(draw), reference, count, reference.effective());
        Self { bounds: [Bound::UNKNOWN, Bound::cross_fitted([&sample, &reference], 0)] }
    }

    /// The larger of the bounds.
    pub fn total_variation(&self) -> Estimate {
        let [a, b] = self.bounds.map(|bound| bound.total_variation());
        a.larger(b)
    }

    /// The answer, for a sample whose effective sample size is `effective`.
    pub fn answer(&self, effective: usize) -> Answer {
        let bound = self.total_variation();
        if bound.low() > THRESHOLD {
            Answer::No
        } else if bound.high() < THRESHOLD && effective >= MIN_EFFECTIVE_DRAWS {
            Answer::Yes
        } else {
            Answer::Undecided
        }
    }
}

/// A sample of networks, made ready to be tested against any number of rungs.
pub struct Folded<'a> {
    spaces: Spaces<'a>,
    /// In each of [`FeatureSpace::BOTH`].
    folds: [Vec<Fold>; 2],
}

impl<'a> Folded<'a> {
    /// `effective` is the effective sample size of `draws`, and `replicates` is the number of replicates that each rung
    /// will have.
    pub fn new(problem: &'a Problem, draws: &Draws, effective: usize, replicates: usize) -> Self {
        let spaces = Spaces::for_problem(problem);
        let count = fold_count(draws, replicates);
        let folds = FeatureSpace::BOTH.map(|aspect| folds(&feature_map(&spaces, aspect), draws, count, effective));
        Self { spaces, folds }
    }

    pub fn against(&self, rung: &Draws) -> TwoSample {
        let bounds = std::array::from_fn(|place| {
            let aspect = FeatureSpace::BOTH[place];
            let sample = &self.folds[place];
            let reference = folds(&feature_map(&self.spaces, aspect), rung, sample.len(), rung.effective());
            Bound::cross_fitted([sample, &reference], unprojected_coordinates(aspect))
        });
        TwoSample { bounds }
    }
}

/// Computes the classifier's features from a draw and its loss.
type FeatureMap<'a> = &'a (dyn Fn(&[f32], f64) -> Vec<f32> + Sync);

fn feature_map(spaces: &Spaces, aspect: FeatureSpace) -> impl Fn(&[f32], f64) -> Vec<f32> + Sync {
    move |weights, loss| {
        // The loss is a feature because it depends on the predictions at all the points, and it is what distinguishes
        // one rung from the next.
        let log_loss = (aspect == FeatureSpace::Function).then(|| libm::log(loss.max(1e-30)) as f32);
        log_loss.into_iter().chain(spaces.coordinates(aspect, weights)).collect()
    }
}

/// The number of leading coordinates that the classifier uses without projection.
fn unprojected_coordinates(aspect: FeatureSpace) -> usize {
    usize::from(aspect == FeatureSpace::Function)
}

/// The number of folds. Each needs at least one whole independent unit from both samples.
fn fold_count(sample: &Draws, replicates: usize) -> usize {
    FOLDS.min(replicates).min(sample.units().len())
}

/// Assigns whole units to `count` folds in rotation. `effective` is the effective sample size of `draws`.
fn folds(feature_map: FeatureMap, draws: &Draws, count: usize, effective: usize) -> Vec<Fold> {
    let units = draws.units();
    let coordinates = |&draw: &usize| feature_map(draws.networks[draw], draws.losses[draw]);
    parallel::map(0..count, |fold| {
        let points: Vec<_> = units.iter().skip(fold).step_by(count).flatten().map(coordinates).collect();
        Fold::new(points.iter().map(Vec::as_slice).collect(), effective as f64 / draws.len() as f64)
    })
}
