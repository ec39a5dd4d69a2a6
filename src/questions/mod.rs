//! A module for each question that is put to a run. Each goes from samples to numbers, and has no words.

pub mod balance;
pub mod clusters;
pub mod diffusion;
pub mod direct;
mod evidence;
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
use clusters::{Census, Clustered};
use diffusion::Diffusion;
use direct::Direct;
pub use evidence::{Evidence, Reference};
use paper::Paper;
use predictive::Predictive;
use twins::{Absence, Twins};

/// Raised whenever a change alters a finding or its type, so that cached ones are made again.
pub const REVISION: u32 = 2;

/// The answers to every question that does not depend on the settings under `tempering`. They cost the most, so they
/// are kept while ξ and the rule change.
#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub direct: Option<Direct>,
    pub balance: Vec<Balance>,
    pub predictive: Option<Predictive>,
    pub clusters: Result<Census, Obstacle>,
    pub twins: Twins,
    pub diffusion: Option<Diffusion>,
}

/// The part of a survey that needs no clusters. It is timed by itself.
type Answers = (Option<Direct>, Vec<Balance>, Option<Predictive>);

impl Survey {
    /// [`Self::of`] ticks this many times.
    pub const TICKS: u64 = 2;

    pub fn answers(evidence: &Evidence) -> Answers {
        (Direct::of(evidence), Balance::of(evidence), Predictive::of(evidence))
    }

    /// `checks` sets each cluster's LLC against HMC, and is empty if that was not done.
    pub fn of(
        evidence: &Evidence,
        (direct, balance, predictive): Answers,
        clustered: &Result<Clustered, Obstacle>,
        checks: Vec<Check>,
        tick: Tick,
    ) -> Self {
        let clusters = clustered.as_ref().map(|clustered| Census::of(clustered, checks)).map_err(|obstacle| *obstacle);
        tick(1);
        let clustered = clustered.as_ref().ok();
        let (twins, diffusion) = (Twins::of(evidence, clustered), clustered.and_then(Diffusion::of));
        Self { direct, balance, predictive, clusters, twins, diffusion }
    }
}

/// All that a comparison finds.
pub struct Findings {
    pub survey: Survey,
    /// The paper's comparison, if there are clusters to compare.
    pub paper: Option<Paper>,
}

impl Findings {
    /// The clusters and what the paper's comparison makes of them.
    pub fn clustered(&self) -> Option<(&Census, &Paper)> {
        self.survey.clusters.as_ref().ok().zip(self.paper.as_ref())
    }

    pub fn doubts(&self, evidence: &Evidence) -> Vec<Doubt> {
        let mut doubts = overview::omissions(evidence);
        doubts.extend(matches!(self.survey.twins.reshuffled, Err(Absence::NotRun)).then_some(Doubt::TwinsMissing));
        doubts.extend(self.survey.balance.iter().find_map(Balance::doubt));
        doubts.extend(self.survey.clusters.as_ref().err().copied().map(Doubt::NoClusters));
        doubts.extend(self.clustered().into_iter().flat_map(|(census, paper)| paper.doubts(census, evidence)));
        doubts.extend(self.survey.diffusion.iter().flat_map(|diffusion| diffusion.doubts(&evidence.settings.sgd)));
        doubts
    }
}
