//! The leading eigenvectors of a symmetric matrix, roughly. A full decomposition would cost many times as much.

use linfa_linalg::qr::QRInto;
use ndarray::Array2;

/// Orthonormal columns, from a `start` that is no wider than it is tall. `times` multiplies by the matrix.
pub fn leading_subspace(start: Array2<f64>, rounds: usize, times: impl Fn(&Array2<f64>) -> Array2<f64>) -> Array2<f64> {
    let orthonormal = |columns: Array2<f64>| columns.qr_into().expect("no wider than tall").generate_q();
    (0..rounds).fold(orthonormal(start), |columns, _| orthonormal(times(&columns)))
}
