//! One replicate's particles on their way down the temperatures: reweighted, resampled and moved.

use serde::{Deserialize, Serialize};

use super::mixing::{Autocorrelation, jump};
use super::subset::{PILOTS, Subset};
use super::tuning::{MoveStats, Tuning};
use super::{Particles, Smc, draw_from_prior};
use crate::engine::hmc::acceptance;
use crate::engine::{Generator, Leapfrog, Proposal, Walker};
use crate::error::{Error, Result};
use crate::parallel;
use crate::random::Key;
use crate::stats::{effective_size, log_sum_exp, mean, mean_of, resample, solve_until};

/// The share of the particles' worth that a stage keeps. Many short stages of few moves each give a smaller error than
/// the same moves in a few long ones.
const KEPT: f64 = 0.988;
/// After the last stage the particles are moved as much as in so many stages.
const SETTLING: usize = 4;
/// So many moves tune a system that is resumed.
const WARM_UP: usize = 12;
/// So many particles measure what the subset costs.
const JUDGES: usize = 64;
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
        let length = share * self.tuning.leapfrogs;
        let leapfrog = Leapfrog {
            nbeta: self.nbeta,
            prior: smc.prior,
            subset: subset.as_ref().map(|subset| &subset.rows[..]),
            step: self.tuning.step * length.min(1.0),
            steps: length.ceil() as usize,
        };
        let walker = |(place, (weights, &loss)): (usize, (&Vec<f32>, &f64))| Walker {
            weights: weights.clone(),
            loss,
            generator: Generator::new(key.with(place as u64)),
        };
        let mut walkers: Vec<Walker> = self.particles.iter().zip(&self.losses).enumerate().map(walker).collect();
        let proposals = smc.engine.trajectories(&leapfrog, &mut walkers);
        let toll = subset.as_ref().map(|subset| self.toll(smc, subset, &walkers, &proposals));
        let acceptance =
            mean_of(walkers.iter_mut().zip(proposals), |(walker, proposal)| walker.consider(proposal, smc.metropolis));
        let (particles, losses): (Vec<_>, Vec<_>) =
            walkers.into_iter().map(|walker| (walker.weights, walker.loss)).unzip();

        // Both are scaled up to a whole move, or else the tuning would make up for a low effort.
        let jump = jump(&self.particles, &particles, &smc.prior.widths) / (share * share);
        self.memory.record(&self.losses, &losses, share);
        let stats = MoveStats { acceptance, toll, jump, memory: self.memory.time() };
        self.tuning.adapt(&stats, smc.engine.points(), smc.prior.scale);
        (self.particles, self.losses) = (particles, losses);
    }

    /// How much higher the mean acceptance would have been if the subset's loss were the true one.
    fn toll(&self, smc: &Smc, subset: &Subset, walkers: &[Walker], proposals: &[Proposal]) -> f64 {
        let toll = |(start, end): (&Walker, &Proposal)| {
            let missed = (end.loss - start.loss) - (subset.loss(&end.weights) - subset.loss(&start.weights));
            let under_the_subset = acceptance(smc.metropolis, end.energy_rise - self.nbeta * missed);
            under_the_subset - acceptance(smc.metropolis, end.energy_rise)
        };
        mean(&parallel::map(walkers.iter().zip(proposals).take(JUDGES), toll))
    }
}
