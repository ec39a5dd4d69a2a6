//! One network's predicted probabilities.

use super::vectorized;
use crate::math::{exp_negative, sigmoid};
use crate::model::network::Network;

/// As `[output][point]`, for points given as `[feature][point]`. Two classes have one output: class 1's probability.
pub fn probabilities(network: &Network, weights: &[f32], columns: &[f32]) -> Vec<f32> {
    vectorized(
        #[inline(always)]
        || {
            let mut logits = network.logits(weights, columns, |_, _| ());
            if network.outputs() == 1 {
                logits.iter_mut().for_each(|logit| *logit = sigmoid(*logit));
                return logits;
            }
            let points = logits.len() / network.outputs();
            let (mut top, mut total) = (vec![f32::NEG_INFINITY; points], vec![0.0; points]);
            for class in logits.chunks(points) {
                top.iter_mut().zip(class).for_each(|(top, &logit)| *top = if logit > *top { logit } else { *top });
            }
            for class in logits.chunks_mut(points) {
                for ((logit, top), total) in class.iter_mut().zip(&top).zip(&mut total) {
                    *logit = exp_negative(*logit - top);
                    *total += *logit;
                }
            }
            for class in logits.chunks_mut(points) {
                class.iter_mut().zip(&total).for_each(|(odds, total)| *odds /= total);
            }
            logits
        },
    )
}
