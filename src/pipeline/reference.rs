//! The checks of a run's reference, kept so that every command can afford them.

use super::stages::{self, Results, Stage};
use super::study::Study;
use crate::questions::reference::Reference;
use crate::questions::soundness::Soundness;
use crate::questions::{self, Experiment};
use crate::report::doubts;
use crate::store::folder::{Folder, Purpose};
use crate::store::origin::Origin;

const CACHE: &str = "reference";

/// What stands for the reference in the origin of anything that is found from it.
pub(super) fn origin(held: &Results, reference: &Reference) -> Origin {
    let (smc, rungs): (_, Vec<f64>) =
        (held.status(Stage::Smc), reference.rungs.iter().map(|rung| rung.nbeta).collect());
    Origin::from([(smc.key.clone(), format!("{:?}", (smc.present, smc.signature, rungs, questions::REVISION)))])
}

/// `None` without SMC.
pub fn soundness(study: &Study, held: &Results, experiment: &Experiment) -> Option<Soundness> {
    let reference = experiment.reference.as_ref()?;
    let origin = origin(held, reference);
    study.run.folder.recall(CACHE, &origin).or_else(|| {
        let shared =
            study.neighbours.iter().find_map(|path| Folder::open(path, Purpose::Run).ok()?.recall(CACHE, &origin));
        let found = shared
            .unwrap_or_else(|| study.work.timed("smc check", 1, |_| Soundness::of(experiment.problem, reference)));
        // A folder that cannot be written may still be predicted from.
        let _ = study.run.folder.remember(CACHE, &origin, &found);
        Some(found)
    })
}

/// Warns if the reference failed any check, naming one at this nβ if there is one.
pub fn warn(study: &Study, held: &Results, experiment: &Experiment, nbeta: f64) {
    let doubt = soundness(study, held, experiment)
        .and_then(|checks| checks.doubt(|rung| rung == nbeta).or(checks.doubt(|_| true)));
    doubts::warnings(doubt.as_slice(), Some(&stages::advisor(study, held)))
        .iter()
        .for_each(|warning| study.work.warn(warning));
}
