//! The code and the words of every doubt.

use super::Warning;
use super::advice::Advisor;
use super::remedies::remedy;
use crate::cluster::{self, Obstacle};
use crate::doubt::{Cause, Doubt, Missing, Quantity};

use crate::measure::llc::{self, LlcEstimate};
use crate::questions::paper::audit::Identification;
use crate::questions::paper::verdict::{AGREEMENT, Outcome, Reason};
use crate::stats::Interval;
use crate::text::{listed, name_of, number, percent};

/// What is said of a doubt, or of one of the verdict's reasons.
pub struct Words {
    /// Stable, for scripts.
    pub code: &'static str,
    pub finding: String,
    /// What would help, or that nothing would.
    advice: &'static str,
}

fn words(code: &'static str, finding: impl Into<String>, advice: &'static str) -> Words {
    Words { code, finding: finding.into(), advice }
}

impl Words {
    /// The advice, ending in its command if it has one.
    pub fn advice(&self, command: Option<String>) -> String {
        command.map_or(format!("{}.", self.advice), |command| format!("{}: `{command}`.", self.advice))
    }
}

fn names(clusters: &[usize]) -> String {
    clusters.iter().map(|&c| cluster::name(c)).collect::<Vec<_>>().join(", ")
}

fn blame(cause: Cause) -> &'static str {
    match cause {
        Cause::Rate => "Try a lower sgd.lr",
        Cause::Epochs => "Too short a training teaches nothing",
        Cause::InitScale => "network.init_scale is far from 1, and is the likely cause",
        Cause::Temperature => "At this sgd.temperature the noise drowns the gradient",
        Cause::WeightDecay => "At this sgd.weight_decay the decay drowns the gradient",
        Cause::Elsewhere => {
            "Check that the data, its scaling and network.activation are those that the networks were trained with"
        }
    }
}

pub fn all_diverged(seeds: usize, cause: Cause, advisor: &Advisor) -> String {
    let doubt = Doubt::SeedsDiverged { count: seeds, of: seeds, cause };
    format!(
        "all {seeds} seeds diverged at sgd.lr = {:?}. {}",
        advisor.settings.sgd.lr,
        of_doubt(&doubt).advice(remedy(&doubt, advisor))
    )
}

/// The networks of the prior have enormous losses, since the features or the prior's σ are enormous.
pub fn stalled(error: crate::Error, is_standardized: bool, advisor: &Advisor) -> String {
    let is_raw = advisor.settings.data.file().is_some() && !is_standardized;
    let command = if is_raw { advisor.standardised() } else { advisor.with(&[("prior.sigma", "1".to_owned())]) };
    format!(
        "{error}. {}: `{}`",
        if is_raw { "Standardise the table" } else { "Lower prior.sigma" },
        command.unwrap_or_default()
    )
}

pub fn of_doubt(doubt: &Doubt) -> Words {
    use Doubt::*;
    match doubt {
        FeatureScale { feature, mean, deviation } => words(
            "feature_scale",
            format!(
                "Feature `{feature}` has mean {} and standard deviation {}, far from the unit scale that the rate and the prior assume.",
                number(*mean),
                number(*deviation)
            ),
            "Set data.standardize in a new folder",
        ),
        TargetScale { target, mean, deviation } => words(
            "target_scale",
            format!(
                "The target `{target}` has mean {} and standard deviation {}, far from the unit scale that the rate and the prior assume.",
                number(*mean),
                number(*deviation)
            ),
            "Set data.standardize in a new folder",
        ),
        EvidenceRising { noise } => words(
            "evidence_rising",
            format!("The evidence still rises at the coldest rung, so the best noise is below {}.", number(*noise)),
            "Carry the ladder further",
        ),
        WaicUnreliable { points } => words(
            "waic_unreliable",
            format!("At {points} points the log likelihood has a posterior variance over 0.4, so WAIC may be too low."),
            "Go by the log loss on test points, or by the evidence",
        ),
        LambdaTooLarge { lambda, most } => words(
            "lambda_too_large",
            format!(
                "λ(n) = {} is above {most}, which is half the number of parameters and the most that a learning coefficient can be. The prior still holds the fit back, or a change of phase is near.",
                number(*lambda)
            ),
            "Do not quote it as the model's coefficient; more rows or a wider prior would bring it nearer",
        ),
        EarlierColumns(columns) => words(
            "earlier_reading",
            format!(
                "An earlier release made this run, and took `{}` for a feature, though it looks like a row counter or the label.",
                columns.join("`, `")
            ),
            "If it is one, read the table again in a new folder",
        ),
        EarlierImport => words(
            "earlier_reading",
            "An earlier release merged these networks' two logits or filled in their biases, so the posterior is of another model than theirs.",
            "Import their files into a new folder",
        ),
        DataFileAltered { name, is_truncated: true } => words(
            "data_file_altered",
            format!("The run's {name} is truncated or missing. The run itself has all its data."),
            "Restore it",
        ),
        DataFileAltered { name, .. } => words(
            "data_file_altered",
            format!("The run's {name} has been changed, and is not the data that the run uses."),
            "Move it away, and the next command that computes will write it again",
        ),
        LoneClass(class) => words(
            "lone_class",
            format!("The class `{class}` has a single row."),
            "If it is a slip of the pen, mend the table and use a new folder",
        ),
        Overflow(rows) => words(
            "overflow",
            format!(
                "The networks overflow at these rows of points, whose predictions are left empty: {}.",
                listed(rows)
            ),
            "Look there for a value far outside the data",
        ),
        SeedsDiverged { count, of, cause } => words(
            "seeds_diverged",
            format!("{count} of {of} seeds diverged and are left out of every result."),
            blame(*cause),
        ),
        SeedsAtChance { count, of, cause } => words(
            "seeds_at_chance",
            format!("{count} of {of} solutions predict no better than a constant, and are kept."),
            blame(*cause),
        ),
        Imported => words(
            "imported",
            "Imported networks have no diffusion exponent α, so only ξ = 1 applies.",
            "Only networks that are trained here have one",
        ),
        ChainsUnmixed { rhat, ess, draws } => words(
            "chains_unmixed",
            format!(
                "The chains' {draws} draws are worth about {} independent ones (R-hat {}). The answers allow for that, but the intervals of the clusters do not.",
                number(*ess),
                number(*rhat)
            ),
            "Run more chains, or longer ones, and thin them",
        ),
        ReferenceUnsound { check, failed, of } => {
            let [nbeta, value, expected, se] = [check.nbeta, check.value, check.expected, check.se].map(number);
            let found = match check.quantity {
                Quantity::Virial(layer) => {
                    format!("the virial of layer {layer} is {value} ± {se}, and must be {expected}")
                }
                Quantity::RelaxedLoss => format!("longer moves take the mean loss from {value} to {expected}"),
                Quantity::RelaxedNorm => {
                    format!("longer moves take the squared norm, in units of σ, from {value} to {expected}")
                }
                Quantity::Agreement => {
                    format!("a classifier tells the replicates apart, with a total variation of {value}")
                }
            };
            words(
                "reference_unsound",
                format!(
                    "The reference failed {failed} of its {of} checks, so do not trust its draws or log Z: at nβ = {nbeta} {found}."
                ),
                "Sample it again with longer moves",
            )
        }
        MethodAtChance { method, loss } => words(
            "method_at_chance",
            format!(
                "The networks of `{method}` have a mean training loss of {}, no better than a constant.",
                number(*loss)
            ),
            "Check that the data, its scaling, the order of its classes and network.activation are those that they were made with",
        ),
        MethodUnmixed { method, rhat, ess } => words(
            "method_unmixed",
            format!(
                "The chains of `{method}` disagree (R-hat {}, ESS {}), so its row says as much about their length as about the method.",
                number(*rhat),
                number(*ess)
            ),
            "Run more chains, or longer ones",
        ),
        StageMissing(stage) => {
            let what = match stage {
                Missing::Llc => "LLC",
                Missing::Sgld => "SGLD posterior",
                Missing::Smc => "SMC posterior",
                Missing::Colder => "rung past the posterior",
            };
            words("stage_missing", format!("There is no {what} for the present settings and seeds."), "Compute it")
        }
        TwinsMissing => words("twins_missing", "There are no twins for the present settings and seeds.", "Train them"),
        LlcDiverged { chains, of } => words(
            "llc_diverged",
            format!("{chains} of {of} LLC chains diverged and are left out: the step is too long for the curvature."),
            "Lower llc.step",
        ),
        LlcNegative { count, of } => words(
            "llc_negative",
            format!(
                "{count} of {of} LLC estimates are negative: the chains found lower loss nearby, so those points are not minima."
            ),
            "Raise llc.localization",
        ),
        LlcRising { share } => words(
            "llc_rising",
            format!(
                "The LLC's loss trace still rose by {} of the estimate after burn-in, so the chains have not spread out and the estimate is too low.",
                percent(*share)
            ),
            "Raise llc.burn_in and llc.steps",
        ),
        LlcTooLarge { count, of, most } => words(
            "llc_too_large",
            format!(
                "{count} of {of} LLC estimates are well above {most}, which is half the number of parameters and the most that an LLC can be."
            ),
            "Lower llc.step",
        ),
        SgldOverheated { loss, expected } => words(
            "sgld_not_converged",
            format!(
                "The SGLD chains have a mean loss of {}, where the posterior's is below {}: the step is too long.",
                number(*loss),
                number(*expected)
            ),
            "Lower sgld.step",
        ),
        SmcUnbalanced { layer, found, exact } => words(
            "smc_unbalanced",
            format!(
                "SMC's balance in hidden layer {layer} is {}, and must be {}, so its draws have not spread out.",
                number(*found),
                number(*exact)
            ),
            "Raise smc.effort",
        ),
        OneCluster => words(
            "one_cluster",
            "One cluster has over 90% of both sides, so equal masses say almost nothing.",
            "More seeds will not mend that: go by the direct test",
        ),
        MostlyAtChance { share } => words(
            "mostly_at_chance",
            format!(
                "{} of the solutions have learned nothing, so an agreement is not about training.",
                percent(*share)
            ),
            "Go by the direct test",
        ),
        LlcBiased { cluster, quick, exact } => {
            let [quick, exact] = [quick, exact].map(|&[llc, error]| format!("{} ± {}", number(llc), number(error)));
            let finding = format!(
                "On {} the LLC is {quick}, but exact sampling gives {exact}.",
                cluster.map_or("a few solutions".to_owned(), |c| format!("members of {}", cluster::name(c)))
            );
            words("llc_biased", finding, "Look for a better step")
        }
        SgldDiverged { chains, of } => words(
            "sgld_diverged",
            format!("{chains} of {of} SGLD chains diverged and are left out."),
            "Lower sgld.step",
        ),
        SgldNotConverged { rhat, changed_cluster } => words(
            "sgld_not_converged",
            format!(
                "The SGLD chains have not converged (R-hat of the loss {}; {} ever change cluster).",
                number(*rhat),
                percent(*changed_cluster)
            ),
            "That is usual for the paper's protocol, and no answer rests on them",
        ),
        SmcUncertain { error } => words(
            "smc_uncertain",
            format!(
                "SMC's replicates do not pin log Z down (standard error {}), so its draws are doubtful too.",
                number(*error)
            ),
            "More sampling would mend that",
        ),
        FewSolutions(clusters) => words(
            "few_draws",
            format!("SGD has under ten solutions in {}, so that mass is rough.", names(clusters)),
            "More solutions would help",
        ),
        FewChainDraws(clusters) => words(
            "few_draws",
            format!("`sgld` has under ten draws in {}.", names(clusters)),
            "Read that mass by its interval",
        ),
        FewParticles { clusters, tempered } => words(
            "few_draws",
            format!("`{}` has under ten draws in {}.", if *tempered { "smc_tempered" } else { "smc" }, names(clusters)),
            "Read that mass by its interval",
        ),
        BetaNotIdentified { nbeta, interval } => words(
            "beta_not_identified",
            format!(
                "The mass-fitted posterior's nβ, {} {interval}, is at the ladder's foot or spans over a factor of ten.",
                number(*nbeta)
            ),
            "Do not quote it",
        ),
        BetaNotFitted => words(
            "beta_not_fitted",
            "There are too few seeds to fit β on one half and score it on the other.",
            "More solutions would help",
        ),
        NoClusters(obstacle, cause) => {
            let (why, advice) = match obstacle {
                Obstacle::FewSolutions { distinct, k } => (
                    format!("cluster.k = {k} is more than the {distinct} distinct solutions"),
                    "More solutions would help",
                ),
                Obstacle::AllAlike { k } => {
                    (format!("the solutions are too alike to fill {k} clusters"), "No setting will part them")
                }
                Obstacle::HugeWeights => {
                    ("the weights are so large that training has all but diverged".to_owned(), blame(*cause))
                }
            };
            words("no_clusters", format!("There are no clusters, and so no comparison of their masses: {why}."), advice)
        }
        AlphaNotPositive(clusters) => words(
            "alpha_not_positive",
            format!("α is not positive in {}, so D_ξ is undefined except at ξ = 1.", names(clusters)),
            "Those weights are not spreading, so the theory does not apply to them",
        ),
        XiNotIdentified { xi, interval, at_edge, k } => {
            words("xi_not_identified", unidentified(*xi, *interval, *at_edge, *k), "Quote it only with its interval")
        }
        DUndefined { clusters, xi } => words(
            "d_undefined",
            format!("D_ξ is undefined in {} at ξ = {}, and so are the tempered masses.", names(clusters), number(*xi)),
            "It is always defined at ξ = 1",
        ),
        InvertedWeights { least_nd } => words(
            "inverted_weights",
            format!("A cluster has n·D = {}, so `density` favours its networks of higher loss.", number(*least_nd)),
            "That cannot happen at ξ = 1",
        ),
        LowCoverage { coverage, space } => words(
            "low_coverage",
            format!(
                "In the space `{}`, only {} of the posterior's draws lie among SGD's solutions, so its masses are those of other networks.",
                name_of(space),
                percent(*coverage)
            ),
            "Another cluster.space may cover more, and so may longer training",
        ),
        UnstableClusters { ari } => words(
            "unstable_clusters",
            format!("The clusters do not repeat between halves of the seeds (ARI {}).", number(*ari)),
            "If there are such clusters at all, more solutions will show them",
        ),
        FewEffectiveSolutions { size } => words(
            "few_effective_solutions",
            format!("The tempered masses rest on about {} solutions.", number(*size)),
            "More solutions would help",
        ),
        SpacesDisagree { space, total_variation } => words(
            "spaces_disagree",
            format!(
                "The space `{}` is stable too and gives the opposite answer (total variation in {total_variation}).",
                name_of(space)
            ),
            "Say which space the claim is about, and report both",
        ),
        NoPowerLaw(clusters) => words(
            "no_power_law",
            format!(
                "No single power law fits the displacement in {}, so α and D_ξ depend on when training stops.",
                names(clusters)
            ),
            "See Fig. 1, and quote the epochs with them",
        ),
        NotPlainSgd => words(
            "not_plain_sgd",
            "The diffusion constant is not given.",
            "It is defined only for SGD without momentum",
        ),
        MassesMoving => words(
            "masses_moving",
            "The cluster masses were still moving when training stopped, so they are not a steady state.",
            "Longer training may settle them",
        ),
        Drifting { speed } => words(
            "drifting",
            format!(
                "The displacement still has a linear part, {} an epoch, so there is no steady state yet.",
                number(*speed)
            ),
            "Longer training may reach one",
        ),
        GridTooCoarse => words(
            "grid_too_coarse",
            "A well is narrower than the grid can resolve, so every result here is rough.",
            "Narrow --domain, or raise D",
        ),
        EvolutionTooCoarse => words(
            "evolution_too_coarse",
            "A well is too narrow for the grid used in time, so the evolution is rough; the steady states are not affected.",
            "Narrow --domain",
        ),
        ParticlesNotSettled => words(
            "particles_not_settled",
            "The barriers are too high for the particles to cross in the time they have, so they do not check the masses.",
            "Raise D, or lower --gamma",
        ),
        ParticlesDisagree => words(
            "particles_disagree",
            "The particles have not landed on their steady states: their step may be too long for a sharp feature.",
            "Try a smoother L or D, or a narrower --domain",
        ),
        BasinInverted { least_nd } => words(
            "inverted_weights",
            format!(
                "A basin has n·D = {}, so `density` favours its draws of higher loss and is unreliable.",
                number(*least_nd)
            ),
            "Raise --n",
        ),
        BasinUnvisited => words(
            "few_draws",
            "A basin with posterior mass has under ten draws from the steady state, so no rule can recover that mass.",
            "Raise D",
        ),
    }
}

/// How much a doubt bears on the answers. From 2 it is printed after a comparison, and from 1 after a single stage.
pub fn weight(doubt: &Doubt) -> u8 {
    use Doubt::*;
    match doubt {
        SeedsDiverged { .. } | ReferenceUnsound { .. } | EarlierImport => 5,
        FeatureScale { .. }
        | TargetScale { .. }
        | EarlierColumns(_)
        | LoneClass(_)
        | SeedsAtChance { .. }
        | MethodAtChance { .. }
        | StageMissing(_) => 4,
        SmcUncertain { .. } | SmcUnbalanced { .. } | NoClusters(..) | ChainsUnmixed { .. } | MethodUnmixed { .. } => 3,
        EvidenceRising { .. }
        | LambdaTooLarge { .. }
        | SgldDiverged { .. }
        | SgldOverheated { .. }
        | LlcDiverged { .. }
        | LlcTooLarge { .. }
        | LlcBiased { .. } => 2,
        LlcNegative { .. } | LlcRising { .. } => 1,
        _ => 0,
    }
}

pub fn unidentified(xi: f64, interval: Interval, at_edge: bool, k: usize) -> String {
    let span = interval.1 / interval.0;
    let faults = [
        at_edge.then(|| "its minimum is at the edge of the grid".to_owned()),
        (span > Identification::WIDEST).then(|| format!("its interval spans a factor of {}", number(span))),
        (k == 2).then(|| "with two clusters one parameter can fit anything".to_owned()),
    ];
    format!(
        "ξ = {} {interval} is not identified: {}.",
        number(xi),
        faults.into_iter().flatten().collect::<Vec<_>>().join(", and ")
    )
}

pub fn of_reason(reason: &Reason) -> Words {
    let lies =
        |interval, how| format!("The interval of total variation from the posterior, {interval}, {how} {AGREEMENT}.");
    match reason {
        Reason::Doubt(doubt) => of_doubt(doubt),
        Reason::NoReference => words("no_reference", "There is no reference posterior to compare with.", "Compute it"),
        Reason::Distance(Outcome::Agrees, interval) => {
            words("tv_below", lies(interval, "lies below"), "Equal masses do not make equal distributions")
        }
        Reason::Distance(Outcome::DoesNotAgree, interval) => {
            words("tv_above", lies(interval, "lies above"), "More computing will not change that")
        }
        Reason::Distance(_, interval) if interval.0.is_nan() => words(
            "tv_undefined",
            "The total variation from the posterior has no interval.",
            "It needs a defined D_ξ and two SMC replicates",
        ),
        Reason::Distance(_, interval) => {
            words("tv_straddles", lies(interval, "contains"), "More solutions and more SMC replicates would narrow it")
        }
    }
}

/// With no `advisor` there is no run to give a command for.
pub fn warnings(doubts: &[Doubt], advisor: Option<&Advisor>) -> Vec<Warning> {
    let warning = |doubt| {
        let words = of_doubt(doubt);
        let message = format!("{} {}", words.finding, words.advice(advisor.and_then(|advisor| remedy(doubt, advisor))));
        Warning { code: words.code.to_owned(), message }
    };
    doubts.iter().map(warning).collect()
}

impl LlcEstimate {
    /// Doubts about this estimate, each with its likely cause.
    pub fn warnings(&self) -> Vec<Warning> {
        warnings(&llc::doubts(&[self], self.parameters), None)
    }
}
