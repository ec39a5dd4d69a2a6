//! Methods coming in to be judged against the posterior.

use std::path::Path;

use moonbayes_core::error::{Result, require};
use moonbayes_input::chains::Axes;
use moonbayes_input::method::Entry;

use super::arrivals::{self, Sources};
use super::open::open;
use super::products::{self, REPORT};
use super::publish::Completion;
use super::stages::Stage;
use super::work::Work;
use super::{compare, scoreboard, stages};
use crate::report;
use crate::settings::Change;
use crate::store::folder::Purpose;
use crate::store::methods;

/// What `judge` is asked to do.
pub struct Judging {
    /// The methods to add or replace, and those to drop.
    pub entries: Vec<Entry>,
    pub forget: Vec<String>,
    pub layers: Vec<String>,
    pub axes: Option<Axes>,
}

/// Also computes the posterior if it is missing.
pub fn judge(
    path: &Path,
    Judging { entries, forget, layers, axes }: &Judging,
    changes: &[Change],
    work: Work,
) -> Result<Completion> {
    let mut study = if Purpose::Run.is_that_of(path) {
        open(path, changes, work)?
    } else {
        let files: Vec<_> = entries.iter().flat_map(|entry| entry.files.clone()).collect();
        arrivals::open_as_theirs(path, &files, layers, changes, work)?
    };
    let mut arrived = Vec::new();
    for Entry { name, files, chains, in_label_units } in entries {
        let sources = Sources {
            files,
            layers,
            axes: *axes,
            each_is_a_chain: *chains,
            in_label_units: *in_label_units,
            method: Some(name),
        };
        // Predictions may have been made at the rows of a test.csv that is damaged.
        let sample = arrivals::read(&study, &sources, changes).inspect_err(|_| study.warn_of_data_files())?;
        let notes = sample.notes();
        arrived.push((sample.into_method(name)?, notes));
    }
    for name in forget {
        require!(entries.iter().all(|entry| entry.name != *name), "`{name}` is both given and to be forgotten");
        require!(methods::has(&study.run, name), "{} has no method `{name}` to forget", path.display());
    }
    stages::check(&study, &[Stage::Smc])?;
    study.announce();

    study.run.contents.judged = true;
    let lock = study.run.folder.lock()?;
    study.commit_under(&lock)?;
    // The report must not outlive its methods, but most of its pictures will do again.
    study.pictures();
    if products::derived(&study.run, &lock).has(REPORT.name) {
        study.say_report_is_removed()?;
    }
    study.deliver_under(&lock, &[(&REPORT, &[])])?;
    for name in forget {
        methods::forget(&lock, name).and_then(|()| study.run.folder.forget(&scoreboard::cache_of(name)))?;
        work.note(&format!("Forgot `{name}`."));
    }
    for (method, notes) in arrived {
        let replaces = methods::has(&study.run, &method.name);
        methods::put(&lock, &study.run, &method)?;
        work.note(&[vec![report::arrived(&method, replaces)], notes].concat().join(" "));
    }
    drop(lock);
    compare::of_the_posterior(&study, false)
}
