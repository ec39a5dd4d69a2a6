//! The reference posterior, and the ladder past it. Each colder rung is stored by itself and made from the one before,
//! so that going further later gives the same bits as asking at once.

use std::collections::BTreeMap;

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::Result;
use moonbayes_core::posterior::{Networks, Posterior};
use moonbayes_core::smc::{self, Density, Particles, Replicate, Smc};

use super::Steps;
use super::checkpoint::Cached;
use super::results::Results;
use super::stage::{Request, Stage};
use crate::pipeline::study::Study;
use crate::report::doubts;
use crate::store::Run;
use crate::store::chunks::Values::{self, Doubles, Singles};
use crate::store::chunks::{Record, Stored};
use crate::store::origin::Signature;
use crate::store::solutions::START;

const REVISION: u32 = 3;

pub(super) const STEPS: Steps = Steps {
    size: |run| {
        (
            size(run, rungs(run) + run.settings.smc.draws - 1),
            "smc.particles, smc.replicates, smc.draws or network.hidden",
        )
    },
    compute: |study, stored| {
        let smc = sampler(study);
        let is_standardized = study.run.problem.data.scales.is_some();
        let stalled = |error| doubts::stalled(error, is_standardized, &stored.advisor(study));
        let request = request(&study.run)?;
        request.fill(study, smc::TICKS, |indices, tick| {
            smc.run(indices, &Cached::of(study, &request, indices), tick).map_err(stalled)
        })?;
        Cached::clear(study, &request)
    },
    load: |study, stored| {
        stored.take(study, Stage::Smc, Some(request(&study.run)?)).map(|items| stored.replicates = items)
    },
};

pub(super) const COLDER: Steps = Steps {
    size: |run| (size(run, colder(run).len()), "smc.coldest, smc.particles, smc.replicates or network.hidden"),
    compute: cool,
    load: load_posterior,
};

/// Once every replicate is there, they become the run's posterior. It has the colder rungs only if all are there.
fn load_posterior(study: &Study, stored: &mut Results) -> Result<()> {
    let status = stored.status(Stage::Smc);
    let made_by = if status.is_done() { status.signature } else { None };
    let mut rungs = Vec::new();
    for nbeta in colder(&study.run) {
        let replicates =
            stored.take(study, Stage::Colder, made_by.map(|made_by| at_rung(&study.run, made_by, nbeta)))?;
        if !stored.status(Stage::Colder).is_done() {
            rungs.clear();
            break;
        }
        rungs.push((nbeta, replicates.into_values().collect()));
    }
    if let Some(made_by) = made_by {
        // The engine that made the draws also checks them, so that no result depends on a later command's --engine.
        let networks = Networks::new(study.run.problem.clone(), made_by.engine);
        let replicates = std::mem::take(&mut stored.replicates).into_values().collect();
        stored.posterior = Some(Posterior::from_parts(networks, replicates, rungs));
    }
    Ok(())
}

fn size(run: &Run, rungs: usize) -> f64 {
    run.settings.smc.numbers_kept(rungs, run.problem.parameters())
}

fn colder(run: &Run) -> Vec<f64> {
    run.settings.smc.colder(run.problem.nbeta())
}

/// How many rungs a replicate has.
fn rungs(run: &Run) -> usize {
    smc::ladder(run.problem.n(), run.problem.nbeta()).len()
}

fn sampler<'a>(study: &'a Study) -> Smc<'a> {
    Smc::of(Density::of(&study.run.problem, &*study.engine), &study.run.settings.smc)
}

fn replicates(run: &Run, stage: Stage, revision: u32) -> Request {
    let origin = run.origin(&["smc.", "prior.", "likelihood."], &["smc.replicates", "smc.coldest", START]);
    stage.request(revision, origin, (0..run.settings.smc.replicates as u64).collect())
}

/// Colder rungs carry the replicates on and must be by the same sampler, so an older one will do only if it has them.
fn request(run: &Run) -> Result<Request> {
    let mut request = replicates(run, Stage::Smc, REVISION);
    for revision in std::mem::take(&mut request.older) {
        let has_rungs = |engine| {
            colder(run)
                .into_iter()
                .map(|nbeta| at_rung(run, Signature { engine, revision }, nbeta).is_whole(run, revision))
                .collect::<Result<Vec<_>>>()
                .map(|rungs| rungs.iter().all(|&is_whole| is_whole))
        };
        request.older.extend((has_rungs(EngineKind::Simd)? || has_rungs(EngineKind::Candle)?).then_some(revision));
    }
    Ok(request)
}

fn at_rung(run: &Run, made_by: Signature, nbeta: f64) -> Request {
    let mut request = replicates(run, Stage::Colder, made_by.revision);
    request.origin.extend([("nbeta".to_owned(), format!("{nbeta:?}")), ("replicates".to_owned(), made_by.into())]);
    request.older.clear();
    request
}

fn cool(study: &Study, stored: &Results) -> Result<()> {
    let smc = sampler(study);
    // A shard may have no replicate.
    let Some(made_by) = stored.status(Stage::Smc).signature else { return Ok(()) };
    let posterior = |(&index, replicate): (&u64, &Replicate)| (index, replicate.posterior(rungs(&study.run)));
    let mut before: (f64, BTreeMap<u64, Particles>) =
        (study.run.problem.nbeta(), stored.replicates.iter().map(posterior).collect());
    for nbeta in colder(&study.run) {
        let request = at_rung(&study.run, made_by, nbeta);
        request.fill(study, 1, |index, tick| {
            let particles =
                smc.cool(index[0], &before.1[&index[0]], [before.0, nbeta], &Cached::of(study, &request, index));
            tick(1);
            Ok(vec![particles?])
        })?;
        before = (nbeta, request.read(&study.run)?.items);
        Cached::clear(study, &request)?;
    }
    Ok(())
}

impl Stored for Replicate {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let evidence = Doubles(vec![self.log_evidence, self.stages as f64].into());
        let mut fields = vec![
            ("particles", Singles(&self.particles)),
            ("losses", Doubles((&self.losses).into())),
            ("evidence", evidence),
        ];
        if !self.later.losses.is_empty() {
            fields.extend([
                ("draws", Singles(&self.later.particles)),
                ("draw_losses", Doubles((&self.later.losses).into())),
            ]);
        }
        fields
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [log_evidence, stages] = record.numbers("evidence")?;
        Some(Self {
            log_evidence,
            stages: stages as usize,
            particles: record.get("particles")?,
            losses: record.get("losses")?,
            later: Particles {
                particles: record.get("draws").unwrap_or_default(),
                losses: record.get("draw_losses").unwrap_or_default(),
            },
        })
    }
}

impl Stored for Particles {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        vec![("particles", Singles(&self.particles)), ("losses", Doubles((&self.losses).into()))]
    }

    fn from_record(record: &Record) -> Option<Self> {
        Some(Self { particles: record.get("particles")?, losses: record.get("losses")? })
    }
}
