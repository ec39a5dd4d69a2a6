//! Matches the columns of a test table, or of points to predict at, with those that a run was trained on.

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input};
use moonbayes_core::model::data::Data;
use moonbayes_core::table_notes::Columns;

use super::labels;
use super::layout::Table;
use super::numbers::value;
use super::words::{plain, stem, without_punctuation};
use crate::points::RawData;

const AMBIGUOUS: &str = "match in more than one way";

/// The column of the `header` for each `wanted` name, or else what is wrong with the names. The training table's
/// `unused` columns match only as they are spelled.
fn by_name(wanted: &[String], header: &[String], unused: &[&String]) -> Result<Vec<usize>, &'static str> {
    let forms: [fn(&str) -> String; 5] = [
        str::to_owned,
        str::to_lowercase,
        |name| without_punctuation(name).to_lowercase(),
        |name| without_punctuation(stem(name)),
        plain,
    ];
    let mut found = vec![None; wanted.len()];
    for (step, form) in forms.into_iter().enumerate() {
        let header_forms: Vec<String> = header.iter().map(|name| form(name)).collect();
        for (name, place) in wanted.iter().zip(&mut found).filter(|(_, place)| place.is_none()) {
            let wanted_form = form(name);
            // `depth (cm)` is `depth`, but not `depth (mm)`.
            let may_fit =
                |other: &String| !unused.contains(&other) && (step < 3 || stem(name) == name || stem(other) == other);
            let fits = |&i: &usize| {
                header_forms[i] == wanted_form && !wanted_form.is_empty() && (step == 0 || may_fit(&header[i]))
            };
            match (0..header.len()).filter(fits).collect::<Vec<_>>()[..] {
                [] => (),
                [only] => *place = Some(only),
                _ => return Err(AMBIGUOUS),
            }
        }
    }
    let fault = if found.iter().any(Option::is_some) { "match only in part" } else { "have different names" };
    let found: Vec<usize> = found.into_iter().collect::<Option<_>>().ok_or(fault)?;
    if (0..found.len()).any(|i| found[..i].contains(&found[i])) { Err(AMBIGUOUS) } else { Ok(found) }
}

fn unused(trained: &Columns) -> Vec<&String> {
    trained
        .names
        .iter()
        .enumerate()
        .filter(|(column, _)| !trained.features.contains(column))
        .map(|(_, name)| name)
        .collect()
}

fn mismatch(table: &Table, wanted: &[String], fault: &str) -> String {
    let trained = table.listed(&Vec::from_iter(0..table.names.len())).replace(',', ", ");
    format!("its columns ({trained}) and the run's features ({}) {fault}", wanted.join(", "))
}

/// A test table's features and labels: by name or, without a header, where the `training` table has them.
pub fn test_columns(table: &Table, training: &RawData) -> Result<Columns> {
    let trained = &training.notes.columns;
    let names = table.names.clone();
    if names == trained.names || !table.has_names() && names.len() == trained.names.len() {
        return Ok(Columns { names, ..trained.clone() });
    }
    let advice = "name the columns as the training table does";
    let sources = training.notes.sources(&training.names);
    let features = by_name(&sources, &names, &unused(trained))
        .map_err(|fault| input!("{}; {advice}", mismatch(table, &sources, fault)))?;
    let wanted: Vec<String> = trained.labels.iter().map(|&column| trained.names[column].clone()).collect();
    let mut others = table.filled_columns();
    others.retain(|column| !features.contains(column) && !trained.names.contains(&names[*column]));
    let labels = match by_name(&wanted, &names, &[]) {
        Ok(labels) if labels.iter().all(|label| !features.contains(label)) => labels,
        // A wrong column would not have the classes.
        _ if others.len() == 1 && !training.classes.is_empty() => others,
        _ => return Err(input!("has no column `{}` for its labels; {advice}", wanted.join("`, `"))),
    };
    Ok(Columns { names, features, labels })
}

/// Whether points have a column for each category already, as the run's own data.csv does.
pub fn are_encoded(table: &Table, data: &Data) -> bool {
    let features = &data.train.names;
    let filled = table.filled_columns();
    if table.has_names() {
        return features.iter().all(|name| table.names.contains(name));
    }
    filled.len() == features.len() && !filled.iter().any(|&column| table.is_text(column))
}

/// The `wanted` columns among points to predict at: by name, unless they have none or are wanted `by_position`.
pub fn prediction_columns(table: &Table, data: &Data, wanted: &[String], by_position: bool) -> Result<Vec<usize>> {
    let trained = &data.notes.columns;
    let is_label = |cell: &str| {
        if data.train.is_regression() { value(cell).is_some() } else { labels::find(&data.classes, cell).is_some() }
    };
    let has_own_shape = wanted.len() == trained.features.len()
        && table.names.len() == trained.names.len()
        && trained.labels.iter().all(|&column| table.sample(column).all(is_label));
    if has_own_shape && table.names == trained.names {
        return Ok(trained.features.clone());
    }
    // A run's data.csv puts an `x` before a name that is a number.
    let is_same = |(trained, name): (&String, &String)| {
        trained == name || value(name).is_some() && *trained == format!("x{name}")
    };
    if table.names.iter().zip(wanted).filter(|&pair| is_same(pair)).count() == wanted.len() {
        return Ok((0..wanted.len()).collect());
    }
    let mut in_order = table.filled_columns();
    if by_position && in_order.len() > wanted.len() {
        let is_note = |column: usize| data.notes.encoding.is_empty() && table.is_text(column);
        in_order.retain(|&i| !(is_note(i) || table.has_names() && unused(trained).contains(&&table.names[i])));
    }
    let fits = in_order.len() == wanted.len();
    // A header with a different delimiter from the rows looks like a title.
    let title = table.cells.rows().next().filter(|row| row.line < table.top[0].line);
    let found = match title {
        _ if by_position && fits => Ok(in_order),
        _ if by_position && has_own_shape => Ok(trained.features.clone()),
        _ if by_position => Err(mismatch(table, wanted, "differ in number")),
        _ if table.has_names() => {
            by_name(wanted, &table.names, &unused(trained)).map_err(|fault| mismatch(table, wanted, fault))
        }
        Some(title) => Err(format!("{} is no header for its rows", table.cells.quote(title.line))),
        None if fits => Ok(in_order),
        None => Err(mismatch(table, wanted, "differ in number")),
    };
    let first = if fits { "" } else { "keep just the features and " };
    found.map_err(|fault| {
        let by_position = Advice::option("by-position", "");
        input!(advice: [by_position]; "{fault}; name the columns as the run does, or {first}give {by_position} to take them in order")
    })
}
