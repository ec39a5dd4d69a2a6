//! Hamiltonian Monte Carlo (HMC): its step sizes, path length and subset of rows, how they adapt, and what a move costs.
//!
//! They change only between legs. A few particles that tuned their own moves as they went would linger where moves go
//! well, and that would bias log Z at any effort.

use serde::{Deserialize, Serialize};

use super::density::Density;
use super::subset::GROUP;
use crate::engine::gradients;
use crate::model::Problem;
use crate::model::network::Activation;
use crate::stats::mean_of;

/// The [`jump`](super::autocorrelation::jump) that a move aims at. Long moves are the cheaper way to mix, since the
/// squared jump grows with the square of the length.
const TARGET_JUMP: f64 = 0.3;
/// The acceptance rate that the leapfrog's own error should leave.
const TARGET_ACCEPTANCE: f64 = 0.7;
/// The acceptance that a subset may cost.
const MAX_ACCEPTANCE_LOSS: f64 = 0.15;
/// The longest path, in units of the prior's σ. A longer one would only retrace itself.
const MAX_PATH_LENGTH: f64 = 2.0;
const MIN_LEAPFROGS: f64 = 6.0;
pub const MAX_LEAPFROGS: f64 = 1024.0;
/// The number of leapfrog steps between the thermostat's draws.
pub const THERMOSTAT_PERIOD: usize = 16;
/// The force has a ReLU's corner rounded over this number of steps each way, but over no more than [`MAX_CORNER`].
const STEPS_IN_A_CORNER: f64 = 6.0;
const MAX_CORNER: f64 = 0.1;
/// Rounding makes a step about a quarter slower. That pays only where steps are shorter than this, in units of σ.
const MAX_STEP_FOR_ROUNDING: f64 = 0.025;
/// The curvature so far counts as this number of measurements, which steadies it where there are few particles.
const WEIGHT_OF_THE_PAST: f64 = 4.0;
/// The CPU measures the curvatures, and must not keep a GPU with thousands of particles waiting.
const MAX_PARTICLES_MEASURED: usize = 64;

/// The mean of what has been added.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Average {
    sum: f64,
    count: f64,
}

impl Average {
    pub fn add(&mut self, value: f64) {
        self.merge(Self { sum: value, count: 1.0 });
    }

    fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.count += other.count;
    }

    fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// How some moves went.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct MoveStatistics {
    pub acceptance: Average,
    /// The acceptance that was lost because the force came from a subset.
    pub acceptance_loss: Average,
    /// As [`jump`](super::autocorrelation::jump) gives it.
    pub jump: Average,
    /// The variance of nβ·L between the particles.
    pub variance: Average,
}

impl MoveStatistics {
    pub fn merge(&mut self, other: Self) {
        self.acceptance.merge(other.acceptance);
        self.acceptance_loss.merge(other.acceptance_loss);
        self.jump.merge(other.jump);
        self.variance.merge(other.variance);
    }
}

/// Measurements of the loss's mean second derivative, in units of the prior's σ, for each of [`Density::groups`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Curvatures(Vec<Average>);

impl Curvatures {
    /// The mean squared force on a parameter is its mean curvature. Each particle is at its own nβ.
    pub fn measure(&mut self, density: Density, particles: &[Vec<f32>], nbetas: &[f64]) {
        let sigmas = Vec::from_iter(density.prior.sigmas());
        let spacing = particles.len().div_ceil(MAX_PARTICLES_MEASURED);
        let particles = Vec::from_iter(particles.iter().step_by(spacing).map(Vec::as_slice));
        let slopes = gradients(density.engine, &particles);
        let groups = density.groups();
        self.0.resize(groups.len(), Average::default());
        for (group, curvature) in groups.iter().zip(&mut self.0) {
            for ((weights, slope), nbeta) in particles.iter().zip(&slopes).zip(nbetas.iter().step_by(spacing)) {
                let force = |&i: &usize| sigmas[i] * nbeta * f64::from(slope[i]) + f64::from(weights[i]) / sigmas[i];
                curvature.add((mean_of(group, |i| force(i).powi(2)) - 1.0) / nbeta);
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuning {
    /// The step size, in units of the one that the curvatures suggest.
    step: f64,
    pub leapfrogs: f64,
    /// The number of rows that the force needs. Past half of them it takes all.
    subset_size: f64,
    /// The standard deviation of nβ·L.
    pub deviation: f64,
    /// As in [`Curvatures`]. There are none until they have been measured.
    curvatures: Vec<f64>,
}

impl Tuning {
    /// For particles that are close to the prior's.
    pub fn new(density: Density) -> Self {
        Self {
            step: (density.engine.dim() as f64).sqrt().sqrt(),
            leapfrogs: MIN_LEAPFROGS,
            subset_size: smallest_subset(density),
            deviation: 1.0,
            curvatures: Vec::new(),
        }
    }

    /// For particles that are far from the prior, where a subset may not do.
    pub fn with_all_rows(density: Density) -> Self {
        Self { subset_size: density.engine.points() as f64, ..Self::new(density) }
    }

    pub fn to_numbers(&self) -> Vec<f64> {
        [&[self.step, self.leapfrogs, self.subset_size, self.deviation], &self.curvatures[..]].concat()
    }

    pub fn from_numbers(numbers: &[f64]) -> Option<Self> {
        let (&[step, leapfrogs, subset_size, deviation], curvatures) = numbers.split_first_chunk()?;
        Some(Self { step, leapfrogs, subset_size, deviation, curvatures: curvatures.to_vec() })
    }

    /// Each parameter's mean step size at this nβ, in units of its σ.
    ///
    /// It goes as the curvature to the power −⅜. The power −½ would suit the stiff directions alone, but the flat ones have
    /// to be crossed as well.
    pub fn steps(&self, density: Density, nbeta: f64) -> Vec<f64> {
        let groups = density.groups();
        let fourth_root = |group: usize| (1.0 + nbeta * self.curvatures.get(group).unwrap_or(&0.0)).sqrt().sqrt();
        let total: f64 =
            groups.iter().enumerate().map(|(group, members)| members.len() as f64 * fourth_root(group)).sum();
        let mut steps = vec![0.0; density.engine.dim()];
        for (group, members) in groups.iter().enumerate() {
            let step = self.step / (total * fourth_root(group).powi(3)).sqrt();
            members.iter().for_each(|&i| steps[i] = step);
        }
        steps
    }

    /// The number of rows that give a move's force.
    pub fn rows(&self, density: Density) -> usize {
        let all = density.engine.points();
        let size = self.subset_size as usize;
        if allows_subsets(density) && 2 * size <= all { size } else { all }
    }

    /// The work of one particle's move, in core-minutes.
    pub fn work(&self, density: Density) -> f64 {
        let metropolis_test = density.work_of_a_step(density.engine.points()) / 2.0;
        (self.leapfrogs + 1.0) * density.work_of_a_step(self.rows(density)) + metropolis_test
    }

    /// Goes back to subsets if a `trial` of this number of rows cost little acceptance.
    pub fn reconsider_subsets(&mut self, trial: MoveStatistics, rows: usize) {
        if trial.acceptance_loss.get().is_some_and(|lost| lost < MAX_ACCEPTANCE_LOSS / 2.0) {
            self.subset_size = rows as f64;
        }
    }

    /// Adapts after a leg that ended at this nβ.
    pub fn adapt(&mut self, density: Density, statistics: MoveStatistics, curvatures: &Curvatures, nbeta: f64) {
        if !curvatures.0.is_empty() {
            let updated = |(group, mut measured): (usize, Average)| {
                if let Some(past) = self.curvatures.get(group) {
                    measured.merge(Average { sum: WEIGHT_OF_THE_PAST * past, count: WEIGHT_OF_THE_PAST });
                }
                measured.get().unwrap_or(0.0).max(0.0)
            };
            self.curvatures = curvatures.0.iter().copied().enumerate().map(updated).collect();
        }
        self.deviation = statistics.variance.get().map_or(self.deviation, f64::sqrt);
        let (Some(acceptance), Some(jump)) = (statistics.acceptance.get(), statistics.jump.get()) else { return };
        // The step answers only for the leapfrog's own error. No step mends a poor subset, and trying would shrink it
        // until the particles stood still.
        let lost = statistics.acceptance_loss.get();
        self.step *= libm::exp(1.5 * (acceptance + lost.unwrap_or(0.0) - TARGET_ACCEPTANCE));
        if let Some(lost) = lost {
            let growth = libm::exp(4.0 * (lost - MAX_ACCEPTANCE_LOSS));
            self.subset_size = (self.subset_size * growth).max(smallest_subset(density));
        }
        let typical_step = mean_of(self.steps(density, nbeta), |step| step * step).sqrt();
        let longest = (MAX_PATH_LENGTH / typical_step).clamp(2.0, MAX_LEAPFROGS);
        let growth = (TARGET_JUMP / jump).sqrt().clamp(0.7, 2.0);
        self.leapfrogs = (self.leapfrogs * growth).max(MIN_LEAPFROGS).min(longest);
    }
}

/// The half-width over which the force rounds each ReLU's corner, or 0. The `steps` are in units of the prior's σ.
///
/// A corner makes the force jump, and the leapfrog's error at those jumps limits the step. The Metropolis test uses the true
/// energy, so the rounding biases nothing.
pub fn corner(density: Density, steps: &[f64]) -> f32 {
    let has_corners = density
        .problem
        .is_some_and(|Problem { network, .. }| network.activation == Activation::Relu && !network.is_linear());
    if !has_corners || mean_of(steps, |step| step * step).sqrt() > MAX_STEP_FOR_ROUNDING {
        return 0.0;
    }
    let typical_step = mean_of(steps.iter().zip(density.prior.sigmas()), |(step, sigma)| (step * sigma).powi(2)).sqrt();
    (STEPS_IN_A_CORNER * typical_step).min(MAX_CORNER) as f32
}

pub fn allows_subsets(density: Density) -> bool {
    density.problem.is_some() && density.engine.points() >= 4 * GROUP
}

/// The Metropolis test takes all the rows, so a smaller subset would save little.
fn smallest_subset(density: Density) -> f64 {
    (density.engine.points() / 16).max(GROUP) as f64
}
