//! What each command does to a folder. The stages come in order, each computing only what the store lacks.

pub mod arrivals;
pub mod compare;
pub mod export;
pub mod history;
pub mod import;
mod inventory;
pub mod judge;
pub mod merge;
mod numbering;
pub mod open;
pub mod predict;
pub mod probes;
mod products;
mod reference;
mod scoreboard;
mod sharing;
pub mod slurm;
pub mod stages;
pub mod status;
mod study;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod trim;
pub mod wells;
mod work;

use std::path::Path;

use crate::error::Result;
use crate::settings::Change;
use crate::store::sheets;
pub use study::Study;
pub use work::{Event, MOST_SHARDS, Shard, Work};

/// Does what `moonbayes study` does, in silence, and returns the text of summary.json.
///
/// Each of `settings` is `KEY=VALUE`, as after `--set`. The work runs on rayon's current thread pool.
///
/// ```no_run
/// let summary = moonbayes::study("runs/fast", &["sgd.lr=0.03", "sgd.seeds=1000"])?;
/// # Ok::<(), moonbayes::Error>(())
/// ```
///
/// # Errors
/// [`Error::Input`](crate::Error::Input) for a wrong setting, table or folder; another kind if the work itself fails.
pub fn study(folder: impl AsRef<Path>, settings: &[&str]) -> Result<String> {
    let changes = settings.iter().map(|assignment| Change::parse(assignment)).collect::<Result<Vec<_>>>()?;
    let done = compare::complete(&open::open(folder.as_ref(), &changes, Work::default())?)?.or_failure()?;
    Ok(String::from_utf8_lossy(&sheets::json(&crate::report::json(&done.summary, &done.advisor))).into_owned())
}
