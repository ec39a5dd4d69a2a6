//! The prior ρ: independent normals with mean zero.

use serde::{Deserialize, Serialize};

use super::network::{Network, squared_norm};
use crate::error::{Result, require};
use crate::limits;
use crate::random::Key;

/// One σ for every layer, or one for each from the input on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Sigma {
    All(f64),
    ByLayer(Vec<f64>),
}

impl Sigma {
    fn by_layer(&self, name: &str, layers: usize) -> Result<Vec<f64>> {
        let sigmas = match self {
            Self::All(sigma) => vec![*sigma; layers],
            Self::ByLayer(sigmas) => sigmas.clone(),
        };
        require!(
            sigmas.len() == layers,
            "{name} lists {} numbers, and the network has {layers} layers, counting the last; give one number, with a point for decimals, or one for each",
            sigmas.len()
        );
        for sigma in &sigmas {
            require!(
                limits::SIGMA.contains(sigma),
                "{name} must be from 1e-6 to 1e6, with a point for decimals, not {sigma}"
            );
        }
        Ok(sigmas)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriorSettings {
    pub sigma: Sigma,
    /// The σ of the biases. It defaults to `sigma`.
    pub bias_sigma: Option<Sigma>,
    /// Whether to divide each layer's σ by the square root of its number of inputs.
    pub fan_in: bool,
}

impl Default for PriorSettings {
    fn default() -> Self {
        Self { sigma: Sigma::All(1.0), bias_sigma: None, fan_in: false }
    }
}

impl PriorSettings {
    /// The σ of each layer's weights and of its biases, before any division.
    pub fn by_layer(&self, layers: usize) -> Result<[Vec<f64>; 2]> {
        let biases = self.bias_sigma.as_ref().unwrap_or(&self.sigma);
        Ok([self.sigma.by_layer("prior.sigma", layers)?, biases.by_layer("prior.bias_sigma", layers)?])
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
    pub fn from_settings(settings: &PriorSettings, network: &Network) -> Result<Self> {
        let [weights, biases] = settings.by_layer(network.layers().len())?;
        let mut sigmas = Vec::new();
        for (depth, layer) in network.layers().iter().enumerate() {
            let divisor = if settings.fan_in { (layer.inputs as f64).sqrt() } else { 1.0 };
            sigmas.resize(layer.weights().end, weights[depth] / divisor);
            sigmas.resize(layer.biases().end, biases[depth] / divisor);
        }
        Ok(Self::with_sigmas(&sigmas))
    }

    /// Builds the prior from each parameter's σ.
    pub fn with_sigmas(sigmas: &[f64]) -> Self {
        let scale = sigmas.iter().copied().fold(0.0, f64::max);
        Self { scale, widths: sigmas.iter().map(|sigma| (sigma / scale) as f32).collect() }
    }

    #[cfg(any(test, feature = "testing"))]
    pub fn isotropic(sigma: f64, dim: usize) -> Self {
        Self { scale: sigma, widths: vec![1.0; dim] }
    }

    pub fn sigmas(&self) -> impl Iterator<Item = f64> {
        self.widths.iter().map(|&width| self.scale * f64::from(width))
    }

    /// σ², if every parameter has the same.
    pub fn common_variance(&self) -> Option<f64> {
        self.widths.iter().all(|&width| width == 1.0).then(|| 1.0 / self.precision())
    }

    /// The parameters in the units for which the balance identity holds. They are unchanged if all share one σ, and
    /// otherwise each is divided by its own σ.
    pub fn for_balance(&self, weights: &[f32]) -> Vec<f32> {
        let unit = if self.common_variance().is_some() { 1.0 } else { self.scale as f32 };
        self.rescaled_by_widths(weights).iter().map(|w| w / unit).collect()
    }

    /// 1/scale².
    pub fn precision(&self) -> f64 {
        1.0 / (self.scale * self.scale)
    }

    /// The parameters divided by their widths, which makes their prior isotropic.
    pub fn rescaled_by_widths(&self, weights: &[f32]) -> Vec<f32> {
        weights.iter().zip(&self.widths).map(|(w, width)| w / width).collect()
    }

    /// log ρ(w), less its constant.
    pub fn log_density(&self, weights: &[f32]) -> f64 {
        -0.5 * self.precision() * squared_norm(&self.rescaled_by_widths(weights))
    }

    pub fn draw(&self, key: Key) -> Vec<f32> {
        let mut stream = key.stream();
        self.sigmas().map(|sigma| (sigma * stream.normal()) as f32).collect()
    }
}
