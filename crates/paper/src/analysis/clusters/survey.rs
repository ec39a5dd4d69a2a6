//! Do the clusters exist, and how else might the solutions be divided? Nothing here depends on the user's own clusters.

use moonbayes_core::parallel;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::partitions::{Clusterings, FINE_CELLS, Partition};
use super::posterior::{PosteriorKind, PosteriorMasses};
use super::smc::Assigner;
use super::{SmcSource, sample_of};
use crate::analysis::Experiment;
use crate::cluster::quality::{silhouette, split_half_ari};
use crate::cluster::{Assignment, Clustering, Embedding, Space};

/// The values of k that are tried in every space, beside the user's own and the fine partition's.
pub const USUAL_K: [usize; 4] = [2, 3, 4, 5];
/// In the user's own space, the clusters' stability is found up to this k.
const MAX_K: usize = 8;
/// SGLD's chains barely move, so other partitions see about this many of their draws.
const SGLD_DRAWS: usize = 2048;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Separation {
    pub k: usize,
    pub silhouette: f64,
    pub split_half_ari: f64,
}

/// The [sample](sample_of) of the solutions and the posteriors' draws, under one choice of space and k.
#[derive(Serialize, Deserialize)]
pub struct Alternative {
    pub space: Space,
    /// Absent for a fine partition that the user did not choose.
    pub split_half_ari: Option<f64>,
    pub partition: Partition,
    pub sgld: Option<PosteriorMasses>,
}

pub struct Survey {
    /// The other clusterings, ordered by space and then by k; empty without SMC.
    pub alternatives: Vec<Alternative>,
    /// The separation in the user's space, for each k that the solutions can fill.
    pub separation: Vec<Separation>,
}

/// The values of k for which [`separation`] is wanted.
pub fn counts_to_separate(own_k: usize) -> Vec<usize> {
    (2..=MAX_K).chain((own_k > MAX_K).then_some(own_k)).collect()
}

fn sample_in<'a>(experiment: &'a Experiment, space: Space) -> (Embedding<'a>, Array2<f32>) {
    let networks = sample_networks(experiment);
    let embedding = Embedding::new(space, &experiment.problem.network, &experiment.problem.data.train, &networks);
    let points = embedding.matrix(&networks);
    (embedding, points)
}

fn sample_networks<'a>(experiment: &Experiment<'a>) -> Vec<&'a [f32]> {
    sample_of(experiment).into_iter().map(|solution| experiment.sgd.networks[solution]).collect()
}

/// The separation for each k in the user's space. Reuses any adjusted Rand index that is among the `known`
/// alternatives.
pub fn separation(experiment: &Experiment, counts: &[usize], known: &[Alternative]) -> Vec<Separation> {
    let space = experiment.settings.cluster.space;
    let (_, points) = sample_in(experiment, space);
    let one = |&k: &usize| {
        let same = known.iter().find(|other| other.space == space && other.partition.k == k);
        let (labels, ari) = match same.and_then(|same| Some((&same.partition.labels, same.split_half_ari?))) {
            Some((labels, ari)) => (labels.clone(), ari),
            None => (Clustering::fit(points.view(), k).ok()?.labels, split_half_ari(points.view(), k)),
        };
        Some(Separation { k, silhouette: silhouette(points.view(), &labels, k), split_half_ari: ari })
    };
    parallel::flat_map(counts, one)
}

/// Clusterings in several spaces.
struct Spaces<'a>(Vec<Clusterings<'a>>);

impl Assigner for Spaces<'_> {
    fn counts(&self) -> Vec<usize> {
        self.0.iter().flat_map(Clusterings::counts).collect()
    }

    fn assign(&self, networks: &[&[f32]]) -> Vec<Vec<Assignment>> {
        self.0.iter().flat_map(|space| space.assign(networks)).collect()
    }
}

/// Clusters the solutions in every space, for the usual values of k and the fine partition, or else for `only_k`.
pub fn alternatives(experiment: &Experiment, smc: &SmcSource, only_k: Option<usize>) -> Vec<Alternative> {
    let counts = only_k.map_or([&USUAL_K[..], &[FINE_CELLS]].concat(), |k| vec![k]);
    let samples = parallel::map(Space::ALL, |space| sample_in(experiment, space));
    let spaces = Spaces(parallel::map(&samples, |(embedding, points)| Clusterings {
        embedding,
        all: parallel::flat_map(&counts, |&k| Clustering::fit(points.view(), k)),
    }));
    let mut masses = smc.masses(&spaces).into_iter();
    let networks = sample_networks(experiment);
    let stride = experiment.sgld.len().div_ceil(SGLD_DRAWS);
    let sgld = experiment.sgld.filtered(|draw| draw % stride == 0);

    let mut all = Vec::new();
    for ((space, (_, points)), clusterings) in Space::ALL.into_iter().zip(&samples).zip(&spaces.0) {
        let partitions = clusterings.partitions(&networks, masses.by_ref().take(clusterings.all.len()).collect());
        let alternative = |(partition, assigned): (Partition, Vec<Assignment>)| {
            let k = partition.k;
            let has_ari = only_k.is_some() || USUAL_K.contains(&k);
            Alternative {
                space,
                split_half_ari: has_ari.then(|| split_half_ari(points.view(), k)),
                partition,
                sgld: (!sgld.is_empty())
                    .then(|| PosteriorMasses::new(PosteriorKind::Sgld, &sgld.by_group(&assigned), k)),
            }
        };
        all.extend(parallel::map(partitions.into_iter().zip(clusterings.assign(&sgld.networks)), alternative));
    }
    all
}

impl Survey {
    /// The `usual` alternatives together with those for the user's `own` k, which replace any of the same k.
    pub fn merged(mut usual: Vec<Alternative>, own: Vec<Alternative>) -> Vec<Alternative> {
        usual.retain(|other| !own.iter().any(|own| own.partition.k == other.partition.k));
        usual.extend(own);
        usual.sort_by_key(|one| (Space::ALL.iter().position(|&space| space == one.space), one.partition.k));
        usual
    }
}
