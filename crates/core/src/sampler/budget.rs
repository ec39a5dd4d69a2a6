//! The work that the replicates of one round share.

use std::sync::Mutex;

/// All amounts are in core-minutes.
pub struct Budget {
    limit: f64,
    replicates: f64,
    used: Mutex<f64>,
    /// The least that a replicate which was stopped expects to take in all.
    least_forecast: Mutex<Option<f64>>,
}

impl Budget {
    pub fn new(limit: f64, replicates: usize) -> Self {
        Self { limit, replicates: replicates as f64, used: Mutex::new(0.0), least_forecast: Mutex::new(None) }
    }

    pub fn unlimited() -> Self {
        Self::new(f64::INFINITY, 1)
    }

    /// Counts work that was done before.
    pub fn add(&self, work: f64) {
        *self.used.lock().expect("adding does not panic") += work;
    }

    /// Takes `work` for a replicate, unless it must stop: because the work is spent, or because the `forecast` of the least
    /// that it will take in all is more than its share.
    pub fn take(&self, work: f64, forecast: f64) -> bool {
        let mut used = self.used.lock().expect("adding does not panic");
        if *used + work > self.limit || forecast * self.replicates > self.limit {
            let mut least = self.least_forecast.lock().expect("comparing does not panic");
            *least = Some(least.map_or(forecast, |least| least.min(forecast)));
            return false;
        }
        *used += work;
        true
    }

    /// If any replicate was stopped: the least that the round is expected to take.
    pub fn overrun(&self) -> Option<f64> {
        let least = *self.least_forecast.lock().expect("comparing does not panic");
        least.map(|least| (least * self.replicates).max(self.limit.next_up()))
    }
}
