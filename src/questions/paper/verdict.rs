//! The verdict on the configured rule against the reference posterior.

use serde::{Deserialize, Serialize};

use crate::cluster::Space;
use crate::doubt::Doubt;
use crate::stats::Interval;
use crate::tempering::Rule;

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    NoReference,
    /// Where the interval of total variation lies, with respect to [`AGREEMENT`].
    Distance(Outcome, Interval),
    Doubt(Doubt),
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
        Self { outcome: Outcome::CannotTell, rule, reasons: vec![Reason::NoReference] }
    }

    pub fn on(grounds: &Grounds) -> Self {
        let (rule, outcome) = (grounds.rule, Outcome::of(grounds.total_variation));
        let distance = Reason::Distance(outcome, grounds.total_variation);
        let mut reasons: Vec<Reason> = grounds.doubts(outcome).into_iter().map(Reason::Doubt).collect();
        if reasons.is_empty() {
            return Self { outcome, rule, reasons: vec![distance] };
        }
        reasons.extend((outcome == Outcome::CannotTell).then_some(distance));
        Self { outcome: Outcome::CannotTell, rule, reasons }
    }
}

impl Grounds {
    /// What stands in the way of this outcome.
    fn doubts(&self, outcome: Outcome) -> Vec<Doubt> {
        let &Self { coverage, split_half_ari: ari, effective_size: size, least_nd, .. } = self;
        let weighted = self.rule == Rule::Density;
        let doubts = [
            (coverage < LEAST_COVERAGE).then_some(Doubt::LowCoverage { coverage }),
            (ari < LEAST_ARI || ari.is_nan()).then_some(Doubt::UnstableClusters { ari }),
            (weighted && size < LEAST_EFFECTIVE_SIZE).then_some(Doubt::FewEffectiveSolutions { size }),
            (weighted && least_nd <= 1.0).then_some(Doubt::InvertedWeights { least_nd }),
        ];
        let opposed = |&(space, ari, total_variation): &(Space, f64, Interval)| {
            let other = Outcome::of(total_variation);
            (ari >= LEAST_ARI && other != outcome && ![outcome, other].contains(&Outcome::CannotTell))
                .then_some(Doubt::SpacesDisagree { space, total_variation })
        };
        doubts.into_iter().chain(self.other_spaces.iter().map(opposed)).flatten().collect()
    }
}
