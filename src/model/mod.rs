//! What is studied: a network with its likelihood, a prior, and data.

pub mod data;
pub mod draws;
pub mod likelihood;
pub mod method;
pub mod network;
pub mod prior;

use crate::error::Result;

/// All that defines a posterior.
#[derive(Clone)]
pub struct Problem {
    pub network: network::Network,
    pub prior: prior::Prior,
    pub data: data::Data,
}

impl Problem {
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

    /// The posterior's nβ.
    pub fn nbeta(&self) -> f64 {
        self.network.likelihood.nbeta(self.n())
    }
}
