//! One sample against one posterior. SGD, SGLD, imported networks and judged methods all get this same comparison.

pub mod convergence;
pub mod distance;
pub mod matching;
mod noise;
pub mod scores;
mod side;

use serde::{Deserialize, Serialize};

use crate::model::Problem;
use crate::reference::Rung;
use crate::stats::{Estimate, mean};
use crate::two_sample::{Answer, THRESHOLD, TwoSample};
use convergence::ChainDiagnostics;
use distance::Separation;
use noise::NoiseSample;
use scores::Scores;
pub use side::{ComparedSample, Predicted};

/// A sample is too narrow or too wide if the whole interval of its spread ratio is beyond this factor.
const MAX_SPREAD_RATIO: f64 = 1.1;
/// A sample is off centre if the whole interval of its offset is above this, in units of the posterior's spread.
const MAX_OFFSET: f64 = 0.25;

/// A way in which a sample's predictions differ significantly from the posterior's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The spread ratio is below 1/1.1: the sample is overconfident.
    TooNarrow,
    /// The spread ratio is above 1.1.
    TooWide,
    /// The offset is above 0.25.
    OffCentre,
    /// A regression's own noise is not the posterior's.
    NoiseDiffers,
}

/// How a sample differs from a posterior. Predictions are compared at the test points or, without any, at the training
/// points. What does not apply is NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether the sample follows the posterior.
    pub answer: Answer,
    /// The lower bound on the total variation between the two that a classifier gives. The answer rests on it.
    pub total_variation: Estimate,
    /// The energy distance between their predictions, in units of the posterior's spread. It is 0 only if they are equal,
    /// and about 0.65 for a single network at the posterior's very centre.
    pub distance: Estimate,
    /// The spread of the sample's predictions over the posterior's. Under 1 is overconfident.
    pub spread_ratio: Estimate,
    /// How far apart the mean predictions are, in units of the posterior's spread.
    pub offset: Estimate,
    /// Which of the spread, the offset and a method's own noise differ significantly from the posterior's.
    pub faults: Vec<Fault>,
    /// The total variation between the two predictive distributions, averaged over the points.
    pub predictive_tv: Estimate,
    /// The share of the points at which both choose the same class.
    pub agreement: Estimate,
    /// How well the sample itself predicts the labels.
    pub scores: Scores,
    /// The mean training loss of the sample's networks.
    pub mean_loss: f64,
    /// The nβ of the tempered posterior that has the same median loss. It is infinite if that is colder than any that
    /// was sampled.
    pub matched_nbeta: Estimate,
    /// The number of draws that were compared.
    pub draws: usize,
    /// The effective sample size of those draws.
    pub effective_draws: usize,
    /// `None` unless the draws are Markov chains.
    pub chains: Option<ChainDiagnostics>,
    /// The nβ of the rung whose draws can be reweighted to the matched nβ.
    #[doc(hidden)]
    pub matched_rung: Option<f64>,
    #[doc(hidden)]
    pub test: TwoSample,
}

#[doc(hidden)]
impl Comparison {
    /// Compares a sample with a posterior. The matched nβ is left undefined, since finding it needs the whole ladder.
    pub fn between(sample: &ComparedSample, posterior: &ComparedSample) -> Self {
        Self::with_test(sample, posterior, &|effective| sample.test_against(posterior, effective))
    }

    /// Compares half of a rung's replicates with the other half, if there are at least two. This shows what sampling
    /// error alone gives for every statistic.
    pub fn floor(problem: &Problem, rung: &Rung) -> Option<Self> {
        let test = rung.between_halves(problem)?;
        let halves = rung.draws.halves()?;
        let [first, second] = halves.each_ref().map(|half| ComparedSample::from_reference(problem, half));
        Some(Self::with_test(&first, &second, &|_| test))
    }

    /// `test` runs the classifier two-sample test, given the effective sample size of `sample`.
    fn with_test(sample: &ComparedSample, posterior: &ComparedSample, test: &dyn Fn(usize) -> TwoSample) -> Self {
        let base = Self::without_reference(sample);
        let test = test(base.effective_draws);
        let sample_predictions = &sample.predicted;
        let reference_predictions = &posterior.predicted;
        let could_hide_a_difference = sample.masking_noise() > mean(&reference_predictions.ensemble.spread);
        let has_own_noise = sample.method.is_some_and(|method| !method.noises.is_empty());
        let noise_distance = if has_own_noise {
            noise::total_variation(
                NoiseSample { noises: &sample.noises, effective_draws: base.effective_draws },
                NoiseSample { noises: &posterior.noises, effective_draws: posterior.draws.effective() },
            )
        } else {
            Estimate::UNDEFINED
        };
        let noise_differs = noise_distance.low() > THRESHOLD;
        let is_unmixed = base.chains.is_some_and(|chains| chains.is_unmixed());
        let answer = match test.answer(base.effective_draws) {
            _ if noise_differs => Answer::No,
            Answer::Yes if could_hide_a_difference || is_unmixed || noise_distance.value > THRESHOLD => {
                Answer::Undecided
            }
            answer => answer,
        };
        let mut total_variation = test.total_variation();
        if noise_distance.value > THRESHOLD {
            total_variation = total_variation.larger(noise_distance);
        }
        let Separation { distance, spread_ratio } =
            sample_predictions.cloud.separation_from(&reference_predictions.cloud);
        let offset = sample_predictions.cloud.offset_from(&reference_predictions.cloud);
        let mut faults = faults(spread_ratio, offset);
        if noise_differs {
            faults.push(Fault::NoiseDiffers);
        }
        Self {
            answer,
            total_variation,
            distance,
            spread_ratio,
            offset,
            faults,
            predictive_tv: Estimate::t_interval(
                &sample_predictions.ensemble.distances(&reference_predictions.ensemble),
            )
            .clamp(0.0, 1.0),
            agreement: sample_predictions.ensemble.agreement(&reference_predictions.ensemble),
            test,
            ..base
        }
    }

    /// The statistics of a sample that need no posterior. The others are undefined.
    pub fn without_reference(sample: &ComparedSample) -> Self {
        let chains = sample.chains();
        let distinct = || sample.draws.duplicate_sets().len().min(sample.draws.effective());
        Self {
            answer: Answer::Undecided,
            total_variation: Estimate::UNDEFINED,
            distance: Estimate::UNDEFINED,
            spread_ratio: Estimate::UNDEFINED,
            offset: Estimate::UNDEFINED,
            faults: Vec::new(),
            predictive_tv: Estimate::UNDEFINED,
            agreement: Estimate::UNDEFINED,
            scores: sample.scores(),
            mean_loss: mean(&sample.draws.losses),
            matched_nbeta: Estimate::UNDEFINED,
            draws: sample.draws.len(),
            effective_draws: chains.map_or_else(distinct, |chains| chains.effective()),
            chains,
            matched_rung: None,
            test: TwoSample::UNKNOWN,
        }
    }

    /// Clears the answer and the faults, because the posterior failed a check.
    pub fn withdraw(&mut self) {
        self.answer = Answer::Undecided;
        self.faults.clear();
    }
}

fn faults(spread_ratio: Estimate, offset: Estimate) -> Vec<Fault> {
    let mut faults = Vec::new();
    if spread_ratio.high() < 1.0 / MAX_SPREAD_RATIO {
        faults.push(Fault::TooNarrow);
    }
    if spread_ratio.low() > MAX_SPREAD_RATIO {
        faults.push(Fault::TooWide);
    }
    if offset.low() > MAX_OFFSET {
        faults.push(Fault::OffCentre);
    }
    faults
}
