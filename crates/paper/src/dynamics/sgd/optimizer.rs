//! One parameter update, as PyTorch's `SGD` and `Adam` define it.

use moonbayes_core::engine::{Block, vectorized};
use moonbayes_core::math::flush;

use super::settings::{Optimizer, SgdSettings};

/// PyTorch's defaults for Adam.
const BETAS: (f64, f64) = (0.9, 0.999);
const EPSILON: f32 = 1e-8;

/// Takes step number `step`, counted from 1. `state` starts at zero, and `gradient` is used up.
pub fn update(
    settings: &SgdSettings,
    lr: f64,
    step: u64,
    decays: &Block,
    weights: &mut Block,
    gradient: &mut Block,
    state: &mut Block,
) {
    let momentum = settings.momentum as f32;
    vectorized(
        #[inline(always)]
        || {
            if settings.weight_decay as f32 > 0.0 {
                for ((g, w), decay) in gradient.iter_mut().zip(weights.iter_mut()).zip(decays.iter()) {
                    *w = flush(*w);
                    *g = decay.mul_add(*w, *g);
                }
            }
            let mut rate = lr as f32;
            if settings.optimizer == Optimizer::Adam {
                let correction = |beta: f64| 1.0 - libm::pow(beta, step as f64);
                rate = (lr / correction(BETAS.0)) as f32;
                let root_correction = correction(BETAS.1).sqrt() as f32;
                let (firsts, seconds) = state.split_at_mut(weights.len());
                for ((g, first), second) in gradient.iter_mut().zip(firsts).zip(seconds) {
                    *first = flush(((1.0 - BETAS.0) as f32).mul_add(*g - *first, *first));
                    *second = flush(((1.0 - BETAS.1) as f32).mul_add(*g * *g - *second, *second));
                    *g = *first / (second.sqrt() / root_correction + EPSILON);
                }
            } else if momentum > 0.0 {
                for (g, velocity) in gradient.iter_mut().zip(state.iter_mut()) {
                    *velocity = flush(momentum.mul_add(*velocity, *g));
                    *g = *velocity;
                }
            }
            for (w, g) in weights.iter_mut().zip(gradient.iter()) {
                *w = (-rate).mul_add(*g, *w);
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use moonbayes_core::testing::{self, assert_near};

    use super::*;

    #[test]
    fn every_optimiser_takes_pytorchs_steps() {
        let reference = serde_json::from_str::<serde_json::Value>(testing::PYTORCH).unwrap();
        let vector = |value: &serde_json::Value| serde_json::from_value::<Vec<f32>>(value.clone()).unwrap();
        assert_eq!(reference["optimisers"].as_array().unwrap().len(), 6);
        for case in reference["optimisers"].as_array().unwrap() {
            let settings = SgdSettings {
                optimizer: serde_json::from_value(case["optimizer"].clone()).unwrap(),
                lr: 0.1,
                momentum: case["momentum"].as_f64().unwrap(),
                weight_decay: case["weight_decay"].as_f64().unwrap(),
                ..SgdSettings::default()
            };
            let mut weights = Block::from_vectors(&[vector(&reference["start"])]);
            let mut state = Block::zeros(settings.state_vectors() * weights.dim());
            for (step, gradient) in (1..).zip(reference["gradients"].as_array().unwrap()) {
                let decays = Block::from_vectors(&[vec![settings.weight_decay as f32; weights.dim()]]);
                update(
                    &settings,
                    settings.lr,
                    step,
                    &decays,
                    &mut weights,
                    &mut Block::from_vectors(&[vector(gradient)]),
                    &mut state,
                );
            }
            for (ours, theirs) in weights.lane(0).into_iter().zip(vector(&case["end"])) {
                assert_near(ours.into(), theirs.into(), 1e-6);
            }
        }
    }
}
