//! Two-class data sets: generated, built in, or read from a table.

mod builtin;
mod table;

use std::path::Path;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::limits;
use crate::random::Key;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataSettings {
    /// `moons`, `iris`, `wine`, or a table's path.
    pub source: String,
    pub n: usize,
    pub noise: f64,
    pub seed: u64,
    pub standardize: bool,
    /// The label's column in a table; the last if absent.
    pub label: Option<String>,
}

impl Default for DataSettings {
    fn default() -> Self {
        Self { source: "moons".to_owned(), n: 512, noise: 0.2, seed: 0, standardize: false, label: None }
    }
}

impl DataSettings {
    pub fn validate(&self) -> Result<()> {
        require!(!self.source.is_empty(), "data.source must be moons, iris, wine or a file's path");
        limits::within("data.n", self.n, 4..=limits::ROWS)?;
        limits::not_negative("data.noise", self.noise)
    }

    pub fn is_file(source: &str) -> bool {
        !["moons", "iris", "wine"].iter().any(|name| name.eq_ignore_ascii_case(source))
    }

    /// The table's path, unless the source is built in.
    pub fn file(&self) -> Option<&Path> {
        Self::is_file(&self.source).then(|| Path::new(&self.source))
    }

    /// Makes a table's path absolute, so that the settings hold from any working folder.
    pub fn anchor(&mut self) -> Result<()> {
        if let Some(file) = self.file().filter(|_| !self.source.is_empty()) {
            self.source = std::path::absolute(file).map_err(crate::Error::at(file))?.to_string_lossy().into_owned();
        }
        Ok(())
    }

    pub fn load(&self) -> Result<Data> {
        let moons = |purpose| builtin::moons(self.n, self.noise, Key::new(purpose).with(self.seed));
        let (mut data, standardize) = match self.source.as_str() {
            "moons" => {
                let data = Data::new(moons("training data"), ["the upper moon", "the lower moon"]);
                (Data { test: Some(moons("test data")), ..data }, self.standardize)
            }
            "iris" => (Data::new(builtin::iris(), ["versicolor", "virginica"]), true),
            "wine" => (Data::new(builtin::wine(), ["quality under 6", "quality 6 and up"]), true),
            path => (table::read(Path::new(path), self.label.as_deref())?, self.standardize),
        };
        if standardize {
            let scales = data.train.scales();
            data.test.iter_mut().chain([&mut data.train]).for_each(|set| set.standardize(&scales));
            data.scales = Some(scales);
        }
        Ok(data)
    }
}

/// The training set, the test set if the source has one, and how they were read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Data {
    pub train: Dataset,
    pub test: Option<Dataset>,
    /// The classes' names.
    pub classes: Vec<String>,
    /// If the features were standardised, the mean and the standard deviation that each had.
    pub scales: Option<Vec<(f64, f64)>>,
}

impl Data {
    pub fn new(train: Dataset, classes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { train, test: None, classes: classes.into_iter().map(Into::into).collect(), scales: None }
    }

    /// Changes with any value or label, but not with a column's name.
    pub fn fingerprint(&self) -> String {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for set in [&self.train].into_iter().chain(&self.test) {
            hasher.update(&(set.len() as u64).to_le_bytes());
            set.features.iter().copied().chain(set.signs()).for_each(|value| hasher.update(&value.to_le_bytes()));
        }
        format!("{:016x}", hasher.digest())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dataset {
    pub names: Vec<String>,
    /// `[point, feature]`
    pub features: Array2<f32>,
    /// True for class 1.
    pub labels: Vec<bool>,
}

impl Dataset {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// At most `most` of the points, chosen at random.
    pub fn sample(&self, purpose: &str, most: usize) -> Self {
        self.select(&Key::new(purpose).stream().subset(self.len(), most))
    }

    fn select(&self, rows: &[usize]) -> Self {
        let labels = rows.iter().map(|&row| self.labels[row]).collect();
        Self { names: self.names.clone(), features: self.features.select(ndarray::Axis(0), rows), labels }
    }

    /// The loss of the best prediction that ignores the features, in nats.
    pub fn entropy(&self) -> f64 {
        let labels: Vec<usize> = self.labels.iter().map(|&label| label.into()).collect();
        let shares = crate::stats::shares(&labels, labels.iter().max().map_or(0, |last| last + 1));
        shares.iter().filter(|&&share| share > 0.0).map(|&share| -share * libm::log(share)).sum()
    }

    /// The features as `[feature][point]`.
    pub fn columns(&self) -> Vec<f32> {
        self.features.t().iter().copied().collect()
    }

    /// +1 for class 1 and −1 for class 0.
    pub fn signs(&self) -> impl Iterator<Item = f32> {
        self.labels.iter().map(|&label| if label { 1.0 } else { -1.0 })
    }

    /// Each feature's mean and standard deviation.
    pub fn scales(&self) -> Vec<(f64, f64)> {
        let n = self.len() as f64;
        let scale = |column: ndarray::ArrayView1<f32>| {
            let mean = column.iter().map(|&x| f64::from(x)).sum::<f64>() / n;
            (mean, (column.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / n).sqrt())
        };
        self.features.columns().into_iter().map(scale).collect()
    }

    fn standardize(&mut self, scales: &[(f64, f64)]) {
        for (mut column, &(mean, deviation)) in self.features.columns_mut().into_iter().zip(scales) {
            column.mapv_inplace(|x| if deviation > 0.0 { ((f64::from(x) - mean) / deviation) as f32 } else { 0.0 });
        }
    }
}
