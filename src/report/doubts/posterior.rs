//! Warnings about the samplers, the evidence and the methods that are judged.

use moonbayes_core::checks::{Checks, Failure, Quantity};
use moonbayes_core::error::Error;
use moonbayes_core::free_energy::Criteria;
use moonbayes_core::model::noise::RegressionNoise;
use moonbayes_paper::analysis::balance::Balance;

use super::Severity::{Critical, Finding, Major, Minor, Moderate, Note, Severe};
use super::{Doubt, MOST_RHAT};
use crate::report::advice::Advisor;
use crate::summary::Summary;
use crate::summary::overview::Overview;
use crate::text::{number, with_error};

pub fn unsound(&Failure { check, failed, of }: &Failure, advisor: &Advisor) -> Doubt {
    let [nbeta, value, expected] = [check.nbeta, check.value, check.expected].map(number);
    let found = match check.quantity {
        Quantity::SharedNoise => {
            let finding = format!(
                "The targets share one learned noise, but their residuals differ by a factor of {value}. That noise would be wrong for each, so what rests on the posterior is withheld."
            );
            return Doubt::new("noises_differ", Critical, finding, "Take one target at a time")
                .run(advisor.sounder())
                .in_brief("the targets' noises differ");
        }
        Quantity::Virial(layer) => format!(
            "an average over layer {layer} that must be {expected} for exact draws is {}",
            with_error(check.value, check.se)
        ),
        Quantity::RelaxedLoss => format!("longer moves take the mean loss from {value} to {expected}"),
        Quantity::RelaxedNorm => {
            format!("longer moves take the squared norm, in units of σ, from {value} to {expected}")
        }
        Quantity::Agreement => format!("a classifier tells the replicates apart, with a total variation of {value}"),
        Quantity::Passes => {
            format!("the sampler's passes give log evidences with a standard deviation of {value} nats")
        }
        Quantity::LostMode => format!(
            "the log evidence is {:.1}, but an earlier try found {:.1}, in a mode that this one has missed",
            check.value, check.expected
        ),
    };
    let finding = format!(
        "The posterior failed {failed} of its {of} checks, so what rests on it is withheld: at nβ = {nbeta} {found}.{}",
        cost(advisor)
    );
    Doubt::new("reference_unsound", Critical, finding, "Sample for longer")
        .run(advisor.sounder())
        .in_brief("the posterior failed its checks")
}

/// The same for draws that were made for one question, which more rounds would not mend.
pub fn unsound_elsewhere(failure: &Failure, advisor: &Advisor) -> Doubt {
    Doubt { advice: "Sample with more effort", ..unsound(failure, advisor).run(advisor.more_effort()) }
}

/// Of the checks of a posterior, and of any draws that were made from it.
pub fn of_checks(checks: &Checks, advisor: &Advisor) -> Option<Doubt> {
    let doubt = if advisor.fails_checks { unsound } else { unsound_elsewhere };
    checks.failure().map(|failure| doubt(&failure, advisor))
}

fn cost(advisor: &Advisor) -> String {
    let (needed, budget) = (advisor.work_needed, advisor.settings.smc.budget);
    if needed > budget {
        format!(" That would take at least {} core-minutes in all to fix, and smc.budget is {budget}.", number(needed))
    } else {
        String::new()
    }
}

/// `forecast` is the least that the posterior would take.
pub fn over_budget(forecast: f64, advisor: &Advisor) -> Doubt {
    let finding = format!(
        "The posterior would take at least {} core-minutes, and smc.budget is {}, so what rests on it is withheld.",
        number(forecast),
        advisor.settings.smc.budget
    );
    let advice = "Use a smaller network or fewer rows, or raise the budget to continue from the work done";
    Doubt::new("over_budget", Critical, finding, advice).run(advisor.sounder()).in_brief("the posterior is over budget")
}

/// The networks of the prior have enormous losses, since the features or the prior's σ are enormous.
pub fn stalled(error: Error, is_standardized: bool, advisor: &Advisor) -> Error {
    let (advice, command) = if advisor.settings.data.file().is_some() && !is_standardized {
        ("Standardize the table", advisor.standardised())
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
    doubts.extend(overview.overrun.map(|forecast| over_budget(forecast, advisor)));
    if overview.has_guessed_noise {
        let finding = "An earlier release fixed this run's noise at what a linear fit leaves. A network often fits far better, and then the posterior is too wide and its evidence too low.";
        doubts.push(Doubt::new("noise_guessed", Severe, finding, "Learn the noise").run(advisor.learning_noise()));
    }
    doubts
}

/// What stands in the way of quoting the evidence.
fn of_evidence(summary: &Summary, criteria: &Criteria, advisor: &Advisor) -> Vec<Doubt> {
    let (reach, smc) = (criteria.log_evidence.high() - criteria.log_evidence.value, advisor.settings.smc);
    // It is the answer only where the run has no other.
    let severity = if summary.overview.sgd.is_none() && summary.scoreboard.is_empty() { Major } else { Minor };
    let mut doubts = Vec::new();
    if !criteria.log_evidence_bracketed {
        let finding = "An earlier release sampled this posterior. The interval of its log evidence has only the scatter between the replicates, and misses any lag that they share.";
        doubts.push(
            Doubt::new("evidence_unbracketed", severity, finding, "Sample it again").run(advisor.resampled_as_today()),
        );
    }
    if smc.replicates < 2 {
        let finding = "With one replicate, nothing that SMC gives has an error.";
        doubts.push(Doubt::new("smc_uncertain", Major, finding, "Run more").run(advisor.more("smc.replicates", 1)));
    } else if reach > smc.tolerance {
        let finding = format!(
            "The log evidence is known only to within {} nats, and smc.tolerance is {}.{}",
            number(reach),
            smc.tolerance,
            cost(advisor)
        );
        let command = if criteria.log_evidence_bracketed { advisor.narrower() } else { advisor.resampled_as_today() };
        doubts.push(Doubt::new("smc_uncertain", severity, finding, "More sampling would narrow it").run(command));
    }
    if let Some(RegressionNoise::Learned(prior)) = summary.data.noise
        && criteria.noise.low() < 1.05 * prior.noises()[0]
    {
        let finding = format!(
            "The evidence still rises at the smallest noise that is allowed, {}: the network interpolates the data. The evidence and the predictive density then depend on that limit.",
            number(prior.noises()[0])
        );
        doubts.push(Doubt::new(
            "noise_at_limit",
            Major,
            finding,
            "If you know the noise, state it in likelihood.noise",
        ));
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
    Some(Doubt::new("smc_unbalanced", Major, finding, "Raise smc.effort").run(advisor.more_effort()))
}

pub(super) fn of_free_energy(summary: &Summary, advisor: &Advisor) -> Vec<Doubt> {
    let Some(found) = &summary.free_energy else { return Vec::new() };
    let mut doubts = of_evidence(summary, &found.criteria, advisor);
    if found.is_rising() && matches!(summary.data.noise, Some(RegressionNoise::Known(_))) {
        let [noise, lowest] = [found.criteria.noise.value, found.ladder[found.ladder.len() - 1].noise].map(number);
        let finding =
            format!("The noise level ({noise}) is too high for this data: the evidence still rises at {lowest}.");
        doubts.push(Doubt::new("evidence_rising", Major, finding, "Learn the noise").run(advisor.learning_noise()));
    }
    if found.unreliable_points > 0 {
        let finding = format!(
            "At {} of the points the log likelihood has a posterior variance over 0.4, so WAIC is unreliable: it may be far too high or too low.",
            found.unreliable_points
        );
        let advice = "Use the log loss on test points, or the evidence";
        // A study of SGD has no use for WAIC.
        let severity = if summary.overview.sgd.is_some() { Finding } else { Note };
        doubts.push(Doubt::new("waic_unreliable", severity, finding, advice));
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
        if row.comparison.scores.log_loss.value == f64::INFINITY {
            let finding =
                format!("`{}` gives some point's label the probability 0, so its log loss is infinite.", row.name);
            let advice = "If that is only rounding, save every class's probability in float64";
            doubts.push(Doubt::new("log_loss_infinite", Major, finding, advice));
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
