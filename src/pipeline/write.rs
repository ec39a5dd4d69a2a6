//! Writes the files that are made from a summary or a page.

use moonbayes_core::error::Result;

use super::context::Context;
use super::open_run::OpenRun;
use super::outputs::{self, OutputGroup, REPORT, SUMMARY};
use super::sharing::in_use;
use super::stages::Results;
use super::status_cache::StatusCache;
use super::summarize::Summarized;
use crate::report::{self, Layout, Page};
use crate::store::csv_files;
use crate::store::derived::{File, part};
use crate::store::lock::Lock;

/// An analysis that is made only on request: its numbers, and its part of the report.
pub struct Supplement {
    pub json: serde_json::Value,
    pub page: Page,
}

/// The files of a page's figures and tables and of the page itself. A picture among the `former` ones may be used again.
pub fn render(page: &Page, former: &[File], layout: Layout, context: Context) -> Result<Vec<File>> {
    context.timed("figures", page.figures() as u64, |tick| page.files(former, layout, tick))
}

/// Writes the report with its figures and tables, solutions.csv and summary.json.
pub fn report(open_run: &OpenRun, results: &Results, summarized: &Summarized) -> Result<()> {
    let run = &open_run.run;
    let in_sweep = run.folder.is_cell();
    let page = report::page(&summarized.summary, &summarized.advisor, in_sweep, outputs::supplements(run)?);
    let layout = if in_sweep { Layout::LinkedReport } else { Layout::Report };
    let files = render(&page, open_run.pictures(), layout, open_run.context)?;

    open_run.commit()?;
    let lock = run.folder.lock()?;
    if run.folder.settings()?.is_some_and(|now| now.sgd.seeds != run.settings.sgd.seeds) {
        return Err(in_use(&run.folder, "more seeds, so that these results are out of date already"));
    }
    summary(open_run, &lock, results, summarized)?;
    outputs::replace(run, &lock, &REPORT, &files)
}

/// Writes solutions.csv and summary.json.
pub fn summary(open_run: &OpenRun, lock: &Lock, results: &Results, summarized: &Summarized) -> Result<()> {
    let Summarized { summary, advisor, .. } = summarized;
    StatusCache::new(results, summary.analysis.as_ref(), summary.mass_comparison.as_ref()).write_cache(&open_run.run);
    let labels = summary.clustered().map_or(&[][..], |(clusters, _)| &clusters.labels);
    let files = [
        (csv_files::SOLUTIONS.to_owned(), csv_files::solutions(results.solutions.values(), &results.llcs, labels)),
        (csv_files::SUMMARY.to_owned(), csv_files::json(&report::json(summary, advisor))),
    ];
    outputs::replace(&open_run.run, lock, &SUMMARY, &files)
}

/// Writes a supplement with any other `files` of its own. The command's settings do not become the run's, but these files
/// are listed under them.
pub fn supplement(
    open_run: &OpenRun,
    group: &OutputGroup,
    supplement: &Supplement,
    mut files: Vec<File>,
) -> Result<()> {
    files.extend(render(&supplement.page, &[], Layout::Part(part(group.name)), open_run.context)?);
    files.push((format!("{}.json", group.name), csv_files::json(&supplement.json)));
    outputs::replace(&open_run.run, &open_run.run.folder.lock()?, group, &files)
}
