//! The reference posterior: tempered sequential Monte Carlo from the prior, moved by HMC. It has nothing to tune.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::hmc::{Hmc, METROPOLIS, Metropolis, tuned};
use super::{Target, Tick};
use crate::engine::{Block, Engine, LANES, Noise};
use crate::error::{Error, Result};
use crate::limits;
use crate::model::network::Prior;
use crate::random::{Key, Stream};
use crate::stats::{effective_size, exps, log_normalize, log_sum_exp, mean, solve};

/// The share of the effective sample size that each rise in β keeps.
const KEPT: f64 = 0.9;
const MOVES: usize = 3;
/// A move aims to travel this many prior widths, which loose directions need and more would only retrace.
const TRAVEL: f64 = 2.0;
const MOST_LEAPFROGS: usize = 48;
const MOST_STAGES: usize = 2000;
/// A replicate ticks this many times in all.
pub const TICKS: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SmcSettings {
    pub particles: usize,
    pub replicates: usize,
}

impl Default for SmcSettings {
    fn default() -> Self {
        Self { particles: 256, replicates: 4 }
    }
}

impl SmcSettings {
    pub fn validate(self) -> Result<()> {
        limits::within("smc.particles", self.particles, 8..=limits::SEEDS)?;
        limits::within("smc.replicates", self.replicates, 1..=limits::CHAINS)
    }
}

/// The values of β at which particles are kept: a factor of √2 apart, from nβ near 1 up to β = 1.
pub fn ladder(n: usize) -> Vec<f64> {
    (0..=2 * n.ilog2()).rev().map(|rung| libm::exp2(-f64::from(rung) / 2.0)).collect()
}

/// One independent run of the sampler.
#[derive(Clone, Debug, Default)]
pub struct Replicate {
    /// log Z = log ∫ ρ(w)·exp(−nL(w)) dw.
    pub log_evidence: f64,
    pub stages: usize,
    /// Equally weighted particles, as `[rung][particle][parameter]`.
    pub particles: Vec<f32>,
    /// As `[rung][particle]`.
    pub losses: Vec<f64>,
}

impl Replicate {
    /// The particles and their losses at one of `rungs` rungs; the last is the posterior itself.
    pub fn rung(&self, rung: usize, rungs: usize) -> (Vec<&[f32]>, &[f64]) {
        let (count, dim) = (self.losses.len() / rungs, self.particles.len() / self.losses.len());
        (self.particles.chunks(dim).skip(rung * count).take(count).collect(), &self.losses[rung * count..][..count])
    }

    fn keep(&mut self, particles: &[Particle]) {
        for particle in particles {
            self.particles.extend(&particle.weights);
            self.losses.push(particle.loss);
        }
    }
}

#[derive(Clone)]
struct Particle {
    weights: Vec<f32>,
    loss: f64,
}

pub struct Smc<'a> {
    engine: &'a dyn Engine,
    prior: Prior,
    particles: usize,
    metropolis: Metropolis,
}

impl<'a> Smc<'a> {
    pub fn new(engine: &'a dyn Engine, prior: Prior, particles: usize) -> Self {
        Self { engine, prior, particles, metropolis: METROPOLIS }
    }

    pub fn run(&self, index: u64, tick: Tick) -> Result<Replicate> {
        let (key, n) = (Key::new("smc").with(index), self.engine.points() as f64);
        let mut rungs = ladder(self.engine.points()).into_iter().filter(|&rung| rung < 1.0).peekable();
        let mut replicate = Replicate::default();
        let mut particles = self.draw_from_prior(key.with(0));
        let mut step = self.prior.sigma / (self.engine.dim() as f64).sqrt().sqrt();
        let (mut beta, mut ticked) = (0.0, 0);
        while beta < 1.0 {
            replicate.stages += 1;
            let key = key.with(replicate.stages as u64);
            let log_weights =
                |next: f64| particles.iter().map(|particle| -(next - beta) * n * particle.loss).collect::<Vec<_>>();
            if replicate.stages > MOST_STAGES || !particles.iter().all(|particle| particle.loss.is_finite()) {
                return Err(Error::Failed(format!(
                    "SMC stalled at β = {beta:.1e}: the prior's networks have enormous losses. Set data.standardize=true, or lower prior.sigma"
                )));
            }
            let next = solve(|next| -effective_size(&log_weights(next)), -KEPT * self.particles as f64, beta, 1.0);
            let mut stream = key.stream();
            // A rung inside this stage is nearer than `next`, so reweighting to it keeps at least as much.
            while let Some(rung) = rungs.next_if(|&rung| rung <= next) {
                replicate.keep(&resample(&particles, log_weights(rung), &mut stream));
            }
            replicate.log_evidence += log_sum_exp(&log_weights(next)) - libm::log(self.particles as f64);
            particles = resample(&particles, log_weights(next), &mut stream);
            beta = next;
            step = tuned(step, self.rejuvenate(&mut particles, beta * n, step, key), 1.5);

            // Stages are about evenly spaced in log nβ.
            let done = (TICKS as f64 * libm::log1p(beta * n) / libm::log1p(n)) as u64;
            tick(done - std::mem::replace(&mut ticked, done));
        }
        replicate.keep(&particles);
        Ok(replicate)
    }

    fn draw_from_prior(&self, key: Key) -> Vec<Particle> {
        let draws: Vec<_> =
            (0..self.particles as u64).map(|slot| self.prior.draw(self.engine.dim(), key.with(slot))).collect();
        let losses: Vec<_> =
            draws.par_chunks(LANES).flat_map_iter(|block| self.engine.loss(&Block::of(block))).collect();
        draws.into_iter().zip(losses).map(|(weights, loss)| Particle { weights, loss }).collect()
    }

    /// Moves every particle under the tempered posterior at `nbeta`, and returns the mean acceptance.
    fn rejuvenate(&self, particles: &mut [Particle], nbeta: f64, step: f64, key: Key) -> f64 {
        let centre = Block::zeros(self.engine.dim());
        let target = Target { nbeta, precision: self.prior.precision(), centre: &centre };
        let leapfrogs = ((TRAVEL * self.prior.sigma / step).ceil() as usize).clamp(2, MOST_LEAPFROGS);
        let move_block = |(block, particles): (usize, &mut [Particle])| {
            let weights = Block::of(&particles.iter().map(|particle| &particle.weights).collect::<Vec<_>>());
            let noise = Noise::new(std::array::from_fn(|lane| key.with((block * LANES + lane) as u64)));
            let mut hmc = Hmc::new(self.engine, target, weights, noise);
            hmc.metropolis = self.metropolis;
            let moves =
                (0..MOVES).flat_map(|_| hmc.advance([step; LANES], leapfrogs).into_iter().take(particles.len()));
            let acceptances: Vec<f64> = moves.collect();
            for (lane, particle) in particles.iter_mut().enumerate() {
                *particle = Particle { weights: hmc.weights.lane(lane), loss: hmc.losses[lane] };
            }
            acceptances
        };
        mean(&particles.par_chunks_mut(LANES).enumerate().flat_map_iter(move_block).collect::<Vec<_>>())
    }
}

/// Systematic resampling: one uniform draw places evenly spaced pointers along the weights.
fn resample(particles: &[Particle], log_weights: Vec<f64>, stream: &mut Stream) -> Vec<Particle> {
    let (weights, offset, count) = (exps(&log_normalize(log_weights)), stream.uniform(), particles.len());
    let (mut source, mut passed) = (0, weights[0]);
    let pick = |slot: usize| {
        while passed < (slot as f64 + offset) / count as f64 && source + 1 < count {
            source += 1;
            passed += weights[source];
        }
        particles[source].clone()
    };
    (0..count).map(pick).collect()
}

#[cfg(test)]
mod tests;
