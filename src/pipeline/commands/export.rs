//! The command `export`, which writes a run's networks to a file.

use std::path::Path;

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::free_energy::log_likelihoods;
use moonbayes_core::limits;
use moonbayes_core::model::Problem;
use moonbayes_core::posterior::Tempered;
use moonbayes_core::reference::Basis;
use moonbayes_core::sample::draws::Dependence;
use moonbayes_input::state_dict::{LOG_LIKELIHOOD, OBSERVED};
use moonbayes_input::{DataSettings, noise};
use serde_json::json;

use super::checked_draws;
use super::history::weights_at;
use super::supplements::clusters_of;
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{self, Stage, train};
use crate::report::warnings;
use crate::store::exports;
use crate::store::weights::{self, Extra};
use crate::text::name_of;

#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Export {
    /// Which networks
    #[cfg_attr(feature = "cli", arg(long, default_value = "sgd"))]
    what: Exported,
    /// With sgd: the networks as they were after E epochs; 0 is their start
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
    /// Add each network's log likelihood at every training row, and the labels, both in the label's own units
    #[cfg_attr(feature = "cli", arg(long))]
    log_likelihood: bool,
    /// Add a tensor `cluster` with each network's nearest cluster of the solutions, where 0 is C1
    #[cfg_attr(feature = "cli", arg(long))]
    clusters: bool,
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
pub fn export(open_run: &OpenRun, file: &Path, options: &Export) -> Result<usize> {
    let &Export { what, epoch, nbeta, force, unchecked, log_likelihood, clusters } = options;
    require!(file.extension().is_some_and(|kind| kind == "safetensors"), "{} must end in .safetensors", file.display());
    exports::check(file, &open_run.run.folder, "export", weights::is_ours, force)?;
    require!(epoch.is_none() || what == Exported::Sgd, "--epoch goes with --what sgd");
    require!(nbeta.is_none() || what == Exported::Smc, "--nbeta goes with --what smc");
    require!(!unchecked || what == Exported::Smc, "--unchecked goes with --what smc");
    let (earlier, tempered): (Option<Vec<Vec<f32>>>, Option<Tempered>);
    let results = stages::read_and_check(open_run)?;
    let problem = &*open_run.run.problem;
    // With a learned noise, the nβ of each of the posterior's draws or that of a tempered posterior.
    let mut nbetas = Vec::new();
    let experiment = results.experiment(open_run);
    let (networks, (key, list)): (Vec<&[f32]>, _) = match what {
        Exported::Sgd => {
            train::require(open_run, &results, |_| true)?;
            earlier = epoch.map(|epoch| weights_at(open_run, &results, epoch)).transpose()?;
            (
                earlier
                    .as_ref()
                    .map_or_else(|| experiment.sgd.networks.clone(), |all| all.iter().map(Vec::as_slice).collect()),
                ("seeds", json!(results.finite_seeds())),
            )
        }
        Exported::Sgld => {
            results.status(Stage::Sgld).require(|_| true)?;
            require!(!experiment.chains.is_empty(), "every SGLD chain diverged; lower sgld.step");
            let indices: Vec<u64> = experiment.chains.iter().map(|chain| chain.index).collect();
            (experiment.sgld.networks.clone(), ("chains", json!(indices)))
        }
        Exported::Smc => {
            let posterior = checked_draws::for_export(open_run, &results, unchecked)?;
            results.status(Stage::Smc).require(|_| true)?;
            let posterior = posterior.expect("every replicate is there");
            let at = |nbeta| {
                open_run
                    .context
                    .timed("draws", 1, |_| posterior.tempered_at(nbeta))
                    .map_err(|error| input!("--{error}"))
            };
            tempered = nbeta.map(at).transpose()?;
            if let Some(failure) = tempered.as_ref().and_then(|tempered| tempered.checks.failure()) {
                let warning = warnings::failed_checks_elsewhere(&failure, &stages::advisor(open_run, &results));
                checked_draws::refuse_unless(unchecked, open_run, &warning)?;
            }
            if problem.learns_noise() {
                nbetas = nbeta.map_or_else(|| posterior.reference().nbetas.to_vec(), |nbeta| vec![nbeta]);
            }
            let rung = tempered.as_ref().map_or_else(|| posterior.reference().posterior().clone(), Tempered::rung);
            // SMC's particles share ancestors, so only whole replicates are independent.
            let has_own_chains = tempered.is_none() && posterior.basis() == Basis::Mixing;
            let chains = if has_own_chains { rung.draws.len() / rung.chain_length } else { rung.draws.groups() };
            (rung.draws.networks, ("chains", json!(Vec::from_iter(0..chains))))
        }
    };
    let mut metadata =
        vec![(key, list.to_string()), ("activation", name_of(problem.network.activation)), ("model", model(open_run))];
    metadata.push(("features", json!(problem.data.train.names).to_string()));
    if what == Exported::Sgd && experiment.sgd.dependence == Dependence::Chains {
        metadata.push(("chain_lengths", json!(experiment.sgd.group_sizes()).to_string()));
    }
    let mut extras = Vec::new();
    if nbetas.is_empty() {
        nbetas.push(experiment.nbeta());
    } else if nbeta.is_none() {
        let values = nbetas.iter().map(|&nbeta| problem.noise_at(nbeta) as f32).collect();
        extras.push(Extra::Floats(noise::TENSOR, Vec::new(), values));
    }
    if log_likelihood {
        extras.extend(likelihoods(problem, &networks, &nbetas)?);
    }
    if clusters {
        train::require(open_run, &results, |_| true)?;
        let labels = clusters_of(open_run, &experiment)?.labels(&networks);
        extras.push(Extra::Integers("cluster", labels.into_iter().map(|label| label as i64).collect()));
    }
    weights::write(file, &problem.network, &networks, &extras, metadata)?;
    Ok(networks.len())
}

/// The log likelihoods, and the labels that they are of. The `nbetas` set the noise, for each network or for all.
fn likelihoods(problem: &Problem, networks: &[&[f32]], nbetas: &[f64]) -> Result<[Extra; 2]> {
    let data = &problem.data;
    let rows = problem.n();
    limits::storable(3.0 * (networks.len() * rows) as f64, "the number of draws, or leave out --log-likelihood")?;
    let nbetas: Vec<f64> = nbetas.iter().cycle().take(networks.len()).copied().collect();
    let values = log_likelihoods(problem, &data.train, networks, &nbetas).into_iter().flatten();
    let targets =
        data.train.targets.indexed_iter().map(|((_, target), &y)| data.target_scale(target).restore(y.into()) as f32);
    let observed = targets.chain(data.train.labels.iter().map(|&label| label.into())).collect();
    Ok([
        Extra::Floats(LOG_LIKELIHOOD, vec![rows], values.map(|value| value as f32).collect()),
        Extra::Floats(OBSERVED, vec![data.train.targets.ncols().max(1)], observed),
    ])
}

/// The settings that define the run's posterior, as JSON. A table goes by its file's name alone.
fn model(open_run: &OpenRun) -> String {
    let mut model = open_run.run.model();
    model.iter_mut().for_each(|(key, value)| *value = DataSettings::without_folder(key, value));
    json!(model).to_string()
}
