//! The methods that `judge` is given, each with its files.

use std::path::{Path, PathBuf};

use moonbayes_core::error::{Result, input, require};

const LONGEST_NAME: usize = 40;

/// A method as it is given on the command line.
pub struct Entry {
    pub name: String,
    pub files: Vec<PathBuf>,
    /// Whether each file is a chain.
    pub chains: bool,
    /// Whether its predictions are in the label's own units.
    pub in_label_units: bool,
}

impl Entry {
    /// Each word is `NAME=FILE[,FILE…]`, or another file of the previous method, as a shell's glob expansion gives
    /// them.
    pub fn parse(words: &[String], chains: &[String], label_units: &[String]) -> Result<Vec<Self>> {
        let mut entries: Vec<Self> = Vec::new();
        for word in words {
            let mut files = word.as_str();
            if let Some((name, rest)) = word.split_once('=')
                && !Path::new(word).is_file()
            {
                require!(
                    (1..=LONGEST_NAME).contains(&name.chars().count())
                        && !name.contains(|letter: char| letter.is_control() || letter == '`'),
                    "a method's name must have from 1 to {LONGEST_NAME} printable letters and no backtick, not `{name}`"
                );
                require!(
                    entries.iter().all(|entry| entry.name != name),
                    "`{name}` is named twice; separate its files with commas"
                );
                entries.push(Self {
                    name: name.to_owned(),
                    files: Vec::new(),
                    chains: chains.iter().any(|listed| listed == name),
                    in_label_units: label_units.iter().any(|listed| listed == name),
                });
                files = rest;
            }
            let entry = entries.last_mut().ok_or_else(|| input!("give each method a name, as in mine={word}"))?;
            let is_one = Path::new(files).is_file();
            entry.files.extend(
                files.split(|letter| letter == ',' && !is_one).filter(|file| !file.is_empty()).map(PathBuf::from),
            );
        }
        for (flag, names) in [("--chains", chains), ("--label-units", label_units)] {
            if let Some(unknown) = names.iter().find(|name| entries.iter().all(|entry| entry.name != **name)) {
                return Err(input!("{flag} {unknown} names no method of this command; write {unknown}=FILE,FILE too"));
            }
        }
        if let Some(Self { name, .. }) = entries.iter().find(|entry| entry.files.is_empty()) {
            return Err(input!("`{name}` has no file; write {name}=FILE"));
        }
        Ok(entries)
    }
}
