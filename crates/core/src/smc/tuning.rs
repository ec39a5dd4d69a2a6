//! How the particles are moved, and how that is steered by the moves before.
//!
//! It changes only between legs. A few particles that steered their own moves as they went would linger where moves go
//! well, and that would bias log Z at any effort.

use serde::{Deserialize, Serialize};

use super::Smc;
use super::subset::GROUP;
use crate::engine::gradients;
use crate::stats::mean_of;

/// The [`jump`](super::mixing::jump) that a move aims at. Long moves are the cheaper way to mix, since the squared jump
/// grows with the square of the length.
const JUMP: f64 = 0.3;
/// The acceptance that the leapfrog's own error should leave.
const ACCEPTANCE: f64 = 0.7;
/// The acceptance that a subset may cost.
const TOLL: f64 = 0.15;
/// No move travels more than this many prior widths, since more would only retrace.
const TRAVEL: f64 = 2.0;
const FEWEST_LEAPFROGS: f64 = 6.0;
pub const MOST_LEAPFROGS: f64 = 1024.0;

/// The mean of what has been added.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Average {
    sum: f64,
    count: f64,
}

impl Average {
    pub fn add(&mut self, value: f64) {
        *self = Self { sum: self.sum + value, count: self.count + 1.0 };
    }

    fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// How the moves of one leg went.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub acceptance: Average,
    /// The acceptance that was lost because the force came from a subset.
    pub toll: Average,
    /// As [`jump`](super::mixing::jump) gives it.
    pub jump: Average,
    /// The variance of nβ·L.
    pub variance: Average,
    /// For each group of parameters, as in [`Tuning`].
    curvatures: Vec<Average>,
}

impl Tally {
    /// The mean squared force on a parameter is its mean curvature. Each particle is at its own nβ.
    pub fn measure_curvatures(&mut self, smc: &Smc, particles: &[&[f32]], nbetas: &[f64]) {
        let (sigmas, slopes) = (Vec::from_iter(smc.density.prior.sigmas()), gradients(smc.density.engine, particles));
        self.curvatures.resize(smc.groups.len(), Average::default());
        for (group, curvature) in smc.groups.iter().zip(&mut self.curvatures) {
            for ((weights, slope), nbeta) in particles.iter().zip(&slopes).zip(nbetas) {
                let force = |&i: &usize| sigmas[i] * nbeta * f64::from(slope[i]) + f64::from(weights[i]) / sigmas[i];
                curvature.add((mean_of(group, |i| force(i).powi(2)) - 1.0) / nbeta);
            }
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tuning {
    /// The step, in units of the one that the curvatures suggest.
    step: f64,
    /// For each group of parameters, the loss's mean second derivative in units of the prior's σ.
    curvatures: Vec<f64>,
    pub leapfrogs: f64,
    /// How many rows the force needs. Past half of them it takes all.
    pub subset_size: f64,
    /// The standard deviation of nβ·L.
    pub deviation: f64,
}

impl Tuning {
    /// For particles that are all but the prior's.
    pub fn new(smc: &Smc) -> Self {
        Self {
            step: (smc.density.engine.dim() as f64).sqrt().sqrt(),
            curvatures: vec![0.0; smc.groups.len()],
            leapfrogs: FEWEST_LEAPFROGS,
            subset_size: smallest_subset(smc),
            deviation: 1.0,
        }
    }

    /// For particles that are far from it, where a subset may not do.
    pub fn with_all_rows(smc: &Smc) -> Self {
        Self { subset_size: smc.density.engine.points() as f64, ..Self::new(smc) }
    }

    /// Each parameter's mean step at this nβ, in units of its σ.
    ///
    /// It goes as the curvature to the power −¼. The power −½ would suit the stiff directions alone, but the flat ones have
    /// to be crossed as well.
    pub fn steps(&self, smc: &Smc, nbeta: f64) -> Vec<f64> {
        let roots: Vec<f64> = self.curvatures.iter().map(|curvature| (1.0 + nbeta * curvature).sqrt()).collect();
        let total: f64 = smc.groups.iter().zip(&roots).map(|(group, root)| group.len() as f64 * root).sum();
        let mut steps = vec![0.0; smc.density.engine.dim()];
        for (group, root) in smc.groups.iter().zip(roots) {
            group.iter().for_each(|&i| steps[i] = self.step / (total * root).sqrt());
        }
        steps
    }

    /// After a `trial` of so many rows, where the force has had all of them.
    pub fn reconsider_subsets(&mut self, trial: &Tally, rows: usize) {
        if trial.toll.get().is_some_and(|toll| toll < TOLL / 2.0) {
            self.subset_size = rows as f64;
        }
    }

    /// After a leg that ended at this nβ.
    pub fn adapt(&mut self, smc: &Smc, tally: &Tally, nbeta: f64) {
        let measured = tally.curvatures.iter().filter_map(|curvature| curvature.get());
        self.curvatures.iter_mut().zip(measured).for_each(|(own, measured)| *own = measured.max(0.0));
        self.deviation = tally.variance.get().map_or(self.deviation, f64::sqrt);
        let (Some(acceptance), Some(jump)) = (tally.acceptance.get(), tally.jump.get()) else { return };
        // The step answers only for the leapfrog's own error. No step mends a poor subset, and trying would shrink it
        // until the particles stood still.
        self.step *= libm::exp(1.5 * (acceptance + tally.toll.get().unwrap_or(0.0) - ACCEPTANCE));
        if let Some(toll) = tally.toll.get() {
            let larger = libm::exp(4.0 * (toll - TOLL));
            self.subset_size = (self.subset_size * larger).max(smallest_subset(smc));
        }
        let typical_step = mean_of(self.steps(smc, nbeta), |step| step * step).sqrt();
        let longest = (TRAVEL / typical_step).clamp(2.0, MOST_LEAPFROGS);
        let longer = (JUMP / jump).sqrt().clamp(0.7, 2.0);
        self.leapfrogs = (self.leapfrogs * longer).max(FEWEST_LEAPFROGS).min(longest);
    }
}

/// The Metropolis test takes all the rows, so a smaller one would save little.
fn smallest_subset(smc: &Smc) -> f64 {
    (smc.density.engine.points() / 16).max(GROUP) as f64
}
