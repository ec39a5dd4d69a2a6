//! Warnings about the solutions: how they were made, and how they moved.

use moonbayes_core::error::{Error, input};
use moonbayes_paper::analysis::diffusion::Diffusion;
use moonbayes_paper::analysis::results::Analysis;
use moonbayes_paper::analysis::twins::Absence;

use super::Severity::{Critical, Finding, Major, Note, Severe};
use super::{Doubt, MOST_RHAT, clusters_where, data};
use crate::report::advice::{Advisor, Cause};
use crate::summary::Summary;
use crate::summary::overview::{Overview, SgdOverview};
use crate::text::number;

pub(super) fn of_training(overview: &Overview, advisor: &Advisor) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if overview.is_other_model {
        let finding = "An earlier release merged these networks' two logits or filled in their biases, so the posterior is of another model than theirs.";
        doubts.push(Doubt::new("earlier_reading", Critical, finding, "Import their files into a new folder"));
    }
    if let Some(chains) = overview.chains
        && (chains.rhat > MOST_RHAT || 2 * chains.effective() < chains.draws)
    {
        let finding = format!(
            "The chains' {} draws are worth about {} independent ones (R-hat {}). The answers allow for that, but the intervals of the clusters do not.",
            chains.draws,
            number(chains.ess),
            number(chains.rhat)
        );
        doubts.push(Doubt::new("chains_unmixed", Major, finding, "Run more chains, or longer ones, and thin them"));
    }
    if let Some(sgd) = &overview.sgd {
        doubts.extend((sgd.diverged > 0).then(|| diverged(sgd.diverged, sgd.seeds, advisor)));
        doubts.extend((sgd.at_chance > 0).then(|| at_chance(sgd, advisor)));
    }
    doubts
}

/// A few lost seeds are only counted, and do not go on the first screen.
fn diverged(count: usize, of: usize, advisor: &Advisor) -> Doubt {
    let cause = advisor.likely_cause(Cause::Rate);
    // With no solution to keep, the folder can be used again.
    let command = if count == of {
        advisor.gentler(cause).and_then(|change| advisor.with(&[change]))
    } else {
        advisor.retrained(cause)
    };
    let finding = format!("{count} of {of} seeds diverged and are left out of every result.");
    Doubt::new("seeds_diverged", Critical, finding, cause.advice()).run(command).on_first_screen(10 * count > of)
}

/// Too high a learning rate often kills every unit, which leaves the weights finite.
fn at_chance(sgd: &SgdOverview, advisor: &Advisor) -> Doubt {
    let (count, of) = (sgd.at_chance, sgd.seeds - sgd.diverged);
    let cause = advisor.likely_cause(Cause::Epochs);
    let command = if cause == Cause::Epochs { advisor.more_epochs() } else { advisor.retrained(cause) };
    let finding = format!(
        "{count} of {of} solutions predict no better than a constant or than they did at the start, and are kept."
    );
    Doubt::new("seeds_at_chance", Severe, finding, cause.advice()).run(command).on_first_screen(10 * count > of)
}

pub fn all_diverged(seeds: usize, advisor: &Advisor) -> Error {
    let advice = diverged(seeds, seeds, advisor).advice();
    input!("all {seeds} seeds diverged at sgd.lr = {:?}. {advice}", advisor.settings.sgd.lr)
}

/// An error if there are no clusters because the networks have learned nothing.
pub fn death(summary: &Summary, advisor: &Advisor) -> Option<Error> {
    let sgd = summary.overview.sgd.as_ref()?;
    if summary.analysis.as_ref()?.clusters.is_ok() || 2 * sgd.at_chance <= summary.solutions() {
        return None;
    }
    let dead = at_chance(sgd, advisor);
    // A column's scale is the likelier cause, and then its advice is the one to follow.
    let scale = data::of_data(&summary.data, advisor).into_iter().find(|doubt| doubt.code.ends_with("_scale"));
    let advice = scale.as_ref().unwrap_or(&dead).advice();
    Some(input!("the networks have learned nothing, so they have no clusters. {} {advice}", dead.finding))
}

/// What a comparison has had to do without.
pub(super) fn of_omissions(summary: &Summary, analysis: &Analysis, advisor: &Advisor) -> Vec<Doubt> {
    let Overview { sgd, llc, sgld, smc, .. } = &summary.overview;
    // A posterior by itself is a whole result, and lacks only what it was asked for.
    let has_tried_smc = smc.is_some() || summary.is_withheld();
    let is_alone = has_tried_smc && sgd.is_none();
    let waits_for_the_noise = summary.is_withheld() && summary.overview.nbeta.is_nan();
    let coldest = summary.free_energy.as_ref().and_then(|found| found.ladder.last()).map(|rung| rung.nbeta);
    let mut doubts = Vec::new();
    for (is_missing, what) in [
        (llc.is_none() && !is_alone && advisor.settings.llc.seeds > 0, "LLC"),
        (sgld.is_none() && !is_alone && !waits_for_the_noise, "SGLD posterior"),
        (!has_tried_smc, "SMC posterior"),
        (
            smc.is_some() && !summary.is_unsound() && advisor.settings.smc.coldest > coldest,
            "tempered posterior as cold as smc.coldest",
        ),
    ] {
        if is_missing {
            let finding = format!("There is no {what} for the present settings and seeds.");
            doubts.push(Doubt::new("stage_missing", Severe, finding, "Compute it").run(Some(advisor.completing())));
        }
    }
    if advisor.imported {
        let finding = "Imported networks have no diffusion exponent α, so only ξ = 1 applies.";
        doubts.push(Doubt::new("imported", Finding, finding, "Only networks that are trained here have one"));
    }
    if sgd.is_some() && matches!(analysis.twins.reshuffled, Err(Absence::NotRun)) {
        let finding = "There are no twins for the present settings and seeds.";
        let command = Some(advisor.command("twins"));
        doubts.push(Doubt::new("twins_missing", Note, finding, "Train them").run(command));
    }
    doubts
}

/// Where SGD does not move as the theory assumes.
pub(super) fn of_motion(diffusion: &Diffusion, advisor: &Advisor) -> Vec<Doubt> {
    let steady = &diffusion.steady_state;
    let mut doubts = Vec::new();
    if let Some(clusters) = clusters_where(&diffusion.clusters, |cluster| !cluster.growth.power_law) {
        let finding = format!(
            "No single power law fits the displacement in {clusters}, so α and D_ξ depend on when training stops."
        );
        doubts.push(Doubt::new("no_power_law", Finding, finding, "See Fig. 1, and quote the epochs with them"));
    }
    if !advisor.settings.sgd.is_plain() {
        let finding = "The diffusion constant is not given.";
        doubts.push(Doubt::new("not_plain_sgd", Finding, finding, "It is defined only for SGD without momentum"));
    }
    if steady.masses_moving == Some(true) {
        let finding = "The cluster masses were still moving when training stopped, so they are not a steady state.";
        doubts.push(Doubt::new("masses_moving", Finding, finding, "Quote the epochs with them"));
    }
    if steady.drifting == Some(true) {
        let finding = format!(
            "The displacement still has a linear part, {} an epoch, so there is no steady state yet.",
            number(steady.drift.value)
        );
        doubts.push(Doubt::new("drifting", Finding, finding, "The theory assumes one"));
    }
    doubts
}
