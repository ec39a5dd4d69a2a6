//! The ways in which a command ends: each computes what the summary still lacks, summarizes, and writes.

use moonbayes_core::error::Result;
use moonbayes_core::posterior::EvidenceGoal;
use moonbayes_paper::measure::calibration::LlcCheck;

use crate::pipeline::analysis::{self, AnalysisResults, Sampling, scoreboard};
use crate::pipeline::outputs::{self, REPORT};
use crate::pipeline::stages::{self, Results};
use crate::pipeline::summarize::{Summarized, summarize};
use crate::pipeline::{OpenRun, open, write};

/// Computes any analyses that are not cached, and writes the report.
pub(super) fn with_analysis(open_run: &OpenRun, results: &Results, sampling: Sampling) -> Result<Summarized> {
    open_run.commit()?;
    let analysis_results = analysis::compute(open_run, results, sampling)?;
    with_report(open_run, results, Some(analysis_results))
}

/// Writes the report with whatever analysis is given.
pub(super) fn with_report(
    open_run: &OpenRun,
    results: &Results,
    analysis_results: Option<AnalysisResults>,
) -> Result<Summarized> {
    let scoreboard = scoreboard::if_judged(open_run, results)?;
    let summarized = summarize(open_run, results, analysis_results, scoreboard);
    write::report(open_run, results, &summarized)?;
    Ok(summarized.failing_if_untrained())
}

/// What the run holds now, as its summary.json has it. The report is written again only if another build made it.
pub(super) fn with_cached_results(open_run: &OpenRun) -> Result<Summarized> {
    let results = stages::read_and_check(open_run)?;
    let analysis_results = analysis::read_cached(open_run, &results);
    let has_report = outputs::has_report(&open_run.run, &open_run.run.folder.lock()?);
    if analysis_results.is_none() && has_report && stages::check_comparable(open_run, &results, false, &[]).is_ok() {
        return with_analysis(open_run, &results, Sampling::Forbidden);
    }
    let scoreboard = scoreboard::if_judged(open_run, &results)?;
    Ok(summarize(open_run, &results, analysis_results, scoreboard).failing_if_untrained())
}

/// Puts a supplement that has just been written into the run's report, if it has one.
pub(super) fn after_a_supplement(open_run: &OpenRun) -> Result<()> {
    // The report is for the run's own settings, and not for this command's.
    let open_run = open::existing(open_run.run.path(), &[], open_run.context)?;
    if outputs::has_report(&open_run.run, &open_run.run.folder.lock()?) {
        let results = stages::read_and_check(&open_run)?;
        with_report(&open_run, &results, analysis::read_cached(&open_run, &results))?;
    }
    Ok(())
}

/// After `import`, `merge` or `trim` has changed which solutions the run has.
pub fn after_a_change(open_run: OpenRun) -> Result<Summarized> {
    let results = stages::read_and_check(&open_run)?;
    after_a_stage(open_run, results, None)
}

/// Writes solutions.csv and summary.json, and renews or removes the report.
pub(super) fn after_a_stage(
    mut open_run: OpenRun,
    mut results: Results,
    spot_check: Option<LlcCheck>,
) -> Result<Summarized> {
    open_run.commit()?;
    let folder = open_run.run.folder.clone();
    let lock = folder.lock()?;
    // Another command may have added seeds meanwhile, and whichever ends last must list them all.
    if let Some(now) = folder.settings()?
        && now.sgd.seeds != open_run.run.settings.sgd.seeds
    {
        open_run.run.settings.sgd.seeds = now.sgd.seeds;
        drop(results);
        results = stages::read_and_check(&open_run)?;
    }
    let analysis_results = analysis::read_cached(&open_run, &results);
    let has_report = outputs::has_report(&open_run.run, &lock);
    // A report may advise a command that samples again, and must still be there afterwards.
    let had_report =
        open_run.has_removed_report() || results.solutions.is_empty() && analysis::was_ever_computed(&open_run);
    let is_report_due = has_report != analysis_results.is_some()
        || open_run.evidence_goal != EvidenceGoal::Any && had_report && !has_report;
    if is_report_due && stages::check_comparable(&open_run, &results, false, &[]).is_ok() {
        drop(lock);
        return with_analysis(&open_run, &results, Sampling::Forbidden);
    }
    let scoreboard = scoreboard::if_judged(&open_run, &results)?;
    let mut summarized = summarize(&open_run, &results, analysis_results, scoreboard);
    summarized.summary.spot_check = spot_check;
    write::summary(&open_run, &lock, &results, &summarized)?;
    if summarized.summary.analysis.is_none() {
        outputs::replace(&open_run.run, &lock, &REPORT, &[])?;
    }
    Ok(summarized)
}
