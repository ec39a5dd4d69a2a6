//! The free energy, the mean loss and the learning coefficient at every rung.

use serde::Serialize;

use crate::model::draws::Draws;
use crate::reference::{Reference, Rung};
use crate::stats::interval::student_t;
use crate::stats::{Estimate, column, log_sum_exp, mean, standard_error, variance};

/// The names are keys of summary.json. Each error is a Monte Carlo error.
#[derive(Clone, Debug, Serialize)]
pub struct LadderRow {
    pub nbeta: f64,
    /// log ∫ ρ·exp(−nβ·L), with no constant.
    pub log_z: Estimate,
    pub mean_loss: Estimate,
    /// λ(nβ) = (nβ)²·Var L (Imai, 2019).
    pub lambda: Estimate,
    /// For regression: the noise whose posterior this rung is, and the evidence at that noise.
    pub noise: f64,
    pub log_evidence: Estimate,
}

/// A value whose error comes from the scatter between the reference's replicates, of which there are few.
pub fn estimate(reference: &Reference, value: f64, error: f64) -> Estimate {
    Estimate::with_error(value, error, student_t(reference.replicates.len() - 1))
}

/// By rising nβ, with nothing yet for a regression's noise.
pub fn rows(reference: &Reference) -> Vec<LadderRow> {
    let by_replicate = log_zs(reference);
    let row = |(place, Rung { nbeta, draws, .. }): (usize, &Rung)| {
        let log_zs = column(&by_replicate, place);
        // The mean of Z is unbiased, and the mean of log Z is not.
        let log_z = log_sum_exp(&log_zs) - libm::log(log_zs.len() as f64);
        let mean_loss = mean(&draws.losses);
        let squares: Vec<f64> = draws.losses.iter().map(|loss| (nbeta * (loss - mean_loss)).powi(2)).collect();
        LadderRow {
            nbeta: *nbeta,
            log_z: estimate(reference, log_z, standard_error(&log_zs)),
            mean_loss: estimate(reference, mean_loss, error_of_mean(draws, &draws.losses)),
            lambda: estimate(reference, nbeta * nbeta * variance(&draws.losses), error_of_mean(draws, &squares)),
            noise: f64::NAN,
            log_evidence: Estimate::UNDEFINED,
        }
    };
    reference.rungs.iter().enumerate().map(row).collect()
}

/// From the scatter between replicates. A few can agree by luck, but never more closely than independent draws would.
fn error_of_mean(draws: &Draws, values: &[f64]) -> f64 {
    let means: Vec<f64> = draws.by_group(values).iter().map(|values| mean(values)).collect();
    standard_error(&means).max(standard_error(values))
}

/// The loss under one replicate at one rung.
struct Level {
    nbeta: f64,
    mean: f64,
    variance: f64,
}

/// As `[replicate][rung]`. SMC gives log Z at the posterior, and d log Z/d nβ = −E L carries it to the other rungs.
fn log_zs(reference: &Reference) -> Vec<Vec<f64>> {
    let losses: Vec<_> = reference.rungs.iter().map(|rung| rung.draws.by_group(&rung.draws.losses)).collect();
    let of_replicate = |replicate: usize| {
        let level = |rung: usize| Level {
            nbeta: reference.rungs[rung].nbeta,
            mean: mean(&losses[rung][replicate]),
            variance: variance(&losses[rung][replicate]),
        };
        let mut log_zs = vec![0.0];
        for rung in 1..losses.len() {
            log_zs.push(log_zs[rung - 1] - integral_of_loss(level(rung - 1), level(rung)));
        }
        let at_posterior = reference.replicates[replicate].log_evidence;
        log_zs.iter().map(|log_z| log_z - log_zs[reference.posterior] + at_posterior).collect()
    };
    (0..reference.replicates.len()).map(of_replicate).collect()
}

/// ∫ E L d nβ between two rungs. It is the trapezium rule in log nβ, corrected by the slopes (Friel, Hurn and Wyse,
/// 2014). The colder rung's loss is integrated apart, since it can dwarf the rest.
fn integral_of_loss(hot: Level, cold: Level) -> f64 {
    let width = libm::log(cold.nbeta / hot.nbeta);
    let excess = hot.nbeta * (hot.mean - cold.mean);
    let hot_slope = excess - hot.nbeta * hot.nbeta * hot.variance;
    let cold_slope = -cold.nbeta * cold.nbeta * cold.variance;
    cold.mean * (cold.nbeta - hot.nbeta) + width * excess / 2.0 + width * width * (hot_slope - cold_slope) / 12.0
}
