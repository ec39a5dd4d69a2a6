//! Files with a header line that records what they were made from, and a checksum of their contents.

use moonbayes_core::error::Result;

use super::cache_key::fingerprint;
use super::folder::Folder;

fn header_line(basis: &str, body: &[u8]) -> String {
    format!("{basis} {}\n", fingerprint(body))
}

/// The bytes, if they are whole and were made from `basis`.
pub fn read(folder: &Folder, file: &str, basis: &str) -> Option<Vec<u8>> {
    let bytes = folder.read(file)?;
    let (head, body) = bytes.split_at_checked(header_line(basis, &[]).len())?;
    (head.starts_with(basis.as_bytes()) && head == header_line(basis, body).as_bytes()).then(|| body.to_vec())
}

pub fn write(folder: &Folder, file: &str, basis: &str, body: &[u8]) -> Result<()> {
    folder.write(file, [header_line(basis, body).as_bytes(), body].concat())
}
