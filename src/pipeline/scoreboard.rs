//! The rows of a run's scoreboard, each cached so that another method costs only its own.

use moonbayes_core::comparison::{Comparison, Side};
use moonbayes_core::engine::method_losses;
use moonbayes_core::error::Result;
use moonbayes_core::model::draws::Draws;
use moonbayes_core::model::method::Form;
use moonbayes_paper::questions::Experiment;

use super::stages::{Results, Stage};
use super::study::Study;
use crate::store::methods;
use crate::store::origin::fingerprint_of;
use crate::summary::scoreboard::{Kind, Row, ranked};

pub(super) fn cache_of(method: &str) -> String {
    format!("method-{}", methods::key(method))
}

/// Nearest first. There are none unless the run has been asked to judge, and has tried for its posterior. If that is
/// withheld, the rows have only what does not need it.
pub(super) fn rows(study: &Study, stored: &Results, experiment: &Experiment) -> Result<Vec<Row>> {
    let (problem, posterior) = (experiment.problem, experiment.posterior);
    if !study.run.contents.judged || experiment.checks.is_none() && stored.overrun.is_none() {
        return Ok(Vec::new());
    }
    // `checksum` is that of the draws that are compared.
    let cached = |name: &str, checksum: String, compare: &dyn Fn() -> Option<Comparison>| {
        let mut origin = study.run.origin(&["likelihood."], &[]);
        origin.extend(stored.posterior_origin());
        origin.insert("draws".to_owned(), checksum);
        study.run.folder.cache(name, &origin).get_or(|| study.work.timed("judge", 1, |_| compare()))
    };
    let alone = |draws: &Draws, form: Form| {
        let noise =
            problem.noise.map(|_| problem.temperature().fixed().map_or(f64::NAN, |nbeta| problem.noise_at(nbeta)));
        Comparison::alone(&Side::new(problem, draws, form, Vec::from_iter(noise)))
    };

    let mut rows = Vec::new();
    let floor = cached("row-floor", String::new(), &|| posterior?.floor().cloned());
    rows.extend(floor.map(|comparison| Row::new("floor", Kind::Floor, comparison)));
    let prior = cached("row-prior", String::new(), &|| Some(posterior?.compare_prior()));
    rows.extend(prior.map(|comparison| Row::new("prior", Kind::Prior, comparison)));

    let solutions = if study.run.is_imported() { "imported" } else { "sgd" };
    for (name, stage, draws) in [(solutions, Stage::Train, &experiment.sgd), ("sgld", Stage::Sgld, &experiment.sgld)] {
        if stored.status(stage).is_done() && !draws.is_empty() {
            let compare = || match posterior {
                Some(posterior) => Some(posterior.compare_side(&posterior.other_side(draws, Form::Weights))),
                None => Some(alone(draws, Form::Weights)),
            };
            let found = cached(&format!("row-{name}"), fingerprint_of(draws.networks.iter().copied()), &compare);
            rows.extend(found.map(|comparison| Row::new(name, Kind::Run, comparison)));
        }
    }

    for method in methods::all(&study.run)? {
        method.check_fits(experiment.problem)?;
        let kind = if method.form == Form::Weights { Kind::Weights } else { Kind::Predictions };
        let compare = || match posterior {
            Some(posterior) => posterior.compare(&method).ok(),
            None => Some(alone(&Draws::of_method(&method, &method_losses(experiment.engine, &method)), method.form)),
        };
        let found = cached(&cache_of(&method.name), methods::checksum(&method), &compare);
        rows.extend(
            found.map(|comparison| Row { given_draws: method.given, ..Row::new(&method.name, kind, comparison) }),
        );
    }
    Ok(ranked(rows))
}
