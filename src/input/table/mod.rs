//! Reads a table as people save it.

mod classes;
mod layout;
mod lines;
mod names;
mod predict;
mod roles;
#[cfg(test)]
mod tests;
mod values;

use std::path::Path;

use super::DataSettings;
use super::points::RawData;
use super::settings::Task;
use crate::error::{Result, input, require};
use crate::model::data::TableNotes;
use crate::{limits, text};
use classes::Classes;
pub(super) use classes::reorder;
use layout::{Layout, is_label_name};
use lines::{Lines, MEGABYTES, in_file};
pub use predict::read_points;
use roles::Roles;

/// A table to train on or, given the `training` table, one to test on. That gets the same features and classes.
pub(super) fn read(path: &Path, settings: &DataSettings, training: Option<&RawData>) -> Result<RawData> {
    let bytes = text::bytes(path, MEGABYTES)?;
    let text = text::decoded(&bytes);
    let table =
        in_file(path, training.map_or_else(|| parse(&text, settings), |like| parse_test(&text, settings, like)))?;
    // Bytes that are not text all read as one mark. Taken one by one they show whether that has merged two labels.
    if table.classes.iter().any(|class| class.contains(char::REPLACEMENT_CHARACTER)) {
        let found = DataSettings { classes: None, ..settings.clone() };
        let count = |text: &str| parse(text, &found).ok().map(|table| table.classes.len());
        require!(
            count(&text) == count(&bytes.iter().map(|&byte| char::from(byte)).collect::<String>()),
            "{}: some labels differ only in letters that are not UTF-8; save it as UTF-8",
            path.display()
        );
    }
    require!(
        table.classes.len() >= 2 || !table.target_names.is_empty(),
        "{}: has one class only (`{}`); {}",
        path.display(),
        table.classes.concat(),
        classes::HINT
    );
    Ok(table)
}

fn parse_test(text: &str, settings: &DataSettings, training: &RawData) -> Result<RawData> {
    let lines = Lines::new(text, settings.delimiter()?.as_slice());
    let layout = Layout::of_training(&lines, settings)?;
    let roles = Roles::of(&layout, settings, Some((&training.names, &training.notes)))?;
    let (own, spare) = (layout.features(&roles.features), Vec::from_iter(roles.others(&layout)));
    let mut header = layout.names.clone();
    roles.labels.iter().for_each(|&label| header[label].clear());
    let found = match names::columns(&training.names, &training.notes, &header, &spare, &roles.features) {
        _ if own == training.names => Ok(None),
        // Nothing could warn of a guess here, so two headers must agree.
        Ok(None) if layout.header.and(training.notes.header).is_some() => Err("have different names"),
        found => found,
    };
    let columns = found.map_err(|fault| {
        let (own, wanted) = (own.join(", "), training.names.join(", "));
        input!("its features ({own}) and the training table's ({wanted}) {fault}; name the columns as that table does")
    })?;
    let features = columns.unwrap_or(roles.features);
    if !training.target_names.is_empty() {
        require!(
            roles.labels.len() == training.target_names.len(),
            "has another number of targets than the training table"
        );
        let RawData { values, targets, .. } = with_targets(&lines, &layout, &features, &roles.labels)?;
        return Ok(RawData { values, targets, ..training.select(&[]) });
    }
    let (mut classes, mut labels) = (Classes::given(&training.classes, "the training table"), Vec::new());
    let (values, _) = values::read(&lines, &layout, &features, true, |row| {
        classes.index(row.cell(roles.labels[0]), row.line).map(|class| labels.push(class))
    })?;
    Ok(RawData { values, labels, ..training.select(&[]) })
}

fn parse(text: &str, settings: &DataSettings) -> Result<RawData> {
    let lines = Lines::new(text, settings.delimiter()?.as_slice());
    let layout = Layout::of_training(&lines, settings)?;
    let roles = Roles::of(&layout, settings, None)?;
    let (label, features) = (roles.labels[0], &roles.features);
    require!(
        !features.is_empty(),
        "has no feature columns beside the label; if its cells were not parted rightly, give --set data.delimiter=…"
    );
    require!(
        features.len() <= limits::FEATURES,
        "has {} features, and the limit is {}",
        features.len(),
        limits::FEATURES
    );

    let several = roles.labels.len() > 1;
    let task = settings.task.or(settings.classes.as_ref().map(|_| Task::Classification));
    require!(
        !several || task != Some(Task::Classification),
        "data.label lists several columns, which only a regression can have"
    );
    let regression = || with_targets(&lines, &layout, features, &roles.labels);
    let labels = || {
        lines
            .rows()
            .skip_while(|row| row.line < layout.top[0].line)
            .take(limits::ROWS)
            .map(|row| row.cell(label).to_owned())
    };
    let mut table = if several || task == Some(Task::Regression) {
        regression()?
    } else {
        // Whatever can be read as classes is.
        with_classes(&lines, &layout, features, label, &settings.class_names()?).or_else(|refusal| {
            if task.is_none() && classes::are_measurements(labels()) { regression() } else { Err(refusal) }
        })?
    };
    let RawData { values, notes, .. } = &mut table;
    let called = |column| layout.called(column);
    let columns = || features.iter().zip(values.columns());
    let range = |column: ndarray::ArrayView1<f64>| {
        let whole = column.iter().all(|x| x.fract() == 0.0);
        crate::stats::extent(column.iter().copied()).filter(|_| whole).map_or(f64::NAN, |(low, high)| high - low + 1.0)
    };
    let counts = |column: ndarray::ArrayView1<f64>| {
        let distinct = || column.iter().map(|x| x.to_bits()).collect::<std::collections::HashSet<_>>().len();
        column.len() >= 8 && range(column) == column.len() as f64 && distinct() == column.len()
    };
    notes.label = Some(roles.label_name(&layout));
    notes.left_out = roles.left_out(&layout);
    notes.counters = columns().filter(|(_, values)| counts(values.view())).map(|(&column, _)| called(column)).collect();
    notes.likelier_label = columns()
        .find(|(column, values)| {
            is_label_name(&layout.names[**column]) && range(values.view()) <= limits::CLASSES as f64
        })
        .filter(|_| settings.label.is_none() && layout.declared_label.is_none() && !is_label_name(&layout.names[label]))
        .map(|(&column, _)| called(column));
    Ok(table)
}

fn with_classes(lines: &Lines, layout: &Layout, features: &[usize], label: usize, given: &[String]) -> Result<RawData> {
    let (mut classes, mut labels) = (Classes::given(given, "data.classes"), Vec::new());
    let (values, notes) = values::read(lines, layout, features, true, |row| {
        classes.index(row.cell(label), row.line).map(|class| labels.push(class))
    })?;
    let (classes, spellings) = classes.finish(&mut labels)?;
    Ok(RawData {
        classes,
        names: layout.features(features),
        values,
        labels,
        notes: TableNotes { spellings, ..notes },
        ..RawData::default()
    })
}

/// Targets are numbers as the features are, and are read with them.
fn with_targets(lines: &Lines, layout: &Layout, features: &[usize], targets: &[usize]) -> Result<RawData> {
    let mut target_names = Vec::new();
    for (&column, i) in targets.iter().zip(1..) {
        require!(
            !layout.is_text(column),
            "a regression's target must be numbers, and column `{}` has none; {}",
            layout.called(column),
            classes::HINT
        );
        let unnamed = if targets.len() > 1 { format!("y{i}") } else { "y".to_owned() };
        target_names.push(Some(layout.names[column].clone()).filter(|name| !name.is_empty()).unwrap_or(unnamed));
    }
    let (all, notes) = values::read(lines, layout, &[features, targets].concat(), true, |_| Ok(()))?;
    let (values, targets) = all.view().split_at(ndarray::Axis(1), features.len());
    let [values, targets] = [values, targets].map(|part| part.as_standard_layout().into_owned());
    Ok(RawData { names: layout.features(features), values, targets, target_names, notes, ..RawData::default() })
}
