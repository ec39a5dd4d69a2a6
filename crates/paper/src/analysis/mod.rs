//! A module for each question that is put to a study. Each goes from samples to numbers, and has no words.

pub mod balance;
pub mod clusters;
pub mod contrast;
pub mod diffusion;
pub mod direct;
pub mod distance;
mod experiment;
pub mod history;
pub mod paper;
pub mod predictive;
pub mod results;
pub mod twins;

pub use experiment::{Experiment, Overheating, StudySettings};
