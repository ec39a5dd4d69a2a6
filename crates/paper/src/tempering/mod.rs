//! From SGD's cluster masses to the posterior's, by each reading of the paper's Corollary 3.2.

mod rules;
mod settings;
mod xi;

use moonbayes_core::random::Stream;
use moonbayes_core::stats::Estimate;
pub use rules::{Candidate, Integrals, Member, Population, Rule, Spectral};
use serde::{Deserialize, Serialize};
pub use settings::{Beta, Choice, DiffusionSetting, TemperingSettings};
pub use xi::{ClusterProfile, PAPER_XI, XI_GRID, log_d_xi};

/// Where the diffusion constant D comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffusionSource {
    /// The paper's D_ξ.
    Xi,
    /// The mean of the solutions' measured D. All clusters share it, since a gap of 0.1% between two of them would move
    /// their integrals by a share of a nat even where the theory is true.
    Measured,
    /// 1/nβ of the tempered posterior whose median loss is the solutions'.
    Matched,
    Stated,
}

/// How a study's clusters get their D.
#[derive(Clone, Copy, Debug)]
pub struct Tempering {
    pub xi: Choice,
    pub source: DiffusionSource,
    /// The 1/D that all clusters share, if it is matched or stated.
    pub inverse_d: Estimate,
}

impl Tempering {
    pub fn by_xi(xi: Choice) -> Self {
        Self { xi, source: DiffusionSource::Xi, inverse_d: Estimate::UNDEFINED }
    }

    /// Each cluster's log D, where `xi` is the ξ in use.
    pub fn log_d(&self, profile: &ClusterProfile, xi: f64) -> Vec<f64> {
        let log_d = match self.source {
            DiffusionSource::Xi => return profile.log_d(xi),
            DiffusionSource::Measured => libm::log(profile.measured_d),
            DiffusionSource::Matched | DiffusionSource::Stated => -libm::log(self.inverse_d.value),
        };
        vec![log_d; profile.log_shares.len()]
    }

    /// This tempering as another sample of seeds might have estimated it. Only a matched D has an error that resampling
    /// the members does not show.
    pub fn perturbed(self, stream: &mut Stream) -> Self {
        if self.source != DiffusionSource::Matched {
            return self;
        }
        let moved = self.inverse_d.moved(stream.normal()).clamp(0.0, f64::INFINITY);
        Self { inverse_d: Estimate::without_interval(moved), ..self }
    }
}
