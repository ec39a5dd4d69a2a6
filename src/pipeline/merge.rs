//! Seeds coming in from other runs.

use std::path::{Path, PathBuf};

use moonbayes_core::error::{Result, input, require};
use moonbayes_paper::seeds::Seeds;

use super::open;
use super::stages::{self, Stage};
use super::study::Study;
use super::work::Work;
use crate::store::chunks::ChunkDir;
use crate::store::folder::Purpose;
use crate::store::{origin, solutions};

/// Brings the other runs' work into the run at `path`, which if new takes the first one's settings.
/// Everything is checked before anything is copied.
pub fn merge<'a>(path: &Path, others: &[PathBuf], work: Work<'a>) -> Result<Study<'a>> {
    let others: Vec<Study> = others.iter().map(|other| open::existing(other, &[], work)).collect::<Result<_>>()?;
    let mut study = match Purpose::Run.is_that_of(path) {
        true => open::open(path, &[], work)?,
        false => Study::new(others[0].run.moved_to(path)?, work),
    };
    let (own, mut engine) = (solutions::origin(&study.run), None);
    let (mut seeds, mut hidden) = (Seeds::default(), Seeds::default());
    for run in [&study.run].into_iter().chain(others.iter().map(|other| &other.run)) {
        let (name, theirs) = (run.path().display(), stages::train::request(run).dir(run)?);
        require!(
            !run.is_imported(),
            "{name} holds imported networks; export them and import the files together instead"
        );
        if let Some(difference) = origin::difference(&theirs.origin, &own, &[]) {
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
    study.run.contents.hide(hidden.iter().copied().filter(|&seed| !seeds.has(seed)));
    study.run.settings.sgd.seeds = seeds;
    study.run.settings.validate()?;
    stages::check_size(&study.run, &[Stage::Train])?;
    study.commit()?;
    for run in others.iter().map(|other| &other.run) {
        let other = run.path();
        stages::train::request(run).dir(run)?.in_run(path).adopt(other)?;
        for stage in stages::ALL.into_iter().filter(|&stage| stage != Stage::Train).chain([Stage::Colder]) {
            // Later stages come along too, unless that would mix engines; then they are simply computed again.
            for theirs in ChunkDir::all(other, stage.about().folder)? {
                let (own, made_by) = (theirs.in_run(path), theirs.ids()?.signature);
                if own.ids()?.signature.is_none_or(|engine| Some(engine) == made_by) {
                    own.adopt(other)?;
                }
            }
        }
    }
    Ok(study)
}
