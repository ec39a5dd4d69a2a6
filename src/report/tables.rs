//! A study's tables.

use super::table::Cell::{Count, Estimate, Number, Text};
use super::table::{Table, field};
use crate::analysis::summary::Summary;
use crate::analysis::{ClusterDiffusion, ClusterRow, Findings};
use crate::audit::assessment::Divergence;
use crate::audit::posterior::PosteriorKind;
use crate::audit::robustness::Variant;
use crate::cluster;
use crate::tempering::Candidate;
use crate::text::{name_of, number};

pub fn clusters(findings: &Findings, localization: f64) -> Table {
    let (masses, intervals) = (&findings.masses, &findings.mass_intervals);
    let row =
        |(c, cluster): (usize, &ClusterRow)| {
            let mass = |name: &str, masses: &[f64], intervals: &[_]| {
                field(format!("mass_{name}"), format!("mass: {name}"), Estimate(masses[c], intervals[c]))
            };
            let mut row = vec![
                field("cluster", "cluster", Text(cluster.name.clone())),
                field("count", "solutions", Count(cluster.count)),
                field("loss", "loss", Estimate(cluster.loss, cluster.loss_interval)),
                field("alpha", "α", Estimate(cluster.alpha, cluster.alpha_interval)),
                field("d_s", "d_s", Number(cluster.d_s)),
                field("d_walk", "d_walk", Number(cluster.d_walk)),
                field("llc", format!("LLC at γ = {localization}"), Estimate(cluster.llc, cluster.llc_interval)),
                field("localization", "", Number(localization)),
                mass("theory", &masses.theory, &intervals.theory),
            ];
            row.extend(Candidate::ALL.map(|candidate| {
                mass(&name_of(candidate), masses.candidate(candidate), intervals.candidate(candidate))
            }));
            row.extend(
                PosteriorKind::ALL
                    .into_iter()
                    .filter_map(|kind| Some(mass(&name_of(kind), masses.posterior(kind)?, intervals.posterior(kind)?))),
            );
            row
        };
    let caption = format!("Clusters, with 95% intervals, at {}.", xi_used(findings));
    Table::new(caption, findings.clusters.iter().enumerate().map(row)).saved_as("clusters").turned()
}

/// A fitted ξ is never shown without its interval.
pub fn xi_used(findings: &Findings) -> String {
    let xi = &findings.xi;
    let fitted = xi.used == xi.best && xi.kl.iter().filter(|kl| !kl.is_nan()).count() > 1;
    if fitted {
        format!("the fitted ξ = {} {}", number(xi.best), xi.interval)
    } else {
        format!("ξ = {}", number(xi.used))
    }
}

pub fn table2(findings: &Findings) -> Table {
    let row = |row: &Divergence| {
        vec![
            field("posterior", "posterior", Text(name_of(row.posterior))),
            field("candidate", "candidate", Text(name_of(row.candidate))),
            field("kl", "KL", Estimate(row.kl, row.kl_interval)),
            field("js", "JS", Estimate(row.js, row.js_interval)),
            field("tv", "total variation", Estimate(row.tv, row.tv_interval)),
            field("wasserstein", "Wasserstein", Estimate(row.wasserstein, row.wasserstein_interval)),
        ]
    };
    let tempered = findings.tempered_posterior.as_ref().map(|ladder| match ladder.fitted {
        true => format!(
            " `smc_tempered` is fitted: nβ = {} {} from half of the seeds, scored on the rest.",
            number(ladder.nbeta),
            ladder.nbeta_interval
        ),
        false => format!(" `smc_tempered` is at the chosen nβ = {}.", number(ladder.nbeta)),
    });
    let caption = format!(
        "Table 2. Distances from each posterior, with 95% intervals; KL and JS in nats. `sgd` is untempered and `reweighted` is the control.{}",
        tempered.unwrap_or_default()
    );
    Table::new(caption, findings.divergences.iter().map(row)).saved_as("table2")
}

/// The paper's own figures beside the nearest of ours.
pub fn beside_the_paper(findings: &Findings) -> Table {
    let line = |source: &str, [xi, kl, js, wasserstein]: [_; 4]| {
        vec![
            field("source", "source", Text(source.to_owned())),
            field("xi", "best ξ", xi),
            field("kl", "KL", kl),
            field("js", "JS", js),
            field("wasserstein", "Wasserstein", wasserstein),
        ]
    };
    let rule = Candidate::from(findings.audit.verdict.rule);
    let ours = findings
        .divergences
        .iter()
        .filter(|row| row.candidate == rule && row.posterior != PosteriorKind::SmcTempered)
        .map(|row| {
            let cells = [
                (findings.xi.best, findings.xi.interval),
                (row.kl, row.kl_interval),
                (row.js, row.js_interval),
                (row.wasserstein, row.wasserstein_interval),
            ];
            line(
                &format!("this run, {}", name_of(row.posterior)),
                cells.map(|(value, interval)| Estimate(value, interval)),
            )
        });
    let paper = line("the paper", ["0.5", "0.009", "0.003", "0.002"].map(|value| Text(value.to_owned())));
    Table::new(
        "Tempered SGD against the posterior, beside the paper's values. The paper's protocol is `sgld`.",
        [paper].into_iter().chain(ours),
    )
}

pub fn choices(variants: &[Variant]) -> Table {
    let row = |variant: &Variant| {
        let kl = |name: &str, row: &Divergence| {
            field(format!("kl_{name}"), format!("KL, {name}"), Estimate(row.kl, row.kl_interval))
        };
        vec![
            field("space", "space", Text(name_of(variant.space))),
            field("k", "k", Count(variant.k)),
            field("split_half_ari", "ARI", Number(variant.split_half_ari)),
            field("coverage", "coverage", Number(variant.coverage)),
            kl("untempered", &variant.untempered),
            kl("tempered", &variant.tempered),
            kl("control", &variant.control),
        ]
    };
    Table::new(
        "KL from `smc` in each space and for each k. Trust a row only where its ARI is high.",
        variants.iter().map(row),
    )
    .saved_as("choices")
}

pub fn diffusion(findings: &Findings, summary: &Summary) -> Table {
    let row = |(c, measured): (usize, &ClusterDiffusion)| {
        vec![
            field("cluster", "cluster", Text(cluster::name(c))),
            field("alpha_early", "α, early", Number(measured.growth.alpha_early)),
            field("alpha_late", "α, late", Number(measured.growth.alpha_late)),
            field("r_squared", "power law's R-squared", Number(measured.growth.r_squared)),
            field("d", "D, from gradient noise", Estimate(measured.d, measured.d_interval)),
            field("replica_d", "D, from replicas", Estimate(measured.replica_d, measured.replica_d_interval)),
            field("sample_size", format!("1/D (n = {})", summary.n), Number(measured.sample_size)),
            field(
                "participation_ratio",
                format!("participation ratio (d = {})", summary.parameters),
                Number(measured.participation_ratio),
            ),
            field("predicted_log_mass", "log mass that D predicts", Number(measured.predicted_log_mass)),
            field("log_mass", "log mass observed", Number(findings.log_masses.sgd[c])),
        ]
    };
    Table::new(
        "What the theory assumes of SGD's motion, measured with no fitted scale.",
        findings.diffusion.iter().enumerate().map(row),
    )
    .saved_as("diffusion")
    .turned()
}
