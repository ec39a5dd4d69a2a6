//! A test of whether draws depend on each other, at any lag.

use ndarray::{Array1, s};

use super::{argmin, ranks};
use crate::parallel;

/// The number of a draw's coordinates that are looked at.
const COORDINATES: usize = 64;
/// The cost is quadratic, so only this many draws are searched.
const MAX_DRAWS: usize = 8192;
/// For N independent draws, a correlation has a standard error of at most 1/√N. At a single lag, it is significant from
/// this many standard errors.
const CRITICAL_Z: f64 = 4.5;
/// Two correlations count as about equally strong if one is at least this fraction of the other.
const SIMILAR_FRACTION: f64 = 0.9;

/// Spearman's autocorrelation at each lag from 0, averaged over the coordinates that vary. Ranks keep a few wild draws from
/// passing for dependence. Each sum is divided by the number of draws, so that no lag has a larger error than the first.
fn autocorrelations(draws: &[Vec<f32>]) -> Vec<f64> {
    let chosen = (0..draws[0].len()).step_by(draws[0].len().div_ceil(COORDINATES));
    let varying = chosen.filter(|&i| draws.iter().any(|draw| draw[i] != draws[0][i]));
    let columns = parallel::map(varying, |i| ranks(&Vec::from_iter(draws.iter().map(|draw| f64::from(draw[i])))));
    let standardized = |rank: f64| (12f64.sqrt() * ((rank - 0.5) / draws.len() as f64 - 0.5)) as f32;
    let all: Array1<f32> = (0..draws.len()).flat_map(|i| columns.iter().map(move |one| standardized(one[i]))).collect();
    let at_shift = |shift: usize| all.slice(s![shift..]).dot(&all.slice(s![..all.len() - shift])) / all.len() as f32;
    parallel::map(0..draws.len(), |lag| at_shift(lag * columns.len()).into())
}

/// The lag at which the draws are most strongly correlated, if the correlation is significant. It is 1 only if they
/// look like a single chain, whose autocorrelation decays and does not rise again.
pub fn dependent_lag(draws: &[Vec<f32>]) -> Option<usize> {
    // If the whole sample is repeated, only its first copy is tested. Duplicates are allowed for elsewhere.
    let period = (1..draws.len()).find(|&lag| draws[lag..] == draws[..draws.len() - lag]).unwrap_or(draws.len());
    let correlations = autocorrelations(&draws[..period.min(MAX_DRAWS)]);
    let count = correlations.len() as f64;
    let is_significant_at_lag_one = *correlations.get(1)? > CRITICAL_Z / count.sqrt();
    let is_chain =
        is_significant_at_lag_one && correlations[2..].iter().all(|&later| SIMILAR_FRACTION * later < correlations[1]);
    let chain_lags =
        if is_chain { correlations.iter().take_while(|&&correlation| correlation > 0.0).count() } else { 1 };
    // Bartlett's formula gives the error past those lags, and the threshold allows for how many lags there are.
    let variance = (1.0 + 2.0 * correlations[1..chain_lags].iter().map(|r| r * r).sum::<f64>()) / count;
    let threshold = ((CRITICAL_Z * CRITICAL_Z + 2.0 * libm::log(count)) * variance).sqrt();
    let strongest =
        argmin(correlations[chain_lags..].iter().map(|correlation| -correlation)).map(|lag| chain_lags + lag);
    let Some(peak) = strongest.filter(|&lag| correlations[lag] > threshold) else {
        return is_significant_at_lag_one.then_some(1);
    };
    // Every multiple of a period is about as strong as the period itself.
    (chain_lags..=peak).find(|&lag| peak % lag == 0 && correlations[lag] >= SIMILAR_FRACTION * correlations[peak])
}
