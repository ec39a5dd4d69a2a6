//! From SGD's cluster masses to the posterior's, by each reading of the paper's Corollary 3.2.

mod rules;
mod xi;

use moonbayes_core::error::Result;
use moonbayes_core::limits;
pub use rules::{Candidate, Member, Population, Rule, Spectral};
use serde::{Deserialize, Serialize};
pub use xi::{PAPER_XI, Profile, XI_GRID};

/// A quantity that is either fitted or given: written as `"fit"` or as a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"fit\" or a number")]
pub enum Choice {
    Fit,
    #[serde(untagged)]
    Fixed(f64),
}

/// The inverse temperature β of the tempered posterior.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"matched\", \"fit\" or a number")]
pub enum Beta {
    /// That at which its median loss is the solutions'.
    Matched,
    /// That of the rung whose cluster masses are nearest to SGD's.
    Fit,
    /// That of the nearest rung.
    #[serde(untagged)]
    Fixed(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TemperingSettings {
    pub rule: Rule,
    pub spectral: Spectral,
    /// The length scale ξ.
    pub xi: Choice,
    pub beta: Beta,
}

impl Default for TemperingSettings {
    fn default() -> Self {
        Self { rule: Rule::Density, spectral: Spectral::Cluster, xi: Choice::Fit, beta: Beta::Matched }
    }
}

impl TemperingSettings {
    pub fn validate(self) -> Result<()> {
        if let Choice::Fixed(xi) = self.xi {
            limits::positive("tempering.xi", xi)?;
        }
        if let Beta::Fixed(beta) = self.beta {
            limits::positive("tempering.beta", beta)?;
        }
        Ok(())
    }
}
