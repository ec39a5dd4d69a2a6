//! Warnings about the solutions: how they were made, and how they moved.

use moonbayes_core::error::{Error, input};
use moonbayes_paper::analysis::diffusion::Diffusion;
use moonbayes_paper::analysis::results::Analysis;
use moonbayes_paper::analysis::twins::MissingTwins;

use super::Severity::{Critical, Finding, Major, Note, Severe};
use super::{MAX_RHAT, Warning, clusters_where, data};
use crate::report::advice::{Advisor, Cause};
use crate::summary::Summary;
use crate::summary::overview::{Overview, SgdOverview};
use crate::text::number;

pub(super) fn training_warnings(overview: &Overview, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if overview.is_other_model {
        let observation = "An earlier release merged these networks' two logits or filled in their biases, so the posterior is of another model than theirs.";
        warnings.push(Warning::new("earlier_reading", Critical, observation, "Import their files into a new folder"));
    }
    if let Some(chains) = overview.chains
        && (chains.rhat > MAX_RHAT || 2 * chains.effective() < chains.draws)
    {
        let observation = format!(
            "The chains' {} draws have an effective sample size of about {} (R-hat {}). The answers allow for that, but the intervals of the clusters do not.",
            chains.draws,
            number(chains.ess),
            number(chains.rhat)
        );
        warnings.push(Warning::new(
            "chains_unmixed",
            Major,
            observation,
            "Run more chains, or longer ones, and thin them",
        ));
    }
    if let Some(sgd) = &overview.sgd {
        if sgd.diverged > 0 {
            warnings.push(diverged(sgd.diverged, sgd.seeds, advisor));
        }
        if sgd.at_chance > 0 {
            warnings.push(at_chance(sgd, advisor));
        }
    }
    warnings
}

/// A few lost seeds are only counted, and do not go on the first screen.
fn diverged(count: usize, of: usize, advisor: &Advisor) -> Warning {
    let cause = advisor.likely_cause(Cause::Rate);
    // With no solution to keep, the folder can be used again.
    let command = if count == of {
        advisor.safer_setting(cause).and_then(|change| advisor.with(&[change]))
    } else {
        advisor.retrained(cause)
    };
    let observation = format!("{count} of {of} seeds diverged and are left out of every result.");
    Warning::new("seeds_diverged", Critical, observation, cause.advice())
        .with_fix(command)
        .on_first_screen(10 * count > of)
}

/// Too high a learning rate often kills every unit, which leaves the weights finite.
fn at_chance(sgd: &SgdOverview, advisor: &Advisor) -> Warning {
    let count = sgd.at_chance;
    let of = sgd.seeds - sgd.diverged;
    let cause = advisor.likely_cause(Cause::Epochs);
    let command = if cause == Cause::Epochs { advisor.more_epochs() } else { advisor.retrained(cause) };
    let observation = format!(
        "{count} of {of} solutions predict no better than a constant or than they did at the start, and are kept."
    );
    Warning::new("seeds_at_chance", Severe, observation, cause.advice())
        .with_fix(command)
        .on_first_screen(10 * count > of)
}

pub fn all_diverged(seeds: usize, advisor: &Advisor) -> Error {
    let warning = diverged(seeds, seeds, advisor);
    input!(advice: warning.fix; "all {seeds} seeds diverged at sgd.lr = {:?}. {}", advisor.settings.sgd.lr, warning.advice())
}

/// An error if there are no clusters because the networks have learned nothing.
pub fn untrained(summary: &Summary, advisor: &Advisor) -> Option<Error> {
    let sgd = summary.overview.sgd.as_ref()?;
    if summary.analysis.as_ref()?.clusters.is_ok() || 2 * sgd.at_chance <= summary.solutions() {
        return None;
    }
    let dead = at_chance(sgd, advisor);
    // A column's scale is the likelier cause, and then its advice is the one to follow.
    let scale =
        data::data_warnings(&summary.data, advisor).into_iter().find(|warning| warning.code.ends_with("_scale"));
    let cause = scale.as_ref().unwrap_or(&dead);
    Some(input!(
        advice: cause.fix.clone();
        "the networks have learned nothing, so they have no clusters. {} {}",
        dead.observation,
        cause.advice()
    ))
}

/// Warnings about stages that a comparison lacked.
pub(super) fn missing_stage_warnings(summary: &Summary, analysis: &Analysis, advisor: &Advisor) -> Vec<Warning> {
    let Overview { sgd, llc, sgld, smc, .. } = &summary.overview;
    // A posterior by itself is a whole result, and lacks only what it was asked for.
    let has_tried_smc = smc.is_some() || summary.is_withheld();
    let is_alone = has_tried_smc && sgd.is_none();
    let waits_for_the_noise = summary.is_withheld() && summary.overview.nbeta.is_nan();
    let coldest = summary.free_energy.as_ref().and_then(|found| found.ladder.last()).map(|rung| rung.nbeta);
    let mut warnings = Vec::new();
    for (is_missing, what) in [
        (llc.is_none() && !is_alone && advisor.settings.llc.seeds > 0, "LLC"),
        (sgld.is_none() && !is_alone && !waits_for_the_noise, "SGLD posterior"),
        (!has_tried_smc, "SMC posterior"),
        (
            smc.is_some() && !summary.has_failed_checks() && advisor.settings.smc.coldest > coldest,
            "tempered posterior as cold as smc.coldest",
        ),
    ] {
        if is_missing {
            let observation = format!("There is no {what} for the present settings and seeds.");
            warnings.push(
                Warning::new("stage_missing", Severe, observation, "Compute it").with_fix(Some(advisor.completing())),
            );
        }
    }
    if advisor.imported {
        let observation = "Imported networks have no diffusion exponent α, so only ξ = 1 applies.";
        warnings.push(Warning::new("imported", Finding, observation, "Only networks that are trained here have one"));
    }
    if sgd.is_some() && matches!(analysis.twins.reshuffled, Err(MissingTwins::NotRun)) {
        let observation = "There are no twins for the present settings and seeds.";
        let command = Some(advisor.command("twins"));
        warnings.push(Warning::new("twins_missing", Note, observation, "Train them").with_fix(command));
    }
    warnings
}

/// Where SGD does not move as the theory assumes.
pub(super) fn diffusion_warnings(diffusion: &Diffusion, advisor: &Advisor) -> Vec<Warning> {
    let steady = &diffusion.steady_state;
    let mut warnings = Vec::new();
    if let Some(clusters) = clusters_where(&diffusion.clusters, |cluster| !cluster.growth.power_law) {
        let observation = format!(
            "No single power law fits the displacement in {clusters}, so α and D_ξ depend on when training stops."
        );
        warnings.push(Warning::new("no_power_law", Finding, observation, "See Fig. 1, and quote the epochs with them"));
    }
    if !advisor.settings.sgd.is_plain() {
        let observation = "The diffusion constant is not given.";
        warnings.push(Warning::new(
            "not_plain_sgd",
            Finding,
            observation,
            "It is defined only for SGD without momentum",
        ));
    }
    if steady.masses_moving == Some(true) {
        let observation = "The cluster masses were still moving when training stopped, so they are not a steady state.";
        warnings.push(Warning::new("masses_moving", Finding, observation, "Quote the epochs with them"));
    }
    if steady.drifting == Some(true) {
        let observation = format!(
            "The displacement still has a linear part, {} an epoch, so there is no steady state yet.",
            number(steady.drift.value)
        );
        warnings.push(Warning::new("drifting", Finding, observation, "The theory assumes one"));
    }
    warnings
}
