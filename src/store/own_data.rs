//! A run's own copy of a user's table, on which it lives from then on.

use serde::{Deserialize, Serialize};

use super::chunks::ChunkDir;
use super::folder::Folder;
use super::origin::DATA;
use super::{legacy, seal, sheets};
use crate::error::{Error, Result};
use crate::input::DataSettings;
use crate::model::data::Data;

const COPY: &str = "store/data.msgpack";

#[derive(Serialize, Deserialize)]
struct Copy {
    settings: DataSettings,
    data: Data,
}

fn copy(folder: &Folder) -> Option<Copy> {
    rmp_serde::from_slice(&seal::read(folder, COPY, DATA)?).ok()
}

/// The data that `wanted` stands for. A table is read only if it is `named` outright or the run does not have it yet.
/// `saved` are the settings on disk, and `dirs` the work done so far.
pub fn load(
    folder: &Folder,
    wanted: &DataSettings,
    named: bool,
    saved: Option<&DataSettings>,
    dirs: &[ChunkDir],
) -> Result<Data> {
    if wanted.files().next().is_none() || saved != Some(wanted) {
        return wanted.load();
    }
    let own = copy(folder).filter(|copy| copy.settings == *wanted).map(|copy| copy.data);
    match (named && wanted.files().all(std::path::Path::exists), own) {
        (true, _) => wanted.load(),
        (false, Some(own)) => Ok(own),
        (false, None) => legacy::data(folder, wanted, dirs),
    }
}

/// Keeps the copy, and writes data.csv unless the one that is there is not ours. `before` is what the run had.
pub fn save(folder: &Folder, settings: &DataSettings, data: &Data, before: Option<&DataSettings>) -> Result<()> {
    let had = match before {
        Some(before) if before.files().next().is_none() => before.load().ok(),
        _ => copy(folder).map(|copy| copy.data),
    };
    let is_source = |table: &std::path::Path| {
        table
            .canonicalize()
            .is_ok_and(|table| folder.join(sheets::DATA).canonicalize().is_ok_and(|sheet| sheet == table))
    };
    let is_outdated =
        |had: &Data| had.train != data.train && folder.read(sheets::DATA) == Some(sheets::data(&had.train));
    if !folder.join(sheets::DATA).exists()
        || had.as_ref().is_some_and(is_outdated) && !settings.file().is_some_and(is_source)
    {
        folder.write(sheets::DATA, sheets::data(&data.train))?;
    }
    if settings.files().next().is_none() {
        return Ok(());
    }
    let copy = rmp_serde::to_vec_named(&Copy { settings: settings.clone(), data: data.clone() });
    seal::write(folder, COPY, DATA, &copy.map_err(|error| Error::Failed(error.to_string()))?)
}
