//! The reference posterior: sampling it, and querying it.

mod networks;
mod own_loss;
mod rounds;
mod tempered;

use std::sync::OnceLock;

use ndarray::Array2;

use crate::checks::Checks;
use crate::error::{Error, Result};
use crate::free_energy::{evidence, ladder};
use crate::parallel::once;
use crate::reference::{ColderRung, Reference, Rung, Sampled};
use crate::smc::{Density, Replicate, Round};
use crate::stats::Estimate;
pub use networks::{Networks, Predictions};
pub use own_loss::LossProblem;
pub use rounds::{Goal, Next, Shortfall};
pub use tempered::Tempered;

/// What a [`Posterior`] can be over: a problem's [`Networks`], or a [`LossProblem`].
pub trait Model: Sync {
    #[doc(hidden)]
    fn density(&self) -> Density<'_>;
}

/// Draws from a model's posterior and from its tempered posteriors, by sequential Monte Carlo (SMC).
///
/// A tempered posterior has the density ρ(w)·exp(−nβ·L(w)), where ρ is the prior and L the mean loss. The posterior
/// itself is at nβ = n, the number of rows, or at n/s² for a regression with the noise s.
pub struct Posterior<M = Networks> {
    model: M,
    sampled: Sampled,
    checks: OnceLock<Checks>,
}

impl<M: Model> Posterior<M> {
    fn checked(self) -> Result<Self> {
        match self.checks().failure() {
            None => Ok(self),
            Some(failure) if self.checks().noises_differ() => Err(Error::Failed(format!(
                "the targets share one learned noise, but their residuals differ by a factor of {:.1}; take one target at a time",
                failure.check.value
            ))),
            Some(failure) => Err(Error::Failed(format!(
                "the posterior failed {} of its {} checks, such as `{}` at nβ = {:.1}; raise `budget` in SmcSettings",
                failure.failed,
                failure.of,
                failure.check.quantity.name(),
                failure.check.nbeta
            ))),
        }
    }

    /// The nβ of the posterior itself. With a learned noise, it is that of the median noise.
    pub fn nbeta(&self) -> f64 {
        self.sampled.nbeta
    }

    /// The draws, a row each, replicate after replicate. Those of one replicate are not independent.
    ///
    /// A network's parameters lie layer by layer, as in PyTorch: the weights as `[output][input]`, and then the biases.
    pub fn draws(&self) -> Array2<f32> {
        rows_of(self.reference().posterior())
    }

    /// Draws of the tempered posterior at this nβ. They are made and checked now, from the nearest that were kept.
    ///
    /// # Errors
    /// If nβ lies outside the range that was sampled, or the draws fail a check.
    pub fn draws_at(&self, nbeta: f64) -> Result<Array2<f32>> {
        let tempered = self.tempered_at(nbeta)?;
        match tempered.checks.failure() {
            None => Ok(rows_of(&tempered.rung())),
            Some(failure) => Err(Error::Failed(format!(
                "the draws at nβ = {nbeta} failed the check `{}`; raise `effort` in SmcSettings",
                failure.check.quantity.name()
            ))),
        }
    }

    /// The log of the marginal likelihood, with a regression's targets in their own units and a learned noise integrated
    /// out.
    ///
    /// The interval covers both passes of bidirectional Monte Carlo: the forward pass from the prior, which is biased
    /// low, and the backward pass, which is biased high.
    pub fn log_evidence(&self) -> Estimate {
        evidence::log_evidence(self.density(), &self.sampled.reference())
    }

    /// The learning coefficient at the posterior, λ(n) = (nβ)²·Var L. A regular model's is half its number of parameters.
    /// This is not the *local* learning coefficient of one solution.
    pub fn lambda(&self) -> Estimate {
        let reference = self.sampled.reference();
        ladder::rows(&reference)[reference.posterior].lambda
    }

    /// The mean training loss of the draws.
    pub fn mean_loss(&self) -> Estimate {
        let reference = self.sampled.reference();
        ladder::mean_loss(&reference, &reference.posterior().draws)
    }

    /// The checks of the draws, which need no second sampler.
    pub fn checks(&self) -> &Checks {
        once(&self.checks, || Checks::run(self.density(), &self.sampled.reference()))
    }
}

/// For the command, which samples in parts and keeps them on disk.
#[doc(hidden)]
impl<M: Model> Posterior<M> {
    /// Assembles a posterior from at least one replicate.
    pub fn from_parts(model: M, round: Round, replicates: Vec<Replicate>) -> Self {
        let sampled = Sampled::new(model.density(), round, replicates);
        Self { model, sampled, checks: OnceLock::new() }
    }

    /// Extends the ladder by one colder rung.
    pub fn add(&mut self, rung: ColderRung) {
        self.sampled.add(rung);
        self.checks = OnceLock::new();
    }

    pub fn sampled(&self) -> &Sampled {
        &self.sampled
    }

    /// As [`Self::checks`], but `obtain` may load them from a cache instead of calling the function that it is given.
    pub fn checks_or(&self, obtain: impl FnOnce(&dyn Fn() -> Checks) -> Checks) -> &Checks {
        once(&self.checks, || obtain(&|| Checks::run(self.density(), &self.sampled.reference())))
    }

    pub fn density(&self) -> Density<'_> {
        self.model.density()
    }

    /// Whether the posterior passes its checks. Failures at the added colder rungs are ignored, since no other result
    /// depends on those.
    pub fn is_trusted(&self) -> bool {
        self.checks().first_failure().is_none_or(|nbeta| nbeta > self.sampled.coldest_own_nbeta())
    }

    /// The draws, rung by rung. If the posterior is trusted, the ladder is cut before the first rung that failed a
    /// check.
    pub fn reference(&self) -> Reference<'_> {
        let mut reference = self.sampled.reference();
        if !self.sampled.colder.is_empty() && self.is_trusted() {
            let failed = self.checks().first_failure().unwrap_or(f64::INFINITY);
            reference.rungs.retain(|rung| rung.nbeta < failed);
        }
        reference
    }
}

fn rows_of(rung: &Rung) -> Array2<f32> {
    let networks = &rung.draws.networks;
    Array2::from_shape_vec((networks.len(), networks[0].len()), networks.concat()).expect("networks of one size")
}
