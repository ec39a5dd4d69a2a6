//! Whether clusters are separate, and whether they repeat.

use moonbayes_core::engine::squared_distance;
use moonbayes_core::parallel;
use moonbayes_core::random::Key;
use moonbayes_core::stats::mean;
use ndarray::{ArrayView2, Axis};

use super::Clustering;
use super::kmeans::rows;

/// Random halvings that the split-half index is averaged over.
const SPLITS: u64 = 3;

/// The adjusted Rand index (Hubert and Arabie, 1985): 1 for the same partition, and about 0 for unrelated ones.
pub fn adjusted_rand_index(a: &[usize], b: &[usize]) -> f64 {
    let pairs = |labels: &mut dyn Iterator<Item = (usize, usize)>| {
        let mut counts = std::collections::BTreeMap::new();
        labels.for_each(|label| *counts.entry(label).or_insert(0.0) += 1.0);
        counts.values().map(|count: &f64| count * (count - 1.0) / 2.0).sum::<f64>()
    };
    let both = pairs(&mut a.iter().copied().zip(b.iter().copied()));
    let [in_a, in_b] = [a, b].map(|labels| pairs(&mut labels.iter().map(|&label| (label, 0))));
    let chance = in_a * in_b / (a.len() as f64 * (a.len() as f64 - 1.0) / 2.0);
    (both - chance) / (0.5 * (in_a + in_b) - chance)
}

/// Fits each half of the points alone, lets both fits label all the points, and compares the labels.
/// NaN if a half cannot fill k clusters.
pub fn split_half_ari(points: ArrayView2<f32>, k: usize) -> f64 {
    let split = |split: u64| {
        let order = Key::new("split half").with(split).stream().permutation(points.nrows());
        let labels = |half: &[usize]| {
            let fit = Clustering::fit(points.select(Axis(0), half).view(), k).ok()?;
            Some(rows(&points).map(|row| fit.assign(row).cluster).collect::<Vec<_>>())
        };
        let (first, second) = order.split_at(order.len() / 2);
        labels(first).zip(labels(second)).map_or(f64::NAN, |(a, b)| adjusted_rand_index(&a, &b))
    };
    mean(&parallel::map(0..SPLITS, split))
}

/// Rousseeuw's mean silhouette. Its cost is quadratic in the points, so give it a sample.
pub fn silhouette(points: ArrayView2<f32>, labels: &[usize], k: usize) -> f64 {
    let rows: Vec<&[f32]> = rows(&points).collect();
    let one = |(point, &own): (&&[f32], &usize)| {
        let mut sums = vec![0.0; k];
        let mut counts = vec![0.0; k];
        for (other, &label) in rows.iter().zip(labels) {
            sums[label] += squared_distance(point, other).sqrt();
            counts[label] += 1.0;
        }
        let within = sums[own] / (counts[own] - 1.0);
        let between = (0..k).filter(|&c| c != own).map(|c| sums[c] / counts[c]).fold(f64::INFINITY, f64::min);
        if counts[own] > 1.0 { (between - within) / between.max(within) } else { 0.0 }
    };
    mean(&parallel::map(rows.iter().zip(labels), one))
}

#[cfg(test)]
mod tests {
    use moonbayes_core::engine::{EngineKind, LANES};
    use moonbayes_core::testing::assert_near;

    use super::*;
    use crate::cluster::{Embedding, Space};
    use crate::dynamics::sgd::{SgdSettings, Trajectory, train};

    #[test]
    fn the_indices_match_worked_examples() {
        // Of 15 pairs, 2 are together in both, 6 in the first and 3 in the second: (2 − 1.2)/(4.5 − 1.2).
        assert_near(adjusted_rand_index(&[0, 0, 0, 1, 1, 1], &[0, 0, 1, 1, 2, 2]), 8.0 / 33.0, 1e-15);
        assert_eq!(adjusted_rand_index(&[0, 0, 1, 2], &[2, 2, 0, 1]), 1.0);
        let points = ndarray::array![[0.0], [1.0], [4.0]];
        assert_near(silhouette(points.view(), &[0, 0, 1], 2), (3.0 / 4.0 + 2.0 / 3.0 + 0.0) / 3.0, 1e-7);
    }

    #[test]
    fn real_clusters_repeat_and_cuts_through_noise_do_not() {
        let mut stream = Key::new("test").stream();
        let noise = ndarray::Array2::from_shape_simple_fn((200, 10), || stream.normal() as f32);
        let blobs =
            ndarray::Array2::from_shape_fn((200, 10), |(i, j)| noise[[i, j]] + if i % 3 == j { 12.0 } else { 0.0 });
        assert_eq!(split_half_ari(blobs.view(), 3), 1.0);
        assert!(split_half_ari(noise.view(), 3) < 0.5);
    }

    #[test]
    fn clusters_of_two_disjoint_batches_of_default_seeds_agree() {
        let (network, data) = moonbayes_core::testing::moons();
        let settings = SgdSettings::default().uniform();
        let engine = EngineKind::Simd.build(&network, &data);
        let mut runs: Vec<_> = (0..1000).map(|seed| Trajectory::start(&network, &settings, seed)).collect();
        runs.chunks_mut(LANES).for_each(|block| train(&*engine, &network, &settings, block, &|_| ()));
        let weights: Vec<&[f32]> = runs.iter().map(|run| &run.weights[..]).collect();
        let agreement = |space| {
            let [first, second] = [&weights[..500], &weights[500..]].map(|batch| {
                let embedding = Embedding::new(space, &network, &data, batch);
                let clustering = Clustering::fit(embedding.matrix(batch).view(), 3).unwrap();
                embedding.map(&weights, |point| clustering.assign(point).cluster)
            });
            adjusted_rand_index(&first, &second)
        };
        assert!(agreement(Space::Units) >= 0.85 && agreement(Space::Raw) < 0.5);
    }
}
