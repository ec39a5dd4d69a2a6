//! The two ensembles' predictions.

use super::Section;
use crate::questions::predictive::Predictive;
use crate::questions::predictive::scores::Scores;
use crate::questions::summary::Summary;
use crate::report::advice::Advisor;
use crate::report::figures::predictive as figures;
use crate::report::table::Cell::{Estimate, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold, heading};
use crate::stats::Interval;
use crate::text::{number, percent};

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    let Some(found) = summary.comparison().and_then(|comparison| comparison.predictive.as_ref()) else {
        return Section::default();
    };
    let shows_points = advisor.settings.shows_points();
    let is_regression = summary.data.noise.is_some();
    let said = || {
        found
            .sgd
            .iter()
            .map(|sgd| Element::Text(sentence(found, sgd, is_regression)))
            .chain([Element::Table(table(found, is_regression))])
    };
    let mut page =
        vec![if found.sgd.is_some() && !is_regression { fold("The predictions") } else { heading("The predictions") }];
    page.extend(said());
    page.extend((!found.fits.is_empty()).then(|| Element::Figure(figures::fits(&found.fits, shows_points))));
    page.extend(
        found.maps.iter().map(|maps| Element::Figure(figures::maps(maps, &summary.data.classes, shows_points))),
    );
    Section { page, tables: said().collect(), ..Section::default() }
}

fn sentence(found: &Predictive, sgd: &Scores, is_regression: bool) -> String {
    let (points, [tv, floor]) =
        (if found.held_out { "test" } else { "training" }, [found.tv, found.tv_floor].map(number));
    if is_regression {
        return format!(
            "On the {points} points the two ensembles' predictive distributions are {tv} apart in total variation (floor {floor}), and the root-mean-square error is {} for SGD against {}.",
            number(sgd.rmse),
            number(found.smc.rmse)
        );
    }
    format!(
        "In predictions the two ensembles agree on {} of the {points} points; their probabilities are {tv} apart (floor {floor}), and the log loss is {} for SGD against {}.",
        percent(found.agreement),
        number(sgd.log_loss),
        number(found.smc.log_loss)
    )
}

fn table(found: &Predictive, is_regression: bool) -> Table {
    let row = |(name, scores): (&str, &Scores)| {
        let Interval(low, high) = scores.log_loss_interval;
        let of_task = if is_regression {
            [
                field("rmse", "root-mean-square error", Estimate(scores.rmse, scores.rmse_interval)),
                field("log_density", "log density", Estimate(-scores.log_loss, Interval(-high, -low))),
                field(
                    "interval_coverage",
                    "in the 90% interval",
                    Estimate(scores.interval_coverage, scores.interval_coverage_interval),
                ),
            ]
        } else {
            [
                field("log_loss", "log loss", Estimate(scores.log_loss, scores.log_loss_interval)),
                field("accuracy", "accuracy", Estimate(scores.accuracy, scores.accuracy_interval)),
                field("calibration_error", "calibration error", Number(scores.calibration_error)),
            ]
        };
        let spread = field("spread", "spread", Estimate(scores.spread, scores.spread_interval));
        [field("ensemble", "ensemble", Text(name.to_owned()))].into_iter().chain(of_task).chain([spread]).collect()
    };
    let units = if is_regression {
        " The error is in the label's own units, and the rest in those that the network sees."
    } else {
        ""
    };
    let points = if found.held_out { "test points" } else { "training points, since there is no test set" };
    let caption = format!(
        "Each sample's mean prediction, scored on {} {points}. Spread is the standard deviation between its networks.{units}",
        found.points
    );
    Table::new(caption, found.sgd.iter().map(|sgd| ("sgd", sgd)).chain([("smc", &found.smc)]).map(row))
        .saved_as("predictive")
}
