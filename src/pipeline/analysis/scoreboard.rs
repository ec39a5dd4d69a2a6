//! The rows of a run's scoreboard, each cached so that another method costs only its own.

use moonbayes_core::comparison::{ComparedSample, Comparison};
use moonbayes_core::engine::method_losses;
use moonbayes_core::error::Result;
use moonbayes_core::posterior::Posterior;
use moonbayes_core::sample::draws::Draws;
use moonbayes_core::sample::method::Form;
use moonbayes_core::sample::noises::Noises;

use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{Results, Stage};
use crate::store::cache_key::fingerprint_vectors;
use crate::store::methods;
use crate::summary::scoreboard::{Kind, Row, ranked};

pub fn cache_name(method: &str) -> String {
    format!("method-{}", methods::key(method))
}

/// The rows, if the run keeps a scoreboard.
pub fn if_judged(open_run: &OpenRun, results: &Results) -> Result<Vec<Row>> {
    if open_run.run.contents.judged { rows(open_run, results) } else { Ok(Vec::new()) }
}

/// The scoreboard's rows, nearest first. There are none until the run has tried for its posterior. If the posterior is
/// withheld, the rows have only what does not need it.
pub fn rows(open_run: &OpenRun, results: &Results) -> Result<Vec<Row>> {
    let experiment = &results.experiment(open_run);
    let problem = experiment.problem;
    let posterior = experiment.posterior;
    if experiment.checks.is_none() && results.overrun.is_none() {
        return Ok(Vec::new());
    }
    // `checksum` is that of the draws that are compared.
    let cached = |name: &str, checksum: String, compare: &dyn Fn() -> Option<Comparison>| {
        let mut cache_key = open_run.run.cache_key(&["likelihood."], &[]);
        cache_key.extend(results.posterior_cache_key());
        cache_key.insert("draws".to_owned(), checksum);
        open_run.run.folder.cache(name, &cache_key).get_or(|| open_run.context.timed("judge", 1, |_| compare()))
    };
    let compare = |side: &ComparedSample| {
        Some(posterior.map_or_else(|| Comparison::without_reference(side), |posterior| posterior.compare_sample(side)))
    };
    let nbeta = posterior.map(Posterior::nbeta).or(problem.temperature().fixed()).unwrap_or(f64::NAN);

    let mut rows = Vec::new();
    if let Some(posterior) = posterior {
        let itself = Row::new("posterior", Kind::Posterior, posterior.compare_itself());
        let floor = cached("row-floor", String::new(), &|| posterior.floor().cloned()).map(|mut floor| {
            floor.scores = itself.comparison.scores.clone();
            Row::new("floor", Kind::Floor, floor)
        });
        let prior = cached("row-prior", String::new(), &|| Some(posterior.compare_prior()));
        rows.extend([itself].into_iter().chain(floor).chain(prior.map(|prior| Row::new("prior", Kind::Prior, prior))));
    }

    let solutions = if open_run.run.is_imported() { "imported" } else { "sgd" };
    for (name, stage, draws) in [(solutions, Stage::Train, &experiment.sgd), ("sgld", Stage::Sgld, &experiment.sgld)] {
        if results.status(stage).is_done() && !draws.is_empty() {
            let compare =
                || compare(&ComparedSample::new(problem, draws, Form::Weights, Noises::shared(problem, nbeta)));
            let found = cached(&format!("row-{name}"), fingerprint_vectors(draws.networks.iter().copied()), &compare);
            rows.extend(found.map(|comparison| Row::new(name, Kind::Run, comparison)));
        }
    }

    let own_rows = rows.len();
    methods::each(&open_run.run, |method| {
        method.check_fits(problem)?;
        let kind = if method.form == Form::Weights { Kind::Weights } else { Kind::Predictions };
        let compare = || {
            let draws = Draws::from_method(method, &method_losses(experiment.engine, method));
            compare(&ComparedSample::from_method(problem, method, &draws, nbeta))
        };
        rows.extend(cached(&cache_name(&method.name), methods::checksum(method), &compare).map(|comparison| Row {
            given_draws: method.given,
            has_own_noise: !method.noises.is_empty(),
            ..Row::new(&method.name, kind, comparison)
        }));
        Ok(())
    })?;
    rows[own_rows..].sort_by(|a, b| a.name.cmp(&b.name));
    Ok(ranked(rows))
}
