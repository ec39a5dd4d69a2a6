//! What a user asks of the sampler, and how much work one round of it does.

use serde::{Deserialize, Serialize};

use super::ladder;
use crate::error::{Result, require};
use crate::limits;
use crate::model::noise::Temperature;

/// One block of the default engine.
const PARTICLES: usize = 16;
/// A replicate gives about so many draws of the posterior, and so many at any other rung.
const DRAWS: [usize; 2] = [256, 128];

/// How many draws of the posterior each particle gives. It is written as `"auto"` or as a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"auto\" or a whole number")]
pub enum DrawCount {
    /// As many as fit into 256 for a replicate, and at least one.
    Auto,
    /// So many.
    #[serde(untagged)]
    Each(usize),
}

/// Settings of the posterior's sampler. Start from `default()` and assign the fields to change.
///
/// `particles` and `effort` are where the work starts. They grow until the posterior passes its checks and meets the
/// `tolerance`, or the `budget` is spent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SmcSettings {
    /// How many particles each replicate carries.
    pub particles: usize,
    /// Independent runs of the sampler, whose scatter gives the errors.
    pub replicates: usize,
    /// The highest nβ to sample; the posterior's if absent.
    pub coldest: Option<f64>,
    /// Multiplies the moves.
    pub effort: f64,
    /// How many draws of the posterior each particle gives.
    pub draws: DrawCount,
    /// The half-width, in nats, to aim at for the 95% interval of the log evidence.
    pub tolerance: f64,
    /// The most work, in core-minutes of 2·10¹² multiply-adds each.
    pub budget: f64,
}

impl Default for SmcSettings {
    fn default() -> Self {
        Self {
            particles: PARTICLES,
            replicates: 4,
            coldest: None,
            effort: 1.0,
            draws: DrawCount::Auto,
            tolerance: 1.0,
            budget: 60.0,
        }
    }
}

#[doc(hidden)]
impl SmcSettings {
    pub fn first_round(self) -> Round {
        Round {
            particles: self.particles,
            effort: self.effort,
            draws: self.draws,
            focus: Vec::new(),
            expected_work: 0.0,
            earlier_evidence: None,
        }
    }

    /// How many `f32`s' worth of memory the first round takes at the most.
    pub fn numbers_kept(self, rows: usize, temperature: Temperature, parameters: usize) -> f64 {
        let own = ladder::rungs(rows, temperature);
        let rungs = own.len() - 1 + ladder::between(own[own.len() - 1], self.coldest.unwrap_or(0.0)).len();
        let [at_posterior, at_rungs] = self.first_round().draws();
        (self.replicates * self.particles) as f64 * (at_posterior + rungs * at_rungs) as f64 * (parameters + 2) as f64
    }

    /// Refuses a `coldest` that does not suit the posterior.
    pub fn check_ladder(self, rows: usize, temperature: Temperature) -> Result<()> {
        let (Some(coldest), Temperature::Fixed(nbeta)) = (self.coldest, temperature) else { return Ok(()) };
        let name = if nbeta == rows as f64 { "n" } else { "n/s²" };
        require!(coldest >= nbeta, "smc.coldest must be at least {name} = {nbeta}, not {coldest}");
        Ok(())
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
        if let DrawCount::Each(draws) = self.draws {
            limits::within("smc.draws", draws, 1..=limits::CHAINS)?;
        }
        limits::positive("smc.tolerance", self.tolerance)?;
        limits::positive("smc.budget", self.budget)?;
        limits::within("smc.replicates", self.replicates, 1..=limits::CHAINS)
    }
}

/// One try at a posterior. With its number, it decides all of a replicate.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub particles: usize,
    pub effort: f64,
    pub draws: DrawCount,
    /// What multiplies the effort on the way to each rung, and past the last of them. If empty, all are alike.
    pub focus: Vec<f64>,
    /// The core-minutes that the round before suggests for a replicate, or 0. It is only for showing progress.
    pub expected_work: f64,
    /// The highest log evidence that an earlier round's passes from the prior gave. It is only for a check.
    pub earlier_evidence: Option<f64>,
}

impl Round {
    /// What multiplies each particle's moves. More particles need fewer, since resampling then does more.
    pub fn moves(&self) -> f64 {
        self.effort * (PARTICLES as f64 / self.particles as f64).sqrt()
    }

    /// How many draws each particle gives at the posterior, and at any other rung.
    pub fn draws(&self) -> [usize; 2] {
        let [at_posterior, at_rungs] = DRAWS.map(|draws| (draws / self.particles).max(1));
        match self.draws {
            DrawCount::Auto => [at_posterior, at_rungs],
            DrawCount::Each(draws) => [draws, at_rungs.min(draws)],
        }
    }
}
