//! Lets a test leave out work that it does not look at. Tests run hundreds of small studies, and most of such a study's
//! time goes on figures and the bootstrap.
//!
//! Only the build that `cargo test` makes can leave anything out.

use std::sync::LazyLock;

/// What the variable `MOONBAYES_DRAFT` may list.
#[derive(Clone, Copy)]
pub enum Saving {
    /// `thumbnails`: PNG files are small.
    Thumbnails,
    /// `no-figures`: no figure is drawn.
    NoFigures,
    /// `rough-intervals`: every bootstrap is short, and the cluster masses get no replicates of their own.
    RoughIntervals,
    /// `no-cross-checks`: the solutions are clustered in no way but the user's, and their LLC is not checked against HMC.
    NoCrossChecks,
}

pub fn makes(saving: Saving) -> bool {
    static LISTED: LazyLock<String> = LazyLock::new(|| std::env::var("MOONBAYES_DRAFT").unwrap_or_default());
    let name = match saving {
        Saving::Thumbnails => "thumbnails",
        Saving::NoFigures => "no-figures",
        Saving::RoughIntervals => "rough-intervals",
        Saving::NoCrossChecks => "no-cross-checks",
    };
    cfg!(feature = "testing") && LISTED.contains(name)
}

/// The number of resamples for a bootstrap that wants this many.
pub fn resamples(wanted: u64) -> u64 {
    if makes(Saving::RoughIntervals) { wanted.min(24) } else { wanted }
}
