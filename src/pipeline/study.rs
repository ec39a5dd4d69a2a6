//! A run that a command has open, and the moment at which the command's settings become the run's. Until then the
//! command can be refused with nothing changed.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::products::{self, Product};
use super::sharing::{in_use, reconcile};
use super::work::Work;
use crate::doubt::Doubt;
use crate::engine::Engine;
use crate::error::Result;
use crate::report::advice::Advisor;
use crate::report::{Layout, Page, doubts};
use crate::store::chunks::ChunkDir;
use crate::store::derived::{File, part};
use crate::store::lock::{Lock, Presence};
use crate::store::{Contents, Run, sheets, solutions};

pub struct Study<'a> {
    pub run: Run,
    pub(super) work: Work<'a>,
    pub(super) engine: Box<dyn Engine + Send>,
    /// Other runs that may already hold some of this one's work: a sweep's other cells.
    pub(super) neighbours: &'a [PathBuf],
    /// Whether this command chose the number of clusters.
    pub(super) chose_k: bool,
    /// Set once the settings are on disk.
    presence: OnceLock<Presence>,
    pictures: OnceLock<Vec<File>>,
}

impl<'a> Study<'a> {
    pub(super) fn new(run: Run, work: Work<'a>) -> Self {
        let engine = work.engine.build(&run.problem.network, &run.problem.data.train);
        Self {
            engine,
            run,
            work,
            neighbours: &[],
            chose_k: false,
            presence: OnceLock::new(),
            pictures: OnceLock::new(),
        }
    }

    pub(super) fn among(self, neighbours: &'a [PathBuf]) -> Self {
        Self { neighbours, ..self }
    }

    /// For advice that needs no results, as seen from where the command was given.
    pub(super) fn advisor(&self) -> Advisor {
        let mut advisor = Advisor::new(&self.run.settings).at(self.run.path());
        advisor.cell = self
            .run
            .contents
            .cell
            .as_ref()
            .filter(|_| self.run.folder.is_cell())
            .map(|cell| (cell.name.clone(), cell.keys.clone()));
        (advisor.imported, advisor.nbeta) = (self.run.is_imported(), self.run.problem.nbeta());
        advisor
    }

    pub(super) fn warn(&self, doubts: &[Doubt]) {
        doubts::warnings(doubts, Some(&self.advisor())).iter().for_each(|warning| self.work.warn(warning));
    }

    /// For a command that does not commit, and so restores nothing.
    pub(super) fn warn_of_data_files(&self) {
        self.warn(&self.run.data_file_faults());
    }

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
        solutions::check_fit(run)?;
        if run.saved.is_some() && products::retire_stale(run, lock, &settings, || _ = self.pictures())? {
            self.work.outdated(&self.advisor().command("study"));
        }
        for fault in run.save(lock, &settings)? {
            match fault {
                Doubt::DataFileAltered { name, is_truncated: true } => {
                    self.work.note(&format!("The run's {name} was truncated, and is restored."))
                }
                fault => self.warn(&[fault]),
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
        found: &impl serde::Serialize,
        page: &Page,
        mut files: Vec<File>,
    ) -> Result<()> {
        files.extend(products::draw(page, &[], Layout::Part(part(product.name)), self.work)?);
        files.push((format!("{}.json", product.name), sheets::json(found)));
        self.deliver_under(&self.run.folder.lock()?, &[(product, &files)])
    }
}
