//! The ensembles' predictions for a user's own points.

use std::path::Path;

use ndarray::Axis;

use super::reference;
use super::stages::{self, Stage, train};
use super::study::Study;
use crate::doubt::Doubt;
use crate::error::{Result, require};
use crate::input::table;
use crate::measure::prediction::Ensemble;
use crate::model::Problem;
use crate::model::data::features;
use crate::report::doubts;
use crate::store::folder::{check_free, resolved, write_whole};
use crate::store::sheets;

/// So many points go through the networks at once.
const SLICE: usize = 4096;

/// Returns how many rows were written.
pub fn predict(study: &Study, table: &Path, out: &Path, by_position: bool) -> Result<usize> {
    let (Problem { data, network, .. }, settings) = (&study.run.problem, &study.run.settings.data);
    require!(
        data.scales.is_some() || !settings.standardize,
        "this run does not have the scales that standardised its table; put {} back as it was",
        settings.source
    );
    let given = table::read_points(table, data, settings, by_position)?;
    require!(
        settings.files().chain([table]).all(|file| resolved(file) != resolved(out)),
        "{} is a table of yours; write the predictions to another file",
        out.display()
    );
    check_free(out, &study.run.folder)?;
    let held = stages::read_once(study, |held| {
        held.status(Stage::Smc).check(false)?;
        if train::is_posterior_alone(study, held)? { Ok(()) } else { train::require(study, held, |_| true) }
    })?;
    let experiment = held.experiment(study);
    reference::warn(study, &held, &experiment, study.run.problem.nbeta());
    let sides = [("sgd", Some(&experiment.sgd).filter(|draws| !draws.is_empty())), ("smc", experiment.posterior())];
    let (names, samples): (Vec<&str>, Vec<_>) =
        sides.into_iter().filter_map(|(name, draws)| Some((name, draws?))).unzip();
    if let [name] = names[..] {
        study.work.note(&format!(
            "Only the columns of `{name}` are written; `{}` computes the other side.",
            held.advisor(study).command("study")
        ));
    }
    // The run's own data.csv and test.csv are standardised already.
    let as_given = features(&given.values, None);
    let is_own = as_given == data.train.features || data.listed_test().is_some_and(|test| test.features == as_given);
    let (points, mut overflows) = (features(&given.values, data.scales.as_deref().filter(|_| !is_own)), Vec::new());
    let slices = points.axis_chunks_iter(Axis(0), SLICE).zip(given.values.axis_chunks_iter(Axis(0), SLICE));
    let predicted = slices.enumerate().map(|(slice, (points, given))| {
        let columns: Vec<f32> = points.t().iter().copied().collect();
        let sides: Vec<_> = samples.iter().map(|draws| Ensemble::of(network, &draws.networks, &columns)).collect();
        let undefined = (0..given.nrows()).filter(|&row| !sides.iter().all(|side| side.is_defined(row)));
        overflows.extend(undefined.map(|row| slice * SLICE + row + 1));
        (given, sides)
    });
    write_whole(out, &sheets::predictions(&study.run.problem, &names, predicted))?;
    let by_position = given.by_position.map(|theirs| Doubt::ColumnsByPosition([theirs, data.train.names.clone()]));
    let found: Vec<Doubt> =
        by_position.into_iter().chain((!overflows.is_empty()).then_some(Doubt::Overflow(overflows))).collect();
    doubts::warnings(&found, None).iter().for_each(|warning| study.work.warn(warning));
    Ok(points.nrows())
}
