//! Watanabe's two information criteria, as totals over the training points.

use std::f64::consts::SQRT_2;

use super::evidence::estimate;
use crate::engine::logits;
use crate::model::Problem;
use crate::model::data::Dataset;
use crate::parallel;
use crate::reference::Reference;
use crate::sampler::Curve;
use crate::stats::{Estimate, column, exps, log_normalize, log_sum_exp, mean, mean_of, standard_error, variance};

/// WAIC is unreliable if a point's log likelihood has a larger variance than this (Vehtari, Gelman and Gabry, 2017).
const MAX_VARIANCE: f64 = 0.4;
/// The number of points whose likelihoods are in memory at once.
const POINTS_AT_ONCE: usize = 512;

/// The mean of −Σ log p(y|w) at 1/ln n of the posterior's nβ (Watanabe, 2013).
pub fn wbic(problem: &Problem, reference: &Reference) -> Estimate {
    let n = problem.n() as f64;
    let posterior = reference.posterior().nbeta;
    let nbeta = posterior / libm::log(n);
    let wbic_from_mean_loss = |mean_loss: f64| posterior * mean_loss - n * problem.log_constant(posterior);
    if let Some(passes) = reference.passes() {
        // The mean loss is the slope of −log Z, which the passes estimate far better than a rung's few draws do. With
        // these two endpoints, the finite difference is exact if the mean loss is L₀ + λ/nβ.
        let hot = nbeta * libm::log(SQRT_2) / (SQRT_2 - 1.0);
        let slope = |curve: &&Curve| (curve.at(hot) - curve.at(SQRT_2 * hot)) / (SQRT_2 * hot - hot);
        let by_replicate: Vec<f64> = passes.iter().map(|curves| wbic_from_mean_loss(mean_of(curves, slope))).collect();
        return estimate(reference, mean(&by_replicate), standard_error(&by_replicate));
    }
    // The draws are reweighted from the hotter rung, so that the importance weights are bounded.
    let hotter = &reference.rungs[reference.rungs.partition_point(|rung| rung.nbeta <= nbeta).saturating_sub(1)];
    let from_losses = |losses: &Vec<f64>| {
        let weights = exps(&log_normalize(losses.iter().map(|loss| (hotter.nbeta - nbeta) * loss).collect()));
        wbic_from_mean_loss(weights.iter().zip(losses).map(|(weight, loss)| weight * loss).sum())
    };
    let by_replicate: Vec<f64> = hotter.draws.by_group(&hotter.draws.losses).iter().map(from_losses).collect();
    estimate(reference, from_losses(&hotter.draws.losses), standard_error(&by_replicate))
}

/// log p(y|w) at each of the `points`, for each network with the nβ that sets its noise.
pub fn log_likelihoods(problem: &Problem, points: &Dataset, networks: &[&[f32]], nbetas: &[f64]) -> Vec<Vec<f64>> {
    let likelihood = problem.network.likelihood;
    let columns = points.columns();
    let targets = likelihood.targets(points);
    parallel::map(networks.iter().zip(nbetas), |(weights, &nbeta)| {
        let constant = problem.log_constant(nbeta);
        let precision = nbeta / problem.n() as f64;
        let losses = likelihood.losses(logits(&problem.network, weights, &columns), &targets);
        losses.into_iter().map(|loss| constant - precision * f64::from(loss)).collect()
    })
}

/// Σ (−log E p(y|w) + Var log p(y|w)) under the posterior (Watanabe, 2010).
pub struct Waic {
    pub total: Estimate,
    /// The sum of the variances.
    pub penalty: f64,
    /// The standard error of the total that comes from having a finite number of data points.
    pub sampling_error: f64,
    /// The number of points at which WAIC is unreliable.
    pub unreliable_points: usize,
}

/// One point's part of WAIC.
struct Term {
    value: f64,
    variance: f64,
    by_replicate: Vec<f64>,
}

impl Waic {
    pub fn estimate(problem: &Problem, reference: &Reference) -> Self {
        let draws = &reference.posterior().draws;
        let term = |logs: &[f64]| variance(logs) - log_sum_exp(logs) + libm::log(logs.len() as f64);
        let mut values = Vec::new();
        let mut variances = Vec::new();
        let mut by_replicate = vec![0.0; draws.groups()];
        for rows in Vec::from_iter(0..problem.n()).chunks(POINTS_AT_ONCE) {
            let by_draw = log_likelihoods(problem, &problem.data.train.select(rows), &draws.networks, reference.nbetas);
            let term_at_point = |point: usize| {
                let logs = column(&by_draw, point);
                let by_replicate = draws.by_group(&logs).iter().map(|logs| term(logs)).collect();
                Term { value: term(&logs), variance: variance(&logs), by_replicate }
            };
            for term in parallel::map(0..rows.len(), term_at_point) {
                values.push(term.value);
                variances.push(term.variance);
                by_replicate.iter_mut().zip(term.by_replicate).for_each(|(sum, value)| *sum += value);
            }
        }
        Self {
            total: estimate(reference, values.iter().sum(), standard_error(&by_replicate)),
            penalty: variances.iter().sum(),
            sampling_error: problem.n() as f64 * standard_error(&values),
            unreliable_points: variances.iter().filter(|&&variance| variance > MAX_VARIANCE).count(),
        }
    }
}
