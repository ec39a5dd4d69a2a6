//! The paper's posterior.

use moonbayes_core::error::Result;
use moonbayes_core::posterior::Posterior;
use moonbayes_core::random::Key;
use moonbayes_paper::dynamics::sgld::{self, Chain, Start};

use super::results::Results;
use super::stage::{Request, Stage};
use super::steps::Steps;
use super::train;
use crate::pipeline::open_run::OpenRun;
use crate::store::cache_key::fingerprint_vectors;
use crate::store::chunks::Values::{self, Doubles, Singles};
use crate::store::chunks::{Record, Stored};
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
    load: |open_run, results| {
        let starts = starts(open_run, results).ok();
        let request = starts.and_then(|starts| Some(request(open_run, &starts, nbeta(open_run, results)?)));
        results.chains = results.take(open_run, Stage::Sgld, request)?;
        Ok(())
    },
};

/// A learned noise is the posterior's median, so SGLD then has none without a posterior, or with one that failed its checks.
fn nbeta(open_run: &OpenRun, results: &Results) -> Option<f64> {
    open_run.run.problem.temperature().fixed().or(results.posterior().map(Posterior::nbeta)).or(results.unchecked_nbeta)
}

fn request(open_run: &OpenRun, starts: &[Vec<f32>], nbeta: f64) -> Request {
    let mut cache_key = open_run.run.cache_key(&["sgld.", "prior.", "likelihood."], &[START]);
    cache_key.insert("starts".to_owned(), fingerprint_vectors(starts.iter().map(Vec::as_slice)));
    if open_run.run.problem.learns_noise() {
        cache_key.insert("nbeta".to_owned(), format!("{nbeta:?}"));
    }
    Stage::Sgld.request(1, cache_key, (0..starts.len() as u64).collect())
}

fn compute(open_run: &OpenRun, results: &Results) -> Result<()> {
    let settings = &open_run.run.settings;
    let starts = starts(open_run, results)?;
    let Some(nbeta) = nbeta(open_run, results) else {
        return if results.overrun.is_some() { Ok(()) } else { results.status(Stage::Smc).require(|_| true) };
    };
    request(open_run, &starts, nbeta).fill(open_run, settings.sgld.steps(), |indices, tick| {
        let chain = |&index: &u64| Chain { index, start: starts[index as usize].clone(), ..Chain::default() };
        let mut chains: Vec<Chain> = indices.iter().map(chain).collect();
        sgld::sample(&*open_run.engine, &open_run.run.problem.prior, nbeta, &settings.sgld, &mut chains, tick);
        Ok(chains)
    })
}

/// Where each chain starts. With fewer solutions than chains, the solutions are used again in turn.
fn starts(open_run: &OpenRun, results: &Results) -> Result<Vec<Vec<f32>>> {
    let settings = &open_run.run.settings;
    let key = Key::new("sgld starts");
    if settings.sgld.start == Start::Prior {
        let draw = |chain| open_run.run.problem.prior.draw(key.with(chain));
        return Ok((0..settings.sgld.chains as u64).map(draw).collect());
    }
    train::require(open_run, results, |_| true)?;
    let finite_solutions = results.finite_solutions();
    let ranked = if settings.sgld.start == Start::Best {
        results.status(Stage::Llc).require(|_| true)?;
        let losses: Vec<f64> = finite_solutions.iter().map(|solution| solution.loss).collect();
        let llcs: Vec<f64> = results.llcs.values().map(|estimate| estimate.llc).collect();
        sgld::best_first(&losses, &llcs)
    } else {
        key.stream().permutation(finite_solutions.len())
    };
    Ok(ranked
        .iter()
        .cycle()
        .take(settings.sgld.chains)
        .map(|&solution| finite_solutions[solution].weights().to_vec())
        .collect())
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
