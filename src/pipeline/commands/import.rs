//! The command `import`, which takes networks from files as a run's solutions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, require};
use moonbayes_core::limits;
use moonbayes_core::sample::method::Form;
use moonbayes_input::batch::{Batch, ImportedSample};
use moonbayes_paper::dynamics::sgd::Trajectory;
use moonbayes_paper::measure::solution::{Provenance, Solution};

use super::numbering::{NewNetwork, number_chains, number_singles};
use super::sources::{self, Sources};
use crate::pipeline::context::Context;
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{self, Stage, train};
use crate::settings::Change;
use crate::store::Run;
use crate::store::cache_key::{self, Signature};
use crate::store::chunks::ChunkDir;
use crate::store::folder::{Folder, Purpose};

/// What became of an import.
pub struct Imported<'a> {
    pub open_run: OpenRun<'a>,
    /// How many networks were new to the run.
    pub count: usize,
    /// Whether the files say what the activation is.
    pub knows_activation: bool,
}

/// An import that has been checked, and of which nothing is written yet.
struct Plan<'a> {
    /// The run as it will be.
    open_run: OpenRun<'a>,
    incoming: ImportedSample,
    /// The networks that the run does not have yet, by the seeds that they are given.
    new_networks: BTreeMap<u64, Vec<f32>>,
}

/// Adds the files' networks to the run's solutions, passing over those that it has.
pub fn import<'a>(path: &Path, sources: &Sources, changes: &[Change], context: Context<'a>) -> Result<Imported<'a>> {
    // Taking the lock makes the folder, so for a new one a dry run comes first, and a refusal leaves nothing behind.
    if !Purpose::Run.matches_folder(path)
        && let Err(refusal) = Plan::new(path, sources, changes, context)
    {
        // If another import has just made the folder, the dry run may have seen it half made.
        if !Purpose::Run.matches_folder(path) {
            return Err(refusal);
        }
    }
    // Seeds are given out with no other import at work.
    let folder = Folder::open(path, Purpose::Run)?;
    let lock = folder.lock()?;
    let Plan { open_run, incoming, new_networks } = Plan::new(path, sources, changes, context)?;
    open_run.commit_under(&lock)?;
    for note in incoming.notes() {
        context.note(&note);
    }
    if incoming.batches.iter().any(|batch| !batch.noises.is_empty()) {
        context.note("Left out: noise. The answers are about the networks alone; `judge` also tests a method's noise.");
    }
    let count = new_networks.len();
    store(&open_run, new_networks)?;
    let mut shapes = incoming.batches.iter().flat_map(|batch| &batch.shape);
    let knows_activation = shapes.all(|shape| shape.activation.is_some() || shape.hidden.is_empty());
    Ok(Imported { open_run, count, knows_activation })
}

impl<'a> Plan<'a> {
    fn new(path: &Path, sources: &Sources, changes: &[Change], context: Context<'a>) -> Result<Self> {
        let mut open_run = sources::open_with_model_of(path, sources.files, sources.layers, changes, context)?;
        let incoming = sources::read(&open_run, sources, changes)?;
        require!(incoming.form == Form::Weights, "only networks can be imported; give predictions to `judge`");

        let run = &mut open_run.run;
        require!(
            run.is_imported() || ChunkDir::all(run.path(), Run::SOLUTIONS)?.is_empty(),
            "{} holds solutions that were trained here; import into a new folder",
            run.path().display()
        );
        // The seeds of a run that has no networks yet are only the default for training.
        let mut seeds =
            if run.is_imported() { run.settings.sgd.seeds.iter().copied().collect() } else { BTreeSet::new() };
        run.contents.provenance = Provenance::Imported;
        let stored = train::request(run).dir(run)?.load::<Solution>(|_| true)?;
        Stage::Train.require_same_engine(stored.signature, context.engine.on_cpu())?;

        let new_networks = number(run, &incoming, &stored.items, &mut seeds)?;
        if run.contents.import_key.is_none() {
            run.contents.import_key = Some(import_key(run, &stored.items, &new_networks));
        }
        run.settings.sgd.seeds = seeds.into_iter().collect();
        stages::check_size(run, &[Stage::Train])?;
        Ok(Self { open_run, incoming, new_networks })
    }
}

/// Gives a seed to each network that is not among the `stored` ones, and adds it to the run's `seeds`.
fn number(
    run: &mut Run,
    incoming: &ImportedSample,
    stored: &BTreeMap<u64, Solution>,
    seeds: &mut BTreeSet<u64>,
) -> Result<BTreeMap<u64, Vec<f32>>> {
    let chains = incoming.chains();
    let has_chains = !run.contents.chains.is_empty();
    let has_independent_networks = !has_chains && !seeds.is_empty();
    let would_mix = if chains.is_empty() { has_chains } else { has_independent_networks };
    require!(
        !would_mix,
        advice: [Advice::option("chains", "")];
        "chains and independent networks cannot be in one run; give --chains for all the files, or use a folder for each kind"
    );
    let new_networks = if chains.is_empty() {
        let incoming_networks: Vec<NewNetwork> = incoming.batches.iter().flat_map(with_seeds).collect();
        number_singles(&incoming_networks, stored, seeds)
    } else {
        number_chains(&chains, stored, seeds, &mut run.contents.chains)
    };
    let fits = seeds.last().is_some_and(|&last| last < limits::SEED_NUMBER);
    require!(fits, "no seed numbers are left below {}", limits::SEED_NUMBER);
    limits::within("the number of imported networks", seeds.len(), 1..=limits::SEEDS)?;
    Ok(new_networks)
}

fn with_seeds(batch: &Batch) -> impl Iterator<Item = NewNetwork<'_>> {
    let seed = |index: usize| batch.seeds.as_ref().map(|seeds| seeds[index]);
    batch.members.iter().enumerate().map(move |(index, weights)| (seed(index), &weights[..]))
}

/// The key that identifies the imported networks to later stages. The first import fixes it, so that adding more keeps
/// the work done. A folder of an earlier release has its later stages under the fingerprint of the networks that it
/// had.
fn import_key(run: &Run, stored: &BTreeMap<u64, Solution>, new_networks: &BTreeMap<u64, Vec<f32>>) -> String {
    if stored.is_empty() {
        return cache_key::fingerprint_vectors(new_networks.values().map(Vec::as_slice));
    }
    let visible = stored.values().filter(|solution| run.settings.sgd.seeds.has(solution.seed()));
    cache_key::fingerprint_vectors(visible.map(Solution::weights))
}

/// Scores the networks and writes them as one chunk, so that an import happens whole or not at all.
fn store(open_run: &OpenRun, networks: BTreeMap<u64, Vec<f32>>) -> Result<()> {
    let dir = train::request(&open_run.run).dir(&open_run.run)?;
    // A seed that is given again must not inherit the work done for the network that had it.
    train::forget(&open_run.run, &dir, |seed| !networks.contains_key(&seed))?;
    let trajectories =
        networks.into_iter().map(|(seed, weights)| Trajectory { seed, weights, ..Trajectory::default() });
    let solutions = train::scorer(open_run).score(trajectories.collect());
    let by_seed: Vec<(u64, Solution)> = solutions.into_iter().map(|solution| (solution.seed(), solution)).collect();
    dir.put(&by_seed, Signature { engine: open_run.context.engine.on_cpu(), revision: 1 }, None)
}
