//! Text input and output: reading a user's file, and quoting their words in messages.

use std::io::Read;
use std::path::Path;

use moonbayes_core::error::{Result, input, require};
pub use moonbayes_core::stats::number;

/// Reads a text file of at most `megabytes`.
pub fn read(path: &Path, megabytes: u64) -> Result<String> {
    bytes(path, megabytes).map(|bytes| decoded(&bytes).into_owned())
}

/// Decodes text as UTF-8, unless a byte-order mark names another encoding.
pub fn decoded(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn bytes(path: &Path, megabytes: u64) -> Result<Vec<u8>> {
    let unreadable = |error| input!("cannot read {}: {error}", path.display());
    let file = std::fs::File::open(path).map_err(unreadable)?;
    let limit = megabytes << 20;
    let mut bytes = Vec::new();
    let stated = file.metadata().map_err(unreadable)?.len();
    if stated <= limit {
        file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    require!(stated.max(bytes.len() as u64) <= limit, "{} is over the limit of {megabytes} MB", path.display());
    Ok(bytes)
}

/// Comma-separated, with the middle of a long list left out.
pub fn listed(items: &[impl ToString]) -> String {
    let mut items: Vec<String> = items.iter().map(ToString::to_string).collect();
    if items.len() > 12 {
        items.splice(10..items.len() - 1, ["…".to_owned()]);
    }
    items.join(", ")
}

/// The name by which a setting's choice is written.
pub fn name_of(choice: impl serde::Serialize) -> String {
    serde_json::json!(choice).as_str().unwrap_or_default().to_owned()
}
