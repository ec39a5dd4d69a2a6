//! Independent HMC chains that each tune their own step size, on the CPU or on a GPU.

use super::hmc::{Hmc, METROPOLIS, acceptance, step_range};
use super::{Accelerator, Centre, DeviceParticles, Leapfrog, Start, Trajectories};
use crate::error::Result;
use crate::model::prior::Prior;
use crate::random::Key;

/// The acceptance rate at which step-size adaptation aims.
const TARGET_ACCEPTANCE: f64 = 0.65;

/// Adapts a step size after a move with the given acceptance probability. `gain` sets how fast it responds.
pub fn tuned(step: f64, acceptance: f64, gain: f64) -> f64 {
    step * libm::exp(gain * (acceptance - TARGET_ACCEPTANCE))
}

pub trait Chains<'a> {
    /// Each chain's loss on all the points.
    fn losses(&self) -> &[f64];

    /// From now on the force comes from these weighted `rows`.
    fn use_subset(&mut self, rows: &'a [(u32, f32)]);

    /// Makes one move in each chain, with its mean step size, and returns each one's probability of acceptance.
    fn make_move(&mut self, steps: &[f64], leapfrogs: usize) -> Vec<f64>;

    /// Makes `moves` moves while each chain tunes its own step from `first_step`, and returns the steps.
    fn warm_up(&mut self, first_step: f64, moves: usize, leapfrogs: usize) -> Vec<f64> {
        let mut steps = vec![first_step; self.losses().len()];
        for done in 0..moves {
            let acceptances = self.make_move(&steps, leapfrogs);
            let gain = 2.0 / (1.0 + done as f64 / 4.0).sqrt();
            steps.iter_mut().zip(acceptances).for_each(|(step, acceptance)| *step = tuned(*step, acceptance, gain));
        }
        steps
    }
}

impl<'a> Chains<'a> for Hmc<'a> {
    fn losses(&self) -> &[f64] {
        &self.losses
    }

    fn use_subset(&mut self, rows: &'a [(u32, f32)]) {
        self.take_force_from(rows);
    }

    fn make_move(&mut self, steps: &[f64], leapfrogs: usize) -> Vec<f64> {
        self.advance(std::array::from_fn(|lane| steps[lane]), leapfrogs).to_vec()
    }
}

/// Chains on a GPU, each on the local posterior about its start.
pub struct DeviceChains<'a> {
    /// After a failure the chains stand still, and [`Self::finish`] gives the error.
    particles: Result<Box<dyn DeviceParticles + 'a>>,
    spring: Prior,
    nbeta: f64,
    keys: Vec<Key>,
    losses: Vec<f64>,
    subset: Option<&'a [(u32, f32)]>,
    moves: u64,
}

impl<'a> DeviceChains<'a> {
    /// Each chain is given by its key and its start, whose loss is in `losses`.
    pub fn new(
        accelerator: &'a dyn Accelerator,
        chains: &[(Key, &[f32])],
        losses: Vec<f64>,
        nbeta: f64,
        localization: f64,
    ) -> Self {
        let (keys, starts): (Vec<Key>, Vec<&[f32]>) = chains.iter().copied().unzip();
        let spring = Prior::with_sigmas(&vec![1.0 / localization.sqrt(); starts[0].len()]);
        let particles = accelerator.upload(&starts, &spring, Centre::Start);
        Self { particles, spring, nbeta, keys, losses, subset: None, moves: 0 }
    }

    pub fn finish(self) -> Result<()> {
        self.particles.map(drop)
    }
}

impl<'a> Chains<'a> for DeviceChains<'a> {
    fn losses(&self) -> &[f64] {
        &self.losses
    }

    fn use_subset(&mut self, rows: &'a [(u32, f32)]) {
        self.subset = Some(rows);
    }

    fn make_move(&mut self, steps: &[f64], leapfrogs: usize) -> Vec<f64> {
        let mut probabilities = vec![0.0; steps.len()];
        let Ok(particles) = &mut self.particles else { return probabilities };
        self.moves += 1;
        let start = |chain: usize| Start {
            loss: self.losses[chain],
            nbeta: self.nbeta,
            step_range: step_range(steps[chain]),
            key: self.keys[chain].with(self.moves),
        };
        let leapfrog = Leapfrog {
            prior: &self.spring,
            subset: self.subset,
            scales: &self.spring.widths,
            steps: leapfrogs,
            thermostat: None,
            corner: 0.0,
        };
        let starts = (0..steps.len()).map(start).collect();
        match particles.propose(&[Trajectories { first_particle: 0, starts, leapfrog }]) {
            Ok(ends) => {
                for (chain, end) in ends[0].iter().enumerate() {
                    probabilities[chain] = acceptance(METROPOLIS, end.energy_rise);
                    if end.uniform < probabilities[chain] {
                        particles.accept(chain);
                        self.losses[chain] = end.loss;
                    }
                }
            }
            Err(error) => self.particles = Err(error),
        }
        probabilities
    }
}
