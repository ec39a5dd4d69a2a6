//! How well an ensemble predicts labelled points.

use serde::{Deserialize, Serialize};

use crate::engine::logits;
use crate::ensemble::Ensemble;
use crate::model::Problem;
use crate::model::data::Dataset;
use crate::model::network::Network;
use crate::parallel;
use crate::sample::draws::{Draws, Predict};
use crate::sample::noises::Noises;
use crate::stats::{Estimate, log_sum_exp, mean, mean_of, normal_cdf};

const CALIBRATION_BINS: usize = 10;
/// A probability below this is recomputed from the logits.
const SMALL_PROBABILITY: f64 = 0.01;
/// The largest number of members in the mixture that is a regression's predictive distribution.
const MAX_MIXTURE_COMPONENTS: usize = 1024;
/// The share of new points that a predictive interval should contain.
pub const LEVEL: f64 = 0.9;

/// How well a sample's predictive distribution fits the labels. Intervals are over the points, and a score that does
/// not apply to the task is NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// The mean negative log likelihood, which is infinite if a label has the probability 0. A regression's density is over the label's own units.
    pub log_loss: Estimate,
    /// The share of the points whose likeliest class is right.
    pub accuracy: Estimate,
    /// The gap between confidence and accuracy, averaged over ten equal bins of confidence.
    pub calibration_error: f64,
    /// The standard deviation between the draws' predictions.
    pub spread: Estimate,
    /// The root-mean-square error over the points and the targets, in the label's own units.
    pub rmse: Estimate,
    /// The share of the targets that lie in the central 90% of the predictive distribution.
    pub interval_coverage: Estimate,
}

/// Running sums over the components of a regression's predictive mixture, evaluated at the targets. Members are added
/// one at a time, since a second copy of all their predictions may not fit in memory.
struct Mixture {
    /// For each point: the largest log density, and the sum of the densities divided by the largest.
    densities: Vec<[f64; 2]>,
    /// The sum of the components' distribution functions at each target, as `[target][point]`.
    cdf_sums: Vec<f64>,
}

impl Mixture {
    fn empty(points: &Dataset) -> Self {
        Self { densities: vec![[f64::MIN, 0.0]; points.len()], cdf_sums: vec![0.0; points.targets.len()] }
    }

    fn add_densities(&mut self, point: usize, [log_scale, sum]: [f64; 2]) {
        let [own_scale, own_sum] = self.densities[point];
        let (smaller, larger) = if log_scale > own_scale { (own_sum, sum) } else { (sum, own_sum) };
        self.densities[point] =
            [log_scale.max(own_scale), larger + smaller * libm::exp(-(log_scale - own_scale).abs())];
    }

    /// Adds one member. `noise` gives the standard deviation for each index of `means`. The densities omit their
    /// normalizing constant.
    fn add(&mut self, points: &Dataset, means: &[f32], noise: impl Fn(usize) -> f64) {
        for (point, targets) in points.targets.rows().into_iter().enumerate() {
            let mut log_density = 0.0;
            for (place, &target) in (point..).step_by(points.len()).zip(targets) {
                let residual = (f64::from(target) - f64::from(means[place])) / noise(place);
                log_density -= 0.5 * residual * residual + libm::log(noise(place));
                self.cdf_sums[place] += normal_cdf(residual);
            }
            self.add_densities(point, [log_density, 1.0]);
        }
    }

    fn join(mut self, other: Self) -> Self {
        other.densities.into_iter().enumerate().for_each(|(point, densities)| self.add_densities(point, densities));
        self.cdf_sums.iter_mut().zip(other.cdf_sums).for_each(|(own, other)| *own += other);
        self
    }
}

impl Scores {
    /// `ensemble` pools what the `draws` predict at the `points`.
    pub(crate) fn for_regression(
        problem: &Problem,
        points: &Dataset,
        ensemble: &Ensemble,
        draws: &Draws,
        noises: &Noises,
        predict: Predict,
    ) -> Self {
        let members = &draws.networks;
        let mixed = draws.thinning(MAX_MIXTURE_COMPONENTS);
        let mix = |some: &[usize]| {
            let mut mixture = Mixture::empty(points);
            some.iter().for_each(|&one| mixture.add(points, &predict(members[one]), |place| noises.at(one, place)));
            mixture
        };
        let parts = parallel::map(mixed.chunks(mixed.len().div_ceil(16)), mix);
        let mixture = parts.into_iter().fold(Mixture::empty(points), Mixture::join);
        let count = mixed.len() as f64;

        let log_loss =
            |&[log_scale, sum]: &[f64; 2]| -(problem.log_constant_at(1.0) + log_scale + libm::log(sum / count));
        let squared_error = |point: usize| {
            mean_of(points.targets.row(point).into_iter().enumerate(), |(target, &observed)| {
                let error = f64::from(observed) - ensemble.mean[target][point];
                (error * problem.data.target_scale(target).deviation()).powi(2)
            })
        };
        let covered = mean_of(&mixture.cdf_sums, |cdf_sums| f64::from((cdf_sums / count - 0.5).abs() <= LEVEL / 2.0));
        let knows_noise = !noises.at(0, 0).is_nan();
        Self {
            log_loss: Estimate::t_interval(&Vec::from_iter(mixture.densities.iter().map(log_loss))),
            accuracy: Estimate::UNDEFINED,
            calibration_error: f64::NAN,
            spread: spread(ensemble),
            rmse: Estimate::t_interval(&Vec::from_iter((0..points.len()).map(squared_error))).sqrt(),
            interval_coverage: if knows_noise { Estimate::wilson(covered, points.len()) } else { Estimate::UNDEFINED },
        }
    }

    /// `losses` has each point's log loss.
    pub(crate) fn for_classification(ensemble: &Ensemble, points: &Dataset, losses: &[f64]) -> Self {
        let mut is_correct = Vec::new();
        let mut gaps = [0.0; CALIBRATION_BINS];
        for (point, label) in points.labels.iter().map(|&label| usize::from(label)).enumerate() {
            is_correct.push(f64::from(ensemble.choice(point) == label));
            let confidence = ensemble.mean[ensemble.choice(point)][point];
            gaps[((confidence * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)] +=
                confidence - is_correct[point];
        }
        Self {
            log_loss: Estimate::t_interval(losses).clamp(0.0, f64::INFINITY),
            accuracy: Estimate::wilson(mean(&is_correct), points.len()),
            calibration_error: gaps.iter().map(|gap: &f64| gap.abs()).sum::<f64>() / points.len() as f64,
            spread: spread(ensemble),
            rmse: Estimate::UNDEFINED,
            interval_coverage: Estimate::UNDEFINED,
        }
    }
}

/// Each point's log loss under an `ensemble` that predicts classes. A small probability loses its digits in `f32`, so
/// there the loss is taken from the logits of the `networks`, if they are known.
pub(crate) fn log_losses(ensemble: &Ensemble, points: &Dataset, networks: Option<(&Network, &[&[f32]])>) -> Vec<f64> {
    let label_probability = |point: usize| ensemble.mean[usize::from(points.labels[point])][point];
    let mut losses: Vec<f64> = (0..points.len()).map(|point| -libm::log(label_probability(point))).collect();
    let Some((network, networks)) = networks else { return losses };
    let unlikely: Vec<usize> =
        (0..points.len()).filter(|&point| label_probability(point) < SMALL_PROBABILITY).collect();
    for rows in unlikely.chunks(64) {
        let some = points.select(rows);
        let columns = some.columns();
        let targets = network.likelihood.targets(&some);
        let by_network =
            parallel::map(networks, |weights| network.likelihood.losses(logits(network, weights, &columns), &targets));
        for (place, &point) in rows.iter().enumerate() {
            let log_probabilities = Vec::from_iter(by_network.iter().map(|losses| -f64::from(losses[place])));
            losses[point] = libm::log(networks.len() as f64) - log_sum_exp(&log_probabilities);
        }
    }
    losses
}

fn spread(ensemble: &Ensemble) -> Estimate {
    Estimate::t_interval(&ensemble.spread).clamp(0.0, f64::INFINITY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::draws::Dependence;
    use crate::testing::assert_near;

    #[test]
    fn a_confident_mistake_costs_its_whole_logit() {
        let network = Network::new(2, &[1]).unwrap();
        let points = crate::testing::dataset("tiny.csv");
        for (logit, wrong) in [(30.0, 0), (-30.0, 1), (900.0, 0), (-900.0, 1)] {
            let networks: [&[f32]; 2] = [&[0.0, 0.0, 0.0, 0.0, logit], &[0.0, 0.0, 0.0, 0.0, 2.0 * logit]];
            let both = Ensemble::evaluate(&network, &networks, &points.columns());
            for (loss, &label) in
                log_losses(&both, &points, Some((&network, &networks))).into_iter().zip(&points.labels)
            {
                assert_near(loss, if label == wrong { f64::from(logit).abs() + 2f64.ln() } else { 0.0 }, 1e-4);
            }
        }
    }

    #[test]
    fn scores_match_a_worked_example() {
        // Two constant networks, which give class 1 the probabilities 1/2 and 3/4.
        let network = Network::new(2, &[1]).unwrap();
        let points = crate::testing::dataset("tiny.csv");
        let even = [0.0; 5];
        let leaning = [0.0, 0.0, 0.0, 0.0, 3f32.ln()];
        let both = Ensemble::evaluate(&network, &[&even, &leaning], &points.columns());
        let scores = Scores::for_classification(
            &both,
            &points,
            &log_losses(&both, &points, Some((&network, &[&even, &leaning]))),
        );
        let ones = mean_of(&points.labels, |&label| f64::from(label));
        assert_near(scores.log_loss.value, -ones * 0.625f64.ln() - (1.0 - ones) * 0.375f64.ln(), 1e-6);
        assert_near(scores.accuracy.value, ones, 1e-12);
        assert_near(scores.calibration_error, (0.625 - ones).abs(), 1e-6);
        assert_near(scores.spread.value, 0.125, 1e-6);
        assert_near(both.distances(&Ensemble::evaluate(&network, &[&even], &points.columns()))[3], 0.125, 1e-6);
    }

    #[test]
    fn a_regressions_scores_are_those_of_its_mixture() {
        // Two constant networks at ±1, with noise ½.
        let x = ndarray::Array2::from_shape_fn((100, 1), |(row, _)| row as f64 / 25.0 - 2.0);
        let problem = Problem::regression(x.view(), (2.0 * x.sin()).view()).hidden(&[]).noise(0.5).build().unwrap();
        let half = Noises::ByDraw(vec![0.5]);
        let points = &problem.data.train;
        let networks = [&[0.0, 1.0][..], &[0.0, -1.0]];
        let both = Ensemble::evaluate(&problem.network, &networks, &points.columns()).with_noises(&half);
        let draws = Draws::from_groups(Dependence::Independent, networks.map(|weights| (weights, &[0.0][..])));
        let scores =
            Scores::for_regression(&problem, points, &both, &draws, &half, &|weights| vec![weights[1]; points.len()]);
        let density =
            |y: f64| mean_of([1.0, -1.0], |at| (-2.0 * (y - at).powi(2)).exp()) / (std::f64::consts::PI / 2.0).sqrt();
        assert_near(scores.log_loss.value, mean_of(&points.targets, |&y| -density(y.into()).ln()), 1e-9);
        assert_near(scores.rmse.value, mean_of(&points.targets, |&y| f64::from(y).powi(2)).sqrt(), 1e-9);
        // The outer tenth of each normal lies past 1 + ½·1.2816.
        assert_near(scores.interval_coverage.value, mean_of(&points.targets, |y| f64::from(y.abs() < 1.6408)), 1e-12);
        // N(0, 1.25) against N(1, 0.25), by quadrature.
        let normal = |y: f64, at: f64, variance: f64| {
            (-(y - at).powi(2) / (2.0 * variance)).exp() / (std::f64::consts::TAU * variance).sqrt()
        };
        let apart = 10.0
            * mean_of(-10_000..10_000, |i| {
                (normal(f64::from(i) / 1e3, 0.0, 1.25) - normal(f64::from(i) / 1e3, 1.0, 0.25)).abs()
            });
        assert_near(
            both.distances(&Ensemble::evaluate(&problem.network, &networks[..1], &points.columns()).with_noises(&half))
                [0],
            apart,
            1e-5,
        );
    }
}
