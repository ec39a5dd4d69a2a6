//! Which of a run's output files are up to date. They come in groups, each with the settings that it depends on.

use moonbayes_core::error::Result;

use crate::settings::Settings;
use crate::store::derived::{Derived, File, part};
use crate::store::lock::Lock;
use crate::store::{Run, cache_key, legacy};

pub struct OutputGroup {
    pub name: &'static str,
    /// The starts of the names of the settings, beside the data and the network.
    depends_on: &'static [&'static str],
}

pub const SUMMARY: OutputGroup = OutputGroup { name: "sheets", depends_on: &[""] };
pub const REPORT: OutputGroup = OutputGroup { name: "report", depends_on: &[""] };
pub const CALIBRATION: OutputGroup = OutputGroup { name: "calibration", depends_on: &["sgd.", "llc.", "likelihood."] };
pub const LEMMA: OutputGroup = OutputGroup { name: "lemma", depends_on: &["sgd.", "cluster.", "prior."] };
pub const HISTORY: OutputGroup =
    OutputGroup { name: "history", depends_on: &["sgd.", "llc.", "likelihood.", "cluster."] };
pub const PATHS: OutputGroup =
    OutputGroup { name: "paths", depends_on: &["sgd.", "cluster.", "prior.", "llc.", "likelihood.", "tempering.xi"] };
const ALL: [&OutputGroup; 6] = [&SUMMARY, &REPORT, &CALIBRATION, &LEMMA, &HISTORY, &PATHS];

impl OutputGroup {
    pub fn basis(&self, run: &Run, settings: &Settings) -> String {
        cache_key::digest(&run.cache_key_under(settings, self.depends_on, &[]))
    }
}

/// The supplements that the run has under its present settings: each one's name and its part of the report.
pub fn supplements(run: &Run) -> Result<Vec<(&'static str, String)>> {
    let lock = run.folder.lock()?;
    let derived = derived(run, &lock);
    let current = [&HISTORY, &LEMMA, &PATHS, &CALIBRATION].into_iter().filter(|supplement| {
        derived.has(supplement.name) && !derived.is_stale(supplement.name, &supplement.basis(run, &run.settings))
    });
    Ok(current
        .filter_map(|supplement| {
            Some((supplement.name, String::from_utf8(run.folder.read(&part(supplement.name))?).ok()?))
        })
        .collect())
}

fn derived<'a>(run: &Run, lock: &'a Lock) -> Derived<'a> {
    Derived::read(lock, || {
        let unlisted =
            |group: &OutputGroup, saved| (group.name, legacy::group(&run.folder, group.name, group.basis(run, saved)));
        run.saved.iter().flat_map(|saved| ALL.map(|group| unlisted(group, saved))).collect()
    })
}

/// Removes every file that was not made under `settings`. Returns whether the report was among them, and if so calls
/// `salvage` while it is still there.
pub fn remove_stale(run: &Run, lock: &Lock, settings: &Settings, salvage: impl FnOnce()) -> Result<bool> {
    let mut derived = derived(run, lock);
    let loses_report = derived.is_stale(REPORT.name, &REPORT.basis(run, settings));
    if loses_report {
        salvage();
    }
    ALL.iter().try_for_each(|group| derived.remove_if_stale(group.name, &group.basis(run, settings)))?;
    derived.save()?;
    Ok(loses_report)
}

pub fn has_report(run: &Run, lock: &Lock) -> bool {
    derived(run, lock).has(REPORT.name)
}

/// Makes `files` the whole of a group, as made under the run's present settings.
pub fn replace(run: &Run, lock: &Lock, group: &OutputGroup, files: &[File]) -> Result<()> {
    derived(run, lock).replace(group.name, &group.basis(run, &run.settings), files)
}
