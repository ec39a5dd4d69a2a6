//! The parts of a model together.

use super::noise::{self, NoiseSetting, Temperature};
use super::{data, likelihood, network, prior};
use crate::error::Result;

/// All that defines a posterior: the data, a multilayer perceptron with its likelihood, and a prior.
#[derive(Clone, Debug)]
pub struct Problem {
    #[doc(hidden)]
    pub network: network::Network,
    #[doc(hidden)]
    pub prior: prior::Prior,
    #[doc(hidden)]
    pub data: data::Data,
    /// A regression's noise, or `None` for classification.
    #[doc(hidden)]
    pub noise: Option<noise::RegressionNoise>,
}

impl Problem {
    #[doc(hidden)]
    /// Builds a problem from its settings. A regression learns its noise unless `noise` fixes it.
    pub fn new(
        settings: &network::NetworkSettings,
        prior: &prior::PriorSettings,
        noise: Option<NoiseSetting>,
        data: data::Data,
    ) -> Result<Self> {
        let likelihood = likelihood::Likelihood::for_data(&data.train, settings.logits)?;
        let noise = noise::RegressionNoise::from_setting(&data.train, noise)?;
        let mut network = network::Network::from_settings(settings, data.train.names.len(), likelihood)?;
        let prior = prior::Prior::from_settings(prior, &network)?;
        network.start_sigmas = (settings.init == network::Init::Prior).then(|| prior.sigmas().collect());
        Ok(Self { network, prior, data, noise })
    }

    /// The number of training points.
    pub fn n(&self) -> usize {
        self.data.train.len()
    }

    /// The number of the network's parameters.
    pub fn parameters(&self) -> usize {
        self.network.dim()
    }

    /// The posterior's nβ, or the prior over it.
    #[doc(hidden)]
    pub fn temperature(&self) -> Temperature {
        match self.noise {
            None => Temperature::Fixed(self.n() as f64),
            Some(noise::RegressionNoise::Known(noise)) => Temperature::Fixed(self.nbeta_at(noise)),
            Some(noise::RegressionNoise::Learned(prior)) => Temperature::Learned(prior),
        }
    }

    #[doc(hidden)]
    pub fn learns_noise(&self) -> bool {
        matches!(self.temperature(), Temperature::Learned(_))
    }

    /// The nβ of a regression's posterior at this noise.
    #[doc(hidden)]
    pub fn nbeta_at(&self, noise: f64) -> f64 {
        self.n() as f64 / noise / noise
    }

    /// The noise at which a regression's posterior has this nβ.
    #[doc(hidden)]
    pub fn noise_at(&self, nbeta: f64) -> f64 {
        match self.noise {
            Some(noise::RegressionNoise::Known(noise)) if nbeta == self.nbeta_at(noise) => noise,
            _ => (self.n() as f64 / nbeta).sqrt(),
        }
    }

    /// The posterior's nβ if it is fixed, and otherwise that of the median root-mean-square residual of networks with
    /// these losses.
    #[doc(hidden)]
    pub fn nbeta_by_residuals(&self, losses: &[f64]) -> f64 {
        match self.temperature() {
            Temperature::Fixed(nbeta) => nbeta,
            Temperature::Learned(prior) => prior.best_nbeta(crate::stats::median(losses)),
        }
    }

    /// The constant in a point's log likelihood, which is this constant minus loss·nβ/n when the posterior is at
    /// `nbeta`.
    pub(crate) fn log_constant(&self, nbeta: f64) -> f64 {
        self.noise.map_or(0.0, |_| self.log_constant_at(self.noise_at(nbeta)))
    }

    /// As [`Self::log_constant`], for a regression with this noise. The density is over the targets' original units,
    /// even if the network sees them standardized.
    pub(crate) fn log_constant_at(&self, noise: f64) -> f64 {
        let targets = self.network.likelihood.outputs();
        let log_scale: f64 = (0..targets).map(|target| libm::log(self.data.target_scale(target).deviation())).sum();
        -0.5 * targets as f64 * libm::log(std::f64::consts::TAU * noise * noise) - log_scale
    }
}
