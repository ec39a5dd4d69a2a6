//! Warnings about the local learning coefficient.

use moonbayes_paper::cluster;
use moonbayes_paper::measure::calibration::LlcCheck;
use moonbayes_paper::measure::llc::{LlcDiagnostics, LlcSampler};

use super::Doubt;
use super::Severity::{Minor, Moderate};
use crate::report::advice::{Advisor, MORE};
use crate::text::{percent, with_error};

/// With no `advisor` there is no run to give a command for.
pub fn of_llcs(found: &LlcDiagnostics, advisor: Option<&Advisor>) -> Vec<Doubt> {
    let &LlcDiagnostics { estimates, chains, diverged_chains, negative, too_large, most, rise } = found;
    let shorter_step = || advisor.and_then(|advisor| advisor.tenth("llc.step", advisor.settings.llc.step));
    let mut doubts = Vec::new();
    if diverged_chains > 0 {
        let finding = format!(
            "{diverged_chains} of {chains} LLC chains diverged and are left out: the step is too long for the curvature."
        );
        doubts.push(Doubt::new("llc_diverged", Moderate, finding, "Lower llc.step").run(shorter_step()));
    }
    if negative > 0 {
        let finding = format!(
            "{negative} of {estimates} LLC estimates are negative: the chains found lower loss nearby, so those points are not minima."
        );
        let advice =
            "No setting of the LLC mends that: quote them only with their number, or train nearer to a minimum";
        doubts.push(Doubt::new("llc_negative", Minor, finding, advice));
    }
    if too_large > 0 {
        let finding = format!(
            "{too_large} of {estimates} LLC estimates are well above {most}, which is half the number of parameters and the most that an LLC can be."
        );
        doubts.push(Doubt::new("llc_too_large", Moderate, finding, "Lower llc.step").run(shorter_step()));
    }
    if let Some(share) = rise {
        let finding = format!(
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
        doubts.push(Doubt::new("llc_rising", Minor, finding, "Raise llc.burn_in and llc.steps").run(command));
    }
    doubts
}

/// `check` is of members of this cluster, or of any solutions.
pub(super) fn biased(check: &LlcCheck, cluster: Option<usize>, advisor: &Advisor) -> Option<Doubt> {
    if check.agrees {
        return None;
    }
    let whose = cluster.map_or("a few solutions".to_owned(), |c| format!("members of {}", cluster::name(c)));
    let [quick, exact] = [check.llc, check.hmc].map(|llc| with_error(llc.value, llc.error()));
    let finding = format!("On {whose} the LLC is {quick}, but exact sampling gives {exact}.");
    let better = if advisor.settings.llc.sampler == LlcSampler::Auto { "hmc" } else { "auto" };
    let command = advisor.with(&[("llc.sampler", better.to_owned())]);
    Some(Doubt::new("llc_biased", Moderate, finding, "Use a sampler that agrees").run(command))
}
