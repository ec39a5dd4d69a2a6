//! The shape of a network, where its parameters lie, and how they start.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::likelihood::Likelihood;
use crate::error::{Result, require};
use crate::random::Key;
use crate::{limits, math};

/// The function that each hidden unit applies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    /// max(x, 0). A unit can be rescaled without changing the network's outputs.
    Relu,
    /// The hyperbolic tangent. A unit's sign can be flipped without changing the outputs.
    Tanh,
    /// PyTorch's exact GELU.
    Gelu,
    /// The identity. The units can be rescaled, and rotated among themselves.
    Linear,
}

impl Activation {
    /// Replaces each sum by the unit's output, and writes the derivative there to `slopes`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn apply(self, sums: &mut [f32], slopes: &mut [f32]) {
        let both = sums.iter_mut().zip(slopes);
        match self {
            Self::Relu => {
                for (sum, slope) in both {
                    (*sum, *slope) = (if *sum < 0.0 { 0.0 } else { *sum }, f32::from(*sum > 0.0));
                }
            }
            Self::Tanh => {
                for (sum, slope) in both {
                    (*sum, *slope) = math::tanh(*sum);
                }
            }
            Self::Linear => both.for_each(|(_, slope)| *slope = 1.0),
            Self::Gelu => {
                for (sum, slope) in both {
                    (*sum, *slope) = math::gelu(*sum);
                }
            }
        }
    }
}

/// How a seed's weights are initialized.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    /// Uniform on ±1/√fan_in.
    Pytorch,
    /// At a draw of the prior.
    Prior,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkSettings {
    pub hidden: Vec<usize>,
    pub activation: Activation,
    pub bias: bool,
    /// For two classes: 1, or 2 for a softmax.
    pub logits: usize,
    pub init: Init,
    /// Multiplies the starting weights.
    pub init_scale: f64,
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self {
            hidden: vec![8, 8],
            activation: Activation::Relu,
            bias: true,
            logits: 1,
            init: Init::Pytorch,
            init_scale: 1.0,
        }
    }
}

impl NetworkSettings {
    pub fn validate(&self) -> Result<()> {
        limits::within("the number of layers in network.hidden", self.hidden.len(), 0..=limits::DEPTH)?;
        for &width in &self.hidden {
            limits::within("each width in network.hidden", width, 1..=limits::WIDTH)?;
        }
        limits::within("network.logits", self.logits, 1..=2)?;
        limits::positive("network.init_scale", self.init_scale)
    }
}

pub fn squared_norm(weights: &[f32]) -> f64 {
    weights.iter().map(|&w| f64::from(w) * f64::from(w)).sum()
}

/// One affine layer. Its weights lie as `[outputs][inputs]` from `offset`, and any biases follow, as in PyTorch.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    pub offset: usize,
    pub biased: bool,
}

impl Layer {
    pub fn weights(self) -> Range<usize> {
        self.offset..self.offset + self.inputs * self.outputs
    }

    pub fn biases(self) -> Range<usize> {
        self.weights().end..self.weights().end + if self.biased { self.outputs } else { 0 }
    }

    /// The indices of a unit's incoming weights, followed by that of its bias if it has one.
    pub fn incoming(self, unit: usize) -> impl Iterator<Item = usize> + Clone {
        let first = self.offset + unit * self.inputs;
        (first..first + self.inputs).chain(self.biases().nth(unit))
    }

    pub fn parameters(self) -> Range<usize> {
        self.offset..self.biases().end
    }

    /// The indices of the weights that read one input of this layer.
    pub fn outgoing(self, input: usize) -> impl Iterator<Item = usize> + Clone {
        self.weights().skip(input).step_by(self.inputs)
    }
}

#[derive(Clone, Debug)]
pub struct Network {
    layers: Vec<Layer>,
    pub activation: Activation,
    pub likelihood: Likelihood,
    init_scale: f64,
    /// Each parameter's σ, if seeds start at a draw of the prior.
    pub(super) start_sigmas: Option<Vec<f64>>,
}

impl Network {
    /// A network with these widths, and the default settings otherwise.
    #[cfg(any(test, feature = "testing"))]
    pub fn new(inputs: usize, hidden: &[usize]) -> Result<Self> {
        Self::from_settings(
            &NetworkSettings { hidden: hidden.to_vec(), ..NetworkSettings::default() },
            inputs,
            Likelihood::Bernoulli,
        )
    }

    pub fn from_settings(settings: &NetworkSettings, inputs: usize, likelihood: Likelihood) -> Result<Self> {
        let hidden = &settings.hidden;
        let mut layers = Vec::new();
        let mut width = inputs;
        let mut offset = 0;
        for &outputs in hidden.iter().chain(&[likelihood.outputs()]) {
            let layer = Layer { inputs: width, outputs, offset, biased: settings.bias };
            width = outputs;
            offset = layer.biases().end;
            layers.push(layer);
        }
        require!(
            offset <= limits::PARAMETERS,
            "network.hidden = {hidden:?} gives {offset} parameters, and the limit is {}",
            limits::PARAMETERS
        );
        Ok(Self {
            layers,
            likelihood,
            activation: settings.activation,
            init_scale: settings.init_scale,
            start_sigmas: None,
        })
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub fn hidden(&self) -> &[Layer] {
        &self.layers[..self.layers.len() - 1]
    }

    /// Whether the outputs are an affine function of the features.
    pub fn is_linear(&self) -> bool {
        self.activation == Activation::Linear || self.hidden().is_empty()
    }

    pub fn inputs(&self) -> usize {
        self.layers[0].inputs
    }

    /// The last layer.
    pub fn head(&self) -> Layer {
        self.layers[self.layers.len() - 1]
    }

    /// The number of parameters, d.
    pub fn dim(&self) -> usize {
        self.head().biases().end
    }

    /// A seed's starting point, as [`Init`] says, times `init_scale`.
    pub fn start(&self, seed: u64) -> Vec<f32> {
        let mut stream = Key::new("start").with(seed).stream();
        if let Some(sigmas) = &self.start_sigmas {
            return sigmas.iter().map(|sigma| (self.init_scale * sigma * stream.normal()) as f32).collect();
        }
        let mut weights = Vec::with_capacity(self.dim());
        for layer in &self.layers {
            let bound = self.init_scale / (layer.inputs as f64).sqrt();
            weights.resize_with(layer.biases().end, || (bound * (2.0 * stream.uniform() - 1.0)) as f32);
        }
        weights
    }
}
