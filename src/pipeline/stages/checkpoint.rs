//! SMC's work under way, kept among the run's caches so that an interruption loses only seconds.

use std::cell::Cell;
use std::time::{Duration, Instant};

use moonbayes_core::error::Result;
use moonbayes_core::sampler::Checkpoint;

use super::stage::Request;
use crate::pipeline::open_run::OpenRun;
use crate::store::Cache;
use crate::store::cache_key::digest;

/// It is written this often, unless the writing would then take over a twentieth of the time.
const EVERY: Duration = Duration::from_secs(5);

pub(super) struct Cached<'a> {
    cache: Cache<'a>,
    due: Cell<Instant>,
}

fn name(request: &Request, index: u64) -> String {
    format!("{}-underway-{}-{index}", request.label, digest(&request.cache_key))
}

impl<'a> Cached<'a> {
    /// For one replicate.
    pub fn new(open_run: &'a OpenRun, request: &Request, index: u64) -> Self {
        let mut cache_key = request.cache_key.clone();
        cache_key.insert("underway".to_owned(), format!("{:?}", (index, request.engine, request.revision)));
        Self {
            cache: open_run.run.folder.cache(&name(request, index), &cache_key),
            due: Cell::new(Instant::now() + EVERY),
        }
    }

    /// Once these replicates are in the store.
    pub fn clear(open_run: &OpenRun, request: &Request, mut ids: impl Iterator<Item = u64>) -> Result<()> {
        ids.try_for_each(|id| open_run.run.folder.forget(&name(request, id)))
    }
}

impl Checkpoint for Cached<'_> {
    fn resume(&self) -> Option<Vec<u8>> {
        self.cache.read_bytes()
    }

    fn offer(&self, underway: &dyn Fn() -> Vec<u8>, must: bool) {
        let began = Instant::now();
        if must || began >= self.due.get() {
            self.cache.write_bytes(&underway());
            self.due.set(Instant::now() + EVERY.max(20 * began.elapsed()));
        }
    }
}
