//! Networks or predictions that come to a run, for `import` or `judge`: which model they bring, and whether they are
//! what the run takes them for.

use std::path::{Path, PathBuf};

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input, require};
use moonbayes_core::model::Problem;
use moonbayes_core::sample::draws::Dependence;
use moonbayes_core::sample::method::Form;
use moonbayes_input::batch::{Batch, DrawLayout, ImportedSample, Shape};
use moonbayes_input::chains::{self, Axes};
use moonbayes_input::mismatch::{self, ImportedDraws};
use moonbayes_input::{DataSettings, predictions, read_tensors, state_dict};

use crate::pipeline::context::Context;
use crate::pipeline::open::{self, open_for};
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages;
use crate::report::mismatch::refusal;
use crate::settings::{Change, is_of_the_model};
use crate::store::cache_key::CacheKey;
use crate::store::folder::Purpose;
use crate::store::{Importing, Run, csv_files};
use crate::text::{name_of, number};

/// The files and run folders of one sample, and how to read them.
pub struct Sources<'a> {
    pub files: &'a [PathBuf],
    /// The layers from input to output, if the user has named them.
    pub layers: &'a [String],
    pub axes: Option<Axes>,
    pub each_is_a_chain: bool,
    pub in_label_units: bool,
    /// The method's name, if it is to be judged.
    pub method: Option<&'a str>,
}

/// Opens the run at `path` with the shape of the first networks among the `files`, if there are any. A new run also takes
/// the rest of the model that they record.
pub fn open_with_model_of<'a>(
    path: &Path,
    files: &[PathBuf],
    layers: &[String],
    changes: &[Change],
    context: Context<'a>,
) -> Result<OpenRun<'a>> {
    for file in files {
        let other = file.is_dir().then(|| open::existing(file, &[], context)).transpose()?;
        let recorded = match &other {
            Some(other) => other.run.model(),
            None if predictions::open(file).is_some() => continue,
            None => read_tensors(file, |_, metadata| Ok(state_dict::recorded_model(metadata)))?,
        };
        let importing = other.as_ref().map_or(Importing::Networks, |other| Importing::Run(&other.run));
        let mut all = if Purpose::Run.matches_folder(path) { Vec::new() } else { inherited(file, recorded, changes)? };
        all.extend_from_slice(changes);

        // Until the layers are known, a prior by layer cannot be checked.
        let any_prior = [Change::new("prior.sigma", "1"), Change::new("prior.bias_sigma", "")];
        let unshaped = Run::open(path, &[&all[..], &any_prior].concat(), importing)?.problem;
        let shape = read_one(file, &unshaped, layers, false, context)?.shape;
        // The files win over a preset, and what was typed wins over them.
        all.extend(shape.iter().flat_map(|shape| settings_of(shape, &unshaped, file)));
        all.extend(changes.iter().filter(|change| change.is_typed()).cloned());
        return open_for(path, &all, importing, context);
    }
    open::open(path, changes, context)
}

/// What a new run takes of the model that is `recorded` in a file or folder. How the data was read applies only to the
/// same data.
fn inherited(file: &Path, mut recorded: CacheKey, changes: &[Change]) -> Result<Vec<Change>> {
    let stated = |key: &str| changes.iter().rfind(|change| change.key == key).map(|change| &change.value);
    let name = |source: &String| DataSettings::without_folder("data.source", source).to_lowercase();
    let is_same_data = match (stated("data.source"), recorded.get("data.source")) {
        // A run's data.csv has been read once already, whatever its table was called.
        (Some(ours), _)
            if Path::new(ours).ends_with(csv_files::DATA)
                && Purpose::Run.matches_folder(&Path::new(ours).with_file_name("")) =>
        {
            false
        }
        (Some(ours), theirs) => theirs.is_some_and(|theirs| name(ours) == name(theirs)),
        (None, Some(table)) if !file.is_dir() && DataSettings::is_file(table) => {
            return Err(input!(
                "the networks of {} were made for the table `{table}`; give its path with --data",
                file.display()
            ));
        }
        (None, _) => true,
    };
    let is_changed = |key: &str| {
        stated(key).is_some_and(|ours| !recorded.get(key).is_some_and(|theirs| theirs.eq_ignore_ascii_case(ours)))
    };
    let has_other_noise = is_changed("data.noise") || is_changed("data.standardize");
    recorded.retain(|key, value| match key.as_str() {
        // An export has only the names of its tables.
        _ if !is_of_the_model(key) || !file.is_dir() && DataSettings::is_path(key, value) => false,
        "data.standardize" => true,
        "likelihood.noise" => !has_other_noise,
        _ => is_same_data || !key.starts_with("data."),
    });
    Ok(recorded.iter().map(|(key, value)| Change::from_file(key, value, file)).collect())
}

fn settings_of(shape: &Shape, problem: &Problem, file: &Path) -> Vec<Change> {
    let logits = if problem.data.train.classes == 2 { shape.outputs } else { 1 };
    let known = [
        ("network.hidden", Some(format!("{:?}", shape.hidden))),
        ("network.logits", Some(logits.to_string())),
        ("network.bias", Some(shape.biased.to_string())),
        ("network.activation", shape.activation.clone()),
    ];
    known.into_iter().filter_map(|(key, value)| Some(Change::from_file(key, &value?, file))).collect()
}

fn read_one(
    file: &Path,
    problem: &Problem,
    layers: &[String],
    in_label_units: bool,
    context: Context,
) -> Result<Batch> {
    if file.is_dir() {
        return solutions_of(&open::existing(file, &[], context)?, problem);
    }
    if let Some(opened) = predictions::open(file) {
        return predictions::unpack(opened, problem, in_label_units).map_err(|error| error.within(file.display()));
    }
    read_tensors(file, |tensors, metadata| state_dict::unpack(tensors, metadata, &problem.data.train, layers))
}

/// The solutions of another run.
fn solutions_of(other: &OpenRun, problem: &Problem) -> Result<Batch> {
    let ends =
        |Problem { data, .. }: &Problem| (data.train.names.len(), data.train.classes, data.train.target_names.len());
    require!(
        ends(&other.run.problem) == ends(problem),
        "the networks of {} have other features, classes or targets than this run's data",
        other.run.path().display()
    );
    let results = stages::read_trained(other)?;
    let draws = results.experiment(other).sgd;
    let mut shape = Shape::from_network(&other.run.problem.network);
    if other.run.is_imported() {
        // That run may only have assumed it.
        shape.activation = None;
    }
    Ok(Batch {
        members: draws.networks.iter().map(|weights| weights.to_vec()).collect(),
        seeds: Some(results.finite_seeds()),
        stack: if draws.dependence == Dependence::Chains {
            DrawLayout::Chains(draws.group_sizes())
        } else {
            DrawLayout::Independent
        },
        shape: Some(shape),
        ..Batch::default()
    })
}

/// Reads a sample, and refuses it unless it is of the run's model. `changes` are the user's own.
pub fn read(open_run: &OpenRun, sources: &Sources, changes: &[Change]) -> Result<ImportedSample> {
    let problem = &open_run.run.problem;
    let read = |file: &PathBuf| read_one(file, problem, sources.layers, sources.in_label_units, open_run.context);
    let batches = sources.files.iter().map(read).collect::<Result<Vec<_>>>()?;
    let form = if batches[0].shape.is_some() { Form::Weights } else { Form::Predictions };
    require!(
        batches.iter().all(|batch| batch.shape.is_some() == (form == Form::Weights)),
        "`{}` has both networks and predictions; judge them under two names",
        sources.method.unwrap_or("import")
    );
    require!(
        form == Form::Predictions || !sources.in_label_units,
        advice: [Advice::option("label-units", "")];
        "--label-units is for predictions, not for networks"
    );
    for (file, batch) in sources.files.iter().zip(&batches) {
        check_networks(batch, problem).map_err(|error| error.within(file.display()))?;
    }

    let is_typed = |key: &str| changes.iter().any(|change| change.key == key && change.is_typed());
    let records_activation =
        batches.iter().all(|batch| batch.shape.as_ref().is_some_and(|shape| shape.activation.is_some()));
    let imported = ImportedDraws {
        form,
        members: batches.iter().flat_map(|batch| &batch.members).map(Vec::as_slice).collect(),
        states_activation: records_activation || is_typed("network.activation"),
        states_order: is_typed(if problem.data.train.is_regression() { "data.label" } else { "data.classes" }),
        in_label_units: sources.in_label_units,
    };
    if let Some(found) = mismatch::find_mismatch(problem, &imported) {
        return Err(refusal(&found, &imported, sources.method, problem, &open_run.run.settings));
    }
    let joined = chains::joined(batches, sources.each_is_a_chain, sources.axes);
    let batches = joined.map_err(|error| match sources.method {
        Some(name) => error.within(format!("`{name}`")),
        None => error,
    })?;
    Ok(ImportedSample { form, batches })
}

/// Refuses networks that are not the problem's own, since its posterior would not be theirs.
fn check_networks(given: &Batch, Problem { network, data, .. }: &Problem) -> Result<()> {
    let Some(shape) = &given.shape else { return Ok(()) };
    let [own, theirs] = [&Shape::from_network(network), shape]
        .map(|shape| shape.in_words(network.inputs(), &name_of(network.activation)));
    require!(
        own == theirs,
        "its networks are {theirs}, and the run's are {own}. Give them a folder and settings of their own, or judge their predictions"
    );

    let each = given.own_outputs.len() / given.members.len();
    if each == 0 {
        return Ok(());
    }
    let points = data.train.first(each / shape.outputs);
    require!(
        each == points.len() * shape.outputs,
        "`moonbayes_outputs` must be (network, point, output), at the first rows of data.csv"
    );
    for (index, (weights, theirs)) in given.members.iter().zip(given.own_outputs.chunks(each)).enumerate() {
        let ours = moonbayes_core::engine::logits(network, weights, &points.columns());
        let size = theirs.iter().fold(1.0, |most, x| x.abs().max(most));
        for (place, &theirs) in theirs.iter().enumerate() {
            let row = place / shape.outputs;
            let output = place % shape.outputs;
            let ours = f64::from(ours[output * points.len() + row]);
            require!(
                (ours - theirs).abs() <= 1e-3 * size,
                "network {index} gives {} at row {} of data.csv, but its layers give {} as a plain {own}. It computes something else, so judge its predictions instead",
                number(theirs),
                row + 1,
                number(ours)
            );
        }
    }
    Ok(())
}
