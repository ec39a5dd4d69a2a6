//! Distances between two distributions over clusters, each given as normalised log masses.

use libm::exp;

use super::log_sum_exp;

/// KL(b ‖ q) in nats, with 0·log 0 = 0 and no smoothing.
pub fn kl(b: &[f64], q: &[f64]) -> f64 {
    kl_given(b.iter().map(|&b| exp(b)), b, q)
}

/// As [`kl`], when the `masses` exp(b) have already been computed.
pub fn kl_given(masses: impl Iterator<Item = f64>, b: &[f64], q: &[f64]) -> f64 {
    let term = |(mass, (&b, &q)): (f64, (&f64, &f64))| if mass == 0.0 && !q.is_nan() { 0.0 } else { mass * (b - q) };
    let sum: f64 = masses.zip(b.iter().zip(q)).map(term).sum();
    // Rounding can leave nearly equal distributions just below zero.
    if sum < 0.0 { 0.0 } else { sum }
}

/// The Jensen–Shannon divergence in nats (not its square root).
pub fn jensen_shannon(b: &[f64], q: &[f64]) -> f64 {
    let middle: Vec<f64> = b.iter().zip(q).map(|(&b, &q)| log_sum_exp(&[b, q]) - std::f64::consts::LN_2).collect();
    0.5 * (kl(b, &middle) + kl(q, &middle))
}

pub fn total_variation(b: &[f64], q: &[f64]) -> f64 {
    0.5 * b.iter().zip(q).map(|(&b, &q)| (exp(b) - exp(q)).abs()).sum::<f64>()
}

/// The 1-Wasserstein distance with each cluster placed on a line at its `position`.
pub fn wasserstein(b: &[f64], q: &[f64], positions: &[f64]) -> f64 {
    let mut order: Vec<usize> = (0..b.len()).collect();
    order.sort_by(|&i, &j| positions[i].total_cmp(&positions[j]));
    let mut carried = 0.0;
    let mut cost = 0.0;
    for pair in order.windows(2) {
        carried += exp(b[pair[0]]) - exp(q[pair[0]]);
        cost += carried.abs() * (positions[pair[1]] - positions[pair[0]]);
    }
    cost
}

/// √p − √q for each mass. On that scale a count's error does not depend on its size.
pub fn root_gaps(log_p: &[f64], log_q: &[f64]) -> Vec<f64> {
    log_p.iter().zip(log_q).map(|(p, q)| libm::exp(0.5 * p) - libm::exp(0.5 * q)).collect()
}

/// The bootstrap's test that two sets of masses are equal, from their [`root_gaps`] and those of each resample.
///
/// Noise adds to a distance in every cluster, so with more than two a bootstrap interval alone misses a true zero too often:
/// with ten, about half of the time.
pub fn may_be_equal(gaps: &[f64], resampled: &[Vec<f64>]) -> bool {
    let error = |others: &Vec<f64>| others.iter().zip(gaps).map(|(other, gap)| (other - gap).powi(2)).sum();
    let errors: Vec<f64> = resampled.iter().map(error).collect();
    gaps.iter().map(|gap| gap * gap).sum::<f64>() <= super::quantile(&errors, 0.975)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::stats::{log_normalize, logs};
    use crate::testing::{assert_near, seeded};

    #[test]
    fn distances_match_a_worked_example_with_a_zero_mass() {
        let b = logs(&[0.5, 0.5, 0.0]);
        let q = logs(&[0.25, 0.25, 0.5]);
        assert_near(kl(&b, &q), 2f64.ln(), 1e-15);
        assert_eq!(kl(&q, &b), f64::INFINITY);
        // The midpoint is (3/8, 3/8, 1/4): ½·ln(4/3) + ¼·ln(2/3) + ¼·ln 2 = ¾·ln(4/3).
        assert_near(jensen_shannon(&b, &q), 0.75 * (4f64 / 3.0).ln(), 1e-15);
        assert_near(total_variation(&b, &q), 0.5, 1e-15);
        // A quarter moves from 0.3 to 0.7, and a quarter from 0.1 to 0.7.
        assert_near(wasserstein(&b, &q, &[0.3, 0.1, 0.7]), 0.25, 1e-15);
    }

    #[test]
    fn a_mass_that_underflows_gives_a_large_finite_kl() {
        let b = logs(&[0.5, 0.5]);
        let q = [0.0, -900.0];
        assert_near(kl(&b, &q), 450.0 - 2f64.ln(), 1e-12);
        assert_near(jensen_shannon(&b, &q), 0.75 * (4f64 / 3.0).ln(), 1e-15);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn distances_obey_their_bounds_however_close_the_two_are(
            pairs in prop::collection::vec((-8.0..0.0, -1.0..1.0), 2..8),
            closeness in -16i32..2,
        ) {
            let b = log_normalize(pairs.iter().map(|pair| pair.0).collect());
            let q = log_normalize(pairs.iter().map(|pair| pair.0 + pair.1 * 10f64.powi(closeness)).collect());
            let tv = total_variation(&b, &q);
            let js = jensen_shannon(&b, &q);
            prop_assert!(js >= 0.0 && js <= tv * 2f64.ln() + 1e-14);
            prop_assert!(2.0 * tv * tv <= kl(&b, &q) + 1e-14, "Pinsker's inequality");
        }
    }
}
