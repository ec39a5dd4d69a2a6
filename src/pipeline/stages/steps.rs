//! What each stage's file provides.

use moonbayes_core::error::Result;

use super::results::Results;
use crate::pipeline::open_run::OpenRun;
use crate::store::Run;

pub(super) struct Steps {
    /// The memory that its results take, as a number of `f32`s, and the settings that decide it.
    pub size: fn(&Run) -> (f64, &'static str),
    /// Computes and stores what is missing, given the earlier stages.
    pub compute: fn(&OpenRun, &Results) -> Result<()>,
    /// Reads what is there into the results, given the earlier stages.
    pub load: fn(&OpenRun, &mut Results) -> Result<()>,
}
