//! Compares a regression method's noise with the posterior's. The classifier cannot, since it sees only the means.

use crate::sample::noises::Noises;
use crate::stats::{Estimate, Interval};

/// Noises within this factor of each other count as the same.
const TOLERANCE: f64 = 1.1;
/// The tail probability at each end of the interval.
const TAIL: f64 = 0.0125;

/// A sample's noises, with its effective sample size.
pub(super) struct NoiseSample<'a> {
    pub noises: &'a Noises<'a>,
    pub effective_draws: usize,
}

/// Each draw's smallest noise, and each draw's largest.
fn extremes(noises: &Noises) -> [Vec<f64>; 2] {
    match noises {
        Noises::ByDraw(noises) => [noises.clone(), noises.clone()],
        Noises::ByPoint(draws) => [f32::min, f32::max]
            .map(|pick| draws.iter().filter_map(|draw| draw.iter().copied().reduce(pick)).map(f64::from).collect()),
    }
}

/// The largest amount by which the distribution function of `lower` exceeds that of `upper`, after `upper` is divided
/// by the tolerance.
fn excess(mut lower: Vec<f64>, mut upper: Vec<f64>) -> f64 {
    lower.sort_by(f64::total_cmp);
    upper.sort_by(f64::total_cmp);
    let share = |sorted: &[f64], limit: f64| sorted.partition_point(|&x| x <= limit) as f64 / sorted.len() as f64;
    lower.iter().map(|&noise| share(&lower, noise) - share(&upper, TOLERANCE * noise)).fold(0.0, f64::max)
}

/// A lower bound on the total variation between two samples' noises: the Kolmogorov–Smirnov distance that remains after
/// allowing for the tolerance.
pub(super) fn total_variation(sample: NoiseSample, reference: NoiseSample) -> Estimate {
    let [sample_min, sample_max] = extremes(sample.noises);
    let [reference_min, reference_max] = extremes(reference.noises);
    let distance = excess(sample_min, reference_min).max(excess(reference_max, sample_max));
    // The Dvoretzky–Kiefer–Wolfowitz inequality.
    let inverse_sizes = 1.0 / sample.effective_draws as f64 + 1.0 / reference.effective_draws as f64;
    let margin = (-0.5 * libm::log(TAIL) * inverse_sizes).sqrt();
    Estimate::new(distance, Interval(distance - margin, distance + margin)).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Key;
    use crate::stats::normal_cdf;
    use crate::testing::assert_near;

    #[test]
    fn it_is_the_distance_between_two_log_normals_less_the_leeway() {
        let stream = &mut Key::new("test").stream();
        let mut noises =
            |factor: f64| Noises::ByDraw((0..4000).map(|_| factor * (0.1 * stream.normal()).exp()).collect());
        let posterior = noises(1.0);
        let reference = || NoiseSample { noises: &posterior, effective_draws: 4000 };
        for factor in [1.0f64, 1.08, 1.3, 1.0 / 1.3, 500.0] {
            let shift = (factor.ln().abs() - TOLERANCE.ln()).max(0.0) / 0.1;
            let found = total_variation(NoiseSample { noises: &noises(factor), effective_draws: 4000 }, reference());
            assert_near(found.value, 2.0 * normal_cdf(shift / 2.0) - 1.0, 0.035);
        }
        let off_at_one_point = vec![vec![1.0, 1.0, 3.0]; 100];
        let sample = NoiseSample { noises: &Noises::ByPoint(&off_at_one_point), effective_draws: 100 };
        assert_eq!(total_variation(sample, reference()).value, 1.0);
    }
}
