//! Several samples' comparisons with one posterior, side by side.

use moonbayes_core::comparison::Comparison;
use moonbayes_core::stats::Estimate;
use moonbayes_core::stats::ranking::{Rank, rank};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Weights,
    Predictions,
    /// The run's own solutions or SGLD chains.
    Run,
    Posterior,
    /// Half of the posterior's replicates, against the other half.
    Floor,
    Prior,
}

pub struct Row {
    pub name: String,
    pub kind: Kind,
    /// How many draws there were before any were thinned away.
    pub given_draws: usize,
    /// Whether the method supplies its own noise. If not, a regression's scores use the posterior's noise.
    pub has_own_noise: bool,
    /// The row's rank by distance.
    pub rank: Option<Rank>,
    pub comparison: Comparison,
}

impl Row {
    pub fn new(name: &str, kind: Kind, comparison: Comparison) -> Self {
        let has_own_noise = [Kind::Posterior, Kind::Floor].contains(&kind);
        Self { name: name.to_owned(), kind, given_draws: comparison.draws, has_own_noise, rank: None, comparison }
    }

    /// Whether the row is ranked. The rows of the posterior's own draws are not.
    pub fn is_ranked(&self) -> bool {
        ![Kind::Posterior, Kind::Floor].contains(&self.kind)
    }

    /// Whether the row is there only to give the distance a scale.
    pub fn is_baseline(&self) -> bool {
        [Kind::Floor, Kind::Prior].contains(&self.kind)
    }

    /// Whether the user supplied this method.
    pub fn is_user_method(&self) -> bool {
        [Kind::Weights, Kind::Predictions].contains(&self.kind)
    }
}

/// Nearest first. A row with no distance has no rank.
pub fn ranked(mut rows: Vec<Row>) -> Vec<Row> {
    // An undefined distance goes last.
    let distance = |row: &Row| row.comparison.distance.value.min(f64::INFINITY);
    rows.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let contender = |row: &Row| if row.is_ranked() { row.comparison.distance } else { Estimate::UNDEFINED };
    let ranks = rank(&rows.iter().map(contender).collect::<Vec<_>>());
    let taken: Vec<String> = rows.iter().filter(|row| row.is_user_method()).map(|row| row.name.clone()).collect();
    for (row, rank) in rows.iter_mut().zip(ranks) {
        row.rank = rank;
        while !row.is_user_method() && taken.contains(&row.name) {
            row.name += " (run)";
        }
    }
    rows
}
