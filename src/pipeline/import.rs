//! Networks coming in from PyTorch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::numbering::{Arrival, number_chains, number_singles};
use super::open::{self, open};
use super::stages::{self, Stage, train};
use super::study::Study;
use super::work::Work;
use crate::dynamics::sgd::Trajectory;
use crate::engine::LANES;
use crate::error::{Result, input, require};
use crate::input::state_dict::{self, Networks};
use crate::limits;
use crate::measure::solution::{Provenance, Solution};
use crate::model::draws::Dependence;
use crate::parallel;
use crate::settings::Change;
use crate::store::Run;
use crate::store::chunks::ChunkDir;
use crate::store::folder::{Folder, Purpose, resolved};
use crate::store::origin::{self, Signature};

const HIDDEN: &str = "network.hidden";

/// The files to import, and how to read them.
pub struct Sources {
    pub files: Vec<PathBuf>,
    pub layers: Vec<String>,
    /// Whether each file is a chain.
    pub chains: bool,
}

impl Sources {
    /// As words of a command that works from any folder.
    fn words(&self) -> impl Iterator<Item = String> {
        let layers = (!self.layers.is_empty()).then(|| format!("--layers={}", self.layers.join(",")));
        self.files
            .iter()
            .map(|file| resolved(file).to_string_lossy().into_owned())
            .chain(layers)
            .chain(self.chains.then(|| "--chains".to_owned()))
    }
}

/// Adds the files' networks to the run's solutions, passing over those that it has. Returns how many were new.
pub fn import<'a>(path: &Path, sources: &Sources, changes: &[Change], work: Work<'a>) -> Result<(Study<'a>, usize)> {
    let prepare = || {
        let first = open::before_the_layers(path, changes, work)?;
        let (mut singles, mut chains, mut notes, mut merged) = (Vec::new(), Vec::new(), Vec::new(), false);
        let given = changes.iter().any(|change| change.key == HIDDEN && change.is_typed());
        let mut widths = given.then(|| first.run.settings.network.hidden.clone());
        for file in &sources.files {
            let (networks, lengths) = read(file, &first, sources)?;
            let Networks { hidden, members, order, left_out, merged_logits, .. } = networks;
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
            let mut members = members.into_iter();
            chains.extend(
                lengths.iter().map(|&length| members.by_ref().take(length).map(|(_, weights)| weights).collect()),
            );
            singles.extend(members);
            merged |= merged_logits;
        }
        let widths = Change::new(HIDDEN, &format!("{:?}", widths.unwrap_or_default()));
        let mut study = open(path, &[changes, &[widths]].concat(), work)?;
        let known = &mut study.run.contents.merged_logits;
        known.extend(sources.words().filter(|word| merged && !known.contains(word)).collect::<Vec<_>>());
        number(&mut study, &singles, &chains).map(|fresh| (study, fresh, notes))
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

/// The networks in a file, or the solutions of another run, and the lengths of any chains that they make.
fn read(file: &Path, into: &Study, sources: &Sources) -> Result<(Networks, Vec<usize>)> {
    if !file.is_dir() {
        let networks = state_dict::read(file, &into.run.problem, &sources.layers)?;
        let chains = networks.chains.or(sources.chains.then_some(networks.listed_chains.unwrap_or(1)));
        let lengths = chains.map_or_else(Vec::new, |chains| vec![networks.members.len() / chains; chains]);
        return Ok((networks, lengths));
    }
    let other = open::existing(file, &[], into.work)?;
    let shape = |study: &Study| {
        let network = &study.run.problem.network;
        (network.inputs(), (network.head().outputs, network.likelihood.noise().is_some()), network.head().biased)
    };
    let ((inputs, outputs, biased), own) = (shape(&other), shape(into));
    require!(
        (inputs, outputs) == (own.0, own.1),
        "the networks of {} have other features, classes, logits or targets than are asked for",
        file.display()
    );
    let (held, network) = (stages::read_trained(&other)?, &other.run.problem.network);
    let draws = held.experiment(&other).sgd;
    // A bias that is zero may be left out.
    let kept = |weights: &[f32]| -> Option<Vec<f32>> {
        let layers = network.layers().iter();
        let is_zero = || layers.clone().all(|layer| weights[layer.biases()].iter().all(|&bias| bias == 0.0));
        if biased == own.2 {
            Some(weights.to_vec())
        } else {
            (biased && is_zero()).then(|| layers.clone().flat_map(|layer| &weights[layer.weights()]).copied().collect())
        }
    };
    let members = held.sound().iter().map(|one| Some((Some(one.seed()), kept(one.weights())?))).collect::<Option<_>>();
    let members =
        members.ok_or_else(|| input!("the networks of {} do not fit network.bias = {}", file.display(), own.2))?;
    let lengths =
        draws.by_group(&draws.losses).iter().filter(|_| draws.dependence == Dependence::Chains).map(Vec::len).collect();
    Ok((Networks { hidden: other.run.settings.network.hidden.clone(), members, ..Networks::default() }, lengths))
}

/// Gives each network that is new a seed, and makes the run one of imported networks with those seeds.
fn number(study: &mut Study, singles: &[Arrival], chains: &[Vec<Vec<f32>>]) -> Result<Vec<Trajectory>> {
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
    let had_chains = !run.contents.chains.is_empty();
    require!(
        if chains.is_empty() { !had_chains } else { singles.is_empty() && (had_chains || seeds.is_empty()) },
        "chains and independent networks cannot be in one run; give --chains for all the files, or use a folder for each kind"
    );
    let fresh = match chains {
        [] => number_singles(singles, &held.items, &mut seeds),
        _ => number_chains(chains, &held.items, &mut seeds, &mut run.contents.chains),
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
