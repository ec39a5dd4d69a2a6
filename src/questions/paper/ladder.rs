//! At what sample size, if any, is SGD Bayesian? Its masses are set against the tempered posterior at each β.

use serde::{Deserialize, Serialize};

use super::assessment::Divergence;
use crate::questions::clusters::posterior::Posterior;
use crate::stats::distance::kl;
use crate::stats::{Interval, RESAMPLES, argmin, bootstrap, column, logs};
use crate::tempering::{Candidate, Choice, Population};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RungMasses {
    pub beta: f64,
    pub nbeta: f64,
    pub masses: Vec<f64>,
    pub mass_intervals: Vec<Interval>,
    pub coverage: f64,
    pub coverage_interval: Interval,
    /// KL(posterior at β ‖ SGD), on all the seeds.
    pub kl: f64,
    pub kl_interval: Interval,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ladder {
    /// Whether β was fitted rather than given.
    pub fitted: bool,
    /// The chosen rung, by its place in `rungs`.
    pub rung: usize,
    pub beta: f64,
    pub nbeta: f64,
    /// Of a fitted nβ.
    pub nbeta_interval: Interval,
    pub rungs: Vec<RungMasses>,
}

impl Ladder {
    /// The posterior's rung is a row of Table 2, and takes its interval from there.
    pub fn agreeing_with(mut self, table: &[Divergence]) -> Self {
        if let Some((rung, row)) =
            self.rungs.iter_mut().find(|rung| rung.beta == 1.0).zip(Divergence::first(table, Candidate::Sgd))
        {
            rung.kl_interval = row.kl_interval;
        }
        self
    }

    /// A given β picks its nearest rung; otherwise the rung nearest in KL to the `fitting` seeds is chosen.
    pub fn of(rungs: &[(f64, Posterior)], beta: Choice, all: &Population, fitting: &Population) -> Self {
        let (betas, posteriors): (Vec<f64>, Vec<&Posterior>) = rungs.iter().map(|(beta, draws)| (*beta, draws)).unzip();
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
        let (rung, kls, curves) = (rung.unwrap_or(betas.len() - 1), curve(all, &targets), resampled(all));
        let nbeta_interval = nbeta_interval.including(betas[rung] * all.n);
        let describe = |(i, posterior): (usize, &Posterior)| RungMasses {
            beta: betas[i],
            nbeta: betas[i] * all.n,
            masses: posterior.masses(),
            mass_intervals: posterior.intervals(),
            coverage: posterior.coverage(),
            coverage_interval: posterior.coverage_interval(),
            kl: kls[i],
            kl_interval: Interval::of_divergence(kls[i], &column(&curves, i)),
        };
        let rungs = posteriors.iter().copied().enumerate().map(describe).collect();
        Self { fitted: beta == Choice::Fit, rung, beta: betas[rung], nbeta: betas[rung] * all.n, nbeta_interval, rungs }
    }
}
