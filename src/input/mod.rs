//! What users bring: tables and state dicts, and the data sets that need no file.

mod builtin;
mod data;
mod points;
mod settings;
pub mod state_dict;
pub mod table;

pub use settings::DataSettings;
