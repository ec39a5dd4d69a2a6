//! summary.json: what each stage found, and the comparison if there is one.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Comparison, Evidence};
use crate::dynamics::smc;
use crate::measure::llc::{self, LlcSampler};
use crate::measure::solution::Solution;
use crate::network::squared_norm;
use crate::settings::FORMAT;
use crate::stats::convergence::Convergence;
use crate::stats::{Interval, log_sum_exp, mean, mean_of, standard_error};
use crate::text::number;
use crate::warning::Warning;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub format: i64,
    pub n: usize,
    pub parameters: usize,
    pub sgd: Option<Training>,
    pub llc: Option<Llc>,
    pub sgld: Option<Sgld>,
    pub smc: Option<Smc>,
    pub warnings: Vec<Warning>,
}

/// Means are over the seeds that did not diverge.
#[derive(Debug, Serialize)]
pub struct Training {
    pub engine: String,
    pub seeds: usize,
    pub diverged: usize,
    pub loss: f64,
    pub accuracy: f64,
    pub test_loss: f64,
}

#[derive(Debug, Serialize)]
pub struct Llc {
    pub sampler: LlcSampler,
    pub localization: f64,
    pub nbeta: f64,
    pub mean: f64,
    pub interval: Interval,
}

#[derive(Debug, Serialize)]
pub struct Sgld {
    pub chains: usize,
    pub diverged: usize,
    pub mean_loss: f64,
    pub loss: Convergence,
}

#[derive(Debug, Serialize)]
pub struct Smc {
    pub replicates: usize,
    pub particles: usize,
    pub stages: f64,
    /// The log of the replicates' mean Z, which is the unbiased one.
    pub log_evidence: f64,
    pub log_evidence_se: f64,
    pub mean_loss: f64,
    pub mean_loss_se: f64,
    pub mean_squared_norm: f64,
}

impl Summary {
    pub fn of(evidence: &Evidence, engine: Option<String>, comparison: Option<&Comparison>) -> Self {
        let Evidence { settings, solutions, diverged, llcs, .. } = evidence;
        let values: Vec<f64> = llcs.iter().map(|estimate| estimate.llc).filter(|llc| !llc.is_nan()).collect();
        let mut summary = Self {
            format: FORMAT,
            n: evidence.data.len(),
            parameters: evidence.network.dim(),
            sgd: engine.map(|engine| Training {
                engine,
                seeds: solutions.len() + diverged,
                diverged: *diverged,
                loss: mean_of(solutions, |solution| solution.loss),
                accuracy: mean_of(solutions, |solution| solution.accuracy),
                test_loss: mean_of(solutions, |solution| solution.test_loss),
            }),
            llc: llcs.first().map(|_| Llc {
                sampler: settings.llc.sampler,
                localization: settings.llc.localization,
                nbeta: settings.llc.nbeta_for(evidence.data.len()),
                mean: mean(&values),
                interval: Interval::of_mean(&values),
            }),
            sgld: evidence.chains.first().map(|_| Sgld::of(evidence)),
            smc: evidence.replicates.first().map(|_| Smc::of(evidence)),
            warnings: evidence.data.scale_warning().into_iter().collect(),
        };
        summary.warnings.extend([summary.doubts(solutions), llc::warnings(llcs)].concat());
        summary.warnings.extend(comparison.iter().flat_map(|comparison| comparison.warnings.clone()));
        summary
    }

    fn doubts(&self, solutions: &[&Solution]) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if let Some(Training { seeds, diverged: diverged @ 1.., .. }) = self.sgd {
            warnings.push(Warning::new(
                "seeds_diverged",
                format!("{diverged} of {seeds} seeds diverged and are left out of every result. Try a lower sgd.lr."),
            ));
        }
        // Too high a rate often kills every unit, which leaves the weights finite.
        if let count @ 1.. = solutions.iter().filter(|solution| solution.loss >= std::f64::consts::LN_2).count() {
            warnings.push(Warning::new("seeds_at_chance", format!("{count} of {} solutions have a loss no lower than a coin's, and are kept. Try another sgd.lr, or more epochs.", solutions.len())));
        }
        if let Some(Sgld { chains, diverged: diverged @ 1.., .. }) = self.sgld {
            warnings.push(Warning::new(
                "sgld_diverged",
                format!("{diverged} of {chains} SGLD chains diverged and are left out. Lower sgld.step."),
            ));
        }
        if let Some(smc) = self.smc.as_ref().filter(|smc| smc.log_evidence_se > 0.5 || smc.replicates < 2) {
            let error = number(smc.log_evidence_se);
            warnings.push(Warning::new("smc_uncertain", format!("SMC's replicates do not pin log Z down (standard error {error}), so its masses are doubtful too. Raise smc.particles or smc.replicates.")));
        }
        warnings
    }

    pub fn to_json(&self, comparison: Option<&Comparison>) -> Value {
        let mut all = json!(self);
        let absent = || json!({ "clusters": [], "masses": null, "xi": null, "divergences": [], "audit": null });
        if let (Some(all), Value::Object(findings)) =
            (all.as_object_mut(), comparison.map_or_else(absent, |comparison| json!(comparison.findings)))
        {
            all.extend(findings);
        }
        all
    }
}

impl Sgld {
    fn of(evidence: &Evidence) -> Self {
        let losses: Vec<Vec<f64>> =
            evidence.chains.iter().filter(|chain| !chain.diverged()).map(|chain| chain.losses.clone()).collect();
        let (chains, mut loss) = (evidence.chains.len(), Convergence::of(&losses));
        loss.converged &= losses.len() == chains;
        Self { chains, diverged: chains - losses.len(), mean_loss: mean(&losses.concat()), loss }
    }
}

impl Smc {
    fn of(evidence: &Evidence) -> Self {
        let (replicates, rungs) = (&evidence.replicates, smc::ladder(evidence.data.len()).len());
        let evidences: Vec<f64> = replicates.iter().map(|replicate| replicate.log_evidence).collect();
        let posteriors: Vec<_> = replicates.iter().map(|replicate| replicate.rung(rungs - 1, rungs)).collect();
        let losses: Vec<f64> = posteriors.iter().map(|(_, losses)| mean(losses)).collect();
        Self {
            replicates: replicates.len(),
            particles: evidence.settings.smc.particles,
            stages: mean_of(replicates, |replicate| replicate.stages as f64),
            log_evidence: log_sum_exp(&evidences) - libm::log(evidences.len() as f64),
            log_evidence_se: standard_error(&evidences),
            mean_loss: mean(&losses),
            mean_loss_se: standard_error(&losses),
            mean_squared_norm: mean_of(posteriors.iter().flat_map(|(particles, _)| particles), |weights| {
                squared_norm(weights)
            }),
        }
    }
}
