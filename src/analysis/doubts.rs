//! The warnings that a comparison carries.

use super::{Evidence, Findings};
use crate::audit::posterior::Posterior;
use crate::cluster;
use crate::measure::gradient_noise::is_plain;
use crate::text::{name_of, number, percent};
use crate::warning::Warning;

/// A mass that rests on fewer draws than this is flagged.
const FEW_DRAWS: f64 = 10.0;

/// "C1, C3" for the clusters of which something holds, if there are any.
fn those<T>(clusters: &[T], holds: impl Fn(&T) -> bool) -> Option<String> {
    let names: Vec<_> = (0..clusters.len()).filter(|&c| holds(&clusters[c])).map(cluster::name).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

pub fn of(evidence: &Evidence, findings: &Findings, posteriors: &[&Posterior]) -> Vec<Warning> {
    [
        missing_stages(evidence),
        sampling(findings, posteriors),
        tempering(evidence, findings),
        motion(evidence, findings),
    ]
    .concat()
}

fn missing_stages(evidence: &Evidence) -> Vec<Warning> {
    let stages = [
        (evidence.llcs.is_empty(), "LLC", "llc"),
        (evidence.chains.is_empty(), "SGLD posterior", "sample --sampler sgld"),
        (evidence.replicates.is_empty(), "SMC posterior", "sample --sampler smc"),
    ];
    let warning = |(_, what, command)| {
        Warning::new(
            "stage_missing",
            format!("There is no {what} for the present settings and seeds. Run `moonbayes {command}` or `study`."),
        )
    };
    stages.into_iter().filter(|stage| stage.0).map(warning).collect()
}

fn sampling(findings: &Findings, posteriors: &[&Posterior]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |code, message| warnings.push(Warning::new(code, message));
    if let Some(names) = those(&findings.clusters, |cluster| (cluster.count as f64) < FEW_DRAWS) {
        warn(
            "few_draws",
            format!("SGD has under ten solutions in {names}, so that mass is rough. Train more seeds, or lower k."),
        );
    }
    for posterior in posteriors {
        if let Some(names) = those(&posterior.masses(), |mass| (mass * posterior.draws as f64).round() < FEW_DRAWS) {
            let kind = name_of(posterior.kind);
            warn(
                "few_draws",
                format!(
                    "`{kind}` has under ten draws in {names}: read that mass by its interval, or add chains or particles."
                ),
            );
        }
    }
    for cluster in &findings.clusters {
        if let Some(check) = cluster.llc_check.filter(|check| !check.agrees) {
            let [quick, exact] = [(check.llc, check.llc_se), (check.hmc, check.hmc_se)]
                .map(|(llc, se)| format!("{} ± {}", number(llc), number(se)));
            warn(
                "llc_biased",
                format!(
                    "On members of {} the LLC is {quick}, but exact sampling gives {exact}. Run `moonbayes llc --calibrate`.",
                    cluster.name
                ),
            );
        }
    }
    if let Some(mixing) = findings.audit.sgld_starts.numbers.as_ref().filter(|mixing| !mixing.converged) {
        let (r_hat, changed) = (number(mixing.loss.r_hat), percent(mixing.changed_cluster));
        warn(
            "sgld_not_converged",
            format!(
                "The SGLD chains have not converged (R-hat of the loss {r_hat}; {changed} ever change cluster). Rely on `smc`, or raise sgld.step and sgld.thin."
            ),
        );
    }
    if let Some(ladder) = findings.tempered_posterior.as_ref().filter(|ladder| ladder.fitted) {
        if ladder.rung == 0 || ladder.nbeta_interval.1 > 10.0 * ladder.nbeta_interval.0 {
            warn(
                "beta_not_identified",
                format!(
                    "The fitted nβ = {} {} is at the ladder's foot or spans over a factor of ten. Train more seeds, and read the tempered-posterior figure whole.",
                    number(ladder.nbeta),
                    ladder.nbeta_interval
                ),
            );
        }
    } else if findings.tempered_posterior.is_none() && findings.masses.smc.is_some() {
        warn("beta_not_fitted", "There are too few seeds to fit β on one half and score it on the other. Train more, or choose one with --beta.".to_owned());
    }
    warnings
}

fn tempering(evidence: &Evidence, findings: &Findings) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |code, message| warnings.push(Warning::new(code, message));
    let (n, point) = (evidence.data.len() as f64, &findings.audit.xi_identified);
    if findings.diffusion.is_empty() {
        warn(
            "imported",
            "Imported networks have no diffusion exponent α, so only ξ = 1 applies. Train here to measure it."
                .to_owned(),
        );
    } else if let Some(names) = those(&findings.clusters, |cluster| cluster.alpha <= 0.0 || cluster.alpha.is_nan()) {
        warn(
            "alpha_not_positive",
            format!(
                "α is not positive in {names}, so D_ξ is undefined except at ξ = 1. Train for longer, or lower sgd.lr."
            ),
        );
    } else if point.numbers.as_ref().is_some_and(|numbers| !numbers.identified) {
        warn(
            "xi_not_identified",
            format!("{} Quote it only with its interval; more seeds or more clusters may narrow it.", point.sentence),
        );
    }
    if let Some(names) = those(&findings.clusters, |cluster| cluster.log_d_xi.is_nan()) {
        warn(
            "d_undefined",
            format!(
                "D_ξ is undefined in {names} at ξ = {}, and so are the tempered masses. Use --xi 1.",
                number(findings.xi.used)
            ),
        );
    }
    if let Some(names) = those(&findings.clusters, |cluster| n * libm::exp(cluster.log_d_xi) <= 1.0) {
        warn(
            "inverted_weights",
            format!(
                "n·D ≤ 1 in {names}, so `density` favours networks of higher loss there. Fix ξ nearer to 1 with --xi."
            ),
        );
    }
    // The verdict's doubts are warnings too, for scripts that read only these.
    let doubts = ["low_coverage", "unstable_clusters", "few_effective_solutions", "spaces_disagree"];
    for reason in findings.audit.verdict.reasons.iter().filter(|reason| doubts.contains(&reason.code.as_str())) {
        warn(&reason.code, format!("{} {}", reason.finding, reason.advice));
    }
    warnings
}

fn motion(evidence: &Evidence, findings: &Findings) -> Vec<Warning> {
    let Some(steady) = &findings.steady_state else { return Vec::new() };
    let mut warnings = Vec::new();
    let mut warn = |code, message| warnings.push(Warning::new(code, message));
    if let Some(names) = those(&findings.diffusion, |cluster| !cluster.growth.power_law) {
        warn(
            "no_power_law",
            format!(
                "No single power law fits the displacement in {names}, so α and D_ξ depend on when training stops. See Fig. 1, and try other --epochs."
            ),
        );
    }
    if !is_plain(&evidence.settings.sgd) {
        warn("not_plain_sgd", "The diffusion constant is defined for plain SGD only, and is not given. Train without momentum or Adam to measure it.".to_owned());
    }
    let longer = format!("Carry on with --epochs {}.", 4 * evidence.settings.sgd.epochs);
    if steady.masses_moving == Some(true) {
        warn(
            "masses_moving",
            format!(
                "The cluster masses were still moving when training stopped, so they are not a steady state. {longer}"
            ),
        );
    }
    if steady.drifting == Some(true) {
        warn(
            "drifting",
            format!(
                "The displacement still has a linear part, {} an epoch, so there is no steady state yet. {longer}",
                number(steady.drift)
            ),
        );
    }
    warnings
}
