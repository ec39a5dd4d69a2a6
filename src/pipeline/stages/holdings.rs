//! What a run holds for its present settings, and what it lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::{LLC, Request, SGLD, SMC, Stage, TRAIN, TWINS};
use crate::dynamics::sgld::Chain;
use crate::dynamics::smc::{Particles, Replicate};
use crate::dynamics::twins::Pair;
use crate::error::{Result, input};
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::Solution;
use crate::pipeline::Study;
use crate::questions::{Experiment, Reference};
use crate::seeds::Seeds;
use crate::store::chunks::{Loaded, Stored};

#[derive(Default)]
pub struct Results {
    pub solutions: BTreeMap<u64, Solution>,
    pub llcs: BTreeMap<u64, LlcEstimate>,
    pub chains: BTreeMap<u64, Chain>,
    pub replicates: BTreeMap<u64, Replicate>,
    /// Each nβ past the posterior's, with every replicate's particles there; empty unless all are there.
    pub colder: Vec<(f64, Vec<Particles>)>,
    pub twins: BTreeMap<u64, Pair>,
    /// One for each stage that has been read, in order.
    pub tallies: Vec<StageStatus>,
}

/// How far one stage has got.
pub struct StageStatus {
    pub stage: &'static Stage,
    pub present: usize,
    pub engine: Option<String>,
    /// `None` while the stage's inputs are not there, so that nothing can be asked of it.
    missing: Option<Seeds>,
    shards: Option<u64>,
    /// The command that would compute what is missing; imported networks have none.
    pub command: Option<String>,
}

impl Results {
    /// Reads a stage's items, and keeps the tally of them.
    pub(super) fn take<T: Stored>(
        &mut self,
        study: &Study,
        stage: &'static Stage,
        order: Option<Request>,
    ) -> Result<BTreeMap<u64, T>> {
        let nothing = Ok(Loaded { items: BTreeMap::new(), engine: None, shards: None });
        let Loaded { items, engine, shards } = order.as_ref().map_or(nothing, |order| stage.read(&study.run, order))?;
        let missing = order.map(|order| order.ids.into_iter().filter(|id| !items.contains_key(id)).collect());
        let mut advisor = study.advisor(self);
        advisor.candle |= engine.as_deref().is_some_and(is_candle);
        let gone = stage.name == TRAIN.name && study.run.is_imported();
        let command = (!gone).then(|| advisor.at(study.run.path()).command(stage.command));
        self.tallies.retain(|tally| tally.stage.name != stage.name);
        self.tallies.push(StageStatus { stage, present: items.len(), engine, missing, shards, command });
        Ok(items)
    }

    pub fn tally(&self, stage: &Stage) -> &StageStatus {
        self.tallies.iter().find(|tally| tally.stage.name == stage.name).expect("stages are read in order")
    }

    /// Whether any stage came from the `candle` engine.
    pub fn on_candle(&self) -> bool {
        self.tallies.iter().any(|tally| tally.engine.as_deref().is_some_and(is_candle))
    }

    /// The solutions that did not diverge.
    pub fn sound(&self) -> Vec<&Solution> {
        self.solutions.values().filter(|solution| !solution.diverged()).collect()
    }

    pub fn sound_seeds(&self) -> Vec<u64> {
        self.sound().iter().map(|solution| solution.seed()).collect()
    }

    /// A stage's items in order if none is missing, and otherwise none.
    fn whole<'h, T>(&self, stage: &Stage, items: &'h BTreeMap<u64, T>) -> Vec<&'h T> {
        items.values().filter(|_| self.tally(stage).is_done()).collect()
    }

    pub fn experiment<'h>(&'h self, study: &'h Study) -> Experiment<'h> {
        let (run, solutions) = (&study.run, self.sound());
        Experiment {
            settings: &run.settings,
            network: &run.network,
            data: &run.data,
            engine: &*study.engine,
            provenance: run.contents.provenance,
            diverged: self.solutions.len() - solutions.len(),
            solutions,
            llcs: self.whole(&LLC, &self.llcs),
            chains: self.whole(&SGLD, &self.chains),
            twins: self.twins.keys().copied().zip(self.whole(&TWINS, &self.twins)).collect(),
            reference: Reference::of(self.whole(&SMC, &self.replicates), &self.colder, run.data.train.len()),
        }
    }
}

fn is_candle(signature: &str) -> bool {
    signature.starts_with("candle")
}

impl StageStatus {
    pub fn in_words(&self) -> String {
        format!("{} {}", self.present, self.stage.items)
    }

    pub fn is_done(&self) -> bool {
        self.missing.as_ref().is_some_and(|missing| missing.is_empty())
    }

    /// Fails, naming the items and their shards, if any that is `needed` is missing.
    pub fn require(&self, needed: impl Fn(u64) -> bool) -> Result<()> {
        let (verb, items) = (self.stage.verb(), self.stage.items);
        let command = self.command.as_deref().unwrap_or_default();
        let Some(missing) = &self.missing else {
            return Err(input!("`{verb}` has not run: there are no {items}. Run `{command}`"));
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
                input!("`{verb}` has not finished: {} {items} are lacking ({which}). Run `{command}`", missing.len())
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
        let needed = if self.stage.optional { strict && self.shards.is_some() } else { strict || self.present > 0 };
        if needed { self.require(|_| true) } else { Ok(()) }
    }
}
