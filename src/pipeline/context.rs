//! How the work is done, which never changes a result: the engine, the shard, and who is told of progress.

use std::path::Path;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use moonbayes_core::advice::Advice;
use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::{Error, Result, input};
use moonbayes_core::parallel::Tick;

use crate::report::Warning;

pub const MAX_SHARDS: u64 = 100_000;

/// Shard I of N takes the seeds, chains, replicates or cells whose number leaves the remainder I.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        parts
            .filter(|&(index, count)| index < count && count <= MAX_SHARDS)
            .map(|(index, count)| Self { index, count })
            .ok_or_else(|| input!("write I/N, with I from 0 to N − 1 and N at most {MAX_SHARDS}"))
    }
}

pub enum Event<'a> {
    /// Several tasks may be under way at once, so each has a number.
    Begin {
        task: u64,
        label: &'a str,
        total: u64,
        /// Whether the time left may be several times more or less than the ticks suggest.
        is_rough: bool,
    },
    Advance {
        task: u64,
        ticks: u64,
    },
    End {
        task: u64,
    },
    Note(&'a str),
    Warning(&'a Warning),
    /// The report has been removed, since it is out of date.
    Outdated(RebuildCommands),
}

/// The commands that would make a run's report again.
pub struct RebuildCommands {
    /// Once the present command has ended.
    pub afterwards: Advice,
    /// If its work is left unfinished.
    pub if_unfinished: Advice,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The command that the user ran, for advice to name.
    pub command: &'static str,
    pub engine: EngineKind,
    pub shard: Option<Shard>,
    /// How long to wait for the work of other machines to become visible.
    pub wait: Duration,
    pub progress: &'a (dyn Fn(Event) + Sync),
}

impl Default for Context<'_> {
    fn default() -> Self {
        Self { command: "study", engine: EngineKind::default(), shard: None, wait: Duration::ZERO, progress: &|_| () }
    }
}

impl Context<'_> {
    pub fn takes(&self, id: u64) -> bool {
        self.shard.is_none_or(|shard| id % shard.count == shard.index)
    }

    pub fn note(&self, note: &str) {
        (self.progress)(Event::Note(note));
    }

    pub fn warn(&self, warning: &Warning) {
        (self.progress)(Event::Warning(warning));
    }

    /// Tries again while the run's inputs are lacking, for as long as it may wait. On NFS a file that another machine
    /// has written can stay hidden for a minute behind a cached listing.
    pub fn with_retries<T>(&self, run: &Path, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let mut began = None;
        let mut pause = Duration::from_millis(250);
        loop {
            match attempt() {
                Err(error) if error.is_input() && began.get_or_insert_with(Instant::now).elapsed() < self.wait => {
                    std::thread::sleep(pause.min(self.wait));
                    pause = (2 * pause).min(Duration::from_secs(8));
                    crate::store::folder::refresh(run);
                }
                result => return result,
            }
        }
    }

    /// Runs a task that ticks `total` times.
    pub fn timed<R>(&self, label: &str, total: u64, task: impl FnOnce(Tick) -> R) -> R {
        self.timed_as(label, total, false, task)
    }

    pub fn timed_as<R>(&self, label: &str, total: u64, is_rough: bool, work: impl FnOnce(Tick) -> R) -> R {
        static TASKS: AtomicU64 = AtomicU64::new(0);
        let task = TASKS.fetch_add(1, Ordering::Relaxed);
        (self.progress)(Event::Begin { task, label, total, is_rough });
        let result = work(&|ticks| (self.progress)(Event::Advance { task, ticks }));
        (self.progress)(Event::End { task });
        result
    }
}
