//! The posterior of a user's own loss.

use super::{Model, Posterior};
use crate::engine::{Batch, Block, Custom, Engine, Lanes, Leapfrog, Loss, Proposal, Walker, trajectories_by_block};
use crate::error::{Result, require};
use crate::limits;
use crate::model::noise::Temperature;
use crate::model::prior::Prior;
use crate::sampler::{Density, SmcSettings};

/// A [`Loss`] of your own with a normal prior. Its posterior has the density ρ(w)·exp(−n·L(w)).
///
/// If L is the mean negative log likelihood of the n rows, constants included, then
/// [`log_evidence`](Posterior::log_evidence) is the log of their marginal likelihood. Parameters are sampled in single
/// precision.
pub struct LossProblem<L> {
    loss: L,
    rows: usize,
    prior: Prior,
    zeros: Vec<f64>,
}

impl<L: Loss> LossProblem<L> {
    /// `loss` is a mean over `rows` data points. Each parameter's prior has mean zero and its standard deviation in
    /// `prior_sigmas`.
    ///
    /// # Errors
    /// If there are no rows or no parameters, or a standard deviation is not from 1e-6 to 1e6.
    pub fn new(loss: L, rows: usize, prior_sigmas: &[f64]) -> Result<Self> {
        limits::within("the number of rows", rows, 1..=limits::NBETA as usize)?;
        limits::within("the number of parameters", prior_sigmas.len(), 1..=limits::PARAMETERS)?;
        for sigma in prior_sigmas {
            require!(limits::SIGMA.contains(sigma), "a prior's σ must be from 1e-6 to 1e6, not {sigma}");
        }
        Ok(Self { loss, rows, prior: Prior::with_sigmas(prior_sigmas), zeros: vec![0.0; prior_sigmas.len()] })
    }

    /// Samples the posterior, as [`Problem::sample`](crate::model::Problem::sample) does. The same settings give the same draws.
    ///
    /// # Errors
    /// If a setting is out of range, the loss is not finite at a draw of the prior, or the budget ends before the
    /// posterior passes its checks.
    pub fn sample(self, settings: &SmcSettings) -> Result<Posterior<Self>> {
        self.sample_unchecked(settings)?.checked()
    }

    /// As [`Self::sample`], but it also returns a posterior that fails its [checks](Posterior::checks), whose numbers
    /// may be wrong by more than their errors.
    ///
    /// # Errors
    /// If a setting is out of range, the loss is not finite at a draw of the prior, or the budget is too small for any
    /// posterior.
    pub fn sample_unchecked(self, settings: &SmcSettings) -> Result<Posterior<Self>> {
        Posterior::sample_unchecked(self, settings)
    }

    fn by_lane(&self) -> Custom<'_> {
        Custom { loss: &self.loss, origin: &self.zeros }
    }
}

impl<L: Loss> Model for LossProblem<L> {
    fn density(&self) -> Density<'_> {
        Density { engine: self, prior: &self.prior, temperature: Temperature::Fixed(self.rows as f64), problem: None }
    }
}

#[doc(hidden)]
impl<L: Loss> Engine for LossProblem<L> {
    fn dim(&self) -> usize {
        self.zeros.len()
    }

    fn points(&self) -> usize {
        self.rows
    }

    fn loss(&self, weights: &Block) -> Lanes<f64> {
        self.by_lane().loss(weights)
    }

    fn gradient(&self, weights: &Block, batch: Batch, gradient: &mut Block) {
        self.by_lane().gradient(weights, batch, gradient);
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        trajectories_by_block(&self.by_lane(), leapfrog, walkers)
    }
}
