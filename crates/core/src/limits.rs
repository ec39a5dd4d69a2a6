//! The stated limits on input, and the checks that hold a setting to its range.

use std::ops::RangeInclusive;

use crate::error::{Result, require};

pub const ROWS: usize = 1_000_000;
pub const FEATURES: usize = 1_000;
/// The number of columns in a table, some of which may be dropped.
pub const COLUMNS: usize = 10_000;
pub const CLASSES: usize = 32;
/// The number of categories in one column.
pub const CATEGORIES: usize = 200;
/// The number of targets in a regression.
pub const TARGETS: usize = 32;
/// Above this nβ, rounding a loss to `f32` changes the density too much.
pub const NBETA: f64 = 1e9;
/// A prior's standard deviation.
pub const SIGMA: RangeInclusive<f64> = 1e-6..=1e6;
/// Rows times features.
pub const CELLS: usize = 50_000_000;
pub const WIDTH: usize = 4_096;
pub const DEPTH: usize = 16;
pub const PARAMETERS: usize = 2_000_000;
pub const SEEDS: usize = 1_000_000;
/// Seeds are numbered below this.
pub const SEED_NUMBER: u64 = 1 << 32;
pub const STEPS: usize = 100_000_000;
pub const CHAINS: usize = 4_096;
pub const SWEEP_CELLS: usize = 1_000;
pub const CLUSTERS: usize = 12;
/// The numbers that one command may keep in memory: 8 GB of `f32`.
pub const STORED_NUMBERS: f64 = 2e9;

pub fn within(name: &str, value: usize, range: RangeInclusive<usize>) -> Result<()> {
    require!(range.contains(&value), "{name} must be from {} to {}, not {value}", range.start(), range.end());
    Ok(())
}

/// Requires a positive number that stays positive when the engine rounds it to `f32`.
pub fn positive(name: &str, value: f64) -> Result<()> {
    require!(value > 0.0, "{name} must be a positive number, not {value}");
    require!((1e-30..=1e30).contains(&value), "{name} must be from 1e-30 to 1e30, not {value:e}");
    Ok(())
}

pub fn not_negative(name: &str, value: f64) -> Result<()> {
    require!((0.0..=1e30).contains(&value), "{name} must be zero or a positive number below 1e30, not {value}");
    Ok(())
}

/// Refuses work whose results would not fit in memory; `settings` names what to lower.
pub fn storable(numbers: f64, settings: &str) -> Result<()> {
    require!(
        numbers <= STORED_NUMBERS,
        "this would keep {:.0} GB of results in memory, and the limit is {:.0} GB; lower {settings}",
        numbers * 4e-9,
        STORED_NUMBERS * 4e-9
    );
    Ok(())
}
