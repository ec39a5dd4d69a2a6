//! Does SGD sample a tempered Bayesian posterior? This crate samples a small network's posterior, and compares SGD
//! or any other method with it. The `moonbayes` command is built on it.
//!
//! ```
//! use moonbayes::ndarray::Array2;
//! use moonbayes::{Problem, Sample, SgdSettings, SmcSettings};
//!
//! // Forty points on a line, of which the middle ones are class 1.
//! let features = Array2::from_shape_fn((40, 1), |(row, _)| row as f64 / 10.0 - 2.0);
//! let labels: Vec<usize> = features.iter().map(|x| usize::from(x.abs() < 1.0)).collect();
//!
//! let problem = Problem::classification(features.view(), &labels).hidden(&[4]).build()?;
//! let posterior = problem.sample(&SmcSettings::default())?;
//! println!("log evidence {}, learning coefficient {}", posterior.log_evidence(), posterior.lambda());
//!
//! let solutions = moonbayes::train(&problem, &SgdSettings::default())?;
//! let comparison = posterior.compare(&Sample::of_solutions(&problem, &solutions)?)?;
//! println!("Does SGD follow the posterior? {:?}, at a distance of {}", comparison.answer, comparison.distance);
//! # assert_eq!(comparison.answer, moonbayes::Answer::No);
//! # Ok::<(), moonbayes::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | define a model from arrays | [`Problem::classification`], [`Problem::regression`] |
//! | sample its posterior, and read the evidence, λ, the checks and predictions | [`Problem::sample`], [`Posterior`] |
//! | compare networks or predictions with it | [`Sample`], [`Posterior::compare`] |
//! | sample the posterior of a loss of your own | [`LossProblem`] |
//! | train seeds, and estimate local learning coefficients | [`train`], [`estimate_llcs`], [`estimate_llc`] |
//! | sample, or estimate those, on a GPU | [`Gpu`], [`Problem::sample_on`], [`estimate_llcs_on`] |
//! | run the whole study in a folder, as the command does | [`study`] |

#![warn(missing_docs)]
// Much of the pipeline is reached from the command alone.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod cli;
mod library;
mod pipeline;
mod report;
mod settings;
mod store;
mod summary;
mod text;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
pub use library::{LlcEstimate, Sample, estimate_llc, estimate_llcs, estimate_llcs_on, study, train};
pub use moonbayes_core::checks::{Check, Checks, Quantity};
pub use moonbayes_core::comparison::convergence::ChainDiagnostics;
pub use moonbayes_core::comparison::scores::Scores;
pub use moonbayes_core::comparison::{Comparison, Fault};
pub use moonbayes_core::engine::{Gpu, Loss};
pub use moonbayes_core::error::Error;
pub use moonbayes_core::model::network::Activation;
pub use moonbayes_core::model::{Problem, ProblemBuilder};
pub use moonbayes_core::posterior::{LossProblem, Model, Networks, Posterior, Predictions};
pub use moonbayes_core::reference::Basis;
pub use moonbayes_core::sampler::{DrawCount, SmcSettings};
pub use moonbayes_core::stats::{Estimate, Interval};
pub use moonbayes_core::two_sample::Answer;
pub use moonbayes_paper::dynamics::sgd::{Decay, Optimizer, Sampling, Schedule, SgdSettings};
pub use moonbayes_paper::measure::llc::{LlcSampler, LlcSettings};
pub use moonbayes_paper::measure::solution::Solution;
pub use moonbayes_paper::seeds::Seeds;
/// The version of `ndarray` whose arrays this crate takes and gives.
#[doc(no_inline)]
pub use ndarray;
pub use report::Warning;
