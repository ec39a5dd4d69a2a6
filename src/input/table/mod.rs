//! Reads a table as people save it.

mod classes;
mod layout;
mod lines;
#[cfg(test)]
mod tests;

use std::path::Path;

use ndarray::Array2;

use super::DataSettings;
use super::points::RawData;
use crate::error::{Result, input, require};
use crate::model::data::{Data, TableNotes};
use crate::{limits, text};
use classes::Classes;
use layout::{Hints, Layout, is_label_name};
use lines::{Lines, Row, is_missing, value};

const MEGABYTES: u64 = 1024;

fn in_file<T>(path: &Path, result: Result<T>) -> Result<T> {
    result.map_err(|error| input!("{}: {error}", path.display()))
}

/// A table to train on or, given the `training` table, one to test on. That gets the same features and classes.
pub(super) fn read(path: &Path, settings: &DataSettings, training: Option<&RawData>) -> Result<RawData> {
    let bytes = text::bytes(path, MEGABYTES)?;
    let table = in_file(path, parse(&text::decoded(&bytes), settings))?;
    // Bytes that are not text all read as one mark. Taken one by one they show whether that has merged two labels.
    if table.classes.iter().any(|class| class.contains(char::REPLACEMENT_CHARACTER)) {
        let apart = parse(&bytes.iter().map(|&byte| char::from(byte)).collect::<String>(), settings);
        require!(
            apart.is_ok_and(|apart| apart.classes.len() == table.classes.len()),
            "{}: some labels differ only in letters that are not UTF-8; save it as UTF-8",
            path.display()
        );
    }
    in_file(
        path,
        training.map_or_else(|| classes::require_two(&table.classes), |_| Ok(())).and_then(|()| like(table, training)),
    )
}

fn like(mut table: RawData, training: Option<&RawData>) -> Result<RawData> {
    let Some(training) = training else { return Ok(table) };
    let place = |name: &String| table.names.iter().position(|own| own == name);
    let by_name: Option<Vec<usize>> = training.names.iter().map(place).collect();
    let unnamed = table.notes.header.is_none() || training.notes.header.is_none();
    let columns = by_name
        .or_else(|| (unnamed && table.names.len() == training.names.len()).then(|| (0..table.names.len()).collect()));
    let columns = columns.ok_or_else(|| {
        input!("has the features {}, not the training table's {}", table.names.join(", "), training.names.join(", "))
    })?;
    for label in &mut table.labels {
        let name = &table.classes[usize::from(*label)];
        let class = training.classes.iter().position(|class| class == name);
        *label = class.ok_or_else(|| input!("has the class `{name}`, which the training table lacks"))? as u8;
    }
    Ok(RawData {
        values: table.values.select(ndarray::Axis(1), &columns),
        labels: table.labels,
        ..training.select(&[])
    })
}

fn parse(text: &str, settings: &DataSettings) -> Result<RawData> {
    let lines = Lines::new(text, settings.delimiter()?);
    let wanted = settings.label.clone().or_else(|| lines.declared.as_ref()?.1.clone());
    let numbered = wanted.as_ref().and_then(|label| label.parse::<usize>().ok()?.checked_sub(1));
    let names: Vec<String> = wanted.iter().filter(|name| value(name).is_none()).cloned().collect();
    let layout = Layout::find(&lines, &Hints { header: settings.header, names: &names, label: Some(numbered) })?;
    let dropped: Vec<usize> = settings.dropped().map(|name| layout.column("data.drop", name)).collect::<Result<_>>()?;
    let mut features: Vec<usize> =
        (0..layout.names.len()).filter(|column| !layout.is_index(*column) && !dropped.contains(column)).collect();
    let label =
        wanted.as_ref().map_or(Ok(features.last().copied().unwrap_or(0)), |name| layout.column("data.label", name))?;
    require!(!dropped.contains(&label), "data.drop names the label's column");
    features.retain(|&column| column != label);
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

    let (mut classes, mut labels) = (Classes::default(), Vec::new());
    let (names, values, mut notes) = body(&lines, &layout, &features, |row| {
        labels.push(classes.index(row.cell(label), row.line)?);
        Ok(())
    })?;
    let called = |column: usize| {
        Some(layout.names[column].clone()).filter(|name| !name.is_empty()).unwrap_or((column + 1).to_string())
    };
    let columns = || features.iter().zip(values.columns());
    let range = |column: ndarray::ArrayView1<f64>| {
        let whole = column.iter().all(|x| x.fract() == 0.0);
        crate::stats::extent(column.iter().copied()).filter(|_| whole).map_or(f64::NAN, |(low, high)| high - low + 1.0)
    };
    let counts = |column: ndarray::ArrayView1<f64>| {
        let distinct = || column.iter().map(|x| x.to_bits()).collect::<std::collections::HashSet<_>>().len();
        labels.len() >= 8 && range(column) == labels.len() as f64 && distinct() == labels.len()
    };
    notes.label = Some(called(label));
    notes.left_out =
        (0..layout.names.len()).filter(|column| *column != label && !features.contains(column)).map(called).collect();
    notes.counters = columns().filter(|(_, values)| counts(values.view())).map(|(&column, _)| called(column)).collect();
    notes.likelier_label = columns()
        .find(|(column, values)| {
            is_label_name(&layout.names[**column]) && range(values.view()) <= limits::CLASSES as f64
        })
        .filter(|_| wanted.is_none() && !is_label_name(&layout.names[label]))
        .map(|(&column, _)| called(column));
    Ok(RawData { classes: classes.sort(&mut labels)?, names, values, labels, notes })
}

/// Points to predict at.
pub struct Points {
    /// `[point, feature]`, in the order of the run's features and on the table's own scale.
    pub values: Array2<f64>,
    /// The table's own names, if they are not the run's and its columns were taken in order without being told to.
    pub by_position: Option<Vec<String>>,
}

/// Points that have these features, by name if the table has their names and otherwise by their order.
pub fn read_points(path: &Path, data: &Data, _: &DataSettings, _by_position: bool) -> Result<Points> {
    let names = &data.train.names;
    let lines = Lines::new(&text::read(path, MEGABYTES)?, None);
    let points = || {
        let layout = Layout::find(&lines, &Hints { header: None, names, label: None })?;
        let place = |name: &String| layout.names.iter().position(|own| own.to_lowercase() == name.to_lowercase());
        let (named, all): (Vec<usize>, Vec<usize>) = (
            names.iter().filter_map(place).collect(),
            (0..layout.names.len()).filter(|&column| !layout.is_index(column)).collect(),
        );
        let columns = if named.is_empty() { all } else { named };
        require!(
            columns.len() == names.len(),
            "needs a header that has the run's features ({}), or else just those {} columns in that order",
            names.join(", "),
            names.len()
        );
        Ok(Points { values: body(&lines, &layout, &columns, |_| Ok(()))?.1, by_position: None })
    };
    in_file(path, points())
}

/// The features' names and values. Each row is also shown to `visit`.
fn body(
    lines: &Lines,
    layout: &Layout,
    features: &[usize],
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<(Vec<String>, Array2<f64>, TableNotes)> {
    let name = |(i, &column): (usize, &usize)| {
        Some(layout.names[column].clone()).filter(|name| !name.is_empty()).unwrap_or(format!("x{}", i + 1))
    };
    let (names, width): (Vec<String>, _) = (features.iter().enumerate().map(name).collect(), layout.names.len());
    let most = limits::ROWS.min(limits::CELLS / features.len());
    let mut notes = TableNotes { header: layout.header, passed_over: layout.titles.clone(), ..TableNotes::default() };
    let (mut values, mut marks) = (Vec::new(), vec![Marks::default(); features.len()]);
    for row in lines.rows() {
        let line = row.line;
        let swallows = |cell: &String| {
            cell.lines().skip(1).any(|rest| rest.split(char::from(lines.delimiter)).count() >= width.max(2))
        };
        require!(
            !row.cells.iter().any(swallows),
            "line {line}: a quote is never closed, so the rows after it run into one cell"
        );
        if line < layout.top[0].line {
            continue;
        } else if row.is_comment() && features.iter().any(|&column| value(row.cell(column)).is_none()) {
            notes.passed_over.push(line);
            continue;
        }
        require!(
            values.len() < most * features.len(),
            "has more than {most} rows, the limit for {} features",
            features.len()
        );
        require!(
            row.cells.len() >= width && row.width() <= width,
            "line {line} has {} cells where the other rows have {width}",
            row.cells.len()
        );
        for ((&column, name), marks) in features.iter().zip(&names).zip(&mut marks) {
            let cell = row.cell(column);
            require!(!is_missing(cell), "line {line}: the value of `{name}` is missing; fill it in or remove the row");
            let found = value(cell).filter(|&value| (value as f32).is_finite());
            values.push(found.ok_or_else(|| not_a_number(lines, layout, features, &row, column, name))?);
            marks.see(cell, line);
        }
        visit(&row)?;
    }
    Marks::check(&marks)?;
    let values =
        Array2::from_shape_vec((values.len() / features.len(), features.len()), values).expect("every row is full");
    Ok((names, values, notes))
}

fn not_a_number(
    lines: &Lines,
    layout: &Layout,
    features: &[usize],
    row: &Row,
    column: usize,
    name: &str,
) -> crate::Error {
    let is_text = |&&column: &&usize| layout.top.iter().all(|row| value(row.cell(column)).is_none());
    let typed = |&column: &usize| {
        Some(layout.names[column].clone())
            .filter(|name| !name.is_empty() && !name.contains(','))
            .unwrap_or((column + 1).to_string())
    };
    let text: Vec<String> = features.iter().filter(is_text).map(typed).collect();
    let advice = match &text[..] {
        [] if row.line == layout.top[0].line && layout.header.is_none() => {
            "write it plainly or, if that line is the header, say --set data.header=true".to_owned()
        }
        [] => "write it plainly".to_owned(),
        text => format!(
            "text cannot be a feature, so leave it out with --set {} or, if it is the label, name it with --set data.label=NAME",
            text::shell_word(&format!("data.drop={}", text.join(",")))
        ),
    };
    input!(
        "line {} (`{}`): `{}` in column `{name}` is not a finite number; {advice}",
        row.line,
        lines.quote(row.line),
        row.cell(column)
    )
}

/// Watches one column's commas and points: in "1,234" and "1.234" the mark may be for decimals or for thousands.
#[derive(Clone, Default)]
struct Marks {
    /// For the comma and for the point: the first cell in doubt, and whether any cell has it surely for decimals.
    doubtful: [Option<(u64, String)>; 2],
    decimal: [bool; 2],
}

impl Marks {
    fn see(&mut self, cell: &str, line: u64) {
        for (mark, sign) in [',', '.'].into_iter().enumerate() {
            let Some((whole, rest)) = cell.trim_start_matches(['-', '+', '−']).split_once(sign) else { continue };
            if rest.len() == 3
                && rest.bytes().all(|digit| digit.is_ascii_digit())
                && (1..=3).contains(&whole.len())
                && !whole.starts_with('0')
            {
                self.doubtful[mark].get_or_insert_with(|| (line, cell.to_owned()));
            } else {
                self.decimal[mark] = true;
            }
        }
    }

    /// A column settles its own doubt. Failing that the table does, if it has the one mark for decimals and not the other.
    fn check(columns: &[Self]) -> Result<()> {
        let [commas, points] = [0, 1].map(|mark| columns.iter().any(|column| column.decimal[mark]));
        for column in columns {
            for (mark, name, settled) in [(0, "comma", commas && !points), (1, "point", !commas)] {
                if let Some((line, cell)) = column.doubtful[mark].as_ref().filter(|_| !settled && !column.decimal[mark])
                {
                    return Err(input!(
                        "line {line}: the {name} in `{cell}` may mark decimals or thousands; save with decimal points and no thousands marks"
                    ));
                }
            }
        }
        Ok(())
    }
}
