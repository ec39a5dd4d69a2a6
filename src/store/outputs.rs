//! Where `export` and `predict` may write.

use std::path::Path;

use moonbayes_core::error::{Result, require};

use super::folder::{Folder, Purpose, resolved};

/// What the program writes, or may write later, in a folder of its own.
const OWN: &str = "store plots tables logs config.toml sweep.toml wells.toml data.csv test.csv solutions.csv \
                   summary.json report.html sweep.csv evolution.csv history.csv history.json lemma.json calibration.json .moonbayes-lock .moonbayes-busy";

/// Refuses to let a user's output go where this folder, or any other of the program's, keeps its own files.
fn check_free(file: &Path, folder: &Folder) -> Result<()> {
    let real = resolved(file);
    let is_own = |path: &Path| {
        let is_named =
            OWN.split_whitespace().any(|own| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(own)));
        let is_ours = |parent| {
            [Purpose::Run, Purpose::Sweep, Purpose::Wells]
                .iter()
                .any(|&purpose| purpose.is_that_of(parent) && Folder::open(parent, purpose).is_ok())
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
