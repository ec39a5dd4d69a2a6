//! Whether SGD has settled: do the cluster masses still move, and do the weights still drift?

use moonbayes_core::stats::{Estimate, mean, mean_of, shares, standard_error};
use serde::{Deserialize, Serialize};

/// A mass has moved if it changed by this many standard errors: 5% in all, over about five clusters.
const MOVED: f64 = 2.6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SteadyState {
    /// The snapshots' epochs, and last the end of training.
    pub epochs: Vec<usize>,
    /// The cluster masses as `[epoch][cluster]`, with each snapshot put in the nearest of the final clusters.
    pub masses: Vec<Vec<f64>>,
    /// The share of seeds whose cluster differs from that at the epoch before.
    pub changed: Vec<f64>,
    /// Whether some mass moved beyond chance over the last span, of a quarter of the epochs or more. Unknown after a single epoch.
    pub masses_moving: Option<bool>,
    /// The speed v of the linear part of the displacement, per epoch, with its interval.
    pub drift: Estimate,
    /// Whether v is above zero beyond chance. Unknown with fewer than three snapshots.
    pub drifting: Option<bool>,
}

impl SteadyState {
    /// Measures the steady state from each epoch's labels, and each seed's weights at every epoch.
    pub fn measure(epochs: Vec<usize>, labels: &[Vec<usize>], k: usize, paths: &[Vec<&[f32]>]) -> Self {
        let differing = |pair: &[Vec<usize>]| mean_of(pair[0].iter().zip(&pair[1]), |(a, b)| f64::from(a != b));
        let moving = |times: &[usize; 2]| {
            let [before, after] = times.map(|time| &labels[time]);
            (0..k).any(|c| {
                let gains: Vec<f64> =
                    before.iter().zip(after).map(|(&a, &b)| f64::from(b == c) - f64::from(a == c)).collect();
                mean(&gains).abs() > MOVED * standard_error(&gains)
            })
        };
        // A snapshot just before the end leaves too short a span to show anything, so it is passed over.
        let end = epochs.len() - 1;
        let judged: Vec<usize> = (0..=end).filter(|&time| time == end || 4 * epochs[time] <= 3 * epochs[end]).collect();
        // With w = v·t + noise, two successive moves have the mean product ‖v‖²·t₁·t₂. Free diffusion gives zero, and
        // confinement less.
        let square = |path: &Vec<&[f32]>| {
            let times: &[usize; 3] = judged.last_chunk()?;
            let [a, b, c] = times.map(|time| path[time]);
            let [first, second, third] = times.map(|time| epochs[time]);
            let product: f64 = (0..a.len()).map(|i| f64::from(b[i] - a[i]) * f64::from(c[i] - b[i])).sum();
            Some(product / ((second - first) * (third - second)) as f64)
        };
        let squares: Vec<f64> = paths.iter().filter_map(square).collect();
        let drift = Estimate::t_interval(&squares).sqrt();
        Self {
            masses: labels.iter().map(|labels| shares(labels, k)).collect(),
            changed: [f64::NAN].into_iter().chain(labels.windows(2).map(differing)).collect(),
            masses_moving: judged.last_chunk().map(moving),
            drift,
            drifting: (!drift.low().is_nan()).then_some(drift.low() > 0.0),
            epochs,
        }
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::testing::walks;

    use super::*;

    fn measured(drift: f64, pull: f64, last: fn(usize) -> usize) -> SteadyState {
        let walks = walks(&[64, 128, 200], drift, pull);
        let paths: Vec<Vec<&[f32]>> = walks.iter().map(|walk| walk.iter().map(Vec::as_slice).collect()).collect();
        let before: Vec<usize> = (0..100).map(|seed| seed % 2).collect();
        SteadyState::measure(vec![64, 128, 200], &[before.clone(), before, (0..100).map(last).collect()], 2, &paths)
    }

    #[test]
    fn a_drift_is_measured_and_diffusion_is_not_taken_for_one() {
        let drifting = measured(0.2, 0.0, |seed| seed % 2);
        assert!(
            drifting.drifting == Some(true) && drifting.drift.interval.contains(0.2 * 12f64.sqrt()),
            "{drifting:?}"
        );
        for pull in [0.0, 0.02] {
            assert_eq!(measured(0.0, pull, |seed| seed % 2).drifting, Some(false));
        }
    }

    #[test]
    fn a_flow_and_a_drift_are_seen_though_the_last_snapshot_is_just_before_the_end() {
        let walks = walks(&[32, 64, 128, 129], 0.1, 0.0);
        let paths: Vec<Vec<&[f32]>> = walks.iter().map(|walk| walk.iter().map(Vec::as_slice).collect()).collect();
        let labels = [50, 50, 80, 80].map(|first| (0..100).map(|seed| usize::from(seed >= first)).collect());
        let steady = SteadyState::measure(vec![32, 64, 128, 129], &labels, 2, &paths);
        assert_eq!((steady.masses_moving, steady.drifting), (Some(true), Some(true)));
    }

    #[test]
    fn an_even_exchange_is_steady_and_a_one_way_flow_is_not() {
        let exchange = measured(0.0, 0.0, |seed| (seed + usize::from(seed < 40)) % 2);
        assert_eq!((exchange.masses_moving, exchange.changed[2]), (Some(false), 0.4));
        let flow = measured(0.0, 0.0, |seed| if seed < 40 { 0 } else { seed % 2 });
        assert_eq!((flow.masses_moving, &flow.masses[2][..]), (Some(true), &[0.7, 0.3][..]));
    }
}
