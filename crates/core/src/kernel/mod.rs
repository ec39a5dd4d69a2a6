//! The moves of the posterior's sampler, each with its adaptation and its cost, and the devices that make them.
//!
//! Each module imports only those before it.

mod autocorrelation;
mod density;
mod particles;
pub mod subset;

pub mod hmc;
mod population;
mod rescale;
mod rotation;

mod segment;

mod moves;

mod accelerated;
mod cpu;
#[cfg(test)]
mod tests;

pub use accelerated::Accelerated;
pub use cpu::Cpu;
pub use density::Density;
pub use particles::Particles;
pub use population::Population;
pub use rotation::Rotation;
pub use segment::{Device, Job, Move, Segment, Trace};
