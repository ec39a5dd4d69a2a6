//! Every reading of the paper's experiment: each space, k, rule, posterior and ξ. How many give its KL?

use moonbayes_core::stats::distance::kl;
use moonbayes_core::stats::logs;
use serde::{Deserialize, Serialize};

use super::bootstrapped_fit::ClusteredSeeds;
use crate::analysis::clusters::posterior::{PosteriorKind, PosteriorMasses};
use crate::analysis::clusters::smc::SmcMasses;
use crate::cluster::Space;
use crate::tempering::{Candidate, Choice, PAPER_XI, Population, Rule, Tempering};

/// The paper's KL between the posterior and tempered SGD.
pub const PAPER_KL: f64 = 0.009;

/// One interpretation of the paper's experiment. It tempers with the paper's D_ξ, whatever the run's own setting is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub space: Space,
    pub k: usize,
    pub rule: Rule,
    pub posterior: PosteriorKind,
    pub xi: f64,
    /// KL(posterior ‖ tempered SGD), and the same for the rule's control.
    pub kl: f64,
    pub kl_control: f64,
    pub coverage: f64,
    /// The posterior's largest cluster mass. Near 1, almost any masses that favour that cluster give a low KL.
    pub largest_mass: f64,
}

impl Reading {
    /// All the readings on one partition, each at the fitted ξ and then at the paper's.
    pub fn all(space: Space, population: &Population, smc: &SmcMasses, posteriors: &[PosteriorMasses]) -> Vec<Self> {
        let fits = [Choice::Fit, Choice::Fixed(PAPER_XI)]
            .map(|xi| ClusteredSeeds::new(population, Tempering::by_xi(xi), Some(smc)).fit(&Candidate::ALL));
        let mut readings = Vec::new();
        for rule in Rule::ALL {
            for posterior in posteriors {
                let masses = posterior.masses();
                let coverage = posterior.covered();
                readings.extend(fits.iter().map(|fit| Self {
                    space,
                    k: population.k,
                    rule,
                    posterior: posterior.kind,
                    xi: fit.xi(),
                    kl: kl(&logs(&masses), &fit.log_masses[&rule.into()]),
                    kl_control: kl(&logs(&masses), &fit.log_masses[&rule.control()]),
                    coverage,
                    largest_mass: masses.iter().copied().fold(0.0, f64::max),
                }));
            }
        }
        readings
    }
}
