//! The network study's own tempering, applied where the answer is known: basins are clusters, and draws from the
//! steady state are solutions.

use moonbayes_core::stats::distance::{kl, total_variation};
use moonbayes_core::stats::{exps, logs};
use serde::Serialize;

use super::landscape::{Convention, Landscape, expectation};
use crate::tempering::{Candidate, Member, Population, Spectral};

/// Draws are at evenly spaced quantiles, so a basin's share of them is off by at most one.
pub const DRAWS: usize = 100_000;

#[derive(Clone, Debug, Serialize)]
pub struct Link {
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

impl Link {
    pub fn masses(&self, candidate: Candidate) -> &[f64] {
        self.candidates.iter().find(|reading| reading.candidate == candidate).map_or(&[], |reading| &reading.masses)
    }

    pub fn of(landscape: &Landscape, n: f64) -> Self {
        let steady = landscape.steady(Convention::ZeroFlux);
        let log_prior = |cell: usize| -0.5 * landscape.w[cell].powi(2);
        let (mut members, mut passed) = (Vec::new(), 0.0);
        for (cell, mass) in exps(&steady).into_iter().enumerate() {
            passed += mass;
            let loss = landscape.loss[cell];
            let member = Member {
                cluster: landscape.basin_of(cell),
                loss,
                objective: loss,
                log_prior: log_prior(cell),
                alpha: f64::NAN,
                llc: f64::NAN,
            };
            members.resize((passed * DRAWS as f64).round() as usize, member);
        }
        let population = Population { members, k: landscape.basins.len(), n, spectral: Spectral::Cluster };
        let mean_d = |cells: &std::ops::Range<usize>| {
            expectation(&steady[cells.clone()], &landscape.diffusion[cells.clone()]) / landscape.gamma
        };
        let d: Vec<f64> = landscape.basins.iter().map(mean_d).collect();
        let posterior = landscape.by_basin(
            &landscape.loss.iter().enumerate().map(|(cell, loss)| log_prior(cell) - n * loss).collect::<Vec<_>>(),
        );
        let reading = |candidate| {
            let masses = population.log_masses(candidate, &logs(&d));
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
