//! The command that would settle each doubt.

use super::advice::{Advisor, MORE};
use crate::cluster::Obstacle;
use crate::doubt::{Cause, Doubt};
use crate::questions::paper::verdict::{Outcome, Reason};

/// `None` if no command would.
pub fn remedy(doubt: &Doubt, advisor: &Advisor) -> Option<String> {
    use Doubt::*;
    let (llc, smc) = (&advisor.settings.llc, advisor.settings.smc);
    let tenth = |key, step: f64| advisor.with(&[(key, format!("{:.1e}", step / 10.0))]);
    let times = |count: usize| (MORE * count).to_string();
    match doubt {
        FeatureScale { .. } | TargetScale { .. } => advisor.standardised(),
        EvidenceRising { .. } => advisor.colder(),
        DataFileAltered { is_truncated: true, .. } => Some(advisor.command("report")),
        SeedsDiverged { count, of, cause } if count == of => advisor.with(&[advisor.gentler(*cause)?]),
        SeedsAtChance { cause: Cause::Epochs, .. } | LowCoverage { .. } | MassesMoving | Drifting { .. } => {
            advisor.more_epochs()
        }
        SeedsDiverged { cause, .. } | SeedsAtChance { cause, .. } | NoClusters(Obstacle::HugeWeights, cause) => {
            advisor.gentler(*cause).and_then(|(key, value)| advisor.anew(key, value))
        }
        StageMissing(_) | TwinsMissing => Some(advisor.command("study")),
        LlcDiverged { .. } | LlcTooLarge { .. } => tenth("llc.step", llc.step),
        LlcNegative { .. } => advisor.with(&[("llc.localization", (MORE as f64 * llc.localization).to_string())]),
        LlcRising { .. } => advisor.with(&[("llc.burn_in", times(llc.burn_in)), ("llc.steps", times(llc.steps))]),
        LlcBiased { .. } => Some(advisor.command("llc --calibrate")),
        SgldDiverged { .. } | SgldOverheated { .. } => tenth("sgld.step", advisor.settings.sgld.step),
        ReferenceUnsound { .. } | SmcUnbalanced { .. } => advisor.sounder(),
        SmcUncertain { .. } if advisor.is_unsound => advisor.sounder(),
        SmcUncertain { .. } if smc.replicates < MORE => advisor.more("smc.replicates", smc.replicates),
        SmcUncertain { .. } => advisor.more("smc.particles", smc.particles),
        FewSolutions(_) | BetaNotFitted | UnstableClusters { .. } | FewEffectiveSolutions { .. } => {
            advisor.more_seeds()
        }
        NoClusters(Obstacle::FewSolutions { distinct, .. }, _) if *distinct == advisor.settings.sgd.seeds.len() => {
            advisor.more_seeds()
        }
        DUndefined { .. } | InvertedWeights { .. } => advisor.with(&[("tempering.xi", "1".to_owned())]),
        _ => None,
    }
}

pub fn remedy_of_reason(reason: &Reason, advisor: &Advisor) -> Option<String> {
    let replicates = advisor.settings.smc.replicates;
    match reason {
        Reason::Doubt(doubt) => remedy(doubt, advisor),
        Reason::NoReference => Some(advisor.command("study")),
        Reason::Distance(Outcome::CannotTell, _) if replicates < 2 => advisor.more("smc.replicates", replicates),
        Reason::Distance(Outcome::CannotTell, interval) if !interval.0.is_nan() => advisor.more_seeds(),
        Reason::Distance(..) => None,
    }
}
