//! What a network's outputs mean: what they predict, and the loss that scores them. Each engine has a head that
//! computes that loss and its gradient at the outputs.
//!
//! Logits and predictions lie as `[output][point]`.

use crate::math::{exp_negative, ln, sigmoid};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likelihood {
    /// One logit for two classes. It predicts the probability of class 1.
    Bernoulli,
    /// A logit for each of so many classes. Their softmax is the prediction.
    Categorical(usize),
}

impl Likelihood {
    pub fn of(classes: usize) -> Self {
        if classes == 2 { Self::Bernoulli } else { Self::Categorical(classes) }
    }

    pub fn outputs(self) -> usize {
        match self {
            Self::Bernoulli => 1,
            Self::Categorical(classes) => classes,
        }
    }

    /// Whether adding one number to every logit changes nothing.
    pub fn ignores_shifts(self) -> bool {
        matches!(self, Self::Categorical(_))
    }

    /// A label as the engines take it: a sign, or a class counted from 1. Zero is kept for no point at all.
    pub fn target(self, label: u8) -> f32 {
        match self {
            Self::Bernoulli => 2.0 * f32::from(label) - 1.0,
            Self::Categorical(_) => f32::from(label) + 1.0,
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
        }
    }

    /// Each point's loss. It is taken from the logits, since a probability would round a large one off.
    #[inline(always)]
    pub fn losses(self, mut logits: Vec<f32>, labels: &[u8]) -> Vec<f32> {
        let n = labels.len();
        match self {
            // The one logit is class 1's, against zero for class 0.
            Self::Bernoulli => drop(logits.splice(..0, std::iter::repeat_n(0.0, n))),
            Self::Categorical(_) => {}
        }
        let (mut tops, mut totals) = (logits[..n].to_vec(), vec![0.0; n]);
        for class in logits.chunks(n) {
            tops.iter_mut().zip(class).for_each(|(top, &logit)| *top = top.max(logit));
        }
        for class in logits.chunks(n) {
            for ((total, top), logit) in totals.iter_mut().zip(&tops).zip(class) {
                *total += exp_negative(logit - top);
            }
        }
        for total in &mut totals {
            *total = ln(*total);
        }
        (0..n).map(|point| tops[point] - logits[usize::from(labels[point]) * n + point] + totals[point]).collect()
    }

    /// Every class's probability, as `[class][point]`.
    pub fn probabilities(self, predictions: &[f64]) -> Vec<Vec<f64>> {
        match self {
            Self::Bernoulli => vec![predictions.iter().map(|p| 1.0 - p).collect(), predictions.to_vec()],
            Self::Categorical(classes) => predictions.chunks(predictions.len() / classes).map(Vec::from).collect(),
        }
    }

    /// ½·Σ over the classes of the variance of their probabilities, from the sum over the outputs.
    pub fn half_variance(self, of_outputs: f64) -> f64 {
        match self {
            Self::Bernoulli => of_outputs,
            Self::Categorical(_) => of_outputs / 2.0,
        }
    }

    /// The class that logits choose at a point; the first, if several tie.
    pub fn choice(self, logits: &[f32], point: usize) -> usize {
        match self {
            Self::Bernoulli => usize::from(logits[point] > 0.0),
            Self::Categorical(classes) => {
                let of_point = logits.iter().skip(point).step_by(logits.len() / classes);
                crate::stats::argmin(of_point.map(|&logit| -f64::from(logit))).unwrap_or(0)
            }
        }
    }

    /// Predictions with all of each point's probability on its likeliest class.
    pub fn hardened(self, predictions: &[f32]) -> Vec<f32> {
        match self {
            Self::Bernoulli => predictions.iter().map(|&p| f32::from(p > 0.5)).collect(),
            Self::Categorical(classes) => {
                let (points, mut hard) = (predictions.len() / classes, vec![0.0; predictions.len()]);
                (0..points).for_each(|point| hard[self.choice(predictions, point) * points + point] = 1.0);
                hard
            }
        }
    }

    /// At each point, how far the logit of a class from 1 on is above every other's.
    pub fn margins(self, logits: &[f32], class: usize) -> Vec<f32> {
        let points = logits.len() / self.outputs();
        let lead = |point: usize| match self {
            Self::Bernoulli => logits[point],
            Self::Categorical(classes) => {
                let rivals = (0..classes).filter(|&other| other != class).map(|other| logits[other * points + point]);
                logits[class * points + point] - rivals.fold(f32::MIN, f32::max)
            }
        };
        (0..points).map(lead).collect()
    }
}

#[inline(always)]
fn softmax(logits: &mut [f32], classes: usize) {
    let points = logits.len() / classes;
    let (mut top, mut total) = (vec![f32::NEG_INFINITY; points], vec![0.0; points]);
    for class in logits.chunks(points) {
        top.iter_mut().zip(class).for_each(|(top, &logit)| *top = if logit > *top { logit } else { *top });
    }
    for class in logits.chunks_mut(points) {
        for ((logit, top), total) in class.iter_mut().zip(&top).zip(&mut total) {
            *logit = if (*logit - top).is_nan() { f32::NAN } else { exp_negative(*logit - top) };
            *total += *logit;
        }
    }
    for class in logits.chunks_mut(points) {
        class.iter_mut().zip(&total).for_each(|(odds, total)| *odds /= total);
    }
}
