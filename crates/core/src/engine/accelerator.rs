//! What the samplers ask of a device that has memory of its own. The weights stay there, and only a few numbers for each
//! particle go back and forth.

use std::ops::Range;

use super::Leapfrog;
use crate::error::Result;
use crate::model::prior::Prior;
use crate::random::Key;

/// Where one particle's trajectory begins, apart from its weights. The fields are as a [`Walker`](super::Walker)'s.
pub struct Start {
    pub loss: f64,
    pub nbeta: f64,
    pub step_range: [f64; 2],
    /// The source of all the trajectory's randomness.
    pub key: Key,
}

/// One trajectory for each of some consecutive particles.
pub struct Trajectories<'a> {
    pub first_particle: usize,
    pub starts: Vec<Start>,
    pub leapfrog: Leapfrog<'a>,
}

/// How a trajectory ended. The first three fields are as a [`Proposal`](super::Proposal)'s.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct End {
    pub loss: f64,
    pub energy_rise: f64,
    pub uniform: f64,
    /// How much the loss on the force's subset rose, if there is one. It may be NaN for all but the first few particles.
    pub subset_loss_rise: f64,
}

/// Where the normal density that multiplies the likelihood is centred.
#[derive(Clone, Copy, PartialEq)]
pub enum Centre {
    /// As a prior is. Each move then draws the units' scales too, if the network allows it.
    Origin,
    /// At each particle's first weights, as a local posterior's is.
    Start,
}

/// A device with one network's loss on one table.
pub trait Accelerator: Send + Sync {
    fn upload(&self, particles: &[&[f32]], prior: &Prior, centre: Centre) -> Result<Box<dyn DeviceParticles + '_>>;

    /// The work that it does in about a second, in core-minutes. It is fixed for each kind of device, and never timed.
    fn work_in_a_second(&self) -> f64;
}

/// Particles in a device's memory.
pub trait DeviceParticles {
    /// No particle moves until its proposal is accepted.
    fn propose(&mut self, batches: &[Trajectories]) -> Result<Vec<Vec<End>>>;

    /// Moves a particle to its last proposal, and returns the squared distance, in units of the prior's widths.
    fn accept(&mut self, particle: usize) -> f64;

    /// Replaces the particles from `first` on by copies of their `parents`, which are counted from there. All of them must
    /// have made the same number of proposals.
    fn resample(&mut self, first: usize, parents: &[usize]);

    /// The weights of particles that have been resampled only among themselves.
    fn download(&self, particles: Range<usize>) -> Result<Vec<Vec<f32>>>;
}
