//! A run's own copy of a user's table, on which it lives from then on.

use serde::{Deserialize, Serialize};

use super::chunks::ChunkDir;
use super::folder::{Folder, remove, resolved};
use super::origin::DATA;
use super::{legacy, seal, sheets};
use crate::error::{Error, Result};
use crate::input::DataSettings;
use crate::model::data::{Data, Dataset};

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

/// Keeps the copy, and writes data.csv and test.csv, but not over one that is not ours. `before` is what the run had.
pub fn save(folder: &Folder, settings: &DataSettings, data: &Data, before: Option<&DataSettings>) -> Result<()> {
    let had = match before {
        Some(before) if before.files().next().is_none() => before.load().ok(),
        _ => copy(folder).map(|copy| copy.data),
    };
    let listed = |data: &Data| [Some(data.train.clone()), data.listed_test()];
    let before = had.as_ref().map(listed).unwrap_or_default();
    for ((name, set), before) in [sheets::DATA, sheets::TEST].into_iter().zip(listed(data)).zip(before) {
        let (path, is_ours) = (folder.join(name), |before: &Dataset| folder.read(name) == Some(sheets::data(before)));
        let is_source = settings.files().any(|table| resolved(table) == resolved(&path));
        if !path.exists() || before != set && before.as_ref().is_some_and(is_ours) && !is_source {
            set.map_or_else(|| remove(&path), |set| folder.write(name, sheets::data(&set)))?;
        }
    }
    if settings.files().next().is_none() {
        return Ok(());
    }
    let copy = rmp_serde::to_vec_named(&Copy { settings: settings.clone(), data: data.clone() });
    seal::write(folder, COPY, DATA, &copy.map_err(|error| Error::Failed(error.to_string()))?)
}
