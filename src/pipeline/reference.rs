//! Whether a run's posterior can be trusted. Its checks are cached, so that every command can afford them.

use moonbayes_core::error::{Result, input};
use moonbayes_core::posterior::Posterior;

use super::open_run::OpenRun;
use super::stages::{self, Results, Stage};
use crate::report::doubts;
use crate::store::cache_key::CacheKey;

const CACHE: &str = "reference";

/// What stands for the posterior in the origin of anything that is found from it. `key` is that of its replicates.
pub(super) fn cache_key(key: &str, posterior: &Posterior) -> CacheKey {
    let sampled = posterior.sampled();
    let last_loss = sampled.replicates.last().and_then(|replicate| replicate.posterior.losses.last());
    let colder: Vec<f64> = sampled.colder.iter().map(|rung| rung.nbeta).collect();
    CacheKey::from([(key.to_owned(), format!("{:?}", (sampled.replicates.len(), last_loss, colder)))])
}

/// Makes or recalls the posterior's checks. A sweep's other cells may have them already.
pub(super) fn check(open_run: &OpenRun, key: &str, posterior: &Posterior) {
    posterior.checks_or(|check| {
        let cache = open_run.run.folder.cache(CACHE, &cache_key(key, posterior));
        open_run.cached(cache, || open_run.context.timed("smc check", 1, |_| check()))
    });
}

/// The run's posterior for `export` or `predict`, if it has one. One that failed its checks is refused unless it is wanted
/// `unchecked`.
pub(super) fn for_export<'a>(
    open_run: &OpenRun,
    stored: &'a Results,
    unchecked: bool,
) -> Result<Option<&'a Posterior>> {
    let advisor = stages::advisor(open_run, stored);
    if let Some(forecast) = stored.overrun {
        return Err(input!("{}", doubts::over_budget(forecast, &advisor).message()));
    }
    stored.status(Stage::Smc).check(false)?;
    let posterior = stored.checked(open_run);
    if let Some(failure) =
        posterior.filter(|posterior| !posterior.is_trusted()).and_then(|posterior| posterior.checks().failure())
    {
        refuse_unless(unchecked, open_run, &doubts::unsound(&failure, &advisor))?;
    }
    Ok(posterior)
}

/// Refuses to use draws about which there is this `doubt`, or only warns if they are wanted `unchecked`.
pub(super) fn refuse_unless(unchecked: bool, open_run: &OpenRun, doubt: &doubts::Doubt) -> Result<()> {
    if !unchecked {
        return Err(input!("{} To use the draws as they are, add --unchecked", doubt.message()));
    }
    open_run.warn(doubt);
    Ok(())
}
