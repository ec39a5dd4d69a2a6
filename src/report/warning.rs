//! Doubts about a result, each with what to try next.

use serde::{Deserialize, Serialize};

/// `code` is stable, for scripts; `message` gives the figure behind the doubt and what to try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name in snake case, such as `llc_negative`.
    pub code: String,
    /// What was seen, its likely cause and what to try.
    pub message: String,
}
