//! The files that are made from the store. The folder lists each under what it was made from, so that every one is
//! either current or removed, and so that no other file is ever removed.

use std::collections::{BTreeMap, BTreeSet};

use moonbayes_core::error::Result;
use serde::{Deserialize, Serialize};

use super::csv_files;
use super::folder::remove;
use super::lock::Lock;

const LIST: &str = "store/derived.json";
pub const REPORT: &str = "report.html";

/// A file's name in the folder, and its bytes.
pub type File = (String, Vec<u8>);

pub fn plot(name: &str, extension: &str) -> String {
    format!("plots/{name}.{extension}")
}

pub fn table(name: &str, extension: &str) -> String {
    format!("tables/{name}.{extension}")
}

/// Where a part of the report is kept.
pub fn part(name: &str) -> String {
    format!("store/parts/{name}.html")
}

/// Files that are made together.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// A hash of what they were made from.
    pub(super) basis: String,
    pub(super) files: BTreeSet<String>,
}

pub struct Derived<'a> {
    lock: &'a Lock<'a>,
    groups: BTreeMap<String, Group>,
}

impl<'a> Derived<'a> {
    /// `unlisted` gives the groups of a folder that has no list.
    pub fn read(lock: &'a Lock, unlisted: impl FnOnce() -> Vec<(&'static str, Group)>) -> Self {
        let listed = lock.folder.read(LIST).and_then(|list| serde_json::from_slice(&list).ok());
        let named = || unlisted().into_iter().map(|(name, group)| (name.to_owned(), group)).collect();
        let mut groups: BTreeMap<String, Group> = listed.unwrap_or_else(named);
        // The list may have come from anywhere with the folder, so it can name nothing outside it.
        let inside = |name: &str| {
            std::path::Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        groups
            .values_mut()
            .for_each(|group| group.files.retain(|name| inside(name) && lock.folder.join(name).is_file()));
        groups.retain(|_, group| !group.files.is_empty());
        Self { lock, groups }
    }

    pub fn has(&self, group: &str) -> bool {
        self.groups.contains_key(group)
    }

    /// Whether a group has files that were not made from `basis`.
    pub fn is_stale(&self, group: &str, basis: &str) -> bool {
        self.groups.get(group).is_some_and(|group| group.basis != basis)
    }

    /// Removes a group's files unless they were made from `basis`.
    pub fn remove_if_stale(&mut self, group: &str, basis: &str) -> Result<()> {
        if self.is_stale(group, basis) { self.replace(group, "", &[]) } else { Ok(()) }
    }

    /// Makes `files` the whole of a group.
    pub fn replace(&mut self, group: &str, basis: &str, files: &[File]) -> Result<()> {
        let names: BTreeSet<String> = files.iter().map(|(name, _)| name.clone()).collect();
        let old = self.groups.get(group).cloned().unwrap_or_default();
        let new = Group { basis: basis.to_owned(), files: names };
        if old != new {
            // Should the writing be cut short, the list covers both sets and vouches for neither.
            self.groups.insert(group.to_owned(), Group { basis: String::new(), files: &old.files | &new.files });
            self.save()?;
        }
        old.files.difference(&new.files).try_for_each(|name| remove(&self.lock.folder.join(name)))?;
        files.iter().try_for_each(|(name, bytes)| self.lock.folder.write(name, bytes))?;
        self.groups.insert(group.to_owned(), new);
        self.groups.retain(|_, group| !group.files.is_empty());
        self.save()
    }

    pub fn save(&self) -> Result<()> {
        self.lock.folder.write(LIST, csv_files::json(&self.groups))
    }
}
