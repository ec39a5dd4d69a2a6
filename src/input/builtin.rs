//! The data sets that need no file.

use std::f64::consts::PI;

use ndarray::{Array2, Axis};
use rand::Rng;
use rand::distributions::Distribution;

use super::points::RawData;
use crate::model::data::TableNotes;
use crate::random::Key;

/// Gaussian noise from this crate's own streams, so that a new `rand` cannot change a stored run's data.
#[derive(Clone)]
struct Jitter(f64);

impl Distribution<f64> for Jitter {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        self.0 * Key::new("jitter").with(rng.next_u64()).stream().normal()
    }
}

/// ⌊n/2⌋ points of class 0 and then the rest of class 1, evenly spaced along a shape and then jittered.
pub fn generated(source: &str, n: usize, noise: f64, key: Key) -> RawData {
    let polar = |radius: f64, angle: f64| [radius * libm::cos(angle), radius * libm::sin(angle)];
    let centre = |class: usize, i: usize, count: usize| {
        let (along, side) = (i as f64 / count as f64, [1.0, -1.0][class]);
        match source {
            "circles" => polar([1.5, 0.5][class], 2.0 * PI * along),
            "spirals" => polar(side * (0.3 + 2.2 * along), 2.5 * PI * along),
            "xor" => [0.5, 0.5 * side].map(|x| if i.is_multiple_of(2) { x } else { -x }),
            // Two half circles in scikit-learn's geometry.
            _ => {
                let (sin, cos) = libm::sincos(PI * i as f64 / (count - 1) as f64);
                [[cos, sin], [1.0 - cos, 0.5 - sin]][class]
            }
        }
    };
    let sizes = [n / 2, n - n / 2].into_iter().enumerate();
    let centres = Array2::from(
        sizes.flat_map(|(class, count)| (0..count).map(move |i| centre(class, i, count))).collect::<Vec<_>>(),
    );
    let points = linfa_datasets::generate::blobs_with_distribution(1, &centres, Jitter(noise), &mut key.stream());
    let classes = match source {
        "moons" => ["upper moon", "lower moon"],
        "circles" => ["outer ring", "inner ring"],
        _ => ["0", "1"],
    };
    table(
        vec!["x1".to_owned(), "x2".to_owned()],
        points,
        (0..n).map(|point| u8::from(point >= n / 2)).collect(),
        &classes,
    )
}

/// A row's class, from its target; none if the row is left out.
type ClassOf = fn(usize) -> Option<usize>;

/// Fisher's irises, all three species or the two that overlap, or the red wines of Cortez et al. (2009).
pub fn published(source: &str) -> RawData {
    let (set, classes, class): (_, &[&str], ClassOf) = match source {
        "iris3" => (linfa_datasets::iris(), &["setosa", "versicolor", "virginica"], Some),
        "iris" => (linfa_datasets::iris(), &["versicolor", "virginica"], |species| species.checked_sub(1)),
        _ => (linfa_datasets::winequality(), &["quality under 6", "quality 6 and up"], |quality| {
            Some((quality >= 6).into())
        }),
    };
    let (rows, labels): (Vec<_>, _) =
        set.targets.iter().enumerate().filter_map(|(row, &target)| Some((row, class(target)? as u8))).unzip();
    table(set.feature_names().to_vec(), set.records.select(Axis(0), &rows), labels, classes)
}

fn table(names: Vec<String>, values: Array2<f64>, labels: Vec<u8>, classes: &[&str]) -> RawData {
    let classes = classes.iter().map(|&class| class.to_owned()).collect();
    RawData { names, values: values.mapv(|x| f64::from(x as f32)), labels, classes, notes: TableNotes::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_n_gives_the_extra_point_to_class_one() {
        let data = generated("moons", 5, 0.0, Key::new("test"));
        assert_eq!(data.labels, [0, 0, 1, 1, 1]);
        let expected = ndarray::array![[1.0, 0.0], [-1.0, 0.0], [0.0, 0.5], [1.0, -0.5], [2.0, 0.5]];
        assert!((data.values - expected).iter().all(|gap| gap.abs() < 1e-6));
    }

    #[test]
    fn each_shape_tells_its_classes() {
        type Side = fn(f64, f64) -> bool;
        let class_one: [(&str, Side); 3] = [
            ("circles", |x, y| x.hypot(y) < 1.0),
            ("xor", |x, y| x * y < 0.0),
            ("spirals", |x, y| (y.atan2(x) - 2.5 * PI * (x.hypot(y) - 0.3) / 2.2).cos() < 0.0),
        ];
        for (source, rule) in class_one {
            let data = generated(source, 101, 0.0, Key::new("test"));
            assert!(
                data.values
                    .rows()
                    .into_iter()
                    .zip(data.labels)
                    .all(|(at, label)| u8::from(rule(at[0], at[1])) == label),
                "{source}"
            );
        }
    }

    #[test]
    fn the_noise_has_the_stated_size() {
        let [clean, noisy] = [0.0, 0.2].map(|noise| generated("moons", 5000, noise, Key::new("test")).values);
        let deviation = (noisy - clean).std(0.0);
        assert!((deviation / 0.2 - 1.0).abs() < 4.0 / 20_000f64.sqrt());
    }

    #[test]
    fn iris_and_wine_have_their_published_sizes() {
        let sizes = ["iris", "iris3", "wine"]
            .map(published)
            .map(|set| (set.values.dim(), set.labels.iter().filter(|&&label| label == 1).count()));
        assert_eq!(sizes, [((100, 4), 50), ((150, 4), 50), ((1599, 11), 855)]);
    }
}
