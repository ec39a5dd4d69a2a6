//! The features turned to their principal axes, for the sampler alone.
//!
//! The first layer's prior is spherical, so turning its weights with the features changes neither the prior nor the
//! function. Correlated features then no longer make stiff directions that a step size for each feature cannot follow.

use ndarray::Array2;

use super::particles::Particles;
use crate::model::Problem;
use crate::model::network::Layer;

/// With more features than this, finding the axes would take longer than it saves.
const MAX_FEATURES: usize = 128;
const JACOBI_SWEEPS: usize = 8;

pub struct Rotation {
    /// As `[feature, axis]`.
    axes: Array2<f64>,
    layer: Layer,
}

impl Rotation {
    /// The rotation, and the problem with its features turned.
    pub fn to_principal_axes(problem: &Problem) -> Option<(Self, Problem)> {
        let features = &problem.data.train.features;
        let count = features.ncols();
        if !(2..=MAX_FEATURES).contains(&count) {
            return None;
        }
        let mut moments = Array2::zeros((count, count));
        for row in features.rows() {
            for ((i, j), moment) in moments.indexed_iter_mut() {
                *moment += f64::from(row[i]) * f64::from(row[j]);
            }
        }
        let rotation = Self { axes: eigenvectors(moments), layer: problem.network.layers()[0] };
        let mut turned = problem.clone();
        for mut row in turned.data.train.features.rows_mut() {
            let values = product(&row.to_vec(), &rotation.axes);
            row.iter_mut().zip(values).for_each(|(old, new)| *old = new);
        }
        Some((rotation, turned))
    }

    /// Turns networks of the original problem into the same functions of the turned features.
    pub fn apply(&self, particles: &mut Particles) {
        self.turn(particles, &self.axes);
    }

    pub fn undo(&self, particles: &mut Particles) {
        self.turn(particles, &self.axes.t().to_owned());
    }

    fn turn(&self, particles: &mut Particles, matrix: &Array2<f64>) {
        let Some(dim) = particles.particles.len().checked_div(particles.losses.len()) else { return };
        for network in particles.particles.chunks_mut(dim) {
            for unit in network[self.layer.weights()].chunks_mut(self.layer.inputs) {
                let turned = product(unit, matrix);
                unit.copy_from_slice(&turned);
            }
        }
    }
}

fn product(vector: &[f32], matrix: &Array2<f64>) -> Vec<f32> {
    let mut sums = vec![0.0; vector.len()];
    for (&value, row) in vector.iter().zip(matrix.rows()) {
        sums.iter_mut().zip(row).for_each(|(sum, entry)| *sum += f64::from(value) * entry);
    }
    sums.into_iter().map(|sum| sum as f32).collect()
}

/// By Jacobi's method. A library's solver would use a matrix product, whose last bit depends on the processor. The result
/// is orthogonal whether or not it has converged.
fn eigenvectors(mut matrix: Array2<f64>) -> Array2<f64> {
    let size = matrix.nrows();
    let mut vectors = Array2::eye(size);
    for _ in 0..JACOBI_SWEEPS {
        for (p, q) in (0..size).flat_map(|p| (p + 1..size).map(move |q| (p, q))) {
            let angle = 0.5 * libm::atan2(2.0 * matrix[[p, q]], matrix[[p, p]] - matrix[[q, q]]);
            let (sin, cos) = libm::sincos(angle);
            let turn = |array: &mut Array2<f64>, first: [usize; 2], second: [usize; 2]| {
                let (a, b) = (array[first], array[second]);
                array[first] = cos * a + sin * b;
                array[second] = cos * b - sin * a;
            };
            (0..size).for_each(|k| turn(&mut matrix, [k, p], [k, q]));
            (0..size).for_each(|k| turn(&mut matrix, [p, k], [q, k]));
            (0..size).for_each(|k| turn(&mut vectors, [k, p], [k, q]));
        }
    }
    vectors
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{EngineKind, losses};
    use crate::random::Key;
    use crate::testing::assert_near;

    #[test]
    fn it_decorrelates_the_features_and_keeps_the_prior_and_the_loss() {
        let mut stream = Key::new("test").stream();
        let mut features = Array2::from_shape_simple_fn((50, 5), || stream.normal());
        features.rows_mut().into_iter().for_each(|mut row| row[3] = 0.5 * (row[0] - row[1]));
        let labels: Vec<usize> = (0..50).map(|row| row % 2).collect();
        let problem = Problem::classification(features.view(), &labels).hidden(&[3]).build().unwrap();
        let (rotation, turned) = Rotation::to_principal_axes(&problem).unwrap();
        let values = &turned.data.train.features;
        for ((i, j), &moment) in values.t().dot(values).indexed_iter() {
            assert!(i == j || moment.abs() < 1e-4, "{moment}");
        }

        let original = Particles { particles: problem.prior.draw(Key::new("test")), losses: vec![0.0] };
        let mut network = original.clone();
        rotation.apply(&mut network);
        let loss = |problem: &Problem, network: &Particles| {
            losses(&*EngineKind::Simd.build(&problem.network, &problem.data.train), &[&network.particles])[0]
        };
        assert_near(loss(&turned, &network), loss(&problem, &original), 1e-5);
        assert_near(
            problem.prior.log_density(&network.particles),
            problem.prior.log_density(&original.particles),
            1e-5,
        );
        rotation.undo(&mut network);
        assert!(network.particles.iter().zip(&original.particles).all(|(a, b)| (a - b).abs() < 1e-6));
    }
}
