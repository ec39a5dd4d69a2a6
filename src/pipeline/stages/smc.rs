//! The reference posterior, by the library's driver with the run's folder as its store.

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::Result;
use moonbayes_core::posterior::{Driver, EvidenceGoal, Goal, Networks, Outcome, first_round};
use moonbayes_core::reference::{Basis, Sampled};
use moonbayes_core::sampler::Density;
use moonbayes_core::stats::median;

use super::results::Results;
use super::smc_store::{Access, FolderStore};
use super::stage::Stage;
use super::steps::Steps;
use crate::pipeline::gpu;
use crate::pipeline::open_run::OpenRun;
use crate::report::warnings;
use crate::settings::Settings;
use crate::store::Run;

/// The work that more replicates for the cluster masses may always take, in core-minutes.
const LEAST_ALLOWANCE: f64 = 1.0;

pub(super) const STEPS: Steps = Steps {
    size: |Run { settings, problem, .. }| {
        let numbers = settings.smc.numbers_kept(problem.n(), problem.temperature(), problem.parameters());
        (numbers, "smc.particles, smc.replicates, smc.draws, smc.coldest or network.hidden")
    },
    compute,
    load: |open_run, results| load(open_run, results, Access::Read),
};

fn store<'a>(open_run: &'a OpenRun, access: Access, may_be_old: bool) -> Result<FolderStore<'a>> {
    let run = &open_run.run;
    let first = first_round(Density::for_problem(&run.problem, &*open_run.engine), run.settings.smc);
    FolderStore::open(open_run, access, first, may_be_old)
}

/// The ladder should reach the solutions, once they are all there.
fn goal(run: &Run, results: &Results, evidence: EvidenceGoal) -> Goal {
    let Settings { sgd, tempering, .. } = &run.settings;
    let losses: Vec<f64> = results.finite_solutions().iter().map(|solution| solution.loss).collect();
    if !results.status(Stage::Train).is_done() || losses.is_empty() {
        return Goal { evidence, ..Goal::default() };
    }
    let inverse_d = tempering.greatest_inverse_d(if run.is_imported() { 0.0 } else { sgd.temperature });
    Goal { evidence, loss: Some(median(&losses)), nbeta: inverse_d }
}

fn drive(
    open_run: &OpenRun,
    results: &Results,
    store: &FolderStore,
    evidence: EvidenceGoal,
) -> Result<Outcome<Networks>> {
    let run = &open_run.run;
    let driver = Driver { settings: run.settings.smc, goal: goal(run, results, evidence), store };
    let gpu = if store.engine == EngineKind::Gpu && store.may_sample() { gpu::open(open_run.context)? } else { None };
    let outcome = driver.run(Networks::new(run.problem.clone(), store.engine).on(gpu), store.first.clone());
    outcome.map_err(|error| warnings::stalled(error, run.problem.data.scales.is_some(), &results.advisor(open_run)))
}

/// An earlier revision's draws stay if they pass their checks. If not, today's sampler starts again.
fn compute(open_run: &OpenRun, results: &Results) -> Result<()> {
    open_run.commit()?;
    let access = if open_run.context.shard.is_some() { Access::Shard } else { Access::Compute };
    let stored = store(open_run, access, true)?;
    match (stored.engine, open_run.context.engine) {
        (EngineKind::Gpu, EngineKind::Gpu) => (),
        (EngineKind::Gpu, _) => open_run.context.note("The posterior here is from a GPU, so only --engine gpu adds to it."),
        (_, EngineKind::Gpu) => open_run.context.note(
            "The posterior here is from the CPU, and goes on there. For the GPU, use a new folder or another smc.particles.",
        ),
        _ => (),
    }
    if let Outcome::Sampled(posterior) = drive(open_run, results, &stored, open_run.evidence_goal)?
        && stored.is_old()
        && !posterior.is_trusted()
        && !posterior.checks().noises_differ()
    {
        drive(open_run, results, &store(open_run, access, false)?, open_run.evidence_goal)?;
    }
    Ok(())
}

/// Makes the checks of the posterior that has been read, unless they are known.
pub(super) fn check(open_run: &OpenRun, results: &mut Results) -> Result<()> {
    if results.unchecked_nbeta.is_some() { load(open_run, results, Access::Check) } else { Ok(()) }
}

fn load(open_run: &OpenRun, results: &mut Results, access: Access) -> Result<()> {
    let store = store(open_run, access, true)?;
    results.unchecked_nbeta = None;
    // With the highest goal, the posterior knows what work its evidence would need.
    match drive(open_run, results, &store, EvidenceGoal::Narrow)? {
        Outcome::Sampled(posterior) => results.sampled = Some(*posterior),
        Outcome::Unchecked { nbeta } => results.unchecked_nbeta = Some(nbeta),
        Outcome::Missing { overrun } => results.overrun = overrun,
    }
    results.listings.extend(store.listings.take());
    results.count(open_run, Stage::Smc, store.for_draws.into_inner())?;
    let coldest = open_run.run.settings.smc.coldest.unwrap_or(0.0);
    let stated = store.for_rungs.into_inner().into_iter().rfind(|(nbeta, _)| *nbeta <= coldest);
    stated.map_or(Ok(()), |(_, request)| results.count(open_run, Stage::Colder, request))
}

/// What comes of asking for more replicates.
pub enum Batch {
    Sampled(Box<Sampled>),
    /// They are not stored, and this command may not sample them.
    Missing,
    /// They would take too much work, or cannot be made as the posterior's own were.
    OutOfReach,
}

/// More replicates of the posterior's own round of SMC, for its cluster masses alone, with a ladder that reaches `coldest`.
///
/// The posterior's own are batch 0. All the later ones together may take as much work as those did, or [`LEAST_ALLOWANCE`].
pub fn batch(open_run: &OpenRun, results: &Results, number: usize, coldest: f64, may_sample: bool) -> Result<Batch> {
    let settings = open_run.run.settings.smc;
    let Some(posterior) = results.posterior().filter(|posterior| posterior.basis() == Basis::Evidence) else {
        return Ok(Batch::OutOfReach);
    };
    let sampled = posterior.sampled();
    let work = sampled.draws.work() + sampled.colder_work();
    let left = settings.budget - sampled.draws.spent() - sampled.colder_work();
    if work == 0.0 || number as f64 * work > work.max(LEAST_ALLOWANCE).min(left) {
        return Ok(Batch::OutOfReach);
    }
    let store =
        store(open_run, if may_sample { Access::Compute } else { Access::Read }, true)?.for_batch(number as u64);
    Ok(match (Driver { settings, goal: Goal::default(), store: &store }).more_replicates(posterior, coldest)? {
        Some(sampled) => Batch::Sampled(sampled.into()),
        None if may_sample || store.is_old() => Batch::OutOfReach,
        None => Batch::Missing,
    })
}
