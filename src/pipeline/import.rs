//! Networks coming in as a run's solutions.

use std::collections::BTreeSet;
use std::path::Path;

use super::arrivals::{self, Sample, Sources};
use super::numbering::{Arrival, number_chains, number_singles};
use super::stages::{self, Stage, train};
use super::study::Study;
use super::work::Work;
use crate::dynamics::sgd::Trajectory;
use crate::engine::LANES;
use crate::error::{Result, require};
use crate::input::batch::Batch;
use crate::limits;
use crate::measure::solution::{Provenance, Solution};
use crate::model::method::Form;
use crate::parallel;
use crate::settings::Change;
use crate::store::Run;
use crate::store::chunks::ChunkDir;
use crate::store::folder::{Folder, Purpose};
use crate::store::origin::{self, Signature};

/// What became of an import.
pub struct Imported<'a> {
    pub study: Study<'a>,
    /// How many networks were new to the run.
    pub count: usize,
    /// Whether the files say what the activation is.
    pub knows_activation: bool,
}

/// Adds the files' networks to the run's solutions, passing over those that it has.
pub fn import<'a>(path: &Path, sources: &Sources, changes: &[Change], work: Work<'a>) -> Result<Imported<'a>> {
    let prepare = || {
        let mut study = arrivals::open_as_theirs(path, sources.files, sources.layers, changes, work)?;
        let sample = arrivals::read(&study, sources, changes)?;
        require!(sample.form == Form::Weights, "only networks can be imported; give predictions to `judge`");
        let fresh = number(&mut study, &sample)?;
        Ok((study, sample, fresh))
    };
    // What is wrong is refused before a new folder is made, unless another import has just made it.
    let is_new = || !Purpose::Run.is_that_of(path);
    if is_new()
        && let Err(refusal) = prepare()
        && is_new()
    {
        return Err(refusal);
    }
    // The numbers are given with no other import at work.
    let folder = Folder::open(path, Purpose::Run)?;
    let lock = folder.lock()?;
    let (study, sample, fresh) = prepare()?;
    study.commit_under(&lock)?;
    sample.notes().iter().for_each(|note| work.note(note));
    // A number that is given again must not inherit the work done for the network that had it.
    let dir = train::request(&study.run).dir(&study.run)?;
    train::forget(&study.run, &dir, |seed| fresh.binary_search_by_key(&seed, |one| one.seed).is_err())?;
    let score = |scorer: &crate::measure::solution::Scorer| {
        let scored = parallel::flat_map(fresh.chunks(LANES), |block| scorer.score(block.to_vec()));
        scored.into_iter().map(|solution| (solution.seed(), solution)).collect::<Vec<_>>()
    };
    // One chunk, so that an import happens whole or not at all.
    dir.put(&train::scoring(&study, score), Signature { engine: work.engine, revision: 1 }, None)?;
    let knows_activation = sample
        .batches
        .iter()
        .flat_map(|batch| &batch.shape)
        .all(|shape| shape.activation.is_some() || shape.hidden.is_empty());
    Ok(Imported { study, count: fresh.len(), knows_activation })
}

fn with_seeds(batch: &Batch) -> impl Iterator<Item = Arrival<'_>> {
    let seed = |index: usize| batch.seeds.as_ref().map(|seeds| seeds[index]);
    batch.members.iter().enumerate().map(move |(index, weights)| (seed(index), &weights[..]))
}

/// Gives each network that is new a seed, and makes the run one of imported networks with those seeds.
fn number(study: &mut Study, sample: &Sample) -> Result<Vec<Trajectory>> {
    let (run, chains) = (&mut study.run, sample.chains());
    require!(
        run.is_imported() || ChunkDir::all(run.path(), Run::SOLUTIONS)?.is_empty(),
        "{} holds solutions that were trained here; import into a new folder",
        run.path().display()
    );
    let mut seeds: BTreeSet<u64> = run.settings.sgd.seeds.iter().copied().filter(|_| run.is_imported()).collect();
    run.contents.provenance = Provenance::Imported;
    let held = train::request(run).dir(run)?.load::<Solution>(|_| true)?;
    Stage::Train.admit(held.signature, study.work.engine)?;
    let had_chains = !run.contents.chains.is_empty();
    require!(
        if chains.is_empty() { !had_chains } else { had_chains || seeds.is_empty() },
        "chains and independent networks cannot be in one run; give --chains for all the files, or use a folder for each kind"
    );
    let fresh = match chains[..] {
        [] => number_singles(&sample.batches.iter().flat_map(with_seeds).collect::<Vec<_>>(), &held.items, &mut seeds),
        _ => number_chains(&chains, &held.items, &mut seeds, &mut run.contents.chains),
    };
    require!(
        seeds.last().is_some_and(|&last| last < limits::SEED_NUMBER),
        "no seed numbers are left below {}",
        limits::SEED_NUMBER
    );
    limits::within("the number of imported networks", seeds.len(), 1..=limits::SEEDS)?;
    // A folder that has no key yet has its later stages under the fingerprint of the networks that it had.
    let had = held.items.values().filter(|one| run.settings.sgd.seeds.has(one.seed())).map(Solution::weights);
    let first: Vec<&[f32]> =
        if held.items.is_empty() { fresh.values().map(Vec::as_slice).collect() } else { had.collect() };
    run.contents.import_key.get_or_insert_with(|| origin::fingerprint_of(first));
    run.settings.sgd.seeds = seeds.into_iter().collect();
    stages::check_size(run, &[Stage::Train])?;
    Ok(fresh.into_iter().map(|(seed, weights)| Trajectory { seed, weights, ..Trajectory::default() }).collect())
}
