//! Summaries of a network's weights that do not depend on the order of its hidden units.

use crate::model::network::{Layer, Network};

/// The squared norms on the two sides of a hidden unit.
#[derive(Clone, Copy)]
pub struct Unit {
    /// The squared norm of the incoming weights and the bias.
    pub incoming: f64,
    pub outgoing: f64,
    pub bias: f64,
}

impl Unit {
    /// The balance Q. Rescaling a ReLU unit changes it, and gradient flow without weight decay conserves it.
    pub fn balance(self) -> f64 {
        self.incoming - self.outgoing
    }
}

/// The units of each hidden layer.
pub fn units(network: &Network, weights: &[f32]) -> Vec<Vec<Unit>> {
    let square = |i: usize| f64::from(weights[i]).powi(2);
    let units_in_layer = |pair: &[Layer]| {
        let unit = |unit| Unit {
            incoming: pair[0].incoming(unit).map(square).sum(),
            outgoing: pair[1].outgoing(unit).map(square).sum(),
            bias: pair[0].biases().nth(unit).map_or(0.0, |i| weights[i].into()),
        };
        (0..pair[0].outputs).map(unit).collect()
    };
    network.layers().windows(2).map(units_in_layer).collect()
}
