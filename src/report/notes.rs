//! Single sentences about a run: its data, and what was brought to it.

use moonbayes_core::model::network::Activation;
use moonbayes_core::model::noise::RegressionNoise;
use moonbayes_core::sample::method::{Form, Method};
use moonbayes_paper::dynamics::sgd::{Schedule, SgdSettings};

use super::advice::Advisor;
use crate::summary::Summary;
use crate::summary::overview::DataOverview;
use crate::text::{listed, name_of, number, percent};

/// A note on the import of `count` networks.
pub fn imported(summary: &Summary, advisor: &Advisor, count: usize, knows_activation: bool) -> String {
    let network = &advisor.settings.network;
    let fit = summary.overview.sgd.as_ref();
    let accuracy = fit.map(|fit| fit.accuracy).filter(|accuracy| !accuracy.is_nan());
    let accuracy = accuracy.map(|accuracy| format!(" and their accuracy {}", percent(accuracy))).unwrap_or_default();
    let fit = format!(
        "`{}` their mean loss is {}{accuracy}",
        name_of(network.activation),
        number(fit.map_or(f64::NAN, |fit| fit.loss))
    );
    let fit = if knows_activation {
        format!("With {fit}")
    } else {
        let other = name_of(if network.activation == Activation::Relu { Activation::Tanh } else { Activation::Relu });
        let command = advisor.in_new_folder("network.activation", other.clone()).unwrap_or_default();
        format!("A state dict does not record its activation: with {fit}. For another, such as `{other}`: `{command}`")
    };
    format!(
        "Imported {count} new networks with hidden layers {:?}. {fit}. They have no diffusion exponent α, so only ξ = 1 applies.",
        network.hidden
    )
}

/// A note on what was read from a method's files.
pub fn method_added(method: &Method, replaces: bool) -> String {
    let what = match (method.form, method.given) {
        (Form::Weights, 1) => "network",
        (Form::Weights, _) => "networks",
        (Form::Predictions, _) => "draws of predictions",
    };
    let parts = [
        Some(format!("`{}`: {} {what}", method.name, method.given)),
        (!method.chains.is_empty()).then(|| format!("chains: {}", method.chains.len())),
        (!method.noises.is_empty()).then(|| "with its own noise".to_owned()),
        (method.draws < method.given).then(|| format!("thinned to {}", method.draws)),
        replaces.then(|| "it replaces the method of that name".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ") + "."
}

/// Under a schedule, the sentence that says which learning rate the measured D has.
pub fn rate_of_measured_d(sgd: &SgdSettings) -> Option<String> {
    (sgd.schedule != Schedule::Constant).then(|| {
        format!(
            "The measured D is for the schedule's first learning rate, {}. The noise of the batches is in proportion to the rate, which fell to zero.",
            sgd.lr
        )
    })
}

pub fn noise_in_words(noise: RegressionNoise) -> String {
    match noise {
        RegressionNoise::Known(noise) => format!("noise {}", number(noise)),
        RegressionNoise::Learned(_) => "a learned noise".to_owned(),
    }
}

/// What a user should be told of how the data was read.
pub fn describe(data: &DataOverview) -> String {
    let DataOverview { features, classes, targets, noise, rows, test_rows, is_standardized, notes, .. } = data;
    let merged: Vec<String> = notes.merged.iter().map(|[other, usual]| format!("`{other}` with `{usual}`")).collect();
    let classes: Vec<_> = classes.iter().map(|(class, size)| format!("`{class}` ({size})")).collect();
    let categorical = notes.encoding.iter().filter(|column| !column.categories.is_empty());
    let categorical: Vec<_> =
        categorical.map(|column| format!("`{}` ({} categories)", column.name, column.categories.len())).collect();
    let incomplete =
        |count: usize, what: &str| (count > 0).then(|| format!("{what} left out for a missing value: {count}"));
    let parts = [
        Some(format!(
            "{rows} rows, {} feature{} ({})",
            features.len(),
            if features.len() == 1 { "" } else { "s" },
            listed(features)
        )),
        notes.label.as_ref().map(|label| format!("the label is column `{label}`")),
        Some(noise.map_or_else(
            || format!("classes from 0: {}", classes.join(", ")),
            |noise| format!("a regression on `{}`, with {}", targets.join("`, `"), noise_in_words(noise)),
        )),
        (notes.flipped > 0).then(|| format!("training labels flipped: {}", notes.flipped)),
        test_rows.map(|rows| format!("{rows} test rows")),
        (!categorical.is_empty()).then(|| format!("one-hot encoded: {}", listed(&categorical))),
        incomplete(notes.incomplete[0], "rows"),
        incomplete(notes.incomplete[1], "test rows"),
        (!merged.is_empty()).then(|| format!("labels merged: {}", listed(&merged))),
        match &notes.standardized_for {
            Some(column) => Some(format!("standardized, since `{column}` is far from unit scale")),
            None => is_standardized.then(|| "standardized".to_owned()),
        },
        (!notes.left_out.is_empty()).then(|| format!("columns left out: {}", listed(&notes.left_out))),
        notes.header.map(|line| format!("the header is line {line}")),
        (!notes.passed_over.is_empty()).then(|| format!("lines passed over: {}", listed(&notes.passed_over))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
