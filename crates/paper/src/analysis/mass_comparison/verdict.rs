//! The three verdicts on cluster masses.

use moonbayes_core::checks::Failure;
use serde::{Deserialize, Serialize};

use super::bootstrapped_fit::Unknown;
use super::cross_fit::HeldOutTest;
use crate::cluster::Space;
use crate::tempering::{Candidate, DiffusionSource, Rule};

pub const MIN_COVERAGE: f64 = 0.5;
pub const MIN_EFFECTIVE_SIZE: f64 = 30.0;
/// With more than this of both sides in one cluster, or of the solutions at chance, agreement is trivial.
const MAX_SHARED: f64 = 0.9;
const MAX_AT_CHANCE: f64 = 0.25;
/// Two sets of masses agree if their total variation is surely below this, and do not if it is surely above.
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
    /// What one partition shows by itself.
    pub fn from_test(test: &HeldOutTest) -> Self {
        match test.tv {
            tv if tv.high() < AGREEMENT => Self::Agrees,
            tv if tv.low() > AGREEMENT => Self::DoesNotAgree,
            _ => Self::CannotTell,
        }
    }
}

/// What keeps the distance between the masses from deciding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Caveat {
    FailedChecks(Failure),
    // These three stand only in the way of agreement.
    LowCoverage { coverage: f64, space: Space },
    OneCluster,
    MostlyAtChance { share: f64 },
    // These two are the conditions of the rule `density`.
    FewEffectiveSolutions { size: f64 },
    InvertedWeights { least_nd: f64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    NoReference,
    /// The test that decides, or that leaves the question open.
    Distance(HeldOutTest),
    Unknown(Unknown),
    Caveat(Caveat),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub rule: Rule,
    pub diffusion: DiffusionSource,
    /// Untempered SGD against the posterior.
    pub untempered: Judgement,
    /// Tempered SGD against the posterior.
    pub tempered: Judgement,
    /// Untempered SGD against the tempered posterior.
    pub tempered_posterior: Judgement,
}

impl Verdict {
    pub fn all(&self) -> [&Judgement; 3] {
        [&self.untempered, &self.tempered, &self.tempered_posterior]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    pub outcome: Outcome,
    pub reasons: Vec<Reason>,
    /// On the user's clusters, and then on any fine partition.
    pub held_out: Vec<HeldOutTest>,
}

impl Judgement {
    pub fn undecided(reason: Reason) -> Self {
        Self { outcome: Outcome::CannotTell, reasons: vec![reason], held_out: Vec::new() }
    }

    /// Whether only "does not agree" could come of more seeds.
    pub fn can_never_agree(&self) -> bool {
        use Caveat::{LowCoverage, MostlyAtChance};
        self.reasons.iter().any(|reason| matches!(reason, Reason::Caveat(LowCoverage { .. } | MostlyAtChance { .. })))
    }
}

/// The statistics that one question is judged on.
#[derive(Clone, Debug)]
pub struct VerdictInputs {
    pub candidate: Candidate,
    /// The test on each partition. There is at least one.
    pub held_out: Vec<HeldOutTest>,
    pub coverage: f64,
    /// The space in which the clusters were fitted.
    pub space: Space,
    /// The most that any cluster has of both the candidate and the posterior.
    pub shared_mass: f64,
    /// The share of the solutions that are at chance.
    pub at_chance: f64,
    /// The effective sample size of the `density` weights.
    pub effective_size: f64,
    /// The least n·D_c.
    pub least_nd: f64,
}

impl VerdictInputs {
    /// Distributions that differ on any partition do differ, so one is enough for that. Agreement needs them all.
    pub fn judge(self) -> Judgement {
        let tests = || self.held_out.iter();
        let clearest = tests().filter(|test| test.unknown.is_none()).max_by(|a, b| a.tv.low().total_cmp(&b.tv.low()));
        let open = tests().filter(|test| Outcome::from_test(test) == Outcome::CannotTell);
        let nearest_to_differing = open.max_by(|a, b| a.tv.low().total_cmp(&b.tv.low()));
        let widest = tests().max_by(|a, b| a.tv.high().total_cmp(&b.tv.high()));
        let (mut outcome, distance) = match (clearest, tests().find_map(|test| test.unknown)) {
            (Some(test), _) if Outcome::from_test(test) == Outcome::DoesNotAgree => {
                (Outcome::DoesNotAgree, Reason::Distance(*test))
            }
            (_, Some(why)) => (Outcome::CannotTell, Reason::Unknown(why)),
            _ => nearest_to_differing.or(widest).map_or((Outcome::CannotTell, Reason::NoReference), |test| {
                (Outcome::from_test(test), Reason::Distance(*test))
            }),
        };
        let mut reasons: Vec<Reason> = self.caveats(outcome).into_iter().map(Reason::Caveat).collect();
        if reasons.is_empty() || outcome == Outcome::CannotTell {
            reasons.push(distance);
        } else {
            outcome = Outcome::CannotTell;
        }
        Judgement { outcome, reasons, held_out: self.held_out }
    }

    /// What stands in the way of this outcome.
    fn caveats(&self, outcome: Outcome) -> Vec<Caveat> {
        let &Self { coverage, space, effective_size: size, least_nd, .. } = self;
        let weighted = self.candidate == Candidate::Density;
        let may_agree = outcome != Outcome::DoesNotAgree;
        let caveats = [
            (weighted && size < MIN_EFFECTIVE_SIZE).then_some(Caveat::FewEffectiveSolutions { size }),
            (weighted && least_nd <= 1.0).then_some(Caveat::InvertedWeights { least_nd }),
            (may_agree && coverage < MIN_COVERAGE).then_some(Caveat::LowCoverage { coverage, space }),
            (may_agree && self.shared_mass > MAX_SHARED).then_some(Caveat::OneCluster),
            (may_agree && self.at_chance > MAX_AT_CHANCE).then_some(Caveat::MostlyAtChance { share: self.at_chance }),
        ];
        caveats.into_iter().flatten().collect()
    }
}
