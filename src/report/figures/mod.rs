//! Results in, pictures out. Each function describes a figure; the crate `moonbayes-chart` draws any of them.

pub mod audit;
pub mod classifier_test;
pub mod distance;
pub mod free_energy;
pub mod history;
pub mod mass_comparison;
pub mod motion;
pub mod palette;
pub mod predictive;
pub mod scoreboard;
pub mod supplements;
pub mod twins;
pub mod wells;

pub use moonbayes_chart::Figure;
pub use palette::Source;
