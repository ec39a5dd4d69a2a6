//! What users bring: tables and state dicts, and the data sets that need no file.

mod builtin;
mod data;
pub mod method;
mod points;
mod settings;
pub mod state_dict;
pub mod table;
mod tensor_file;

pub use settings::DataSettings;
