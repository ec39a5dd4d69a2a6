//! The two leading principal components of a set of points, for drawing.

use ndarray::{Array1, ArrayView2, Axis};

use crate::random::Key;

pub struct Component {
    /// A unit vector.
    pub axis: Vec<f64>,
    /// Each point's position along the axis, from the mean.
    pub scores: Vec<f64>,
    /// The share of the variance that lies along the axis.
    pub share: f64,
    /// Where the mean lies along the axis.
    offset: f64,
}

impl Component {
    /// Any other point's position along the axis.
    pub fn score(&self, point: &[f32]) -> f64 {
        point.iter().zip(&self.axis).map(|(&x, along)| f64::from(x) * along).sum::<f64>() - self.offset
    }
}

/// By power iteration.
pub fn principal_components(points: ArrayView2<f32>) -> [Component; 2] {
    let mut rest = points.mapv(f64::from);
    let centre = rest.sum_axis(Axis(0)) / points.nrows() as f64;
    rest -= &centre;
    let total: f64 = rest.iter().map(|x| x * x).sum();
    let mut stream = Key::new("projection").stream();
    [(); 2].map(|()| {
        let mut axis = Array1::from_shape_simple_fn(rest.ncols(), || stream.normal());
        for _ in 0..100 {
            let scores = rest.dot(&axis);
            axis.fill(0.0);
            rest.rows().into_iter().zip(&scores).for_each(|(row, &score)| axis.scaled_add(score, &row));
            axis /= axis.dot(&axis).sqrt().max(f64::MIN_POSITIVE);
        }
        let scores = rest.dot(&axis);
        rest.rows_mut().into_iter().zip(&scores).for_each(|(mut row, &score)| row.scaled_add(-score, &axis));
        Component {
            offset: axis.dot(&centre),
            axis: axis.to_vec(),
            scores: scores.to_vec(),
            share: scores.dot(&scores) / total,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_near;

    #[test]
    fn the_components_of_a_cross_are_its_arms() {
        let points = ndarray::array![[3.0, 3.0, 1.0], [-3.0, -3.0, 1.0], [1.0, -1.0, 1.0], [-1.0, 1.0, 1.0]];
        let [first, second] = principal_components(points.view());
        assert_near(second.score(&[1.0, -1.0, 1.0]), second.scores[2], 1e-12);
        assert_near(first.share, 0.9, 1e-12);
        assert_near(second.share, 0.1, 1e-12);
        assert_near(first.scores[0].abs(), 18f64.sqrt(), 1e-12);
    }
}
