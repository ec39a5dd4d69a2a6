//! Histograms.

use serde::{Deserialize, Serialize};

use super::extent;

/// Counts in shared bins, for each of several groups.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Histogram {
    pub edges: Vec<f64>,
    pub counts: Vec<Vec<f64>>,
}

impl Histogram {
    pub fn from_groups(groups: &[Vec<f64>]) -> Option<Self> {
        let all = groups.concat();
        let (low, high) = extent(all.iter().copied())?;
        let bins = (3 * all.len().isqrt() / 2).clamp(5, 50);
        let width = if high > low { (high - low) / bins as f64 } else { 1.0 };
        let count = |group: &Vec<f64>| {
            let mut counts = vec![0.0; bins];
            group.iter().for_each(|value| counts[(((value - low) / width) as usize).min(bins - 1)] += 1.0);
            counts
        };
        Some(Self {
            edges: (0..=bins).map(|edge| low + width * edge as f64).collect(),
            counts: groups.iter().map(count).collect(),
        })
    }
}
