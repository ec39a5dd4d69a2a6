//! Findings, kept so that they need not be worked out again.
//!
//! They are in postcard's format, which unlike JSON has NaN and infinity, and for so many types compiles far sooner
//! than one that names its fields. So a type that is kept here can have no `flatten`, `tag` or `untagged`.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::{Folder, remove};
use super::origin::{Origin, key};
use super::{legacy, seal};
use crate::error::{Error, Result};

fn file(name: &str) -> String {
    format!("store/cache/{name}.postcard")
}

impl Folder {
    /// A finding that was worked out from `origin`, unless it has to be worked out again.
    pub fn recall<T: DeserializeOwned>(&self, name: &str, origin: &Origin) -> Option<T> {
        postcard::from_bytes(&seal::read(self, &file(name), &key(origin))?).ok()
    }

    /// Also removes what an earlier release kept in its place.
    pub fn remember(&self, name: &str, origin: &Origin, value: &impl Serialize) -> Result<()> {
        let body = postcard::to_allocvec(value).map_err(|error| Error::Failed(error.to_string()))?;
        seal::write(self, &file(name), &key(origin), &body)?;
        legacy::caches().try_for_each(|former| remove(&self.join(former)))
    }

    pub fn forget(&self, name: &str) -> Result<()> {
        remove(&self.join(&file(name)))
    }

    /// Whether this was ever found, under any settings.
    pub fn remembers(&self, name: &str) -> bool {
        self.join(&file(name)).exists() || legacy::caches().any(|former| self.join(former).exists())
    }
}
