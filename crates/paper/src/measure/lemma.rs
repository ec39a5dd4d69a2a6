//! Lemma 3.3 inside one region: does SGD continued from a solution sample exp(−L/D)?
//!
//! With no prior that density has no finite mass, and a sampler of it wanders off. So both SGD and HMC get the same
//! weak quadratic penalty around the solution, which makes the target normalizable and local.

use moonbayes_core::engine::chains::Chains;
use moonbayes_core::engine::hmc::Hmc;
use moonbayes_core::engine::{Block, Engine, LANES, LaneRng, Lanes, Target};
use moonbayes_core::random::Key;
use moonbayes_core::stats::{Estimate, Interval, column, kolmogorov_smirnov, mean, mean_of, quantile, variance};
use serde::Serialize;

use super::gradient_noise::GradientNoise;
use crate::dynamics::sgd::{Descent, Sgd};

const LEAPFROGS: usize = 32;
/// The penalty relaxes a flat direction in this many epochs, and never in under a hundred steps.
const RELAXATION: u64 = 10;
/// The number of converged chains over which D is averaged.
const MEASURED: usize = 4;
/// Two distributions of loss agree if their distribution functions are nowhere farther apart than this.
pub const AGREEMENT: f64 = 0.1;

/// The distribution of loss under one of the two processes.
#[derive(Clone, Debug, Serialize)]
pub struct Losses {
    /// The mean loss, with an interval from the scatter between sixteen chains.
    pub mean: Estimate,
    pub deviation: f64,
    /// Whether the two halves of its time agree, and the chains with each other.
    pub settled: bool,
    /// The quantiles at 0%, 1%, …, 100%.
    pub percentiles: Vec<f64>,
}

impl Losses {
    fn from_draws(draws: &[Lanes<f64>]) -> Self {
        let all = draws.as_flattened();
        let by_chain: Vec<f64> = (0..LANES).map(|lane| mean(&column(draws, lane))).collect();
        let (early, late) = draws.split_at(draws.len() / 2);
        Self {
            settled: kolmogorov_smirnov(early.as_flattened(), late.as_flattened()).max(by_chance(draws)) <= AGREEMENT,
            mean: Estimate::new(mean(all), Interval::t_interval(&by_chain)),
            deviation: variance(all).sqrt(),
            percentiles: (0..=100).map(|percent| quantile(all, f64::from(percent) / 100.0)).collect(),
        }
    }
}

/// The distance between two halves of the chains, scaled to the whole sample.
fn by_chance(draws: &[Lanes<f64>]) -> f64 {
    let half = |lanes: std::ops::Range<usize>| lanes.flat_map(|lane| column(draws, lane)).collect::<Vec<_>>();
    kolmogorov_smirnov(&half(0..LANES / 2), &half(LANES / 2..LANES)) / std::f64::consts::SQRT_2
}

#[derive(Clone, Debug, Serialize)]
pub struct LemmaTest {
    pub seed: u64,
    /// 1/D, the sample size at which HMC ran.
    pub sample_size: f64,
    /// κ, in the penalty κ‖w − w*‖²/2 that is added to the loss.
    pub tether: f64,
    pub sgd: Losses,
    pub hmc: Losses,
    /// The Kolmogorov–Smirnov distance between the two.
    pub distance: f64,
    /// The distance between two halves of the SGD chains, scaled to this sample: what chance alone gives.
    pub noise: f64,
    /// Whether both have settled. Until they have, nothing is judged and `agrees` is false.
    pub settled: bool,
    pub agrees: bool,
}

/// Runs sixteen SGD replicas for `length` epochs and sixteen HMC chains for `length` moves, keeping the second halves.
pub fn test(engine: &dyn Engine, settings: &Sgd, seed: u64, weights: &[f32], length: usize) -> LemmaTest {
    let keys = |purpose| std::array::from_fn(|lane| Key::new(purpose).with(seed).with(lane as u64));
    let solution = Block::from_vectors(&[weights]);
    let tether = 1.0 / (settings.lr * (RELAXATION * settings.steps_per_epoch(engine.points())).max(100) as f64);
    let mut descent = Descent::new(engine, settings, solution.clone());
    descent.tether = Some((tether as f32, &solution));
    let epoch = |epoch: usize| {
        descent.epoch(keys("lemma sgd").map(|key| key.with(epoch as u64)), |_, _| ());
        engine.loss(&descent.weights)
    };
    let by_sgd: Vec<_> = (0..length).map(epoch).collect::<Vec<_>>().split_off(length / 2);

    let d = |lane| GradientNoise::at(engine, &descent.weights.lane(lane)).diffusion_constant(settings, engine.points());
    let sample_size = 1.0 / mean_of(0..MEASURED, d);
    let stiffnesses: Vec<f64> = settings.decays(weights.len()).iter().map(|decay| tether + decay).collect();
    let min_stiffness = stiffnesses.iter().copied().fold(f64::INFINITY, f64::min);
    // The penalty and the weight decay add up to one quadratic, centred between the solution and zero.
    let centre = Block::from_vectors(&[weights
        .iter()
        .zip(&stiffnesses)
        .map(|(w, stiffness)| w * (tether / stiffness) as f32)
        .collect::<Vec<_>>()]);
    let target = Target::new(
        sample_size,
        min_stiffness * sample_size,
        stiffnesses.iter().map(|stiffness| (min_stiffness / stiffness).sqrt() as f32).collect(),
        centre,
    );
    let mut hmc = Hmc::new(engine, &target, descent.weights, LaneRng::new(keys("lemma hmc")));
    let steps = hmc.warm_up(0.5 / sample_size.sqrt(), length / 2, LEAPFROGS);
    let draw = |_| {
        hmc.make_move(&steps, LEAPFROGS);
        hmc.losses
    };
    let by_hmc: Vec<_> = by_sgd.iter().map(draw).collect();

    let distance = kolmogorov_smirnov(by_sgd.as_flattened(), by_hmc.as_flattened());
    let sgd = Losses::from_draws(&by_sgd);
    let hmc = Losses::from_draws(&by_hmc);
    let settled = sgd.settled && hmc.settled;
    LemmaTest {
        seed,
        sample_size,
        tether,
        sgd,
        hmc,
        distance,
        noise: by_chance(&by_sgd),
        settled,
        agrees: settled && distance <= AGREEMENT,
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::testing::{Isotropic, assert_near};

    use super::*;
    use crate::dynamics::sgd::{Sampling, SgdSettings};

    #[test]
    fn the_lemma_holds_on_a_quadratic_with_isotropic_noise_unless_batches_are_reshuffled() {
        let run = |sampling| {
            test(
                &Isotropic(6),
                &SgdSettings { lr: 0.02, batch: 2, sampling, ..SgdSettings::default() }.uniform(),
                0,
                &[0.1; 6],
                800,
            )
        };
        let replaced = run(Sampling::Replace);
        assert!(replaced.agrees, "{replaced:?}");
        // Equipartition gives E[L] = d·D/(2h), with D = 0.02/4 and h = 1 + κ, about the point to which the penalty
        // moves the minimum. SGD's own step adds lr·h/2 of that.
        let h = 1.0 + replaced.tether;
        let heat = 0.015 / h;
        let offset = 3.0 * (0.1 * replaced.tether / h).powi(2);
        for (losses, expected) in [(&replaced.hmc, offset + heat), (&replaced.sgd, offset + heat * (1.0 + 0.01 * h))] {
            assert_near(losses.mean.value, expected, losses.mean.interval.1 - losses.mean.interval.0);
        }
        let shuffled = run(Sampling::Shuffle);
        assert!(shuffled.settled && !shuffled.agrees);
    }
}
