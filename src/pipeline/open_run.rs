//! A run that a command has open, and the moment at which the command's settings become the run's. Until then the
//! command can be refused with nothing changed.

use std::path::PathBuf;
use std::sync::OnceLock;

use moonbayes_core::engine::Engine;
use moonbayes_core::error::Result;
use moonbayes_core::model::noise::Temperature;
use moonbayes_core::posterior::Goal;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::{Context, Event, Renewal};
use super::products::{self, Product};
use super::sharing::{in_use, reconcile};
use crate::report::advice::{Advisor, SAMPLE};
use crate::report::doubts::{self, Doubt};
use crate::report::{Layout, Page, describe};
use crate::store::chunks::ChunkDir;
use crate::store::derived::{File, part};
use crate::store::folder::{Folder, Purpose};
use crate::store::lock::{Lock, Presence};
use crate::store::{Cache, Contents, Run, csv_files, solutions};
use crate::summary::overview::DataOverview;

/// A check that was made on request: its numbers, and its part of the report.
pub struct Probe {
    pub json: serde_json::Value,
    pub page: Page,
}

pub struct OpenRun<'a> {
    pub run: Run,
    pub(super) context: Context<'a>,
    pub(super) engine: Box<dyn Engine + Send>,
    /// Other runs that may already hold some of this one's work: a sweep's other cells.
    pub(super) neighbours: &'a [PathBuf],
    /// Whether this command chose the number of clusters.
    pub(super) chose_k: bool,
    /// Whether this command is for the evidence, and so aims at `smc.tolerance`.
    pub wants_evidence: bool,
    /// Set once the settings are on disk.
    presence: OnceLock<Presence>,
    pictures: OnceLock<Vec<File>>,
}

impl<'a> OpenRun<'a> {
    pub(super) fn new(run: Run, context: Context<'a>) -> Self {
        let engine = context.engine.build(&run.problem.network, &run.problem.data.train);
        Self {
            engine,
            run,
            context,
            neighbours: &[],
            chose_k: false,
            wants_evidence: false,
            presence: OnceLock::new(),
            pictures: OnceLock::new(),
        }
    }

    pub(super) fn among(self, neighbours: &'a [PathBuf]) -> Self {
        Self { neighbours, ..self }
    }

    /// A finding from the run's cache, or from a neighbour's.
    pub(super) fn recalled<T: DeserializeOwned>(&self, cache: &Cache) -> Option<T> {
        let adopted = |path: &PathBuf| cache.adopt(&Folder::open(path, Purpose::Run).ok()?);
        cache.read().or_else(|| self.neighbours.iter().find_map(adopted))
    }

    /// The same, or else it is worked out now.
    pub(super) fn cached<T: Serialize + DeserializeOwned>(&self, cache: Cache, work_out: impl FnOnce() -> T) -> T {
        self.recalled(&cache).unwrap_or_else(|| cache.get_or(work_out))
    }

    pub(super) fn goal(&self) -> Goal {
        if self.wants_evidence { Goal::Evidence(self.run.settings.smc.tolerance) } else { Goal::Draws }
    }

    /// For advice that needs no results, as seen from where the command was given.
    pub(super) fn advisor(&self) -> Advisor {
        let mut advisor = Advisor::new(&self.run.settings).at(self.run.path());
        advisor.last_command = self.context.command;
        advisor.cell = self
            .run
            .contents
            .cell
            .as_ref()
            .filter(|_| self.run.folder.is_cell())
            .map(|cell| (cell.name.clone(), cell.keys.clone()));
        (advisor.imported, advisor.judged) = (self.run.is_imported(), self.run.contents.judged);
        advisor.nbeta = match self.run.problem.temperature() {
            Temperature::Fixed(nbeta) => nbeta,
            Temperature::Learned(prior) => prior.nbeta_of_chance(),
        };
        advisor
    }

    pub(super) fn warn(&self, doubt: &Doubt) {
        self.context.warn(&doubt.warning());
    }

    /// Says how the data was read and what is doubtful about it, as is done before any work.
    pub fn announce(&self) {
        let data = DataOverview::from_problem(&self.run.problem);
        self.context.note(&format!("Data: {}.", describe(&data)));
        doubts::of_data(&data, &self.advisor()).iter().for_each(|doubt| self.warn(doubt));
    }

    /// For a command that does not commit, and so restores nothing.
    pub(super) fn warn_of_data_files(&self) {
        self.run.data_file_faults().iter().for_each(|file| self.warn(&doubts::of_data_file(file, &self.advisor())));
    }

    /// Creates the folder if need be, records the settings and the data, and removes what they put out of date.
    pub fn commit(&self) -> Result<()> {
        if self.presence.get().is_some() { Ok(()) } else { self.commit_under(&self.run.folder.lock()?) }
    }

    /// The pictures that the folder had before the commit. Many outlive a change of settings, and drawing is slow.
    pub(super) fn pictures(&self) -> &[File] {
        self.pictures.get_or_init(|| self.run.folder.pictures())
    }

    /// Whether this command's settings put a report out of date.
    pub(super) fn has_removed_report(&self) -> bool {
        self.pictures.get().is_some()
    }

    pub(super) fn say_report_is_removed(&self) -> Result<()> {
        let has_solutions = ["study", "train"].contains(&self.context.command)
            || !ChunkDir::all(self.run.path(), Run::SOLUTIONS)?.is_empty();
        let [afterwards, if_unfinished] = match (self.run.contents.judged, has_solutions) {
            (true, true) => ["judge", "study"],
            (true, false) => ["judge", "judge"],
            (false, true) => ["compare", "study"],
            (false, false) => ["compare", SAMPLE],
        }
        .map(|command| self.advisor().command(command));
        (self.context.progress)(Event::Outdated(Renewal { afterwards, if_unfinished }));
        Ok(())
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
        solutions::check_fit(run)?;
        if run.saved.is_some() && products::retire_stale(run, lock, &settings, || _ = self.pictures())? {
            self.say_report_is_removed()?;
        }
        for file in run.save(lock, &settings)? {
            if file.is_truncated {
                self.context.note(&format!("The run's {} was truncated, and is restored.", file.name));
            } else {
                self.warn(&doubts::of_data_file(&file, &self.advisor()));
            }
        }
        let presence = lock.enter()?;
        self.presence.get_or_init(|| presence);
        Ok(())
    }

    /// Makes each list of files the whole of its product.
    pub(super) fn deliver(&self, products: &[(&Product, &[File])]) -> Result<()> {
        self.commit()?;
        let lock = self.run.folder.lock()?;
        if self.run.folder.settings()?.is_some_and(|now| now.sgd.seeds != self.run.settings.sgd.seeds) {
            return Err(in_use(&self.run.folder, "more seeds, so that these results are out of date already"));
        }
        self.deliver_under(&lock, products)
    }

    pub(super) fn deliver_under(&self, lock: &Lock, products: &[(&Product, &[File])]) -> Result<()> {
        let mut derived = products::derived(&self.run, lock);
        let basis = |product: &Product| product.basis(&self.run, &self.run.settings);
        products.iter().try_for_each(|(product, files)| derived.replace(product.name, &basis(product), files))
    }

    /// A probe's settings do not become the run's, but its files are listed under them.
    pub(super) fn deliver_probe(
        &self,
        product: &Product,
        Probe { json, page }: &Probe,
        mut files: Vec<File>,
    ) -> Result<()> {
        files.extend(products::draw(page, &[], Layout::Part(part(product.name)), self.context)?);
        files.push((format!("{}.json", product.name), csv_files::json(json)));
        self.deliver_under(&self.run.folder.lock()?, &[(product, &files)])
    }
}
