//! What SMC found: the posterior, and the tempered posteriors about it.

use std::sync::{Arc, OnceLock};

use crate::model::Problem;
use crate::model::draws::{Dependence, Draws};
use crate::parallel::once;
use crate::smc::{self, Particles, Replicate};
use crate::two_sample::TwoSample;

/// The test between the halves of one rung's replicates, once it has been made.
type Halves = Arc<OnceLock<Option<TwoSample>>>;

/// Draws from one tempered posterior.
#[derive(Clone)]
pub struct Rung<'a> {
    pub nbeta: f64,
    pub draws: Draws<'a>,
    halves: Halves,
}

impl<'a> Rung<'a> {
    pub fn of(nbeta: f64, replicates: &'a [Particles]) -> Self {
        Self { nbeta, draws: draws_of(replicates), halves: Halves::default() }
    }

    /// Draws at an nβ nearby.
    pub fn reweighted(&self, nbeta: f64) -> Self {
        Self { nbeta, draws: self.draws.reweighted(nbeta - self.nbeta), halves: Halves::default() }
    }

    /// The direct test of one half of the replicates against the other, if there are two. It is the floor of every test
    /// against this rung, and also the check that the replicates agree.
    pub fn between_halves(&self, problem: &Problem) -> Option<TwoSample> {
        *once(&self.halves, || TwoSample::between_halves(problem, &self.draws))
    }
}

fn draws_of<'a>(replicates: impl IntoIterator<Item = &'a Particles>) -> Draws<'a> {
    Draws::of(Dependence::Replicates, replicates.into_iter().map(|one| (&one.particles[..], &one.losses[..])))
}

/// All that the sampler produced, as it is stored.
pub struct Sampled {
    replicates: Vec<Replicate>,
    /// The values of nβ at which each replicate kept its particles.
    ladder: Vec<f64>,
    /// Each nβ past the posterior's, with each replicate's particles there.
    colder: Vec<(f64, Vec<Particles>)>,
    /// One for each rung.
    halves: Vec<Halves>,
}

impl Sampled {
    /// From at least one replicate, of a posterior at this nβ on so many rows.
    pub fn new(replicates: Vec<Replicate>, colder: Vec<(f64, Vec<Particles>)>, rows: usize, nbeta: f64) -> Self {
        let ladder = smc::ladder(rows, nbeta);
        let halves = (0..ladder.len() + colder.len()).map(|_| Halves::default()).collect();
        Self { replicates, ladder, colder, halves }
    }

    /// The same particles, rung by rung.
    pub fn reference(&self) -> Reference<'_> {
        let posterior = self.ladder.len() - 1;
        let mut levels: Vec<(f64, Draws)> = Vec::new();
        for (place, &nbeta) in self.ladder.iter().enumerate() {
            let groups = self.replicates.iter().map(|replicate| replicate.rung(place, self.ladder.len()));
            levels.push((nbeta, Draws::of(Dependence::Replicates, groups)));
        }
        if self.replicates.iter().any(|replicate| !replicate.later.losses.is_empty()) {
            let later = draws_of(self.replicates.iter().map(|replicate| &replicate.later));
            levels[posterior].1 = levels[posterior].1.followed_by(&later);
        }
        levels.extend(self.colder.iter().map(|(nbeta, replicates)| (*nbeta, draws_of(replicates))));
        let rungs = levels.into_iter().zip(&self.halves);
        Reference {
            replicates: &self.replicates,
            rungs: rungs.map(|((nbeta, draws), halves)| Rung { nbeta, draws, halves: halves.clone() }).collect(),
            posterior,
        }
    }
}

pub struct Reference<'a> {
    pub replicates: &'a [Replicate],
    /// By rising β.
    pub rungs: Vec<Rung<'a>>,
    /// Which of them has β = 1.
    pub posterior: usize,
}

impl<'a> Reference<'a> {
    pub fn posterior(&self) -> &Rung<'a> {
        &self.rungs[self.posterior]
    }

    /// How many particles a replicate has.
    pub fn particles(&self) -> usize {
        self.replicates[0].losses.len() / (self.posterior + 1)
    }
}
