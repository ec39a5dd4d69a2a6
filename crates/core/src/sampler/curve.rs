//! log Z as a function of nβ, as one pass of the sampler found it.

use serde::{Deserialize, Serialize};

/// Pairs of nβ and log Z, by rising nβ from the prior's (0, 0). They lie so close that log Z is linear between them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Curve(pub Vec<[f64; 2]>);

impl Curve {
    /// From a pass that ended at the prior, and counted log Z from where it began. It may first have cooled further.
    pub fn from_backward_pass(mut passed: Vec<[f64; 2]>) -> Self {
        let coldest = passed.windows(2).position(|pair| pair[1][0] < pair[0][0]).unwrap_or(0);
        passed.drain(..coldest);
        passed.reverse();
        let at_prior = passed[0][1];
        Self(passed.into_iter().map(|[nbeta, log_z]| [nbeta, log_z - at_prior]).collect())
    }

    pub fn coldest(&self) -> f64 {
        self.0[self.0.len() - 1][0]
    }

    /// log Z where the pass ended.
    pub fn last(&self) -> f64 {
        self.0[self.0.len() - 1][1]
    }

    pub fn at(&self, nbeta: f64) -> f64 {
        let after = self.0.partition_point(|point| point[0] < nbeta).clamp(1, self.0.len() - 1);
        let ([hot, at_hot], [cold, at_cold]) = (self.0[after - 1], self.0[after]);
        at_cold + (at_hot - at_cold) * (cold - nbeta) / (cold - hot)
    }
}
