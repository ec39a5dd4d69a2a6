//! What a user asks of the sampler.

use serde::{Deserialize, Serialize};

use super::round::{DrawCount, Kind, MIN_DRAWS_IN_A_CHAIN, PARTICLES, PARTICLES_FOR_A_CHAIN, Round};
use super::{chains, ladder};
use crate::engine::Gpu;
use crate::error::{Result, require};
use crate::limits;
use crate::model::noise::Temperature;

const MIN_CHAINS: usize = 8;
const MIN_DRAWS_OF_CHAINS: usize = 512;

/// Settings of the posterior's sampler. Start from `default()` and assign the fields to change.
///
/// `particles` and `effort` are where the work starts. They grow until the posterior passes its checks and meets the
/// `tolerance`, or the `budget` is spent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SmcSettings {
    /// The number of particles in each replicate. Where independent chains are tried, there are a quarter as many.
    pub particles: usize,
    /// Independent runs of the sampler, whose scatter gives the errors.
    pub replicates: usize,
    /// The highest nβ to sample; the posterior's if absent.
    pub coldest: Option<f64>,
    /// Multiplies the moves.
    pub effort: f64,
    /// How many draws of the posterior each particle gives.
    pub draws: DrawCount,
    /// The half-width, in nats, to aim at for the 95% interval of the log evidence. The default of 0 leaves it unstated:
    /// the aim is then 1, but with no more work than the draws took, or one core-minute if that is more.
    #[serde(default, skip_serializing_if = "is_unstated")]
    pub tolerance: f64,
    /// The most work, in core-minutes of 2·10¹² multiply-adds each.
    pub budget: f64,
}

fn is_unstated(tolerance: &f64) -> bool {
    *tolerance == 0.0
}

impl Default for SmcSettings {
    fn default() -> Self {
        Self {
            particles: PARTICLES,
            replicates: 4,
            coldest: None,
            effort: 1.0,
            draws: DrawCount::Auto,
            tolerance: 0.0,
            budget: 60.0,
        }
    }
}

impl SmcSettings {
    /// The defaults for a GPU: enough particles to fill it, and a budget of about ten minutes on a fast one of its kind.
    pub fn for_gpu(gpu: &Gpu) -> Self {
        let usual = Self::default();
        let particles = gpu.kind().chains() * PARTICLES_FOR_A_CHAIN / usual.replicates;
        Self { particles, budget: gpu.kind().work_in_ten_minutes().max(usual.budget), ..usual }
    }
}

#[doc(hidden)]
impl SmcSettings {
    /// The first round of SMC.
    pub fn first_round(self) -> Round {
        Round {
            kind: Kind::Smc,
            particles: self.particles,
            effort: self.effort,
            draws: self.draws,
            allocation: Vec::new(),
            expected_work: 0.0,
            earlier_evidence: None,
            spent: 0.0,
            adds_to: None,
        }
    }

    /// The first round of independent chains, unless these settings give too few, or too few draws of each, to show whether
    /// they mix.
    pub fn first_chains(self) -> Option<Round> {
        let mut round = Round { kind: Kind::BackwardPass, ..self.first_round() };
        let chains = self.replicates * round.population();
        let length = round.chain_length();
        let is_enough = self.particles >= PARTICLES
            && self.particles.is_multiple_of(PARTICLES_FOR_A_CHAIN)
            && chains >= MIN_CHAINS
            && length >= MIN_DRAWS_IN_A_CHAIN
            && chains * length >= MIN_DRAWS_OF_CHAINS;
        let moves = (self.effort.max(1.0) * chains::shortest(length) as f64).ceil() as usize;
        round.kind = Kind::Chains { moves, earlier: Vec::new() };
        is_enough.then_some(round)
    }

    pub fn states_tolerance(self) -> bool {
        self.tolerance > 0.0
    }

    /// The half-width to aim at, stated or not.
    pub fn tolerance_in_force(self) -> f64 {
        if self.states_tolerance() { self.tolerance } else { 1.0 }
    }

    /// The most memory that a round of SMC with this number of particles takes, as a number of `f32`s.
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
        limits::not_negative("smc.tolerance", self.tolerance)?;
        limits::positive("smc.budget", self.budget)?;
        limits::within("smc.replicates", self.replicates, 1..=limits::CHAINS)
    }
}
