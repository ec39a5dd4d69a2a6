//! The paper's question: do SGD's cluster masses, once tempered, match the posterior's? And should we believe it?

pub mod audit;
pub mod bootstrapped_fit;
pub mod cross_fit;
pub mod explorer;
mod fit;
pub mod holdout;
pub mod ladder;
pub mod llc_and_mass;
pub mod masses;
pub mod precision;
pub mod readings;
mod table;
#[cfg(test)]
mod tests;
pub mod verdict;

use std::collections::BTreeMap;

use moonbayes_core::parallel;
use moonbayes_core::stats::{Estimate, Interval};
use serde::{Deserialize, Serialize};

use super::Experiment;
use super::clusters::partitions::Partition;
use super::clusters::posterior::{PosteriorKind, PosteriorMasses};
use super::clusters::smc::Target;
use super::clusters::survey::{Alternative, Separation, Survey};
use super::clusters::{self, ClusterAnalysis, sample_of};
use crate::cluster;
use crate::measure::calibration::LlcCheck;
use crate::measure::gradient_noise::GradientNoise;
use crate::measure::solution::Provenance;
use crate::tempering::{Candidate, DiffusionSetting, DiffusionSource, Population, Spectral, Tempering};
use audit::{Audit, headline};
use bootstrapped_fit::{BootstrappedFit, ClusteredSeeds, Divergence, Gain, Unknown, XiScan, resamples_for};
use explorer::Explorer;
use ladder::Ladder;
use llc_and_mass::LlcAndMass;
use masses::Masses;
use readings::Reading;
use table::SgdMasses;

/// The paper's comparison of cluster masses. Lists are in cluster order. The names of the fields, but for the last
/// three, are keys of summary.json and so are public.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MassComparison {
    pub clusters: Vec<ClusterRow>,
    #[serde(rename = "masses,mass_intervals")]
    pub masses: Masses<Vec<Estimate>>,
    pub log_masses: Masses<Vec<f64>>,
    /// Each posterior's coverage.
    pub coverage: BTreeMap<PosteriorKind, f64>,
    pub xi: XiScan,
    /// The headline posterior's rows come first: `smc` if it has run.
    pub divergences: Vec<Divergence>,
    pub tempered_posterior: Option<Ladder>,
    /// Absent without SMC, or if the user's clusters are as fine.
    pub fine_partition: Option<FinePartition>,
    /// On the finest partition. Absent without SMC or without LLCs.
    pub llc_and_mass: Option<LlcAndMass>,
    pub audit: Audit,
    /// The reading of Eq. 13 that all the above follows.
    pub spectral: Spectral,
    /// Absent without both the LLC and α.
    pub other_reading: Option<OtherSpectral>,
    pub explorer: Vec<Explorer>,
    pub readings: Vec<Reading>,
    /// Why the rule gives no masses, if it does not and there is a posterior.
    pub untemperable: Option<Unknown>,
}

/// The headline rows of Table 2 on the fine partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinePartition {
    pub k: usize,
    pub divergences: Vec<Divergence>,
    pub tempering: Gain,
}

/// Fig. 3 and Table 2 under the reading that was not chosen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherSpectral {
    pub spectral: Spectral,
    pub d_s: Vec<f64>,
    pub d_walk: Vec<f64>,
    pub xi: XiScan,
    /// The rows of Table 2, in the same order as under the chosen reading.
    pub divergences: Vec<Divergence>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterRow {
    pub name: String,
    pub count: usize,
    pub loss: Estimate,
    /// The mean loss of the posterior's draws in the cluster.
    pub posterior_loss: Estimate,
    pub alpha: Estimate,
    pub llc: Estimate,
    /// A few members' LLC against HMC.
    pub llc_check: Option<LlcCheck>,
    /// The spectral dimension: 2λα, or the one that is shared.
    pub d_s: f64,
    /// The walk dimension, 2λ/d_s.
    pub d_walk: f64,
    /// log D_ξ at the ξ that was used.
    pub log_d_xi: f64,
    /// The log D that the rules temper with.
    pub log_d: f64,
}

impl MassComparison {
    pub fn compute(experiment: &Experiment, cluster_analysis: &ClusterAnalysis, survey: &Survey) -> Self {
        let tempering = tempering(experiment, cluster_analysis);
        let population = population(experiment, cluster_analysis, tempering.source);
        let seeds = SgdMasses::new(&population, cluster_analysis, experiment.settings.tempering, tempering);
        let tempered = seeds.tempered_posterior();
        let target = tempered.as_ref().map(|tempered| tempered.target);
        let tempered_masses = tempered.as_ref().map(|tempered| &tempered.masses);

        let divergences = seeds.rows(tempered_masses);
        let posteriors = [seeds.smc.as_ref(), cluster_analysis.sgld.as_ref().map(|sgld| &sgld.masses), tempered_masses];
        let estimates = Masses::from_bootstrapped_fit(&seeds.bootstrapped_fit, posteriors);
        let xi = seeds.bootstrapped_fit.xi();
        let finest = cluster_analysis.smc.as_ref().map(|smc| smc.partitions.finest());
        let BootstrappedFit { seeds: own, fit, .. } = &seeds.bootstrapped_fit;
        Self {
            clusters: cluster_rows(&seeds),
            masses: estimates.map(|estimate| estimate.masses.clone()),
            log_masses: estimates.map(|estimate| estimate.log_masses.clone()),
            coverage: posteriors.iter().flatten().map(|posterior| (posterior.kind, posterior.covered())).collect(),
            audit: Audit::compute(&seeds, experiment, survey, &xi, &divergences, target),
            explorer: seeds.explorers(tempered_masses),
            fine_partition: finest
                .filter(|finest| finest.k > population.k)
                .map(|fine| FinePartition::compare(&seeds, fine, target)),
            llc_and_mass: finest
                .filter(|_| !experiment.llcs.is_empty())
                .map(|finest| LlcAndMass::test(&population, finest, experiment.problem.n())),
            spectral: population.spectral,
            other_reading: other_spectral(experiment, &seeds, tempered_masses),
            readings: readings(experiment, &seeds, survey, target),
            untemperable: own.smc.and_then(|_| own.unknown(fit, seeds.settings.rule.into())),
            tempered_posterior: tempered.map(|tempered| tempered.ladder),
            xi,
            divergences,
        }
    }

    /// A row of Table 2 against the headline posterior.
    pub fn headline(&self, candidate: Candidate) -> Option<&Divergence> {
        Divergence::first(&self.divergences, candidate)
    }

    pub fn divergence(&self, posterior: PosteriorKind, candidate: Candidate) -> Option<&Divergence> {
        Divergence::find(&self.divergences, posterior, candidate)
    }

    /// How well the user's own clusters stand apart and repeat.
    pub fn separation(&self) -> Option<&Separation> {
        self.audit.clusters.as_ref()?.iter().find(|row| row.k == self.clusters.len())
    }

    /// The mean over seeds of a quantity that is known by cluster.
    pub fn pooled(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.masses.sgd.iter().enumerate().map(|(cluster, share)| share.value * value(cluster)).sum()
    }
}

/// Where this study's D comes from.
fn tempering(experiment: &Experiment, cluster_analysis: &ClusterAnalysis) -> Tempering {
    let settings = experiment.settings;
    let temperature = if experiment.provenance == Provenance::Trained { settings.sgd.temperature } else { 0.0 };
    let (source, inverse_d) = match settings.tempering.diffusion_for(temperature) {
        DiffusionSetting::Auto | DiffusionSetting::Xi => (DiffusionSource::Xi, None),
        DiffusionSetting::Measured => (DiffusionSource::Measured, None),
        DiffusionSetting::Matched => {
            (DiffusionSource::Matched, cluster_analysis.smc.as_ref().and_then(|smc| smc.matched))
        }
        DiffusionSetting::Stated(d) => (DiffusionSource::Stated, Some(Estimate::without_interval(1.0 / d))),
    };
    Tempering { xi: settings.tempering.xi, source, inverse_d: inverse_d.unwrap_or(Estimate::UNDEFINED) }
}

/// The seeds in the user's clusters, each with its measured D if that is needed.
fn population(experiment: &Experiment, cluster_analysis: &ClusterAnalysis, source: DiffusionSource) -> Population {
    let mut population = clusters::population(experiment, &cluster_analysis.labels);
    if source == DiffusionSource::Measured && experiment.provenance == Provenance::Trained {
        let engine = experiment.engine;
        parallel::map(population.members.iter_mut().zip(&experiment.sgd.networks), |(member, weights)| {
            let noise = GradientNoise::variance_at(engine, weights);
            member.measured_d = noise.diffusion_constant(experiment.settings.sgd, engine.points());
        });
    }
    population
}

fn cluster_rows(seeds: &SgdMasses) -> Vec<ClusterRow> {
    let cluster_analysis = seeds.cluster_analysis;
    let bootstrapped_fit = &seeds.bootstrapped_fit;
    let profile = bootstrapped_fit.profile();
    let log_d = bootstrapped_fit.fit.log_d();
    let log_d_xi = profile.log_d(bootstrapped_fit.fit.xi());
    let losses = seeds.population().by_cluster(|member| member.loss);
    let row = |(c, &llc): (usize, &Estimate)| ClusterRow {
        name: cluster::name(c),
        count: losses[c].len(),
        loss: Estimate::new(profile.losses[c], Interval::t_interval(&losses[c])),
        posterior_loss: bootstrapped_fit.seeds.smc.map_or(Estimate::UNDEFINED, |smc| smc.posterior_loss(c)),
        alpha: bootstrapped_fit.alpha(c),
        llc,
        llc_check: cluster_analysis.llc_checks.get(&c).copied(),
        d_s: profile.spectral_dimension.unwrap_or(2.0 * llc.value * profile.alphas[c]),
        d_walk: profile.walks[c],
        log_d_xi: log_d_xi[c],
        log_d: log_d[c],
    };
    cluster_analysis.llcs.iter().enumerate().map(row).collect()
}

fn other_spectral(
    experiment: &Experiment,
    chosen: &SgdMasses,
    tempered: Option<&PosteriorMasses>,
) -> Option<OtherSpectral> {
    if experiment.provenance == Provenance::Imported || experiment.llcs.is_empty() {
        return None;
    }
    let spectral = if chosen.settings.spectral == Spectral::Shared { Spectral::Cluster } else { Spectral::Shared };
    let population = Population { spectral, ..chosen.population().clone() };
    let seeds =
        SgdMasses::new(&population, chosen.cluster_analysis, chosen.settings, chosen.bootstrapped_fit.seeds.tempering);
    let (d_s, d_walk) = cluster_rows(&seeds).iter().map(|row| (row.d_s, row.d_walk)).unzip();
    Some(OtherSpectral { spectral, d_s, d_walk, xi: seeds.bootstrapped_fit.xi(), divergences: seeds.rows(tempered) })
}

impl FinePartition {
    fn compare(seeds: &SgdMasses, fine: &Partition, tempered: Option<Target>) -> Self {
        let rule = seeds.settings.rule;
        let population = fine.regroup(seeds.population());
        let in_cells = ClusteredSeeds::new(&population, seeds.bootstrapped_fit.seeds.tempering, Some(&fine.smc));
        let bootstrapped_fit = BootstrappedFit::new(in_cells, &headline(rule), resamples_for(population.members.len()));
        let posterior = fine.smc.posterior();
        let paired = bootstrapped_fit.against(&posterior);
        let mut divergences = headline(rule).map(|candidate| paired.divergence(candidate)).to_vec();
        divergences.extend(
            tempered.map(|target| bootstrapped_fit.against(&fine.smc.at_target(target)).divergence(Candidate::Sgd)),
        );
        Self { k: fine.k, divergences, tempering: paired.gain(rule) }
    }
}

/// In the order of the survey. The user's own space and k have all the seeds and replicates, as in Table 2.
fn readings(experiment: &Experiment, seeds: &SgdMasses, survey: &Survey, tempered: Option<Target>) -> Vec<Reading> {
    let Some(smc) = &seeds.cluster_analysis.smc else { return Vec::new() };
    let sample = sample_of(experiment);
    let on_one = |Alternative { space, partition, sgld, .. }: &Alternative| {
        let is_own = (*space, partition.k) == (experiment.settings.cluster.space, seeds.population().k);
        let (population, masses, sgld) = if is_own {
            (seeds.population().clone(), smc.masses(), seeds.cluster_analysis.sgld.as_ref().map(|sgld| &sgld.masses))
        } else {
            let labels = partition.labels.iter().copied();
            (seeds.population().regrouped(&sample, labels, partition.k), &partition.smc, sgld.as_ref())
        };
        let posteriors = [Some(masses.posterior()), sgld.cloned(), tempered.map(|target| masses.at_target(target))];
        Reading::all(*space, &population, masses, &Vec::from_iter(posteriors.into_iter().flatten()))
    };
    parallel::flat_map(&survey.alternatives, on_one)
}
