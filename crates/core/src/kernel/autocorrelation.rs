//! How well the moves mix, as the particles themselves show it.

use serde::{Deserialize, Serialize};

use crate::stats::{mean, mean_of, variance};

/// The weight of a lag falls by this factor with each move, so that only about the last 32 count.
const DECAY: f64 = 1.0 - 1.0 / 32.0;
/// The share that the latest move has in the estimate.
const SMOOTHING: f64 = 1.0 / 16.0;

/// The loss's autocorrelation along each particle's line of ancestors.
///
/// One move is not enough to show it: fresh momenta halve the correlation even where the slow part stands still.
#[derive(Clone, Serialize, Deserialize)]
pub struct Autocorrelation {
    /// For each particle, its ancestors' standardized losses, summed with weights that fade.
    pasts: Vec<f64>,
    time: f64,
}

impl Autocorrelation {
    pub fn new(particles: usize) -> Self {
        Self { pasts: vec![0.0; particles], time: 0.0 }
    }

    /// The integrated autocorrelation time, in moves.
    pub fn time(&self) -> f64 {
        1.0 + 2.0 * self.time.max(0.0)
    }

    pub fn inherit(&mut self, parents: &[usize]) {
        self.pasts = parents.iter().map(|&parent| self.pasts[parent]).collect();
    }

    /// Takes in the losses before and after a move.
    pub fn record(&mut self, before: &[f64], after: &[f64]) {
        self.pasts.iter_mut().zip(standardized(before)).for_each(|(past, loss)| *past = DECAY * *past + loss);
        let time = mean_of(self.pasts.iter().zip(standardized(after)), |(past, loss)| past * loss);
        self.time += SMOOTHING * (time - self.time);
    }
}

fn standardized(values: &[f64]) -> impl Iterator<Item = f64> {
    let (centre, deviation) = (mean(values), variance(values).sqrt());
    values.iter().map(move |value| if deviation > 0.0 { (value - centre) / deviation } else { 0.0 })
}

/// In units of the prior's widths.
pub fn squared_distance(a: &[f32], b: &[f32], widths: &[f32]) -> f64 {
    a.iter().zip(b).zip(widths).map(|((a, b), width)| f64::from((a - b) / width)).map(|gap| gap * gap).sum()
}

/// The mean squared distance between independent draws.
pub fn spread(particles: &[Vec<f32>], widths: &[f32]) -> f64 {
    // Resampling leaves copies side by side, so those half the list apart are the least related.
    let unrelated = particles.iter().cycle().skip(particles.len() / 2);
    mean_of(particles.iter().zip(unrelated), |(a, b)| squared_distance(a, b, widths))
}

/// The particles' mean squared jump, as a share of their [`spread`].
pub fn jump(mean_squared_jump: f64, spread: f64) -> f64 {
    if spread > 0.0 { mean_squared_jump / spread } else { 0.0 }
}
