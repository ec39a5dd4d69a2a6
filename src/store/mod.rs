//! Folders on disk. Nothing else knows their layout.

mod cache;
pub mod chunks;
mod contents;
pub mod derived;
pub mod folder;
pub mod legacy;
pub mod lock;
pub mod methods;
pub mod origin;
pub mod outputs;
mod own_data;
mod replicates;
mod run;
mod seal;
pub mod sheets;

pub mod solutions;
mod tensors;
pub mod weights;

pub use cache::Cache;
pub use contents::{Cell, Contents};
pub use own_data::AlteredFile;
pub use run::{Arriving, Run};
