//! Why networks or predictions are refused when another reading of them fits far better, and what to do.

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Error, input};
use moonbayes_core::model::Problem;
use moonbayes_core::sample::method::Form;
use moonbayes_input::list;
use moonbayes_input::mismatch::{ImportedDraws, Mismatch};

use crate::settings::Settings;
use crate::text::{name_of, number};

/// `method` is its name, if it is being judged.
pub fn refusal(
    misreading: &Mismatch,
    imported: &ImportedDraws,
    method: Option<&str>,
    problem: &Problem,
    settings: &Settings,
) -> Error {
    let better = &misreading.better;
    let data = &problem.data;
    // What would have to be so, the settings that say it, those that deny it, and whatever else there is to do.
    let mut causes = Vec::new();
    let mut steps = Vec::new();
    let mut flags = Advice::default();
    let mut denials = Advice::default();
    if let Some(activation) = better.activation.map(name_of) {
        causes.push(format!("their activation is {activation}"));
        flags = flags.with_setting("network.activation", &activation);
        denials = denials.with_setting("network.activation", &name_of(problem.network.activation));
    }
    if let Some(order) = &better.order {
        let (key, what, own) = if data.train.is_regression() {
            ("data.label", "targets", &data.train.target_names)
        } else {
            ("data.classes", "classes", &data.classes)
        };
        let theirs: Vec<String> = order.iter().map(|&index| own[index].clone()).collect();
        causes.push(format!("their {what} are in the order {}", theirs.join(", ")));
        flags = flags.with_setting(key, &list::written(&theirs));
        denials = denials.with_setting(key, &list::written(own));
    }
    if better.is_transposed {
        causes.push("their first two axes are (point, draw)".to_owned());
        steps.push("swap those axes".to_owned());
    }
    let is_standardized = data.scales.is_some();
    let scale = if is_standardized {
        "on their original scale, where the run standardizes them"
    } else {
        "standardized, where the run does not standardize them"
    };
    let label_units = Advice::option("label-units", method.unwrap_or("NAME"));
    let unscaled = Advice::set("data.standardize", "false");
    let can_be_set = settings.data.file().is_some() || settings.data.is_generated();
    match (better.rescales_features, better.rescales_targets) {
        (false, false) => (),
        _ if imported.form == Form::Predictions && is_standardized => {
            let (units, verb) = if imported.in_label_units {
                ("standardized", "leave out")
            } else {
                ("in the label's own units", "give")
            };
            causes.push(format!("they are {units}"));
            steps.push(format!("{verb} {label_units}"));
        }
        (features, targets)
            if can_be_set
                && (imported.form == Form::Predictions || features && targets == data.train.is_regression()) =>
        {
            causes.push(format!("they were made for data {scale}"));
            flags = flags.with_setting("data.standardize", &(!is_standardized).to_string());
        }
        (features, targets) => {
            let what = if features && targets {
                "data"
            } else if features {
                "features"
            } else {
                "targets"
            };
            causes.push(format!("they were made for {what} {scale}"));
            steps.push(format!("give --data a table that is scaled as theirs was, with {unscaled}"));
        }
    }
    if !flags.settings().is_empty() {
        steps.push(format!("use a new folder with {flags}"));
    }
    let or_else = if denials.settings().len() == causes.len() {
        format!(" If they are as they were read, say so with {denials}.")
    } else {
        String::new()
    };
    input!(
        advice: [flags, denials, label_units, unscaled];
        "the {}{} fit the data far better if {}: their {} is then {}, and not {}. If that is so, {}.{or_else}",
        if imported.form == Form::Weights { "networks" } else { "predictions" },
        method.map(|name| format!(" of `{name}`")).unwrap_or_default(),
        causes.join(" and "),
        if data.train.is_regression() { "mean squared error" } else { "Brier score" },
        number(misreading.error),
        number(misreading.assumed_error),
        steps.join(", and ")
    )
}
