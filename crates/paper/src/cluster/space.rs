//! The spaces that networks are clustered in.

use std::f64::consts::PI;

use moonbayes_core::engine::{LANES, predictions, vectorized};
use moonbayes_core::math::exp_negative;
use moonbayes_core::model::data::Dataset;
use moonbayes_core::model::network::{Activation, Network, squared_norm};
use moonbayes_core::parallel;
use moonbayes_core::random::Key;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::canonical::LeastNorm;

const PROBES: usize = 200;
/// The concentration of the kernel around each probe direction.
const SHARPNESS: f32 = 8.0;
/// `function` uses at most this many of the training points, so that its size does not grow with the data.
const FUNCTION_POINTS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    /// Where the first layer's units point and how much they weigh, whatever the symmetries have done to them.
    Units,
    /// `Units`, scaled to length 1.
    Directions,
    /// The weights as trained.
    Raw,
    /// Predictions on the training data.
    Function,
}

impl Space {
    pub const ALL: [Self; 4] = [Self::Units, Self::Directions, Self::Raw, Self::Function];
}

/// A first-layer unit that does something.
#[derive(Clone)]
struct Unit {
    weight: f32,
    /// The unit vector along its incoming weights and its bias.
    direction: Vec<f32>,
}

/// A space made concrete for one network shape, data set and set of solutions.
pub struct Embedding<'a> {
    space: Space,
    network: &'a Network,
    least_norm: LeastNorm<'a>,
    /// The training points that the space looks at, as `[feature][point]`.
    columns: Vec<f32>,
    /// Unit vectors, as `[coordinate][probe]`.
    probes: Vec<[f32; PROBES]>,
}

impl<'a> Embedding<'a> {
    pub fn new(space: Space, network: &'a Network, data: &Dataset, solutions: &[&[f32]]) -> Self {
        // A linear network's units can be rotated at will, if it has any, so only its function says what it is.
        let space = if network.is_linear() && space != Space::Raw { Space::Function } else { space };
        // A few points for each feature fix a linear function.
        let most = if network.is_linear() { FUNCTION_POINTS.min(8 * (network.inputs() + 1)) } else { FUNCTION_POINTS };
        let mut embedding =
            Self { space, network, least_norm: LeastNorm::new(network), columns: data.columns(), probes: Vec::new() };
        match space {
            Space::Units | Space::Directions => {
                let probes = if network.inputs() == 2 { sphere() } else { embedding.own_directions(solutions) };
                embedding.probes =
                    (0..=network.inputs()).map(|axis| std::array::from_fn(|probe| probes[probe][axis])).collect();
            }
            Space::Function if data.len() > most => {
                embedding.columns = data.sample("function points", most).columns();
            }
            Space::Function | Space::Raw => {}
        }
        embedding
    }

    /// Applies `read` to each network's coordinates.
    pub fn map<T: Send>(&self, networks: &[&[f32]], read: impl Fn(&[f32]) -> T + Sync) -> Vec<T> {
        parallel::flat_map(networks.chunks(LANES), |block| {
            self.coordinates(block).iter().map(|point| read(point)).collect::<Vec<T>>()
        })
    }

    /// One row for each network, of which there must be at least one.
    pub fn matrix(&self, networks: &[&[f32]]) -> Array2<f32> {
        let width = self.coordinates(&networks[..1])[0].len();
        let mut values = vec![0.0; networks.len() * width];
        parallel::map(values.chunks_mut(LANES * width).zip(networks.chunks(LANES)), |(rows, block)| {
            rows.copy_from_slice(&self.coordinates(block).concat())
        });
        Array2::from_shape_vec((networks.len(), width), values).expect("every row has that width")
    }

    /// The coordinates of up to sixteen networks.
    fn coordinates(&self, block: &[&[f32]]) -> Vec<Vec<f32>> {
        let densities = || self.units(block).into_iter().map(|units| self.density(&units));
        let normalized = |density: Vec<f32>| {
            let length = squared_norm(&density).sqrt().max(f64::MIN_POSITIVE);
            density.iter().map(|&x| (f64::from(x) / length) as f32).collect()
        };
        match self.space {
            Space::Raw => block.iter().map(|weights| weights.to_vec()).collect(),
            Space::Units => densities().collect(),
            Space::Directions => densities().map(normalized).collect(),
            Space::Function => block.iter().map(|weights| predictions(self.network, weights, &self.columns)).collect(),
        }
    }

    /// The active first-layer units of each of up to sixteen networks.
    fn units(&self, block: &[&[f32]]) -> Vec<Vec<Unit>> {
        let weights = self.least_norm.least_norms(block, &self.columns);
        let layers = self.network.layers();
        let mut all = vec![Vec::new(); block.len()];
        for unit in 0..layers[0].outputs {
            let incoming: Vec<usize> = layers[0].incoming(unit).collect();
            for (lane, units) in all.iter_mut().enumerate() {
                let squared = |i: usize| weights[i][lane] * weights[i][lane];
                let square: f64 = incoming.iter().copied().map(squared).sum();
                // Rescaling has made a ReLU unit's two sides equal. Any other's differ, and both count.
                let both = || 0.5 * (square + layers[1].outgoing(unit).map(squared).sum::<f64>());
                let (weight, signs) = match self.network.activation {
                    Activation::Relu => (square, &[1.0][..]),
                    Activation::Gelu | Activation::Linear => (both(), &[1.0][..]),
                    // A tanh unit points both ways at once.
                    Activation::Tanh => (both() / 2.0, &[1.0, -1.0][..]),
                };
                let pointing = |sign: &f64| {
                    let direction = incoming.iter().map(|&i| (sign * weights[i][lane] / square.sqrt()) as f32);
                    Unit {
                        weight: weight as f32,
                        direction: direction.chain((!layers[0].biased).then_some(0.0)).collect(),
                    }
                };
                if square > 0.0 {
                    units.extend(signs.iter().map(pointing));
                }
            }
        }
        all
    }

    /// Σ_j ‖v_j‖²·exp(8·(v_j·g/‖v_j‖ − 1)) at each probe g.
    fn density(&self, units: &[Unit]) -> Vec<f32> {
        vectorized(
            #[inline(always)]
            || {
                let mut density = vec![0.0; PROBES];
                for Unit { weight, direction } in units {
                    let mut cosines = [0f32; PROBES];
                    for (x, axis) in direction.iter().zip(&self.probes) {
                        cosines.iter_mut().zip(axis).for_each(|(cosine, g)| *cosine += x * g);
                    }
                    for (sum, cosine) in density.iter_mut().zip(cosines) {
                        *sum += weight * exp_negative(SHARPNESS * (cosine - 1.0));
                    }
                }
                density
            },
        )
    }

    /// Evenly spread probes would miss every unit in many dimensions, so take the directions of the solutions' own.
    fn own_directions(&self, solutions: &[&[f32]]) -> Vec<Vec<f32>> {
        let mut stream = Key::new("probes").stream();
        let chosen = stream.subset(solutions.len(), PROBES);
        let chosen: Vec<&[f32]> = chosen.into_iter().map(|solution| solutions[solution]).collect();
        let units = parallel::flat_map(chosen.chunks(LANES), |block| self.units(block).concat());
        let order = stream.permutation(units.len());
        let mut probes: Vec<_> = order.iter().cycle().take(PROBES).map(|&unit| units[unit].direction.clone()).collect();
        probes.resize(PROBES, vec![0.0; self.network.inputs() + 1]);
        probes
    }
}

/// The Fibonacci lattice on the sphere.
fn sphere() -> Vec<Vec<f32>> {
    let point = |probe: usize| {
        let height = 1.0 - (2 * probe + 1) as f64 / PROBES as f64;
        let (sin, cos) = libm::sincos(PI * (3.0 - 5f64.sqrt()) * probe as f64);
        let radius = (1.0 - height * height).sqrt();
        [radius * cos, radius * sin, height].map(|x| x as f32).to_vec()
    };
    (0..PROBES).map(point).collect()
}

#[cfg(test)]
mod tests {
    use moonbayes_core::model::network::NetworkSettings;
    use moonbayes_core::model::prior::Prior;
    use moonbayes_core::testing::{self, assert_near, seeded};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn one_unit_gives_the_formula_and_a_dead_one_nothing() {
        let network = Network::new(2, &[2]).unwrap();
        let data = testing::dataset("tiny.csv");
        // The first unit is (3, 0, 4) with 2 going out, so balanced it has ‖v‖² = 10. The second never fires.
        let weights = [3.0, 0.0, 0.1, 0.1, 4.0, -50.0, 2.0, 7.0, 0.0];
        let coordinates = Embedding::new(Space::Units, &network, &data, &[]).matrix(&[&weights]);
        for (&ours, g) in coordinates.iter().zip(sphere()) {
            assert_near(ours.into(), 10.0 * f64::from(8.0 * (0.6 * g[0] + 0.8 * g[2] - 1.0)).exp(), 1e-4);
        }
    }

    proptest! {
            #![proptest_config(seeded(48))]

            #[test]
            fn an_activations_own_symmetries_move_no_coordinate_and_others_do(
                hidden in prop::collection::vec(2usize..10, 1..=3),
                activation in prop::sample::select(&[Activation::Relu, Activation::Tanh, Activation::Gelu][..]),
                classes in 2usize..5,
                seed: u64,
            ) {
                let network = Network::from_settings(&NetworkSettings { hidden, activation, init_scale: 1.0, ..NetworkSettings::default() }, 2, moonbayes_core::model::likelihood::Likelihood::for_classes(classes)).unwrap();
                let data = testing::with_classes(classes);
    let original = Prior::isotropic(1.0, network.dim()).draw( Key::new("test").with(seed));
                // Permutes the units and shifts the logits, and then applies the symmetry of `like`.
                let changed = |like: Activation| {
                    let mut changed = original.clone();
    let mut stream = Key::new("change").with(seed).stream();
                    for pair in network.layers().windows(2) {
                        let before = changed.clone();
                        for (to, from) in stream.permutation(pair[0].outputs).into_iter().enumerate() {
                            let factor = match like {
                                Activation::Relu => stream.normal().exp() as f32,
                                Activation::Tanh => [-1.0, 1.0][to % 2],
                                Activation::Gelu | Activation::Linear => 1.0,
                            };
                            pair[0].incoming(to).zip(pair[0].incoming(from)).for_each(|(i, j)| changed[i] = before[j] * factor);
                            pair[1].outgoing(to).zip(pair[1].outgoing(from)).for_each(|(i, j)| changed[i] = before[j] / factor);
                        }
                    }
                    let head = network.layers()[network.hidden().len()];
                    if classes > 2 {
                    head.outgoing(1).chain(head.biases()).for_each(|i| changed[i] += 0.75);
                }
                    changed
                };
                let moved = |space, like| {
                    let embedding = Embedding::new(space, &network, &data, &[]);
                    let mut pairs = embedding.matrix(&[&original]).into_iter().zip(embedding.matrix(&[&changed(like)]));
                    pairs.any(|(a, b)| (a - b).abs() > 1e-4 * (1.0 + a.abs()))
                };
                for space in [Space::Units, Space::Directions, Space::Function] {
                    prop_assert!(!moved(space, activation), "{space:?}");
                }
                prop_assert!(activation == Activation::Relu || moved(Space::Units, Activation::Relu));
                prop_assert!(activation != Activation::Gelu || moved(Space::Units, Activation::Tanh));
            }
        }
}
