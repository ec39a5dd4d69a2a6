//! Do the clusters exist, and how else might the solutions be divided?

use moonbayes_core::model::draws::Draws;
use moonbayes_core::parallel;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use super::Clustered;
use super::posterior::{PosteriorKind, PosteriorMasses};
use crate::cluster::quality::{silhouette, split_half_ari};
use crate::cluster::{Clustering, Embedding, Space};

/// These checks refit k-means a hundred times and the silhouette is quadratic, so they see at most this many seeds.
pub const MOST_SEEDS: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Separation {
    pub k: usize,
    pub silhouette: f64,
    pub split_half_ari: f64,
}

/// A sample of the solutions and the posterior's draws, under one choice of space and k.
#[derive(Serialize, Deserialize)]
pub struct Partition {
    pub space: Space,
    pub k: usize,
    pub split_half_ari: f64,
    pub labels: Vec<usize>,
    pub posterior: PosteriorMasses,
}

/// The usual values of k, and the user's own.
fn counts(most: usize, own: usize) -> Vec<usize> {
    (2..=most).chain((own > most).then_some(own)).collect()
}

/// For k from 2 to 8, where the solutions can fill that many clusters.
pub fn separation(points: ArrayView2<f32>, own_k: usize) -> Vec<Separation> {
    let one = |k: usize| {
        let labels = Clustering::fit(points, k).ok()?.labels;
        Some(Separation { k, silhouette: silhouette(points, &labels, k), split_half_ari: split_half_ari(points, k) })
    };
    parallel::flat_map(counts(8, own_k), one)
}

/// In every space, for k from 2 to 5.
pub fn partitions(clustered: &Clustered, posterior: &Draws) -> Vec<Partition> {
    let experiment = clustered.experiment;
    let weights: Vec<&[f32]> =
        clustered.sample.iter().map(|&solution| experiment.solutions[solution].weights()).collect();
    let in_space = |space| {
        let embedding = Embedding::new(space, &experiment.problem.network, &experiment.problem.data.train, &weights);
        let points = embedding.matrix(&weights);
        let draws = embedding.matrix(&posterior.networks);
        let one = |k: usize| {
            let clustering = Clustering::fit(points.view(), k).ok()?;
            let assigned = posterior.by_group(&clustering.assign_all(draws.view()));
            let posterior = PosteriorMasses::new(PosteriorKind::Smc, &assigned, k);
            Some(Partition {
                space,
                k,
                split_half_ari: split_half_ari(points.view(), k),
                labels: clustering.labels,
                posterior,
            })
        };
        parallel::flat_map(counts(5, clustered.k()), one)
    };
    parallel::flat_map(Space::ALL, in_space)
}
