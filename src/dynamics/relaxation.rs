//! Long exact moves that share nothing with SMC's tuning. True draws stay true under them.

use super::Target;
use super::hmc::{Hmc, tuned};
use crate::engine::{Block, Engine, LANES, Noise};
use crate::model::prior::Prior;
use crate::parallel;
use crate::random::Key;
use crate::stats::{Line, mean};

/// Short moves find the step, and long ones then travel so many prior widths each.
const SHORT: [usize; 6] = [2, 2, 4, 4, 8, 16];
/// Long moves go on until the losses have forgotten where they began: a reference lags just where mixing is slow.
const LONG: std::ops::Range<usize> = 3..32;
/// The correlation that counts as forgotten, beyond two of its errors.
const FORGOTTEN: f64 = 0.2;
const TRAVEL: f64 = 3.0;
const MOST_LEAPFROGS: usize = 2048;

/// Where each network ends, and its loss there.
pub fn relax(engine: &dyn Engine, prior: &Prior, nbeta: f64, networks: &[&[f32]]) -> Vec<(Vec<f32>, f64)> {
    let (target, key) = (Target::tempered(nbeta, prior), Key::new("relaxation").with(nbeta.to_bits()));
    let start = |(block, networks): (usize, &[&[f32]])| {
        let noise = Noise::new(std::array::from_fn(|lane| key.with((block * LANES + lane) as u64)));
        Hmc::new(engine, &target, Block::of(networks), noise)
    };
    let mut chains = parallel::map(networks.chunks(LANES).enumerate(), start);
    let losses = |chains: &[Hmc]| chains.iter().flat_map(|hmc| hmc.losses).take(networks.len()).collect::<Vec<_>>();
    let advance = |chains: &mut [Hmc], step: f64, leapfrogs| {
        mean(&parallel::flat_map(chains, |hmc| hmc.advance([step; LANES], leapfrogs)))
    };
    let before = losses(&chains);
    let mut step = 0.5 * prior.scale / (1.0 + nbeta).sqrt();
    // The first guess may be wrong by any factor.
    let is_too_long = advance(&mut chains, step, 1) < 0.8;
    for _ in 0..20 {
        if (advance(&mut chains, step, 1) < 0.8) != is_too_long {
            break;
        }
        step *= if is_too_long { 0.5 } else { 2.0 };
    }
    for leapfrogs in SHORT {
        step = tuned(step, advance(&mut chains, step, leapfrogs), 1.5);
    }
    for done in 1..=LONG.end {
        let leapfrogs = ((TRAVEL * prior.scale / step).ceil() as usize).clamp(16, MOST_LEAPFROGS);
        step = tuned(step, advance(&mut chains, step, leapfrogs), 1.0);
        let remembers =
            Line::fit(&before, &losses(&chains)).r_squared.sqrt() > FORGOTTEN + 2.0 / (networks.len() as f64).sqrt();
        if done >= LONG.start && !remembers {
            break;
        }
    }
    let ends = chains.iter().flat_map(|hmc| (0..LANES).map(|lane| (hmc.weights.lane(lane), hmc.losses[lane])));
    ends.take(networks.len()).collect()
}
