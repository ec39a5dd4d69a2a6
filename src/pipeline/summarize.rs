//! Gathers what has been computed into the summary of a run. Nothing here samples or writes.

use moonbayes_core::error::{Error, Result};
use moonbayes_core::posterior::Posterior;

use super::analysis::AnalysisResults;
use super::open_run::OpenRun;
use super::stages::{self, Results, train};
use crate::report::advice::Advisor;
use crate::report::warnings;
use crate::summary::Summary;
use crate::summary::overview::DataOverview;
use crate::summary::scoreboard::Row;

/// A run's summary, with what is needed to advise on it.
pub struct Summarized {
    pub summary: Summary,
    pub advisor: Advisor,
    /// What went wrong, where there are results to show all the same.
    pub failure: Option<Error>,
}

impl Summarized {
    pub fn or_failure(mut self) -> Result<Self> {
        self.failure.take().map_or(Ok(self), Err)
    }

    /// Records a failure if the networks have learned too little to be compared.
    pub fn failing_if_untrained(mut self) -> Self {
        if self.failure.is_none() {
            self.failure = warnings::untrained(&self.summary, &self.advisor);
        }
        self
    }
}

pub fn summarize(
    open_run: &OpenRun,
    results: &Results,
    analysis_results: Option<AnalysisResults>,
    scoreboard: Vec<Row>,
) -> Summarized {
    let experiment = results.experiment(open_run);
    let (analysis, mass_comparison) =
        analysis_results.map_or((None, None), |found| (Some(found.analysis), found.mass_comparison));
    let checks = match &analysis {
        Some(analysis) => analysis.answers.checks.clone(),
        None => experiment.checks.cloned(),
    };
    let summary = Summary {
        data: DataOverview::from_problem(experiment.problem),
        overview: results.overview(open_run, &experiment),
        checks,
        free_energy: experiment.posterior.map(Posterior::free_energy),
        scoreboard,
        analysis,
        mass_comparison,
        spot_check: None,
    };
    let failure = train::require(open_run, results, |_| false).err();
    Summarized { summary, advisor: stages::advisor(open_run, results), failure }
}
