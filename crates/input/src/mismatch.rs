//! Detects a mismatched model: imported networks or predictions that are not being interpreted as they were meant. If
//! nothing states the activation, the order of the outputs or the units, the data usually reveal them. The right
//! interpretation fits well, and a wrong one far worse.
//!
//! The fit is the mean squared error of the class probabilities or of the targets. Unlike the log loss, it is not
//! dominated by a few confident mistakes.

use moonbayes_core::engine::predictions;
use moonbayes_core::model::Problem;
use moonbayes_core::model::data::{Dataset, Scale, moments};
use moonbayes_core::model::network::Activation;
use moonbayes_core::parallel;
use moonbayes_core::random::Key;
use moonbayes_core::sample::method::Form;
use moonbayes_core::stats::{best_assignment, mean_of, median, residual_deviation};
use ndarray::Array2;

const MAX_POINTS: usize = 1024;
const MAX_MEMBERS: usize = 128;
/// The approximate budget of multiply-adds for each interpretation. Fewer members are tried if the networks are large.
const MAX_MULTIPLY_ADDS: usize = 200_000_000;
/// One interpretation is clearly better than another if its error is smaller by this factor.
const MIN_ERROR_RATIO: f64 = 1.2;

/// An alternative interpretation of a sample. The default is the assumed one.
#[derive(Clone, Default, PartialEq)]
pub struct Interpretation {
    pub activation: Option<Activation>,
    /// Whether the features, and the targets, are on the other scale: their own if the run standardizes them, and
    /// standardized if it does not.
    pub rescales_features: bool,
    pub rescales_targets: bool,
    /// Whether the axes of draws and of points are swapped.
    pub is_transposed: bool,
    /// The class or target that each output stands for.
    pub order: Option<Vec<usize>>,
}

impl Interpretation {
    /// A penalty for departing from the assumed interpretation. Among those that fit about equally well, the most
    /// plausible is reported.
    fn implausibility(&self, is_regression: bool) -> usize {
        let activation = self.activation.map_or(0, |activation| if activation == Activation::Linear { 2 } else { 1 });
        let scales = match (self.rescales_features, self.rescales_targets) {
            (false, false) => 0,
            (features, targets) if is_regression && features != targets => 2,
            _ => 1,
        };
        activation + scales + usize::from(self.is_transposed) + usize::from(self.order.is_some())
    }
}

/// An interpretation that fits far better than the assumed one, with the errors of both.
pub struct Mismatch {
    pub better: Interpretation,
    pub error: f64,
    pub assumed_error: f64,
}

/// The imported draws, and what the user or the file has stated about them.
pub struct ImportedDraws<'a> {
    pub form: Form,
    pub members: Vec<&'a [f32]>,
    pub states_activation: bool,
    pub states_order: bool,
    /// Whether predictions were said to be in the label's units, and have been standardized for that.
    pub in_label_units: bool,
}

/// Scores interpretations on some points. `truth` has what a perfect member would predict there, as
/// `[point, class or target]`.
struct Evaluator<'a> {
    problem: &'a Problem,
    imported: &'a ImportedDraws<'a>,
    points: Dataset,
    truth: Array2<f32>,
    /// The indices of the members that are scored.
    tried: Vec<usize>,
}

/// The scales that convert each column to the other scale. A standardized run's own `scales` restore the original units.
/// For any other run, scales are fitted to `training`, to standardize it.
fn other_scale(scales: Option<&Vec<Scale>>, training: &Array2<f32>) -> Vec<Scale> {
    let fitted = || training.mapv(f64::from).columns().into_iter().map(Scale::fit).collect();
    scales.cloned().unwrap_or_else(fitted)
}

/// An interpretation with its error.
struct Candidate {
    interpretation: Interpretation,
    error: f64,
}

impl<'a> Evaluator<'a> {
    fn new(problem: &'a Problem, imported: &'a ImportedDraws<'a>) -> Self {
        let (points, most) = match imported.form {
            Form::Weights => {
                let points = problem.data.train.sample("reading", MAX_POINTS);
                let affordable = MAX_MULTIPLY_ADDS / (points.len() * problem.network.dim());
                (points, affordable.clamp(1, MAX_MEMBERS))
            }
            Form::Predictions => (problem.data.judged_points().first(MAX_POINTS), MAX_MEMBERS),
        };
        let one_hot = |(point, class): (usize, usize)| f32::from(usize::from(points.labels[point]) == class);
        let truth = if points.is_regression() {
            points.targets.clone()
        } else {
            Array2::from_shape_fn((points.len(), points.classes), one_hot)
        };
        let tried = Key::new("reading").stream().subset(imported.members.len(), most);
        Self { problem, imported, points, truth, tried }
    }

    /// Every interpretation to try, apart from reorderings of the outputs.
    fn interpretations(&self) -> Vec<Interpretation> {
        let network = &self.problem.network;
        let is_networks = self.imported.form == Form::Weights;
        let mut activations = vec![None];
        if is_networks && !self.imported.states_activation && !network.hidden().is_empty() {
            let all = [Activation::Relu, Activation::Tanh, Activation::Gelu, Activation::Linear];
            activations.extend(all.into_iter().filter(|&other| other != network.activation).map(Some));
        }
        let either = |is_open: bool| [false, true].into_iter().filter(move |&other| is_open || !other);
        let points = self.imported.members[0].len() / network.likelihood.outputs();
        let mut interpretations = Vec::new();
        for activation in activations {
            for rescales_features in either(is_networks) {
                for rescales_targets in either(self.points.is_regression()) {
                    for is_transposed in either(!is_networks && self.imported.members.len() == points) {
                        interpretations.push(Interpretation {
                            activation,
                            rescales_features,
                            rescales_targets,
                            is_transposed,
                            order: None,
                        });
                    }
                }
            }
        }
        interpretations
    }

    /// Each scored member's outputs under an interpretation, as `[class or target][point]` in the run's units.
    fn outputs(&self, interpretation: &Interpretation) -> Vec<Vec<Vec<f64>>> {
        let Problem { data, network, .. } = self.problem;
        let members = &self.imported.members;
        let mut network = network.clone();
        network.activation = interpretation.activation.unwrap_or(network.activation);
        let mut columns = self.points.columns();
        if interpretation.rescales_features {
            let is_standardized = data.scales.is_some();
            let scales = other_scale(data.scales.as_ref(), &data.train.features);
            for (column, scale) in columns.chunks_mut(self.points.len()).zip(scales) {
                let other = |x: f64| if is_standardized { scale.restore(x) } else { scale.standardize(x) };
                column.iter_mut().for_each(|x| *x = other(f64::from(*x)) as f32);
            }
        }
        let is_standardized = data.target_scales.is_some();
        let scales = other_scale(data.target_scales.as_ref(), &data.train.targets);
        let member_outputs = |&member: &usize| {
            let given = match self.imported.form {
                Form::Weights => predictions(&network, members[member], &columns),
                Form::Predictions if interpretation.is_transposed => {
                    let output_values =
                        |output: usize| members.iter().map(move |point| point[output * members.len() + member]);
                    (0..network.likelihood.outputs()).flat_map(output_values).collect()
                }
                Form::Predictions => members[member].to_vec(),
            };
            let mut outputs = network.likelihood.expand_outputs(&given.into_iter().map(f64::from).collect::<Vec<_>>());
            if interpretation.rescales_targets {
                let is_too_raw = is_standardized && !self.imported.in_label_units;
                for (output, scale) in outputs.iter_mut().zip(&scales) {
                    output
                        .iter_mut()
                        .for_each(|y| *y = if is_too_raw { scale.standardize(*y) } else { scale.restore(*y) });
                }
            }
            outputs
        };
        parallel::map(&self.tried, member_outputs)
    }

    /// The median error over the members under an interpretation. Unless the order of the outputs is stated, it also
    /// returns the error with the best order, if that is a different one.
    fn errors(&self, interpretation: Interpretation) -> Vec<Candidate> {
        let width = self.truth.ncols();
        // For each member, as `[output][class or target]`.
        let against_each = |outputs: &Vec<Vec<f64>>| -> Vec<Vec<f64>> {
            let error = |output: &Vec<f64>, column: usize| {
                let squares =
                    self.truth.column(column).into_iter().zip(output).map(|(&y, f)| (f - f64::from(y)).powi(2));
                // Networks that overflow get the largest possible error.
                mean_of(squares, |square| square.min(f64::MAX.sqrt()))
            };
            outputs.iter().map(|output| (0..width).map(|column| error(output, column)).collect()).collect()
        };
        let errors = parallel::map(&self.outputs(&interpretation), against_each);
        let in_order = |order: &[usize]| {
            median(
                &errors
                    .iter()
                    .map(|member| (0..width).map(|output| member[output][order[output]]).sum())
                    .collect::<Vec<_>>(),
            )
        };
        let own: Vec<usize> = (0..width).collect();
        let mut found = vec![Candidate { interpretation: interpretation.clone(), error: in_order(&own) }];
        let best = best_assignment(width, |output, column| mean_of(&errors, |member| member[output][column]));
        if !self.imported.states_order && best != own {
            let error = in_order(&best);
            found.push(Candidate { interpretation: Interpretation { order: Some(best), ..interpretation }, error });
        }
        found
    }

    /// The error of the best constant prediction.
    fn baseline_error(&self) -> f64 {
        moments(&self.truth).iter().map(|(_, deviation)| deviation * deviation).sum()
    }

    /// The reduction in error to expect of a trained network: that of a linear fit, or a fifth of the baseline if that
    /// is more.
    fn attainable_gain(&self) -> f64 {
        let deviation = residual_deviation(self.points.features.view(), self.truth.view());
        (self.baseline_error() - self.truth.ncols() as f64 * deviation * deviation).max(0.2 * self.baseline_error())
    }
}

/// Finds another interpretation that fits well, and far better than the assumed one. Untrained or bad networks fit well
/// under none.
pub fn find_mismatch(problem: &Problem, imported: &ImportedDraws) -> Option<Mismatch> {
    let evaluator = Evaluator::new(problem, imported);
    let mut others: Vec<Candidate> =
        evaluator.interpretations().into_iter().flat_map(|interpretation| evaluator.errors(interpretation)).collect();
    let assumed_error = others.remove(0).error;
    // A few members may do better by luck, and the median of many cannot.
    let small_sample_allowance = 1.0 / evaluator.tried.len() as f64;
    let factor = MIN_ERROR_RATIO + 0.8 * small_sample_allowance;
    // Leaving out the activation makes the outputs larger, which by itself helps any network that is half trained.
    let needed = |interpretation: &Interpretation| {
        if interpretation.activation == Some(Activation::Linear) { factor * factor } else { factor }
    };
    others.retain(|other| needed(&other.interpretation) * other.error < assumed_error);
    let least = others.iter().map(|other| other.error).reduce(f64::min)?;
    others.retain(|other| other.error <= MIN_ERROR_RATIO * least);
    others.sort_by(|a, b| a.error.total_cmp(&b.error));
    let is_regression = imported.form == Form::Weights && evaluator.points.is_regression();
    let Candidate { interpretation: better, error } =
        others.into_iter().min_by_key(|other| other.interpretation.implausibility(is_regression))?;

    let baseline_error = evaluator.baseline_error();
    let fits_well = baseline_error - error > (0.25 + 0.5 * small_sample_allowance) * evaluator.attainable_gain();
    // Even if nothing can be learned, no method predicts values of a wholly different magnitude from the labels.
    let is_other_size =
        imported.form == Form::Predictions && assumed_error > 1000.0 * baseline_error && error < 2.0 * baseline_error;
    (baseline_error > 0.0 && (fits_well || is_other_size)).then_some(Mismatch { better, error, assumed_error })
}
