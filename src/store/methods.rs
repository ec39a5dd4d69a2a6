//! The methods that a run has been given to judge. Each is one file, which a rename replaces whole.

use serde::{Deserialize, Serialize};

use super::folder::{entries, remove};
use super::lock::Lock;
use super::origin::{self, DATA, Origin, fingerprint};
use super::solutions::START;
use super::{Run, seal};
use crate::error::{Error, Result, input};
use crate::model::method::{Form, Method};

const FOLDER: &str = "store/methods";
const SEAL: &str = "method";

/// The first line of a file. The draws follow, as little-endian `f32`.
#[derive(Serialize, Deserialize)]
struct Header<M> {
    origin: Origin,
    method: M,
}

/// What names a method's files.
pub fn key(name: &str) -> String {
    fingerprint(name.as_bytes())
}

fn file(name: &str) -> String {
    format!("{FOLDER}/{}", key(name))
}

/// What its draws would mean nothing without. Predictions need no network, but are laid out by its outputs.
fn origin(run: &Run, form: Form) -> Origin {
    let mut origin = run.origin(&[], &[START]);
    origin.retain(|key, _| form == Form::Weights || key == DATA || key == "network.logits");
    origin
}

pub fn has(run: &Run, name: &str) -> bool {
    run.folder.join(&file(name)).exists()
}

pub fn put(lock: &Lock, run: &Run, method: &Method) -> Result<()> {
    let header = serde_json::json!(Header { origin: origin(run, method.form), method });
    let body = [format!("{header}\n").as_bytes(), bytemuck::cast_slice(&method.values)].concat();
    seal::write(lock.folder, &file(&method.name), SEAL, &body)
}

pub fn forget(lock: &Lock, name: &str) -> Result<()> {
    remove(&lock.folder.join(&file(name)))
}

/// By name. Refuses settings under which they would be other methods.
pub fn all(run: &Run) -> Result<Vec<Method>> {
    let read = |path: &std::path::PathBuf| {
        let unpack = |body: Vec<u8>| {
            let end = body.iter().position(|&byte| byte == b'\n')?;
            let Header::<Method> { origin, method } = serde_json::from_slice(&body[..end]).ok()?;
            Some((
                origin,
                Method {
                    values: body[end + 1..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
                    ..method
                },
            ))
        };
        let name = format!("{FOLDER}/{}", path.file_name().unwrap_or_default().display());
        let (held, method) = seal::read(&run.folder, &name, SEAL).and_then(unpack).ok_or_else(|| {
            Error::Failed(format!(
                "{} is damaged: it is truncated or was altered. Delete it, and judge that method again",
                path.display()
            ))
        })?;
        match origin::difference(&held, &origin(run, method.form), &[]) {
            Some(conflict) => Err(input!(
                "{} has the method `{}`, which was judged with {conflict}; keep that, or use a new folder",
                run.path().display(),
                method.name
            )),
            None => Ok(method),
        }
    };
    let mut methods = entries(&run.folder.join(FOLDER))?.iter().map(read).collect::<Result<Vec<_>>>()?;
    methods.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(methods)
}
