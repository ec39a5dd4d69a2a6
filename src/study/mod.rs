//! The stages in order, each computing only what its shelf lacks.

mod compare;
mod exchange;
mod holdings;
mod present;
mod probes;
pub mod slurm;
mod stages;
pub mod sweep;
pub mod wells;
mod work;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::analysis::Comparison;
use crate::analysis::summary::Summary;
use crate::dynamics::Tick;
use crate::engine::Engine;
use crate::error::{Result, require};
use crate::run::Run;
use crate::run::store::{Shelf, Stored};
use crate::settings::Change;
pub use exchange::Exported;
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
    let Outcome { summary, comparison } = Study::open(folder.as_ref(), &changes, Work::default())?.complete()?;
    Ok(format!("{:#}\n", summary.to_json(comparison.as_ref())))
}

pub struct Study<'a> {
    pub run: Run,
    work: Work<'a>,
    engine: Box<dyn Engine + Send>,
    /// Other runs that may already hold some of this one's work: a sweep's other cells.
    neighbours: &'a [PathBuf],
}

/// What a command leaves behind: summary.json, and the comparison if it is up to date.
pub struct Outcome {
    pub summary: Summary,
    pub comparison: Option<Comparison>,
}

/// How a stage is cut up and shown.
struct Task {
    label: &'static str,
    /// Items in one chunk: the most that a kill can lose for each thread.
    chunk: usize,
    ticks_each: u64,
}

impl<'a> Study<'a> {
    pub fn open(path: &Path, changes: &[Change], work: Work<'a>) -> Result<Self> {
        Ok(Self::on(Run::open(path, changes)?, work))
    }

    fn on(run: Run, work: Work<'a>) -> Self {
        Self { engine: work.engine.build(&run.network, &run.data.train), run, work, neighbours: &[] }
    }

    /// As [`Self::open`], for commands that make no sense on a new folder.
    pub fn open_existing(path: &Path, changes: &[Change], work: Work<'a>) -> Result<Self> {
        require!(
            Run::exists(path),
            "{} holds no run; start one with `moonbayes study` or `moonbayes train`",
            path.display()
        );
        Self::open(path, changes, work)
    }

    /// Refuses, before any work, settings that cannot end in a comparison.
    pub fn check_comparable(&self) -> Result<()> {
        let (k, seeds) = (self.run.settings.cluster.k, self.run.settings.sgd.seeds.len());
        require!(
            k <= seeds,
            "cluster.k = {k} is more than the {seeds} distinct solutions that there can be; lower k or train more seeds"
        );
        Ok(())
    }

    /// Every stage that is missing or out of date, then the figures, the tables and the report.
    pub fn complete(&self) -> Result<Outcome> {
        self.check_comparable()?;
        let solutions = self.train()?;
        self.llc(&solutions)?;
        self.sgld(&solutions)?;
        self.smc()?;
        self.compare(solutions, true)
    }

    /// Records the settings, then computes and stores those of this shard's `ids` that the shelf lacks.
    fn fill<T: Stored>(
        &self,
        shelf: &Shelf<T>,
        ids: &[u64],
        task: Task,
        compute: impl Fn(&[u64], Tick) -> Result<Vec<T>> + Sync,
    ) -> Result<()> {
        let signature = self.work.engine.signature();
        let mut held = shelf.ids()?;
        if ids.iter().any(|&id| self.work.takes(id) && !held.items.contains_key(&id)) {
            held.admit::<T>(&signature)?;
        }
        self.run.save()?;
        for neighbour in self.neighbours {
            if ids.iter().all(|id| held.items.contains_key(id)) {
                break;
            }
            // A neighbour's damage is its own affair. Taking more than is wanted would add seeds to this run.
            let Ok(theirs) = shelf.in_run(neighbour).ids() else { continue };
            let fits = theirs.engine.as_ref() == Some(&signature)
                && theirs.items.keys().all(|id| ids.binary_search(id).is_ok());
            if fits && held.admit::<T>(&signature).is_ok() {
                shelf.adopt(neighbour)?;
                held = shelf.ids()?;
            }
        }
        let missing: Vec<u64> =
            ids.iter().copied().filter(|&id| self.work.takes(id) && !held.items.contains_key(&id)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        self.work.timed(task.label, missing.len() as u64 * task.ticks_each, |tick| {
            missing.par_chunks(task.chunk).with_max_len(1).try_for_each(|ids| {
                let items: Vec<_> = ids.iter().copied().zip(compute(ids, tick)?).collect();
                shelf.put(&items, &signature, self.work.shard.map(|shard| shard.count))
            })
        })
    }
}
