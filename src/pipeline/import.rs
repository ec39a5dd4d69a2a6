//! Networks coming in from PyTorch.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::open::{self, open};
use super::stages::{self, Stage, train};
use super::study::Study;
use super::work::Work;
use crate::dynamics::sgd::Trajectory;
use crate::engine::LANES;
use crate::error::{Result, require};
use crate::input::state_dict::{self, Networks};
use crate::limits;
use crate::measure::solution::{Provenance, Solution};
use crate::parallel;
use crate::settings::Change;
use crate::store::Run;
use crate::store::chunks::ChunkDir;
use crate::store::folder::{Folder, Purpose};
use crate::store::origin::{self, Signature};

const HIDDEN: &str = "network.hidden";

/// A network's weights, and its seed if its file gives one.
type Arrival = (Option<u64>, Vec<f32>);

/// Adds the files' networks to the run's solutions, passing over those that it has. Returns how many were new.
pub fn import<'a>(
    path: &Path,
    files: &[PathBuf],
    layers: &[String],
    changes: &[Change],
    work: Work<'a>,
) -> Result<(Study<'a>, usize)> {
    let prepare = || {
        let first = open(path, changes, work)?;
        let (mut arrivals, mut notes) = (Vec::new(), Vec::new());
        let given = changes.iter().any(|change| change.key == HIDDEN && change.is_typed());
        let mut widths = given.then(|| first.run.settings.network.hidden.clone());
        for file in files {
            let Networks { hidden, members, order, left_out } = read(file, &first, layers)?;
            let found = [("Layers", order.join(" → ")), ("Left out", left_out.join(", "))];
            for note in
                found.iter().filter(|(_, names)| !names.is_empty()).map(|(what, names)| format!("{what}: {names}."))
            {
                notes.extend((!notes.contains(&note)).then_some(note));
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
        let mut study = open(path, &[changes, &[widths]].concat(), work)?;
        number(&mut study, &arrivals).map(|fresh| (study, fresh, notes))
    };
    // What is wrong is refused before a new folder is made. The numbers are given with no other import at work.
    let is_new = || !Purpose::Run.is_that_of(path);
    if let Some(Err(refusal)) = is_new().then(prepare).filter(|_| is_new()) {
        return Err(refusal);
    }
    let folder = Folder::open(path, Purpose::Run)?;
    let lock = folder.lock()?;
    let (study, fresh, notes) = prepare()?;
    study.commit_under(&lock)?;
    notes.iter().for_each(|note| work.note(note));
    // A number that is given again must not inherit the work done for the network that had it.
    let dir = train::request(&study.run).dir(&study.run)?;
    train::forget(&study.run, &dir, |seed| fresh.binary_search_by_key(&seed, |one| one.seed).is_err())?;
    let score = |scorer: &crate::measure::solution::Scorer| {
        let scored = parallel::flat_map(fresh.chunks(LANES), |block| scorer.score(block.to_vec()));
        scored.into_iter().map(|solution| (solution.seed(), solution)).collect::<Vec<_>>()
    };
    // One chunk, so that an import happens whole or not at all.
    dir.put(&train::scoring(&study, score), Signature { engine: work.engine, revision: 1 }, None)?;
    Ok((study, fresh.len()))
}

/// The networks in a file, or the solutions of another run.
fn read(file: &Path, into: &Study, layers: &[String]) -> Result<Networks> {
    let (own, train) = (&into.run.problem.network, &into.run.problem.data.train);
    if !file.is_dir() {
        return state_dict::read(file, train.names.len(), train.classes, layers);
    }
    let other = open::existing(file, &[], into.work)?;
    let (held, theirs) = (stages::read_trained(&other)?, &other.run.problem.network);
    require!(
        (theirs.inputs(), theirs.likelihood) == (own.inputs(), own.likelihood),
        "the networks of {} have other features or classes than the data",
        file.display()
    );
    let members = held.sound().iter().map(|one| (Some(one.seed()), one.weights().to_vec())).collect();
    Ok(Networks { hidden: other.run.settings.network.hidden, members, order: Vec::new(), left_out: Vec::new() })
}

/// Gives each network that is new a seed, and makes the run one of imported networks with those seeds.
fn number(study: &mut Study, arrivals: &[Arrival]) -> Result<Vec<Trajectory>> {
    let run = &mut study.run;
    require!(
        run.is_imported() || ChunkDir::all(run.path(), Run::SOLUTIONS)?.is_empty(),
        "{} holds solutions that were trained here; import into a new folder",
        run.path().display()
    );
    let mut seeds: BTreeSet<u64> = run.settings.sgd.seeds.iter().copied().filter(|_| run.is_imported()).collect();
    run.contents.provenance = Provenance::Imported;
    let held = train::request(run).dir(run)?.load::<Solution>(|_| true)?;
    Stage::Train.admit(held.signature, study.work.engine)?;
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
    // A folder that has no key yet has its later stages under the fingerprint of the networks that it had.
    let had = held.items.values().filter(|one| run.settings.sgd.seeds.has(one.seed())).map(Solution::weights);
    let first: Vec<&[f32]> =
        if held.items.is_empty() { fresh.values().map(|one| &one.weights[..]).collect() } else { had.collect() };
    run.contents.import_key.get_or_insert_with(|| origin::fingerprint_of(first));
    run.settings.sgd.seeds = seeds.into_iter().collect();
    stages::check_size(run, &[Stage::Train])?;
    Ok(fresh.into_values().collect())
}
