//! Every number that is reported of a run, and the doubts about them.

use serde::{Deserialize, Serialize};

use super::balance::Balance;
use super::clusters::{ClusterAnalysis, Clustered};
use super::convergence::ChainDiagnostics;
use super::diffusion::Diffusion;
use super::direct::Direct;
use super::distance::Distances;
use super::free_energy::FreeEnergy;
use super::overview::{self, DataOverview, Overview};
use super::paper::Paper;
use super::predictive::Predictive;
use super::reference::Rung;
use super::scoreboard::{self, Row};
use super::soundness::Soundness;
use super::twins::{Absence, Twins};
use super::{Experiment, suspects};
use crate::cluster::Obstacle;
use crate::doubt::{Cause, Doubt};
use crate::measure::calibration::Check;

/// The solutions against the reference.
#[derive(Serialize, Deserialize)]
pub struct Comparison {
    /// Absent without solutions or without SMC, as are the distances.
    pub direct: Option<Direct>,
    pub predictive: Option<Predictive>,
    pub distances: Option<Distances>,
    pub balance: Vec<Balance>,
    /// Whether the balance is of the parameters over their σ, as it is if they have several.
    pub is_scaled: bool,
    /// With the rung that the second answer rests on covered too.
    pub soundness: Option<Soundness>,
}

impl Comparison {
    pub fn of(experiment: &Experiment, mut soundness: Option<Soundness>) -> Self {
        let (problem, own) = (experiment.problem, &experiment.sgd);
        let (balance, is_scaled) =
            (Balance::of(problem, own, experiment.posterior()), problem.prior.common_variance().is_none());
        let predictive = experiment
            .posterior()
            .map(|posterior| Predictive::of(problem, Some(own).filter(|own| !own.is_empty()), posterior));
        let (Some(reference), Some(checks), false) = (&experiment.reference, &mut soundness, own.is_empty()) else {
            return Self { direct: None, predictive, distances: None, balance, is_scaled, soundness };
        };
        let drawn = reference.draw_prior(experiment.engine, &problem.prior);
        let (prior, effective) =
            (Rung::of(0.0, &drawn), ChainDiagnostics::of(problem, own).map_or(own.len(), |chains| chains.effective()));
        let (mut direct, matched) = Direct::of(problem, own, effective, reference, &prior);
        checks.cover(problem, reference, direct.source());
        direct.withdraw(|used| checks.failure(|nbeta| nbeta == used).is_some());
        Self {
            direct: Some(direct),
            predictive,
            distances: Some(Distances::of(
                problem,
                own,
                &experiment.snapshots(),
                reference,
                &prior.draws,
                matched.as_ref(),
            )),
            balance,
            is_scaled,
            soundness,
        }
    }
}

/// All that does not depend on the settings under `tempering`. It costs the most, so it is kept while ξ and the rule
/// change.
#[derive(Serialize, Deserialize)]
pub struct Analysis {
    pub comparison: Comparison,
    pub clusters: Result<ClusterAnalysis, Obstacle>,
    pub twins: Twins,
    pub diffusion: Option<Diffusion>,
}

impl Analysis {
    /// `checks` sets each cluster's LLC against HMC, and is empty if that was not done.
    pub fn of(
        experiment: &Experiment,
        comparison: Comparison,
        clustered: &Result<Clustered, Obstacle>,
        checks: Vec<Check>,
    ) -> Self {
        let clusters = clustered.as_ref().map(|clustered| ClusterAnalysis::of(clustered, checks)).map_err(|why| *why);
        let clustered = clustered.as_ref().ok();
        Self {
            comparison,
            clusters,
            twins: Twins::of(experiment, clustered),
            diffusion: clustered.and_then(Diffusion::of),
        }
    }
}

/// summary.json, the report and the terminal are all made from this.
pub struct Summary {
    pub data: DataOverview,
    pub overview: Overview,
    /// The checks of SMC, if it has run.
    pub soundness: Option<Soundness>,
    pub free_energy: Option<FreeEnergy>,
    /// Nearest first; empty unless the run has been asked to judge.
    pub scoreboard: Vec<Row>,
    /// Absent until there is a comparison that is up to date.
    pub analysis: Option<Analysis>,
    /// The paper's comparison, if there are clusters to compare.
    pub paper: Option<Paper>,
    /// Those of the stages first, and then those of the comparison.
    pub doubts: Vec<Doubt>,
}

impl Summary {
    /// `engine` is that of the solutions, if there are any.
    pub fn of(
        experiment: &Experiment,
        engine: Option<String>,
        soundness: Option<Soundness>,
        findings: Option<(Analysis, Option<Paper>)>,
        rows: Vec<Row>,
    ) -> Self {
        let (overview, (analysis, paper)) = (Overview::of(experiment, engine), findings.unzip());
        let (mut doubts, paper) = (overview.doubts(experiment), paper.flatten());
        let soundness = analysis.as_ref().map_or(soundness, |analysis| analysis.comparison.soundness.clone());
        doubts.splice(..0, soundness.iter().find_map(|checks| checks.doubt(|_| true)));
        let is_sound =
            soundness.as_ref().is_some_and(|checks| checks.failure(|nbeta| nbeta == overview.nbeta).is_none());
        let scoreboard = scoreboard::ranked(rows, is_sound);
        doubts.extend(scoreboard.iter().flat_map(|row| row.doubts(experiment.problem)));
        let free_energy = experiment.reference.as_ref().map(|reference| FreeEnergy::of(experiment.problem, reference));
        doubts.extend(free_energy.iter().flat_map(FreeEnergy::doubts));
        if let Some(Analysis { comparison, clusters, twins, diffusion }) = &analysis {
            doubts.extend(overview::omissions(experiment));
            doubts.extend(
                (overview.sgd.is_some() && matches!(twins.reshuffled, Err(Absence::NotRun)))
                    .then_some(Doubt::TwinsMissing),
            );
            doubts.extend(comparison.balance.iter().find_map(Balance::doubt));
            match (clusters, &paper) {
                (Ok(clusters), Some(paper)) => doubts.extend(paper.doubts(clusters, experiment)),
                (Err(why), _) if overview.sgd.is_some() => doubts.push(Doubt::NoClusters(
                    *why,
                    suspects::cause(experiment.settings, experiment.provenance, Cause::Rate),
                )),
                _ => (),
            }
            doubts.extend(diffusion.iter().flat_map(|diffusion| diffusion.doubts(&experiment.settings.sgd)));
        }
        Self { data: experiment.problem.into(), overview, free_energy, scoreboard, soundness, analysis, paper, doubts }
    }

    /// How many seeds did not diverge.
    pub fn solutions(&self) -> usize {
        self.overview.sgd.as_ref().map_or(0, |sgd| sgd.seeds - sgd.diverged)
    }

    pub fn comparison(&self) -> Option<&Comparison> {
        Some(&self.analysis.as_ref()?.comparison)
    }

    pub fn direct(&self) -> Option<&Direct> {
        self.comparison()?.direct.as_ref()
    }

    pub fn distances(&self) -> Option<&Distances> {
        self.comparison()?.distances.as_ref()
    }

    pub fn is_unsound(&self) -> bool {
        self.soundness.as_ref().is_some_and(|checks| !checks.is_sound())
    }

    pub fn twins(&self) -> Option<&Twins> {
        Some(&self.analysis.as_ref()?.twins)
    }

    pub fn diffusion(&self) -> Option<&Diffusion> {
        self.analysis.as_ref()?.diffusion.as_ref()
    }

    /// The clusters and what the paper's comparison makes of them.
    pub fn clustered(&self) -> Option<(&ClusterAnalysis, &Paper)> {
        self.analysis.as_ref()?.clusters.as_ref().ok().zip(self.paper.as_ref())
    }
}
