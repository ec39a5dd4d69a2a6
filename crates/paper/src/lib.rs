//! The SGD study of `moonbayes`, on top of its core: training, local learning coefficients, clusters, tempering and the
//! audit of the paper's claim. It reads no files and writes no reports.
//!
//! Depend on the crate `moonbayes`, which documents and re-exports the stable part of this one. The modules here are
//! public only for its use, and may change in any release.
//!
//! Each module imports only those that are listed before it.

pub mod seeds;

pub mod dynamics;

pub mod cluster;
pub mod measure;
pub mod tempering;

pub mod analysis;
pub mod wells;
