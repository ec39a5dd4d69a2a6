//! Does SGD sample a tempered Bayesian posterior?
//!
//! [`study`] runs the whole experiment as the `moonbayes` command does. [`estimate_llc`] estimates the local learning
//! coefficient of a loss of your own:
//!
//! ```
//! use moonbayes::{LlcSampler, LlcSettings, estimate_llc};
//!
//! // L = ½‖w‖² is regular, so in four dimensions its LLC is 4/2.
//! let loss = |w: &[f64], gradient: &mut [f64]| {
//!     gradient.copy_from_slice(w);
//!     0.5 * w.iter().map(|w| w * w).sum::<f64>()
//! };
//! let mut settings = LlcSettings::default();
//! settings.sampler = LlcSampler::Hmc;
//! settings.nbeta = Some(1000.0);
//! settings.localization = 1.0;
//!
//! let estimate = estimate_llc(&loss, &[0.0; 4], &settings, 0)?;
//! assert!((estimate.llc - 2.0).abs() < 4.0 * estimate.standard_error);
//! assert!(estimate.warnings().is_empty());
//! # Ok::<(), moonbayes::Error>(())
//! ```

// Much of the pipeline is reached from the command alone.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod cli;
mod cluster;
mod doubt;
mod dynamics;
mod engine;
mod error;
mod input;
mod limits;
mod math;
mod measure;
mod model;
mod parallel;
mod pipeline;
mod questions;
mod random;
mod report;
mod seeds;
mod settings;
mod stats;
mod store;
mod tempering;
#[cfg(test)]
mod testing;
mod text;
mod wells;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
pub use engine::Loss;
pub use error::Error;
pub use measure::llc::{LlcEstimate, LlcSampler, LlcSettings, estimate_llc};
pub use pipeline::study;
pub use report::Warning;
