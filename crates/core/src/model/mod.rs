//! What is studied: a network with its likelihood, a prior, and data.

pub mod anatomy;
mod builder;
pub mod data;
pub mod draws;
pub mod likelihood;
pub mod method;
pub mod network;
pub mod prior;

use crate::error::Result;
pub use builder::ProblemBuilder;

/// All that defines a posterior: the data, a multilayer perceptron with its likelihood, and a prior.
#[derive(Clone, Debug)]
pub struct Problem {
    #[doc(hidden)]
    pub network: network::Network,
    #[doc(hidden)]
    pub prior: prior::Prior,
    #[doc(hidden)]
    pub data: data::Data,
}

impl Problem {
    #[doc(hidden)]
    /// A regression with no `noise` gets what a linear fit leaves.
    pub fn new(
        settings: &network::NetworkSettings,
        prior: &prior::PriorSettings,
        noise: Option<f64>,
        data: data::Data,
    ) -> Result<Self> {
        let likelihood = likelihood::Likelihood::of(&data.train, settings.logits, noise)?;
        let mut network = network::Network::of(settings, data.train.names.len(), likelihood)?;
        let prior = prior::Prior::of(prior, &network)?;
        network.start_sigmas = (settings.init == network::Init::Prior).then(|| prior.sigmas().collect());
        Ok(Self { network, prior, data })
    }

    /// The number of training points.
    pub fn n(&self) -> usize {
        self.data.train.len()
    }

    /// The number of the network's parameters.
    pub fn parameters(&self) -> usize {
        self.network.dim()
    }

    /// The posterior's nβ: n, or n/s² for a regression with the noise s.
    pub fn nbeta(&self) -> f64 {
        self.network.likelihood.nbeta(self.n())
    }

    /// A point's log likelihood is this less its loss times nβ/n.
    pub(crate) fn log_constant(&self) -> f64 {
        self.network.likelihood.noise().map_or(0.0, |noise| self.log_constant_at(noise))
    }

    /// The same for a regression with this noise. The density is over the label's own units, whatever the network sees.
    pub(crate) fn log_constant_at(&self, noise: f64) -> f64 {
        let targets = self.network.likelihood.outputs();
        let log_scale: f64 = (0..targets).map(|target| libm::log(self.data.target_scale(target).deviation())).sum();
        -0.5 * targets as f64 * libm::log(std::f64::consts::TAU * noise * noise) - log_scale
    }
}
