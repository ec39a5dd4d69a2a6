//! A file's text as rows of cells. Nothing here knows what a row or a column is for.

use std::ops::RangeInclusive;

use super::numbers::{QUOTES, number, value};

/// The usual delimiters, in increasing order of preference. The comma is least preferred, since it may be a decimal
/// mark.
pub const DELIMITERS: [u8; 5] = [b',', b' ', b'|', b'\t', b';'];
/// The number of rows that are looked at to find the layout.
pub const SAMPLE_ROWS: usize = 100;

/// A row that is not empty, with its line in the file.
#[derive(Clone)]
pub struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    /// Whether a cell runs over several lines because its closing quote is missing.
    pub unclosed: bool,
}

impl Row {
    /// The number of cells, not counting empty ones at the end.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn starts_with_hash(&self) -> bool {
        self.cell(0).starts_with('#')
    }

    pub fn has_value(&self) -> bool {
        self.cells.iter().any(|cell| value(cell).is_some())
    }
}

/// Takes off the quotes around a cell, and the apostrophe with which a spreadsheet keeps a formula or number as text.
fn unquoted(cell: &str) -> String {
    let cell = cell.trim();
    let paired = QUOTES.iter().find_map(|&quote| cell.strip_prefix(quote)?.strip_suffix(quote));
    let marked =
        || cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@']) || number(rest).is_some());
    paired.or_else(marked).map_or_else(|| cell.to_owned(), |inner| inner.trim().replace("\"\"", "\""))
}

/// What the header of an ARFF or KEEL file says.
pub struct Declared {
    pub names: Vec<String>,
    pub label: Option<String>,
}

/// Reads an ARFF or KEEL header. It blanks the header and the comments, so that every other line keeps its number.
fn take_declarations(text: &mut String) -> Option<Declared> {
    let is_declaration = |line: &&str| line.is_empty() || line.starts_with(['@', '%']);
    let head: Vec<&str> = text.lines().map(str::trim).take_while(is_declaration).collect();
    head.iter().find(|line| line.eq_ignore_ascii_case("@data"))?;
    let named = |keyword: &str, line: &str| {
        let (word, rest) = line.split_once(char::is_whitespace)?;
        let name = match rest.trim().strip_prefix(QUOTES) {
            Some(quoted) => quoted.split(QUOTES).next(),
            None => rest.trim().split([' ', '\t', '{']).next(),
        };
        if word.to_ascii_lowercase().starts_with(keyword) { name.map(str::to_owned) } else { None }
    };
    let names = head.iter().filter_map(|line| named("@attribute", line)).collect();
    let label = head.iter().find_map(|line| named("@output", line));
    let kept = |(i, line)| if i < head.len() || str::trim_start(line).starts_with('%') { "" } else { line };
    *text = text.lines().enumerate().map(kept).collect::<Vec<_>>().join("\n");
    Some(Declared { names, label })
}

pub struct Cells {
    text: String,
    delimiter: u8,
    pub declared: Option<Declared>,
}

impl Cells {
    /// Splits the text at the likeliest of the `delimiters`, or of the usual ones if none are given.
    pub fn new(text: &str, delimiters: &[u8]) -> Self {
        let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
        let declared = take_declarations(&mut text);
        let lines = text.split_inclusive('\n').filter(|line| !line.trim().is_empty());
        let head: String = lines.take(1000).collect();
        let fit = |delimiter: &u8| Self::cut(head.clone(), *delimiter).fit();
        let delimiter = match if delimiters.is_empty() { &DELIMITERS } else { delimiters } {
            [only] => *only,
            several => several.iter().copied().max_by_key(fit).filter(|best| fit(best) > 0).unwrap_or(b','),
        };
        Self { declared, ..Self::cut(text, delimiter) }
    }

    /// A space as the delimiter stands for any run of spaces and tabs.
    fn cut(text: String, delimiter: u8) -> Self {
        Self { text: if delimiter == b' ' { text.replace('\t', " ") } else { text }, delimiter, declared: None }
    }

    /// Scores the delimiter: 2 if half of the first rows have several cells including a value, 1 if a quarter do, and
    /// otherwise 0.
    fn fit(&self) -> usize {
        let is_cut_wrongly = |cell: &String| match self.delimiter {
            b' ' => cell.ends_with(',') || cell.contains(',') && number(cell).is_none(),
            b'\t' => cell.contains(' ') && cell.split_whitespace().all(|part| number(part).is_some()),
            _ => false,
        };
        let is_clean = |row: &&Row| row.cells.len() >= 2 && row.has_value() && !row.cells.iter().any(is_cut_wrongly);
        let sample = self.sample();
        (sample.iter().filter(is_clean).count() * 4 / sample.len().max(1)).min(2)
    }

    /// The rows that show the layout. Any comments at the top are left out.
    pub fn sample(&self) -> Vec<Row> {
        let comments = self.rows().take(SAMPLE_ROWS).position(|row| !row.starts_with_hash()).unwrap_or(0);
        self.rows().skip(comments).take(SAMPLE_ROWS).collect()
    }

    /// A line that starts with `#` is a comment, unless it has a full row of cells: one of these `widths`.
    pub fn is_comment(&self, row: &Row, widths: RangeInclusive<usize>) -> bool {
        let is_prose = self.delimiter == b' ' && row.cell(0) == "#" || row.width() == 1 && *widths.start() > 1;
        row.starts_with_hash() && (is_prose || row.cells.len() < *widths.start() || row.width() > *widths.end())
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let mut builder = csv::ReaderBuilder::new();
        let reader =
            builder.has_headers(false).flexible(true).delimiter(self.delimiter).from_reader(self.text.as_bytes());
        // The reader fails only on bytes that are not text and on ragged rows, and neither can reach it.
        reader.into_records().flatten().filter_map(move |record| {
            let position = record.position()?;
            // A record's position is where the last one ended, before any blank lines.
            let rest = self.text.get(position.byte() as usize..).unwrap_or_default();
            let line = position.line() + rest.bytes().take_while(|&byte| byte == b'\n').count() as u64;
            let cells = record.iter().filter(|cell| self.delimiter != b' ' || !cell.is_empty());
            let cells: Vec<_> = cells.map(unquoted).collect();
            let unclosed = record.iter().map(str::trim_end).any(|cell| self.is_unclosed(cell, rest, cells.len()));
            cells.iter().any(|cell| !cell.is_empty()).then_some(Row { line, cells, unclosed })
        })
    }

    /// The CSV reader lets a quote run on to the next quote, or to the end of the file. A cell of several lines must
    /// therefore stand between quotes in the `rest` of the text, and none of its lines may look like a row of `width`
    /// cells.
    fn is_unclosed(&self, cell: &str, rest: &str, width: usize) -> bool {
        let is_row = |line: &str| {
            let parts = || line.split(char::from(self.delimiter));
            parts().count() >= width.max(2) && parts().any(|part| value(part).is_some())
        };
        let after =
            || rest.split_once(&format!("\"{}", cell.replace('"', "\"\""))).map(|(_, after)| after.trim_start());
        cell.contains('\n')
            && (cell.lines().skip(1).any(is_row) || !after().is_some_and(|after| after.starts_with('"')))
    }

    /// A line's number and its start, for messages.
    pub fn quote(&self, line: u64) -> String {
        let text = self.text.lines().nth(line as usize - 1).unwrap_or_default().trim();
        let start: String = text.chars().take(60).collect();
        format!("line {line} (`{start}{}`)", if start.len() < text.len() { "…" } else { "" })
    }
}
