//! Do the clusters exist, and does the answer survive another space or another k?

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::assessment::{Assessment, Divergence};
use super::posterior::{Posterior, PosteriorKind};
use crate::cluster::quality::{silhouette, split_half_ari};
use crate::cluster::{Clustering, Space};
use crate::tempering::{Candidate, Member, Population, TemperingSettings};

/// These checks refit k-means a hundred times and the silhouette is quadratic, so they see at most this many seeds.
pub const MOST_SEEDS: usize = 1000;
const RESAMPLES: u64 = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Separation {
    pub k: usize,
    pub silhouette: f64,
    pub split_half_ari: f64,
}

/// The comparison with `smc` under one choice of space and k.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    pub space: Space,
    pub k: usize,
    pub split_half_ari: f64,
    pub coverage: f64,
    pub untempered: Divergence,
    /// By the configured rule.
    pub tempered: Divergence,
    pub control: Divergence,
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
    counts(8, own_k).into_par_iter().filter_map(one).collect()
}

/// For k from 2 to 5, given the solutions' coordinates in one space and those of each SMC replicate.
pub fn variants(
    space: Space,
    points: ArrayView2<f32>,
    draws: &[Array2<f32>],
    population: &Population,
    settings: TemperingSettings,
) -> Vec<Variant> {
    let one = |k: usize| {
        let clustering = Clustering::fit(points, k).ok()?;
        let members =
            population.members.iter().zip(&clustering.labels).map(|(member, &cluster)| Member { cluster, ..*member });
        let population = Population { members: members.collect(), k, n: population.n };
        let assigned: Vec<_> = draws.iter().map(|draws| clustering.assign_all(draws.view())).collect();
        let posterior = Posterior::new(PosteriorKind::Smc, &assigned, k);
        let rows = Assessment::of(&population, settings.xi, RESAMPLES).divergences(&posterior);
        let [untempered, tempered, control] =
            [Candidate::Sgd, settings.rule.into(), Candidate::Reweighted].map(|row| rows[row as usize].clone());
        Some(Variant {
            space,
            k,
            split_half_ari: split_half_ari(points, k),
            coverage: posterior.coverage(),
            untempered,
            tempered,
            control,
        })
    };
    counts(5, population.k).into_par_iter().filter_map(one).collect()
}
