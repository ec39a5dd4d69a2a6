//! Warnings about the clusters, their masses and their tempering.

use moonbayes_paper::cluster::Obstacle;
use moonbayes_paper::questions::analysis::Analysis;
use moonbayes_paper::questions::clusters::ClusterAnalysis;
use moonbayes_paper::questions::clusters::posterior::PosteriorMasses;
use moonbayes_paper::questions::paper::Paper;
use moonbayes_paper::questions::paper::audit::{Identification, least_nd};
use moonbayes_paper::questions::paper::verdict::{Caveat, Reason};
use moonbayes_paper::tempering::{Beta, Spectral};

use super::Severity::{Major, Note};
use super::{Doubt, clusters_where, llc, verdict};
use crate::report::advice::{Advisor, Cause};
use crate::summary::Summary;
use crate::text::{name_of, number, percent};

/// A mass that rests on fewer draws than this is flagged.
const FEW_DRAWS: f64 = 10.0;

pub(super) fn of_clusters(summary: &Summary, analysis: &Analysis, advisor: &Advisor) -> Vec<Doubt> {
    match (&analysis.clusters, &summary.paper) {
        (Ok(grouped), Some(paper)) => {
            [of_sampling(summary, grouped, paper, advisor), of_tempering(paper, advisor)].concat()
        }
        (Err(obstacle), _) if summary.overview.sgd.is_some() => vec![no_clusters(*obstacle, advisor)],
        _ => Vec::new(),
    }
}

pub fn no_clusters(obstacle: Obstacle, advisor: &Advisor) -> Doubt {
    let (why, advice, command) = match obstacle {
        Obstacle::FewSolutions { distinct, k } => (
            format!("cluster.k = {k} is more than the {distinct} distinct solutions"),
            "More solutions would help",
            if distinct == advisor.settings.sgd.seeds.len() { advisor.more_seeds() } else { None },
        ),
        Obstacle::AllAlike { k } => {
            (format!("the solutions are too alike to fill {k} clusters"), "No setting will separate them", None)
        }
        Obstacle::HugeWeights => {
            let cause = advisor.likely_cause(Cause::Rate);
            let why = "the weights are so large that training has all but diverged".to_owned();
            (why, cause.advice(), advisor.retrained(cause))
        }
    };
    let finding = format!("There are no clusters, and so no comparison of their masses: {why}.");
    Doubt::new("no_clusters", Major, finding, advice).run(command).on_first_screen(false)
}

fn of_sampling(summary: &Summary, grouped: &ClusterAnalysis, paper: &Paper, advisor: &Advisor) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if let Some(clusters) = clusters_where(&paper.clusters, |cluster| (cluster.count as f64) < FEW_DRAWS) {
        let finding = format!("SGD has under ten solutions in {clusters}, so that mass is rough.");
        doubts.push(Doubt::new("few_draws", Note, finding, "More solutions would help").run(advisor.more_seeds()));
    }
    let sgld = grouped.sgld.as_ref().map(|(sgld, _)| sgld);
    let tempered = paper.tempered_posterior.as_ref().map(|ladder| ladder.chosen(grouped));
    doubts.extend([grouped.smc.as_ref(), sgld, tempered].into_iter().flatten().filter_map(few_draws));
    for (&cluster, check) in &grouped.llc_checks {
        doubts.extend(llc::biased(check, Some(cluster), advisor));
    }
    // Overheated chains have a warning of their own.
    let is_overheated = summary.overview.sgld.as_ref().is_some_and(|sgld| sgld.overheating.is_some());
    if let Some(mixing) = &paper.audit.sgld_starts
        && !(mixing.converged || is_overheated)
    {
        let finding = format!(
            "The SGLD chains have not converged (R-hat of the loss {}; {} ever change cluster).",
            number(mixing.loss.rhat),
            percent(mixing.changed_cluster)
        );
        let advice = "That is usual for the paper's protocol, and no answer rests on them";
        doubts.push(Doubt::new("sgld_not_converged", Note, finding, advice));
    }
    if let Some(ladder) = &paper.tempered_posterior
        && ladder.fitted
        && (ladder.rung == 0 || ladder.nbeta.high() > 10.0 * ladder.nbeta.low())
    {
        let finding = format!(
            "The tempered posterior's fitted nβ, {}, is the lowest that was sampled or spans over a factor of ten.",
            ladder.nbeta
        );
        doubts.push(Doubt::new("beta_not_identified", Note, finding, "Do not quote it"));
    }
    if paper.tempered_posterior.is_none() && grouped.smc.is_some() && advisor.settings.tempering.beta == Beta::Fit {
        let finding = "There are too few seeds to fit β on one half and score it on the other.";
        doubts
            .push(Doubt::new("beta_not_fitted", Note, finding, "More solutions would help").run(advisor.more_seeds()));
    }
    doubts
}

fn few_draws(posterior: &PosteriorMasses) -> Option<Doubt> {
    let clusters = clusters_where(&posterior.masses(), |mass| (mass * posterior.draws as f64).round() < FEW_DRAWS)?;
    let finding = format!("`{}` has under ten draws in {clusters}.", name_of(posterior.kind));
    Some(Doubt::new("few_draws", Note, finding, "Read that mass by its interval"))
}

fn of_tempering(paper: &Paper, advisor: &Advisor) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if !advisor.imported {
        let flat =
            clusters_where(&paper.clusters, |cluster| cluster.alpha.value <= 0.0 || cluster.alpha.value.is_nan());
        if let Some(clusters) = flat
            && paper.spectral == Spectral::Cluster
        {
            let finding = format!("α is not positive in {clusters}, so D_ξ is undefined except at ξ = 1.");
            let advice = "Those weights are not spreading, so the theory does not apply to them";
            doubts.push(Doubt::new("alpha_not_positive", Note, finding, advice));
        } else if !paper.audit.xi_identified.identified {
            doubts.push(Doubt::new("xi_not_identified", Note, unidentified(paper), "Quote it only with its interval"));
        }
    }
    if let Some(clusters) = clusters_where(&paper.clusters, |cluster| cluster.log_d_xi.is_nan()) {
        let finding =
            format!("D_ξ is undefined in {clusters} at ξ = {}, and so are the tempered masses.", number(paper.xi.used));
        let command = advisor.with(&[("tempering.xi", "1".to_owned())]);
        doubts.push(Doubt::new("d_undefined", Note, finding, "It is always defined at ξ = 1").run(command));
    }
    // This one holds whatever the rule, and even with no posterior to give a verdict against.
    let least_nd = least_nd(advisor.nbeta, &paper.clusters.iter().map(|cluster| cluster.log_d_xi).collect::<Vec<_>>());
    if least_nd <= 1.0 {
        doubts.push(verdict::of_caveat(&Caveat::InvertedWeights { least_nd }, advisor));
    }
    // The verdict's other caveats are warnings too, for scripts that read only these.
    for reason in &paper.audit.verdict.reasons {
        match reason {
            Reason::Caveat(Caveat::ReferenceUnsound(_) | Caveat::InvertedWeights { .. }) => (),
            Reason::Caveat(caveat) => doubts.push(verdict::of_caveat(caveat, advisor)),
            Reason::NoReference | Reason::Distance(..) => (),
        }
    }
    doubts
}

/// Why ξ is not identified.
pub fn unidentified(paper: &Paper) -> String {
    let Identification { at_edge, span, .. } = paper.audit.xi_identified;
    let faults = [
        at_edge.then(|| "its minimum is at the edge of the grid".to_owned()),
        (span > Identification::WIDEST).then(|| format!("its interval spans a factor of {}", number(span))),
        (paper.clusters.len() == 2).then(|| "with two clusters one parameter can fit anything".to_owned()),
    ];
    let faults: Vec<String> = faults.into_iter().flatten().collect();
    format!("ξ = {} is not identified: {}.", paper.xi.best, faults.join(", and "))
}
