//! k-means on the solutions, and the nearest centre of any other network.

use std::collections::HashSet;

use linfa::DatasetBase;
use linfa::traits::Fit;
use linfa_clustering::{KMeans, KMeansInit};
use moonbayes_core::engine::squared_distance;
use moonbayes_core::random::Key;
use moonbayes_core::stats::{quantile, shares};
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

/// Why k-means cannot run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ClusteringError {
    FewSolutions { distinct: usize, k: usize },
    AllAlike { k: usize },
    HugeWeights,
}

#[derive(Clone, Debug)]
pub struct Clustering {
    centres: Array2<f32>,
    /// The 99th percentile of the solutions' squared distances from their centres.
    reach: f64,
    /// Each solution's cluster. Clusters are numbered by falling size, and none is empty.
    pub labels: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    pub cluster: usize,
    /// Whether the point is as near to its centre as 99% of the solutions are to theirs.
    pub covered: bool,
}

pub(super) fn rows<'a>(points: &ArrayView2<'a, f32>) -> std::slice::Chunks<'a, f32> {
    points.to_slice().expect("points lie row after row").chunks(points.ncols())
}

/// linfa's own Euclidean distance walks ndarray's general iterators, which is several times slower.
#[derive(Clone, Debug)]
struct Euclidean;

impl linfa_nn::distance::Distance<f32> for Euclidean {
    fn distance<D: ndarray::Dimension>(&self, a: ndarray::ArrayView<f32, D>, b: ndarray::ArrayView<f32, D>) -> f32 {
        self.rdistance(a, b).sqrt()
    }

    fn rdistance<D: ndarray::Dimension>(&self, a: ndarray::ArrayView<f32, D>, b: ndarray::ArrayView<f32, D>) -> f32 {
        squared_distance(a.to_slice().expect("a whole row"), b.to_slice().expect("a whole row")) as f32
    }
}

impl Clustering {
    /// k-means++ with ten restarts.
    pub fn fit(points: ArrayView2<f32>, k: usize) -> Result<Self, ClusteringError> {
        let mut distinct = HashSet::new();
        rows(&points).any(|row| distinct.insert(bytemuck::cast_slice::<f32, u32>(row)) && distinct.len() == k);
        if distinct.len() < k {
            return Err(ClusteringError::FewSolutions { distinct: distinct.len(), k });
        }
        let size = points.fold(0f32, |largest, x| if x.is_nan() { f32::INFINITY } else { largest.max(x.abs()) });
        if size >= 1e15 {
            return Err(ClusteringError::HugeWeights);
        }
        let model = KMeans::params_with(k, Key::new("k-means").stream(), Euclidean)
            .init_method(KMeansInit::KMeansPlusPlus)
            .n_runs(10)
            .tolerance((1e-4 * size).max(f32::MIN_POSITIVE))
            .fit(&DatasetBase::from(points))
            .map_err(|_| ClusteringError::AllAlike { k })?;

        let mut clustering = Self { centres: model.centroids().clone(), reach: 0.0, labels: Vec::new() };
        let (labels, distances): (Vec<_>, Vec<_>) = rows(&points).map(|row| clustering.nearest(row)).unzip();
        let sizes = shares(&labels, k);
        if sizes.contains(&0.0) {
            return Err(ClusteringError::AllAlike { k });
        }
        let mut order: Vec<usize> = (0..k).collect();
        order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        clustering.centres = clustering.centres.select(Axis(0), &order);
        clustering.labels = labels.iter().filter_map(|label| order.iter().position(|old| old == label)).collect();
        clustering.reach = quantile(&distances, 0.99);
        Ok(clustering)
    }

    fn nearest(&self, point: &[f32]) -> (usize, f64) {
        let distances = rows(&self.centres.view()).map(|centre| squared_distance(centre, point)).enumerate();
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).expect("at least one centre")
    }

    pub fn k(&self) -> usize {
        self.centres.nrows()
    }

    pub fn assign(&self, point: &[f32]) -> Assignment {
        let (cluster, distance) = self.nearest(point);
        Assignment { cluster, covered: distance <= self.reach }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_are_numbered_by_falling_size_and_far_points_are_not_covered() {
        let points = ndarray::array![[9.0], [0.0], [0.2], [5.0], [0.4], [5.2]];
        let clustering = Clustering::fit(points.view(), 3).unwrap();
        assert_eq!(clustering.labels, [2, 0, 0, 1, 0, 1]);
        let assigned = [0.3, 4.0].map(|x| clustering.assign(&[x])).map(|found| (found.cluster, found.covered));
        assert_eq!(assigned, [(0, true), (1, false)]);
    }

    #[test]
    fn repeated_points_count_once() {
        let error = Clustering::fit(ndarray::array![[1.0], [1.0], [2.0], [2.0]].view(), 3).unwrap_err();
        assert_eq!(error, ClusteringError::FewSolutions { distinct: 2, k: 3 });
    }
}
