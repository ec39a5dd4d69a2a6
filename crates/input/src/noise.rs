//! The noise that a regression's method brings with its networks or its predictions.

use std::ops::Range;

use moonbayes_core::error::{Result, require};

/// The tensor of standard deviations.
pub const TENSOR: &str = "noise";
/// Advice for networks or predictions that have two outputs for each target.
pub(crate) const MEAN_AND_VARIANCE: &str = "If those are means and variances, judge the means as \
    `predictions` with their standard deviations as `noise`, both as (draw, point, target)";

/// Which entries of the noise tensor belong to each draw.
pub(crate) struct Layout {
    total: usize,
    /// The number of entries for each draw.
    pub each: usize,
}

impl Layout {
    /// The noise tensor is either a single number, or shares the first axes of the tensor that it accompanies: the
    /// `leading` axes, and optionally the `others`.
    pub fn from_shape(shape: &[usize], leading: &[usize], others: &[usize]) -> Result<Self> {
        let total: usize = shape.iter().product();
        let draws: usize = leading.iter().product();
        let long_axes = &shape[..shape.iter().rposition(|&length| length != 1).map_or(0, |last| last + 1)];
        let whole = [leading, others].concat();
        let by_point = if others.is_empty() { String::new() } else { format!(", or {whole:?} for each prediction") };
        require!(
            whole.starts_with(long_axes) && (total == 1 || total >= draws),
            "`{TENSOR}` has the shape {shape:?}, and must be {leading:?} for each draw{by_point}"
        );
        Ok(Self { total, each: (total / draws).max(1) })
    }

    pub fn places(&self, draw: usize) -> Range<usize> {
        let first = draw * self.each % self.total;
        first..first + self.each
    }
}

/// Checks one of a draw's standard deviations, and converts it to `f32`.
pub(crate) fn checked(noise: f64, draw: usize) -> Result<f32> {
    require!(
        (noise as f32).is_normal() && noise > 0.0,
        "`{TENSOR}` has {noise:e} in draw {draw}, and must be positive standard deviations, not variances or logarithms"
    );
    Ok(noise as f32)
}
