//! Every warning and finding. Each is one block in one of these files, with its condition, code, severity, words and command.

mod clusters;
mod data;
mod llc;
mod posterior;
mod tempering;
#[cfg(test)]
mod tests;
mod training;
mod verdict;
mod wells;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Error, input};
use moonbayes_paper::analysis::paper::verdict::Judgement;
use serde::{Deserialize, Serialize};

use super::advice::Advisor;
use crate::summary::Summary;
use crate::summary::overview::Overview;
pub use clusters::{loss_mismatch, no_clusters};
pub use data::{of_data, of_data_file, overflow};
pub use llc::of_llcs;
pub use posterior::{failed_checks, failed_checks_elsewhere, of_checks, over_budget, stalled};
pub use tempering::unidentified;
pub use training::{all_diverged, untrained};
pub use wells::of_wells;

/// Chains with a larger R-hat disagree.
const MOST_RHAT: f64 = 1.05;

/// How much a warning bears on the answers, which decides where it is shown. Each is also shown wherever a lesser one is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A fact about the experiment, with nothing to put right. It is never shown as a warning.
    Finding,
    /// In the report and in summary.json.
    #[default]
    Note,
    /// Printed after a single stage.
    Minor,
    /// Printed after a comparison, which gives the gravest few.
    Moderate,
    /// On the report's first screen.
    Major,
    /// Printed ahead of the answers, since the input may not be what was meant.
    Severe,
    /// Listed first, since results are missing or wrong.
    Critical,
}

/// Something to know before quoting a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name in snake case, such as `llc_negative`.
    pub code: String,
    /// What was seen, its likely cause and what to try.
    pub message: String,
    /// Whether it is a fact about the experiment, with nothing to put right.
    #[serde(default)]
    pub is_finding: bool,
    /// The command that would settle it.
    #[serde(skip_deserializing)]
    pub(crate) fix: Option<Advice>,
    #[serde(skip)]
    pub(crate) severity: Severity,
    #[serde(skip)]
    pub(crate) is_on_first_screen: bool,
    /// The start of the message: what was seen, as whole sentences.
    #[serde(skip)]
    pub(crate) observation: String,
    /// The same in a few words, for one of a verdict's reasons beside a table.
    #[serde(skip)]
    pub(crate) in_brief: &'static str,
    /// What would help, or that nothing would, with no full stop.
    #[serde(skip)]
    help: &'static str,
}

impl Warning {
    fn new(code: &str, severity: Severity, observation: impl Into<String>, help: &'static str) -> Self {
        let observation = observation.into();
        Self {
            code: code.to_owned(),
            message: format!("{observation} {help}."),
            is_finding: severity == Severity::Finding,
            fix: None,
            severity,
            is_on_first_screen: severity >= Severity::Major,
            observation,
            in_brief: "",
            help,
        }
    }

    fn with_fix(mut self, fix: Option<Advice>) -> Self {
        self.fix = fix;
        self.message = format!("{} {}", self.observation, self.advice());
        self
    }

    /// Overrules what its severity says.
    fn on_first_screen(self, is_on_first_screen: bool) -> Self {
        Self { is_on_first_screen, ..self }
    }

    fn in_brief(self, in_brief: &'static str) -> Self {
        Self { in_brief, ..self }
    }

    /// Where the networks have learned nothing, only what says why is worth reading.
    pub(crate) fn matters_to(&self, overview: &Overview) -> bool {
        !overview.has_learned_nothing() || self.severity >= Severity::Severe && self.code != "stage_missing"
    }

    /// The end of the message: what would help, and the command for it if there is one.
    pub(crate) fn advice(&self) -> String {
        match &self.fix {
            Some(fix) => format!("{}: `{fix}`.", self.help),
            None => format!("{}.", self.help),
        }
    }

    /// The same as an error, for a command that cannot go on.
    pub(crate) fn refusal(&self) -> Error {
        input!(advice: self.fix.clone(); "{}", self.message)
    }
}

/// What each stage gives cause for by itself.
pub fn of_stages(overview: &Overview, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = training::of_training(overview, advisor);
    warnings.extend(posterior::of_samplers(overview, advisor));
    warnings.extend(overview.llc.iter().flat_map(|llc| of_llcs(&llc.diagnostics, Some(advisor))));
    warnings
}

/// Those of the stages first, and then those of the comparison.
pub fn all(summary: &Summary, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(summary.checks.as_ref().and_then(|checks| of_checks(checks, advisor)));
    warnings.extend(of_data(&summary.data, advisor));
    warnings.extend(of_stages(&summary.overview, advisor));
    warnings.extend(posterior::of_methods(summary));
    warnings.extend(posterior::of_free_energy(summary, advisor));
    match &summary.analysis {
        Some(analysis) => {
            warnings.extend(training::of_omissions(summary, analysis, advisor));
            warnings.extend(posterior::of_balance(&analysis.answers.balance, advisor));
            warnings.extend(clusters::of_clusters(summary, analysis, advisor));
            warnings.extend(summary.paper.iter().flat_map(|paper| tempering::of_tempering(paper, advisor)));
            warnings.extend(analysis.diffusion.iter().flat_map(|diffusion| training::of_motion(diffusion, advisor)));
        }
        None => warnings.extend(summary.spot_check.and_then(|check| llc::biased(&check, None, advisor))),
    }
    warnings
}

/// The reasons for one of a run's verdicts.
pub fn of_verdict(judgement: &Judgement, summary: &Summary, advisor: &Advisor) -> Vec<Warning> {
    verdict::of_judgement(judgement, summary.direct().and_then(|direct| direct.tempered.need), advisor)
}

/// The warnings, and then the findings.
pub fn warnings_and_findings(summary: &Summary, advisor: &Advisor) -> (Vec<Warning>, Vec<Warning>) {
    all(summary, advisor).into_iter().partition(|warning| !warning.is_finding)
}

/// The names of the clusters of which something holds, if there are any.
fn clusters_where<T>(clusters: &[T], holds: impl Fn(&T) -> bool) -> Option<String> {
    let found = clusters.iter().enumerate().filter(|(_, cluster)| holds(cluster));
    let names: Vec<String> = found.map(|(place, _)| moonbayes_paper::cluster::name(place)).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
