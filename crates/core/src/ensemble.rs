//! What networks predict on average, and how much they disagree.

use crate::engine::predictions;
use crate::model::likelihood::Likelihood;
use crate::model::network::Network;
use crate::parallel;
use crate::sample::draws::Predict;
use crate::sample::noises::Noises;
use crate::stats::{Estimate, mean_of, total_variation_of_normals};

/// The predictions of a sample of networks.
pub struct Ensemble {
    likelihood: Likelihood,
    /// The mean probability as `[class][point]`, or the mean as `[target][point]`.
    pub mean: Vec<Vec<f64>>,
    /// The standard deviation between the networks, as `[output][point]`.
    pub deviations: Vec<Vec<f64>>,
    /// The standard deviation summarized as one number for each point. For two classes or one target, it equals
    /// `deviations`.
    pub spread: Vec<f64>,
    /// For regression, the root mean square of the members' noises: as `[target][point]`, or one for all.
    noises: Vec<f64>,
}

impl Ensemble {
    /// Evaluates the `networks`, of which there must be at least one.
    pub fn evaluate(network: &Network, networks: &[&[f32]], columns: &[f32]) -> Self {
        Self::pooling(network.likelihood, networks, &|weights| predictions(network, weights, columns))
    }

    /// Pools the predictions of at least one member. `predict` gives them as `[output][point]`.
    pub fn pooling(likelihood: Likelihood, members: &[&[f32]], predict: Predict) -> Self {
        let sum = |members: &[&[f32]]| {
            let mut sums = Vec::new();
            for predicted in members.iter().map(|member| predict(member)) {
                sums.resize(predicted.len(), [0.0; 2]);
                for (sum, p) in sums.iter_mut().zip(predicted) {
                    *sum = [sum[0] + f64::from(p), sum[1] + f64::from(p) * f64::from(p)];
                }
            }
            sums
        };
        let parts = parallel::map(members.chunks(members.len().div_ceil(16)), sum);
        let moment =
            |i: usize, power: usize| parts.iter().map(|part| part[i][power]).sum::<f64>() / members.len() as f64;
        let mean: Vec<f64> = (0..parts[0].len()).map(|i| moment(i, 0)).collect();
        let variances: Vec<f64> = (0..mean.len()).map(|i| moment(i, 1) - mean[i] * mean[i]).collect();
        let points = mean.len() / likelihood.outputs();
        let root = |square: f64| square.clamp(0.0, f64::INFINITY).sqrt();
        let spread = |point| root(likelihood.squared_spread(variances[point..].iter().step_by(points).sum()));
        Self {
            likelihood,
            deviations: variances.chunks(points).map(|output| output.iter().copied().map(root).collect()).collect(),
            spread: (0..points).map(spread).collect(),
            mean: likelihood.expand_outputs(&mean),
            noises: Vec::new(),
        }
    }

    pub fn with_noises(self, noises: &Noises) -> Self {
        Self { noises: noises.root_mean_squares(), ..self }
    }

    /// The standard deviation of a new observation in a regression: the spread with the noise.
    pub fn deviation_with_noise(&self, target: usize, point: usize) -> f64 {
        let noise = self.noises[(target * self.spread.len() + point) % self.noises.len()];
        libm::hypot(self.deviations[target][point], noise)
    }

    /// The most probable class at a point.
    pub fn choice(&self, point: usize) -> usize {
        crate::stats::argmin(self.mean.iter().map(|class| -class[point])).unwrap_or(0)
    }

    /// The share of the points at which `other` chooses the same class. It is undefined for regression.
    pub fn agreement(&self, other: &Self) -> Estimate {
        if self.likelihood.is_regression() {
            return Estimate::UNDEFINED;
        }
        let points = self.spread.len();
        Estimate::wilson(mean_of(0..points, |point| f64::from(self.choice(point) == other.choice(point))), points)
    }

    /// False where the networks overflow.
    pub fn is_defined(&self, point: usize) -> bool {
        self.spread[point].is_finite()
    }

    /// At each point, the total variation between this predictive distribution and `other`'s. For regression, each is
    /// approximated by a normal with the ensemble's variance plus the noise's, and the result is averaged over the
    /// targets.
    pub fn distances(&self, other: &Self) -> Vec<f64> {
        let at = |point: usize| {
            if !self.likelihood.is_regression() {
                return 0.5 * self.mean.iter().zip(&other.mean).map(|(a, b)| (a[point] - b[point]).abs()).sum::<f64>();
            }
            let normal =
                |side: &Self, target: usize| (side.mean[target][point], side.deviation_with_noise(target, point));
            mean_of(0..self.mean.len(), |target| {
                total_variation_of_normals(normal(self, target), normal(other, target))
            })
        };
        (0..self.spread.len()).map(at).collect()
    }
}
