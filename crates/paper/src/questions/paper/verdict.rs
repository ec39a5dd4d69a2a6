//! The verdict on the configured rule, and on untempered SGD, against the reference posterior.

use moonbayes_core::checks::Failure;
use moonbayes_core::stats::Interval;
use serde::{Deserialize, Serialize};

use crate::cluster::Space;
use crate::tempering::{Candidate, Rule};

pub const LEAST_COVERAGE: f64 = 0.5;
pub const LEAST_ARI: f64 = 0.8;
pub const LEAST_EFFECTIVE_SIZE: f64 = 30.0;
/// With more than this of both sides in one cluster, or of the solutions at chance, agreement is trivial.
const MOST_SHARED: f64 = 0.9;
const MOST_AT_CHANCE: f64 = 0.25;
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

/// What keeps the distance between the masses from deciding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Caveat {
    ReferenceUnsound(Failure),
    LowCoverage { coverage: f64, space: Space },
    UnstableClusters { ari: f64 },
    FewEffectiveSolutions { size: f64 },
    InvertedWeights { least_nd: f64 },
    OneCluster,
    MostlyAtChance { share: f64 },
    SpacesDisagree { space: Space, total_variation: Interval },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    NoReference,
    /// Where the interval of total variation lies, with respect to [`AGREEMENT`].
    Distance(Outcome, Interval),
    Caveat(Caveat),
}

/// On tempered SGD, by `rule`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    pub rule: Rule,
    pub reasons: Vec<Reason>,
    pub untempered: Judgement,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    pub outcome: Outcome,
    pub reasons: Vec<Reason>,
}

/// The figures that one candidate is judged on.
#[derive(Clone, Debug)]
pub struct Grounds {
    pub candidate: Candidate,
    pub total_variation: Interval,
    pub coverage: f64,
    /// That of the clusters.
    pub space: Space,
    pub split_half_ari: f64,
    /// The most that any cluster has of both the candidate and the posterior.
    pub shared_mass: f64,
    /// The share of the solutions that are at chance.
    pub at_chance: f64,
    /// Of the `density` weights.
    pub effective_size: f64,
    /// The least n·D_c.
    pub least_nd: f64,
    /// Each other space at the same k, with its split-half ARI and its interval of total variation.
    pub other_spaces: Vec<(Space, f64, Interval)>,
}

impl Verdict {
    /// `grounds` gives a candidate's, unless there is no reference to compare it with.
    pub fn of(rule: Rule, grounds: impl Fn(Candidate) -> Option<Grounds>) -> Self {
        let lacking = || Judgement { outcome: Outcome::CannotTell, reasons: vec![Reason::NoReference] };
        let [Judgement { outcome, reasons }, untempered] = [rule.into(), Candidate::Sgd]
            .map(|candidate| grounds(candidate).map_or_else(lacking, |grounds| grounds.judge()));
        Self { outcome, rule, reasons, untempered }
    }

    /// Leaves nothing decided because the reference failed a check.
    pub(super) fn withdraw(&mut self, failure: Failure) {
        let undecided = Judgement {
            outcome: Outcome::CannotTell,
            reasons: vec![Reason::Caveat(Caveat::ReferenceUnsound(failure))],
        };
        (self.outcome, self.reasons, self.untempered) = (undecided.outcome, undecided.reasons.clone(), undecided);
    }

    /// The reasons that are worth more computing: none, if one of them would stand however many seeds and draws there were.
    pub fn remediable(&self) -> impl Iterator<Item = &Reason> {
        use Caveat::{LowCoverage, MostlyAtChance, OneCluster, SpacesDisagree};
        let stands = |reason: &Reason| {
            matches!(
                reason,
                Reason::Caveat(LowCoverage { .. } | SpacesDisagree { .. } | OneCluster | MostlyAtChance { .. })
            )
        };
        let hopeless = self.reasons.iter().any(stands);
        self.reasons.iter().filter(move |_| !hopeless)
    }
}

impl Grounds {
    pub fn judge(&self) -> Judgement {
        let outcome = Outcome::of(self.total_variation);
        let distance = Reason::Distance(outcome, self.total_variation);
        let mut reasons: Vec<Reason> = self.caveats(outcome).into_iter().map(Reason::Caveat).collect();
        if reasons.is_empty() {
            return Judgement { outcome, reasons: vec![distance] };
        }
        reasons.extend((outcome == Outcome::CannotTell).then_some(distance));
        Judgement { outcome: Outcome::CannotTell, reasons }
    }

    /// What stands in the way of this outcome.
    fn caveats(&self, outcome: Outcome) -> Vec<Caveat> {
        let &Self { coverage, split_half_ari: ari, effective_size: size, least_nd, .. } = self;
        let weighted = self.candidate == Candidate::Density;
        let may_agree = outcome != Outcome::DoesNotAgree;
        let caveats = [
            (coverage < LEAST_COVERAGE).then_some(Caveat::LowCoverage { coverage, space: self.space }),
            (ari < LEAST_ARI || ari.is_nan()).then_some(Caveat::UnstableClusters { ari }),
            (weighted && size < LEAST_EFFECTIVE_SIZE).then_some(Caveat::FewEffectiveSolutions { size }),
            (weighted && least_nd <= 1.0).then_some(Caveat::InvertedWeights { least_nd }),
            (may_agree && self.shared_mass > MOST_SHARED).then_some(Caveat::OneCluster),
            (may_agree && self.at_chance > MOST_AT_CHANCE).then_some(Caveat::MostlyAtChance { share: self.at_chance }),
        ];
        let opposed = |&(space, ari, total_variation): &(Space, f64, Interval)| {
            let other = Outcome::of(total_variation);
            (ari >= LEAST_ARI && other != outcome && ![outcome, other].contains(&Outcome::CannotTell))
                .then_some(Caveat::SpacesDisagree { space, total_variation })
        };
        caveats.into_iter().chain(self.other_spaces.iter().map(opposed)).flatten().collect()
    }
}
