//! The two leading principal components of a set of points, for drawing.

use moonbayes_core::random::Key;
use moonbayes_core::stats::leading_subspace;
use ndarray::{Array1, Array2, ArrayView2, Axis};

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

pub fn principal_components(points: ArrayView2<f32>) -> [Component; 2] {
    let mut centred = points.mapv(f64::from);
    let centre = centred.sum_axis(Axis(0)) / points.nrows() as f64;
    centred -= &centre;
    let total = centred.iter().map(|x| x * x).sum::<f64>();
    let mut stream = Key::new("projection").stream();
    let start = Array2::from_shape_simple_fn((points.ncols().min(2), points.ncols()), || stream.normal());
    let axes = leading_subspace(start.reversed_axes(), 100, |axes| centred.t().dot(&centred.dot(axes)));
    [0, 1].map(|index| {
        // A single coordinate has no second component.
        let axis = axes.columns().into_iter().nth(index).map_or(Array1::zeros(1), |axis| axis.to_owned());
        let scores = centred.dot(&axis);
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
    use moonbayes_core::testing::assert_near;

    use super::*;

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
