//! What each command does to a folder. The stages come in order, each computing only what the store lacks.

pub mod arrivals;
pub mod compare;
pub mod export;
mod findings;
pub mod history;
pub mod import;
mod inventory;
pub mod judge;
pub mod llc_check;
pub mod merge;
mod numbering;
pub mod open;
pub mod predict;
pub mod probes;
mod products;
pub mod publish;
mod reference;
mod scoreboard;
mod sharing;
pub mod slurm;
pub mod splits;
pub mod stages;
pub mod status;
mod study;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod trim;
pub mod wells;
mod work;

pub use study::{Probe, Study};
pub use work::{Event, MOST_SHARDS, Renewal, Shard, Work};
