//! HMC trajectories for a whole population, in terms that say nothing of how an engine lays its work out.

use super::hmc::{Hmc, METROPOLIS, acceptance};
use super::{Batch, Block, Engine, Generator, LANES, LaneRng, Target, Thermostat, lanes_of};
use crate::model::prior::Prior;
use crate::parallel;

/// One member of a population.
#[derive(Clone)]
pub struct Walker {
    pub weights: Vec<f32>,
    /// The loss on all the points.
    pub loss: f64,
    /// The nβ of the density that it samples.
    pub nbeta: f64,
    /// The walker's step size is drawn uniformly from this range.
    pub step_range: [f64; 2],
    /// The source of all the walker's randomness, so that its path does not depend on the other walkers.
    pub generator: Generator,
}

/// A leapfrog trajectory under the energy nβ·L − log ρ.
///
/// A walker's momentum is standard normal.
pub struct Leapfrog<'a> {
    pub prior: &'a Prior,
    /// The rows on which the gradient is computed, each with its weight. `None` means all the rows.
    pub subset: Option<&'a [(u32, f32)]>,
    /// The factor for each parameter's step size.
    pub scales: &'a [f32],
    pub steps: usize,
    pub thermostat: Option<Thermostat>,
    /// The half-width over which the force may round each ReLU's corner, or 0. An engine may ignore it.
    pub corner: f32,
}

/// Where a trajectory ended.
pub struct Proposal {
    pub weights: Vec<f32>,
    /// The loss on all the points, even if the gradient used a subset.
    pub loss: f64,
    /// How much the total energy rose on the way, less the heat from a thermostat.
    pub energy_rise: f64,
    /// A uniform number on (0, 1), for the Metropolis test.
    pub uniform: f64,
}

impl Walker {
    /// Makes the Metropolis test, moves to the proposal if it is accepted, and returns the probability of acceptance.
    pub fn consider(&mut self, proposal: Proposal) -> f64 {
        let probability = acceptance(METROPOLIS, proposal.energy_rise);
        if proposal.uniform < probability {
            self.weights = proposal.weights;
            self.loss = proposal.loss;
        }
        probability
    }
}

/// [`Engine::trajectories`], a block of walkers at a time, on rayon's threads.
pub fn trajectories_by_block(engine: &dyn Engine, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
    let target = Target::tempered(walkers[0].nbeta, leapfrog.prior);
    let force = leapfrog.subset.map_or(Batch::Full, Batch::Weighted);
    let run_block = |walkers: &mut [Walker]| {
        let weights = Block::from_vectors(&lanes_of(walkers, |walker| &walker.weights));
        let losses = lanes_of(walkers, |walker| walker.loss);
        let rng = LaneRng::from_generators(lanes_of(walkers, |walker| walker.generator));
        let mut hmc = Hmc::with_force(engine, &target, force, weights, losses, rng);
        hmc.nbetas = lanes_of(walkers, |walker| walker.nbeta);
        hmc.scales = leapfrog.scales;
        hmc.thermostat = leapfrog.thermostat;
        let ends = hmc.propose(lanes_of(walkers, |walker| walker.step_range), leapfrog.steps);
        let mut proposals = Vec::with_capacity(walkers.len());
        for (lane, walker) in walkers.iter_mut().enumerate() {
            walker.generator = hmc.rng.generator(lane);
            proposals.push(Proposal {
                weights: hmc.position.lane(lane),
                loss: ends.losses[lane],
                energy_rise: ends.energy_rises[lane],
                uniform: ends.uniforms[lane],
            });
        }
        proposals
    };
    parallel::flat_map(walkers.chunks_mut(LANES), run_block)
}
