//! Warnings about the data, and about a user's own points.

use moonbayes_core::model::data::FarColumn;

use super::Doubt;
use super::Severity::{Note, Severe};
use crate::report::advice::Advisor;
use crate::store::AlteredFile;
use crate::summary::overview::DataOverview;
use crate::text::{listed, number};

/// What can be doubted before any work.
pub fn of_data(data: &DataOverview, advisor: &Advisor) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for (code, what, far) in
        [("feature_scale", "Feature", &data.far_feature), ("target_scale", "The target", &data.far_target)]
    {
        if let Some(FarColumn { name, mean, deviation }) = far {
            let finding = format!(
                "{what} `{name}` has mean {} and standard deviation {}, far from the unit scale that the learning rate and the prior assume.",
                number(*mean),
                number(*deviation)
            );
            let advice = "Set data.standardize in a new folder";
            doubts.push(Doubt::new(code, Severe, finding, advice).run(advisor.standardised()));
        }
    }
    if !data.notes.doubtful.is_empty() {
        let finding = format!(
            "An earlier release made this run, and took `{}` for a feature, though it looks like a row counter or the label.",
            data.notes.doubtful.join("`, `")
        );
        doubts.push(Doubt::new(
            "earlier_reading",
            Severe,
            finding,
            "If it is one, read the table again in a new folder",
        ));
    }
    if let Some((class, _)) = data.classes.iter().find(|(_, rows)| *rows == 1)
        && data.classes.len() > 2
    {
        let finding = format!("The class `{class}` has a single row.");
        let advice = "If it is a typing error, fix the table and use a new folder";
        doubts.push(Doubt::new("lone_class", Severe, finding, advice).on_first_screen(false));
    }
    doubts
}

pub fn of_data_file(AlteredFile { name, is_truncated }: &AlteredFile, advisor: &Advisor) -> Doubt {
    let doubt = |finding: String, advice| Doubt::new("data_file_altered", Note, finding, advice);
    if *is_truncated {
        let finding = format!("The run's {name} is truncated or missing. The run itself has all its data.");
        doubt(finding, "Restore it").run(Some(advisor.command("report")))
    } else {
        let finding = format!("The run's {name} has been changed, and is not the data that the run uses.");
        doubt(finding, "Move it away, and the next command that computes will write it again")
    }
}

/// `rows` count from 1.
pub fn overflow(rows: &[usize]) -> Doubt {
    let finding =
        format!("The networks overflow at these rows of points, whose predictions are left empty: {}.", listed(rows));
    Doubt::new("overflow", Note, finding, "Look there for a value far outside the data")
}
