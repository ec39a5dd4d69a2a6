//! The checks of a run's posterior, cached so that every command can afford them.

use moonbayes_core::posterior::Posterior;

use super::stages::{self, Results, Stage};
use super::study::Study;
use crate::report::doubts;
use crate::store::folder::{Folder, Purpose};
use crate::store::origin::Origin;

const CACHE: &str = "reference";

/// What stands for the posterior in the origin of anything that is found from it.
pub(super) fn origin(stored: &Results, posterior: &Posterior) -> Origin {
    let smc = stored.status(Stage::Smc);
    let rungs: Vec<f64> = posterior.reference().rungs.iter().map(|rung| rung.nbeta).collect();
    Origin::from([(smc.key.clone(), format!("{:?}", (smc.present, smc.signature, rungs)))])
}

/// The run's posterior, if it has one, with its checks made or recalled. A sweep's other cells may have them already.
pub(super) fn checked_posterior<'a>(study: &Study, stored: &'a Results) -> Option<&'a Posterior> {
    let posterior = stored.posterior.as_ref()?;
    posterior.checks_or(|check| {
        let origin = origin(stored, posterior);
        study.run.folder.cache(CACHE, &origin).get_or(|| {
            let shared = |path: &_| Folder::open(path, Purpose::Run).ok()?.cache(CACHE, &origin).read();
            let found = study.neighbours.iter().find_map(|path| shared(path.as_path()));
            found.unwrap_or_else(|| study.work.timed("smc check", 1, |_| check()))
        })
    });
    Some(posterior)
}

/// Warns if the posterior failed any check, naming one at this nβ if there is one.
pub(super) fn warn(study: &Study, stored: &Results, nbeta: f64) {
    let checks = checked_posterior(study, stored).map(Posterior::checks);
    if let Some(failure) = checks.and_then(|checks| checks.failure_at(nbeta).or(checks.failure())) {
        study.warn(&doubts::unsound(&failure, &stages::advisor(study, stored)));
    }
}
