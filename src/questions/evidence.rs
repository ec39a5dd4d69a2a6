//! What a run has computed, as the questions see it.

use crate::dynamics::sgld::Chain;
use crate::dynamics::smc::{self, Replicate};
use crate::engine::Engine;
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::{Provenance, Solution};
use crate::model::data::Data;
use crate::model::network::Network;
use crate::settings::Settings;

/// A stage that has not run is empty.
pub struct Evidence<'a> {
    pub settings: &'a Settings,
    pub network: &'a Network,
    pub data: &'a Data,
    pub engine: &'a dyn Engine,
    pub provenance: Provenance,
    /// Those that did not diverge, in seed order.
    pub solutions: Vec<&'a Solution>,
    pub diverged: usize,
    /// One for each solution.
    pub llcs: Vec<&'a LlcEstimate>,
    pub chains: Vec<&'a Chain>,
    pub reference: Option<Reference<'a>>,
}

impl<'a> Evidence<'a> {
    /// The number of training points.
    pub fn n(&self) -> usize {
        self.data.train.len()
    }

    pub fn weights(&self) -> Vec<&'a [f32]> {
        self.solutions.iter().map(|solution| solution.weights()).collect()
    }
}

/// What SMC found: the posterior, and the tempered posteriors about it.
pub struct Reference<'a> {
    pub replicates: Vec<&'a Replicate>,
    /// By rising β.
    rungs: Vec<Rung<'a>>,
    /// Which of them has β = 1.
    posterior: usize,
}

/// Equally weighted draws from one tempered posterior.
pub struct Rung<'a> {
    pub beta: f64,
    /// By replicate. Draws within one share ancestors, and may be copies.
    pub particles: Vec<Vec<&'a [f32]>>,
    pub losses: Vec<&'a [f64]>,
}

impl<'a> Reference<'a> {
    /// `None` without a replicate.
    pub fn of(replicates: Vec<&'a Replicate>, n: usize) -> Option<Self> {
        let betas = smc::ladder(n);
        let rung = |(rung, &beta): (usize, &f64)| {
            let (particles, losses) = replicates.iter().map(|replicate| replicate.rung(rung, betas.len())).unzip();
            Rung { beta, particles, losses }
        };
        let rungs: Vec<Rung> = betas.iter().enumerate().map(rung).collect();
        let posterior = rungs.iter().position(|rung| rung.beta == 1.0)?;
        (!replicates.is_empty()).then_some(Self { replicates, rungs, posterior })
    }

    pub fn posterior(&self) -> &Rung<'a> {
        &self.rungs[self.posterior]
    }

    pub fn rungs(&self) -> &[Rung<'a>] {
        &self.rungs
    }
}
