//! Seeds coming in from other runs.

use std::path::{Path, PathBuf};

use super::stages::{self, TRAIN, train};
use super::{Study, Work};
use crate::error::{Result, input, require};
use crate::seeds::Seeds;
use crate::store::chunks::ChunkDir;
use crate::store::folder::Purpose;
use crate::store::origin;

impl<'a> Study<'a> {
    /// Brings the other runs' work into the run at `path`, which if new takes the first one's settings.
    /// Everything is checked before anything is copied.
    pub fn merge(path: &Path, others: &[PathBuf], work: Work<'a>) -> Result<Self> {
        let others: Vec<Study> =
            others.iter().map(|other| Study::open_existing(other, &[], work)).collect::<Result<_>>()?;
        let mut study = match Purpose::Run.is_that_of(path) {
            true => Study::open(path, &[], work)?,
            false => Study::on(others[0].run.moved_to(path)?, work),
        };
        let (dir, mut engine) = (train::dir(&study.run), None);
        let (mut seeds, mut hidden) = (Seeds::default(), Seeds::default());
        for run in [&study.run].into_iter().chain(others.iter().map(|other| &other.run)) {
            let (name, theirs) = (run.path().display(), train::dir(run));
            require!(
                !run.is_imported(),
                "{name} holds imported networks; export them and import the files together instead"
            );
            if let Some(difference) = origin::difference(&theirs.origin, &dir.origin, &[]) {
                return Err(input!(
                    "{name} was trained with {difference}; only runs that differ in their seeds alone can be merged"
                ));
            }
            if let Some(theirs) = theirs.ids()?.engine {
                let first = engine.get_or_insert_with(|| theirs.clone());
                require!(
                    *first == theirs,
                    "{name} was trained with engine {theirs}, and cannot be mixed with solutions from {first}"
                );
            }
            seeds = seeds.union(&run.settings.sgd.seeds);
            hidden = hidden.union(run.contents.hidden_seeds.as_deref().unwrap_or_default());
        }
        study.run.contents.hide(hidden.iter().copied().filter(|&seed| !seeds.has(seed)));
        study.run.settings.sgd.seeds = seeds;
        study.run.settings.validate()?;
        study.check_size(&[&TRAIN])?;
        study.commit()?;
        for other in others.iter().map(|other| other.run.path()) {
            dir.adopt(other)?;
            for stage in stages::ALL.iter().filter(|stage| stage.name != TRAIN.name) {
                // Later stages come along too, unless that would mix engines; then they are simply computed again.
                for theirs in ChunkDir::all(other, stage.folder)? {
                    let (own, made_by) = (theirs.in_run(path), theirs.ids()?.engine);
                    if own.ids()?.engine.is_none_or(|engine| Some(engine) == made_by) {
                        own.adopt(other)?;
                    }
                }
            }
        }
        Ok(study)
    }
}
