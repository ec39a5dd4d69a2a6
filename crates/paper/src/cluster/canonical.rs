//! The network of least norm that computes the same function on the data.

use moonbayes_core::engine::{LANES, Lanes, active, lanes_of, vectorized};
use moonbayes_core::model::network::{Activation, Network};
use moonbayes_core::stats::mean_of;

/// Sweeping stops when no unit's two squared norms differ by more than this share.
const TOLERANCE: f64 = 1e-6;
const MAX_SWEEPS: usize = 2000;

/// Where one hidden unit's parameters lie.
struct Unit {
    incoming: Vec<usize>,
    outgoing: Vec<usize>,
}

/// Finds the least-norm form of networks of one shape.
pub struct LeastNorm<'a> {
    network: &'a Network,
    /// Layer after layer.
    units: Vec<Unit>,
}

impl<'a> LeastNorm<'a> {
    pub fn new(network: &'a Network) -> Self {
        let mut units = Vec::new();
        for pair in network.layers().windows(2) {
            let unit =
                |unit| Unit { incoming: pair[0].incoming(unit).collect(), outgoing: pair[1].outgoing(unit).collect() };
            units.extend((0..pair[0].outputs).map(unit));
        }
        Self { network, units }
    }

    /// The parameters of up to sixteen networks, each in a lane.
    ///
    /// It takes out the shift of all logits, which softmax ignores. With ReLU it then zeroes the units that never fire on
    /// `columns`, and rescales the rest until their two sides have equal norms.
    pub fn least_norms(&self, networks: &[&[f32]], columns: &[f32]) -> Vec<Lanes<f64>> {
        let network = self.network;
        let head = self.network.head();
        let lanes = lanes_of(networks, |weights| *weights);
        let mut weights: Vec<Lanes<f64>> = (0..network.dim()).map(|i| lanes.map(|lane| lane[i].into())).collect();
        if network.likelihood.ignores_shifts() {
            for (input, lane) in (0..head.inputs).flat_map(|input| (0..LANES).map(move |lane| (input, lane))) {
                let shift = mean_of(head.outgoing(input), |i| weights[i][lane]);
                head.outgoing(input).for_each(|i| weights[i][lane] -= shift);
            }
        }
        if network.activation != Activation::Relu {
            return weights;
        }
        for (lane, original) in networks.iter().enumerate() {
            let fires = active(network, original, columns).into_iter().flatten();
            for (unit, _) in self.units.iter().zip(fires).filter(|(_, fires)| !fires) {
                unit.incoming.iter().chain(&unit.outgoing).for_each(|&i| weights[i][lane] = 0.0);
            }
        }
        vectorized(
            #[inline(always)]
            || {
                for _ in 0..MAX_SWEEPS {
                    let mut has_changed = false;
                    for unit in &self.units {
                        has_changed |= unit.balance(&mut weights);
                    }
                    if !has_changed {
                        break;
                    }
                }
            },
        );
        weights
    }
}

impl Unit {
    /// Rescales the unit in each lane where its incoming and outgoing norms differ. Returns whether any lane changed.
    #[inline(always)]
    fn balance(&self, weights: &mut [Lanes<f64>]) -> bool {
        let inward = squared_norms(weights, &self.incoming);
        let outward = squared_norms(weights, &self.outgoing);
        let mut grow = [1.0; LANES];
        let mut shrink = [1.0; LANES];
        let mut has_changed = false;
        for lane in 0..LANES {
            let differs = (inward[lane] - outward[lane]).abs() > TOLERANCE * inward[lane];
            let factor = if differs { (outward[lane] / inward[lane]).sqrt().sqrt() } else { 1.0 };
            // A unit with nothing on one side adds nothing to the function.
            let has_both_sides = factor > 0.0 && factor < f64::INFINITY;
            grow[lane] = if has_both_sides { factor } else { 0.0 };
            shrink[lane] = if has_both_sides { 1.0 / factor } else { 0.0 };
            has_changed |= differs;
        }
        for (indices, factors) in [(&self.incoming, grow), (&self.outgoing, shrink)] {
            for &i in indices {
                weights[i].iter_mut().zip(factors).for_each(|(weight, factor)| *weight *= factor);
            }
        }
        has_changed
    }
}

/// The squared norm of the parameters at these `indices`, in each lane.
#[inline(always)]
fn squared_norms(weights: &[Lanes<f64>], indices: &[usize]) -> Lanes<f64> {
    let mut sums = [0.0; LANES];
    for &i in indices {
        sums.iter_mut().zip(weights[i]).for_each(|(sum, weight)| *sum += weight * weight);
    }
    sums
}
