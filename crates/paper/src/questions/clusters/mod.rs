//! What kinds of solution are there, and where among them do the posteriors' draws fall?

pub mod chains;
pub mod posterior;
pub mod robustness;
pub mod sketch;

use std::collections::BTreeMap;

use moonbayes_core::model::draws::Draws;
use moonbayes_core::random::Key;
use moonbayes_core::stats::{Estimate, Histogram};
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::Experiment;
use crate::cluster::{Assignment, Clustering, Embedding, Obstacle};
use crate::measure::calibration::LlcCheck;
use crate::measure::solution::Solution;
use crate::tempering::{Member, Population};
use chains::Mixing;
use posterior::{PosteriorKind, PosteriorMasses};
use robustness::{Partition, Separation};
use sketch::Sketch;

/// The experiment with its solutions clustered.
pub struct Clustered<'a> {
    pub experiment: &'a Experiment<'a>,
    embedding: Embedding<'a>,
    clustering: Clustering,
    /// A random sample of the solutions, for the checks whose cost must not grow with the seeds, and its coordinates.
    sample: Vec<usize>,
    sample_points: Array2<f32>,
}

impl<'a> Clustered<'a> {
    pub fn new(experiment: &'a Experiment<'a>) -> Result<Self, Obstacle> {
        let (weights, settings) = (&experiment.sgd.networks, experiment.settings.cluster);
        if weights.is_empty() {
            return Err(Obstacle::FewSolutions { distinct: 0, k: settings.k });
        }
        let embedding =
            Embedding::new(settings.space, &experiment.problem.network, &experiment.problem.data.train, weights);
        let points = embedding.matrix(weights);
        let clustering = Clustering::fit(points.view(), settings.k)?;
        let mut sample = Key::new("sample").stream().subset(weights.len(), robustness::MOST_SEEDS);
        sample.sort_unstable();
        let sample_points = points.select(Axis(0), &sample);
        Ok(Self { experiment, embedding, clustering, sample, sample_points })
    }

    pub fn k(&self) -> usize {
        self.experiment.settings.cluster.k
    }

    pub fn population(&self) -> Population {
        population(self.experiment, &self.clustering.labels)
    }

    /// A cluster's members, as places among the solutions, in a fixed random order.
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
    fn sgld(&self) -> Option<(PosteriorMasses, Mixing)> {
        let Experiment { chains, sgld, diverged_chains, .. } = self.experiment;
        let assigned = Some(sgld.by_group(&self.assign(&sgld.networks))).filter(|chains| !chains.is_empty())?;
        let clusters: Vec<Vec<usize>> =
            assigned.iter().map(|chain| chain.iter().map(|draw| draw.cluster).collect()).collect();
        let starts = self.labels(&chains.iter().map(|chain| &chain.start[..]).collect::<Vec<_>>());
        let mut mixing = Mixing::of(&starts, &clusters, &sgld.by_group(&sgld.losses), self.k(), *diverged_chains);
        if self.experiment.overheating().is_some() {
            (mixing.converged, mixing.loss.converged) = (false, false);
        }
        Some((PosteriorMasses::new(PosteriorKind::Sgld, &assigned, self.k()), mixing))
    }

    fn masses(&self, draws: &Draws, kind: PosteriorKind) -> PosteriorMasses {
        PosteriorMasses::new(kind, &draws.by_group(&self.assign(&draws.networks)), self.k())
    }
}

/// The solutions as tempering sees them, given each one's cluster.
pub fn population(experiment: &Experiment, labels: &[usize]) -> Population {
    let (settings, training) = (experiment.settings, experiment.training());
    let member = |(place, (solution, &cluster)): (usize, (&&Solution, &usize))| Member {
        cluster,
        loss: solution.loss,
        objective: solution.loss + training.penalty(solution.weights()),
        log_prior: experiment.problem.prior.log_density(solution.weights()),
        alpha: solution.alpha,
        llc: experiment.llcs.get(place).map_or(f64::NAN, |estimate| estimate.llc),
    };
    let members = experiment.solutions.iter().zip(labels).enumerate().map(member).collect();
    Population { members, k: settings.cluster.k, n: experiment.nbeta(), spectral: settings.tempering.spectral }
}

/// Who is in which cluster. Lists are in cluster order.
#[derive(Serialize, Deserialize)]
pub struct ClusterAnalysis {
    /// Each solution's cluster.
    pub labels: Vec<usize>,
    /// The members' mean LLC.
    pub llcs: Vec<Estimate>,
    /// A few members' LLC against HMC, for each cluster where that was done.
    pub llc_checks: BTreeMap<usize, LlcCheck>,
    pub llc_histogram: Option<Histogram>,
    pub sgld: Option<(PosteriorMasses, Mixing)>,
    pub smc: Option<PosteriorMasses>,
    /// Each rung's β and its draws; empty without SMC.
    pub rungs: Vec<(f64, PosteriorMasses)>,
    /// The matched nβ and its draws, if there is a match.
    pub matched: Option<(Estimate, PosteriorMasses)>,
    /// For each k.
    pub separation: Vec<Separation>,
    /// The places among the solutions of those that `partitions` divide.
    pub sample: Vec<usize>,
    /// Other choices of space and k; empty without SMC.
    pub partitions: Vec<Partition>,
    pub sketch: Sketch,
}

impl ClusterAnalysis {
    pub fn of(
        clustered: &Clustered,
        llc_checks: BTreeMap<usize, LlcCheck>,
        matched: Option<(Estimate, &Draws)>,
    ) -> Self {
        let (experiment, reference) = (clustered.experiment, clustered.experiment.reference.as_ref());
        let known = |member: usize| Some(experiment.llcs.get(member)?.llc).filter(|llc| !llc.is_nan());
        let llcs: Vec<Vec<f64>> =
            (0..clustered.k()).map(|c| clustered.members(c).filter_map(known).collect()).collect();
        let rungs = reference.iter().flat_map(|reference| &reference.rungs);
        Self {
            labels: clustered.clustering.labels.clone(),
            llcs: llcs.iter().map(|llcs| Estimate::of_mean(llcs)).collect(),
            llc_checks,
            llc_histogram: Histogram::of(&llcs),
            sgld: clustered.sgld(),
            smc: experiment.posterior_draws().map(|draws| clustered.masses(draws, PosteriorKind::Smc)),
            rungs: rungs
                .map(|rung| {
                    (rung.nbeta / experiment.nbeta(), clustered.masses(&rung.draws, PosteriorKind::SmcTempered))
                })
                .collect(),
            matched: matched.map(|(nbeta, draws)| (nbeta, clustered.masses(draws, PosteriorKind::SmcTempered))),
            separation: robustness::separation(clustered.sample_points.view(), clustered.k()),
            sample: clustered.sample.clone(),
            partitions: experiment
                .posterior_draws()
                .map_or_else(Vec::new, |draws| robustness::partitions(clustered, draws)),
            sketch: Sketch::of(clustered),
        }
    }

    /// The split-half ARI of these clusters.
    pub fn stability(&self) -> f64 {
        self.separation.iter().find(|row| row.k == self.llcs.len()).map_or(f64::NAN, |row| row.split_half_ari)
    }
}
