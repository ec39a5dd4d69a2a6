//! Weighted particles at one temperature, as a device holds them.

use serde::{Deserialize, Serialize};

use super::autocorrelation::Autocorrelation;
use super::particles::Particles;
use crate::model::noise::NoisePrior;
use crate::random::Key;
use crate::stats::{effective_size, log_sum_exp, resample};

/// The particles are resampled once their effective sample size falls to this share of their number. Each resampling loses
/// some lines of descent, and with them modes.
const MIN_ESS_FRACTION: f64 = 0.7;

#[derive(Clone, Serialize, Deserialize)]
pub struct Population {
    key: Key,
    keys_used: u64,
    /// If so, the particles are never resampled, and each is a Markov chain of its own.
    pub is_independent: bool,
    pub nbeta: f64,
    /// Counted from the nβ at which the population began.
    pub log_z: f64,
    pub particles: Vec<Vec<f32>>,
    pub losses: Vec<f64>,
    /// The weights have the mean 1.
    pub log_weights: Vec<f64>,
    pub autocorrelation: Autocorrelation,
}

impl Population {
    pub fn new(key: Key, start: &Particles, nbeta: f64, is_independent: bool) -> Self {
        let count = start.losses.len();
        Self {
            key,
            keys_used: 0,
            is_independent,
            nbeta,
            log_z: 0.0,
            particles: start.draws().map(Vec::from).collect(),
            losses: start.losses.clone(),
            log_weights: vec![0.0; count],
            autocorrelation: Autocorrelation::new(count),
        }
    }

    /// A copy with random numbers of its own. It is resampled, unless the particles are independent.
    pub fn branch(&self, purpose: u64) -> Self {
        let mut branch = Self { key: self.key.with(u64::MAX).with(self.keys_used).with(purpose), ..self.clone() };
        if !self.is_independent {
            branch.particles = branch.resample().into_iter().map(|parent| self.particles[parent].clone()).collect();
        }
        branch
    }

    /// Puts other particles in the place of these, which must have equal weights.
    pub fn replace(&mut self, particles: &Particles) {
        self.particles = particles.draws().map(Vec::from).collect();
        self.losses.clone_from(&particles.losses);
    }

    pub fn snapshot(&self) -> Particles {
        Particles { particles: self.particles.concat(), losses: self.losses.clone() }
    }

    pub fn next_key(&mut self) -> Key {
        self.keys_used += 1;
        self.key.with(self.keys_used)
    }

    /// Each particle's nβ: the population's or, with a `noise` to learn, a Gibbs draw given the particle's loss.
    pub fn draw_nbetas(&mut self, noise: Option<NoisePrior>) -> Vec<f64> {
        let key = self.next_key();
        let draw = |(index, &loss): (u64, &f64)| noise.map_or(self.nbeta, |prior| prior.draw(loss, key.with(index)));
        (0..).zip(&self.losses).map(draw).collect()
    }

    /// Changes the temperature by importance weighting, and resamples if the weights have become too uneven. It then
    /// returns each particle's parent, for the device that holds the particles to follow.
    pub fn reweight(&mut self, nbeta: f64) -> Option<Vec<usize>> {
        if nbeta == self.nbeta {
            return None;
        }
        let count = self.losses.len() as f64;
        for (weight, loss) in self.log_weights.iter_mut().zip(&self.losses) {
            *weight += (self.nbeta - nbeta) * loss;
        }
        let gain = log_sum_exp(&self.log_weights) - libm::log(count);
        self.log_weights.iter_mut().for_each(|weight| *weight -= gain);
        self.nbeta = nbeta;
        self.log_z += gain;
        (!self.is_independent && effective_size(&self.log_weights) < MIN_ESS_FRACTION * count).then(|| self.resample())
    }

    fn resample(&mut self) -> Vec<usize> {
        let log_weights = std::mem::replace(&mut self.log_weights, vec![0.0; self.losses.len()]);
        let parents = resample(log_weights, &mut self.next_key().stream());
        self.autocorrelation.inherit(&parents);
        self.losses = parents.iter().map(|&parent| self.losses[parent]).collect();
        parents
    }
}
