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
use moonbayes_paper::analysis::mass_comparison::verdict::Judgement;
use serde::{Deserialize, Serialize};

use super::advice::Advisor;
use crate::summary::Summary;
use crate::summary::overview::Overview;
pub use clusters::{loss_mismatch, no_clusters};
pub use data::{altered_data_file, data_warnings, overflow};
pub use llc::llc_warnings;
pub use posterior::{check_warning, failed_checks, failed_checks_elsewhere, over_budget, stalled};
pub use tempering::unidentified;
pub use training::{all_diverged, untrained};
pub use wells::wells_warnings;

/// Chains with a larger R-hat disagree.
const MAX_RHAT: f64 = 1.05;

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
    /// Printed after a comparison, which gives the most severe few.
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
    /// The observation in a few words, for one of a verdict's reasons beside a table.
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

    /// Where the networks have learned nothing, only the warnings that explain why are shown.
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

    /// This warning as an error, for a command that cannot continue.
    pub(crate) fn refusal(&self) -> Error {
        input!(advice: self.fix.clone(); "{}", self.message)
    }
}

/// The warnings that each stage raises by itself.
pub fn stage_warnings(overview: &Overview, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = training::training_warnings(overview, advisor);
    warnings.extend(posterior::sampler_warnings(overview, advisor));
    warnings.extend(overview.llc.iter().flat_map(|llc| llc_warnings(&llc.diagnostics, Some(advisor))));
    warnings
}

/// Every warning: first from the stages, and then from the comparison.
pub fn all(summary: &Summary, advisor: &Advisor) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(summary.checks.as_ref().and_then(|checks| check_warning(checks, advisor)));
    warnings.extend(data_warnings(&summary.data, advisor));
    warnings.extend(stage_warnings(&summary.overview, advisor));
    warnings.extend(posterior::method_warnings(summary));
    warnings.extend(posterior::free_energy_warnings(summary, advisor));
    match &summary.analysis {
        Some(analysis) => {
            warnings.extend(training::missing_stage_warnings(summary, analysis, advisor));
            warnings.extend(posterior::balance_warning(&analysis.answers.balance, advisor));
            warnings.extend(clusters::cluster_warnings(summary, analysis, advisor));
            warnings.extend(
                summary
                    .mass_comparison
                    .iter()
                    .flat_map(|mass_comparison| tempering::tempering_warnings(mass_comparison, advisor)),
            );
            warnings.extend(
                analysis.diffusion.iter().flat_map(|diffusion| training::diffusion_warnings(diffusion, advisor)),
            );
        }
        None => warnings.extend(summary.spot_check.and_then(|check| llc::biased(&check, None, advisor))),
    }
    warnings
}

/// The reasons for one of a run's verdicts.
pub fn verdict_reasons(judgement: &Judgement, summary: &Summary, advisor: &Advisor) -> Vec<Warning> {
    verdict::judgement_reasons(
        judgement,
        summary.classifier_test().and_then(|classifier_test| classifier_test.tempered.need),
        advisor,
    )
}

/// The warnings, and then the findings.
pub fn warnings_and_findings(summary: &Summary, advisor: &Advisor) -> (Vec<Warning>, Vec<Warning>) {
    all(summary, advisor).into_iter().partition(|warning| !warning.is_finding)
}

/// The names of the clusters of which something holds, if there are any.
fn clusters_where<T>(clusters: &[T], holds: impl Fn(&T) -> bool) -> Option<String> {
    let found = clusters.iter().enumerate().filter(|(_, cluster)| holds(cluster));
    let names: Vec<String> = found.map(|(index, _)| moonbayes_paper::cluster::name(index)).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
