//! One round of the sampler's work, and what each replicate gives in it.

use serde::{Deserialize, Serialize};

use super::curve::Curve;
use crate::kernel::Particles;
use crate::kernel::hmc::Tuning;
use crate::random::Key;

/// One block of the default engine.
pub const PARTICLES: usize = 16;
/// About the number of draws that a replicate gives of the posterior, and at any other rung.
const DRAWS: [usize; 2] = [256, 128];
/// Independent chains must each be long, so there is one for this number of particles.
pub const PARTICLES_FOR_A_CHAIN: usize = 4;
/// Fewer draws cannot show whether a chain has mixed.
pub const MIN_DRAWS_IN_A_CHAIN: usize = 32;

/// How many draws of the posterior each particle gives. It is written as `"auto"` or as a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"auto\" or a whole number")]
pub enum DrawCount {
    /// As many as fit into 256 for a replicate, and at least one.
    Auto,
    /// This number.
    #[serde(untagged)]
    Each(usize),
}

/// How far independent chains were from mixing at one length.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChainProgress {
    pub moves: usize,
    pub rhat: f64,
    pub has_stray_chain: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// SMC from the prior, with draws at every rung and at the posterior, and then the pass back.
    Smc,
    /// Independent chains, until each has made this number of moves at the posterior. The first such round anneals them,
    /// and later ones continue them.
    Chains { moves: usize, earlier: Vec<ChainProgress> },
    /// The pass back to the prior, from chains that have mixed.
    BackwardPass,
    /// SMC with draws at the rungs alone, for chains that have mixed. The pass back starts from the chains' draws.
    Ladder,
    /// The two passes of SMC alone. The pass back starts from the draws that were accepted.
    Evidence,
}

impl Kind {
    /// Whether such a round gives draws of the posterior. The others add to the round that did.
    pub fn gives_draws(&self) -> bool {
        matches!(self, Self::Smc | Self::Chains { .. })
    }
}

/// With its number and the rounds before, this decides all of a replicate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub kind: Kind,
    pub particles: usize,
    pub effort: f64,
    pub draws: DrawCount,
    /// The factor for the effort on the way to each rung, and past the last of them. If it is empty, all are alike.
    pub allocation: Vec<f64>,
    /// The core-minutes that the rounds before suggest for one replicate, or 0.
    pub expected_work: f64,
    /// The highest log evidence that an earlier round's forward passes gave. It is only for a check.
    pub earlier_evidence: Option<f64>,
    /// The core-minutes of the rounds before. For a round that gives no draws, only those of its own kind count.
    pub spent: f64,
    /// For a round that gives no draws: the fingerprint of the round whose draws it adds to.
    pub adds_to: Option<u64>,
}

impl Round {
    /// The factor for each particle's moves. More particles need fewer, since resampling then does more.
    pub fn moves(&self) -> f64 {
        if self.has_chains() { self.effort } else { self.effort * (PARTICLES as f64 / self.particles as f64).sqrt() }
    }

    pub fn has_chains(&self) -> bool {
        matches!(self.kind, Kind::Chains { .. } | Kind::BackwardPass)
    }

    /// The number of draws that each particle of SMC gives at the posterior, and at any other rung.
    pub fn draws(&self) -> [usize; 2] {
        let [at_posterior, at_rungs] = DRAWS.map(|draws| (draws / self.particles).max(1));
        match self.draws {
            DrawCount::Auto => [at_posterior, at_rungs],
            DrawCount::Each(draws) => [draws, at_rungs.min(draws)],
        }
    }

    /// The number of particles or independent chains in a replicate.
    pub fn population(&self) -> usize {
        if self.has_chains() { self.particles / PARTICLES_FOR_A_CHAIN } else { self.particles }
    }

    /// The number of draws of the posterior that each of those gives.
    pub fn chain_length(&self) -> usize {
        let [each, _] = self.draws();
        match self.draws {
            _ if !self.has_chains() => each,
            DrawCount::Auto => (PARTICLES_FOR_A_CHAIN * each).max(MIN_DRAWS_IN_A_CHAIN),
            DrawCount::Each(_) => PARTICLES_FOR_A_CHAIN * each,
        }
    }
}

/// One independent run of the sampler. Each particle gives a chain of draws, and the chains lie one after another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replicate {
    /// The draws at the first of the ladder's rungs. A fixed posterior's own rung is not among them.
    pub rungs: Vec<Particles>,
    pub posterior: Particles,
    /// log Z = log ∫ ρ(w)·exp(−nβ·L(w)) dw by the pass from the prior, and by any pass back to it. Particles that lag make
    /// the first too low and the second too high (Grosse et al., 2015).
    pub forward: Curve,
    pub backward: Option<Curve>,
    /// The number of moves in the forward pass.
    pub stages: usize,
    /// In core-minutes: all of this round's, and that of the forward pass to each rung from the one before.
    pub work: f64,
    pub leg_works: Vec<f64>,
    pub chains: Option<ChainState>,
}

/// What independent chains keep beside their draws.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChainState {
    pub tuning: Tuning,
    /// Each chain's log annealing weight, at each rung in turn.
    pub log_weights: Vec<f64>,
    /// Whether the evidence rose again at a smaller noise, after it had fallen.
    pub has_second_peak: bool,
    /// The effort at which SMC's forward pass would take as much work as the chains' did.
    pub equal_effort: f64,
}

/// A round with all its replicates.
#[derive(Clone)]
pub struct FinishedRound {
    pub round: Round,
    pub replicates: Vec<Replicate>,
}

impl FinishedRound {
    /// In core-minutes.
    pub fn work(&self) -> f64 {
        self.replicates.iter().map(|replicate| replicate.work).sum()
    }

    /// With the work of the rounds before.
    pub fn spent(&self) -> f64 {
        self.round.spent + self.work()
    }

    /// Tells these replicates from those of any other round.
    pub fn fingerprint(&self) -> u64 {
        let last = |one: &Replicate| one.posterior.losses.last().copied().unwrap_or_else(|| one.forward.last());
        self.replicates.iter().fold(Key::new("round"), |key, one| key.with(last(one).to_bits())).stream().bits()
    }

    /// Each replicate's log Z along its forward and its backward pass. `None` if there were no backward passes.
    pub fn passes(&self) -> Option<Vec<[&Curve; 2]>> {
        self.replicates.iter().map(|one| Some([&one.forward, one.backward.as_ref()?])).collect()
    }
}
