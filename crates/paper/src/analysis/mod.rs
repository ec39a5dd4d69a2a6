//! A module for each analysis of a run. Each turns samples into numbers, and has no user-facing text.

pub mod balance;
pub mod classifier_test;
pub mod clusters;
pub mod contrast;
pub mod diffusion;
pub mod distance;
mod experiment;
pub mod history;
pub mod mass_comparison;
pub mod paths;
pub mod predictive;
pub mod results;
pub mod twins;

pub use experiment::{Experiment, Overheating, StudySettings};
