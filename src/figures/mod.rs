//! Results in, pictures out. Each function describes a figure; `chart` draws any of them.

pub mod audit;
mod chart;
pub mod motion;
mod palette;
pub mod paper;
pub mod probes;
pub mod sweep;
pub mod wells;

pub use chart::Figure;
pub use palette::Source;

/// Every figure that a comparison can have.
pub const OF_A_STUDY: [&str; 14] = [
    "fig1",
    "fig3",
    "fig4a",
    "fig4b",
    "clusters",
    "tempered_posterior",
    "diffusion_constant",
    "steady_state",
    "audit_uncertainty",
    "audit_holdout",
    "audit_starts",
    "audit_clusters",
    "audit_coverage",
    "audit_choices",
];
