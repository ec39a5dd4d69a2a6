//! The paper's experiment: Fig. 3, Fig. 4, Table 2 and the verdicts on the cluster masses.

use moonbayes_paper::analysis::mass_comparison::MassComparison;

use super::{Section, audit, explorer, masses, readings, tables};
use crate::report::Element::{self, Answer, Figure, Table, Text};
use crate::report::advice::Advisor;
use crate::report::figures::mass_comparison as figures;
use crate::report::warnings::{self};
use crate::report::{fold, heading, subheading};
use crate::summary::Summary;
use crate::text::name_of;

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    let Some((cluster_analysis, mass_comparison)) = summary.clustered() else { return Section::default() };
    let settings = &advisor.settings;
    let localization = advisor.settings.llc.localization;
    let table2 = || {
        (!mass_comparison.divergences.is_empty()).then(|| {
            [Some(tables::table2(mass_comparison)), tables::other_reading(mass_comparison)]
                .into_iter()
                .flatten()
                .map(Table)
        })
    };
    let mut page = vec![
        heading("The paper's experiment"),
        Text(format!(
            "Hennick and De Baerdemacker claim that tempering SGD's share of each cluster gives the posterior's. Figures, tables and equations have the numbers that they have in that paper, \
             but show this run's results. Here {} solutions are sorted into {} clusters.",
            cluster_analysis.labels.len(),
            mass_comparison.clusters.len()
        )),
    ];
    page.extend(verdicts(mass_comparison, summary, advisor));
    page.extend([subheading("Fig. 3: fitting ξ"), Figure(figures::fig3(mass_comparison))]);
    page.push(subheading("Fig. 4: each cluster's LLC and mass"));
    page.extend(cluster_analysis.llc_histogram.iter().map(|histogram| Figure(figures::fig4a(histogram, localization))));
    page.push(Element::Link("Fig. 4b, with the masses, is at the top of the page.".to_owned(), "#fig4b".to_owned()));
    if let Some(table2) = table2() {
        page.extend([fold("Table 2"), Table(tables::beside_the_paper(mass_comparison))].into_iter().chain(table2));
        page.extend([fold("Try another ξ"), explorer::element(mass_comparison)]);
    }
    if !mass_comparison.readings.is_empty() {
        page.extend([fold("Every reading of the paper"), readings::element(&mass_comparison.readings)]);
    }
    page.extend([
        fold("The clusters"),
        Figure(figures::all_masses(mass_comparison)),
        Figure(figures::clusters(
            mass_comparison,
            &cluster_analysis.plot_data,
            settings.cluster.space,
            &summary.data.classes,
            settings.shows_points(),
        )),
    ]);
    page.push(Table(tables::clusters(mass_comparison, localization)));
    if let Some(ladder) = &mass_comparison.tempered_posterior {
        let inverse_d = summary.diffusion().map_or(f64::NAN, |diffusion| diffusion.inverse_d);
        let figure = figures::tempered_posterior(mass_comparison, ladder, summary.overview.nbeta, inverse_d);
        page.extend([fold("Masses at other sample sizes"), Figure(figure)]);
    }
    Section {
        page,
        tables: [Table(tables::clusters(mass_comparison, localization))]
            .into_iter()
            .chain(table2().into_iter().flatten())
            .chain(verdicts(mass_comparison, summary, advisor))
            .collect(),
        ..Section::default()
    }
}

/// Each question with its verdict and reasons, and then whether fitting ξ helps.
fn verdicts(mass_comparison: &MassComparison, summary: &Summary, advisor: &Advisor) -> Vec<Element> {
    let with_reasons = |(question, judgement)| {
        let reasons: Vec<String> =
            warnings::verdict_reasons(judgement, summary, advisor).into_iter().map(|reason| reason.message).collect();
        Answer(format!("Verdict on {question}: {}.", name_of(judgement.outcome)), reasons.join(" "))
    };
    let by_masses = mass_comparison
        .tempered_posterior
        .as_ref()
        .map(|ladder| ladder.nbeta_by_masses)
        .filter(|nbeta| !nbeta.value.is_nan());
    let sentences = [
        by_masses.map(|nbeta| format!("SGD's masses alone, on the finest clusters, are likeliest under the tempered posterior at nβ = {nbeta}.")),
        mass_comparison.audit.holdout.as_ref().map(|holdout| audit::holdout_sentence(mass_comparison, holdout)),
        Some(audit::identification(mass_comparison)),
    ];
    let sentences: Vec<String> = sentences.into_iter().flatten().collect();
    masses::questions(mass_comparison).map(with_reasons).into_iter().chain([Text(sentences.join(" "))]).collect()
}
