//! The ensembles' predictions for a user's own points.

use std::path::Path;

use moonbayes_core::ensemble::Ensemble;
use moonbayes_core::error::{Result, require};
use moonbayes_core::model::Problem;
use moonbayes_core::model::data::features;
use moonbayes_core::posterior::Posterior;
use moonbayes_core::sample::noises::Noises;
use moonbayes_input::table;
use moonbayes_input::units::{self, Units};
use ndarray::Axis;

use super::checked_draws;
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{self, Stage, train};
use crate::report::warnings;
use crate::store::folder::resolved;
use crate::store::{csv_files, exports};

/// The number of points to evaluate at once.
const SLICE: usize = 4096;

#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Predict {
    /// Take the table's columns in their order, whatever they are called
    #[cfg_attr(feature = "cli", arg(long))]
    by_position: bool,
    /// The scale of the points, if the run standardizes its data [default: found from the points]
    #[cfg_attr(feature = "cli", arg(long))]
    units: Option<Units>,
    /// Replace a file that `predict` did not write
    #[cfg_attr(feature = "cli", arg(long))]
    force: bool,
    /// Use the posterior even if it failed its checks
    #[cfg_attr(feature = "cli", arg(long))]
    unchecked: bool,
}

/// Returns how many rows were written.
pub fn predict(open_run: &OpenRun, table: &Path, out: &Path, options: &Predict) -> Result<usize> {
    let problem @ Problem { data, network, .. } = &*open_run.run.problem;
    let settings = &open_run.run.settings.data;
    require!(
        data.scales.is_some() || settings.standardize != Some(true),
        "this run does not have the scales that standardized its table; put {} back as it was",
        settings.source
    );
    open_run.warn_of_data_files();
    let given = table::read_points(table, data, settings, options.by_position)?;
    let units = options.units.map_or_else(|| units::infer(&given, data), Ok)?;
    require!(
        settings.files().chain([table]).all(|file| resolved(file) != resolved(out)),
        "{} is a table of yours; write the predictions to another file",
        out.display()
    );
    exports::check(out, &open_run.run.folder, "predict", exports::matches_checksum, options.force)?;
    let results = stages::wait_for(open_run, |results| {
        if results.overrun.is_none() {
            results.status(Stage::Smc).check(false)?;
        }
        if train::is_posterior_alone(open_run, results)? { Ok(()) } else { train::require(open_run, results, |_| true) }
    })?;
    let experiment = results.experiment(open_run);
    // Solutions need no posterior, so one that does not fit the budget is simply absent.
    let is_absent = results.overrun.is_some() && !experiment.sgd.is_empty();
    let posterior = if is_absent { None } else { checked_draws::for_export(open_run, &results, options.unchecked)? };
    let mut names = Vec::new();
    let mut samples = Vec::new();
    if !experiment.sgd.is_empty() {
        let nbeta = posterior.map_or_else(|| experiment.nbeta(), Posterior::nbeta);
        names.push("sgd");
        samples.push((experiment.sgd.clone(), Noises::shared(problem, nbeta)));
    }
    if let Some(draws) = posterior.map(|posterior| posterior.reference().posterior().draws.clone()) {
        let noises = draws.noises(problem);
        names.push("smc");
        samples.push((draws, noises));
    }
    if let [name] = names[..] {
        open_run.context.note(&format!(
            "Only the columns of `{name}` are written; `{}` computes the other side.",
            results.advisor(open_run).command("study")
        ));
    }
    if units == Units::Standardized && options.units.is_none() {
        open_run.context.note("The points are rows of the run's own data, and so are taken as standardized already.");
    }
    let scales = if units == Units::Original { data.scales.as_deref() } else { None };
    let points = features(&given, scales);
    let mut overflows = Vec::new();
    let slices = points.axis_chunks_iter(Axis(0), SLICE).zip(given.axis_chunks_iter(Axis(0), SLICE));
    let predicted = slices.enumerate().map(|(slice, (points, given))| {
        let columns: Vec<f32> = points.t().iter().copied().collect();
        let sides = samples
            .iter()
            .map(|(draws, noises)| Ensemble::evaluate(network, &draws.networks, &columns).with_noises(noises));
        let sides: Vec<Ensemble> = sides.collect();
        let undefined = (0..given.nrows()).filter(|&row| !sides.iter().all(|side| side.is_defined(row)));
        overflows.extend(undefined.map(|row| slice * SLICE + row + 1));
        (given, sides)
    });
    exports::write_with_checksum(out, &csv_files::predictions(&open_run.run.problem, &names, predicted))?;
    if !overflows.is_empty() {
        open_run.warn(&warnings::overflow(&overflows));
    }
    Ok(points.nrows())
}
