//! Converts what folders of earlier releases hold into today's form, as they are read.

use std::borrow::Cow;
use std::path::Path;

use moonbayes_core::error::{Result, input};
use moonbayes_core::limits;
use moonbayes_core::model::data::{Data, Dataset, MAX_DISTANCE_POINTS, MAX_JUDGED_POINTS};
use moonbayes_core::model::network::{Layer, Network};
use moonbayes_core::sample::method::Method;
use moonbayes_core::sampler::{Curve, DrawCount, Kind, Particles, Replicate, Round, SmcSettings};
use moonbayes_core::stats::residual_deviation;
use moonbayes_core::table_notes::Columns;
use moonbayes_input::{DataSettings, FarScale, Task, list};
use serde::{Deserialize, Serialize};

use super::cache_key::{CacheKey, DATA, IMPORTED};
use super::chunks::{ChunkDir, Record};
use super::derived::{Group, plot, table};
use super::folder::Folder;
use super::{checksummed, csv_files};
use crate::settings::Settings;

/// The cache files of earlier releases.
pub(super) fn caches() -> impl Iterator<Item = &'static str> {
    "store/comparison.toml store/cache/survey.msgpack store/cache/paper.msgpack store/cache/survey.postcard".split(' ')
}

/// The folder in which earlier releases kept judged methods.
pub(super) const METHODS: &str = "store/methods";

/// A method's file there, unless it is damaged. It has a line of JSON, and then the draws as little-endian `f32`.
pub(super) fn method(folder: &Folder, path: &Path) -> Option<(CacheKey, Method)> {
    #[derive(Deserialize)]
    struct Header {
        #[serde(rename = "origin")]
        cache_key: CacheKey,
        method: Method,
    }
    let body = checksummed::read(folder, &format!("{METHODS}/{}", path.file_name()?.display()), "method")?;
    let end = body.iter().position(|&byte| byte == b'\n')?;
    let Header { cache_key, mut method } = serde_json::from_slice(&body[..end]).ok()?;
    let values: Vec<f32> = body[end + 1..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    method.members = values.chunks(values.len() / method.draws).map(Vec::from).collect();
    Some((cache_key, method))
}

/// With no list of its derived files, what a folder may have of this group. `basis` is what its settings give.
pub fn group(folder: &Folder, name: &str, basis: String) -> Group {
    let swept = Settings::default()
        .flat()
        .into_keys()
        .chain(["llc.nbeta", "data.label", "data.standardize"].map(str::to_owned));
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
    let summary = || serde_json::from_slice::<serde_json::Value>(&folder.read(csv_files::SUMMARY)?).ok();
    let is_stale = name == "report" && summary().is_none_or(|summary| summary["audit"].is_null());
    let plots = plots.split_whitespace().flat_map(|name| ["svg", "png"].map(|kind| plot(name, kind)));
    let tables = tables.split_whitespace().flat_map(|name| ["csv", "tex"].map(|kind| table(name, kind)));
    let files = files.split_whitespace().map(str::to_owned).chain(plots).chain(tables).collect();
    Group { basis: if is_stale { String::new() } else { basis }, files }
}

/// If the chunks have gone, the table of solutions still tells: imported networks alone have no displacement.
pub(super) fn is_imported(folder: &Folder, solutions: &[ChunkDir]) -> bool {
    let lists_one = |file: Vec<u8>| {
        csv::Reader::from_reader(&*file)
            .records()
            .flatten()
            .any(|row| row.get(1) == Some("ok") && row.get(5) == Some(""))
    };
    solutions.iter().any(|dir| dir.cache_key.contains_key(IMPORTED))
        || solutions.is_empty() && folder.read(csv_files::SOLUTIONS).is_some_and(lists_one)
}

/// The noise of a regression whose folder neither states nor has chosen one: what a linear fit leaves of the targets, to
/// three digits. It holds only for the `source` that the folder was made for.
pub(super) fn noise(folder: &Folder, source: &DataSettings, data: &Dataset) -> Result<Option<f64>> {
    let saved = if data.is_regression() { folder.settings_with_choices()? } else { None };
    let Some(saved) = saved.filter(|saved| saved.likelihood.noise.is_none()).map(|saved| saved.data) else {
        return Ok(None);
    };
    let was_this_regression = match source.file() {
        Some(_) => saved.file().is_some() && saved.task != Some(Task::Classification) && saved.classes.is_none(),
        None => saved.source == source.source,
    };
    if !was_this_regression {
        return Ok(None);
    }
    let features = data.names.len();
    let some = data.sample("linear fit", (200_000_000 / features.pow(2)).clamp(2 * features, 20_000));
    let noise = residual_deviation(some.features.view(), some.targets.view());
    if noise > 1e-5 * some.baseline_loss().sqrt() { Ok(format!("{noise:.2e}").parse().ok()) } else { Ok(None) }
}

/// Whether a folder that does not list its contents has any, as one of the first release does.
pub(super) fn has_work(folder: &Folder) -> bool {
    ["store/sgd", "store/smc"].iter().any(|stage| folder.join(stage).exists())
}

/// With no copy of its table a folder has only data.csv, which is either ours or the user's table itself. The work done
/// tells which.
pub(super) fn data(folder: &Folder, wanted: &DataSettings, far_scale: FarScale) -> Result<Data> {
    let in_place =
        DataSettings { source: folder.join(csv_files::DATA).to_string_lossy().into_owned(), ..wanted.clone() };
    let ours = folder.read(csv_files::DATA).and_then(|file| read_data(&file));
    let table = wanted.load(far_scale);
    let in_place = in_place.load(far_scale).ok();
    let mut used = Vec::new();
    for stage in ["sgd", "smc"] {
        used.extend(ChunkDir::all(folder.path(), stage)?.into_iter().filter_map(|mut dir| dir.cache_key.remove(DATA)));
    }
    if used.is_empty() {
        return table.or_else(|error| ours.or(in_place).ok_or(error));
    }
    table.ok().into_iter().chain(ours).chain(in_place).find(|data| used.contains(&data.fingerprint())).ok_or_else(|| {
        input!(
            "neither {} nor the run's data.csv has the data that {} was computed from; put the table back as it was",
            wanted.source,
            folder.path().display()
        )
    })
}

/// Brings up to date the `data` of an earlier release's `copy` of a table. That had its classes in lower case beside
/// their spellings, only noted doubtful features, and did not list the columns.
pub(super) fn upgrade(copy: &[u8], data: &mut Data) {
    #[derive(Deserialize)]
    struct Copy {
        data: Read,
    }
    #[derive(Deserialize)]
    struct Read {
        reading: Notes,
    }
    #[derive(Deserialize)]
    struct Notes {
        counters: Vec<String>,
        likelier_label: Option<String>,
        #[serde(default)]
        spellings: Vec<Vec<String>>,
    }
    if !data.notes.columns.names.is_empty() {
        return;
    }
    let Ok(Copy { data: Read { reading: old } }) = rmp_serde::from_slice(copy) else { return };
    for (class, spellings) in data.classes.iter_mut().zip(&old.spellings) {
        if let [usual, others @ ..] = &spellings[..] {
            class.clone_from(usual);
            data.notes.merged.extend(others.iter().map(|other| [other.clone(), usual.clone()]));
        }
    }
    data.notes.doubtful = old.counters.into_iter().chain(old.likelier_label).collect();
    // Without a header the other columns went by their numbers. With one, all are found by name.
    let numbers = |names: Vec<String>| {
        names.iter().map(|name| name.parse::<usize>().ok()?.checked_sub(1)).collect::<Option<Vec<_>>>()
    };
    let labels = numbers(list::parsed(data.notes.label.as_deref().unwrap_or_default()));
    if let (None, Some(labels), Some(left_out)) = (data.notes.header, labels, numbers(data.notes.left_out.clone())) {
        let width = data.train.names.len() + labels.len() + left_out.len();
        let features = (0..width).filter(|column| !labels.contains(column) && !left_out.contains(column)).collect();
        data.notes.columns = Columns { names: vec![String::new(); width], features, labels };
    }
}

/// The data in the order of the run's data.csv and test.csv. A folder that does not keep the rows' order had a long test
/// set shuffled, and judged methods at its first rows.
pub(super) fn as_listed(data: &Data, keeps_row_order: bool) -> Cow<'_, Data> {
    let rows = data.held_out().len();
    if keeps_row_order || rows <= MAX_DISTANCE_POINTS {
        return Cow::Borrowed(data);
    }
    let test = data.test.as_ref().map(|test| test.sample("listed", rows));
    Cow::Owned(Data { test, rows_to_judge: Some((0..rows.min(MAX_JUDGED_POINTS)).collect()), ..data.clone() })
}

/// A replicate of SMC up to its revision 3. The posterior was the last rung, and any later draws of it lay draw after
/// draw. Only log Z at the posterior was kept, without its nβ.
pub(super) fn replicate(record: &Record) -> Option<Replicate> {
    let read = |particles, losses| Some(Particles { particles: record.get(particles)?, losses: record.get(losses)? });
    let [log_z, stages] = record.numbers("evidence")?;
    let count = record.cache_key.get("smc.particles")?.parse().ok()?;
    let mut rungs = read("particles", "losses")?.split(count);
    let mut draws = vec![rungs.pop()?];
    draws.extend(read("draws", "draw_losses").iter().flat_map(|later| later.split(count)));
    let posterior = Particles::gathered((0..count).flat_map(|particle| draws.iter().map(move |draw| (draw, particle))));
    let forward = Curve(vec![[0.0, 0.0], [f64::NAN, log_z]]);
    Some(Replicate { rungs, posterior, forward, stages: stages as usize, ..Replicate::default() })
}

/// The round that the first replicates of this `revision` amount to. Up to the third, no draws are known to form chains.
pub fn first_round(settings: SmcSettings, revision: u32) -> Round {
    Round { draws: if revision <= 3 { DrawCount::Each(1) } else { settings.draws }, ..settings.first_round() }
}

/// The entry that named a later round in the cache keys of SMC's revision 4.
const CHOSEN: &str = "chosen";

#[derive(Serialize, Deserialize)]
struct Chosen {
    replicates: usize,
    particles: usize,
    effort: f64,
    focus: Vec<f64>,
    expected_work: f64,
    earlier_evidence: Option<f64>,
    spent: f64,
}

/// The later round of revision 4 that a cache key names, if it names one.
pub fn later_round(cache_key: &CacheKey, draws: DrawCount) -> Option<Round> {
    let Chosen { particles, effort, focus, expected_work, earlier_evidence, spent, .. } =
        serde_json::from_str(cache_key.get(CHOSEN)?).ok()?;
    let kind = Kind::Smc;
    Some(Round {
        kind,
        particles,
        effort,
        draws,
        allocation: focus,
        expected_work,
        earlier_evidence,
        spent,
        adds_to: None,
    })
}

/// What revision 4 added to a cache key for this round, unless it is the first.
pub fn entry_for_round(round: &Round, replicates: usize) -> Option<(String, String)> {
    let Round { particles, effort, allocation, expected_work, earlier_evidence, spent, .. } = round.clone();
    let chosen = Chosen { replicates, particles, effort, focus: allocation, expected_work, earlier_evidence, spent };
    (spent > 0.0).then(|| (CHOSEN.to_owned(), serde_json::json!(chosen).to_string()))
}

/// Whether an earlier release changed imported `networks` to fit the run's model: by merging two logits, or by filling
/// in biases. A folder that `keeps_row_order` is of a later one.
pub fn changed_networks(
    keeps_row_order: bool,
    merged_logits: &[String],
    network: &Network,
    networks: &[&[f32]],
) -> bool {
    let is_filled_in = |layer: &Layer| {
        layer.biased && networks.iter().all(|weights| weights[layer.biases()].iter().all(|&bias| bias == 0.0))
    };
    !merged_logits.is_empty() || !keeps_row_order && !networks.is_empty() && network.layers().iter().any(is_filled_in)
}

/// Reads back a data.csv that the program wrote.
fn read_data(file: &[u8]) -> Option<Data> {
    let mut reader = csv::Reader::from_reader(file);
    let mut names: Vec<String> = reader.headers().ok()?.iter().map(str::to_owned).collect();
    names.pop().filter(|last| last == "label")?;
    let mut values = Vec::new();
    let mut labels = Vec::new();
    for row in reader.records() {
        values.extend(row.ok()?.iter().map(|cell| cell.parse::<f32>().ok()).collect::<Option<Vec<_>>>()?);
        labels.push(values.pop().filter(|&label| (0..limits::CLASSES).any(|class| class as f32 == label))? as u8);
    }
    let features = ndarray::Array2::from_shape_vec((labels.len(), names.len()), values).ok()?;
    let classes = usize::from(*labels.iter().max().filter(|&&last| last > 0)?) + 1;
    let train = Dataset { names, features, labels, classes, ..Dataset::default() };
    let classes = (0..classes).map(|class| class.to_string()).collect();
    Some(Data { train, classes, ..Data::default() })
}
