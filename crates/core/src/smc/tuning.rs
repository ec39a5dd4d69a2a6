//! The step, the length and the number of the moves, and the size of their subset, each steered by the last moves.

use serde::{Deserialize, Serialize};

use super::subset::GROUP;
use crate::engine::hmc::tuned;

/// The [`jump`](super::mixing::jump) that a move aims at, for each move in its stage. Long moves are the cheaper way
/// to mix, since the squared jump grows with the square of the length.
const JUMP: f64 = 0.15;
/// The loss's autocorrelation time may be so many stages. A stage shifts the loss by a ninth of its deviation, so the
/// particles then forget where they were before the target has moved by a third of it.
const MEMORY: f64 = 3.0;
/// The acceptance that a subset may cost.
const TOLL: f64 = 0.15;
/// A size that was too large to pay shrinks by this factor with each move, so that a subset is tried now and then.
const RETRY: f64 = 0.97;
/// No move travels more than this many prior widths, since more would only retrace.
const TRAVEL: f64 = 2.0;
const FEWEST_LEAPFROGS: f64 = 16.0;
const MOST_LEAPFROGS: f64 = 512.0;
const MOST_MOVES: f64 = 10.0;

/// How one move of all the particles went.
pub struct MoveStats {
    pub acceptance: f64,
    /// The acceptance that was lost because the force came from a subset, if it did.
    pub toll: Option<f64>,
    pub jump: f64,
    /// The loss's autocorrelation time, in moves.
    pub memory: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tuning {
    pub step: f64,
    pub leapfrogs: f64,
    /// In a stage.
    pub moves: f64,
    pub subset_size: f64,
}

impl Tuning {
    pub fn new(step: f64, subset_size: usize) -> Self {
        Self { step, leapfrogs: FEWEST_LEAPFROGS, moves: 1.0, subset_size: subset_size.max(GROUP) as f64 }
    }

    /// For `n` points, and a prior whose largest σ is `scale`.
    pub fn adapt(&mut self, stats: &MoveStats, n: usize, scale: f64) {
        // The step answers only for the leapfrog's own error. No step mends a poor subset, and trying would shrink it
        // until the particles stood still.
        self.step = tuned(self.step, stats.acceptance + stats.toll.unwrap_or(0.0), 1.0).min(TRAVEL * scale);
        let larger = stats.toll.map_or(RETRY, |toll| libm::exp(2.0 * (toll - TOLL)));
        self.subset_size = (self.subset_size * larger).min(n as f64).max(GROUP as f64);
        self.moves = (stats.memory / MEMORY).clamp(1.0, MOST_MOVES);
        // The square root would make good the whole shortfall at once, and with it all the noise.
        let longer = (JUMP * self.moves / stats.jump).clamp(0.25, 4.0).sqrt().sqrt();
        let longest = (TRAVEL * scale / self.step).clamp(2.0, MOST_LEAPFROGS);
        self.leapfrogs = (self.leapfrogs * longer).max(FEWEST_LEAPFROGS).min(longest);
    }
}
