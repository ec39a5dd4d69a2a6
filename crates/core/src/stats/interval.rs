//! 95% intervals.

use std::fmt;

use serde::{Deserialize, Serialize};
use special::Beta;

use super::{mean, number, quantile, standard_error};

/// The lower and the upper end of a 95% interval, which are NaN if it is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval(pub f64, pub f64);

impl Interval {
    /// Whether the value lies between the ends, or at one.
    pub fn contains(self, value: f64) -> bool {
        self.0 <= value && value <= self.1
    }
}

#[doc(hidden)]
impl Interval {
    pub const UNDEFINED: Self = Self(f64::NAN, f64::NAN);

    /// The middle 95% of bootstrap replicates.
    pub fn percentile(replicates: &[f64]) -> Self {
        Self(quantile(replicates, 0.025), quantile(replicates, 0.975))
    }

    /// Student's t interval for the mean of independent values.
    pub fn t_interval(values: &[f64]) -> Self {
        let margin = student_t(values.len().saturating_sub(1)) * standard_error(values);
        Self(mean(values) - margin, mean(values) + margin)
    }

    /// Wilson's interval for a share of `count` independent draws, reaching `z` standard errors each way.
    /// It has width even where the share is 0 or 1.
    pub fn wilson(share: f64, count: f64, z: f64) -> Self {
        let shrinkage = z * z / count;
        let margin = (shrinkage * (share * (1.0 - share) + shrinkage / 4.0)).sqrt();
        Self(
            (share + shrinkage / 2.0 - margin) / (1.0 + shrinkage),
            (share + shrinkage / 2.0 + margin) / (1.0 + shrinkage),
        )
        .hull(Self(share, share))
        .clamp(0.0, 1.0)
    }

    /// Clopper and Pearson's exact interval for a share of `count` draws, with the probability `tail` beyond each end.
    pub fn clopper_pearson(share: f64, count: f64, tail: f64) -> Self {
        let low = |share: f64| {
            let hits = share * count;
            let misses = (1.0 - share) * count;
            if hits > 0.0 { beta_quantile(hits, misses + 1.0, tail) } else { 0.0 }
        };
        Self(low(share), 1.0 - low(1.0 - share))
    }

    /// The smallest interval that contains both. An undefined end is ignored.
    pub fn hull(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// Widens the interval to contain an estimate, which a percentile interval may not. An undefined interval stays
    /// undefined.
    pub fn including(self, estimate: f64) -> Self {
        if self.0.is_nan() { self } else { self.hull(Self(estimate, estimate)) }
    }

    pub fn clamp(self, low: f64, high: f64) -> Self {
        Self(self.0.clamp(low, high), self.1.clamp(low, high))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "[{}, {}]", number(self.0), number(self.1))
    }
}

/// The point below which the Beta(a, b) distribution has this probability.
fn beta_quantile(a: f64, b: f64, probability: f64) -> f64 {
    probability.inv_inc_beta(a, b, a.ln_beta(b))
}

/// The 97.5% point of the normal distribution.
pub const Z: f64 = 1.959_963_984_540_054;

/// Approximates the quantile of Student's t that has the same tail probability as the normal's `z`, by Fisher's
/// expansion.
pub fn approximate_t_quantile(z: f64, nu: f64) -> f64 {
    z + (z.powi(3) + z) / (4.0 * nu) + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * nu * nu)
}

/// The 97.5% point of Student's t.
pub fn student_t(degrees_of_freedom: usize) -> f64 {
    if degrees_of_freedom == 0 {
        return f64::NAN;
    }
    let nu = degrees_of_freedom as f64;
    // From here on the expansion is good to eight digits, and the inverse of the beta function is not.
    if degrees_of_freedom > 1000 {
        return approximate_t_quantile(Z, nu);
    }
    // ν/(ν + t²) has the Beta(ν/2, ½) distribution.
    (nu / beta_quantile(nu / 2.0, 0.5, 0.05) - nu).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_near;

    #[test]
    fn students_t_matches_the_tables() {
        for (degrees_of_freedom, point) in
            [(1, 12.7062), (2, 4.3027), (3, 3.1824), (15, 2.1314), (200, 1.9719), (500, 1.9647), (1_000_000, Z)]
        {
            assert_near(student_t(degrees_of_freedom), point, 1e-4);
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
            let found = Interval::clopper_pearson(hits / count, count, 0.025);
            assert_near(found.0, low, 1e-4);
            assert_near(found.1, high, 1e-4);
        }
    }

    #[test]
    fn the_exact_interval_leaves_its_tail_at_any_count() {
        for count in [0.5, 1.0, 3.7, 100.0, 2048.5, 500_000.0] {
            for share in [1e-3, 0.02, 0.5, 0.97, 1.0] {
                let hits = share * count;
                let misses = (1.0 - share) * count + 1.0;
                let low = Interval::clopper_pearson(share, count, 0.0125).0;
                let below = |p: f64| p.inc_beta(hits, misses, hits.ln_beta(misses));
                assert!(
                    below((low - 1e-9).max(0.0)) <= 0.0125 && 0.0125 <= below(low + 1e-9),
                    "{share} of {count}: {low}"
                );
            }
        }
    }

    #[test]
    fn a_share_of_zero_has_width() {
        let Interval(low, high) = Interval::wilson(0.0, 20.0, Z);
        assert_eq!(low, 0.0);
        assert_near(high, Z * Z / (20.0 + Z * Z), 1e-12);
    }
}
