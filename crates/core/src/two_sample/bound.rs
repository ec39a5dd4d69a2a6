//! A lower bound on the total variation between two samples, from a classifier that never sees what it is scored on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::discriminant::{Discriminant, Moments, matrix};
use crate::random::hash;
use crate::stats::{Estimate, Interval, mean, standard_error};

/// The tail probability at each end of an interval. It is half of the usual 2.5%, since the larger of two bounds is
/// reported.
const TAIL: f64 = 0.0125;
/// The normal quantile with that tail probability.
const Z: f64 = 2.241_402_727_604_947;

/// One fold of one sample.
pub struct Fold {
    points: ndarray::Array2<f64>,
    moments: Moments,
    /// The effective sample size of the points, allowing for duplicates.
    effective_size: f64,
}

impl Fold {
    /// Builds a fold from at least one point. `ess_fraction` is the whole sample's effective size divided by its size.
    pub fn new(points: Vec<&[f32]>, ess_fraction: f64) -> Self {
        let mut copies = BTreeMap::new();
        points.iter().for_each(|point| *copies.entry(hash(point)).or_insert(0.0) += 1.0);
        let effective_size =
            (points.len() as f64).powi(2) / copies.values().map(|count: &f64| count * count).sum::<f64>();
        let effective_size = effective_size.min(ess_fraction * points.len() as f64);
        let points = matrix(&points);
        Self { moments: Moments::from_points(&points), points, effective_size }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bound {
    /// The true-positive and the false-positive rate: the shares of the first and of the second sample that were
    /// classified as the first.
    rates: [f64; 2],
    /// Each sample's effective size.
    #[serde(rename = "worth")]
    effective_size: [f64; 2],
    /// The standard error estimated from the differences between folds.
    scatter: f64,
    /// The interval follows from the other fields, but is stored because it is slow to compute.
    interval: Interval,
}

impl Bound {
    pub const UNKNOWN: Self =
        Self { rates: [f64::NAN; 2], effective_size: [f64::NAN; 2], scatter: f64::NAN, interval: Interval::UNDEFINED };

    /// Holds out each pair of folds in turn. `kept` is as for [`Discriminant::fit`].
    pub fn cross_fitted(samples: [&[Fold]; 2], kept: usize) -> Self {
        let folds = samples[0].len();
        if folds < 2 || samples[1].len() != folds {
            return Self::UNKNOWN;
        }
        let held_out = |fold: usize| -> (f64, f64) {
            let rest = |sample: &[Fold]| {
                Moments::pooled((0..folds).filter(|&other| other != fold).map(|other| &sample[other].moments))
            };
            let [first, second] = samples.map(rest);
            let fitted = Discriminant::fit([&first, &second], kept);
            samples
                .map(|sample| fitted.as_ref().map_or(f64::NAN, |fitted| fitted.share_of_first(&sample[fold].points)))
                .into()
        };
        let (true_positives, false_positives): (Vec<f64>, Vec<f64>) = (0..folds).map(held_out).unzip();
        let gaps: Vec<f64> = true_positives
            .iter()
            .zip(&false_positives)
            .map(|(true_positive, false_positive)| true_positive - false_positive)
            .collect();
        // The folds have equal weight, so the smallest contributes most to the error.
        let effective_size = samples
            .map(|sample| (folds * folds) as f64 / sample.iter().map(|fold| 1.0 / fold.effective_size).sum::<f64>());
        Self::new([mean(&true_positives), mean(&false_positives)], effective_size, standard_error(&gaps))
    }

    fn new(rates: [f64; 2], effective_size: [f64; 2], scatter: f64) -> Self {
        let bound = Self { rates, effective_size, scatter, ..Self::UNKNOWN };
        Self { interval: bound.newcombe(), ..bound }
    }

    pub fn total_variation(&self) -> Estimate {
        Estimate::new(self.tv(), self.interval)
    }

    /// The true-positive rate less the false-positive rate, and not below zero.
    fn tv(&self) -> f64 {
        (self.rates[0] - self.rates[1]).clamp(0.0, 1.0)
    }

    /// Two exact binomial intervals, joined as Newcombe does. Every point both trains and scores, which at worst
    /// doubles the variance, so each counts as half. Folds that scatter by more than that widen it further.
    fn newcombe(&self) -> Interval {
        if self.tv().is_nan() {
            return Interval::UNDEFINED;
        }
        let [(true_positive, Interval(true_low, true_high)), (false_positive, Interval(false_low, false_high))] =
            [0, 1].map(|side| {
                (self.rates[side], Interval::clopper_pearson(self.rates[side], self.effective_size[side] / 2.0, TAIL))
            });
        let down = libm::hypot(true_positive - true_low, false_high - false_positive);
        let up = libm::hypot(true_high - true_positive, false_positive - false_low);
        // A negative bound arises only by chance, and says no more than zero does.
        Interval(true_positive - false_positive - down.max(Z * self.scatter), self.tv() + up.max(Z * self.scatter))
            .clamp(0.0, 1.0)
    }

    /// The bound that the same rates would give if each sample's size were multiplied by its entry of `factors`.
    pub fn grown(&self, factors: [f64; 2]) -> Self {
        let spread = |effective_size: [f64; 2]| (1.0 / effective_size[0] + 1.0 / effective_size[1]).sqrt();
        let effective_size = [0, 1].map(|side| self.effective_size[side] * factors[side]);
        Self::new(self.rates, effective_size, self.scatter * spread(effective_size) / spread(self.effective_size))
    }
}
