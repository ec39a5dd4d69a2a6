//! Clusters of solutions, in a space where equivalent networks coincide.

mod canonical;
mod kmeans;
pub mod projection;
pub mod quality;
mod space;

pub use kmeans::{Assignment, Clustering, ClusteringError};
use moonbayes_core::error::Result;
use moonbayes_core::limits;
use serde::{Deserialize, Serialize};
pub use space::{Embedding, Space};

/// How closely the posterior's cluster masses are estimated. It is written as `"none"` or as a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KlWidth {
    /// The masses are the plain shares of the existing draws.
    None,
    /// The masses are pooled over the temperatures, and replicates are added until KL's 95% intervals are this wide.
    #[serde(untagged)]
    AtMost(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterSettings {
    pub space: Space,
    pub k: usize,
    pub kl_width: KlWidth,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self { space: Space::Units, k: 3, kl_width: KlWidth::AtMost(0.15) }
    }
}

impl ClusterSettings {
    pub fn validate(self) -> Result<()> {
        if let KlWidth::AtMost(width) = self.kl_width {
            limits::positive("cluster.kl_width", width)?;
        }
        limits::within("cluster.k", self.k, 2..=limits::CLUSTERS)
    }
}

/// C1, C2, …
pub fn name(cluster: usize) -> String {
    format!("C{}", cluster + 1)
}
