//! Masses and KL at every ξ, for the report's slider: the page itself computes nothing.

use moonbayes_core::stats::distance::kl;
use moonbayes_core::stats::{exps, logs};
use serde::{Deserialize, Serialize};

use super::bootstrapped_fit::{BootstrappedFit, as_dyn};
use crate::analysis::clusters::posterior::{PosteriorKind, PosteriorMasses, Replicates};
use crate::tempering::{Candidate, XI_GRID};

/// The slider's values against one posterior, on the seeds that its rows of Table 2 are scored on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explorer {
    pub posterior: PosteriorKind,
    pub masses: Vec<f64>,
    /// The grid, with the ξ that was used.
    pub xi: Vec<f64>,
    pub used: usize,
    /// For each of `Candidate::ALL`, at each ξ: the masses, and their KL from the posterior.
    pub candidates: Vec<Vec<(Vec<f64>, f64)>>,
}

impl Explorer {
    pub fn from_bootstrapped_fit(
        BootstrappedFit { seeds, fit, .. }: &BootstrappedFit,
        posterior: &PosteriorMasses,
    ) -> Self {
        let used = fit.xi();
        let integrals = seeds.smc.map(|smc| smc.integrals(Replicates::All));
        let (below, above) = (XI_GRID.iter().filter(|&&xi| xi < used), XI_GRID.iter().filter(|&&xi| xi > used));
        let xi: Vec<f64> = below.clone().chain([&used]).chain(above).copied().collect();
        let masses = posterior.masses();
        let at = |candidate, xi: f64| {
            let log_masses = seeds.population.log_masses(candidate, &fit.profile.log_d(xi), as_dyn(&integrals));
            (exps(&log_masses), kl(&logs(&masses), &log_masses))
        };
        let by_xi = |candidate: Candidate| {
            if candidate.uses_diffusion() {
                xi.iter().map(|&xi| at(candidate, xi)).collect()
            } else {
                vec![at(candidate, used); xi.len()]
            }
        };
        let candidates = Candidate::ALL.map(by_xi).to_vec();
        Self { posterior: posterior.kind, used: below.count(), xi, masses, candidates }
    }
}
