//! Reads a table as people save it.
//!
//! `cells` and `numbers` parse the text, and `header` and `layout` find the rows. `columns`, `labels`, `categories`,
//! `leakage`, `totals` and `matching` decide what the rows and columns mean. Anything ambiguous is refused, and the
//! error names the setting that resolves it.

mod categories;
mod cells;
mod columns;
mod header;
mod labels;
mod layout;
mod leakage;
mod matching;
mod numbers;
#[cfg(test)]
mod tests;
mod totals;
mod words;

use std::path::Path;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input, require};
use moonbayes_core::model::data::Data;
use moonbayes_core::table_notes::Columns;
use ndarray::{Array2, Axis};

use super::points::RawData;
use super::settings::{Missing, Task};
use super::{DataSettings, list};
use crate::text;
use cells::{Cells, DELIMITERS};
use header::Hints;
pub(super) use labels::find as find_class;
use labels::{HINT, Labels};
use layout::Table;
use totals::Totals;

const MEGABYTES: u64 = 1024;

/// The settings that the reader's refusals advise in the same words for any table.
fn fixed_advice() -> [Advice; 7] {
    [
        ("data.label", "NAME"),
        ("data.delimiter", "MARK"),
        ("data.header", "true"),
        ("data.header", "false"),
        ("data.task", "classification"),
        ("data.task", "regression"),
        ("data.missing", "drop"),
    ]
    .map(|(key, value)| Advice::set(key, value))
}

/// Reads a file and parses its text, adding the file's name to any error.
fn in_file<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    parse(&text::read(path, MEGABYTES)?).map_err(|error| error.within(path.display()).advising(fixed_advice()))
}

/// Reads a training table or, if the `training` data is given, a test table with the same features and classes.
pub(super) fn read(path: &Path, settings: &DataSettings, training: Option<&RawData>) -> Result<RawData> {
    in_file(path, |text| {
        let label = settings.label.as_deref().unwrap_or_default();
        let names: Vec<String> =
            list::parsed(label).into_iter().filter(|name| numbers::value(name).is_none()).collect();
        let label = label.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let has_categories = training.is_some_and(|training| !training.notes.encoding.is_empty());
        let hints = Hints { header: settings.header, names: &names, has_labels: true, label, has_categories };
        let table = Table::new(Cells::new(text, settings.delimiter()?.as_slice()), &hints)?;
        match training {
            None => read_training(table, settings),
            Some(training) => read_test(table, settings, training),
        }
    })
}

/// Points to predict at, as `[point, feature]` in the order of the run's features.
pub fn read_points(path: &Path, data: &Data, settings: &DataSettings, by_position: bool) -> Result<Array2<f64>> {
    in_file(path, |text| {
        let cells = Cells::new(text, &[&DELIMITERS, settings.delimiter()?.as_slice()].concat());
        let sources = data.notes.sources(&data.train.names);
        let encoding = &data.notes.encoding;
        let hints = Hints {
            header: None,
            names: &sources,
            has_labels: false,
            label: None,
            has_categories: !encoding.is_empty(),
        };
        let mut table = Table::new(cells, &hints)?;
        let (wanted, encoding) =
            if matching::are_encoded(&table, data) { (&data.train.names, &[][..]) } else { (&sources, &encoding[..]) };
        let columns = matching::prediction_columns(&table, data, wanted, by_position)?;
        categories::apply_encoding(&mut table, &columns, encoding);
        categories::encoded(table.numbers(&columns, |_| ())?.values, encoding)
    })
}

/// Makes the table skip rows with a missing value, if the settings say so. A label among the `classes` never counts as
/// missing.
fn drop_incomplete(table: &mut Table, settings: &DataSettings, columns: &Columns, classes: &[String]) {
    table.accept(columns.labels[0], classes);
    if settings.missing == Some(Missing::Drop) {
        table.required = [&columns.features[..], &columns.labels].concat();
    }
}

fn read_training(mut table: Table, settings: &DataSettings) -> Result<RawData> {
    let columns = columns::assign_roles(&table, settings)?;
    drop_incomplete(&mut table, settings, &columns, &settings.class_names()?.unwrap_or_default());
    table.na_is_category = Some(columns::named(&table, "data.na_is_category", settings.na_is_category.as_ref())?);
    let encoding = categories::find(&table, settings, &columns.features)?;
    categories::apply_encoding(&mut table, &columns.features, &encoding);
    let table = &table;
    let label = table.listed(&columns.labels);
    let labels = Labels::from_column(table.points(), columns.labels[0]);
    let stated = settings.task.or(settings.classes.as_ref().map(|_| Task::Classification));
    let task = stated.or((columns.labels.len() > 1).then_some(Task::Regression));
    let mut data = if task.map_or_else(|| labels.task(&label), Ok)? == Task::Regression {
        with_targets(table, &columns)?
    } else {
        require!(columns.labels.len() == 1, "data.label lists several columns, which only a regression can have");
        with_classes(table, &columns, &labels, settings.class_names()?)?
    };
    if let Some((_, unused)) = (0..).zip(&data.classes).find(|(class, _)| !data.labels.contains(class)) {
        return Err(input!("no row has the class `{unused}`; correct it in data.classes, or leave it out"));
    }
    require!(data.classes.len() != 1, "has one class only (`{}`); {HINT}", data.classes[0]);
    leakage::refuse(table, settings, &columns.features, &data)?;
    let is_left_out = |column: &usize| !columns.labels.contains(column) && !columns.features.contains(column);
    data.names =
        if encoding.is_empty() { table.names_of(&columns.features, "x") } else { categories::names(&encoding) };
    data.values = categories::encoded(data.values, &encoding)?;
    data.notes.encoding = encoding;
    data.notes.header = table.header;
    data.notes.label = Some(label);
    data.notes.left_out = (0..table.names.len()).filter(is_left_out).map(|column| table.called(column)).collect();
    data.notes.columns = columns;
    Ok(data)
}

fn read_test(mut table: Table, settings: &DataSettings, training: &RawData) -> Result<RawData> {
    let columns = matching::test_columns(&table, training)?;
    let encoding = &training.notes.encoding;
    drop_incomplete(&mut table, settings, &columns, &training.classes);
    categories::apply_encoding(&mut table, &columns.features, encoding);
    let RawData { values, labels, targets, notes, .. } = if training.classes.is_empty() {
        with_targets(&table, &columns)?
    } else {
        let labels = Labels::from_column(table.points(), columns.labels[0]);
        with_classes(&table, &columns, &labels, Some(training.classes.clone()))?
    };
    let mut test = RawData { values: categories::encoded(values, encoding)?, labels, targets, ..training.select(&[]) };
    test.notes.incomplete[1] = notes.incomplete[0];
    Ok(test)
}

/// Reads the `wanted` columns, and refuses a row that looks like a total. It calls `visit` on each data row.
fn points(table: &Table, wanted: &[usize], mut visit: impl FnMut(&cells::Row)) -> Result<RawData> {
    let mut totals = Totals::default();
    let data = table.numbers(wanted, |row| {
        totals.observe(row);
        visit(row);
    })?;
    let Some(total) = totals.find(&data.values).map(|line| table.cells.quote(line)) else { return Ok(data) };
    Err(input!("{total} looks like a total of other rows; remove it and any like it, or rename it if it is a point"))
}

/// The classes are found from the labels, unless they are `given`.
fn with_classes(table: &Table, columns: &Columns, labels: &Labels, given: Option<Vec<String>>) -> Result<RawData> {
    let mut cells = Vec::new();
    let mut data = points(table, &columns.features, |row| cells.push(row.cell(columns.labels[0]).to_owned()))?;
    data.classes = given.map_or_else(|| labels.classes(), Ok)?;
    let numbers = labels.numbered(&data.classes)?;
    let numbered: Option<Vec<u8>> = cells.iter().map(|cell| numbers.get(cell).copied()).collect();
    data.labels = numbered.ok_or_else(|| input!("its labels are written in too many ways; {HINT}"))?;
    data.notes.merged = labels.merged(&data.classes);
    Ok(data)
}

/// Reads a regression's targets together with the features, since both are numbers.
fn with_targets(table: &Table, columns: &Columns) -> Result<RawData> {
    let text = columns.labels.iter().find(|&&column| table.is_text(column)).map(|&column| table.called(column));
    require!(text.is_none(), "a regression's target must be numbers, unlike `{}`; {HINT}", text.unwrap_or_default());
    let all = points(table, &[&columns.features[..], &columns.labels].concat(), |_| ())?;
    let (values, targets) = all.values.view().split_at(Axis(1), columns.features.len());
    let [values, targets] = [values, targets].map(|part| part.as_standard_layout().into_owned());
    let is_one_unnamed = matches!(columns.labels[..], [only] if table.names[only].is_empty());
    let target_names = if is_one_unnamed { vec!["y".to_owned()] } else { table.names_of(&columns.labels, "y") };
    Ok(RawData { values, targets, target_names, ..all })
}
