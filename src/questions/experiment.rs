//! What a run has computed, as the questions see it.

use crate::dynamics::sgld::Chain;
use crate::dynamics::smc::{self, Particles, Replicate};
use crate::dynamics::twins::Pair;
use crate::engine::Engine;
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::{Provenance, Solution};
use crate::model::data::Data;
use crate::model::network::Network;
use crate::random::Key;
use crate::settings::Settings;

/// A stage that has not run is empty.
pub struct Experiment<'a> {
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
    /// By rising seed.
    pub twins: Vec<(u64, &'a Pair)>,
    pub reference: Option<Reference<'a>>,
}

impl<'a> Experiment<'a> {
    /// The number of training points.
    pub fn n(&self) -> usize {
        self.data.train.len()
    }

    pub fn losses(&self) -> Vec<f64> {
        self.solutions.iter().map(|solution| solution.loss).collect()
    }

    /// How many solutions predict no better than the classes' shares alone, to within rounding.
    pub fn at_chance(&self) -> usize {
        let chance = 0.999 * self.data.train.entropy();
        self.solutions.iter().filter(|solution| solution.loss >= chance).count()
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
    pub nbeta: f64,
    /// By replicate. Draws within one share ancestors, and may be copies.
    pub particles: Vec<Vec<&'a [f32]>>,
    pub losses: Vec<Vec<f64>>,
}

impl Rung<'_> {
    /// Draws at an nβ nearby: each replicate's are resampled with the weights exp(−Δ(nβ)·L).
    pub fn reweighted(&self, nbeta: f64) -> Self {
        let mut stream = Key::new("reweighted").stream();
        let of_replicate = |(particles, losses): (&Vec<_>, &Vec<f64>)| {
            let chosen = smc::resample(losses.iter().map(|loss| (self.nbeta - nbeta) * loss).collect(), &mut stream);
            chosen.into_iter().map(|one| (particles[one], losses[one])).unzip()
        };
        let (particles, losses) = self.particles.iter().zip(&self.losses).map(of_replicate).unzip();
        Self { nbeta, particles, losses }
    }
}

impl<'a> Reference<'a> {
    /// `None` without a replicate. `colder` has each nβ past the posterior's, with each replicate's particles there.
    pub fn of(replicates: Vec<&'a Replicate>, colder: &'a [(f64, Vec<Particles>)], n: usize) -> Option<Self> {
        let betas = smc::ladder(n);
        let rung = |(rung, &beta): (usize, &f64)| {
            let (particles, losses) = replicates
                .iter()
                .map(|replicate| replicate.rung(rung, betas.len()))
                .map(|(draws, losses)| (draws, losses.to_vec()))
                .unzip();
            Rung { nbeta: beta * n as f64, particles, losses }
        };
        let cold = |(nbeta, clouds): &'a (f64, Vec<Particles>)| {
            let (particles, losses) =
                clouds.iter().map(|cloud| (cloud.draws().collect(), cloud.losses.clone())).unzip();
            Rung { nbeta: *nbeta, particles, losses }
        };
        let rungs: Vec<Rung> = betas.iter().enumerate().map(rung).chain(colder.iter().map(cold)).collect();
        let posterior = rungs.iter().position(|rung| rung.nbeta == n as f64)?;
        (!replicates.is_empty()).then_some(Self { replicates, rungs, posterior })
    }

    pub fn posterior(&self) -> &Rung<'a> {
        &self.rungs[self.posterior]
    }

    pub fn rungs(&self) -> &[Rung<'a>] {
        &self.rungs
    }
}
