//! What the sampler and its checks need to know of a model.

use std::ops::Range;

use crate::engine::Engine;
use crate::model::Problem;
use crate::model::prior::Prior;

/// ρ(w)·exp(−nβ·L(w)), where the engine gives L and the posterior's nβ.
#[derive(Clone, Copy)]
pub struct Density<'a> {
    pub engine: &'a dyn Engine,
    pub prior: &'a Prior,
    /// What the loss is made of, if it is a network's.
    pub problem: Option<&'a Problem>,
}

impl<'a> Density<'a> {
    pub fn of(problem: &'a Problem, engine: &'a dyn Engine) -> Self {
        Self { engine, prior: &problem.prior, problem: Some(problem) }
    }

    /// Where each layer's parameters lie. A loss that is not a network's has them all in one.
    pub fn layers(self) -> Vec<Range<usize>> {
        match self.problem {
            Some(problem) => problem.network.layers().iter().map(|layer| layer.parameters()).collect(),
            None => std::iter::once(0..self.engine.dim()).collect(),
        }
    }

    /// The part of the data's log likelihood that the loss leaves out.
    pub fn log_constant(self) -> f64 {
        self.problem.map_or(0.0, |problem| problem.n() as f64 * problem.log_constant())
    }
}
