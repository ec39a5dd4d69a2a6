//! The stored stages, a file each, computed and read in order.

mod checkpoint;
pub mod llc;
mod results;
mod sgld;
pub mod smc;
mod smc_store;
mod stage;
mod steps;
pub mod train;
mod twins;

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::{Result, require};
use moonbayes_core::limits;

use super::gpu;
use super::open_run::OpenRun;
use crate::report::advice::Advisor;
use crate::store::Run;
pub use results::{Results, StageStatus};
pub use stage::{ALL, Stage};
use steps::Steps;

fn steps(stage: Stage) -> Steps {
    match stage {
        Stage::Train => train::STEPS,
        Stage::Llc => llc::STEPS,
        Stage::Sgld => sgld::STEPS,
        Stage::Smc | Stage::Colder => smc::STEPS,
        Stage::Twins => twins::STEPS,
    }
}

/// Reads all that the run holds, and computes nothing. The posterior is there only if its checks are cached.
pub fn read(open_run: &OpenRun) -> Result<Results> {
    let mut results = Results::default();
    for stage in ALL {
        (steps(stage).load)(open_run, &mut results)?;
    }
    Ok(results)
}

/// Like [`read`], but also computes the posterior's checks if they are missing, as they are after an upgrade.
pub fn read_and_check(open_run: &OpenRun) -> Result<Results> {
    let mut results = Results::default();
    for stage in ALL {
        (steps(stage).load)(open_run, &mut results)?;
        if stage == Stage::Smc {
            smc::check(open_run, &mut results)?;
        }
    }
    Ok(results)
}

/// Reads and checks the run once its `needs` are met, which under `--wait` may take a while.
pub fn wait_for(open_run: &OpenRun, needs: impl Fn(&Results) -> Result<()>) -> Result<Results> {
    open_run.context.with_retries(open_run.run.path(), || {
        let results = read(open_run)?;
        needs(&results)?;
        if results.unchecked_nbeta.is_none() {
            return Ok(results);
        }
        drop(results);
        read_and_check(open_run)
    })
}

/// Reads the run once it has all its solutions.
pub fn read_trained(open_run: &OpenRun) -> Result<Results> {
    open_run.context.with_retries(open_run.run.path(), || {
        let results = read(open_run)?;
        train::require(open_run, &results, |_| true)?;
        Ok(results)
    })
}

/// An advisor that also knows the run's size and costs, so that it can advise more work.
pub fn advisor(open_run: &OpenRun, results: &Results) -> Advisor {
    let mut advisor = results.advisor(open_run);
    advisor.room = room(&open_run.run);
    advisor.work_needed = results.overrun.unwrap_or(0.0);
    advisor.is_posterior_alone = results.solutions.is_empty()
        && (results.sampled.is_some() || results.unchecked_nbeta.is_some() || results.overrun.is_some());
    if let Some(posterior) = results.checked_posterior() {
        advisor.work_needed = posterior.work_needed();
        advisor.is_stalled = posterior.is_stalled();
        advisor.fails_checks = !posterior.checks().is_sound();
        if posterior.checks().noises_differ() {
            advisor.one_target = Some(open_run.run.settings.data.for_the_first_target(&open_run.run.problem.data));
        }
        advisor.effort = posterior.sampled().round_of_the_rungs().round.effort;
        advisor.coldest = posterior.sampled().coldest().0;
    }
    advisor
}

/// Refuses, before any work, stages whose results would not fit in memory together.
pub fn check_size(run: &Run, stages: &[Stage]) -> Result<()> {
    let sizes = stages.iter().map(|&stage| (steps(stage).size)(run));
    let largest = sizes.clone().max_by(|a, b| a.0.total_cmp(&b.0)).map_or("", |(_, settings)| settings);
    limits::storable(sizes.map(|(numbers, _)| numbers).sum(), largest)
}

/// Refuses, before any work, a number of clusters that was asked for outright and cannot be.
pub fn check_k(open_run: &OpenRun) -> Result<()> {
    let k = open_run.run.settings.cluster.k;
    let seeds = open_run.run.settings.sgd.seeds.len();
    require!(
        k <= seeds || !open_run.chose_k,
        "cluster.k = {k} is more than the {seeds} distinct solutions that there can be; lower k or train more seeds"
    );
    Ok(())
}

/// Refuses, before any work, whatever would stop these stages part of the way.
pub fn check(open_run: &OpenRun, wanted: &[Stage]) -> Result<()> {
    check_k(open_run)?;
    check_size(&open_run.run, wanted)?;
    if wanted.iter().any(|stage| stage.uses_hmc())
        && let Some(gpu) = gpu::open(open_run.context)?
    {
        gpu.load(&open_run.run.problem.network, &open_run.run.problem.data.train)?;
    }
    let mut growing = false;
    for status in read(open_run)?.statuses.iter().filter(|status| wanted.contains(&status.stage)) {
        if status.command.is_none() {
            status.require(|_| true)?;
        }
        // More solutions will need more of whatever is computed from them.
        let lacking = !status.is_done() || growing && status.stage.is_by_seed();
        growing |= lacking && status.stage == Stage::Train;
        if lacking {
            let engine = open_run.context.engine;
            // Whether the LLC goes to the GPU is known only once its pilot has chosen a sampler.
            let is_on_gpu = status.signature.is_some_and(|stored| stored.engine == EngineKind::Gpu);
            status.stage.require_same_engine(status.signature, if is_on_gpu { engine } else { engine.on_cpu() })?;
        }
    }
    Ok(())
}

/// Refuses to compare without solutions, or with a stage half done. With `strict`, no stage may be missing.
/// Stages that are `to_be_computed` may be half done, unless by shards.
pub fn check_comparable(open_run: &OpenRun, results: &Results, strict: bool, to_be_computed: &[Stage]) -> Result<()> {
    results.status(Stage::Train).check(strict || !train::is_posterior_alone(open_run, results)?)?;
    // What the budget has stopped is withheld, and a learned noise leaves SGLD to wait for the posterior.
    let is_excused = |status: &&StageStatus| match status.stage {
        stage if to_be_computed.contains(&stage) && results.is_left_to_compute(stage) => true,
        Stage::Smc => results.overrun.is_some(),
        Stage::Colder => true,
        Stage::Sgld => open_run.run.problem.learns_noise() && status.present == 0,
        _ => false,
    };
    let mut needed = results.statuses.iter().filter(|status| !is_excused(status));
    needed.try_for_each(|status| status.check(strict && !results.finite_solutions().is_empty()))
}

/// Does the `work` on the posterior, while any threads that it cannot use compute the stages that need only the solutions.
pub fn beside_the_posterior<T>(open_run: &OpenRun, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let replicates = open_run.run.settings.smc.replicates;
    let spare = rayon::current_num_threads().saturating_sub(replicates);
    // A pool of their own keeps the posterior's short tasks from waiting behind long ones.
    let has_room = spare >= replicates && open_run.neighbours.is_empty();
    let Some(Ok(pool)) = has_room.then(|| rayon::ThreadPoolBuilder::new().num_threads(spare).build()) else {
        return work();
    };
    let trained = compute(open_run, &[Stage::Train])?;
    pool.in_place_scope(|scope| {
        if !trained.finite_solutions().is_empty() {
            // Any error is met again when these stages are asked for.
            scope.spawn(|_| {
                [Stage::Llc, Stage::Twins].into_iter().for_each(|stage| _ = (steps(stage).compute)(open_run, &trained))
            });
        }
        work()
    })
}

/// How many runs of this size fit in memory together.
pub fn room(run: &Run) -> f64 {
    limits::STORED_NUMBERS / ALL.iter().map(|&stage| (steps(stage).size)(run).0).sum::<f64>()
}

/// Computes what these stages lack, and returns all that the run then holds.
pub fn compute(open_run: &OpenRun, wanted: &[Stage]) -> Result<Results> {
    check(open_run, wanted)?;
    open_run.context.with_retries(open_run.run.path(), || {
        let mut results = Results::default();
        for stage in ALL {
            // Where every seed diverged there is nothing more to compute, and something to report.
            let all_diverged =
                wanted[0] == Stage::Train && stage != Stage::Train && results.finite_solutions().is_empty();
            if wanted.contains(&stage) && !all_diverged {
                (steps(stage).compute)(open_run, &results)?;
            }
            (steps(stage).load)(open_run, &mut results)?;
            // A shard summarizes nothing, so only its SGLD can need the checks.
            let needs_checks = open_run.context.shard.is_none()
                || wanted.contains(&Stage::Sgld) && open_run.run.problem.learns_noise();
            if stage == Stage::Smc && needs_checks {
                smc::check(open_run, &mut results)?;
            }
        }
        open_run.commit().map(|()| results)
    })
}
