//! What folders of earlier releases lack, worked out from what they have.

use super::chunks::ChunkDir;
use super::derived::{Group, plot, table};
use super::folder::Folder;
use super::origin::{DATA, IMPORTED};
use super::sheets;
use crate::error::Result;
use crate::input::DataSettings;
use crate::limits;
use crate::model::data::{Data, Dataset};
use crate::settings::Settings;

/// Where findings used to be kept.
pub(super) fn caches() -> impl Iterator<Item = &'static str> {
    "store/comparison.toml store/cache/survey.msgpack store/cache/paper.msgpack store/cache/survey.postcard".split(' ')
}

/// With no list of its derived files, what a folder may have of this group. `basis` is what its settings give.
pub fn group(folder: &Folder, name: &str, basis: String) -> Group {
    let swept = Settings::default().flat().into_keys().chain(["llc.nbeta", "data.label"].map(str::to_owned));
    let swept: String = swept.map(|key| format!("sweep_{} ", key.replace('.', "_"))).collect();
    let [files, plots, tables] = match name {
        "sheets" => ["solutions.csv summary.json", "", ""],
        "report" => [
            "report.html",
            "fig1 fig3 fig4a fig4b clusters tempered_posterior diffusion_constant steady_state audit_uncertainty \
             audit_holdout audit_starts audit_clusters audit_coverage audit_choices",
            "table2 clusters diffusion choices",
        ],
        "calibration" => ["calibration.json", name, name],
        "lemma" => ["lemma.json", name, name],
        "sweep" => ["report.html sweep.csv", &swept, ""],
        _ => [""; 3],
    };
    // A report that was out of date was left in place, but its findings were taken out of the summary.
    let summary = || serde_json::from_slice::<serde_json::Value>(&folder.read(sheets::SUMMARY)?).ok();
    let is_stale = name == "report" && summary().is_none_or(|summary| summary["audit"].is_null());
    let plots = plots.split_whitespace().flat_map(|name| ["svg", "png"].map(|kind| plot(name, kind)));
    let tables = tables.split_whitespace().flat_map(|name| ["csv", "tex"].map(|kind| table(name, kind)));
    let files = files.split_whitespace().map(str::to_owned).chain(plots).chain(tables).collect();
    Group { basis: if is_stale { String::new() } else { basis }, files }
}

/// If the chunks have gone, the table of solutions still tells: imported networks alone have no displacement.
pub(super) fn is_imported(folder: &Folder, solutions: &[ChunkDir]) -> bool {
    let lists_one = |sheet: Vec<u8>| {
        csv::Reader::from_reader(&*sheet)
            .records()
            .flatten()
            .any(|row| row.get(1) == Some("ok") && row.get(5) == Some(""))
    };
    solutions.iter().any(|dir| dir.origin.contains_key(IMPORTED))
        || solutions.is_empty() && folder.read(sheets::SOLUTIONS).is_some_and(lists_one)
}

/// With no copy of its table a folder has only data.csv, which is either ours or the user's table itself. The work done tells which.
pub(super) fn data(folder: &Folder, wanted: &DataSettings, dirs: &[ChunkDir]) -> Result<Data> {
    let in_place = DataSettings { source: folder.join(sheets::DATA).to_string_lossy().into_owned(), ..wanted.clone() };
    let ours = folder.read(sheets::DATA).and_then(|sheet| read_data(&sheet));
    let (table, others) = (wanted.load(), [ours, in_place.load().ok()]);
    let was_used = |data: &&Data| dirs.iter().any(|dir| dir.origin.get(DATA) == Some(&data.fingerprint()));
    let mut candidates = table.iter().chain(others.iter().flatten());
    candidates.clone().find(was_used).or(candidates.next()).cloned().map_or(table, Ok)
}

/// Reads back what [`sheets::data`] wrote.
fn read_data(sheet: &[u8]) -> Option<Data> {
    let mut reader = csv::Reader::from_reader(sheet);
    let mut names: Vec<String> = reader.headers().ok()?.iter().map(str::to_owned).collect();
    names.pop().filter(|last| last == "label")?;
    let (mut values, mut labels) = (Vec::new(), Vec::new());
    for row in reader.records() {
        values.extend(row.ok()?.iter().map(|cell| cell.parse::<f32>().ok()).collect::<Option<Vec<_>>>()?);
        labels.push(values.pop().filter(|&label| (0..limits::CLASSES).any(|class| class as f32 == label))? as u8);
    }
    let features = ndarray::Array2::from_shape_vec((labels.len(), names.len()), values).ok()?;
    let classes = usize::from(*labels.iter().max().filter(|&&last| last > 0)?) + 1;
    let (train, classes) = (
        Dataset { names, features, labels, classes, ..Dataset::default() },
        (0..classes).map(|class| class.to_string()).collect(),
    );
    Some(Data { train, test: None, classes, scales: None, target_scales: None, notes: Default::default() })
}
