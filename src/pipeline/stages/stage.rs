//! The stored stages, and the one way in which any of them is computed and read.

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::{Result, require};
use moonbayes_core::parallel::{self, Tick};

use crate::pipeline::open_run::OpenRun;
use crate::store::Run;
use crate::store::cache_key::{CacheKey, REVISION, Signature, digest};
use crate::store::chunks::{ChunkDir, Listing, Loaded, Stored};

/// A stored stage. The variants are in the order in which `status` lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Stage {
    Train,
    Llc,
    Sgld,
    Smc,
    /// The posterior's colder rungs, which are computed and read as a part of `Smc`.
    Colder,
    Twins,
}

/// The stages in the order of the work: a stage may use any before it.
pub const ALL: [Stage; 5] = [Stage::Train, Stage::Llc, Stage::Smc, Stage::Sgld, Stage::Twins];

pub struct StageInfo {
    /// The stage's name, as `status` prints it.
    pub name: &'static str,
    /// The stage's folder under `store/`.
    pub folder: &'static str,
    /// What its numbers count, for messages.
    pub items: &'static str,
    /// The command that computes it.
    pub command: &'static str,
    /// Items in one chunk: the most that a kill can lose for each thread. Sixteen networks keep an engine busy.
    chunk: usize,
}

impl Stage {
    pub fn about(self) -> StageInfo {
        let (name, folder, items, command, chunk) = match self {
            Self::Train => ("train", Run::SOLUTIONS, "seeds", "train", 16),
            Self::Llc => ("llc", "llc", "seeds", "llc", 16),
            Self::Sgld => ("sgld", "sgld", "SGLD chains", "sample --sampler sgld", 16),
            Self::Smc => ("smc", "smc", "SMC replicates", "sample --sampler smc", 1),
            Self::Colder => ("colder", "colder", "colder SMC replicates", "sample --sampler smc", 1),
            Self::Twins => ("twins", "twins", "pairs of twins", "twins", 16),
        };
        StageInfo { name, folder, items, command, chunk }
    }

    /// The command's name, without its flags.
    pub fn verb(self) -> &'static str {
        self.about().command.split(' ').next().unwrap_or_default()
    }

    /// Whether its items are numbered by seed.
    pub fn is_by_seed(self) -> bool {
        matches!(self, Self::Train | Self::Llc | Self::Twins)
    }

    /// Whether a GPU may have work in it.
    pub fn uses_hmc(self) -> bool {
        matches!(self, Self::Llc | Self::Smc)
    }

    /// Whether even a strict comparison can do without it.
    pub fn is_optional(self) -> bool {
        self == Self::Twins
    }

    /// The engines differ by rounding, so one stage's results must all come from one. `stored` is the signature of the
    /// existing results.
    pub fn require_same_engine(self, stored: Option<Signature>, engine: EngineKind) -> Result<()> {
        let Some(stored) = stored else { return Ok(()) };
        require!(
            stored.engine == engine,
            "the results of `{}` here come from engine {}, and cannot be mixed with those of {}; use the same --engine, or a new folder",
            self.about().name,
            String::from(stored),
            String::from(Signature { engine, ..stored })
        );
        Ok(())
    }

    /// `ids` are in rising order.
    pub(super) fn request(self, revision: u32, cache_key: CacheKey, ids: Vec<u64>) -> Request {
        Request {
            stage: self,
            label: self.about().name,
            cache_key,
            ids,
            revision,
            older: (1..revision).collect(),
            engine: None,
            chunk: self.about().chunk,
        }
    }
}

/// What the present settings ask of a stage.
#[derive(Clone)]
pub struct Request {
    stage: Stage,
    /// The label of the progress bar.
    pub(super) label: &'static str,
    pub(super) cache_key: CacheKey,
    pub(super) ids: Vec<u64>,
    /// Raised whenever a change alters the bits of the stage's results. Those of an `older` one
    /// are still read where they are all that is asked for, and are never added to.
    pub revision: u32,
    pub(super) older: Vec<u32>,
    /// The engine that computes the items, if it is not the one that the command uses on the CPU.
    pub(super) engine: Option<EngineKind>,
    /// The number of items in one chunk.
    pub(super) chunk: usize,
}

impl Request {
    pub(super) fn has(&self, id: u64) -> bool {
        self.ids.binary_search(&id).is_ok()
    }

    fn dir_at(&self, run: &Run, revision: u32) -> ChunkDir {
        let mut cache_key = self.cache_key.clone();
        if revision > 1 {
            cache_key.insert(REVISION.to_owned(), revision.to_string());
        }
        ChunkDir::new(run.path(), self.stage.about().folder, cache_key)
    }

    /// The folder of the newest revision that has all the items, or else of the current revision.
    pub fn dir(&self, run: &Run) -> Result<ChunkDir> {
        if self.older.is_empty() {
            return Ok(self.dir_at(run, self.revision));
        }
        for &revision in self.older.iter().chain([&self.revision]).rev() {
            if self.is_whole(run, revision)? {
                return Ok(self.dir_at(run, revision));
            }
        }
        Ok(self.dir_at(run, self.revision))
    }

    pub(super) fn is_whole(&self, run: &Run, revision: u32) -> Result<bool> {
        self.dir_at(run, revision).ids().map(|stored| self.ids.iter().all(|id| stored.items.contains_key(id)))
    }

    pub(super) fn listing(&self, run: &Run) -> Result<Listing> {
        self.dir(run)?.listing(self.ids.last().copied().unwrap_or(0))
    }

    fn signature(&self, open_run: &OpenRun) -> Signature {
        Signature { engine: self.engine.unwrap_or(open_run.context.engine.on_cpu()), revision: self.revision }
    }

    /// Reads those of the requested items that are stored.
    pub(super) fn read<T: Stored>(&self, run: &Run) -> Result<Loaded<T>> {
        self.dir(run)?.load(|id| self.has(id))
    }

    /// Records the settings, and takes what is lacking from any neighbour that has it. Returns this shard's part of the rest.
    pub(super) fn adopt(&self, open_run: &OpenRun) -> Result<Vec<u64>> {
        let context = open_run.context;
        let dir = self.dir(&open_run.run)?;
        let signature = self.signature(open_run);
        let missing = || -> Result<Vec<u64>> {
            let stored = dir.ids()?;
            let ids: Vec<u64> =
                self.ids.iter().copied().filter(|&id| context.takes(id) && !stored.items.contains_key(&id)).collect();
            if !ids.is_empty() {
                self.stage.require_same_engine(stored.signature, signature.engine)?;
            }
            Ok(ids)
        };
        let mut ids = missing()?;
        open_run.commit()?;
        for neighbour in open_run.neighbours {
            // A neighbour with damaged chunks is skipped. Taking more than is wanted would add seeds to this run.
            let is_wanted = |&id: &u64| self.has(id) || !self.stage.is_by_seed();
            let fits = |theirs: Loaded<()>| theirs.signature == Some(signature) && theirs.items.keys().all(is_wanted);
            if !ids.is_empty() && dir.in_run(neighbour).ids().is_ok_and(fits) {
                dir.adopt(neighbour)?;
                ids = missing()?;
            }
        }
        Ok(ids)
    }

    /// Records the settings, then computes and stores this shard's part of what is lacking. A chunk that gives no items
    /// stays lacking.
    pub(super) fn fill<T: Stored>(
        &self,
        open_run: &OpenRun,
        ticks_each: u64,
        compute: impl Fn(&[u64], Tick) -> Result<Vec<T>> + Sync,
    ) -> Result<()> {
        self.fill_in_passes(open_run, ticks_each, |ids, _, tick| {
            Ok(compute(ids, tick)?.into_iter().map(Some).collect())
        })
    }

    /// Like [`Self::fill`], but `compute` may defer an item to the next pass. Deferred items are gathered into new
    /// chunks.
    pub(super) fn fill_in_passes<T: Stored>(
        &self,
        open_run: &OpenRun,
        ticks_each: u64,
        compute: impl Fn(&[u64], usize, Tick) -> Result<Vec<Option<T>>> + Sync,
    ) -> Result<()> {
        self.fill_with(open_run, ticks_each, |mut ids, tick, put| {
            for pass in 0.. {
                let chunks = ids.chunks(self.chunk).collect::<Vec<_>>();
                let deferred = std::sync::Mutex::new(Vec::new());
                parallel::try_each(chunks.len(), &|chunk| {
                    let mut items = Vec::new();
                    for (&id, item) in chunks[chunk].iter().zip(compute(chunks[chunk], pass, tick)?) {
                        match item {
                            Some(item) => items.push((id, item)),
                            None => deferred.lock().expect("pushing does not panic").push(id),
                        }
                    }
                    put(&items)
                })?;
                ids = deferred.into_inner().unwrap_or_default();
                ids.sort_unstable();
                if ids.is_empty() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Like [`Self::fill`], but `compute` is given all that is lacking at once, and each item has a chunk of its own.
    pub(super) fn fill_together<T: Stored>(
        &self,
        open_run: &OpenRun,
        ticks_each: u64,
        compute: impl FnOnce(&[u64], Tick) -> Result<Vec<Option<T>>>,
    ) -> Result<()> {
        self.fill_with(open_run, ticks_each, |ids, tick, put| {
            let items = ids.iter().zip(compute(&ids, tick)?);
            items.filter_map(|(&id, item)| Some([(id, item?)])).try_for_each(|chunk| put(&chunk))
        })
    }

    /// Gives `work` the items that are lacking, if any are, and the function that stores a chunk.
    fn fill_with<T: Stored>(
        &self,
        open_run: &OpenRun,
        ticks_each: u64,
        work: impl FnOnce(Vec<u64>, Tick, &(dyn Fn(&[(u64, T)]) -> Result<()> + Sync)) -> Result<()>,
    ) -> Result<()> {
        let key = format!("{} {}", self.stage.about().folder, digest(&self.cache_key));
        open_run.in_turn(&key, || self.fill_alone(open_run, ticks_each, work))
    }

    fn fill_alone<T: Stored>(
        &self,
        open_run: &OpenRun,
        ticks_each: u64,
        work: impl FnOnce(Vec<u64>, Tick, &(dyn Fn(&[(u64, T)]) -> Result<()> + Sync)) -> Result<()>,
    ) -> Result<()> {
        let run = &open_run.run;
        let context = open_run.context;
        let dir = self.dir(run)?;
        let ids = self.adopt(open_run)?;
        if ids.is_empty() {
            return Ok(());
        }
        let is_there = |revision| self.dir_at(run, revision).ids().is_ok_and(|stored| !stored.items.is_empty());
        if (1..self.revision).any(is_there) && !is_there(self.revision) {
            context.note(&format!(
                "The {} here are from an earlier revision of the method. The two are never mixed, so all are computed again.",
                self.stage.about().items
            ));
        }
        let put = |items: &[(u64, T)]| dir.put(items, self.signature(open_run), context.shard.map(|shard| shard.count));
        // The sampler's moves change their length as it goes, and another round may follow.
        let is_rough = self.stage == Stage::Smc;
        context.timed_as(self.label, ids.len() as u64 * ticks_each, is_rough, |tick| work(ids, tick, &put))
    }
}
