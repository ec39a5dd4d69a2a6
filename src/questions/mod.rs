//! A module for each question that is put to a run. Each goes from samples to numbers, and has no words.

pub mod balance;
pub mod clusters;
pub mod convergence;
pub mod diffusion;
pub mod direct;
pub mod distance;
mod experiment;
pub mod free_energy;
pub mod history;
pub mod overview;
pub mod paper;
pub mod predictive;
pub mod reading;
pub mod reference;
pub mod scoreboard;
pub mod soundness;
pub mod spaces;
pub mod summary;
pub mod suspects;
pub mod sweep;
pub mod twins;

pub use experiment::Experiment;

/// Findings are cached under this. It is the hash of what they are for a frozen run, and a test says when that has
/// changed. Raise the count for a change which that run does not show.
pub const REVISION: (u32, &str) = (5, "7f509fbe5d46267a");
