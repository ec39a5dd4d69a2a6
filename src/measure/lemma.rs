//! Lemma 3.3 inside one region: does SGD carried on from a solution sample exp(−L/D)?

use serde::Serialize;

use super::gradient_noise::GradientNoise;
use crate::dynamics::Target;
use crate::dynamics::hmc::Hmc;
use crate::dynamics::sgd::{Descent, SgdSettings};
use crate::engine::{Block, Engine, LANES, Lanes, Noise};
use crate::random::Key;
use crate::stats::{Interval, column, kolmogorov_smirnov, mean, quantile, variance};

const LEAPFROGS: usize = 32;
/// Two distributions of loss agree if their distribution functions are nowhere farther apart than this.
pub const AGREEMENT: f64 = 0.1;

/// The distribution of loss under one of the two processes.
#[derive(Clone, Debug, Serialize)]
pub struct Losses {
    pub mean: f64,
    /// From the scatter between sixteen chains.
    pub mean_interval: Interval,
    pub deviation: f64,
    /// At 0%, 1%, …, 100%.
    pub percentiles: Vec<f64>,
}

impl Losses {
    fn of(draws: &[Lanes<f64>]) -> Self {
        let all = draws.as_flattened();
        let by_chain: Vec<f64> = (0..LANES).map(|lane| mean(&column(draws, lane))).collect();
        Self {
            mean: mean(all),
            mean_interval: Interval::of_mean(&by_chain),
            deviation: variance(all).sqrt(),
            percentiles: (0..=100).map(|percent| quantile(all, f64::from(percent) / 100.0)).collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct LemmaTest {
    pub seed: u64,
    /// 1/D, the sample size at which HMC ran.
    pub sample_size: f64,
    pub sgd: Losses,
    pub hmc: Losses,
    /// The Kolmogorov–Smirnov distance between the two.
    pub distance: f64,
    /// The distance between two halves of the SGD chains, scaled to this sample: what chance alone gives.
    pub noise: f64,
    pub agrees: bool,
}

/// Runs sixteen SGD replicas for `length` epochs and sixteen HMC chains for `length` moves, keeping the second halves.
pub fn test(engine: &dyn Engine, settings: &SgdSettings, seed: u64, weights: &[f32], length: usize) -> LemmaTest {
    let keys = |purpose| std::array::from_fn(|lane| Key::new(purpose).with(seed).with(lane as u64));
    let mut descent = Descent::new(engine, settings, Block::of(&[weights]));
    let epoch = |epoch: usize| {
        descent.epoch(keys("lemma sgd").map(|key| key.with(epoch as u64)), |_, _| ());
        engine.loss(&descent.weights)
    };
    let by_sgd: Vec<_> = (0..length).map(epoch).collect::<Vec<_>>().split_off(length / 2);

    let sample_size = 1.0 / GradientNoise::at(engine, weights).diffusion_constant(settings, engine.points());
    let centre = Block::zeros(engine.dim());
    // The lemma has no prior: only weight decay, as part of what SGD descends, pulls the weights in.
    let target = Target { nbeta: sample_size, precision: settings.weight_decay * sample_size, centre: &centre };
    let mut hmc = Hmc::new(engine, target, Block::of(&[weights]), Noise::new(keys("lemma hmc")));
    let steps = hmc.warm_up(0.5 / sample_size.sqrt(), length / 2, LEAPFROGS);
    let draw = |_| {
        hmc.advance(steps, LEAPFROGS);
        hmc.losses
    };
    let by_hmc: Vec<_> = by_sgd.iter().map(draw).collect();

    let distance = kolmogorov_smirnov(by_sgd.as_flattened(), by_hmc.as_flattened());
    let half = |lanes: std::ops::Range<usize>| lanes.flat_map(|lane| column(&by_sgd, lane)).collect::<Vec<_>>();
    let noise = kolmogorov_smirnov(&half(0..LANES / 2), &half(LANES / 2..LANES)) / std::f64::consts::SQRT_2;
    LemmaTest {
        seed,
        sample_size,
        sgd: Losses::of(&by_sgd),
        hmc: Losses::of(&by_hmc),
        distance,
        noise,
        agrees: distance <= AGREEMENT,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dynamics::sgd::Sampling;
    use crate::testing::{Isotropic, assert_near};

    #[test]
    fn the_lemma_holds_on_a_quadratic_with_isotropic_noise_unless_batches_are_reshuffled() {
        let run = |sampling| {
            test(
                &Isotropic(6),
                &SgdSettings { lr: 0.02, batch: 2, sampling, ..SgdSettings::default() },
                0,
                &[0.1; 6],
                800,
            )
        };
        let replaced = run(Sampling::Replace);
        assert!(replaced.agrees, "{replaced:?}");
        // Equipartition: E[L] = d·D/2, with D = 0.02/4. SGD's own step adds lr/2 of that.
        for (losses, expected) in [(&replaced.hmc, 0.015), (&replaced.sgd, 0.015 * 1.01)] {
            assert_near(losses.mean, expected, losses.mean_interval.1 - losses.mean_interval.0);
        }
        assert!(!run(Sampling::Shuffle).agrees);
    }
}
