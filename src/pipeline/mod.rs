//! What the commands do to a folder: open it, compute what is missing, summarize, and write.
//!
//! Each module imports only those that are listed before it. Reading a result never computes one.

// Open.
mod context;

pub mod gpu;
mod sharing;

mod outputs;

mod open_run;

pub mod open;

// Compute.
pub mod stages;

mod analysis;

// Summarize and write.
mod status_cache;
mod summarize;

mod write;

pub mod commands;

pub use context::{Context, Event, MAX_SHARDS, RebuildCommands, Shard};
pub use open_run::OpenRun;
pub use summarize::Summarized;
pub use write::Supplement;
