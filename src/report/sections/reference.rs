//! The checks of the reference.

use super::Section;
use crate::doubt::{Quantity, RungCheck};
use crate::questions::soundness::Soundness;
use crate::questions::summary::Summary;
use crate::report::advice::Advisor;
use crate::report::table::Cell::{Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold};
use crate::text::yes_or_no;

/// In summary.json and the table.
pub fn name(quantity: Quantity) -> String {
    match quantity {
        Quantity::Virial(layer) => format!("virial_{layer}"),
        Quantity::RelaxedLoss => "relaxation_loss".to_owned(),
        Quantity::RelaxedNorm => "relaxation_norm".to_owned(),
        Quantity::Agreement => "agreement".to_owned(),
    }
}

pub fn sentence(soundness: &Soundness) -> String {
    let (all, failed) = (soundness.checks.len(), soundness.checks.iter().filter(|check| !check.passed).count());
    let agreed = soundness.checks.iter().any(|check| check.quantity == Quantity::Agreement);
    let kinds =
        if agreed { "the virial, relaxation and agreement between replicates" } else { "the virial and relaxation" };
    match failed {
        0 => format!("The reference passed its {all} checks: {kinds}."),
        _ => format!("The reference is unsound: it failed {failed} of its {all} checks."),
    }
}

/// For the first screen. A failure stands above the answers instead.
pub fn line(summary: &Summary, _: &Advisor) -> Section {
    let said =
        || summary.soundness.iter().filter(|checks| checks.is_sound()).map(sentence).map(Element::Text).collect();
    Section { page: said(), lead: said(), ..Section::default() }
}

pub fn section(summary: &Summary, _: &Advisor) -> Section {
    let Some(soundness) = &summary.soundness else { return Section::default() };
    let row = |check: &RungCheck| {
        let numbers = [
            ("nbeta", "nβ", check.nbeta),
            ("value", "found", check.value),
            ("expected", "expected", check.expected),
            ("se", "error", check.se),
        ];
        let numbers = numbers.map(|(key, heading, value)| field(key, heading, Number(value)));
        [field("name", "check", Text(name(check.quantity)))]
            .into_iter()
            .chain(numbers)
            .chain([field("passed", "passed", Text(yes_or_no(check.passed)))])
            .collect()
    };
    let failures = soundness.checks.iter().rev().filter(|check| !check.passed && check.nbeta != summary.overview.nbeta);
    let shown = soundness.checks.iter().filter(|check| check.nbeta == summary.overview.nbeta).chain(failures.take(6));
    let caption = "The checks at the posterior, and the coldest others that failed; the CSV has all. A layer's virial must be its number of parameters, \
                   longer moves must leave the loss and the norm as they are, and a classifier must not tell the replicates apart.";
    let table = || {
        Element::Table(
            Table::new(caption, shown.clone().map(row))
                .with_sheet(soundness.checks.iter().map(row))
                .saved_as("reference"),
        )
    };
    Section { page: vec![fold("Is the reference sound?"), table()], tables: vec![table()], ..Section::default() }
}
