//! A run of moves with one tuning. A device keeps the particles from the first to the last.

use super::hmc::MoveStatistics;
use super::particles::Particles;
use super::population::Population;
use super::subset::Arrangement;
use crate::error::Result;
use crate::model::noise::NoisePrior;

/// The population is reweighted to `nbeta`. Each particle then draws its noise if that is learned, makes an HMC move, and
/// draws its units' scales.
#[derive(Clone, Copy)]
pub struct Move {
    pub nbeta: f64,
    /// What is added to the [`Trace`] afterwards.
    pub keeps_draws: bool,
    pub keeps_log_z: bool,
}

pub struct Segment<'a> {
    pub moves: Vec<Move>,
    /// Each parameter's mean step size.
    pub step_sizes: Vec<f32>,
    pub leapfrogs: usize,
    /// As [`corner`](super::hmc::corner) gives it.
    pub corner: f32,
    /// Unless the force comes from all the rows: the number that each move draws afresh, and what they are drawn from.
    pub subset: Option<(usize, &'a Arrangement)>,
    /// If it is given, each particle draws an nβ of its own before each move, and during it.
    pub noise: Option<NoisePrior>,
}

/// What a segment leaves, beside its population.
#[derive(Default)]
pub struct Trace {
    pub statistics: MoveStatistics,
    /// Pairs of nβ and log Z.
    pub log_zs: Vec<[f64; 2]>,
    pub draws: Vec<Particles>,
}

/// One replicate's part of a call.
pub struct Job<'a> {
    pub population: &'a mut Population,
    pub segment: Segment<'a>,
}

/// Where the moves are made. Nearly all of the sampler's time is spent here.
pub trait Device: Sync {
    /// Runs each job's segment on its population. No job's result may depend on another job.
    fn run(&self, jobs: Vec<Job>) -> Result<Vec<Trace>>;

    /// The most work in one job's segment, in core-minutes, unless one move takes more. Work is saved and shown between
    /// segments.
    fn max_segment_work(&self) -> f64;
}
