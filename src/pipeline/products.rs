//! The files that are made from a run's store, in groups, each with the settings that it depends on.

use super::{Study, Work};
use crate::error::Result;
use crate::report::Page;
use crate::settings::Settings;
use crate::store::derived::{Derived, File, Group};
use crate::store::lock::Lock;
use crate::store::{Run, origin, sheets};

pub struct Product {
    pub name: &'static str,
    /// The starts of the names of the settings, beside the data and the network.
    depends_on: &'static [&'static str],
    /// What the first release wrote, as for [`Group::of_format_one`].
    format_one: [&'static str; 3],
}

pub const SHEETS: Product =
    Product { name: "sheets", depends_on: &[""], format_one: ["solutions.csv summary.json", "", ""] };

pub const REPORT: Product = Product {
    name: "report",
    depends_on: &[""],
    format_one: [
        "report.html",
        "fig1 fig3 fig4a fig4b clusters tempered_posterior diffusion_constant steady_state audit_uncertainty \
         audit_holdout audit_starts audit_clusters audit_coverage audit_choices",
        "table2 clusters diffusion choices",
    ],
};

pub const CALIBRATION: Product = Product {
    name: "calibration",
    depends_on: &["sgd.", "llc."],
    format_one: ["calibration.json", "calibration", "calibration"],
};

pub const LEMMA: Product = Product {
    name: "lemma",
    depends_on: &["sgd.", "cluster.", "prior."],
    format_one: ["lemma.json", "lemma", "lemma"],
};

pub const HISTORY: Product =
    Product { name: "history", depends_on: &["sgd.", "llc.", "cluster."], format_one: [""; 3] };

const ALL: [&Product; 5] = [&SHEETS, &REPORT, &CALIBRATION, &LEMMA, &HISTORY];

impl Product {
    fn basis(&self, run: &Run, settings: &Settings) -> String {
        origin::key(&run.origin_under(settings, self.depends_on, &[]))
    }
}

pub fn derived<'a>(run: &Run, lock: &'a Lock) -> Derived<'a> {
    Derived::read(lock, || {
        // The first release left a report that was out of date in place, but took its findings out of the summary.
        let summary =
            run.folder.read(sheets::SUMMARY).and_then(|json| serde_json::from_slice::<serde_json::Value>(&json).ok());
        let compared = summary.is_some_and(|summary| !summary["audit"].is_null());
        let group = |product: &Product, saved| {
            let basis =
                if product.name == REPORT.name && !compared { String::new() } else { product.basis(run, saved) };
            (product.name, Group::of_format_one(basis, product.format_one))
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

/// The files of a page's figures and tables and, if `as_report`, of the page itself.
pub fn draw(page: &Page, former: &[File], as_report: bool, work: Work) -> Result<Vec<File>> {
    work.timed("figures", page.figures() as u64, |tick| page.files(former, as_report, tick))
}

impl Study<'_> {
    /// Makes each list of files the whole of its product.
    pub(super) fn deliver(&self, products: &[(&Product, &[File])]) -> Result<()> {
        self.commit()?;
        let lock = self.run.folder.lock()?;
        if self.run.folder.settings()?.is_some_and(|now| now.sgd.seeds != self.run.settings.sgd.seeds) {
            return Err(super::commit::in_use(
                &self.run.folder,
                "more seeds, so that these results are out of date already",
            ));
        }
        self.deliver_under(&lock, products)
    }

    pub(super) fn deliver_under(&self, lock: &Lock, products: &[(&Product, &[File])]) -> Result<()> {
        let mut derived = derived(&self.run, lock);
        let basis = |product: &Product| product.basis(&self.run, &self.run.settings);
        products.iter().try_for_each(|(product, files)| derived.replace(product.name, &basis(product), files))
    }
}
