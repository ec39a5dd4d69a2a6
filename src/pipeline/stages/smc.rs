//! The reference posterior, and the ladder past it. Each colder rung is stored by itself and made from the one before,
//! so that going further later gives the same bits as asking at once.

use std::collections::BTreeMap;

use super::Steps;
use super::checkpoint::Cached;
use super::results::Results;
use super::stage::{Request, Stage};
use crate::dynamics::smc::{self, Particles, Replicate, Smc};
use crate::engine::EngineKind;
use crate::error::{Error, Result};
use crate::model::Problem;
use crate::pipeline::study::Study;
use crate::store::Run;
use crate::store::chunks::Values::{Doubles, Singles};
use crate::store::chunks::{Record, Stored, Values};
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
    compute: |study, held| {
        let smc = sampler(study);
        let stalled = |error| {
            Error::Failed(crate::report::doubts::stalled(
                error,
                study.run.problem.data.scales.is_some(),
                &held.advisor(study),
            ))
        };
        let request = request(&study.run)?;
        request.fill(study, smc::TICKS, |indices, tick| {
            smc.run(indices, &Cached::of(study, &request, indices), tick).map_err(stalled)
        })?;
        Cached::clear(study, &request)
    },
    load: |study, held| held.take(study, Stage::Smc, Some(request(&study.run)?)).map(|items| held.replicates = items),
};

pub(super) const COLDER: Steps = Steps {
    size: |run| (size(run, colder(run).len()), "smc.coldest, smc.particles, smc.replicates or network.hidden"),
    compute: cool,
    load: |study, held| {
        for nbeta in colder(&study.run) {
            let request = held
                .status(Stage::Smc)
                .is_done()
                .then(|| held.status(Stage::Smc).signature)
                .flatten()
                .map(|made_by| at_rung(&study.run, made_by, nbeta));
            let replicates = held.take(study, Stage::Colder, request)?;
            if !held.status(Stage::Colder).is_done() {
                held.colder.clear();
                break;
            }
            held.colder.push((nbeta, replicates.into_values().collect()));
        }
        Ok(())
    },
};

fn size(run: &Run, rungs: usize) -> f64 {
    (run.settings.smc.particles * run.settings.smc.replicates * rungs) as f64 * (run.problem.network.dim() + 2) as f64
}

fn colder(run: &Run) -> Vec<f64> {
    run.settings.smc.colder(run.problem.nbeta())
}

/// How many rungs a replicate has.
fn rungs(run: &Run) -> usize {
    smc::ladder(run.problem.n(), run.problem.nbeta()).len()
}

fn sampler<'a>(study: &'a Study) -> Smc<'a> {
    let Problem { network, prior, data } = &study.run.problem;
    Smc::new(&*study.engine, Some((network, &data.train)), prior, study.run.settings.smc.particles)
        .with_effort(study.run.settings.smc.effort)
        .with_draws(study.run.settings.smc.draws)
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

fn cool(study: &Study, held: &Results) -> Result<()> {
    let smc = sampler(study);
    // A shard may have no replicate.
    let Some(made_by) = held.status(Stage::Smc).signature else { return Ok(()) };
    let posterior = |(&index, replicate): (&u64, &Replicate)| (index, replicate.posterior(rungs(&study.run)));
    let mut before: (f64, BTreeMap<u64, Particles>) =
        (study.run.problem.nbeta(), held.replicates.iter().map(posterior).collect());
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
