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

use super::Evidence;
use super::clusters::posterior::Posterior;
use super::clusters::{self, Census};
use crate::cluster;
use crate::measure::calibration::Check;
use crate::stats::{Interval, RESAMPLES};
use crate::tempering::{Candidate, Choice, Population, TemperingSettings};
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
    pub explorer: Explorer,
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
    /// The spectral dimension, 2λα.
    pub d_s: f64,
    /// The walk dimension, 1/α.
    pub d_walk: f64,
    /// At the ξ that was used.
    pub log_d_xi: f64,
}

/// The seeds and what tempering makes of them: the start of every part of the comparison.
struct Seeds<'a> {
    census: &'a Census,
    settings: TemperingSettings,
    population: Population,
    /// Those for fitting and those for scoring, if every cluster is in both.
    halves: Option<[Population; 2]>,
    assessment: Assessment,
}

/// The chosen rung, and SGD's distances from it.
struct Tempered<'a> {
    ladder: Ladder,
    posterior: &'a Posterior,
    divergences: Vec<Divergence>,
}

impl Paper {
    pub fn of(evidence: &Evidence, census: &Census) -> Self {
        let seeds = Seeds::new(evidence, census);
        let (sgld, tempered) = (census.sgld.as_ref().map(|(sgld, _)| sgld), seeds.tempered());
        let posteriors = [census.smc.as_ref(), sgld, tempered.as_ref().map(|tempered| tempered.posterior)];
        let estimates = Masses::of(&seeds.assessment, posteriors);
        let at_n = census.smc.iter().chain(sgld).flat_map(|posterior| seeds.assessment.divergences(posterior));
        let divergences: Vec<Divergence> =
            at_n.chain(tempered.iter().flat_map(|rung| rung.divergences.clone())).collect();
        let posteriors: Vec<&Posterior> = posteriors.into_iter().flatten().collect();
        let xi = seeds.assessment.xi();
        Self {
            clusters: seeds.cluster_rows(),
            masses: estimates.map(|estimate| estimate.masses.clone()),
            log_masses: estimates.map(|estimate| estimate.log_masses.clone()),
            mass_intervals: estimates.map(|estimate| estimate.intervals.clone()),
            coverage: posteriors.iter().map(|posterior| (name_of(posterior.kind), posterior.coverage())).collect(),
            audit: Audit::of(&seeds, evidence, &xi, &divergences),
            explorer: Explorer::of(&seeds.population, seeds.assessment.profile(), xi.used, &posteriors),
            tempered_posterior: tempered.map(|tempered| tempered.ladder),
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

impl<'a> Seeds<'a> {
    fn new(evidence: &Evidence, census: &'a Census) -> Self {
        let (settings, population) = (evidence.settings.tempering, clusters::population(evidence, &census.labels));
        let assessment = Assessment::of(&population, settings.xi, RESAMPLES);
        Self { census, settings, halves: holdout::halves(&population), population, assessment }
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
            llc_check: self.census.llc_checks.get(c).copied(),
            d_s: 2.0 * llc * profile.alphas[c],
            d_walk: 1.0 / profile.alphas[c],
            log_d_xi: log_d[c],
        };
        self.census.llcs.iter().enumerate().map(row).collect()
    }

    /// Chooses a rung. A fitted one is scored only on the seeds that the fit did not see.
    fn tempered(&self) -> Option<Tempered<'a>> {
        let rungs = Some(&self.census.rungs).filter(|rungs| !rungs.is_empty())?;
        let split = if self.settings.beta == Choice::Fit { Some(self.halves.as_ref()?) } else { None };
        let fitting = split.map_or(&self.population, |[fitting, _]| fitting);
        let ladder = Ladder::of(rungs, self.settings.beta, &self.population, fitting);
        let posterior = &rungs[ladder.rung].1;
        let held_out = split.map(|[_, scoring]| Assessment::of(scoring, self.settings.xi, RESAMPLES));
        let divergences = held_out.as_ref().unwrap_or(&self.assessment).divergences(posterior);
        Some(Tempered { ladder, posterior, divergences })
    }
}
