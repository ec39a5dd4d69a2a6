//! The balance identity, which needs no sampler. Rescaling a ReLU or linear unit leaves the loss as it is, so under every
//! tempered posterior the unit has E[Q] = σ²·(parameters in − parameters out). With several σ the same holds
//! of the parameters over their σ.

use moonbayes_core::anatomy::units;
use moonbayes_core::model::Problem;
use moonbayes_core::model::network::Activation;
use moonbayes_core::sample::draws::{Dependence, Draws};
use moonbayes_core::stats::{Estimate, Interval, column, mean, mean_of, standard_error};
use serde::{Deserialize, Serialize};

/// Each Q is the mean over a hidden layer's units.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Balance {
    /// The hidden layer's number, counting from 1.
    pub layer: usize,
    pub exact: f64,
    pub sgd: Estimate,
    pub smc: Estimate,
}

impl Balance {
    /// The balance of each hidden layer. Empty unless the activation allows units to be rescaled.
    pub fn by_layer(Problem { network, prior, .. }: &Problem, own: &Draws, posterior: Option<&Draws>) -> Vec<Self> {
        if ![Activation::Relu, Activation::Linear].contains(&network.activation) {
            return Vec::new();
        }
        let by_layer = |networks: &[&[f32]]| -> Vec<Vec<f64>> {
            let layer_means = |weights: &&[f32]| {
                units(network, &prior.for_balance(weights))
                    .iter()
                    .map(|layer| mean_of(layer, |unit| unit.balance()))
                    .collect()
            };
            networks.iter().map(layer_means).collect()
        };
        let solutions = by_layer(&own.networks);
        let replicates = posterior.map_or_else(Vec::new, |draws| draws.by_group(&by_layer(&draws.networks)));
        let layer_balance = |depth: usize| {
            let own_values = column(&solutions, depth);
            let independent: Vec<f64> = if own.dependence == Dependence::Chains {
                own.units().iter().map(|unit| mean_of(unit, |&draw| own_values[draw])).collect()
            } else {
                own_values.clone()
            };
            let by_replicate: Vec<f64> = replicates.iter().map(|replicate| mean(&column(replicate, depth))).collect();
            // A few replicates can agree by luck, but never more closely than independent draws would.
            let draws = column(&replicates.concat(), depth);
            let narrowest = Estimate::normal(mean(&draws), standard_error(&draws)).interval;
            let inward = network.layers()[depth].incoming(0).count();
            let outward = network.layers()[depth + 1].outputs;
            Self {
                layer: depth + 1,
                exact: (inward as f64 - outward as f64) * prior.common_variance().unwrap_or(1.0),
                sgd: Estimate::new(mean(&own_values), Interval::t_interval(&independent).including(mean(&own_values))),
                smc: Estimate::new(mean(&by_replicate), Interval::t_interval(&by_replicate).hull(narrowest)),
            }
        };
        (0..network.hidden().len()).map(layer_balance).collect()
    }
}
