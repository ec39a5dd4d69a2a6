//! A file's lines as rows of cells, and cells as numbers.

use std::path::Path;

use crate::error::{Result, input};

pub const MEGABYTES: u64 = 1024;
/// The later are preferred. The comma is first, since it may be a decimal mark.
pub const DELIMITERS: [u8; 5] = [b',', b' ', b'|', b'\t', b';'];
pub const QUOTES: [char; 2] = ['"', '\''];
/// What spreadsheets, R and pandas write for a missing value.
const MISSING: [&str; 11] = ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-", "."];

pub fn in_file<T>(path: &Path, result: Result<T>) -> Result<T> {
    result.map_err(|error| input!("{}: {error}", path.display()))
}

/// A row that is not empty, with its line in the file.
#[derive(Clone)]
pub struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    /// Whether a cell runs over several lines for want of its closing quote.
    pub unclosed: bool,
}

impl Row {
    /// Its cells, not counting empty ones at its end.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// A spreadsheet's errors, such as `#DIV/0!`, `#NAME?` and `#####`, start as a comment does but stand for data.
    pub fn is_comment(&self) -> bool {
        let first = self.cell(0);
        let is_error = first.len() > 2 && first.ends_with(['!', '?', '#']) && !first.contains(' ') && self.has_value();
        first.starts_with('#') && !is_missing(first) && !is_error
    }

    pub fn has_value(&self) -> bool {
        self.cells.iter().any(|cell| value(cell).is_some())
    }
}

/// A number with either decimal mark, and perhaps a typeset minus sign.
pub fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace('−', "-").replace(',', ".").parse()).ok()
}

/// A feature's value: a number, perhaps of feet or inches, or true or false.
pub fn value(cell: &str) -> Option<f64> {
    let cell = cell.trim_matches(QUOTES).trim();
    number(cell).or_else(|| cell.to_ascii_lowercase().parse::<bool>().ok().map(f64::from))
}

pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.trim_matches(QUOTES).eq_ignore_ascii_case(word))
}

/// Takes off the quotes around a cell, and the apostrophe with which a spreadsheet keeps a formula or number as text.
fn unquoted(cell: &str) -> String {
    let cell = cell.trim();
    let paired = QUOTES.iter().find_map(|&quote| cell.strip_prefix(quote)?.strip_suffix(quote));
    let marked =
        || cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@']) || number(rest).is_some());
    paired.or_else(marked).map_or_else(|| cell.to_owned(), |inner| inner.trim().replace("\"\"", "\""))
}

/// A table's text, cut into cells.
pub struct Lines {
    text: String,
    pub delimiter: u8,
    /// The columns that an ARFF or KEEL header declares, and its label if it names one.
    pub declared: Option<(Vec<String>, Option<String>)>,
}

impl Lines {
    /// Cuts at the likeliest of the `delimiters`, or of the usual ones if there are none.
    pub fn new(text: &str, delimiters: &[u8]) -> Self {
        let mut lines = Self { text: text.replace("\r\n", "\n").replace('\r', "\n"), delimiter: b',', declared: None };
        lines.take_declarations();
        lines.delimiter = match delimiters {
            [] => lines.likeliest_delimiter(&DELIMITERS),
            [only] => *only,
            _ => lines.likeliest_delimiter(delimiters),
        };
        lines
    }

    /// Reads an ARFF header, and blanks it and the comments so that every other line keeps its number.
    fn take_declarations(&mut self) {
        let is_declaration = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with(['@', '%']);
        let head: Vec<&str> = self.text.lines().take_while(is_declaration).map(str::trim).collect();
        if !head.iter().any(|line| line.eq_ignore_ascii_case("@data")) {
            return;
        }
        let named = |keyword: &str, line: &str| {
            let (word, rest) = line.split_once(char::is_whitespace)?;
            let name = match rest.trim().strip_prefix(['\'', '"']) {
                Some(quoted) => quoted.split(['\'', '"']).next(),
                None => rest.trim().split([' ', '\t', '{']).next(),
            };
            name.filter(|_| word.to_ascii_lowercase().starts_with(keyword)).map(str::to_owned)
        };
        self.declared = Some((
            head.iter().filter_map(|line| named("@attribute", line)).collect(),
            head.iter().find_map(|line| named("@output", line)),
        ));
        let kept = self
            .text
            .lines()
            .enumerate()
            .map(|(i, line)| if i < head.len() || line.trim_start().starts_with('%') { "" } else { line });
        self.text = kept.collect::<Vec<_>>().join("\n");
    }

    /// The one under which most of the first rows have a value among several cells.
    fn likeliest_delimiter(&self, delimiters: &[u8]) -> u8 {
        let score = |&delimiter: &u8| {
            // "1, 2, 3" is not "1," and "2," between spaces, nor is "1,a b" a number and a word.
            let split_wrongly = |cell: &String| {
                delimiter == b' ' && (cell.ends_with(',') || cell.contains(',') && number(cell).is_none())
            };
            let clean = |row: &&Row| row.cells.len() >= 2 && row.has_value() && !row.cells.iter().any(split_wrongly);
            let sample: Vec<Row> = self.split(delimiter).filter(|row| !row.is_comment()).take(100).collect();
            (sample.iter().filter(clean).count() * 4 / sample.len().max(1)).min(2)
        };
        delimiters.iter().copied().max_by_key(score).filter(|best| score(best) > 0).unwrap_or(b',')
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.split(self.delimiter)
    }

    fn split(&self, delimiter: u8) -> impl Iterator<Item = Row> {
        let bytes = self.text.as_bytes();
        let reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(bytes);
        // The reader fails only on bytes that are not text and on ragged rows, and neither can reach it.
        reader.into_records().flatten().filter_map(move |record| {
            let position = record.position()?;
            // A record's position is where the last one ended, before any blank lines.
            let rest = self.text.get(position.byte() as usize..).unwrap_or_default();
            let skipped = rest.bytes().take_while(|&byte| byte == b'\n').count();
            // The reader lets a quote run to the next one or to the end, so see that the cell was written in full.
            let unclosed = record.iter().map(str::trim_end).filter(|cell| cell.contains('\n')).any(|cell| {
                let written = rest.split_once(&format!("\"{}", cell.replace('"', "\"\"")));
                !written.is_some_and(|(_, after)| after.trim_start().starts_with('"'))
            });
            let cells = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
            let cells: Vec<_> = cells.map(unquoted).collect();
            let blank = cells.iter().all(String::is_empty);
            (!blank).then_some(Row { line: position.line() + skipped as u64, cells, unclosed })
        })
    }

    pub fn line(&self, line: u64) -> &str {
        self.text.lines().nth(line as usize - 1).unwrap_or_default().trim()
    }

    /// The start of a line, for messages.
    pub fn quote(&self, line: u64) -> String {
        let mut letters = self.line(line).chars();
        letters
            .by_ref()
            .take(60)
            .chain(['…'])
            .collect::<String>()
            .trim_end_matches(|end| end == '…' && letters.clone().next().is_none())
            .to_owned()
    }
}
