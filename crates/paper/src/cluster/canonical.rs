//! The network of least norm that computes the same function on the data.

use moonbayes_core::engine::active;
use moonbayes_core::model::network::{Activation, Network};
use moonbayes_core::stats::mean_of;

/// Sweeping stops when no unit's two squared norms differ by more than this share.
const TOLERANCE: f64 = 1e-6;
const MOST_SWEEPS: usize = 2000;

/// Takes out the shift of all logits, which softmax ignores. With ReLU it then zeroes the units that never fire on
/// `columns`, and rescales the rest until their two sides have equal norms.
pub fn least_norm(network: &Network, weights: &[f32], columns: &[f32]) -> Vec<f64> {
    let (original, head) = (weights, network.head());
    let mut weights: Vec<f64> = weights.iter().map(|&w| w.into()).collect();
    for input in (0..head.inputs).filter(|_| network.likelihood.ignores_shifts()) {
        let shift = mean_of(head.outgoing(input), |i| weights[i]);
        head.outgoing(input).for_each(|i| weights[i] -= shift);
    }
    if network.activation != Activation::Relu {
        return weights;
    }
    let active = active(network, original, columns);
    let units = || {
        let pairs = network.layers().windows(2).enumerate();
        pairs.flat_map(|(depth, pair)| {
            (0..pair[0].outputs).map(move |unit| (depth, unit, pair[0].incoming(unit), pair[1].outgoing(unit)))
        })
    };
    for (_, _, incoming, outgoing) in units().filter(|&(depth, unit, ..)| !active[depth][unit]) {
        incoming.chain(outgoing).for_each(|i| weights[i] = 0.0);
    }
    for _ in 0..MOST_SWEEPS {
        let mut settled = true;
        units().for_each(|(_, _, incoming, outgoing)| {
            let inward: f64 = incoming.clone().map(|i| weights[i] * weights[i]).sum();
            let outward: f64 = outgoing.clone().map(|i| weights[i] * weights[i]).sum();
            if (inward - outward).abs() > TOLERANCE * inward {
                settled = false;
                // A unit with nothing on one side adds nothing to the function.
                let factor = (outward / inward).sqrt().sqrt();
                let (grow, shrink) = if factor.is_normal() { (factor, 1.0 / factor) } else { (0.0, 0.0) };
                incoming.for_each(|i| weights[i] *= grow);
                outgoing.for_each(|i| weights[i] *= shrink);
            }
        });
        if settled {
            break;
        }
    }
    weights
}
