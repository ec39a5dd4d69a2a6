//! What a run has computed, in the form that the analyses use.

use moonbayes_core::checks::Checks;
use moonbayes_core::engine::{Engine, losses};
use moonbayes_core::model::Problem;
use moonbayes_core::model::network::squared_norm;
use moonbayes_core::posterior::Posterior;
use moonbayes_core::reference::Reference;
use moonbayes_core::sample::draws::{Dependence, Draws};
use moonbayes_core::stats::convergence::Convergence;
use moonbayes_core::stats::{mean, quantile};

use crate::cluster::ClusterSettings;
use crate::dynamics::sgd::{Sgd, SgdSettings};
use crate::dynamics::sgld::Chain;
use crate::dynamics::twins::{TwinPair, TwinSettings};
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::{Provenance, Solution};
use crate::tempering::TemperingSettings;

/// Training has done nothing if it changed both the weights and the loss by less than this share.
const UNMOVED: f64 = 0.05;

/// The settings that the analyses depend on.
#[derive(Clone, Copy)]
pub struct StudySettings<'a> {
    pub sgd: &'a SgdSettings,
    pub twins: TwinSettings,
    pub cluster: ClusterSettings,
    pub tempering: TemperingSettings,
}

/// SGLD's mean loss, and the most that the posterior could have.
#[derive(Clone, Copy)]
pub struct Overheating {
    pub loss: f64,
    pub expected: f64,
}

/// A stage that has not run is empty.
pub struct Experiment<'a> {
    pub settings: StudySettings<'a>,
    pub problem: &'a Problem,
    pub engine: &'a dyn Engine,
    pub provenance: Provenance,
    /// The solutions that did not diverge, in seed order. `sgd` holds the same networks as draws.
    pub solutions: Vec<&'a Solution>,
    pub sgd: Draws<'a>,
    pub diverged: usize,
    /// The LLCs of the first solutions, as many as `llc.seeds` asks for.
    pub llcs: Vec<&'a LlcEstimate>,
    /// The chains that did not diverge, and their draws.
    pub chains: Vec<&'a Chain>,
    pub sgld: Draws<'a>,
    pub diverged_chains: usize,
    /// Each seed that has twins, with its twins, in rising order of seed.
    pub twins: Vec<(u64, &'a TwinPair)>,
    /// The posterior, only if it can be trusted. `checks` is present even if it cannot.
    pub posterior: Option<&'a Posterior>,
    pub checks: Option<&'a Checks>,
    /// The posterior's draws at each sampled temperature.
    pub reference: Option<Reference<'a>>,
}

impl Experiment<'_> {
    pub fn training(&self) -> Sgd {
        Sgd::new(self.settings.sgd.clone(), &self.problem.prior)
    }

    /// The posterior's nβ. Without a posterior, a learned noise is taken to be the solutions' residual.
    pub fn nbeta(&self) -> f64 {
        self.posterior.map_or_else(|| self.problem.nbeta_by_residuals(&self.sgd.losses), Posterior::nbeta)
    }

    /// How many solutions have learned nothing. They predict no better than a constant, to within rounding, or training has
    /// left them where they started, with whatever fit they had there by luck.
    pub fn at_chance(&self) -> usize {
        let network = &self.problem.network;
        let chance = 0.999 * self.problem.data.train.baseline_loss();
        let (mut unmoved, at_chance): (Vec<&Solution>, Vec<&Solution>) =
            self.solutions.iter().partition(|solution| solution.loss < chance);
        unmoved.retain(|solution| solution.displacement < UNMOVED * squared_norm(solution.weights()).sqrt());
        let starts: Vec<Vec<f32>> = unmoved.iter().map(|solution| network.start(solution.seed())).collect();
        // A wide network can learn with hardly any movement.
        let is_unimproved = |(solution, start): &(&&Solution, f64)| solution.loss > (1.0 - UNMOVED) * start;
        at_chance.len() + unmoved.iter().zip(losses(self.engine, &starts)).filter(is_unimproved).count()
    }

    /// The solutions at each epoch of their paths. Their losses there are not known.
    pub fn snapshots(&self) -> Vec<(usize, Draws<'_>)> {
        if self.provenance == Provenance::Imported {
            return Vec::new();
        }
        let paths: Vec<_> = self.solutions.iter().map(|solution| solution.trajectory.path()).collect();
        let at = |(time, epoch): (usize, usize)| {
            (epoch, Draws::from_groups(Dependence::Independent, paths.iter().map(|path| (path[time], &[f64::NAN][..]))))
        };
        self.settings.sgd.path_epochs().into_iter().enumerate().map(at).collect()
    }

    pub fn posterior_draws(&self) -> Option<&Draws<'_>> {
        Some(&self.reference.as_ref()?.posterior().draws)
    }

    /// Chains whose step is too long settle, and pass every test of mixing, at a loss that the posterior does not have.
    pub fn overheating(&self) -> Option<Overheating> {
        let loss = mean(&self.sgld.losses);
        let highest = self.posterior_draws().map(|draws| quantile(&draws.losses, 0.995));
        if highest.is_some_and(|highest| loss <= highest) {
            return None;
        }
        // Chains that are still coming down from a poor start are not overheated.
        let starts: Vec<&[f32]> = self.chains.iter().map(|chain| &chain.start[..]).collect();
        let worst_start =
            losses(self.engine, &starts).into_iter().fold(self.problem.data.train.baseline_loss(), f64::max);
        let ceiling = 2.0 * worst_start;
        let has_settled =
            || highest.is_some() && Convergence::from_chains(&self.sgld.by_group(&self.sgld.losses)).rhat < 1.1;
        (loss > ceiling || has_settled()).then_some(Overheating { loss, expected: highest.unwrap_or(ceiling) })
    }
}
