//! The forward and backward pass, written once for every instruction set and shape.
//!
//! Points go through in groups of eight. Scratch holds, as `[unit][point]`, the labels, the inputs and then
//! each layer's outputs. The backward pass overwrites each output with the loss's derivative by it, which keeps a
//! 2-8-8-1 network with its weights and gradient inside a 32 KB cache. A ReLU network with biases, hidden units and one output is *plain*, and
//! its activation is part of the products. Any other keeps its activations' derivatives in a second half of scratch.

use super::head::{Activations, GROUP, evaluate};
use super::product::{Epilogue, Matrix, MatrixProduct};
use super::vector::{Quad, Vector};
use crate::engine::{Batch, Block, LANES, Lanes};
use crate::model::likelihood::Likelihood;
use crate::model::network::{Activation, Network};

pub fn scratch_rows(network: &Network) -> usize {
    2 * GROUP * units(network)
}

fn units(network: &Network) -> usize {
    network.likelihood.target_columns()
        + network.layers().iter().map(|layer| layer.inputs).sum::<usize>()
        + network.head().outputs
}

/// Passes a network's widths through, or replaces them by equal constants.
pub trait Widths {
    fn inputs(actual: usize) -> usize;
    fn hidden(actual: usize) -> usize;
}

pub struct AnyWidths;

impl Widths for AnyWidths {
    #[inline(always)]
    fn inputs(actual: usize) -> usize {
        actual
    }

    #[inline(always)]
    fn hidden(actual: usize) -> usize {
        actual
    }
}

pub struct FixedWidths<const INPUTS: usize, const HIDDEN: usize>;

impl<const INPUTS: usize, const HIDDEN: usize> Widths for FixedWidths<INPUTS, HIDDEN> {
    #[inline(always)]
    fn inputs(actual: usize) -> usize {
        assert!(actual == INPUTS);
        INPUTS
    }

    #[inline(always)]
    fn hidden(actual: usize) -> usize {
        assert!(actual == HIDDEN);
        HIDDEN
    }
}

/// The number of groups of lanes that can take different rows for the same networks.
pub const QUARTERS: usize = 4;

/// The rows that a pass goes over.
#[derive(Clone, Copy)]
pub enum Rows<'a> {
    All,
    ByLane(&'a [Lanes<u32>]),
    /// Each row has the factor by which it counts in the gradient. The loss ignores those.
    Weighted(&'a [(u32, f32)]),
    /// The same, but each quarter of the lanes has rows of its own.
    ByQuarter(&'a [[(u32, f32); QUARTERS]]),
}

impl<'a> From<Batch<'a>> for Rows<'a> {
    fn from(batch: Batch<'a>) -> Self {
        match batch {
            Batch::Full => Self::All,
            Batch::Points(points) => Self::ByLane(points),
            Batch::Weighted(points) => Self::Weighted(points),
        }
    }
}

pub struct Pass<'a> {
    /// If it is above 0, the network has ReLUs whose corners are rounded over this half-width.
    pub corner: f32,
    pub network: &'a Network,
    /// The labels, as `Likelihood::targets` gives them, and the features, as `[four columns][point]`.
    pub table: &'a [Vec<Quad>],
    pub weights: &'a Block,
    pub batch: Rows<'a>,
    pub gradient: Option<&'a mut Block>,
    pub with_loss: bool,
    pub scratch: &'a mut Block,
}

impl Pass<'_> {
    /// # Safety
    /// The processor must have the features of `V`, as it must for every `unsafe` function below.
    #[inline(always)]
    pub unsafe fn run<V: Vector, W: Widths, const PLAIN: bool>(mut self) -> Lanes<f64> {
        let layers = self.network.layers();
        let (first, middle, head) =
            (layers[0], layers.get(1..layers.len() - 1).unwrap_or_default(), layers[layers.len() - 1]);
        let has_hidden = PLAIN || layers.len() > 1;
        assert!(has_hidden == (layers.len() > 1));
        let inputs = W::inputs(first.inputs);
        // Spelled out, so that a plain network's one output is known at compile time.
        let likelihood = match self.network.likelihood {
            Likelihood::Gaussian { .. } if PLAIN => Likelihood::Gaussian { outputs: 1 },
            _ if PLAIN => Likelihood::Bernoulli,
            any => any,
        };
        let (outputs, targets) = if PLAIN { (1, 1) } else { (likelihood.outputs(), likelihood.target_columns()) };
        let biased = PLAIN || head.biased;
        assert!(outputs == head.outputs && biased == head.biased);
        let smooth = (!PLAIN).then(|| (self.network.activation, GROUP * units(self.network)));
        let count = match self.batch {
            Rows::All => self.table[0].len(),
            Rows::ByLane(points) => points.len(),
            Rows::Weighted(points) => points.len(),
            Rows::ByQuarter(points) => points.len(),
        };

        let dim = self.network.dim();
        assert!(self.weights.dim() == dim && self.gradient.as_ref().is_none_or(|gradient| gradient.dim() == dim));
        let weights = self.weights.rows().as_ptr().cast_mut();
        let gradient = self.gradient.as_mut().map(|gradient| gradient.rows_mut().as_mut_ptr());
        let units: &mut [Activations] = self.scratch.rows_mut()[..scratch_rows(self.network)].as_chunks_mut().0;
        let mut sums = [0.0; LANES];
        for start in (0..count).step_by(GROUP) {
            let size = GROUP.min(count - start);
            for (four, columns) in units[..targets + inputs].chunks_mut(4).enumerate() {
                // SAFETY: the caller vouches for the features.
                unsafe { fetch::<V>(&self.table[four], self.batch, start, size, columns) };
            }
            let (labels, units) = units.split_at_mut(targets);

            let mut cursor = Cursor {
                weights,
                units: units.as_mut_ptr().cast(),
                accumulate: start > 0,
                biased,
                smooth,
                corner: self.corner,
            };
            // SAFETY: the cursor visits the network's layers in order, and the blocks' sizes were checked above.
            unsafe {
                if has_hidden {
                    cursor.forward::<V>(inputs, W::hidden(first.outputs), true);
                }
                for layer in middle {
                    cursor.forward::<V>(W::hidden(layer.inputs), W::hidden(layer.outputs), true);
                }
                cursor.forward::<V>(W::hidden(head.inputs), outputs, false);
            }
            // SAFETY: the cursor now stands at the logits, and nothing else borrows them.
            let logits = unsafe { std::slice::from_raw_parts_mut(cursor.units.cast::<Activations>(), outputs) };
            evaluate(
                likelihood,
                logits,
                labels,
                size,
                self.with_loss.then_some(&mut sums),
                gradient.map(|_| 1.0 / count as f32),
            );
            let Some(gradient) = gradient else { continue };
            if let Rows::Weighted(points) = self.batch {
                for output in logits {
                    for (slopes, &(_, weight)) in output.iter_mut().zip(&points[start..]) {
                        *slopes = slopes.map(|slope| slope * weight);
                    }
                }
            } else if let Rows::ByQuarter(points) = self.batch {
                for output in logits {
                    for (slopes, rows) in output.iter_mut().zip(&points[start..]) {
                        *slopes = std::array::from_fn(|lane| slopes[lane] * rows[lane / QUARTERS].1);
                    }
                }
            }
            // SAFETY: the cursor retraces the same layers, and the gradient has the weights' size.
            unsafe {
                cursor.backward::<V>(W::hidden(head.inputs), outputs, gradient.add(head.offset), has_hidden);
                for layer in middle.iter().rev() {
                    let (inputs, outputs) = (W::hidden(layer.inputs), W::hidden(layer.outputs));
                    cursor.backward::<V>(inputs, outputs, gradient.add(layer.offset), true);
                }
                if has_hidden {
                    cursor.backward::<V>(inputs, W::hidden(first.outputs), gradient, false);
                }
            }
        }
        sums.map(|sum| sum / count as f64)
    }
}

/// Reads up to four columns for a group. A short group is padded with zeros, which the head gives a zero gradient.
#[inline(always)]
unsafe fn fetch<V: Vector>(quads: &[Quad], batch: Rows, start: usize, size: usize, columns: &mut [Activations]) {
    if size < GROUP {
        columns.fill([[0.0; LANES]; GROUP]);
    }
    match batch {
        Rows::ByQuarter(points) => {
            for (point, rows) in points[start..start + size].iter().enumerate() {
                let values = rows.map(|(row, _)| quads[row as usize]);
                #[expect(clippy::needless_range_loop, reason = "a constant index makes each column one shuffle")]
                for index in 0..4 {
                    if let Some(column) = columns.get_mut(index) {
                        column[point] = std::array::from_fn(|lane| values[lane / QUARTERS][index]);
                    }
                }
            }
        }
        Rows::All | Rows::Weighted(_) => {
            for point in 0..size {
                let quad = &quads
                    [if let Rows::Weighted(points) = batch { points[start + point].0 as usize } else { start + point }];
                for (column, &value) in columns.iter_mut().zip(quad) {
                    for part in column[point].chunks_exact_mut(V::WIDTH) {
                        // SAFETY: the caller vouches for the features, and the part holds `V::WIDTH` numbers.
                        unsafe { V::splat(value).store(part.as_mut_ptr()) };
                    }
                }
            }
        }
        Rows::ByLane(points) => {
            for (point, lanes) in points[start..start + size].iter().enumerate() {
                // SAFETY: the caller vouches for the features.
                let rows = unsafe { V::gather(quads, lanes) };
                columns.iter_mut().zip(&rows).for_each(|(column, row)| column[point] = *row);
            }
        }
    }
}

/// The values of `units` consecutive units, starting at `first`, as one slice.
///
/// # Safety
/// They must lie in scratch, and nothing else may borrow them while the slice is in use.
#[inline(always)]
unsafe fn values<'a>(first: *mut Lanes<f32>, units: usize) -> &'a mut [f32] {
    // SAFETY: the caller vouches for them.
    unsafe { std::slice::from_raw_parts_mut(first.cast(), units * GROUP * LANES) }
}

/// Replaces each input by a ReLU's output, which is a parabola within `half_width` of the corner, and writes its derivative.
#[inline(always)]
fn rounded_relu(half_width: f32, values: &mut [f32], derivatives: &mut [f32]) {
    let curvature = 0.5 / half_width;
    for (value, derivative) in values.iter_mut().zip(derivatives) {
        *derivative = value.mul_add(curvature, 0.5).clamp(0.0, 1.0);
        *value = *derivative * (-half_width).mul_add(*derivative, *value + half_width);
    }
}

/// A place between two layers: the next layer's parameters, and its inputs in scratch.
struct Cursor {
    corner: f32,
    weights: *mut Lanes<f32>,
    units: *mut Lanes<f32>,
    /// Whether the gradient holds earlier groups' sums; the first group overwrites it.
    accumulate: bool,
    biased: bool,
    /// `None` for a plain network. Otherwise the activation, and the offset in rows from each output to its derivative.
    smooth: Option<(Activation, usize)>,
}

impl Cursor {
    /// Computes the next layer's outputs and steps past it.
    ///
    /// # Safety
    /// The next layer must have these widths, and scratch must have room for its outputs.
    #[inline(always)]
    unsafe fn forward<V: Vector>(&mut self, inputs: usize, outputs: usize, hidden: bool) {
        // SAFETY: the caller vouches for the layer.
        unsafe {
            let (biases, above) = (self.weights.add(inputs * outputs), self.units.add(inputs * GROUP));
            MatrixProduct {
                rows: outputs,
                columns: GROUP,
                depth: inputs,
                start: self.biased.then_some(Matrix::column(biases)),
                left: Matrix::new(self.weights, inputs),
                right: Matrix::new(self.units, GROUP),
                epilogue: if hidden && self.smooth.is_none() { Epilogue::Relu } else { Epilogue::Keep },
                output: Matrix::new(above, GROUP),
            }
            .run::<V>();
            if let Some((activation, apart)) = self.smooth.filter(|_| hidden) {
                let (outputs, derivatives) = (values(above, outputs), values(above.add(apart), outputs));
                if self.corner > 0.0 {
                    rounded_relu(self.corner, outputs, derivatives);
                } else {
                    activation.apply(outputs, derivatives);
                }
            }
            (self.weights, self.units) = (biases.add(usize::from(self.biased) * outputs), above);
        }
    }

    /// Steps back over a layer and adds to its gradient. If `propagate` is set, the layer's inputs are replaced by the
    /// loss's derivatives with respect to them.
    ///
    /// # Safety
    /// The layer just behind must have these widths, and its parameters' gradient must lie at `gradient`.
    #[inline(always)]
    unsafe fn backward<V: Vector>(
        &mut self,
        inputs: usize,
        outputs: usize,
        gradient: *mut Lanes<f32>,
        propagate: bool,
    ) {
        // SAFETY: the caller vouches for the layer.
        unsafe {
            let slopes = Matrix::new(self.units, GROUP);
            (self.weights, self.units) =
                (self.weights.sub((inputs + usize::from(self.biased)) * outputs), self.units.sub(inputs * GROUP));
            let (below, by_weight) = (Matrix::new(self.units, GROUP), Matrix::new(gradient, inputs));
            MatrixProduct {
                rows: outputs,
                columns: inputs,
                depth: GROUP,
                start: self.accumulate.then_some(by_weight),
                left: slopes,
                right: below.transposed(),
                epilogue: Epilogue::Keep,
                output: by_weight,
            }
            .run::<V>();
            let by_bias = Matrix::column(gradient.add(inputs * outputs));
            for unit in 0..usize::from(self.biased) * outputs {
                for lane in (0..LANES).step_by(V::WIDTH) {
                    let mut sum = if self.accumulate { V::load(by_bias.at(unit, 0, lane)) } else { V::splat(0.0) };
                    for point in 0..GROUP {
                        sum = sum.add(V::load(slopes.at(unit, point, lane)));
                    }
                    sum.store(by_bias.at(unit, 0, lane));
                }
            }
            if propagate {
                MatrixProduct {
                    rows: inputs,
                    columns: GROUP,
                    depth: outputs,
                    start: None,
                    left: Matrix::new(self.weights, inputs).transposed(),
                    right: slopes,
                    epilogue: if self.smooth.is_none() { Epilogue::Gate } else { Epilogue::Keep },
                    output: below,
                }
                .run::<V>();
                if let Some((_, apart)) = self.smooth {
                    for (slope, derivative) in
                        values(self.units, inputs).iter_mut().zip(values(self.units.add(apart), inputs))
                    {
                        *slope *= *derivative;
                    }
                }
            }
        }
    }
}
