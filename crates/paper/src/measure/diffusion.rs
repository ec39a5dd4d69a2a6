//! The diffusion exponent α in R(t) ∝ t^α.

use moonbayes_core::stats::{Line, mean_of};
use serde::{Deserialize, Serialize};

/// log t and log R at the points that are fitted: the multiples of 100 steps, or all if those number under 20.
fn fitted_points(steps: &[u64], displacements: impl Iterator<Item = f64>) -> (Vec<f64>, Vec<f64>) {
    let enough = steps.iter().filter(|&&step| step % 100 == 0).count() >= 20;
    let points = steps.iter().zip(displacements).filter(|&(&step, _)| !enough || step % 100 == 0);
    points.map(|(&step, displacement)| (libm::log(step as f64), libm::log(displacement))).unzip()
}

/// The least-squares line of log R on log t, whose slope is α.
pub fn growth(steps: &[u64], displacements: &[f32]) -> Line {
    let (x, y) = fitted_points(steps, displacements.iter().map(|&r| r.into()));
    Line::fit(&x, &y)
}

/// How the mean displacement of some walks grows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Growth {
    /// The slope over the first half of the fitted span of log t.
    pub alpha_early: f64,
    /// The slope over the second half.
    pub alpha_late: f64,
    /// The R² of one line through the whole span.
    pub r_squared: f64,
    /// The two slopes are within 0.1, and R² is at least 0.98.
    pub power_law: bool,
    /// Recorded steps about a tenth apart, and at each the mean displacement and its local slope.
    pub steps: Vec<f64>,
    pub displacement: Vec<f64>,
    pub local_slope: Vec<f64>,
}

impl Growth {
    pub fn fit(steps: &[u64], walks: &[&[f32]]) -> Self {
        let means: Vec<f64> = (0..steps.len()).map(|t| mean_of(walks, |walk| walk[t].into())).collect();
        let (x, y) = fitted_points(steps, means.iter().copied());
        let middle = x.partition_point(|&log_t| log_t < 0.5 * (x[0] + x[x.len() - 1]));
        let [alpha_early, alpha_late] =
            [0..middle, middle..x.len()].map(|span| Line::fit(&x[span.clone()], &y[span]).slope);
        let r_squared = Line::fit(&x, &y).r_squared;

        let mut curve: Vec<(f64, f64)> = steps.iter().map(|&step| step as f64).zip(means).collect();
        curve.dedup_by(|next, kept| next.0 < 1.1 * kept.0);
        let slope = |i: usize| {
            let before = curve[i.saturating_sub(1)];
            let after = curve[(i + 1).min(curve.len() - 1)];
            libm::log(after.1 / before.1) / libm::log(after.0 / before.0)
        };
        let local_slope = (0..curve.len()).map(slope).collect();
        let (steps, displacement) = curve.into_iter().unzip();
        let power_law = (alpha_early - alpha_late).abs() <= 0.1 && r_squared >= 0.98;
        Self { alpha_early, alpha_late, r_squared, power_law, steps, displacement, local_slope }
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::stats::{mean, standard_error};
    use moonbayes_core::testing::{assert_near, walks};

    use super::*;
    use crate::dynamics::sgd::SgdSettings;

    fn measured(drift: f64, pull: f64) -> (Vec<f64>, Growth) {
        let steps = SgdSettings { batch: 1, epochs: 1, ..SgdSettings::default() }.recorded_steps(5000);
        let norm = |position: &Vec<f32>| moonbayes_core::model::network::squared_norm(position).sqrt() as f32;
        let walks: Vec<Vec<f32>> =
            walks(&steps, drift, pull).iter().map(|walk| walk.iter().map(norm).collect()).collect();
        let growth = Growth::fit(&steps, &walks.iter().map(Vec::as_slice).collect::<Vec<_>>());
        (walks.iter().map(|walk| super::growth(&steps, walk).slope).collect(), growth)
    }

    #[test]
    fn brownian_and_ballistic_walks_have_their_exponents() {
        for (drift, alpha) in [(0.0, 0.5), (20.0, 1.0)] {
            let (alphas, growth) = measured(drift, 0.0);
            assert_near(mean(&alphas), alpha, 4.0 * standard_error(&alphas));
            assert!(growth.power_law, "{growth:?}");
            assert_near(mean(&growth.local_slope), alpha, 0.03);
        }
    }

    #[test]
    fn a_confined_walk_fits_no_power_law() {
        let (_, growth) = measured(0.0, 0.002);
        assert!(!growth.power_law && growth.alpha_early > 0.2 && growth.alpha_late.abs() < 0.05, "{growth:?}");
    }

    #[test]
    fn the_first_steps_count_only_in_a_short_run() {
        let steps = |last| SgdSettings { batch: 1, epochs: 1, ..SgdSettings::default() }.recorded_steps(last);
        let alpha =
            |steps: Vec<u64>| growth(&steps, &steps.iter().map(|&t| t.max(100) as f32).collect::<Vec<_>>()).slope;
        assert_near(alpha(steps(2000)), 1.0, 1e-12);
        assert!(alpha(steps(1999)) < 0.6);
    }
}
