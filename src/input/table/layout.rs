//! Where a table's rows begin, and what its columns are called.
//!
//! A line that could be data is data. Where the first one could as well be a header, the table is refused.

use super::classes::are_measurements;
use super::lines::{Lines, QUOTES, Row, is_missing, number, value};
use super::names::{plain, stem};
use crate::error::{Result, input, require};
use crate::input::DataSettings;
use crate::input::settings::columns_in;
use crate::limits;

/// So many rows are looked at to find the layout.
const LOOKED_AT: usize = 100;

/// What people call the label.
pub fn is_label_name(name: &str) -> bool {
    let names = "y label labels class classes target outcome response category species type diagnosis group";
    names.split(' ').any(|usual| name.eq_ignore_ascii_case(usual))
}

/// Whether about half of a row's cells, or more, are units of measurement.
fn is_units(row: &Row) -> bool {
    let units = "- m mm cm km um nm in ft g kg mg ug lb s ms sec min h hr days yr years l ml k c f deg rad hz khz pa kpa \
        mpa bar psi mmhg mv ma kw kj kcal mol ppm db px m2 cm2 mm2 m3 cm3 usd eur count unit units";
    let is_unit = |cell: &&String| {
        units.split(' ').any(|unit| cell.eq_ignore_ascii_case(unit))
            || cell.starts_with(['(', '['])
            || cell.len() < 10 && cell.contains(['/', '%', '°', '²', '³', '^', 'µ', 'μ', '$', '€']) && !is_missing(cell)
    };
    let filled = row.cells.iter().filter(|cell| !cell.is_empty());
    2 * filled.clone().filter(is_unit).count() >= (filled.count() - 1).max(1)
}

/// What helps to tell a header from data.
pub struct Hints<'a> {
    pub header: Option<bool>,
    /// Names that the header is expected to have.
    pub names: &'a [String],
    /// The label's column, from 0, if it is not the last. Points to predict have none.
    pub label: Option<Option<usize>>,
}

impl Hints<'_> {
    /// Points to predict at are read with no settings of their own.
    fn advice(&self, with_settings: &'static str, without: &'static str) -> &'static str {
        if self.label.is_some() { with_settings } else { without }
    }

    /// How many of the expected names these cells have.
    fn hits(&self, cells: &[String]) -> usize {
        let cells: Vec<String> = cells.iter().map(|cell| plain(stem(cell))).collect();
        self.names.iter().map(|name| plain(stem(name))).filter(|name| !name.is_empty() && cells.contains(name)).count()
    }
}

pub struct Layout {
    /// One for each column; empty where there is no header, or the header has no name.
    pub names: Vec<String>,
    pub header: Option<u64>,
    /// The lines above the data that are neither it nor its header.
    pub titles: Vec<u64>,
    /// The first rows of data.
    pub top: Vec<Row>,
    /// The cells that every row must have. The header may name more.
    pub usual: usize,
    /// The columns from this one on are empty throughout.
    filled: usize,
    pub declared_label: Option<String>,
}

/// NumPy writes its header as a comment.
fn uncommented(row: &Row) -> Row {
    let mut cells = row.cells.clone();
    if let Some(rest) = row.cell(0).strip_prefix('#').filter(|rest| !rest.is_empty()) {
        cells[0] = rest.trim().to_owned();
    }
    Row { cells, ..*row }
}

impl Layout {
    pub fn of_training(lines: &Lines, settings: &DataSettings) -> Result<Self> {
        let wanted = settings.label.as_ref();
        let numbered = wanted.and_then(|label| label.parse::<usize>().ok()?.checked_sub(1));
        let names: Vec<String> = wanted
            .into_iter()
            .flat_map(|label| columns_in(label))
            .filter(|name| value(name).is_none())
            .map(str::to_owned)
            .collect();
        Self::find(lines, &Hints { header: settings.header, names: &names, label: Some(numbered) })
    }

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
            let advice = hints
                .advice("or say what parts its cells with --set data.delimiter=…", "with commas between its cells");
            return Err(input!("found no rows of numbers{first}; give a row a point, {advice}"));
        };
        let width = lines.declared.as_ref().map_or(usual, |(names, _)| names.len());
        require!(width <= limits::COLUMNS, "has {width} columns, and the limit is {} features", limits::FEATURES);
        if let Some((names, declared_label)) = lines.declared.clone() {
            return Ok(Self {
                names,
                header: None,
                titles: Vec::new(),
                top: rows,
                usual: width,
                filled: width,
                declared_label,
            });
        }

        // A title starts with words, and is of another width than the data or has no cell that the data has.
        let last = rows.iter().rfind(|row| row.has_value() && !row.is_comment());
        let like_last = |row: &Row| {
            let same =
                |last: &Row| (0..last.width()).all(|i| value(last.cell(i)).is_none() || value(row.cell(i)).is_some());
            row.cells.len() >= width && last.is_some_and(|last| row.cells.len() == last.cells.len() && same(last))
        };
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
                            && !like_last(row)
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
        // A header may end with columns that the rows leave empty, or leave off.
        let as_wider = |row: &Row| {
            let reached = top.iter().any(|below| below.cells.len() >= row.width());
            let likely = reached && !row.has_value() || hints.label.is_none() && lines.delimiter != b' ';
            let named = || hints.hits(&row.cells[..width]) >= hints.names.len().max(1);
            (row.width() > width && !row.is_comment() && (likely || named())).then(|| row.clone())
        };
        let candidates = rows.iter().filter_map(|row| {
            as_header(row).or_else(|| as_wider(row)).filter(|header| !header.has_value() || !row.is_comment())
        });
        let mut header = Self::likeliest_header(lines, &rows, candidates.collect(), hints)?;
        // Words under the header are a row at fault, unless they are units or too few for a row. Nothing tells what
        // was passed over among points to predict at, so there empty cells count too.
        let size = |row: &Row| if hints.label.is_some() { row.width() } else { row.cells.len() };
        let is_row = |row: &Row| size(row) >= width && !row.is_comment() && !is_units(row);
        if let Some(first) =
            rows.iter().position(|row| header.as_ref().is_some_and(|h| h.line < row.line) && is_row(row))
        {
            top.splice(..0, rows.split_off(first));
        }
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
                "line {} has {width} cells, but the header above it has {}; name every column{}",
                top[0].line,
                short.width(),
                hints.advice(", or say --set data.header=false", "")
            );
        }
        require!(!top.is_empty(), "found no rows of numbers under its header");
        let named = header.as_ref().map_or(0, Row::width).max(width);
        require!(named <= limits::COLUMNS, "has {named} columns, and the limit is {} features", limits::FEATURES);
        let names = (0..named).map(|column| header.as_ref().map_or("", |row| row.cell(column)).to_owned()).collect();
        let header = header.map(|header| header.line);
        let data = lines.rows().filter(|row| row.line >= top[0].line && !row.is_comment());
        let filled = if named > width { data.map(|row| row.width()).max().unwrap_or(width) } else { width };
        let titles = rows.iter().map(|row| row.line).filter(|&line| Some(line) != header).collect();
        Ok(Self { names, header, titles, top, usual: width, filled, declared_label: None })
    }

    /// Of the `rows` above the data, a title or a row of units may have as many cells as the header.
    fn likeliest_header(lines: &Lines, rows: &[Row], mut candidates: Vec<Row>, hints: &Hints) -> Result<Option<Row>> {
        let (lowest, cells) = candidates.last().map_or((0, 0), |row| (row.line, row.cells.len()));
        let score = |row: &Row| {
            let set_apart =
                rows.iter().all(|other| other.line != row.line + 1) || lines.line(row.line).starts_with('#');
            let is_title = set_apart
                || row.has_value()
                || row.width() > cells
                || row.cell(0).split(' ').count() > 2
                || (1..row.width()).any(|column| row.cell(column).is_empty());
            4 * hints.hits(&row.cells) as isize + isize::from(row.cells.iter().any(|cell| is_label_name(cell)))
                - isize::from(is_units(row))
                - isize::from(is_title && row.line < lowest)
        };
        candidates.sort_by_cached_key(score);
        if let [.., upper, lower] = &candidates[..] {
            require!(
                score(upper) < score(lower),
                "line {} (`{}`) and line {} (`{}`) could each be the header; remove the one that is not",
                upper.line,
                lines.quote(upper.line),
                lower.line,
                lines.quote(lower.line)
            );
        }
        Ok(candidates.pop())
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
                && !(number(first.cell(column)).is_some() && are_measurements(others.iter()))
                && (2..=limits::CLASSES).contains(&others.len())
                && labels(column).any(|other| !same(&other, below[0].cell(column)))
        });
        require!(
            !(counted && fractions || extra_class),
            "line {}: `{}` may be a header or a point; {}",
            first.line,
            lines.quote(first.line),
            hints.advice("say which with --set data.header=true or false", "head the columns with the run's features")
        );
        Ok(false)
    }

    /// A column by its name, or else by its number from 1. `setting` is what asked for it.
    pub fn column(&self, setting: &str, wanted: &str) -> Result<usize> {
        let found = self.names.iter().position(|name| name == wanted);
        let bare = |name: &str| name.trim().trim_matches(QUOTES).trim().to_lowercase();
        let found = found.or_else(|| self.names.iter().position(|name| bare(name) == bare(wanted)));
        let numbered =
            || bare(wanted).parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.names.len());
        found.or_else(numbered).ok_or_else(|| {
            let header = if self.names.concat().is_empty() {
                "there is no header".to_owned()
            } else {
                format!("the header has: {}", self.names.join(", "))
            };
            input!("{setting} = \"{wanted}\" names no column, nor numbers one from 1 to {}; {header}", self.names.len())
        })
    }

    /// A column's name, or else its number from 1.
    pub fn called(&self, column: usize) -> String {
        Some(self.names[column].clone()).filter(|name| !name.is_empty()).unwrap_or((column + 1).to_string())
    }

    /// The names of these columns as features.
    pub fn features(&self, columns: &[usize]) -> Vec<String> {
        let name = |(&column, i): (&usize, usize)| {
            Some(self.names[column].clone()).filter(|name| !name.is_empty()).unwrap_or(format!("x{i}"))
        };
        columns.iter().zip(1..).map(name).collect()
    }

    pub fn is_text(&self, column: usize) -> bool {
        self.top.iter().all(|row| value(row.cell(column)).is_none())
    }

    /// Whether a column is the index that pandas or R wrote, or has nothing in it.
    pub fn is_index(&self, column: usize) -> bool {
        let name = &self.names[column];
        let empty = self.top.iter().all(|row| row.cell(column).is_empty());
        column >= self.filled
            || name.starts_with("Unnamed: ")
            || name.is_empty() && (empty || column == 0 && self.header.is_some())
    }
}
