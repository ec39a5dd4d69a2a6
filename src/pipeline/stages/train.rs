//! The solutions: trained here, or imported.

use std::collections::BTreeMap;

use moonbayes_core::error::Result;
use moonbayes_paper::dynamics::sgd::{self, Schedule, Trajectory};
use moonbayes_paper::measure::solution::{Scorer, Solution};

use super::results::Results;
use super::stage::{ALL, Request, Stage};
use super::steps::Steps;
use crate::pipeline::open_run::OpenRun;
use crate::report::warnings;
use crate::store::cache_key::{self, SOLUTIONS};
use crate::store::chunks::ChunkDir;
use crate::store::{Run, solutions};

pub(super) const STEPS: Steps = Steps {
    size: |run| {
        let sgd = &run.settings.sgd;
        let dim = run.problem.network.dim();
        let each = if run.is_imported() { dim as f64 } else { sgd.trajectory_size(run.problem.n(), dim) };
        (sgd.seeds.len() as f64 * each, "sgd.seeds, sgd.epochs or network.hidden")
    },
    compute,
    load: |open_run, results| {
        results.take(open_run, Stage::Train, Some(request(&open_run.run))).map(|items| results.solutions = items)
    },
};

/// Imported networks cannot be made again, and owe nothing to training's numerics.
pub fn request(run: &Run) -> Request {
    Stage::Train.request(
        if run.is_imported() { 1 } else { run.revision },
        solutions::cache_key(run),
        run.settings.sgd.seeds.to_vec(),
    )
}

/// Trains the seeds that are missing, carrying on any that were trained for fewer epochs at this revision.
fn compute(open_run: &OpenRun, _: &Results) -> Result<()> {
    let run = &open_run.run;
    let network = &open_run.run.problem.network;
    let settings = &open_run.run.sgd();
    if run.is_imported() {
        return Ok(());
    }
    let done = request(run).dir(run)?.ids()?.items;
    let mut earlier = BTreeMap::new();
    for shorter in solutions::dirs_with_same_training(run)?
        .iter()
        .filter(|dir| cache_key::epochs(&dir.cache_key) < settings.epochs && settings.schedule == Schedule::Constant)
    {
        let wanted = |seed| {
            settings.seeds.has(seed)
                && open_run.context.takes(seed)
                && !done.contains_key(&seed)
                && !earlier.contains_key(&seed)
        };
        let loaded = shorter.load::<Solution>(wanted)?;
        if loaded.signature.is_some_and(|stored| stored.revision == run.revision) && !loaded.items.is_empty() {
            Stage::Train.require_same_engine(loaded.signature, open_run.context.engine.on_cpu())?;
            earlier.extend(loaded.items.into_iter().map(|(seed, solution)| (seed, solution.trajectory)));
        }
    }
    let scorer = scorer(open_run);
    request(run).fill(open_run, settings.epochs as u64, |seeds, tick| {
        let start =
            |seed: &u64| earlier.get(seed).cloned().unwrap_or_else(|| Trajectory::start(network, settings, *seed));
        let mut block: Vec<Trajectory> = seeds.iter().map(start).collect();
        for alike in block.chunk_by_mut(|a, b| a.epochs == b.epochs) {
            tick((alike.len() * alike[0].epochs) as u64);
            sgd::train(&*open_run.engine, network, settings, alike, tick);
        }
        Ok(scorer.score(block))
    })
}

/// What turns this run's networks into solutions.
pub fn scorer<'a>(open_run: &'a OpenRun) -> Scorer<'a> {
    let training = if open_run.run.is_imported() { None } else { Some(&open_run.run.settings.sgd) };
    Scorer::new(&open_run.run.problem, &*open_run.engine, open_run.context.engine.on_cpu(), training)
}

/// Fails if a `needed` seed is not trained, or if all are and none is a solution.
pub fn require(open_run: &OpenRun, results: &Results, needed: impl Fn(u64) -> bool) -> Result<()> {
    results.status(Stage::Train).require(needed)?;
    if !(results.status(Stage::Train).is_done() && results.finite_solutions().is_empty()) {
        return Ok(());
    }
    Err(warnings::all_diverged(results.solutions.len(), &results.advisor(open_run)))
}

/// Whether the run has SMC, and has never had solutions.
pub fn is_posterior_alone(open_run: &OpenRun, results: &Results) -> Result<bool> {
    let has_smc = results.status(Stage::Smc).is_done() || results.overrun.is_some();
    Ok(has_smc && !open_run.run.is_imported() && solutions::dirs_with_same_training(&open_run.run)?.is_empty())
}

/// What identifies the solutions to later stages: their cache key, and their engine or the key of their import.
pub fn identity(run: &Run, results: &Results) -> String {
    let status = results.status(Stage::Train);
    let made_by = if run.is_imported() {
        run.contents.import_key.clone().unwrap_or_else(|| results.fingerprint())
    } else {
        status.signature.map(String::from).unwrap_or_default()
    };
    format!("{} {made_by}", status.key)
}

/// Deletes what was computed from each of these solutions that is not `kept`.
pub fn forget(run: &Run, solutions: &ChunkDir, kept: impl Fn(u64) -> bool) -> Result<()> {
    let key = cache_key::digest(&solutions.cache_key);
    let depends = |dir: &ChunkDir| dir.cache_key.get(SOLUTIONS).is_some_and(|of| of.split(' ').next() == Some(&key));
    for stage in ALL.into_iter().filter(|stage| stage.is_by_seed()) {
        ChunkDir::all(run.path(), stage.about().folder)?
            .into_iter()
            .filter(depends)
            .try_for_each(|dir| dir.retain(&kept))?;
    }
    Ok(())
}
