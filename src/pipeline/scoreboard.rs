//! The rows of a run's scoreboard, each kept so that another method costs only its own.

use std::cell::LazyCell;

use super::reference;
use super::stages::{Results, Stage};
use super::study::Study;
use crate::error::Result;
use crate::questions::Experiment;
use crate::questions::scoreboard::{Kind, Row, Yardstick};
use crate::store::methods;
use crate::store::origin::{fingerprint, fingerprint_of};

pub(super) fn cache_of(method: &str) -> String {
    format!("method-{}", methods::key(method))
}

/// None unless the run has been asked to judge, and has its reference.
pub(super) fn rows(study: &Study, held: &Results, experiment: &Experiment) -> Result<Vec<Row>> {
    let Some(reference) = experiment.reference.as_ref().filter(|_| study.run.contents.judged) else {
        return Ok(Vec::new());
    };
    let (folder, yardstick) =
        (&study.run.folder, LazyCell::new(|| Yardstick::new(experiment.problem, experiment.engine, reference)));
    let mut rows = Vec::new();
    let mut add = |cache: &str, draws: String, work_out: &dyn Fn() -> Vec<Row>| {
        let mut origin = reference::origin(held, reference);
        origin.insert("draws".to_owned(), draws);
        let anew = || {
            let found = study.work.timed("judge", 1, |_| work_out());
            folder.remember(cache, &origin, &found).map(|()| found)
        };
        folder.recall(cache, &origin).map_or_else(anew, Ok).map(|found| rows.extend(found))
    };
    add("scale", String::new(), &|| yardstick.scale())?;
    let solutions = if study.run.is_imported() { "imported" } else { "sgd" };
    for (name, stage, draws) in [(solutions, Stage::Train, &experiment.sgd), ("sgld", Stage::Sgld, &experiment.sgld)] {
        if held.status(stage).is_done() && !draws.is_empty() {
            add(&format!("row-{name}"), fingerprint_of(draws.networks.iter().copied()), &|| {
                vec![yardstick.of(name, Kind::Run, draws)]
            })?;
        }
    }
    for method in methods::all(&study.run)? {
        let draws = serde_json::json!(method).to_string() + &fingerprint(bytemuck::cast_slice(&method.values));
        add(&cache_of(&method.name), draws, &|| vec![yardstick.of_method(&method)])?;
    }
    Ok(rows)
}
