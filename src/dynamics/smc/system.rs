//! One replicate's particles on their way down the temperatures: reweighted, resampled and moved.

use serde::{Deserialize, Serialize};

use super::mixing::{Autocorrelation, jump};
use super::subset::{PILOTS, Subset};
use super::tuning::{MoveStats, Tuning};
use super::{Particles, Smc, draw_from_prior};
use crate::dynamics::Target;
use crate::dynamics::hmc::Hmc;
use crate::engine::{Batch, Block, LANES, Noise, lanes_of};
use crate::error::{Error, Result};
use crate::parallel;
use crate::random::Key;
use crate::stats::{effective_size, log_sum_exp, mean, resample, solve_until};

/// The share of the particles' worth that a stage keeps. Many short stages of few moves each give a smaller error than
/// the same moves in a few long ones.
const KEPT: f64 = 0.988;
/// After the last stage the particles are moved as much as in so many stages.
const SETTLING: usize = 4;
/// So many moves tune a system that is resumed.
const WARM_UP: usize = 12;
/// So many blocks of particles measure what the subset costs.
const JUDGES: usize = 4;
const MOST_STAGES: u64 = 5000;

/// All that the rest of its way depends on, beside the sampler's own settings.
#[derive(Clone, Serialize, Deserialize)]
pub struct ParticleSystem {
    key: Key,
    stages: u64,
    /// How many times the particles have been moved, which keys the next time.
    moves: u64,
    pub nbeta: f64,
    particles: Vec<Vec<f32>>,
    losses: Vec<f64>,
    memory: Autocorrelation,
    tuning: Tuning,
}

impl ParticleSystem {
    fn new(key: Key, start: &Particles, nbeta: f64, tuning: Tuning) -> Self {
        let (particles, losses) = (start.draws().map(Vec::from).collect(), start.losses.clone());
        Self { key, stages: 0, moves: 0, nbeta, particles, memory: Autocorrelation::new(losses.len()), losses, tuning }
    }

    pub fn from_prior(smc: &Smc, key: Key) -> Self {
        let drawn = draw_from_prior(smc.engine, smc.prior, smc.particles, key.with(0));
        let step = smc.prior.scale / (smc.engine.dim() as f64).sqrt().sqrt();
        Self::new(key, &drawn, 0.0, Tuning::new(step, 0))
    }

    /// The moves are tuned afresh, so that what follows depends on nothing but the particles.
    pub fn resumed(smc: &Smc, kept: &Particles, nbeta: f64, key: Key) -> Self {
        let tuning = Tuning::new(smc.prior.scale / nbeta.sqrt(), smc.engine.points() / 4);
        let mut system = Self::new(key, kept, nbeta, tuning);
        (0..WARM_UP).for_each(|_| system.move_all(smc, smc.effort.min(1.0)));
        system
    }

    pub fn particles(&self) -> Particles {
        Particles { particles: self.particles.concat(), losses: self.losses.clone() }
    }

    /// Raises nβ by one stage, to `most` at the most, and returns what that adds to log Z.
    pub fn advance(&mut self, smc: &Smc, most: f64) -> Result<f64> {
        if self.stages > MOST_STAGES || !self.losses.iter().all(|loss| loss.is_finite()) {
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
        let chosen = resample(log_weights, &mut self.key.with(self.moves + 1).stream());
        self.memory.inherit(&chosen);
        (self.particles, self.losses) =
            chosen.into_iter().map(|one| (self.particles[one].clone(), self.losses[one])).unzip();
        (self.nbeta, self.stages) = (next, self.stages + 1);
        self.rejuvenate(smc);
        Ok(gain)
    }

    /// More moves at the same temperature, which part the copies that resampling made.
    pub fn settle(&mut self, smc: &Smc) {
        (0..SETTLING).for_each(|_| self.rejuvenate(smc));
    }

    /// One stage's moves. A fraction of a move is left to chance, or is a shorter move if it is all that there is.
    fn rejuvenate(&mut self, smc: &Smc) {
        let moves = smc.effort * self.tuning.moves;
        let chance = self.key.with(self.moves + 1).with(u64::MAX - 1).stream().uniform();
        (0..((moves + chance) as usize).max(1)).for_each(|_| self.move_all(smc, moves.min(1.0)));
    }

    /// Moves every particle by `share` of a move's length, and tunes the next move by how that went.
    fn move_all(&mut self, smc: &Smc, share: f64) {
        self.moves += 1;
        let key = self.key.with(self.moves);
        let pilots = std::array::from_fn(|pilot| &self.particles[pilot * self.particles.len() / PILOTS][..]);
        let (size, mut stream) = (self.tuning.subset_size as usize, key.with(u64::MAX).stream());
        let subset = smc.points.as_ref().and_then(|points| points.subset(pilots, size, &mut stream));
        let (before, losses_before) = (self.particles.clone(), self.losses.clone());
        let (acceptance, toll) = self.propose(smc, key, subset.as_ref(), share * self.tuning.leapfrogs);
        // Both are scaled up to a whole move, or else the tuning would make up for a low effort.
        let jump = jump(&before, &self.particles, &smc.prior.widths) / (share * share);
        self.memory.record(&losses_before, &self.losses, share);
        let stats = MoveStats { acceptance, toll, jump, memory: self.memory.time() };
        self.tuning.adapt(&stats, smc.engine.points(), smc.prior.scale);
    }

    /// One HMC trajectory of `length` steps for each particle. Returns the mean acceptance, and how much higher it
    /// would have been if the subset's loss were the true one.
    fn propose(&mut self, smc: &Smc, key: Key, subset: Option<&Subset>, length: f64) -> (f64, Option<f64>) {
        let target = Target::tempered(self.nbeta, smc.prior);
        let force = subset.map_or(Batch::Full, |subset| Batch::Weighted(&subset.rows));
        let (step, leapfrogs) = (self.tuning.step * length.min(1.0), length.ceil() as usize);
        let move_block = |(block, (particles, losses)): (usize, (&mut [Vec<f32>], &mut [f64]))| {
            let noise = Noise::new(std::array::from_fn(|lane| key.with((block * LANES + lane) as u64)));
            let state = (Block::of(particles), lanes_of(losses, |&loss| loss));
            let mut hmc = Hmc::with_force(smc.engine, &target, force, state, noise);
            hmc.metropolis = smc.metropolis;
            let acceptances = hmc.advance([step; LANES], leapfrogs);
            let mut found = Vec::new();
            for (lane, (particle, loss)) in particles.iter_mut().zip(losses).enumerate() {
                let toll = subset.filter(|_| block < JUDGES).map(|subset| {
                    hmc.acceptance_under(lane, |weights| subset.loss(weights), particle, *loss) - acceptances[lane]
                });
                found.push((acceptances[lane], toll));
                (*particle, *loss) = (hmc.weights.lane(lane), hmc.losses[lane]);
            }
            found
        };
        let blocks = self.particles.chunks_mut(LANES).zip(self.losses.chunks_mut(LANES)).enumerate();
        let (acceptances, tolls): (Vec<_>, Vec<_>) = parallel::flat_map(blocks, move_block).into_iter().unzip();
        (mean(&acceptances), subset.map(|_| mean(&tolls.into_iter().flatten().collect::<Vec<_>>())))
    }
}
