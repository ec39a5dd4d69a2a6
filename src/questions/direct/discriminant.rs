//! A quadratic discriminant on the leading principal components of two samples.
//!
//! It is fitted from sums, so that the folds of a cross-fit share one pass over the points.

use super::matrix::{Matrix, add_scaled, dot, product, transposed};
use crate::random::Key;

const MOST_COMPONENTS: usize = 24;
/// Rounds of subspace iteration. Any projection gives a valid test, so it need not have converged.
const ROUNDS: usize = 4;
/// Each class's covariance is drawn toward the pooled one, as if by so many more points.
const SHRINKAGE: f64 = 2.0;

/// So many points are worked on together.
const BATCH: usize = 256;

/// As `[coordinate][point]`.
fn columns(points: &[&[f32]]) -> Matrix {
    (0..points[0].len()).map(|i| points.iter().map(|point| point[i].into()).collect()).collect()
}

/// The count, the sum and the sum of products of some points.
#[derive(Clone)]
pub struct Moments {
    count: f64,
    sum: Vec<f64>,
    products: Matrix,
}

impl Moments {
    pub fn of(points: &[&[f32]], width: usize) -> Self {
        let (mut sum, mut products) = (vec![0.0; width], vec![vec![0.0; width]; width]);
        for some in points.chunks(BATCH) {
            let rows: Matrix = some.iter().map(|point| point.iter().map(|&x| f64::from(x)).collect()).collect();
            rows.iter().for_each(|row| add_scaled(&mut sum, 1.0, row));
            products.iter_mut().zip(product(&columns(some), &rows)).for_each(|(all, part)| add_scaled(all, 1.0, &part));
        }
        Self { count: points.len() as f64, sum, products }
    }

    /// Of all the points of at least one part.
    pub fn pooled<'a>(mut parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = parts.next().expect("at least one part").clone();
        for part in parts {
            all.count += part.count;
            add_scaled(&mut all.sum, 1.0, &part.sum);
            all.products.iter_mut().zip(&part.products).for_each(|(all, part)| add_scaled(all, 1.0, part));
        }
        all
    }

    fn mean_and_covariance(&self) -> (Vec<f64>, Matrix) {
        let share = 1.0 / self.count;
        let mean: Vec<f64> = self.sum.iter().map(|sum| sum * share).collect();
        let row = |(products, own): (&Vec<f64>, &f64)| {
            products.iter().zip(&mean).map(|(product, other)| product * share - own * other).collect()
        };
        let covariance = self.products.iter().zip(&mean).map(row).collect();
        (mean, covariance)
    }
}

/// A normal distribution over the components.
struct Gaussian {
    mean: Vec<f64>,
    /// The inverse of the covariance's Cholesky factor.
    whitening: Matrix,
    log_determinant: f64,
}

impl Gaussian {
    fn new(mean: Vec<f64>, covariance: &Matrix) -> Self {
        let (mut factor, mut inverse): (Matrix, Matrix) = (Vec::new(), Vec::new());
        for (i, row) in covariance.iter().enumerate() {
            let mut own: Vec<f64> = Vec::new();
            (0..i).for_each(|j| own.push((row[j] - dot(&own, &factor[j])) / factor[j][j]));
            let pivot = (row[i] - dot(&own, &own)).max(1e-9 * row[i]).sqrt();
            let mut undone = vec![0.0; mean.len()];
            undone[i] = 1.0 / pivot;
            own.iter().zip(&inverse).for_each(|(entry, earlier)| add_scaled(&mut undone, -entry / pivot, earlier));
            own.push(pivot);
            factor.push(own);
            inverse.push(undone);
        }
        let log_determinant = factor.iter().enumerate().map(|(i, row)| 2.0 * libm::log(row[i])).sum();
        Self { mean, whitening: inverse, log_determinant }
    }

    /// Each point's −2·log density, less its constant, from its `scores` as `[component][point]`.
    fn misfits(&self, scores: &Matrix) -> Vec<f64> {
        let gap = |(row, mean): (&Vec<f64>, &f64)| row.iter().map(|score| score - mean).collect();
        let mut misfits = vec![self.log_determinant; scores[0].len()];
        for white in product(&self.whitening, &scores.iter().zip(&self.mean).map(gap).collect::<Matrix>()) {
            misfits.iter_mut().zip(white).for_each(|(misfit, white)| *misfit += white * white);
        }
        misfits
    }
}

pub struct Discriminant {
    /// As `[component][coordinate]`.
    components: Matrix,
    classes: [Gaussian; 2],
}

impl Discriminant {
    /// The two classes count alike, whatever their sizes. The first `kept` coordinates are components as they stand.
    pub fn fit(classes: [&Moments; 2], kept: usize) -> Self {
        let [(first, within_first), (second, within_second)] = classes.map(Moments::mean_and_covariance);
        let gap: Vec<f64> = first.iter().zip(&second).map(|(a, b)| a - b).collect();
        let mut pooled = within_first.clone();
        for (i, row) in pooled.iter_mut().enumerate() {
            add_scaled(row, 1.0, &within_second[i]);
            add_scaled(row, gap[i] / 2.0, &gap);
        }
        let count = (classes[0].count.min(classes[1].count) as usize / 4).clamp(2, MOST_COMPONENTS);
        let components = leading(&pooled, kept, count.min(gap.len()));
        let projection = transposed(&components);
        let [within_first, within_second] =
            [within_first, within_second].map(|within| product(&product(&components, &within), &projection));
        let class = |count: f64, mean: &[f64], mut own: Matrix| {
            for (i, row) in own.iter_mut().enumerate() {
                // The last term is what rounding to `f32` alone would give, so that no variance is zero.
                let floor = (within_first[i][i] + within_second[i][i]) * SHRINKAGE / (2.0 * count) + 1e-12;
                row[i] = row[i].max(0.0) + floor.max(1e-12);
            }
            Gaussian::new(components.iter().map(|component| dot(component, mean)).collect(), &own)
        };
        let classes = [
            class(classes[0].count, &first, within_first.clone()),
            class(classes[1].count, &second, within_second.clone()),
        ];
        Self { components, classes }
    }

    /// The share of the points that it puts in the first class.
    pub fn share_of_first(&self, points: &[&[f32]]) -> f64 {
        let count = |some: &[&[f32]]| {
            let scores = product(&self.components, &columns(some));
            let [first, second] = self.classes.each_ref().map(|class| class.misfits(&scores));
            first.iter().zip(&second).filter(|(first, second)| first < second).count()
        };
        points.chunks(BATCH).map(count).sum::<usize>() as f64 / points.len() as f64
    }
}

/// Orthonormal rows: the first `kept` axes, and then about the leading eigenvectors of the rest of the matrix.
fn leading(matrix: &Matrix, kept: usize, count: usize) -> Matrix {
    let mut stream = Key::new("components").stream();
    let mut rows: Matrix = (0..count).map(|_| matrix.iter().map(|_| stream.uniform() - 0.5).collect()).collect();
    for round in 0..=ROUNDS {
        let mut next = if round == 0 { rows.clone() } else { product(&rows, matrix) };
        for i in 0..count {
            let (done, rest) = next.split_at_mut(i);
            let row = &mut rest[0];
            if i < kept {
                row.fill(0.0);
                row[i] = 1.0;
            }
            let before = dot(row, row);
            for earlier in done.iter() {
                let along = dot(row, earlier);
                add_scaled(row, -along, earlier);
            }
            // Where the matrix has no more rank, what is left is rounding, and the row is dropped.
            let square = dot(row, row);
            let scale = if square > 1e-20 * before { 1.0 / square.sqrt() } else { 0.0 };
            row.iter_mut().for_each(|x| *x *= scale);
        }
        rows = next;
    }
    rows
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
            samples.each_ref().map(|points| points.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let fitted = Discriminant::fit([&Moments::of(&a, 40), &Moments::of(&b, 40)], 1);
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
