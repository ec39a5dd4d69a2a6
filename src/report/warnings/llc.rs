//! Warnings about the local learning coefficient.

use moonbayes_paper::cluster;
use moonbayes_paper::measure::calibration::LlcCheck;
use moonbayes_paper::measure::llc::{LlcDiagnostics, LlcSampler};

use super::Severity::{Minor, Moderate};
use super::Warning;
use crate::report::advice::{Advisor, MORE};
use crate::text::{percent, with_error};

/// With no `advisor` there is no run to give a command for.
pub fn llc_warnings(diagnostics: &LlcDiagnostics, advisor: Option<&Advisor>) -> Vec<Warning> {
    let &LlcDiagnostics { estimates, chains, diverged_chains, negative, too_large, most, rise } = diagnostics;
    let shorter_step = || advisor.and_then(|advisor| advisor.tenth("llc.step", advisor.settings.llc.step));
    let mut warnings = Vec::new();
    if diverged_chains > 0 {
        let observation = format!(
            "{diverged_chains} of {chains} LLC chains diverged and are left out: the step is too long for the curvature."
        );
        warnings.push(Warning::new("llc_diverged", Moderate, observation, "Lower llc.step").with_fix(shorter_step()));
    }
    if negative > 0 {
        let observation = format!(
            "{negative} of {estimates} LLC estimates are negative: the chains found lower loss nearby, so those points are not minima."
        );
        let advice =
            "No setting of the LLC mends that: quote them only with their number, or train nearer to a minimum";
        warnings.push(Warning::new("llc_negative", Minor, observation, advice));
    }
    if too_large > 0 {
        let observation = format!(
            "{too_large} of {estimates} LLC estimates are well above {most}, which is half the number of parameters and the most that an LLC can be."
        );
        warnings.push(Warning::new("llc_too_large", Moderate, observation, "Lower llc.step").with_fix(shorter_step()));
    }
    if let Some(share) = rise {
        let observation = format!(
            "The LLC's loss trace still rose by {} of the estimate after burn-in, so the chains have not spread out and the estimate is too low.",
            percent(share)
        );
        let command = advisor.and_then(|advisor| {
            let llc = &advisor.settings.llc;
            advisor.with(&[
                ("llc.burn_in", (MORE * llc.burn_in).to_string()),
                ("llc.steps", (MORE * llc.steps).to_string()),
            ])
        });
        warnings
            .push(Warning::new("llc_rising", Minor, observation, "Raise llc.burn_in and llc.steps").with_fix(command));
    }
    warnings
}

/// `check` is of members of this cluster, or of any solutions.
pub(super) fn biased(check: &LlcCheck, cluster: Option<usize>, advisor: &Advisor) -> Option<Warning> {
    if check.agrees {
        return None;
    }
    let whose = cluster.map_or("a few solutions".to_owned(), |c| format!("members of {}", cluster::name(c)));
    let [quick, reference] = [check.llc, check.hmc].map(|llc| with_error(llc.value, llc.error()));
    let observation = format!("On {whose} the LLC is {quick}, but HMC gives {reference}.");
    let better = if advisor.settings.llc.sampler == LlcSampler::Auto { "hmc" } else { "auto" };
    let command = advisor.with(&[("llc.sampler", better.to_owned())]);
    Some(Warning::new("llc_biased", Moderate, observation, "Use a sampler that agrees").with_fix(command))
}
