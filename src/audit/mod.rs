//! The comparison of SGD with a posterior, and whether to believe it.

pub mod assessment;
pub mod chains;
pub mod holdout;
pub mod ladder;
pub mod points;
pub mod posterior;
pub mod robustness;
pub mod verdict;

use rayon::prelude::*;

use crate::random::{Key, Stream};

pub const RESAMPLES: u64 = 1000;

/// Repeats a resampling, each time with a stream of its own.
fn bootstrap<T: Send>(purpose: &str, count: u64, once: impl Fn(&mut Stream) -> T + Sync) -> Vec<T> {
    (0..count).into_par_iter().map(|resample| once(&mut Key::new(purpose).with(resample).stream())).collect()
}

#[cfg(test)]
mod tests;
