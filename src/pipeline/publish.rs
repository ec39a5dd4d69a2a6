//! The last step of a command: the summary of what a run holds, and the files that are made from it.

use moonbayes_core::error::{Error, Result};
use moonbayes_core::posterior::Posterior;
use moonbayes_paper::measure::calibration::LlcCheck;

use super::findings::{self, Findings, Sampling};
use super::inventory::Inventory;
use super::products::{self, REPORT, SHEETS};
use super::stages::{self, Results, train};
use super::study::Study;
use super::{open, scoreboard};
use crate::report::advice::Advisor;
use crate::report::{self, doubts};
use crate::store::derived::File;
use crate::store::sheets;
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

    fn of(study: &Study, stored: &Results, findings: Option<Findings>) -> Result<Self> {
        Inventory::of(stored, findings.as_ref()).remember(&study.run);
        let experiment = stored.experiment(study);
        let (analysis, paper) = findings.map_or((None, None), |found| (Some(found.analysis), found.paper));
        let checks = match &analysis {
            Some(analysis) => analysis.answers.checks.clone(),
            None => experiment.checks.cloned(),
        };
        let summary = Summary {
            data: DataOverview::of(experiment.problem),
            overview: stored.overview(study, &experiment),
            checks,
            free_energy: experiment.posterior.map(Posterior::free_energy),
            scoreboard: if study.run.contents.judged {
                scoreboard::rows(study, stored, &experiment)?
            } else {
                Vec::new()
            },
            analysis,
            paper,
            spot_check: None,
        };
        let advisor = stages::advisor(study, stored);
        Ok(Self { summary, advisor, failure: train::require(study, stored, |_| false).err() })
    }

    /// solutions.csv and summary.json.
    fn sheets(&self, stored: &Results) -> [File; 2] {
        let labels = self.summary.clustered().map_or(&[][..], |(clusters, _)| &clusters.labels);
        [
            (sheets::SOLUTIONS.to_owned(), sheets::solutions(stored.solutions.values(), &stored.llcs, labels)),
            (sheets::SUMMARY.to_owned(), sheets::json(&report::json(&self.summary, &self.advisor))),
        ]
    }
}

/// What the run holds now, as its summary.json has it. It writes only if another build made the report.
pub(super) fn current(study: &Study) -> Result<Completion> {
    let stored = stages::read(study)?;
    let findings = findings::recall(study, &stored);
    let has_report = products::derived(&study.run, &study.run.folder.lock()?).has(REPORT.name);
    if findings.is_none() && has_report && stages::check_comparable(study, &stored, false, &[]).is_ok() {
        return with_findings(study, &stored, Sampling::Forbidden);
    }
    let mut done = Completion::of(study, &stored, findings)?;
    done.failure = done.failure.or_else(|| doubts::death(&done.summary, &done.advisor));
    Ok(done)
}

/// Works out any findings that are not cached, and writes the report.
pub(super) fn with_findings(study: &Study, stored: &Results, sampling: Sampling) -> Result<Completion> {
    study.commit()?;
    report(study, stored, Some(findings::find(study, stored, sampling)?))
}

/// Writes the report, its figures and tables, and the two sheets.
pub(super) fn report(study: &Study, stored: &Results, findings: Option<Findings>) -> Result<Completion> {
    let mut done = Completion::of(study, stored, findings)?;
    let in_sweep = study.run.folder.is_cell();
    let page = report::page(&done.summary, &done.advisor, in_sweep, products::probes(&study.run)?);
    let layout = if in_sweep { report::Layout::LinkedReport } else { report::Layout::Report };
    let files = products::draw(&page, study.pictures(), layout, study.work)?;
    study.deliver(&[(&SHEETS, &done.sheets(stored)), (&REPORT, &files)])?;
    done.failure = done.failure.or_else(|| doubts::death(&done.summary, &done.advisor));
    Ok(done)
}

/// Puts a check that has just been made on request into the run's report, if it has one.
pub(super) fn renew_report(probed: &Study) -> Result<()> {
    let study = open::existing(probed.run.path(), &[], probed.work)?;
    if !products::derived(&study.run, &study.run.folder.lock()?).has(REPORT.name) {
        return Ok(());
    }
    let stored = stages::read(&study)?;
    report(&study, &stored, findings::recall(&study, &stored)).map(drop)
}

/// After a single stage: rebuilds solutions.csv and summary.json, and renews or removes the report.
pub fn after_a_stage(mut study: Study, mut stored: Results, spot_check: Option<LlcCheck>) -> Result<Completion> {
    study.commit()?;
    let folder = study.run.folder.clone();
    let lock = folder.lock()?;
    // Another command may have added seeds meanwhile, and whichever ends last must list them all.
    if let Some(now) = folder.settings()?
        && now.sgd.seeds != study.run.settings.sgd.seeds
    {
        study.run.settings.sgd.seeds = now.sgd.seeds;
        drop(stored);
        stored = stages::read(&study)?;
    }
    let findings = findings::recall(&study, &stored);
    let has_report = products::derived(&study.run, &lock).has(REPORT.name);
    // A page may offer a command that samples again, and must outlive it.
    let had_a_page = study.has_removed_report() || stored.solutions.is_empty() && findings::were_ever_made(&study);
    let lacks_its_page = study.wants_evidence && had_a_page && !has_report;
    if (has_report != findings.is_some() || lacks_its_page)
        && stages::check_comparable(&study, &stored, false, &[]).is_ok()
    {
        drop(lock);
        return with_findings(&study, &stored, Sampling::Forbidden);
    }
    let mut done = Completion::of(&study, &stored, findings)?;
    done.summary.spot_check = spot_check;
    study.deliver_under(&lock, &[(&SHEETS, &done.sheets(&stored))])?;
    if done.summary.analysis.is_none() {
        study.deliver_under(&lock, &[(&REPORT, &[])])?;
    }
    Ok(done)
}
