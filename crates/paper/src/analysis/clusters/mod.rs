//! What kinds of solution are there, and where among them do the posteriors' draws fall?

pub mod chains;
pub mod partitions;
pub mod plot_data;
mod pooling;
pub mod posterior;
pub mod smc;
pub mod survey;

use std::collections::BTreeMap;

use moonbayes_core::posterior::Posterior;
use moonbayes_core::random::Key;
use moonbayes_core::reference::{Reference, Rung, Sampled};
use moonbayes_core::stats::{Estimate, Histogram, Interval, extent};
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::Experiment;
use crate::cluster::{Assignment, Clustering, ClusteringError, Embedding, KlWidth};
use crate::measure::calibration::LlcCheck;
use crate::measure::solution::Solution;
use crate::tempering::{Member, Population};
use chains::Mixing;
use partitions::Partitions;
use plot_data::ClusterPlotData;
use posterior::{PosteriorKind, PosteriorMasses};
use smc::{Assigner, SmcDraws, SmcMasses};

/// Checks refit k-means a hundred times and the silhouette is quadratic, so they see at most this many seeds.
pub const MAX_SEEDS: usize = 1000;

/// The indices of a random subset of the solutions, for checks whose cost must not grow with the number of seeds.
pub fn sample_of(experiment: &Experiment) -> Vec<usize> {
    let mut sample = Key::new("sample").stream().subset(experiment.sgd.len(), MAX_SEEDS);
    sample.sort_unstable();
    sample
}

/// The run's posterior, as the source of cluster masses.
pub struct SmcSource<'a> {
    posterior: &'a Posterior,
    reference: &'a Reference<'a>,
    matched: Option<Rung<'a>>,
    is_pooled: bool,
}

impl<'a> SmcSource<'a> {
    /// `None` unless the experiment has a posterior that passed its checks. `matched` holds the draws at the matched
    /// nβ.
    pub fn new(experiment: &'a Experiment<'a>, matched: Option<Rung<'a>>) -> Option<Self> {
        let is_pooled = experiment.settings.cluster.kl_width != KlWidth::None;
        Some(Self { posterior: experiment.posterior?, reference: experiment.reference.as_ref()?, matched, is_pooled })
    }

    pub fn rungs(&self) -> Vec<f64> {
        self.reference.rungs.iter().map(|rung| rung.nbeta).collect()
    }

    pub fn masses(&self, partitions: &dyn Assigner) -> Vec<SmcMasses> {
        let density = self.posterior.density();
        let draws = SmcDraws { density, reference: self.reference, matched: self.matched.as_ref(), first: 0 };
        SmcMasses::estimate(draws, &self.rungs(), self.is_pooled, partitions)
    }

    /// The cluster masses from `more` replicates of the same sampler, which are numbered from `first`.
    pub fn more_masses(&self, more: &Sampled, first: usize, partitions: &dyn Assigner) -> Vec<SmcMasses> {
        let draws = SmcDraws { density: self.posterior.density(), reference: &more.reference(), matched: None, first };
        SmcMasses::estimate(draws, &self.rungs(), self.is_pooled, partitions)
    }
}

/// The experiment with its solutions clustered.
pub struct Clustered<'a> {
    pub experiment: &'a Experiment<'a>,
    embedding: Embedding<'a>,
    clustering: Clustering,
    /// The solutions' coordinates.
    points: Array2<f32>,
}

impl<'a> Clustered<'a> {
    pub fn new(experiment: &'a Experiment<'a>) -> Result<Self, ClusteringError> {
        let weights = &experiment.sgd.networks;
        let settings = experiment.settings.cluster;
        if weights.is_empty() {
            return Err(ClusteringError::FewSolutions { distinct: 0, k: settings.k });
        }
        let embedding =
            Embedding::new(settings.space, &experiment.problem.network, &experiment.problem.data.train, weights);
        let points = embedding.matrix(weights);
        let clustering = Clustering::fit(points.view(), settings.k)?;
        Ok(Self { experiment, embedding, clustering, points })
    }

    fn sample_points(&self) -> Array2<f32> {
        self.points.select(Axis(0), &sample_of(self.experiment))
    }

    pub fn k(&self) -> usize {
        self.experiment.settings.cluster.k
    }

    pub fn population(&self) -> Population {
        population(self.experiment, &self.clustering.labels)
    }

    /// A cluster's members, as indices into the solutions, in a fixed random order.
    pub fn members(&self, cluster: usize) -> impl Iterator<Item = usize> {
        let order = Key::new("members").stream().permutation(self.clustering.labels.len());
        order.into_iter().filter(move |&solution| self.clustering.labels[solution] == cluster)
    }

    fn assign(&self, networks: &[&[f32]]) -> Vec<Assignment> {
        self.embedding.map(networks, |point| self.clustering.assign(point))
    }

    /// The nearest cluster of each network.
    pub fn labels(&self, networks: &[&[f32]]) -> Vec<usize> {
        self.assign(networks).iter().map(|assigned| assigned.cluster).collect()
    }

    /// The paper's posterior, from the chains that did not diverge.
    fn sgld(&self) -> Option<SgldAnalysis> {
        let Experiment { chains, sgld, diverged_chains, .. } = self.experiment;
        let assigned = sgld.by_group(&self.assign(&sgld.networks));
        if assigned.is_empty() {
            return None;
        }
        let clusters: Vec<Vec<usize>> =
            assigned.iter().map(|chain| chain.iter().map(|draw| draw.cluster).collect()).collect();
        let starts = self.labels(&chains.iter().map(|chain| &chain.start[..]).collect::<Vec<_>>());
        let mut mixing = Mixing::measure(&starts, &clusters, &sgld.by_group(&sgld.losses), self.k(), *diverged_chains);
        if self.experiment.overheating().is_some() {
            mixing.converged = false;
            mixing.loss.converged = false;
        }
        Some(SgldAnalysis { masses: PosteriorMasses::new(PosteriorKind::Sgld, &assigned, self.k()), mixing })
    }
}

/// The solutions as tempering sees them, given each one's cluster.
pub fn population(experiment: &Experiment, labels: &[usize]) -> Population {
    let settings = experiment.settings;
    let training = experiment.training();
    let member = |(index, (solution, &cluster)): (usize, (&&Solution, &usize))| Member {
        cluster,
        loss: solution.loss,
        objective: solution.loss + training.penalty(solution.weights()),
        log_prior: experiment.problem.prior.log_density(solution.weights()),
        alpha: solution.alpha,
        llc: experiment.llcs.get(index).map_or(f64::NAN, |estimate| estimate.llc),
        measured_d: f64::NAN,
    };
    let members = experiment.solutions.iter().zip(labels).enumerate().map(member).collect();
    Population { members, k: settings.cluster.k, n: experiment.nbeta(), spectral: settings.tempering.spectral }
}

/// The cluster assignments and per-cluster statistics. Lists are in cluster order.
#[derive(Serialize, Deserialize)]
pub struct ClusterAnalysis {
    /// Each solution's cluster.
    pub labels: Vec<usize>,
    /// The members' mean LLC.
    pub llcs: Vec<Estimate>,
    /// A few members' LLC against HMC, for each cluster where that was done.
    pub llc_checks: BTreeMap<usize, LlcCheck>,
    pub llc_histogram: Option<Histogram>,
    pub sgld: Option<SgldAnalysis>,
    /// Absent without a posterior.
    pub smc: Option<SmcAnalysis>,
    pub plot_data: ClusterPlotData,
}

/// Where SGLD's draws fall, and whether its chains mixed.
#[derive(Serialize, Deserialize)]
pub struct SgldAnalysis {
    pub masses: PosteriorMasses,
    pub mixing: Mixing,
}

/// Where the posterior's draws fall.
#[derive(Serialize, Deserialize)]
pub struct SmcAnalysis {
    pub partitions: Partitions,
    /// Each rung's nβ.
    pub rungs: Vec<f64>,
    /// The matched nβ, if there is a match.
    pub matched: Option<Estimate>,
    /// The least and the greatest loss of the posterior's draws.
    pub losses: Interval,
    /// The effective sample size of the solutions.
    pub effective_solutions: usize,
    /// Whether the intervals ask for more replicates, which were allowed and have not been sampled.
    pub lacks_replicates: bool,
}

impl SmcAnalysis {
    pub fn new(
        source: &SmcSource,
        partitions: Partitions,
        matched: Option<Estimate>,
        effective_solutions: usize,
    ) -> Self {
        let (least, most) = extent(source.reference.posterior().draws.losses.iter().copied()).unwrap_or_default();
        let losses = Interval(least, most);
        Self { partitions, rungs: source.rungs(), matched, losses, effective_solutions, lacks_replicates: false }
    }

    /// The posterior's masses under the user's clusters.
    pub fn masses(&self) -> &SmcMasses {
        &self.partitions.own().smc
    }
}

impl ClusterAnalysis {
    pub fn compute(clustered: &Clustered, llc_checks: BTreeMap<usize, LlcCheck>, smc: Option<SmcAnalysis>) -> Self {
        let known = |member: usize| Some(clustered.experiment.llcs.get(member)?.llc).filter(|llc| !llc.is_nan());
        let llcs: Vec<Vec<f64>> =
            (0..clustered.k()).map(|c| clustered.members(c).filter_map(known).collect()).collect();
        Self {
            labels: clustered.clustering.labels.clone(),
            llcs: llcs.iter().map(|llcs| Estimate::t_interval(llcs)).collect(),
            llc_checks,
            llc_histogram: Histogram::from_groups(&llcs),
            sgld: clustered.sgld(),
            smc,
            plot_data: ClusterPlotData::compute(clustered),
        }
    }
}
