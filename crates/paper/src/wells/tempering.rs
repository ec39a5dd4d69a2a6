//! The network study's own tempering, applied where the answer is known: basins are clusters, and draws from the
//! steady state are solutions.

use moonbayes_core::stats::distance::{kl, total_variation};
use moonbayes_core::stats::{exps, log_sum_exp, logs};
use serde::Serialize;

use super::landscape::{Convention, Landscape, expectation};
use crate::tempering::{Candidate, Integrals, Member, Population, Spectral};

/// Draws are at evenly spaced quantiles, so a basin's share of them is off by at most one.
pub const DRAWS: usize = 100_000;

#[derive(Clone, Debug, Serialize)]
pub struct TemperingComparison {
    pub n: f64,
    /// Each basin's steady-state mean of D, over γ.
    pub d: Vec<f64>,
    /// The basins' masses under N(0, 1)·exp(−nL).
    pub posterior: Vec<f64>,
    pub candidates: Vec<CandidateMasses>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CandidateMasses {
    pub candidate: Candidate,
    pub masses: Vec<f64>,
    pub kl: f64,
    pub tv: f64,
}

/// Each basin's integral of N(0, 1)·exp(−nβ·L), summed over the grid.
struct Quadrature<'a> {
    landscape: &'a Landscape,
    n: f64,
}

impl Quadrature<'_> {
    fn log_density(&self, cell: usize, nbeta: f64) -> f64 {
        -0.5 * self.landscape.w[cell].powi(2) - nbeta * self.landscape.loss[cell]
    }
}

impl Integrals for Quadrature<'_> {
    fn log_z(&self, basin: usize, nbeta: f64) -> f64 {
        log_sum_exp(&Vec::from_iter(self.landscape.basins[basin].clone().map(|cell| self.log_density(cell, nbeta))))
    }

    fn log_posterior_mass(&self, basin: usize) -> f64 {
        self.log_z(basin, self.n)
    }
}

impl TemperingComparison {
    pub fn masses(&self, candidate: Candidate) -> &[f64] {
        self.candidates.iter().find(|reading| reading.candidate == candidate).map_or(&[], |reading| &reading.masses)
    }

    pub fn compute(landscape: &Landscape, n: f64) -> Self {
        let steady = landscape.steady(Convention::ZeroFlux);
        let integrals = Quadrature { landscape, n };
        let mut members = Vec::new();
        let mut passed = 0.0;
        for (cell, mass) in exps(&steady).into_iter().enumerate() {
            passed += mass;
            let member = Member {
                log_prior: integrals.log_density(cell, 0.0),
                ..Member::with_loss(landscape.basin_of(cell), landscape.loss[cell])
            };
            members.resize((passed * DRAWS as f64).round() as usize, member);
        }
        let population = Population { members, k: landscape.basins.len(), n, spectral: Spectral::Cluster };
        let mean_d = |cells: &std::ops::Range<usize>| {
            expectation(&steady[cells.clone()], &landscape.diffusion[cells.clone()]) / landscape.gamma
        };
        let d: Vec<f64> = landscape.basins.iter().map(mean_d).collect();
        let posterior =
            landscape.by_basin(&Vec::from_iter((0..landscape.w.len()).map(|cell| integrals.log_density(cell, n))));
        let reading = |candidate| {
            let masses = population.log_masses(candidate, &logs(&d), Some(&integrals));
            CandidateMasses {
                candidate,
                kl: kl(&posterior, &masses),
                tv: total_variation(&posterior, &masses),
                masses: exps(&masses),
            }
        };
        Self { n, candidates: Candidate::ALL.map(reading).to_vec(), posterior: exps(&posterior), d }
    }
}
