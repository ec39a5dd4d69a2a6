//! Warnings and findings about ξ, D and the rules.

use moonbayes_paper::analysis::paper::Paper;
use moonbayes_paper::analysis::paper::assessment::Unknown;
use moonbayes_paper::analysis::paper::audit::{Identification, least_nd};
use moonbayes_paper::analysis::paper::verdict::{Caveat, LEAST_EFFECTIVE_SIZE};
use moonbayes_paper::tempering::Spectral;

use super::Severity::Finding;
use super::{Warning, clusters_where, verdict};
use crate::report::advice::Advisor;
use crate::text::number;

pub(super) fn of_tempering(paper: &Paper, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(of_xi(paper, advisor));
    let lacks_d = paper.clusters.iter().any(|cluster| cluster.log_d.is_nan());
    let untemperable = if lacks_d { Some(Unknown::NoDiffusion) } else { paper.untemperable };
    warnings.extend(untemperable.map(|why| verdict::of_unknown(why, None, advisor)));
    // Table 2 has the rule `density` whichever is chosen.
    if let Some(overlap) = paper.audit.coverage.as_ref().filter(|overlap| overlap.effective_size < LEAST_EFFECTIVE_SIZE)
    {
        warnings.push(verdict::of_caveat(&Caveat::FewEffectiveSolutions { size: overlap.effective_size }, advisor));
    }
    let least_nd = least_nd(advisor.nbeta, &paper.clusters.iter().map(|cluster| cluster.log_d).collect::<Vec<_>>());
    if least_nd <= 1.0 {
        warnings.push(verdict::of_caveat(&Caveat::InvertedWeights { least_nd }, advisor));
    }
    warnings
}

fn of_xi(paper: &Paper, advisor: &Advisor) -> Option<Warning> {
    if advisor.imported {
        return None;
    }
    let flat = clusters_where(&paper.clusters, |cluster| cluster.alpha.value <= 0.0 || cluster.alpha.value.is_nan());
    if let Some(clusters) = flat
        && paper.spectral == Spectral::Cluster
    {
        let observation = format!("α is not positive in {clusters}, so D_ξ is undefined except at ξ = 1.");
        let advice = "Those weights are not spreading, so the theory does not apply to them";
        return Some(Warning::new("alpha_not_positive", Finding, observation, advice));
    }
    (!paper.audit.xi_identified.identified)
        .then(|| Warning::new("xi_not_identified", Finding, unidentified(paper), "Quote it only with its interval"))
}

/// Why ξ is not identified.
pub fn unidentified(paper: &Paper) -> String {
    let Identification { at_edge, span, beats_uniform, .. } = paper.audit.xi_identified;
    if paper.xi.best.value.is_nan() {
        return "ξ cannot be fitted, since some cluster has no positive α; only ξ = 1 applies.".to_owned();
    }
    let faults = [
        at_edge.then(|| "its minimum is at the edge of the grid".to_owned()),
        (span > Identification::WIDEST).then(|| format!("its interval spans a factor of {}", number(span))),
        (!beats_uniform).then(|| {
            format!(
                "its KL of {} is not surely below the {} of uniform masses",
                paper.xi.least_kl(),
                number(paper.xi.kl_uniform)
            )
        }),
        (paper.clusters.len() == 2).then(|| "with two clusters one parameter can fit anything".to_owned()),
    ];
    let faults: Vec<String> = faults.into_iter().flatten().collect();
    format!("ξ = {} is not identified: {}.", paper.xi.best, faults.join(", and "))
}
