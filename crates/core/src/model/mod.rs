//! What is studied: a network with its likelihood, a prior, and data. Each module imports only those before it.

pub mod data;

pub mod likelihood;
pub mod noise;

pub mod network;

pub mod prior;

mod problem;

mod builder;

pub use builder::ProblemBuilder;
pub use problem::Problem;
