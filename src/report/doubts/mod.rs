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

use moonbayes_paper::analysis::paper::verdict::Judgement;
use serde::{Deserialize, Serialize};

use super::advice::Advisor;
use crate::summary::Summary;
use crate::summary::overview::Overview;
pub use clusters::{loss_mismatch, no_clusters};
pub use data::{of_data, of_data_file, overflow};
pub use llc::of_llcs;
pub use posterior::{of_checks, over_budget, stalled, unsound, unsound_elsewhere};
pub use tempering::unidentified;
pub use training::{all_diverged, death};
pub use wells::of_wells;

/// Chains with a larger R-hat disagree.
const MOST_RHAT: f64 = 1.05;

/// `code` is stable, for scripts; `message` gives the figure behind the doubt and what to try.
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
}

/// How much a doubt bears on the answers, which decides where it is shown. Each is also shown wherever a lesser one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A fact about the experiment, with nothing to put right. It is never shown as a warning.
    Finding,
    /// In the report and in summary.json.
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

/// A warning, in its parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub code: &'static str,
    pub severity: Severity,
    pub is_on_first_screen: bool,
    /// What was seen, as whole sentences.
    pub finding: String,
    /// The same in a few words, for one of a verdict's reasons beside a table.
    pub in_brief: &'static str,
    /// What would help, or that nothing would, with no full stop.
    advice: &'static str,
    /// The command that would settle it.
    pub command: Option<String>,
}

impl Doubt {
    fn new(code: &'static str, severity: Severity, finding: impl Into<String>, advice: &'static str) -> Self {
        let is_on_first_screen = severity >= Severity::Major;
        Self { code, severity, is_on_first_screen, finding: finding.into(), in_brief: "", advice, command: None }
    }

    fn run(self, command: Option<String>) -> Self {
        Self { command, ..self }
    }

    /// Overrules what its severity says.
    fn on_first_screen(self, is_on_first_screen: bool) -> Self {
        Self { is_on_first_screen, ..self }
    }

    fn in_brief(self, in_brief: &'static str) -> Self {
        Self { in_brief, ..self }
    }

    /// Where the networks have learned nothing, only what says why is worth reading.
    pub fn matters_to(&self, overview: &Overview) -> bool {
        !overview.has_learned_nothing() || self.severity >= Severity::Severe && self.code != "stage_missing"
    }

    /// The advice, ending in its command if it has one.
    pub fn advice(&self) -> String {
        match &self.command {
            Some(command) => format!("{}: `{command}`.", self.advice),
            None => format!("{}.", self.advice),
        }
    }

    pub fn is_finding(&self) -> bool {
        self.severity == Severity::Finding
    }

    pub fn message(&self) -> String {
        format!("{} {}", self.finding, self.advice())
    }

    /// The same as an error, for a command that cannot go on.
    pub fn refusal(&self) -> moonbayes_core::error::Error {
        moonbayes_core::error::input!("{}", self.message())
    }

    pub fn warning(&self) -> Warning {
        Warning { code: self.code.to_owned(), message: self.message(), is_finding: self.is_finding() }
    }
}

pub fn warnings(doubts: &[Doubt]) -> Vec<Warning> {
    doubts.iter().map(Doubt::warning).collect()
}

/// What each stage gives cause for by itself.
pub fn of_stages(overview: &Overview, advisor: &Advisor) -> Vec<Doubt> {
    let mut doubts = training::of_training(overview, advisor);
    doubts.extend(posterior::of_samplers(overview, advisor));
    doubts.extend(overview.llc.iter().flat_map(|llc| of_llcs(&llc.diagnostics, Some(advisor))));
    doubts
}

/// Those of the stages first, and then those of the comparison.
pub fn all(summary: &Summary, advisor: &Advisor) -> Vec<Doubt> {
    let mut doubts = Vec::from_iter(summary.checks.as_ref().and_then(|checks| of_checks(checks, advisor)));
    doubts.extend(of_data(&summary.data, advisor));
    doubts.extend(of_stages(&summary.overview, advisor));
    doubts.extend(posterior::of_methods(summary));
    doubts.extend(posterior::of_free_energy(summary, advisor));
    match &summary.analysis {
        Some(analysis) => {
            doubts.extend(training::of_omissions(summary, analysis, advisor));
            doubts.extend(posterior::of_balance(&analysis.answers.balance, advisor));
            doubts.extend(clusters::of_clusters(summary, analysis, advisor));
            doubts.extend(summary.paper.iter().flat_map(|paper| tempering::of_tempering(paper, advisor)));
            doubts.extend(analysis.diffusion.iter().flat_map(|diffusion| training::of_motion(diffusion, advisor)));
        }
        None => doubts.extend(summary.spot_check.and_then(|check| llc::biased(&check, None, advisor))),
    }
    doubts
}

/// The reasons for one of a run's verdicts.
pub fn of_verdict(judgement: &Judgement, summary: &Summary, advisor: &Advisor) -> Vec<Doubt> {
    verdict::of_judgement(judgement, summary.direct().and_then(|direct| direct.tempered.need), advisor)
}

/// The warnings, and then the findings.
pub fn warnings_and_findings(summary: &Summary, advisor: &Advisor) -> (Vec<Doubt>, Vec<Doubt>) {
    all(summary, advisor).into_iter().partition(|doubt| !doubt.is_finding())
}

/// The names of the clusters of which something holds, if there are any.
fn clusters_where<T>(clusters: &[T], holds: impl Fn(&T) -> bool) -> Option<String> {
    let found = clusters.iter().enumerate().filter(|(_, cluster)| holds(cluster));
    let names: Vec<String> = found.map(|(place, _)| moonbayes_paper::cluster::name(place)).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
