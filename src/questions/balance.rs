//! The balance identity, which needs no sampler. Rescaling a ReLU or linear unit leaves the loss as it is, so under every
//! tempered posterior the unit has E[Q] = σ²·(parameters in − parameters out). With several σ the same holds
//! of the parameters over their σ.

use serde::{Deserialize, Serialize};

use crate::doubt::Doubt;
use crate::measure::anatomy::units;
use crate::model::Problem;
use crate::model::draws::{Dependence, Draws};
use crate::model::network::Activation;
use crate::stats::{Interval, column, mean, mean_of, standard_error};

/// Each Q is the mean over a hidden layer's units.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Balance {
    /// From 1.
    pub layer: usize,
    pub exact: f64,
    pub sgd: f64,
    pub sgd_interval: Interval,
    pub smc: f64,
    pub smc_interval: Interval,
}

impl Balance {
    /// For each hidden layer; empty unless its units can be rescaled.
    pub fn of(Problem { network, prior, .. }: &Problem, own: &Draws, posterior: Option<&Draws>) -> Vec<Self> {
        if ![Activation::Relu, Activation::Linear].contains(&network.activation) {
            return Vec::new();
        }
        let by_layer = |networks: &[&[f32]]| -> Vec<Vec<f64>> {
            let of_one = |weights: &&[f32]| {
                units(network, &prior.for_balance(weights))
                    .iter()
                    .map(|layer| mean_of(layer, |unit| unit.balance()))
                    .collect()
            };
            networks.iter().map(of_one).collect()
        };
        let is_chains = own.dependence == Dependence::Chains;
        let solutions = by_layer(&own.networks);
        let replicates = posterior.map_or_else(Vec::new, |draws| draws.by_group(&by_layer(&draws.networks)));
        let of_layer = |depth: usize| {
            let (units, own, draws) = (own.units(), column(&solutions, depth), column(&replicates.concat(), depth));
            let means: Vec<f64> = replicates.iter().map(|replicate| mean(&column(replicate, depth))).collect();
            let (inward, outward) = (network.layers()[depth].incoming(0).count(), network.layers()[depth + 1].outputs);
            // A few replicates can agree by luck, but never more closely than independent draws would.
            let least = Interval::around(mean(&draws), standard_error(&draws));
            Self {
                layer: depth + 1,
                exact: (inward as f64 - outward as f64) * prior.common_variance().unwrap_or(1.0),
                sgd: mean(&own),
                sgd_interval: Interval::of_mean(&if is_chains {
                    units.iter().map(|unit| mean_of(unit, |&draw| own[draw])).collect()
                } else {
                    own.clone()
                })
                .including(mean(&own)),
                smc: mean(&means),
                smc_interval: Interval::of_mean(&means).hull(least),
            }
        };
        (0..network.hidden().len()).map(of_layer).collect()
    }

    /// SMC fails this test if it is off by twice the reach of its interval.
    pub fn doubt(&self) -> Option<Doubt> {
        let off = (self.smc - self.exact).abs() > self.smc_interval.1 - self.smc_interval.0;
        off.then_some(Doubt::SmcUnbalanced { layer: self.layer, found: self.smc, exact: self.exact })
    }
}
