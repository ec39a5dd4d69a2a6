//! A run's folder as the sampler's store. Each round is stored by itself, and so is each colder rung.

use std::cell::RefCell;

use moonbayes_core::checks::Checks;
use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::Result;
use moonbayes_core::posterior::{Make, Shortfall, Store};
use moonbayes_core::sampler::{self, FinishedRound, Kind, Particles, Replicate, Round, Slot};

use super::checkpoint::Cached;
use super::stage::{Request, Stage};
use crate::pipeline::open_run::OpenRun;
use crate::store::cache_key::{self, CacheKey, Signature};
use crate::store::chunks::{ChunkDir, Listing, Stored};
use crate::store::legacy;
use crate::store::solutions::START;
use crate::text::number;

const REVISION: u32 = 5;
/// The entries, in the cache key of any round but the first, for the round and for its number of replicates.
const ROUND: &str = "round";
const REPLICATES: &str = "smc.replicates";

/// What a command may add to the store.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    /// Checks, and no draws.
    Check,
    /// Its part of the first round. Only a command that sees every replicate can tell what more is needed.
    Shard,
    Compute,
}

pub(super) struct FolderStore<'a> {
    open_run: &'a OpenRun<'a>,
    access: Access,
    pub first: Round,
    /// The first round's request. Its revision is that of the draws in use.
    base: Request,
    /// The cache keys of all the rounds that the run had when it was opened, under any settings.
    stored: Vec<CacheKey>,
    /// The engine that made the first round makes the others too, and checks them.
    pub engine: EngineKind,
    /// The request of the round that gave the draws, or of the backward pass if they lack one.
    pub for_draws: RefCell<Request>,
    /// The request of each colder rung that was asked for, with its nβ.
    pub for_rungs: RefCell<Vec<(f64, Request)>>,
    /// Of each round that was read.
    pub listings: RefCell<Vec<Listing>>,
}

impl<'a> FolderStore<'a> {
    /// Draws of an earlier revision are used if they are whole, today's are not, and the store `may_be_old`.
    pub fn open(open_run: &'a OpenRun<'a>, access: Access, first: Round, may_be_old: bool) -> Result<Self> {
        let run = &open_run.run;
        let left_out = [REPLICATES, "smc.coldest", "smc.tolerance", "smc.budget", START];
        let cache_key = run.cache_key(&["smc.", "prior.", "likelihood."], &left_out);
        let mut base = Stage::Smc.request(REVISION, cache_key, (0..run.settings.smc.replicates as u64).collect());
        if !may_be_old {
            base.older.clear();
        }
        let stored = base.dir(run)?.ids()?;
        let is_whole = base.ids.iter().all(|id| stored.items.contains_key(id));
        let signature = stored.signature.filter(|_| is_whole);
        let engine = signature.map_or(open_run.context.engine, |signature| signature.engine);
        // Thousands of particles and a GPU's budget would take a CPU days.
        let lacks_gpu = engine == EngineKind::Gpu && open_run.context.engine != EngineKind::Gpu;
        let access = if lacks_gpu && access != Access::Read { Access::Check } else { access };
        let for_draws = RefCell::new(base.clone());
        base.revision = signature.map_or(REVISION, |signature| signature.revision);
        base.older.clear();
        base.engine = Some(engine);
        Ok(Self {
            open_run,
            access,
            first,
            base,
            stored: ChunkDir::cache_keys(run.path(), Stage::Smc.about().folder)?,
            engine,
            for_draws,
            for_rungs: RefCell::default(),
            listings: RefCell::default(),
        })
    }

    pub fn may_sample(&self) -> bool {
        matches!(self.access, Access::Shard | Access::Compute)
    }

    pub fn is_old(&self) -> bool {
        self.base.revision < REVISION
    }

    /// The store of a later batch of replicates, which have numbers of their own.
    pub fn for_batch(mut self, number: u64) -> Self {
        let count = self.base.ids.len() as u64;
        self.base.ids.iter_mut().for_each(|id| *id += number * count);
        self.base.label = "smc masses";
        self
    }

    fn request(&self, round: &Round) -> Request {
        let mut request = self.base.clone();
        if self.is_old() && round.kind.gives_draws() {
            request.cache_key.extend(legacy::entry_for_round(round, request.ids.len()));
        } else if *round != self.first {
            request.revision = REVISION;
            request.cache_key.insert(ROUND.to_owned(), serde_json::json!(round).to_string());
            request.cache_key.insert(REPLICATES.to_owned(), request.ids.len().to_string());
        }
        request
    }

    /// The round that a folder of chunks may hold. It does so only if the round's request names that folder.
    fn round_in(&self, cache_key: &CacheKey) -> Option<Round> {
        match cache_key.get(ROUND) {
            Some(round) => {
                serde_json::from_str(round).ok().filter(|round: &Round| !self.is_old() || !round.kind.gives_draws())
            }
            None if self.is_old() => legacy::later_round(cache_key, self.open_run.run.settings.smc.draws),
            None => None,
        }
    }

    /// Every item of the request, after making those that are lacking if there is a way to `make` them.
    fn obtain<T: Stored>(&self, request: &Request, make: Option<Make<T>>) -> Result<Option<Vec<T>>> {
        let open_run = self.open_run;
        let run = &open_run.run;
        if let Some(make) = make {
            request.fill_together(open_run, sampler::TICKS, |ids, tick| {
                let mut stored = request.read::<T>(run)?.items;
                stored.retain(|&id, _| open_run.context.takes(id));
                let checkpoints = Vec::from_iter(ids.iter().map(|&id| Cached::new(open_run, request, id)));
                let slots: Vec<Slot> = ids.iter().zip(&checkpoints).map(|(&id, cached)| (id, cached as _)).collect();
                make(&slots, &Vec::from_iter(stored.into_values()), tick)
            })?;
        }
        self.listings.borrow_mut().push(request.listing(run)?);
        let items = request.read::<T>(run)?.items;
        if make.is_some() {
            Cached::clear(open_run, request, items.keys().copied())?;
        }
        Ok((items.len() == request.ids.len()).then(|| items.into_values().collect()))
    }
}

impl Store for FolderStore<'_> {
    fn latest(&self, wanted: &dyn Fn(&Round) -> bool) -> Result<Option<FinishedRound>> {
        let run = &self.open_run.run;
        let first =
            if self.is_old() { legacy::first_round(run.settings.smc, self.base.revision) } else { self.first.clone() };
        let mut rounds: Vec<Round> =
            self.stored.iter().filter_map(|key| self.round_in(key)).chain([first]).filter(wanted).collect();
        rounds.sort_by(|a, b| b.spent.total_cmp(&a.spent).then(b.effort.total_cmp(&a.effort)));
        for round in rounds {
            let request = self.request(&round);
            if request.is_whole(run, request.revision)?
                && let Some(replicates) = self.obtain(&request, None)?
            {
                if round.kind.gives_draws() && round.spent > 0.0 {
                    self.for_draws.replace(request);
                }
                return Ok(Some(FinishedRound { round, replicates }));
            }
        }
        Ok(None)
    }

    fn replicates(
        &self,
        round: &Round,
        why: Option<Shortfall>,
        make: Make<Replicate>,
    ) -> Result<Option<Vec<Replicate>>> {
        // Nothing follows the draws of an earlier revision but work on their evidence.
        if self.is_old() && round.kind.gives_draws() && why.is_some() {
            return Ok(None);
        }
        let request = self.request(round);
        let may_make = match self.access {
            Access::Read | Access::Check => false,
            Access::Shard => *round == self.first,
            Access::Compute => request.revision == REVISION,
        };
        if round.kind == Kind::BackwardPass {
            self.for_draws.replace(request.clone());
        }
        if may_make && let Some(why) = why {
            self.open_run.context.note(&reason_for_more(why));
        }
        self.obtain(&request, may_make.then_some(make))
    }

    fn rung(
        &self,
        round: &Round,
        nbeta: f64,
        make: Option<Make<(Particles, f64)>>,
    ) -> Result<Option<Vec<(Particles, f64)>>> {
        let from = self.request(round);
        let mut request = Stage::Colder.request(from.revision, from.cache_key, from.ids);
        request.older.clear();
        request.engine = from.engine;
        // With a learned noise, which rung comes before this one depends on the replicates that are cooled together.
        if request.ids[0] > 0 {
            request.cache_key.insert("batch".to_owned(), format!("{:?}", request.ids));
        }
        let signature = Signature { engine: self.engine, revision: request.revision };
        request
            .cache_key
            .extend([("nbeta".to_owned(), format!("{nbeta:?}")), ("replicates".to_owned(), signature.into())]);
        let made = self.obtain(&request, make.filter(|_| self.access == Access::Compute));
        self.for_rungs.borrow_mut().push((nbeta, request));
        made
    }

    /// They run MCMC, so they are cached, and a sweep's cells share them.
    fn checks(&self, part: &str, fingerprint: &str, make: &dyn Fn() -> Checks) -> Option<Checks> {
        let open_run = self.open_run;
        let mut cache_key = self.base.cache_key.clone();
        cache_key.insert("checked".to_owned(), fingerprint.to_owned());
        let cache = open_run.run.folder.cache(part, &cache_key);
        match self.access {
            Access::Read | Access::Shard => cache.read(),
            Access::Check | Access::Compute => {
                Some(open_run.cached(cache, || open_run.context.timed("smc check", 1, |_| make())))
            }
        }
    }

    fn overrun(&self, round: &Round, forecast: Option<f64>) -> Option<f64> {
        let run = &self.open_run.run;
        let mut cache_key = self.request(round).cache_key;
        cache_key.extend(cache_key::pick(&run.settings, &["smc.budget", REPLICATES], &[]));
        let cache = run.folder.cache("overrun", &cache_key);
        forecast.inspect(|forecast| cache.write(forecast)).or_else(|| cache.read())
    }
}

fn reason_for_more(why: Shortfall) -> String {
    match why {
        Shortfall::Unmixed { rhat, effective_draws } => format!(
            "The chains have not yet passed their checks (R-hat {rhat:.2}, {effective_draws:.0} effective draws), so they are continued."
        ),
        Shortfall::SeparateModes => "The chains are in separate modes, so SMC weighs those.".to_owned(),
        Shortfall::FailedCheck => "The posterior failed a check, so it is sampled again with more work.".to_owned(),
        Shortfall::FewEffectiveDraws => {
            "The posterior's draws are worth too few independent ones, so it is sampled again with more work."
                .to_owned()
        }
        Shortfall::NoLadder => {
            "The draws have passed their checks. SMC now samples the tempered posteriors.".to_owned()
        }
        Shortfall::WideEvidence(half_width) => format!(
            "The draws have passed their checks. The log evidence is known only to within {} nats, so it gets more work.",
            number(half_width)
        ),
    }
}
