//! The prior ρ: independent normals with mean zero.

use serde::{Deserialize, Serialize};

use super::network::{Network, squared_norm};
use crate::error::{Result, require};
use crate::random::Key;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriorSettings {
    pub sigma: f64,
}

impl Default for PriorSettings {
    fn default() -> Self {
        Self { sigma: 1.0 }
    }
}

impl PriorSettings {
    pub fn validate(&self) -> Result<()> {
        require!((1e-6..=1e6).contains(&self.sigma), "prior.sigma must be from 1e-6 to 1e6, not {}", self.sigma);
        Ok(())
    }
}

/// A parameter's σ is the scale times its width. Divided by their widths, the parameters have an isotropic prior.
#[derive(Clone, Debug)]
pub struct Prior {
    /// The largest σ.
    pub scale: f64,
    pub widths: Vec<f32>,
}

impl Prior {
    pub fn of(settings: &PriorSettings, network: &Network) -> Self {
        Self::isotropic(settings.sigma, network.dim())
    }

    pub fn isotropic(sigma: f64, dim: usize) -> Self {
        Self { scale: sigma, widths: vec![1.0; dim] }
    }

    /// 1/scale².
    pub fn precision(&self) -> f64 {
        1.0 / (self.scale * self.scale)
    }

    /// The parameters over their widths.
    pub fn evened(&self, weights: &[f32]) -> Vec<f32> {
        weights.iter().zip(&self.widths).map(|(w, width)| w / width).collect()
    }

    /// log ρ(w), less its constant.
    pub fn log_density(&self, weights: &[f32]) -> f64 {
        -0.5 * self.precision() * squared_norm(&self.evened(weights))
    }

    pub fn draw(&self, key: Key) -> Vec<f32> {
        let mut stream = key.stream();
        self.widths.iter().map(|&width| (self.scale * f64::from(width) * stream.normal()) as f32).collect()
    }
}
