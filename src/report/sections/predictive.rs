//! The two ensembles' predictions.

use super::Section;
use crate::questions::predictive::{Predictive, Scores};
use crate::questions::summary::Summary;
use crate::report::advice::Advisor;
use crate::report::figures::predictive as figures;
use crate::report::table::Cell::{Estimate, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, subheading};
use crate::text::{number, percent};

pub fn section(summary: &Summary, _: &Advisor) -> Section {
    let Some(found) = summary.comparison().and_then(|comparison| comparison.predictive.as_ref()) else {
        return Section::default();
    };
    let sentence = || {
        Element::Text(format!(
            "In predictions the two ensembles agree on {} of the {} points; their probabilities are {} apart (floor {}), and the log loss is {} for SGD against {}.",
            percent(found.agreement),
            if found.held_out { "test" } else { "training" },
            number(found.tv),
            number(found.tv_floor),
            number(found.sgd.log_loss),
            number(found.smc.log_loss)
        ))
    };
    let mut page = vec![subheading("Is it Bayesian in its predictions?"), sentence(), Element::Table(table(found))];
    page.extend(found.maps.iter().map(|maps| Element::Figure(figures::maps(maps, &summary.data.classes))));
    Section { page, tables: vec![sentence(), Element::Table(table(found))], ..Section::default() }
}

fn table(found: &Predictive) -> Table {
    let row = |(name, scores): (&str, &Scores)| {
        vec![
            field("ensemble", "ensemble", Text(name.to_owned())),
            field("log_loss", "log loss", Estimate(scores.log_loss, scores.log_loss_interval)),
            field("accuracy", "accuracy", Estimate(scores.accuracy, scores.accuracy_interval)),
            field("calibration_error", "calibration error", Number(scores.calibration_error)),
            field("spread", "spread", Estimate(scores.spread, scores.spread_interval)),
        ]
    };
    let points = if found.held_out { "test points" } else { "training points, since there is no test set" };
    let caption = format!(
        "Each sample's mean prediction, scored on {} {points}. Spread is the standard deviation between its networks.",
        found.points
    );
    Table::new(caption, [("sgd", &found.sgd), ("smc", &found.smc)].map(row)).saved_as("predictive")
}
