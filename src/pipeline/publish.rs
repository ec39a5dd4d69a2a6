//! The last step of a command: the summary of what a run holds, and the files that are made from it.

use moonbayes_core::error::{Error, Result};
use moonbayes_core::posterior::Posterior;
use moonbayes_paper::measure::calibration::LlcCheck;

use super::findings::{self, Findings, Sampling};
use super::inventory::Inventory;
use super::open_run::OpenRun;
use super::products::{self, REPORT, SHEETS};
use super::stages::{self, Results, train};
use super::{open, scoreboard};
use crate::report::advice::Advisor;
use crate::report::{self, doubts};
use crate::store::csv_files;
use crate::store::derived::File;
use crate::summary::Summary;
use crate::summary::overview::DataOverview;

/// What a command leaves behind, and what went wrong where there are results to show all the same.
pub struct Completion {
    pub summary: Summary,
    pub advisor: Advisor,
    pub failure: Option<Error>,
}

impl Completion {
    pub fn or_failure(mut self) -> Result<Self> {
        self.failure.take().map_or(Ok(self), Err)
    }

    fn summarize(open_run: &OpenRun, stored: &Results, findings: Option<Findings>) -> Result<Self> {
        Inventory::from_results(stored, findings.as_ref()).remember(&open_run.run);
        let experiment = stored.experiment(open_run);
        let (analysis, paper) = findings.map_or((None, None), |found| (Some(found.analysis), found.paper));
        let checks = match &analysis {
            Some(analysis) => analysis.answers.checks.clone(),
            None => experiment.checks.cloned(),
        };
        let summary = Summary {
            data: DataOverview::from_problem(experiment.problem),
            overview: stored.overview(open_run, &experiment),
            checks,
            free_energy: experiment.posterior.map(Posterior::free_energy),
            scoreboard: if open_run.run.contents.judged {
                scoreboard::rows(open_run, stored, &experiment)?
            } else {
                Vec::new()
            },
            analysis,
            paper,
            spot_check: None,
        };
        let advisor = stages::advisor(open_run, stored);
        Ok(Self { summary, advisor, failure: train::require(open_run, stored, |_| false).err() })
    }

    /// solutions.csv and summary.json.
    fn csv_files(&self, stored: &Results) -> [File; 2] {
        let labels = self.summary.clustered().map_or(&[][..], |(clusters, _)| &clusters.labels);
        [
            (csv_files::SOLUTIONS.to_owned(), csv_files::solutions(stored.solutions.values(), &stored.llcs, labels)),
            (csv_files::SUMMARY.to_owned(), csv_files::json(&report::json(&self.summary, &self.advisor))),
        ]
    }
}

/// What the run holds now, as its summary.json has it. It writes only if another build made the report.
pub(super) fn current(open_run: &OpenRun) -> Result<Completion> {
    let stored = stages::read(open_run)?;
    let findings = findings::recall(open_run, &stored);
    let has_report = products::derived(&open_run.run, &open_run.run.folder.lock()?).has(REPORT.name);
    if findings.is_none() && has_report && stages::check_comparable(open_run, &stored, false, &[]).is_ok() {
        return with_findings(open_run, &stored, Sampling::Forbidden);
    }
    let mut done = Completion::summarize(open_run, &stored, findings)?;
    done.failure = done.failure.or_else(|| doubts::death(&done.summary, &done.advisor));
    Ok(done)
}

/// Works out any findings that are not cached, and writes the report.
pub(super) fn with_findings(open_run: &OpenRun, stored: &Results, sampling: Sampling) -> Result<Completion> {
    open_run.commit()?;
    report(open_run, stored, Some(findings::find(open_run, stored, sampling)?))
}

/// Writes the report, its figures and tables, and the two sheets.
pub(super) fn report(open_run: &OpenRun, stored: &Results, findings: Option<Findings>) -> Result<Completion> {
    let mut done = Completion::summarize(open_run, stored, findings)?;
    let in_sweep = open_run.run.folder.is_cell();
    let page = report::page(&done.summary, &done.advisor, in_sweep, products::probes(&open_run.run)?);
    let layout = if in_sweep { report::Layout::LinkedReport } else { report::Layout::Report };
    let files = products::draw(&page, open_run.pictures(), layout, open_run.context)?;
    open_run.deliver(&[(&SHEETS, &done.csv_files(stored)), (&REPORT, &files)])?;
    done.failure = done.failure.or_else(|| doubts::death(&done.summary, &done.advisor));
    Ok(done)
}

/// Puts a check that has just been made on request into the run's report, if it has one.
pub(super) fn renew_report(probed: &OpenRun) -> Result<()> {
    let open_run = open::existing(probed.run.path(), &[], probed.context)?;
    if !products::derived(&open_run.run, &open_run.run.folder.lock()?).has(REPORT.name) {
        return Ok(());
    }
    let stored = stages::read(&open_run)?;
    report(&open_run, &stored, findings::recall(&open_run, &stored)).map(drop)
}

/// After a single stage: rebuilds solutions.csv and summary.json, and renews or removes the report.
pub fn after_a_stage(mut open_run: OpenRun, mut stored: Results, spot_check: Option<LlcCheck>) -> Result<Completion> {
    open_run.commit()?;
    let folder = open_run.run.folder.clone();
    let lock = folder.lock()?;
    // Another command may have added seeds meanwhile, and whichever ends last must list them all.
    if let Some(now) = folder.settings()?
        && now.sgd.seeds != open_run.run.settings.sgd.seeds
    {
        open_run.run.settings.sgd.seeds = now.sgd.seeds;
        drop(stored);
        stored = stages::read(&open_run)?;
    }
    let findings = findings::recall(&open_run, &stored);
    let has_report = products::derived(&open_run.run, &lock).has(REPORT.name);
    // A page may offer a command that samples again, and must outlive it.
    let had_a_page =
        open_run.has_removed_report() || stored.solutions.is_empty() && findings::were_ever_made(&open_run);
    let lacks_its_page = open_run.wants_evidence && had_a_page && !has_report;
    if (has_report != findings.is_some() || lacks_its_page)
        && stages::check_comparable(&open_run, &stored, false, &[]).is_ok()
    {
        drop(lock);
        return with_findings(&open_run, &stored, Sampling::Forbidden);
    }
    let mut done = Completion::summarize(&open_run, &stored, findings)?;
    done.summary.spot_check = spot_check;
    open_run.deliver_under(&lock, &[(&SHEETS, &done.csv_files(&stored))])?;
    if done.summary.analysis.is_none() {
        open_run.deliver_under(&lock, &[(&REPORT, &[])])?;
    }
    Ok(done)
}
