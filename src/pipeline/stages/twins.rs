//! Some seeds trained again from the same start.

use moonbayes_paper::dynamics::twins::{self, TwinPair};

use super::results::Results;
use super::stage::{Request, Stage};
use super::steps::Steps;
use crate::store::Run;
use crate::store::cache_key::SOLUTIONS;
use crate::store::chunks::Values::{self, Singles};
use crate::store::chunks::{Record, Stored};

pub(super) const STEPS: Steps = Steps {
    size: |run| {
        let sgd = &run.settings.sgd;
        let dim = run.problem.network.dim();
        (
            run.settings.twins.seeds.min(sgd.seeds.len()) as f64 * (2 * sgd.path_epochs().len() * dim) as f64,
            "twins.seeds or network.hidden",
        )
    },
    // The few noiseless twins that need a shorter step are put off, so that they share blocks.
    compute: |open_run, results| {
        let sgd = open_run.run.sgd();
        request(&open_run.run, results).fill_in_passes(open_run, 1, |seeds, pass, tick| {
            let pairs = twins::train(&*open_run.engine, &open_run.run.problem.network, &sgd, seeds, pass);
            tick(pairs.iter().flatten().count() as u64);
            Ok(pairs)
        })
    },
    load: |open_run, results| {
        results.take(open_run, Stage::Twins, Some(request(&open_run.run, results))).map(|items| results.twins = items)
    },
};

/// Imported networks have no start to go back to.
fn request(run: &Run, results: &Results) -> Request {
    let ids = run.settings.sgd.seeds.iter().copied().take(if run.is_imported() { 0 } else { run.settings.twins.seeds });
    // Revision 1 gives every seed a noiseless twin, and is otherwise the same.
    let revision = if twins::noiseless_stride(run.problem.n()) > 1 { 2 } else { 1 };
    Stage::Twins.request(
        revision,
        [(SOLUTIONS.to_owned(), results.status(Stage::Train).key.clone())].into(),
        ids.collect(),
    )
}

impl Stored for TwinPair {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        vec![("reshuffled", Singles((&self.reshuffled).into())), ("noiseless", Singles((&self.noiseless).into()))]
    }

    fn from_record(record: &Record) -> Option<Self> {
        Some(Self { reshuffled: record.get("reshuffled")?, noiseless: record.get("noiseless")? })
    }
}
