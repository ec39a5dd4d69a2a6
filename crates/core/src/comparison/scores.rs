//! How well an ensemble predicts labelled points.

use serde::{Deserialize, Serialize};

use crate::ensemble::Ensemble;
use crate::model::Problem;
use crate::model::data::Dataset;
use crate::model::draws::Predict;
use crate::parallel;
use crate::stats::{Estimate, log_sum_exp, mean, mean_of, normal_cdf};

const BINS: usize = 10;
/// A regression's predictive distribution is the mixture of at most so many members.
const MOST_MIXED: usize = 1024;
/// The share of new points that a predictive interval should contain.
pub const LEVEL: f64 = 0.9;

/// How well a sample's predictive distribution fits the labels. Intervals are over the points, and what is not of this
/// task is NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// The mean negative log likelihood. A regression's density is over the label's own units.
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

/// One normal of a regression's predictive mixture.
struct Member {
    means: Vec<f32>,
    noise: f64,
    log_constant: f64,
}

/// How a regression's predictive distribution fits one point.
struct PointScore {
    log_loss: f64,
    squared_error: f64,
    /// The share of its targets that the central interval contains.
    covered: f64,
}

impl Scores {
    /// `ensemble` pools what the `members` predict at the `points`. A regression has `noises`, for each member or one for all,
    /// which is NaN if it is not known.
    pub(crate) fn of(
        problem: &Problem,
        points: &Dataset,
        ensemble: &Ensemble,
        members: &[&[f32]],
        noises: &[f64],
        predict: Predict,
    ) -> Self {
        if !problem.network.likelihood.is_regression() {
            return Self::of_classes(ensemble, points);
        }
        let (count, outputs) = points.targets.dim();
        let chosen = members.iter().zip(noises.iter().cycle()).step_by(members.len().div_ceil(MOST_MIXED));
        let mixed = parallel::map(chosen, |(member, &noise)| Member {
            means: predict(member),
            noise,
            log_constant: problem.log_constant_at(noise),
        });
        let score_point = |point: usize| {
            let target = |output: usize| f64::from(points.targets[[point, output]]);
            let residual = |member: &Member, output: usize| {
                (target(output) - f64::from(member.means[output * count + point])) / member.noise
            };
            let log_density = |member: &Member| {
                member.log_constant - 0.5 * (0..outputs).map(|output| residual(member, output).powi(2)).sum::<f64>()
            };
            let is_inside =
                |output| (mean_of(&mixed, |member| normal_cdf(residual(member, output))) - 0.5).abs() <= LEVEL / 2.0;
            let error = |output| {
                (target(output) - ensemble.mean[output][point]) * problem.data.target_scale(output).deviation()
            };
            let log_densities: Vec<f64> = mixed.iter().map(log_density).collect();
            PointScore {
                log_loss: libm::log(mixed.len() as f64) - log_sum_exp(&log_densities),
                squared_error: mean_of(0..outputs, |output| error(output).powi(2)),
                covered: mean_of(0..outputs, |output| f64::from(is_inside(output))),
            }
        };
        let scores = parallel::map(0..count, score_point);
        let over_points =
            |score: fn(&PointScore) -> f64| Estimate::of_mean(&scores.iter().map(score).collect::<Vec<_>>());
        let knows_noise = !noises[0].is_nan();
        let coverage = Estimate::of_share(mean_of(&scores, |score| score.covered), count);
        Self {
            log_loss: over_points(|score| score.log_loss),
            accuracy: Estimate::UNDEFINED,
            calibration_error: f64::NAN,
            spread: spread(ensemble),
            rmse: over_points(|score| score.squared_error).sqrt(),
            interval_coverage: if knows_noise { coverage } else { Estimate::UNDEFINED },
        }
    }

    fn of_classes(ensemble: &Ensemble, points: &Dataset) -> Self {
        let (mut losses, mut right, mut gaps) = (Vec::new(), Vec::new(), [0.0; BINS]);
        for (point, label) in points.labels.iter().map(|&label| usize::from(label)).enumerate() {
            // A probability in `f32` cannot come nearer to 1 than this.
            losses.push(-libm::log(ensemble.mean[label][point].max(6e-8)));
            right.push(f64::from(ensemble.choice(point) == label));
            let confidence = ensemble.mean[ensemble.choice(point)][point];
            gaps[((confidence * BINS as f64) as usize).min(BINS - 1)] += confidence - right[point];
        }
        Self {
            log_loss: Estimate::of_mean(&losses).clamp(0.0, f64::INFINITY),
            accuracy: Estimate::of_share(mean(&right), points.len()),
            calibration_error: gaps.iter().map(|gap: &f64| gap.abs()).sum::<f64>() / points.len() as f64,
            spread: spread(ensemble),
            rmse: Estimate::UNDEFINED,
            interval_coverage: Estimate::UNDEFINED,
        }
    }
}

fn spread(ensemble: &Ensemble) -> Estimate {
    Estimate::of_mean(&ensemble.spread).clamp(0.0, f64::INFINITY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::network::Network;
    use crate::testing::assert_near;

    #[test]
    fn scores_match_a_worked_example() {
        // Two constant networks, which give class 1 the probabilities 1/2 and 3/4.
        let (network, points) = (Network::new(2, &[1]).unwrap(), crate::testing::dataset("tiny.csv"));
        let (even, leaning) = ([0.0; 5], [0.0, 0.0, 0.0, 0.0, 3f32.ln()]);
        let both = Ensemble::of(&network, &[&even, &leaning], &points.columns());
        let (scores, ones) = (Scores::of_classes(&both, &points), mean_of(&points.labels, |&label| f64::from(label)));
        assert_near(scores.log_loss.value, -ones * 0.625f64.ln() - (1.0 - ones) * 0.375f64.ln(), 1e-6);
        assert_near(scores.accuracy.value, ones, 1e-12);
        assert_near(scores.calibration_error, (0.625 - ones).abs(), 1e-6);
        assert_near(scores.spread.value, 0.125, 1e-6);
        assert_near(both.distances(&Ensemble::of(&network, &[&even], &points.columns()))[3], 0.125, 1e-6);
    }

    #[test]
    fn a_regressions_scores_are_those_of_its_mixture() {
        // Two constant networks at ±1, with noise ½.
        let x = ndarray::Array2::from_shape_fn((100, 1), |(row, _)| row as f64 / 25.0 - 2.0);
        let problem = Problem::regression(x.view(), (2.0 * x.sin()).view()).hidden(&[]).noise(0.5).build().unwrap();
        let (points, networks) = (&problem.data.train, [&[0.0, 1.0][..], &[0.0, -1.0]]);
        let both = Ensemble::of(&problem.network, &networks, &points.columns()).with_noises(&[0.5]);
        let scores = Scores::of(&problem, points, &both, &networks, &[0.5], &|weights| vec![weights[1]; points.len()]);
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
            both.distances(&Ensemble::of(&problem.network, &networks[..1], &points.columns()).with_noises(&[0.5]))[0],
            apart,
            1e-5,
        );
    }
}
