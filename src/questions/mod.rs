//! A module for each question that is put to a run. Each goes from samples to numbers, and has no words.

pub mod balance;
pub mod clusters;
pub mod diffusion;
pub mod direct;
mod experiment;
pub mod history;
pub mod overview;
pub mod paper;
pub mod predictive;
pub mod spaces;
pub mod sweep;
pub mod twins;

use serde::{Deserialize, Serialize};

use crate::cluster::Obstacle;
use crate::doubt::Doubt;
use crate::dynamics::Tick;
use crate::measure::calibration::Check;
use balance::Balance;
use clusters::{ClusterAnalysis, Clustered};
use diffusion::Diffusion;
use direct::Direct;
pub use experiment::{Experiment, Reference};
use paper::Paper;
use predictive::Predictive;
use twins::{Absence, Twins};

/// Raised whenever a change alters a finding or its type, so that cached ones are made again.
pub const REVISION: u32 = 2;

/// The answers to every question that does not depend on the settings under `tempering`. They cost the most, so they
/// are kept while ξ and the rule change.
#[derive(Serialize, Deserialize)]
pub struct Analysis {
    pub direct: Option<Direct>,
    pub balance: Vec<Balance>,
    pub predictive: Option<Predictive>,
    pub clusters: Result<ClusterAnalysis, Obstacle>,
    pub twins: Twins,
    pub diffusion: Option<Diffusion>,
}

/// The part of a analysis that needs no clusters. It is timed by itself.
type Answers = (Option<Direct>, Vec<Balance>, Option<Predictive>);

impl Analysis {
    /// [`Self::of`] ticks this many times.
    pub const TICKS: u64 = 2;

    pub fn answers(experiment: &Experiment) -> Answers {
        (Direct::of(experiment), Balance::of(experiment), Predictive::of(experiment))
    }

    /// `checks` sets each cluster's LLC against HMC, and is empty if that was not done.
    pub fn of(
        experiment: &Experiment,
        (direct, balance, predictive): Answers,
        clustered: &Result<Clustered, Obstacle>,
        checks: Vec<Check>,
        tick: Tick,
    ) -> Self {
        let clusters =
            clustered.as_ref().map(|clustered| ClusterAnalysis::of(clustered, checks)).map_err(|obstacle| *obstacle);
        tick(1);
        let clustered = clustered.as_ref().ok();
        let (twins, diffusion) = (Twins::of(experiment, clustered), clustered.and_then(Diffusion::of));
        Self { direct, balance, predictive, clusters, twins, diffusion }
    }
}

/// All that a comparison finds.
pub struct Findings {
    pub analysis: Analysis,
    /// The paper's comparison, if there are clusters to compare.
    pub paper: Option<Paper>,
}

impl Findings {
    /// The clusters and what the paper's comparison makes of them.
    pub fn clustered(&self) -> Option<(&ClusterAnalysis, &Paper)> {
        self.analysis.clusters.as_ref().ok().zip(self.paper.as_ref())
    }

    pub fn doubts(&self, experiment: &Experiment) -> Vec<Doubt> {
        let mut doubts = overview::omissions(experiment);
        doubts.extend(matches!(self.analysis.twins.reshuffled, Err(Absence::NotRun)).then_some(Doubt::TwinsMissing));
        doubts.extend(self.analysis.balance.iter().find_map(Balance::doubt));
        doubts.extend(self.analysis.clusters.as_ref().err().copied().map(Doubt::NoClusters));
        doubts.extend(self.clustered().into_iter().flat_map(|(grouped, paper)| paper.doubts(grouped, experiment)));
        doubts.extend(self.analysis.diffusion.iter().flat_map(|diffusion| diffusion.doubts(&experiment.settings.sgd)));
        doubts
    }
}
