//! What each command does to a folder. The stages come in order, each computing only what the store lacks.

pub mod compare;
mod context;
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
mod open_run;
pub mod predict;
pub mod probes;
mod products;
pub mod publish;
mod reference;
mod scoreboard;
mod sharing;
pub mod slurm;
pub mod sources;
pub mod splits;
pub mod stages;
pub mod status;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod trim;
pub mod wells;

pub use context::{Context, Event, MOST_SHARDS, Renewal, Shard};
pub use open_run::{OpenRun, Probe};
