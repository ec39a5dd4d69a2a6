//! Statistics on plain slices. What is undefined comes back as NaN.

mod assignment;
pub mod autocorrelation;
mod contours;
pub mod convergence;
mod display;
pub mod distance;
mod estimate;
mod histogram;
pub mod interval;
mod least_squares;
mod log_density;
pub mod multistate;
pub mod ranking;
mod subspace;

use crate::parallel;
use crate::random::{Key, Stream};
pub use assignment::best_assignment;
pub use contours::contours;
pub use display::{number, with_error};
pub use estimate::Estimate;
pub use histogram::Histogram;
pub use interval::Interval;
pub use least_squares::{Basis, residual_deviation};
pub use log_density::LogDensity;
pub use subspace::leading_subspace;

pub const RESAMPLES: u64 = 1000;

/// Repeats a resampling, each time with a stream of its own.
pub fn bootstrap<T: Send>(purpose: &str, count: u64, once: impl Fn(&mut Stream) -> T + Sync) -> Vec<T> {
    parallel::map(0..crate::draft::resamples(count), |resample| once(&mut Key::new(purpose).with(resample).stream()))
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean of one quantity over some items.
pub fn mean_of<T>(items: impl IntoIterator<Item = T>, value: impl FnMut(T) -> f64) -> f64 {
    mean(&items.into_iter().map(value).collect::<Vec<_>>())
}

/// The unbiased sample variance.
pub fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    let degrees_of_freedom = values.len().saturating_sub(1) as f64;
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / degrees_of_freedom
}

/// The standard error of the mean of independent values.
pub fn standard_error(values: &[f64]) -> f64 {
    (variance(values) / values.len() as f64).sqrt()
}

/// Interpolates between order statistics as NumPy does, leaving NaN out.
pub fn quantile(values: &[f64], level: f64) -> f64 {
    let mut values: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let position = level * last as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    let above = rest.iter().copied().fold(f64::INFINITY, f64::min);
    if position.fract() == 0.0 || above == below || below.is_infinite() {
        below
    } else {
        below + position.fract() * (above - below)
    }
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

/// Ranks from 1; ties share their mean rank.
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let mut ranks = vec![0.0; values.len()];
    let mut before = 0;
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter().for_each(|&i| ranks[i] = before as f64 + (tied.len() + 1) as f64 / 2.0);
        before += tied.len();
    }
    ranks
}

/// The index of the smallest value that is not NaN; the first, if several tie.
pub fn argmin(values: impl IntoIterator<Item = f64>) -> Option<usize> {
    let defined = values.into_iter().enumerate().filter(|(_, value)| !value.is_nan());
    defined.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(i, _)| i)
}

/// ln Σ eˣ. NaN in any term gives NaN.
pub fn log_sum_exp(values: &[f64]) -> f64 {
    let top = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let shift = if top.is_finite() { top } else { 0.0 };
    // A term this far below the largest is lost in rounding.
    let term = |value: &f64| if value - shift < -50.0 { 0.0 } else { libm::exp(value - shift) };
    shift + libm::log(values.iter().map(term).sum())
}

/// Shifts log masses so that the masses sum to 1.
pub fn log_normalize(mut logs: Vec<f64>) -> Vec<f64> {
    // Taking the largest out first keeps the others' precision when all are huge.
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logs.iter_mut().for_each(|log| *log -= top);
    let total = log_sum_exp(&logs);
    logs.iter_mut().for_each(|log| *log -= total);
    logs
}

pub fn logs(values: &[f64]) -> Vec<f64> {
    values.iter().map(|&value| libm::log(value)).collect()
}

pub fn exps(values: &[f64]) -> Vec<f64> {
    values.iter().map(|&value| libm::exp(value)).collect()
}

/// Kish's effective sample size (Σw)²/Σw² of importance weights given as logarithms.
pub fn effective_size(log_weights: &[f64]) -> f64 {
    1.0 / exps(&log_normalize(log_weights.to_vec())).iter().map(|weight| weight * weight).sum::<f64>()
}

/// Systematic resampling: one uniform draw places evenly spaced pointers along the weights. Returns where they fall.
pub fn resample(log_weights: Vec<f64>, stream: &mut Stream) -> Vec<usize> {
    let count = log_weights.len();
    let offset = stream.uniform();
    let weights = exps(&log_normalize(log_weights));
    let mut source = 0;
    let mut cumulative = weights[0];
    let pick = |slot: usize| {
        while cumulative < (slot as f64 + offset) / count as f64 && source + 1 < count {
            source += 1;
            cumulative += weights[source];
        }
        source
    };
    (0..count).map(pick).collect()
}

/// The share of `labels` that each of `0..k` has.
pub fn shares(labels: &[usize], k: usize) -> Vec<f64> {
    let mut counts = vec![0usize; k];
    labels.iter().for_each(|&label| counts[label] += 1);
    counts.iter().map(|&count| count as f64 / labels.len() as f64).collect()
}

/// One entry of each row.
pub fn column<T: Copy>(rows: &[impl AsRef<[T]>], index: usize) -> Vec<T> {
    rows.iter().map(|row| row.as_ref()[index]).collect()
}

/// The least and the greatest of the finite values.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// A least-squares line.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub slope: f64,
    pub r_squared: f64,
}

impl Line {
    pub fn fit(x: &[f64], y: &[f64]) -> Self {
        let x_mean = mean(x);
        let y_mean = mean(y);
        let mut xx = 0.0;
        let mut xy = 0.0;
        let mut yy = 0.0;
        for (dx, dy) in x.iter().zip(y).map(|(x, y)| (x - x_mean, y - y_mean)) {
            xx += dx * dx;
            xy += dx * dy;
            yy += dy * dy;
        }
        Self { slope: xy / xx, r_squared: xy * xy / (xx * yy) }
    }
}

pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / std::f64::consts::SQRT_2)
}

/// The total variation between two normal distributions, each a mean and a standard deviation.
pub fn total_variation_of_normals((mean, deviation): (f64, f64), other: (f64, f64)) -> f64 {
    // In the first one's units the densities cross where a·z² + b·z + c = 0.
    let shift = (other.0 - mean) / deviation;
    let ratio = other.1 / deviation;
    let a = ratio * ratio - 1.0;
    let b = 2.0 * shift;
    let c = -shift * shift - 2.0 * ratio * ratio * libm::log(ratio);
    let half = -0.5 * (b + (b * b - 4.0 * a * c).sqrt().copysign(b));
    let gap = |z: f64| normal_cdf(z) - normal_cdf((z - shift) / ratio);
    if half == 0.0 { 0.0 } else { (gap(half / a) - gap(c / half)).abs() }
}

pub fn normal_quantile(p: f64) -> f64 {
    std::f64::consts::SQRT_2 * special::Error::inv_error(2.0 * p - 1.0)
}

/// Finds where an increasing function crosses `target` between `low` and `high`, by bisection.
pub fn solve(increasing: impl Fn(f64) -> f64, target: f64, low: f64, high: f64) -> f64 {
    solve_until(increasing, target, [low, high], |_, _| false)
}

/// As [`solve`], but stops as soon as `is_close` holds for the two ends.
pub fn solve_until(
    increasing: impl Fn(f64) -> f64,
    target: f64,
    [mut low, mut high]: [f64; 2],
    is_close: impl Fn(f64, f64) -> bool,
) -> f64 {
    for _ in 0..52 {
        if is_close(low, high) {
            break;
        }
        let middle = 0.5 * (low + high);
        if increasing(middle) < target {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

/// The two-sample Kolmogorov–Smirnov statistic: the widest gap between the distribution functions.
pub fn kolmogorov_smirnov(a: &[f64], b: &[f64]) -> f64 {
    let steps = |sample: &[f64], sign: f64| sample.iter().map(|&x| (x, sign / sample.len() as f64)).collect::<Vec<_>>();
    let mut all = [steps(a, 1.0), steps(b, -1.0)].concat();
    all.sort_by(|p, q| p.0.total_cmp(&q.0));
    let mut gap = 0.0;
    let mut widest = 0f64;
    for tied in all.chunk_by(|p, q| p.0 == q.0) {
        gap += tied.iter().map(|step| step.1).sum::<f64>();
        widest = widest.max(gap.abs());
    }
    widest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_statistics_match_small_cases() {
        assert_eq!(quantile(&[4.0, f64::NAN, 1.0, 2.0, 3.0], 0.25), 1.75);
        assert_eq!(quantile(&[1.0, f64::INFINITY, f64::INFINITY], 0.9), f64::INFINITY);
        assert!(median(&[]).is_nan());
        assert_eq!(ranks(&[5.0, 1.0, 5.0, 2.0]), [3.5, 1.0, 3.5, 2.0]);
        assert_eq!(kolmogorov_smirnov(&[1.0, 2.0, 3.0, 4.0], &[3.0, 5.0]), 0.5);
    }
}
