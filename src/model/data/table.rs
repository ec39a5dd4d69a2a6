//! Reads a two-class table as people save it.

use std::path::Path;

use ndarray::Array2;

use super::{Data, Dataset};
use crate::error::{Result, input, require};
use crate::{limits, text};

const MEGABYTES: u64 = 1024;

/// What spreadsheets, R and pandas write for a missing value.
const MISSING: [&str; 11] = ["", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-", "."];

/// A row that is not empty, with its line in the file.
struct Row {
    line: u64,
    cells: Vec<String>,
}

pub fn read(path: &Path, label: Option<&str>) -> Result<Data> {
    parse(&text::read(path, MEGABYTES)?, label).map_err(|error| input!("{}: {error}", path.display()))
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    // The reader fails only on bytes that are not text and on ragged rows, and neither can reach it.
    reader.into_records().flatten().filter_map(move |record| {
        let position = record.position()?;
        // A record's position is where the last one ended, before any blank lines.
        let skipped = text.as_bytes()[position.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
        let cells = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
        let cells: Vec<_> = cells.map(|cell| cell.trim().trim_matches(['"', '\'']).trim().to_owned()).collect();
        let blank = cells.iter().all(String::is_empty);
        (!blank).then_some(Row { line: position.line() + skipped as u64, cells })
    })
}

/// A number with either decimal mark, and perhaps a typeset minus sign.
fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace('−', "-").replace(',', ".").parse()).ok()
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Data has numbers in all cells but the label's and an index's; a header or a title has none to speak of.
fn is_data(row: &Row) -> bool {
    let numbers = row.cells.iter().filter(|cell| number(cell).is_some()).count();
    let words = row.cells.iter().filter(|cell| number(cell).is_none() && !is_missing(cell)).count();
    row.cells.len() >= 2 && numbers >= 1 && words <= numbers
}

/// The delimiter under which most of the first rows read as data. The comma is last, since it may be a decimal mark.
fn delimiter(text: &str) -> u8 {
    let score = |delimiter: &u8| {
        let clean = |row: &Row| {
            // "1, 2, 3" is not "1," and "2," between spaces, nor is "1,a b" a number and a word.
            let split_wrongly = |cell: &String| cell.ends_with(',') || (cell.contains(',') && number(cell).is_none());
            is_data(row) && (*delimiter != b' ' || !row.cells.iter().any(split_wrongly))
        };
        let sample: Vec<Row> = rows(text, *delimiter).take(100).collect();
        (sample.iter().filter(|row| clean(row)).count() * 4 / sample.len().max(1)).min(2)
    };
    [b',', b' ', b'\t', b';'].into_iter().max_by_key(score).filter(|best| score(best) > 0).unwrap_or(b',')
}

/// Where the features and the label are.
struct Layout {
    /// The cells that a data row has, not counting empty ones at its end.
    width: usize,
    names: Vec<String>,
    features: Vec<usize>,
    label: usize,
    /// The line on which the data starts.
    first_line: u64,
}

fn used_width(row: &Row) -> usize {
    row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// pandas heads unnamed columns 0, 1, 2, …, and then perhaps the label's name.
fn is_numbered_header(row: &Row) -> bool {
    let cells: Vec<_> = row.cells.iter().skip_while(|cell| cell.is_empty()).collect();
    let counted = cells.iter().enumerate().take_while(|(i, cell)| ***cell == i.to_string()).count();
    counted >= 2
        && (counted == cells.len() && counted >= 3 || counted + 1 == cells.len() && number(cells[counted]).is_none())
}

impl Layout {
    fn find(top: &[Row], label: Option<&str>) -> Result<Self> {
        let mut widths: Vec<usize> = top.iter().filter(|row| is_data(row)).map(used_width).collect();
        require!(
            !widths.is_empty(),
            "found no rows of numbers; give a row a point, with the features and then the label"
        );
        widths.sort_unstable();
        let width = widths[widths.len() / 2];
        require!(width <= limits::FEATURES + 1, "has {width} columns, and the limit is {} features", limits::FEATURES);

        // A title may hold a number, such as a year, but then it starts with words and is narrower than the data.
        let is_title =
            |row: &Row| used_width(row) != width && number(&row.cells[0]).is_none() && !is_missing(&row.cells[0]);
        let mut start = top.iter().position(|row| is_data(row) && !is_title(row)).unwrap_or(0);
        let repeats_last_cell = |row: &Row| top[start + 1..].iter().any(|other| other.cells.last() == row.cells.last());
        start +=
            usize::from(is_numbered_header(&top[start]) && !repeats_last_cell(&top[start]) && start + 1 < top.len());
        // The header is the last full row of words. What stands between it and the data is data too, however bad.
        let heads = |row: &Row| {
            let named = row.cells.iter().filter(|cell| !is_missing(cell)).count();
            (width - 1..=width).contains(&used_width(row)) && named + 1 >= width && used_width(row) >= 2
        };
        let header = top[..start].iter().rposition(|row| heads(row) && (!is_data(row) || is_numbered_header(row)));
        let first_line = header.map_or(top[start].line, |header| top[header + 1].line);
        let body = || top.iter().filter(move |row| row.line >= first_line);
        let mut names = header.map_or_else(Vec::new, |header| top[header].cells[..used_width(&top[header])].to_vec());
        if header.is_some() && names.len() < width {
            // R's write.table leaves the row names' column out of the header.
            let quoted_or_counted = body().enumerate().all(|(i, row)| row.cells[0] == (i + 1).to_string());
            require!(quoted_or_counted, "line {first_line} has {width} cells, but the header has {}", names.len());
            names.insert(0, String::new());
        }
        if let (None, Some(row)) = (header, top[..start].last()) {
            require!(
                used_width(row) != width,
                "line {} is neither a header that names every column nor a row of numbers; fill it in or remove it",
                row.line
            );
        }

        let is_index = |column: usize| {
            let unnamed = names.get(column).is_some_and(|name| name.is_empty() || name.starts_with("Unnamed: "));
            let empty = body().all(|row| row.cells.get(column).is_none_or(String::is_empty));
            unnamed && (column == 0 || !names[column].is_empty()) || empty && (unnamed || names.is_empty())
        };
        let columns: Vec<usize> = (0..width).filter(|&column| !is_index(column)).collect();
        let label = match label {
            None => columns.last().copied().unwrap_or(0),
            Some(wanted) => (names.iter().position(|name| name == wanted))
                .or_else(|| names.iter().position(|name| name.to_lowercase() == wanted.trim().to_lowercase()))
                .ok_or_else(|| {
                    input!("data.label = \"{wanted}\" names no column; the header has: {}", names.join(", "))
                })?,
        };
        let features: Vec<usize> = columns.into_iter().filter(|&column| column != label).collect();
        require!(!features.is_empty(), "has no feature columns beside the label");
        let name = |(i, &column): (usize, &usize)| {
            names.get(column).filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| format!("x{}", i + 1))
        };
        Ok(Self { width, names: features.iter().enumerate().map(name).collect(), features, label, first_line })
    }
}

/// The two classes, in the order met.
#[derive(Default)]
struct Classes(Vec<(Option<f64>, String)>);

impl Classes {
    fn index(&mut self, cell: &str, line: u64) -> Result<usize> {
        let word = cell.to_lowercase();
        require!(
            !is_missing(cell) || word == "none",
            "line {line}: the label is missing; fill it in or remove the row"
        );
        let value = number(cell);
        let same =
            |(known, name): &(Option<f64>, String)| if value.is_some() { value == *known } else { word == *name };
        if let Some(index) = self.0.iter().position(same) {
            return Ok(index);
        }
        require!(
            self.0.len() < 2,
            "line {line}: the label `{cell}` is a third class beside `{}` and `{}`; keep two, or name the label's \
             column with --set data.label=NAME",
            self.0[0].1,
            self.0[1].1
        );
        self.0.push((value, value.map_or(word, |value| value.to_string())));
        Ok(self.0.len() - 1)
    }

    /// Class 1 is the larger number, or the later word in the alphabet.
    fn class_one(&self) -> Result<usize> {
        match &self.0[..] {
            [(Some(a), _), (Some(b), _)] => Ok(usize::from(b > a)),
            [(_, a), (_, b)] => Ok(usize::from(b > a)),
            _ => Err(input!(
                "has one class only (`{}`); if the label is another column, name it with --set data.label=NAME",
                self.0[0].1
            )),
        }
    }
}

/// Watches a column's commas: in "1,234" one may mark decimals or thousands.
#[derive(Clone, Default)]
struct Commas {
    doubtful: Option<(u64, String)>,
    decimal: bool,
}

impl Commas {
    fn see(&mut self, cell: &str, line: u64) {
        let Some((whole, rest)) = cell.trim_start_matches(['-', '+', '−']).split_once(',') else { return };
        if rest.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0') {
            self.doubtful.get_or_insert_with(|| (line, cell.to_owned()));
        } else {
            self.decimal = true;
        }
    }
}

fn parse(text: &str, label: Option<&str>) -> Result<Data> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let delimiter = delimiter(&text);
    let layout = Layout::find(&rows(&text, delimiter).take(100).collect::<Vec<_>>(), label)?;
    let most = limits::ROWS.min(limits::CELLS / layout.features.len());
    let (mut values, mut indices, mut classes, mut commas) =
        (Vec::new(), Vec::new(), Classes::default(), Commas::default());
    for row in rows(&text, delimiter).filter(|row| row.line >= layout.first_line) {
        let line = row.line;
        require!(indices.len() < most, "has more than {most} rows, the limit for {} features", layout.features.len());
        require!(
            row.cells.len() >= layout.width && used_width(&row) <= layout.width,
            "line {line} has {} cells where the other rows have {}",
            row.cells.len(),
            layout.width
        );
        for (&column, name) in layout.features.iter().zip(&layout.names) {
            let cell = &row.cells[column];
            require!(!is_missing(cell), "line {line}: the value of `{name}` is missing; fill it in or remove the row");
            let value = number(cell).map(|value| value as f32).filter(|value| value.is_finite());
            values.push(value.ok_or_else(|| {
                input!(
                    "line {line}: `{cell}` in column `{name}` is not a finite number; write it plainly or, if that \
                     column is the label, name it with --set data.label=NAME"
                )
            })?);
            commas.see(cell, line);
        }
        indices.push(classes.index(&row.cells[layout.label], line)?);
    }
    if let Commas { doubtful: Some((line, cell)), decimal: false } = commas {
        return Err(input!(
            "line {line}: the comma in `{cell}` may mark decimals or thousands; save with decimal points"
        ));
    }
    let one = classes.class_one()?;
    let features = Array2::from_shape_vec((indices.len(), layout.features.len()), values).expect("every row is full");
    let labels = indices.into_iter().map(|index| index == one).collect();
    Ok(Data::new(Dataset { names: layout.names, features, labels }, [1 - one, one].map(|class| &classes.0[class].1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_as_people_save_them_read_like_a_clean_one() {
        let expected = ndarray::array![[0.5, -1.25], [2.0, 3.5], [-0.75, 1.0]];
        for text in [
            "a,b,y\n0.5,-1.25,0\n2,3.5,1\n-0.75,1,1\n",
            "a;b;y\r\n0,5;-1,25;0\r\n2;3,5;1\r\n-0,75;1;1\r\n",
            "a\tb\ty\r0,5\t−1,25\t-1\r2\t3,5\t+1\r-0,75\t1\t1.0",
            "  a   b  y\n 0.5 -1.25  No\n 2    3.5   YES\n-0.75 1  yes\n",
            "0,5 -1,25 0\n2 3,5 1\n-0,75 1 1\n",
            "\"a\", \"b\", \"y\"\n\"0.5\", \"-1.25\", \"cat\"\n 2 , 3.5 , Dog\n-0.75, 1, dog\n",
            "a,b,y\n\"0,5\",\"-1,25\",0\n2,\"3,5\",1\n\"-0,75\",1,1\n",
            "My data, 2024,,\nsecond title\n\na,b,y,\n,,,\n0.5,-1.25,0.0,\n\n2,3.5,1.0,\n-0.75,1,1.0,\n\n",
            "0.5,-1.25,no\n2,3.5,yes\n-0.75,1,yes\n",
            "0.5,-1.25,class a\n2,3.5,class b\n-0.75,1,class b\n",
            "A title\n0.5,-1.25,0\n2,3.5,1\n-0.75,1,1\n",
            ",a,b,y\n7,0.5,-1.25,False\n3,2,3.5,True\n9,-0.75,1,True\n",
            "Unnamed: 0,a,b,y\n0,0.5,-1.25,0\n1,2,3.5,1\n2,-0.75,1,1\n",
            ",0,1,2\n0,0.5,-1.25,0\n1,2,3.5,1\n2,-0.75,1,1\n",
            "0,1,label\n0.5,-1.25,0\n2,3.5,1\n-0.75,1,1\n",
            "\"a\" \"b\" \"y\"\n\"1\" 0.5 -1.25 0\n\"2\" 2 3.5 1\n\"3\" -0.75 1 1\n",
        ] {
            let data = parse(text, None).unwrap_or_else(|error| panic!("{text:?}: {error}")).train;
            assert_eq!((&data.features, &data.labels[..]), (&expected, &[false, true, true][..]), "{text:?}");
        }
        let data = parse("Y,a,b\n0,0.5,-1.25\n1,2,3.5\n1,-0.75,1\n", Some("y")).unwrap();
        assert_eq!(data.train.features, expected);
        assert_eq!(data.classes, ["0", "1"]);
    }

    #[test]
    fn a_bad_table_is_refused_with_its_line() {
        for (text, cause) in [
            ("a,b,y\n1,2,0\n\n\n3,1\n4,5,1\n", "line 5 has 2 cells"),
            ("a,b,y\r\n1,2,0\r\n3,4,5,1\r\n4,5,1\r\n", "line 3 has 4 cells"),
            ("a,b,y\n1,,0\n3,4,1\n", "line 2: the value of `b` is missing"),
            ("a,b,y\nNA,NA,0\n3,4,1\n5,6,0\n", "line 2: the value of `a` is missing"),
            ("a,b,y\nNA,NA,no\n3,4,yes\n5,6,no\n", "line 2: the value of `a` is missing"),
            ("1,,0\n3,4,1\n5,6,0\n", "line 1: the value of `x2` is missing"),
            ("a,b,y\n1,2,0\n3,4,\n5,6,1\n", "line 3: the label is missing"),
            ("a,b,y\n1,2,0\n3,4,1\n5,6,2\n", "line 4: the label `2` is a third class"),
            ("a,b,y\n1,2,0\n3,inf,1\n", "line 3: `inf` in column `b` is not a finite number"),
            ("a,b,y\n1,2,1\n3,4,1.0\n", "one class only"),
            ("a;b;y\n1,234;2;0\n3;4;1\n", "line 2: the comma in `1,234`"),
            ("a,b,y\n", "no rows of numbers"),
            ("", "no rows of numbers"),
        ] {
            let message = parse(text, None).expect_err(text).to_string();
            assert!(message.contains(cause), "{text:?}: {message}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(3000))]

        #[test]
        fn any_text_gives_two_classes_or_an_error(text in "([012a.,;\t \"-]{0,8}\n){0,6}") {
            if let Ok(data) = parse(&text, None) {
                proptest::prop_assert!(data.train.labels.contains(&true) && data.train.labels.contains(&false));
            }
        }
    }
}
