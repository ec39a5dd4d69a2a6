//! What SMC found: the posterior, and the tempered posteriors about it.

use crate::dynamics::smc::{self, Particles, Replicate};
use crate::engine::Engine;
use crate::model::Problem;
use crate::model::draws::{Dependence, Draws};
use crate::model::prior::Prior;
use crate::random::Key;

/// Draws from one tempered posterior.
pub struct Rung<'a> {
    pub nbeta: f64,
    pub draws: Draws<'a>,
}

impl<'a> Rung<'a> {
    pub fn of(nbeta: f64, replicates: &'a [Particles]) -> Self {
        let groups = replicates.iter().map(|one| (&one.particles[..], &one.losses[..]));
        Self { nbeta, draws: Draws::of(Dependence::Replicates, groups) }
    }

    /// Draws at an nβ nearby.
    pub fn reweighted(&self, nbeta: f64) -> Self {
        Self { nbeta, draws: self.draws.reweighted(nbeta - self.nbeta) }
    }
}

pub struct Reference<'a> {
    pub replicates: Vec<&'a Replicate>,
    /// By rising β.
    pub rungs: Vec<Rung<'a>>,
    /// Which of them has β = 1.
    pub posterior: usize,
}

impl<'a> Reference<'a> {
    /// `None` without a replicate. `colder` has each nβ past the posterior's, with each replicate's particles there.
    pub fn of(replicates: Vec<&'a Replicate>, colder: &'a [(f64, Vec<Particles>)], problem: &Problem) -> Option<Self> {
        let ladder = smc::ladder(problem.n(), problem.nbeta());
        let rung = |(rung, &nbeta): (usize, &f64)| {
            let groups = replicates.iter().map(|replicate| replicate.rung(rung, ladder.len()));
            Rung { nbeta, draws: Draws::of(Dependence::Replicates, groups) }
        };
        let colder = colder.iter().map(|(nbeta, replicates)| Rung::of(*nbeta, replicates));
        let mut rungs: Vec<Rung> = ladder.iter().enumerate().map(rung).chain(colder).collect();
        if replicates.iter().any(|replicate| !replicate.later.losses.is_empty()) {
            let later =
                replicates.iter().map(|replicate| (&replicate.later.particles[..], &replicate.later.losses[..]));
            let posterior = &mut rungs[ladder.len() - 1].draws;
            *posterior = posterior.followed_by(&Draws::of(Dependence::Replicates, later));
        }
        (!replicates.is_empty()).then_some(Self { replicates, rungs, posterior: ladder.len() - 1 })
    }

    pub fn posterior(&self) -> &Rung<'a> {
        &self.rungs[self.posterior]
    }

    /// How many particles a replicate has.
    pub fn particles(&self) -> usize {
        self.rungs[0].draws.len() / self.replicates.len()
    }

    /// As many draws from the prior, which is the rung at nβ = 0.
    pub fn draw_prior(&self, engine: &dyn Engine, prior: &Prior) -> Vec<Particles> {
        let group = |index| smc::draw_from_prior(engine, prior, self.particles(), Key::new("prior rung").with(index));
        (0..self.replicates.len() as u64).map(group).collect()
    }
}
