//! A cache of computed results.
//!
//! Each is keyed by its inputs and by the build that computed it, so changed code never reads a stale one. They are in
//! postcard's format, which unlike JSON has NaN and infinity, and for this large number of types compiles far faster
//! than one that names its fields. So a type that is kept here can have no `flatten`, `tag` or `untagged`.

use moonbayes_core::error::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache_key::{CacheKey, digest};
use super::folder::{Folder, remove, share};
use super::{checksummed, legacy};

/// A fingerprint of the source, from build.rs.
const BUILD: &str = env!("MOONBAYES_BUILD");

fn file(name: &str) -> String {
    format!("store/cache/{name}.postcard")
}

/// One cache entry in a folder.
pub struct Cache<'a> {
    folder: &'a Folder,
    file: String,
    key: String,
}

impl Folder {
    /// The cache entry of this name. `cache_key` must hold everything that its value depends on.
    pub fn cache(&self, name: &str, cache_key: &CacheKey) -> Cache<'_> {
        Cache { folder: self, file: file(name), key: format!("{BUILD}-{name}-{}", digest(cache_key)) }
    }

    pub fn forget(&self, name: &str) -> Result<()> {
        remove(&self.join(&file(name)))
    }

    /// Whether the folder has a cache entry of this name, under any settings.
    pub fn has_cache(&self, name: &str) -> bool {
        self.join(&file(name)).exists() || legacy::caches().any(|former| self.join(former).exists())
    }
}

impl Cache<'_> {
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The cached value, or `None` if it must be computed again.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.read_bytes()?).ok()
    }

    /// Copies the value from another folder, if that folder has it under the same cache key.
    pub fn adopt<T: DeserializeOwned>(&self, other: &Folder) -> Option<T> {
        let value = postcard::from_bytes(&checksummed::read(other, &self.file, &self.key)?).ok()?;
        let _ = share(&other.join(&self.file), &self.folder.join(&self.file));
        Some(value)
    }

    pub fn read_bytes(&self) -> Option<Vec<u8>> {
        checksummed::read(self.folder, &self.file, &self.key)
    }

    /// Also removes what an earlier release kept in its place. Nothing is lost without a cache, so a failure to write is
    /// no error: a folder that cannot be written may still be read, and a full disk will show when a result is stored.
    pub fn write(&self, value: &impl Serialize) {
        self.write_bytes(&postcard::to_allocvec(value).expect("a cached type has a fixed layout"));
    }

    pub fn write_bytes(&self, body: &[u8]) {
        let _ = checksummed::write(self.folder, &self.file, &self.key, body)
            .and_then(|()| legacy::caches().try_for_each(|former| remove(&self.folder.join(former))));
    }

    pub fn get_or<T: Serialize + DeserializeOwned>(&self, compute: impl FnOnce() -> T) -> T {
        self.read().unwrap_or_else(|| {
            let value = compute();
            self.write(&value);
            value
        })
    }
}
