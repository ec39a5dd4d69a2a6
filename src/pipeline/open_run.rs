//! A run that a command has open, and the moment at which the command's settings become the run's. Until then the
//! command can be refused with nothing changed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use moonbayes_core::engine::{Engine, EngineKind};
use moonbayes_core::error::Result;
use moonbayes_core::model::noise::Temperature;
use moonbayes_core::posterior::EvidenceGoal;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::{Context, Event, RebuildCommands};
use super::outputs;
use super::sharing::{Reconciled, in_use, reconcile};
use crate::report::advice::{Advisor, SAMPLE};
use crate::report::describe;
use crate::report::warnings::{self, Warning};
use crate::store::chunks::ChunkDir;
use crate::store::derived::File;
use crate::store::folder::{Folder, Purpose};
use crate::store::lock::{InUseLock, Lock};
use crate::store::{Cache, Contents, Run, solutions};
use crate::summary::overview::DataOverview;

pub struct OpenRun<'a> {
    pub run: Run,
    pub context: Context<'a>,
    pub engine: Box<dyn Engine + Send>,
    /// Other runs that may already hold some of this one's work: a sweep's other cells.
    pub neighbours: &'a [PathBuf],
    /// Whether this command chose the number of clusters.
    pub chose_k: bool,
    /// How narrow an evidence this command wants, if `smc.tolerance` is not stated.
    pub evidence_goal: EvidenceGoal,
    /// Set once the settings are on disk.
    in_use_lock: OnceLock<InUseLock>,
    pictures: OnceLock<Vec<File>>,
}

impl<'a> OpenRun<'a> {
    pub fn new(run: Run, context: Context<'a>) -> Self {
        let engine = context.engine.build(&run.problem.network, &run.problem.data.train);
        Self {
            engine,
            run,
            context,
            neighbours: &[],
            chose_k: false,
            evidence_goal: EvidenceGoal::Any,
            in_use_lock: OnceLock::new(),
            pictures: OnceLock::new(),
        }
    }

    pub fn among(self, neighbours: &'a [PathBuf]) -> Self {
        Self { neighbours, ..self }
    }

    /// A value from the run's cache, or from a neighbour's.
    pub fn read_cached<T: DeserializeOwned>(&self, cache: &Cache) -> Option<T> {
        let adopted = |path: &PathBuf| cache.adopt(&Folder::open(path, Purpose::Run).ok()?);
        cache.read().or_else(|| self.neighbours.iter().find_map(adopted))
    }

    /// Like [`Self::read_cached`], but computes and caches the value if it is missing.
    pub fn cached<T: Serialize + DeserializeOwned>(&self, cache: Cache, compute: impl FnOnce() -> T) -> T {
        self.in_turn(cache.key(), || self.read_cached(&cache).unwrap_or_else(|| cache.get_or(compute)))
    }

    /// Does the `work` while no neighbour in this process does work with the same `key`, so that the later one can take
    /// the result. It blocks, and so must not be called on one of rayon's threads.
    pub fn in_turn<T>(&self, key: &str, work: impl FnOnce() -> T) -> T {
        static TURNS: Mutex<BTreeMap<String, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
        if self.neighbours.is_empty() {
            return work();
        }
        let turn = TURNS.lock().expect("inserting does not panic").entry(key.to_owned()).or_default().clone();
        let _held = turn.lock();
        work()
    }

    /// An advisor for advice that needs no results, as seen from where the command was given.
    pub fn advisor(&self) -> Advisor {
        let mut advisor = Advisor::new(&self.run.settings).at(self.run.path());
        advisor.last_command = self.context.command;
        if let Some(cell) = &self.run.contents.cell
            && self.run.folder.is_cell()
        {
            advisor.cell = Some((cell.name.clone(), cell.keys.clone()));
        }
        advisor.engine = (self.context.engine == EngineKind::Gpu).then_some(EngineKind::Gpu);
        advisor.imported = self.run.is_imported();
        advisor.judged = self.run.contents.judged;
        advisor.nbeta = match self.run.problem.temperature() {
            Temperature::Fixed(nbeta) => nbeta,
            Temperature::Learned(prior) => prior.baseline_nbeta(),
        };
        advisor
    }

    pub fn warn(&self, warning: &Warning) {
        self.context.warn(warning);
    }

    /// Says how the data was read and gives any warnings about it, before any work starts.
    pub fn announce(&self) {
        let data = DataOverview::from_problem(&self.run.problem);
        self.context.note(&format!("Data: {}.", describe(&data)));
        warnings::data_warnings(&data, &self.advisor()).iter().for_each(|warning| self.warn(warning));
    }

    /// Warns if data.csv or test.csv was altered. For commands that do not commit, and so do not restore those files.
    pub fn warn_of_data_files(&self) {
        self.run
            .data_file_faults()
            .iter()
            .for_each(|file| self.warn(&warnings::altered_data_file(file, &self.advisor())));
    }

    /// Creates the folder if need be, records the settings and the data, and removes what they put out of date.
    pub fn commit(&self) -> Result<()> {
        if self.in_use_lock.get().is_some() { Ok(()) } else { self.commit_under(&self.run.folder.lock()?) }
    }

    /// The pictures that the folder had before the commit. Many outlive a change of settings, and drawing is slow.
    pub fn pictures(&self) -> &[File] {
        self.pictures.get_or_init(|| self.run.folder.pictures())
    }

    /// Whether this command's settings put a report out of date.
    pub fn has_removed_report(&self) -> bool {
        self.pictures.get().is_some()
    }

    pub fn announce_report_removed(&self) -> Result<()> {
        let has_solutions = ["study", "train"].contains(&self.context.command)
            || !ChunkDir::all(self.run.path(), Run::SOLUTIONS)?.is_empty();
        let [afterwards, if_unfinished] = match (self.run.contents.judged, has_solutions) {
            (true, true) => ["judge", "study"],
            (true, false) => ["judge", "judge"],
            (false, true) => ["compare", "study"],
            (false, false) => ["compare", SAMPLE],
        }
        .map(|command| self.advisor().command(command));
        (self.context.progress)(Event::Outdated(RebuildCommands { afterwards, if_unfinished }));
        Ok(())
    }

    pub fn commit_under(&self, lock: &Lock) -> Result<()> {
        let run = &self.run;
        let Reconciled { settings, is_shared } = reconcile(&run.folder, lock, run.saved.as_ref(), &run.settings)?;
        if is_shared
            && Contents::read(&run.folder, &ChunkDir::all(run.path(), Run::SOLUTIONS)?)?.provenance
                != run.contents.provenance
        {
            return Err(in_use(&run.folder, if run.is_imported() { "trained solutions" } else { "imported networks" }));
        }
        solutions::check_fit(run)?;
        if run.saved.is_some() && outputs::remove_stale(run, lock, &settings, || _ = self.pictures())? {
            self.announce_report_removed()?;
        }
        for file in run.save(lock, &settings)? {
            if file.is_truncated {
                self.context.note(&format!("The run's {} was truncated, and is restored.", file.name));
            } else {
                self.warn(&warnings::altered_data_file(&file, &self.advisor()));
            }
        }
        let in_use_lock = lock.enter()?;
        self.in_use_lock.get_or_init(|| in_use_lock);
        Ok(())
    }
}
