//! Warnings about the samplers, the evidence and the methods that are judged.

use moonbayes_core::checks::{Failure, Quantity};
use moonbayes_core::error::Error;
use moonbayes_paper::questions::balance::Balance;

use super::Severity::{Critical, Major, Moderate, Note, Severe};
use super::{Doubt, MOST_RHAT};
use crate::report::advice::{Advisor, MORE};
use crate::summary::Summary;
use crate::summary::overview::Overview;
use crate::text::number;

pub fn unsound(&Failure { check, failed, of }: &Failure, advisor: &Advisor) -> Doubt {
    let [nbeta, value, expected, se] = [check.nbeta, check.value, check.expected, check.se].map(number);
    let found = match check.quantity {
        Quantity::Virial(layer) => format!("the virial of layer {layer} is {value} ± {se}, and must be {expected}"),
        Quantity::RelaxedLoss => format!("longer moves take the mean loss from {value} to {expected}"),
        Quantity::RelaxedNorm => {
            format!("longer moves take the squared norm, in units of σ, from {value} to {expected}")
        }
        Quantity::Agreement => format!("a classifier tells the replicates apart, with a total variation of {value}"),
    };
    let finding = format!(
        "The reference failed {failed} of its {of} checks, so do not trust its draws or log Z: at nβ = {nbeta} {found}."
    );
    Doubt::new("reference_unsound", Critical, finding, "Sample it again with longer moves")
        .run(advisor.sounder())
        .in_brief("the reference is unsound")
}

/// The networks of the prior have enormous losses, since the features or the prior's σ are enormous.
pub fn stalled(error: Error, is_standardized: bool, advisor: &Advisor) -> Error {
    let (advice, command) = if advisor.settings.data.file().is_some() && !is_standardized {
        ("Standardise the table", advisor.standardised())
    } else {
        ("Lower prior.sigma", advisor.with(&[("prior.sigma", "1".to_owned())]))
    };
    Error::Failed(format!("{error}. {advice}: `{}`", command.unwrap_or_default()))
}

pub(super) fn of_samplers(overview: &Overview, advisor: &Advisor) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if let Some(sgld) = &overview.sgld {
        let shorter_step = || advisor.tenth("sgld.step", advisor.settings.sgld.step);
        if sgld.diverged > 0 {
            let finding = format!("{} of {} SGLD chains diverged and are left out.", sgld.diverged, sgld.chains);
            doubts.push(Doubt::new("sgld_diverged", Moderate, finding, "Lower sgld.step").run(shorter_step()));
        }
        if let Some(overheating) = sgld.overheating {
            let finding = format!(
                "The SGLD chains have a mean loss of {}, where the posterior's is below {}: the step is too long.",
                number(overheating.loss),
                number(overheating.expected)
            );
            doubts.push(Doubt::new("sgld_not_converged", Moderate, finding, "Lower sgld.step").run(shorter_step()));
        }
    }
    if let Some(smc) = &overview.smc
        && (smc.log_evidence.error() > 0.5 || smc.replicates < 2)
    {
        let finding = format!(
            "SMC's replicates do not pin log Z down (standard error {}), so its draws are doubtful too.",
            number(smc.log_evidence.error())
        );
        let command = if advisor.is_unsound {
            advisor.sounder()
        } else if smc.replicates < MORE {
            advisor.more("smc.replicates", smc.replicates)
        } else {
            advisor.more("smc.particles", smc.particles)
        };
        doubts.push(Doubt::new("smc_uncertain", Major, finding, "More sampling would mend that").run(command));
    }
    doubts
}

/// SMC fails this test if it is off by twice the reach of its interval.
pub(super) fn of_balance(layers: &[Balance], advisor: &Advisor) -> Option<Doubt> {
    let off = layers.iter().find(|layer| (layer.smc.value - layer.exact).abs() > layer.smc.high() - layer.smc.low())?;
    let finding = format!(
        "SMC's balance in hidden layer {} is {}, and must be {}, so its draws have not spread out.",
        off.layer,
        number(off.smc.value),
        number(off.exact)
    );
    Some(Doubt::new("smc_unbalanced", Major, finding, "Raise smc.effort").run(advisor.sounder()))
}

pub(super) fn of_free_energy(summary: &Summary, advisor: &Advisor) -> Vec<Doubt> {
    let Some(found) = &summary.free_energy else { return Vec::new() };
    let mut doubts = Vec::new();
    if found.is_rising() {
        let noise = number(found.ladder[found.ladder.len() - 1].noise);
        let finding = format!("The evidence still rises at the coldest rung, so the best noise is below {noise}.");
        doubts.push(Doubt::new("evidence_rising", Moderate, finding, "Carry the ladder further").run(advisor.colder()));
    }
    if found.unreliable_points > 0 {
        let finding = format!(
            "At {} points the log likelihood has a posterior variance over 0.4, so WAIC is unreliable: it may be far too high or too low.",
            found.unreliable_points
        );
        let advice = "Go by the log loss on test points, or by the evidence";
        doubts.push(Doubt::new("waic_unreliable", Note, finding, advice));
    }
    if summary.is_lambda_too_large() {
        let finding = format!(
            "λ(n) = {} is above {}, which is half the number of parameters and the most that a learning coefficient can be. The prior still holds the fit back, or a change of phase is near.",
            number(found.criteria.lambda.value),
            summary.overview.parameters as f64 / 2.0
        );
        let advice = "Do not quote it as the model's coefficient; more rows or a wider prior would bring it nearer";
        doubts.push(Doubt::new("lambda_too_large", Moderate, finding, advice));
    }
    doubts
}

pub(super) fn of_methods(summary: &Summary) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for row in summary.scoreboard.iter().filter(|row| row.is_brought()) {
        if row.comparison.mean_loss >= summary.data.chance_loss {
            let finding = format!(
                "The networks of `{}` have a mean training loss of {}, no better than a constant.",
                row.name,
                number(row.comparison.mean_loss)
            );
            let advice = "Check that the data, its scaling, the order of its classes and network.activation are those that they were made with";
            doubts.push(Doubt::new("method_at_chance", Severe, finding, advice));
        }
        if let Some(chains) = row.comparison.chains
            && chains.rhat > MOST_RHAT
        {
            let finding = format!(
                "The chains of `{}` disagree (R-hat {}, ESS {}), so its row says as much about their length as about the method.",
                row.name,
                number(chains.rhat),
                number(chains.ess)
            );
            doubts.push(Doubt::new("method_unmixed", Major, finding, "Run more chains, or longer ones"));
        }
    }
    doubts
}
