//! One replicate's particles on their way down the temperatures: reweighted, resampled and moved.

use super::subset::PILOTS;
use super::{Particles, Smc, draw_from_prior};
use crate::dynamics::Target;
use crate::dynamics::hmc::{Hmc, tuned};
use crate::engine::{Batch, Block, LANES, Noise, lanes_of};
use crate::error::{Error, Result};
use crate::parallel;
use crate::random::Key;
use crate::stats::{effective_size, log_sum_exp, mean, resample, solve_until};

/// The share of the particles' worth that a stage keeps. Many short stages of one move each give a smaller error than
/// the same moves in a few long ones.
const KEPT: f64 = 0.988;
/// Moves after the last stage.
const SETTLING: usize = 4;
/// A move aims to travel this many prior widths, which loose directions need and more would only retrace.
const TRAVEL: f64 = 2.0;
const MOST_LEAPFROGS: usize = 48;
const MOST_STAGES: u64 = 5000;

pub struct ParticleSystem<'a> {
    smc: &'a Smc<'a>,
    key: Key,
    /// How many times the particles have been moved, which keys the next time.
    rounds: u64,
    pub nbeta: f64,
    particles: Vec<Vec<f32>>,
    losses: Vec<f64>,
    step: f64,
}

impl<'a> ParticleSystem<'a> {
    pub fn from_prior(smc: &'a Smc, key: Key) -> Self {
        let drawn = draw_from_prior(smc.engine, smc.prior, smc.particles, key.with(0));
        let (particles, losses) = (drawn.draws().map(Vec::from).collect(), drawn.losses);
        let step = smc.prior.scale / (smc.engine.dim() as f64).sqrt().sqrt();
        Self { smc, key, rounds: 0, nbeta: 0.0, particles, losses, step }
    }

    /// The step is found afresh, so that what follows depends on nothing but the particles.
    pub fn resumed(smc: &'a Smc, kept: &Particles, nbeta: f64, key: Key) -> Self {
        let (particles, losses) = (kept.draws().map(<[f32]>::to_vec).collect(), kept.losses.clone());
        let mut system = Self { smc, key, rounds: 0, nbeta, particles, losses, step: smc.prior.scale / nbeta.sqrt() };
        (0..4).for_each(|_| system.rejuvenate(1));
        system
    }

    pub fn particles(&self) -> Particles {
        Particles { particles: self.particles.concat(), losses: self.losses.clone() }
    }

    /// Raises nβ by one stage, to `most` at the most, and returns what that adds to log Z.
    pub fn advance(&mut self, most: f64) -> Result<f64> {
        if self.rounds > MOST_STAGES || !self.losses.iter().all(|loss| loss.is_finite()) {
            return Err(Error::Failed(format!(
                "SMC stalled at nβ = {:.1e}: the networks have enormous losses",
                self.nbeta
            )));
        }
        let count = self.losses.len() as f64;
        let log_weights = |next: f64| self.losses.iter().map(|loss| (self.nbeta - next) * loss).collect::<Vec<_>>();
        // The stages that are left before `most` are made equal, so that none is wasted on a sliver.
        let left_after = |farthest: f64| ((most - self.nbeta) / (farthest - self.nbeta) - 0.25).ceil().max(1.0);
        // Only their number matters, so the search for the farthest step ends once that is known.
        let farthest = solve_until(
            |next| -effective_size(&log_weights(next)),
            -KEPT * count,
            [self.nbeta, 4.0 * most],
            |near, far| left_after(near) == left_after(far),
        );
        let left = left_after(farthest);
        let next = if left > 1.0 { self.nbeta + (most - self.nbeta) / left } else { most };
        let log_weights = log_weights(next);
        let gain = log_sum_exp(&log_weights) - libm::log(count);
        let chosen = resample(log_weights, &mut self.key.with(self.rounds + 1).stream());
        (self.particles, self.losses) =
            chosen.into_iter().map(|one| (self.particles[one].clone(), self.losses[one])).unzip();
        self.nbeta = next;
        self.rejuvenate(1);
        Ok(gain)
    }

    /// More moves at the same temperature, which part the copies that resampling made.
    pub fn settle(&mut self) {
        self.rejuvenate(SETTLING);
    }

    /// Moves every particle under the present tempered posterior, and tunes the step by how that went.
    fn rejuvenate(&mut self, moves: usize) {
        self.rounds += 1;
        let (smc, key, step) = (self.smc, self.key.with(self.rounds), self.step);
        let pilots: [&[f32]; PILOTS] =
            std::array::from_fn(|pilot| &self.particles[pilot * self.particles.len() / PILOTS][..]);
        let subset =
            smc.points.as_ref().and_then(|points| points.subset(pilots, self.nbeta, &mut key.with(u64::MAX).stream()));
        let target = Target::tempered(self.nbeta, smc.prior);
        let leapfrogs = ((TRAVEL * smc.prior.scale / step).ceil() as usize).clamp(2, MOST_LEAPFROGS);
        let move_block = |(block, (particles, losses)): (usize, (&mut [Vec<f32>], &mut [f64]))| {
            let noise = Noise::new(std::array::from_fn(|lane| key.with((block * LANES + lane) as u64)));
            let force = subset.as_deref().map_or(Batch::Full, Batch::Weighted);
            let state = (Block::of(particles), lanes_of(losses, |&loss| loss));
            let mut hmc = Hmc::with_force(smc.engine, &target, force, state, noise);
            hmc.metropolis = smc.metropolis;
            let acceptances: Vec<f64> = (0..moves)
                .flat_map(|_| hmc.advance([step; LANES], leapfrogs).into_iter().take(particles.len()))
                .collect();
            for (lane, (particle, loss)) in particles.iter_mut().zip(losses).enumerate() {
                (*particle, *loss) = (hmc.weights.lane(lane), hmc.losses[lane]);
            }
            acceptances
        };
        let blocks = self.particles.chunks_mut(LANES).zip(self.losses.chunks_mut(LANES)).enumerate();
        let acceptance = mean(&parallel::flat_map(blocks, move_block));
        self.step = tuned(step, acceptance, 1.5);
    }
}
