//! Every number that is reported of a run. It has no words.

pub mod overview;
pub mod scoreboard;
pub mod splits;

use moonbayes_core::checks::Checks;
use moonbayes_core::free_energy::{Criteria, FreeEnergy};
use moonbayes_paper::analysis::classifier_test::ClassifierTest;
use moonbayes_paper::analysis::clusters::ClusterAnalysis;
use moonbayes_paper::analysis::diffusion::Diffusion;
use moonbayes_paper::analysis::distance::Distances;
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::results::{Analysis, Answers};
use moonbayes_paper::analysis::twins::{TwinAgreement, Twins};
use moonbayes_paper::measure::calibration::LlcCheck;

use overview::{DataOverview, Overview};
use scoreboard::Row;

/// λ(n) gets a warning if it is surely past half the number of parameters by this factor.
const EXCESS: f64 = 1.1;

/// summary.json, the report, the warnings and the terminal's text are all made from this.
pub struct Summary {
    pub data: DataOverview,
    pub overview: Overview,
    /// Absent until SMC has run. The free energy is also absent if it is withheld.
    pub checks: Option<Checks>,
    pub free_energy: Option<FreeEnergy>,
    /// Nearest first; empty unless the run has been asked to judge.
    pub scoreboard: Vec<Row>,
    /// Absent until there is a comparison that is up to date.
    pub analysis: Option<Analysis>,
    /// The paper's comparison, if there are clusters to compare.
    pub mass_comparison: Option<MassComparison>,
    /// A few solutions' LLC against HMC, from a command that makes no comparison.
    pub spot_check: Option<LlcCheck>,
}

impl Summary {
    /// How many seeds did not diverge.
    pub fn solutions(&self) -> usize {
        self.overview.sgd.as_ref().map_or(0, |sgd| sgd.seeds - sgd.diverged)
    }

    pub fn answers(&self) -> Option<&Answers> {
        Some(&self.analysis.as_ref()?.answers)
    }

    pub fn classifier_test(&self) -> Option<&ClassifierTest> {
        self.answers()?.classifier_test.as_ref()
    }

    pub fn distances(&self) -> Option<&Distances> {
        self.answers()?.distances.as_ref()
    }

    pub fn has_failed_checks(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| !checks.is_sound())
    }

    /// Whether what rests on the posterior is left out, since that failed its checks or does not fit the budget.
    pub fn is_withheld(&self) -> bool {
        self.free_energy.is_none() && (self.checks.is_some() || self.overview.overrun.is_some())
    }

    pub fn criteria(&self) -> Option<&Criteria> {
        Some(&self.free_energy.as_ref()?.criteria)
    }

    /// Whether λ(n) is too large to be near its limit.
    pub fn is_lambda_too_large(&self) -> bool {
        let most = EXCESS * self.overview.parameters as f64 / 2.0;
        let lambda = self.criteria().map(|criteria| criteria.lambda);
        lambda.is_some_and(|lambda| lambda.value - 3.0 * lambda.error() > most)
    }

    pub fn twins(&self) -> Option<&Twins> {
        Some(&self.analysis.as_ref()?.twins)
    }

    pub fn reshuffled_twins(&self) -> Option<&TwinAgreement> {
        self.twins()?.reshuffled.as_ref().ok()
    }

    pub fn diffusion(&self) -> Option<&Diffusion> {
        self.analysis.as_ref()?.diffusion.as_ref()
    }

    /// The clusters and what the paper's comparison makes of them.
    pub fn clustered(&self) -> Option<(&ClusterAnalysis, &MassComparison)> {
        self.analysis.as_ref()?.clusters.as_ref().ok().zip(self.mass_comparison.as_ref())
    }
}
