//! Labelled points as their source gives them.

use moonbayes_core::error::{Result, require};
use moonbayes_core::model::data::select_labels;
use moonbayes_core::random::Key;
use moonbayes_core::table_notes::TableNotes;
use ndarray::{Array2, Axis};

/// Points as they were read, before they are rounded or standardised.
#[derive(Debug, Default)]
pub struct RawData {
    pub names: Vec<String>,
    /// `[point, feature]`
    pub values: Array2<f64>,
    pub labels: Vec<u8>,
    pub classes: Vec<String>,
    /// For regression, the targets as `[point, target]`. They and their names replace `labels` and `classes`.
    pub targets: Array2<f64>,
    pub target_names: Vec<String>,
    pub notes: TableNotes,
}

impl RawData {
    pub fn select(&self, rows: &[usize]) -> Self {
        let (labels, targets) = select_labels(rows, &self.labels, &self.targets);
        Self {
            targets,
            target_names: self.target_names.clone(),
            names: self.names.clone(),
            values: self.values.select(Axis(0), rows),
            labels,
            classes: self.classes.clone(),
            notes: self.notes.clone(),
        }
    }

    /// The rows to train on and those held out, with the same share of each class.
    pub fn split(&self, share: f64, key: Key) -> Result<(Self, Self)> {
        let mut order = key.stream().permutation(self.values.nrows());
        order.sort_by_key(|&row| self.labels.get(row));
        let mut train = Vec::new();
        let mut test = Vec::new();
        for class in order.chunk_by(|&a, &b| self.labels.get(a) == self.labels.get(b)) {
            let (held_out, kept) = class.split_at(((share * class.len() as f64).round() as usize).min(class.len() - 1));
            train.extend(kept);
            test.extend(held_out);
        }
        require!(!test.is_empty(), "data.test = {share} holds out none of the {} rows", order.len());
        train.sort_unstable();
        test.sort_unstable();
        Ok((self.select(&train), self.select(&test)))
    }
}
