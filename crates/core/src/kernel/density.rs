//! What the sampler and its checks need to know of a model.

use std::ops::Range;

use crate::engine::Engine;
use crate::model::Problem;
use crate::model::network::Activation;
use crate::model::noise::Temperature;
use crate::model::prior::Prior;

/// The multiply-adds that one core is taken to do in a minute.
const CORE_MINUTE: f64 = 2e12;

/// ρ(w)·exp(−nβ·L(w)), where the engine gives L.
#[derive(Clone, Copy)]
pub struct Density<'a> {
    pub engine: &'a dyn Engine,
    pub prior: &'a Prior,
    pub temperature: Temperature,
    /// What the loss is made of, if it is a network's.
    pub problem: Option<&'a Problem>,
}

impl<'a> Density<'a> {
    pub fn for_problem(problem: &'a Problem, engine: &'a dyn Engine) -> Self {
        Self { engine, prior: &problem.prior, temperature: problem.temperature(), problem: Some(problem) }
    }

    /// Where each layer's parameters lie. A loss that is not a network's has them all in one.
    pub fn layers(self) -> Vec<Range<usize>> {
        match self.problem {
            Some(problem) => problem.network.layers().iter().map(|layer| layer.parameters()).collect(),
            None => std::iter::once(0..self.engine.dim()).collect(),
        }
    }

    /// The sets of parameters that are alike under the posterior, since hidden units can change places: the weights that
    /// read one feature, a later layer's weights, and a layer's biases.
    pub fn groups(self) -> Vec<Vec<usize>> {
        let Some(problem) = self.problem else { return (0..self.engine.dim()).map(|i| vec![i]).collect() };
        let layers = problem.network.layers();
        let by_feature = (0..layers[0].inputs).map(|feature| layers[0].outgoing(feature).collect());
        let others = layers[1..].iter().map(|layer| layer.weights()).chain(layers.iter().map(|layer| layer.biases()));
        by_feature.chain(others.filter(|group| !group.is_empty()).map(Vec::from_iter)).collect()
    }

    /// The part of the data's log likelihood that the loss leaves out, where the posterior has this nβ.
    pub fn log_constant(self, nbeta: f64) -> f64 {
        self.problem.map_or(0.0, |problem| problem.n() as f64 * problem.log_constant(nbeta))
    }

    /// The work of one leapfrog step on this number of rows, in core-minutes. It is counted and not timed, so that where a budget
    /// ends does not depend on the machine. A loss that is not a network's counts as a small network's.
    pub fn work_of_a_step(self, rows: usize) -> f64 {
        let parameters = self.engine.dim() as f64;
        let Some(Problem { network, .. }) = self.problem else { return 1000.0 * parameters / CORE_MINUTE };
        let is_smooth = matches!(network.activation, Activation::Tanh | Activation::Gelu);
        let units: usize = network.hidden().iter().filter(|_| is_smooth).map(|layer| layer.outputs).sum();
        // A loss or a smooth activation takes about as long as twenty multiply-adds, and updating a parameter as ten.
        let each_row = 3.0 * parameters + 20.0 * (units + network.head().outputs) as f64;
        (rows as f64 * each_row + 10.0 * parameters) / CORE_MINUTE
    }
}
