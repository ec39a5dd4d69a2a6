//! Whether the LLC predicts a cluster's mass better than the loss alone.

use moonbayes_paper::analysis::mass_comparison::llc_and_mass::{LlcAndMass, Prediction};

use super::Section;
use crate::report::advice::Advisor;
use crate::report::figures::mass_comparison as figures;
use crate::report::table::Cell::{Count, Estimated, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold};
use crate::summary::Summary;
use crate::text::{name_of, number};

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    let Some(found) = summary.mass_comparison.as_ref().and_then(|masses| masses.llc_and_mass.as_ref()) else {
        return Section::default();
    };
    let elements = || [Element::Text(sentence(found)), Element::Table(table(found, advisor.settings.llc.localization))];
    let [sentence, table] = elements();
    Section {
        page: vec![fold("The LLC against the mass"), sentence, Element::Figure(figures::llc_and_mass(found)), table],
        tables: elements().into(),
        ..Section::default()
    }
}

pub fn sentence(found: &LlcAndMass) -> String {
    let answer = |prediction: Prediction| {
        let Prediction { answer, clusters, coefficient, .. } = prediction;
        if coefficient.value.is_nan() {
            return format!(
                "undecided, since only {clusters} clusters have all the terms, or their LLCs differ too little"
            );
        }
        format!(
            "{}, with a coefficient of {coefficient} on {clusters} clusters; the formula misses by {} nats, the loss alone by {} and equal masses by {}",
            name_of(answer),
            number(prediction.error_with_llc),
            number(prediction.error_of_loss),
            number(prediction.error_of_equal_masses)
        )
    };
    format!(
        "Does n·L + λ·log n predict the clusters' masses better than the loss alone? The theory gives the LLC's term a coefficient of 1. \
         For the posterior's masses: {}. For SGD's: {}.",
        answer(found.posterior),
        answer(found.sgd)
    )
}

fn table(found: &LlcAndMass, localization: f64) -> Table {
    let row = |(mass, lambda, prediction): (&str, &str, Prediction)| {
        vec![
            field("mass", "mass", Text(mass.to_owned())),
            field("lambda", "λ from", Text(lambda.to_owned())),
            field("clusters", "clusters", Count(prediction.clusters)),
            field("error_of_equal_masses", "error of equal masses", Number(prediction.error_of_equal_masses)),
            field("error_of_loss", "error of the loss alone", Number(prediction.error_of_loss)),
            field("error_with_llc", "error with λ", Number(prediction.error_with_llc)),
            field("coefficient", "coefficient", Estimated(prediction.coefficient)),
            field("answer", "better", Text(name_of(prediction.answer))),
        ]
    };
    let rows = [
        ("posterior", "LLC", found.posterior),
        ("posterior", "variance", found.posterior_by_variance),
        ("SGD", "LLC", found.sgd),
    ];
    let caption = format!(
        "How well −log mass is predicted, in nats. λ is the solutions' mean LLC at γ = {localization}, or (nβ)²·Var L over the posterior's draws in the cluster. \
         Its coefficient, with a 95% interval, is from a regression in which the loss has one of its own."
    );
    Table::new(caption, rows.map(row)).saved_as("llc_and_mass")
}
