//! A run's own copy of a user's table, which it uses from then on, and the data.csv and test.csv that show it.

use moonbayes_core::error::Result;
use moonbayes_core::model::data::Data;
use moonbayes_input::saved::{SavedData, data_csv};
use moonbayes_input::{DataSettings, FarScale};

use super::cache_key::DATA;
use super::folder::{Folder, remove, resolved};
use super::{checksummed, csv_files, legacy};

const COPY: &str = "store/data.msgpack";

fn read_copy(folder: &Folder) -> Option<SavedData> {
    let bytes = checksummed::read(folder, COPY, DATA)?;
    let mut copy = SavedData::from_bytes(&bytes)?;
    legacy::upgrade(&bytes, &mut copy.data);
    Some(copy)
}

/// The data that `wanted` stands for. A table is read only if it is `named` outright or the run does not have it yet.
/// `saved` are the settings on disk.
pub fn load(
    folder: &Folder,
    wanted: &mut DataSettings,
    named: bool,
    saved: Option<&DataSettings>,
    far_scale: FarScale,
) -> Result<Data> {
    if wanted.files().next().is_none() {
        return wanted.load(far_scale);
    }
    let is_unchanged = saved == Some(wanted) && !(named && wanted.files().all(std::path::Path::exists));
    match read_copy(folder) {
        Some(own) if is_unchanged && own.settings == *wanted => Ok(own.data),
        _ if is_unchanged => {
            // Only the settings file now says what was chosen, and data.csv cannot show it.
            *wanted = folder.settings_with_choices()?.map_or(wanted.clone(), |settings| settings.data);
            legacy::data(folder, wanted, far_scale)
        }
        // What was chosen for a run holds for as long as the table gives the same data.
        Some(SavedData { data: own, .. }) => match wanted.reproducing(&own).load(far_scale) {
            Ok(mut same) if same.fingerprint() == own.fingerprint() => {
                same.notes.standardized_for = own.notes.standardized_for;
                same.notes.doubtful = own.notes.doubtful;
                Ok(same)
            }
            _ => wanted.load(far_scale),
        },
        None => wanted.load(far_scale),
    }
}

/// The name of each of the two files and what it should contain, if the data has such a set.
fn csv_files_of(data: &Data, keeps_row_order: bool) -> [(&'static str, Option<Vec<u8>>); 2] {
    let data = &legacy::as_listed(data, keeps_row_order);
    [(csv_files::DATA, Some(data_csv(&data.train))), (csv_files::TEST, data.test.as_ref().map(data_csv))]
}

/// Whether a file's place is taken by the user's own table.
fn is_source(folder: &Folder, settings: &DataSettings, name: &str) -> bool {
    settings.files().any(|table| resolved(table) == resolved(&folder.join(name)))
}

/// data.csv or test.csv, where it is not what the run uses.
pub struct AlteredFile {
    pub name: String,
    pub is_truncated: bool,
}

fn fault(name: &str, found: &[u8], right: &[u8]) -> Option<AlteredFile> {
    (found != right).then(|| AlteredFile { name: name.to_owned(), is_truncated: right.starts_with(found) })
}

/// Where data.csv or test.csv is not what the run uses. Only a folder of an earlier release may lack one.
pub fn faults(folder: &Folder, settings: &DataSettings, data: &Data, keeps_row_order: bool) -> Vec<AlteredFile> {
    let file_fault = |(name, right): (&str, Option<Vec<u8>>)| {
        let found = folder.read(name).or(keeps_row_order.then(Vec::new))?;
        if is_source(folder, settings, name) { None } else { fault(name, &found, &right?) }
    };
    csv_files_of(data, keeps_row_order).into_iter().filter_map(file_fault).collect()
}

/// Keeps the copy, and writes data.csv and test.csv, but not over anything that we did not write. `before` are the
/// settings that the run had. Returns what was wrong with the two: one that was truncated is now restored.
pub fn save(
    folder: &Folder,
    settings: &DataSettings,
    data: &Data,
    keeps_row_order: bool,
    before: Option<&DataSettings>,
) -> Result<Vec<AlteredFile>> {
    let kept = read_copy(folder);
    let earlier_files = std::cell::LazyCell::new(|| {
        let had = match before {
            Some(before) if before.files().next().is_none() => before.load(FarScale::Leave).ok(),
            _ => kept.as_ref().map(|copy| copy.data.clone()),
        };
        had.map(|had| csv_files_of(&had, keeps_row_order))
    });
    let mut faults = Vec::new();
    for (index, (name, right)) in csv_files_of(data, keeps_row_order).into_iter().enumerate() {
        let found = folder.read(name);
        if found == right || is_source(folder, settings, name) {
            continue;
        }
        let is_due = found.is_none() || earlier_files.as_ref().is_some_and(|earlier| earlier[index].1 == found);
        let fault =
            if is_due { None } else { found.zip(right.as_ref()).and_then(|(found, right)| fault(name, &found, right)) };
        if is_due || fault.as_ref().is_some_and(|fault| fault.is_truncated) {
            right.map_or_else(|| remove(&folder.join(name)), |right| folder.write(name, right))?;
        }
        faults.extend(fault);
    }
    if settings.files().next().is_some() {
        let copy = SavedData { settings: settings.clone(), data: data.clone() }.bytes()?;
        if kept.as_ref().map(SavedData::bytes).transpose()?.as_ref() != Some(&copy) {
            checksummed::write(folder, COPY, DATA, &copy)?;
        }
    }
    Ok(faults)
}
