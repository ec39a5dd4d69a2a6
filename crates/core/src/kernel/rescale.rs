//! Draws each hidden unit's scale afresh.
//!
//! Multiplying a ReLU unit's incoming parameters by c and dividing its outgoing ones leaves the function as it is. So only
//! the prior decides c, and the move needs no pass over the data. HMC crosses these directions slowly, since they curve.

use super::density::Density;
use crate::model::network::Activation;
use crate::random::Stream;

/// Makes one Metropolis move of each unit's scale, if the units can be rescaled.
pub fn rescale_units(density: Density, weights: &mut [f32], stream: &mut Stream) {
    let Some(network) = density.problem.map(|problem| &problem.network) else { return };
    if !matches!(network.activation, Activation::Relu | Activation::Linear) {
        return;
    }
    let (widths, precision) = (&density.prior.widths, density.prior.precision());
    for layers in network.layers().windows(2) {
        for unit in 0..layers[0].outputs {
            let incoming = layers[0].incoming(unit);
            let outgoing = layers[1].outgoing(unit);
            let square = |i: usize| precision * f64::from(weights[i] / widths[i]).powi(2);
            let factor = propose(
                incoming.clone().map(square).sum(),
                outgoing.clone().map(square).sum(),
                incoming.clone().count() as f64 - outgoing.clone().count() as f64,
                stream,
            );
            if let Some(factor) = factor {
                incoming.for_each(|i| weights[i] = (f64::from(weights[i]) * factor) as f32);
                outgoing.for_each(|i| weights[i] = (f64::from(weights[i]) / factor) as f32);
            }
        }
    }
}

/// The factor c, if it is accepted. The squared norms are in units of the prior's σ, and the Jacobian is c to the power
/// `excess`. The proposal is the Laplace approximation for log c, which is the same wherever on its orbit the unit is.
fn propose(incoming: f64, outgoing: f64, excess: f64, stream: &mut Stream) -> Option<f64> {
    let root = (excess * excess + 4.0 * incoming * outgoing).sqrt();
    // The two forms are equal, and each avoids a cancellation.
    let square_at_mode =
        if excess >= 0.0 { (root + excess) / (2.0 * incoming) } else { 2.0 * outgoing / (root - excess) };
    let mode = 0.5 * libm::log(square_at_mode);
    let precision = 2.0 * root;
    let normal = stream.normal();
    let log_factor = mode + normal / precision.sqrt();
    let factor = libm::exp(log_factor);
    let square = factor * factor;
    let log_target_ratio = excess * log_factor - 0.5 * (incoming * (square - 1.0) + outgoing * (1.0 / square - 1.0));
    let log_proposal_ratio = 0.5 * (precision * mode * mode - normal * normal);
    (libm::log(stream.uniform()) < log_target_ratio - log_proposal_ratio).then_some(factor)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{EngineKind, logits};
    use crate::random::Key;
    use crate::stats::{mean, standard_error};
    use crate::testing::{assert_near, some_moons};

    #[test]
    fn it_leaves_the_prior_and_the_function_as_they_are_and_mends_a_wrong_scale() {
        let builder = some_moons(8, 0).hidden(&[2, 5]).prior_sigmas(&[0.5, 2.0, 1.0], &[3.0, 1.0, 1.0]);
        let problem = builder.build().unwrap();
        let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
        let density = Density::for_problem(&problem, &*engine);
        let (first, second) = (problem.network.layers()[0], problem.network.layers()[1]);
        let columns = problem.data.train.columns();
        for (distortion, moves) in [(1.0, 1), (1.5, 30)] {
            let moved = |draw: u64| {
                let mut weights = problem.prior.draw(Key::new("test").with(draw));
                first.parameters().for_each(|i| weights[i] *= distortion);
                second.weights().for_each(|i| weights[i] /= distortion);
                let before = logits(&problem.network, &weights, &columns);
                let stream = &mut Key::new("moves").with(draw).stream();
                (0..moves).for_each(|_| rescale_units(density, &mut weights, stream));
                for (now, before) in logits(&problem.network, &weights, &columns).into_iter().zip(before) {
                    assert_near(now.into(), before.into(), 1e-3);
                }
                weights
            };
            let draws: Vec<Vec<f32>> = (0..4000).map(moved).collect();
            for (i, sigma) in problem.prior.sigmas().enumerate() {
                let squares: Vec<f64> = draws.iter().map(|draw| (f64::from(draw[i]) / sigma).powi(2)).collect();
                assert_near(mean(&squares), 1.0, 4.0 * standard_error(&squares));
            }
        }
    }
}
