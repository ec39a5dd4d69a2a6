//! The one error type, split by whose move it is next.

use std::path::{Path, PathBuf};

/// Why a command or library call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A wrong call, setting or input. The command exits with 2.
    #[error("{0}")]
    Input(String),
    /// A file could not be read or written. The command exits with 1.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// Any other failure. The command exits with 1.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// For `map_err`: names the path that an operation failed on.
    #[doc(hidden)]
    pub fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self + '_ {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}

/// Builds an [`Error::Input`] from a format string.
#[macro_export]
macro_rules! input {
    ($($message:tt)*) => { $crate::error::Error::Input(format!($($message)*)) };
}

/// Returns an [`Error::Input`] unless the condition holds. NaN fails every comparison, so it is refused too.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        match $condition {
            true => (),
            false => return Err($crate::error::input!($($message)*)),
        }
    };
}

pub use crate::{input, require};
