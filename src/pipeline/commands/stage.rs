//! The commands that compute one stage: `train`, `llc`, `sample` and `twins`.

use moonbayes_core::error::{Error, Result};
use moonbayes_core::posterior::EvidenceGoal;
use moonbayes_paper::dynamics::sgld::Start;

use super::finish;
use crate::pipeline::analysis::llc_check;
use crate::pipeline::stages::{self, Stage, train};
use crate::pipeline::{OpenRun, Shard, Summarized};
use crate::report::warnings;

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Sampler {
    /// The paper's sampler, which starts at SGD's solutions
    Sgld,
    /// The reference posterior, by sequential Monte Carlo; it needs no training
    Smc,
}

/// How such a command ends.
pub enum StageOutcome {
    Whole(Box<Summarized>),
    /// A shard writes no summary, since the others may still be at work. It may have failed all the same.
    Shard(Shard, Option<Error>),
}

/// Does every seed unless the command `states_seeds`, and the run then keeps them all.
pub fn llc(mut open_run: OpenRun, states_seeds: bool) -> Result<StageOutcome> {
    if !states_seeds {
        let settings = &mut open_run.run.settings;
        settings.llc.seeds = settings.llc.seeds.max(settings.sgd.seeds.len());
    }
    compute(open_run, &[Stage::Llc])
}

/// Runs this `sampler`, or both SMC and SGLD if none is given.
pub fn sample(mut open_run: OpenRun, sampler: Option<Sampler>) -> Result<StageOutcome> {
    let is_whole = open_run.context.shard.is_none();
    // With a learned noise SGLD needs the finished posterior, which no shard makes.
    let learns_noise = open_run.run.problem.learns_noise();
    let wants_sgld = sampler == Some(Sampler::Sgld) || sampler.is_none() && (is_whole || !learns_noise);
    let wants_smc = sampler != Some(Sampler::Sgld);
    if wants_smc {
        open_run.evidence_goal = EvidenceGoal::IfCheap;
    }

    let mut wanted = Vec::new();
    if wants_sgld && is_whole && open_run.run.settings.sgld.start == Start::Best {
        wanted.push(Stage::Llc);
    }
    if wants_smc || learns_noise && is_whole {
        wanted.push(Stage::Smc);
    }
    if wants_sgld {
        wanted.push(Stage::Sgld);
    }
    compute(open_run, &wanted)
}

pub fn compute(open_run: OpenRun, wanted: &[Stage]) -> Result<StageOutcome> {
    let results = stages::compute(&open_run, wanted)?;
    let refusal = match results.overrun {
        Some(forecast) if wanted.contains(&Stage::Smc) => {
            Some(warnings::over_budget(forecast, &stages::advisor(&open_run, &results)).refusal())
        }
        _ => None,
    };
    if let Some(shard) = open_run.context.shard {
        return Ok(StageOutcome::Shard(shard, refusal.or(train::require(&open_run, &results, |_| false).err())));
    }
    let spot_check = if wanted == [Stage::Llc] { llc_check::spot_check(&open_run, &results)? } else { None };
    let summarized = finish::after_a_stage(open_run, results, spot_check)?;
    Ok(StageOutcome::Whole(Box::new(Summarized { failure: refusal.or(summarized.failure), ..summarized })))
}
