//! A table of points to predict at.

use std::path::Path;

use ndarray::Array2;

use super::layout::{Hints, Layout};
use super::lines::{DELIMITERS, Lines, MEGABYTES, in_file, value};
use super::roles::Roles;
use super::{classes, names, values};
use crate::error::{Result, input, require};
use crate::input::DataSettings;
use crate::model::data::{Data, Dataset};
use crate::text;

/// Points to predict at.
pub struct Points {
    /// `[point, feature]`, in the order of the run's features and on the table's own scale.
    pub values: Array2<f64>,
    /// The table's own names, if they are not the run's and its columns were taken in order without being told to.
    pub by_position: Option<Vec<String>>,
}

/// Points that have the run's features, by name unless they are wanted `by_position` or the names say nothing.
pub fn read_points(path: &Path, data: &Data, settings: &DataSettings, by_position: bool) -> Result<Points> {
    in_file(path, parse(&text::read(path, MEGABYTES)?, data, settings, by_position))
}

fn parse(text: &str, data: &Data, settings: &DataSettings, by_position: bool) -> Result<Points> {
    let (features, notes) = (&data.train.names, &data.notes);
    let read = |lines: &Lines, layout: &Layout, columns: &[usize], by_position| {
        Ok(Points { values: values::read(lines, layout, columns, false, |_| Ok(()))?.0, by_position })
    };
    let has_labels = |layout: &Layout, column: usize| {
        let is_label = |cell: &str| {
            data.train.is_regression() && value(cell).is_some()
                || classes::find(&data.classes, cell).is_some()
                || cell.parse().is_ok_and(|i: usize| i < data.classes.len())
        };
        layout.top.iter().all(|row| row.is_comment() || is_label(row.cell(column)))
    };

    // A table that is laid out as the training table was is read as that was.
    let lines = Lines::new(text, settings.delimiter()?.as_slice());
    if let Ok(layout) = Layout::of_training(&lines, settings)
        && let Ok(roles) = Roles::of(&layout, settings, None)
        && (layout.features(&roles.features), &roles.left_out(&layout)) == (features.clone(), &notes.left_out)
        && notes.label == Some(roles.label_name(&layout))
        && has_labels(&layout, roles.labels[0])
    {
        return read(&lines, &layout, &roles.features, None);
    }

    drop(lines);
    let lines = Lines::new(text, &[settings.delimiter()?.as_slice(), &DELIMITERS].concat());
    let layout = Layout::find(&lines, &Hints { header: None, names: features, label: None })?;
    if is_data_sheet(&layout.names, &data.train) {
        return read(&lines, &layout, &Vec::from_iter(0..features.len()), None);
    }
    let all: Vec<usize> = (0..layout.names.len()).filter(|&column| !layout.is_index(column)).collect();
    let named = !layout.names.concat().is_empty();
    let roles = Roles::of(&layout, settings, Some((features, notes))).ok();
    let unused = |column: &usize| named && names::is_unused(&layout.names[*column], notes);
    let spare: Vec<usize> = all
        .iter()
        .copied()
        .filter(unused)
        .filter(|c| roles.as_ref().is_some_and(|r| !r.features.contains(c)))
        .collect();

    // Columns are given up only while there are too many. Without names that is a guess, so it must be asked for.
    let mut choices = vec![all.clone()];
    if named || by_position {
        let numbers: Vec<usize> = all.iter().copied().filter(|&column| !layout.is_text(column)).collect();
        choices.extend([numbers.clone(), numbers.into_iter().filter(|column| !unused(column)).collect()]);
        choices.extend(roles.filter(|roles| has_labels(&layout, roles.labels[0])).map(|roles| roles.features));
    }
    let in_order = choices.into_iter().find(|columns| columns.len() == features.len()).unwrap_or(all);
    let called = |columns: &[usize]| columns.iter().map(|&column| layout.called(column)).collect::<Vec<_>>();
    let both = || {
        let own = called(&Vec::from_iter(0..layout.names.len())).join(", ");
        format!("its columns ({own}) and the run's features ({})", features.join(", "))
    };
    let remove = if in_order.len() == features.len() { "" } else { "keep just the features and " };
    let advice = format!("name the columns as the run does, or {remove}give --by-position to take them in order");
    if by_position {
        require!(remove.is_empty(), "{} differ in number; for --by-position, keep just the features", both());
        return read(&lines, &layout, &in_order, None);
    }
    // A header that is parted otherwise than the rows, or is part of a sentence, was taken for a title.
    for &line in layout.titles.iter().filter(|_| !named) {
        let title = lines.line(line).to_lowercase();
        let words: Vec<&str> = title.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
        let place = |name: &String| words.iter().position(|word| *word == name.to_lowercase());
        let places: Option<Vec<usize>> = features.iter().map(place).collect();
        require!(
            places.is_none_or(|places| places.is_sorted()),
            "line {line} (`{}`) is no header, but has the run's features ({}) in another order; {advice}",
            lines.quote(line),
            features.join(", ")
        );
    }
    match names::columns(features, notes, &layout.names, &spare, &in_order) {
        Ok(Some(columns)) => read(&lines, &layout, &columns, None),
        Ok(None) => read(&lines, &layout, &in_order, named.then(|| called(&in_order))),
        Err(fault) => Err(input!("{} {fault}; {advice}", both())),
    }
}

/// Whether this is the header of a run's data.csv, which puts an `x` before a name that is a number.
fn is_data_sheet(header: &[String], data: &Dataset) -> bool {
    let same = |(own, name): (&String, &String)| {
        own == name || name.parse::<f64>().is_ok() && own.strip_prefix('x') == Some(name)
    };
    let (label, targets) = (["label".to_owned()], &data.target_names[..]);
    let names = [&data.names[..], if data.is_regression() { targets } else { &label }].concat();
    header.len() == names.len() && header.iter().zip(&names).all(same)
}
