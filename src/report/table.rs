//! A table, as text for people, as CSV, as JSON and as LaTeX.

use moonbayes_core::stats::{Estimate, Interval};
use serde_json::{Value, json};

use super::latex;
use crate::store::csv_files;
use crate::text::{number, with_error, without_rounding_noise, yes_or_no};

#[derive(Clone)]
pub enum Cell {
    Text(String),
    /// Text, and the file beside the page that it leads to.
    Link(String, String),
    /// Text, and what JSON has in its place.
    TextWithJson(String, Value),
    Count(usize),
    Number(f64),
    /// A mass with no sampling error, shown to four decimals.
    Exact(f64),
    /// An estimate, shown with its 95% interval.
    Estimated(Estimate),
    /// An estimate with its interval, to two decimals however large or small it is, unless its interval needs more.
    Rounded(Estimate),
    /// An estimate whose interval is in the CSV and JSON files, but is not displayed.
    Brief(Estimate),
    /// A mass or a divergence, with its interval. Only the CSV and JSON files have what is too small to tell from 0.
    Mass(Estimate),
    /// A share, displayed to three decimals. Its interval is only in the CSV and JSON files.
    Share(Estimate),
    /// An estimate, shown with its standard error.
    WithError(Estimate),
}

impl Cell {
    /// Yes, no, or empty if it is not known.
    pub fn flag(holds: Option<bool>) -> Self {
        Self::TextWithJson(holds.map(yes_or_no).unwrap_or_default(), json!(holds))
    }

    pub fn list(items: Vec<String>) -> Self {
        Self::TextWithJson(items.join(" "), json!(items))
    }

    pub fn shown(&self) -> String {
        match self {
            Self::Text(text) | Self::Link(text, _) | Self::TextWithJson(text, _) => text.clone(),
            Self::Count(count) => count.to_string(),
            Self::Exact(value) if *value >= 0.01 => format!("{value:.4}"),
            Self::Share(Estimate { value, .. }) if !value.is_nan() => format!("{value:.3}"),
            Self::Number(value)
            | Self::Exact(value)
            | Self::Brief(Estimate { value, .. })
            | Self::Share(Estimate { value, .. }) => number(*value),
            Self::Rounded(Estimate { value, interval: Interval(low, high), .. })
                if !(value.is_nan() || low < high && high - low < 0.01) =>
            {
                let interval = if low.is_nan() { String::new() } else { format!(" [{low:.2}, {high:.2}]") };
                format!("{value:.2}{interval}").replace("-0.00", "0.00")
            }
            Self::Mass(estimate) => {
                let [value, low, high] = [estimate.value, estimate.low(), estimate.high()].map(without_rounding_noise);
                Estimate::new(value, Interval(low, high)).to_string()
            }
            Self::Estimated(estimate) | Self::Rounded(estimate) => estimate.to_string(),
            Self::WithError(estimate) if estimate.error() == 0.0 => number(estimate.value),
            Self::WithError(estimate) => with_error(estimate.value, estimate.error()),
        }
    }

    /// The cell's number, with any interval. Text is undefined.
    pub fn estimate(&self) -> Estimate {
        match *self {
            Self::Estimated(estimate)
            | Self::Mass(estimate)
            | Self::Rounded(estimate)
            | Self::Brief(estimate)
            | Self::Share(estimate)
            | Self::WithError(estimate) => estimate,
            Self::Number(value) | Self::Exact(value) => Estimate::without_interval(value),
            Self::Count(count) => Estimate::without_interval(count as f64),
            Self::Text(_) | Self::Link(..) | Self::TextWithJson(..) => Estimate::UNDEFINED,
        }
    }

    pub fn json(&self) -> Value {
        match self {
            Self::Text(text) | Self::Link(text, _) => json!(text),
            Self::TextWithJson(_, value) => value.clone(),
            Self::Count(count) => json!(count),
            Self::Number(value) | Self::Exact(value) => json!(value),
            Self::Estimated(estimate)
            | Self::Rounded(estimate)
            | Self::Brief(estimate)
            | Self::Share(estimate)
            | Self::Mass(estimate)
            | Self::WithError(estimate) => {
                json!(estimate)
            }
        }
    }

    /// What follows its key in each of its columns in a CSV file.
    fn endings(&self) -> &'static [&'static str] {
        match self {
            Self::Estimated(_) | Self::Mass(_) | Self::Rounded(_) | Self::Brief(_) | Self::Share(_) => {
                &["", "_low", "_high"]
            }
            Self::WithError(_) => &["", "_se"],
            _ => &[""],
        }
    }

    fn in_csv(&self, ending: &str) -> String {
        let estimate = self.estimate();
        match ending {
            "" if self.is_text() || matches!(self, Self::Count(_)) => csv_files::text(&self.shown()),
            "" => csv_files::number(estimate.value),
            "_low" => csv_files::number(estimate.low()),
            "_high" => csv_files::number(estimate.high()),
            _ => csv_files::number(estimate.error()),
        }
    }

    fn is_text(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Link(..) | Self::TextWithJson(..))
    }
}

/// A cell under its key in CSV and JSON, and its heading for people and LaTeX. With no heading it is not shown.
#[derive(Clone)]
pub struct Field {
    pub key: String,
    heading: String,
    pub cell: Cell,
}

pub fn field(key: impl Into<String>, heading: impl Into<String>, cell: Cell) -> Field {
    Field { key: key.into(), heading: heading.into(), cell }
}

pub fn json_object(fields: &[Field]) -> Value {
    fields.iter().map(|field| (field.key.clone(), field.cell.json())).collect()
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
    csv_rows: Option<Vec<Vec<Field>>>,
    /// What the LaTeX has, if not all that is shown.
    compact: Option<Box<Self>>,
    transposed: bool,
}

impl Table {
    pub(super) fn new(caption: impl Into<String>, rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        let rows = rows.into_iter().collect();
        Self { file: "table", caption: caption.into(), rows, csv_rows: None, compact: None, transposed: false }
    }

    pub(super) fn saved_as(self, file: &'static str) -> Self {
        Self { file, ..self }
    }

    /// Shown with a column for each row, which suits few rows of many fields. The CSV is not transposed.
    pub(super) fn transposed(self) -> Self {
        Self { transposed: true, ..self }
    }

    /// Gives the CSV other rows than those that are shown.
    pub(super) fn with_csv(self, rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        Self { csv_rows: Some(rows.into_iter().collect()), ..self }
    }

    /// Gives the LaTeX these rows, less any column that is empty in all of them.
    pub(super) fn with_latex_rows(self, rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        let mut compact = Self::new(&self.caption, rows);
        let is_empty = |field: &Field| ["", "–"].contains(&&*field.cell.shown());
        for column in (0..compact.rows.first().map_or(0, Vec::len)).rev() {
            if compact.rows.iter().all(|row| is_empty(&row[column])) {
                compact.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        Self { compact: (!compact.rows.is_empty()).then(|| compact.into()), ..self }
    }

    /// The lines of text that people see, the first being the headings.
    pub fn grid(&self) -> Vec<Vec<String>> {
        self.linked_grid().into_iter().map(|line| line.into_iter().map(|(text, _)| text).collect()).collect()
    }

    /// Like [`Self::grid`], with each cell's link if it has one.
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
        if self.transposed {
            (0..lines[0].len()).map(|i| lines.iter().map(|line| line[i].clone()).collect()).collect()
        } else {
            lines
        }
    }

    /// A field that is an estimate in any row takes more columns, for its interval or its error.
    pub fn csv(&self) -> Vec<u8> {
        let rows = self.csv_rows.as_ref().unwrap_or(&self.rows);
        let field_columns = |index: usize| {
            let endings = rows.iter().map(|row| row[index].cell.endings()).max_by_key(|endings| endings.len());
            endings.unwrap_or_default().iter().map(move |&ending| (index, ending))
        };
        let columns: Vec<(usize, &str)> = (0..rows.first().map_or(0, Vec::len)).flat_map(field_columns).collect();
        let header =
            |row: &Vec<Field>| columns.iter().map(|&(index, ending)| row[index].key.clone() + ending).collect();
        let line = |row: &Vec<Field>| columns.iter().map(|&(index, ending)| row[index].cell.in_csv(ending)).collect();
        csv_files::csv(rows.first().map(header).into_iter().chain(rows.iter().map(line)))
    }

    pub fn latex(&self) -> String {
        if let Some(compact) = &self.compact {
            return compact.latex();
        }
        let leading = self.rows.first().map_or(0, |row| row.iter().take_while(|field| field.cell.is_text()).count());
        latex::tabular(&self.caption, &self.grid(), if self.transposed { 1 } else { leading.clamp(1, 2) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_may_have_intervals_in_some_rows_only() {
        let rows = [Cell::Number(0.5), Cell::Estimated(Estimate::new(2.0, Interval(1.0, 3.0)))]
            .map(|cell| vec![field("x", "x", cell)]);
        assert_eq!(Table::new("", rows).csv(), b"x,x_low,x_high\n0.5,,\n2.0,1.0,3.0\n");
    }

    #[test]
    fn text_stays_text_in_every_format() {
        let row = vec![
            field("name", "a_b", Cell::Text("=1+\\input{x}, 5%".to_owned())),
            field("xi", "ξ", Cell::Estimated(Estimate::new(0.1 + 0.2, Interval(0.25, f64::INFINITY)))),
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
