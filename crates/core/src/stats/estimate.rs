//! A number with its uncertainty.

use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::display::to_within;
use super::interval::{Interval, Z};
use super::{mean, number};

/// A value with its 95% interval. What is undefined is NaN.
///
/// It prints to three significant digits, as `0.831 [0.794, 0.866]`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Estimate {
    /// The estimate itself.
    pub value: f64,
    /// The 95% interval, which need not be symmetric about the value.
    pub interval: Interval,
    /// The Monte Carlo standard error, if there is one. The interval may also allow for a bias.
    #[serde(default)]
    pub standard_error: Option<f64>,
}

impl Estimate {
    /// No value at all.
    pub const UNDEFINED: Self = Self::without_interval(f64::NAN);

    /// A value with this interval.
    pub const fn new(value: f64, interval: Interval) -> Self {
        Self { value, interval, standard_error: None }
    }

    /// A value whose uncertainty is not known.
    pub const fn without_interval(value: f64) -> Self {
        Self::new(value, Interval::UNDEFINED)
    }

    /// The lower end of the interval.
    pub fn low(self) -> f64 {
        self.interval.0
    }

    /// The upper end of the interval.
    pub fn high(self) -> f64 {
        self.interval.1
    }
}

#[doc(hidden)]
impl Estimate {
    /// An estimate whose interval extends `reach` standard errors on each side.
    pub fn with_error(value: f64, error: f64, reach: f64) -> Self {
        let interval = Interval(value - reach * error, value + reach * error);
        Self { value, interval, standard_error: Some(error) }
    }

    /// An estimate that is normally distributed with this standard error.
    pub fn normal(value: f64, error: f64) -> Self {
        Self::with_error(value, error, Z)
    }

    /// The mean of independent values, with Student's t interval.
    pub fn t_interval(values: &[f64]) -> Self {
        Self::new(mean(values), Interval::t_interval(values))
    }

    /// A share of `count` independent draws, with Wilson's interval.
    pub fn wilson(share: f64, count: usize) -> Self {
        Self::new(share, Interval::wilson(share, count as f64, Z))
    }

    /// With the percentile interval of its bootstrap replicates, widened if need be to contain the value.
    pub fn bootstrapped(value: f64, replicates: &[f64]) -> Self {
        Self::new(value, Interval::percentile(replicates).including(value))
    }

    /// A distance, from its bootstrap replicates. Noise only adds to a distance near zero, so the percentile interval
    /// alone never reaches a true zero. The lower end is also mirrored about the value, and the wider of the two is kept.
    pub fn bootstrap_distance(value: f64, replicates: &[f64]) -> Self {
        if value.is_nan() || replicates.iter().all(|replicate| replicate.is_nan()) {
            return Self::without_interval(value);
        }
        let Interval(low, high) = Self::bootstrapped(value, replicates).interval;
        Self::new(value, Interval(low.min(2.0 * value - high).max(0.0), high))
    }

    /// As [`Self::bootstrap_distance`], for KL and JS, which behave as squared distances.
    pub fn bootstrap_divergence(value: f64, replicates: &[f64]) -> Self {
        let roots: Vec<f64> = replicates.iter().map(|replicate| replicate.sqrt()).collect();
        let Interval(low, high) = Self::bootstrap_distance(value.sqrt(), &roots).interval;
        // Squaring a root may leave the value just outside.
        Self::new(value, Interval(low * low, high * high).including(value))
    }

    /// Extends a distance's interval down to zero if the two things compared `may_be_equal`.
    pub fn reaching_zero_if(self, may_be_equal: bool) -> Self {
        if may_be_equal && self.low() > 0.0 { Self::new(self.value, Interval(0.0, self.high())) } else { self }
    }

    /// The value moved by `z` standard errors, as the interval shows them on that side.
    pub fn moved(self, z: f64) -> f64 {
        let end = if z < 0.0 { self.low() } else { self.high() };
        self.value + (end - self.value) * z.abs() / Z
    }

    /// The standard error, or NaN if there is none.
    pub fn error(self) -> f64 {
        self.standard_error.unwrap_or(f64::NAN)
    }

    /// The larger of two estimates. An undefined one is ignored.
    pub fn larger(self, other: Self) -> Self {
        Self::new(self.value.max(other.value), Interval(self.low().max(other.low()), self.high().max(other.high())))
    }

    /// Clamps the value and its interval, for a quantity that cannot leave this range.
    pub fn clamp(self, least: f64, most: f64) -> Self {
        Self::new(self.value.clamp(least, most), self.interval.clamp(least, most))
    }

    /// The square root of an estimate. Noise may have made the square negative, so it is clamped at zero first.
    pub fn sqrt(self) -> Self {
        let square = self.clamp(0.0, f64::INFINITY);
        Self::new(square.value.sqrt(), Interval(square.low().sqrt(), square.high().sqrt()))
    }

    /// Adds a known constant to the value and its interval.
    pub fn shifted(self, constant: f64) -> Self {
        Self { value: self.value + constant, interval: Interval(self.low() + constant, self.high() + constant), ..self }
    }
}

impl std::ops::Neg for Estimate {
    type Output = Self;

    fn neg(self) -> Self {
        Self { value: -self.value, interval: Interval(-self.high(), -self.low()), ..self }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.low().is_nan() {
            return out.write_str(&number(self.value));
        }
        let [value, low, high] =
            [self.value, self.low(), self.high()].map(|end| to_within(end, self.high() - self.low()));
        write!(out, "{value} [{low}, {high}]")
    }
}

impl Serialize for Estimate {
    /// JSON writes NaN as null. A standard error that does not apply is therefore omitted from JSON, to distinguish it
    /// from an undefined one.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_error = self.standard_error.is_some() || !serializer.is_human_readable();
        let mut fields = serializer.serialize_struct("Estimate", 2 + usize::from(has_error))?;
        fields.serialize_field("value", &self.value)?;
        fields.serialize_field("interval", &self.interval)?;
        if has_error {
            fields.serialize_field("standard_error", &self.standard_error)?;
        }
        fields.end()
    }
}
