//! The tables of the paper's comparison.

use moonbayes_core::stats::Estimate;
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::analysis::mass_comparison::audit::Variant;
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::Divergence;
use moonbayes_paper::analysis::mass_comparison::{ClusterRow, MassComparison};
use moonbayes_paper::tempering::{Candidate, DiffusionSource};

use crate::report::figures::mass_comparison::reading;
use crate::report::table::Cell::{Count, Estimated, Mass, Number, Text};
use crate::report::table::{Field, Table, field};
use crate::text::{name_of, number};

pub fn clusters(mass_comparison: &MassComparison, localization: f64) -> Table {
    let masses = &mass_comparison.masses;
    let row = |(c, cluster): (usize, &ClusterRow)| {
        let mass =
            |name: &str, masses: &[Estimate]| field(format!("mass_{name}"), format!("mass: {name}"), Mass(masses[c]));
        let mut row = vec![
            field("cluster", "cluster", Text(cluster.name.clone())),
            field("count", "solutions", Count(cluster.count)),
            field("loss", "loss", Estimated(cluster.loss)),
            field("alpha", "α", Estimated(cluster.alpha)),
            field("d_s", "spectral dimension", Number(cluster.d_s)),
            field("d_walk", "walk dimension", Number(cluster.d_walk)),
            field("llc", format!("LLC at γ = {localization}"), Estimated(cluster.llc)),
            field("localization", "", Number(localization)),
            mass("theory", &masses.theory),
        ];
        row.extend(Candidate::ALL.map(|candidate| mass(&name_of(candidate), masses.candidate(candidate))));
        row.extend(
            PosteriorKind::ALL.into_iter().filter_map(|kind| Some(mass(&name_of(kind), masses.posterior(kind)?))),
        );
        row.push(field("posterior_loss", "posterior loss", Estimated(cluster.posterior_loss)));
        row
    };
    let caption = format!("Clusters, with 95% intervals. The rules temper with {}.", diffusion_used(mass_comparison));
    Table::new(caption, mass_comparison.clusters.iter().enumerate().map(row)).saved_as("clusters").transposed()
}

/// A fitted ξ is never shown without its interval.
fn xi_used(mass_comparison: &MassComparison) -> String {
    let xi = &mass_comparison.xi;
    if xi.used == xi.best.value { format!("the fitted ξ = {}", xi.best) } else { format!("ξ = {}", number(xi.used)) }
}

/// The D that the rules temper with.
pub fn diffusion_used(mass_comparison: &MassComparison) -> String {
    let inverse_d =
        || number(1.0 / mass_comparison.pooled(|cluster| libm::exp(mass_comparison.clusters[cluster].log_d)));
    match mass_comparison.audit.verdict.diffusion {
        DiffusionSource::Xi => format!("the paper's D_ξ at {}", xi_used(mass_comparison)),
        DiffusionSource::Measured => format!("the measured D (1/D = {})", inverse_d()),
        DiffusionSource::Matched => format!("the D that matches the solutions' loss (1/D = {})", inverse_d()),
        DiffusionSource::Stated => format!("the stated D (1/D = {})", inverse_d()),
    }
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
fn scales(mass_comparison: &MassComparison, rows: &[Divergence]) -> String {
    let held_out = rows
        .iter()
        .find(|row| row.posterior == PosteriorKind::SmcTempered)
        .zip(mass_comparison.tempered_posterior.as_ref());
    let held_out = held_out.map(|(row, ladder)| {
        if ladder.fitted {
            format!(" `smc_tempered` is the tempered posterior whose masses are nearest, at nβ = {} from half of the seeds. Its rows are scored on the other half{}.", ladder.nbeta, if row.xi.is_nan() { String::new() } else { format!(", at that half's ξ = {}", number(row.xi)) })
        } else if ladder.matched {
            format!(" `smc_tempered` is the tempered posterior with SGD's median loss, at nβ = {}.", ladder.nbeta)
        } else {
            format!(" `smc_tempered` is the tempered posterior at the chosen nβ = {}.", ladder.nbeta)
        }
    });
    let tempering = match rows.first() {
        Some(row) if !row.xi.is_nan() => format!("at ξ = {}", number(row.xi)),
        _ => format!("with {}", diffusion_used(mass_comparison)),
    };
    format!("The rules temper {tempering}.{}", held_out.unwrap_or_default())
}

fn by_posterior(rows: &[Divergence]) -> impl Iterator<Item = &Divergence> {
    PosteriorKind::ALL.into_iter().flat_map(move |kind| rows.iter().filter(move |row| row.posterior == kind))
}

/// The CSV has the other reading of Eq. 13 too, as more columns.
pub fn table2(mass_comparison: &MassComparison) -> Table {
    let row = |(i, row): (usize, &Divergence)| {
        let other = mass_comparison
            .other_reading
            .iter()
            .map(|other| measures(&other.divergences[i], &format!("_{}", name_of(other.spectral))));
        // The columns of ξ come last.
        let (scales, rest): (Vec<_>, Vec<_>) =
            [measures(row, "")].into_iter().chain(other).map(|[rest @ .., xi]| (xi, rest)).unzip();
        names(row).into_iter().chain(rest.into_iter().flatten()).chain(scales).collect()
    };
    let rule = Candidate::from(mass_comparison.audit.verdict.rule);
    let caption = format!(
        "Table 2. Divergences between each posterior and each candidate, with 95% intervals; KL(posterior ‖ candidate) and JS are in nats. The headline's tempered SGD is `{}`. \
         `sgd` is untempered: each cluster's share p of the solutions. With ρ the prior, L the loss and D a cluster's diffusion constant, \
         `density` weights each solution by ρ·exp(−nL + L/D), `mass` gives a cluster p to the power D, and `mass_n` p to the power nD. \
         `reweighted` is their control, which weights by ρ·exp(−nL). `integrated` gives a cluster p·Z(n)/Z(1/D), where Z(b) is the integral of ρ·exp(−bL) over it, \
         and `integrated_control` is the same at 1/D = 0. `smc` is the posterior, and `sgld` the paper's sampler. {}",
        name_of(rule),
        scales(mass_comparison, &mass_comparison.divergences)
    );
    let line = |row: &Divergence| {
        let [posterior, mut candidate] = names(row);
        if row.candidate == rule {
            candidate.cell = Text(format!("{} (tempered SGD)", name_of(rule)));
        }
        [posterior, candidate].into_iter().chain(measures(row, "")).collect()
    };
    let shown = by_posterior(&mass_comparison.divergences).map(line);
    Table::new(caption, shown).with_csv(mass_comparison.divergences.iter().enumerate().map(row)).saved_as("table2")
}

/// The rows of Table 2 that the reading of Eq. 13 changes.
pub fn other_reading(mass_comparison: &MassComparison) -> Option<Table> {
    if mass_comparison.audit.verdict.diffusion != DiffusionSource::Xi {
        return None;
    }
    let other = mass_comparison.other_reading.as_ref()?;
    let rows = other.divergences.iter().filter(|row| row.candidate.uses_diffusion());
    let caption = format!(
        "The tempered rows of Table 2 under the other reading of Eq. 13, with {}. {}",
        reading(other.spectral),
        scales(mass_comparison, &other.divergences)
    );
    Some(
        Table::new(caption, rows.map(|row| names(row).into_iter().chain(measures(row, "")).collect()))
            .saved_as("table2_other_reading"),
    )
}

/// The paper's own figures beside the nearest of ours.
pub fn beside_the_paper(mass_comparison: &MassComparison) -> Table {
    let line = |source: &str, [xi, kl, js, wasserstein]: [_; 4]| {
        vec![
            field("source", "source", Text(source.to_owned())),
            field("xi", "ξ", xi),
            field("kl", "KL", kl),
            field("js", "JS", js),
            field("wasserstein", "Wasserstein", wasserstein),
        ]
    };
    let rule = Candidate::from(mass_comparison.audit.verdict.rule);
    let ours = mass_comparison
        .divergences
        .iter()
        .filter(|row| row.candidate == rule && row.posterior != PosteriorKind::SmcTempered)
        .map(|row| {
            let xi = if row.xi.is_nan() { Estimate::UNDEFINED } else { mass_comparison.xi.in_use() };
            let cells = [xi, row.kl, row.js, row.wasserstein];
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
        let kl = |key: &str, side: &str, row: &Divergence| field(key, format!("KL(posterior ‖ {side})"), Mass(row.kl));
        vec![
            field("space", "space", Text(name_of(variant.space))),
            field("k", "k", Count(variant.k)),
            field("split_half_ari", "ARI", Number(variant.split_half_ari)),
            field("coverage", "coverage", Number(variant.coverage)),
            kl("kl_untempered", "SGD", &variant.untempered),
            kl("kl_tempered", "tempered SGD", &variant.tempered),
            kl("kl_control", "control", &variant.control),
        ]
    };
    Table::new(
        "The comparison in each space and for each k. Clusters are kinds of solution only where their ARI is high.",
        variants.iter().map(row),
    )
    .saved_as("choices")
}
