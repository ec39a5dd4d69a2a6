//! Networks going out of a run.

use std::path::Path;

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::model::draws::Dependence;
use moonbayes_input::DataSettings;
use serde_json::json;

use super::history::weights_at;
use super::stages::{self, Stage, train};
use super::study::Study;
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
    /// With smc: the tempered posterior at this nβ. Between rungs it is resampled, so some draws repeat
    #[cfg_attr(feature = "cli", arg(long, value_name = "X"))]
    nbeta: Option<f64>,
    /// Replace a file that `export` did not write
    #[cfg_attr(feature = "cli", arg(long))]
    force: bool,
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
pub fn export(study: &Study, file: &Path, &Export { what, epoch, nbeta, force }: &Export) -> Result<usize> {
    require!(file.extension().is_some_and(|kind| kind == "safetensors"), "{} must end in .safetensors", file.display());
    outputs::check(file, &study.run.folder, "export", weights::is_ours, force)?;
    require!(epoch.is_none() || what == Exported::Sgd, "--epoch goes with --what sgd");
    require!(nbeta.is_none() || what == Exported::Smc, "--nbeta goes with --what smc");
    let earlier: Option<Vec<Vec<f32>>>;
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
            stored.status(Stage::Smc).require(|_| true)?;
            let posterior = stored.posterior.as_ref().expect("every replicate is there");
            let draws = match nbeta {
                Some(nbeta) => posterior.rung_at(nbeta).map_err(|error| input!("--{error}"))?.draws,
                None => posterior.reference().posterior().draws.clone(),
            };
            let replicates = json!(Vec::from_iter(0..draws.groups()));
            (draws.networks, ("chains", replicates))
        }
    };
    if what == Exported::Smc {
        super::reference::warn(study, &stored, nbeta.unwrap_or(study.run.problem.nbeta()));
    }
    let mut metadata =
        vec![(key, list.to_string()), ("activation", name_of(network.activation)), ("model", model(study))];
    if what == Exported::Sgd && experiment.sgd.dependence == Dependence::Chains {
        metadata.push(("chain_lengths", json!(experiment.sgd.group_sizes()).to_string()));
    }
    weights::write(file, network, &networks, metadata)?;
    Ok(networks.len())
}

/// The settings that define the run's posterior, as JSON. A table goes by its file's name alone.
fn model(study: &Study) -> String {
    let mut model = study.run.model();
    model.iter_mut().for_each(|(key, value)| *value = DataSettings::without_folder(key, value));
    json!(model).to_string()
}
