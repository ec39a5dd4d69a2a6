//! Where the data comes from, and how a table is to be read.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Result, input, require};
use crate::limits;

/// Drawn afresh from `data.n`, `data.noise` and `data.seed`, with a test set of the same size.
const GENERATED: [&str; 4] = ["moons", "circles", "spirals", "xor"];
const PUBLISHED: [&str; 3] = ["iris", "iris3", "wine"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataSettings {
    /// A built-in source's name, or a table's path.
    pub source: String,
    pub n: usize,
    pub noise: f64,
    pub seed: u64,
    pub standardize: bool,
    /// The label's column in a table, by name or by number from 1; the last if absent.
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
        self.delimiter()?;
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
        self.drop
            .iter()
            .flat_map(|list| list.split(','))
            .map(|name| name.trim_matches([' ', '[', ']', '"', '\'']))
            .filter(|name| !name.is_empty())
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
