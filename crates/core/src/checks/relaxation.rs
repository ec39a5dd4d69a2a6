//! Long Metropolis-adjusted HMC moves, tuned independently of SMC. They leave the distribution of correct draws
//! unchanged.

use crate::engine::chains::tuned;
use crate::engine::{Generator, Leapfrog, Walker, losses};
use crate::random::Key;
use crate::sampler::Density;
use crate::stats::{Line, mean_of};

/// The number of leapfrog steps in each of the short moves that tune the step size.
const WARM_UP_LEAPFROGS: [usize; 6] = [2, 2, 4, 4, 8, 16];
/// The least and the greatest number of long moves. They continue until the losses are uncorrelated with their starting
/// values, because a reference lags exactly where mixing is slow.
const LONG_MOVES: std::ops::Range<usize> = 3..32;
/// The losses count as uncorrelated if their correlation is at most this plus two standard errors.
const MAX_CORRELATION: f64 = 0.2;
const TRAJECTORY_LENGTH: f64 = 3.0;
const MAX_LEAPFROGS: usize = 2048;
/// The step is tuned on a multiple of this many walkers, so that a few networks still give a steady acceptance rate.
const TUNING_GROUP: usize = 16;

/// Moves each network, and returns its final state. Each is sampled at its own entry of `nbetas`, all of which are near
/// `nbeta`. If `end_chains` is set, the networks are the last draws of chains and have had many moves already, so they
/// get the minimum number.
pub fn relax(density: Density, nbeta: f64, networks: &[&[f32]], nbetas: &[f64], end_chains: bool) -> Vec<Walker> {
    let Density { engine, prior, .. } = density;
    let key = Key::new("relaxation").with(nbeta.to_bits());
    let starting_losses = losses(engine, networks);
    let start = |index: usize| {
        let network = index.min(networks.len() - 1);
        let generator = Generator::new(key.with(index as u64));
        Walker {
            weights: networks[network].to_vec(),
            loss: starting_losses[network],
            nbeta: nbetas[network],
            step_range: [0.0; 2],
            generator,
        }
    };
    let mut walkers: Vec<Walker> = (0..networks.len().next_multiple_of(TUNING_GROUP)).map(start).collect();
    // Moves every walker once, and gives the mean probability of acceptance.
    let advance = |walkers: &mut [Walker], step: f64, steps: usize| {
        walkers.iter_mut().for_each(|walker| walker.step_range = [0.0, 2.0 * step * (nbeta / walker.nbeta).sqrt()]);
        let proposals = engine.trajectories(
            &Leapfrog { prior, subset: None, scales: &prior.widths, steps, thermostat: None, corner: 0.0 },
            walkers,
        );
        mean_of(walkers.iter_mut().zip(proposals), |(walker, proposal)| walker.consider(proposal))
    };

    let mut step = 0.5 * prior.scale / (1.0 + nbeta).sqrt();
    // The first guess may be wrong by any factor.
    let is_too_long = advance(&mut walkers, step, 1) < 0.8;
    for _ in 0..20 {
        if (advance(&mut walkers, step, 1) < 0.8) != is_too_long {
            break;
        }
        step *= if is_too_long { 0.5 } else { 2.0 };
    }
    for leapfrogs in WARM_UP_LEAPFROGS {
        step = tuned(step, advance(&mut walkers, step, leapfrogs), 1.5);
    }
    for done in 1..=LONG_MOVES.end {
        let leapfrogs = ((TRAJECTORY_LENGTH * prior.scale / step).ceil() as usize).clamp(16, MAX_LEAPFROGS);
        step = tuned(step, advance(&mut walkers, step, leapfrogs), 1.0);
        let losses: Vec<f64> = walkers[..networks.len()].iter().map(|walker| walker.loss).collect();
        let correlation = Line::fit(&starting_losses, &losses).r_squared.sqrt();
        let is_correlated = correlation > MAX_CORRELATION + 2.0 / (networks.len() as f64).sqrt();
        if done >= LONG_MOVES.start && (end_chains || !is_correlated) {
            break;
        }
    }
    walkers.truncate(networks.len());
    walkers
}
