//! The reference posterior: tempered sequential Monte Carlo from the prior, moved by HMC. It tunes itself.

mod density;
mod mixing;
mod subset;
mod system;
mod tuning;

use serde::{Deserialize, Serialize};

use crate::engine::hmc::{METROPOLIS, Metropolis};
use crate::engine::{Engine, losses};
use crate::error::{Result, require};
use crate::limits;
use crate::model::data::Dataset;
use crate::model::network::Network;
use crate::model::prior::Prior;
use crate::parallel::{self, Tick};
use crate::random::Key;
use subset::Points;
use system::ParticleSystem;

pub use density::Density;

/// A replicate ticks this many times in all.
pub const TICKS: u64 = 100;

/// Settings of the posterior's sampler. Start from `default()` and assign the fields to change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SmcSettings {
    /// How many particles each replicate has.
    pub particles: usize,
    /// Independent runs of the sampler, whose scatter gives the errors.
    pub replicates: usize,
    /// The highest nβ to sample; the posterior's if absent.
    pub coldest: Option<f64>,
    /// Multiplies the moves that the sampler finds that it needs.
    pub effort: f64,
    /// How many draws of the posterior each particle gives.
    pub draws: usize,
}

impl Default for SmcSettings {
    fn default() -> Self {
        Self { particles: 256, replicates: 4, coldest: None, effort: 1.0, draws: 1 }
    }
}

#[doc(hidden)]
impl SmcSettings {
    /// How many `f32`s' worth of memory it takes to keep every replicate's particles so many times.
    pub fn numbers_kept(self, times: usize, parameters: usize) -> f64 {
        (self.particles * self.replicates * times) as f64 * (parameters + 2) as f64
    }

    /// The values of nβ past the posterior's at which particles are kept: a factor of √2 apart, and last `coldest`.
    pub fn colder(self, posterior: f64) -> Vec<f64> {
        let coldest = self.coldest.unwrap_or(0.0);
        let steps =
            (1..).map(|rung| posterior * libm::exp2(f64::from(rung) / 2.0)).take_while(|&nbeta| nbeta < coldest);
        steps.chain((coldest > posterior).then_some(coldest)).collect()
    }

    pub fn validate(self) -> Result<()> {
        limits::within("smc.particles", self.particles, 8..=limits::SEEDS)?;
        require!(
            self.coldest.is_none_or(|coldest| coldest > 0.0 && coldest <= limits::NBETA),
            "smc.coldest must be from the posterior's nβ to {:e}, not {}",
            limits::NBETA,
            self.coldest.unwrap_or_default()
        );
        require!((0.001..=1000.0).contains(&self.effort), "smc.effort must be from 0.001 to 1000, not {}", self.effort);
        limits::within("smc.draws", self.draws, 1..=limits::CHAINS)?;
        limits::within("smc.replicates", self.replicates, 1..=limits::CHAINS)
    }
}

/// The values of nβ at which particles are kept: a factor of √2 apart, from near 1 or below up to the posterior's.
pub fn ladder(n: usize, posterior: f64) -> Vec<f64> {
    (0..=2 * n.max(posterior as usize).ilog2())
        .rev()
        .map(|rung| libm::exp2(-f64::from(rung) / 2.0) * posterior)
        .collect()
}

/// One replicate's equally weighted particles at one rung.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Particles {
    /// End to end.
    pub particles: Vec<f32>,
    pub losses: Vec<f64>,
}

impl Particles {
    pub fn draws(&self) -> impl Iterator<Item = &[f32]> {
        self.particles.chunks(self.particles.len() / self.losses.len())
    }
}

/// One independent run of the sampler.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replicate {
    /// log Z = log ∫ ρ(w)·exp(−nβ·L(w)) dw, at the posterior's nβ.
    pub log_evidence: f64,
    pub stages: usize,
    /// Equally weighted particles, as `[rung][particle][parameter]`.
    pub particles: Vec<f32>,
    /// As `[rung][particle]`.
    pub losses: Vec<f64>,
    /// The posterior's particles after more moves, again and again, as `[draw][particle]`.
    pub later: Particles,
}

impl Replicate {
    /// The particles and their losses at one of `rungs` rungs; the last is the posterior itself.
    pub fn rung(&self, rung: usize, rungs: usize) -> (&[f32], &[f64]) {
        let (width, count) = (self.particles.len() / rungs, self.losses.len() / rungs);
        (&self.particles[rung * width..][..width], &self.losses[rung * count..][..count])
    }

    /// The particles at the last of so many rungs.
    pub fn posterior(&self, rungs: usize) -> Particles {
        let (particles, losses) = self.rung(rungs - 1, rungs);
        Particles { particles: particles.to_vec(), losses: losses.to_vec() }
    }
}

/// Some replicates on their way, each with what it has found so far.
#[derive(Serialize, Deserialize)]
pub struct Underway(Vec<(ParticleSystem, Replicate)>);

/// Where work that is under way may be kept. Carrying on from there gives the same bits as never stopping.
pub trait Checkpoint {
    fn resume(&self) -> Option<Underway>;
    /// Called after every stage.
    fn offer(&self, underway: &Underway);
}

/// Keeps nothing.
impl Checkpoint for () {
    fn resume(&self) -> Option<Underway> {
        None
    }
    fn offer(&self, _: &Underway) {}
}

pub struct Smc<'a> {
    engine: &'a dyn Engine,
    /// What the engine's loss is made of, if it is a network's.
    points: Option<Points<'a>>,
    prior: &'a Prior,
    particles: usize,
    /// Multiplies the work of every stage. Below 1 the particles lag behind the temperature.
    effort: f64,
    draws: usize,
    metropolis: Metropolis,
}

impl<'a> Smc<'a> {
    pub fn of(density: Density<'a>, settings: &SmcSettings) -> Self {
        let network = density.problem.map(|problem| (&problem.network, &problem.data.train));
        let plain = Self::new(density.engine, network, density.prior, settings.particles);
        Self { effort: settings.effort, draws: settings.draws, ..plain }
    }

    fn new(engine: &'a dyn Engine, of: Option<(&'a Network, &'a Dataset)>, prior: &'a Prior, particles: usize) -> Self {
        Self {
            engine,
            points: of.map(|(network, data)| Points::new(network, data)),
            prior,
            particles,
            effort: 1.0,
            draws: 1,
            metropolis: METROPOLIS,
        }
    }

    /// Runs these replicates from the prior to the posterior.
    ///
    /// They go a stage at a time together. Were each left to itself, a thread that waited for one's last block would
    /// take up another whole replicate, and the first would stand still until that had ended.
    pub fn run(&self, indices: &[u64], checkpoint: &dyn Checkpoint, tick: Tick) -> Result<Vec<Replicate>> {
        let (posterior, rungs) = (self.engine.nbeta(), ladder(self.engine.points(), self.engine.nbeta()));
        let start =
            |&index: &u64| (ParticleSystem::from_prior(self, Key::new("smc").with(index)), Replicate::default());
        let mut all = checkpoint.resume().unwrap_or_else(|| Underway(indices.iter().map(start).collect()));
        // Stages are about evenly spaced in log nβ, but the colder ones need longer moves.
        let progress = |nbeta: f64| (TICKS as f64 * (nbeta / posterior).sqrt()) as u64;
        tick(all.0.iter().map(|(system, _)| progress(system.nbeta)).sum());
        let advance = |(system, replicate): &mut (ParticleSystem, Replicate)| {
            let (before, kept) = (system.nbeta, replicate.losses.len() / self.particles);
            replicate.log_evidence += system.advance(self, rungs[kept])?;
            replicate.stages += 1;
            if system.nbeta == posterior {
                system.settle(self);
            }
            if system.nbeta == rungs[kept] {
                let kept = system.particles();
                replicate.particles.extend(kept.particles);
                replicate.losses.extend(kept.losses);
            }
            tick(progress(system.nbeta) - progress(before));
            Ok(())
        };
        while all.0.iter().any(|(system, _)| system.nbeta < posterior) {
            let unfinished = all.0.iter_mut().filter(|(system, _)| system.nbeta < posterior);
            parallel::map(unfinished, advance).into_iter().collect::<Result<()>>()?;
            checkpoint.offer(&all);
        }
        while all.0.iter().any(|(_, replicate)| replicate.later.losses.len() < (self.draws - 1) * self.particles) {
            parallel::map(&mut all.0, |(system, Replicate { later, .. })| {
                system.settle(self);
                let drawn = system.particles();
                later.particles.extend(drawn.particles);
                later.losses.extend(drawn.losses);
            });
            checkpoint.offer(&all);
        }
        Ok(all.0.into_iter().map(|(_, replicate)| replicate).collect())
    }

    /// Carries one replicate's particles from one nβ on to a higher one.
    pub fn cool(
        &self,
        index: u64,
        kept: &Particles,
        [from, to]: [f64; 2],
        checkpoint: &dyn Checkpoint,
    ) -> Result<Particles> {
        let start = || ParticleSystem::resumed(self, kept, from, Key::new("colder").with(index).with(to.to_bits()));
        let mut one = checkpoint.resume().unwrap_or_else(|| Underway(vec![(start(), Replicate::default())]));
        while one.0[0].0.nbeta < to {
            one.0[0].0.advance(self, to)?;
            checkpoint.offer(&one);
        }
        let (system, _) = &mut one.0[0];
        system.settle(self);
        Ok(system.particles())
    }
}

/// Draws `count` networks from the prior, and computes their losses.
pub fn draw_from_prior(engine: &dyn Engine, prior: &Prior, count: usize, key: Key) -> Particles {
    let draws: Vec<_> = (0..count as u64).map(|slot| prior.draw(key.with(slot))).collect();
    Particles { particles: draws.concat(), losses: losses(engine, &draws) }
}

#[cfg(test)]
mod tests;
