//! The stages in order, each computing only what the store lacks, and all else that a command does to a folder.

mod commit;
mod compare;
mod export;
mod history;
mod import;
mod merge;
mod predict;
mod probes;
mod products;
pub mod slurm;
pub mod stages;
mod status;
pub mod sweep;
mod trim;
pub mod wells;
mod work;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::engine::Engine;
use crate::error::{Error, Result, require};
use crate::limits;
use crate::questions::overview::doubts_of_data;
use crate::report::advice::Advisor;
use crate::report::{self, Account};
use crate::seeds::Seeds;
use crate::settings::{Change, Settings};
use crate::store::folder::Purpose;
use crate::store::lock::Presence;
use crate::store::{Run, sheets};
use crate::tempering::Choice;
pub use export::Export;
use stages::{Results, Stage, train};
pub use trim::Trim;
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
    let account = Study::open(folder.as_ref(), &changes, Work::default())?.complete()?.or_failure()?;
    Ok(String::from_utf8_lossy(&sheets::json(&account.json())).into_owned())
}

pub struct Study<'a> {
    pub run: Run,
    work: Work<'a>,
    engine: Box<dyn Engine + Send>,
    /// Other runs that may already hold some of this one's work: a sweep's other cells.
    neighbours: &'a [PathBuf],
    /// Set once the settings are on disk.
    presence: OnceLock<Presence>,
    pictures: OnceLock<Vec<crate::store::derived::File>>,
    /// Whether this command chose the number of clusters.
    chose_k: bool,
}

/// What a command leaves behind, and what went wrong where there are results to show all the same.
pub struct Completion {
    pub account: Account,
    pub failure: Option<Error>,
}

impl Completion {
    fn or_failure(self) -> Result<Account> {
        self.failure.map_or(Ok(self.account), Err)
    }
}

impl<'a> Study<'a> {
    /// Applies `changes` to the run at `path`, and checks them against what it holds. Writes nothing.
    pub fn open(path: &Path, changes: &[Change], work: Work<'a>) -> Result<Self> {
        let mut run = Run::open(path, changes)?;
        train::check_fit(&run)?;
        run.settings.sgd.seeds = seeds_of(&run, changes)?;
        run.settings.validate()?;
        check_ladder(&run)?;
        let chose_k = changes.iter().any(|change| change.key == "cluster.k" && change.is_typed());
        Ok(Self { chose_k, ..Self::on(run, work) })
    }

    fn on(run: Run, work: Work<'a>) -> Self {
        let engine = work.engine.build(&run.network, &run.data.train);
        Self {
            engine,
            run,
            work,
            neighbours: &[],
            presence: OnceLock::new(),
            pictures: OnceLock::new(),
            chose_k: false,
        }
    }

    /// As [`Self::open`], for commands that make no sense on a new folder.
    pub fn open_existing(path: &Path, changes: &[Change], work: Work<'a>) -> Result<Self> {
        let start = Advisor::new(&Settings::default()).at(path).command("study");
        work.patiently(path, || {
            require!(Purpose::Run.is_that_of(path), "{} holds no run; start one with `{start}`", path.display());
            Ok(())
        })?;
        Self::open(path, changes, work)
    }

    /// The run, for advice.
    fn advisor(&self, held: &Results) -> Advisor {
        let mut advisor = Advisor::new(&self.run.settings);
        let size: f64 = stages::ALL.iter().map(|stage| (stage.size)(&self.run).0).sum();
        (advisor.imported, advisor.candle, advisor.room) =
            (self.run.is_imported(), held.on_candle(), limits::STORED_NUMBERS / size);
        advisor
    }

    /// Says how the data was read and what is doubtful about it, as is done before any work.
    pub fn announce(&self) {
        self.work.note(&format!("Data: {}.", report::describe(&self.run.data)));
        let advisor = self.advisor(&Results::default()).at(self.run.path());
        report::doubts::warnings(&doubts_of_data(&self.run.data), Some(&advisor))
            .iter()
            .for_each(|warning| self.work.warn(warning));
    }

    /// Reads all that the run holds.
    pub fn holdings(&self) -> Result<Results> {
        let mut held = Results::default();
        stages::ALL.iter().try_for_each(|stage| (stage.load)(self, &mut held))?;
        Ok(held)
    }

    /// Reads the run once `needs` are met, which under `--wait` may take a while.
    fn holdings_with(&self, needs: impl Fn(&Results) -> Result<()>) -> Result<Results> {
        self.work.patiently(self.run.path(), || self.holdings().and_then(|held| needs(&held).map(|()| held)))
    }

    /// Refuses, before any work, stages whose results would not fit in memory together.
    pub fn check_size(&self, stages: &[&Stage]) -> Result<()> {
        let sizes = stages.iter().map(|stage| (stage.size)(&self.run));
        let largest = sizes.clone().max_by(|a, b| a.0.total_cmp(&b.0)).map_or("", |(_, settings)| settings);
        limits::storable(sizes.map(|(numbers, _)| numbers).sum(), largest)
    }

    /// Refuses, before any work, a number of clusters that was asked for outright and cannot be.
    fn check_k(&self) -> Result<()> {
        let (k, seeds) = (self.run.settings.cluster.k, self.run.settings.sgd.seeds.len());
        require!(
            k <= seeds || !self.chose_k,
            "cluster.k = {k} is more than the {seeds} distinct solutions that there can be; lower k or train more seeds"
        );
        Ok(())
    }

    /// Refuses, before any work, whatever would stop these stages part of the way.
    pub fn check(&self, wanted: &[&Stage]) -> Result<()> {
        self.check_k()?;
        self.check_size(wanted)?;
        let (held, mut growing) = (self.holdings()?, false);
        for tally in held.tallies.iter().filter(|tally| wanted.iter().any(|stage| stage.name == tally.stage.name)) {
            if tally.command.is_none() {
                tally.require(|_| true)?;
            }
            // More solutions will need more of whatever is computed from them.
            let lacking = !tally.is_done() || growing && tally.stage.by_seed;
            growing |= lacking && tally.stage.name == stages::TRAIN.name;
            tally.stage.admit(tally.engine.as_deref().filter(|_| lacking), self.work.engine)?;
        }
        Ok(())
    }

    /// Computes what these stages lack, and returns all that the run then holds.
    pub fn compute(&self, wanted: &[&Stage]) -> Result<Results> {
        self.check(wanted)?;
        self.work.patiently(self.run.path(), || {
            let mut held = Results::default();
            for stage in stages::ALL {
                // Where every seed diverged there is nothing more to compute, and something to report.
                let barren =
                    wanted[0].name == stages::TRAIN.name && stage.name != wanted[0].name && held.sound().is_empty();
                if wanted.iter().any(|wanted| wanted.name == stage.name) && !barren {
                    (stage.compute)(self, &held)?;
                }
                (stage.load)(self, &mut held)?;
            }
            self.commit().map(|()| held)
        })
    }

    /// Every stage that is missing or out of date, then the figures, the tables and the report.
    pub fn complete(&self) -> Result<Completion> {
        self.report(&self.compute(&stages::ALL)?)
    }
}

/// The settings that are measured against n.
fn check_ladder(run: &Run) -> Result<()> {
    let n = run.data.train.len() as f64;
    let coldest = run.settings.smc.coldest.unwrap_or(n);
    require!(coldest >= n, "smc.coldest must be at least n = {n}, not {coldest}");
    if let Choice::Fixed(beta) = run.settings.tempering.beta {
        require!(beta * n <= coldest, "tempering.beta must be at most smc.coldest/n = {}, not {beta}", coldest / n);
    }
    Ok(())
}

/// A run's seeds only grow. Those in the store count too, unless they were trimmed away.
fn seeds_of(run: &Run, changes: &[Change]) -> Result<Seeds> {
    let mut stored = Vec::new();
    for dir in train::family(run)? {
        stored.extend(dir.ids()?.items.into_keys());
    }
    let (asked, defaults) = (&run.settings.sgd.seeds, Settings::default().sgd.seeds);
    let mut asking = changes.iter().filter(|change| change.key == "sgd.seeds");
    // The default is a mere placeholder until the first seed is trained.
    let saved = run.saved.as_ref().map(|saved| &saved.sgd.seeds);
    let placeholder = !run.is_imported() && stored.is_empty() && saved == Some(&defaults);
    stored.retain(|&seed| !run.contents.hides(seed));
    let own = saved.filter(|_| !placeholder).map_or(Seeds::default(), Seeds::clone).union(&stored);
    if !run.is_imported() {
        return Ok(own.union(asked));
    }
    // A preset's seeds are for training, and say nothing of imported networks.
    require!(
        !asking.any(Change::is_typed) || asked.iter().all(|&seed| own.has(seed)),
        "{} holds imported networks, and seeds cannot be trained beside them; use a new folder",
        run.path().display()
    );
    Ok(own)
}
