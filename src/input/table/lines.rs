//! A file's lines as rows of cells, and cells as numbers.

/// What spreadsheets, R and pandas write for a missing value.
const MISSING: [&str; 11] = ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-", "."];

/// A row that is not empty, with its line in the file.
#[derive(Clone)]
pub struct Row {
    pub line: u64,
    pub cells: Vec<String>,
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

/// A feature's value: a number, or true or false.
pub fn value(cell: &str) -> Option<f64> {
    number(cell).or_else(|| cell.to_ascii_lowercase().parse::<bool>().ok().map(f64::from))
}

pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// A table's text, cut into cells.
pub struct Lines {
    text: String,
    pub delimiter: u8,
    /// The columns that an ARFF or KEEL header declares, and its label if it names one.
    pub declared: Option<(Vec<String>, Option<String>)>,
}

impl Lines {
    pub fn new(text: &str, delimiter: Option<u8>) -> Self {
        let mut lines = Self { text: text.replace("\r\n", "\n").replace('\r', "\n"), delimiter: b',', declared: None };
        lines.take_declarations();
        lines.delimiter = delimiter.unwrap_or_else(|| lines.likeliest_delimiter());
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

    /// The one under which most of the first rows have a value among several cells. The comma is last, since it may
    /// be a decimal mark.
    fn likeliest_delimiter(&self) -> u8 {
        let score = |&delimiter: &u8| {
            // "1, 2, 3" is not "1," and "2," between spaces, nor is "1,a b" a number and a word.
            let split_wrongly = |cell: &String| {
                delimiter == b' ' && (cell.ends_with(',') || cell.contains(',') && number(cell).is_none())
            };
            let clean = |row: &&Row| row.cells.len() >= 2 && row.has_value() && !row.cells.iter().any(split_wrongly);
            let sample: Vec<Row> = self.split(delimiter).filter(|row| !row.is_comment()).take(100).collect();
            (sample.iter().filter(clean).count() * 4 / sample.len().max(1)).min(2)
        };
        [b',', b' ', b'|', b'\t', b';'].into_iter().max_by_key(score).filter(|best| score(best) > 0).unwrap_or(b',')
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
            let skipped = bytes[position.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
            let cells = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
            let cells: Vec<_> = cells.map(|cell| cell.trim().trim_matches(['"', '\'']).trim().to_owned()).collect();
            let blank = cells.iter().all(String::is_empty);
            (!blank).then_some(Row { line: position.line() + skipped as u64, cells })
        })
    }

    /// The start of a line, for messages.
    pub fn quote(&self, line: u64) -> String {
        let mut letters = self.text.lines().nth(line as usize - 1).unwrap_or_default().trim().chars();
        letters
            .by_ref()
            .take(60)
            .chain(['…'])
            .collect::<String>()
            .trim_end_matches(|end| end == '…' && letters.clone().next().is_none())
            .to_owned()
    }
}
