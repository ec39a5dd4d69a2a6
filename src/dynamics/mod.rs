//! How parameters move: each method is written once, over the engine trait.

pub mod hmc;
pub mod langevin;
pub mod sgd;
pub mod sgld;
pub mod smc;
pub mod twins;

use crate::engine::Block;

/// The density ∝ exp(−nβ·L(w) − γ‖w − centre‖²/2): a local posterior, or with the centre at zero a tempered one.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// The effective sample size, nβ.
    pub nbeta: f64,
    /// γ: the localization, or the prior's 1/σ².
    pub precision: f64,
    pub centre: &'a Block,
}

/// Told of work as it is done, in units that the caller chose.
pub type Tick<'a> = &'a (dyn Fn(u64) + Sync);
