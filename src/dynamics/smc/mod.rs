//! The reference posterior: tempered sequential Monte Carlo from the prior, moved by HMC. It has nothing to tune.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::hmc::{Hmc, METROPOLIS, Metropolis, tuned};
use super::{Target, Tick};
use crate::engine::{Block, Engine, LANES, Noise};
use crate::error::{Error, Result, require};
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
    /// The last rung's nβ; n if absent.
    pub coldest: Option<f64>,
}

impl Default for SmcSettings {
    fn default() -> Self {
        Self { particles: 256, replicates: 4, coldest: None }
    }
}

impl SmcSettings {
    pub fn validate(self) -> Result<()> {
        limits::within("smc.particles", self.particles, 8..=limits::SEEDS)?;
        require!(
            self.coldest.is_none_or(|coldest| (1.0..=1e7).contains(&coldest)),
            "smc.coldest must be from n to 1e7, not {}",
            self.coldest.unwrap_or_default()
        );
        limits::within("smc.replicates", self.replicates, 1..=limits::CHAINS)
    }
}

/// The values of β at which particles are kept: a factor of √2 apart, from nβ near 1 up to β = 1.
pub fn ladder(n: usize) -> Vec<f64> {
    (0..=2 * n.ilog2()).rev().map(|rung| libm::exp2(-f64::from(rung) / 2.0)).collect()
}

/// The values of nβ past n at which particles are kept: a factor of √2 apart, and last `coldest`.
pub fn colder(n: usize, coldest: f64) -> Vec<f64> {
    let steps = (1..).map(|rung| n as f64 * libm::exp2(f64::from(rung) / 2.0)).take_while(|&nbeta| nbeta < coldest);
    steps.chain((coldest > n as f64).then_some(coldest)).collect()
}

/// One replicate's equally weighted particles at one rung.
#[derive(Clone, Debug, Default)]
pub struct Cloud {
    /// End to end.
    pub particles: Vec<f32>,
    pub losses: Vec<f64>,
}

impl Cloud {
    pub fn draws(&self) -> impl Iterator<Item = &[f32]> {
        self.particles.chunks(self.particles.len() / self.losses.len())
    }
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

    /// The particles at β = 1, for `n` points.
    pub fn posterior(&self, n: usize) -> Cloud {
        let rungs = ladder(n).len();
        let (particles, losses) = self.rung(rungs - 1, rungs);
        Cloud { particles: particles.concat(), losses: losses.to_vec() }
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
                replicate.keep(&resampled(&particles, log_weights(rung), &mut stream));
            }
            replicate.log_evidence += log_sum_exp(&log_weights(next)) - libm::log(self.particles as f64);
            particles = resampled(&particles, log_weights(next), &mut stream);
            beta = next;
            step = tuned(step, self.rejuvenate(&mut particles, beta * n, step, key), 1.5);

            // Stages are about evenly spaced in log nβ.
            let done = (TICKS as f64 * libm::log1p(beta * n) / libm::log1p(n)) as u64;
            tick(done - std::mem::replace(&mut ticked, done));
        }
        replicate.keep(&particles);
        Ok(replicate)
    }

    /// Carries one replicate's particles from one nβ on to a higher one.
    pub fn cool(&self, index: u64, cloud: &Cloud, [mut nbeta, last]: [f64; 2]) -> Result<Cloud> {
        let key = Key::new("colder").with(index).with(last.to_bits());
        let mut particles: Vec<_> = cloud
            .draws()
            .zip(&cloud.losses)
            .map(|(weights, &loss)| Particle { weights: weights.to_vec(), loss })
            .collect();
        // The step is found afresh, on copies, so that a rung depends on nothing but the particles before it.
        let mut pilots = particles[..LANES.min(particles.len())].to_vec();
        let tune = |step, round| tuned(step, self.rejuvenate(&mut pilots, nbeta, step, key.with(0).with(round)), 2.0);
        let mut step = (0..8).fold(self.prior.sigma / nbeta.sqrt(), tune);
        for stage in 1..=MOST_STAGES as u64 {
            let log_weights =
                |next: f64| particles.iter().map(|particle| (nbeta - next) * particle.loss).collect::<Vec<_>>();
            let next = solve(|next| -effective_size(&log_weights(next)), -KEPT * self.particles as f64, nbeta, last);
            (particles, nbeta) = (resampled(&particles, log_weights(next), &mut key.with(stage).stream()), next);
            step = tuned(step, self.rejuvenate(&mut particles, nbeta, step, key.with(stage)), 1.5);
            if nbeta == last {
                let losses = particles.iter().map(|particle| particle.loss).collect();
                return Ok(Cloud {
                    particles: particles.into_iter().flat_map(|particle| particle.weights).collect(),
                    losses,
                });
            }
        }
        Err(Error::Failed(format!("SMC stalled at nβ = {nbeta:.1e}; lower smc.coldest")))
    }

    fn draw_from_prior(&self, key: Key) -> Vec<Particle> {
        let (draws, losses) = draw_from_prior(self.engine, self.prior, self.particles, key);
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

/// So many networks from the prior, and their losses.
pub fn draw_from_prior(engine: &dyn Engine, prior: Prior, count: usize, key: Key) -> (Vec<Vec<f32>>, Vec<f64>) {
    let draws: Vec<_> = (0..count as u64).map(|slot| prior.draw(engine.dim(), key.with(slot))).collect();
    let losses = draws
        .par_chunks(LANES)
        .flat_map_iter(|block| engine.loss(&Block::of(block)).into_iter().take(block.len()))
        .collect();
    (draws, losses)
}

fn resampled(particles: &[Particle], log_weights: Vec<f64>, stream: &mut Stream) -> Vec<Particle> {
    resample(log_weights, stream).into_iter().map(|source| particles[source].clone()).collect()
}

/// Systematic resampling: one uniform draw places evenly spaced pointers along the weights. Returns where they fall.
pub fn resample(log_weights: Vec<f64>, stream: &mut Stream) -> Vec<usize> {
    let (count, offset, weights) = (log_weights.len(), stream.uniform(), exps(&log_normalize(log_weights)));
    let (mut source, mut passed) = (0, weights[0]);
    let pick = |slot: usize| {
        while passed < (slot as f64 + offset) / count as f64 && source + 1 < count {
            source += 1;
            passed += weights[source];
        }
        source
    };
    (0..count).map(pick).collect()
}

#[cfg(test)]
mod tests;
