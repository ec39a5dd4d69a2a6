//! The command `merge`, which copies seeds from other runs.

use std::path::{Path, PathBuf};

use moonbayes_core::error::{Result, input, require};
use moonbayes_paper::seeds::Seeds;

use crate::pipeline::context::Context;
use crate::pipeline::open;
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{self, Stage};
use crate::store::chunks::ChunkDir;
use crate::store::folder::Purpose;
use crate::store::{cache_key, solutions};

/// Brings the other runs' work into the run at `path`, which if new takes the first one's settings.
/// Everything is checked before anything is copied.
pub fn merge<'a>(path: &Path, others: &[PathBuf], context: Context<'a>) -> Result<OpenRun<'a>> {
    let others: Vec<OpenRun> = others.iter().map(|other| open::existing(other, &[], context)).collect::<Result<_>>()?;
    let mut open_run = if Purpose::Run.matches_folder(path) {
        open::open(path, &[], context)?
    } else {
        OpenRun::new(others[0].run.moved_to(path)?, context)
    };
    let own = solutions::cache_key(&open_run.run);
    let mut engine = None;
    let mut seeds = Seeds::default();
    let mut hidden = Seeds::default();
    for run in [&open_run.run].into_iter().chain(others.iter().map(|other| &other.run)) {
        let name = run.path().display();
        let theirs = stages::train::request(run).dir(run)?;
        require!(
            !run.is_imported(),
            "{name} holds imported networks; export them and import the files together instead"
        );
        if let Some(difference) = cache_key::difference(&theirs.cache_key, &own, &[]) {
            return Err(input!(
                "{name} was trained with {difference}; only runs that differ in their seeds alone can be merged"
            ));
        }
        if let Some(theirs) = theirs.ids()?.signature {
            let first = *engine.get_or_insert(theirs);
            require!(
                first.engine == theirs.engine,
                "{name} was trained with engine {}, and cannot be mixed with solutions from {}",
                String::from(theirs),
                String::from(first)
            );
        }
        seeds = seeds.union(&run.settings.sgd.seeds);
        hidden = hidden.union(run.contents.hidden_seeds.as_deref().unwrap_or_default());
    }
    open_run.run.contents.hide(hidden.iter().copied().filter(|&seed| !seeds.has(seed)));
    open_run.run.settings.sgd.seeds = seeds;
    open_run.run.settings.validate()?;
    stages::check_size(&open_run.run, &[Stage::Train])?;
    open_run.commit()?;
    for run in others.iter().map(|other| &other.run) {
        let other = run.path();
        stages::train::request(run).dir(run)?.in_run(path).adopt(other)?;
        for stage in stages::ALL.into_iter().filter(|&stage| stage != Stage::Train).chain([Stage::Colder]) {
            // Later stages come along too, unless that would mix engines; then they are simply computed again.
            for theirs in ChunkDir::all(other, stage.about().folder)? {
                let own = theirs.in_run(path);
                let made_by = theirs.ids()?.signature;
                if own.ids()?.signature.is_none_or(|engine| Some(engine) == made_by) {
                    own.adopt(other)?;
                }
            }
        }
    }
    Ok(open_run)
}
