//! The rows of a run's scoreboard, each cached so that another method costs only its own.

use moonbayes_core::comparison::{Comparison, Side};
use moonbayes_core::error::Result;
use moonbayes_core::model::method::Form;
use moonbayes_paper::questions::Experiment;

use super::reference;
use super::stages::{Results, Stage};
use super::study::Study;
use crate::store::methods;
use crate::store::origin::fingerprint_of;
use crate::summary::scoreboard::{Kind, Row, ranked};

pub(super) fn cache_of(method: &str) -> String {
    format!("method-{}", methods::key(method))
}

/// Nearest first. There are none unless the run has been asked to judge, and has its posterior.
pub(super) fn rows(study: &Study, stored: &Results, experiment: &Experiment) -> Result<Vec<Row>> {
    if !study.run.contents.judged {
        return Ok(Vec::new());
    }
    let Some(posterior) = reference::checked_posterior(study, stored) else { return Ok(Vec::new()) };
    // `checksum` is that of the draws that are compared.
    let cached = |name: &str, checksum: String, compare: &dyn Fn() -> Option<Comparison>| {
        let mut origin = reference::origin(stored, posterior);
        origin.insert("draws".to_owned(), checksum);
        study.run.folder.cache(name, &origin).get_or(|| study.work.timed("judge", 1, |_| compare()))
    };

    let mut rows = Vec::new();
    let floor = cached("row-floor", String::new(), &|| posterior.floor().cloned());
    rows.extend(floor.map(|comparison| Row::new("floor", Kind::Floor, comparison)));
    let prior = cached("row-prior", String::new(), &|| Some(posterior.compare_prior()));
    rows.extend(prior.map(|comparison| Row::new("prior", Kind::Prior, comparison)));

    let solutions = if study.run.is_imported() { "imported" } else { "sgd" };
    for (name, stage, draws) in [(solutions, Stage::Train, &experiment.sgd), ("sgld", Stage::Sgld, &experiment.sgld)] {
        if stored.status(stage).is_done() && !draws.is_empty() {
            let compare = || Some(posterior.compare_side(&Side::new(experiment.problem, draws, Form::Weights)));
            let found = cached(&format!("row-{name}"), fingerprint_of(draws.networks.iter().copied()), &compare);
            rows.extend(found.map(|comparison| Row::new(name, Kind::Run, comparison)));
        }
    }

    for method in methods::all(&study.run)? {
        method.check_fits(experiment.problem)?;
        let kind = if method.form == Form::Weights { Kind::Weights } else { Kind::Predictions };
        let found = cached(&cache_of(&method.name), methods::checksum(&method), &|| posterior.compare(&method).ok());
        rows.extend(
            found.map(|comparison| Row { given_draws: method.given, ..Row::new(&method.name, kind, comparison) }),
        );
    }
    Ok(ranked(rows, posterior.checks().failure_at(posterior.nbeta()).is_none()))
}
