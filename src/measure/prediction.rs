//! What networks predict, singly and on average.

use crate::engine::predictions;
use crate::model::network::Network;
use crate::parallel;

/// The predictions of a sample of networks.
pub struct Ensemble {
    /// The mean probability, as `[class][point]`.
    pub mean: Vec<Vec<f64>>,
    /// At each point, how far the networks disagree: √(½·Σ variances), which for two classes is a standard deviation.
    pub spread: Vec<f64>,
}

impl Ensemble {
    /// From at least one network.
    pub fn of(network: &Network, networks: &[&[f32]], columns: &[f32]) -> Self {
        let points = columns.len() / network.inputs();
        let sum = |networks: &[&[f32]]| {
            let mut sums = vec![[0.0; 2]; points * network.likelihood.outputs()];
            for weights in networks {
                for (sum, p) in sums.iter_mut().zip(predictions(network, weights, columns)) {
                    *sum = [sum[0] + f64::from(p), sum[1] + f64::from(p) * f64::from(p)];
                }
            }
            sums
        };
        let parts = parallel::map(networks.chunks(networks.len().div_ceil(16)), sum);
        let moment =
            |i: usize, power: usize| parts.iter().map(|part| part[i][power]).sum::<f64>() / networks.len() as f64;
        let mean: Vec<f64> = (0..parts[0].len()).map(|i| moment(i, 0)).collect();
        let spread = |point| {
            let variances = (point..mean.len()).step_by(points).map(|i| moment(i, 1) - mean[i] * mean[i]);
            network.likelihood.half_variance(variances.sum::<f64>().clamp(0.0, f64::INFINITY)).sqrt()
        };
        Self { spread: (0..points).map(spread).collect(), mean: network.likelihood.probabilities(&mean) }
    }

    /// The most probable class at a point.
    pub fn choice(&self, point: usize) -> usize {
        crate::stats::argmin(self.mean.iter().map(|class| -class[point])).unwrap_or(0)
    }

    /// False where the networks overflow.
    pub fn is_defined(&self, point: usize) -> bool {
        self.spread[point].is_finite()
    }

    /// At each point, the total variation from another's mean.
    pub fn distances(&self, other: &Self) -> Vec<f64> {
        let at = |point: usize| {
            0.5 * self.mean.iter().zip(&other.mean).map(|(a, b)| (a[point] - b[point]).abs()).sum::<f64>()
        };
        (0..self.spread.len()).map(at).collect()
    }
}
