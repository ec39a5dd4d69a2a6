//! One replicate's draws from all its temperatures, weighted by MBAR so that each counts at every nβ.

use std::ops::Range;

use moonbayes_core::model::noise::Temperature;
use moonbayes_core::stats::log_sum_exp;
use moonbayes_core::stats::multistate::{State, log_mixture};

/// The grid has this many steps from one rung to the next.
const STEPS_PER_RUNG: u32 = 4;
/// Below the hottest rung the grid has this many more points, a factor of √2 apart, and then the prior.
const POINTS_BELOW: u32 = 16;

/// The values of nβ at which the draws are weighted: from 0 to the last of the `rungs`, each of which is a grid point.
pub fn grid(rungs: &[f64]) -> Vec<f64> {
    let below = (1..=POINTS_BELOW).rev().map(|point| rungs[0] * libm::exp2(-f64::from(point) / 2.0));
    let mut grid: Vec<f64> = [0.0].into_iter().chain(below).collect();
    for pair in rungs.windows(2).filter(|pair| pair[0] < pair[1]) {
        let step = |step: u32| pair[0] * libm::pow(pair[1] / pair[0], f64::from(step) / f64::from(STEPS_PER_RUNG));
        grid.extend((0..STEPS_PER_RUNG).map(step));
    }
    grid.extend(rungs.last());
    grid
}

/// One replicate's draws, temperature after temperature.
#[derive(Default)]
pub struct Pool<'a> {
    pub networks: Vec<&'a [f32]>,
    pub losses: Vec<f64>,
    temperatures: Vec<(Temperature, usize)>,
}

impl<'a> Pool<'a> {
    /// Adds the draws of the next colder temperature, and returns their range of indices.
    pub fn add(&mut self, temperature: Temperature, networks: &[&'a [f32]], losses: &[f64]) -> Range<usize> {
        let first = self.losses.len();
        self.networks.extend(networks);
        // A draw of the prior may overflow. It counts at nβ = 0 all the same.
        self.losses.extend(losses.iter().map(|loss| loss.min(f32::MAX.into())));
        self.temperatures.push((temperature, losses.len()));
        first..self.losses.len()
    }

    /// The draws' weights under each of the `targets`.
    pub fn weights(&self, targets: impl IntoIterator<Item = Temperature>) -> Vec<Weights> {
        let log_likelihoods =
            |temperature: Temperature| self.losses.iter().map(move |&loss| temperature.log_likelihood(loss));
        let state = |&(temperature, draws): &(Temperature, usize)| State {
            draws,
            log_densities: log_likelihoods(temperature).collect(),
        };
        let mixture = log_mixture(&self.temperatures.iter().map(state).collect::<Vec<_>>());
        let under = |target: Temperature| {
            let logs: Vec<f64> = log_likelihoods(target).zip(&mixture).map(|(own, mixture)| own - mixture).collect();
            let log_z = log_sum_exp(&logs);
            // The square of a smaller weight would underflow.
            let weight = |log: &f64| if log - log_z < -300.0 { 0.0 } else { libm::exp(log - log_z) };
            let weights: Vec<f64> = logs.iter().map(weight).collect();
            let mean_loss = weights.iter().zip(&self.losses).map(|(weight, loss)| weight * loss).sum();
            Weights { weights, log_z, mean_loss }
        };
        targets.into_iter().map(under).collect()
    }
}

/// A pool's importance weights at one temperature.
pub struct Weights {
    /// The draws' weights, which sum to 1.
    pub weights: Vec<f64>,
    /// log Z, up to an additive constant that all temperatures of this pool share.
    pub log_z: f64,
    pub mean_loss: f64,
}
