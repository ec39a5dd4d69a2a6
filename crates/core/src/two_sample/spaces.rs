//! The two spaces in which samples of networks are told apart, and in which twins are compared.

use serde::{Deserialize, Serialize};

use crate::anatomy::{Unit, units};
use crate::engine::predictions;
use crate::model::Problem;
use crate::model::network::{Activation, Network};
use crate::model::prior::Prior;

/// `function` has about this many coordinates, and `weights` at most about as many.
const COORDINATES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeatureSpace {
    /// Each layer's sorted norms, balances and biases, and a linear network's slopes.
    /// It ignores only what leaves the posterior unchanged, so unlike
    /// the clusters' `units` it sees rescaling, as the prior does.
    Weights,
    /// Predictions on some of the training points.
    Function,
}

impl FeatureSpace {
    pub const BOTH: [Self; 2] = [Self::Weights, Self::Function];
}

pub struct Spaces<'a> {
    network: &'a Network,
    /// Weights are measured in units of this prior's σ.
    prior: &'a Prior,
    /// As `[feature][point]`.
    columns: Vec<f32>,
}

impl<'a> Spaces<'a> {
    /// The number of points at which the space `function` evaluates a network.
    pub fn points(network: &Network) -> usize {
        (COORDINATES / network.likelihood.outputs()).max(16)
    }

    pub fn for_problem(Problem { network, prior, data, .. }: &'a Problem) -> Self {
        let points = Self::points(network);
        Self { network, prior, columns: data.train.sample("spaces", points).columns() }
    }

    pub fn coordinates(&self, aspect: FeatureSpace, weights: &[f32]) -> Vec<f32> {
        match aspect {
            FeatureSpace::Weights => self.weight_features(&self.prior.rescaled_by_widths(weights)),
            FeatureSpace::Function => predictions(self.network, weights, &self.columns),
        }
    }

    /// Evenly spaced entries of the product of a linear network's weights, which with no hidden layer are the weights.
    fn slopes(&self, weights: &[f32]) -> Vec<f64> {
        let inputs = self.network.inputs();
        let outputs = self.network.head().outputs;
        let column = |input: usize| {
            let unit: Vec<f64> = (0..inputs).map(|i| f64::from(i == input)).collect();
            self.network.layers().iter().fold(unit, |below, layer| {
                let rows = weights[layer.weights()].chunks(layer.inputs);
                rows.map(|row| row.iter().zip(&below).map(|(&w, x)| f64::from(w) * x).sum()).collect()
            })
        };
        (0..inputs).step_by((inputs * outputs).div_ceil(COORDINATES)).flat_map(column).collect()
    }

    fn weight_features(&self, weights: &[f32]) -> Vec<f32> {
        const UNIT_STATISTICS: [fn(&Unit) -> f64; 4] = [
            |unit| unit.incoming.sqrt(),
            |unit| unit.outgoing.sqrt(),
            |unit| unit.incoming.sqrt() - unit.outgoing.sqrt(),
            |unit| unit.bias,
        ];
        let layers = units(self.network, weights);
        let mut values = Vec::new();
        let statistics = &UNIT_STATISTICS[..3 + usize::from(self.network.head().biased)];
        for (layer, statistic) in
            layers.iter().flat_map(|layer| statistics.iter().map(move |statistic| (layer, statistic)))
        {
            let unsigned = |unit: &Unit| Unit {
                bias: if [Activation::Tanh, Activation::Linear].contains(&self.network.activation) {
                    unit.bias.abs()
                } else {
                    unit.bias
                },
                ..*unit
            };
            let mut sorted: Vec<f64> = layer.iter().map(|unit| statistic(&unsigned(unit))).collect();
            sorted.sort_by(f64::total_cmp);
            // A wide layer gives evenly spaced quantiles.
            let count = sorted.len().min(COORDINATES / UNIT_STATISTICS.len() / layers.len());
            values.extend((0..count).map(|i| sorted[(2 * i + 1) * sorted.len() / (2 * count)]));
        }
        if self.network.is_linear() {
            values.extend(self.slopes(weights));
        }
        values.extend(weights[self.network.head().biases()].iter().map(|&bias| f64::from(bias)));
        // Large values are compressed, so that a few outlying networks cannot dominate the projection.
        values.into_iter().map(|value| value / self.prior.scale).map(|x| (x / (1.0 + x.abs() / 4.0)) as f32).collect()
    }
}
