//! The local learning coefficient λ = nβ·(E[L] − L(w*)) of Lau et al., with E over the local posterior at w*.

mod chains;
mod diagnostics;
mod plan;
mod subsets;

pub use diagnostics::LlcDiagnostics;
use moonbayes_core::engine::{Accelerator, Custom, Engine, Loss};
use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;
use moonbayes_core::parallel::Tick;
use moonbayes_core::stats::{column, mean, mean_of, standard_error};
pub use plan::{LlcPlan, PILOT};
use serde::{Deserialize, Serialize};

use self::chains::{Chain, Layout, layout, needs_sgld_fallback, run_chains};
use self::subsets::{MIN_ACCEPTANCE, Subset};

/// The maximum number of gradient evaluations between a chain's draws. Closer draws would add little information.
const STRIDE: usize = 16;
/// The number of SGLD steps that one corrected step replaces.
const CORRECTED_STEP_FACTOR: usize = 3;

/// How the local posterior is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LlcSampler {
    /// Stochastic gradient Langevin dynamics. Quick, with a bias that grows with the step.
    Sgld,
    /// SGLD preconditioned by RMSprop, for badly conditioned losses.
    Rmsprop,
    /// Metropolis-adjusted Hamiltonian Monte Carlo on the full data. It tunes its own step and has no step bias.
    Hmc,
    /// `Sgld` three steps at a time, with the biases of the step and of the minibatch corrected. Where such steps
    /// diverge, or would be the more biased, it is `Sgld`.
    Corrected,
    /// The quickest that agrees with long runs of `Hmc` on a few solutions: `Corrected`, with shorter steps or longer
    /// chains if need be, or else `Hmc`. This is the default.
    Auto,
}

/// Settings of an LLC estimate. Start from `default()` and assign the fields to change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LlcSettings {
    /// How the local posterior is sampled.
    pub sampler: LlcSampler,
    /// γ, the strength of the pull back to w*. The estimate depends on it, so report the two together.
    pub localization: f64,
    /// ε, in devinterp's convention. `Hmc` ignores it.
    pub step: f64,
    /// Independent chains, whose scatter gives the standard error.
    pub chains: usize,
    /// Gradient evaluations in each chain after burn-in. `Corrected` needs only a third of these and of `burn_in`.
    pub steps: usize,
    /// Gradient evaluations in each chain that are discarded as burn-in. The sampler `hmc` rounds this down to whole
    /// trajectories.
    pub burn_in: usize,
    /// Points in a minibatch; 0 is the full data. `Hmc` and a [`Loss`] of your own ignore it.
    pub batch: usize,
    /// Steps in one trajectory of `Hmc`.
    pub leapfrogs: usize,
    /// The effective sample size nβ. In a study it defaults to the posterior's over ln n; `estimate_llc` needs it set.
    pub nbeta: Option<f64>,
    /// In a study, the LLC is estimated for this many seeds, starting from the first. `estimate_llcs` ignores it.
    pub seeds: usize,
}

impl Default for LlcSettings {
    fn default() -> Self {
        Self {
            sampler: LlcSampler::Auto,
            localization: 30.0,
            step: 2e-4,
            chains: 8,
            steps: 2304,
            burn_in: 768,
            batch: 32,
            leapfrogs: STRIDE,
            nbeta: None,
            seeds: 1000,
        }
    }
}

#[doc(hidden)]
impl LlcSettings {
    pub fn validate(&self) -> Result<()> {
        limits::positive("llc.localization", self.localization)?;
        limits::positive("llc.step", self.step)?;
        limits::within("llc.chains", self.chains, 1..=limits::CHAINS)?;
        limits::within("llc.steps", self.steps, 1..=limits::STEPS)?;
        limits::within("llc.burn_in", self.burn_in, 0..=limits::STEPS)?;
        limits::within("llc.batch", self.batch, 0..=limits::ROWS)?;
        limits::within("llc.leapfrogs", self.leapfrogs, 1..=limits::CHAINS)?;
        limits::within("llc.seeds", self.seeds, 0..=limits::SEEDS)?;
        let least_burn_in = match self.sampler {
            LlcSampler::Hmc => self.leapfrogs,
            LlcSampler::Rmsprop => STRIDE,
            _ => 0,
        };
        require!(
            self.burn_in >= least_burn_in,
            "llc.burn_in must be at least {least_burn_in} for a sampler that tunes itself during burn-in"
        );
        self.nbeta.map_or(Ok(()), |nbeta| limits::positive("llc.nbeta", nbeta))
    }

    /// Whether every draw is a whole stride after the last.
    pub fn has_whole_strides(&self) -> bool {
        let Layout { spans, each } = layout(self.steps, STRIDE);
        self.steps == STRIDE * spans * each
    }

    /// The HMC settings that other samplers are checked against, on the same local posterior. They do not follow the
    /// user's chain lengths, since a check that shares their fault would pass it.
    pub fn reference_hmc(&self) -> Self {
        let usual = Self::default();
        let &Self { localization, nbeta, leapfrogs, .. } = self;
        let [steps, burn_in] = [usual.steps, usual.burn_in].map(|steps| steps / STRIDE * leapfrogs);
        Self { sampler: LlcSampler::Hmc, localization, nbeta, leapfrogs, steps, burn_in, ..usual }
    }
}

/// An LLC with its Monte Carlo error.
#[derive(Clone, Debug, PartialEq)]
pub struct LlcEstimate {
    /// λ: the mean over the chains that did not diverge, or NaN if all did.
    pub llc: f64,
    /// The standard error, from the scatter between chains; NaN with fewer than two.
    pub standard_error: f64,
    /// How many chains met a non-finite weight or loss.
    pub diverged_chains: usize,
    /// nβ·(L − L(w*)), averaged over the chains, in equal spans of the time after burn-in.
    pub trace: Vec<f64>,
    /// The trace's last third less its first, and the standard error of that.
    pub rise: [f64; 2],
    pub chains: usize,
}

impl LlcEstimate {
    fn from_chains(chains: &[Chain]) -> Self {
        let traces: Vec<&Vec<f64>> = chains
            .iter()
            .map(|chain| &chain.trace)
            .filter(|trace| trace.iter().all(|value| value.is_finite()))
            .collect();
        let means: Vec<f64> = traces.iter().map(|trace| mean(trace)).collect();
        let rise = |trace: &&Vec<f64>| mean(&trace[trace.len() - trace.len() / 3..]) - mean(&trace[..trace.len() / 3]);
        let rises: Vec<f64> = traces.iter().map(rise).collect();
        Self {
            llc: mean(&means),
            standard_error: standard_error(&means),
            diverged_chains: chains.len() - traces.len(),
            trace: (0..chains[0].trace.len()).map(|span| mean(&column(&traces, span))).collect(),
            rise: [mean(&rises), standard_error(&rises)],
            chains: chains.len(),
        }
    }
}

/// The LLC of a user's own loss at `centre`.
pub fn estimate_llc(loss: &dyn Loss, centre: &[f64], settings: &LlcSettings, seed: u64) -> Result<LlcEstimate> {
    settings.validate()?;
    settings.nbeta.ok_or_else(|| input!("set nbeta; for a mean loss over n points the usual value is n / ln n"))?;
    limits::within("the number of parameters", centre.len(), 1..=limits::PARAMETERS)?;
    let at_centre = loss.evaluate(centre, &mut vec![0.0; centre.len()]);
    require!(at_centre.is_finite() && centre.iter().all(|w| w.is_finite()), "the centre and its loss must be finite");
    let engine = Custom { loss, origin: centre };
    let origin = vec![0.0; centre.len()];
    let plan = LlcPlan::choose(&engine, settings, 1.0, Vec::new(), &[&origin]);
    Ok(plan.estimate(&engine, &[(seed, &origin)], &|_| ()).remove(0))
}

/// Estimates the LLC at each centre, whose number keys its chains' noise. Ticks once for each chain.
///
/// The `settings` have their nβ, and a sampler other than `Auto`.
fn estimate(
    gpu: Option<&dyn Accelerator>,
    engine: &dyn Engine,
    settings: &LlcSettings,
    subsets: &[Subset],
    centres: &[(u64, &[f32])],
    tick: Tick,
) -> Result<Vec<LlcEstimate>> {
    let mut chains = run_chains(gpu, engine, settings, subsets, centres, tick)?;
    let is_corrected = settings.sampler == LlcSampler::Corrected;
    let needs_fallback = |chains: &[Chain]| {
        is_corrected && needs_sgld_fallback(chains) || mean_of(chains, |chain| chain.acceptance) < MIN_ACCEPTANCE
    };
    let fallbacks: Vec<usize> = (0..centres.len()).filter(|&centre| needs_fallback(&chains[centre])).collect();
    let plain =
        LlcSettings { sampler: if is_corrected { LlcSampler::Sgld } else { settings.sampler }, ..settings.clone() };
    let again = run_chains(
        gpu,
        engine,
        &plain,
        &[],
        &Vec::from_iter(fallbacks.iter().map(|&centre| centres[centre])),
        &|_| (),
    )?;
    fallbacks.into_iter().zip(again).for_each(|(centre, again)| chains[centre] = again);
    Ok(chains.iter().map(|chains| LlcEstimate::from_chains(chains)).collect())
}

#[cfg(test)]
mod tests;
