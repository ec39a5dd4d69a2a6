//! The partitions that a verdict is judged on: the user's clusters, and a finer one. Each is also fitted to either half of
//! the solutions alone, so that it can be scored on the other.

use moonbayes_core::parallel;
use moonbayes_core::random::Key;
use moonbayes_core::stats::column;
use ndarray::Axis;
use serde::{Deserialize, Serialize};

use super::smc::{Assigner, SmcMasses};
use super::{Clustered, MAX_SEEDS};
use crate::cluster::{Assignment, Clustering, Embedding};
use crate::tempering::Population;

/// The number of cells of the fine partition.
pub const FINE_CELLS: usize = 10;
/// With few solutions the fine partition has fewer cells, so that each holds about this number of solutions.
const SOLUTIONS_PER_CELL: usize = 6;

/// The solutions and the posterior's draws in the same `k` clusters.
#[derive(Clone, Serialize, Deserialize)]
pub struct Partition {
    pub k: usize,
    pub labels: Vec<usize>,
    pub smc: SmcMasses,
}

impl Partition {
    /// Assigns every seed to its cell in this partition. The partition must label all seeds, which the survey's do not.
    pub fn regroup(&self, population: &Population) -> Population {
        self.regroup_some(population, &Vec::from_iter(0..self.labels.len()))
    }

    /// Assigns only the seeds at these `indices` to their cells in this partition.
    pub fn regroup_some(&self, population: &Population, indices: &[usize]) -> Population {
        population.regrouped(indices, indices.iter().map(|&index| self.labels[index]), self.k)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CrossFitted {
    /// Fitted to all the solutions.
    pub whole: Partition,
    /// Fitted to each half, if both can fill the clusters. Each labels all the solutions.
    pub by_half: Option<[Partition; 2]>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Partitions {
    /// The indices of the solutions in each half. Copies, and the draws of one chain, are never split.
    pub halves: [Vec<usize>; 2],
    /// The user's clusters, and then the fine partition if they are coarser than it.
    pub all: Vec<CrossFitted>,
}

impl Partitions {
    pub fn own(&self) -> &Partition {
        &self.all[0].whole
    }

    pub fn finest(&self) -> &Partition {
        &self.all[self.all.len() - 1].whole
    }

    /// Appends more replicates' masses, in the order of [`Clusterings`].
    pub fn append(&mut self, more: Vec<SmcMasses>) {
        let each =
            self.all.iter_mut().flat_map(|one| [&mut one.whole].into_iter().chain(one.by_half.iter_mut().flatten()));
        each.zip(more).for_each(|(partition, masses)| partition.smc.append(masses));
    }
}

/// Any number of clusterings in one space.
pub struct Clusterings<'a> {
    pub embedding: &'a Embedding<'a>,
    pub all: Vec<Clustering>,
}

impl Assigner for Clusterings<'_> {
    fn counts(&self) -> Vec<usize> {
        self.all.iter().map(Clustering::k).collect()
    }

    fn assign(&self, networks: &[&[f32]]) -> Vec<Vec<Assignment>> {
        let by_network: Vec<Vec<Assignment>> =
            self.embedding.map(networks, |point| self.all.iter().map(|clustering| clustering.assign(point)).collect());
        (0..self.all.len()).map(|clustering| column(&by_network, clustering)).collect()
    }
}

impl Clusterings<'_> {
    /// One partition for each clustering, with the labels of these `solutions` and SMC's `masses` under that
    /// clustering.
    pub fn partitions(&self, solutions: &[&[f32]], masses: Vec<SmcMasses>) -> Vec<Partition> {
        let partition = |((assigned, k), smc): ((Vec<Assignment>, usize), SmcMasses)| Partition {
            k,
            labels: assigned.iter().map(|solution| solution.cluster).collect(),
            smc,
        };
        self.assign(solutions).into_iter().zip(self.counts()).zip(masses).map(partition).collect()
    }
}

/// Fits the partitions, and gets SMC's masses under them from `estimate`. The clusterings come back too, for more replicates.
pub fn fit<'a>(
    clustered: &'a Clustered,
    estimate: impl Fn(&Clusterings) -> Vec<SmcMasses>,
) -> (Partitions, Clusterings<'a>) {
    let solutions = &clustered.experiment.sgd;
    let units = solutions.units();
    let halves: [Vec<usize>; 2] = [0, 1].map(|half| units.iter().skip(half).step_by(2).flatten().copied().collect());
    let points_of_halves = halves.each_ref().map(|half| {
        let sample = Key::new("half").stream().subset(half.len(), MAX_SEEDS);
        clustered.points.select(Axis(0), &Vec::from_iter(sample.into_iter().map(|index| half[index])))
    });
    let fine_k = FINE_CELLS.min(solutions.len() / SOLUTIONS_PER_CELL);
    let mut wholes = vec![clustered.clustering.clone()];
    if fine_k > clustered.k() {
        wholes.extend(Clustering::fit(clustered.sample_points().view(), fine_k));
    }
    let fits = parallel::map(wholes, |whole| {
        let by_half = parallel::map(&points_of_halves, |points| Clustering::fit(points.view(), whole.k()).ok());
        (whole, by_half.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default())
    });
    let has_halves: Vec<bool> = fits.iter().map(|(_, by_half)| !by_half.is_empty()).collect();
    let all = fits.into_iter().flat_map(|(whole, by_half)| [whole].into_iter().chain(by_half)).collect();
    let clusterings = Clusterings { embedding: &clustered.embedding, all };

    let mut partitions = clusterings.partitions(&solutions.networks, estimate(&clusterings)).into_iter();
    let mut next = || partitions.next().expect("one for each clustering");
    let cross_fitted = |has_halves: bool| CrossFitted { whole: next(), by_half: has_halves.then(|| [next(), next()]) };
    (Partitions { halves, all: has_halves.into_iter().map(cross_fitted).collect() }, clusterings)
}
