//! The default engine: one network in each vector lane, with the instruction set chosen at run time.
#![allow(unsafe_code)]

mod dispatch;
mod kernel;
mod product;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::RefCell;

use super::{Batch, Block, Engine, Lanes};
use crate::model::data::Dataset;
use crate::model::network::Network;
use dispatch::{Job, dispatch};
pub use dispatch::{instruction_set, vectorized};
use kernel::{AnyWidths, FixedWidths, Pass, Widths};
use vector::{Quad, Vector};

thread_local! {
    /// Activations, kept between calls so that a step allocates nothing.
    static SCRATCH: RefCell<Block> = RefCell::new(Block::zeros(0));
}

pub struct Simd {
    network: Network,
    /// A column of +1 for class 1 and −1 for class 0, and then the features, as `[four columns][point]`.
    table: Vec<Vec<Quad>>,
    /// The width of every hidden layer, if they are all alike and there are two inputs.
    common_width: Option<usize>,
}

impl Simd {
    pub fn new(network: &Network, data: &Dataset) -> Self {
        assert_eq!(network.inputs(), data.features.ncols());
        let width = network.hidden()[0].outputs;
        let alike = network.inputs() == 2 && network.hidden().iter().all(|layer| layer.outputs == width);
        let mut table = vec![vec![[0.0; 4]; data.len()]; (network.inputs() + 1).div_ceil(4)];
        for (point, (sign, features)) in data.signs().zip(data.features.rows()).enumerate() {
            for (column, value) in [sign].into_iter().chain(features.iter().copied()).enumerate() {
                table[column / 4][point][column % 4] = value;
            }
        }
        Self { network: network.clone(), table, common_width: alike.then_some(width) }
    }

    fn evaluate(&self, weights: &Block, batch: Batch, gradient: Option<&mut Block>, with_loss: bool) -> Lanes<f64> {
        SCRATCH.with_borrow_mut(|scratch| {
            let rows = kernel::scratch_rows(&self.network);
            if scratch.dim() < rows {
                *scratch = Block::zeros(rows);
            }
            let pass =
                Pass { network: &self.network, table: &self.table, weights, batch, gradient, with_loss, scratch };
            // Widths known at compile time unroll the loops; the sums, and so the bits, are the same.
            match self.common_width {
                Some(4) => dispatch((pass, FixedWidths::<2, 4>)),
                Some(8) => dispatch((pass, FixedWidths::<2, 8>)),
                _ => dispatch((pass, AnyWidths)),
            }
        })
    }
}

impl<W: Widths> Job for (Pass<'_>, W) {
    type Output = Lanes<f64>;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> Lanes<f64> {
        // SAFETY: the caller vouches for the features.
        unsafe { self.0.run::<V, W>() }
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
}
