//! The methods that a run has been given to judge. Each is one safetensors file, which a rename replaces whole.

use std::collections::BTreeMap;
use std::path::Path;

use moonbayes_core::error::{Error, Result, input};
use moonbayes_core::model::method::{Form, Method};
use safetensors::Dtype;
use serde_json::json;

use super::folder::{entries, remove, write_streamed};
use super::lock::Lock;
use super::origin::{self, DATA, Origin, fingerprint};
use super::solutions::START;
use super::tensors::{self, Reader, Rows};
use super::{Run, legacy};

const FOLDER: &str = "store/judged";
/// The file's one tensor, with a row for each draw.
const TENSOR: &str = "draws";

/// What names a method's files.
pub fn key(name: &str) -> String {
    fingerprint(name.as_bytes())
}

/// Its file, and the one that an earlier release would have made.
fn files(name: &str) -> [String; 2] {
    [format!("{FOLDER}/{}.safetensors", key(name)), format!("{}/{}", legacy::METHODS, key(name))]
}

/// What its draws would mean nothing without. Predictions need no network, but are laid out by its outputs.
fn origin(run: &Run, form: Form) -> Origin {
    let mut origin = run.origin(&[], &[START]);
    origin.retain(|key, _| form == Form::Weights || key == DATA || key == "network.logits");
    origin
}

/// Changes with anything about the method.
pub fn checksum(method: &Method) -> String {
    fingerprint(format!("{}{}", json!(method), fingerprint(bytemuck::cast_slice(&method.values))).as_bytes())
}

pub fn has(run: &Run, name: &str) -> bool {
    files(name).iter().any(|file| run.folder.join(file).exists())
}

pub fn put(lock: &Lock, run: &Run, method: &Method) -> Result<()> {
    let [file, former] = files(&method.name).map(|file| lock.folder.join(&file));
    let draws = Rows {
        name: TENSOR.to_owned(),
        kind: Dtype::F32,
        shape: vec![method.values.len() / method.draws],
        rows: method.members().map(|draw| bytemuck::cast_slice(draw).into()).collect(),
    };
    let metadata = [
        ("origin", json!(origin(run, method.form)).to_string()),
        ("method", json!(method).to_string()),
        ("checksum", checksum(method)),
    ];
    write_streamed(&file, |out| tensors::write(out, vec![draws], &metadata).map(|()| file.clone()))?;
    remove(&former)
}

pub fn forget(lock: &Lock, name: &str) -> Result<()> {
    files(name).iter().try_for_each(|file| remove(&lock.folder.join(file)))
}

/// The method and its origin, unless the file is damaged.
fn read(path: &Path) -> Option<(Origin, Method)> {
    let mut file = Reader::open(path).ok()?;
    let origin = serde_json::from_str(file.metadata("origin")?).ok()?;
    let mut method: Method = serde_json::from_str(file.metadata("method")?).ok()?;
    for draw in 0..method.draws {
        method.values.extend(file.row::<f32>(TENSOR, draw)?);
    }
    (file.metadata("checksum")? == checksum(&method)).then_some((origin, method))
}

/// By name. Refuses settings under which they would be other methods.
pub fn all(run: &Run) -> Result<Vec<Method>> {
    let mut found = Vec::new();
    for path in entries(&run.folder.join(FOLDER))? {
        found.push((read(&path), path));
    }
    // `put` removes a method's former file, so where there are both, an earlier release wrote the newer.
    for path in entries(&run.folder.join(legacy::METHODS))? {
        found.push((legacy::method(&run.folder, &path), path));
    }
    let mut methods = BTreeMap::new();
    for (contents, path) in found {
        let Some((stored, method)) = contents else {
            return Err(Error::Failed(format!(
                "{} is damaged: it is truncated or was altered. Delete it, and judge that method again",
                path.display()
            )));
        };
        if let Some(conflict) = origin::difference(&stored, &origin(run, method.form), &[]) {
            return Err(input!(
                "{} has the method `{}`, which was judged with {conflict}; keep that, or use a new folder",
                run.path().display(),
                method.name
            ));
        }
        methods.insert(method.name.clone(), method);
    }
    Ok(methods.into_values().collect())
}
