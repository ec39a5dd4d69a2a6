//! The solutions: trained here, or imported.

use std::collections::BTreeMap;

use super::{Request, Results, START, Stage};
use crate::dynamics::sgd::{self, Trajectory};
use crate::engine::LANES;
use crate::error::{Result, input, require};
use crate::measure::solution::{Scorer, Solution};
use crate::pipeline::Study;
use crate::store::Run;
use crate::store::chunks::ChunkDir;
use crate::store::chunks::Values::{Doubles, Singles};
use crate::store::chunks::{Record, Stored, Values};
use crate::store::origin::{self, EPOCHS, IMPORTED, Origin};

pub const TRAIN: Stage = Stage {
    name: "train",
    folder: Run::SOLUTIONS,
    items: "seeds",
    command: "train",
    revision: 1,
    chunk: LANES,
    by_seed: true,
    optional: false,
    size: |run| {
        let sgd = &run.settings.sgd;
        let each = if run.is_imported() {
            run.network.dim() as f64
        } else {
            sgd.trajectory_size(run.data.train.len(), run.network.dim())
        };
        (sgd.seeds.len() as f64 * each, "sgd.seeds, sgd.epochs or network.hidden")
    },
    compute,
    load: |study, held| {
        held.solutions = held.take(study, &TRAIN, Some(order(&study.run)))?;
        Ok(())
    },
};

fn order(run: &Run) -> Request {
    let mut origin = if run.is_imported() { run.origin(&[], &[START]) } else { run.origin(&["sgd."], &["sgd.seeds"]) };
    origin.extend(run.is_imported().then(|| (IMPORTED.to_owned(), "true".to_owned())));
    Request::new(origin, run.settings.sgd.seeds.to_vec())
}

/// Where the solutions for the present settings lie.
pub fn dir(run: &Run) -> ChunkDir {
    TRAIN.dir(run, &order(run).origin, TRAIN.revision)
}

/// The solutions that were trained in this run's way, for any number of epochs, longest first.
pub fn family(run: &Run) -> Result<Vec<ChunkDir>> {
    let (mut dirs, own) = (ChunkDir::all(run.path(), TRAIN.folder)?, dir(run).origin);
    dirs.retain(|dir| origin::difference(&dir.origin, &own, &[EPOCHS]).is_none());
    dirs.sort_by_key(|dir| std::cmp::Reverse(origin::epochs(&dir.origin)));
    Ok(dirs)
}

/// Refuses settings under which the stored solutions would not have been trained. More epochs are no obstacle.
pub fn check_fit(run: &Run) -> Result<()> {
    let own = dir(run);
    let conflict = |other: &Origin| {
        let longer = origin::epochs(other) > origin::epochs(&own.origin)
            && !run.contents.hidden_epochs.contains(&origin::epochs(other));
        origin::difference(other, &own.origin, if longer { &[] } else { &[EPOCHS] })
    };
    for other in ChunkDir::all(run.path(), TRAIN.folder)? {
        let Some(conflict) = conflict(&other.origin) else { continue };
        // Seeds that all diverged are no solutions, and must not stand in the way of a lower rate.
        let binding = conflict.starts_with(EPOCHS) || own.ids()?.items.is_empty();
        if binding && other.load::<Solution>(|_| true)?.items.values().any(|solution| !solution.diverged()) {
            let way_out = if conflict.starts_with(EPOCHS) { "go back with `trim`" } else { "use a new folder" };
            return Err(input!(
                "{} holds solutions made with {conflict}; keep that, or {way_out}",
                run.path().display()
            ));
        }
    }
    Ok(())
}

/// Trains the seeds that are missing, carrying on any that were trained for fewer epochs.
fn compute(study: &Study, _: &Results) -> Result<()> {
    if study.run.is_imported() {
        return Ok(());
    }
    let (network, settings) = (&study.run.network, &study.run.settings.sgd);
    let (done, mut earlier) = (dir(&study.run).ids()?.items, BTreeMap::new());
    for shorter in family(&study.run)?.iter().filter(|dir| origin::epochs(&dir.origin) < settings.epochs) {
        let wanted = |seed| {
            settings.seeds.has(seed)
                && study.work.takes(seed)
                && !done.contains_key(&seed)
                && !earlier.contains_key(&seed)
        };
        let loaded = shorter.load::<Solution>(wanted)?;
        TRAIN.admit(loaded.engine.as_deref().filter(|_| !loaded.items.is_empty()), study.work.engine)?;
        earlier.extend(loaded.items.into_iter().map(|(seed, solution)| (seed, solution.trajectory)));
    }
    scoring(study, |scorer| {
        study.fill(&TRAIN, &order(&study.run), settings.epochs as u64, |seeds, tick| {
            let start =
                |seed: &u64| earlier.get(seed).cloned().unwrap_or_else(|| Trajectory::start(network, settings, *seed));
            let mut block: Vec<Trajectory> = seeds.iter().map(start).collect();
            for alike in block.chunk_by_mut(|a, b| a.epochs == b.epochs) {
                tick((alike.len() * alike[0].epochs) as u64);
                sgd::train(&*study.engine, network, settings, alike, tick);
            }
            Ok(scorer.score(block))
        })
    })
}

/// Lends `work` what turns this run's networks into solutions.
pub fn scoring<R>(study: &Study, work: impl FnOnce(&Scorer) -> R) -> R {
    let Run { network, data, settings, .. } = &study.run;
    let test_engine = data.test.as_ref().map(|test| study.work.engine.build(network, test));
    work(&Scorer {
        network,
        data: &data.train,
        engine: &*study.engine,
        test_engine: test_engine.as_deref().map(|engine| engine as _),
        steps: (!study.run.is_imported()).then(|| settings.sgd.recorded_steps(data.train.len())),
    })
}

/// Fails if a `needed` seed is not trained, or if all are and none is a solution.
pub fn require(study: &Study, held: &Results, needed: impl Fn(u64) -> bool) -> Result<()> {
    held.tally(&TRAIN).require(needed)?;
    let advisor = study.advisor(held).at(study.run.path());
    require!(
        !(held.tally(&TRAIN).is_done() && held.sound().is_empty()),
        "all {} seeds diverged at sgd.lr = {:?}; try a lower rate: `{}`",
        held.solutions.len(),
        study.run.settings.sgd.lr,
        advisor.with(&[("sgd.lr", advisor.lower_rate())]).unwrap_or_default()
    );
    Ok(())
}

/// What stands for the solutions in later stages: their origin and engine, or for imported ones the weights.
pub fn identity(run: &Run, held: &Results) -> String {
    let made_by = match run.is_imported() {
        true => origin::fingerprint_of(held.solutions.values().map(Solution::weights)),
        false => held.tally(&TRAIN).engine.clone().unwrap_or_default(),
    };
    format!("{} {made_by}", origin::key(&dir(run).origin))
}

impl Stored for Solution {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let run = &self.trajectory;
        vec![
            ("weights", Singles(&run.weights)),
            ("optimizer_state", Singles(&run.optimizer_state)),
            ("displacements", Singles(&run.displacements)),
            ("snapshots", Singles(&run.snapshots)),
            (
                "scores",
                Doubles(
                    vec![run.epochs as f64, self.loss, self.accuracy, self.test_loss, self.displacement, self.alpha]
                        .into(),
                ),
            ),
        ]
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [epochs, loss, accuracy, test_loss, displacement, alpha] = record.numbers("scores")?;
        let trajectory = Trajectory {
            seed: record.id,
            epochs: epochs as usize,
            weights: record.get("weights")?,
            optimizer_state: record.get("optimizer_state")?,
            displacements: record.get("displacements")?,
            snapshots: record.get("snapshots")?,
        };
        Some(Self { trajectory, loss, accuracy, test_loss, displacement, alpha })
    }
}
