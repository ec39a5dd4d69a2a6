//! One Metropolis-adjusted Hamiltonian move for each lane.

use super::Target;
use super::thermostat::Thermostat;
use crate::engine::{Batch, Block, Engine, LANES, LaneRng, Lanes, vectorized};
use crate::random::{Key, Stream};

/// The log of the Metropolis ratio, from the rise in energy. Tests put a wrong one in its place.
pub type Metropolis = fn(f64) -> f64;

pub const METROPOLIS: Metropolis = |rise| -rise;

/// The probability of accepting a trajectory along which the energy rose by `energy_rise`.
pub fn acceptance(metropolis: Metropolis, energy_rise: f64) -> f64 {
    if energy_rise.is_finite() { libm::exp(metropolis(energy_rise).min(0.0)) } else { 0.0 }
}

/// A chain's step size is drawn uniformly from zero to twice its `mean`. That prevents resonance, and the short steps reach
/// the narrow parts of a singular loss. A narrower range misses those parts, which hold 4% of the LLC of w₁²w₂².
pub(super) fn step_range(mean: f64) -> [f64; 2] {
    [0.0, 2.0 * mean]
}

/// What the Metropolis test needs to know of each lane's trajectory.
pub(super) struct TrajectoryEnds {
    pub losses: Lanes<f64>,
    pub energy_rises: Lanes<f64>,
    pub uniforms: Lanes<f64>,
}

pub struct Hmc<'a> {
    engine: &'a dyn Engine,
    target: &'a Target,
    /// The points that the leapfrog's force comes from. The Metropolis test always uses all.
    force: Batch<'a>,
    /// Each lane's nβ, and the factor for each parameter's step size. Both come from the target, unless a population
    /// overrides them.
    pub(super) nbetas: Lanes<f64>,
    pub(super) scales: &'a [f32],
    pub(super) thermostat: Option<Thermostat>,
    pub(super) rng: LaneRng,
    pub weights: Block,
    pub losses: Lanes<f64>,
    gradient: Block,
    // The proposal, kept here so that a move allocates nothing.
    pub(super) position: Block,
    momentum: Block,
    proposal_gradient: Block,
    steps: Block,
    zeros: Block,
}

impl<'a> Hmc<'a> {
    pub fn new(engine: &'a dyn Engine, target: &'a Target, weights: Block, rng: LaneRng) -> Self {
        let losses = engine.loss(&weights);
        Self::with_force(engine, target, Batch::Full, weights, losses, rng)
    }

    /// Starts from weights whose losses are already known.
    pub(super) fn with_force(
        engine: &'a dyn Engine,
        target: &'a Target,
        force: Batch<'a>,
        weights: Block,
        losses: Lanes<f64>,
        rng: LaneRng,
    ) -> Self {
        let zeros = Block::zeros(weights.dim());
        let [mut gradient, position, momentum, proposal_gradient, steps] = std::array::from_fn(|_| zeros.clone());
        engine.gradient(&weights, force, &mut gradient);
        let nbetas = [target.nbeta; LANES];
        let scales = &target.widths;
        Self {
            engine,
            target,
            force,
            nbetas,
            scales,
            thermostat: None,
            rng,
            weights,
            losses,
            gradient,
            position,
            momentum,
            proposal_gradient,
            steps,
            zeros,
        }
    }

    /// From now on the force comes from these weighted `rows`.
    pub(super) fn take_force_from(&mut self, rows: &'a [(u32, f32)]) {
        self.force = Batch::Weighted(rows);
        self.engine.gradient(&self.weights, self.force, &mut self.gradient);
    }

    fn update_force(&mut self) {
        self.engine.gradient(&self.position, self.force, &mut self.proposal_gradient);
    }

    /// Also returns the loss on all the points.
    fn update_force_and_loss(&mut self) -> Lanes<f64> {
        if let Batch::Full = self.force {
            return self.engine.loss_and_gradient(&self.position, &mut self.proposal_gradient);
        }
        self.update_force();
        self.engine.loss(&self.position)
    }

    /// Makes one move in each lane, and returns each one's probability of acceptance.
    pub fn advance(&mut self, steps: Lanes<f64>, leapfrogs: usize) -> Lanes<f64> {
        let ends = self.propose(steps.map(step_range), leapfrogs);
        std::array::from_fn(|lane| {
            let probability = acceptance(METROPOLIS, ends.energy_rises[lane]);
            if ends.uniforms[lane] < probability {
                self.losses[lane] = ends.losses[lane];
                for (to, from) in [(&mut self.weights, &self.position), (&mut self.gradient, &self.proposal_gradient)] {
                    to.rows_mut().iter_mut().zip(from.rows()).for_each(|(to, from)| to[lane] = from[lane]);
                }
            }
            probability
        })
    }

    /// Runs a trajectory in each lane, which ends at `position`. Its step is drawn uniformly from the lane's range.
    pub(super) fn propose(&mut self, ranges: Lanes<[f64; 2]>, leapfrogs: usize) -> TrajectoryEnds {
        let jitter = self.rng.uniform();
        let steps: Lanes<f32> = std::array::from_fn(|lane| {
            let [least, most] = ranges[lane];
            (least + (most - least) * jitter[lane]) as f32
        });
        // Scaling each parameter's step is what a diagonal mass matrix does.
        self.steps
            .rows_mut()
            .iter_mut()
            .zip(self.scales)
            .for_each(|(row, scale)| *row = steps.map(|step| step * scale));
        self.rng.gaussian(&mut self.momentum);
        self.position.copy_from_slice(&self.weights);
        self.proposal_gradient.copy_from_slice(&self.gradient);
        let before = self.energy(self.losses);

        self.kick_and_drift(0.5, 1.0);
        let mut heats = [0.0; LANES];
        let mut streams = None;
        for step in 1..leapfrogs {
            match self.thermostat {
                Some(thermostat) if thermostat.acts_after(step, leapfrogs) => {
                    let streams = streams.get_or_insert_with(|| self.streams());
                    self.refresh(thermostat, streams, &mut heats);
                }
                _ => {
                    self.update_force();
                    self.kick_and_drift(1.0, 1.0);
                }
            }
        }
        let losses = self.update_force_and_loss();
        self.kick_and_drift(0.5, 0.0);

        let after = self.energy(losses);
        let energy_rises = std::array::from_fn(|lane| after[lane] - before[lane] - heats[lane]);
        TrajectoryEnds { losses, energy_rises, uniforms: self.rng.uniform() }
    }

    /// A stream for each lane's thermostat.
    fn streams(&self) -> [Stream; LANES] {
        let key =
            |lane| self.rng.generator(lane).0.iter().fold(Key::new("thermostat"), |key, &word| key.with(word.into()));
        std::array::from_fn(|lane| key(lane).stream())
    }

    /// A leapfrog step with the thermostat's draw in the middle of its kick.
    fn refresh(&mut self, thermostat: Thermostat, streams: &mut [Stream; LANES], heats: &mut Lanes<f64>) {
        let mut losses = [f64::NAN; LANES];
        if thermostat.noise.is_some() {
            losses = self.update_force_and_loss();
        } else {
            self.update_force();
        }
        self.kick_and_drift(0.5, 0.0);
        let squares = self.momentum.squared_distance(&self.zeros);
        let mut momentum_factors = [1.0; LANES];
        let mut step_factors = [1.0; LANES];
        for (lane, stream) in streams.iter_mut().enumerate() {
            let drawn = thermostat.draw(self.momentum.dim(), squares[lane], self.nbetas[lane], losses[lane], stream);
            momentum_factors[lane] = drawn.momentum_factor;
            heats[lane] += drawn.heat;
            if drawn.nbeta != self.nbetas[lane] {
                step_factors[lane] = (self.nbetas[lane] / drawn.nbeta).sqrt() as f32;
                self.nbetas[lane] = drawn.nbeta;
            }
        }
        for (block, factors) in [(&mut self.momentum, momentum_factors), (&mut self.steps, step_factors)] {
            block.rows_mut().iter_mut().for_each(|row| *row = std::array::from_fn(|lane| row[lane] * factors[lane]));
        }
        self.kick_and_drift(0.5, 1.0);
    }

    fn energy(&self, losses: Lanes<f64>) -> Lanes<f64> {
        let prior_energy = self.target.prior_energy(&self.position);
        let squared_momentum = self.momentum.squared_distance(&self.zeros);
        std::array::from_fn(|lane| {
            self.nbetas[lane] * losses[lane] + 0.5 * (prior_energy[lane] + squared_momentum[lane])
        })
    }

    /// Moves the momentum by `kick` steps of the force, then the position by `drift` steps of the momentum.
    fn kick_and_drift(&mut self, kick: f32, drift: f32) {
        let target = self.target;
        let nbetas = self.nbetas.map(|nbeta| nbeta as f32);
        vectorized(
            #[inline(always)]
            || {
                let state = self.position.rows_mut().iter_mut().zip(self.momentum.rows_mut());
                let pulls = self.proposal_gradient.rows().iter().zip(target.centre.rows()).zip(target.stiffness.rows());
                for (((w, p), ((proposal_gradient, centre), stiffness)), step) in
                    state.zip(pulls).zip(self.steps.rows())
                {
                    let (mut position, mut momentum) = (*w, *p);
                    for lane in 0..LANES {
                        let force = nbetas[lane]
                            .mul_add(proposal_gradient[lane], stiffness[lane] * (position[lane] - centre[lane]));
                        momentum[lane] = (-kick * step[lane]).mul_add(force, momentum[lane]);
                        position[lane] = (drift * step[lane]).mul_add(momentum[lane], position[lane]);
                    }
                    (*w, *p) = (position, momentum);
                }
            },
        );
    }
}
