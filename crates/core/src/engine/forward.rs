//! One network on many points, which are given as `[feature][point]`.

use super::vectorized;
use crate::model::network::Network;

/// As `[output][point]`.
pub fn logits(network: &Network, weights: &[f32], columns: &[f32]) -> Vec<f32> {
    vectorized(
        #[inline(always)]
        || network.logits(weights, columns, |_, _| ()),
    )
}

/// What the likelihood makes of the logits.
pub fn predictions(network: &Network, weights: &[f32], columns: &[f32]) -> Vec<f32> {
    let mut values = logits(network, weights, columns);
    vectorized(
        #[inline(always)]
        || network.likelihood.predict(&mut values),
    );
    values
}

/// For each hidden layer and ReLU unit, whether it fires on any of the points.
pub fn active(network: &Network, weights: &[f32], columns: &[f32]) -> Vec<Vec<bool>> {
    let mut active: Vec<Vec<bool>> = network.hidden().iter().map(|layer| vec![false; layer.outputs]).collect();
    vectorized(
        #[inline(always)]
        || network.logits(weights, columns, |depth, unit| active[depth][unit] = true),
    );
    active
}
