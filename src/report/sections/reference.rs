//! The checks of the reference.

use moonbayes_core::checks::{Check, Checks, Quantity};

use super::Section;
use crate::report::advice::Advisor;
use crate::report::table::Cell::{Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold};
use crate::summary::Summary;
use crate::text::yes_or_no;

pub fn sentence(checks: &Checks) -> String {
    let all = checks.all.len();
    let failed = checks.all.iter().filter(|check| !check.passed).count();
    match (failed, checks.find(Quantity::Rhat)) {
        (0, None) if checks.find(Quantity::Passes).is_none() => {
            format!("The posterior's sampler passed all its {all} self-checks.")
        }
        (0, None) => format!("The posterior's sampler passed all its {all} self-checks, and its two passes agree."),
        (0, Some(rhat)) => format!(
            "The posterior's sampler passed all its {all} self-checks, and its independent chains mix (R-hat {:.2}).",
            rhat.value
        ),
        _ => format!("The posterior's sampler failed {failed} of its {all} self-checks."),
    }
}

/// The line on the checks, for the first screen. A failure stands above the answers instead.
pub fn line(summary: &Summary, _: &Advisor) -> Section {
    let elements =
        || summary.checks.iter().filter(|checks| checks.is_sound()).map(sentence).map(Element::Text).collect();
    Section { page: elements(), lead: elements(), ..Section::default() }
}

pub fn section(summary: &Summary, _: &Advisor) -> Section {
    let Some(checks) = &summary.checks else { return Section::default() };
    let row = |check: &Check| {
        let numbers = [
            ("nbeta", "nβ", check.nbeta),
            ("value", "found", check.value),
            ("expected", "expected", check.expected),
            ("se", "error", check.se),
        ];
        let numbers = numbers.map(|(key, heading, value)| field(key, heading, Number(value)));
        [field("name", "check", Text(check.quantity.name()))]
            .into_iter()
            .chain(numbers)
            .chain([field("passed", "passed", Text(yes_or_no(check.passed)))])
            .collect()
    };
    let failures = checks.all.iter().rev().filter(|check| !check.passed && check.nbeta != summary.overview.nbeta);
    let shown = checks.all.iter().filter(|check| check.nbeta == summary.overview.nbeta).chain(failures.take(6));
    let caption = "The checks at the posterior, and the coldest others that failed; the CSV has all. A layer's virial, the mean of Σ w·∂U/∂w where U is minus the log density, must be its number of parameters, \
                   longer moves must leave the loss and the norm as they are, a classifier must not tell the replicates apart, and their passes must agree on a log evidence that is not far below another try's. Targets that share a learned noise must have residuals of one size.";
    let caption = match checks.find(Quantity::Rhat) {
        None => caption.to_owned(),
        Some(_) => format!(
            "{caption} Independent chains need no longer moves and no agreement on the evidence. They must have a low R-hat and enough effective draws, must not drift, and none may stand apart. Where there is no error, the expected value is the limit."
        ),
    };
    let table = || {
        Element::Table(
            Table::new(&caption, shown.clone().map(row)).with_csv(checks.all.iter().map(row)).saved_as("reference"),
        )
    };
    Section { page: vec![fold("The checks of the posterior"), table()], tables: vec![table()], ..Section::default() }
}
