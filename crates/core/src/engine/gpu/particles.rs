//! Particles in the GPU's memory.
//!
//! A move reads each particle from wherever it lies, and writes its rescaled weights and its proposal to fresh places. To
//! accept a proposal or to resample is then only to note another place, and the weights never leave the device.

use std::ops::Range;

use super::device::Buffer;
use super::kernel::{Batch, DRAWS_MOMENTUM, DRAWS_NOISE, Kernel, Progress, RESCALES, Row, Walker};
use super::layout::Vector;
use crate::engine::{Accelerator, Centre, DeviceParticles, End, Leapfrog, Start, Trajectories};
use crate::error::Result;
use crate::model::prior::Prior;

/// The pool has six regions, each with a network's place for every particle. Two pairs take turns to hold the weights that
/// are kept and the proposals. These are the other two.
const MOMENTA: usize = 4;
const CENTRES: usize = 5;
const REGIONS: usize = 6;

/// A place in the pool.
#[derive(Clone, Copy)]
struct Slot {
    region: usize,
    particle: usize,
}

impl Slot {
    /// The region for the weights that are kept, in the pair that this slot is not in.
    fn other_pair(self) -> usize {
        2 - self.region / 2 * 2
    }
}

pub struct Particles<'a> {
    kernel: &'a Kernel,
    pool: Buffer,
    precisions: Vec<Vector>,
    /// The precision of a parameter whose width is 1.
    precision: f64,
    centre: Centre,
    /// Where each particle now lies.
    slots: Vec<Slot>,
    /// Of each particle's last proposal.
    squared_jumps: Vec<f64>,
}

impl Accelerator for Kernel {
    fn upload(&self, particles: &[&[f32]], prior: &Prior, centre: Centre) -> Result<Box<dyn DeviceParticles + '_>> {
        Ok(Box::new(Particles::new(self, particles, prior, centre)?))
    }

    fn work_in_a_second(&self) -> f64 {
        self.device.kind.work_in_ten_minutes() / 600.0
    }
}

impl<'a> Particles<'a> {
    pub fn new(kernel: &'a Kernel, particles: &[&[f32]], prior: &Prior, centre: Centre) -> Result<Self> {
        let packed = Vec::from_iter(particles.iter().flat_map(|weights| kernel.pack(weights.iter().copied())));
        let pool = kernel.device.zeros::<Vector>(REGIONS * packed.len())?;
        kernel.device.write(&pool, 0, &packed);
        if centre == Centre::Start {
            kernel.device.write(&pool, CENTRES * packed.len(), &packed);
        }
        Ok(Self {
            kernel,
            pool,
            precisions: kernel.pack(prior.sigmas().map(|sigma| (1.0 / (sigma * sigma)) as f32)),
            precision: prior.precision(),
            centre,
            slots: (0..particles.len()).map(|particle| Slot { region: 0, particle }).collect(),
            squared_jumps: vec![0.0; particles.len()],
        })
    }

    /// The first vector of a particle's place in a region.
    fn place(&self, region: usize, particle: usize) -> usize {
        (region * self.slots.len() + particle) * self.kernel.layout.vectors()
    }

    /// What the shader needs for these trajectories.
    pub(super) fn batch(&self, all: &[Trajectories]) -> Batch {
        let mut batch = self.kernel.batch(self.precisions.clone());
        for Trajectories { first_particle, starts, leapfrog } in all {
            let common = self.common_part(&mut batch, leapfrog);
            for (particle, start) in (*first_particle..).zip(starts) {
                let gammas = batch.numbers.len() as u32;
                let stream = &mut start.key.stream();
                let [least, most] = start.step_range;
                let step_size = (least + (most - least) * stream.uniform()) as f32;
                let key = bytemuck::cast(stream.bits());
                if let Some(thermostat) = leapfrog.thermostat {
                    for _ in 0..2 * (leapfrog.steps / 2 / thermostat.period) {
                        let [kinetic, noise] = thermostat.gammas(self.kernel.dim(), stream);
                        batch.numbers.push([kinetic as f32, noise as f32, 0.0, 0.0]);
                    }
                }
                let from = self.slots[particle];
                let [kept, end, centre, momentum] = [from.other_pair(), from.other_pair() + 1, CENTRES, MOMENTA]
                    .map(|region| self.place(region, particle) as u32);
                batch.walkers.push(Walker {
                    start: self.place(from.region, from.particle) as u32,
                    nbeta: start.nbeta as f32,
                    key,
                    kept,
                    end,
                    centre,
                    momentum,
                    gammas,
                    step_size,
                    ..common
                });
            }
        }
        batch
    }

    /// Adds the rows and the scales that some walkers share to the batch, and returns the fields that they share.
    fn common_part(&self, batch: &mut Batch, leapfrog: &Leapfrog) -> Walker {
        let force = leapfrog.subset.map_or([0, self.kernel.points], |rows| [batch.rows.len(), rows.len()]);
        batch.rows.extend(leapfrog.subset.unwrap_or_default().iter().map(|&(row, factor)| Row(row, factor)));
        let scales = batch.numbers.len() as u32;
        batch.numbers.extend(self.kernel.pack(leapfrog.scales.iter().copied()));
        let noise = leapfrog.thermostat.and_then(|thermostat| thermostat.noise);
        let flag = |is_set: bool, flag: u32| u32::from(is_set) * flag;
        Walker {
            scales,
            force: force.map(|number| number as u32),
            steps: leapfrog.steps as u32,
            period: leapfrog.thermostat.map_or(u32::MAX, |thermostat| thermostat.period as u32),
            flags: DRAWS_MOMENTUM | flag(self.centre == Centre::Origin, RESCALES) | flag(noise.is_some(), DRAWS_NOISE),
            corner: leapfrog.corner,
            nbeta_range: noise.map_or([0.0; 2], |prior| prior.nbetas().map(|nbeta| nbeta as f32)),
            ..Walker::default()
        }
    }

    /// Runs the `batch` of these trajectories.
    pub(super) fn run(&mut self, all: &[Trajectories], batch: &Batch) -> Result<Vec<Vec<End>>> {
        let mut progress = self.kernel.run(&self.pool, batch)?.into_iter();
        let mut ends = Vec::new();
        for Trajectories { first_particle, starts, leapfrog } in all {
            let each = (*first_particle..).zip(starts).zip(&mut progress);
            ends.push(each.map(|((particle, start), end)| self.finish(particle, start, leapfrog, &end)).collect());
        }
        Ok(ends)
    }

    /// Completes the energy in double precision. A shader may assume that its numbers are finite, but a trajectory that
    /// diverged leaves a rise that is huge or undefined, and the Metropolis test rejects both.
    fn finish(&mut self, particle: usize, start: &Start, leapfrog: &Leapfrog, progress: &Progress) -> End {
        let totals = progress.totals();
        self.slots[particle] = Slot { region: self.slots[particle].other_pair(), particle };
        self.squared_jumps[particle] = totals.squared_jump / self.precision;
        let loss = totals.loss / self.kernel.points as f64;
        let [nbeta_before, nbeta_after, heat] =
            [start.nbeta as f32, progress.nbeta, progress.noise_heat].map(f64::from);
        End {
            loss,
            energy_rise: nbeta_after * loss - nbeta_before * start.loss - heat + totals.energy_rise,
            uniform: start.key.with(1).stream().uniform(),
            subset_loss_rise: leapfrog.subset.map_or(f64::NAN, |rows| totals.subset_loss_rise / rows.len() as f64),
        }
    }

    /// Each particle's momentum at the end of its last trajectory.
    pub(super) fn momenta(&self) -> Result<Vec<Vec<f32>>> {
        let region = self.place(MOMENTA, 0)..self.place(MOMENTA + 1, 0);
        let vectors = self.kernel.device.read(&self.pool, &[region])?;
        Ok(vectors.chunks(self.kernel.layout.vectors()).map(|momentum| self.kernel.unpack(momentum)).collect())
    }
}

impl DeviceParticles for Particles<'_> {
    fn propose(&mut self, all: &[Trajectories]) -> Result<Vec<Vec<End>>> {
        self.run(all, &self.batch(all))
    }

    fn accept(&mut self, particle: usize) -> f64 {
        self.slots[particle].region |= 1;
        self.squared_jumps[particle]
    }

    fn resample(&mut self, first: usize, parents: &[usize]) {
        let inherited = Vec::from_iter(parents.iter().map(|parent| self.slots[first + parent]));
        self.slots[first..][..parents.len()].copy_from_slice(&inherited);
    }

    fn download(&self, particles: Range<usize>) -> Result<Vec<Vec<f32>>> {
        let pair = self.slots[particles.start].region / 2 * 2;
        let ranges =
            [pair, pair + 1].map(|region| self.place(region, particles.start)..self.place(region, particles.end));
        let vectors: Vec<Vector> = self.kernel.device.read(&self.pool, &ranges)?;
        let length = self.kernel.layout.vectors();
        let weights = |slot: &Slot| {
            let index = (slot.region - pair) * particles.len() + slot.particle - particles.start;
            self.kernel.unpack(&vectors[index * length..][..length])
        };
        Ok(self.slots[particles.clone()].iter().map(weights).collect())
    }
}
