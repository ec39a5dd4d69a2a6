//! The ladder past the posterior. Each rung is stored by itself and made from the one before, so that going further
//! later gives the same bits as asking at once.

use std::collections::BTreeMap;

use super::{Request, Results, SMC, Stage, smc as reference};
use crate::dynamics::smc::{self, Particles};
use crate::error::Result;
use crate::pipeline::Study;
use crate::store::Run;
use crate::store::chunks::Values::{Doubles, Singles};
use crate::store::chunks::{Record, Stored, Values};

pub const COLDER: Stage = Stage {
    name: "colder",
    folder: "colder",
    items: "colder SMC replicates",
    chunk: 1,
    size: |run| {
        let draws = run.settings.smc.particles * run.settings.smc.replicates * rungs(run).len();
        (draws as f64 * (run.network.dim() + 2) as f64, "smc.coldest, smc.particles, smc.replicates or network.hidden")
    },
    compute,
    load: |study, held| {
        held.colder.clear();
        for nbeta in rungs(&study.run) {
            let order = held.tally(&SMC).is_done().then(|| order(&study.run, held, nbeta));
            let clouds = held.take(study, &COLDER, order)?;
            if !held.tally(&COLDER).is_done() {
                held.colder.clear();
                break;
            }
            held.colder.push((nbeta, clouds.into_values().collect()));
        }
        Ok(())
    },
    ..SMC
};

pub fn rungs(run: &Run) -> Vec<f64> {
    run.settings.smc.coldest.map_or_else(Vec::new, |coldest| smc::colder(run.data.train.len(), coldest))
}

fn order(run: &Run, held: &Results, nbeta: f64) -> Request {
    let mut order = reference::order(run);
    let made_by = held.tally(&SMC).engine.clone().unwrap_or_default();
    order.origin.extend([("nbeta".to_owned(), format!("{nbeta:?}")), ("replicates".to_owned(), made_by)]);
    order
}

fn compute(study: &Study, held: &Results) -> Result<()> {
    let (smc, n) = (reference::sampler(study), study.run.data.train.len());
    let posterior = |(&index, replicate): (&u64, &smc::Replicate)| (index, replicate.posterior(n));
    let mut before: (f64, BTreeMap<u64, Particles>) = (n as f64, held.replicates.iter().map(posterior).collect());
    for nbeta in rungs(&study.run) {
        let order = order(&study.run, held, nbeta);
        study.fill(&COLDER, &order, 1, |index, tick| {
            let cloud = smc.cool(index[0], &before.1[&index[0]], [before.0, nbeta]);
            tick(1);
            Ok(vec![cloud?])
        })?;
        before = (nbeta, COLDER.read(&study.run, &order)?.items);
    }
    Ok(())
}

impl Stored for Particles {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        vec![("particles", Singles(&self.particles)), ("losses", Doubles((&self.losses).into()))]
    }

    fn from_record(record: &Record) -> Option<Self> {
        Some(Self { particles: record.get("particles")?, losses: record.get("losses")? })
    }
}
