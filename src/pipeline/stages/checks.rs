//! The posterior's checks. They run MCMC, so they are cached, and only `compute` ever makes them.

use moonbayes_core::posterior::Posterior;

use crate::pipeline::open_run::OpenRun;
use crate::store::Cache;
use crate::store::cache_key::CacheKey;

/// What stands for the posterior in the key of anything that is found from it. `digest` is that of its replicates' key.
pub(super) fn cache_key(digest: &str, posterior: &Posterior) -> CacheKey {
    let sampled = posterior.sampled();
    let last_loss = sampled.replicates.last().and_then(|replicate| replicate.posterior.losses.last());
    let colder: Vec<f64> = sampled.colder.iter().map(|rung| rung.nbeta).collect();
    CacheKey::from([(digest.to_owned(), format!("{:?}", (sampled.replicates.len(), last_loss, colder)))])
}

fn cache<'a>(open_run: &'a OpenRun, digest: &str, posterior: &Posterior) -> Cache<'a> {
    open_run.run.folder.cache("reference", &cache_key(digest, posterior))
}

/// Gives the posterior its checks if the run has them, and returns whether it does.
pub(super) fn recall(open_run: &OpenRun, digest: &str, posterior: &Posterior) -> bool {
    let Some(checks) = cache(open_run, digest, posterior).read() else { return false };
    posterior.checks_or(|_| checks);
    true
}

/// Gives the posterior its checks, which are made now unless the run or another in its sweep has them.
pub(super) fn compute(open_run: &OpenRun, digest: &str, posterior: &Posterior) {
    posterior.checks_or(|check| {
        open_run.cached(cache(open_run, digest, posterior), || open_run.context.timed("smc check", 1, |_| check()))
    });
}
