//! Folders on disk. Nothing else knows their layout.

mod cache;
pub mod cache_key;
mod checksummed;
pub mod chunks;
mod contents;
pub mod csv_files;
pub mod derived;
pub mod exports;
pub mod folder;
pub mod legacy;
pub mod lock;
pub mod methods;
mod own_data;
mod replicates;
mod run;

pub mod solutions;
mod tensors;
pub mod weights;

pub use cache::Cache;
pub use contents::{Cell, Contents};
pub use own_data::AlteredFile;
pub use run::{Importing, Run};
