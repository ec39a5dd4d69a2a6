//! A table, as text for people, as CSV and as LaTeX.

use super::latex;
use crate::stats::Interval;
use crate::store::sheets;
use crate::text::number;

pub enum Cell {
    Text(String),
    /// Text, and the file beside the page that it leads to.
    Link(String, String),
    Count(usize),
    Number(f64),
    /// A mass with no sampling error, which is worth four decimals.
    Exact(f64),
    /// With its 95% interval.
    Estimate(f64, Interval),
    /// The same, to two decimals however large or small it is.
    Rounded(f64, Interval),
}

impl Cell {
    fn shown(&self) -> String {
        match self {
            Self::Text(text) | Self::Link(text, _) => text.clone(),
            Self::Count(count) => count.to_string(),
            Self::Estimate(value, interval) if !interval.0.is_nan() => format!("{} {interval}", number(*value)),
            Self::Rounded(value, Interval(low, high)) if !low.is_nan() => {
                format!("{value:.2} [{low:.2}, {high:.2}]").replace("-0.00", "0.00")
            }
            Self::Rounded(value, _) if !value.is_nan() => format!("{value:.2}").replace("-0.00", "0.00"),
            Self::Exact(value) if *value >= 0.01 => format!("{value:.4}"),
            Self::Number(value) | Self::Exact(value) | Self::Estimate(value, _) | Self::Rounded(value, _) => {
                number(*value)
            }
        }
    }
}

/// A cell under its column's name in CSV and its heading for people; with no heading, it is in the CSV only.
pub struct Field {
    key: String,
    heading: String,
    cell: Cell,
}

pub fn field(key: impl Into<String>, heading: impl Into<String>, cell: Cell) -> Field {
    Field { key: key.into(), heading: heading.into(), cell }
}

/// The fields that have these keys, in that order.
pub fn chosen(mut fields: Vec<Field>, keys: &[&str]) -> Vec<Field> {
    keys.iter().filter_map(|key| Some(fields.swap_remove(fields.iter().position(|field| field.key == *key)?))).collect()
}

pub struct Table {
    /// The name of its CSV and LaTeX files.
    pub file: &'static str,
    pub caption: String,
    /// All have the same fields.
    rows: Vec<Vec<Field>>,
    sheet: Option<Vec<Vec<Field>>>,
    turned: bool,
}

impl Table {
    pub(super) fn new(caption: impl Into<String>, rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        Self { file: "table", sheet: None, caption: caption.into(), rows: rows.into_iter().collect(), turned: false }
    }

    pub(super) fn saved_as(self, file: &'static str) -> Self {
        Self { file, ..self }
    }

    /// Shown with a column for each row, which suits few rows of many fields. The CSV is not turned.
    pub(super) fn turned(self) -> Self {
        Self { turned: true, ..self }
    }

    /// Gives the CSV other rows than those that are shown.
    pub(super) fn with_sheet(self, rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        Self { sheet: Some(rows.into_iter().collect()), ..self }
    }

    /// The lines of text that people see, the first being the headings.
    pub fn grid(&self) -> Vec<Vec<String>> {
        self.linked_grid().into_iter().map(|line| line.into_iter().map(|(text, _)| text).collect()).collect()
    }

    /// The same, with where each cell leads.
    pub fn linked_grid(&self) -> Vec<Vec<(String, Option<String>)>> {
        let line = |row: &Vec<Field>, shown: fn(&Field) -> (String, Option<String>)| {
            row.iter().filter(|field| !field.heading.is_empty()).map(shown).collect::<Vec<_>>()
        };
        let cell = |field: &Field| {
            (field.cell.shown(), if let Cell::Link(_, link) = &field.cell { Some(link.clone()) } else { None })
        };
        let headings =
            self.rows.first().map(|row| line(row, |field| (field.heading.clone(), None))).unwrap_or_default();
        let lines: Vec<_> = [headings].into_iter().chain(self.rows.iter().map(|row| line(row, cell))).collect();
        if self.turned {
            (0..lines[0].len()).map(|i| lines.iter().map(|line| line[i].clone()).collect()).collect()
        } else {
            lines
        }
    }

    /// A field that is an estimate in any row takes three columns: its name, and that with `_low` and `_high`.
    pub fn csv(&self) -> Vec<u8> {
        let rows = self.sheet.as_ref().unwrap_or(&self.rows);
        let width = |i: usize| {
            if rows.iter().any(|row| matches!(row[i].cell, Cell::Estimate(..) | Cell::Rounded(..))) { 3 } else { 1 }
        };
        let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        let line = |row: &Vec<Field>, cells: fn(&Field) -> [String; 3]| -> Vec<String> {
            row.iter().zip(&widths).flat_map(|(field, &width)| cells(field).into_iter().take(width)).collect()
        };
        let names = |field: &Field| ["", "_low", "_high"].map(|end| format!("{}{end}", field.key));
        let values = |field: &Field| match field.cell {
            Cell::Estimate(value, Interval(low, high)) | Cell::Rounded(value, Interval(low, high)) => {
                [value, low, high].map(sheets::number)
            }
            Cell::Number(value) | Cell::Exact(value) => [value, f64::NAN, f64::NAN].map(sheets::number),
            _ => [sheets::text(&field.cell.shown()), String::new(), String::new()],
        };
        let header = rows.first().map(|row| line(row, names));
        sheets::csv(header.into_iter().chain(rows.iter().map(|row| line(row, values))))
    }

    pub fn latex(&self) -> String {
        let leading = self.rows.first().map_or(0, |row| {
            row.iter().take_while(|field| matches!(field.cell, Cell::Text(_) | Cell::Link(..))).count()
        });
        latex::tabular(&self.caption, &self.grid(), if self.turned { 1 } else { leading.clamp(1, 2) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_may_have_intervals_in_some_rows_only() {
        let rows = [Cell::Number(0.5), Cell::Estimate(2.0, Interval(1.0, 3.0))].map(|cell| vec![field("x", "x", cell)]);
        assert_eq!(Table::new("", rows).csv(), b"x,x_low,x_high\n0.5,,\n2.0,1.0,3.0\n");
    }

    #[test]
    fn text_stays_text_in_every_format() {
        let row = vec![
            field("name", "a_b", Cell::Text("=1+\\input{x}, 5%".to_owned())),
            field("xi", "ξ", Cell::Estimate(0.1 + 0.2, Interval(0.25, f64::INFINITY))),
            field("unknown", "", Cell::Number(f64::NAN)),
        ];
        let table = Table::new("", [row]);
        assert_eq!(
            table.csv(),
            b"name,xi,xi_low,xi_high,unknown\n\"'=1+\\input{x}, 5%\",0.30000000000000004,0.25,inf,\n"
        );
        let lines =
            "a\\_b & $\\xi$ \\\\\n\\midrule\n=1+\\textbackslash{}input\\{x\\}, 5\\% & 0.300 [0.250, $\\infty$] \\\\\n";
        assert!(table.latex().contains(lines), "{}", table.latex());
    }
}
