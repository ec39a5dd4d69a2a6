//! A trained network and how well it fits.

use crate::dynamics::sgd::Trajectory;
use crate::engine::{Block, Engine, lanes_of, logits};
use crate::model::data::Dataset;
use crate::model::network::Network;
use crate::stats::mean_of;

/// Where a run's solutions came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    #[default]
    Trained,
    /// Trained elsewhere, so that nothing is known of their start or their path.
    Imported,
}

/// What does not apply, such as the test loss of data with no test set, is NaN.
#[derive(Clone, Debug)]
pub struct Solution {
    pub trajectory: Trajectory,
    pub loss: f64,
    pub accuracy: f64,
    pub test_loss: f64,
    /// ‖w − w₀‖ at the end of training.
    pub displacement: f64,
    /// The diffusion exponent α.
    pub alpha: f64,
}

impl Solution {
    pub fn seed(&self) -> u64 {
        self.trajectory.seed
    }

    pub fn weights(&self) -> &[f32] {
        &self.trajectory.weights
    }

    /// The weights are checked as well as the loss, because ReLU can hide a NaN weight.
    pub fn diverged(&self) -> bool {
        !(self.loss.is_finite() && self.weights().iter().all(|w| w.is_finite()))
    }
}

/// Scores networks on the training and test data.
pub struct Scorer<'a> {
    pub network: &'a Network,
    pub data: &'a Dataset,
    pub engine: &'a dyn Engine,
    pub test_engine: Option<&'a dyn Engine>,
    /// The steps at which displacement was recorded; `None` for networks whose start is not known.
    pub steps: Option<Vec<u64>>,
}

impl Scorer<'_> {
    /// Scores up to sixteen networks.
    pub fn score(&self, block: Vec<Trajectory>) -> Vec<Solution> {
        let weights = Block::of(&lanes_of(&block, |run| &run.weights));
        let losses = self.engine.loss(&weights);
        let test_losses = self.test_engine.map(|engine| engine.loss(&weights));
        let moved = weights.squared_distance(&Block::of(&lanes_of(&block, |run| self.network.start(run.seed))));
        let columns = self.data.columns();
        let solution = |(lane, trajectory): (usize, Trajectory)| {
            let logits = logits(self.network, &trajectory.weights, &columns);
            let steps = self.steps.as_ref();
            Solution {
                loss: losses[lane],
                // A regression has no labels, and so no accuracy.
                accuracy: mean_of(self.data.labels.iter().enumerate(), |(point, &label)| {
                    f64::from(self.network.likelihood.choice(&logits, point) == usize::from(label))
                }),
                test_loss: test_losses.map_or(f64::NAN, |losses| losses[lane]),
                displacement: steps.map_or(f64::NAN, |_| moved[lane].sqrt()),
                alpha: steps.map_or(f64::NAN, |steps| super::diffusion::growth(steps, &trajectory.displacements).slope),
                trajectory,
            }
        };
        block.into_iter().enumerate().map(solution).collect()
    }
}
