//! Warnings and findings about ξ, D and the rules.

use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::mass_comparison::audit::{Identification, least_nd};
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::Unknown;
use moonbayes_paper::analysis::mass_comparison::verdict::{Caveat, MIN_EFFECTIVE_SIZE};
use moonbayes_paper::tempering::Spectral;

use super::Severity::Finding;
use super::{Warning, clusters_where, verdict};
use crate::report::advice::Advisor;
use crate::text::number;

pub(super) fn tempering_warnings(mass_comparison: &MassComparison, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(xi_warning(mass_comparison, advisor));
    let lacks_d = mass_comparison.clusters.iter().any(|cluster| cluster.log_d.is_nan());
    let untemperable = if lacks_d { Some(Unknown::NoDiffusion) } else { mass_comparison.untemperable };
    warnings.extend(untemperable.map(|why| verdict::unknown_reason(why, None, advisor)));
    // Table 2 has the rule `density` whichever is chosen.
    if let Some(overlap) =
        mass_comparison.audit.coverage.as_ref().filter(|overlap| overlap.effective_size < MIN_EFFECTIVE_SIZE)
    {
        warnings.push(verdict::caveat_reason(&Caveat::FewEffectiveSolutions { size: overlap.effective_size }, advisor));
    }
    let least_nd =
        least_nd(advisor.nbeta, &mass_comparison.clusters.iter().map(|cluster| cluster.log_d).collect::<Vec<_>>());
    if least_nd <= 1.0 {
        warnings.push(verdict::caveat_reason(&Caveat::InvertedWeights { least_nd }, advisor));
    }
    warnings
}

fn xi_warning(mass_comparison: &MassComparison, advisor: &Advisor) -> Option<Warning> {
    if advisor.imported {
        return None;
    }
    let flat =
        clusters_where(&mass_comparison.clusters, |cluster| cluster.alpha.value <= 0.0 || cluster.alpha.value.is_nan());
    if let Some(clusters) = flat
        && mass_comparison.spectral == Spectral::Cluster
    {
        let observation = format!("α is not positive in {clusters}, so D_ξ is undefined except at ξ = 1.");
        let advice = "Those weights are not spreading, so the theory does not apply to them";
        return Some(Warning::new("alpha_not_positive", Finding, observation, advice));
    }
    (!mass_comparison.audit.xi_identified.identified).then(|| {
        Warning::new("xi_not_identified", Finding, unidentified(mass_comparison), "Quote it only with its interval")
    })
}

/// Why ξ is not identified.
pub fn unidentified(mass_comparison: &MassComparison) -> String {
    let Identification { at_edge, span, beats_uniform, .. } = mass_comparison.audit.xi_identified;
    if mass_comparison.xi.best.value.is_nan() {
        return "ξ cannot be fitted, since some cluster has no positive α; only ξ = 1 applies.".to_owned();
    }
    let faults = [
        at_edge.then(|| "its minimum is at the edge of the grid".to_owned()),
        (span > Identification::WIDEST).then(|| format!("its interval spans a factor of {}", number(span))),
        (!beats_uniform).then(|| {
            format!(
                "its KL of {} is not surely below the {} of uniform masses",
                mass_comparison.xi.least_kl(),
                number(mass_comparison.xi.kl_uniform)
            )
        }),
        (mass_comparison.clusters.len() == 2).then(|| "with two clusters one parameter can fit anything".to_owned()),
    ];
    let faults: Vec<String> = faults.into_iter().flatten().collect();
    format!("ξ = {} is not identified: {}.", mass_comparison.xi.best, faults.join(", and "))
}
