//! Reorders one network's hidden units to match another's, which leaves its function as it is (Ainsworth et al., 2023).

use moonbayes_core::model::network::{Activation, Network};
use moonbayes_core::stats::best_assignment;

/// The layers are matched in turn, and again until nothing changes or this number of times.
const MAX_SWEEPS: usize = 20;

/// The `weights`, with each layer's units in the order that brings them nearest to the `reference`. A tanh or a linear unit
/// may also change its sign.
pub fn aligned(network: &Network, reference: &[f32], weights: &[f32]) -> Vec<f32> {
    let can_change_sign = matches!(network.activation, Activation::Tanh | Activation::Linear);
    let mut weights = weights.to_vec();
    for sweep in 0..MAX_SWEEPS {
        let before = weights.clone();
        for layers in network.layers().windows(2) {
            let units = layers[0].outputs;
            let places: Vec<Vec<usize>> =
                (0..units).map(|unit| layers[0].incoming(unit).chain(layers[1].outgoing(unit)).collect()).collect();
            // At first the next hidden layer is in no order, so the weights that lead to it say nothing.
            let is_next_in_order = sweep > 0 || layers[1].offset == network.head().offset;
            let compared = if is_next_in_order { places[0].len() } else { layers[0].incoming(0).count() };
            let old = weights.clone();
            let overlap = |theirs: usize, ours: usize| -> f64 {
                let pairs = places[theirs].iter().zip(&places[ours]).take(compared);
                pairs.map(|(&theirs, &ours)| f64::from(reference[theirs]) * f64::from(old[ours])).sum()
            };
            let sign =
                |theirs: usize, ours: usize| if can_change_sign && overlap(theirs, ours) < 0.0 { -1.0 } else { 1.0 };
            let order = best_assignment(units, |theirs, ours| -sign(theirs, ours) * overlap(theirs, ours));
            for (unit, source) in order.into_iter().enumerate() {
                let sign = sign(unit, source) as f32;
                places[unit].iter().zip(&places[source]).for_each(|(&to, &from)| weights[to] = sign * old[from]);
            }
        }
        if weights == before && sweep > 0 {
            break;
        }
    }
    weights
}

#[cfg(test)]
mod tests {
    use moonbayes_core::engine::{logits, squared_distance};
    use moonbayes_core::model::likelihood::Likelihood;
    use moonbayes_core::model::network::NetworkSettings;
    use moonbayes_core::testing::{self, assert_near};

    use super::*;

    #[test]
    fn it_keeps_the_function_comes_nearer_and_undoes_a_reordering() {
        let columns = testing::dataset("tiny.csv").columns();
        for activation in [Activation::Relu, Activation::Tanh, Activation::Gelu] {
            let settings = NetworkSettings { hidden: vec![6, 5, 4], activation, ..NetworkSettings::default() };
            let network = Network::from_settings(&settings, 2, Likelihood::Categorical(3)).unwrap();
            for seed in 0..10 {
                let [own, other] = [seed, seed + 100].map(|seed| network.start(seed));
                let reordered = aligned(&network, &other, &own);
                assert!(squared_distance(&reordered, &other) < squared_distance(&own, &other));
                for (now, before) in
                    logits(&network, &reordered, &columns).into_iter().zip(logits(&network, &own, &columns))
                {
                    assert_near(now.into(), before.into(), 1e-5);
                }
                assert_eq!(aligned(&network, &own, &reordered), own);
            }
        }
    }
}
