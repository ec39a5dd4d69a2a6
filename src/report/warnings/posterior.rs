//! Warnings about the samplers, the evidence and the methods that are judged.

use moonbayes_core::checks::{Check, Checks, Failure, Quantity};
use moonbayes_core::error::Error;
use moonbayes_core::free_energy::Criteria;
use moonbayes_core::model::noise::RegressionNoise;
use moonbayes_paper::analysis::balance::Balance;

use super::Severity::{Critical, Finding, Major, Minor, Moderate, Note, Severe};
use super::{MAX_RHAT, Warning};
use crate::report::advice::Advisor;
use crate::summary::Summary;
use crate::summary::overview::Overview;
use crate::text::{number, with_error};

pub fn failed_checks(&Failure { check, failed, of }: &Failure, advisor: &Advisor) -> Warning {
    if check.quantity == Quantity::SharedNoise {
        let observation = format!(
            "The {}. That noise would be wrong for each, so what rests on the posterior is withheld.",
            finding(&check)
        );
        return Warning::new("noises_differ", Critical, observation, "Take one target at a time")
            .with_fix(advisor.sample_longer())
            .in_brief("the targets' noises differ");
    }
    if advisor.is_stalled {
        let observation = format!(
            "The posterior's chains do not mix, so what rests on it is withheld: {}. The sampler has stopped, since making them several times as long hardly helped.",
            finding(&check)
        );
        return Warning::new("chains_stalled", Critical, observation, "A smaller network may mix")
            .with_fix(advisor.sample_longer())
            .in_brief("the posterior's chains do not mix");
    }
    let observation = format!(
        "The posterior failed {failed} of its {of} checks, so what rests on it is withheld: at nβ = {} {}.{}",
        number(check.nbeta),
        finding(&check),
        cost(advisor)
    );
    Warning::new("reference_unsound", Critical, observation, "Sample for longer")
        .with_fix(advisor.sample_longer())
        .in_brief("the posterior failed its checks")
}

/// What a failed check found.
fn finding(check: &Check) -> String {
    let [value, expected] = [check.value, check.expected].map(number);
    match check.quantity {
        Quantity::SharedNoise => {
            format!("targets share one learned noise, but their residuals differ by a factor of {value}")
        }
        Quantity::Virial(layer) => format!(
            "an average over layer {layer} that must be {expected} under the posterior is {}",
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
            "the log evidence is {:.1}, but another try found {:.1}, in a mode that these draws have missed",
            check.value, check.expected
        ),
        Quantity::Rhat => format!("the chains' R-hat is {:.2}, and must be at most {expected}", check.value),
        Quantity::EffectiveDraws => {
            format!("the chains are worth {:.0} independent draws, and must be worth {expected}", check.value)
        }
        Quantity::Drift => {
            format!("the chains still drift, by {} standard deviations between their halves", number(check.value.abs()))
        }
        Quantity::StrayChain => format!("one chain lies {value} standard deviations from the others"),
        Quantity::StrayWeight => format!("one chain's annealing weight is {value} nats above the others'"),
        Quantity::SecondPeak => {
            "the evidence has a second peak at a smaller noise, which chains cannot weigh".to_owned()
        }
    }
}

/// The chains' draws have passed their checks, and SMC has not given the tempered posteriors.
pub fn no_ladder(advisor: &Advisor) -> Warning {
    let observation = format!(
        "The posterior has been sampled, but not the tempered posteriors, so what rests on those is withheld.{}",
        cost(advisor)
    );
    Warning::new("no_ladder", Major, observation, "Sample them")
        .with_fix(advisor.sample_longer())
        .in_brief("the tempered posteriors are missing")
}

/// Like [`failed_checks`], for draws that were made for one analysis, which more rounds would not fix.
pub fn failed_checks_elsewhere(failure: &Failure, advisor: &Advisor) -> Warning {
    Warning { help: "Sample with more effort", ..failed_checks(failure, advisor) }.with_fix(advisor.more_effort())
}

/// The warning for a failed check of the posterior, or of any draws that were made from it.
pub fn check_warning(checks: &Checks, advisor: &Advisor) -> Option<Warning> {
    let warning = if advisor.fails_checks { failed_checks } else { failed_checks_elsewhere };
    checks.failure().map(|failure| warning(&failure, advisor))
}

fn cost(advisor: &Advisor) -> String {
    let needed = advisor.work_needed;
    let budget = advisor.settings.smc.budget;
    if needed > budget {
        format!(" That would take at least {} core-minutes in all to fix, and smc.budget is {budget}.", number(needed))
    } else {
        String::new()
    }
}

/// `forecast` is the least that the posterior would take.
pub fn over_budget(forecast: f64, advisor: &Advisor) -> Warning {
    let observation = format!(
        "The posterior would take at least {} core-minutes, and smc.budget is {}, so what rests on it is withheld.",
        number(forecast),
        advisor.settings.smc.budget
    );
    let advice = "Use a smaller network or fewer rows, or raise the budget to continue from the work done";
    Warning::new("over_budget", Critical, observation, advice)
        .with_fix(advisor.sample_longer())
        .in_brief("the posterior is over budget")
}

/// The networks of the prior have enormous losses, since the features or the prior's σ are enormous.
pub fn stalled(error: Error, is_standardized: bool, advisor: &Advisor) -> Error {
    let (advice, command) = if advisor.settings.data.file().is_some() && !is_standardized {
        ("Standardize the table", advisor.standardized())
    } else {
        ("Lower prior.sigma", advisor.with(&[("prior.sigma", "1".to_owned())]))
    };
    let command = command.unwrap_or_default();
    Error::Failed(format!("{error}. {advice}: `{command}`")).advising([command])
}

pub(super) fn sampler_warnings(overview: &Overview, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if let Some(sgld) = &overview.sgld {
        let shorter_step = || advisor.tenth("sgld.step", advisor.settings.sgld.step);
        if sgld.diverged > 0 {
            let observation = format!("{} of {} SGLD chains diverged and are left out.", sgld.diverged, sgld.chains);
            warnings
                .push(Warning::new("sgld_diverged", Moderate, observation, "Lower sgld.step").with_fix(shorter_step()));
        }
        if let Some(overheating) = sgld.overheating {
            let observation = format!(
                "The SGLD chains have a mean loss of {}, where the posterior's is below {}: the step is too long.",
                number(overheating.loss),
                number(overheating.expected)
            );
            warnings.push(
                Warning::new("sgld_not_converged", Moderate, observation, "Lower sgld.step").with_fix(shorter_step()),
            );
        }
    }
    if let Some(smc) = overview.smc.as_ref().filter(|_| !advisor.fails_checks) {
        if !smc.has_ladder && (advisor.solutions > 0 || advisor.settings.smc.coldest.is_some()) {
            warnings.push(no_ladder(advisor));
        } else if let Some(Failure { check, .. }) = smc.ladder_failure.filter(|_| smc.has_ladder) {
            let observation = format!(
                "The ladder ends before nβ = {}, where the draws failed a check: {}.",
                number(check.nbeta),
                finding(&check)
            );
            let advice = "More effort may take it further";
            warnings.push(Warning::new("ladder_ended", Moderate, observation, advice).with_fix(advisor.more_effort()));
        }
    }
    warnings.extend(overview.overrun.map(|forecast| over_budget(forecast, advisor)));
    if overview.has_guessed_noise {
        let observation = "An earlier release fixed this run's noise at what a linear fit leaves. A network often fits far better, and then the posterior is too wide and its evidence too low.";
        warnings.push(
            Warning::new("noise_guessed", Severe, observation, "Learn the noise").with_fix(advisor.learning_noise()),
        );
    }
    warnings
}

/// What stands in the way of quoting the evidence.
fn evidence_warnings(summary: &Summary, criteria: &Criteria, advisor: &Advisor) -> Vec<Warning> {
    let reach = criteria.log_evidence.high() - criteria.log_evidence.value;
    let smc = advisor.settings.smc;
    // It is the answer only where the run has no other.
    let severity = if summary.overview.sgd.is_none() && summary.scoreboard.is_empty() { Major } else { Minor };
    let mut warnings = Vec::new();
    if criteria.log_evidence.value.is_nan() {
        let observation = "The sampler was stopped before its backward pass, so there is no evidence.";
        return vec![
            Warning::new("smc_uncertain", severity, observation, "Finish it").with_fix(advisor.sample_longer()),
        ];
    }
    if !criteria.log_evidence_bracketed {
        let observation = "An earlier release sampled this posterior. The interval of its log evidence has only the scatter between the replicates, and misses any lag that they share.";
        warnings.push(
            Warning::new("evidence_unbracketed", severity, observation, "Sample it again")
                .with_fix(advisor.resampled_as_today()),
        );
    }
    if smc.replicates < 2 {
        let observation = "With one replicate, nothing that SMC gives has an error.";
        warnings.push(
            Warning::new("smc_uncertain", Major, observation, "Run more").with_fix(advisor.more("smc.replicates", 1)),
        );
    } else if reach > smc.tolerance_in_force() {
        let stated =
            if smc.states_tolerance() { format!(", and smc.tolerance is {}", smc.tolerance) } else { String::new() };
        let observation =
            format!("The log evidence is known only to within {} nats{stated}.{}", number(reach), cost(advisor));
        let command = if criteria.log_evidence_bracketed { advisor.narrower() } else { advisor.resampled_as_today() };
        warnings.push(
            Warning::new("smc_uncertain", severity, observation, "More sampling would narrow it").with_fix(command),
        );
    }
    if let Some(RegressionNoise::Learned(prior)) = summary.data.noise
        && criteria.noise.low() < 1.05 * prior.noises()[0]
    {
        let observation = format!(
            "The evidence still rises at the smallest noise that is allowed, {}: the network interpolates the data. The evidence and the predictive density then depend on that limit.",
            number(prior.noises()[0])
        );
        warnings.push(Warning::new(
            "noise_at_limit",
            Major,
            observation,
            "If you know the noise, state it in likelihood.noise",
        ));
    }
    warnings
}

/// SMC fails this test if it is off by twice the reach of its interval.
pub(super) fn balance_warning(layers: &[Balance], advisor: &Advisor) -> Option<Warning> {
    let off = layers.iter().find(|layer| (layer.smc.value - layer.exact).abs() > layer.smc.high() - layer.smc.low())?;
    let observation = format!(
        "SMC's balance in hidden layer {} is {}, and must be {}, so its draws have not spread out.",
        off.layer,
        number(off.smc.value),
        number(off.exact)
    );
    Some(Warning::new("smc_unbalanced", Major, observation, "Raise smc.effort").with_fix(advisor.more_effort()))
}

pub(super) fn free_energy_warnings(summary: &Summary, advisor: &Advisor) -> Vec<Warning> {
    let Some(found) = &summary.free_energy else { return Vec::new() };
    let mut warnings = evidence_warnings(summary, &found.criteria, advisor);
    if found.is_rising() && matches!(summary.data.noise, Some(RegressionNoise::Known(_))) {
        let [noise, lowest] = [found.criteria.noise.value, found.ladder[found.ladder.len() - 1].noise].map(number);
        let observation =
            format!("The noise level ({noise}) is too high for this data: the evidence still rises at {lowest}.");
        warnings.push(
            Warning::new("evidence_rising", Major, observation, "Learn the noise").with_fix(advisor.learning_noise()),
        );
    }
    if found.unreliable_points > 0 {
        let observation = format!(
            "At {} of the points the log likelihood has a posterior variance over 0.4, so WAIC is unreliable: it may be far too high or too low.",
            found.unreliable_points
        );
        let advice = "Use the log loss on test points, or the evidence";
        // A study of SGD has no use for WAIC.
        let severity = if summary.overview.sgd.is_some() { Finding } else { Note };
        warnings.push(Warning::new("waic_unreliable", severity, observation, advice));
    }
    if summary.is_lambda_too_large() {
        let observation = format!(
            "λ(n) = {} is above {}, which is half the number of parameters and the most that a learning coefficient can be. The prior still holds the fit back, or a change of phase is near.",
            number(found.criteria.lambda.value),
            summary.overview.parameters as f64 / 2.0
        );
        let advice = "Do not quote it as the model's coefficient; more rows or a wider prior would bring it nearer";
        warnings.push(Warning::new("lambda_too_large", Moderate, observation, advice));
    }
    warnings
}

pub(super) fn method_warnings(summary: &Summary) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for row in summary.scoreboard.iter().filter(|row| row.is_user_method()) {
        if row.comparison.mean_loss >= summary.data.baseline_loss {
            let observation = format!(
                "The networks of `{}` have a mean training loss of {}, no better than a constant.",
                row.name,
                number(row.comparison.mean_loss)
            );
            let advice = "Check that the data, its scaling, the order of its classes and network.activation are those that they were made with";
            warnings.push(Warning::new("method_at_chance", Severe, observation, advice));
        }
        if row.comparison.scores.log_loss.value == f64::INFINITY {
            let observation =
                format!("`{}` gives some point's label the probability 0, so its log loss is infinite.", row.name);
            let advice = "If that is only rounding, save every class's probability in float64";
            warnings.push(Warning::new("log_loss_infinite", Major, observation, advice));
        }
        if let Some(chains) = row.comparison.chains
            && chains.rhat > MAX_RHAT
        {
            let observation = format!(
                "The chains of `{}` disagree (R-hat {}, ESS {}), so its row says as much about their length as about the method.",
                row.name,
                number(chains.rhat),
                number(chains.ess)
            );
            warnings.push(Warning::new("method_unmixed", Major, observation, "Run more chains, or longer ones"));
        }
    }
    warnings
}
