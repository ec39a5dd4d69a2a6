//! Compares fast LLC estimates with HMC's, and finds the settings under which they agree.

use moonbayes_core::engine::Engine;
use moonbayes_core::parallel::Tick;
use moonbayes_core::stats::{Estimate, argmin, mean_of};
use serde::{Deserialize, Serialize};

use super::llc::{LlcEstimate, LlcPlan, LlcSampler, LlcSettings};

/// The number of solutions to check against HMC, in each cluster or in all.
pub const CHECKED: usize = 4;
const STEPS: [f64; 7] = [1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2];
const LOCALIZATIONS: [f64; 4] = [1.0, 10.0, 30.0, 100.0];

/// A fifth of the work of [`LlcSettings::reference_hmc`], which is enough to show that a quick estimate
/// [is close](LlcCheck::is_close).
pub fn brief_settings(settings: &LlcSettings) -> LlcSettings {
    LlcSettings {
        chains: 4,
        burn_in: 32 * settings.leapfrogs,
        steps: 48 * settings.leapfrogs,
        ..settings.reference_hmc()
    }
}

/// The mean LLC of a few solutions, by a quick sampler and by HMC.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LlcCheck {
    pub llc: Estimate,
    pub hmc: Estimate,
    /// False where they differ by both 10% and three combined errors, or either is undefined.
    pub agrees: bool,
}

impl LlcCheck {
    pub fn compare(quick: &[&LlcEstimate], reference: &[&LlcEstimate]) -> Self {
        let pooled = |estimates: &[&LlcEstimate]| {
            let variance = mean_of(estimates, |estimate| estimate.standard_error.powi(2)) / estimates.len() as f64;
            Estimate::normal(mean_of(estimates, |estimate| estimate.llc), variance.sqrt())
        };
        let mut check = Self { llc: pooled(quick), hmc: pooled(reference), agrees: true };
        check.agrees = check.is_close() || check.gap() <= 3.0 * check.llc.error().hypot(check.hmc.error());
        check
    }

    fn gap(&self) -> f64 {
        (self.llc.value - self.hmc.value).abs()
    }

    pub fn is_close(&self) -> bool {
        self.gap() <= 0.1 * self.hmc.value.abs()
    }
}

/// One pair of settings in the scan.
#[derive(Clone, Debug, Serialize)]
pub struct GridPoint {
    pub localization: f64,
    pub step: f64,
    #[serde(flatten)]
    pub check: LlcCheck,
    /// The root-mean-square gap to HMC over the solutions, which counts noise as well as bias.
    pub error: f64,
    pub diverged_chains: usize,
    /// How many solutions HMC gave a negative LLC at this localization.
    pub negative: usize,
    /// nβ·(L − L(w*)) after burn-in, averaged over solutions and chains.
    pub trace: Vec<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Calibration {
    /// The sampler that was scanned.
    pub sampler: LlcSampler,
    pub seeds: Vec<u64>,
    pub trials: Vec<GridPoint>,
    /// The best trial, if any agrees with HMC.
    pub recommended: Option<GridPoint>,
}

fn with_own(grid: &[f64], own: f64) -> Vec<f64> {
    let mut values = [grid, &[own]].concat();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

/// How many ticks [`calibrate`] makes for each centre.
pub fn ticks(settings: &LlcSettings) -> u64 {
    let each = with_own(&STEPS, settings.step).len() * settings.chains + settings.reference_hmc().chains;
    (with_own(&LOCALIZATIONS, settings.localization).len() * each) as u64
}

pub fn calibrate(engine: &dyn Engine, plan: &LlcPlan, centres: &[(u64, &[f32])], tick: Tick) -> Calibration {
    let settings = &plan.settings;
    let sampler = if settings.sampler == LlcSampler::Hmc { LlcSampler::Sgld } else { settings.sampler };
    let mut trials = Vec::new();
    for localization in with_own(&LOCALIZATIONS, settings.localization) {
        let settings = LlcSettings { sampler, localization, ..settings.clone() };
        let reference = plan.with(settings.reference_hmc()).estimate(engine, centres, tick);
        for step in with_own(&STEPS, settings.step) {
            let quick = plan.with(LlcSettings { step, ..settings.clone() }).estimate(engine, centres, tick);
            trials.push(GridPoint {
                localization,
                step,
                check: LlcCheck::compare(&quick.iter().collect::<Vec<_>>(), &reference.iter().collect::<Vec<_>>()),
                error: mean_of(quick.iter().zip(&reference), |(a, b)| (a.llc - b.llc).powi(2)).sqrt(),
                diverged_chains: quick.iter().map(|estimate| estimate.diverged_chains).sum(),
                negative: reference.iter().filter(|estimate| estimate.llc < 0.0).count(),
                trace: (0..quick[0].trace.len()).map(|span| mean_of(&quick, |estimate| estimate.trace[span])).collect(),
            });
        }
    }
    // γ defines the quantity, so the user's own is kept unless no step works there or it gives negative values.
    let mut acceptable: Vec<&GridPoint> =
        trials.iter().filter(|trial| trial.check.agrees && trial.diverged_chains + trial.negative == 0).collect();
    let nearest = argmin(acceptable.iter().map(|trial| libm::log(trial.localization / settings.localization).abs()));
    let localization = nearest.map(|nearest| acceptable[nearest].localization);
    acceptable.retain(|trial| Some(trial.localization) == localization);
    let recommended = argmin(acceptable.iter().map(|trial| trial.error)).map(|best| acceptable[best].clone());
    Calibration { sampler, seeds: centres.iter().map(|centre| centre.0).collect(), trials, recommended }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::engine::Custom;
    use moonbayes_core::testing::quadratic;

    use super::*;

    #[test]
    fn the_recommended_step_is_stable_and_the_bad_ones_are_flagged() {
        // The stiffness is 1,030, so a step of 0.003 is biased several times over and one of 0.01 diverges.
        let engine = Custom { loss: &quadratic(&[10.0; 12]), origin: &[0.0; 12] };
        let settings =
            LlcSettings { sampler: LlcSampler::Sgld, nbeta: Some(100.0), step: 3e-3, ..LlcSettings::default() };
        let calibration = calibrate(
            &engine,
            &LlcPlan { settings, posterior_nbeta: 1.0, subsets: Vec::new() },
            &[(0, &[0.0; 12]), (1, &[0.0; 12])],
            &|_| (),
        );
        let best = calibration.recommended.unwrap();
        assert!(best.localization == 30.0 && best.step <= 3e-4, "{best:?}");
        assert!(calibration.trials.iter().filter(|trial| trial.step >= 1e-3).all(|trial| !trial.check.agrees));
    }
}
