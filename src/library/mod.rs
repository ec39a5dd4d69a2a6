//! The parts of the public API that need the application: its readers, its warnings or its run folders.

mod llc;
mod sample;
mod training;

use std::path::Path;

use moonbayes_core::error::{Error, Result};

use crate::pipeline::commands::compare;
use crate::pipeline::{Context, open};
use crate::report;
use crate::settings::Change;
use crate::store::csv_files;
pub use llc::{LlcEstimate, estimate_llc, estimate_llcs, estimate_llcs_on};
pub use sample::Sample;
pub use training::train;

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
/// [`Error::Input`] for a wrong setting, table or folder; another kind if the work itself fails.
pub fn study(folder: impl AsRef<Path>, settings: &[&str]) -> Result<String> {
    let changes = settings.iter().map(|assignment| Change::parse(assignment)).collect::<Result<Vec<_>>>()?;
    let run = || compare::complete(&open::open(folder.as_ref(), &changes, Context::default())?)?.or_failure();
    let done = run().map_err(Error::without_advice)?;
    Ok(String::from_utf8_lossy(&csv_files::json(&report::json(&done.summary, &done.advisor))).into_owned())
}
