//! What a network's outputs mean: what they predict, and the loss that scores them. Each engine has a head that
//! computes that loss and its gradient at the outputs.
//!
//! Logits and predictions lie as `[output][point]`.

use super::data::Dataset;
use crate::error::{Result, require};
use crate::math::{exp_negative, ln, sigmoid};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likelihood {
    /// One logit for two classes. It predicts the probability of class 1.
    Bernoulli,
    /// One logit for each class, holding the number of classes. The prediction is their softmax.
    Categorical(usize),
    /// A real number for each target, with normal noise. The loss is ½‖y − f(x)‖² whatever the noise is, which sets only
    /// the posterior's nβ.
    Gaussian { outputs: usize },
}

impl Likelihood {
    /// The likelihood that suits the data. `logits` is the number of logits to use if there are two classes.
    pub fn for_data(data: &Dataset, logits: usize) -> Result<Self> {
        if !data.is_regression() {
            require!(
                logits == 1 || data.classes == 2,
                "network.logits is for two classes; these {} have a logit each",
                data.classes
            );
            return Ok(if logits == 2 { Self::Categorical(2) } else { Self::for_classes(data.classes) });
        }
        require!(logits == 1, "network.logits is for two classes, and this is a regression");
        Ok(Self::Gaussian { outputs: data.targets.ncols() })
    }

    pub fn for_classes(classes: usize) -> Self {
        if classes == 2 { Self::Bernoulli } else { Self::Categorical(classes) }
    }

    pub fn is_regression(self) -> bool {
        matches!(self, Self::Gaussian { .. })
    }

    /// The number of columns that a point's label takes in [`Self::targets`].
    pub fn target_columns(self) -> usize {
        if let Self::Gaussian { outputs } = self { outputs } else { 1 }
    }

    pub fn outputs(self) -> usize {
        match self {
            Self::Bernoulli => 1,
            Self::Categorical(outputs) | Self::Gaussian { outputs } => outputs,
        }
    }

    /// Whether adding one number to every logit changes nothing.
    pub fn ignores_shifts(self) -> bool {
        matches!(self, Self::Categorical(_))
    }

    /// The labels as the engines take them, as `[column][point]`.
    pub fn targets(self, data: &Dataset) -> Vec<f32> {
        match self {
            Self::Bernoulli => data.signs(),
            Self::Categorical(_) => data.classes_from_one(),
            Self::Gaussian { .. } => data.target_columns(),
        }
    }

    /// Turns logits into predictions. It is inlined so that the caller's instruction set applies.
    #[inline(always)]
    pub fn predict(self, logits: &mut [f32]) {
        match self {
            Self::Bernoulli => {
                logits.iter_mut().for_each(|logit| *logit = if logit.is_nan() { *logit } else { sigmoid(*logit) })
            }
            Self::Categorical(classes) => softmax(logits, classes),
            Self::Gaussian { .. } => {}
        }
    }

    /// Each point's loss. It is taken from the logits, since a probability would round a large one off.
    #[inline(always)]
    pub fn losses(self, mut logits: Vec<f32>, targets: &[f32]) -> Vec<f32> {
        let n = targets.len() / self.target_columns();
        match self {
            // The one logit is class 1's, against zero for class 0.
            Self::Bernoulli => drop(logits.splice(..0, std::iter::repeat_n(0.0, n))),
            Self::Categorical(_) => {}
            Self::Gaussian { .. } => {
                let mut losses = vec![0.0; n];
                for (outputs, targets) in logits.chunks(n).zip(targets.chunks(n)) {
                    losses
                        .iter_mut()
                        .zip(outputs.iter().zip(targets))
                        .for_each(|(loss, (f, y))| *loss += 0.5 * (f - y) * (f - y));
                }
                return losses;
            }
        }
        let class = |point: usize| {
            if self == Self::Bernoulli { usize::from(targets[point] > 0.0) } else { targets[point] as usize - 1 }
        };
        let mut max_logits = logits[..n].to_vec();
        let mut totals = vec![0.0; n];
        for class in logits.chunks(n) {
            max_logits.iter_mut().zip(class).for_each(|(max_logit, &logit)| *max_logit = max_logit.max(logit));
        }
        for class in logits.chunks(n) {
            for ((total, max_logit), logit) in totals.iter_mut().zip(&max_logits).zip(class) {
                *total += exp_negative(logit - max_logit);
            }
        }
        for total in &mut totals {
            *total = ln(*total);
        }
        (0..n).map(|point| max_logits[point] - logits[class(point) * n + point] + totals[point]).collect()
    }

    /// Every class's probability or every target's value, each at all the points.
    pub fn expand_outputs(self, predictions: &[f64]) -> Vec<Vec<f64>> {
        match self {
            Self::Bernoulli => vec![predictions.iter().map(|p| 1.0 - p).collect(), predictions.to_vec()],
            _ => predictions.chunks(predictions.len() / self.outputs()).map(Vec::from).collect(),
        }
    }

    /// The square of the spread, from the outputs' summed variances: ½·Σ over the classes, or the mean over the targets.
    pub fn squared_spread(self, summed_variance: f64) -> f64 {
        match self {
            Self::Bernoulli => summed_variance,
            Self::Categorical(_) => summed_variance / 2.0,
            Self::Gaussian { outputs } => summed_variance / outputs as f64,
        }
    }

    /// The class that logits choose at a point; the first, if several tie.
    pub fn choice(self, logits: &[f32], point: usize) -> usize {
        match self {
            Self::Bernoulli => usize::from(logits[point] > 0.0),
            _ => {
                let point_logits = logits.iter().skip(point).step_by(logits.len() / self.outputs());
                crate::stats::argmin(point_logits.map(|&logit| -f64::from(logit))).unwrap_or(0)
            }
        }
    }

    /// Predictions with all of each point's probability on its likeliest class.
    pub fn hard_predictions(self, predictions: &[f32]) -> Vec<f32> {
        match self {
            Self::Bernoulli => predictions.iter().map(|&p| f32::from(p > 0.5)).collect(),
            _ => {
                let points = predictions.len() / self.outputs();
                let mut hard = vec![0.0; predictions.len()];
                (0..points).for_each(|point| hard[self.choice(predictions, point) * points + point] = 1.0);
                hard
            }
        }
    }

    /// At each point, the margin by which the logit of `class` exceeds every other class's. `class` must be at least 1.
    pub fn margins(self, logits: &[f32], class: usize) -> Vec<f32> {
        let points = logits.len() / self.outputs();
        let lead = |point: usize| match self {
            Self::Bernoulli => logits[point],
            _ => {
                let rivals =
                    (0..self.outputs()).filter(|&other| other != class).map(|other| logits[other * points + point]);
                logits[class * points + point] - rivals.fold(f32::MIN, f32::max)
            }
        };
        (0..points).map(lead).collect()
    }
}

#[inline(always)]
fn softmax(logits: &mut [f32], classes: usize) {
    let points = logits.len() / classes;
    let mut max_logit = vec![f32::NEG_INFINITY; points];
    let mut total = vec![0.0; points];
    for class in logits.chunks(points) {
        max_logit
            .iter_mut()
            .zip(class)
            .for_each(|(max_logit, &logit)| *max_logit = if logit > *max_logit { logit } else { *max_logit });
    }
    for class in logits.chunks_mut(points) {
        for ((logit, max_logit), total) in class.iter_mut().zip(&max_logit).zip(&mut total) {
            *logit = if (*logit - max_logit).is_nan() { f32::NAN } else { exp_negative(*logit - max_logit) };
            *total += *logit;
        }
    }
    for class in logits.chunks_mut(points) {
        class.iter_mut().zip(&total).for_each(|(odds, total)| *odds /= total);
    }
}
