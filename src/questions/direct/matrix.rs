//! The discriminant's linear algebra. Every sum runs in a fixed order, so its bits are the same on every processor,
//! which a library's product does not promise.

use crate::engine::vectorized;
use crate::stats::column;

/// Row after row.
pub type Matrix = Vec<Vec<f64>>;

/// A product's sums stay in registers, so many rows by so many columns at a time.
const ROWS: usize = 4;
const COLUMNS: usize = 8;

pub fn product(left: &[Vec<f64>], right: &[Vec<f64>]) -> Matrix {
    let width = right[0].len();
    let (mut rows, mut band) = (vec![vec![0.0; width]; left.len()], vec![[0.0; COLUMNS]; right.len()]);
    for first in (0..width).step_by(COLUMNS) {
        let count = COLUMNS.min(width - first);
        band.iter_mut().zip(right).for_each(|(run, row)| run[..count].copy_from_slice(&row[first..first + count]));
        for (rows, left) in rows.chunks_mut(ROWS).zip(left.chunks(ROWS)) {
            let sums = tile(std::array::from_fn(|row| &left[row.min(left.len() - 1)][..]), &band);
            rows.iter_mut()
                .zip(&sums)
                .for_each(|(row, sums)| row[first..first + count].copy_from_slice(&sums[..count]));
        }
    }
    rows
}

fn tile([a, b, c, d]: [&[f64]; ROWS], band: &[[f64; COLUMNS]]) -> [[f64; COLUMNS]; ROWS] {
    vectorized(
        #[inline(always)]
        || {
            let mut sums = [[0.0; COLUMNS]; ROWS];
            for ((((run, a), b), c), d) in band.iter().zip(a).zip(b).zip(c).zip(d) {
                for (sums, factor) in sums.iter_mut().zip([a, b, c, d]) {
                    for i in 0..COLUMNS {
                        sums[i] += factor * run[i];
                    }
                }
            }
            sums
        },
    )
}

pub fn transposed(rows: &[Vec<f64>]) -> Matrix {
    (0..rows[0].len()).map(|index| column(rows, index)).collect()
}

pub fn add_scaled(sum: &mut [f64], factor: f64, row: &[f64]) {
    sum.iter_mut().zip(row).for_each(|(sum, x)| *sum += factor * x);
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn the_product_is_ndarrays_at_every_remainder_of_a_tile() {
        let whole = |shape: (usize, usize)| Array2::from_shape_fn(shape, |(i, j)| ((7 * i + j * j) % 11) as f64 - 5.0);
        let rows = |matrix: &Array2<f64>| matrix.outer_iter().map(|row| row.to_vec()).collect::<Matrix>();
        for (height, width) in (1..=9).flat_map(|height| (1..=17).map(move |width| (height, width))) {
            let (left, right) = (whole((height, 5)), whole((5, width)));
            assert_eq!(product(&rows(&left), &rows(&right)), rows(&left.dot(&right)));
        }
    }
}
