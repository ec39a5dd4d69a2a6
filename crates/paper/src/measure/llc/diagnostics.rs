//! Diagnostics that show when a set of LLC estimates is unreliable.

use moonbayes_core::stats::interval::student_t;
use moonbayes_core::stats::mean_of;

use super::LlcEstimate;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LlcDiagnostics {
    pub estimates: usize,
    pub chains: usize,
    pub diverged_chains: usize,
    /// How many estimates are below zero, and how many are well above `most`.
    pub negative: usize,
    pub too_large: usize,
    /// Half the number of parameters. A regular minimum has that LLC, and a singular one less.
    pub most: f64,
    /// If the traces surely still rose after burn-in: by what share of the estimate.
    pub rise: Option<f64>,
}

impl LlcDiagnostics {
    /// Diagnoses estimates that were made with the same settings. `parameters` is the number of parameters of the loss.
    pub fn from_estimates(estimates: &[&LlcEstimate], parameters: usize) -> Self {
        let chains: usize = estimates.iter().map(|estimate| estimate.chains).sum();
        let diverged_chains: usize = estimates.iter().map(|estimate| estimate.diverged_chains).sum();
        let most = parameters as f64 / 2.0;
        let is_too_large =
            |estimate: &LlcEstimate| estimate.llc > 1.2 * most + (3.0 * estimate.standard_error).max(0.0).min(most);

        // One estimate's rise is noisy, so the test is on their mean.
        let known: Vec<_> = estimates.iter().filter(|estimate| estimate.rise[1].is_finite()).collect();
        let rise = mean_of(&known, |estimate| estimate.rise[0]);
        let error = (mean_of(&known, |estimate| estimate.rise[1].powi(2)) / known.len() as f64).sqrt();
        let size = mean_of(&known, |estimate| estimate.llc.abs());
        let freedom = (chains - diverged_chains).saturating_sub(estimates.len());
        let is_rising = rise > 0.05 * size && rise > 1.5 * student_t(freedom) * error;
        Self {
            estimates: estimates.len(),
            chains,
            diverged_chains,
            negative: estimates.iter().filter(|estimate| estimate.llc < 0.0).count(),
            too_large: estimates.iter().filter(|estimate| is_too_large(estimate)).count(),
            most,
            rise: is_rising.then(|| rise / size),
        }
    }
}
