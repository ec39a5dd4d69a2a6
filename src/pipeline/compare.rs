//! The commands that compare: which stages each needs, and in what order the answers come.

use moonbayes_core::error::Result;

use super::findings::{self, Sampling};
use super::open_run::OpenRun;
use super::publish::{self, Completion};
use super::stages::{self, Results, Stage, train};
use crate::report::doubts::{self, Severity};
use crate::report::{self, Element};

/// Every stage that is missing or out of date, then the figures, the tables and the report.
pub fn complete(open_run: &OpenRun) -> Result<Completion> {
    publish::with_findings(open_run, &stages::compute(open_run, &stages::ALL)?, Sampling::Allowed)
}

/// The same, but what the two answers need comes first, and `tell` gets them before the rest is begun.
pub fn complete_answers_first(open_run: &OpenRun, tell: impl FnOnce(Vec<Element>)) -> Result<Completion> {
    stages::check(open_run, &stages::ALL)?;
    let stored = stages::compute(open_run, &[Stage::Train, Stage::Smc])?;
    if !stored.finite_solutions().is_empty() {
        let experiment = stored.experiment(open_run);
        let answers = findings::answers(open_run, &stored, &experiment);
        let overview = stored.overview(open_run, &experiment);
        let advisor = stages::advisor(open_run, &stored);
        // What undermines the answers comes before them. The data's doubts have been announced already.
        let mut grave = Vec::from_iter(answers.checks.as_ref().and_then(|checks| doubts::of_checks(checks, &advisor)));
        grave.extend(doubts::of_stages(&overview, &advisor));
        grave.iter().filter(|doubt| doubt.severity >= Severity::Severe).for_each(|doubt| open_run.warn(doubt));
        if !overview.has_learned_nothing() {
            tell(report::answers(&answers, &overview, &advisor));
        }
    }
    drop(stored);
    complete(open_run)
}

/// Compares what the run holds, and samples nothing. With `strict`, a stage that has not run is an error and not just a
/// warning.
pub fn report(open_run: &OpenRun, strict: bool) -> Result<Completion> {
    publish::with_findings(open_run, &comparable(open_run, strict, &[])?, Sampling::Forbidden)
}

/// The same, but it first computes what the solutions' comparison needs and no shard has begun, unless it is `strict`. A
/// posterior of this release also gets any more work that it needs, which shards leave undone.
pub fn compare(open_run: &OpenRun, strict: bool) -> Result<Completion> {
    let ours = if strict { &[][..] } else { &[Stage::Llc, Stage::Smc, Stage::Sgld] };
    let stored = comparable(open_run, strict, ours)?;
    let smc = stored.status(Stage::Smc);
    let may_go_on =
        smc.is_done() && !smc.is_old && smc.signature.is_some_and(|made_by| made_by.engine == open_run.context.engine);
    let is_wanted = |&stage: &Stage| match stage {
        Stage::Smc if may_go_on => true,
        Stage::Sgld if strict => may_go_on && open_run.run.problem.learns_noise(),
        _ => ours.contains(&stage) && stored.is_left_to_compute(stage),
    };
    let wanted: Vec<Stage> = stages::ALL.into_iter().filter(is_wanted).collect();
    if wanted.is_empty() {
        return publish::with_findings(open_run, &stored, Sampling::Allowed);
    }
    drop(stored);
    publish::with_findings(open_run, &stages::compute(open_run, &wanted)?, Sampling::Allowed)
}

/// The stages that are `to_be_computed` need not be there.
fn comparable(open_run: &OpenRun, strict: bool, to_be_computed: &[Stage]) -> Result<Results> {
    stages::check_k(open_run)?;
    stages::read_once(open_run, |stored| stages::check_comparable(open_run, stored, strict, to_be_computed))
}

/// The posterior, computed unless it is only to be gathered. The report shows any comparison that the run has, but none
/// is made for it.
pub(super) fn of_the_posterior(open_run: &OpenRun, gather_only: bool) -> Result<Completion> {
    let is_there =
        |stored: &Results| if stored.overrun.is_some() { Ok(()) } else { stored.status(Stage::Smc).require(|_| true) };
    let stored =
        if gather_only { stages::read_once(open_run, is_there)? } else { stages::compute(open_run, &[Stage::Smc])? };
    if train::is_posterior_alone(open_run, &stored)? {
        return publish::with_findings(open_run, &stored, Sampling::Forbidden);
    }
    open_run.commit()?;
    publish::report(open_run, &stored, findings::recall(open_run, &stored))
}
