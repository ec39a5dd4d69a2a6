//! Networks coming in from PyTorch.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::stages::{TRAIN, train};
use super::{Study, Work};
use crate::dynamics::sgd::Trajectory;
use crate::engine::LANES;
use crate::error::{Result, require};
use crate::input::state_dict::{self, Networks};
use crate::limits;
use crate::measure::solution::{Provenance, Solution};
use crate::parallel;
use crate::settings::Change;
use crate::store::chunks::ChunkDir;
use crate::store::folder::{Folder, Purpose};

const HIDDEN: &str = "network.hidden";

/// A network's weights, and its seed if its file gives one.
type Arrival = (Option<u64>, Vec<f32>);

impl<'a> Study<'a> {
    /// Adds the files' networks to the run's solutions, passing over those that it has. Returns how many were new.
    pub fn import(
        path: &Path,
        files: &[PathBuf],
        layers: &[String],
        changes: &[Change],
        work: Work<'a>,
    ) -> Result<(Self, usize)> {
        let prepare = || {
            let first = Self::open(path, changes, work)?;
            let (train, mut arrivals) = (&first.run.data.train, Vec::new());
            let given = changes.iter().any(|change| change.key == HIDDEN && change.is_typed());
            let mut widths = given.then(|| first.run.settings.network.hidden.clone());
            for file in files {
                let Networks { hidden, members, order, left_out } =
                    state_dict::read(file, train.names.len(), train.classes, layers)?;
                work.note(&format!("Layers: {}.", order.join(" → ")));
                if !left_out.is_empty() {
                    work.note(&format!("Left out: {}.", left_out.join(", ")));
                }
                let expected = widths.get_or_insert_with(|| hidden.clone());
                require!(
                    hidden == *expected,
                    "{} has the hidden widths {hidden:?}, where {} {expected:?}",
                    file.display(),
                    if given { "--hidden gives" } else { "the first file has" }
                );
                arrivals.extend(members);
            }
            let widths = Change::new(HIDDEN, &format!("{:?}", widths.unwrap_or_default()));
            let mut study = Self::open(path, &[changes, &[widths]].concat(), work)?;
            study.number(&arrivals).map(|fresh| (study, fresh))
        };
        // What is wrong is refused before a new folder is made. The numbers are given with no other import at work.
        let is_new = || !Purpose::Run.is_that_of(path);
        if let Some(Err(refusal)) = is_new().then(prepare).filter(|_| is_new()) {
            return Err(refusal);
        }
        let folder = Folder::open(path, Purpose::Run)?;
        let lock = folder.lock()?;
        let (study, fresh) = prepare()?;
        study.commit_under(&lock)?;
        let score = |scorer: &crate::measure::solution::Scorer| {
            let scored = parallel::flat_map(fresh.chunks(LANES), |block| scorer.score(block.to_vec()));
            scored.into_iter().map(|solution| (solution.seed(), solution)).collect::<Vec<_>>()
        };
        // One chunk, so that an import happens whole or not at all.
        if !fresh.is_empty() {
            train::dir(&study.run).put(&train::scoring(&study, score), &TRAIN.signature(work.engine), None)?;
        }
        Ok((study, fresh.len()))
    }

    /// Gives each network that is new a seed, and makes the run one of imported networks with those seeds.
    fn number(&mut self, arrivals: &[Arrival]) -> Result<Vec<Trajectory>> {
        let run = &mut self.run;
        require!(
            run.is_imported() || ChunkDir::all(run.path(), TRAIN.folder)?.is_empty(),
            "{} holds solutions that were trained here; import into a new folder",
            run.path().display()
        );
        let mut seeds: BTreeSet<u64> = run.settings.sgd.seeds.iter().copied().filter(|_| run.is_imported()).collect();
        run.contents.provenance = Provenance::Imported;
        let held = train::dir(run).load::<Solution>(|_| true)?;
        TRAIN.admit(held.engine.as_deref(), self.work.engine)?;
        let bits = bytemuck::cast_slice::<f32, u32>;
        let arriving: HashSet<_> = arrivals.iter().map(|(_, weights)| bits(weights)).collect();
        let mut known: HashSet<_> = held.items.values().map(|solution| bits(solution.weights())).collect();
        // Importing a network that was trimmed away brings it back.
        seeds.extend(held.items.values().filter(|one| arriving.contains(bits(one.weights()))).map(Solution::seed));
        // The numbers of networks that have gone are used first, so that importing them again makes the run whole.
        let mut gone: BTreeSet<u64> = seeds.iter().copied().filter(|seed| !held.items.contains_key(seed)).collect();
        let mut next = seeds.iter().chain(held.items.keys()).max().map_or(0, |last| last + 1);
        let mut fresh = BTreeMap::new();
        for (seed, weights) in arrivals.iter().filter(|(_, weights)| known.insert(bits(weights))) {
            let is_free = |seed: &u64| {
                !held.items.contains_key(seed) && !fresh.contains_key(seed) && (gone.is_empty() || gone.contains(seed))
            };
            let seed = seed.filter(is_free).or(gone.first().copied()).unwrap_or(next);
            require!(seed < limits::SEED_NUMBER, "no seed numbers are left below {}", limits::SEED_NUMBER);
            gone.remove(&seed);
            seeds.insert(seed);
            next = next.max(seed + 1);
            fresh.insert(seed, Trajectory { seed, weights: weights.clone(), ..Trajectory::default() });
        }
        limits::within("the number of imported networks", seeds.len(), 1..=limits::SEEDS)?;
        run.settings.sgd.seeds = seeds.into_iter().collect();
        self.check_size(&[&TRAIN])?;
        Ok(fresh.into_values().collect())
    }
}
