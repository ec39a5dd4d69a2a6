//! How commands that share a folder keep out of each other's way. Chunks need no lock; settings and derived files do.
//!
//! The system lets go of a lock when its command dies, so none is ever left behind. A file system that has no locks
//! reports an error, which is passed over: commands then run there unprotected, rather than not at all.

use std::fs::{self, File, TryLockError};

use moonbayes_core::error::{Error, Result};

use super::folder::Folder;

/// Held briefly, by one command at a time, to read and then change the folder's settings or derived files.
pub struct Lock<'a> {
    pub(super) folder: &'a Folder,
    _file: File,
}

/// Held by every command that is at work in the folder, for as long as it is.
pub struct InUseLock {
    _file: File,
}

const IN_USE_FILE: &str = ".moonbayes-busy";

impl Folder {
    /// Creates the folder if need be, and waits for its turn.
    pub fn lock(&self) -> Result<Lock<'_>> {
        fs::create_dir_all(self.path()).map_err(Error::at(self.path()))?;
        let file = self.lock_file(".moonbayes-lock")?;
        let _ = file.lock();
        Ok(Lock { folder: self, _file: file })
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.join(name);
        File::options().read(true).write(true).create(true).truncate(false).open(&path).map_err(Error::at(&path))
    }
}

impl Lock<'_> {
    /// Whether any command has entered and not yet ended.
    pub fn is_busy(&self) -> Result<bool> {
        Ok(matches!(self.folder.lock_file(IN_USE_FILE)?.try_lock(), Err(TryLockError::WouldBlock)))
    }

    pub fn enter(&self) -> Result<InUseLock> {
        let file = self.folder.lock_file(IN_USE_FILE)?;
        let _ = file.lock_shared();
        Ok(InUseLock { _file: file })
    }
}
