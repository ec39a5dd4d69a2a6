//! The commands that compare: which stages each needs, and in what order the answers come.

use moonbayes_core::error::Result;

use super::finish;
use crate::pipeline::Summarized;
use crate::pipeline::analysis::{self, Sampling};
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{self, Results, Stage, train};
use crate::report::warnings::{self, Severity};
use crate::report::{self, Element};

/// Every stage that is missing or out of date, then the figures, the tables and the report.
pub fn complete(open_run: &OpenRun) -> Result<Summarized> {
    finish::with_analysis(open_run, &stages::compute(open_run, &stages::ALL)?, Sampling::Allowed)
}

/// Like [`complete`], but computes the classifier tests first, and passes their results to `tell` before starting the
/// rest.
pub fn complete_answers_first(open_run: &OpenRun, tell: impl FnOnce(Vec<Element>)) -> Result<Summarized> {
    stages::check(open_run, &stages::ALL)?;
    stages::beside_the_posterior(open_run, || answer(open_run, tell))?;
    complete(open_run)
}

fn answer(open_run: &OpenRun, tell: impl FnOnce(Vec<Element>)) -> Result<()> {
    let results = stages::compute(open_run, &[Stage::Train, Stage::Smc])?;
    if !results.finite_solutions().is_empty() {
        let experiment = results.experiment(open_run);
        let answers = analysis::answers(open_run, &results, &experiment)?;
        let overview = results.overview(open_run, &experiment);
        let advisor = stages::advisor(open_run, &results);
        // What undermines the answers comes before them. The warnings about the data have been announced already.
        let mut serious =
            Vec::from_iter(answers.checks.as_ref().and_then(|checks| warnings::check_warning(checks, &advisor)));
        serious.extend(warnings::stage_warnings(&overview, &advisor));
        serious
            .iter()
            .filter(|warning| warning.severity >= Severity::Severe)
            .for_each(|warning| open_run.warn(warning));
        if !overview.has_learned_nothing() {
            tell(report::answers(&answers, &overview, &advisor));
        }
    }
    Ok(())
}

/// Compares what the run holds, and samples nothing. With `strict`, a stage that has not run is an error and not just a
/// warning.
pub fn report(open_run: &OpenRun, strict: bool) -> Result<Summarized> {
    finish::with_analysis(open_run, &comparable(open_run, strict, &[])?, Sampling::Forbidden)
}

/// Like [`report`], but first computes what the solutions' comparison needs and no shard has begun, unless it is
/// `strict`. A posterior of this release also gets any more work that it needs, which shards leave undone.
pub fn compare(open_run: &OpenRun, strict: bool) -> Result<Summarized> {
    let ours = if strict { &[][..] } else { &[Stage::Llc, Stage::Smc, Stage::Sgld] };
    let results = comparable(open_run, strict, ours)?;
    let smc = results.status(Stage::Smc);
    let may_go_on =
        smc.is_done() && !smc.is_old && smc.signature.is_some_and(|made_by| made_by.engine == open_run.context.engine);
    let is_wanted = |&stage: &Stage| match stage {
        Stage::Smc if may_go_on => true,
        Stage::Sgld if strict => may_go_on && open_run.run.problem.learns_noise(),
        _ => ours.contains(&stage) && results.is_left_to_compute(stage),
    };
    let wanted: Vec<Stage> = stages::ALL.into_iter().filter(is_wanted).collect();
    if wanted.is_empty() {
        return finish::with_analysis(open_run, &results, Sampling::Allowed);
    }
    drop(results);
    finish::with_analysis(open_run, &stages::compute(open_run, &wanted)?, Sampling::Allowed)
}

/// The stages that are `to_be_computed` need not be there.
fn comparable(open_run: &OpenRun, strict: bool, to_be_computed: &[Stage]) -> Result<Results> {
    stages::check_k(open_run)?;
    stages::wait_for(open_run, |results| stages::check_comparable(open_run, results, strict, to_be_computed))
}

/// The posterior, computed unless it is only to be gathered. The report shows any comparison that the run has, but none
/// is made for it.
pub(super) fn posterior_only(open_run: &OpenRun, gather_only: bool) -> Result<Summarized> {
    let is_there = |results: &Results| {
        if results.overrun.is_some() { Ok(()) } else { results.status(Stage::Smc).require(|_| true) }
    };
    let results =
        if gather_only { stages::wait_for(open_run, is_there)? } else { stages::compute(open_run, &[Stage::Smc])? };
    if train::is_posterior_alone(open_run, &results)? {
        return finish::with_analysis(open_run, &results, Sampling::Forbidden);
    }
    open_run.commit()?;
    finish::with_report(open_run, &results, analysis::read_cached(open_run, &results))
}
