//! Where a table's rows begin, and what its columns are called.
//!
//! A line that could be data is data. Where the first one could as well be a header, the table is refused.

use super::lines::{Lines, Row, is_missing, number, value};
use crate::error::{Result, input, require};
use crate::limits;

/// So many rows are looked at to find the layout.
const LOOKED_AT: usize = 100;

/// What people call the label.
pub fn is_label_name(name: &str) -> bool {
    let names = "y label labels class classes target outcome response category species type diagnosis group";
    names.split(' ').any(|usual| name.eq_ignore_ascii_case(usual))
}

/// What helps to tell a header from data.
pub struct Hints<'a> {
    pub header: Option<bool>,
    /// Names that the header is expected to have.
    pub names: &'a [String],
    /// The label's column, from 0, if it is not the last. Points to predict have none.
    pub label: Option<Option<usize>>,
}

pub struct Layout {
    /// One for each column; empty where there is no header, or the header has no name.
    pub names: Vec<String>,
    pub header: Option<u64>,
    /// The lines above the data that are neither it nor its header.
    pub titles: Vec<u64>,
    /// The first rows of data.
    pub top: Vec<Row>,
}

/// NumPy writes its header as a comment.
fn uncommented(row: &Row) -> Row {
    let mut cells = row.cells.clone();
    if let Some(rest) = row.cell(0).strip_prefix('#').filter(|rest| !rest.is_empty()) {
        cells[0] = rest.trim().to_owned();
    }
    Row { line: row.line, cells }
}

impl Layout {
    pub fn find(lines: &Lines, hints: &Hints) -> Result<Self> {
        let mut rows: Vec<Row> = lines.rows().take(LOOKED_AT).collect();
        let mut widths: Vec<usize> =
            rows.iter().filter(|row| row.has_value() && !row.is_comment()).map(Row::width).collect();
        widths.sort_unstable();
        let Some(&usual) = widths.get(widths.len() / 2) else {
            let first = rows
                .first()
                .map(|row| format!(" (line {} is `{}`)", row.line, lines.quote(row.line)))
                .unwrap_or_default();
            return Err(input!(
                "found no rows of numbers{first}; give a row a point, or say what parts its cells with --set data.delimiter=…"
            ));
        };
        let width = lines.declared.as_ref().map_or(usual, |(names, _)| names.len());
        require!(width <= limits::COLUMNS, "has {width} columns, and the limit is {} features", limits::FEATURES);
        if let Some((names, _)) = &lines.declared {
            return Ok(Self { names: names.clone(), header: None, titles: Vec::new(), top: rows });
        }

        // A title starts with words, and is of another width than the data or has no cell that the data has.
        let is_title = |(i, row): (usize, &Row)| {
            let recurs = |column| {
                !row.cell(column).is_empty()
                    && rows[i + 1..]
                        .iter()
                        .any(|below| below.has_value() && below.cell(column).eq_ignore_ascii_case(row.cell(column)))
            };
            let missing = row.cells[..row.width()].iter().filter(|cell| is_missing(cell)).count();
            match (row.width() == width, row.has_value()) {
                _ if row.is_comment() && !rows[i + 1..].last().is_some_and(Row::is_comment) => true,
                (true, valued) => !valued && missing < 2 && !(0..width).any(recurs),
                (false, valued) => {
                    !valued
                        || row.cell(0).starts_with(char::is_alphabetic)
                            && !is_missing(row.cell(0))
                            && value(row.cell(0)).is_none()
                }
            }
        };
        let start = rows.iter().enumerate().position(|row| !is_title(row)).unwrap_or(0);
        let mut top = rows.split_off(start);
        let as_header = |row: &Row| {
            let mut row = uncommented(row);
            if row.cell(0) == "#" && row.width() > width {
                row.cells.remove(0);
            }
            // R's write.table leaves the row names' column out of the header.
            if row.width() + 1 == width && top.iter().zip(1..).all(|(below, count)| below.cell(0) == count.to_string())
            {
                row.cells.insert(0, String::new());
            }
            (row.width() == width).then_some(row)
        };
        let mut header = rows.iter().rev().find_map(as_header).filter(|header| {
            !header.has_value() || !rows.iter().any(|row| row.line == header.line && row.is_comment())
        });
        match (&header, hints.header) {
            (Some(words), Some(false)) => {
                return Err(input!(
                    "line {}: `{}` is not a row of numbers, and data.header is false",
                    words.line,
                    lines.quote(words.line)
                ));
            }
            (None, stated) if stated.map_or_else(|| Self::starts_with_header(lines, &top, hints), Ok)? => {
                header = Some(top.remove(0))
            }
            _ => (),
        }
        if let (None, None, Some(short)) = (&header, hints.header, rows.last()) {
            require!(
                short.width() + 1 != width || width < 3 || short.is_comment(),
                "line {} has {width} cells, but the header above it has {}; name every column, or say --set data.header=false",
                top[0].line,
                short.width()
            );
        }
        require!(!top.is_empty(), "found no rows of numbers under its header");
        let names =
            (0..width).map(|column| header.as_ref().map_or("", |header| header.cell(column)).to_owned()).collect();
        let header = header.map(|header| header.line);
        Ok(Self {
            names,
            header,
            titles: rows.iter().map(|row| row.line).filter(|&line| Some(line) != header).collect(),
            top,
        })
    }

    /// Whether a first row that has numbers in it is a header all the same.
    fn starts_with_header(lines: &Lines, top: &[Row], hints: &Hints) -> Result<bool> {
        let (first, below) = (&top[0], &top[1..]);
        let (cells, unnamed_index) = (&first.cells[..first.width()], first.cell(0).is_empty());
        let is_word = |cell: &str| cell.starts_with(char::is_alphabetic) && value(cell).is_none() && !is_missing(cell);
        let named = |name: &String| cells.iter().any(|cell| cell.eq_ignore_ascii_case(name));
        if below.is_empty() || !hints.names.is_empty() && hints.names.iter().all(named) {
            return Ok(!below.is_empty());
        }
        // pandas heads unnamed columns 0, 1, 2, …, and starts again at 0 for each frame that was joined on.
        let counts: Vec<usize> =
            cells[usize::from(unnamed_index)..].iter().map_while(|cell| cell.parse().ok()).collect();
        let counted =
            counts.starts_with(&[0, 1]) && counts.windows(2).all(|pair| pair[1] == 0 || pair[1] == pair[0] + 1);
        let counted = counted
            && counts.len() + usize::from(unnamed_index) + 1 >= cells.len()
            && (cells.len() >= 3 || hints.label.is_none());
        let over_numbers =
            |column: usize| is_word(first.cell(column)) && below.iter().all(|row| value(row.cell(column)).is_some());
        let label = hints.label.map(|column| column.unwrap_or(cells.len() - 1));
        let same = |a: &str, b: &str| a.eq_ignore_ascii_case(b) || number(a).is_some_and(|a| Some(a) == number(b));
        let labels = |column| {
            lines
                .rows()
                .take(limits::ROWS)
                .filter(|row| row.line > first.line)
                .map(move |row| row.cell(column).to_owned())
        };
        let lone = label.filter(|&column| !labels(column).any(|other| same(&other, first.cell(column))));
        let worded = (0..cells.len()).any(|column| Some(column) != label && over_numbers(column));
        if counted && (unnamed_index || lone.is_some())
            || lone.is_some_and(|column| is_label_name(first.cell(column)) || worded && is_word(first.cell(column)))
        {
            return Ok(true);
        }
        let fractions =
            below.iter().any(|row| (0..2).any(|column| number(row.cell(column)).is_some_and(|x| x.fract() != 0.0)));
        let extra_class = lone.is_some_and(|column| {
            let numbers = (0..cells.len()).all(|other| other == column || value(first.cell(other)).is_some());
            let others: std::collections::HashSet<_> =
                below.iter().map(|row| row.cell(column).to_lowercase()).collect();
            numbers
                && (2..=limits::CLASSES).contains(&others.len())
                && labels(column).any(|other| !same(&other, below[0].cell(column)))
        });
        require!(
            !(counted && fractions || extra_class),
            "line {}: `{}` may be a header or a point; say which with --set data.header=true or false",
            first.line,
            lines.quote(first.line)
        );
        Ok(false)
    }

    /// A column by its name, or else by its number from 1. `setting` is what asked for it.
    pub fn column(&self, setting: &str, wanted: &str) -> Result<usize> {
        let found = self.names.iter().position(|name| name == wanted);
        let found =
            found.or_else(|| self.names.iter().position(|name| name.to_lowercase() == wanted.trim().to_lowercase()));
        let numbered = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.names.len());
        found.or_else(numbered).ok_or_else(|| {
            let header = if self.names.concat().is_empty() {
                "there is no header".to_owned()
            } else {
                format!("the header has: {}", self.names.join(", "))
            };
            input!("{setting} = \"{wanted}\" names no column, nor numbers one from 1 to {}; {header}", self.names.len())
        })
    }

    /// Whether a column is the index that pandas or R wrote, or has nothing in it.
    pub fn is_index(&self, column: usize) -> bool {
        let name = &self.names[column];
        let empty = self.top.iter().all(|row| row.cell(column).is_empty());
        name.starts_with("Unnamed: ") || name.is_empty() && (empty || column == 0 && self.header.is_some())
    }
}
