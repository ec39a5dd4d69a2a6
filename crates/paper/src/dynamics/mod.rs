//! How parameters move: each method is written once, over the engine trait.

pub mod corrected;
pub mod langevin;
pub mod sgd;
pub mod sgld;
pub mod twins;
