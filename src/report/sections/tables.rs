//! The tables of the paper's comparison.

use crate::questions::clusters::posterior::PosteriorKind;
use crate::questions::paper::assessment::Divergence;
use crate::questions::paper::audit::Variant;
use crate::questions::paper::{ClusterRow, Paper};
use crate::report::figures::paper::reading;
use crate::report::table::Cell::{Count, Estimate, Number, Text};
use crate::report::table::{Table, field};
use crate::tempering::Candidate;
use crate::text::{name_of, number};

pub fn clusters(paper: &Paper, localization: f64) -> Table {
    let (masses, intervals) = (&paper.masses, &paper.mass_intervals);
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
    let caption = format!("Clusters, with 95% intervals, at {}.", xi_used(paper));
    Table::new(caption, paper.clusters.iter().enumerate().map(row)).saved_as("clusters").turned()
}

/// A fitted ξ is never shown without its interval.
pub fn xi_used(paper: &Paper) -> String {
    let xi = &paper.xi;
    let fitted = xi.used == xi.best && xi.kl.iter().filter(|kl| !kl.is_nan()).count() > 1;
    if fitted {
        format!("the fitted ξ = {} {}", number(xi.best), xi.interval)
    } else {
        format!("ξ = {}", number(xi.used))
    }
}

pub fn table2(paper: &Paper) -> Table {
    let other = paper.other_reading.as_ref();
    let row = |(i, row): (usize, &Divergence)| {
        let mut fields = vec![
            field("posterior", "posterior", Text(name_of(row.posterior))),
            field("candidate", "candidate", Text(name_of(row.candidate))),
            field("kl", "KL", Estimate(row.kl, row.kl_interval)),
            field("js", "JS", Estimate(row.js, row.js_interval)),
            field("tv", "total variation", Estimate(row.tv, row.tv_interval)),
            field("wasserstein", "Wasserstein", Estimate(row.wasserstein, row.wasserstein_interval)),
        ];
        if let Some((other, row)) = other.map(|other| (other.spectral, &other.divergences[i])) {
            let key = |measure| format!("{measure}_{}", name_of(other));
            fields.extend([
                field(key("kl"), format!("KL, {}", reading(other)), Estimate(row.kl, row.kl_interval)),
                field(key("js"), "", Estimate(row.js, row.js_interval)),
                field(key("tv"), "", Estimate(row.tv, row.tv_interval)),
                field(key("wasserstein"), "", Estimate(row.wasserstein, row.wasserstein_interval)),
            ]);
        }
        fields
    };
    let readings = other
        .map(|other| format!(" The last column is for the other reading of Eq. 13, at ξ = {}.", number(other.xi.used)));
    let tempered = paper.tempered_posterior.as_ref().map(|ladder| match ladder.fitted {
        true => format!(
            " `smc_tempered` is fitted: nβ = {} {} from half of the seeds, scored on the rest.",
            number(ladder.nbeta),
            ladder.nbeta_interval
        ),
        false => format!(" `smc_tempered` is at the chosen nβ = {}.", number(ladder.nbeta)),
    });
    let caption = format!(
        "Table 2. Distances from each posterior, with 95% intervals; KL and JS in nats. `sgd` is untempered and `reweighted` is the control.{}{}",
        tempered.unwrap_or_default(),
        readings.unwrap_or_default()
    );
    Table::new(caption, paper.divergences.iter().enumerate().map(row)).saved_as("table2")
}

/// The paper's own figures beside the nearest of ours.
pub fn beside_the_paper(paper: &Paper) -> Table {
    let line = |source: &str, [xi, kl, js, wasserstein]: [_; 4]| {
        vec![
            field("source", "source", Text(source.to_owned())),
            field("xi", "best ξ", xi),
            field("kl", "KL", kl),
            field("js", "JS", js),
            field("wasserstein", "Wasserstein", wasserstein),
        ]
    };
    let rule = Candidate::from(paper.audit.verdict.rule);
    let ours = paper
        .divergences
        .iter()
        .filter(|row| row.candidate == rule && row.posterior != PosteriorKind::SmcTempered)
        .map(|row| {
            let cells = [
                (paper.xi.best, paper.xi.interval),
                (row.kl, row.kl_interval),
                (row.js, row.js_interval),
                (row.wasserstein, row.wasserstein_interval),
            ];
            line(
                &format!("this run, {}", name_of(row.posterior)),
                cells.map(|(value, interval)| Estimate(value, interval)),
            )
        });
    let theirs = line("the paper", ["0.5", "0.009", "0.003", "0.002"].map(|value| Text(value.to_owned())));
    Table::new(
        "Tempered SGD against the posterior, beside the paper's values. The paper's protocol is `sgld`.",
        [theirs].into_iter().chain(ours),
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
