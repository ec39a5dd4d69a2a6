//! Masses and KL at every ξ, for the report's slider: the page itself computes nothing.

use serde::{Deserialize, Serialize};

use crate::questions::clusters::posterior::{Posterior, PosteriorKind};
use crate::stats::distance::kl;
use crate::stats::{exps, logs};
use crate::tempering::{Candidate, Population, Profile, XI_GRID};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explorer {
    /// The grid, with the ξ that was used.
    pub xi: Vec<f64>,
    pub used: usize,
    pub posteriors: Vec<(PosteriorKind, Vec<f64>)>,
    /// Each candidate, at each ξ.
    pub candidates: Vec<(Candidate, Vec<Setting>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setting {
    pub masses: Vec<f64>,
    /// From each posterior, on all the seeds.
    pub kl: Vec<f64>,
}

impl Explorer {
    pub fn of(population: &Population, profile: &Profile, used: f64, posteriors: &[&Posterior]) -> Self {
        let (below, above) = (XI_GRID.iter().filter(|&&xi| xi < used), XI_GRID.iter().filter(|&&xi| xi > used));
        let xi: Vec<f64> = below.clone().chain([&used]).chain(above).copied().collect();
        let posteriors: Vec<_> = posteriors.iter().map(|posterior| (posterior.kind, posterior.masses())).collect();
        let setting = |candidate, xi: f64| {
            let log_masses = population.log_masses(candidate, &profile.log_d(xi));
            Setting {
                masses: exps(&log_masses),
                kl: posteriors.iter().map(|(_, masses)| kl(&logs(masses), &log_masses)).collect(),
            }
        };
        let candidates =
            Candidate::ALL.map(|candidate| (candidate, xi.iter().map(|&xi| setting(candidate, xi)).collect())).to_vec();
        Self { used: below.count(), xi, posteriors, candidates }
    }
}
