//! Clusters of solutions, in a space where equivalent networks coincide.

mod canonical;
mod kmeans;
pub mod projection;
pub mod quality;
mod space;

pub use kmeans::{Assignment, Clustering, Obstacle};
use moonbayes_core::error::Result;
use moonbayes_core::limits;
use serde::{Deserialize, Serialize};
pub use space::{Embedding, Space};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterSettings {
    pub space: Space,
    pub k: usize,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self { space: Space::Units, k: 3 }
    }
}

impl ClusterSettings {
    pub fn validate(self) -> Result<()> {
        limits::within("cluster.k", self.k, 2..=limits::CLUSTERS)
    }
}

/// C1, C2, …
pub fn name(cluster: usize) -> String {
    format!("C{}", cluster + 1)
}
