//! Losses and gradients for a block of parameter vectors at once, and HMC trajectories for a whole population.

mod accelerator;
mod block;
mod candle;
pub mod chains;
mod custom;
mod forward;
mod gpu;
pub mod hmc;
mod population;
mod rng;
mod simd;
mod target;
#[cfg(test)]
mod tests;
mod thermostat;

use serde::{Deserialize, Serialize};

use crate::model::data::Dataset;
use crate::model::network::Network;
use crate::sample::method::{Form, Method};
pub use accelerator::{Accelerator, Centre, DeviceParticles, End, Start, Trajectories};
pub use block::{Block, LANES, Lanes, lanes_of};
pub use custom::{Custom, Loss};
pub use forward::{active, logits, predictions};
pub use gpu::{Gpu, GpuKind};
pub use population::{Leapfrog, Proposal, Walker, trajectories_by_block};
pub use rng::{Generator, LaneRng};
pub use simd::{instruction_set, vectorized};
pub use target::Target;
pub use thermostat::Thermostat;

/// The points that a loss is averaged over.
#[derive(Clone, Copy)]
pub enum Batch<'a> {
    Full,
    /// Each lane's own points, by their rows in the data.
    Points(&'a [Lanes<u32>]),
    /// The same points for every lane, each with the weight of its loss. For gradients only.
    Weighted(&'a [(u32, f32)]),
}

impl Block {
    /// ‖self − other‖² in each lane, summed in f64 in index order.
    pub fn squared_distance(&self, other: &Self) -> Lanes<f64> {
        vectorized(
            #[inline(always)]
            || {
                let mut sums = [0.0; LANES];
                for (a, b) in self.rows().iter().zip(other.rows()) {
                    for lane in 0..LANES {
                        let gap = f64::from(a[lane] - b[lane]);
                        sums[lane] += gap * gap;
                    }
                }
                sums
            },
        )
    }
}

/// ‖a − b‖², in sixteen running sums so that the loop vectorises.
pub fn squared_distance(a: &[f32], b: &[f32]) -> f64 {
    let (a, a_rest) = a.as_chunks::<16>();
    let (b, b_rest) = b.as_chunks::<16>();
    vectorized(
        #[inline(always)]
        || {
            let mut sums = [0f32; 16];
            for (a, b) in a.iter().zip(b) {
                for i in 0..16 {
                    sums[i] += (a[i] - b[i]) * (a[i] - b[i]);
                }
            }
            // If the compiler sees how the sums are added up, it splits the loop above into narrow vectors.
            let sums = std::hint::black_box(sums);
            let halves: [f32; 8] = std::array::from_fn(|i| sums[i] + sums[i + 8]);
            let quarters: [f32; 4] = std::array::from_fn(|i| halves[i] + halves[i + 4]);
            let mut rest = 0.0;
            for (a, b) in a_rest.iter().zip(b_rest) {
                rest += (a - b) * (a - b);
            }
            f64::from(quarters[0] + quarters[1] + quarters[2] + quarters[3] + rest)
        },
    )
}

/// A mean loss L(w) over some points. No lane's result may depend on another lane.
pub trait Engine: Sync {
    fn dim(&self) -> usize;

    /// The number of data points, n.
    fn points(&self) -> usize;

    /// L on all the points.
    fn loss(&self, weights: &Block) -> Lanes<f64>;

    /// Overwrites `gradient` with ∇L on the batch.
    fn gradient(&self, weights: &Block, batch: Batch, gradient: &mut Block);

    /// L and ∇L on all the points.
    fn loss_and_gradient(&self, weights: &Block, gradient: &mut Block) -> Lanes<f64> {
        self.gradient(weights, Batch::Full, gradient);
        self.loss(weights)
    }

    /// Runs one HMC trajectory from each walker, and advances the walker's generator. The sampler then makes the
    /// Metropolis test. Nearly all of the sampler's time on the CPU is spent here. [`trajectories_by_block`] does it
    /// for any engine.
    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal>;
}

/// Each network's L on all the points.
pub fn losses(engine: &dyn Engine, networks: &[impl AsRef<[f32]> + Sync]) -> Vec<f64> {
    crate::parallel::flat_map(networks.chunks(LANES), |block| {
        engine.loss(&Block::from_vectors(block)).into_iter().take(block.len())
    })
}

/// The loss of each of a method's draws. It is NaN if the draws are predictions.
pub fn method_losses(engine: &dyn Engine, method: &Method) -> Vec<f64> {
    match method.form {
        Form::Weights => losses(engine, &Vec::from_iter(method.members())),
        Form::Predictions => vec![f64::NAN; method.draws],
    }
}

/// Each network's ∇L on all the points.
pub fn gradients(engine: &dyn Engine, networks: &[&[f32]]) -> Vec<Vec<f32>> {
    crate::parallel::flat_map(networks.chunks(LANES), |block| {
        let mut gradient = Block::zeros(engine.dim());
        engine.gradient(&Block::from_vectors(block), Batch::Full, &mut gradient);
        (0..block.len()).map(move |lane| gradient.lane(lane))
    })
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EngineKind {
    /// One network in each vector lane.
    #[default]
    Simd,
    /// The same network in candle-nn, with autograd.
    Candle,
    /// HMC on a [`Gpu`], and all else as `Simd`.
    Gpu,
}

impl EngineKind {
    /// The engine that does whatever is not HMC.
    pub fn on_cpu(self) -> Self {
        if self == Self::Gpu { Self::Simd } else { self }
    }

    pub fn build(self, network: &Network, data: &Dataset) -> Box<dyn Engine + Send> {
        match self {
            Self::Simd | Self::Gpu => Box::new(simd::Simd::new(network, data)),
            Self::Candle => Box::new(candle::Candle::new(network, data)),
        }
    }
}
