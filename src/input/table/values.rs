//! The features' cells as numbers.

use ndarray::Array2;

use super::layout::Layout;
use super::lines::{Lines, QUOTES, Row, is_missing, value};
use crate::error::{Result, input, require};
use crate::model::data::TableNotes;
use crate::{limits, text};

/// Each row is also shown to `visit`. Messages advise settings only if the table is `settable`.
pub fn read(
    lines: &Lines,
    layout: &Layout,
    features: &[usize],
    settable: bool,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<(Array2<f64>, TableNotes)> {
    let (names, width) = (layout.features(features), layout.names.len());
    let most = limits::ROWS.min(limits::CELLS / features.len());
    let mut notes = TableNotes { header: layout.header, passed_over: layout.titles.clone(), ..TableNotes::default() };
    let (mut values, mut marks) = (Vec::new(), vec![Marks::default(); features.len()]);
    for row in lines.rows() {
        let line = row.line;
        let is_row = |rest: &str| {
            let cells = || rest.split(char::from(lines.delimiter));
            cells().count() >= layout.usual.max(2) && cells().any(|cell| value(cell.trim()).is_some())
        };
        let swallows = |cell: &String| cell.lines().skip(1).any(is_row);
        require!(
            !row.unclosed && !row.cells.iter().any(swallows),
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
            row.cells.len() >= layout.usual && row.width() <= width,
            "line {line} has {} cells where the other rows have {}",
            row.cells.len(),
            layout.usual
        );
        for ((&column, name), marks) in features.iter().zip(&names).zip(&mut marks) {
            let cell = row.cell(column);
            require!(!is_missing(cell), "line {line}: the value of `{name}` is missing; fill it in or remove the row");
            let found = value(cell).filter(|&value| (value as f32).is_finite());
            values.push(found.ok_or_else(|| {
                let advice = settable.then(|| advice(layout, features, line)).flatten();
                input!(
                    "line {line} (`{}`): `{cell}` in column `{name}` is not a finite number; {}",
                    lines.quote(line),
                    advice.as_deref().unwrap_or("write it plainly or remove the row")
                )
            })?);
            marks.see(cell.trim_matches(QUOTES), line);
        }
        visit(&row)?;
    }
    Marks::check(&marks)?;
    let values =
        Array2::from_shape_vec((values.len() / features.len(), features.len()), values).expect("every row is full");
    Ok((values, notes))
}

/// The setting, if any, that may account for text among the features.
fn advice(layout: &Layout, features: &[usize], line: u64) -> Option<String> {
    let typed = |&column: &usize| {
        Some(layout.names[column].clone())
            .filter(|name| !name.is_empty() && !name.contains(','))
            .unwrap_or((column + 1).to_string())
    };
    let text: Vec<String> = features.iter().filter(|&&column| layout.is_text(column)).map(typed).collect();
    if text.is_empty() {
        let advice = "write it plainly or, if that line is the header, say --set data.header=true";
        return (line == layout.top[0].line && layout.header.is_none()).then(|| advice.to_owned());
    }
    Some(format!(
        "text cannot be a feature, so leave it out with --set {} or, if it is the label, name it with --set data.label=NAME",
        text::shell_word(&format!("data.drop={}", text.join(",")))
    ))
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
