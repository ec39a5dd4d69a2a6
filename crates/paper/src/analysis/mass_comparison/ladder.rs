//! At what sample size, if any, is SGD Bayesian? Its masses are set against the tempered posterior at each β.

use moonbayes_core::stats::distance::{kl, may_be_equal, root_gaps};
use moonbayes_core::stats::{Estimate, Interval, argmin, bootstrap, logs, shares};
use serde::{Deserialize, Serialize};

use super::bootstrapped_fit::resamples_for;
use crate::analysis::clusters::posterior::{PosteriorMasses, Replicates, log_of_clipped};
use crate::analysis::clusters::smc::{PooledIntegrals, SmcMasses, Target};
use crate::tempering::{Beta, Population};

/// The number of resamples for the interval of nβ. Each scans the whole ladder, and the grid is too coarse for more to
/// help.
const RESAMPLES_OF_NBETA: u64 = 400;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RungMasses {
    pub beta: f64,
    pub nbeta: f64,
    #[serde(rename = "masses,mass_intervals")]
    pub masses: Vec<Estimate>,
    pub coverage: Estimate,
    /// KL(posterior at β ‖ SGD), on all the seeds.
    pub kl: Estimate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ladder {
    /// Whether β was fitted rather than given.
    pub fitted: bool,
    /// Whether β is the matched one, which lies between the rungs.
    pub matched: bool,
    /// The chosen rung or the nearest, by its index in `rungs`.
    pub rung: usize,
    pub beta: f64,
    /// The chosen nβ. It has an interval unless the user stated it.
    pub nbeta: Estimate,
    /// The nβ that the masses alone point to, on the finest partition: see [`nbeta_by_masses`].
    pub nbeta_by_masses: Estimate,
    pub rungs: Vec<RungMasses>,
}

impl Ladder {
    /// A given β picks its nearest rung; otherwise the rung nearest in KL to the `fitting` seeds is chosen.
    /// `at_posterior` is the KL at β = 1, which Table 2 has already.
    pub fn compute(
        rungs: &[(f64, PosteriorMasses)],
        beta: Beta,
        all: &Population,
        fitting: &Population,
        at_posterior: Estimate,
        nbeta_by_masses: Estimate,
    ) -> Self {
        let (betas, posteriors): (Vec<f64>, Vec<&PosteriorMasses>) =
            rungs.iter().map(|(beta, draws)| (*beta, draws)).unzip();
        let nearest =
            |log_shares: &[f64], targets: &[Vec<f64>]| argmin(targets.iter().map(|target| kl(target, log_shares)));
        let resampled = |population: &Population| {
            bootstrap("ladder", resamples_for(all.members.len()), |stream| {
                // The colder rungs draw last, so that adding some leaves the others' intervals as they were.
                let (warm, cold) = posteriors.split_at(betas.partition_point(|&beta| beta <= 1.0));
                let mut targets: Vec<_> =
                    warm.iter().map(|posterior| posterior.perturbed(Replicates::All, stream)).collect();
                let seeds = population.with(stream.resample(&population.members));
                targets.extend(cold.iter().map(|posterior| posterior.perturbed(Replicates::All, stream)));
                (logs(&seeds.shares()), targets)
            })
        };
        let targets: Vec<_> = posteriors.iter().map(|posterior| logs(&posterior.masses())).collect();
        let (rung, nbeta_interval) = match beta {
            Beta::Matched => (betas.iter().position(|&beta| beta == 1.0), Interval::UNDEFINED),
            Beta::Fixed(beta) => (argmin(betas.iter().map(|rung| libm::log(rung / beta).abs())), Interval::UNDEFINED),
            Beta::Fit => {
                let best = |(seeds, targets): &(Vec<f64>, Vec<Vec<f64>>)| {
                    nearest(seeds, targets).map_or(f64::NAN, |rung| betas[rung] * all.n)
                };
                let refits: Vec<f64> = resampled(fitting).iter().map(best).collect();
                (nearest(&logs(&fitting.shares()), &targets), Interval::percentile(&refits))
            }
        };
        let rung = rung.unwrap_or(betas.len() - 1);
        let nbeta = Estimate::new(betas[rung] * all.n, nbeta_interval.including(betas[rung] * all.n));
        let log_shares = logs(&all.shares());
        let resamples = resampled(all);
        let kl_at = |rung: usize| {
            let pairs = || resamples.iter().map(|(seeds, targets)| (&targets[rung], seeds));
            let kls: Vec<f64> = pairs().map(|(b, p)| kl(b, p)).collect();
            let gaps: Vec<Vec<f64>> = pairs().map(|(b, p)| root_gaps(b, p)).collect();
            Estimate::bootstrap_divergence(kl(&targets[rung], &log_shares), &kls)
                .reaching_zero_if(may_be_equal(&root_gaps(&targets[rung], &log_shares), &gaps))
        };
        let describe = |(i, posterior): (usize, &PosteriorMasses)| RungMasses {
            beta: betas[i],
            nbeta: betas[i] * all.n,
            masses: posterior.estimates(),
            coverage: posterior.coverage(),
            kl: if betas[i] == 1.0 { at_posterior } else { kl_at(i) },
        };
        let rungs = posteriors.iter().copied().enumerate().map(describe).collect();
        Self { fitted: beta == Beta::Fit, matched: false, rung, beta: betas[rung], nbeta, nbeta_by_masses, rungs }
    }

    /// The tempered posterior that was chosen, given each rung's nβ.
    pub fn target(&self, rungs: &[f64]) -> Target {
        Target::Tempered(if self.matched { self.nbeta } else { Estimate::without_interval(rungs[self.rung]) })
    }

    /// Returns this ladder with the matched `nbeta` chosen. `posterior` is the posterior's own nβ.
    pub fn at_the_match(self, nbeta: Estimate, posterior: f64) -> Self {
        let gaps = self.rungs.iter().map(|rung| libm::log(rung.nbeta / nbeta.value.max(f64::MIN_POSITIVE)).abs());
        Self { matched: true, rung: argmin(gaps).unwrap_or(0), beta: nbeta.value / posterior, nbeta, ..self }
    }
}

/// The nβ under whose tempered posterior the seeds' clusters are likeliest. It sees no loss, so it is a check on the matched
/// nβ. It is infinite where the likelihood still rises at the coldest rung.
pub fn nbeta_by_masses(population: &Population, smc: &SmcMasses) -> Estimate {
    let nbetas = smc.nbetas();
    let likeliest = |shares: Vec<f64>, integrals: PooledIntegrals| {
        let log_shares = logs(&shares);
        let misfit = |&nbeta: &f64| {
            kl(&log_shares, &log_of_clipped(&Vec::from_iter((0..shares.len()).map(|cell| integrals.mass(cell, nbeta)))))
        };
        let misfits: Vec<f64> = nbetas.iter().map(misfit).collect();
        match argmin(misfits.iter().copied()) {
            Some(best) if misfits[best].is_finite() && best + 1 == nbetas.len() => f64::INFINITY,
            Some(best) if misfits[best].is_finite() => nbetas[best],
            _ => f64::NAN,
        }
    };
    let labels: Vec<usize> = population.members.iter().map(|member| member.cluster).collect();
    let resampled = bootstrap("nbeta by masses", RESAMPLES_OF_NBETA, |stream| {
        let resampled = shares(&stream.resample(&labels), population.k);
        likeliest(resampled, smc.perturbed_integrals(Replicates::All, stream))
    });
    let found = Estimate::bootstrapped(likeliest(population.shares(), smc.integrals(Replicates::All)), &resampled);
    // Each fit is rounded to the grid, so the interval reaches halfway to the next point on each side.
    let halfway = |end: f64, next: Option<&f64>| next.map_or(end, |next| (end + next) / 2.0);
    let low = halfway(found.low(), nbetas.iter().rfind(|&&nbeta| nbeta < found.low()));
    let high = halfway(found.high(), nbetas.iter().find(|&&nbeta| nbeta > found.high()));
    Estimate::new(found.value, Interval(low, high))
}
