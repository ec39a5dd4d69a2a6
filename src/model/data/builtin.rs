//! The data sets that need no file: two moons, iris and wine.

use std::f64::consts::PI;

use ndarray::{Array2, Axis};
use rand::Rng;
use rand::distributions::Distribution;

use super::Dataset;
use crate::random::Key;

/// Gaussian noise from this crate's own streams, so that a new `rand` cannot change a stored run's data.
#[derive(Clone)]
struct Jitter(f64);

impl Distribution<f64> for Jitter {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        self.0 * Key::new("jitter").with(rng.next_u64()).stream().normal()
    }
}

/// Two half circles in scikit-learn's geometry: ⌊n/2⌋ points of class 0, then the rest of class 1.
pub fn moons(n: usize, noise: f64, key: Key) -> Dataset {
    let arc = |count: usize| (0..count).map(move |i| libm::sincos(PI * i as f64 / (count - 1) as f64));
    let upper = arc(n / 2).map(|(sin, cos)| [cos, sin]);
    let lower = arc(n - n / 2).map(|(sin, cos)| [1.0 - cos, 0.5 - sin]);
    let centres = Array2::from(upper.chain(lower).collect::<Vec<_>>());
    let points = linfa_datasets::generate::blobs_with_distribution(1, &centres, Jitter(noise), &mut key.stream());
    Dataset {
        names: vec!["x1".to_owned(), "x2".to_owned()],
        features: points.mapv(|x| x as f32),
        labels: (0..n).map(|point| point >= n / 2).collect(),
    }
}

/// Fisher's irises: versicolor against virginica.
pub fn iris() -> Dataset {
    two_classes(&linfa_datasets::iris(), |species| (species > 0).then_some(species == 2))
}

/// The red wines of Cortez et al. (2009): quality 6 and up against the rest.
pub fn wine() -> Dataset {
    two_classes(&linfa_datasets::winequality(), |quality| Some(quality >= 6))
}

fn two_classes(set: &linfa::Dataset<f64, usize, ndarray::Ix1>, class: impl Fn(usize) -> Option<bool>) -> Dataset {
    let (rows, labels): (Vec<_>, _) =
        set.targets.iter().enumerate().filter_map(|(row, &target)| Some((row, class(target)?))).unzip();
    Dataset {
        names: set.feature_names().to_vec(),
        features: set.records.select(Axis(0), &rows).mapv(|x| x as f32),
        labels,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_n_gives_the_extra_point_to_class_one() {
        let data = moons(5, 0.0, Key::new("test"));
        assert_eq!(data.labels, [false, false, true, true, true]);
        let expected = ndarray::array![[1.0, 0.0], [-1.0, 0.0], [0.0, 0.5], [1.0, -0.5], [2.0, 0.5]];
        assert!((data.features - expected).iter().all(|gap| gap.abs() < 1e-6));
    }

    #[test]
    fn the_noise_has_the_stated_size() {
        let [clean, noisy] = [0.0, 0.2].map(|noise| moons(5000, noise, Key::new("test")).features);
        let deviation = (noisy - clean).std(0.0);
        assert!((deviation / 0.2 - 1.0).abs() < 4.0 / 20_000f32.sqrt());
    }

    #[test]
    fn iris_and_wine_have_their_published_sizes() {
        let sizes = [iris(), wine()].map(|set| (set.features.dim(), set.labels.iter().filter(|&&one| one).count()));
        assert_eq!(sizes, [((100, 4), 50), ((1599, 11), 855)]);
    }
}
