//! 95% intervals.

use std::f64::consts::FRAC_PI_2;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{mean, quantile, solve, standard_error};
use crate::text::number;

/// Written as `[low, high]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval(pub f64, pub f64);

impl Interval {
    pub const UNDEFINED: Self = Self(f64::NAN, f64::NAN);

    /// The middle 95% of bootstrap replicates.
    pub fn percentile(replicates: &[f64]) -> Self {
        Self(quantile(replicates, 0.025), quantile(replicates, 0.975))
    }

    /// Student's t interval for the mean of independent values.
    pub fn of_mean(values: &[f64]) -> Self {
        let margin = student_t(values.len().saturating_sub(1)) * standard_error(values);
        Self(mean(values) - margin, mean(values) + margin)
    }

    /// Wilson's interval for a share of `count` independent draws, reaching `z` standard errors each way.
    /// It has width even where the share is 0 or 1.
    pub fn of_share(share: f64, count: f64, z: f64) -> Self {
        let pull = z * z / count;
        let margin = (pull * (share * (1.0 - share) + pull / 4.0)).sqrt();
        Self((share + pull / 2.0 - margin) / (1.0 + pull), (share + pull / 2.0 + margin) / (1.0 + pull))
            .hull(Self(share, share))
            .clamp(0.0, 1.0)
    }

    /// For a normal estimate with this standard error.
    pub fn around(value: f64, error: f64) -> Self {
        Self(value - Z * error, value + Z * error)
    }

    /// Clopper and Pearson's exact interval for a share of `count` draws, with each end wrong a `tail` of the time.
    pub fn exact(share: f64, count: f64, tail: f64) -> Self {
        let low = |share: f64| {
            let (hits, misses) = (share * count, (1.0 - share) * count);
            if hits > 0.0 { solve(|p| incomplete_beta(hits, misses + 1.0, p), tail, 0.0, share) } else { 0.0 }
        };
        Self(low(share), 1.0 - low(1.0 - share))
    }

    /// For a distance. Noise only adds to a distance near zero, so the percentile interval alone never reaches a
    /// true zero; the lower end is also mirrored about the estimate, and the wider of the two is kept.
    pub fn of_distance(estimate: f64, replicates: &[f64]) -> Self {
        if estimate.is_nan() || replicates.iter().all(|value| value.is_nan()) {
            return Self::UNDEFINED;
        }
        let Self(low, high) = Self::percentile(replicates).hull(Self(estimate, estimate));
        Self(low.min(2.0 * estimate - high).max(0.0), high)
    }

    /// As [`Self::of_distance`], for KL and JS, which behave as squared distances.
    pub fn of_divergence(estimate: f64, replicates: &[f64]) -> Self {
        let roots: Vec<f64> = replicates.iter().map(|value| value.sqrt()).collect();
        let Self(low, high) = Self::of_distance(estimate.sqrt(), &roots);
        // Squaring a root may leave the estimate just outside.
        Self(low * low, high * high).including(estimate)
    }

    /// The least interval that holds both; an undefined end is passed over.
    pub fn hull(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// Widened to hold an estimate, as a percentile interval need not. One that is undefined stays so.
    pub fn including(self, estimate: f64) -> Self {
        if self.0.is_nan() { self } else { self.hull(Self(estimate, estimate)) }
    }

    pub fn clamp(self, low: f64, high: f64) -> Self {
        Self(self.0.clamp(low, high), self.1.clamp(low, high))
    }

    #[cfg(test)]
    pub fn contains(self, value: f64) -> bool {
        self.0 <= value && value <= self.1
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "[{}, {}]", number(self.0), number(self.1))
    }
}

/// The regularised incomplete beta function, for x up to about a/(a + b), from its hypergeometric series.
fn incomplete_beta(a: f64, b: f64, x: f64) -> f64 {
    let log_front =
        a * libm::log(x) + b * libm::log1p(-x) + libm::lgamma(a + b) - libm::lgamma(a + 1.0) - libm::lgamma(b);
    let (mut term, mut sum, mut k) = (1.0, 0.0, 0.0);
    while term > 1e-12 * sum && k < 1e6 {
        sum += term;
        term *= x * (a + b + k) / (a + 1.0 + k);
        k += 1.0;
    }
    libm::exp(log_front) * sum
}

/// The 97.5% point of the normal distribution.
pub const Z: f64 = 1.959_963_984_540_054;

/// About the point of Student's t that has the tail of the normal's `z`, by Fisher's expansion.
pub fn student_like(z: f64, nu: f64) -> f64 {
    z + (z.powi(3) + z) / (4.0 * nu) + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * nu * nu)
}

/// The 97.5% point of Student's t.
pub fn student_t(freedom: usize) -> f64 {
    let nu = freedom as f64;
    if freedom == 0 {
        return f64::NAN;
    } else if freedom > 200 {
        return student_like(Z, nu);
    }
    // With t = √ν·tan θ the density is proportional to cos^(ν−1) θ, which integrates by the reduction formula.
    let integral = |angle: f64| {
        let (sin, cos) = libm::sincos(angle);
        let (first, start) = if freedom % 2 == 1 { (2, angle) } else { (3, sin) };
        (first..freedom)
            .step_by(2)
            .map(|m| m as f64)
            .fold(start, |sum, m| (libm::pow(cos, m - 1.0) * sin + (m - 1.0) * sum) / m)
    };
    nu.sqrt() * libm::tan(solve(integral, 0.95 * integral(FRAC_PI_2), 0.0, FRAC_PI_2))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_near;

    #[test]
    fn students_t_matches_the_tables() {
        for (freedom, point) in [(1, 12.7062), (2, 4.3027), (3, 3.1824), (15, 2.1314), (200, 1.9719), (500, 1.9647)] {
            assert_near(student_t(freedom), point, 1e-4);
        }
    }

    #[test]
    fn the_exact_interval_matches_the_tables() {
        for (hits, count, low, high) in [
            (0.0, 10.0, 0.0, 0.3085),
            (3.0, 20.0, 0.0321, 0.3789),
            (500.0, 1000.0, 0.4685, 0.5315),
            (50.0, 50.0, 0.9289, 1.0),
        ] {
            let found = Interval::exact(hits / count, count, 0.025);
            assert_near(found.0, low, 1e-4);
            assert_near(found.1, high, 1e-4);
        }
    }

    #[test]
    fn a_share_of_zero_has_width() {
        let Interval(low, high) = Interval::of_share(0.0, 20.0, Z);
        assert_eq!(low, 0.0);
        assert_near(high, Z * Z / (20.0 + Z * Z), 1e-12);
    }
}
