//! The paper's posterior.

use moonbayes_core::error::Result;
use moonbayes_core::random::Key;
use moonbayes_paper::dynamics::sgld::{self, Chain, Start};

use super::results::Results;
use super::stage::{Request, Stage};
use super::{Steps, train};
use crate::pipeline::study::Study;
use crate::store::chunks::Values::{self, Doubles, Singles};
use crate::store::chunks::{Record, Stored};
use crate::store::origin::fingerprint_of;
use crate::store::solutions::START;

pub(super) const STEPS: Steps = Steps {
    size: |run| {
        let sgld = &run.settings.sgld;
        (
            sgld.chains as f64 * sgld.draws as f64 * (run.problem.network.dim() + 2) as f64,
            "sgld.draws, sgld.chains or network.hidden",
        )
    },
    compute,
    load: |study, stored| {
        let starts = starts(study, stored).ok();
        let request = starts.and_then(|starts| Some(request(study, &starts, nbeta(study, stored)?)));
        stored.chains = stored.take(study, Stage::Sgld, request)?;
        Ok(())
    },
};

/// A learned noise is the posterior's median, so SGLD then has none without a posterior that can be trusted.
fn nbeta(study: &Study, stored: &Results) -> Option<f64> {
    study.run.problem.temperature().fixed().or_else(|| Some(stored.posterior(study)?.nbeta()))
}

fn request(study: &Study, starts: &[Vec<f32>], nbeta: f64) -> Request {
    let mut origin = study.run.origin(&["sgld.", "prior.", "likelihood."], &[START]);
    origin.insert("starts".to_owned(), fingerprint_of(starts.iter().map(Vec::as_slice)));
    origin.extend(study.run.problem.learns_noise().then(|| ("nbeta".to_owned(), format!("{nbeta:?}"))));
    Stage::Sgld.request(1, origin, (0..starts.len() as u64).collect())
}

fn compute(study: &Study, stored: &Results) -> Result<()> {
    let (settings, starts) = (&study.run.settings, starts(study, stored)?);
    let Some(nbeta) = nbeta(study, stored) else {
        return if stored.overrun.is_some() { Ok(()) } else { stored.status(Stage::Smc).require(|_| true) };
    };
    request(study, &starts, nbeta).fill(study, settings.sgld.steps(), |indices, tick| {
        let chain = |&index: &u64| Chain { index, start: starts[index as usize].clone(), ..Chain::default() };
        let mut chains: Vec<Chain> = indices.iter().map(chain).collect();
        sgld::sample(&*study.engine, &study.run.problem.prior, nbeta, &settings.sgld, &mut chains, tick);
        Ok(chains)
    })
}

/// Where each chain starts. With fewer solutions than chains, the solutions are used again in turn.
fn starts(study: &Study, stored: &Results) -> Result<Vec<Vec<f32>>> {
    let (settings, key) = (&study.run.settings, Key::new("sgld starts"));
    if settings.sgld.start == Start::Prior {
        let draw = |chain| study.run.problem.prior.draw(key.with(chain));
        return Ok((0..settings.sgld.chains as u64).map(draw).collect());
    }
    train::require(study, stored, |_| true)?;
    let sound = stored.sound();
    let ranked = if settings.sgld.start == Start::Best {
        stored.status(Stage::Llc).require(|_| true)?;
        let losses: Vec<f64> = sound.iter().map(|solution| solution.loss).collect();
        let llcs: Vec<f64> = stored.llcs.values().map(|estimate| estimate.llc).collect();
        sgld::best_first(&losses, &llcs)
    } else {
        key.stream().permutation(sound.len())
    };
    Ok(ranked.iter().cycle().take(settings.sgld.chains).map(|&solution| sound[solution].weights().to_vec()).collect())
}

impl Stored for Chain {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        vec![
            ("start", Singles((&self.start).into())),
            ("draws", Singles((&self.draws).into())),
            ("losses", Doubles((&self.losses).into())),
        ]
    }

    fn from_record(record: &Record) -> Option<Self> {
        Some(Self {
            index: record.id,
            start: record.get("start")?,
            draws: record.get("draws")?,
            losses: record.get("losses")?,
        })
    }
}
