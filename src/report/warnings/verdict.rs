//! The reasons for a verdict on the cluster masses, each with what would settle it or that nothing would.

use moonbayes_core::advice::Advice;
use moonbayes_core::sampler::ladder::NEAR;
use moonbayes_paper::analysis::classifier_test::Need;
use moonbayes_paper::analysis::clusters::partitions::FINE_CELLS;
use moonbayes_paper::analysis::mass_comparison::bootstrapped_fit::Unknown;
use moonbayes_paper::analysis::mass_comparison::cross_fit::HeldOutTest;
use moonbayes_paper::analysis::mass_comparison::verdict::{AGREEMENT, Caveat, Judgement, Outcome, Reason};
use moonbayes_paper::tempering::{Beta, Choice, DiffusionSetting, Rule};

use super::Severity::{Finding, Note};
use super::{Warning, posterior};
use crate::report::advice::{Advisor, ENOUGH_SEEDS};
use crate::text::{name_of, number, percent};

/// The most replicates that are advised would put a few draws in a cluster of this mass.
const FINDABLE_MASS: f64 = 1e-4;
/// The ladder is carried this much past a 1/D, to cover its error.
const PAST: f64 = 1.5;

/// `need` is what the classifier two-sample test lacks of the tempered posterior, if anything.
pub fn judgement_reasons(judgement: &Judgement, need: Option<Need>, advisor: &Advisor) -> Vec<Warning> {
    let in_words = |reason: &Reason| match reason {
        Reason::NoReference if advisor.work_needed > advisor.settings.smc.budget => {
            posterior::over_budget(advisor.work_needed, advisor)
        }
        Reason::NoReference => {
            Warning::new("no_reference", Note, "There is no SMC posterior to compare with.", "Compute it")
                .with_fix(Some(advisor.completing()))
                .in_brief("there is no posterior")
        }
        Reason::Distance(test) => distance_reason(test, judgement.can_never_agree(), advisor),
        Reason::Unknown(why) => unknown_reason(*why, need, advisor),
        Reason::Caveat(caveat) => caveat_reason(caveat, advisor),
    };
    judgement.reasons.iter().map(in_words).collect()
}

fn distance_reason(test: &HeldOutTest, can_never_agree: bool, advisor: &Advisor) -> Warning {
    let HeldOutTest { cells, tv, .. } = test;
    let observation =
        |how| format!("On {cells} clusters and held-out seeds, the total variation is {tv}, {how} {AGREEMENT}.");
    match Outcome::from_test(test) {
        Outcome::Agrees => Warning::new(
            "tv_below",
            Finding,
            observation("surely below"),
            "Equal masses do not make equal distributions",
        )
        .in_brief("the masses are near"),
        Outcome::DoesNotAgree => {
            Warning::new("tv_above", Finding, observation("surely above"), "More computing will not change that")
                .in_brief("the masses differ")
        }
        Outcome::CannotTell => {
            let observation = observation("whose interval contains");
            let warning = if can_never_agree && tv.value <= AGREEMENT {
                Warning::new(
                    "tv_straddles",
                    Finding,
                    observation,
                    "Nothing would help, since a narrower interval would lie below it",
                )
            } else if test.is_limited_by_replicates()
                && let Some(command) = advisor.more_seeds_and_replicates()
            {
                Warning::new("tv_straddles", Note, observation, "More sampling would narrow it").with_fix(Some(command))
            } else {
                too_few_solutions("tv_straddles", observation, advisor)
            };
            warning.in_brief("the masses are too uncertain")
        }
    }
}

/// Advises more solutions, unless there are enough for that to be in vain.
pub(super) fn too_few_solutions(code: &'static str, observation: impl Into<String>, advisor: &Advisor) -> Warning {
    match advisor.more_seeds() {
        Some(command) => Warning::new(code, Note, observation, "More solutions would help").with_fix(Some(command)),
        None if advisor.imported && advisor.solutions < ENOUGH_SEEDS => {
            Warning::new(code, Note, observation, "Importing more networks would help")
        }
        None => Warning::new(code, Finding, observation, "Nothing would help, at any number of solutions within reach"),
    }
}

/// A warning with `command` as its fix or, if there is no command, a finding that nothing would help.
fn with_remedy(
    code: &'static str,
    observation: impl Into<String>,
    advice: &'static str,
    command: Option<Advice>,
) -> Warning {
    match command {
        Some(_) => Warning::new(code, Note, observation, advice).with_fix(command),
        None => Warning::new(code, Finding, observation, "Nothing would help"),
    }
}

pub(super) fn unknown_reason(why: Unknown, need: Option<Need>, advisor: &Advisor) -> Warning {
    let tempering = advisor.settings.tempering;
    let matching = |code, observation: String| {
        let command = if tempering.diffusion == DiffusionSetting::Matched {
            None
        } else {
            advisor.with(&[("tempering.diffusion", "matched".to_owned())])
        };
        let advice = "Temper with the D at which the posterior has the solutions' loss";
        with_remedy(code, observation, advice, command)
    };
    match why {
        Unknown::OneReplicate => {
            let observation = "With one SMC replicate the total variation has no interval.";
            with_remedy("tv_undefined", observation, "Run more", advisor.more_replicates())
                .in_brief("there is one replicate")
        }
        Unknown::FewSolutions => {
            let observation = "Half of the solutions cannot fill the clusters, so there is no test on held-out seeds.";
            too_few_solutions("tv_undefined", observation, advisor).in_brief("there are too few solutions")
        }
        Unknown::NoLadder => posterior::no_ladder(advisor),
        Unknown::NoTemperedPosterior if need == Some(Need::Ladder) => posterior::no_ladder(advisor),
        Unknown::NoTemperedPosterior => {
            let observation = "There is no tempered posterior to compare with.";
            let warning = if tempering.beta == Beta::Fit {
                too_few_solutions("no_reference", observation, advisor)
            } else {
                with_remedy("no_reference", observation, "Sample it", need.and_then(|need| advisor.remedy(need)))
            };
            warning.in_brief("there is no tempered posterior")
        }
        Unknown::NoDiffusion => {
            let is_by_xi = matches!(tempering.diffusion, DiffusionSetting::Auto | DiffusionSetting::Xi);
            let warning = match tempering.xi {
                Choice::Fixed(xi) if is_by_xi => {
                    let observation = format!(
                        "D_ξ is undefined in some cluster at ξ = {}, and so are the tempered masses.",
                        number(xi)
                    );
                    with_remedy(
                        "d_undefined",
                        observation,
                        "It is always defined at ξ = 1",
                        advisor.with(&[("tempering.xi", "1".to_owned())]),
                    )
                }
                _ => matching(
                    "d_undefined",
                    "D is undefined in some cluster, and so are the tempered masses.".to_owned(),
                ),
            };
            warning.in_brief("D is undefined")
        }
        Unknown::PastColdestRung { nbeta, coldest } => {
            let observation = format!(
                "The tempered masses need the posterior at nβ = 1/D = {}, and the coldest that was sampled is at {}.",
                number(nbeta),
                number(coldest)
            );
            let colder = if nbeta <= NEAR * advisor.nbeta { advisor.as_cold_as(PAST * nbeta) } else { None };
            let warning = match colder {
                Some(command) => with_remedy("d_out_of_reach", observation, "Sample further", Some(command)),
                None => matching("d_out_of_reach", observation),
            };
            warning.in_brief("1/D is out of reach")
        }
        Unknown::FewDraws { nbeta, mass } => {
            let observation = format!(
                "At nβ = 1/D = {} the tempered posterior has too few draws in some cluster to give its integral.",
                number(nbeta)
            );
            let command = if mass >= FINDABLE_MASS { advisor.more_replicates() } else { None };
            with_remedy("d_out_of_reach", observation, "More SMC replicates may find them", command)
                .in_brief("the posterior has too few draws in a cluster")
        }
    }
}

pub(super) fn caveat_reason(caveat: &Caveat, advisor: &Advisor) -> Warning {
    let density_caveat = |code, observation: String| match advisor.settings.tempering.rule {
        Rule::Density => {
            let command = advisor.with(&[("tempering.rule", name_of(Rule::Integrated))]);
            with_remedy(code, observation, "The rule `integrated` weights no single solution", command)
        }
        _ => Warning::new(code, Finding, observation, "No verdict rests on that rule"),
    };
    match *caveat {
        Caveat::FailedChecks(failure) => posterior::failed_checks(&failure, advisor),
        Caveat::LowCoverage { coverage, space } => {
            let observation = format!(
                "Clustered by `{}`, only {} of the posterior's draws lie among SGD's solutions, so the two sides' masses are of different networks.",
                name_of(space),
                percent(coverage)
            );
            let advice = "Masses that differ still show a difference. Nothing would help equal ones to show agreement";
            Warning::new("low_coverage", Finding, observation, advice).in_brief("the posterior lies elsewhere")
        }
        Caveat::FewEffectiveSolutions { size } => {
            let observation = format!("The masses of the rule `density` rest on about {size:.0} solutions.");
            density_caveat("few_effective_solutions", observation).in_brief("a few solutions carry the masses")
        }
        Caveat::InvertedWeights { least_nd } => {
            let observation =
                format!("A cluster has n·D = {}, so `density` favours its networks of higher loss.", number(least_nd));
            density_caveat("inverted_weights", observation).in_brief("the rule favours high losses")
        }
        Caveat::OneCluster => {
            let observation = "One cluster has over 90% of both sides, so equal masses say almost nothing.";
            let is_possible = advisor.settings.cluster.k < FINE_CELLS && advisor.solutions >= 2 * FINE_CELLS;
            let finer = if is_possible { advisor.with(&[("cluster.k", FINE_CELLS.to_string())]) } else { None };
            with_remedy("one_cluster", observation, "More clusters may divide it", finer)
                .in_brief("one cluster has nearly all")
        }
        Caveat::MostlyAtChance { share } => {
            let observation = format!(
                "{} of the solutions have learned nothing, so an agreement is not about training.",
                percent(share)
            );
            Warning::new("mostly_at_chance", Finding, observation, "Nothing would help but networks that learn")
                .in_brief("many seeds learned nothing")
        }
    }
}
