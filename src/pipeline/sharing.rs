//! Two commands in one folder.

use moonbayes_core::error::{Result, input};

use crate::settings::Settings;
use crate::store::folder::Folder;
use crate::store::lock::Lock;

pub struct Reconciled {
    pub settings: Settings,
    /// Whether another command has changed the folder's settings, or is working under them.
    pub is_shared: bool,
}

/// The settings to save in a folder that held `opened` when this command read it. If another command has changed them
/// since, or is at work under them, only the seeds may differ, and the folder gets the seeds of both.
pub fn reconcile(folder: &Folder, lock: &Lock, opened: Option<&Settings>, own: &Settings) -> Result<Reconciled> {
    let busy = lock.is_busy()?;
    let mut own = own.clone();
    let Some(mut theirs) = folder.settings()?.filter(|now| busy || Some(now) != opened) else {
        return Ok(Reconciled { settings: own, is_shared: false });
    };
    own.sgd.seeds = own.sgd.seeds.union(&theirs.sgd.seeds);
    theirs.sgd.seeds = own.sgd.seeds.clone();
    match theirs.changes_from(&own).first() {
        Some(setting) => Err(in_use(folder, setting)),
        None => Ok(Reconciled { settings: own, is_shared: true }),
    }
}

pub fn in_use(folder: &Folder, with: &str) -> moonbayes_core::error::Error {
    input!("another command is using {} with {with}; wait for it to end, or use a new folder", folder.path().display())
}
