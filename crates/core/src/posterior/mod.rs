//! The reference posterior: sampling it, and querying it.

mod driver;
mod networks;
mod own_loss;
mod rounds;
mod store;
mod tempered;
#[cfg(test)]
mod tests;

use ndarray::Array2;

use crate::checks::{Checks, Failure, Quantity};
use crate::error::{Error, Result, input, require};
use crate::free_energy::{evidence, ladder};
use crate::limits;
use crate::reference::{Basis, Reference, Rung, Sampled};
use crate::sampler::{Density, Round, Sampler, SmcSettings};
use crate::stats::{Estimate, number};
pub use driver::{Driver, EvidenceGoal, Goal, Outcome};
pub use networks::{Networks, Predictions};
pub use own_loss::LossProblem;
pub use rounds::{Shortfall, first_round};
pub use store::{Make, NoStore, Store};
pub use tempered::Tempered;

/// What a [`Posterior`] can be over: a problem's [`Networks`], or a [`LossProblem`].
pub trait Model: Sync {
    #[doc(hidden)]
    fn density(&self) -> Density<'_>;

    /// The sampler on the CPU.
    #[doc(hidden)]
    fn sampler(&self, round: Round) -> Sampler<'_> {
        Sampler::new(self.density(), None, round)
    }

    /// The sampler on the model's GPU, if it has one.
    #[doc(hidden)]
    fn fastest_sampler(&self, round: Round) -> Result<Sampler<'_>> {
        Ok(self.sampler(round))
    }
}

/// Draws from a model's posterior and from its tempered posteriors, with the evidence and the checks.
///
/// A tempered posterior has the density ρ(w)·exp(−nβ·L(w)), where ρ is the prior and L the mean loss. The posterior
/// itself is at nβ = n, the number of rows, or at n/s² for a regression with the noise s.
pub struct Posterior<M = Networks> {
    model: M,
    sampled: Sampled,
    /// Those of the draws, and of the rungs that can be used.
    checks: Checks,
    /// Why the ladder ends where it does, or why there is none, if that is a failed check.
    ladder_failure: Option<Failure>,
    /// The core-minutes in all that the first thing which it lacks is expected to need, or 0.
    work_needed: f64,
    /// Whether the chains were given up, since longer ones were not helping.
    is_stalled: bool,
}

impl<M: Model> Posterior<M> {
    fn unchecked(model: M, sampled: Sampled) -> Self {
        Self { model, sampled, checks: Checks::default(), ladder_failure: None, work_needed: 0.0, is_stalled: false }
    }

    /// All the work at once, with nothing kept on the way. It may fail its checks.
    fn sample_unchecked(model: M, settings: &SmcSettings) -> Result<Self> {
        settings.validate()?;
        let density @ Density { engine, temperature, .. } = model.density();
        settings.check_ladder(engine.points(), temperature)?;
        limits::storable(
            settings.numbers_kept(engine.points(), temperature, engine.dim()),
            "smc.particles or smc.draws",
        )?;
        let first = first_round(density, *settings);
        let goal = Goal { evidence: EvidenceGoal::IfCheap, ..Goal::default() };
        let posterior =
            match (Driver { settings: *settings, goal, store: &NoStore(settings.replicates) }).run(model, first)? {
                Outcome::Sampled(posterior) => *posterior,
                Outcome::Missing { overrun } => {
                    let forecast = number(overrun.unwrap_or(settings.budget));
                    return Err(input!(
                        "this posterior would take at least {forecast} core-minutes; raise `budget` in SmcSettings"
                    ));
                }
                Outcome::Unchecked { .. } => unreachable!("without a store, every check is made"),
            };
        let reached = posterior.sampled.coldest().0;
        require!(
            !posterior.is_trusted() || settings.coldest.is_none_or(|coldest| reached >= coldest),
            "the sampler reached only nβ = {reached:.0}; raise `budget` in SmcSettings"
        );
        Ok(posterior)
    }

    fn checked(self) -> Result<Self> {
        let Some(failure) = self.checks.failure() else { return Ok(self) };
        let check = failure.check;
        Err(Error::Failed(if self.checks.noises_differ() {
            format!(
                "the targets share one learned noise, but their residuals differ by a factor of {:.1}; take one target at a time",
                check.value
            )
        } else if self.is_stalled {
            format!(
                "the chains do not mix (R-hat {}), and longer ones are not helping; use a smaller network",
                number(self.rhat().unwrap_or(f64::NAN))
            )
        } else {
            format!(
                "the posterior failed {} of its {} checks, such as `{}` at nβ = {:.1}; raise `budget` in SmcSettings",
                failure.failed,
                failure.of,
                check.quantity.name(),
                check.nbeta
            )
        }))
    }

    /// Why the draws are accepted, if they pass their checks.
    pub fn basis(&self) -> Basis {
        self.sampled.basis()
    }

    /// If the draws come from independent chains: the largest R-hat of the loss, the norm and the least certain predictions.
    pub fn rhat(&self) -> Option<f64> {
        self.checks.find(Quantity::Rhat).map(|check| check.value)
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
        &self.checks
    }
}

/// For the command.
#[doc(hidden)]
impl<M: Model> Posterior<M> {
    pub fn sampled(&self) -> &Sampled {
        &self.sampled
    }

    pub fn density(&self) -> Density<'_> {
        self.model.density()
    }

    /// Whether the draws pass their checks.
    pub fn is_trusted(&self) -> bool {
        self.checks.is_sound()
    }

    pub fn ladder_failure(&self) -> Option<Failure> {
        self.ladder_failure
    }

    /// The core-minutes in all that are expected to give what it lacks, or else those that it has taken.
    pub fn work_needed(&self) -> f64 {
        self.work_needed.max(self.sampled.spent())
    }

    pub fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    /// The draws, rung by rung. The ladder is cut before the first rung that failed a check.
    pub fn reference(&self) -> Reference<'_> {
        self.sampled.reference()
    }
}

fn rows_of(rung: &Rung) -> Array2<f32> {
    let networks = &rung.draws.networks;
    Array2::from_shape_vec((networks.len(), networks[0].len()), networks.concat()).expect("networks of one size")
}
