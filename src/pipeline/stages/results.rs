//! What a run holds for its present settings, and what it lacks.

use std::collections::{BTreeMap, BTreeSet};

use moonbayes_core::advice::Advice;
use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::{Result, input};
use moonbayes_core::posterior::Posterior;
use moonbayes_core::sample::draws::{Dependence, Draws};
use moonbayes_paper::analysis::{Experiment, StudySettings};
use moonbayes_paper::dynamics::sgld::Chain;
use moonbayes_paper::dynamics::twins::TwinPair;
use moonbayes_paper::measure::llc::{LlcEstimate, LlcPlan};
use moonbayes_paper::measure::solution::Solution;
use moonbayes_paper::seeds::Seeds;

use super::stage::{Request, Stage};
use crate::pipeline::open_run::OpenRun;
use crate::report::advice::Advisor;
use crate::settings::Settings;
use crate::store::cache_key::{self, CacheKey, Signature};
use crate::store::chunks::{ChunkDir, Listing, Loaded, Stored};
use crate::store::{Contents, legacy};
use crate::summary::overview::{Overview, SmcOverview};

#[derive(Default)]
pub struct Results {
    pub solutions: BTreeMap<u64, Solution>,
    pub llcs: BTreeMap<u64, LlcEstimate>,
    pub chains: BTreeMap<u64, Chain>,
    /// The plan of the LLCs, if there are any.
    pub llc_plan: Option<LlcPlan>,
    /// The posterior, whether or not it can be trusted.
    pub(super) sampled: Option<Posterior>,
    /// In its place, if its checks have not been computed: its nβ.
    pub(super) unchecked_nbeta: Option<f64>,
    /// If no posterior fits the budget: the least that one would take.
    pub overrun: Option<f64>,
    pub twins: BTreeMap<u64, TwinPair>,
    /// One for each stage that has been read, in order.
    pub statuses: Vec<StageStatus>,
    /// A listing of every chunk folder, taken just before the folder was read.
    pub listings: Vec<Listing>,
}

/// How far one stage has got.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct StageStatus {
    pub stage: Stage,
    pub present: usize,
    pub signature: Option<Signature>,
    /// The digest of the cache key of what was read.
    pub key: String,
    /// Whether what was read comes from an earlier revision.
    pub is_old: bool,
    /// `None` while the stage's inputs are not there, so that nothing can be asked of it.
    missing: Option<Vec<u64>>,
    shards: Option<u64>,
    /// The command that would compute what is missing; imported networks have none.
    #[serde(skip)]
    pub command: Option<Advice>,
}

impl Results {
    /// Reads a stage's items, and keeps the count of them.
    pub(super) fn take<T: Stored>(
        &mut self,
        open_run: &OpenRun,
        stage: Stage,
        request: Option<Request>,
    ) -> Result<BTreeMap<u64, T>> {
        self.take_by(open_run, stage, request, |dir, request| dir.load(|id| request.has(id)))
    }

    /// Keeps the count of items that have been read elsewhere.
    pub(super) fn count(&mut self, open_run: &OpenRun, stage: Stage, request: Request) -> Result<()> {
        let list = |dir: &ChunkDir, request: &Request| {
            let mut listed = dir.ids()?;
            listed.items.retain(|&id, _| request.has(id));
            Ok(listed)
        };
        self.take_by(open_run, stage, Some(request), list).map(drop)
    }

    fn take_by<T>(
        &mut self,
        open_run: &OpenRun,
        stage: Stage,
        request: Option<Request>,
        load: impl FnOnce(&ChunkDir, &Request) -> Result<Loaded<T>>,
    ) -> Result<BTreeMap<u64, T>> {
        let mut loaded = Loaded { items: BTreeMap::new(), signature: None, shards: None };
        let mut key = String::new();
        let mut missing = None;
        let revision = request.as_ref().map(|request| request.revision);
        if let Some(request) = request {
            let dir = request.dir(&open_run.run)?;
            self.listings.push(request.listing(&open_run.run)?);
            loaded = load(&dir, &request)?;
            key = cache_key::digest(&dir.cache_key);
            missing = Some(request.ids.into_iter().filter(|id| !loaded.items.contains_key(id)).collect());
        }
        let Loaded { items, signature, shards } = loaded;
        let is_old = signature.is_some_and(|stored| Some(stored.revision) < revision);
        self.set_status(
            open_run,
            StageStatus { stage, present: items.len(), signature, is_old, key, missing, shards, command: None },
        );
        Ok(items)
    }

    /// Records a stage's status, and fills in the command that would complete it.
    pub fn set_status(&mut self, open_run: &OpenRun, status: StageStatus) {
        let mut advisor = self.advisor(open_run);
        advisor.engine = status.special_engine().or(advisor.engine);
        let gone = status.stage == Stage::Train && open_run.run.is_imported();
        let command = (!gone).then(|| advisor.command(status.stage.about().command));
        self.statuses.retain(|other| other.stage != status.stage);
        self.statuses.push(StageStatus { command, ..status });
        self.statuses.sort_by_key(|status| status.stage);
    }

    pub fn status(&self, stage: Stage) -> &StageStatus {
        self.statuses.iter().find(|status| status.stage == stage).expect("stages are read in order")
    }

    /// Whether there are solutions, and this stage lacks work that no shard may still be doing.
    pub fn is_left_to_compute(&self, stage: Stage) -> bool {
        let status = self.status(stage);
        !self.finite_solutions().is_empty() && !status.is_done() && (status.shards.is_none() || status.present == 0)
    }

    pub fn advisor(&self, open_run: &OpenRun) -> Advisor {
        let mut advisor = open_run.advisor();
        advisor.engine = advisor.engine.or(self.statuses.iter().find_map(StageStatus::special_engine));
        advisor.solutions = self.finite_solutions().len();
        advisor
    }

    /// The posterior once its checks are known, even if it fails them.
    pub fn checked_posterior(&self) -> Option<&Posterior> {
        self.sampled.as_ref()
    }

    /// The posterior, if it can be trusted. Whatever would rest on another is withheld.
    pub fn posterior(&self) -> Option<&Posterior> {
        self.checked_posterior().filter(|posterior| posterior.is_trusted())
    }

    /// The entries that identify the posterior in the cache key of anything computed from it.
    pub fn posterior_cache_key(&self) -> CacheKey {
        self.sampled.iter().map(|posterior| ("posterior".to_owned(), posterior.sampled().fingerprint())).collect()
    }

    /// The solutions that did not diverge.
    pub fn finite_solutions(&self) -> Vec<&Solution> {
        self.solutions.values().filter(|solution| !solution.diverged()).collect()
    }

    /// Changes with any solution's weights.
    pub fn fingerprint(&self) -> String {
        cache_key::fingerprint_vectors(self.solutions.values().map(Solution::weights))
    }

    pub fn finite_seeds(&self) -> Vec<u64> {
        self.finite_solutions().iter().map(|solution| solution.seed()).collect()
    }

    /// A stage's items in order if none is missing, and otherwise none.
    fn whole<'h, T>(&self, stage: Stage, items: &'h BTreeMap<u64, T>) -> Vec<&'h T> {
        if self.status(stage).is_done() { items.values().collect() } else { Vec::new() }
    }

    pub fn experiment<'h>(&'h self, open_run: &'h OpenRun) -> Experiment<'h> {
        let run = &open_run.run;
        let solutions = self.finite_solutions();
        let all = self.whole(Stage::Sgld, &self.chains);
        let imported = &run.contents.chains;
        let singly = Draws::from_groups(
            Dependence::Independent,
            solutions.iter().map(|one| (one.weights(), std::slice::from_ref(&one.loss))),
        );
        let chain = |one: &&Solution| imported.partition_point(|chain| chain.1 <= one.seed());
        let chains: Vec<&Chain> = all.iter().copied().filter(|chain| !chain.diverged()).collect();
        let Settings { sgd, twins, cluster, tempering, .. } = &run.settings;
        Experiment {
            settings: StudySettings { sgd, twins: *twins, cluster: *cluster, tempering: *tempering },
            problem: &run.problem,
            engine: &*open_run.engine,
            sgd: if imported.is_empty() { singly } else { singly.in_chains(solutions.iter().map(chain)) },
            sgld: Draws::from_groups(
                Dependence::Chains,
                chains.iter().map(|chain| (&chain.draws[..], &chain.losses[..])),
            ),
            diverged_chains: all.len() - chains.len(),
            provenance: run.contents.provenance,
            diverged: self.solutions.len() - solutions.len(),
            solutions,
            llcs: self.whole(Stage::Llc, &self.llcs),
            chains,
            twins: self.twins.keys().copied().zip(self.whole(Stage::Twins, &self.twins)).collect(),
            posterior: self.posterior(),
            checks: self.checked_posterior().map(Posterior::checks),
            reference: self.posterior().map(Posterior::reference),
        }
    }

    pub fn overview(&self, open_run: &OpenRun, experiment: &Experiment) -> Overview {
        let run = &open_run.run;
        let Contents { keeps_row_order, merged_logits, .. } = &run.contents;
        let is_other_model = run.is_imported()
            && legacy::changed_networks(
                *keeps_row_order,
                merged_logits,
                &run.problem.network,
                &experiment.sgd.networks,
            );
        let engine = self.status(Stage::Train).signature.map(String::from);
        Overview {
            smc: self.checked_posterior().map(SmcOverview::from_posterior),
            overrun: self.overrun,
            has_guessed_noise: run.has_guessed_noise,
            is_other_model,
            ..Overview::from_experiment(experiment, self.llc_plan.as_ref(), engine)
        }
    }
}

impl StageStatus {
    /// The engine that made its results, unless that is the default one.
    fn special_engine(&self) -> Option<EngineKind> {
        self.signature.map(|signature| signature.engine).filter(|&engine| engine != EngineKind::default())
    }

    pub fn in_words(&self) -> String {
        format!("{} {}", self.present, self.stage.about().items)
    }

    pub fn is_done(&self) -> bool {
        self.missing.as_ref().is_some_and(|missing| missing.is_empty())
    }

    /// Fails, naming the items and their shards, if any that is `needed` is missing.
    pub fn require(&self, needed: impl Fn(u64) -> bool) -> Result<()> {
        let verb = self.stage.verb();
        let items = self.stage.about().items;
        let command = self.command.clone().unwrap_or_default();
        let Some(missing) = &self.missing else {
            return Err(input!(advice: [command]; "`{verb}` has not run: there are no {items}. Run `{command}`"));
        };
        let missing: Seeds = missing.iter().copied().filter(|&id| needed(id)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let brief = |list: String| {
            if list.len() > 60 { format!("{}, …", &list[..list[..60].rfind(',').unwrap_or(60)]) } else { list }
        };
        let which = match self.shards {
            Some(count) => {
                let shards = missing.iter().map(|id| id % count).collect::<BTreeSet<_>>();
                let shards = shards.iter().map(|index| format!("{index}/{count}")).collect::<Vec<_>>();
                format!("shard {} is missing", brief(shards.join(", ")))
            }
            None => brief(missing.to_string()),
        };
        Err(match self.command {
            Some(_) => {
                input!(advice: [command]; "`{verb}` has not finished: {} {items} are lacking ({which}). Run `{command}`", missing.len())
            }
            None => input!(
                "{} imported networks are gone from the store ({which}), and cannot be computed. Import their files again",
                missing.len()
            ),
        })
    }

    /// A stage may be left out of a comparison, unless `strict`, but never half done. An optional one is
    /// simply left out, unless the comparison is `strict` and one of its shards has failed.
    pub fn check(&self, strict: bool) -> Result<()> {
        let needed =
            if self.stage.is_optional() { strict && self.shards.is_some() } else { strict || self.present > 0 };
        if needed { self.require(|_| true) } else { Ok(()) }
    }
}
