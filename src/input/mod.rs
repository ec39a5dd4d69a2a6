//! What users bring: tables, networks and predictions, and the data sets that need no file.

pub mod batch;
mod builtin;
pub mod chains;
mod data;
pub mod list;
pub mod method;
mod points;
pub mod predictions;
pub mod reading;
mod settings;
pub mod state_dict;
pub mod table;
mod tensor_file;
pub mod units;

pub use data::FarScale;
pub use settings::DataSettings;
pub use tensor_file::read as read_tensors;
