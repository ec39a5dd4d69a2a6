//! The verdict on the configured rule against the reference posterior.

use serde::{Deserialize, Serialize};

use crate::cluster::Space;
use crate::stats::Interval;
use crate::tempering::Rule;
use crate::text::{name_of, number, percent};

pub const LEAST_COVERAGE: f64 = 0.5;
pub const LEAST_ARI: f64 = 0.8;
pub const LEAST_EFFECTIVE_SIZE: f64 = 30.0;
/// Two distributions agree if their total variation is surely below this.
pub const AGREEMENT: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    #[serde(rename = "agrees")]
    Agrees,
    #[serde(rename = "does not agree")]
    DoesNotAgree,
    #[serde(rename = "cannot tell")]
    CannotTell,
}

impl Outcome {
    fn of(total_variation: Interval) -> Self {
        match total_variation {
            Interval(_, high) if high < AGREEMENT => Self::Agrees,
            Interval(low, _) if low > AGREEMENT => Self::DoesNotAgree,
            _ => Self::CannotTell,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reason {
    pub code: String,
    pub finding: String,
    /// What to try next.
    pub advice: String,
}

fn reason(code: &str, finding: String, advice: &str) -> Reason {
    Reason { code: code.to_owned(), finding, advice: advice.to_owned() }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    pub rule: Rule,
    pub reasons: Vec<Reason>,
}

/// The figures that the verdict rests on.
#[derive(Clone, Debug)]
pub struct Grounds {
    pub rule: Rule,
    pub total_variation: Interval,
    pub coverage: f64,
    pub split_half_ari: f64,
    /// Of the `density` weights.
    pub effective_size: f64,
    /// The least n·D_c.
    pub least_nd: f64,
    /// Each other space at the same k, with its split-half ARI and its interval of total variation.
    pub other_spaces: Vec<(Space, f64, Interval)>,
}

impl Verdict {
    pub fn without_reference(rule: Rule) -> Self {
        let finding = "There is no reference posterior to compare with.".to_owned();
        Self {
            outcome: Outcome::CannotTell,
            rule,
            reasons: vec![reason("no_reference", finding, "Run `moonbayes sample --sampler smc`.")],
        }
    }

    pub fn on(grounds: &Grounds) -> Self {
        let &Grounds { rule, total_variation, coverage, split_half_ari, effective_size, least_nd, .. } = grounds;
        let outcome = Outcome::of(total_variation);
        let mut doubts = Vec::new();
        if coverage < LEAST_COVERAGE {
            doubts.push(reason(
                "low_coverage",
                format!("Only {} of the posterior's draws lie among SGD's solutions, so its masses are those of other networks.", percent(coverage)),
                "Try a narrower prior (prior.sigma), longer training, or cluster.space=function.",
            ));
        }
        if split_half_ari < LEAST_ARI || split_half_ari.is_nan() {
            doubts.push(reason(
                "unstable_clusters",
                format!("The clusters do not repeat between halves of the seeds (ARI {}).", number(split_half_ari)),
                "Try more seeds, or another k or space.",
            ));
        }
        if rule == Rule::Density && effective_size < LEAST_EFFECTIVE_SIZE {
            doubts.push(reason(
                "few_effective_solutions",
                format!("The tempered masses rest on about {} solutions.", number(effective_size)),
                "Train more seeds, or for longer.",
            ));
        }
        if rule == Rule::Density && least_nd <= 1.0 {
            doubts.push(reason(
                "inverted_weights",
                format!("A cluster has n·D = {}, so tempering favours its networks of higher loss.", number(least_nd)),
                "Fix ξ nearer to 1 with --xi.",
            ));
        }
        let opposed = |&&(_, ari, interval): &&(Space, f64, Interval)| {
            ari >= LEAST_ARI
                && Outcome::of(interval) != outcome
                && ![outcome, Outcome::of(interval)].contains(&Outcome::CannotTell)
        };
        for (space, _, interval) in grounds.other_spaces.iter().filter(opposed) {
            doubts.push(reason(
                "spaces_disagree",
                format!(
                    "The space `{}` is stable too and gives the opposite answer (total variation in {interval}).",
                    name_of(space)
                ),
                "Say which space the claim is about, and report both.",
            ));
        }

        let finding = |place| {
            format!("The interval of total variation from the posterior, {total_variation}, {place} {AGREEMENT}.")
        };
        let main = match outcome {
            Outcome::Agrees => reason("tv_below", finding("lies below"), "Check that it holds on another data.seed."),
            Outcome::DoesNotAgree => reason("tv_above", finding("lies above"), "See whether a tempered posterior fits instead."),
            Outcome::CannotTell if total_variation.0.is_nan() => reason(
                "tv_undefined",
                "The total variation from the posterior has no interval: D_ξ is undefined, or there is one SMC replicate.".to_owned(),
                "Use --xi 1, or raise smc.replicates.",
            ),
            Outcome::CannotTell => reason("tv_straddles", finding("holds"), "More seeds and smc.replicates would narrow it."),
        };
        if doubts.is_empty() {
            return Self { outcome, rule, reasons: vec![main] };
        }
        doubts.extend((outcome == Outcome::CannotTell).then_some(main));
        Self { outcome: Outcome::CannotTell, rule, reasons: doubts }
    }
}
