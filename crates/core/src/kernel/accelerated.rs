//! Segments of moves on a GPU, which keeps the particles from a segment's first move to its last.

use super::autocorrelation::{jump, spread};
use super::density::Density;
use super::moves::{Mover, Weights};
use super::segment::{Device, Job, Trace};
use super::subset::Subset;
use crate::engine::{Accelerator, Centre, DeviceParticles, End, Trajectories};
use crate::error::Result;
use crate::random::Key;
use crate::stats::mean_of;

pub struct Accelerated<'a> {
    pub mover: Mover<'a>,
    accelerator: &'a dyn Accelerator,
}

impl<'a> Accelerated<'a> {
    /// The `accelerator` must have the density's loss.
    pub fn new(density: Density<'a>, accelerator: &'a dyn Accelerator) -> Self {
        Self { mover: Mover::new(density), accelerator }
    }
}

impl Device for Accelerated<'_> {
    fn run(&self, jobs: Vec<Job>) -> Result<Vec<Trace>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let prior = self.mover.density.prior;
        let mut all: Vec<&[f32]> = Vec::new();
        let mut spreads = Vec::new();
        for Job { population, .. } in &jobs {
            all.extend(population.particles.iter().map(Vec::as_slice));
            spreads.resize(all.len(), spread(&population.particles, &prior.widths));
        }
        let particles = self.accelerator.upload(&all, prior, Centre::Origin)?;
        self.mover.run(jobs, &mut OnDevice { particles, spreads })
    }

    fn max_segment_work(&self) -> f64 {
        0.5 * self.accelerator.work_in_a_second()
    }
}

struct OnDevice<'a> {
    particles: Box<dyn DeviceParticles + 'a>,
    /// For each particle, the [`spread`] of its population when the segment began.
    spreads: Vec<f64>,
}

impl Weights for OnDevice<'_> {
    fn resample(&mut self, first: usize, parents: &[usize]) {
        self.particles.resample(first, parents);
    }

    fn propose(&mut self, batches: &[Trajectories], _: &[Option<Subset>]) -> Result<Vec<Vec<End>>> {
        self.particles.propose(batches)
    }

    /// The device draws the scales itself, as it begins the next trajectory.
    fn settle(&mut self, first: usize, accepted: &[bool], _: Key) -> f64 {
        let squared_jumps: Vec<f64> = (first..)
            .zip(accepted)
            .map(|(particle, &is_accepted)| if is_accepted { self.particles.accept(particle) } else { 0.0 })
            .collect();
        jump(mean_of(squared_jumps, |square| square), self.spreads[first])
    }

    fn read(&self, first: usize, count: usize) -> Result<Vec<Vec<f32>>> {
        self.particles.download(first..first + count)
    }
}
