//! How parameters move: each method is written once, over the engine trait.

pub mod corrected;
pub mod hmc;
pub mod langevin;
pub mod relaxation;
pub mod sgd;
pub mod sgld;
pub mod smc;
pub mod twins;

mod target;

pub use target::Target;

/// Told of work as it is done, in units that the caller chose.
pub type Tick<'a> = &'a (dyn Fn(u64) + Sync);
