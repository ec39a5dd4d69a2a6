//! A quadratic discriminant on the leading principal components of two samples.
//!
//! It is fitted from sums, so that the folds of a cross-fit share one pass over the points. Every sum runs in a fixed
//! order, so the result is the same on every processor.

use crate::random::Key;

const MOST_COMPONENTS: usize = 24;
/// Rounds of subspace iteration. Any projection gives a valid test, so it need not have converged.
const ROUNDS: usize = 4;
/// Each class's covariance is drawn toward the pooled one, as if by so many more points.
const SHRINKAGE: f64 = 2.0;

/// A square or oblong matrix, row after row.
type Matrix = Vec<Vec<f64>>;

#[inline(always)]
fn add_scaled(sum: &mut [f64], factor: f64, row: &[f64]) {
    sum.iter_mut().zip(row).for_each(|(sum, x)| *sum += factor * x);
}

/// Σ factors[i]·rows[i], four rows at a time to spare the memory.
#[inline(always)]
fn combine(sum: &mut [f64], factors: &[f64], rows: &[Vec<f64>]) {
    let ((fours, last), (rows, last_rows)) = (factors.as_chunks::<4>(), rows[..factors.len()].as_chunks::<4>());
    for (&[p, q, r, s], [a, b, c, d]) in fours.iter().zip(rows) {
        for ((((sum, a), b), c), d) in sum.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *sum += (p * a + q * b) + (r * c + s * d);
        }
    }
    last.iter().zip(last_rows).for_each(|(&factor, row)| add_scaled(sum, factor, row));
}

#[inline(always)]
fn product(left: &[Vec<f64>], right: &[Vec<f64>]) -> Matrix {
    let mut rows = vec![vec![0.0; right[0].len()]; left.len()];
    for (row, factors) in rows.iter_mut().zip(left) {
        combine(row, factors, right);
    }
    rows
}

fn transposed(rows: &[Vec<f64>]) -> Matrix {
    (0..rows[0].len()).map(|column| super::column(rows, column)).collect()
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The count, the sum and the sum of products of some points.
#[derive(Clone)]
pub struct Moments {
    count: f64,
    sum: Vec<f64>,
    /// The lower triangle.
    products: Matrix,
}

impl Moments {
    /// Inlined, so that the caller's instruction set applies.
    #[inline(always)]
    pub fn of(points: &[&[f32]], width: usize) -> Self {
        let (mut sum, mut products) =
            (vec![0.0; width], (1..=width).map(|length| vec![0.0; length]).collect::<Matrix>());
        for some in points.chunks(16) {
            let rows: Matrix = some.iter().map(|point| point.iter().map(|&x| f64::from(x)).collect()).collect();
            let mut factors = vec![1.0; rows.len()];
            combine(&mut sum, &factors, &rows);
            for (i, products) in products.iter_mut().enumerate() {
                factors.iter_mut().zip(&rows).for_each(|(factor, row)| *factor = row[i]);
                combine(products, &factors, &rows);
            }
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
        let (share, width) = (1.0 / self.count, self.sum.len());
        let mean: Vec<f64> = self.sum.iter().map(|sum| sum * share).collect();
        let row =
            |i: usize| (0..width).map(|j| self.products[i.max(j)][i.min(j)] * share - mean[i] * mean[j]).collect();
        let covariance = (0..width).map(row).collect();
        (mean, covariance)
    }
}

/// A normal distribution over the components.
struct Gaussian {
    mean: Vec<f64>,
    /// The inverse of the covariance's Cholesky factor, transposed.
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
        Self { mean, whitening: transposed(&inverse), log_determinant }
    }

    /// −2·log density, less its constant.
    #[inline(always)]
    fn misfit(&self, point: &[f64]) -> f64 {
        let (mut gap, mut white, width) = ([0.0; MOST_COMPONENTS], [0.0; MOST_COMPONENTS], point.len());
        gap.iter_mut().zip(point.iter().zip(&self.mean)).for_each(|(gap, (x, mean))| *gap = x - mean);
        combine(&mut white[..width], &gap[..width], &self.whitening);
        self.log_determinant + dot(&white, &white)
    }
}

pub struct Discriminant {
    /// As `[coordinate][component]`.
    projection: Matrix,
    classes: [Gaussian; 2],
}

impl Discriminant {
    /// The two classes count alike, whatever their sizes. The first `kept` coordinates are components as they stand.
    #[inline(always)]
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
        Self { projection, classes }
    }

    /// The share of the points that it puts in the first class.
    #[inline(always)]
    pub fn share_of_first(&self, points: &[&[f32]]) -> f64 {
        let (mut wide, mut count) = (vec![0.0; self.projection.len()], 0);
        for point in points {
            wide.iter_mut().zip(*point).for_each(|(wide, &x)| *wide = x.into());
            let scores = &mut [0.0; MOST_COMPONENTS][..self.projection[0].len()];
            combine(scores, &wide, &self.projection);
            count += usize::from(self.classes[0].misfit(scores) < self.classes[1].misfit(scores));
        }
        count as f64 / points.len() as f64
    }
}

/// Orthonormal rows: the first `kept` axes, and then about the leading eigenvectors of the rest of the matrix.
#[inline(always)]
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
