//! A trained network and how well it fits.

use moonbayes_core::engine::{Engine, EngineKind, logits, losses};
use moonbayes_core::model::Problem;
use moonbayes_core::model::network::squared_norm;
use moonbayes_core::parallel;
use moonbayes_core::stats::mean_of;

use crate::dynamics::sgd::{SgdSettings, Trajectory};

/// Where a run's solutions came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    #[default]
    Trained,
    /// Trained elsewhere, so that nothing is known of their start or their path.
    Imported,
}

/// A trained network. What does not apply, such as the test loss of a problem with no test set, is NaN.
#[derive(Clone, Debug)]
pub struct Solution {
    #[doc(hidden)]
    pub trajectory: Trajectory,
    /// The mean loss on the training rows.
    pub loss: f64,
    /// The share of the training rows that it classifies rightly.
    pub accuracy: f64,
    /// The mean loss on the test rows.
    pub test_loss: f64,
    /// ‖w − w₀‖ at the end of training.
    pub displacement: f64,
    /// The diffusion exponent α: the slope of log displacement against log time.
    pub alpha: f64,
}

impl Solution {
    /// The seed that chose its initialization and its batches.
    pub fn seed(&self) -> u64 {
        self.trajectory.seed
    }

    /// Its parameters, layer by layer as in PyTorch: the weights as `[output][input]`, and then the biases.
    pub fn weights(&self) -> &[f32] {
        &self.trajectory.weights
    }

    /// Whether its loss or any weight is not finite.
    pub fn diverged(&self) -> bool {
        // ReLU can hide a NaN weight from the loss.
        !(self.loss.is_finite() && self.weights().iter().all(|w| w.is_finite()))
    }
}

/// Scores networks on the training and test data.
pub struct Scorer<'a> {
    problem: &'a Problem,
    engine: &'a dyn Engine,
    test_engine: Option<Box<dyn Engine + Send>>,
    /// The steps at which displacement was recorded; `None` for networks whose start is not known.
    steps: Option<Vec<u64>>,
}

impl<'a> Scorer<'a> {
    /// `engine` is of this `kind`, and is over the training rows. `training` is absent for imported networks.
    pub fn new(problem: &'a Problem, engine: &'a dyn Engine, kind: EngineKind, training: Option<&SgdSettings>) -> Self {
        Self {
            problem,
            engine,
            test_engine: problem.data.test.as_ref().map(|test| kind.build(&problem.network, test)),
            steps: training.map(|settings| settings.recorded_steps(problem.n())),
        }
    }

    pub fn score(&self, trajectories: Vec<Trajectory>) -> Vec<Solution> {
        let network = &self.problem.network;
        let train = &self.problem.data.train;
        let networks: Vec<&[f32]> = trajectories.iter().map(|trajectory| &trajectory.weights[..]).collect();
        let train_losses = losses(self.engine, &networks);
        let test_losses = self.test_engine.as_ref().map(|engine| losses(&**engine, &networks));
        let columns = train.columns();
        let solution = |(index, trajectory): (usize, Trajectory)| {
            let logits = logits(network, &trajectory.weights, &columns);
            let is_right =
                |(point, &label): (usize, &u8)| network.likelihood.choice(&logits, point) == usize::from(label);
            let mut displacement = f64::NAN;
            let mut alpha = f64::NAN;
            if let Some(steps) = &self.steps {
                let start = network.start(trajectory.seed);
                let moved: Vec<f32> = trajectory.weights.iter().zip(start).map(|(end, start)| end - start).collect();
                displacement = squared_norm(&moved).sqrt();
                alpha = super::diffusion::growth(steps, &trajectory.displacements).slope;
            }
            Solution {
                loss: train_losses[index],
                // A regression has no labels, and so no accuracy.
                accuracy: mean_of(train.labels.iter().enumerate(), |point| f64::from(is_right(point))),
                test_loss: test_losses.as_ref().map_or(f64::NAN, |losses| losses[index]),
                displacement,
                alpha,
                trajectory,
            }
        };
        parallel::map(trajectories.into_iter().enumerate(), solution)
    }
}
