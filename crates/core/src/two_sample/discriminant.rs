//! A quadratic discriminant on the leading principal components of two samples.
//!
//! It is fitted from sums, so that the folds of a cross-fit share one pass over the points.

use linfa_linalg::cholesky::Cholesky;
use linfa_linalg::triangular::{SolveTriangular, UPLO};
use ndarray::{Array1, Array2, Axis, s};

use crate::random::Key;
use crate::stats::leading_subspace;

const MAX_COMPONENTS: usize = 24;
/// Rounds of subspace iteration. Any projection gives a valid test, so it need not have converged.
const ROUNDS: usize = 4;
/// Each class's covariance is shrunk towards the pooled one, with the weight of this many extra points.
const SHRINKAGE: f64 = 2.0;
/// A floor on each variance, well above the error of rounding to `f32`. A linear model's predictions vary in only a few
/// directions. In the others, the classifier would otherwise tell two samples of one distribution apart by their
/// rounding errors.
const MIN_VARIANCE: f64 = 1e-10;

/// A row for each of at least one point.
pub fn matrix(points: &[&[f32]]) -> Array2<f64> {
    let values = points.iter().flat_map(|point| point.iter().map(|&x| f64::from(x))).collect();
    Array2::from_shape_vec((points.len(), points[0].len()), values).expect("points of one length")
}

fn outer(vector: &Array1<f64>) -> Array2<f64> {
    &vector.view().insert_axis(Axis(1)) * vector
}

/// The count, the sum and the sum of products of some points.
#[derive(Clone)]
pub struct Moments {
    count: f64,
    sum: Array1<f64>,
    products: Array2<f64>,
}

impl Moments {
    pub fn from_points(points: &Array2<f64>) -> Self {
        Self { count: points.nrows() as f64, sum: points.sum_axis(Axis(0)), products: points.t().dot(points) }
    }

    /// The moments of the union of the `parts`, of which there must be at least one.
    pub fn pooled<'a>(mut parts: impl Iterator<Item = &'a Self>) -> Self {
        let first = parts.next().expect("at least one part").clone();
        parts.fold(first, |all, part| Self {
            count: all.count + part.count,
            sum: all.sum + &part.sum,
            products: all.products + &part.products,
        })
    }

    fn mean_and_covariance(&self) -> (Array1<f64>, Array2<f64>) {
        let mean = &self.sum / self.count;
        let covariance = &self.products / self.count - outer(&mean);
        (mean, covariance)
    }
}

/// A normal distribution over the components.
struct Gaussian {
    mean: Array1<f64>,
    /// The inverse of the covariance's Cholesky factor.
    whitening: Array2<f64>,
    log_determinant: f64,
}

impl Gaussian {
    fn new(mean: Array1<f64>, covariance: &Array2<f64>) -> Option<Self> {
        let factor = covariance.cholesky().ok()?;
        Some(Self {
            whitening: factor.solve_triangular(&Array2::eye(mean.len()), UPLO::Lower).ok()?,
            log_determinant: factor.diag().iter().map(|&pivot| 2.0 * libm::log(pivot)).sum(),
            mean,
        })
    }

    /// Each point's −2·log density, less its constant.
    fn deviances(&self, scores: &Array2<f64>) -> Array1<f64> {
        (scores - &self.mean).dot(&self.whitening.t()).map_axis(Axis(1), |white| white.dot(&white))
            + self.log_determinant
    }
}

pub struct Discriminant {
    /// As `[coordinate, component]`.
    components: Array2<f64>,
    classes: [Gaussian; 2],
}

impl Discriminant {
    /// Fits the discriminant with equal class priors, whatever the classes' sizes. The first `kept` coordinates are
    /// used as components without projection. `None` if rounding has left a covariance that is not positive definite.
    pub fn fit(classes: [&Moments; 2], kept: usize) -> Option<Self> {
        let [(first, within_first), (second, within_second)] = classes.map(Moments::mean_and_covariance);
        let pooled = &within_first + &within_second + outer(&(&first - &second)) / 2.0;
        let count = (classes[0].count.min(classes[1].count) as usize / 4).clamp(2, MAX_COMPONENTS).min(first.len());
        let keeping = |mut columns: Array2<f64>| {
            columns.slice_mut(s![.., ..kept]).indexed_iter_mut().for_each(|((i, j), x)| *x = f64::from(i == j));
            columns
        };
        let mut stream = Key::new("components").stream();
        let start = Array2::from_shape_simple_fn((count, first.len()), || stream.uniform() - 0.5).reversed_axes();
        // The matrix is symmetric, and multiplying in this order makes each column of the product contiguous.
        let components =
            leading_subspace(keeping(start), ROUNDS, |columns| keeping(columns.t().dot(&pooled).reversed_axes()));
        let within = [within_first, within_second].map(|within| components.t().dot(&within).dot(&components));
        let class = |side: usize, mean: &Array1<f64>| {
            let mut own = within[side].clone();
            for (i, variance) in own.diag_mut().iter_mut().enumerate() {
                let floor =
                    (within[0][[i, i]] + within[1][[i, i]]) * SHRINKAGE / (2.0 * classes[side].count) + MIN_VARIANCE;
                *variance = variance.max(0.0) + floor.max(MIN_VARIANCE);
            }
            Gaussian::new(mean.dot(&components), &own)
        };
        Some(Self { classes: [class(0, &first)?, class(1, &second)?], components })
    }

    /// The share of the points that are assigned to the first class.
    pub fn share_of_first(&self, points: &Array2<f64>) -> f64 {
        let scores = points.dot(&self.components);
        let [first, second] = self.classes.each_ref().map(|class| class.deviances(&scores));
        first.iter().zip(&second).filter(|(first, second)| first < second).count() as f64 / points.nrows() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::normal_cdf;
    use crate::testing::assert_near;

    /// True-positive less false-positive rate on fresh points, for N(0, I) in 40 dimensions against a changed one.
    fn power(change: impl Fn(f64) -> f64) -> f64 {
        let mut stream = Key::new("test").stream();
        let mut sample = |changed: bool| -> Vec<Vec<f32>> {
            let mut value =
                |i| Some(stream.normal()).map(|x| if i == 7 { 3.0 * if changed { change(x) } else { x } } else { x });
            (0..8000).map(|_| (0..40).filter_map(&mut value).map(|x| x as f32).collect()).collect()
        };
        let samples = [true, false, true, false].map(&mut sample);
        let [a, b, fresh_a, fresh_b] =
            samples.each_ref().map(|points| matrix(&points.iter().map(Vec::as_slice).collect::<Vec<_>>()));
        let fitted = Discriminant::fit([&Moments::from_points(&a), &Moments::from_points(&b)], 1).unwrap();
        fitted.share_of_first(&fresh_a) - fitted.share_of_first(&fresh_b)
    }

    #[test]
    fn it_reaches_the_total_variation_between_two_normals() {
        // Each rate has an error of at most 0.0056, and fitting 600 numbers costs about 0.015.
        assert_near(power(|x| x + 1.0), 2.0 * normal_cdf(0.5) - 1.0 - 0.015, 0.03);
        let crossing = (8.0 * 2f64.ln() / 3.0).sqrt();
        assert_near(power(|x| 2.0 * x), 2.0 * (normal_cdf(crossing) - normal_cdf(crossing / 2.0)) - 0.015, 0.03);
        assert_near(power(|x| x), 0.0, 0.03);
    }
}
