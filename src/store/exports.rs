//! Where `export`, `predict` and `figure` may write.

use std::path::{Path, PathBuf};

use moonbayes_core::error::{Result, require};

use super::cache_key::fingerprint;
use super::folder::{Folder, Purpose, resolved, write_whole};

/// What the program writes, or may write later, in a folder of its own.
const OWN: &str = "store plots tables logs config.toml scoreboard.toml sweep.toml wells.toml data.csv test.csv solutions.csv \
                   summary.json report.html sweep.csv evolution.csv history.csv history.json lemma.json paths.json calibration.json .moonbayes-lock .moonbayes-busy";

/// Refuses to let a user's output go where this folder, or any other of the program's, keeps its own files.
fn check_free(file: &Path, folder: &Folder) -> Result<()> {
    let real = resolved(file);
    let is_own = |path: &Path| {
        let is_named =
            OWN.split_whitespace().any(|own| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(own)));
        let is_ours = |parent| {
            Purpose::ALL.iter().any(|&purpose| purpose.matches_folder(parent) && Folder::open(parent, purpose).is_ok())
        };
        is_named && path.parent().is_some_and(is_ours)
    };
    // A run's store may be a link to another disk.
    let is_linked = OWN.split_whitespace().any(|own| real.starts_with(resolved(&folder.join(own))));
    require!(
        !is_linked && !real.ancestors().any(is_own),
        "{} is where a run keeps its own files; write to another path",
        file.display()
    );
    Ok(())
}

/// Refuses to let `command` write over anything but an empty file or one that `is_its_own`, unless it is forced to. No
/// force reaches a run's own files.
pub fn check(file: &Path, folder: &Folder, command: &str, is_its_own: fn(&Path) -> bool, force: bool) -> Result<()> {
    check_free(file, folder)?;
    let Ok(found) = file.metadata() else { return Ok(()) };
    require!(found.is_file(), "{} is not a plain file; write to another path", file.display());
    require!(
        force || found.len() == 0 || is_its_own(file),
        "{} exists, and is not as `{command}` wrote it; write to another path, or give --force to replace it",
        file.display()
    );
    Ok(())
}

/// A CSV file has no place for a checksum, so that is in a hidden file beside it.
fn checksum_file(file: &Path) -> PathBuf {
    let file = resolved(file);
    file.with_file_name(format!(".{}.checksum", file.file_name().unwrap_or_default().display()))
}

pub fn write_with_checksum(file: &Path, bytes: &[u8]) -> Result<()> {
    write_whole(file, bytes)?;
    write_whole(&checksum_file(file), fingerprint(bytes).as_bytes())
}

/// Whether a file is as [`write_with_checksum`] left it.
pub fn matches_checksum(file: &Path) -> bool {
    let Ok(checksum) = std::fs::read_to_string(checksum_file(file)) else { return false };
    std::fs::read(file).is_ok_and(|bytes| fingerprint(&bytes) == checksum)
}
