//! The numerical core of `moonbayes`: arrays in, numbers out. It reads no files and writes no reports.
//!
//! Depend on the crate `moonbayes`, which documents and re-exports the stable part of this one. The modules here are
//! public only for its use, and may change in any release.
//!
//! Each module imports only those that are listed before it.

pub mod advice;
pub mod draft;

pub mod error;
pub mod limits;
pub mod parallel;
pub mod random;
pub mod table_notes;

pub mod math;
pub mod stats;

pub mod model;

pub mod anatomy;
pub mod sample;

pub mod engine;

pub mod ensemble;
pub mod kernel;
pub mod two_sample;

pub mod sampler;

pub mod reference;

pub mod comparison;
pub mod free_energy;

pub mod checks;

pub mod posterior;

#[cfg(any(test, feature = "testing"))]
pub mod testing;
