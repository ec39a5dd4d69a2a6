//! The one error type, with a case for each kind of cause.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::advice::Advice;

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
        /// The operating system's error.
        source: std::io::Error,
    },
    /// Any other failure. The command exits with 1.
    #[error("{0}")]
    Failed(String),
    /// Another error, together with the advice that its message gives. The library returns only the inner error.
    #[doc(hidden)]
    #[error("{0}")]
    Advised(Box<Error>, Vec<Advice>),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[doc(hidden)]
impl Error {
    /// Adds, as data, advice that the message gives in words.
    pub fn advising(self, more: impl IntoIterator<Item = Advice>) -> Self {
        let advice = self.advice().iter().cloned().chain(more).collect();
        Self::Advised(Box::new(self.without_advice()), advice)
    }

    pub fn advice(&self) -> &[Advice] {
        if let Self::Advised(_, advice) = self { advice } else { &[] }
    }

    pub fn without_advice(self) -> Self {
        if let Self::Advised(error, _) = self { *error } else { self }
    }

    pub fn is_input(&self) -> bool {
        match self {
            Self::Advised(error, _) => error.is_input(),
            other => matches!(other, Self::Input(_)),
        }
    }

    /// Prefixes the message with the place in the user's input where the error occurred.
    pub fn within(self, place: impl Display) -> Self {
        Self::Input(format!("{place}: {self}")).advising(self.advice().to_vec())
    }

    /// For `map_err`: names the path that an operation failed on.
    pub fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self + '_ {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}

/// Builds an [`Error::Input`] from a format string. Any [`Advice`] that it gives comes first, as `advice: LIST;`.
#[macro_export]
macro_rules! input {
    (advice: $advice:expr; $($message:tt)*) => { $crate::error::input!($($message)*).advising($advice) };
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
