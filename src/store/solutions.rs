//! Where a run's solutions lie, and which settings they rule out.

use Values::{Doubles, Singles};
use moonbayes_core::error::{Result, input};
use moonbayes_core::model::network::Init;
use moonbayes_paper::dynamics::sgd::{Decay, Schedule, Trajectory};
use moonbayes_paper::measure::solution::Solution;

use super::Run;
use super::cache_key::{self, CacheKey, EPOCHS, IMPORTED};
use super::chunks::{ChunkDir, Record, Stored, Values};

/// What the names begin with of the network's settings that matter only to training.
pub const START: &str = "network.init";

/// The cache key of the run's solutions, without the revision.
pub fn cache_key(run: &Run) -> CacheKey {
    let uses_prior = run.settings.network.init == Init::Prior || run.settings.sgd.decay == Decay::Prior;
    let trained = if uses_prior { &["sgd.", "prior."][..] } else { &["sgd."] };
    let mut cache_key =
        if run.is_imported() { run.cache_key(&[], &[START]) } else { run.cache_key(trained, &["sgd.seeds"]) };
    if run.is_imported() {
        cache_key.insert(IMPORTED.to_owned(), "true".to_owned());
    }
    cache_key
}

/// The solutions that were trained in this run's way, at any revision and for any number of epochs, longest first.
pub fn dirs_with_same_training(run: &Run) -> Result<Vec<ChunkDir>> {
    let mut dirs = ChunkDir::all(run.path(), Run::SOLUTIONS)?;
    let own = cache_key(run);
    dirs.retain(|dir| cache_key::difference(&dir.cache_key, &own, &[EPOCHS]).is_none());
    dirs.sort_by_key(|dir| std::cmp::Reverse(cache_key::epochs(&dir.cache_key)));
    Ok(dirs)
}

/// Refuses settings under which the stored solutions would not have been trained. More epochs are no obstacle,
/// unless the learning rate has a schedule.
pub fn check_fit(run: &Run) -> Result<()> {
    let own = cache_key(run);
    let dirs = ChunkDir::all(run.path(), Run::SOLUTIONS)?;
    let has_own = dirs.iter().any(|dir| cache_key::difference(&dir.cache_key, &own, &[]).is_none());
    for other in &dirs {
        let epochs = cache_key::epochs(&other.cache_key);
        let is_scheduled = run.settings.sgd.schedule != Schedule::Constant;
        let can_be_continued = epochs <= cache_key::epochs(&own) && !is_scheduled;
        let epochs_may_differ = can_be_continued || run.contents.hidden_epochs.contains(&epochs);
        let Some(conflict) =
            cache_key::difference(&other.cache_key, &own, if epochs_may_differ { &[EPOCHS] } else { &[] })
        else {
            continue;
        };
        // Seeds that all diverged are no solutions, and must not stand in the way of a lower rate.
        let binding = conflict.is_in(EPOCHS) || !has_own;
        if binding && other.load::<Solution>(|_| true)?.items.values().any(|solution| !solution.diverged()) {
            let way_out = match conflict.is_in(EPOCHS) {
                true if is_scheduled => "use a new folder, since sgd.schedule spans all the epochs",
                true => "go back with `trim`",
                false => "use a new folder",
            };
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
