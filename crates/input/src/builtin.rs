//! The data sets that need no file.

use std::f64::consts::PI;

use moonbayes_core::random::Key;
use moonbayes_core::stats::Basis;
use ndarray::{Array1, Array2, Axis};
use rand::Rng;
use rand::distributions::Distribution;

use crate::DataSettings;
use crate::points::RawData;

/// Gaussian noise from this crate's own streams, so that a new `rand` cannot change a stored run's data.
#[derive(Clone)]
struct Jitter(f64);

impl Distribution<f64> for Jitter {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        self.0 * Key::new("jitter").with(rng.next_u64()).stream().normal()
    }
}

pub fn generated(settings: &DataSettings, key: Key) -> RawData {
    let &DataSettings { n, noise, .. } = settings;
    let mut stream = key.with(0).stream();
    let (features, means): (Array2<f64>, Vec<f64>) = match &*settings.source {
        // Uniform, with variance 1.
        "sine" => {
            let x = Array2::from_shape_simple_fn((n, 1), || 3f64.sqrt() * (2.0 * stream.uniform() - 1.0));
            let means = x.iter().map(|x| libm::sin(2.0 * x)).collect();
            (x, means)
        }
        "linear" => {
            let Basis(white) = Basis::orthonormalize(n, (0..4).map(|_| (0..n).map(|_| stream.normal()).collect()));
            let stretch = settings.stretch.unwrap_or(1.0);
            let scales = [1.0, 1.0, stretch, 1.0 / stretch].map(|scale| scale * (n as f64).sqrt());
            // With only four points, there is no fourth orthogonal feature.
            let x = Array2::from_shape_fn((n, 4), |(i, j)| white.get(j + 1).map_or(0.0, |white| scales[j] * white[i]));
            let means = x.rows().into_iter().map(|x| 0.6 * x[0] - 0.4 * x[1] + 0.3 * x[2] + 0.5 * x[3] + 0.2).collect();
            (x, means)
        }
        shape => return two_classes(shape, n, noise, key),
    };
    let names = (1..=features.ncols()).map(|i| format!("x{i}")).collect();
    regression(names, features, "y", means.iter().map(|mean| mean + noise * stream.normal()).collect())
}

fn regression(names: Vec<String>, values: Array2<f64>, target: &str, targets: Array1<f64>) -> RawData {
    RawData {
        targets: targets.insert_axis(Axis(1)),
        target_names: vec![target.to_owned()],
        ..table(names, values, Vec::new(), &[])
    }
}

/// ⌊n/2⌋ points of class 0 and then the rest of class 1, evenly spaced along a shape and then jittered.
fn two_classes(source: &str, n: usize, noise: f64, key: Key) -> RawData {
    let polar = |radius: f64, angle: f64| [radius * libm::cos(angle), radius * libm::sin(angle)];
    let centre = |class: usize, i: usize, count: usize| {
        let along = i as f64 / count as f64;
        let side = [1.0, -1.0][class];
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

/// Fisher's irises as UCI has them, all three species or the two that overlap, the red wines of Cortez et al. (2009), or the
/// diabetes patients of Efron et al. (2004).
pub fn published(source: &str) -> RawData {
    if source == "diabetes" {
        // These are the paper's names; linfa-datasets spells some of them out wrongly.
        let set = linfa_datasets::diabetes();
        let names = "age sex bmi bp s1 s2 s3 s4 s5 s6".split(' ');
        return regression(names.map(str::to_owned).collect(), set.records, "progression", set.targets);
    }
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
    RawData { names, values: values.mapv(|x| f64::from(x as f32)), labels, classes, ..RawData::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_n_gives_the_extra_point_to_class_one() {
        let data = two_classes("moons", 5, 0.0, Key::new("test"));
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
            let data = two_classes(source, 101, 0.0, Key::new("test"));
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
        let [clean, noisy] = [0.0, 0.2].map(|noise| two_classes("moons", 5000, noise, Key::new("test")).values);
        let deviation = (noisy - clean).std(0.0);
        assert!((deviation / 0.2 - 1.0).abs() < 4.0 / 20_000f64.sqrt());
    }

    #[test]
    fn the_linear_features_are_exactly_white_until_they_are_stretched() {
        let settings = DataSettings { source: "linear".to_owned(), stretch: Some(2.0), ..DataSettings::default() };
        let x = generated(&settings, Key::new("test")).values;
        let gaps = x.t().dot(&x) / 512.0 - Array2::from_diag(&ndarray::array![1.0, 1.0, 4.0, 0.25]);
        assert!(gaps.iter().chain(&x.mean_axis(Axis(0)).unwrap()).all(|gap| gap.abs() < 1e-6));
    }

    #[test]
    fn iris_and_wine_have_their_published_sizes() {
        let sizes = ["iris", "iris3", "wine"]
            .map(published)
            .map(|set| (set.values.dim(), set.labels.iter().filter(|&&label| label == 1).count()));
        assert_eq!(sizes, [((100, 4), 50), ((150, 4), 50), ((1599, 11), 855)]);
    }
}
