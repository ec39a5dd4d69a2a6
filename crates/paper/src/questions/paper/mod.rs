//! The paper's question: do SGD's cluster masses, once tempered, match the posterior's? And should we believe it?

pub mod assessment;
pub mod audit;
pub mod explorer;
pub mod holdout;
pub mod ladder;
pub mod masses;
#[cfg(test)]
mod tests;
pub mod verdict;

use std::collections::BTreeMap;

use moonbayes_core::stats::{Estimate, Interval, RESAMPLES};
use serde::{Deserialize, Serialize};

use super::Experiment;
use super::clusters::posterior::{PosteriorKind, PosteriorMasses};
use super::clusters::{self, ClusterAnalysis};
use crate::cluster;
use crate::measure::calibration::LlcCheck;
use crate::measure::solution::Provenance;
use crate::tempering::{Beta, Candidate, Population, Spectral, TemperingSettings};
use assessment::{Assessment, Divergence, XiScan};
use audit::Audit;
use explorer::Explorer;
use holdout::Halves;
use ladder::Ladder;
use masses::Masses;

/// Lists are in cluster order. The names of the fields, but for the last, are keys of summary.json and so are public.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Paper {
    pub clusters: Vec<ClusterRow>,
    #[serde(rename = "masses,mass_intervals")]
    pub masses: Masses<Vec<Estimate>>,
    pub log_masses: Masses<Vec<f64>>,
    /// By posterior.
    pub coverage: BTreeMap<PosteriorKind, f64>,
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
        Some(Self { spectral, d_s, d_walk, xi: seeds.assessment.xi(), divergences: seeds.table().0 })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterRow {
    pub name: String,
    pub count: usize,
    pub loss: Estimate,
    pub alpha: Estimate,
    pub llc: Estimate,
    /// A few members' LLC against HMC.
    pub llc_check: Option<LlcCheck>,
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
    halves: Option<Halves>,
    assessment: Assessment,
}

/// The tempered posterior, and SGD's distances from it.
struct ChosenPosterior<'a> {
    ladder: Ladder,
    posterior: &'a PosteriorMasses,
    /// The seeds that the distances are of, and their ξ.
    scored_on: &'a Population,
    xi: f64,
    divergences: Vec<Divergence>,
}

impl Paper {
    pub fn of(experiment: &Experiment, grouped: &ClusterAnalysis) -> Self {
        let seeds = SgdMasses::new(experiment, grouped, experiment.settings.tempering.spectral);
        let (divergences, tempered) = seeds.table();
        let sgld = grouped.sgld.as_ref().map(|(sgld, _)| sgld);
        let posteriors = [grouped.smc.as_ref(), sgld, tempered.as_ref().map(|tempered| tempered.posterior)];
        let estimates = Masses::of(&seeds.assessment, posteriors);
        let posteriors: Vec<&PosteriorMasses> = posteriors.into_iter().flatten().collect();
        let xi = seeds.assessment.xi();
        let explore =
            |posterior: &&PosteriorMasses| match tempered.as_ref().filter(|rung| rung.posterior.kind == posterior.kind)
            {
                Some(rung) => Explorer::of(rung.scored_on, rung.xi, posterior),
                None => Explorer::of(&seeds.population, xi.used, posterior),
            };
        let mut audit = Audit::of(&seeds, experiment, &xi, &divergences);
        if let Some(failure) =
            experiment.checks.filter(|_| experiment.posterior.is_none()).and_then(|checks| checks.failure())
        {
            audit.verdict.withdraw(failure);
        }
        Self {
            clusters: seeds.cluster_rows(),
            masses: estimates.map(|estimate| estimate.masses.clone()),
            log_masses: estimates.map(|estimate| estimate.log_masses.clone()),
            coverage: posteriors.iter().map(|posterior| (posterior.kind, posterior.coverage().value)).collect(),
            audit,
            explorer: posteriors.iter().map(explore).collect(),
            tempered_posterior: tempered.map(|tempered| tempered.ladder),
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

    pub fn divergence(&self, posterior: PosteriorKind, candidate: Candidate) -> Option<&Divergence> {
        self.divergences.iter().find(|row| row.posterior == posterior && row.candidate == candidate)
    }

    /// The mean over seeds of a quantity that is known by cluster.
    pub fn pooled(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.masses.sgd.iter().enumerate().map(|(cluster, share)| share.value * value(cluster)).sum()
    }
}

impl<'a> SgdMasses<'a> {
    fn new(experiment: &Experiment, grouped: &'a ClusterAnalysis, spectral: Spectral) -> Self {
        let (settings, population) = (
            experiment.settings.tempering,
            Population { spectral, ..clusters::population(experiment, &grouped.labels) },
        );
        let assessment = Assessment::of(&population, settings.xi, RESAMPLES);
        Self { grouped, settings, halves: Halves::of(&population), population, assessment }
    }

    /// Table 2, and the tempered posterior that its last rows are against.
    fn table(&self) -> (Vec<Divergence>, Option<ChosenPosterior<'_>>) {
        let posteriors = self.grouped.smc.iter().chain(self.grouped.sgld.iter().map(|(sgld, _)| sgld));
        let mut rows: Vec<Divergence> =
            posteriors.flat_map(|posterior| self.assessment.divergences(posterior)).collect();
        let tempered = Divergence::first(&rows, Candidate::Sgd).and_then(|untempered| self.tempered(untempered.kl));
        rows.extend(tempered.iter().flat_map(|rung| rung.divergences.clone()));
        (rows, tempered)
    }

    fn cluster_rows(&self) -> Vec<ClusterRow> {
        let (profile, log_d) = (self.assessment.profile(), self.assessment.log_d());
        let losses = self.population.by_cluster(|member| member.loss);
        let row = |(c, &llc): (usize, &Estimate)| ClusterRow {
            name: cluster::name(c),
            count: losses[c].len(),
            loss: Estimate::new(profile.losses[c], Interval::of_mean(&losses[c])),
            alpha: self.assessment.alpha(c),
            llc,
            llc_check: self.grouped.llc_checks.get(&c).copied(),
            d_s: profile.spectral_dimension.unwrap_or(2.0 * llc.value * profile.alphas[c]),
            d_walk: profile.walks[c],
            log_d_xi: log_d[c],
        };
        self.grouped.llcs.iter().enumerate().map(row).collect()
    }

    /// Chooses the tempered posterior. A fitted one is scored only on the seeds that the fit did not see.
    fn tempered(&self, kl_at_posterior: Estimate) -> Option<ChosenPosterior<'_>> {
        let rungs = &self.grouped.rungs;
        if rungs.is_empty() {
            return None;
        }
        let halves = if self.settings.beta == Beta::Fit { Some(self.halves.as_ref()?) } else { None };
        let fitting = halves.map_or(&self.population, |halves| &halves.fitting);
        let scored_on = halves.map_or(&self.population, |halves| &halves.scoring);
        let ladder = Ladder::of(rungs, self.settings.beta, &self.population, fitting, kl_at_posterior);
        let ladder = match self.settings.beta {
            Beta::Matched => ladder.at_the_match(self.grouped.matched.as_ref()?.0, self.population.n),
            Beta::Fit | Beta::Fixed(_) => ladder,
        };
        let posterior = ladder.chosen(self.grouped);
        let held_out = halves.map(|_| Assessment::of(scored_on, self.settings.xi, RESAMPLES));
        let assessment = held_out.as_ref().unwrap_or(&self.assessment);
        Some(ChosenPosterior {
            ladder,
            posterior,
            scored_on,
            xi: assessment.used(),
            divergences: assessment.divergences(posterior),
        })
    }
}
