//! The two ensembles' predictions.

use moonbayes_core::comparison::scores::Scores;
use moonbayes_paper::analysis::predictive::Predictive;

use super::Section;
use crate::report::advice::Advisor;
use crate::report::figures::predictive as figures;
use crate::report::table::Cell::{Estimated, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold, heading};
use crate::summary::Summary;
use crate::text::{number, percent};

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    let Some(found) = summary.answers().and_then(|answers| answers.predictive.as_ref()) else {
        return Section::default();
    };
    let shows_points = advisor.settings.shows_points();
    let is_regression = summary.data.noise.is_some();
    let elements = || {
        found
            .sgd
            .iter()
            .map(|sgd| Element::Text(sentence(found, sgd, is_regression)))
            .chain([Element::Table(table(found, is_regression))])
    };
    let mut page =
        vec![if found.sgd.is_some() && !is_regression { fold("The predictions") } else { heading("The predictions") }];
    page.extend(elements());
    if !found.fits.is_empty() {
        page.push(Element::Figure(figures::fits(&found.fits, shows_points)));
    }
    page.extend(
        found.maps.iter().map(|maps| Element::Figure(figures::maps(maps, &summary.data.classes, shows_points))),
    );
    Section { page, tables: elements().collect(), ..Section::default() }
}

fn sentence(found: &Predictive, sgd: &Scores, is_regression: bool) -> String {
    let points = if found.held_out { "test" } else { "training" };
    let [tv, floor] = [found.tv.value, found.tv_floor].map(number);
    if is_regression {
        return format!(
            "On the {points} points the two ensembles' predictive distributions are {tv} apart in total variation (the sampling floor is {floor}), and the root-mean-square error is {} for SGD against {}.",
            number(sgd.rmse.value),
            number(found.smc.rmse.value)
        );
    }
    format!(
        "In predictions the two ensembles agree on {} of the {points} points; their probabilities are {tv} apart (the sampling floor is {floor}), and the log loss is {} for SGD against {}.",
        percent(found.agreement.value),
        number(sgd.log_loss.value),
        number(found.smc.log_loss.value)
    )
}

fn table(found: &Predictive, is_regression: bool) -> Table {
    let row = |(name, scores): (&str, &Scores)| {
        let task_fields = if is_regression {
            [
                field("rmse", "root-mean-square error", Estimated(scores.rmse)),
                field("log_density", "log density", Estimated(-scores.log_loss)),
                field("interval_coverage", "in the 90% interval", Estimated(scores.interval_coverage)),
            ]
        } else {
            [
                field("log_loss", "log loss", Estimated(scores.log_loss)),
                field("accuracy", "accuracy", Estimated(scores.accuracy)),
                field("calibration_error", "calibration error", Number(scores.calibration_error)),
            ]
        };
        let spread = field("spread", "spread", Estimated(scores.spread));
        [field("ensemble", "ensemble", Text(name.to_owned()))].into_iter().chain(task_fields).chain([spread]).collect()
    };
    let units = if is_regression {
        " The error and the log density are in the label's own units, and the spread in those that the network sees."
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
