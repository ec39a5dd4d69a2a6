//! Fig. 3 and Table 2 with their intervals. Each resample of the seeds refits ξ, but keeps the clusters.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use moonbayes_core::parallel;
use moonbayes_core::random::Stream;
use moonbayes_core::stats::distance::{jensen_shannon, kl, total_variation, wasserstein};
use moonbayes_core::stats::interval::Z;
use moonbayes_core::stats::{
    Estimate, Interval, argmin, bootstrap, column, exps, extent, log_normalize, log_sum_exp, logs, quantile,
};
use serde::{Deserialize, Serialize};

use crate::questions::clusters::posterior::{PosteriorKind, PosteriorMasses, log_of_clipped};
use crate::tempering::{Candidate, Choice, Population, Profile, XI_GRID};

/// The scan of KL(p ‖ t) over ξ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct XiScan {
    /// The ξ that tempering used: `best`, unless one was given.
    pub used: f64,
    #[serde(rename = "best,interval")]
    pub best: Estimate,
    pub grid: Vec<f64>,
    #[serde(rename = "kl,kl_interval")]
    pub kl: Vec<Estimate>,
    /// KL(p ‖ uniform), which any theory should beat.
    pub kl_uniform: f64,
}

impl XiScan {
    /// The ξ that was used, with its interval if it is the fitted one.
    pub fn in_use(&self) -> Estimate {
        if self.used == self.best.value { self.best } else { Estimate::without_interval(self.used) }
    }

    /// The least and the greatest ξ at which the theory is defined.
    pub fn defined(&self) -> (f64, f64) {
        extent(self.grid.iter().zip(&self.kl).filter(|(_, kl)| !kl.value.is_nan()).map(|(&xi, _)| xi))
            .unwrap_or((1.0, 1.0))
    }
}

/// A row of Table 2.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Divergence {
    pub posterior: PosteriorKind,
    pub candidate: Candidate,
    pub kl: Estimate,
    pub js: Estimate,
    pub tv: Estimate,
    pub wasserstein: Estimate,
    /// The ξ of the seeds that it is scored on, and the candidate's masses on them.
    pub xi: f64,
    pub masses: Vec<f64>,
}

impl Divergence {
    /// The first of `rows` that is of this candidate.
    pub fn first(rows: &[Self], candidate: Candidate) -> Option<&Self> {
        rows.iter().find(|row| row.candidate == candidate)
    }
}

/// The KL that sampling noise alone would give, were SGD's masses exactly the posterior's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoiseFloor {
    pub posterior: PosteriorKind,
    pub median: f64,
    /// Exceeded one time in twenty.
    pub high: f64,
}

/// All that follows from one set of seeds.
struct Fit {
    profile: Profile,
    /// It takes long, and with a given ξ only Fig. 3 needs it.
    scan: OnceLock<Vec<f64>>,
    used: f64,
    /// The log masses of each candidate and, under `None`, of the theory itself.
    log_masses: BTreeMap<Option<Candidate>, Vec<f64>>,
}

impl Fit {
    fn of(population: &Population, xi: Choice) -> Self {
        let mut fit =
            Self { profile: Profile::of(population), scan: OnceLock::new(), used: 1.0, log_masses: BTreeMap::new() };
        fit.used = if let Choice::Fixed(xi) = xi { xi } else { fit.best() };
        let log_d = fit.profile.log_d(fit.used);
        for candidate in Candidate::ALL {
            fit.log_masses.insert(Some(candidate), population.log_masses(candidate, &log_d));
        }
        fit.log_masses.insert(None, fit.profile.theory(log_d));
        fit
    }

    fn scan(&self) -> &[f64] {
        self.scan.get_or_init(|| self.profile.scan())
    }

    fn best(&self) -> f64 {
        argmin(self.scan().iter().copied()).map_or(1.0, |best| XI_GRID[best])
    }

    /// Resampling cannot find a solution heavier than any that was seen, and with skewed weights there usually is one.
    /// So some cluster gets one more, whose weight is the `heaviest` share that was seen over a uniform number, as the
    /// next record of a heavy tail would be. The more one solution carries, the heavier the tail is taken to be. With
    /// even weights that changes next to nothing.
    fn allow_for_unseen(&mut self, candidate: Candidate, heaviest: f64, stream: &mut Stream) {
        let Some(log_masses) = self.log_masses.get_mut(&Some(candidate)) else { return };
        // It is likelier where there is weight already. The root gives light clusters more than their share.
        let waits: Vec<f64> =
            log_masses.iter().map(|log_mass| libm::log(-libm::log(stream.uniform())) - 0.5 * log_mass).collect();
        let (cluster, record) = (argmin(waits).unwrap_or(0), libm::pow(stream.uniform(), -1.0 - 2.0 * heaviest));
        let log_share = libm::log(heaviest * (record - 1.0) / 2.0);
        log_masses[cluster] = log_sum_exp(&[log_masses[cluster], log_share]);
        *log_masses = log_normalize(std::mem::take(log_masses));
    }
}

/// A distribution over the clusters.
#[derive(Clone, Debug)]
pub struct Distribution {
    pub masses: Vec<Estimate>,
    pub log_masses: Vec<f64>,
}

impl From<&PosteriorMasses> for Distribution {
    fn from(posterior: &PosteriorMasses) -> Self {
        Self { masses: posterior.estimates(), log_masses: logs(&posterior.masses()) }
    }
}

pub struct Assessment {
    seeds: usize,
    shares: Vec<f64>,
    fit: Fit,
    resamples: Vec<Fit>,
}

impl Assessment {
    pub fn of(population: &Population, xi: Choice, resamples: u64) -> Self {
        let fit = Fit::of(population, xi);
        let heaviest = [Candidate::Reweighted, Candidate::Density]
            .map(|candidate| (candidate, population.heaviest(candidate, &fit.profile.log_d(fit.used))));
        let resampled = |stream: &mut Stream| {
            let mut fit = Fit::of(&population.with(stream.resample(&population.members)), xi);
            heaviest.iter().for_each(|&(candidate, share)| fit.allow_for_unseen(candidate, share, stream));
            fit
        };
        Self {
            seeds: population.members.len(),
            shares: population.shares(),
            fit,
            resamples: bootstrap("seeds", resamples, resampled),
        }
    }

    fn across(&self, value: impl Fn(&Fit) -> f64) -> Vec<f64> {
        self.resamples.iter().map(value).collect()
    }

    pub fn profile(&self) -> &Profile {
        &self.fit.profile
    }

    pub fn used(&self) -> f64 {
        self.fit.used
    }

    /// Each cluster's log D_ξ, at the ξ in use.
    pub fn log_d(&self) -> Vec<f64> {
        self.fit.profile.log_d(self.fit.used)
    }

    pub fn alpha(&self, cluster: usize) -> Estimate {
        Estimate::bootstrapped(self.fit.profile.alphas[cluster], &self.across(|fit| fit.profile.alphas[cluster]))
    }

    pub fn xi(&self) -> XiScan {
        let log_shares = &self.fit.profile.log_shares;
        XiScan {
            used: self.fit.used,
            best: Estimate::bootstrapped(self.fit.best(), &parallel::map(&self.resamples, Fit::best)),
            grid: XI_GRID.clone(),
            kl: parallel::map(0..XI_GRID.len(), |i| {
                Estimate::of_divergence(self.fit.scan()[i], &self.across(|fit| fit.scan()[i]))
            }),
            kl_uniform: kl(log_shares, &logs(&vec![1.0 / log_shares.len() as f64; log_shares.len()])),
        }
    }

    /// A candidate's masses or, given none, those of the theory.
    pub fn distribution(&self, candidate: Option<Candidate>) -> Distribution {
        let estimate = |(cluster, mass): (usize, f64)| {
            let resampled = Interval::percentile(&self.across(|fit| libm::exp(fit.log_masses[&candidate][cluster])));
            let interval = match candidate {
                _ if mass.is_nan() => Interval::UNDEFINED,
                Some(Candidate::Sgd) => resampled.hull(Interval::of_share(mass, self.seeds as f64, Z)),
                // A mass that underflows is still not zero.
                _ => resampled.hull(Interval(mass, mass.max(f64::MIN_POSITIVE))),
            };
            Estimate::new(mass, interval)
        };
        let log_masses = self.fit.log_masses[&candidate].clone();
        let masses = if candidate == Some(Candidate::Sgd) { self.shares.clone() } else { exps(&log_masses) };
        Distribution { masses: masses.into_iter().enumerate().map(estimate).collect(), log_masses }
    }

    fn perturbations(&self, posterior: &PosteriorMasses) -> Vec<Vec<f64>> {
        bootstrap("posterior", self.resamples.len() as u64, |stream| posterior.perturbed(stream))
    }

    /// One row for each of `Candidate::ALL`.
    pub fn divergences(&self, posterior: &PosteriorMasses) -> Vec<Divergence> {
        self.distances(posterior, Candidate::ALL).to_vec()
    }

    pub fn distances<const N: usize>(
        &self,
        posterior: &PosteriorMasses,
        candidates: [Candidate; N],
    ) -> [Divergence; N] {
        let (target, perturbed) = (logs(&posterior.masses()), self.perturbations(posterior));
        let row = |candidate: Candidate| {
            let distances = |b: &[f64], fit: &Fit| {
                let q = &fit.log_masses[&Some(candidate)];
                [kl(b, q), jensen_shannon(b, q), total_variation(b, q), wasserstein(b, q, &self.fit.profile.losses)]
            };
            let [kl, js, tv, wasserstein] = distances(&target, &self.fit);
            let resampled: Vec<_> = perturbed.iter().zip(&self.resamples).map(|(b, fit)| distances(b, fit)).collect();
            Divergence {
                xi: self.fit.used,
                masses: exps(&self.fit.log_masses[&Some(candidate)]),
                posterior: posterior.kind,
                candidate,
                kl: Estimate::of_divergence(kl, &column(&resampled, 0)),
                js: Estimate::of_divergence(js, &column(&resampled, 1)),
                tv: Estimate::of_distance(tv, &column(&resampled, 2)),
                wasserstein: Estimate::of_distance(wasserstein, &column(&resampled, 3)),
            }
        };
        candidates.map(row)
    }

    /// Moves the posterior's own noise on to SGD's masses, and scores it against resampled seeds.
    pub fn noise_floor(&self, posterior: &PosteriorMasses) -> NoiseFloor {
        let (shares, masses) = (&self.shares, posterior.masses());
        let once = |(perturbed, fit): (&Vec<f64>, &Fit)| {
            let moved: Vec<f64> = (0..shares.len()).map(|c| shares[c] + libm::exp(perturbed[c]) - masses[c]).collect();
            kl(&log_of_clipped(&moved), &fit.profile.log_shares)
        };
        let kls: Vec<f64> = self.perturbations(posterior).iter().zip(&self.resamples).map(once).collect();
        NoiseFloor { posterior: posterior.kind, median: quantile(&kls, 0.5), high: quantile(&kls, 0.95) }
    }
}
