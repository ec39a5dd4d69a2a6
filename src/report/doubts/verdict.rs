//! The reasons for the verdict on the cluster masses.

use moonbayes_paper::questions::paper::verdict::{AGREEMENT, Caveat, Outcome, Reason};

use super::Severity::Note;
use super::{Doubt, posterior};
use crate::report::advice::Advisor;
use crate::text::{name_of, number, percent};

pub fn of_reason(reason: &Reason, advisor: &Advisor) -> Doubt {
    let (outcome, interval) = match reason {
        Reason::Caveat(caveat) => return of_caveat(caveat, advisor),
        Reason::NoReference => {
            return Doubt::new("no_reference", Note, "There is no SMC posterior to compare with.", "Compute it")
                .run(Some(advisor.completing()))
                .in_brief("there is no posterior");
        }
        Reason::Distance(outcome, interval) => (outcome, interval),
    };
    let finding = |how| format!("The interval of total variation from the posterior, {interval}, {how} {AGREEMENT}.");
    let replicates = advisor.settings.smc.replicates;
    let more_replicates = || if replicates < 2 { advisor.more("smc.replicates", replicates) } else { None };
    match outcome {
        Outcome::Agrees => {
            Doubt::new("tv_below", Note, finding("lies below"), "Equal masses do not make equal distributions")
                .in_brief("the masses are near")
        }
        Outcome::DoesNotAgree => {
            Doubt::new("tv_above", Note, finding("lies above"), "More computing will not change that")
                .in_brief("the masses differ")
        }
        Outcome::CannotTell if interval.0.is_nan() => {
            let finding = "The total variation from the posterior has no interval.";
            Doubt::new("tv_undefined", Note, finding, "It needs a defined D_ξ and two SMC replicates")
                .run(more_replicates())
                .in_brief("the masses are too uncertain")
        }
        Outcome::CannotTell => {
            let advice = "More solutions and more SMC replicates would narrow it";
            Doubt::new("tv_straddles", Note, finding("contains"), advice)
                .run(more_replicates().or_else(|| advisor.more_seeds()))
                .in_brief("the masses are too uncertain")
        }
    }
}

pub(super) fn of_caveat(caveat: &Caveat, advisor: &Advisor) -> Doubt {
    match *caveat {
        Caveat::ReferenceUnsound(failure) => posterior::unsound(&failure, advisor),
        Caveat::LowCoverage { coverage, space } => {
            let finding = format!(
                "Clustered by `{}`, only {} of the posterior's draws lie among SGD's solutions, so the two sides' masses are of different networks.",
                name_of(space),
                percent(coverage)
            );
            Doubt::new(
                "low_coverage",
                Note,
                finding,
                "Another cluster.space may cover more, and so may longer training",
            )
            .run(advisor.more_epochs())
            .in_brief("the posterior lies elsewhere")
        }
        Caveat::UnstableClusters { ari } => {
            let finding = format!("The clusters do not repeat between halves of the seeds (ARI {}).", number(ari));
            let advice = "If there are such clusters at all, more solutions will show them";
            Doubt::new("unstable_clusters", Note, finding, advice)
                .run(advisor.more_seeds())
                .in_brief("the clusters do not repeat")
        }
        Caveat::FewEffectiveSolutions { size } => {
            let finding = format!("The tempered masses rest on about {size:.0} solutions.");
            Doubt::new("few_effective_solutions", Note, finding, "More solutions would help")
                .run(advisor.more_seeds())
                .in_brief("a few solutions carry the masses")
        }
        Caveat::InvertedWeights { least_nd } => {
            let finding =
                format!("A cluster has n·D = {}, so `density` favours its networks of higher loss.", number(least_nd));
            Doubt::new("inverted_weights", Note, finding, "That cannot happen at ξ = 1")
                .run(advisor.with(&[("tempering.xi", "1".to_owned())]))
                .in_brief("the rule favours high losses")
        }
        Caveat::OneCluster => {
            let finding = "One cluster has over 90% of both sides, so equal masses say almost nothing.";
            Doubt::new("one_cluster", Note, finding, "More seeds will not fix that, so rely on the two answers")
                .in_brief("one cluster has nearly all")
        }
        Caveat::MostlyAtChance { share } => {
            let finding = format!(
                "{} of the solutions have learned nothing, so an agreement is not about training.",
                percent(share)
            );
            Doubt::new("mostly_at_chance", Note, finding, "Rely on the two answers")
                .in_brief("many seeds learned nothing")
        }
        Caveat::SpacesDisagree { space, total_variation } => {
            let finding = format!(
                "The space `{}` is stable too and gives the opposite answer (total variation in {total_variation}).",
                name_of(space)
            );
            Doubt::new("spaces_disagree", Note, finding, "Say which space the claim is about, and report both")
                .in_brief("another space disagrees")
        }
    }
}
