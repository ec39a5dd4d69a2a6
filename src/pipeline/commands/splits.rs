//! One scoreboard over several runs, which are splits of one table. It samples nothing.

use std::path::{Path, PathBuf};

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input, require};
use moonbayes_input::splits::have_the_same_rows;

use crate::pipeline::analysis::scoreboard;
use crate::pipeline::context::Context;
use crate::pipeline::open;
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{self, Stage};
use crate::pipeline::write;
use crate::report;
use crate::settings::FORMAT;
use crate::store::cache_key::{self, CacheKey};
use crate::store::derived::{Derived, REPORT};
use crate::store::folder::{Folder, Purpose, resolved};
use crate::store::{Run, csv_files};
use crate::summary::overview::DataOverview;
use crate::summary::splits::{Split, Splits};

pub fn gather(out: &Path, paths: &[PathBuf], context: Context) -> Result<Splits> {
    require!(
        !Purpose::Run.matches_folder(out),
        "{} is a run, and the first folder is the one to write: moonbayes scoreboard OUT RUN...",
        out.display()
    );
    let folder = Folder::open(out, Purpose::Scoreboard)?;
    let open_runs = paths.iter().map(|path| open::existing(path, &[], context)).collect::<Result<Vec<_>>>()?;
    let fingerprints: Vec<&String> = open_runs.iter().map(|open_run| &open_run.run.data_fingerprint).collect();
    for (index, OpenRun { run, .. }) in open_runs.iter().enumerate() {
        check_alike(&open_runs[0].run, run)?;
        if let Some(same) = fingerprints[..index].iter().position(|other| *other == fingerprints[index]) {
            return Err(input!(
                "{} and {} have the same split, which would make the errors look too small; give each run its own data.seed or test table",
                paths[same].display(),
                paths[index].display()
            ));
        }
    }
    let all =
        open_runs.iter().zip(names(paths)).map(|(open_run, name)| split(open_run, name, out)).collect::<Result<_>>()?;
    let splits = Splits { all, is_regression: open_runs[0].run.problem.noise.is_some() };

    let Run { problem, settings, .. } = &open_runs[0].run;
    let subject = report::problem_in_words(&DataOverview::from_problem(problem), settings, problem.parameters());
    let mut files = write::render(&report::splits::page(&splits, &subject), &[], report::Layout::Report, context)?;
    files.push((csv_files::SUMMARY.to_owned(), csv_files::json(&report::splits::json(&splits))));
    let lock = folder.lock()?;
    folder.save_settings(&format!("format = {FORMAT}\n"))?;
    Derived::read(&lock, Vec::new).replace("scoreboard", "", &files)?;
    Ok(splits)
}

/// The settings that its posterior depends on, but for those that choose the split or read a table.
fn model(run: &Run) -> CacheKey {
    let mut model = run.model();
    let is_generated = run.settings.data.is_generated();
    model.retain(|key, _| !key.starts_with("data.") || is_generated && key != "data.seed");
    model.insert("data.standardize".to_owned(), run.problem.data.scales.is_some().to_string());
    // A generated source's own noise is in `data.noise`, and differs a little between splits once it is standardized.
    if is_generated && run.settings.likelihood.noise.is_none() {
        model.remove("likelihood.noise");
    }
    model
}

fn check_alike(first: &Run, other: &Run) -> Result<()> {
    let names = format!("{} and {}", first.path().display(), other.path().display());
    let data = &other.problem.data;
    require!(
        data.test.is_some(),
        advice: [Advice::set("data.test", "0.1")];
        "{} has no test set, so it is no split; make its run with --set data.test=0.1 or a test table",
        other.path().display()
    );
    let are_generated = first.settings.data.is_generated() && other.settings.data.is_generated();
    require!(
        are_generated || have_the_same_rows(&first.problem.data, data),
        "{names} have different data: with their test sets, splits of one table have the same rows and columns"
    );
    cache_key::difference(&model(first), &model(other), &[])
        .map_or(Ok(()), |difference| Err(input!("{names} have different models or data: the first has {difference}")))
}

/// Each run's folder, with as few of its parents as tell it from the others.
fn names(paths: &[PathBuf]) -> Vec<String> {
    let paths: Vec<PathBuf> = paths.iter().map(|path| resolved(path)).collect();
    let ends = |depth: usize| {
        let end = |path: &PathBuf| PathBuf::from_iter(path.iter().skip(path.iter().count().saturating_sub(depth)));
        Vec::from_iter(paths.iter().map(|path| end(path).display().to_string()))
    };
    let differ = |names: &Vec<String>| (0..names.len()).all(|index| !names[..index].contains(&names[index]));
    (1..64).map(ends).find(differ).unwrap_or_else(|| ends(1))
}

/// The relative path from the folder `from` to a run's report, if it has one. There is none if it would spell out the
/// whole path.
fn link(from: &Path, run: &Run) -> Option<String> {
    let from = resolved(from);
    let to = resolved(&run.path().join(REPORT));
    let shared = from.ancestors().find(|folder| to.starts_with(folder)).filter(|folder| folder.parent().is_some())?;
    let up = from.strip_prefix(shared).ok()?.iter().map(|_| "..".into());
    let down = to.strip_prefix(shared).ok()?.iter().map(|part| part.to_string_lossy());
    to.exists().then(|| Vec::from_iter(up.chain(down)).join("/"))
}

fn split(open_run: &OpenRun, name: String, out: &Path) -> Result<Split> {
    let results = stages::read_and_check(open_run)?;
    if results.overrun.is_none() {
        results.status(Stage::Smc).require(|_| true)?;
    }
    Ok(Split {
        name,
        link: link(out, &open_run.run),
        rows: scoreboard::rows(open_run, &results)?,
        is_withheld: results.posterior().is_none(),
    })
}
