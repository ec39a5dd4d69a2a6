//! Cells as numbers, with either decimal mark and with or without thousands marks.

use moonbayes_core::error::{Result, input};

pub const QUOTES: [char; 2] = ['"', '\''];
/// What spreadsheets, R and pandas write for a missing value.
const MISSING: [&str; 11] = ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-", "."];
/// The marks that may stand for decimals or for thousands.
const MARKS: [(char, &str); 2] = [(',', "comma"), ('.', "point")];

pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.trim_matches(QUOTES).eq_ignore_ascii_case(word))
}

fn without_thousands(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace('−', "-").replace(',', ".").parse()).ok()
}

/// The mark that stands between a cell's groups of three digits, if it has such groups.
fn thousands_mark(cell: &str) -> Option<char> {
    let digits = cell.trim_start_matches(['-', '+', '−']);
    let mark = digits.chars().find(|c| !c.is_ascii_digit()).filter(|&c| ",.'’\u{a0}\u{202f}".contains(c))?;
    let (whole, rest) =
        digits.split_at(digits.find(|c: char| !c.is_ascii_digit() && c != mark).unwrap_or(digits.len()));
    let (first, groups) = whole.split_once(mark)?;
    let starts_well = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let ends_well = rest.is_empty() || rest.starts_with([',', '.']);
    (starts_well && ends_well && groups.split(mark).all(|group| group.len() == 3)).then_some(mark)
}

/// Parses a number. An ambiguous mark, as in `1,234`, is read as a decimal mark, since only a whole [`Column`] can
/// resolve it.
pub fn number(cell: &str) -> Option<f64> {
    without_thousands(cell).or_else(|| without_thousands(&cell.replace(thousands_mark(cell)?, "")))
}

/// A feature's value: a number, perhaps of feet or inches, or true or false.
pub fn value(cell: &str) -> Option<f64> {
    let cell = cell.trim_matches(QUOTES).trim();
    number(cell).or_else(|| cell.to_ascii_lowercase().parse::<bool>().ok().map(f64::from))
}

/// How a column uses one of the [`MARKS`].
#[derive(Clone, Default)]
struct Usage {
    for_decimals: bool,
    for_thousands: bool,
    /// The rows in which the mark could be either. `example` is the first such cell, with its line.
    ambiguous_rows: Vec<usize>,
    example: Option<(u64, String)>,
}

#[derive(Clone, Default)]
pub struct Column {
    pub values: Vec<f64>,
    marks: [Usage; 2],
}

impl Column {
    /// Adds the `value` of a cell.
    pub fn push(&mut self, value: f64, cell: &str, line: u64) {
        let cell = cell.trim_matches(QUOTES);
        for ((mark, _), usage) in MARKS.into_iter().zip(&mut self.marks).filter(|((mark, _), _)| cell.contains(*mark)) {
            if thousands_mark(cell) != Some(mark) {
                usage.for_decimals = true;
            } else if without_thousands(cell).is_none() {
                usage.for_thousands = true;
            } else {
                usage.ambiguous_rows.push(self.values.len());
                usage.example.get_or_insert_with(|| (line, cell.to_owned()));
            }
        }
        self.values.push(value);
    }

    /// Resolves every ambiguous mark: by how its own column uses that mark, or else by how the whole table does.
    pub fn settle(columns: &mut [Self]) -> Result<()> {
        let [commas, points] = [0, 1].map(|mark| columns.iter().any(|column| column.marks[mark].for_decimals));
        for (mark, is_tables_decimal) in [commas && !points, !commas].into_iter().enumerate() {
            let is_tables_thousands = columns.iter().any(|column| column.marks[mark].for_thousands);
            for Self { values, marks } in columns.iter_mut() {
                let Usage { for_decimals: false, for_thousands, ambiguous_rows, example: Some((line, cell)) } =
                    &marks[mark]
                else {
                    continue;
                };
                if *for_thousands {
                    ambiguous_rows.iter().for_each(|&row| values[row] = (1000.0 * values[row]).round());
                } else if is_tables_thousands || !is_tables_decimal {
                    return Err(input!(
                        "line {line}: the {} in `{cell}` may mark decimals or thousands; save with decimal points and no thousands marks",
                        MARKS[mark].1
                    ));
                }
            }
        }
        Ok(())
    }
}
