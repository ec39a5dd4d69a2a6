//! The paper's experiment: Fig. 3, Fig. 4, Table 2 and the verdict on the cluster masses.

use moonbayes_paper::questions::paper::Paper;
use moonbayes_paper::tempering::Candidate;

use super::{Section, audit, explorer, tables};
use crate::report::Element::{self, Figure, List, Numbers, Table, Text, Verdict};
use crate::report::advice::Advisor;
use crate::report::figures::paper as figures;
use crate::report::{doubts, fold, heading};
use crate::summary::Summary;
use crate::text::{name_of, percent};

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    let Some((grouped, paper)) = summary.clustered() else { return Section::default() };
    let (settings, localization) = (&advisor.settings, advisor.settings.llc.localization);
    let table2 = || {
        (!paper.divergences.is_empty())
            .then(|| [Some(tables::table2(paper)), tables::other_reading(paper)].into_iter().flatten().map(Table))
    };
    let mut page = vec![
        heading("The paper's experiment"),
        Text(format!(
            "Hennick and De Baerdemacker claim that tempering SGD's share of each cluster gives the posterior's. The numbers of figures, tables and equations, such as Fig. 3 and Table 2, are their paper's; \
             what is in them is this run's. Here {} solutions are sorted into {} clusters.",
            grouped.labels.len(),
            paper.clusters.len()
        )),
    ];
    page.extend(verdict(paper, advisor));
    page.push(Figure(figures::fig3(paper)));
    page.extend(grouped.llc_histogram.iter().map(|histogram| Figure(figures::fig4a(histogram, localization))));
    page.push(Figure(figures::fig4b(paper)));
    if let Some(table2) = table2() {
        page.extend([fold("Table 2"), Table(tables::beside_the_paper(paper))].into_iter().chain(table2));
        page.extend([fold("Try another ξ"), explorer::element(paper)]);
    }
    page.extend([
        fold("The clusters"),
        Figure(figures::all_masses(paper)),
        Figure(figures::clusters(
            paper,
            &grouped.sketch,
            settings.cluster.space,
            &summary.data.classes,
            settings.shows_points(),
        )),
    ]);
    page.push(Table(tables::clusters(paper, localization)));
    if let Some(ladder) = &paper.tempered_posterior {
        let inverse_d = summary.diffusion().map_or(f64::NAN, |diffusion| diffusion.inverse_d);
        let figure = figures::tempered_posterior(paper, ladder, summary.overview.nbeta, inverse_d);
        page.extend([fold("Masses at other sample sizes"), Figure(figure)]);
    }
    Section {
        page,
        lead: vec![Text(outcomes(paper)), Table(tables::masses(paper)), Text(reasons(paper, advisor))],
        tables: [Table(tables::clusters(paper, localization))]
            .into_iter()
            .chain(table2().into_iter().flatten())
            .chain(verdict(paper, advisor))
            .collect(),
        next: paper
            .audit
            .verdict
            .remediable()
            .filter_map(|reason| doubts::of_reason(reason, advisor).command)
            .collect(),
    }
}

fn verdict(paper: &Paper, advisor: &Advisor) -> [Element; 4] {
    let verdict = &paper.audit.verdict;
    let kl = |candidate, what: &str| {
        let row = paper.headline(candidate)?;
        Some((row.kl.to_string(), format!("KL from `{}` to {what}", name_of(row.posterior))))
    };
    let numbers = [
        kl(Candidate::Sgd, "untempered SGD"),
        kl(verdict.rule.into(), "tempered SGD"),
        kl(Candidate::Reweighted, "the control, which uses no diffusion theory"),
        paper.audit.coverage.as_ref().map(|overlap| {
            (
                percent(overlap.coverage.value),
                format!(
                    "of the posterior's draws lie among SGD's solutions, in the space `{}`",
                    name_of(overlap.space)
                ),
            )
        }),
    ];
    let reason = |reason| doubts::of_reason(reason, advisor).message();
    let merit = paper.audit.holdout.as_ref().map(audit::merit).unwrap_or_default();
    [
        Verdict(outcomes(paper)),
        Numbers(numbers.into_iter().flatten().collect()),
        List(verdict.reasons.iter().map(reason).collect()),
        Text(format!("What can be told: {merit} {}", audit::identification(paper))),
    ]
}

fn outcomes(paper: &Paper) -> String {
    let verdict = &paper.audit.verdict;
    format!(
        "Verdict of the paper's test, on cluster masses: {} for tempered SGD, {} for untempered.",
        name_of(verdict.outcome),
        name_of(verdict.untempered.outcome)
    )
}

/// The verdict's first two reasons.
fn reasons(paper: &Paper, advisor: &Advisor) -> String {
    paper
        .audit
        .verdict
        .reasons
        .iter()
        .take(2)
        .map(|reason| doubts::of_reason(reason, advisor).finding)
        .collect::<Vec<_>>()
        .join(" ")
}
