//! The stored stages, a file each, computed and read in order.

mod checkpoint;
pub mod llc;
mod results;
mod sgld;
pub mod smc;
mod stage;
pub mod train;
mod twins;

use moonbayes_core::error::{Result, require};
use moonbayes_core::limits;
use moonbayes_core::posterior::{Goal, Next};

use super::open_run::OpenRun;
use crate::report::advice::Advisor;
use crate::store::Run;
pub use results::{Results, StageStatus};
pub use stage::{ALL, Stage};

/// What each stage's file provides.
struct Steps {
    /// How many `f32`s' worth of memory its results take, and the settings that decide it.
    size: fn(&Run) -> (f64, &'static str),
    /// Computes and stores what is missing, given the earlier stages.
    compute: fn(&OpenRun, &Results) -> Result<()>,
    /// Reads what is there into the results, given the earlier stages.
    load: fn(&OpenRun, &mut Results) -> Result<()>,
}

fn steps(stage: Stage) -> Steps {
    match stage {
        Stage::Train => train::STEPS,
        Stage::Llc => llc::STEPS,
        Stage::Sgld => sgld::STEPS,
        Stage::Smc | Stage::Colder => smc::STEPS,
        Stage::Twins => twins::STEPS,
    }
}

/// Reads all that the run holds.
pub fn read(open_run: &OpenRun) -> Result<Results> {
    let mut stored = Results::default();
    ALL.into_iter().try_for_each(|stage| (steps(stage).load)(open_run, &mut stored)).map(|()| stored)
}

/// Reads the run once `needs` are met, which under `--wait` may take a while.
pub fn read_once(open_run: &OpenRun, needs: impl Fn(&Results) -> Result<()>) -> Result<Results> {
    open_run
        .context
        .patiently(open_run.run.path(), || read(open_run).and_then(|stored| needs(&stored).map(|()| stored)))
}

/// Reads the run once it has all its solutions.
pub fn read_trained(open_run: &OpenRun) -> Result<Results> {
    read_once(open_run, |stored| train::require(open_run, stored, |_| true))
}

/// For advice that may ask for more work.
pub fn advisor(open_run: &OpenRun, stored: &Results) -> Advisor {
    let (mut advisor, size) = (stored.advisor(open_run), ALL.map(|stage| (steps(stage).size)(&open_run.run).0));
    advisor.room = limits::STORED_NUMBERS / size.iter().sum::<f64>();
    advisor.work_needed = stored.overrun.unwrap_or(0.0);
    advisor.is_posterior_alone = stored.solutions.is_empty() && (stored.sampled.is_some() || stored.overrun.is_some());
    if let Some(posterior) = stored.checked(open_run) {
        advisor.work_needed = match posterior.next(Goal::Evidence(open_run.run.settings.smc.tolerance), 0.0, || ()) {
            Next::TooCostly(more) => stored.spent + more,
            _ => stored.spent,
        };
        advisor.fails_checks = !posterior.checks().is_sound();
        if posterior.checks().noises_differ() {
            advisor.one_target = Some(open_run.run.settings.data.for_the_first_target(&open_run.run.problem.data));
        }
        (advisor.effort, advisor.coldest) = (posterior.sampled().round.effort, posterior.sampled().coldest().0);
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
    let (k, seeds) = (open_run.run.settings.cluster.k, open_run.run.settings.sgd.seeds.len());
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
    let mut growing = false;
    for status in read(open_run)?.statuses.iter().filter(|status| wanted.contains(&status.stage)) {
        if status.command.is_none() {
            status.require(|_| true)?;
        }
        // More solutions will need more of whatever is computed from them.
        let lacking = !status.is_done() || growing && status.stage.is_by_seed();
        growing |= lacking && status.stage == Stage::Train;
        status.stage.admit(status.signature.filter(|_| lacking), open_run.context.engine)?;
    }
    Ok(())
}

/// Refuses to compare without solutions, or with a stage half done. With `strict`, no stage may be missing.
/// Those that are `to_be_computed` may be half done, unless by shards.
pub fn check_comparable(open_run: &OpenRun, stored: &Results, strict: bool, to_be_computed: &[Stage]) -> Result<()> {
    stored.status(Stage::Train).check(strict || !train::is_posterior_alone(open_run, stored)?)?;
    // What the budget has stopped is withheld, and a learned noise leaves SGLD to wait for the posterior.
    let is_excused = |status: &&StageStatus| match status.stage {
        stage if to_be_computed.contains(&stage) && stored.is_left_to_compute(stage) => true,
        Stage::Smc => stored.overrun.is_some(),
        Stage::Colder => true,
        Stage::Sgld => open_run.run.problem.learns_noise() && status.present == 0,
        _ => false,
    };
    let mut needed = stored.statuses.iter().filter(|status| !is_excused(status));
    needed.try_for_each(|status| status.check(strict && !stored.finite_solutions().is_empty()))
}

/// Computes what these stages lack, and returns all that the run then holds.
pub fn compute(open_run: &OpenRun, wanted: &[Stage]) -> Result<Results> {
    check(open_run, wanted)?;
    open_run.context.patiently(open_run.run.path(), || {
        let mut stored = Results::default();
        for stage in ALL {
            // Where every seed diverged there is nothing more to compute, and something to report.
            let barren = wanted[0] == Stage::Train && stage != Stage::Train && stored.finite_solutions().is_empty();
            if wanted.contains(&stage) && !barren {
                (steps(stage).compute)(open_run, &stored)?;
            }
            (steps(stage).load)(open_run, &mut stored)?;
        }
        open_run.commit().map(|()| stored)
    })
}
