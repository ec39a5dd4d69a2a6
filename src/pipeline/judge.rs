//! Methods coming in to be judged against the posterior.

use std::path::Path;

use super::compare::{self, Completion};
use super::open::{self, open};
use super::products::REPORT;
use super::work::Work;
use super::{scoreboard, stages};
use crate::error::{Result, require};
use crate::input::method::{Arrival, Entry};
use crate::input::state_dict::Networks;
use crate::model::Problem;
use crate::report;
use crate::settings::Change;
use crate::store::folder::Purpose;
use crate::store::methods;

/// Adds or replaces the `entries`, drops the methods to `forget`, and computes the posterior if it is missing.
pub fn judge(
    path: &Path,
    entries: &[Entry],
    forget: &[String],
    layers: &[String],
    changes: &[Change],
    work: Work,
) -> Result<Completion> {
    let read = |problem: &Problem| entries.iter().map(|entry| entry.read(problem, layers)).collect::<Result<Vec<_>>>();
    let mut changes = changes.to_vec();
    if !Purpose::Run.is_that_of(path) {
        let unshaped = open::before_the_layers(path, &changes, work)?.run.problem;
        let shape = read(&unshaped)?.iter().find_map(Arrival::networks).map(|networks| shape_of(networks, &unshaped));
        // The files win over a preset, and what was typed wins over them.
        let typed: Vec<Change> = changes.iter().filter(|change| change.is_typed()).cloned().collect();
        changes.extend(shape.into_iter().flatten().chain(typed));
    }
    let mut study = open(path, &changes, work)?;
    let arrivals = read(&study.run.problem)?.into_iter().map(|arrival| arrival.method(&study.run.problem));
    let arrivals = arrivals.collect::<Result<Vec<_>>>()?;
    for name in forget {
        require!(entries.iter().all(|entry| entry.name != *name), "`{name}` is both given and to be forgotten");
        require!(methods::has(&study.run, name), "{} has no method `{name}` to forget", path.display());
    }
    stages::check(&study, &stages::POSTERIOR)?;
    compare::announce(&study);

    study.run.contents.judged = true;
    let lock = study.run.folder.lock()?;
    study.commit_under(&lock)?;
    // The report must not outlive its methods, but most of its pictures will do again.
    study.pictures();
    study.deliver_under(&lock, &[(&REPORT, &[])])?;
    for name in forget {
        methods::forget(&lock, name).and_then(|()| study.run.folder.forget(&scoreboard::cache_of(name)))?;
        work.note(&format!("Forgot `{name}`."));
    }
    for method in arrivals {
        let replaces = methods::has(&study.run, &method.name);
        methods::put(&lock, &study.run, &method)?;
        work.note(&report::arrived(&method, replaces));
    }
    drop(lock);
    compare::of_the_posterior(&study, false)
}

fn shape_of(networks: &Networks, problem: &Problem) -> Vec<Change> {
    let logits = if problem.data.train.classes == 2 { networks.outputs } else { 1 };
    let shape = [
        ("hidden", format!("{:?}", networks.hidden)),
        ("logits", logits.to_string()),
        ("bias", networks.biased.to_string()),
    ];
    let shape = shape.into_iter().chain(networks.activation.clone().map(|activation| ("activation", activation)));
    shape.map(|(name, value)| Change::new(&format!("network.{name}"), &value)).collect()
}
