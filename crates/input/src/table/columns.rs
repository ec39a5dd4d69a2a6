//! Which of a training table's columns are the label, and which are features.

use std::collections::HashSet;

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;
use moonbayes_core::table_notes::Columns;

use super::layout::Table;
use super::numbers::number;
use super::words::{is_among, is_label_name, words};
use crate::{DataSettings, Task, list};

/// A column of such a name is an identifier if its numbers do not repeat.
const COUNTERS: &str =
    "# index idx row rowid rownames rownum no no. nr nr. n° num number obs case sample record serial";
const NOTES: &str = "notes comment comments remark remarks";

/// The columns that a setting lists.
pub fn named(table: &Table, setting: &str, value: Option<&String>) -> Result<Vec<usize>> {
    let Some(value) = value else { return Ok(Vec::new()) };
    // One name may itself have a comma.
    let each = || list::parsed(value).iter().map(|name| table.column(setting, name)).collect();
    table.column(setting, value).map(|column| vec![column]).or_else(|_| each())
}

/// The number of a column's first cells, and of the distinct values among them.
pub struct ValueCounts {
    distinct: usize,
    rows: usize,
}

/// Counts a column's first cells, if all of them are whole numbers.
pub fn whole_numbers(table: &Table, column: usize) -> Option<ValueCounts> {
    let whole = |cell| number(cell).filter(|x| x.fract() == 0.0).map(|x| x as i64);
    let values: Vec<i64> = table.sample(column).map(whole).collect::<Option<_>>()?;
    Some(ValueCounts { distinct: values.iter().collect::<HashSet<_>>().len(), rows: values.len() })
}

pub fn is_called_id(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_among(word, "id"))
}

/// Whether a column only identifies the rows, or has notes on them.
fn is_bookkeeping(table: &Table, column: usize) -> bool {
    let name = &table.names[column];
    let Some(ValueCounts { distinct, rows }) = whole_numbers(table, column) else {
        return is_among(name, NOTES) && table.is_text(column);
    };
    is_called_id(name) && 10 * distinct >= 9 * rows || is_among(name, COUNTERS) && distinct == rows && rows >= 8
}

/// Chooses the label among the `candidates`: the column that is named like a label, or else the last. If another is as
/// likely, the error asks the user to choose.
fn label(table: &Table, settings: &DataSettings, candidates: &[usize], dropped: &[usize]) -> Result<usize> {
    let names = &table.names;
    let last = *candidates.last().ok_or_else(|| input!("has no column left for the label"))?;
    // A `y` may be a coordinate, and in the middle of a table it or a `target` may be just another variable.
    let is_y = |column: usize| is_among(&names[column], "y");
    let has_coordinates = candidates.len() > 2 && names.iter().any(|name| is_among(name, "x"));
    let is_sure = |&column: &usize| {
        let is_at_an_end = column == candidates[0] || column == last;
        let is_usual = is_among(&names[column], "target") || is_y(column) && !has_coordinates;
        is_among(&names[column], "label labels") || is_at_an_end && is_usual
    };
    let has_classes = |column| {
        table.is_text(column) || whole_numbers(table, column).is_some_and(|counts| counts.distinct <= limits::CLASSES)
    };
    let is_likely = |&column: &usize| {
        let name = &names[column];
        let is_called_so =
            is_label_name(name) && !is_y(column) || words(name).iter().any(|word| is_among(word, "label target"));
        let follows_x = column > 0 && is_among(&names[column - 1], "x");
        is_y(column) && !follows_x || is_among(name, "target outcome response") || is_called_so && has_classes(column)
    };
    let ask = |other: usize, why: &str| {
        let [one, another] = [last, other].map(|column| table.flag("data.label", &[column]));
        let names = format!("`{}` or `{}`, {why}", table.called(last), table.called(other));
        Err(input!(advice: [one, another]; "the label could be {names}; say which with {one} or {another}"))
    };
    let sure: Vec<usize> = candidates.iter().copied().filter(is_sure).collect();
    match sure[..] {
        [only] if only == last || !is_likely(&last) => return Ok(only),
        [first, ..] => return ask(first, "going by its name"),
        [] => (),
    }
    let is_empty_label =
        |column: &usize| !names[*column].is_empty() && !is_among(&names[*column], NOTES) && !dropped.contains(column);
    let after_the_values = table.filled_columns().last().map_or(0, |last| last + 1);
    if let Some(empty) = (after_the_values..names.len()).find(is_empty_label) {
        return ask(empty, "which is empty");
    }
    let stated = categorical(table, settings)?;
    let is_regression = settings.task == Some(Task::Regression);
    let may_be_label = |column: &usize| !(stated.contains(column) || is_regression && table.is_text(*column));
    let others = || candidates.iter().copied().filter(|column| *column != last && may_be_label(column));
    if let Some(likely) = others().find(is_likely)
        && !is_likely(&last)
    {
        return ask(likely, "going by its name");
    }
    if let Some(text) = others().find(|&column| !table.has_names() && table.is_text(column)) {
        return ask(text, "which is text");
    }
    // Many tables without a header put their classes first.
    let looks_like_classes = |column: &&usize| {
        whole_numbers(table, **column).is_some_and(|counts| counts.rows >= 20 && counts.distinct <= 10)
    };
    if !table.has_names() && !has_classes(last) && candidates.iter().filter(looks_like_classes).eq([&candidates[0]]) {
        return ask(candidates[0], "which alone looks like classes");
    }
    Ok(last)
}

/// The columns that the settings say are categorical.
pub fn categorical(table: &Table, settings: &DataSettings) -> Result<Vec<usize>> {
    let mut columns = named(table, "data.categorical", settings.categorical.as_ref())?;
    columns.extend(named(table, "data.na_is_category", settings.na_is_category.as_ref())?);
    Ok(columns)
}

/// Assigns the label and the features, by the settings first and then by the columns' names.
pub fn assign_roles(table: &Table, settings: &DataSettings) -> Result<Columns> {
    let dropped = named(table, "data.drop", settings.drop.as_ref())?;
    let kept = [named(table, "data.keep", settings.keep.as_ref())?, categorical(table, settings)?].concat();
    let mut features = table.filled_columns();
    features.retain(|column| !dropped.contains(column) && (kept.contains(column) || !is_bookkeeping(table, *column)));
    let declared = table.cells.declared.as_ref().and_then(|declared| declared.label.as_ref());
    let labels = match settings.label.as_ref().or(declared) {
        None => vec![label(table, settings, &features, &dropped)?],
        stated => named(table, "data.label", stated)?,
    };
    require!(!labels.iter().any(|label| dropped.contains(label)), "data.drop names the label's column");
    limits::within("the number of columns in data.label", labels.len(), 1..=limits::TARGETS)?;
    require!((0..labels.len()).all(|i| !labels[..i].contains(&labels[i])), "data.label names a column twice");
    features.retain(|column| !labels.contains(column));
    require!(
        !features.is_empty(),
        "has no feature columns beside the label; if its cells were not separated rightly, give --set data.delimiter=MARK"
    );
    limits::within("the number of features", features.len(), 1..=limits::FEATURES)?;
    Ok(Columns { names: table.names.clone(), features, labels })
}
