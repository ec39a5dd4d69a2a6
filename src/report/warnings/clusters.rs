//! Warnings and findings about the clusters and their masses.

use moonbayes_core::stats::extent;
use moonbayes_paper::analysis::clusters::ClusterAnalysis;
use moonbayes_paper::analysis::clusters::posterior::PosteriorMasses;
use moonbayes_paper::analysis::mass_comparison::audit::{MIN_ARI, Variant};
use moonbayes_paper::analysis::mass_comparison::verdict::{AGREEMENT, Caveat, MIN_COVERAGE, Outcome, Reason};
use moonbayes_paper::analysis::mass_comparison::{ClusterRow, MassComparison};
use moonbayes_paper::analysis::results::Analysis;
use moonbayes_paper::cluster::{ClusteringError, Space};
use moonbayes_paper::tempering::Beta;

use super::Severity::{Finding, Major, Moderate};
use super::{Warning, clusters_where, llc, verdict};
use crate::report::advice::{Advisor, Cause};
use crate::summary::Summary;
use crate::text::{name_of, number, percent};

/// A mass that rests on fewer draws than this is flagged.
const FEW_DRAWS: f64 = 10.0;

pub(super) fn cluster_warnings(summary: &Summary, analysis: &Analysis, advisor: &Advisor) -> Vec<Warning> {
    match (&analysis.clusters, &summary.mass_comparison) {
        (Ok(cluster_analysis), Some(mass_comparison)) => [
            sampling_warnings(summary, cluster_analysis, mass_comparison, advisor),
            partition_warnings(cluster_analysis, mass_comparison, advisor),
        ]
        .concat(),
        (Err(error), _) if summary.overview.sgd.is_some() => vec![no_clusters(*error, advisor)],
        _ => Vec::new(),
    }
}

pub fn no_clusters(error: ClusteringError, advisor: &Advisor) -> Warning {
    let (why, advice, command) = match error {
        ClusteringError::FewSolutions { distinct, k } => (
            format!("cluster.k = {k} is more than the {distinct} distinct solutions"),
            "More solutions would help",
            if distinct == advisor.settings.sgd.seeds.len() { advisor.more_seeds() } else { None },
        ),
        ClusteringError::AllAlike { k } => {
            (format!("the solutions are too alike to fill {k} clusters"), "No setting will separate them", None)
        }
        ClusteringError::HugeWeights => {
            let cause = advisor.likely_cause(Cause::Rate);
            let why = "the weights are so large that training has all but diverged".to_owned();
            (why, cause.advice(), advisor.retrained(cause))
        }
    };
    let observation = format!("There are no clusters, and so no comparison of their masses: {why}.");
    Warning::new("no_clusters", Major, observation, advice).with_fix(command).on_first_screen(false)
}

fn sampling_warnings(
    summary: &Summary,
    cluster_analysis: &ClusterAnalysis,
    mass_comparison: &MassComparison,
    advisor: &Advisor,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if let Some(clusters) = clusters_where(&mass_comparison.clusters, |cluster| (cluster.count as f64) < FEW_DRAWS) {
        let observation = format!("SGD has under ten solutions in {clusters}, so that mass is rough.");
        warnings.push(verdict::too_few_solutions("few_draws", observation, advisor));
    }
    let mut posteriors = Vec::from_iter(cluster_analysis.sgld.iter().map(|sgld| sgld.masses.clone()));
    if let Some(smc) = &cluster_analysis.smc {
        posteriors.insert(0, smc.masses().posterior());
        posteriors.extend(
            mass_comparison.tempered_posterior.iter().map(|ladder| smc.masses().at_target(ladder.target(&smc.rungs))),
        );
        if smc.lacks_replicates {
            let observation =
                "The intervals of the cluster masses need more SMC replicates, which this command does not sample.";
            warnings.push(
                Warning::new("masses_uncertain", Moderate, observation, "Sample them")
                    .with_fix(Some(advisor.command("compare"))),
            );
        }
    }
    warnings.extend(posteriors.iter().filter_map(few_draws));
    for (&cluster, check) in &cluster_analysis.llc_checks {
        warnings.extend(llc::biased(check, Some(cluster), advisor));
    }
    // Overheated chains have a warning of their own.
    let is_overheated = summary.overview.sgld.as_ref().is_some_and(|sgld| sgld.overheating.is_some());
    if let Some(mixing) = &mass_comparison.audit.sgld_starts
        && !(mixing.converged || is_overheated)
    {
        let observation = format!(
            "The SGLD chains have not converged (R-hat of the loss {}; {} ever change cluster).",
            number(mixing.loss.rhat),
            percent(mixing.changed_cluster)
        );
        let advice = "That is usual for the paper's protocol, and no answer rests on them";
        warnings.push(Warning::new("sgld_not_converged", Finding, observation, advice));
    }
    if let Some(ladder) = &mass_comparison.tempered_posterior
        && ladder.fitted
        && (ladder.rung == 0 || ladder.nbeta.high() > 10.0 * ladder.nbeta.low())
    {
        let observation = format!(
            "The tempered posterior's fitted nβ, {}, is the lowest that was sampled or spans over a factor of ten.",
            ladder.nbeta
        );
        warnings.push(Warning::new("beta_not_identified", Finding, observation, "Do not quote it"));
    }
    if mass_comparison.tempered_posterior.is_none()
        && cluster_analysis.smc.is_some()
        && advisor.settings.tempering.beta == Beta::Fit
    {
        let observation = "There are too few seeds to fit β on one half and score it on the other.";
        warnings.push(verdict::too_few_solutions("beta_not_fitted", observation, advisor));
    }
    warnings
}

fn few_draws(posterior: &PosteriorMasses) -> Option<Warning> {
    let clusters = clusters_where(&posterior.masses(), |mass| (mass * posterior.draws as f64).round() < FEW_DRAWS)?;
    let observation = format!("`{}` has under ten draws in {clusters}.", name_of(posterior.kind));
    Some(Warning::new("few_draws", Finding, observation, "Read that mass by its interval"))
}

/// What the clusters can and cannot show.
fn partition_warnings(
    cluster_analysis: &ClusterAnalysis,
    mass_comparison: &MassComparison,
    advisor: &Advisor,
) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(loss_mismatch(cluster_analysis, mass_comparison));
    if let Some(overlap) =
        mass_comparison.audit.coverage.as_ref().filter(|overlap| overlap.coverage.value < MIN_COVERAGE)
    {
        let caveat = Caveat::LowCoverage { coverage: overlap.coverage.value, space: overlap.space };
        warnings.push(verdict::caveat_reason(&caveat, advisor));
    }
    // What keeps a verdict from "agrees" is listed here too, for scripts that read only these.
    for reason in mass_comparison.audit.verdict.all().into_iter().flat_map(|judgement| &judgement.reasons) {
        if let Reason::Caveat(caveat @ (Caveat::OneCluster | Caveat::MostlyAtChance { .. })) = reason {
            let warning = verdict::caveat_reason(caveat, advisor);
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings.extend(unstable(mass_comparison, advisor));
    if mass_comparison.audit.verdict.tempered.outcome == Outcome::Agrees {
        warnings.extend(spaces_disagree(
            mass_comparison.audit.choices.as_deref().unwrap_or_default(),
            mass_comparison.clusters.len(),
        ));
    }
    warnings
}

/// Where a cluster's solutions have a loss that none of the posterior's draws has.
pub fn loss_mismatch(cluster_analysis: &ClusterAnalysis, mass_comparison: &MassComparison) -> Option<Warning> {
    let drawn = cluster_analysis.smc.as_ref()?.losses;
    let masses = mass_comparison.masses.smc.as_ref()?;
    let is_apart = |cluster: &ClusterRow| cluster.loss.low() > drawn.1 || cluster.loss.high() < drawn.0;
    let names = clusters_where(&mass_comparison.clusters, is_apart)?;
    let apart = || mass_comparison.clusters.iter().zip(masses).filter(|(cluster, _)| is_apart(cluster));
    let (least, most) = extent(apart().map(|(cluster, _)| cluster.loss.value))?;
    let losses = if least == most { number(least) } else { format!("{} to {}", number(least), number(most)) };
    let observation = format!(
        "In {names}, with {} of the posterior, the solutions' loss is {losses}, but the posterior's draws run from {} to {}.",
        percent(apart().map(|(_, mass)| mass.value).sum()),
        number(drawn.0),
        number(drawn.1)
    );
    let advice = "So the posterior's mass there is that of other networks, which only lie nearest to those solutions";
    Some(Warning::new("loss_mismatch", Finding, observation, advice))
}

fn unstable(mass_comparison: &MassComparison, advisor: &Advisor) -> Option<Warning> {
    let by_k = mass_comparison.audit.clusters.as_ref()?;
    let own = mass_comparison.separation().filter(|own| own.split_half_ari < MIN_ARI)?;
    let observation = format!(
        "The clusters do not repeat between halves of the seeds (ARI {}). The verdicts hold on any partition, but these clusters are not kinds of solution.",
        number(own.split_half_ari)
    );
    Some(match by_k.iter().rfind(|row| row.split_half_ari >= MIN_ARI) {
        Some(stable) => {
            Warning::new("unstable_clusters", Finding, observation, "Another number of clusters does repeat")
                .with_fix(advisor.with(&[("cluster.k", stable.k.to_string())]))
        }
        None => Warning::new(
            "unstable_clusters",
            Finding,
            observation,
            "Nothing would help, since no other k repeats either",
        ),
    })
}

/// For tempered SGD that agrees on `k` clusters. Raw weights do not cluster, so their masses are no evidence either way.
pub(super) fn spaces_disagree(variants: &[Variant], k: usize) -> Option<Warning> {
    let is_opposed = |variant: &&Variant| {
        let is_comparable = variant.k == k && variant.space != Space::Raw && variant.split_half_ari >= MIN_ARI;
        is_comparable && variant.tempered.tv.low() > AGREEMENT
    };
    let other = variants.iter().find(is_opposed)?;
    let observation = format!(
        "In the space `{}`, whose clusters are stable, tempered SGD's masses differ from the posterior's (total variation {}).",
        name_of(other.space),
        other.tempered.tv
    );
    Some(Warning::new("spaces_disagree", Major, observation, "Say which space the agreement is in, and report both"))
}
