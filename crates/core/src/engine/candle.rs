//! The network in candle-nn with autograd, batched over lanes: the definition that `simd` is tested against.

use candle_core::{D, Device, Module, Result, Tensor, Var};

use super::{Batch, Block, Engine, LANES, Lanes, Leapfrog, Proposal, Walker, trajectories_by_block};
use crate::model::data::Dataset;
use crate::model::likelihood::Likelihood;
use crate::model::network::{Activation, Network};

const SHAPES: &str = "the network's shapes fit together";

/// Autograd keeps every activation, so a large batch is taken in slices of this many points.
const SLICE: usize = 4096;

pub struct Candle {
    network: Network,
    /// `[n, features]`
    features: Tensor,
    /// `[n, columns]`, as the likelihood codes them.
    targets: Tensor,
    all: Vec<Lanes<u32>>,
}

impl Candle {
    pub fn new(network: &Network, data: &Dataset) -> Self {
        let n = data.len();
        let features = data.features.iter().copied().collect();
        Self {
            network: network.clone(),
            features: Tensor::from_vec(features, (n, network.inputs()), &Device::Cpu).expect(SHAPES),
            targets: Tensor::from_vec(
                network.likelihood.targets(data),
                (network.likelihood.target_columns(), n),
                &Device::Cpu,
            )
            .and_then(|columns| columns.t()?.contiguous())
            .expect(SHAPES),
            all: (0..n as u32).map(|point| [point; LANES]).collect(),
        }
    }

    /// Each layer's weights as `[lane, out, in]`, then any biases as `[lane, 1, out]`.
    fn parameters(&self, weights: &Block) -> Result<Vec<Var>> {
        let mut parameters = Vec::new();
        for layer in self.network.layers() {
            for (range, rows) in [(layer.weights(), layer.outputs), (layer.biases(), 1)]
                .into_iter()
                .filter(|(range, _)| !range.is_empty())
            {
                let part = &weights.rows()[range];
                let by_lane = (0..LANES).flat_map(|lane| part.iter().map(move |row| row[lane])).collect();
                parameters.push(Var::from_vec(by_lane, (LANES, rows, part.len() / rows), &Device::Cpu)?);
            }
        }
        Ok(parameters)
    }

    /// The loss, as `[lane, point]`.
    fn losses(&self, parameters: &[Var], points: &[Lanes<u32>]) -> Result<Tensor> {
        let by_lane = (0..LANES).flat_map(|lane| points.iter().map(move |row| row[lane]));
        let index = Tensor::from_iter(by_lane, &Device::Cpu)?;
        let pick = |table: &Tensor| table.index_select(&index, 0)?.reshape((LANES, points.len(), ()));
        let mut x = pick(&self.features)?;
        for (depth, layer) in parameters.chunks(1 + usize::from(self.network.head().biased)).enumerate() {
            if depth > 0 {
                x = match self.network.activation {
                    // candle gives ReLU a slope of 1 at zero, where PyTorch gives 0.
                    Activation::Relu => {
                        (candle_nn::Activation::Relu.forward(&x)? * x.detach().gt(0f32)?.to_dtype(x.dtype())?)?
                    }
                    Activation::Tanh => x.tanh()?,
                    Activation::Linear => x,
                    Activation::Gelu => candle_nn::Activation::Gelu.forward(&x)?,
                };
            }
            x = layer[1..].iter().try_fold(x.matmul(&layer[0].t()?)?, |x, biases| x.broadcast_add(biases))?;
        }
        head(self.network.likelihood, &x, &pick(&self.targets)?)?.sum(2)
    }

    fn evaluate(&self, weights: &Block, batch: Batch, mut gradient: Option<&mut Block>) -> Result<Lanes<f64>> {
        let (points, factors): (Vec<Lanes<u32>>, Vec<f32>) = match batch {
            Batch::Full => (self.all.clone(), Vec::new()),
            Batch::Points(points) => (points.to_vec(), Vec::new()),
            Batch::Weighted(points) => points.iter().map(|&(point, factor)| ([point; LANES], factor)).unzip(),
        };
        let mut factors = factors.chunks(SLICE);
        let parameters = self.parameters(weights)?;
        let mut means = [0.0; LANES];
        gradient.iter_mut().for_each(|gradient| gradient.fill(0.0));
        for slice in points.chunks(SLICE) {
            let mut losses = self.losses(&parameters, slice)?;
            if let Some(factors) = factors.next() {
                losses = losses.broadcast_mul(&Tensor::new(factors, &Device::Cpu)?)?;
            }
            let losses = (losses.sum(1)? / points.len() as f64)?;
            means.iter_mut().zip(losses.to_vec1::<f32>()?).for_each(|(mean, loss)| *mean += f64::from(loss));
            let Some(gradient) = &mut gradient else { continue };
            let slopes = losses.sum_all()?.backward()?;
            let mut rows = gradient.rows_mut().iter_mut();
            for parameter in &parameters {
                let slope = slopes.get(parameter).expect("every parameter reaches the loss");
                let slope = slope.flatten_all()?.to_vec1::<f32>()?;
                let count = slope.len() / LANES;
                for (i, row) in rows.by_ref().take(count).enumerate() {
                    (0..LANES).for_each(|lane| row[lane] += slope[lane * count + i]);
                }
            }
        }
        Ok(means)
    }
}

/// The loss from logits and targets, as `[lane, point, _]`, to be summed over the last axis.
fn head(likelihood: Likelihood, logits: &Tensor, targets: &Tensor) -> Result<Tensor> {
    match likelihood {
        Likelihood::Bernoulli => {
            // ln(1 + e⁻ᵐ) = s + ln(e⁻ˢ + e⁻ᵐ⁻ˢ) for any s. With s = max(−m, 0) no exponential overflows.
            let negative_margin = (logits * targets)?.neg()?;
            let shift = negative_margin.detach().relu()?;
            (shift.neg()?.exp()? + (negative_margin - &shift)?.exp()?)?.log()? + shift
        }
        Likelihood::Gaussian { .. } => (logits - targets)?.sqr()? * 0.5,
        Likelihood::Categorical(classes) => {
            let is_label = targets.broadcast_eq(&Tensor::arange(1f32, classes as f32 + 1.0, &Device::Cpu)?)?;
            (candle_nn::ops::log_softmax(logits, D::Minus1)? * is_label.to_dtype(logits.dtype())?)?.neg()
        }
    }
}

impl Engine for Candle {
    fn dim(&self) -> usize {
        self.network.dim()
    }

    fn points(&self) -> usize {
        self.all.len()
    }

    fn loss(&self, weights: &Block) -> Lanes<f64> {
        self.evaluate(weights, Batch::Full, None).expect(SHAPES)
    }

    fn gradient(&self, weights: &Block, batch: Batch, gradient: &mut Block) {
        self.evaluate(weights, batch, Some(gradient)).expect(SHAPES);
    }

    fn loss_and_gradient(&self, weights: &Block, gradient: &mut Block) -> Lanes<f64> {
        self.evaluate(weights, Batch::Full, Some(gradient)).expect(SHAPES)
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        trajectories_by_block(self, leapfrog, walkers)
    }
}
