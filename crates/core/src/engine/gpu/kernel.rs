//! One network's compiled shader with its table, and how a batch of trajectories is cut into dispatches.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytemuck::{Pod, Zeroable};

use super::GpuKind;
use super::device::{Buffer, Device, Pipeline};
use super::layout::{Layout, UNROLLED_ROWS, Vector};
use super::shader::{self, PARTIAL_SUMS};
use crate::error::{Result, require};
use crate::model::data::Dataset;
use crate::model::network::Network;

/// With more rows, adding their losses in single precision would begin to affect the Metropolis test.
const MAX_ROWS: usize = 200_000;
/// Rows times parameters. A dispatch takes at least one gradient, and this keeps that short.
const MAX_SIZE: usize = 200_000_000;
/// A desktop's driver resets a device whose dispatch takes a few seconds, so each aims at this many.
const SECONDS_IN_A_DISPATCH: f64 = 0.1;
/// The rows times parameters, over all its steps and walkers, that the first dispatch may have.
const FIRST_ALLOWANCE: f64 = 1e9;
const MAX_WORKGROUPS: usize = 32_768;
/// Mesa's software device ends a shader's loops after 65,535 turns in all.
const SOFTWARE_TURNS: usize = 50_000;

/// What one dispatch does. It computes the force for the steps from the first up to the end.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Dispatch {
    first_walker: u32,
    first_step: u32,
    end_step: u32,
    points: u32,
}

/// A row of the table, and the factor by which its loss counts.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Row(pub u32, pub f32);

/// One trajectory, as the shader reads it.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Walker {
    pub key: [u32; 2],
    /// Places in the pool: of the weights before the move, the same after rescaling, the proposal, the prior's centre and
    /// the momentum.
    pub start: u32,
    pub kept: u32,
    pub end: u32,
    pub centre: u32,
    pub momentum: u32,
    /// Places among the numbers.
    pub scales: u32,
    pub gammas: u32,
    /// The first row of the force's list, and their number.
    pub force: [u32; 2],
    pub steps: u32,
    /// The thermostat's.
    pub period: u32,
    pub flags: u32,
    pub step_size: f32,
    pub nbeta: f32,
    pub corner: f32,
    /// The range within which a learned noise's nβ is drawn.
    pub nbeta_range: [f32; 2],
    pub padding: u32,
}

pub const DRAWS_MOMENTUM: u32 = 1;
pub const RESCALES: u32 = 2;
pub const DRAWS_NOISE: u32 = 4;

/// How far a trajectory has come, as the shader writes it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Progress {
    pub nbeta: f32,
    step_size: f32,
    pub noise_heat: f32,
    steps_done: u32,
    sums: [Vector; PARTIAL_SUMS],
}

/// A trajectory's totals.
pub struct Totals {
    /// Summed over all the rows, at the end.
    pub loss: f64,
    /// The rise in the prior's energy and the kinetic energy, less what the thermostat added to the latter.
    pub energy_rise: f64,
    /// In units of the prior's σ.
    pub squared_jump: f64,
    /// Summed over the subset's rows.
    pub subset_loss_rise: f64,
}

impl Progress {
    pub fn totals(&self) -> Totals {
        let [loss, energy_rise, squared_jump, subset_loss_rise] =
            std::array::from_fn(|which| self.sums.iter().map(|sums| f64::from(sums[which])).sum());
        Totals { loss, energy_rise, squared_jump, subset_loss_rise }
    }
}

/// What the shader reads for one move, beside the table and the pool.
pub struct Batch {
    pub walkers: Vec<Walker>,
    /// All the rows, and then the subsets.
    pub rows: Vec<Row>,
    /// The prior's precisions, and then whatever the walkers point to.
    pub numbers: Vec<Vector>,
}

pub struct Kernel {
    pub device: Arc<Device>,
    pub layout: Layout,
    pub points: usize,
    places: Vec<usize>,
    pipeline: Pipeline,
    table: Buffer,
    /// The size of the next dispatch, which follows the time that the last took. How a trajectory is cut up never changes its
    /// bits. The lock is held while the device works, so that the times are this kernel's own.
    pub(super) allowance: Mutex<f64>,
    /// The most steps in one dispatch.
    pub(super) max_steps: usize,
}

impl Kernel {
    pub fn new(device: Arc<Device>, network: &Network, data: &Dataset) -> Result<Self> {
        let points = data.len();
        require!(points <= MAX_ROWS, "the GPU engine takes at most {MAX_ROWS} rows, not {points}; use the CPU engine");
        require!(
            points * network.dim() <= MAX_SIZE,
            "the GPU engine takes at most {MAX_SIZE} rows times parameters, not {points} × {}; use the CPU engine",
            network.dim()
        );
        let layout = Layout::new(network, device.workgroup_memory)?;
        let row_length = 4 * shader::row_vectors(network);
        let mut table = vec![0.0; points * row_length];
        for (column, values) in [data.columns(), network.likelihood.targets(data)].concat().chunks(points).enumerate() {
            table.chunks_mut(row_length).zip(values).for_each(|(row, &value)| row[column] = value);
        }
        let max_steps = match device.kind {
            GpuKind::Software => (SOFTWARE_TURNS / turns_in_a_step(&layout, points)).max(1),
            _ => usize::MAX,
        };
        Ok(Self {
            pipeline: device.compile(shader::source(network, &layout))?,
            table: device.upload(&table)?,
            places: layout.places(),
            allowance: Mutex::new(FIRST_ALLOWANCE),
            max_steps,
            points,
            layout,
            device,
        })
    }

    pub fn dim(&self) -> usize {
        self.places.len()
    }

    /// One number for each parameter, as the shader lays them out.
    pub fn pack(&self, values: impl IntoIterator<Item = f32>) -> Vec<Vector> {
        let mut vectors = vec![[0.0; 4]; self.layout.vectors()];
        self.places.iter().zip(values).for_each(|(&place, value)| vectors.as_flattened_mut()[place] = value);
        vectors
    }

    pub fn unpack(&self, vectors: &[Vector]) -> Vec<f32> {
        self.places.iter().map(|&place| vectors.as_flattened()[place]).collect()
    }

    /// A batch with no walkers yet, for a prior with these packed precisions.
    pub fn batch(&self, precisions: Vec<Vector>) -> Batch {
        let rows = (0..self.points as u32).map(|row| Row(row, 1.0)).collect();
        Batch { walkers: Vec::new(), rows, numbers: precisions }
    }

    /// Runs each walker's trajectory to its end.
    pub fn run(&self, pool: &Buffer, batch: &Batch) -> Result<Vec<Progress>> {
        let device = &self.device;
        let count = batch.walkers.len();
        let dispatch = device.zeros::<Dispatch>(1)?;
        let progress = device.zeros::<Progress>(count)?;
        let buffers = [
            &dispatch,
            &self.table,
            &device.upload(&batch.rows)?,
            &device.upload(&batch.numbers)?,
            &device.upload(&batch.walkers)?,
            pool,
            &device.zeros::<Vector>(count * self.layout.threads)?,
            &progress,
        ];
        let most = |number: fn(&Walker) -> u32| batch.walkers.iter().map(number).max().unwrap_or(0) as usize;
        let forces = most(|walker| walker.steps) + 1;
        let size_of_a_step = (most(|walker| walker.force[1]) * self.dim()) as f64;
        let busy = device.kind.chains();

        let mut allowance = self.allowance.lock().expect("a dispatch does not panic");
        let at_once = ((*allowance / size_of_a_step) as usize).clamp(busy, MAX_WORKGROUPS);
        for first_walker in (0..count).step_by(at_once) {
            let workgroups = at_once.min(count - first_walker);
            // Fewer walkers than fill the device take no less time.
            let size = size_of_a_step * workgroups.max(busy) as f64;
            let mut first_step = 0;
            while first_step < forces {
                let steps = ((*allowance / size) as usize).clamp(1, self.max_steps).min(forces - first_step);
                let [first_walker, first, end_step, points] =
                    [first_walker, first_step, first_step + steps, self.points].map(|number| number as u32);
                device.write(&dispatch, 0, &[Dispatch { first_walker, first_step: first, end_step, points }]);
                let began = Instant::now();
                device.dispatch(&self.pipeline, &buffers, workgroups)?;
                let affordable = size * steps as f64 * SECONDS_IN_A_DISPATCH / began.elapsed().as_secs_f64();
                *allowance = affordable.min(4.0 * *allowance);
                first_step += steps;
            }
        }
        drop(allowance);

        let ends: Vec<Progress> = device.read(&progress, std::slice::from_ref(&(0..count)))?;
        if ends.iter().zip(&batch.walkers).any(|(end, walker)| end.steps_done != walker.steps + 1) {
            return Err(device.error("cut a computation short, as a driver does when one takes too long"));
        }
        Ok(ends)
    }
}

/// A generous count of the turns of all the loops in one leapfrog step.
fn turns_in_a_step(layout: &Layout, points: usize) -> usize {
    let outputs = layout.layers[layout.layers.len() - 1].layer.outputs;
    let for_a_row = layout.threads / layout.slices / UNROLLED_ROWS + 4 + 9 * (outputs + 1);
    let for_the_kicks = 2 * layout.vectors().div_ceil(layout.threads) * (layout.slices + 2);
    points.div_ceil(layout.threads) * for_a_row + for_the_kicks + layout.threads + 8
}
