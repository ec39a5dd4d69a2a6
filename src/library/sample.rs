//! An inference method's draws, from arrays. They are read as `moonbayes judge` reads a file.

use moonbayes_core::error::{Error, Result, input, require};
use moonbayes_core::model::Problem;
use moonbayes_core::sample::method::{Form, Method};
use moonbayes_input::batch::{Batch, DrawLayout, ImportedSample};
use moonbayes_input::chains;
use moonbayes_input::predictions::{self, PredictionSource};
use moonbayes_paper::measure::solution::Solution;
use ndarray::{ArrayView2, ArrayView3};

/// What an inference method produced, ready for [`Posterior::compare`](crate::Posterior::compare).
///
/// Draws that are clearly autocorrelated are taken as a Markov chain, and have an effective sample size below their
/// number. Draws that look like chains taking turns are refused: use [`Self::of_chains`], or shuffle them if they are
/// independent. Past 4,096 they are thinned at random.
#[derive(Clone, Debug)]
pub struct Sample(Method);

impl Sample {
    /// From networks of the problem's own shape, a row each. The parameters lie as in
    /// [`Posterior::draws`](crate::Posterior::draws), and are for the data as the network sees it.
    ///
    /// # Errors
    /// If there are no draws, they have another number of parameters, or one is not finite.
    pub fn of_networks(problem: &Problem, draws: ArrayView2<f32>) -> Result<Self> {
        Self::from_rows(problem, draws.rows().into_iter().map(|row| row.to_vec()).collect(), DrawLayout::Unknown)
    }

    /// From Markov chains of networks, as (chain, draw, parameter).
    ///
    /// # Errors
    /// As for [`Self::of_networks`].
    pub fn of_chains(problem: &Problem, draws: ArrayView3<f32>) -> Result<Self> {
        let (chains, length, _) = draws.dim();
        Self::from_rows(
            problem,
            draws.rows().into_iter().map(|row| row.to_vec()).collect(),
            DrawLayout::Chains(vec![length; chains]),
        )
    }

    /// From the solutions that did not diverge.
    ///
    /// # Errors
    /// If there are none, or they are of another network.
    pub fn of_solutions(problem: &Problem, solutions: &[Solution]) -> Result<Self> {
        let finite = solutions.iter().filter(|solution| !solution.diverged());
        Self::from_rows(problem, finite.map(|solution| solution.weights().to_vec()).collect(), DrawLayout::Independent)
    }

    /// From any model's predictions, as (draw, point, output), at the problem's test points or, without any, at its
    /// training points. The outputs are each class's probability, or each target in its own units. For two classes the
    /// probability of class 1 is enough.
    ///
    /// # Errors
    /// If the shape does not fit the problem, or a value is not finite or not a probability.
    pub fn of_predictions(problem: &Problem, predictions: ArrayView3<f64>) -> Result<Self> {
        Self::from_arrays(problem, predictions, None)
    }

    /// From the predictions of a regression method that has its own noise, such as a mean-and-variance ensemble. The
    /// `noise` is standard deviations in the targets' own units, in the shape of the `means` or as (draw, 1, 1).
    ///
    /// # Errors
    /// As for [`Self::of_predictions`], or if a noise is not positive.
    pub fn of_predictions_with_noise(
        problem: &Problem,
        means: ArrayView3<f64>,
        noise: ArrayView3<f64>,
    ) -> Result<Self> {
        Self::from_arrays(problem, means, Some(noise.view()))
    }

    fn from_arrays(problem: &Problem, means: ArrayView3<f64>, noise: Option<ArrayView3<f64>>) -> Result<Self> {
        let means = means.as_standard_layout();
        let noise = noise.as_ref().map(ArrayView3::as_standard_layout);
        let mut read = |name: &str, places: std::ops::Range<usize>| {
            let tensor = match &noise {
                Some(noise) if name != predictions::TENSOR => noise.as_slice(),
                _ => means.as_slice(),
            };
            Ok(tensor.expect("it is in the standard layout")[places].to_vec())
        };
        let given = PredictionSource {
            shape: means.shape(),
            noise_shape: noise.as_ref().map(|noise| noise.shape()),
            read: &mut read,
            in_label_units: problem.data.train.is_regression(),
            points: if problem.data.test.is_some() { "test set" } else { "training set" },
        };
        Self::from_batch(Form::Predictions, given.batch(problem).map_err(Error::without_advice)?)
    }

    fn from_rows(problem: &Problem, members: Vec<Vec<f32>>, stack: DrawLayout) -> Result<Self> {
        require!(!members.is_empty(), "there are no draws to compare");
        let parameters = problem.parameters();
        for (draw, weights) in members.iter().enumerate() {
            let given = weights.len();
            require!(
                given == parameters,
                "draw {draw} has {given} parameters, and the problem's network has {parameters}"
            );
            require!(weights.iter().all(|w| w.is_finite()), "draw {draw} has a NaN or an infinity");
        }
        Self::from_batch(Form::Weights, Batch { members, stack, ..Batch::default() })
    }

    fn from_batch(form: Form, batch: Batch) -> Result<Self> {
        let take_turns = |_| {
            input!(
                "the draws look like chains that take turns; give them to `Sample::of_chains`, or shuffle them if they are independent"
            )
        };
        let batches = chains::joined(vec![batch], false, None).map_err(take_turns)?;
        ImportedSample { form, batches }.into_method("").map(Self)
    }
}

#[doc(hidden)]
impl AsRef<Method> for Sample {
    fn as_ref(&self) -> &Method {
        &self.0
    }
}
