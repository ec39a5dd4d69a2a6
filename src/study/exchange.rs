//! Networks going out of a run, and coming in from PyTorch or from other runs.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::json;

use super::{Study, Work};
use crate::dynamics::sgd::Trajectory;
use crate::dynamics::sgld::Chain;
use crate::dynamics::smc::{self, Replicate};
use crate::engine::LANES;
use crate::error::{Result, input, require};
use crate::limits;
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::{Scorer, Solution};
use crate::run::store::{Shelf, Stored};
use crate::run::{Run, weights};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Exported {
    /// The solutions that did not diverge, in seed order
    Sgd,
    /// The draws of the chains that did not diverge, chain after chain
    Sgld,
    /// The posterior's particles, replicate after replicate
    Smc,
}

impl<'a> Study<'a> {
    /// Returns how many networks were written.
    pub fn export(&self, file: &Path, what: Exported) -> Result<usize> {
        require!(
            file.extension().is_some_and(|kind| kind == "safetensors"),
            "{} must end in .safetensors",
            file.display()
        );
        let (held, network) = (self.holdings(self.solutions()?)?, &self.run.network);
        let (networks, metadata): (Vec<&[f32]>, _) = match what {
            Exported::Sgd => {
                self.require_solutions(&held.solutions, |_| true)?;
                (
                    held.solutions.sound().into_iter().map(Solution::weights).collect(),
                    ("seeds", json!(held.solutions.sound_seeds())),
                )
            }
            Exported::Sgld => {
                held.chains.require(|_| true)?;
                let sound: Vec<&Chain> = held.chains.items.values().filter(|chain| !chain.diverged()).collect();
                require!(!sound.is_empty(), "every SGLD chain diverged; lower sgld.step");
                let indices: Vec<u64> = sound.iter().map(|chain| chain.index).collect();
                (sound.iter().flat_map(|chain| chain.draws.chunks(network.dim())).collect(), ("chains", json!(indices)))
            }
            Exported::Smc => {
                held.replicates.require(|_| true)?;
                let (rungs, replicates) = (smc::ladder(self.engine.points()).len(), &held.replicates.items);
                (
                    replicates.values().flat_map(|replicate| replicate.rung(rungs - 1, rungs).0).collect(),
                    ("chains", json!(replicates.keys().collect::<Vec<_>>())),
                )
            }
        };
        weights::write(file, network, &networks, metadata)?;
        Ok(networks.len())
    }

    /// Adds the files' networks to the run's solutions, passing over those that it has. Returns how many were new.
    pub fn import(&mut self, files: &[PathBuf]) -> Result<usize> {
        let trained = !self.run.imported && !Shelf::<Solution>::all(self.run.folder.path())?.is_empty();
        require!(
            !trained,
            "{} holds solutions that were trained here; import into a new folder",
            self.run.folder.path().display()
        );
        self.run.imported = true;
        let (shelf, signature) = (self.run.solutions_shelf(), self.work.engine.signature());
        let stock = shelf.load()?;
        stock.admit::<Solution>(&signature)?;
        let bits = |weights: &[f32]| bytemuck::cast_slice::<f32, u32>(weights).to_vec();
        let mut known: HashSet<_> = stock.items.values().map(|solution| bits(solution.weights())).collect();
        let mut seeds: std::collections::BTreeSet<u64> = stock.items.into_keys().collect();
        let mut fresh = BTreeMap::new();
        for file in files {
            for (seed, weights) in
                weights::read(file, &self.run.network)?.into_iter().filter(|(_, weights)| known.insert(bits(weights)))
            {
                let seed = seed
                    .filter(|seed| !seeds.contains(seed))
                    .unwrap_or_else(|| seeds.last().map_or(0, |last| last + 1));
                require!(
                    seed < limits::SEED_NUMBER,
                    "{}: no seed numbers are left below {}",
                    file.display(),
                    limits::SEED_NUMBER
                );
                seeds.insert(seed);
                fresh.insert(seed, Trajectory { seed, weights, ..Trajectory::default() });
            }
            limits::within("the number of imported networks", seeds.len(), 1..=limits::SEEDS)?;
        }
        self.run.settings.sgd.seeds = seeds.into_iter().collect();
        self.run.save()?;

        let Run { network, data, .. } = &self.run;
        let test_engine = data.test.as_ref().map(|test| self.work.engine.build(network, test));
        let scorer = Scorer {
            network,
            data: &data.train,
            engine: &*self.engine,
            test_engine: test_engine.as_deref().map(|engine| engine as _),
            steps: None,
        };
        let fresh: Vec<Trajectory> = fresh.into_values().collect();
        let scored: Vec<_> = fresh
            .par_chunks(LANES)
            .flat_map_iter(|block| scorer.score(block.to_vec()))
            .map(|solution| (solution.seed(), solution))
            .collect();
        // One chunk, so that an import happens whole or not at all.
        if !scored.is_empty() {
            shelf.put(&scored, &signature, None)?;
        }
        Ok(scored.len())
    }

    /// Brings the other runs' work into the run at `path`, which if new takes the first one's settings.
    /// Everything is checked before anything is copied.
    pub fn merge(path: &Path, others: &[PathBuf], work: Work<'a>) -> Result<Self> {
        let others: Vec<Study> =
            others.iter().map(|other| Study::open_existing(other, &[], work)).collect::<Result<_>>()?;
        let mut study = if Run::exists(path) {
            Study::open(path, &[], work)?
        } else {
            Study::on(others[0].run.moved_to(path)?, work)
        };
        let (shelf, mut engine) = (study.run.solutions_shelf(), None);
        for run in [&study.run].into_iter().chain(others.iter().map(|other| &other.run)) {
            let name = run.folder.path().display();
            require!(
                !run.imported,
                "{name} holds imported networks; export them and import the files together instead"
            );
            if let Some(difference) = study.run.difference_from(run) {
                return Err(input!(
                    "{name} was trained with {difference}; only runs that differ in their seeds alone can be merged"
                ));
            }
            if let Some(theirs) = run.solutions_shelf().ids()?.engine {
                let first = engine.get_or_insert_with(|| theirs.clone());
                require!(
                    *first == theirs,
                    "{name} was trained with engine {theirs}, and cannot be mixed with solutions from {first}"
                );
            }
        }
        let seeds = others
            .iter()
            .fold(study.run.settings.sgd.seeds.clone(), |seeds, other| seeds.union(&other.run.settings.sgd.seeds));
        study.run.settings.sgd.seeds = seeds;
        study.run.check_size()?;
        study.run.save()?;
        for other in others.iter().map(|other| other.run.folder.path()) {
            shelf.adopt(other)?;
            adopt_stage::<LlcEstimate>(path, other)?;
            adopt_stage::<Chain>(path, other)?;
            adopt_stage::<Replicate>(path, other)?;
        }
        Study::open(path, &[], work)
    }
}

/// Later stages come along too, unless that would mix engines; then they are simply computed again.
fn adopt_stage<T: Stored>(run: &Path, other: &Path) -> Result<()> {
    for theirs in Shelf::<T>::all(other)? {
        let own = theirs.in_run(run);
        if own.ids()?.admit::<T>(&theirs.ids()?.engine.unwrap_or_default()).is_ok() {
            own.adopt(other)?;
        }
    }
    Ok(())
}
