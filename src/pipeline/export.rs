//! Networks going out of a run.

use std::path::Path;

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::model::draws::Dependence;
use moonbayes_core::posterior::Tempered;
use moonbayes_input::DataSettings;
use serde_json::json;

use super::history::weights_at;
use super::reference;
use super::stages::{self, Stage, train};
use super::study::Study;
use crate::report::doubts;
use crate::store::{outputs, weights};
use crate::text::name_of;

#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Export {
    /// Which networks
    #[cfg_attr(feature = "cli", arg(long, default_value = "sgd"))]
    what: Exported,
    /// With sgd: the networks as they were after so many epochs; 0 is their start
    #[cfg_attr(feature = "cli", arg(long, value_name = "E"))]
    epoch: Option<usize>,
    /// With smc: the tempered posterior at this nβ. Its draws are made from the nearest that are stored
    #[cfg_attr(feature = "cli", arg(long, value_name = "X"))]
    nbeta: Option<f64>,
    /// Replace a file that `export` did not write
    #[cfg_attr(feature = "cli", arg(long))]
    force: bool,
    /// With smc: export the draws even if they failed their checks
    #[cfg_attr(feature = "cli", arg(long))]
    unchecked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
enum Exported {
    /// The solutions that did not diverge, in seed order
    Sgd,
    /// The draws of the chains that did not diverge, chain after chain
    Sgld,
    /// The posterior's particles, replicate after replicate
    Smc,
}

/// Returns how many networks were written.
pub fn export(study: &Study, file: &Path, &Export { what, epoch, nbeta, force, unchecked }: &Export) -> Result<usize> {
    require!(file.extension().is_some_and(|kind| kind == "safetensors"), "{} must end in .safetensors", file.display());
    outputs::check(file, &study.run.folder, "export", weights::is_ours, force)?;
    require!(epoch.is_none() || what == Exported::Sgd, "--epoch goes with --what sgd");
    require!(nbeta.is_none() || what == Exported::Smc, "--nbeta goes with --what smc");
    require!(!unchecked || what == Exported::Smc, "--unchecked goes with --what smc");
    let (earlier, tempered): (Option<Vec<Vec<f32>>>, Option<Tempered>);
    let mut noises = Vec::new();
    let (stored, network) = (stages::read(study)?, &study.run.problem.network);
    let experiment = stored.experiment(study);
    let (networks, (key, list)): (Vec<&[f32]>, _) = match what {
        Exported::Sgd => {
            train::require(study, &stored, |_| true)?;
            earlier = epoch.map(|epoch| weights_at(study, &stored, epoch)).transpose()?;
            (
                earlier
                    .as_ref()
                    .map_or_else(|| experiment.sgd.networks.clone(), |all| all.iter().map(Vec::as_slice).collect()),
                ("seeds", json!(stored.sound_seeds())),
            )
        }
        Exported::Sgld => {
            stored.status(Stage::Sgld).require(|_| true)?;
            require!(!experiment.chains.is_empty(), "every SGLD chain diverged; lower sgld.step");
            let indices: Vec<u64> = experiment.chains.iter().map(|chain| chain.index).collect();
            (experiment.sgld.networks.clone(), ("chains", json!(indices)))
        }
        Exported::Smc => {
            let posterior = reference::for_export(study, &stored, unchecked)?;
            stored.status(Stage::Smc).require(|_| true)?;
            let posterior = posterior.expect("every replicate is there");
            let at = |nbeta| {
                study.work.timed("draws", 1, |_| posterior.tempered_at(nbeta)).map_err(|error| input!("--{error}"))
            };
            tempered = nbeta.map(at).transpose()?;
            if let Some(failure) = tempered.as_ref().and_then(|tempered| tempered.checks.failure()) {
                let doubt = doubts::unsound_elsewhere(&failure, &stages::advisor(study, &stored));
                reference::refuse_unless(unchecked, study, &doubt)?;
            }
            if tempered.is_none() && study.run.problem.learns_noise() {
                noises.extend(posterior.noises().into_iter().map(|noise| noise as f32));
            }
            let draws =
                tempered.as_ref().map_or_else(|| posterior.reference().posterior().clone(), Tempered::rung).draws;
            let replicates = json!(Vec::from_iter(0..draws.groups()));
            (draws.networks, ("chains", replicates))
        }
    };
    let mut metadata =
        vec![(key, list.to_string()), ("activation", name_of(network.activation)), ("model", model(study))];
    if what == Exported::Sgd && experiment.sgd.dependence == Dependence::Chains {
        metadata.push(("chain_lengths", json!(experiment.sgd.group_sizes()).to_string()));
    }
    weights::write(file, network, &networks, &noises, metadata)?;
    Ok(networks.len())
}

/// The settings that define the run's posterior, as JSON. A table goes by its file's name alone.
fn model(study: &Study) -> String {
    let mut model = study.run.model();
    model.iter_mut().for_each(|(key, value)| *value = DataSettings::without_folder(key, value));
    json!(model).to_string()
}
