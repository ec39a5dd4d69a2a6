//! A table, as text for people, as CSV and as LaTeX.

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
}

impl Cell {
    fn shown(&self) -> String {
        match self {
            Self::Text(text) | Self::Link(text, _) => text.clone(),
            Self::Count(count) => count.to_string(),
            Self::Estimate(value, interval) if !interval.0.is_nan() => format!("{} {interval}", number(*value)),
            Self::Exact(value) if *value >= 0.01 => format!("{value:.4}"),
            Self::Number(value) | Self::Exact(value) | Self::Estimate(value, _) => number(*value),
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
    /// The name of its CSV and LaTeX files, if it has any.
    pub file: Option<&'static str>,
    pub caption: String,
    /// All have the same fields.
    rows: Vec<Vec<Field>>,
    turned: bool,
}

impl Table {
    pub(super) fn new(caption: impl Into<String>, rows: impl IntoIterator<Item = Vec<Field>>) -> Self {
        Self { file: None, caption: caption.into(), rows: rows.into_iter().collect(), turned: false }
    }

    pub(super) fn saved_as(self, file: &'static str) -> Self {
        Self { file: Some(file), ..self }
    }

    /// Shown with a column for each row, which suits few rows of many fields. The CSV is not turned.
    pub(super) fn turned(self) -> Self {
        Self { turned: true, ..self }
    }

    /// The lines of text that people see, the first being the headings.
    pub fn grid(&self) -> Vec<Vec<String>> {
        let line = |row: &Vec<Field>, text: fn(&Field) -> String| {
            row.iter().filter(|field| !field.heading.is_empty()).map(text).collect::<Vec<_>>()
        };
        let headings = self.rows.first().map(|row| line(row, |field| field.heading.clone())).unwrap_or_default();
        let lines: Vec<_> =
            [headings].into_iter().chain(self.rows.iter().map(|row| line(row, |field| field.cell.shown()))).collect();
        if self.turned {
            (0..lines[0].len()).map(|i| lines.iter().map(|line| line[i].clone()).collect()).collect()
        } else {
            lines
        }
    }

    /// An estimate takes three columns: its name, and that with `_low` and `_high`.
    pub fn csv(&self) -> Vec<u8> {
        let names = |field: &Field| match field.cell {
            Cell::Estimate(..) => ["", "_low", "_high"].map(|end| format!("{}{end}", field.key)).to_vec(),
            _ => vec![field.key.clone()],
        };
        let values = |field: &Field| match field.cell {
            Cell::Estimate(value, Interval(low, high)) => [value, low, high].map(sheets::number).to_vec(),
            Cell::Number(value) | Cell::Exact(value) => vec![sheets::number(value)],
            _ => vec![sheets::text(&field.cell.shown())],
        };
        let header = self.rows.first().map(|row| row.iter().flat_map(names).collect());
        sheets::csv(header.into_iter().chain(self.rows.iter().map(|row| row.iter().flat_map(values).collect())))
    }

    /// A `tabular` that needs no package.
    pub fn latex(&self) -> String {
        let grid = self.grid();
        let line =
            |cells: &Vec<String>| cells.iter().map(|cell| escaped(cell)).collect::<Vec<_>>().join(" & ") + " \\\\\n";
        let (columns, body) = ("l".repeat(grid[0].len()), grid[1..].iter().map(line).collect::<String>());
        format!(
            "% {}\n\\begin{{tabular}}{{{columns}}}\n\\hline\n{}\\hline\n{body}\\hline\n\\end{{tabular}}\n",
            self.caption,
            line(&grid[0])
        )
    }
}

fn escaped(text: &str) -> String {
    let letter = |(at, letter): (usize, char)| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
        '<' | '>' | '|' => format!("${letter}$"),
        // After a row's \\ these would be read as its options.
        '[' | '*' if at == 0 => format!("{{{letter}}}"),
        '^' | '~' => format!("\\{letter}{{}}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '–' => "--".to_owned(),
        _ => match SYMBOLS.iter().find(|symbol| symbol.0 == letter) {
            Some((_, name)) => format!("$\\{name}$"),
            None => letter.to_string(),
        },
    };
    text.char_indices().map(letter).collect()
}

const SYMBOLS: [(char, &str); 9] = [
    ('α', "alpha"),
    ('β', "beta"),
    ('γ', "gamma"),
    ('ε', "epsilon"),
    ('λ', "lambda"),
    ('ξ', "xi"),
    ('Σ', "Sigma"),
    ('∞', "infty"),
    ('±', "pm"),
];

#[cfg(test)]
mod tests {
    use super::*;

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
            "a\\_b & $\\xi$ \\\\\n\\hline\n=1+\\textbackslash{}input\\{x\\}, 5\\% & 0.300 [0.250, $\\infty$] \\\\\n";
        assert!(table.latex().contains(lines), "{}", table.latex());
    }
}
