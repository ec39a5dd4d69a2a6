//! The command `judge`, which compares inference methods with the posterior.

use std::path::Path;

use moonbayes_core::error::{Result, require};
use moonbayes_input::chains::Axes;
use moonbayes_input::method::Entry;

use super::compare;
use super::sources::{self, Sources};
use crate::pipeline::Summarized;
use crate::pipeline::analysis::scoreboard;
use crate::pipeline::context::Context;
use crate::pipeline::open::open;
use crate::pipeline::outputs::{self, REPORT};
use crate::pipeline::stages;
use crate::pipeline::stages::Stage;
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

/// Adds or drops the methods and scores them, computing the posterior if it is missing.
pub fn judge(
    path: &Path,
    Judging { entries, forget, layers, axes }: &Judging,
    changes: &[Change],
    context: Context,
) -> Result<Summarized> {
    let mut open_run = if Purpose::Run.matches_folder(path) {
        open(path, changes, context)?
    } else {
        let files: Vec<_> = entries.iter().flat_map(|entry| entry.files.clone()).collect();
        sources::open_with_model_of(path, &files, layers, changes, context)?
    };
    let mut incoming_methods = Vec::new();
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
        let sample = sources::read(&open_run, &sources, changes).inspect_err(|_| open_run.warn_of_data_files())?;
        let notes = sample.notes();
        incoming_methods.push((sample.into_method(name)?, notes));
    }
    for name in forget {
        require!(entries.iter().all(|entry| entry.name != *name), "`{name}` is both given and to be forgotten");
        require!(methods::has(&open_run.run, name), "{} has no method `{name}` to forget", path.display());
    }
    stages::check(&open_run, &[Stage::Smc])?;
    open_run.announce();

    open_run.run.contents.judged = true;
    let lock = open_run.run.folder.lock()?;
    open_run.commit_under(&lock)?;
    // The report must not outlive its methods, but most of its pictures will do again.
    open_run.pictures();
    if outputs::has_report(&open_run.run, &lock) {
        open_run.announce_report_removed()?;
    }
    outputs::replace(&open_run.run, &lock, &REPORT, &[])?;
    for name in forget {
        methods::forget(&lock, name).and_then(|()| open_run.run.folder.forget(&scoreboard::cache_name(name)))?;
        context.note(&format!("Forgot `{name}`."));
    }
    for (method, notes) in incoming_methods {
        let replaces = methods::has(&open_run.run, &method.name);
        methods::put(&lock, &open_run.run, &method)?;
        context.note(&[vec![report::method_added(&method, replaces)], notes].concat().join(" "));
    }
    drop(lock);
    compare::posterior_only(&open_run, false)
}
