//! One network on many points, which are given as `[feature][point]`.
//!
//! The helpers here are inlined so that the instruction set of [`vectorized`] applies to them.

use super::vectorized;
use crate::model::network::{Activation, Layer, Network};

/// The number of points that are processed together.
const CHUNK: usize = 64;

/// One unit's values at a chunk of points.
type Chunk = [f32; CHUNK];

/// A buffer large enough for the values of any one layer.
fn layer_buffer(network: &Network) -> Vec<Chunk> {
    let widest = network.layers().iter().map(|layer| layer.inputs).fold(network.head().outputs, usize::max);
    vec![[0.0; CHUNK]; widest]
}

/// Copies in the chunk of points that starts at index `first`. A short last chunk is padded with a real point, so that
/// the padding activates no extra unit.
#[inline(always)]
fn load_chunk(features: &mut [Chunk], columns: &[f32], points: usize, first: usize) {
    let count = CHUNK.min(points - first);
    for (chunk, column) in features.iter_mut().zip(columns.chunks(points)) {
        chunk[..count].copy_from_slice(&column[first..first + count]);
        chunk[count..].fill(column[first]);
    }
}

/// A unit's weighted sum of the layer `below`, with its bias.
#[inline(always)]
fn weighted_sums(layer: Layer, unit: usize, weights: &[f32], below: &[Chunk]) -> Chunk {
    let mut sums = [weights[layer.biases()].get(unit).copied().unwrap_or(0.0); CHUNK];
    for (&weight, chunk) in weights[layer.offset + unit * layer.inputs..][..layer.inputs].iter().zip(below) {
        sums.iter_mut().zip(chunk).for_each(|(sum, x)| *sum += weight * x);
    }
    sums
}

#[inline(always)]
fn rectify(sums: &mut Chunk) {
    sums.iter_mut().for_each(|sum| *sum = if *sum <= 0.0 { 0.0 } else { *sum });
}

/// The network's logits, as `[output][point]`.
pub fn logits(network: &Network, weights: &[f32], columns: &[f32]) -> Vec<f32> {
    let points = columns.len() / network.inputs();
    let head = network.head();
    let mut below = layer_buffer(network);
    let mut above = layer_buffer(network);
    let mut logits = vec![0.0; head.outputs * points];
    vectorized(
        #[inline(always)]
        || {
            for first in (0..points).step_by(CHUNK) {
                load_chunk(&mut below, columns, points, first);
                for &layer in network.hidden() {
                    for (unit, values) in above[..layer.outputs].iter_mut().enumerate() {
                        let mut sums = weighted_sums(layer, unit, weights, &below);
                        match network.activation {
                            Activation::Relu => rectify(&mut sums),
                            other => other.apply(&mut sums, &mut [0.0; CHUNK]),
                        }
                        *values = sums;
                    }
                    std::mem::swap(&mut below, &mut above);
                }
                let count = CHUNK.min(points - first);
                for (unit, output) in logits.chunks_mut(points).enumerate() {
                    output[first..first + count].copy_from_slice(&weighted_sums(head, unit, weights, &below)[..count]);
                }
            }
        },
    );
    logits
}

/// The network's predictions: class probabilities, or a regression's means.
pub fn predictions(network: &Network, weights: &[f32], columns: &[f32]) -> Vec<f32> {
    let mut values = logits(network, weights, columns);
    vectorized(
        #[inline(always)]
        || network.likelihood.predict(&mut values),
    );
    values
}

/// For each hidden layer and unit of a ReLU network, whether it fires on any of the points.
///
/// Most units fire within the first chunk, so later chunks compute only what the remaining units need.
pub fn active(network: &Network, weights: &[f32], columns: &[f32]) -> Vec<Vec<bool>> {
    let points = columns.len() / network.inputs();
    let mut below = layer_buffer(network);
    let mut above = layer_buffer(network);
    let mut active: Vec<Vec<bool>> = network.hidden().iter().map(|layer| vec![false; layer.outputs]).collect();
    vectorized(
        #[inline(always)]
        || {
            for first in (0..points).step_by(CHUNK) {
                let Some(deepest) = active.iter().rposition(|layer| layer.contains(&false)) else { break };
                load_chunk(&mut below, columns, points, first);
                for (depth, &layer) in network.hidden()[..=deepest].iter().enumerate() {
                    for (unit, has_fired) in active[depth].iter_mut().enumerate() {
                        if depth == deepest && *has_fired {
                            continue;
                        }
                        let mut sums = weighted_sums(layer, unit, weights, &below);
                        rectify(&mut sums);
                        *has_fired = *has_fired || sums.iter().fold(0, |any, sum| any | sum.to_bits()) != 0;
                        above[unit] = sums;
                    }
                    std::mem::swap(&mut below, &mut above);
                }
            }
        },
    );
    active
}
