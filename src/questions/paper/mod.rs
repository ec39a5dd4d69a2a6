//! The paper's question: do SGD's cluster masses, once tempered, match the posterior's? And should we believe it?

pub mod assessment;
pub mod audit;
mod doubts;
pub mod explorer;
pub mod holdout;
pub mod ladder;
pub mod masses;
#[cfg(test)]
mod tests;
pub mod verdict;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Experiment;
use super::clusters::posterior::Posterior;
use super::clusters::{self, ClusterAnalysis};
use crate::cluster;
use crate::measure::calibration::Check;
use crate::measure::solution::Provenance;
use crate::stats::{Interval, RESAMPLES};
use crate::tempering::{Candidate, Choice, Population, Spectral, TemperingSettings};
use crate::text::name_of;
use assessment::{Assessment, Divergence, XiScan};
use audit::Audit;
use explorer::Explorer;
use ladder::Ladder;
use masses::Masses;

/// Lists are in cluster order. The names of the fields, but for the last, are keys of summary.json and so are public.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Paper {
    pub clusters: Vec<ClusterRow>,
    pub masses: Masses<Vec<f64>>,
    pub log_masses: Masses<Vec<f64>>,
    pub mass_intervals: Masses<Vec<Interval>>,
    /// By posterior.
    pub coverage: BTreeMap<String, f64>,
    pub xi: XiScan,
    /// The headline posterior's rows come first: `smc` if it has run.
    pub divergences: Vec<Divergence>,
    pub tempered_posterior: Option<Ladder>,
    pub audit: Audit,
    /// The reading of Eq. 13 that all the above follows.
    pub spectral: Spectral,
    /// Absent without both the LLC and α.
    pub other_reading: Option<OtherSpectral>,
    pub explorer: Vec<Explorer>,
}

/// Fig. 3 and Table 2 under the reading that was not chosen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherSpectral {
    pub spectral: Spectral,
    pub d_s: Vec<f64>,
    pub d_walk: Vec<f64>,
    pub xi: XiScan,
    /// In the order of the chosen reading's.
    pub divergences: Vec<Divergence>,
}

impl OtherSpectral {
    fn other(experiment: &Experiment, grouped: &ClusterAnalysis) -> Option<Self> {
        let spectral = if experiment.settings.tempering.spectral == Spectral::Shared {
            Spectral::Cluster
        } else {
            Spectral::Shared
        };
        let known = experiment.provenance == Provenance::Trained && !experiment.llcs.is_empty();
        let seeds = known.then(|| SgdMasses::new(experiment, grouped, spectral))?;
        let (d_s, d_walk) = seeds.cluster_rows().iter().map(|row| (row.d_s, row.d_walk)).unzip();
        Some(Self {
            spectral,
            d_s,
            d_walk,
            xi: seeds.assessment.xi(),
            divergences: seeds.divergences(seeds.tempered().as_ref()),
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterRow {
    pub name: String,
    pub count: usize,
    pub loss: f64,
    pub loss_interval: Interval,
    pub alpha: f64,
    pub alpha_interval: Interval,
    pub llc: f64,
    pub llc_interval: Interval,
    /// A few members' LLC against HMC.
    pub llc_check: Option<Check>,
    /// The spectral dimension: 2λα, or the one that is shared.
    pub d_s: f64,
    /// The walk dimension, 2λ/d_s.
    pub d_walk: f64,
    /// At the ξ that was used.
    pub log_d_xi: f64,
}

/// The seeds and what tempering makes of them: the start of every part of the comparison.
struct SgdMasses<'a> {
    grouped: &'a ClusterAnalysis,
    settings: TemperingSettings,
    population: Population,
    /// Those for fitting and those for scoring, if every cluster is in both.
    halves: Option<[Population; 2]>,
    assessment: Assessment,
}

/// The chosen rung, and SGD's distances from it.
struct ChosenRung<'a> {
    ladder: Ladder,
    posterior: &'a Posterior,
    /// The seeds that the distances are of, and their ξ.
    scored_on: &'a Population,
    xi: f64,
    divergences: Vec<Divergence>,
}

impl Paper {
    pub fn of(experiment: &Experiment, grouped: &ClusterAnalysis) -> Self {
        let seeds = SgdMasses::new(experiment, grouped, experiment.settings.tempering.spectral);
        let (sgld, tempered) = (grouped.sgld.as_ref().map(|(sgld, _)| sgld), seeds.tempered());
        let posteriors = [grouped.smc.as_ref(), sgld, tempered.as_ref().map(|tempered| tempered.posterior)];
        let estimates = Masses::of(&seeds.assessment, posteriors);
        let divergences = seeds.divergences(tempered.as_ref());
        let posteriors: Vec<&Posterior> = posteriors.into_iter().flatten().collect();
        let xi = seeds.assessment.xi();
        let explore =
            |posterior: &&Posterior| match tempered.as_ref().filter(|rung| rung.posterior.kind == posterior.kind) {
                Some(rung) => Explorer::of(rung.scored_on, rung.xi, posterior),
                None => Explorer::of(&seeds.population, xi.used, posterior),
            };
        Self {
            clusters: seeds.cluster_rows(),
            masses: estimates.map(|estimate| estimate.masses.clone()),
            log_masses: estimates.map(|estimate| estimate.log_masses.clone()),
            mass_intervals: estimates.map(|estimate| estimate.intervals.clone()),
            coverage: posteriors.iter().map(|posterior| (name_of(posterior.kind), posterior.coverage())).collect(),
            audit: Audit::of(&seeds, experiment, &xi, &divergences),
            explorer: posteriors.iter().map(explore).collect(),
            tempered_posterior: tempered.map(|tempered| tempered.ladder.agreeing_with(&divergences)),
            spectral: seeds.population.spectral,
            other_reading: OtherSpectral::other(experiment, grouped),
            xi,
            divergences,
        }
    }

    /// A row of Table 2 against the headline posterior.
    pub fn headline(&self, candidate: Candidate) -> Option<&Divergence> {
        Divergence::first(&self.divergences, candidate)
    }

    /// The mean over seeds of a quantity that is known by cluster.
    pub fn pooled(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.masses.sgd.iter().enumerate().map(|(cluster, share)| share * value(cluster)).sum()
    }
}

impl<'a> SgdMasses<'a> {
    fn new(experiment: &Experiment, grouped: &'a ClusterAnalysis, spectral: Spectral) -> Self {
        let (settings, population) = (
            experiment.settings.tempering,
            Population { spectral, ..clusters::population(experiment, &grouped.labels) },
        );
        let assessment = Assessment::of(&population, settings.xi, RESAMPLES);
        Self { grouped, settings, halves: holdout::halves(&population), population, assessment }
    }

    /// Table 2.
    fn divergences(&self, tempered: Option<&ChosenRung>) -> Vec<Divergence> {
        let posteriors = self.grouped.smc.iter().chain(self.grouped.sgld.iter().map(|(sgld, _)| sgld));
        let at_n = posteriors.flat_map(|posterior| self.assessment.divergences(posterior));
        at_n.chain(tempered.iter().flat_map(|rung| rung.divergences.clone())).collect()
    }

    fn cluster_rows(&self) -> Vec<ClusterRow> {
        let (profile, log_d) = (self.assessment.profile(), self.assessment.log_d());
        let losses = self.population.by_cluster(|member| member.loss);
        let row = |(c, &(llc, llc_interval)): (usize, &(f64, Interval))| ClusterRow {
            name: cluster::name(c),
            count: losses[c].len(),
            loss: profile.losses[c],
            loss_interval: Interval::of_mean(&losses[c]),
            alpha: profile.alphas[c],
            alpha_interval: self.assessment.alpha_interval(c),
            llc,
            llc_interval,
            llc_check: self.grouped.llc_checks.get(c).copied(),
            d_s: profile.spectral_dimension.unwrap_or(2.0 * llc * profile.alphas[c]),
            d_walk: profile.walks[c],
            log_d_xi: log_d[c],
        };
        self.grouped.llcs.iter().enumerate().map(row).collect()
    }

    /// Chooses a rung. A fitted one is scored only on the seeds that the fit did not see.
    fn tempered(&self) -> Option<ChosenRung<'_>> {
        let rungs = Some(&self.grouped.rungs).filter(|rungs| !rungs.is_empty())?;
        let split = if self.settings.beta == Choice::Fit { Some(self.halves.as_ref()?) } else { None };
        let fitting = split.map_or(&self.population, |[fitting, _]| fitting);
        let ladder = Ladder::of(rungs, self.settings.beta, &self.population, fitting);
        let posterior = &rungs[ladder.rung].1;
        let held_out = split.map(|[_, scoring]| Assessment::of(scoring, self.settings.xi, RESAMPLES));
        let (scored_on, assessment) =
            (split.map_or(&self.population, |[_, scoring]| scoring), held_out.as_ref().unwrap_or(&self.assessment));
        Some(ChosenRung {
            ladder,
            posterior,
            scored_on,
            xi: assessment.used(),
            divergences: assessment.divergences(posterior),
        })
    }
}
