//! Where the data comes from, and how a table is to be read.

use std::path::Path;

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;
use moonbayes_core::model::data::Data;
use moonbayes_core::table_notes::Columns;
use serde::{Deserialize, Serialize};

use crate::list;

/// The sources that are generated from `data.n`, `data.noise` and `data.seed`, with a test set of the same size.
const GENERATED: [&str; 6] = ["moons", "circles", "spirals", "xor", "sine", "linear"];
const PUBLISHED: [&str; 4] = ["iris", "iris3", "wine", "diabetes"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Classification,
    Regression,
}

/// What to do with a row that has a missing value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    Refuse,
    Drop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataSettings {
    /// A built-in source's name, or a table's path.
    pub source: String,
    pub n: usize,
    pub noise: f64,
    pub seed: u64,
    /// If absent, a table is standardized if it is far from unit scale.
    pub standardize: Option<bool>,
    /// The label's column in a table, by name or by number from 1. A regression may list several.
    pub label: Option<String>,
    /// Columns to leave out, by name or by number from 1.
    pub drop: Option<String>,
    /// Columns that are features even if they look like identifiers or copies of the label.
    pub keep: Option<String>,
    /// Columns to one-hot encode, beside those that are text with a few repeated values.
    pub categorical: Option<String>,
    /// Categorical columns in which words such as `NA` are categories, so that only an empty cell is missing.
    pub na_is_category: Option<String>,
    /// What to do with rows that have a missing value. They are refused if this is absent.
    pub missing: Option<Missing>,
    /// Whether the table's first row is a header; found from the file if absent.
    pub header: Option<bool>,
    /// One character, `tab` or `space`; found from the file if absent.
    pub delimiter: Option<String>,
    /// The share of the rows to hold out, or the path of a second table.
    pub test: Option<String>,
    /// The classes in order, as one line of CSV; found from the labels if absent.
    pub classes: Option<String>,
    /// Classification or regression; inferred from the labels if absent.
    pub task: Option<Task>,
    /// For `linear`: its third feature is multiplied by this, and its fourth divided.
    pub stretch: Option<f64>,
    /// The share of the training labels that are changed to another class.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub flip: f64,
}

fn is_zero(share: &f64) -> bool {
    *share == 0.0
}

impl Default for DataSettings {
    fn default() -> Self {
        let source = "moons".to_owned();
        Self {
            source,
            n: 512,
            noise: 0.2,
            seed: 0,
            standardize: None,
            label: None,
            drop: None,
            keep: None,
            categorical: None,
            na_is_category: None,
            missing: None,
            header: None,
            delimiter: None,
            test: None,
            classes: None,
            task: None,
            stretch: None,
            flip: 0.0,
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
            [&self.drop, &self.keep, &self.categorical, &self.na_is_category] == [&None; 4] || self.file().is_some(),
            "data.drop, data.keep, data.categorical and data.na_is_category are for a table of your own, not `{}`",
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
        require!(
            (0.0..1.0).contains(&self.flip),
            "data.flip must be a share from 0 to below 1, such as 0.1, not {}",
            self.flip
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

    pub(crate) fn test_share(&self) -> Option<f64> {
        let test = self.test.as_deref()?.replace(',', ".");
        test.strip_suffix('%').map_or(test.parse().ok(), |percent| Some(percent.parse::<f64>().ok()? / 100.0))
    }

    /// The class names that `data.classes` lists.
    pub(crate) fn class_names(&self) -> Result<Option<Vec<String>>> {
        let Some(names) = self.classes.as_deref().map(list::parsed) else { return Ok(None) };
        if let Some(twice) = (0..names.len()).find(|&i| names[..i].contains(&names[i])) {
            return Err(input!("data.classes lists `{}` twice", names[twice]));
        }
        limits::within("the number of comma-separated names in data.classes", names.len(), 2..=limits::CLASSES)?;
        Ok(Some(names))
    }

    /// These settings, with the choices that were made automatically in reading `data` stated explicitly.
    pub fn with_choices(&self, data: &Data) -> Self {
        if self.file().is_none() {
            return self.clone();
        }
        let task = if data.train.is_regression() { Task::Regression } else { Task::Classification };
        Self {
            standardize: self.standardize.or(Some(data.scales.is_some())),
            label: self.label.clone().or_else(|| data.notes.label.clone()),
            task: self.task.or(self.classes.is_none().then_some(task)),
            ..self.clone()
        }
    }

    /// Settings under which the same table gives this `data` again, even if the automatic choices would differ.
    pub fn reproducing(&self, data: &Data) -> Self {
        // A feature without a name of its own goes by its number.
        let Columns { names, features, .. } = &data.notes.columns;
        let called = |(i, name): (usize, &String)| match features.get(i) {
            Some(&column) if names[column].is_empty() => (column + 1).to_string(),
            _ => name.clone(),
        };
        let keep =
            list::written(&data.notes.sources(&data.train.names).iter().enumerate().map(called).collect::<Vec<_>>());
        Self { keep: Some(keep), ..self.with_choices(data) }
    }

    /// The changes under which a regression with several targets would have only its first.
    pub fn for_the_first_target(&self, data: &Data) -> Vec<(&'static str, String)> {
        let targets = list::parsed(data.notes.label.as_deref().unwrap_or_default());
        let Some((first, others)) = targets.split_first() else { return Vec::new() };
        let dropped = [&list::parsed(self.drop.as_deref().unwrap_or_default()), others].concat();
        vec![
            ("data.label", list::written(std::slice::from_ref(first))),
            ("data.drop", list::written(&dropped)),
            ("data.task", "regression".to_owned()),
        ]
    }

    /// These settings with each table's path reduced to its file name, for output that may be shared.
    pub fn without_folders(&self) -> Self {
        let test = self.test.as_ref().map(|test| Self::without_folder("data.test", test));
        Self { source: Self::without_folder("data.source", &self.source), test, ..self.clone() }
    }

    /// A setting's value, of which only the file's name is left if it is a path.
    pub fn without_folder(key: &str, value: &str) -> String {
        match Path::new(value).file_name() {
            Some(name) if Self::is_path(key, value) => name.to_string_lossy().into_owned(),
            _ => value.to_owned(),
        }
    }

    pub(crate) fn delimiter(&self) -> Result<Option<u8>> {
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
                    .map_err(moonbayes_core::error::Error::at(Path::new(file)))?
                    .to_string_lossy()
                    .into_owned();
            }
        }
        Ok(())
    }
}
