//! A module for each question that is put to a study. Each goes from samples to numbers, and has no words.

pub mod balance;
pub mod classifier_test;
pub mod clusters;
pub mod contrast;
pub mod diffusion;
pub mod distance;
mod experiment;
pub mod history;
pub mod mass_comparison;
pub mod predictive;
pub mod results;
pub mod twins;

pub use experiment::{Experiment, Overheating, StudySettings};
