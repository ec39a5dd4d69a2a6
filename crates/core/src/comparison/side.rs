//! One side of a comparison: its draws, and what they predict.

use std::sync::Arc;

use super::convergence::ChainDiagnostics;
use super::distance::{MAX_DRAWS, PredictionCloud};
use super::scores::{Scores, log_losses};
use crate::engine::predictions;
use crate::ensemble::Ensemble;
use crate::model::Problem;
use crate::model::data::{Dataset, MAX_DISTANCE_POINTS};
use crate::random::Key;
use crate::random::hash;
use crate::sample::draws::Draws;
use crate::sample::method::{Form, Method};
use crate::sample::noises::Noises;
use crate::two_sample::spaces::Spaces;
use crate::two_sample::{Folded, TwoSample};

/// What a sample predicts at the problem's judged points. This is the costly part of a [`ComparedSample`], and it borrows
/// nothing, so it can be cached.
pub struct Predicted {
    points: Dataset,
    pub cloud: PredictionCloud,
    pub ensemble: Ensemble,
}

impl Predicted {
    pub fn from_draws(problem: &Problem, draws: &Draws, form: Form, noises: &Noises) -> Arc<Self> {
        let points = problem.data.judged_points();
        let predictor_at_first =
            |count: usize| predictor(problem, &points, form, (0..points.len().min(count)).collect());
        let cloud = PredictionCloud::from_draws(draws, MAX_DRAWS, &predictor_at_first(MAX_DISTANCE_POINTS));
        let ensemble =
            Ensemble::pooling(problem.network.likelihood, &draws.networks, &predictor_at_first(points.len()));
        Arc::new(Self { points, cloud, ensemble: ensemble.with_noises(noises) })
    }
}

pub struct ComparedSample<'a> {
    pub problem: &'a Problem,
    pub draws: &'a Draws<'a>,
    pub form: Form,
    /// The method that made the draws, if one is being judged.
    pub method: Option<&'a Method>,
    pub noises: Noises<'a>,
    pub predicted: Arc<Predicted>,
}

impl<'a> ComparedSample<'a> {
    /// `draws` must not be empty.
    pub fn new(problem: &'a Problem, draws: &'a Draws<'a>, form: Form, noises: Noises<'a>) -> Self {
        Self {
            problem,
            draws,
            form,
            method: None,
            predicted: Predicted::from_draws(problem, draws, form, &noises),
            noises,
        }
    }

    /// The side for a `method` and its `draws`. A method without its own noise gets the noise of the posterior at
    /// `nbeta`.
    pub fn from_method(problem: &'a Problem, method: &'a Method, draws: &'a Draws<'a>, nbeta: f64) -> Self {
        let noises = method.own_noises().unwrap_or_else(|| Noises::shared(problem, nbeta));
        Self { method: Some(method), ..Self::new(problem, draws, method.form, noises) }
    }

    /// The side for reference draws, of the posterior or of a tempered one.
    pub fn from_reference(problem: &'a Problem, draws: &'a Draws<'a>) -> Self {
        Self::new(problem, draws, Form::Weights, draws.noises(problem))
    }

    /// What a draw predicts at these rows of the judged points.
    fn at_rows(&self, rows: Vec<usize>) -> impl Fn(&[f32]) -> Vec<f32> + Sync {
        predictor(self.problem, &self.predicted.points, self.form, rows)
    }

    pub fn scores(&self) -> Scores {
        let Predicted { points, ensemble, .. } = &*self.predicted;
        if points.is_regression() {
            let predict = self.at_rows((0..points.len()).collect());
            return Scores::for_regression(self.problem, points, ensemble, self.draws, &self.noises, &predict);
        }
        let losses = match self.method.map(|method| &method.label_probabilities[..]) {
            Some(probabilities @ [_, ..]) => probabilities.iter().map(|&probability| -libm::log(probability)).collect(),
            _ if self.form == Form::Weights => {
                log_losses(ensemble, points, Some((&self.problem.network, &self.draws.networks)))
            }
            _ => log_losses(ensemble, points, None),
        };
        Scores::for_classification(ensemble, points, &losses)
    }

    /// `None` unless the draws are chains.
    pub(super) fn chains(&self) -> Option<ChainDiagnostics> {
        let rows = ChainDiagnostics::rows(self.predicted.points.len());
        ChainDiagnostics::in_predictions(self.draws, &self.at_rows(rows))
    }

    /// A classifier can tell rounded predictions from the posterior's by their rounding alone. The two-sample test
    /// therefore adds noise with this standard deviation to both samples, which can only hide differences.
    pub(super) fn masking_noise(&self) -> f64 {
        self.method.map_or(0.0, |method| 2.0 * method.rounding)
    }

    /// The classifier two-sample test against a posterior's draws. `effective` is this sample's effective sample size.
    pub(super) fn test_against(&self, posterior: &Self, effective: usize) -> TwoSample {
        if self.form == Form::Weights {
            return Folded::new(self.problem, self.draws, effective, posterior.draws.groups()).against(posterior.draws);
        }
        let rows =
            Key::new("spaces").stream().subset(self.predicted.points.len(), Spaces::points(&self.problem.network));
        let sample = with_noise(self.at_rows(rows.clone()), self.masking_noise());
        let reference = with_noise(posterior.at_rows(rows), self.masking_noise());
        TwoSample::of_predictions((self.draws, &sample), effective, (posterior.draws, &reference))
    }
}

/// What a draw of this form predicts at these rows of the judged `points`.
fn predictor(problem: &Problem, points: &Dataset, form: Form, rows: Vec<usize>) -> impl Fn(&[f32]) -> Vec<f32> + Sync {
    let columns = points.select(&rows).columns();
    move |draw| match form {
        Form::Weights => predictions(&problem.network, draw, &columns),
        Form::Predictions => draw.chunks(points.len()).flat_map(|output| rows.iter().map(|&row| output[row])).collect(),
    }
}

/// Adds Gaussian noise to each prediction. Duplicates of a draw get the same noise.
fn with_noise(predict: impl Fn(&[f32]) -> Vec<f32> + Sync, deviation: f64) -> impl Fn(&[f32]) -> Vec<f32> + Sync {
    move |draw| {
        let mut stream = Key::new("rounding").with(hash(draw)).stream();
        predict(draw).into_iter().map(|value| value + (deviation * stream.normal()) as f32).collect()
    }
}
