//! What users bring to `moonbayes`: tables, networks and predictions, and the data sets that need no file.
//!
//! This is a part of the application. It is a crate so that it can be optimized without the rest, and may change in any
//! release.

pub mod batch;
mod builtin;
pub mod chains;
mod data;
pub mod list;
pub mod method;
pub mod mismatch;
pub mod noise;
mod points;
pub mod predictions;
pub mod saved;
mod settings;
pub mod splits;
pub mod state_dict;
pub mod table;
mod tensor_file;
pub mod tensor_reader;
pub mod text;
pub mod units;

pub use data::FarScale;
pub use settings::{DataSettings, Task};
pub use tensor_file::read as read_tensors;
