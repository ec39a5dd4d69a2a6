//! The noise that a regression's method brings with its networks or its predictions.

use std::ops::Range;

use moonbayes_core::error::{Result, require};

/// The tensor of standard deviations.
pub const TENSOR: &str = "noise";
/// For networks or predictions with two outputs for each target.
pub(crate) const MEAN_AND_VARIANCE: &str = "If those are means and variances, judge the means as \
    `predictions` with their standard deviations as `noise`, both as (draw, point, target)";

/// Which of that tensor's numbers go with each draw.
pub(crate) struct Layout {
    total: usize,
    /// How many a draw has.
    pub each: usize,
}

impl Layout {
    /// It has one number, or the first axes of what it goes with: the `leading` ones, and then perhaps the `others`.
    pub fn from_shape(shape: &[usize], leading: &[usize], others: &[usize]) -> Result<Self> {
        let (total, draws): (usize, usize) = (shape.iter().product(), leading.iter().product());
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

/// One of a draw's standard deviations, as it is kept.
pub(crate) fn checked(noise: f64, draw: usize) -> Result<f32> {
    require!(
        (noise as f32).is_normal() && noise > 0.0,
        "`{TENSOR}` has {noise:e} in draw {draw}, and must be positive standard deviations, not variances or logarithms"
    );
    Ok(noise as f32)
}
