//! The command `history`, which retrains seeds bit for bit and stops at checkpoints.

use moonbayes_core::error::{Error, Result, require};
use moonbayes_core::limits;
use moonbayes_core::parallel::{self, Tick};
use moonbayes_paper::analysis::clusters::Clustered;
use moonbayes_paper::analysis::history::{self, Checkpoint, History, SeedHistory};
use moonbayes_paper::dynamics::sgd::{self, Trajectory};
use moonbayes_paper::measure::solution::Solution;
use moonbayes_paper::measure::{diffusion, llc};

use super::finish;
use crate::pipeline::context::Context;
use crate::pipeline::outputs::HISTORY;
use crate::pipeline::stages::{self, Results, Stage, train};
use crate::pipeline::{OpenRun, Supplement, write};
use crate::report;

/// The number of seeds whose checkpoints each thread holds in memory at once.
const AT_ONCE: usize = 16;

/// The run on the engine that trained it, which alone gives the same bits.
fn as_trained<'a>(open_run: &OpenRun<'a>, results: &Results) -> Result<OpenRun<'a>> {
    require!(!open_run.run.is_imported(), "imported networks have no training to go through again");
    let made_by = results.status(Stage::Train).signature.expect("there are solutions");
    require!(
        made_by.revision == open_run.run.revision,
        "these seeds were trained by an earlier revision of the method, which cannot be gone through again; train them in a new folder"
    );
    Ok(OpenRun::new(open_run.run.clone(), Context { engine: made_by.engine, ..open_run.context }))
}

/// The seeds at each of these rising epochs.
fn replay(open_run: &OpenRun, seeds: &[u64], epochs: &[usize], tick: Tick) -> Vec<Vec<Trajectory>> {
    let network = &open_run.run.problem.network;
    let mut training = open_run.run.sgd();
    let mut trajectories: Vec<_> = seeds.iter().map(|&seed| Trajectory::start(network, &training, seed)).collect();
    let stop_at = |&epoch: &usize| {
        training.settings.epochs = epoch;
        sgd::train(&*open_run.engine, network, &training, &mut trajectories, tick);
        trajectories.clone()
    };
    epochs.iter().map(stop_at).collect()
}

/// The weights that the solutions had after `epoch` epochs.
pub(super) fn weights_at(open_run: &OpenRun, results: &Results, epoch: usize) -> Result<Vec<Vec<f32>>> {
    let open_run = as_trained(open_run, results)?;
    let seeds = results.finite_seeds();
    let last = open_run.run.settings.sgd.epochs;
    require!(epoch <= last, "--epoch must be at most the run's {last}, not {epoch}");
    Ok(open_run.context.timed("train", (seeds.len() * epoch) as u64, |tick| {
        replay(&open_run, &seeds, &[epoch], tick).remove(0).into_iter().map(|trajectory| trajectory.weights).collect()
    }))
}

/// Follows `each` seeds of every cluster, or `each` in all if there are no clusters, through this number of
/// `checkpoints`.
pub fn history(open_run: &OpenRun, checkpoints: usize, each: usize) -> Result<Supplement> {
    let results = stages::read_trained(open_run)?;
    let retraining = as_trained(open_run, &results)?;
    let experiment = results.experiment(open_run);
    let settings = &open_run.run.settings;
    let open_run = retraining;
    let mut chosen: Vec<(&Solution, Option<usize>)> = match &Clustered::new(&experiment) {
        Ok(clustered) => {
            let members =
                (0..clustered.k()).flat_map(|c| clustered.members(c).take(each).map(move |member| (member, c)));
            members.map(|(member, c)| (experiment.solutions[member], Some(c))).collect()
        }
        Err(_) => experiment.solutions.iter().take(each).map(|&solution| (solution, None)).collect(),
    };
    chosen.sort_by_key(|(solution, _)| solution.seed());
    let epochs = history::checkpoints(settings.sgd.epochs, checkpoints);
    let in_flight = (AT_ONCE * epochs.len()) as f64
        * settings.sgd.trajectory_size(experiment.problem.n(), experiment.problem.network.dim());
    limits::storable(in_flight, "--checkpoints")?;
    let plan = stages::llc::plan(&open_run, &results)?;
    let total = (chosen.len() * epochs.len() * settings.llc.chains) as u64;
    let histories = open_run.context.timed("history", total, |tick| {
        parallel::map(chosen.chunks(AT_ONCE), |block| histories(&open_run, &plan, block, &epochs, tick))
            .into_iter()
            .collect::<Result<Vec<_>>>()
    })?;
    let history = History::from_seeds(histories.into_iter().flatten().collect());
    let supplement =
        Supplement { json: report::paired(&history), page: report::history::page(&history, settings.llc.localization) };
    write::supplement(
        &open_run,
        &HISTORY,
        &supplement,
        vec![("history.csv".to_owned(), report::history::csv_table(&history).csv())],
    )?;
    finish::after_a_supplement(&open_run)?;
    Ok(supplement)
}

/// Ticks once for each chain of an LLC.
fn histories(
    open_run: &OpenRun,
    plan: &llc::LlcPlan,
    block: &[(&Solution, Option<usize>)],
    epochs: &[usize],
    tick: Tick,
) -> Result<Vec<SeedHistory>> {
    let settings = &open_run.run.settings;
    let n = open_run.engine.points();
    let seeds: Vec<u64> = block.iter().map(|(solution, _)| solution.seed()).collect();
    let stops = replay(open_run, &seeds, epochs, &|_| ());
    if stops[stops.len() - 1].iter().zip(block).any(|(again, (stored, _))| again.weights != stored.weights()) {
        return Err(Error::Failed(
            "training again does not give the stored solutions; `candle` does so only on the machine that made them"
                .to_owned(),
        ));
    }
    let measure = |stop: Vec<Trajectory>| {
        let scored = train::scorer(open_run).score(stop);
        let centres: Vec<_> = scored.iter().map(|one| (one.seed(), one.weights())).collect();
        let at = |(one, estimate): (&Solution, llc::LlcEstimate)| Checkpoint {
            epoch: one.trajectory.epochs,
            step: one.trajectory.epochs as u64 * settings.sgd.steps_per_epoch(n),
            loss: one.loss,
            test_loss: one.test_loss,
            displacement: one.displacement,
            llc: estimate.llc,
            llc_se: estimate.standard_error,
        };
        scored.iter().zip(plan.estimate(&*open_run.engine, &centres, tick)).map(at).collect::<Vec<_>>()
    };
    let measured: Vec<Vec<Checkpoint>> = stops.into_iter().map(measure).collect();
    let seed_history = |(i, &(solution, cluster)): (usize, &(&Solution, Option<usize>))| {
        let growth = diffusion::growth(&settings.sgd.recorded_steps(n), &solution.trajectory.displacements);
        SeedHistory::new(solution.seed(), cluster, moonbayes_core::stats::column(&measured, i), growth)
    };
    Ok(block.iter().enumerate().map(seed_history).collect())
}
