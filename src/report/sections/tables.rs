//! The tables of the paper's comparison.

use moonbayes_core::stats::Estimate;
use moonbayes_paper::questions::clusters::posterior::PosteriorKind;
use moonbayes_paper::questions::paper::assessment::Divergence;
use moonbayes_paper::questions::paper::audit::Variant;
use moonbayes_paper::questions::paper::{ClusterRow, Paper};
use moonbayes_paper::tempering::Candidate;

use crate::report::figures::Source;
use crate::report::figures::paper::reading;
use crate::report::table::Cell::{Count, Estimated, Number, Text};
use crate::report::table::{Field, Table, field};
use crate::text::{name_of, number};

pub fn clusters(paper: &Paper, localization: f64) -> Table {
    let masses = &paper.masses;
    let row = |(c, cluster): (usize, &ClusterRow)| {
        let mass = |name: &str, masses: &[Estimate]| {
            field(format!("mass_{name}"), format!("mass: {name}"), Estimated(masses[c]))
        };
        let mut row = vec![
            field("cluster", "cluster", Text(cluster.name.clone())),
            field("count", "solutions", Count(cluster.count)),
            field("loss", "loss", Estimated(cluster.loss)),
            field("alpha", "α", Estimated(cluster.alpha)),
            field("d_s", "d_s", Number(cluster.d_s)),
            field("d_walk", "d_walk", Number(cluster.d_walk)),
            field("llc", format!("LLC at γ = {localization}"), Estimated(cluster.llc)),
            field("localization", "", Number(localization)),
            mass("theory", &masses.theory),
        ];
        row.extend(Candidate::ALL.map(|candidate| mass(&name_of(candidate), masses.candidate(candidate))));
        row.extend(
            PosteriorKind::ALL.into_iter().filter_map(|kind| Some(mass(&name_of(kind), masses.posterior(kind)?))),
        );
        row
    };
    let caption = format!("Clusters, with 95% intervals, at {}.", xi_used(paper));
    Table::new(caption, paper.clusters.iter().enumerate().map(row)).saved_as("clusters").turned()
}

/// A fitted ξ is never shown without its interval.
pub fn xi_used(paper: &Paper) -> String {
    let xi = &paper.xi;
    let fitted = xi.used == xi.best.value && xi.kl.iter().filter(|kl| !kl.value.is_nan()).count() > 1;
    if fitted { format!("the fitted ξ = {}", xi.best) } else { format!("ξ = {}", number(xi.used)) }
}

fn measures(row: &Divergence, suffix: &str) -> [Field; 5] {
    let [kl, js, tv, wasserstein] = [
        ("kl", "KL", row.kl),
        ("js", "JS", row.js),
        ("tv", "total variation", row.tv),
        ("wasserstein", "Wasserstein", row.wasserstein),
    ]
    .map(|(key, heading, value)| field(format!("{key}{suffix}"), heading, Estimated(value)));
    [kl, js, tv, wasserstein, field(format!("xi{suffix}"), "", Number(row.xi))]
}

fn names(row: &Divergence) -> [Field; 2] {
    [("posterior", name_of(row.posterior)), ("candidate", name_of(row.candidate))]
        .map(|(key, name)| field(key, key, Text(name)))
}

/// Which ξ the tempered rows are at.
fn scales(paper: &Paper, rows: &[Divergence]) -> String {
    let held_out =
        rows.iter().find(|row| row.posterior == PosteriorKind::SmcTempered).zip(paper.tempered_posterior.as_ref());
    let held_out = held_out.map(|(row, ladder)| match ladder.fitted {
        true => format!(" `smc_tempered` is the mass-fitted posterior, at nβ = {} from half of the seeds. Its rows are scored on the other half, at that half's ξ = {}.", ladder.nbeta, number(row.xi)),
        false => format!(" `smc_tempered` is at the chosen nβ = {}.", ladder.nbeta),
    });
    format!(
        "The rules temper at ξ = {}.{}",
        number(rows.first().map_or(f64::NAN, |row| row.xi)),
        held_out.unwrap_or_default()
    )
}

/// The CSV has the other reading of Eq. 13 too, as more columns.
pub fn table2(paper: &Paper) -> Table {
    let row = |(i, row): (usize, &Divergence)| {
        let other = paper
            .other_reading
            .iter()
            .map(|other| measures(&other.divergences[i], &format!("_{}", name_of(other.spectral))));
        // The columns of ξ come last.
        let (scales, rest): (Vec<_>, Vec<_>) =
            [measures(row, "")].into_iter().chain(other).map(|[rest @ .., xi]| (xi, rest)).unzip();
        names(row).into_iter().chain(rest.into_iter().flatten()).chain(scales).collect()
    };
    let caption = format!(
        "Table 2. Divergences from each posterior, with 95% intervals; KL and JS in nats. `sgd` is untempered and `reweighted` is the control. {}",
        scales(paper, &paper.divergences)
    );
    let shown = paper.divergences.iter().map(|row| names(row).into_iter().chain(measures(row, "")).collect());
    Table::new(caption, shown).with_sheet(paper.divergences.iter().enumerate().map(row)).saved_as("table2")
}

/// The rows of Table 2 that the reading of Eq. 13 changes.
pub fn other_reading(paper: &Paper) -> Option<Table> {
    let other = paper.other_reading.as_ref()?;
    let rows = other.divergences.iter().filter(|row| ![Candidate::Sgd, Candidate::Reweighted].contains(&row.candidate));
    let caption = format!(
        "The tempered rows of Table 2 under the other reading of Eq. 13, with {}. {}",
        reading(other.spectral),
        scales(paper, &other.divergences)
    );
    Some(
        Table::new(caption, rows.map(|row| names(row).into_iter().chain(measures(row, "")).collect()))
            .saved_as("table2_other_reading"),
    )
}

/// The masses and their KL from the headline posterior, for the terminal.
pub fn masses(paper: &Paper) -> Table {
    let line = |name: String, masses: &[Estimate], kl| {
        let masses = paper
            .clusters
            .iter()
            .zip(masses)
            .map(|(cluster, mass)| field(&cluster.name, &cluster.name, Text(format!("{:.3}", mass.value))));
        [field("mass", "mass", Text(name))]
            .into_iter()
            .chain(masses)
            .chain([field("kl", "KL from the posterior", kl)])
            .collect()
    };
    let headline = paper.divergences.first().map(|row| row.posterior);
    let posterior = headline.and_then(|kind| {
        Some(line(Source::Posterior(kind).label(), paper.masses.posterior(kind)?, Text(String::new())))
    });
    let candidates = [Candidate::Sgd, paper.audit.verdict.rule.into(), Candidate::Reweighted].map(|candidate| {
        let kl = paper.headline(candidate).map_or(Number(f64::NAN), |row| Estimated(row.kl));
        line(Source::Sgd(candidate).label(), paper.masses.candidate(candidate), kl)
    });
    Table::new("", posterior.into_iter().chain(candidates))
}

/// The paper's own figures beside the nearest of ours.
pub fn beside_the_paper(paper: &Paper) -> Table {
    let line = |source: &str, [xi, kl, js, wasserstein]: [_; 4]| {
        vec![
            field("source", "source", Text(source.to_owned())),
            field("xi", "ξ", xi),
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
            let cells = [paper.xi.in_use(), row.kl, row.js, row.wasserstein];
            line(&format!("this run, {}", name_of(row.posterior)), cells.map(Estimated))
        });
    let theirs = line("the paper", ["0.5", "0.009", "0.003", "0.002"].map(|value| Text(value.to_owned())));
    Table::new(
        "Tempered SGD against the posterior, beside the paper's values. The paper's protocol is `sgld`.",
        [theirs].into_iter().chain(ours),
    )
    .saved_as("beside_the_paper")
}

pub fn choices(variants: &[Variant]) -> Table {
    let row = |variant: &Variant| {
        let kl = |name: &str, row: &Divergence| field(format!("kl_{name}"), format!("KL, {name}"), Estimated(row.kl));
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
