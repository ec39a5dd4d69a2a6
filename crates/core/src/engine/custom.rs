//! A library user's own loss, as an engine.

use super::{Batch, Block, Engine, Lanes, Leapfrog, Proposal, Walker, trajectories_by_block};

/// A differentiable loss over one slice of parameters.
pub trait Loss: Sync {
    /// Returns L(w) and writes ∇L(w) into `gradient`, which has the length of `w` and arrives zeroed.
    fn evaluate(&self, w: &[f64], gradient: &mut [f64]) -> f64;
}

impl<F: Fn(&[f64], &mut [f64]) -> f64 + Sync> Loss for F {
    fn evaluate(&self, w: &[f64], gradient: &mut [f64]) -> f64 {
        self(w, gradient)
    }
}

/// Evaluates the loss lane by lane. It has no data points to choose among, so every batch is the full one.
///
/// Blocks hold the offset from `origin`, so that a point far from zero loses no precision in `f32`.
pub struct Custom<'a> {
    pub loss: &'a dyn Loss,
    pub origin: &'a [f64],
}

impl Engine for Custom<'_> {
    fn dim(&self) -> usize {
        self.origin.len()
    }

    fn points(&self) -> usize {
        1
    }

    fn loss(&self, weights: &Block) -> Lanes<f64> {
        self.loss_and_gradient(weights, &mut Block::zeros(self.dim()))
    }

    fn gradient(&self, weights: &Block, _: Batch, gradient: &mut Block) {
        self.loss_and_gradient(weights, gradient);
    }

    fn loss_and_gradient(&self, weights: &Block, gradient: &mut Block) -> Lanes<f64> {
        let mut point = self.origin.to_vec();
        let mut slope = self.origin.to_vec();
        let mut loss = f64::NAN;
        std::array::from_fn(|lane| {
            // Spare lanes repeat the last one in use.
            if lane == 0 || weights.rows().iter().any(|row| row[lane].to_bits() != row[lane - 1].to_bits()) {
                for ((w, origin), row) in point.iter_mut().zip(self.origin).zip(weights.rows()) {
                    *w = origin + f64::from(row[lane]);
                }
                slope.fill(0.0);
                loss = self.loss.evaluate(&point, &mut slope);
            }
            gradient.rows_mut().iter_mut().zip(&slope).for_each(|(row, &g)| row[lane] = g as f32);
            loss
        })
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        trajectories_by_block(self, leapfrog, walkers)
    }
}
