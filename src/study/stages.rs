//! The four heavy stages: training, the LLC and the two posteriors.

use std::collections::BTreeMap;

use super::holdings::Stage;
use super::{Study, Task};
use crate::dynamics::sgd::{self, Trajectory};
use crate::dynamics::sgld::{self, Chain, Start};
use crate::dynamics::smc::{self, Smc};
use crate::engine::LANES;
use crate::error::Result;
use crate::measure::llc::{self, LlcEstimate, LlcSettings};
use crate::measure::solution::{Scorer, Solution};
use crate::random::Key;
use crate::run::store::Shelf;
use crate::stats::ranks;

impl Study<'_> {
    /// Trains the seeds that are missing, carrying on any that were trained for fewer epochs.
    pub fn train(&self) -> Result<Stage<Solution>> {
        if self.run.imported {
            self.run.save()?;
            return self.solutions();
        }
        let (network, settings, shelf) = (&self.run.network, &self.run.settings.sgd, self.run.solutions_shelf());
        let held = shelf.ids()?.items;
        let mut earlier = BTreeMap::new();
        for shorter in self.run.shorter_shelves()? {
            if settings.seeds.iter().any(|seed| !held.contains_key(seed)) {
                let stock = shorter.load()?;
                stock.admit::<Solution>(&self.work.engine.signature())?;
                for (seed, solution) in stock.items {
                    earlier.entry(seed).or_insert(solution.trajectory);
                }
            }
        }
        let test_engine = self.run.data.test.as_ref().map(|test| self.work.engine.build(network, test));
        let scorer = Scorer {
            network,
            data: &self.run.data.train,
            engine: &*self.engine,
            test_engine: test_engine.as_deref().map(|engine| engine as _),
            steps: Some(settings.recorded_steps(self.engine.points())),
        };
        let task = Task { label: "train", chunk: LANES, ticks_each: settings.epochs as u64 };
        self.fill(&shelf, &settings.seeds, task, |seeds, tick| {
            let start =
                |seed: &u64| earlier.get(seed).cloned().unwrap_or_else(|| Trajectory::start(network, settings, *seed));
            let mut block: Vec<Trajectory> = seeds.iter().map(start).collect();
            for alike in block.chunk_by_mut(|a, b| a.epochs == b.epochs) {
                tick((alike.len() * alike[0].epochs) as u64);
                sgd::train(&*self.engine, network, settings, alike, tick);
            }
            Ok(scorer.score(block))
        })?;
        drop(earlier);
        self.solutions()
    }

    pub fn llc(&self, solutions: &Stage<Solution>) -> Result<()> {
        self.require_solutions(solutions, |seed| self.work.takes(seed))?;
        self.estimate_llcs("llc", solutions, &solutions.sound_seeds(), &self.run.settings.llc).map(drop)
    }

    pub(super) fn llc_shelf(&self, solutions: &Stage<Solution>, settings: &LlcSettings) -> Shelf<LlcEstimate> {
        let identity =
            self.run.solutions_identity(solutions.engine.as_deref().unwrap_or_default(), solutions.items.values());
        self.run.llc_shelf(&identity, settings)
    }

    /// Makes sure that these seeds, given in order, have an LLC under `settings`.
    pub(super) fn estimate_llcs(
        &self,
        label: &'static str,
        solutions: &Stage<Solution>,
        seeds: &[u64],
        settings: &LlcSettings,
    ) -> Result<Shelf<LlcEstimate>> {
        let shelf = self.llc_shelf(solutions, settings);
        self.fill(&shelf, seeds, Task { label, chunk: LANES, ticks_each: settings.chains as u64 }, |seeds, tick| {
            let centres: Vec<_> = seeds.iter().map(|seed| (*seed, solutions.items[seed].weights())).collect();
            Ok(llc::estimate(&*self.engine, settings, &centres, tick))
        })?;
        Ok(shelf)
    }

    pub fn sgld(&self, solutions: &Stage<Solution>) -> Result<()> {
        let settings = &self.run.settings;
        if settings.sgld.start == Start::Best && self.work.shard.is_none() {
            self.llc(solutions)?;
        }
        let starts = self.sgld_starts(solutions, &self.llcs(solutions)?)?;
        let chains: Vec<u64> = (0..starts.len() as u64).collect();
        let task = Task { label: "sgld", chunk: LANES, ticks_each: settings.sgld.steps() };
        self.fill(&self.run.sgld_shelf(&starts), &chains, task, |indices, tick| {
            let chain = |&index: &u64| Chain { index, start: starts[index as usize].clone(), ..Chain::default() };
            let mut chains: Vec<Chain> = indices.iter().map(chain).collect();
            sgld::sample(&*self.engine, settings.prior, &settings.sgld, &mut chains, tick);
            Ok(chains)
        })
    }

    /// Where each chain starts. With fewer solutions than chains, the solutions are used again in turn.
    pub(super) fn sgld_starts(&self, solutions: &Stage<Solution>, llcs: &Stage<LlcEstimate>) -> Result<Vec<Vec<f32>>> {
        let (settings, key) = (&self.run.settings, Key::new("sgld starts"));
        if settings.sgld.start == Start::Prior {
            let draw = |chain| settings.prior.draw(self.run.network.dim(), key.with(chain));
            return Ok((0..settings.sgld.chains as u64).map(draw).collect());
        }
        self.require_solutions(solutions, |_| true)?;
        let sound = solutions.sound();
        let mut order = key.stream().permutation(sound.len());
        if settings.sgld.start == Start::Best {
            llcs.require(|_| true)?;
            let ranked = |value: &dyn Fn(&Solution) -> f64| {
                ranks(&sound.iter().map(|solution| value(solution)).collect::<Vec<_>>())
            };
            // An LLC that is not known ranks last.
            let (by_loss, by_llc) = (
                ranked(&|solution| solution.loss),
                ranked(&|solution| llcs.items[&solution.seed()].llc.min(f64::INFINITY)),
            );
            order.sort_by(|&a, &b| (by_loss[a] + by_llc[a]).total_cmp(&(by_loss[b] + by_llc[b])).then(a.cmp(&b)));
        }
        Ok(order
            .iter()
            .cycle()
            .take(settings.sgld.chains)
            .map(|&solution| sound[solution].weights().to_vec())
            .collect())
    }

    pub fn smc(&self) -> Result<()> {
        let settings = &self.run.settings;
        let smc = Smc::new(&*self.engine, settings.prior, settings.smc.particles);
        let replicates: Vec<u64> = (0..settings.smc.replicates as u64).collect();
        let task = Task { label: "smc", chunk: 1, ticks_each: smc::TICKS };
        self.fill(&self.run.smc_shelf(), &replicates, task, |index, tick| Ok(vec![smc.run(index[0], tick)?]))
    }
}
