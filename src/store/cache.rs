//! Values kept as MessagePack, which unlike JSON has NaN and infinity, under a seal that says what they were made from.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::{Folder, remove};
use super::origin::{Origin, fingerprint, key};
use crate::error::{Error, Result};

/// The first release's cache.
const FORMER: &str = "store/comparison.toml";

fn seal(basis: &str, body: &[u8]) -> String {
    format!("{basis} {}\n", fingerprint(body))
}

/// The value, if it is whole and was made from `basis`.
pub(super) fn recall<T: DeserializeOwned>(folder: &Folder, file: &str, basis: &str) -> Option<T> {
    let bytes = folder.read(file)?;
    let (head, body) = bytes.split_at_checked(seal(basis, &[]).len())?;
    (head == seal(basis, body).as_bytes()).then(|| rmp_serde::from_slice(body).ok())?
}

pub(super) fn remember(folder: &Folder, file: &str, basis: &str, value: &impl Serialize) -> Result<()> {
    let body = rmp_serde::to_vec_named(value).map_err(|error| Error::Failed(error.to_string()))?;
    folder.write(file, [seal(basis, &body).as_bytes(), &body].concat())
}

impl Folder {
    /// A finding that was worked out from `origin`, unless it has to be worked out again.
    pub fn recall<T: DeserializeOwned>(&self, name: &str, origin: &Origin) -> Option<T> {
        recall(self, &format!("store/cache/{name}.msgpack"), &key(origin))
    }

    pub fn remember(&self, name: &str, origin: &Origin, value: &impl Serialize) -> Result<()> {
        remember(self, &format!("store/cache/{name}.msgpack"), &key(origin), value)?;
        remove(&self.join(FORMER))
    }

    /// Whether anything was ever found, under any settings.
    pub fn remembers(&self) -> bool {
        self.join("store/cache").exists() || self.join(FORMER).exists()
    }
}
