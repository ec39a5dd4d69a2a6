//! The exact posterior: sampling it, and reading it.

mod networks;
mod own_loss;

use std::sync::OnceLock;

use ndarray::Array2;

use crate::checks::Checks;
use crate::error::{Error, Result, require};
use crate::free_energy::{LadderRow, ladder};
use crate::limits;
use crate::parallel::{self, once};
use crate::reference::{Reference, Rung, Sampled};
use crate::smc::{self, Density, Particles, Replicate, Smc, SmcSettings};
use crate::stats::{Estimate, argmin};
pub use networks::{Networks, Predictions};
pub use own_loss::LossProblem;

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
    /// Samples without asking that the checks pass.
    fn sample_unchecked(model: M, settings: &SmcSettings) -> Result<Self> {
        let sampled = sample(model.density(), settings)?;
        Ok(Self { model, sampled, checks: OnceLock::new() })
    }

    fn checked(self) -> Result<Self> {
        match self.checks().failure() {
            None => Ok(self),
            Some(failure) => Err(Error::Failed(format!(
                "the posterior failed {} of its {} checks, such as `{}` at nβ = {:.1}; raise `effort` in SmcSettings",
                failure.failed,
                failure.of,
                failure.check.quantity.name(),
                failure.check.nbeta
            ))),
        }
    }

    /// The nβ of the posterior itself.
    pub fn nbeta(&self) -> f64 {
        self.density().engine.nbeta()
    }

    /// The draws, a row each, replicate after replicate. Those of one replicate are not independent.
    ///
    /// A network's parameters lie layer by layer, as in PyTorch: the weights as `[output][input]`, and then the biases.
    pub fn draws(&self) -> Array2<f32> {
        rows_of(self.reference().posterior())
    }

    /// The draws of the tempered posterior at this nβ. They are resampled from the nearest that was kept, so some repeat.
    ///
    /// # Errors
    /// If nβ lies outside the range that was sampled.
    pub fn draws_at(&self, nbeta: f64) -> Result<Array2<f32>> {
        self.rung_at(nbeta).map(|rung| rows_of(&rung))
    }

    /// The log of the marginal likelihood, with a regression's targets in their own units.
    ///
    /// Its error is from the scatter between the replicates, and leaves out any bias that they share. On a hard problem,
    /// see whether it moves with a higher `effort`.
    pub fn log_evidence(&self) -> Estimate {
        self.at_posterior().log_z.shifted(self.density().log_constant())
    }

    /// The learning coefficient at the posterior, λ(n) = (nβ)²·Var L. A regular model's is half its number of parameters.
    /// This is not the *local* learning coefficient of one solution.
    pub fn lambda(&self) -> Estimate {
        self.at_posterior().lambda
    }

    /// The mean training loss of the draws.
    pub fn mean_loss(&self) -> Estimate {
        self.at_posterior().mean_loss
    }

    /// The checks of the draws, which need no second sampler.
    pub fn checks(&self) -> &Checks {
        once(&self.checks, || Checks::of(self.density(), &self.reference()))
    }

    fn at_posterior(&self) -> LadderRow {
        let reference = self.reference();
        ladder::rows(&reference).swap_remove(reference.posterior)
    }
}

/// For the command, which samples in parts and keeps them on disk.
#[doc(hidden)]
impl<M: Model> Posterior<M> {
    /// From at least one replicate. `colder` has each nβ past the posterior's, with each replicate's particles there.
    pub fn from_parts(model: M, replicates: Vec<Replicate>, colder: Vec<(f64, Vec<Particles>)>) -> Self {
        let engine = model.density().engine;
        let sampled = Sampled::new(replicates, colder, engine.points(), engine.nbeta());
        Self { model, sampled, checks: OnceLock::new() }
    }

    /// The checks, which `obtain` may recall from elsewhere in place of calling the function that makes them.
    pub fn checks_or(&self, obtain: impl FnOnce(&dyn Fn() -> Checks) -> Checks) -> &Checks {
        once(&self.checks, || obtain(&|| Checks::of(self.density(), &self.reference())))
    }

    pub fn density(&self) -> Density<'_> {
        self.model.density()
    }

    pub fn reference(&self) -> Reference<'_> {
        self.sampled.reference()
    }

    /// Draws at any nβ on the ladder, from the nearest rung.
    pub fn rung_at(&self, nbeta: f64) -> Result<Rung<'_>> {
        let rungs = self.reference().rungs;
        let (hottest, coldest) = (rungs[0].nbeta, rungs[rungs.len() - 1].nbeta);
        require!(
            (0.999 * hottest..=coldest).contains(&nbeta),
            "nbeta must be from {hottest:.3} to {coldest}, where the ladder ends; smc.coldest takes it further"
        );
        let nearest = argmin(rungs.iter().map(|rung| libm::log(rung.nbeta / nbeta).abs())).unwrap_or(0);
        Ok(rungs[nearest].reweighted(nbeta))
    }
}

fn rows_of(rung: &Rung) -> Array2<f32> {
    let networks = &rung.draws.networks;
    Array2::from_shape_vec((networks.len(), networks[0].len()), networks.concat()).expect("networks of one size")
}

/// All the replicates at once, with nothing kept on the way.
fn sample(density: Density, settings: &SmcSettings) -> Result<Sampled> {
    settings.validate()?;
    let (rows, nbeta) = (density.engine.points(), density.engine.nbeta());
    let coldest = settings.coldest.unwrap_or(nbeta);
    require!(coldest >= nbeta, "smc.coldest must be at least the posterior's nβ = {nbeta}, not {coldest}");
    let rungs = smc::ladder(rows, nbeta).len();
    let populations = rungs + settings.draws - 1 + settings.colder(nbeta).len();
    limits::storable(settings.numbers_kept(populations, density.engine.dim()), "smc.particles or smc.draws")?;

    let sampler = Smc::of(density, settings);
    let replicates = sampler.run(&Vec::from_iter(0..settings.replicates as u64), &(), &|_| ())?;
    let mut colder = Vec::new();
    let mut from = nbeta;
    let mut particles: Vec<Particles> = replicates.iter().map(|replicate| replicate.posterior(rungs)).collect();
    for to in settings.colder(nbeta) {
        let cooled = parallel::map((0..).zip(&particles), |(index, kept)| sampler.cool(index, kept, [from, to], &()));
        particles = cooled.into_iter().collect::<Result<_>>()?;
        colder.push((to, particles.clone()));
        from = to;
    }
    Ok(Sampled::new(replicates, colder, rows, nbeta))
}
