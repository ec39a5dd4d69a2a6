//! `export` and `predict` hand out the posterior's draws only if they passed their checks, unless told otherwise.

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input};
use moonbayes_core::posterior::Posterior;

use crate::pipeline::OpenRun;
use crate::pipeline::stages::{self, Results, Stage};
use crate::report::warnings;

/// The run's posterior for `export` or `predict`, if it has one. One that failed its checks is refused unless it is wanted
/// `unchecked`.
pub(super) fn for_export<'a>(
    open_run: &OpenRun,
    results: &'a Results,
    unchecked: bool,
) -> Result<Option<&'a Posterior>> {
    let advisor = stages::advisor(open_run, results);
    if let Some(forecast) = results.overrun {
        return Err(warnings::over_budget(forecast, &advisor).refusal());
    }
    results.status(Stage::Smc).check(false)?;
    let posterior = results.checked_posterior();
    if let Some(failure) =
        posterior.filter(|posterior| !posterior.is_trusted()).and_then(|posterior| posterior.checks().failure())
    {
        refuse_unless(unchecked, open_run, &warnings::failed_checks(&failure, &advisor))?;
    }
    Ok(posterior)
}

/// Refuses to use draws about which there is this `warning`, or only warns if they are wanted `unchecked`.
pub(super) fn refuse_unless(unchecked: bool, open_run: &OpenRun, warning: &warnings::Warning) -> Result<()> {
    if !unchecked {
        let unchecked = Advice::option("unchecked", "");
        let refusal = input!(advice: [unchecked]; "{} To use the draws as they are, add {unchecked}", warning.message);
        return Err(refusal.advising(warning.fix.clone()));
    }
    open_run.warn(warning);
    Ok(())
}
