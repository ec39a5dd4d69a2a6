//! The scoreboards of several splits of one table, taken together.

use moonbayes_core::comparison::Comparison;
use moonbayes_core::stats::interval::student_t;
use moonbayes_core::stats::{Estimate, mean, standard_error};

use super::scoreboard::Row;

/// One number of a method's row. It is NaN where it is withheld or does not apply.
pub type Score = fn(&Comparison) -> f64;

pub const DISTANCE: Score = |found| found.distance.value;
pub const LOG_LOSS: Score = |found| found.scores.log_loss.value;

pub struct Split {
    /// The name of the split's folder.
    pub name: String,
    /// The relative path to its report from the folder that is written, if it has one.
    pub link: Option<String>,
    pub rows: Vec<Row>,
    /// Whether its posterior failed its checks or did not fit the budget.
    pub is_withheld: bool,
}

impl Split {
    pub fn row(&self, method: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.name == method)
    }

    fn score(&self, method: &str, score: Score) -> f64 {
        self.row(method).map_or(f64::NAN, |row| score(&row.comparison))
    }
}

pub struct Splits {
    pub all: Vec<Split>,
    pub is_regression: bool,
}

impl Splits {
    /// Each method's row in the first split that has it. The nearest comes first or, without distances, the best log loss.
    /// Methods that some split lacks come last.
    pub fn methods(&self) -> Vec<&Row> {
        let mut methods: Vec<&Row> = Vec::new();
        for row in self.all.iter().flat_map(|split| &split.rows) {
            if methods.iter().all(|known| known.name != row.name) {
                methods.push(row);
            }
        }
        // What is undefined goes last.
        let key = |row: &Row, score| self.mean(&row.name, score).value.min(f64::INFINITY);
        methods.sort_by(|a, b| {
            let is_lacking = |row: &Row| !self.is_complete(&row.name, LOG_LOSS);
            let by = |score| key(a, score).total_cmp(&key(b, score));
            is_lacking(a).cmp(&is_lacking(b)).then(by(DISTANCE)).then(by(LOG_LOSS))
        });
        methods
    }

    /// The names of the splits that lack this method.
    pub fn lacking(&self, method: &str) -> Vec<String> {
        self.all.iter().filter(|split| split.row(method).is_none()).map(|split| split.name.clone()).collect()
    }

    /// Whether a method has this score in every split, but for those whose posterior is withheld while another's is not.
    pub fn is_complete(&self, method: &str, score: Score) -> bool {
        let has_a_posterior = self.all.iter().any(|split| !split.is_withheld);
        let mut counted = self.all.iter().filter(|split| !(has_a_posterior && split.is_withheld));
        counted.all(|split| !split.score(method, score).is_nan())
    }

    /// Whether the first method's score is surely above the second's.
    pub fn is_worse(&self, pair: [&str; 2], score: Score) -> bool {
        let difference = self.difference(pair, score);
        difference.low() > 0.0 || difference.value == f64::INFINITY
    }

    pub fn mean(&self, method: &str, score: Score) -> Estimate {
        self.over_splits(|split| split.score(method, score))
    }

    /// The first method's score less the second's, split by split. That cancels what makes a split hard for both.
    pub fn difference(&self, [first, second]: [&str; 2], score: Score) -> Estimate {
        self.over_splits(|split| split.score(first, score) - split.score(second, score))
    }

    fn over_splits(&self, value: impl Fn(&Split) -> f64) -> Estimate {
        let values: Vec<f64> = self.all.iter().map(value).filter(|value| !value.is_nan()).collect();
        let error = if values.len() > 1 { standard_error(&values) } else { f64::NAN };
        Estimate::with_error(mean(&values), error, student_t(values.len().saturating_sub(1)))
    }
}
