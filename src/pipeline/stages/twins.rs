//! Some seeds trained again from the same start.

use super::{Request, SOLUTIONS, Stage, train};
use crate::dynamics::twins::{self, Pair};
use crate::engine::LANES;
use crate::store::chunks::Values::Singles;
use crate::store::chunks::{Record, Stored, Values};
use crate::store::{Run, origin};

pub const TWINS: Stage = Stage {
    name: "twins",
    folder: "twins",
    items: "pairs of twins",
    command: "twins",
    revision: 1,
    // Large enough that the few noiseless twins which need a shorter step share a block.
    chunk: 8 * LANES,
    by_seed: true,
    optional: true,
    size: |run| {
        let each = 2 * run.settings.sgd.path_epochs().len() * run.network.dim();
        (
            run.settings.twins.seeds.min(run.settings.sgd.seeds.len()) as f64 * each as f64,
            "twins.seeds or network.hidden",
        )
    },
    compute: |study, _| {
        let Run { network, settings, .. } = &study.run;
        study.fill(&TWINS, &order(&study.run), 2 * settings.sgd.epochs as u64, |seeds, tick| {
            Ok(twins::train(&*study.engine, network, &settings.sgd, seeds, tick))
        })
    },
    load: |study, held| {
        held.twins = held.take(study, &TWINS, Some(order(&study.run)))?;
        Ok(())
    },
};

/// Imported networks have no start to go back to.
fn order(run: &Run) -> Request {
    let ids = run.settings.sgd.seeds.iter().copied().take(if run.is_imported() { 0 } else { run.settings.twins.seeds });
    Request::new([(SOLUTIONS.to_owned(), origin::key(&train::dir(run).origin))].into(), ids.collect())
}

impl Stored for Pair {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        vec![("reshuffled", Singles(&self.reshuffled)), ("noiseless", Singles(&self.noiseless))]
    }

    fn from_record(record: &Record) -> Option<Self> {
        Some(Self { reshuffled: record.get("reshuffled")?, noiseless: record.get("noiseless")? })
    }
}
