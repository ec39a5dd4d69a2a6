//! The commands that compare: which stages each needs, and in what order the answers come.

use moonbayes_core::error::Result;

use super::findings::{self, Sampling};
use super::publish::{self, Completion};
use super::stages::{self, Results, Stage, train};
use super::study::Study;
use crate::report::doubts::{self, Severity};
use crate::report::{self, Element};

/// Every stage that is missing or out of date, then the figures, the tables and the report.
pub fn complete(study: &Study) -> Result<Completion> {
    publish::with_findings(study, &stages::compute(study, &stages::ALL)?, Sampling::Allowed)
}

/// The same, but what the two answers need comes first, and `tell` gets them before the rest is begun.
pub fn complete_answers_first(study: &Study, tell: impl FnOnce(Vec<Element>)) -> Result<Completion> {
    stages::check(study, &stages::ALL)?;
    let stored = stages::compute(study, &[Stage::Train, Stage::Smc])?;
    if !stored.sound().is_empty() {
        let experiment = stored.experiment(study);
        let answers = findings::answers(study, &stored, &experiment);
        let overview = stored.overview(study, &experiment);
        let advisor = stages::advisor(study, &stored);
        // What undermines the answers comes before them. The data's doubts have been announced already.
        let mut grave = Vec::from_iter(answers.checks.as_ref().and_then(|checks| doubts::of_checks(checks, &advisor)));
        grave.extend(doubts::of_stages(&overview, &advisor));
        grave.iter().filter(|doubt| doubt.severity >= Severity::Severe).for_each(|doubt| study.warn(doubt));
        if !overview.has_learned_nothing() {
            tell(report::answers(&answers, &overview, &advisor));
        }
    }
    drop(stored);
    complete(study)
}

/// Compares what the run holds, and samples nothing. With `strict`, a stage that has not run is an error and not just a
/// warning.
pub fn report(study: &Study, strict: bool) -> Result<Completion> {
    publish::with_findings(study, &comparable(study, strict, &[])?, Sampling::Forbidden)
}

/// The same, but it first computes what the solutions' comparison needs and no shard has begun, unless it is `strict`. A
/// posterior of this release also gets any more work that it needs, which shards leave undone.
pub fn compare(study: &Study, strict: bool) -> Result<Completion> {
    let ours = if strict { &[][..] } else { &[Stage::Llc, Stage::Smc, Stage::Sgld] };
    let stored = comparable(study, strict, ours)?;
    let smc = stored.status(Stage::Smc);
    let may_go_on =
        smc.is_done() && !smc.is_old && smc.signature.is_some_and(|made_by| made_by.engine == study.work.engine);
    let is_wanted = |&stage: &Stage| match stage {
        Stage::Smc if may_go_on => true,
        Stage::Sgld if strict => may_go_on && study.run.problem.learns_noise(),
        _ => ours.contains(&stage) && stored.is_left_to_compute(stage),
    };
    let wanted: Vec<Stage> = stages::ALL.into_iter().filter(is_wanted).collect();
    if wanted.is_empty() {
        return publish::with_findings(study, &stored, Sampling::Allowed);
    }
    drop(stored);
    publish::with_findings(study, &stages::compute(study, &wanted)?, Sampling::Allowed)
}

/// The stages that are `to_be_computed` need not be there.
fn comparable(study: &Study, strict: bool, to_be_computed: &[Stage]) -> Result<Results> {
    stages::check_k(study)?;
    stages::read_once(study, |stored| stages::check_comparable(study, stored, strict, to_be_computed))
}

/// The posterior, computed unless it is only to be gathered. The report shows any comparison that the run has, but none
/// is made for it.
pub(super) fn of_the_posterior(study: &Study, gather_only: bool) -> Result<Completion> {
    let is_there =
        |stored: &Results| if stored.overrun.is_some() { Ok(()) } else { stored.status(Stage::Smc).require(|_| true) };
    let stored = if gather_only { stages::read_once(study, is_there)? } else { stages::compute(study, &[Stage::Smc])? };
    if train::is_posterior_alone(study, &stored)? {
        return publish::with_findings(study, &stored, Sampling::Forbidden);
    }
    study.commit()?;
    publish::report(study, &stored, findings::recall(study, &stored))
}
