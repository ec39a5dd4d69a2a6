//! The files that are made from a run's store, in groups, each with the settings that it depends on.

use moonbayes_core::error::Result;

use super::context::Context;
use crate::report::{Layout, Page};
use crate::settings::Settings;
use crate::store::derived::{Derived, File, part};
use crate::store::lock::Lock;
use crate::store::{Run, cache_key, legacy};

pub struct Product {
    pub name: &'static str,
    /// The starts of the names of the settings, beside the data and the network.
    depends_on: &'static [&'static str],
}

pub const SHEETS: Product = Product { name: "sheets", depends_on: &[""] };
pub const REPORT: Product = Product { name: "report", depends_on: &[""] };
pub const CALIBRATION: Product = Product { name: "calibration", depends_on: &["sgd.", "llc.", "likelihood."] };
pub const LEMMA: Product = Product { name: "lemma", depends_on: &["sgd.", "cluster.", "prior."] };
pub const HISTORY: Product = Product { name: "history", depends_on: &["sgd.", "llc.", "likelihood.", "cluster."] };
const ALL: [&Product; 5] = [&SHEETS, &REPORT, &CALIBRATION, &LEMMA, &HISTORY];

impl Product {
    pub fn basis(&self, run: &Run, settings: &Settings) -> String {
        cache_key::digest(&run.cache_key_under(settings, self.depends_on, &[]))
    }
}

/// The checks that are made on request and that the run has under its present settings: each one's name and its part of
/// the report.
pub fn probes(run: &Run) -> Result<Vec<(&'static str, String)>> {
    let lock = run.folder.lock()?;
    let derived = derived(run, &lock);
    let current = [&HISTORY, &LEMMA, &CALIBRATION]
        .into_iter()
        .filter(|probe| derived.has(probe.name) && !derived.is_stale(probe.name, &probe.basis(run, &run.settings)));
    Ok(current
        .filter_map(|probe| Some((probe.name, String::from_utf8(run.folder.read(&part(probe.name))?).ok()?)))
        .collect())
}

pub fn derived<'a>(run: &Run, lock: &'a Lock) -> Derived<'a> {
    Derived::read(lock, || {
        let group = |product: &Product, saved| {
            (product.name, legacy::group(&run.folder, product.name, product.basis(run, saved)))
        };
        run.saved.iter().flat_map(|saved| ALL.map(|product| group(product, saved))).collect()
    })
}

/// Removes every file that was not made under `settings`. Returns whether the report was among them, and if so calls
/// `salvage` while it is still there.
pub fn retire_stale(run: &Run, lock: &Lock, settings: &Settings, salvage: impl FnOnce()) -> Result<bool> {
    let mut derived = derived(run, lock);
    let loses_report = derived.is_stale(REPORT.name, &REPORT.basis(run, settings));
    if loses_report {
        salvage();
    }
    ALL.iter().try_for_each(|product| derived.retire(product.name, &product.basis(run, settings)))?;
    derived.save()?;
    Ok(loses_report)
}

/// The files of a page's figures and tables and of the page itself.
pub fn draw(page: &Page, former: &[File], layout: Layout, context: Context) -> Result<Vec<File>> {
    context.timed("figures", page.figures() as u64, |tick| page.files(former, layout, tick))
}
