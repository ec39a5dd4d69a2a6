//! Checks that a regression's targets can share one noise. If their residuals clearly differ, a single learned noise is
//! wrong for each of them.

use super::{Check, Quantity};
use crate::engine::predictions;
use crate::model::Problem;
use crate::parallel;
use crate::reference::Rung;
use crate::stats::{extent, mean_of};

/// The residuals differ if their ratio exceeds this by three standard errors.
const MAX_RATIO: f64 = 1.25;
/// The number of draws whose residuals are averaged.
const DRAWS: usize = 64;

/// `None` unless several targets share a learned noise.
pub(super) fn check(problem: &Problem, posterior: &Rung) -> Option<Check> {
    let (rows, targets) = problem.data.train.targets.dim();
    if targets < 2 || !problem.learns_noise() {
        return None;
    }
    let columns = problem.data.train.columns();
    let observed = problem.data.train.target_columns();
    let mean_squares = parallel::map(posterior.draws.thinned(DRAWS).networks, |weights| {
        let predicted = predictions(&problem.network, weights, &columns);
        let mean_squared_error =
            |(own, observed): (&[f32], &[f32])| mean_of(own.iter().zip(observed), |(f, y)| f64::from(f - y).powi(2));
        Vec::from_iter(predicted.chunks(rows).zip(observed.chunks(rows)).map(mean_squared_error))
    });
    let (least, most) = extent((0..targets).map(|target| mean_of(&mean_squares, |draw| draw[target]).sqrt()))?;
    // The logarithm of a standard deviation has the variance 1/2n.
    let ratio = most / least;
    let log_error = 1.0 / (rows as f64).sqrt();
    Some(Check {
        quantity: Quantity::SharedNoise,
        nbeta: posterior.nbeta,
        value: ratio,
        expected: 1.0,
        se: ratio * log_error,
        passed: ratio <= MAX_RATIO * libm::exp(3.0 * log_error),
    })
}
