//! SGD's diffusion constant at a solution, with no fitted scale. Time is the rate times the number of steps.

use moonbayes_core::engine::{Batch, Block, Engine, LANES, lanes_of, vectorized};
use moonbayes_core::random::Key;
use moonbayes_core::stats::{mean_of, variance};
use ndarray::{Array2, Axis};

use crate::dynamics::sgd::{Descent, Sgd, SgdSettings};

/// Σ is estimated from at most this many points, and fewer for a network too large to hold that number of gradients.
const MAX_POINTS: usize = 2048;
const MAX_NUMBERS: usize = 1 << 23;

/// The covariance Σ of the per-point gradients, in two numbers.
#[derive(Clone, Copy, Debug)]
pub struct GradientNoise {
    /// tr Σ / d.
    variance: f64,
    /// (tr Σ)²/tr Σ²: d for noise that is a scalar, and 1 for noise along a single direction.
    pub participation_ratio: f64,
}

/// Visits the gradients at some of the points, a block at a time, with the number of its lanes that are in use. Returns the
/// number of points.
fn visit_gradients(engine: &dyn Engine, weights: &[f32], mut visit: impl FnMut(&Block, usize)) -> usize {
    let most = (MAX_NUMBERS / engine.dim()).clamp(LANES, MAX_POINTS);
    let points = Key::new("gradient noise").stream().subset(engine.points(), most);
    let block = Block::from_vectors(&[weights]);
    let mut gradient = Block::zeros(engine.dim());
    for points in points.chunks(LANES) {
        engine.gradient(&block, Batch::Points(&[lanes_of(points, |&point| point as u32)]), &mut gradient);
        visit(&gradient, points.len());
    }
    points.len()
}

impl GradientNoise {
    pub fn at(engine: &dyn Engine, weights: &[f32]) -> Self {
        let mut values = Vec::new();
        let points = visit_gradients(engine, weights, |gradient, lanes| {
            (0..lanes).for_each(|lane| values.extend(gradient.rows().iter().map(|row| f64::from(row[lane]))));
        });
        let mut slopes = Array2::from_shape_vec((points, engine.dim()), values).expect("a row a point");
        slopes -= &(slopes.sum_axis(Axis(0)) / points as f64);
        // GᵀG and GGᵀ have the same traces of powers, so take the smaller.
        let products = if slopes.nrows() < slopes.ncols() { slopes.dot(&slopes.t()) } else { slopes.t().dot(&slopes) };
        let trace = products.diag().sum();
        let square_trace: f64 = products.iter().map(|product| product * product).sum();
        Self { variance: trace / slopes.len() as f64, participation_ratio: trace * trace / square_trace }
    }

    /// Like [`Self::at`], but skips the participation ratio, and so need not keep the gradients.
    pub fn variance_at(engine: &dyn Engine, weights: &[f32]) -> Self {
        // Each lane has its own sums, so that the loop is vectorized.
        let mut sums = vec![[0.0; LANES]; engine.dim()];
        let mut squares = [0.0; LANES];
        let points = visit_gradients(engine, weights, |gradient, lanes| {
            let in_use: [f64; LANES] = std::array::from_fn(|lane| f64::from(lane < lanes));
            squares = vectorized(
                #[inline(always)]
                || {
                    let mut squares = squares;
                    for (row, sums) in gradient.rows().iter().zip(&mut sums) {
                        let slopes: [f64; LANES] = std::array::from_fn(|lane| in_use[lane] * f64::from(row[lane]));
                        *sums = std::array::from_fn(|lane| sums[lane] + slopes[lane]);
                        squares = std::array::from_fn(|lane| squares[lane] + slopes[lane] * slopes[lane]);
                    }
                    squares
                },
            );
        }) as f64;
        let squared_mean = mean_of(&sums, |sums| (sums.iter().sum::<f64>() / points).powi(2));
        let mean_square = squares.iter().sum::<f64>() / (points * engine.dim() as f64);
        Self { variance: (mean_square - squared_mean).clamp(0.0, f64::INFINITY), participation_ratio: f64::NAN }
    }

    /// D = T + lr·tr Σ / (2·batch·d), which holds for batches drawn with replacement. Under a schedule, lr is the first
    /// epoch's: the last is all but zero.
    pub fn diffusion_constant(self, settings: &SgdSettings, n: usize) -> f64 {
        if settings.is_plain() {
            settings.temperature + settings.lr * self.variance / (2 * settings.batch.min(n)) as f64
        } else {
            f64::NAN
        }
    }
}

/// The D that free diffusion would need to spread replicas of one solution as far as one epoch of SGD does.
pub fn replica_diffusion(engine: &dyn Engine, settings: &Sgd, seed: u64, weights: &[f32]) -> f64 {
    let mut descent = Descent::new(engine, settings, Block::from_vectors(&[weights]));
    descent.epoch(std::array::from_fn(|replica| Key::new("replicas").with(seed).with(replica as u64)), |_, _| ());
    let time = settings.lr * settings.steps_per_epoch(engine.points()) as f64;
    mean_of(descent.weights.rows(), |row| variance(&row.map(f64::from))) / (2.0 * time)
}

#[cfg(test)]
mod tests {
    use moonbayes_core::stats::{mean, standard_error};
    use moonbayes_core::testing::{Isotropic, assert_near};

    use super::*;
    use crate::dynamics::sgd::Sampling;

    #[test]
    fn isotropic_noise_gives_the_closed_form_and_replicas_spread_by_it() {
        let engine = Isotropic(10);
        let weights = [0.3; 10];
        let settings = SgdSettings { lr: 1e-4, sampling: Sampling::Replace, ..SgdSettings::default() };
        let noise = GradientNoise::at(&engine, &weights);
        assert_near(noise.participation_ratio, 10.0, 1e-5);
        assert_near(noise.diffusion_constant(&settings, 160), 1e-4 / 16.0, 1e-11);
        assert!(noise.diffusion_constant(&SgdSettings { momentum: 0.9, ..settings.clone() }, 160).is_nan());

        let spread = |settings: &SgdSettings| {
            (0..30)
                .map(|seed| replica_diffusion(&engine, &settings.clone().uniform(), seed, &weights))
                .collect::<Vec<_>>()
        };
        assert_near(mean(&spread(&settings)), 1e-4 / 16.0, 4.0 * standard_error(&spread(&settings)));
        // A shuffled epoch sees every point once, so its noise all but cancels.
        assert!(mean(&spread(&SgdSettings { sampling: Sampling::Shuffle, ..settings })) < 1e-4 / 1600.0);
    }

    #[test]
    fn a_network_matches_pytorchs_per_point_gradients() {
        let (network, data) = moonbayes_core::testing::moons();
        let engine = moonbayes_core::engine::EngineKind::Simd.build(&network, &data);
        let weights = &moonbayes_core::testing::stacked(moonbayes_core::testing::NETWORKS)[1];
        let noise = GradientNoise::at(&*engine, weights);
        let expected = serde_json::from_str::<serde_json::Value>(moonbayes_core::testing::PYTORCH).unwrap();
        assert_near(noise.variance * 105.0, expected["noise_trace"].as_f64().unwrap(), 1e-4);
        let quick = GradientNoise::variance_at(&*engine, weights);
        assert_near(quick.variance, noise.variance, 1e-12);
        assert_near(noise.participation_ratio, expected["participation_ratio"].as_f64().unwrap(), 1e-4);
    }
}
