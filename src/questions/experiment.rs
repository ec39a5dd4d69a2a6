//! What a run has computed, as the questions see it.

use super::reference::Reference;
use crate::dynamics::sgd::Sgd;
use crate::dynamics::sgld::Chain;
use crate::dynamics::twins::Pair;
use crate::engine::Engine;
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::{Provenance, Solution};
use crate::model::Problem;
use crate::model::draws::{Dependence, Draws};
use crate::settings::Settings;

/// A stage that has not run is empty.
pub struct Experiment<'a> {
    pub settings: &'a Settings,
    pub problem: &'a Problem,
    pub engine: &'a dyn Engine,
    pub provenance: Provenance,
    /// Those that did not diverge, in seed order, and the same as draws.
    pub solutions: Vec<&'a Solution>,
    pub sgd: Draws<'a>,
    pub diverged: usize,
    /// Whether an earlier release changed the imported networks to fit the run's model.
    pub is_other_model: bool,
    /// One for each solution.
    pub llcs: Vec<&'a LlcEstimate>,
    /// The chains that did not diverge, and their draws.
    pub chains: Vec<&'a Chain>,
    pub sgld: Draws<'a>,
    pub diverged_chains: usize,
    /// By rising seed.
    pub twins: Vec<(u64, &'a Pair)>,
    pub reference: Option<Reference<'a>>,
}

impl Experiment<'_> {
    pub fn training(&self) -> Sgd {
        Sgd::new(self.settings.sgd.clone(), &self.problem.prior)
    }

    /// How many solutions predict no better than a constant, to within rounding.
    pub fn at_chance(&self) -> usize {
        let chance = 0.999 * self.problem.data.train.chance_loss();
        self.sgd.losses.iter().filter(|&&loss| loss >= chance).count()
    }

    /// The solutions at each epoch of their paths. Their losses there are not known.
    pub fn snapshots(&self) -> Vec<(usize, Draws<'_>)> {
        let paths: Vec<_> = self.solutions.iter().map(|solution| solution.trajectory.path()).collect();
        let at = |(time, epoch): (usize, usize)| {
            (epoch, Draws::of(Dependence::Independent, paths.iter().map(|path| (path[time], &[f64::NAN][..]))))
        };
        self.settings
            .sgd
            .path_epochs()
            .into_iter()
            .filter(|_| self.provenance == Provenance::Trained)
            .enumerate()
            .map(at)
            .collect()
    }

    /// The posterior's draws.
    pub fn posterior(&self) -> Option<&Draws<'_>> {
        Some(&self.reference.as_ref()?.posterior().draws)
    }
}
