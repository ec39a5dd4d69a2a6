//! A density in one variable that is known by its logarithm, up to a constant.

use super::log_sum_exp;

/// A density whose logarithm is interpolated linearly between evenly spaced nodes.
pub struct LogDensity {
    start: f64,
    spacing: f64,
    /// The log density at each node.
    logs: Vec<f64>,
}

impl LogDensity {
    pub fn new([start, end]: [f64; 2], cells: usize, log: impl Fn(f64) -> f64) -> Self {
        let spacing = (end - start) / cells as f64;
        Self { start, spacing, logs: (0..=cells).map(|node| log(start + spacing * node as f64)).collect() }
    }

    fn log_masses(&self) -> Vec<f64> {
        let cell_log_mass = |ends: &[f64]| {
            let fall = (ends[0] - ends[1]).abs().max(1e-9);
            ends[0].max(ends[1]) + libm::log(self.spacing * -libm::expm1(-fall) / fall)
        };
        self.logs.windows(2).map(cell_log_mass).collect()
    }

    pub fn log_integral(&self) -> f64 {
        log_sum_exp(&self.log_masses())
    }

    /// The point below which this share of the mass lies.
    pub fn quantile(&self, share: f64) -> f64 {
        let log_masses = self.log_masses();
        let total = log_sum_exp(&log_masses);
        let mut left = share;
        for (cell, log_mass) in log_masses.iter().enumerate() {
            let mass = libm::exp(log_mass - total);
            if left < mass {
                return self.start
                    + self.spacing
                        * (cell as f64 + exponential_quantile(self.logs[cell + 1] - self.logs[cell], left / mass));
            }
            left -= mass;
        }
        self.start + self.spacing * log_masses.len() as f64
    }
}

/// The quantile of the density ∝ exp(rise·x) on (0, 1).
fn exponential_quantile(rise: f64, share: f64) -> f64 {
    if rise > 0.0 {
        return 1.0 - exponential_quantile(-rise, 1.0 - share);
    }
    let rise = rise.min(-1e-9);
    (libm::log1p(share * libm::expm1(rise)) / rise).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::normal_quantile;
    use crate::testing::assert_near;

    #[test]
    fn a_normal_and_a_steep_exponential_have_their_integrals_and_quantiles() {
        let normal = LogDensity::new([-8.0, 9.0], 170, |x| 1000.0 - 0.5 * x * x);
        assert_near(normal.log_integral(), 1000.0 + 0.5 * std::f64::consts::TAU.ln(), 1e-3);
        [0.01, 0.5, 0.8].iter().for_each(|&share| assert_near(normal.quantile(share), normal_quantile(share), 1e-3));
        let steep = LogDensity::new([0.0, 1.0], 2, |x| 5000.0 * x);
        assert_near(steep.log_integral(), 5000.0 - 5000f64.ln(), 1e-9);
        assert_near(steep.quantile(0.5), 1.0 - 2f64.ln() / 5000.0, 1e-12);
    }
}
