//! The tempering results for one set of seeds: the real ones, or a resample.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use moonbayes_core::random::Stream;
use moonbayes_core::stats::{argmin, log_normalize, log_sum_exp};

use crate::tempering::{Candidate, Choice, ClusterProfile, DiffusionSource, Integrals, Population, Tempering, XI_GRID};

pub struct TemperingFit {
    pub profile: ClusterProfile,
    tempering: Tempering,
    /// The scan over ξ, computed lazily because it is slow and often only Fig. 3 needs it.
    scan: OnceLock<Vec<f64>>,
    pub log_masses: BTreeMap<Candidate, Vec<f64>>,
}

impl TemperingFit {
    pub fn new(
        population: &Population,
        tempering: Tempering,
        candidates: &[Candidate],
        integrals: Option<&dyn Integrals>,
    ) -> Self {
        let mut fit = Self {
            profile: ClusterProfile::from_population(population),
            tempering,
            scan: OnceLock::new(),
            log_masses: BTreeMap::new(),
        };
        let log_d =
            if candidates.iter().any(|candidate| candidate.uses_diffusion()) { fit.log_d() } else { Vec::new() };
        for &candidate in candidates {
            fit.log_masses.insert(candidate, population.log_masses(candidate, &log_d, integrals));
        }
        fit
    }

    pub fn scan(&self) -> &[f64] {
        self.scan.get_or_init(|| self.profile.scan())
    }

    pub fn best_xi(&self) -> f64 {
        argmin(self.scan().iter().copied()).map_or(1.0, |best| XI_GRID[best])
    }

    /// The given ξ, or else the best.
    pub fn xi(&self) -> f64 {
        if let Choice::Fixed(xi) = self.tempering.xi { xi } else { self.best_xi() }
    }

    /// The ξ that the rules temper with; NaN if their D is not D_ξ.
    pub fn xi_of_the_rules(&self) -> f64 {
        if self.tempering.source == DiffusionSource::Xi { self.xi() } else { f64::NAN }
    }

    /// Each cluster's log D, as the rules have it.
    pub fn log_d(&self) -> Vec<f64> {
        self.tempering.log_d(&self.profile, self.xi_of_the_rules())
    }

    /// The log masses that the paper's reading of the lemma gives SGD at this ξ.
    pub fn theory(&self) -> Vec<f64> {
        self.profile.theory(self.profile.log_d(self.xi()))
    }

    /// Resampling cannot find a solution heavier than any that was seen, and with skewed weights there usually is one.
    /// So some cluster gets one more, whose weight is the largest share that was seen, divided by a uniform number, as
    /// the next record of a heavy tail would be. The more one solution carries, the heavier the tail is taken to be.
    /// With even weights that changes next to nothing.
    pub fn add_unseen_weight(&mut self, candidate: Candidate, max_weight_share: f64, stream: &mut Stream) {
        let Some(log_masses) = self.log_masses.get_mut(&candidate) else { return };
        // The extra solution is likelier in a heavy cluster. The square root gives light clusters more than their
        // share.
        let waits: Vec<f64> =
            log_masses.iter().map(|log_mass| libm::log(-libm::log(stream.uniform())) - 0.5 * log_mass).collect();
        let cluster = argmin(waits).unwrap_or(0);
        let record = libm::pow(stream.uniform(), -1.0 - 2.0 * max_weight_share);
        let log_share = libm::log(max_weight_share * (record - 1.0) / 2.0);
        log_masses[cluster] = log_sum_exp(&[log_masses[cluster], log_share]);
        *log_masses = log_normalize(std::mem::take(log_masses));
    }
}
