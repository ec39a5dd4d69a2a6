//! What a run holds for its present settings, and what it lacks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Outcome, Study};
use crate::analysis::summary::Summary;
use crate::analysis::{Comparison, Evidence};
use crate::dynamics::sgld::Chain;
use crate::dynamics::smc::Replicate;
use crate::error::{Result, input, require};
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::Solution;
use crate::run::sheets;
use crate::run::store::{Origin, Shelf, Stored};
use crate::seeds::Seeds;

/// One stage's results, and which of those wanted are missing.
pub struct Stage<T> {
    pub items: BTreeMap<u64, T>,
    pub engine: Option<String>,
    missing: Vec<u64>,
    shards: Option<u64>,
}

impl<T: Stored> Stage<T> {
    /// A stage whose inputs are not there yet has no shelf.
    fn load(shelf: Option<Shelf<T>>, wanted: impl IntoIterator<Item = u64>) -> Result<Self> {
        let mut stage = Self { items: BTreeMap::new(), engine: None, missing: Vec::new(), shards: None };
        let mut stock = shelf.map(|shelf| shelf.load()).transpose()?;
        for id in wanted {
            match stock.as_mut().and_then(|stock| stock.items.remove(&id)) {
                Some(item) => drop(stage.items.insert(id, item)),
                None => stage.missing.push(id),
            }
        }
        (stage.engine, stage.shards) = stock.map_or((None, None), |stock| (stock.engine, stock.shards));
        Ok(stage)
    }

    /// Fails, naming the items and their shards, if any that is `needed` is missing.
    pub fn require(&self, needed: impl Fn(u64) -> bool) -> Result<()> {
        let missing: Seeds = self.missing.iter().copied().filter(|&id| needed(id)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let brief = |list: String| {
            if list.len() > 60 { format!("{}, …", &list[..list[..60].rfind(',').unwrap_or(60)]) } else { list }
        };
        let which = match self.shards {
            Some(count) => {
                let shards = missing.iter().map(|id| id % count).collect::<BTreeSet<_>>();
                format!(
                    "shard {} is missing",
                    brief(shards.iter().map(|index| format!("{index}/{count}")).collect::<Vec<_>>().join(", "))
                )
            }
            None => brief(missing.to_string()),
        };
        Err(input!(
            "`{0}` has not finished: {1} {2} are lacking ({which}). Run `moonbayes {0}` or `moonbayes study` on this folder",
            T::COMMAND,
            missing.len(),
            T::ITEMS
        ))
    }

    /// The items in order if none is missing, and otherwise none.
    fn whole(&self) -> Vec<&T> {
        self.items.values().filter(|_| self.missing.is_empty()).collect()
    }

    /// A stage may be left out of a comparison, unless `strict`, but never half done.
    fn check(&self, strict: bool) -> Result<()> {
        self.require(|_| strict || !self.items.is_empty())
    }

    fn status(&self, run: &std::path::Path) -> Result<Status> {
        let state = match (self.items.len(), self.missing.len()) {
            (0, _) if Shelf::<T>::all(run)?.is_empty() => "missing",
            (0, _) => "stale",
            (_, 0) => "done",
            _ => "partial",
        };
        let detail = match self.check(false) {
            Err(lack) => lack.to_string(),
            Ok(()) if state == "done" => format!("{} {}", self.items.len(), T::ITEMS),
            Ok(()) => Status::advice(state, T::COMMAND),
        };
        Ok(Status { stage: T::STAGE.replace("sgd", "train"), state, detail })
    }
}

impl Stage<Solution> {
    /// Those that did not diverge.
    pub fn sound(&self) -> Vec<&Solution> {
        self.items.values().filter(|solution| !solution.diverged()).collect()
    }

    pub fn sound_seeds(&self) -> Vec<u64> {
        self.sound().iter().map(|solution| solution.seed()).collect()
    }
}

#[derive(Serialize)]
pub struct Status {
    pub stage: String,
    /// `done`, `partial`, `stale` or `missing`.
    pub state: &'static str,
    pub detail: String,
}

impl Status {
    fn advice(state: &str, command: &str) -> String {
        let why = if state == "stale" { "made under other settings or seeds; " } else { "" };
        format!("{why}run `moonbayes {command}`")
    }
}

pub(super) struct Holdings {
    pub solutions: Stage<Solution>,
    pub llcs: Stage<LlcEstimate>,
    pub chains: Stage<Chain>,
    pub replicates: Stage<Replicate>,
}

impl Holdings {
    pub fn check(&self, strict: bool) -> Result<()> {
        self.llcs.check(strict)?;
        self.chains.check(strict)?;
        self.replicates.check(strict)
    }
}

impl Study<'_> {
    pub fn solutions(&self) -> Result<Stage<Solution>> {
        Stage::load(Some(self.run.solutions_shelf()), self.run.settings.sgd.seeds.iter().copied())
    }

    pub(super) fn llcs(&self, solutions: &Stage<Solution>) -> Result<Stage<LlcEstimate>> {
        Stage::load(Some(self.llc_shelf(solutions, &self.run.settings.llc)), solutions.sound_seeds())
    }

    /// Fails if a `needed` seed is not trained, or if the run is trained and has no solutions.
    pub fn require_solutions(&self, solutions: &Stage<Solution>, needed: impl Fn(u64) -> bool) -> Result<()> {
        solutions.require(needed)?;
        let lr = self.run.settings.sgd.lr;
        require!(
            !(solutions.missing.is_empty() && solutions.sound().is_empty()),
            "all {} seeds diverged at sgd.lr = {lr:?}; try a lower rate, such as --lr {:.0e}",
            solutions.items.len(),
            (lr / 10.0).min(0.1)
        );
        Ok(())
    }

    pub(super) fn holdings(&self, solutions: Stage<Solution>) -> Result<Holdings> {
        let (settings, llcs) = (&self.run.settings, self.llcs(&solutions)?);
        let sgld_shelf = self.sgld_starts(&solutions, &llcs).ok().map(|starts| self.run.sgld_shelf(&starts));
        let chains = Stage::load(sgld_shelf, 0..settings.sgld.chains as u64)?;
        let replicates = Stage::load(Some(self.run.smc_shelf()), 0..settings.smc.replicates as u64)?;
        Ok(Holdings { solutions, llcs, chains, replicates })
    }

    pub(super) fn evidence<'h>(&'h self, held: &'h Holdings) -> Evidence<'h> {
        Evidence {
            settings: &self.run.settings,
            network: &self.run.network,
            data: &self.run.data.train,
            engine: &*self.engine,
            solutions: held.solutions.sound(),
            diverged: held.solutions.items.len() - held.solutions.sound().len(),
            llcs: held.llcs.whole(),
            chains: held.chains.whole(),
            replicates: held.replicates.whole(),
        }
    }

    pub(super) fn comparison_origin(&self, held: &Holdings) -> Origin {
        fn describe<T>(stage: &Stage<T>) -> String {
            format!("{} from {}", stage.items.len(), stage.engine.as_deref().unwrap_or("nothing"))
        }
        let identity = self.run.solutions_identity("", held.solutions.items.values());
        self.run.comparison_origin(
            [
                identity,
                describe(&held.solutions),
                describe(&held.llcs),
                describe(&held.chains),
                describe(&held.replicates),
            ]
            .join(", "),
        )
    }

    /// Rebuilds solutions.csv and summary.json from the store, leaving out whatever is out of date.
    pub fn publish(&self, solutions: Stage<Solution>) -> Result<Outcome> {
        let held = self.holdings(solutions)?;
        let comparison = self.run.comparison(&self.comparison_origin(&held));
        if comparison.is_none() && self.run.has_a_comparison() {
            self.work.note("The figures, tables and report are out of date; `moonbayes study` renews them.");
        }
        self.write_sheets(&held, comparison)
    }

    pub(super) fn write_sheets(&self, held: &Holdings, comparison: Option<Comparison>) -> Result<Outcome> {
        let labels = comparison.as_ref().map_or(&[][..], |comparison| &comparison.details.labels);
        let summary = Summary::of(&self.evidence(held), held.solutions.engine.clone(), comparison.as_ref());
        self.run.save_sheets(
            &sheets::solutions(held.solutions.items.values(), &held.llcs.items, labels),
            &summary.to_json(comparison.as_ref()),
        )?;
        Ok(Outcome { summary, comparison })
    }

    /// Each stage's state. Writes nothing.
    pub fn status(&self) -> Result<Vec<Status>> {
        let (held, run) = (self.holdings(self.solutions()?)?, self.run.folder.path());
        let (state, detail) = match self.run.comparison(&self.comparison_origin(&held)) {
            Some(comparison) => {
                ("done", format!("verdict: {}", crate::text::name_of(comparison.findings.audit.verdict.outcome)))
            }
            None => {
                let state = if self.run.has_a_comparison() { "stale" } else { "missing" };
                (state, Status::advice(state, "compare"))
            }
        };
        let compare = Status { stage: "compare".to_owned(), state, detail };
        Ok(vec![
            held.solutions.status(run)?,
            held.llcs.status(run)?,
            held.chains.status(run)?,
            held.replicates.status(run)?,
            compare,
        ])
    }
}
