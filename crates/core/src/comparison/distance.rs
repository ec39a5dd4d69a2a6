//! Székely and Rizzo's energy distance between a sample's predictions and a posterior's, in units of the posterior's
//! own spread: distance² = (2·E‖x − y‖ − E‖x − x′‖ − E‖y − y′‖) / E‖y − y′‖.
//!
//! Intervals come from a jackknife of the squared quantities, truncated at zero.

use crate::engine::squared_distance;
use crate::model::likelihood::Likelihood;
use crate::parallel;
use crate::sample::draws::{Dependence, Draws, Predict};
use crate::stats::interval::student_t;
use crate::stats::{Estimate, Interval, mean, mean_of, standard_error};

/// The number of draws to which a sample is thinned, since the cost is quadratic. The points of a curve use fewer.
pub const MAX_DRAWS: usize = 2048;
pub const MAX_DRAWS_PER_CURVE_POINT: usize = 256;

/// One sample's predictions, as a point cloud with one point for each draw.
pub struct PredictionCloud {
    points: Vec<Vec<f32>>,
    /// The sets of draws that are independent of each other. Only draws of two different units make a pair.
    units: Vec<Vec<usize>>,
    /// For each draw, the pairs that include it.
    pairs: Vec<Pairs>,
    /// Each draw's squared distance from the mean.
    squares: Vec<f64>,
}

/// The number of pairs that include some draws, and the sum of those pairs' distances.
#[derive(Clone, Copy, Default)]
struct Pairs {
    count: f64,
    distance: f64,
}

/// Sums over some of a cloud's draws.
#[derive(Clone, Copy, Default)]
struct Sums {
    draws: f64,
    /// The sum of the draws' mean distances from the other cloud.
    cross_distance: f64,
    pairs: Pairs,
    squares: f64,
}

/// One cloud's terms in the distance and the spread ratio.
#[derive(Clone, Copy)]
struct Moments {
    /// E‖x − y‖
    cross_distance: f64,
    /// E‖x − x′‖
    within_distance: f64,
    /// Σ Var x
    variance: f64,
}

/// One cloud's moments, from all its draws and then without each block of them in turn.
struct Jackknife {
    whole: Moments,
    left_out: Vec<Moments>,
}

/// How one cloud differs from another, in distance and in spread.
#[derive(Clone, Copy)]
pub struct Separation {
    pub distance: Estimate,
    /// √(Σ Var x / Σ Var y): under 1 is overconfident.
    pub spread_ratio: Estimate,
}

impl PredictionCloud {
    /// Builds the cloud from about `max_draws` of the draws.
    pub fn from_draws(draws: &Draws, max_draws: usize, predict: Predict) -> Self {
        let draws = draws.thinned(max_draws);
        let units = match draws.dependence {
            Dependence::Independent => independent_units(&draws.duplicate_sets()),
            Dependence::Replicates if draws.groups() == 1 => draws.in_blocks(4).units(),
            Dependence::Replicates | Dependence::Chains => draws.units(),
        };
        Self::new(parallel::map(&draws.networks, |draw| predict(draw)), units)
    }

    fn new(points: Vec<Vec<f32>>, units: Vec<Vec<usize>>) -> Self {
        let mut unit_of = vec![0; points.len()];
        for (unit, draws) in units.iter().enumerate() {
            draws.iter().for_each(|&draw| unit_of[draw] = unit);
        }
        let unit_of = &unit_of;
        let earlier_partners = |draw: usize| (0..draw).filter(move |&other| unit_of[other] != unit_of[draw]);
        let distances: Vec<Vec<f32>> = parallel::map(0..points.len(), |draw| {
            earlier_partners(draw).map(|other| distance(&points[draw], &points[other])).collect()
        });
        let mut pairs = vec![Pairs::default(); points.len()];
        for (draw, distances) in distances.iter().enumerate() {
            for (other, &distance) in earlier_partners(draw).zip(distances) {
                for end in [draw, other] {
                    pairs[end].count += 1.0;
                    pairs[end].distance += f64::from(distance);
                }
            }
        }
        let centre: Vec<f32> = centre(&points).into_iter().map(|x| x as f32).collect();
        let squares = points.iter().map(|point| squared_distance(point, &centre)).collect();
        Self { points, units, pairs, squares }
    }

    /// The same draws, with each prediction replaced by its class.
    pub fn in_labels(&self, likelihood: Likelihood) -> Self {
        Self::new(self.points.iter().map(|point| likelihood.hard_predictions(point)).collect(), self.units.clone())
    }

    pub fn separation_from(&self, posterior: &Self) -> Separation {
        let distances: Vec<Vec<f32>> = parallel::map(&self.points, |own| {
            posterior.points.iter().map(|reference| distance(own, reference)).collect()
        });
        // Each draw's mean distance from the other cloud.
        let mut sample_means = Vec::new();
        let mut reference_means = vec![0.0; posterior.points.len()];
        for row in &distances {
            sample_means.push(mean_of(row, |&distance| distance.into()));
            for (mean, &distance) in reference_means.iter_mut().zip(row) {
                *mean += f64::from(distance) / distances.len() as f64;
            }
        }
        let x = self.jackknife(&sample_means);
        let y = posterior.jackknife(&reference_means);
        // Each sample contributes an error, and the two errors are independent.
        let estimate = |square: fn(f64, Moments, Moments) -> f64| {
            let sample_left_out: Vec<f64> =
                x.left_out.iter().map(|&own| square(own.cross_distance, own, y.whole)).collect();
            let reference_left_out: Vec<f64> =
                y.left_out.iter().map(|&reference| square(reference.cross_distance, x.whole, reference)).collect();
            let margin = libm::hypot(margin(&sample_left_out), margin(&reference_left_out));
            sqrt_estimate(square(x.whole.cross_distance, x.whole, y.whole), margin)
        };
        Separation {
            distance: estimate(|cross_distance, x, y| {
                (2.0 * cross_distance - x.within_distance - y.within_distance) / y.within_distance
            }),
            spread_ratio: estimate(|_, x, y| x.variance / y.variance),
        }
    }

    /// The distance between this cloud's mean and the posterior's, in units of the posterior's spread. Only products
    /// between different units are used, since a unit's own variance would be mistaken for an offset.
    pub fn offset_from(&self, posterior: &Self) -> Estimate {
        let reference_centre = centre(&posterior.points);
        let reference_variance = mean(&posterior.squares);
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / reference_variance;
        let offset_of_unit = |unit: &Vec<usize>| {
            let own_centre = centre(&unit.iter().map(|&draw| &self.points[draw]).collect::<Vec<_>>());
            own_centre.iter().zip(&reference_centre).map(|(own, reference)| own - reference).collect()
        };
        let offsets: Vec<Vec<f64>> = parallel::map(&self.units, offset_of_unit);
        let total: Vec<f64> =
            (0..reference_centre.len()).map(|i| offsets.iter().map(|offset| offset[i]).sum()).collect();
        if offsets.len() == 1 {
            return sqrt_estimate(dot(&total, &total), 0.0);
        }
        let with_the_others: Vec<f64> = offsets.iter().map(|own| dot(own, &total) - dot(own, own)).collect();
        let all_products: f64 = with_the_others.iter().sum();
        let count = offsets.len() as f64;
        let left_out: Vec<f64> =
            with_the_others.iter().map(|own| (all_products - 2.0 * own) / ((count - 1.0) * (count - 2.0))).collect();
        let margin = if offsets.len() == 2 { f64::NAN } else { margin(&left_out) };
        sqrt_estimate(all_products / (count * (count - 1.0)), margin)
    }

    /// What the jackknife leaves out in turn: the units, or halves of them where there are only two.
    fn blocks(&self) -> Vec<&[usize]> {
        match self.units.len() {
            1 => Vec::new(),
            2 => self.units.iter().flat_map(|unit| unit.chunks(unit.len().div_ceil(2))).collect(),
            _ => self.units.iter().map(Vec::as_slice).collect(),
        }
    }

    /// `cross_distance` has each draw's mean distance from the other cloud.
    fn jackknife(&self, cross_distance: &[f64]) -> Jackknife {
        let sum = |draws: &[usize]| {
            let mut sums = Sums::default();
            for &draw in draws {
                sums.draws += 1.0;
                sums.cross_distance += cross_distance[draw];
                sums.pairs.count += self.pairs[draw].count;
                sums.pairs.distance += self.pairs[draw].distance;
                sums.squares += self.squares[draw];
            }
            sums
        };
        let all = sum(&Vec::from_iter(0..self.points.len()));
        let without = |block: Sums| {
            let draws = all.draws - block.draws;
            // A block lies in one unit, so each of its pairs is counted once in it and once outside it.
            let pairs = all.pairs.count - 2.0 * block.pairs.count;
            Moments {
                cross_distance: (all.cross_distance - block.cross_distance) / draws,
                within_distance: if pairs > 0.0 {
                    (all.pairs.distance - 2.0 * block.pairs.distance) / pairs
                } else {
                    0.0
                },
                variance: (all.squares - block.squares) / (draws - 1.0).max(1.0),
            }
        };
        let left_out = self.blocks().into_iter().map(|block| without(sum(block))).collect();
        Jackknife { whole: without(Sums::default()), left_out }
    }
}

/// Splits the sets of exact duplicates into independent units. Listing a whole sample twice adds no units. But a draw
/// that occurs more often than the rarest one was drawn again independently, as dropout's likeliest mask is, so its
/// repeats are separate units at zero distance.
fn independent_units(duplicate_sets: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let listings = duplicate_sets.iter().map(Vec::len).min().unwrap_or(1);
    let units_of = |duplicates: &Vec<usize>| {
        let count = duplicates.len() / listings;
        Vec::from_iter((0..count).map(|unit| duplicates.iter().copied().skip(unit).step_by(count).collect()))
    };
    duplicate_sets.iter().flat_map(units_of).collect()
}

fn centre(points: &[impl AsRef<[f32]>]) -> Vec<f64> {
    let mut sums = vec![0.0; points[0].as_ref().len()];
    for point in points {
        sums.iter_mut().zip(point.as_ref()).for_each(|(sum, &x)| *sum += f64::from(x));
    }
    sums.into_iter().map(|sum| sum / points.len() as f64).collect()
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    squared_distance(a, b).sqrt() as f32
}

/// The half-width of a 95% interval, from the leave-one-block-out estimates. It is zero if there is only one block.
fn margin(left_out: &[f64]) -> f64 {
    let degrees_of_freedom = left_out.len().saturating_sub(1);
    if degrees_of_freedom == 0 {
        0.0
    } else {
        student_t(degrees_of_freedom) * degrees_of_freedom as f64 * standard_error(left_out)
    }
}

fn sqrt_estimate(square: f64, margin: f64) -> Estimate {
    Estimate::new(square, Interval(square - margin, square + margin)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Key, Stream};
    use crate::testing::assert_near;

    /// `count` normal numbers with mean zero, split equally into the given number of `units`.
    fn normal(stream: &mut Stream, count: usize, units: usize, deviation: f64) -> PredictionCloud {
        let points = (0..count).map(|_| vec![(deviation * stream.normal()) as f32]).collect();
        PredictionCloud::new(points, (0..count).collect::<Vec<_>>().chunks(count / units).map(Vec::from).collect())
    }

    #[test]
    fn the_intervals_cover_the_closed_form_between_two_normals() {
        // E|x − y| is √(2/π) times the deviation of the difference.
        for deviation in [1.0f64, 0.5, 0.0] {
            let truth = ((2.0 * (1.0 + deviation * deviation)).sqrt() - deviation - 1.0).max(0.0).sqrt();
            let covers = |run: u64| {
                let stream = &mut Key::new("test").with(run).stream();
                let Separation { distance, spread_ratio } =
                    normal(stream, 100, 100, deviation).separation_from(&normal(stream, 200, 4, 1.0));
                let is_narrow = distance.high() < truth + 0.4;
                [distance.interval.contains(truth), spread_ratio.interval.contains(deviation), is_narrow].map(f64::from)
            };
            let runs = parallel::map(0..300, covers);
            let rates = [0, 1, 2].map(|which| mean_of(&runs, |run| run[which]));
            assert!(rates.iter().all(|&rate| rate > 0.95 - 3.0 * 0.013), "{deviation}: {rates:?}");
        }
    }

    #[test]
    fn a_method_that_often_repeats_one_draw_has_the_distance_of_its_distribution() {
        let stream = &mut Key::new("test").stream();
        let posterior = normal(stream, 2000, 4, 1.0);
        let distance = |values: &[f32]| {
            let draws = Draws::from_groups(Dependence::Independent, values.chunks(1).map(|value| (value, &[0.0][..])));
            PredictionCloud::from_draws(&draws, MAX_DRAWS, &|draw| draw.to_vec()).separation_from(&posterior).distance
        };
        // It is at 0 four times in five, and otherwise at ±10. With m = E|y|, E|y − y′| is √2·m.
        let values: Vec<f32> = (0..1000).map(|draw| [10.0, -10.0].get(draw % 10).copied().unwrap_or(0.0)).collect();
        let m = (2.0 / std::f64::consts::PI).sqrt();
        let within_distance = 0.32 * 10.0 + 0.02 * 20.0;
        let truth = ((2.0 * (0.8 * m + 2.0) - within_distance) / (2f64.sqrt() * m) - 1.0).sqrt();
        let once = Vec::from_iter(values.iter().copied().chain([1e-3]));
        assert_near(distance(&once).value, truth, 0.03);
        assert_near(distance(&once.repeat(2)).value, distance(&once).value, 1e-6);
    }

    #[test]
    fn one_network_at_the_centre_has_the_closed_form() {
        let stream = &mut Key::new("test").stream();
        let Separation { distance, spread_ratio } =
            normal(stream, 1, 1, 0.0).separation_from(&normal(stream, 2000, 2, 1.0));
        assert_near(distance.value, (2f64.sqrt() - 1.0).sqrt(), 0.02);
        assert!(spread_ratio.value == 0.0 && distance.high() - distance.low() < 0.1, "{distance}");
    }
}
