//! The default engine: one network in each vector lane, with the instruction set chosen at run time.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod arm;
mod dispatch;
mod force;
mod head;
mod kernel;
mod product;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::RefCell;

use super::{Batch, Block, Engine, Lanes, Leapfrog, Proposal, Walker};
use crate::model::data::Dataset;
use crate::model::network::{Activation, Network};
use dispatch::{Job, dispatch};
pub use dispatch::{instruction_set, vectorized};
use kernel::{AnyWidths, FixedWidths, Pass, Rows, Widths};
use vector::{Quad, Vector};

thread_local! {
    /// Activations, kept between calls so that a step allocates nothing.
    static SCRATCH: RefCell<Block> = RefCell::new(Block::zeros(0));
}

pub struct Simd {
    network: Network,
    /// The labels and then the features, as `[four columns][point]`.
    table: Vec<Vec<Quad>>,
    /// The width of every hidden layer, if they are all alike and there are two inputs.
    common_width: Option<usize>,
}

impl Simd {
    pub fn new(network: &Network, data: &Dataset) -> Self {
        assert_eq!(network.inputs(), data.features.ncols());
        let alike =
            |&width: &usize| network.inputs() == 2 && network.hidden().iter().all(|layer| layer.outputs == width);
        let columns = [network.likelihood.targets(data), data.columns()].concat();
        let mut table = vec![vec![[0.0; 4]; data.len()]; (columns.len() / data.len()).div_ceil(4)];
        for (column, values) in columns.chunks(data.len()).enumerate() {
            table[column / 4].iter_mut().zip(values).for_each(|(quad, &value)| quad[column % 4] = value);
        }
        Self {
            network: network.clone(),
            table,
            common_width: network.hidden().first().map(|layer| layer.outputs).filter(alike),
        }
    }

    fn evaluate(&self, weights: &Block, batch: Batch, gradient: Option<&mut Block>, with_loss: bool) -> Lanes<f64> {
        self.evaluate_rows(weights, batch.into(), gradient, with_loss, 0.0)
    }

    fn evaluate_rows(
        &self,
        weights: &Block,
        batch: Rows,
        gradient: Option<&mut Block>,
        with_loss: bool,
        corner: f32,
    ) -> Lanes<f64> {
        SCRATCH.with_borrow_mut(|scratch| {
            let rows = kernel::scratch_rows(&self.network);
            if scratch.dim() < rows {
                *scratch = Block::zeros(rows);
            }
            let pass = Pass {
                network: &self.network,
                table: &self.table,
                weights,
                batch,
                gradient,
                with_loss,
                scratch,
                corner,
            };
            // Widths known at compile time unroll the loops; the sums, and so the bits, are the same.
            let plain = corner == 0.0
                && self.network.activation == Activation::Relu
                && self.network.head().outputs == 1
                && !self.network.is_linear()
                && self.network.head().biased;
            match (self.common_width, plain) {
                (Some(4), true) => dispatch((pass, FixedWidths::<2, 4>, Plain::<true>)),
                (Some(8), true) => dispatch((pass, FixedWidths::<2, 8>, Plain::<true>)),
                (Some(8), false) => dispatch((pass, FixedWidths::<2, 8>, Plain::<false>)),
                (_, true) => dispatch((pass, AnyWidths, Plain::<true>)),
                (_, false) => dispatch((pass, AnyWidths, Plain::<false>)),
            }
        })
    }
}

/// Whether the kernel may assume a plain network: ReLU, with biases, hidden units and one output.
struct Plain<const IS: bool>;

impl<W: Widths, const PLAIN: bool> Job for (Pass<'_>, W, Plain<PLAIN>) {
    type Output = Lanes<f64>;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> Lanes<f64> {
        // SAFETY: the caller vouches for the features.
        unsafe { self.0.run::<V, W, PLAIN>() }
    }
}

impl Engine for Simd {
    fn dim(&self) -> usize {
        self.network.dim()
    }

    fn points(&self) -> usize {
        self.table[0].len()
    }

    fn loss(&self, weights: &Block) -> Lanes<f64> {
        self.evaluate(weights, Batch::Full, None, true)
    }

    fn gradient(&self, weights: &Block, batch: Batch, gradient: &mut Block) {
        self.evaluate(weights, batch, Some(gradient), false);
    }

    fn loss_and_gradient(&self, weights: &Block, gradient: &mut Block) -> Lanes<f64> {
        self.evaluate(weights, Batch::Full, Some(gradient), true)
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        force::trajectories(self, leapfrog, walkers)
    }
}
