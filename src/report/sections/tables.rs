//! The tables of the paper's comparison.

use moonbayes_core::stats::Estimate;
use moonbayes_paper::questions::clusters::posterior::PosteriorKind;
use moonbayes_paper::questions::paper::assessment::Divergence;
use moonbayes_paper::questions::paper::audit::Variant;
use moonbayes_paper::questions::paper::{ClusterRow, Paper};
use moonbayes_paper::tempering::Candidate;

use crate::report::figures::paper::reading;
use crate::report::table::Cell::{Brief, Count, Estimated, Number, Share, Text};
use crate::report::table::{Field, Table, field};
use crate::summary::overview::LlcOverview;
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
        true => format!(" `smc_tempered` is the tempered posterior whose masses are nearest, at nβ = {} from half of the seeds. Its rows are scored on the other half, at that half's ξ = {}.", ladder.nbeta, number(row.xi)),
        false if ladder.matched => format!(" `smc_tempered` is the tempered posterior with SGD's median loss, at nβ = {}.", ladder.nbeta),
        false => format!(" `smc_tempered` is the tempered posterior at the chosen nβ = {}.", ladder.nbeta),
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
    let rule = Candidate::from(paper.audit.verdict.rule);
    let caption = format!(
        "Table 2. Divergences from each posterior, with 95% intervals; KL and JS in nats. The headline's tempered SGD is `{}`. \
         `sgd` is untempered: each cluster's share p of the solutions. With ρ the prior, L the loss and D a cluster's diffusion constant, \
         `density` weights each solution by ρ·exp(−nL + L/D), `mass` gives a cluster p to the power D, and `mass_n` p to the power nD. \
         `reweighted` is the control, which weights by ρ·exp(−nL). `smc` is the posterior, and `sgld` the paper's sampler. {}",
        name_of(rule),
        scales(paper, &paper.divergences)
    );
    let line = |row: &Divergence| {
        let [posterior, mut candidate] = names(row);
        if row.candidate == rule {
            candidate.cell = Text(format!("{} (tempered SGD)", name_of(rule)));
        }
        [posterior, candidate].into_iter().chain(measures(row, "")).collect()
    };
    let shown = paper.divergences.iter().map(line);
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

/// The study's main result: each cluster's size, loss, LLC and masses.
pub fn by_cluster(paper: &Paper, llc: Option<&LlcOverview>) -> Table {
    let masses = &paper.masses;
    let sources = [
        ("sgd", "SGD", Some(&masses.sgd)),
        ("tempered_sgd", "tempered SGD", Some(masses.candidate(paper.audit.verdict.rule.into()))),
        ("posterior", "posterior", masses.smc.as_ref()),
        ("tempered_posterior", "tempered posterior", masses.smc_tempered.as_ref()),
    ];
    let row = |(place, cluster): (usize, &ClusterRow)| {
        let mut row = vec![
            field("cluster", "cluster", Text(cluster.name.clone())),
            field("size", "size", Count(cluster.count)),
            field("loss", "loss", Brief(cluster.loss)),
            field("llc", "LLC", Estimated(cluster.llc)),
        ];
        for (key, heading, masses) in sources {
            row.push(field(
                format!("mass_{key}"),
                heading,
                Share(masses.map_or(Estimate::UNDEFINED, |all| all[place])),
            ));
        }
        row
    };
    let llc = llc.map(|llc| format!(", at nβ = {} and γ = {}", number(llc.nbeta), llc.localization));
    let caption = format!(
        "Clusters of SGD's solutions, with their local learning coefficient (LLC{}). The last four columns are cluster masses: shares of the networks. Brackets are 95% intervals.",
        llc.unwrap_or_default()
    );
    Table::new(caption, paper.clusters.iter().enumerate().map(row)).saved_as("by_cluster")
}

/// The rows of Table 2 that the study is about, if there is a posterior.
pub fn headline_kl(paper: &Paper) -> Option<Table> {
    let headline = paper.divergences.first()?.posterior;
    let tempered = paper.tempered_posterior.as_ref().map(|ladder| format!(" (nβ = {})", number(ladder.nbeta.value)));
    let row = |(candidate, name): (Candidate, String)| {
        let kl =
            |posterior| Estimated(paper.divergence(posterior, candidate).map_or(Estimate::UNDEFINED, |row| row.kl));
        vec![
            field("candidate", "KL to", Text(name)),
            field(
                "kl_posterior",
                if headline == PosteriorKind::Smc { "from the posterior" } else { "from SGLD" },
                kl(headline),
            ),
            field(
                "kl_tempered_posterior",
                format!("from the tempered posterior{}", tempered.as_deref().unwrap_or_default()),
                kl(PosteriorKind::SmcTempered),
            ),
        ]
    };
    let rows = [
        (Candidate::Sgd, "untempered SGD".to_owned()),
        (paper.audit.verdict.rule.into(), format!("tempered SGD (ξ = {})", number(paper.xi.used))),
        (Candidate::Reweighted, "control".to_owned()),
    ];
    let caption = "KL between cluster masses, in nats. The control weights solutions by posterior density, with no diffusion theory.";
    Some(Table::new(caption, rows.map(row)).saved_as("kl"))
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
