//! A run's own copy of a user's table, on which it lives from then on.

use serde::{Deserialize, Serialize};

use super::chunks::ChunkDir;
use super::folder::Folder;
use super::origin::DATA;
use super::{seal, sheets};
use crate::error::{Error, Result};
use crate::input::DataSettings;
use crate::model::data::Data;

const COPY: &str = "store/data.msgpack";
const SHEET: &str = "data.csv";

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
        (false, None) => recover(folder, wanted, dirs),
    }
}

/// The first release kept only data.csv, which was either ours or the user's table itself. The work done tells which.
fn recover(folder: &Folder, wanted: &DataSettings, dirs: &[ChunkDir]) -> Result<Data> {
    let in_place = DataSettings { source: folder.join(SHEET).to_string_lossy().into_owned(), ..wanted.clone() };
    let ours = folder.read(SHEET).and_then(|sheet| sheets::read_data(&sheet));
    let (table, others) = (wanted.load(), [ours, in_place.load().ok()]);
    let was_used = |data: &&Data| dirs.iter().any(|dir| dir.origin.get(DATA) == Some(&data.fingerprint()));
    let mut candidates = table.iter().chain(others.iter().flatten());
    candidates.clone().find(was_used).or(candidates.next()).cloned().map_or(table, Ok)
}

/// Keeps the copy, and writes data.csv unless the one that is there is not ours. `before` is what the run had.
pub fn save(folder: &Folder, settings: &DataSettings, data: &Data, before: Option<&DataSettings>) -> Result<()> {
    let had = match before {
        Some(before) if before.files().next().is_none() => before.load().ok(),
        _ => copy(folder).map(|copy| copy.data),
    };
    let is_source = |table: &std::path::Path| {
        table.canonicalize().is_ok_and(|table| folder.join(SHEET).canonicalize().is_ok_and(|sheet| sheet == table))
    };
    let is_outdated = |had: &Data| had.train != data.train && folder.read(SHEET) == Some(sheets::data(&had.train));
    if !folder.join(SHEET).exists() || had.as_ref().is_some_and(is_outdated) && !settings.file().is_some_and(is_source)
    {
        folder.write(SHEET, sheets::data(&data.train))?;
    }
    if settings.files().next().is_none() {
        return Ok(());
    }
    let copy = rmp_serde::to_vec_named(&Copy { settings: settings.clone(), data: data.clone() });
    seal::write(folder, COPY, DATA, &copy.map_err(|error| Error::Failed(error.to_string()))?)
}
