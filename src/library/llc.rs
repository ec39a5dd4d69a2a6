//! Local learning coefficients, with their warnings.

use moonbayes_core::engine::{EngineKind, Gpu, Loss};
use moonbayes_core::error::{Error, Result, require};
use moonbayes_core::model::Problem;
use moonbayes_paper::measure::calibration::{CHECKED, LlcCheck};
use moonbayes_paper::measure::llc::{self, LlcDiagnostics, LlcPlan, LlcSampler, LlcSettings, PILOT};
use moonbayes_paper::measure::solution::Solution;

use crate::report::{Warning, warnings};

/// A local learning coefficient (LLC) with its Monte Carlo error.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LlcEstimate {
    /// λ: the mean over the chains that did not diverge, or NaN if all did.
    pub llc: f64,
    /// The standard error, from the scatter between chains; NaN with fewer than two.
    pub standard_error: f64,
    /// How many chains met a non-finite weight or loss.
    pub diverged_chains: usize,
    /// nβ·(L − L(w*)), averaged over the chains, in equal spans of the time after burn-in.
    pub trace: Vec<f64>,
    diagnostics: LlcDiagnostics,
}

impl LlcEstimate {
    fn new(estimate: llc::LlcEstimate, parameters: usize) -> Self {
        let diagnostics = LlcDiagnostics::from_estimates(&[&estimate], parameters);
        let llc::LlcEstimate { llc, standard_error, diverged_chains, trace, .. } = estimate;
        Self { llc, standard_error, diverged_chains, trace, diagnostics }
    }

    /// Warnings about this estimate, each with its likely cause.
    pub fn warnings(&self) -> Vec<Warning> {
        warnings::llc_warnings(&self.diagnostics, None)
    }
}

/// Estimates the LLC of a loss of your own at `centre`. The same `seed` gives the same result.
///
/// ```
/// use moonbayes::{LlcSampler, LlcSettings, estimate_llc};
///
/// // L = ½‖w‖² is regular, so in four dimensions its LLC is 4/2.
/// let loss = |w: &[f64], gradient: &mut [f64]| {
///     gradient.copy_from_slice(w);
///     0.5 * w.iter().map(|w| w * w).sum::<f64>()
/// };
/// let mut settings = LlcSettings::default();
/// settings.sampler = LlcSampler::Hmc;
/// settings.nbeta = Some(1000.0);
/// settings.localization = 1.0;
///
/// let estimate = estimate_llc(&loss, &[0.0; 4], &settings, 0)?;
/// assert!((estimate.llc - 2.0).abs() < 4.0 * estimate.standard_error);
/// assert!(estimate.warnings().is_empty());
/// # Ok::<(), moonbayes::Error>(())
/// ```
///
/// # Errors
/// If a setting is out of range, `settings.nbeta` is not set, or the loss at `centre` is not finite.
pub fn estimate_llc(loss: &impl Loss, centre: &[f64], settings: &LlcSettings, seed: u64) -> Result<LlcEstimate> {
    llc::estimate_llc(loss, centre, settings, seed).map(|estimate| LlcEstimate::new(estimate, centre.len()))
}

/// Estimates the LLC of each solution that [`train`](crate::train) gave for this problem, as `moonbayes llc` does. The
/// first sixteen choose the sampler, and give a noise that is learned. A quick sampler that you name is checked against HMC.
///
/// # Errors
/// If a setting is out of range, a solution has diverged or is of another network, or the sampler fails that check.
pub fn estimate_llcs(problem: &Problem, solutions: &[Solution], settings: &LlcSettings) -> Result<Vec<LlcEstimate>> {
    estimate_all(None, problem, solutions, settings)
}

/// As [`estimate_llcs`], with the sampler `Hmc` on a GPU. The other samplers run on the CPU.
///
/// # Errors
/// As [`estimate_llcs`]; and if the GPU cannot serve this problem, gives other gradients than the CPU, or fails.
pub fn estimate_llcs_on(
    gpu: &Gpu,
    problem: &Problem,
    solutions: &[Solution],
    settings: &LlcSettings,
) -> Result<Vec<LlcEstimate>> {
    estimate_all(Some(gpu), problem, solutions, settings)
}

fn estimate_all(
    gpu: Option<&Gpu>,
    problem: &Problem,
    solutions: &[Solution],
    settings: &LlcSettings,
) -> Result<Vec<LlcEstimate>> {
    settings.validate()?;
    let gpu = gpu.map(|gpu| gpu.load(&problem.network, &problem.data.train)).transpose()?;
    let parameters = problem.parameters();
    for solution in solutions {
        let seed = solution.seed();
        let given = solution.weights().len();
        require!(given == parameters, "seed {seed} has {given} parameters, and the problem's network has {parameters}");
        require!(!solution.diverged(), "seed {seed} diverged, and so has no LLC; leave it out");
    }
    let engine = EngineKind::default().build(&problem.network, &problem.data.train);
    let centres: Vec<_> = solutions.iter().map(|solution| (solution.seed(), solution.weights())).collect();
    let pilot: Vec<Vec<f32>> = solutions.iter().take(PILOT).map(|solution| solution.weights().to_vec()).collect();
    let plan = LlcPlan::for_networks(problem, &*engine, settings, &pilot);
    let (checked, rest) = centres.split_at(centres.len().min(CHECKED));
    let mut estimates = plan.estimate_on(gpu.as_deref(), &*engine, checked, &|_| ())?;
    if ![LlcSampler::Hmc, LlcSampler::Auto].contains(&settings.sampler) && !checked.is_empty() {
        require_agreement(&estimates, &plan.with(settings.reference_hmc()).estimate(&*engine, checked, &|_| ()))?;
    }
    estimates.extend(plan.estimate_on(gpu.as_deref(), &*engine, rest, &|_| ())?);
    Ok(estimates.into_iter().map(|estimate| LlcEstimate::new(estimate, parameters)).collect())
}

fn require_agreement(quick: &[llc::LlcEstimate], reference: &[llc::LlcEstimate]) -> Result<()> {
    let LlcCheck { llc, hmc, agrees } = LlcCheck::compare(&Vec::from_iter(quick), &Vec::from_iter(reference));
    if agrees {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "this sampler is biased here: its LLC of the first solutions is {llc}, and HMC's is {hmc}; set `sampler` to \
         LlcSampler::Auto in LlcSettings"
    )))
}
