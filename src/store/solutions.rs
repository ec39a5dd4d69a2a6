//! Where a run's solutions lie, and which settings they rule out.

use Values::{Doubles, Singles};
use moonbayes_core::error::{Result, input};
use moonbayes_core::model::network::Init;
use moonbayes_paper::dynamics::sgd::{Decay, Trajectory};
use moonbayes_paper::measure::solution::Solution;

use super::Run;
use super::chunks::{ChunkDir, Record, Stored, Values};
use super::origin::{self, EPOCHS, IMPORTED, Origin};

/// What the names begin with of the network's settings that matter only to training.
pub const START: &str = "network.init";

/// At any revision.
pub fn origin(run: &Run) -> Origin {
    let uses_prior = run.settings.network.init == Init::Prior || run.settings.sgd.decay == Decay::Prior;
    let trained = if uses_prior { &["sgd.", "prior."][..] } else { &["sgd."] };
    let mut origin = if run.is_imported() { run.origin(&[], &[START]) } else { run.origin(trained, &["sgd.seeds"]) };
    origin.extend(run.is_imported().then(|| (IMPORTED.to_owned(), "true".to_owned())));
    origin
}

/// The solutions that were trained in this run's way, at any revision and for any number of epochs, longest first.
pub fn family(run: &Run) -> Result<Vec<ChunkDir>> {
    let (mut dirs, own) = (ChunkDir::all(run.path(), Run::SOLUTIONS)?, origin(run));
    dirs.retain(|dir| origin::difference(&dir.origin, &own, &[EPOCHS]).is_none());
    dirs.sort_by_key(|dir| std::cmp::Reverse(origin::epochs(&dir.origin)));
    Ok(dirs)
}

/// Refuses settings under which the stored solutions would not have been trained. More epochs are no obstacle.
pub fn check_fit(run: &Run) -> Result<()> {
    let (own, dirs) = (origin(run), ChunkDir::all(run.path(), Run::SOLUTIONS)?);
    let has_own = dirs.iter().any(|dir| origin::difference(&dir.origin, &own, &[]).is_none());
    for other in &dirs {
        let epochs = origin::epochs(&other.origin);
        let longer = epochs > origin::epochs(&own) && !run.contents.hidden_epochs.contains(&epochs);
        let Some(conflict) = origin::difference(&other.origin, &own, if longer { &[] } else { &[EPOCHS] }) else {
            continue;
        };
        // Seeds that all diverged are no solutions, and must not stand in the way of a lower rate.
        let binding = conflict.is_in(EPOCHS) || !has_own;
        if binding && other.load::<Solution>(|_| true)?.items.values().any(|solution| !solution.diverged()) {
            let way_out = if conflict.is_in(EPOCHS) { "go back with `trim`" } else { "use a new folder" };
            return Err(input!(
                "{} holds solutions made with {conflict}; keep that, or {way_out}",
                run.path().display()
            ));
        }
    }
    Ok(())
}

impl Stored for Solution {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let run = &self.trajectory;
        vec![
            ("weights", Singles((&run.weights).into())),
            ("optimizer_state", Singles((&run.optimizer_state).into())),
            ("displacements", Singles((&run.displacements).into())),
            ("snapshots", Singles((&run.snapshots).into())),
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
