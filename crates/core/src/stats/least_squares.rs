//! Least squares by Gram–Schmidt, in plain loops so that its bits are the same on every processor.

use ndarray::ArrayView2;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Orthonormal columns, of which the first is constant.
pub struct Basis(pub Vec<Vec<f64>>);

impl Basis {
    /// A column that the earlier ones span adds nothing.
    pub fn orthonormalize(rows: usize, columns: impl Iterator<Item = Vec<f64>>) -> Self {
        let mut basis = Self(Vec::new());
        for column in [vec![1.0; rows]].into_iter().chain(columns) {
            let before = dot(&column, &column).sqrt();
            let rest = basis.residual(column);
            let length = dot(&rest, &rest).sqrt();
            if length > 1e-6 * before {
                basis.0.push(rest.iter().map(|x| x / length).collect());
            }
        }
        basis
    }

    /// What is left of a column after a least-squares fit to these.
    pub fn residual(&self, mut column: Vec<f64>) -> Vec<f64> {
        for axis in &self.0 {
            let along = dot(axis, &column);
            column.iter_mut().zip(axis).for_each(|(x, axis)| *x -= along * axis);
        }
        column
    }
}

/// The standard deviation about a linear fit with an intercept, pooled over the targets. NaN if the fit is saturated.
pub fn residual_deviation(features: ArrayView2<f32>, targets: ArrayView2<f32>) -> f64 {
    let widened = |column: ndarray::ArrayView1<f32>| column.iter().map(|&x| f64::from(x)).collect::<Vec<_>>();
    let basis = Basis::orthonormalize(features.nrows(), features.columns().into_iter().map(widened));
    let squares =
        targets.columns().into_iter().map(|target| basis.residual(widened(target))).map(|rest| dot(&rest, &rest));
    match features.nrows().saturating_sub(basis.0.len()) {
        0 => f64::NAN,
        freedom => (squares.sum::<f64>() / (freedom * targets.ncols()) as f64).sqrt(),
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    #[test]
    fn a_repeated_feature_costs_no_degree_of_freedom() {
        // The line through these is 0.9·x − 0.1, which leaves 0.1, 0.2, −0.7 and 0.4.
        let features = array![[0., 0.], [1., 2.], [2., 4.], [3., 6.]];
        let targets = array![[0.], [1.], [1.], [3.]];
        crate::testing::assert_near(super::residual_deviation(features.view(), targets.view()), 0.35f64.sqrt(), 1e-12);
    }
}
