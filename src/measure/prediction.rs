//! What networks predict, singly and on average.

use crate::engine::probabilities;
use crate::model::network::Network;
use crate::parallel;

/// At each point, how far a class's logit is above every other's; at most one class has it positive.
pub fn margins(network: &Network, logits: &[f32], class: usize) -> Vec<f32> {
    let points = logits.len() / network.outputs();
    let rival = |point: usize| {
        (0..network.outputs())
            .filter(|&other| other != class)
            .map(|other| logits[other * points + point])
            .reduce(f32::max)
    };
    let margin = |point: usize| match network.outputs() {
        1 => logits[point] * if class == 1 { 1.0 } else { -1.0 },
        _ => logits[class * points + point] - rival(point).unwrap_or(0.0),
    };
    (0..points).map(margin).collect()
}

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
            let mut sums = vec![[0.0; 2]; points * network.outputs()];
            for weights in networks {
                for (sum, p) in sums.iter_mut().zip(probabilities(network, weights, columns)) {
                    *sum = [sum[0] + f64::from(p), sum[1] + f64::from(p) * f64::from(p)];
                }
            }
            sums
        };
        let parts = parallel::map(networks.chunks(networks.len().div_ceil(16)), sum);
        let moment =
            |i: usize, power: usize| parts.iter().map(|part| part[i][power]).sum::<f64>() / networks.len() as f64;
        let of_output = |output| (0..points).map(|point| moment(output * points + point, 0)).collect();
        let mut mean: Vec<Vec<f64>> = (0..network.outputs()).map(of_output).collect();
        let spread = |point| {
            let variances = mean
                .iter()
                .enumerate()
                .map(|(output, mean)| moment(output * points + point, 1) - mean[point] * mean[point]);
            (variances.sum::<f64>().max(0.0) / network.outputs().min(2) as f64).sqrt()
        };
        let spread = (0..points).map(spread).collect();
        if let [one] = &mean[..] {
            mean.insert(0, one.iter().map(|p| 1.0 - p).collect());
        }
        Self { mean, spread }
    }

    /// The most probable class at a point.
    pub fn choice(&self, point: usize) -> usize {
        crate::stats::argmin(self.mean.iter().map(|class| -class[point])).unwrap_or(0)
    }

    /// At each point, the total variation from another's mean.
    pub fn distances(&self, other: &Self) -> Vec<f64> {
        let at = |point: usize| {
            0.5 * self.mean.iter().zip(&other.mean).map(|(a, b)| (a[point] - b[point]).abs()).sum::<f64>()
        };
        (0..self.spread.len()).map(at).collect()
    }
}
