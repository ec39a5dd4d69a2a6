//! The paper's posterior: SGLD chains on ρ(w)·exp(−nL(w)).

use serde::{Deserialize, Serialize};

use super::langevin::Langevin;
use super::{Target, Tick};
use crate::engine::{Block, Engine, Noise, lanes_of};
use crate::error::Result;
use crate::limits;
use crate::network::Prior;
use crate::random::Key;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// The solutions with the lowest sum of their ranks in loss and in LLC, as in the paper.
    Best,
    /// Solutions chosen at random.
    Random,
    /// Draws from the prior.
    Prior,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SgldSettings {
    pub start: Start,
    pub chains: usize,
    /// Draws kept from each chain.
    pub draws: usize,
    pub step: f64,
    /// Steps before the first draw.
    pub burn_in: usize,
    /// Steps from one draw to the next.
    pub thin: usize,
    /// Points in a minibatch; 0 is the full data.
    pub batch: usize,
}

impl Default for SgldSettings {
    fn default() -> Self {
        Self { start: Start::Best, chains: 16, draws: 1000, step: 1e-5, burn_in: 0, thin: 1, batch: 0 }
    }
}

impl SgldSettings {
    pub fn validate(&self) -> Result<()> {
        limits::within("sgld.chains", self.chains, 1..=limits::CHAINS)?;
        limits::within("sgld.draws", self.draws, 1..=limits::STEPS)?;
        limits::positive("sgld.step", self.step)?;
        limits::within("sgld.burn_in", self.burn_in, 0..=limits::STEPS)?;
        limits::within("sgld.thin", self.thin, 1..=limits::STEPS)?;
        limits::within("sgld.batch", self.batch, 0..=limits::ROWS)
    }

    pub fn steps(&self) -> u64 {
        self.burn_in as u64 + self.draws as u64 * self.thin as u64
    }
}

#[derive(Clone, Debug, Default)]
pub struct Chain {
    pub index: u64,
    pub start: Vec<f32>,
    /// The draws, end to end.
    pub draws: Vec<f32>,
    /// Each draw's loss on the full data.
    pub losses: Vec<f64>,
}

impl Chain {
    pub fn diverged(&self) -> bool {
        !(self.draws.iter().all(|w| w.is_finite()) && self.losses.iter().all(|loss| loss.is_finite()))
    }
}

/// Fills in the draws of up to sixteen chains, ticking once for each chain's step.
pub fn sample(engine: &dyn Engine, prior: Prior, settings: &SgldSettings, chains: &mut [Chain], tick: Tick) {
    let centre = Block::zeros(engine.dim());
    let target = Target { nbeta: engine.points() as f64, precision: prior.precision(), centre: &centre };
    let starts = Block::of(&lanes_of(chains, |chain| &chain.start));
    let noise = Noise::new(lanes_of(chains, |chain| Key::new("sgld").with(chain.index)));
    let mut langevin = Langevin::new(engine, target, settings.step, settings.batch, starts, noise);
    for step in 1..=settings.steps() {
        langevin.advance(false);
        tick(chains.len() as u64);
        let after_burn_in = step.saturating_sub(settings.burn_in as u64);
        if after_burn_in > 0 && after_burn_in % settings.thin as u64 == 0 {
            for (lane, (chain, loss)) in chains.iter_mut().zip(engine.loss(&langevin.weights)).enumerate() {
                chain.draws.extend(langevin.weights.rows().iter().map(|row| row[lane]));
                chain.losses.push(loss);
            }
        }
    }
}
