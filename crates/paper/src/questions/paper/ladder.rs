//! At what sample size, if any, is SGD Bayesian? Its masses are set against the tempered posterior at each β.

use moonbayes_core::stats::distance::kl;
use moonbayes_core::stats::{Estimate, Interval, RESAMPLES, argmin, bootstrap, column, logs};
use serde::{Deserialize, Serialize};

use crate::questions::clusters::posterior::PosteriorMasses;
use crate::tempering::{Choice, Population};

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
    /// The chosen rung, by its place in `rungs`.
    pub rung: usize,
    pub beta: f64,
    /// It has an interval if it was fitted.
    pub nbeta: Estimate,
    pub rungs: Vec<RungMasses>,
}

impl Ladder {
    /// A given β picks its nearest rung; otherwise the rung nearest in KL to the `fitting` seeds is chosen.
    /// `at_posterior` is the KL at β = 1, which Table 2 has already.
    pub fn of(
        rungs: &[(f64, PosteriorMasses)],
        beta: Choice,
        all: &Population,
        fitting: &Population,
        at_posterior: Estimate,
    ) -> Self {
        let (betas, posteriors): (Vec<f64>, Vec<&PosteriorMasses>) =
            rungs.iter().map(|(beta, draws)| (*beta, draws)).unzip();
        let curve = |population: &Population, targets: &[Vec<f64>]| {
            let shares = logs(&population.shares());
            targets.iter().map(|target| kl(target, &shares)).collect::<Vec<_>>()
        };
        let resampled = |population: &Population| {
            bootstrap("ladder", RESAMPLES, |stream| {
                // The colder rungs draw last, so that adding some leaves the others' intervals as they were.
                let (warm, cold) = posteriors.split_at(betas.partition_point(|&beta| beta <= 1.0));
                let mut targets: Vec<_> = warm.iter().map(|posterior| posterior.perturbed(stream)).collect();
                let seeds = population.with(stream.resample(&population.members));
                targets.extend(cold.iter().map(|posterior| posterior.perturbed(stream)));
                curve(&seeds, &targets)
            })
        };
        let targets: Vec<_> = posteriors.iter().map(|posterior| logs(&posterior.masses())).collect();
        let (rung, nbeta_interval) = match beta {
            Choice::Fixed(beta) => (argmin(betas.iter().map(|rung| libm::log(rung / beta).abs())), Interval::UNDEFINED),
            Choice::Fit => {
                let best = |curve| argmin(curve).map_or(f64::NAN, |rung| betas[rung] * all.n);
                let refits: Vec<f64> = resampled(fitting).into_iter().map(best).collect();
                (argmin(curve(fitting, &targets)), Interval::percentile(&refits))
            }
        };
        let rung = rung.unwrap_or(betas.len() - 1);
        let nbeta = Estimate::new(betas[rung] * all.n, nbeta_interval.including(betas[rung] * all.n));
        let (kls, curves) = (curve(all, &targets), resampled(all));
        let describe = |(i, posterior): (usize, &PosteriorMasses)| RungMasses {
            beta: betas[i],
            nbeta: betas[i] * all.n,
            masses: posterior.estimates(),
            coverage: posterior.coverage(),
            kl: if betas[i] == 1.0 { at_posterior } else { Estimate::of_divergence(kls[i], &column(&curves, i)) },
        };
        let rungs = posteriors.iter().copied().enumerate().map(describe).collect();
        Self { fitted: beta == Choice::Fit, rung, beta: betas[rung], nbeta, rungs }
    }
}
