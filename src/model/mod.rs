//! What is studied: a network with its likelihood, a prior, and data.

pub mod data;
pub mod draws;
pub mod likelihood;
pub mod network;
pub mod prior;

/// All that defines a posterior.
#[derive(Clone)]
pub struct Problem {
    pub network: network::Network,
    pub prior: prior::Prior,
    pub data: data::Data,
}

impl Problem {
    /// The number of training points.
    pub fn n(&self) -> usize {
        self.data.train.len()
    }
}
