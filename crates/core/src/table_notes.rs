//! How a user's table was read. The data carries this along for the reports, and no computation depends on it.

use serde::{Deserialize, Serialize};

/// Notes on how a table was read. A column is identified by its name, or else by its number from 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TableNotes {
    pub header: Option<u64>,
    /// The lines of titles and comments.
    pub passed_over: Vec<u64>,
    /// The label's column, as a value of `data.label`.
    pub label: Option<String>,
    pub left_out: Vec<String>,
    /// Each spelling of a label that was merged with another, and that other.
    #[serde(default)]
    pub merged: Vec<[String; 2]>,
    #[serde(default)]
    pub columns: Columns,
    /// The column whose distance from unit scale caused the table to be standardized automatically.
    #[serde(default)]
    pub standardized_for: Option<String>,
    /// Features that an earlier release took without asking, though they look like a row counter or the label.
    #[serde(default)]
    pub doubtful: Vec<String>,
    /// The table's feature columns in order, if any of them is categorical.
    #[serde(default)]
    pub encoding: Vec<FeatureColumn>,
    /// The number of rows left out for a missing value: in the training table, and in a separate test table.
    #[serde(default)]
    pub incomplete: [usize; 2],
    /// The number of training labels that `data.flip` changed.
    #[serde(default)]
    pub flipped: usize,
}

impl TableNotes {
    /// The names of the table's columns that gave these features.
    pub fn sources(&self, features: &[String]) -> Vec<String> {
        if self.encoding.is_empty() {
            return features.to_vec();
        }
        self.encoding.iter().map(|column| column.name.clone()).collect()
    }
}

/// A column of numbers is one feature. A categorical column is one for each category, which is 1 in its rows and 0 elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeatureColumn {
    pub name: String,
    pub categories: Vec<String>,
}

/// A table's header, whose names are empty if it has none, and which columns are what.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Columns {
    pub names: Vec<String>,
    pub features: Vec<usize>,
    /// One, unless a regression has several targets.
    pub labels: Vec<usize>,
}
