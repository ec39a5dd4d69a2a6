//! Segments of moves on the processor, by any [`Engine`](crate::engine::Engine).

use super::autocorrelation::{jump, spread, squared_distance};
use super::density::Density;
use super::moves::{Mover, Weights};
use super::rescale::rescale_units;
use super::segment::{Device, Job, Trace};
use super::subset::{PILOTS, Subset};
use crate::engine::{End, Generator, Proposal, Start, Trajectories, Walker};
use crate::error::Result;
use crate::parallel;
use crate::random::Key;
use crate::stats::mean_of;

/// In core-minutes.
const MAX_SEGMENT_WORK: f64 = 0.01;

pub struct Cpu<'a>(pub Mover<'a>);

impl<'a> Cpu<'a> {
    pub fn new(density: Density<'a>) -> Self {
        Self(Mover::new(density))
    }
}

impl Device for Cpu<'_> {
    /// Each job goes at its own pace, so that no thread waits for another between moves.
    fn run(&self, jobs: Vec<Job>) -> Result<Vec<Trace>> {
        let alone = |job: Job| {
            let particles = std::mem::take(&mut job.population.particles);
            self.0.run(vec![job], &mut InMemory { density: self.0.density, particles, proposals: Vec::new() })
        };
        parallel::map(jobs, alone).into_iter().map(|traces| Ok(traces?.remove(0))).collect()
    }

    fn max_segment_work(&self) -> f64 {
        MAX_SEGMENT_WORK
    }
}

/// The particles of one job.
struct InMemory<'a> {
    density: Density<'a>,
    particles: Vec<Vec<f32>>,
    proposals: Vec<Proposal>,
}

impl Weights for InMemory<'_> {
    fn resample(&mut self, _: usize, parents: &[usize]) {
        self.particles = parents.iter().map(|&parent| self.particles[parent].clone()).collect();
    }

    fn propose(&mut self, batches: &[Trajectories], subsets: &[Option<Subset>]) -> Result<Vec<Vec<End>>> {
        let walker = |(weights, &Start { loss, nbeta, step_range, key }): (&Vec<f32>, &Start)| Walker {
            weights: weights.clone(),
            generator: Generator::new(key),
            loss,
            nbeta,
            step_range,
        };
        let mut walkers = Vec::from_iter(self.particles.iter().zip(&batches[0].starts).map(walker));
        self.proposals = self.density.engine.trajectories(&batches[0].leapfrog, &mut walkers);
        let end = |(index, Proposal { weights, loss, energy_rise, uniform }): (usize, &Proposal)| {
            let subset_loss_rise = match &subsets[0] {
                Some(subset) if index < PILOTS => subset.loss(weights) - subset.loss(&self.particles[index]),
                _ => f64::NAN,
            };
            End { loss: *loss, energy_rise: *energy_rise, uniform: *uniform, subset_loss_rise }
        };
        Ok(vec![self.proposals.iter().enumerate().map(end).collect()])
    }

    fn settle(&mut self, _: usize, accepted: &[bool], key: Key) -> f64 {
        let widths = &self.density.prior.widths;
        let mut squared_jumps = vec![0.0; accepted.len()];
        for (index, proposal) in self.proposals.drain(..).enumerate().filter(|(index, _)| accepted[*index]) {
            squared_jumps[index] = squared_distance(&self.particles[index], &proposal.weights, widths);
            self.particles[index] = proposal.weights;
        }
        let jump = jump(mean_of(squared_jumps, |square| square), spread(&self.particles, widths));
        let stream = &mut key.stream();
        self.particles.iter_mut().for_each(|weights| rescale_units(self.density, weights, stream));
        jump
    }

    fn read(&self, _: usize, _: usize) -> Result<Vec<Vec<f32>>> {
        Ok(self.particles.clone())
    }
}
