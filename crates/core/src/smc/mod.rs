//! The reference posterior: tempered sequential Monte Carlo from the prior, moved by HMC. It tunes itself.
//!
//! A few particles go down a ladder of temperatures with long moves. At each rung they branch off to give draws, and at
//! the end they go back up, which shows how far they lagged.

mod curve;
mod density;
mod journey;
pub mod ladder;
mod mixing;
mod settings;
mod subset;
mod system;
mod trip;
mod tuning;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::hmc::{METROPOLIS, Metropolis};
use crate::engine::{Engine, losses};
use crate::error::Result;
use crate::model::prior::Prior;
use crate::parallel::Tick;
use crate::random::Key;
use journey::Journey;
use subset::Points;
use system::ParticleSystem;
use trip::{Part, Trip};

pub use curve::Curve;
pub use density::Density;
pub use settings::{DrawCount, Round, SmcSettings};

/// A replicate ticks this many times in all.
pub const TICKS: u64 = 1000;
/// A replicate gives up as soon as it expects to need this many times its allowance.
const HOPELESS: f64 = 2.0;
/// So many short legs tune particles that come with no tuning.
const WARM_UP: usize = 6;
/// Their draws are at most so many moves apart, at the usual effort.
const WIDEST_WHEN_CARRIED: f64 = 6.0;

/// Equally weighted draws of one replicate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Particles {
    /// End to end.
    pub particles: Vec<f32>,
    pub losses: Vec<f64>,
}

impl Particles {
    /// From draws that are each given by a set and a place in it.
    pub fn gathered<'a>(draws: impl IntoIterator<Item = (&'a Self, usize)>) -> Self {
        let mut all = Self::default();
        for (set, place) in draws {
            all.particles.extend(set.draws().nth(place).expect("a place in the set"));
            all.losses.push(set.losses[place]);
        }
        all
    }

    /// Cuts them into sets of this size.
    pub fn split(&self, size: usize) -> Vec<Self> {
        let parts =
            self.particles.chunks(self.particles.len() / self.losses.len() * size).zip(self.losses.chunks(size));
        parts.map(|(particles, losses)| Self { particles: particles.to_vec(), losses: losses.to_vec() }).collect()
    }

    pub fn draws(&self) -> std::slice::Chunks<'_, f32> {
        self.particles.chunks(self.particles.len() / self.losses.len())
    }
}

/// One independent run of the sampler. Each particle gives a chain of draws, and the chains lie one after another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replicate {
    /// The draws at the first so many of [`ladder::rungs`]. A fixed posterior's own rung is not among them.
    pub rungs: Vec<Particles>,
    pub posterior: Particles,
    /// log Z = log ∫ ρ(w)·exp(−nβ·L(w)) dw by the pass from the prior, and by any pass back to it. Particles that lag make
    /// the first too low and the second too high (Grosse et al., 2015).
    pub forward: Curve,
    pub backward: Option<Curve>,
    /// How many moves the way down had.
    pub stages: usize,
    /// In core-minutes: all of it, and that of the way down to each rung from the one before.
    pub work: f64,
    pub leg_works: Vec<f64>,
}

/// A replicate that was stopped for its work.
#[derive(Clone, Copy, Debug)]
pub struct Overrun {
    /// The least that it is expected to take in all, in core-minutes.
    pub forecast: f64,
}

/// Where work that is under way may be kept. Carrying on from there gives the same bits as never stopping.
pub trait Checkpoint {
    fn resume(&self) -> Option<Vec<u8>>;
    /// Called after every move. It `must` be kept if the work stops there.
    fn offer(&self, underway: &dyn Fn() -> Vec<u8>, must: bool);
}

/// Keeps nothing.
impl Checkpoint for () {
    fn resume(&self) -> Option<Vec<u8>> {
        None
    }
    fn offer(&self, _: &dyn Fn() -> Vec<u8>, _: bool) {}
}

fn resumed<T: DeserializeOwned>(checkpoint: &dyn Checkpoint) -> Option<T> {
    postcard::from_bytes(&checkpoint.resume()?).ok()
}

fn offer(checkpoint: &dyn Checkpoint, underway: &impl Serialize, must: bool) {
    checkpoint.offer(&|| postcard::to_allocvec(underway).expect("work under way has a fixed layout"), must);
}

pub struct Smc<'a> {
    density: Density<'a>,
    /// What the engine's loss is made of, if it is a network's.
    points: Option<Points<'a>>,
    groups: Vec<Vec<usize>>,
    rungs: Vec<f64>,
    round: Round,
    metropolis: Metropolis,
}

impl<'a> Smc<'a> {
    pub fn new(density: Density<'a>, round: Round) -> Self {
        Self {
            density,
            points: density.problem.map(|problem| Points::new(&problem.network, &problem.data.train)),
            groups: density.groups(),
            rungs: ladder::rungs(density.engine.points(), density.temperature),
            round,
            metropolis: METROPOLIS,
        }
    }

    /// What multiplies the moves of the leg whose colder end is at this nβ.
    fn effort_at(&self, nbeta: f64) -> f64 {
        let focus = &self.round.focus;
        self.round.moves()
            * focus.get(self.rungs.partition_point(|&rung| rung < nbeta)).or(focus.last()).unwrap_or(&1.0)
    }

    /// At a rung that no answer rests on by itself.
    fn few_draws(&self) -> Vec<Part> {
        vec![Part::Draw { each: self.round.draws()[1], widest: self.round.moves().sqrt().ceil() as usize }]
    }

    /// After two legs that let the particles and their tuning settle.
    fn many_draws(&self, widest: usize) -> Vec<Part> {
        let settle = Part::Stay { moves: widest.clamp(2, 16) };
        vec![settle, settle, Part::Draw { each: self.round.draws()[0], widest }]
    }

    /// Runs one replicate, unless that takes more than its `allowance` of core-minutes.
    pub fn run(
        &self,
        index: u64,
        allowance: f64,
        checkpoint: &dyn Checkpoint,
        tick: Tick,
    ) -> Result<Result<Replicate, Overrun>> {
        let mut journey = resumed(checkpoint).map_or_else(|| Journey::new(self, Key::new("smc").with(index)), Ok)?;
        let mut ticked = 0;
        loop {
            let forecast = journey.forecast(self);
            if journey.work() > allowance || forecast > HOPELESS * allowance {
                offer(checkpoint, &journey, true);
                return Ok(Err(Overrun { forecast }));
            }
            let due = ((TICKS as f64 * journey.work() / forecast.max(self.round.expected_work)) as u64)
                .clamp(ticked, TICKS - 1);
            tick(due - std::mem::replace(&mut ticked, due));
            if let Some(replicate) = journey.advance(self) {
                tick(TICKS - ticked);
                return Ok(Ok(replicate));
            }
            offer(checkpoint, &journey, false);
        }
    }

    /// Carries one replicate on from its draws at one nβ, and gives `many` or a few draws at another, with their work.
    pub fn carry(
        &self,
        index: u64,
        kept: &Particles,
        [from, to]: [f64; 2],
        many: bool,
        checkpoint: &dyn Checkpoint,
    ) -> (Particles, f64) {
        let start = || {
            let last_draw = |chain: usize| (kept, ((chain + 1) * kept.losses.len() - 1) / self.round.particles);
            let key = Key::new("carried").with(index).with(to.to_bits());
            let mut system =
                ParticleSystem::new(self, key, &Particles::gathered((0..self.round.particles).map(last_draw)), from);
            system.tune_afresh(self);
            let warm_up = [Part::Stay { moves: 2 }; WARM_UP].into_iter().chain([Part::go_to(to)]);
            let widest = (WIDEST_WHEN_CARRIED * self.round.moves().sqrt()).ceil() as usize;
            (Trip::new(system, warm_up.chain(if many { self.many_draws(widest) } else { self.few_draws() })), 0.0)
        };
        let mut underway: (Trip, f64) = resumed(checkpoint).unwrap_or_else(start);
        while !underway.0.is_over() {
            underway.1 += underway.0.advance(self);
            offer(checkpoint, &underway, false);
        }
        (underway.0.draws(), underway.1)
    }
}

/// Draws `count` networks from the prior, and computes their losses.
pub fn draw_from_prior(engine: &dyn Engine, prior: &Prior, count: usize, key: Key) -> Particles {
    let draws: Vec<_> = (0..count as u64).map(|slot| prior.draw(key.with(slot))).collect();
    Particles { particles: draws.concat(), losses: losses(engine, &draws) }
}

#[cfg(test)]
mod tests;
