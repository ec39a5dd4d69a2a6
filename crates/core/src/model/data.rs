//! Labelled points, as the networks see them.

use ndarray::{Array2, ArrayView1, Axis};
use serde::{Deserialize, Serialize};

use crate::random::Key;
use crate::table_notes::TableNotes;

/// The largest number of points at which distances between networks are measured.
pub const MAX_DISTANCE_POINTS: usize = 512;
/// The largest number of points at which a method's predictions are kept and scored.
pub const MAX_JUDGED_POINTS: usize = 8192;

/// Rounding to `f32` before standardising is harmless if the error is under this fraction of the column's standard
/// deviation.
const MAX_ROUNDING_ERROR: f64 = 1e-4;

/// The mean and standard deviation that standardise one column.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale {
    mean: f64,
    deviation: f64,
    /// Whether values are first rounded to `f32`. They are wherever that is harmless, so that a table gives the same data
    /// whether it was saved in single or in double precision.
    rounded: bool,
}

fn mean_and_deviation(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let n = values.len() as f64;
    let mean = values.clone().sum::<f64>() / n;
    (mean, (values.map(|x| (x - mean).powi(2)).sum::<f64>() / n).sqrt())
}

impl Scale {
    pub const NONE: Self = Self { mean: 0.0, deviation: 1.0, rounded: false };

    pub fn fit_columns(values: &Array2<f64>) -> Vec<Self> {
        values.columns().into_iter().map(Self::fit).collect()
    }

    pub fn fit(column: ArrayView1<f64>) -> Self {
        let (centre, exact) = mean_and_deviation(column.iter().copied());
        // As in scikit-learn, a column is constant if rounding its mean could alone give its deviation.
        let constant = exact <= column.len() as f64 * f64::EPSILON * centre.abs();
        let rounded = constant || column.iter().all(|&x| (f64::from(x as f32) - x).abs() < MAX_ROUNDING_ERROR * exact);
        let (mean, deviation) =
            mean_and_deviation(column.iter().map(|&x| if rounded { f64::from(x as f32) } else { x }));
        Self { mean, deviation: if constant { 0.0 } else { deviation }, rounded }
    }

    /// Converts a standardised value back to its original units.
    pub fn restore(self, x: f64) -> f64 {
        self.mean + self.deviation * x
    }

    /// The inverse of [`Self::restore`]. A column that was constant is only centred.
    pub fn standardize(self, x: f64) -> f64 {
        if self.deviation > 0.0 { (x - self.mean) / self.deviation } else { x - self.mean }
    }

    /// The standard deviation, which is 0 for a constant column.
    pub fn deviation(self) -> f64 {
        self.deviation
    }

    fn apply(self, x: f64) -> f32 {
        self.standardize(if self.rounded { f64::from(x as f32) } else { x }) as f32
    }
}

/// Converts points to `f32`, and standardises them if there are `scales`.
pub fn features(values: &Array2<f64>, scales: Option<&[Scale]>) -> Array2<f32> {
    Array2::from_shape_fn(values.dim(), |at @ (_, feature)| {
        scales.map_or(values[at] as f32, |scales| scales[feature].apply(values[at]))
    })
}

/// The training set, the test set if there is one, and how they were read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Data {
    pub train: Dataset,
    pub test: Option<Dataset>,
    /// The names of the classes, as the user spells them.
    pub classes: Vec<String>,
    /// Fitted on the training rows, if the features were standardised.
    pub scales: Option<Vec<Scale>>,
    /// The scales of a regression's targets, if they were standardised.
    #[serde(default)]
    pub target_scales: Option<Vec<Scale>>,
    #[serde(rename = "reading")]
    pub notes: TableNotes,
    /// The rows at which methods are judged, if they are not to be chosen as usual.
    #[serde(skip)]
    pub rows_to_judge: Option<Vec<usize>>,
}

impl Data {
    /// The test set or, without one, the training set.
    pub fn held_out(&self) -> &Dataset {
        self.test.as_ref().unwrap_or(&self.train)
    }

    /// The rows of [`Self::held_out`] at which a method's log loss is measured. If there are more than [`MAX_DISTANCE_POINTS`], they
    /// come in a random order, since a table may be sorted.
    pub fn judged_rows(&self) -> Vec<usize> {
        match (&self.rows_to_judge, self.held_out().len()) {
            (Some(rows), _) => rows.clone(),
            (None, count) if count <= MAX_DISTANCE_POINTS => (0..count).collect(),
            (None, count) => Key::new("listed").stream().subset(count, MAX_JUDGED_POINTS),
        }
    }

    pub fn judged_points(&self) -> Dataset {
        self.held_out().select(&self.judged_rows())
    }

    /// The first [`MAX_DISTANCE_POINTS`] judged points, at which distances are measured.
    pub fn scoring_points(&self) -> Dataset {
        self.judged_points().first(MAX_DISTANCE_POINTS)
    }

    /// The scale that converts a target back to its original units.
    pub fn target_scale(&self, target: usize) -> Scale {
        self.target_scales.as_ref().map_or(Scale::NONE, |scales| scales[target])
    }

    /// A hash of the data. It changes with any value or label, but not with a column's name.
    pub fn fingerprint(&self) -> String {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for set in [&self.train].into_iter().chain(&self.test) {
            hasher.update(&(set.len() as u64).to_le_bytes());
            let targets = if set.is_regression() {
                // Targets that happen to be the codes of classes are still other data.
                hasher.update(format!("{} targets", set.targets.ncols()).as_bytes());
                set.target_columns()
            } else if set.classes == 2 {
                set.signs()
            } else {
                set.classes_from_one()
            };
            set.features.iter().copied().chain(targets).for_each(|value| hasher.update(&value.to_le_bytes()));
        }
        format!("{:016x}", hasher.digest())
    }
}

/// A set of points, with either class labels or regression targets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dataset {
    pub names: Vec<String>,
    /// `[point, feature]`
    pub features: Array2<f32>,
    /// Each point's class, from 0.
    pub labels: Vec<u8>,
    pub classes: usize,
    /// `[point, target]`
    #[serde(default)]
    pub targets: Array2<f32>,
    #[serde(default)]
    pub target_names: Vec<String>,
}

impl Dataset {
    pub fn len(&self) -> usize {
        self.features.nrows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_regression(&self) -> bool {
        !self.target_names.is_empty()
    }

    /// At most `most` of the points, chosen at random.
    pub fn sample(&self, purpose: &str, most: usize) -> Self {
        self.select(&Key::new(purpose).stream().subset(self.len(), most))
    }

    pub fn first(&self, most: usize) -> Self {
        self.select(&Vec::from_iter(0..self.len().min(most)))
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let (labels, targets) = select_labels(rows, &self.labels, &self.targets);
        Self {
            names: self.names.clone(),
            features: self.features.select(Axis(0), rows),
            labels,
            classes: self.classes,
            targets,
            target_names: self.target_names.clone(),
        }
    }

    /// The loss of the best prediction that ignores the features.
    pub fn baseline_loss(&self) -> f64 {
        if self.is_regression() {
            return moments(&self.targets).iter().map(|(_, deviation)| 0.5 * deviation * deviation).sum();
        }
        let shares = self.sizes().into_iter().filter(|&size| size > 0).map(|size| size as f64 / self.len() as f64);
        shares.map(|share| -share * libm::log(share)).sum()
    }

    /// The number of points in each class.
    pub fn sizes(&self) -> Vec<usize> {
        (0..self.classes)
            .map(|class| self.labels.iter().filter(|&&label| usize::from(label) == class).count())
            .collect()
    }

    /// Two classes as −1 and 1.
    pub fn signs(&self) -> Vec<f32> {
        self.labels.iter().map(|&label| 2.0 * f32::from(label) - 1.0).collect()
    }

    /// The classes counted from 1, which leaves zero for no point at all.
    pub fn classes_from_one(&self) -> Vec<f32> {
        self.labels.iter().map(|&label| f32::from(label) + 1.0).collect()
    }

    /// The targets as `[target][point]`.
    pub fn target_columns(&self) -> Vec<f32> {
        self.targets.t().iter().copied().collect()
    }

    /// The features as `[feature][point]`.
    pub fn columns(&self) -> Vec<f32> {
        self.features.t().iter().copied().collect()
    }
}

/// Each column's mean and standard deviation.
pub fn moments(values: &Array2<f32>) -> Vec<(f64, f64)> {
    values.columns().into_iter().map(|column| mean_and_deviation(column.iter().map(|&x| f64::from(x)))).collect()
}

pub struct FarColumn {
    pub name: String,
    pub mean: f64,
    pub deviation: f64,
}

/// The largest of the columns that are far from the unit size which the starting weights, the learning rate and the
/// prior all assume. A column of zeros and ones never is, however rare its ones are.
pub fn far_from_unit_scale(names: &[String], values: &Array2<f32>) -> Option<FarColumn> {
    let described = names.iter().cloned().zip(moments(values)).zip(values.columns());
    let columns = described
        .filter(|(_, values)| values.iter().any(|&x| x != 0.0 && x != 1.0))
        .map(|((name, (mean, deviation)), _)| FarColumn { name, mean, deviation });
    let size = |column: &FarColumn| column.mean.hypot(column.deviation);
    let is_far = |column: &FarColumn| size(column) > 5.0 || (column.deviation > 0.0 && column.deviation < 0.1);
    columns.filter(is_far).max_by(|a, b| size(a).total_cmp(&size(b)))
}

/// Selects rows of the labels or of the targets, whichever the data has.
pub fn select_labels<T: Clone + Default>(rows: &[usize], labels: &[u8], targets: &Array2<T>) -> (Vec<u8>, Array2<T>) {
    if targets.ncols() == 0 {
        (rows.iter().map(|&row| labels[row]).collect(), Array2::default((0, 0)))
    } else {
        (Vec::new(), targets.select(Axis(0), rows))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_scoring_points_of_a_sorted_table_have_every_class() {
        let moons = crate::testing::dataset("moons.csv");
        let mut rows: Vec<usize> = (0..2048).map(|row| row % moons.len()).collect();
        rows.sort_by_key(|&row| moons.labels[row]);
        let sorted = moons.select(&rows);
        let mut data = super::Data { train: sorted.clone(), test: Some(sorted), ..Default::default() };
        for test in [data.test.clone(), None] {
            data.test = test;
            assert!(data.train.labels.is_sorted() && (200..312).contains(&data.scoring_points().sizes()[1]));
        }
    }
}
