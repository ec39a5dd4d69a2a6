//! Where the data comes from, and how a table is to be read.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Result, input, require};
use crate::limits;

/// Drawn afresh from `data.n`, `data.noise` and `data.seed`, with a test set of the same size.
const GENERATED: [&str; 6] = ["moons", "circles", "spirals", "xor", "sine", "linear"];
const PUBLISHED: [&str; 4] = ["iris", "iris3", "wine", "diabetes"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Classification,
    Regression,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataSettings {
    /// A built-in source's name, or a table's path.
    pub source: String,
    pub n: usize,
    pub noise: f64,
    pub seed: u64,
    pub standardize: bool,
    /// The label's column in a table, by name or by number from 1; the last if absent. A regression may list several.
    pub label: Option<String>,
    /// Columns to leave out, likewise, parted by commas.
    pub drop: Option<String>,
    /// Whether the table's first row is a header; found from the file if absent.
    pub header: Option<bool>,
    /// One character, `tab` or `space`; found from the file if absent.
    pub delimiter: Option<String>,
    /// The share of the rows to hold out, or the path of a second table.
    pub test: Option<String>,
    /// The classes in order, as one line of CSV; found from the labels if absent.
    pub classes: Option<String>,
    /// Found from the labels if absent.
    pub task: Option<Task>,
    /// For `linear`: its third feature is multiplied by this, and its fourth divided.
    pub stretch: Option<f64>,
}

impl Default for DataSettings {
    fn default() -> Self {
        let source = "moons".to_owned();
        Self {
            source,
            n: 512,
            noise: 0.2,
            seed: 0,
            standardize: false,
            label: None,
            drop: None,
            header: None,
            delimiter: None,
            test: None,
            classes: None,
            task: None,
            stretch: None,
        }
    }
}

impl DataSettings {
    /// The built-in sources, for messages.
    pub fn sources() -> String {
        [&GENERATED[..], &PUBLISHED].concat().join(", ")
    }

    pub fn validate(&self) -> Result<()> {
        require!(!self.source.is_empty(), "data.source must be a file's path or one of {}", Self::sources());
        limits::within("data.n", self.n, 4..=limits::ROWS)?;
        require!(
            self.test.is_none() || !self.is_generated(),
            "data.test is for tables; `{}` has a test set of its own",
            self.source
        );
        require!(
            self.drop.is_none() || self.file().is_some(),
            "data.drop is for a table of your own, not `{}`",
            self.source
        );
        require!(
            self.test_share().is_none_or(|share| share > 0.0 && share < 1.0),
            "data.test must be a share between 0 and 1, or a table's path"
        );
        require!(
            self.classes.is_none() || self.task != Some(Task::Regression),
            "data.classes is for classes, and data.task is regression"
        );
        require!(self.stretch.is_none() || self.source == "linear", "data.stretch is for the source `linear`");
        require!(
            self.stretch.is_none_or(|stretch| (1e-3..=1e3).contains(&stretch)),
            "data.stretch must be from 0.001 to 1000"
        );
        self.delimiter()?;
        self.class_names()?;
        limits::not_negative("data.noise", self.noise)
    }

    pub fn is_file(source: &str) -> bool {
        !GENERATED.iter().chain(&PUBLISHED).any(|name| name.eq_ignore_ascii_case(source))
    }

    /// Whether this value of this setting is a path.
    pub fn is_path(key: &str, value: &str) -> bool {
        let is_share = || value.trim_end_matches('%').replace(',', ".").parse::<f64>().is_ok();
        !value.is_empty() && (key == "data.source" && Self::is_file(value) || key == "data.test" && !is_share())
    }

    pub fn is_generated(&self) -> bool {
        GENERATED.contains(&&*self.source)
    }

    /// The table's path, unless the source is built in.
    pub fn file(&self) -> Option<&Path> {
        Self::is_file(&self.source).then(|| Path::new(&self.source))
    }

    pub fn test_file(&self) -> Option<&Path> {
        self.test.as_deref().filter(|test| Self::is_path("data.test", test)).map(Path::new)
    }

    /// The user's files that the data is read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.file().into_iter().chain(self.test_file())
    }

    pub(super) fn test_share(&self) -> Option<f64> {
        let test = self.test.as_deref()?.replace(',', ".");
        test.strip_suffix('%').map_or(test.parse().ok(), |percent| Some(percent.parse::<f64>().ok()? / 100.0))
    }

    pub fn dropped(&self) -> impl Iterator<Item = &str> {
        self.drop.iter().flat_map(|list| columns_in(list))
    }

    /// What `data.classes` lists; nothing if it is absent.
    pub(super) fn class_names(&self) -> Result<Vec<String>> {
        let Some(list) = self.classes.as_deref().map(str::trim) else { return Ok(Vec::new()) };
        let bracketed = list.strip_prefix('[').and_then(|list| list.strip_suffix(']'));
        let (mut rest, mut names) = (bracketed.filter(|inner| !inner.contains("],")).unwrap_or(list), Vec::new());
        while !rest.is_empty() {
            let (name, after) = first_name(rest.trim_start());
            require!(!names.contains(&name), "data.classes lists `{name}` twice");
            names.extend(Some(name).filter(|name| !name.is_empty()));
            rest = after;
        }
        let (count, most) = (names.len(), limits::CLASSES);
        require!(
            (2..=most).contains(&count),
            "data.classes must list from 2 to {most} classes, parted by commas, not {count}"
        );
        Ok(names)
    }

    /// The value of `data.classes` that lists these names.
    pub fn classes_value(names: &[&str]) -> String {
        let written = |name: &&str| {
            let plain = !name.contains([',', '"', '\n']) && !name.starts_with(['\'', '[']) && name.trim() == *name;
            if plain { (*name).to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
        };
        names.iter().map(written).collect::<Vec<_>>().join(",")
    }

    pub(super) fn delimiter(&self) -> Result<Option<u8>> {
        let byte = |name: &String| match name.to_lowercase().as_bytes() {
            b"tab" | b"\\t" => Ok(b'\t'),
            b"space" => Ok(b' '),
            b"comma" => Ok(b','),
            b"semicolon" => Ok(b';'),
            &[mark] if mark.is_ascii_punctuation() => Ok(mark),
            _ => Err(input!("data.delimiter must be one mark, such as ; or |, or else `tab` or `space`, not `{name}`")),
        };
        self.delimiter.as_ref().map(byte).transpose()
    }

    /// Makes the tables' paths absolute, so that the settings hold from any working folder.
    pub fn anchor(&mut self) -> Result<()> {
        for (key, value) in [("data.source", Some(&mut self.source)), ("data.test", self.test.as_mut())] {
            if let Some(file) = value.filter(|value| Self::is_path(key, value)) {
                *file = std::path::absolute(&file)
                    .map_err(crate::Error::at(Path::new(file)))?
                    .to_string_lossy()
                    .into_owned();
            }
        }
        Ok(())
    }
}

/// The names or numbers in a list of columns.
pub(super) fn columns_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(',')
        .map(|name| name.trim_matches([' ', '[', ']']))
        .filter(|name| !name.trim_matches(['"', '\'']).is_empty())
}

/// A list's first name, and the rest of the list. Unlike CSV, this allows single quotes, and spaces around quotes.
fn first_name(list: &str) -> (String, &str) {
    let mut ends = list.match_indices(',').map(|(end, _)| end).chain([list.len()]);
    let rest = |end: usize| list.get(end + 1..).unwrap_or_default();
    let quoted = list.get(..1).filter(|mark| ["\"", "'"].contains(mark)).and_then(|quote| {
        ends.clone().find_map(|end| {
            let inner = list[1..end].trim_end().strip_suffix(quote)?;
            let closed = inner.matches(quote).count().is_multiple_of(2);
            closed.then(|| (inner.replace(&quote.repeat(2), quote), rest(end)))
        })
    });
    quoted.or_else(|| ends.next().map(|end| (list[..end].trim().to_owned(), rest(end)))).unwrap_or_default()
}
