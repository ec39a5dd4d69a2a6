//! The paper's experiment: Fig. 3, Fig. 4, Table 2 and the verdict on the cluster masses.

use moonbayes_paper::questions::paper::Paper;

use super::{Section, audit, explorer, tables};
use crate::report::Element::{self, Figure, List, Table, Text, Verdict};
use crate::report::advice::Advisor;
use crate::report::figures::paper as figures;
use crate::report::{doubts, fold, heading, subheading};
use crate::summary::Summary;
use crate::text::name_of;

/// The end of the first screen, and the study's main result in the terminal.
pub fn headline(summary: &Summary, advisor: &Advisor) -> Section {
    let Some(paper) = &summary.paper else { return Section { page: vec![Element::Contents], ..Section::default() } };
    let tables = || {
        [tables::by_cluster(paper, summary.overview.llc.as_ref())]
            .into_iter()
            .chain(tables::headline_kl(paper))
            .map(Table)
    };
    let verdict = Text(format!("{} {}", outcomes(paper), first_reason(paper, advisor)));
    Section {
        page: [Element::Contents, Figure(figures::fig4b(paper))].into_iter().chain(tables()).collect(),
        lead: tables().chain([verdict]).collect(),
        ..Section::default()
    }
}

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
            "Hennick and De Baerdemacker claim that tempering SGD's share of each cluster gives the posterior's. Figures, tables and equations have the numbers that they have in that paper, \
             but show this run's results. Here {} solutions are sorted into {} clusters.",
            grouped.labels.len(),
            paper.clusters.len()
        )),
    ];
    page.extend(verdict(paper, advisor));
    page.extend([subheading("Fig. 3: fitting ξ"), Figure(figures::fig3(paper))]);
    page.push(subheading("Fig. 4: each cluster's LLC and mass"));
    page.extend(grouped.llc_histogram.iter().map(|histogram| Figure(figures::fig4a(histogram, localization))));
    page.push(Element::Link("Fig. 4b, with the masses, is at the top of the page.".to_owned(), "#fig4b".to_owned()));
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
        lead: Vec::new(),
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

fn verdict(paper: &Paper, advisor: &Advisor) -> [Element; 3] {
    let verdict = &paper.audit.verdict;
    let reason = |reason| doubts::of_reason(reason, advisor).message();
    let merit = paper.audit.holdout.as_ref().map(audit::merit).unwrap_or_default();
    [
        Verdict(outcomes(paper)),
        List(verdict.reasons.iter().map(reason).collect()),
        Text(format!("{merit} {}", audit::identification(paper))),
    ]
}

fn outcomes(paper: &Paper) -> String {
    let verdict = &paper.audit.verdict;
    let [tempered, untempered] = [verdict.outcome, verdict.untempered.outcome].map(name_of);
    let outcomes = if tempered == untempered {
        format!("{tempered}, with or without tempering")
    } else {
        format!("{tempered} when tempered, and {untempered} when untempered")
    };
    format!("Verdict on whether SGD's cluster masses agree with the posterior's: {outcomes}.")
}

fn first_reason(paper: &Paper, advisor: &Advisor) -> String {
    paper.audit.verdict.reasons.first().map(|reason| doubts::of_reason(reason, advisor).finding).unwrap_or_default()
}
