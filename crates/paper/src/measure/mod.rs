//! What is measured on solutions: their fit, their LLC, how they diffuse, and whether they have settled.

pub mod alignment;
pub mod calibration;
pub mod diffusion;
pub mod gradient_noise;
pub mod lemma;
pub mod llc;
pub mod solution;
pub mod steady_state;
