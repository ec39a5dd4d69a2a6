//! The stored stages, a file each, and the one way in which any of them is computed and read.

mod colder;
mod holdings;
pub mod llc;
mod sgld;
mod smc;
pub mod train;
mod twins;

use super::Study;
use crate::dynamics::Tick;
use crate::engine::EngineKind;
use crate::error::{Result, require};
use crate::parallel;
use crate::store::Run;
use crate::store::chunks::{ChunkDir, Loaded, Stored};
use crate::store::origin::Origin;
use crate::text::name_of;
pub use colder::COLDER;
pub use holdings::{Results, StageStatus};
pub use llc::LLC;
pub use sgld::SGLD;
pub use smc::SMC;
pub use train::TRAIN;
pub use twins::TWINS;

/// In order: a stage may use any before it.
pub const ALL: [&Stage; 6] = [&TRAIN, &LLC, &SGLD, &SMC, &COLDER, &TWINS];

/// In the origin of a stage that is computed from the solutions, [`train::identity`].
pub const SOLUTIONS: &str = "solutions";

/// The one setting of the network that matters only to training.
const START: &str = "network.init_scale";

pub struct Stage {
    /// As in `status`.
    pub name: &'static str,
    /// Under `store/`.
    pub folder: &'static str,
    /// What its numbers count, for messages.
    items: &'static str,
    /// The command that computes it.
    pub command: &'static str,
    /// Raised whenever a change alters the bits of this stage's results. Those of an earlier revision are still read
    /// where they are all that is asked for, and are never added to.
    revision: u32,
    /// Items in one chunk: the most that a kill can lose for each thread.
    chunk: usize,
    /// Whether its items are numbered by seed.
    pub by_seed: bool,
    /// Whether even a strict comparison can do without it.
    pub optional: bool,
    /// How many `f32`s' worth of memory its results take, and the settings that decide it.
    pub size: fn(&Run) -> (f64, &'static str),
    /// Computes and stores what is missing, given the earlier stages.
    pub compute: fn(&Study, &Results) -> Result<()>,
    /// Reads what is there into the holdings, given the earlier stages.
    pub load: fn(&Study, &mut Results) -> Result<()>,
}

/// What the present settings ask of a stage.
pub struct Request {
    origin: Origin,
    /// In rising order.
    ids: Vec<u64>,
    /// Whether results of an earlier revision will do.
    may_be_old: bool,
}

impl Request {
    fn new(origin: Origin, ids: Vec<u64>) -> Self {
        Self { origin, ids, may_be_old: true }
    }

    fn has(&self, id: u64) -> bool {
        self.ids.binary_search(&id).is_ok()
    }
}

impl Stage {
    /// The command's name, without its flags.
    pub fn verb(&self) -> &'static str {
        self.command.split(' ').next().unwrap_or(self.command)
    }

    /// What a stored result records of how it was computed, such as `simd/1`.
    pub fn signature(&self, engine: EngineKind) -> String {
        format!("{}/{}", name_of(engine), self.revision)
    }

    /// The engines differ by rounding, so one stage's results must all come from one. `held` made those so far.
    pub fn admit(&self, held: Option<&str>, engine: EngineKind) -> Result<()> {
        let wanted = self.signature(engine);
        let held = held.unwrap_or(&wanted);
        require!(
            held == wanted,
            "the results of `{}` here come from engine {held}, and cannot be mixed with those of {wanted}; use the same --engine, or a new folder",
            self.name
        );
        Ok(())
    }

    fn dir(&self, run: &Run, origin: &Origin, revision: u32) -> ChunkDir {
        let mut origin = origin.clone();
        origin.extend((revision > 1).then(|| ("revision".to_owned(), revision.to_string())));
        ChunkDir::new(run.path(), self.folder, origin)
    }

    /// The newest revision that has all of the order, or else today's.
    fn revision_for(&self, run: &Run, order: &Request) -> Result<u32> {
        for revision in (1..=self.revision).rev().filter(|_| self.revision > 1 && order.may_be_old) {
            let held = self.dir(run, &order.origin, revision).ids()?.items;
            if order.ids.iter().all(|id| held.contains_key(id)) {
                return Ok(revision);
            }
        }
        Ok(self.revision)
    }

    /// As much of the order as is there.
    fn read<T: Stored>(&self, run: &Run, order: &Request) -> Result<Loaded<T>> {
        self.dir(run, &order.origin, self.revision_for(run, order)?).load(|id| order.has(id))
    }
}

impl Study<'_> {
    /// Records the settings, then computes and stores this shard's part of what the order lacks.
    fn fill<T: Stored>(
        &self,
        stage: &Stage,
        order: &Request,
        ticks_each: u64,
        compute: impl Fn(&[u64], Tick) -> Result<Vec<T>> + Sync,
    ) -> Result<()> {
        let dir = stage.dir(&self.run, &order.origin, stage.revision_for(&self.run, order)?);
        let missing = || -> Result<Vec<u64>> {
            let held = dir.ids()?;
            let ids: Vec<u64> =
                order.ids.iter().copied().filter(|&id| self.work.takes(id) && !held.items.contains_key(&id)).collect();
            stage.admit(held.engine.as_deref().filter(|_| !ids.is_empty()), self.work.engine).map(|()| ids)
        };
        let (mut ids, signature) = (missing()?, stage.signature(self.work.engine));
        self.commit()?;
        for neighbour in self.neighbours {
            // A neighbour's damage is its own affair. Taking more than is wanted would add seeds to this run.
            let fits = |theirs: Loaded<()>| {
                theirs.engine.as_ref() == Some(&signature) && theirs.items.keys().all(|&id| order.has(id))
            };
            if !ids.is_empty() && dir.in_run(neighbour).ids().is_ok_and(fits) {
                dir.adopt(neighbour)?;
                ids = missing()?;
            }
        }
        if ids.is_empty() {
            return Ok(());
        }
        let is_there =
            |revision| stage.dir(&self.run, &order.origin, revision).ids().is_ok_and(|held| !held.items.is_empty());
        if (1..stage.revision).any(is_there) && !is_there(stage.revision) {
            self.work.note(&format!(
                "The {} here are from an earlier revision of the method. The two are never mixed, so all are computed again.",
                stage.items
            ));
        }
        self.work.timed(stage.name, ids.len() as u64 * ticks_each, |tick| {
            let chunks: Vec<&[u64]> = ids.chunks(stage.chunk).collect();
            parallel::try_each(chunks.len(), &|chunk| {
                let ids = chunks[chunk];
                let items: Vec<_> = ids.iter().copied().zip(compute(ids, tick)?).collect();
                dir.put(&items, &signature, self.work.shard.map(|shard| shard.count))
            })
        })
    }
}
