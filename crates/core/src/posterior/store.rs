//! Where the driver saves its work.

use super::rounds::Shortfall;
use crate::checks::Checks;
use crate::error::Result;
use crate::parallel::Tick;
use crate::sampler::{FinishedRound, Particles, Replicate, Round, Slot};

/// Makes the replicates for some slots, given those that are there already. One that the budget stops is `None`.
pub type Make<'a, T> = &'a dyn Fn(&[Slot], &[T], Tick) -> Result<Vec<Option<T>>>;

/// Has what was made before, and decides whether what is lacking is made now. A store that only reads gives `None` for it.
pub trait Store {
    /// Among the whole rounds that are `wanted`, the one with the most work before it.
    fn latest(&self, wanted: &dyn Fn(&Round) -> bool) -> Result<Option<FinishedRound>>;

    /// Every replicate of a round. All but the first round and the backward pass have a reason.
    fn replicates(
        &self,
        round: &Round,
        why: Option<Shortfall>,
        make: Make<Replicate>,
    ) -> Result<Option<Vec<Replicate>>>;

    /// Every replicate's draws at a rung past those of this round, with their work. `make` is absent if the budget is spent.
    fn rung(
        &self,
        round: &Round,
        nbeta: f64,
        make: Option<Make<(Particles, f64)>>,
    ) -> Result<Option<Vec<(Particles, f64)>>>;

    /// The checks of one `part` of the posterior. The `fingerprint` changes with whatever is checked.
    fn checks(&self, part: &str, fingerprint: &str, make: &dyn Fn() -> Checks) -> Option<Checks>;

    /// The least that a round would take, if the budget has stopped it. A `forecast` is recorded.
    fn overrun(&self, round: &Round, forecast: Option<f64>) -> Option<f64>;
}

/// Keeps nothing, and makes everything, for this number of replicates.
pub struct NoStore(pub usize);

impl NoStore {
    fn make<T>(&self, make: Make<T>) -> Result<Option<Vec<T>>> {
        let slots: Vec<Slot> = (0..self.0 as u64).map(|index| (index, &() as _)).collect();
        Ok(make(&slots, &[], &|_| ())?.into_iter().collect())
    }
}

impl Store for NoStore {
    fn latest(&self, _: &dyn Fn(&Round) -> bool) -> Result<Option<FinishedRound>> {
        Ok(None)
    }

    fn replicates(&self, _: &Round, _: Option<Shortfall>, make: Make<Replicate>) -> Result<Option<Vec<Replicate>>> {
        self.make(make)
    }

    fn rung(&self, _: &Round, _: f64, make: Option<Make<(Particles, f64)>>) -> Result<Option<Vec<(Particles, f64)>>> {
        make.map_or(Ok(None), |make| self.make(make))
    }

    fn checks(&self, _: &str, _: &str, make: &dyn Fn() -> Checks) -> Option<Checks> {
        Some(make())
    }

    fn overrun(&self, _: &Round, forecast: Option<f64>) -> Option<f64> {
        forecast
    }
}
