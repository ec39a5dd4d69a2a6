//! Warnings about the data, and about a user's own points.

use moonbayes_core::model::data::FarColumn;

use super::Severity::{Note, Severe};
use super::Warning;
use crate::report::advice::Advisor;
use crate::store::AlteredFile;
use crate::summary::overview::DataOverview;
use crate::text::{listed, number};

/// Warnings about the data, which can be given before any work.
pub fn data_warnings(data: &DataOverview, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (code, what, far) in
        [("feature_scale", "Feature", &data.far_feature), ("target_scale", "The target", &data.far_target)]
    {
        if let Some(FarColumn { name, mean, deviation }) = far {
            let observation = format!(
                "{what} `{name}` has mean {} and standard deviation {}, far from the unit scale that the learning rate and the prior assume.",
                number(*mean),
                number(*deviation)
            );
            let advice = "Set data.standardize in a new folder";
            warnings.push(Warning::new(code, Severe, observation, advice).with_fix(advisor.standardized()));
        }
    }
    if !data.notes.doubtful.is_empty() {
        let observation = format!(
            "An earlier release made this run, and took `{}` for a feature, though it looks like a row counter or the label.",
            data.notes.doubtful.join("`, `")
        );
        warnings.push(Warning::new(
            "earlier_reading",
            Severe,
            observation,
            "If it is one, read the table again in a new folder",
        ));
    }
    if let Some((class, _)) = data.classes.iter().find(|(_, rows)| *rows == 1)
        && data.classes.len() > 2
    {
        let observation = format!("The class `{class}` has a single row.");
        let advice = "If it is a typing error, fix the table and use a new folder";
        warnings.push(Warning::new("lone_class", Severe, observation, advice).on_first_screen(false));
    }
    warnings
}

pub fn altered_data_file(AlteredFile { name, is_truncated }: &AlteredFile, advisor: &Advisor) -> Warning {
    let warning = |observation: String, advice| Warning::new("data_file_altered", Note, observation, advice);
    if *is_truncated {
        let observation = format!("The run's {name} is truncated or missing. The run itself has all its data.");
        warning(observation, "Restore it").with_fix(Some(advisor.command("report")))
    } else {
        let observation = format!("The run's {name} has been changed, and is not the data that the run uses.");
        warning(observation, "Move it away, and the next command that computes will write it again")
    }
}

/// `rows` count from 1.
pub fn overflow(rows: &[usize]) -> Warning {
    let observation =
        format!("The networks overflow at these rows of points, whose predictions are left empty: {}.", listed(rows));
    Warning::new("overflow", Note, observation, "Look there for a value far outside the data")
}
