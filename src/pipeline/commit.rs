//! The moment at which a command's settings become the run's. Until then it can be refused with nothing changed.

use super::Study;
use super::products;
use super::stages::train;
use crate::error::{Result, input};
use crate::settings::Settings;
use crate::store::chunks::ChunkDir;
use crate::store::derived::File;
use crate::store::folder::Folder;
use crate::store::lock::Lock;
use crate::store::{Contents, Run};

/// The settings to save in a folder that held `opened` when this command read it. If another command has changed them
/// since, or is at work under them, only the seeds may differ, and the folder gets the seeds of both.
pub fn reconcile(folder: &Folder, lock: &Lock, opened: Option<&Settings>, own: &Settings) -> Result<(Settings, bool)> {
    let (busy, mut own) = (lock.is_busy()?, own.clone());
    let Some(mut theirs) = folder.settings()?.filter(|now| busy || Some(now) != opened) else {
        return Ok((own, false));
    };
    own.sgd.seeds = own.sgd.seeds.union(&theirs.sgd.seeds);
    theirs.sgd.seeds = own.sgd.seeds.clone();
    match theirs.departures_from(&own).first() {
        Some(setting) => Err(in_use(folder, setting)),
        None => Ok((own, true)),
    }
}

pub fn in_use(folder: &Folder, with: &str) -> crate::Error {
    input!("another command is using {} with {with}; wait for it to end, or use a new folder", folder.path().display())
}

impl Study<'_> {
    /// Creates the folder if need be, records the settings and the data, and removes what they put out of date.
    pub fn commit(&self) -> Result<()> {
        if self.presence.get().is_some() { Ok(()) } else { self.commit_under(&self.run.folder.lock()?) }
    }

    /// The pictures that the folder had before the commit. Many outlive a change of settings, and drawing is slow.
    pub(super) fn pictures(&self) -> &[File] {
        self.pictures.get_or_init(|| self.run.folder.pictures())
    }

    pub(super) fn commit_under(&self, lock: &Lock) -> Result<()> {
        let run = &self.run;
        let (settings, shared) = reconcile(&run.folder, lock, run.saved.as_ref(), &run.settings)?;
        if shared
            && Contents::read(&run.folder, &ChunkDir::all(run.path(), Run::SOLUTIONS)?)?.provenance
                != run.contents.provenance
        {
            return Err(in_use(&run.folder, if run.is_imported() { "trained solutions" } else { "imported networks" }));
        }
        train::check_fit(run)?;
        if run.saved.is_some() && products::retire_stale(run, lock, &settings, || _ = self.pictures())? {
            let renew = crate::report::advice::Advisor::new(&settings).at(run.path()).command("study");
            self.work.outdated(&renew);
        }
        run.save(lock, &settings)?;
        let presence = lock.enter()?;
        self.presence.get_or_init(|| presence);
        Ok(())
    }
}
