//! The free energy, the mean loss and the learning coefficient at every rung.

use serde::Serialize;

use super::evidence::{self, estimate};
use crate::reference::{Reference, Rung};
use crate::sample::draws::Draws;
use crate::stats::{Estimate, mean, standard_error, variance};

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

/// The rows in order of increasing nβ. The fields for a regression's noise are left undefined.
pub fn rows(reference: &Reference) -> Vec<LadderRow> {
    let log_zs = evidence::log_zs(reference);
    let row = |(Rung { nbeta, draws, .. }, log_z): (&Rung, Estimate)| {
        let mean_loss = mean(&draws.losses);
        let squares: Vec<f64> = draws.losses.iter().map(|loss| (nbeta * (loss - mean_loss)).powi(2)).collect();
        LadderRow {
            nbeta: *nbeta,
            log_z,
            mean_loss: self::mean_loss(reference, draws),
            lambda: estimate(reference, nbeta * nbeta * variance(&draws.losses), error_of_mean(draws, &squares)),
            noise: f64::NAN,
            log_evidence: Estimate::UNDEFINED,
        }
    };
    reference.rungs.iter().zip(log_zs).map(row).collect()
}

pub fn mean_loss(reference: &Reference, draws: &Draws) -> Estimate {
    estimate(reference, mean(&draws.losses), error_of_mean(draws, &draws.losses))
}

/// The standard error of a mean, from the differences between replicates. A few replicates can agree by chance, so it
/// is never less than the error that the effective sample size implies.
fn error_of_mean(draws: &Draws, values: &[f64]) -> f64 {
    let means: Vec<f64> = draws.by_group(values).iter().map(|values| mean(values)).collect();
    standard_error(&means).max(standard_error(values) / draws.ess_fraction.sqrt())
}
