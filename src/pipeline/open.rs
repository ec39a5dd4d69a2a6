//! Applies a command's settings to a run, and checks them against what it holds. Nothing here writes.

use std::path::Path;

use moonbayes_core::error::{Result, require};
use moonbayes_paper::seeds::Seeds;
use moonbayes_paper::tempering::Beta;

use super::context::Context;
use super::open_run::OpenRun;
use crate::report::advice::Advisor;
use crate::settings::{Change, Settings};
use crate::store::folder::Purpose;
use crate::store::{Importing, Run, methods, solutions};

pub fn open<'a>(path: &Path, changes: &[Change], context: Context<'a>) -> Result<OpenRun<'a>> {
    open_for(path, changes, Importing::Nothing, context)
}

pub fn open_for<'a>(
    path: &Path,
    changes: &[Change],
    importing: Importing,
    context: Context<'a>,
) -> Result<OpenRun<'a>> {
    let mut run = Run::open(path, changes, importing)?;
    solutions::check_fit(&run)?;
    if !changes.is_empty() {
        methods::each(&run, |_| Ok(()))?;
    }
    run.settings.sgd.seeds = seeds_of(&run, changes)?;
    run.settings.validate()?;
    check_ladder(&run)?;
    let mut open_run = OpenRun::new(run, context);
    open_run.chose_k = changes.iter().any(|change| change.key == "cluster.k" && change.is_typed());
    Ok(open_run)
}

/// Like [`open`], but fails if the folder holds no run.
pub fn existing<'a>(path: &Path, changes: &[Change], context: Context<'a>) -> Result<OpenRun<'a>> {
    let start = Advisor::new(&Settings::default()).at(path).command("study");
    context.with_retries(path, || {
        require!(Purpose::Run.matches_folder(path), advice: [start.clone()]; "{} holds no run; start one with `{start}`", path.display());
        Ok(())
    })?;
    open(path, changes, context)
}

/// The settings that are measured against the posterior's nβ.
fn check_ladder(run: &Run) -> Result<()> {
    run.settings.smc.check_ladder(run.problem.n(), run.problem.temperature())?;
    let Some(n) = run.problem.temperature().fixed() else { return Ok(()) };
    let coldest = run.settings.smc.coldest.unwrap_or(n);
    if let Beta::Fixed(beta) = run.settings.tempering.beta {
        require!(
            beta * n <= coldest,
            "tempering.beta must be at most {}, which is the coldest that smc.coldest asks for, not {beta}",
            coldest / n
        );
    }
    Ok(())
}

/// A run's seeds only grow. Those in the store count too, unless they were trimmed away.
fn seeds_of(run: &Run, changes: &[Change]) -> Result<Seeds> {
    let mut stored = Vec::new();
    for dir in solutions::dirs_with_same_training(run)? {
        stored.extend(dir.ids()?.items.into_keys());
    }
    let asked = &run.settings.sgd.seeds;
    let defaults = Settings::default().sgd.seeds;
    let mut asking = changes.iter().filter(|change| change.key == "sgd.seeds");
    // The default is a mere placeholder until the first seed is trained.
    let saved = run.saved.as_ref().map(|saved| &saved.sgd.seeds);
    let placeholder = !run.is_imported() && stored.is_empty() && saved == Some(&defaults);
    stored.retain(|&seed| !run.contents.hides(seed));
    let own = match saved {
        Some(saved) if !placeholder => saved.union(&stored),
        _ => Seeds::default().union(&stored),
    };
    if !run.is_imported() {
        return Ok(own.union(asked));
    }
    // A preset's seeds are for training, and say nothing of imported networks.
    require!(
        !asking.any(Change::is_typed) || asked.iter().all(|&seed| own.has(seed)),
        "{} holds imported networks, and seeds cannot be trained beside them; use a new folder",
        run.path().display()
    );
    Ok(own)
}
