//! How parameters move: each method is written once, over the engine trait.

pub mod corrected;
pub mod langevin;
pub mod sgd;
pub mod sgld;
pub mod twins;

/// What multiplies a Langevin step, for a posterior at this nβ: s², if a regression's noise s is under 1. The force grows
/// as 1/s², and a step that suits a log loss would blow up.
pub fn step_factor(rows: usize, nbeta: f64) -> f64 {
    (rows as f64 / nbeta).min(1.0)
}
