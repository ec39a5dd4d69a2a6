//! The methods that a run has been given to judge. Each is one safetensors file, which a rename replaces whole.

use std::collections::BTreeMap;
use std::path::Path;

use moonbayes_core::error::{Error, Result, input};
use moonbayes_core::sample::method::{Form, Method};
use serde_json::json;
use xxhash_rust::xxh3::Xxh3;

use super::cache_key::{self, CacheKey, DATA, fingerprint};
use super::folder::{entries, remove, write_streamed};
use super::lock::Lock;
use super::solutions::START;
use super::tensors::{self, Reader, Rows};
use super::{Run, legacy};

const FOLDER: &str = "store/judged";
/// The file's tensors, with a row for each draw. The second is there if the method has its own noise.
const TENSORS: [&str; 2] = ["draws", "noises"];

/// What names a method's files.
pub fn key(name: &str) -> String {
    fingerprint(name.as_bytes())
}

/// The method's file, and the one that an earlier release would have made.
fn files(name: &str) -> [String; 2] {
    [format!("{FOLDER}/{}.safetensors", key(name)), format!("{}/{}", legacy::METHODS, key(name))]
}

/// The settings that a method's draws depend on. Predictions need no network, but are laid out by its outputs.
fn cache_key(run: &Run, form: Form) -> CacheKey {
    let mut cache_key = run.cache_key(&[], &[START]);
    cache_key.retain(|key, _| form == Form::Weights || key == DATA || key == "network.logits");
    cache_key
}

/// Changes with anything about the method.
pub fn checksum(method: &Method) -> String {
    let mut hasher = Xxh3::new();
    method.members.iter().chain(&method.noises).for_each(|row| hasher.update(bytemuck::cast_slice(row)));
    fingerprint(format!("{}{:016x}", json!(method), hasher.digest()).as_bytes())
}

pub fn has(run: &Run, name: &str) -> bool {
    files(name).iter().any(|file| run.folder.join(file).exists())
}

pub fn put(lock: &Lock, run: &Run, method: &Method) -> Result<()> {
    let [file, former] = files(&method.name).map(|file| lock.folder.join(&file));
    let present = TENSORS.into_iter().zip([&method.members, &method.noises]).filter(|(_, rows)| !rows.is_empty());
    let stacks =
        present.map(|(name, rows)| Rows::from_floats(name, vec![rows[0].len()], rows.iter().map(Vec::as_slice)));
    let metadata = [
        ("origin", json!(cache_key(run, method.form)).to_string()),
        ("method", json!(method).to_string()),
        ("checksum", checksum(method)),
    ];
    write_streamed(&file, |out| tensors::write(out, stacks.collect(), &metadata).map(|()| file.clone()))?;
    remove(&former)
}

pub fn forget(lock: &Lock, name: &str) -> Result<()> {
    files(name).iter().try_for_each(|file| remove(&lock.folder.join(file)))
}

/// The method and its cache key, unless the file is damaged.
fn read(path: &Path) -> Option<(CacheKey, Method)> {
    let mut file = Reader::open(path).ok()?;
    let cache_key = serde_json::from_str(file.metadata("origin")?).ok()?;
    let mut method: Method = serde_json::from_str(file.metadata("method")?).ok()?;
    for (name, rows) in TENSORS.into_iter().zip([&mut method.members, &mut method.noises]) {
        *rows = (0..file.rows(name).unwrap_or(0)).map(|draw| file.row(name, draw)).collect::<Option<_>>()?;
    }
    (file.metadata("checksum")? == checksum(&method)).then_some((cache_key, method))
}

/// Calls `visit` on one method at a time, since they may be large. Refuses settings under which they would be other
/// methods.
pub fn each(run: &Run, mut visit: impl FnMut(&Method) -> Result<()>) -> Result<()> {
    // `put` removes a method's former file, so where there are both, an earlier release wrote the newer.
    let paths = [entries(&run.folder.join(FOLDER))?, entries(&run.folder.join(legacy::METHODS))?].concat();
    let by_key: BTreeMap<_, _> = paths.iter().map(|path| (path.file_stem(), path)).collect();
    for path in by_key.into_values() {
        let contents = if path.extension().is_some() { read(path) } else { legacy::method(&run.folder, path) };
        let Some((stored, method)) = contents else {
            return Err(Error::Failed(format!(
                "{} is damaged: it is truncated or was altered. Delete it, and judge that method again",
                path.display()
            )));
        };
        if let Some(conflict) = cache_key::difference(&stored, &cache_key(run, method.form), &[]) {
            return Err(input!(
                "{} has the method `{}`, which was judged with {conflict}; keep that, or use a new folder",
                run.path().display(),
                method.name
            ));
        }
        visit(&method)?;
    }
    Ok(())
}
