//! Where a network's numbers lie in a workgroup's memory, and how its threads share the work.
//!
//! A workgroup has one particle. Each thread takes one row forward and back, and leaves every layer's inputs and the
//! loss's derivatives at its outputs in scratch memory. The threads then change roles: each sums a few 4 × 4 tiles of the
//! gradient over a slice of those rows. Everything is counted in vectors of four numbers.

use crate::error::{Result, input};
use crate::model::network::{Layer, Network};

pub type Vector = [f32; 4];

/// The sizes of workgroup that are tried, in order. A smaller one needs less scratch memory.
const THREADS: [usize; 3] = [64, 32, 16];
/// The number of rows that one turn of a tile's loop adds.
pub const UNROLLED_ROWS: usize = 4;
/// Each tile takes sixteen of a thread's registers, so slices are added only while a thread has at most this number.
const FEW_TILES: usize = 2;

/// A layer's weights have a line of vectors for each output. A bias is the weight of one more input, which is always 1.
/// Both the inputs and the outputs are padded to a multiple of four.
#[derive(Clone, Copy)]
pub struct LayerLayout {
    pub layer: Layer,
    pub first_vector: usize,
    pub input_vectors: usize,
    pub output_vectors: usize,
    /// The line of scratch with the first four inputs. Those of the outputs' derivatives follow the inputs'.
    pub first_line: usize,
}

impl LayerLayout {
    /// The vector with the weights of one output from four inputs.
    pub fn vector(self, output: usize, input_vector: usize) -> usize {
        self.first_vector + output * self.input_vectors + input_vector
    }

    pub fn tiles(self) -> usize {
        self.input_vectors * self.output_vectors
    }

    pub fn first_output_line(self) -> usize {
        self.first_line + self.input_vectors
    }
}

pub struct Layout {
    pub layers: Vec<LayerLayout>,
    pub threads: usize,
    /// The number of parts into which a workgroup's rows are cut for each tile.
    pub slices: usize,
}

impl Layout {
    /// For a workgroup with this number of bytes of memory.
    pub fn new(network: &Network, memory: usize) -> Result<Self> {
        let mut layers = Vec::new();
        let (mut first_vector, mut first_line) = (0, 0);
        for &layer in network.layers() {
            let input_vectors = (layer.inputs + usize::from(layer.biased)).div_ceil(4);
            let output_vectors = layer.outputs.div_ceil(4);
            layers.push(LayerLayout { layer, first_vector, input_vectors, output_vectors, first_line });
            first_vector += 4 * input_vectors * output_vectors;
            first_line += input_vectors + output_vectors;
        }
        let with = |threads: usize, slices: usize| Self { layers: layers.clone(), threads, slices };
        let quickest = |threads: usize| {
            let slices = (0..).map(|power| 1 << power).take_while(|slices| slices * UNROLLED_ROWS <= threads);
            slices
                .map(|slices| with(threads, slices))
                .filter(|layout| layout.bytes() <= memory && (layout.slices == 1 || layout.tiles_each() <= FEW_TILES))
                .min_by_key(|layout| layout.tiles_each() * threads / layout.slices)
        };
        THREADS.into_iter().find_map(quickest).ok_or_else(|| {
            input!(
                "a network of {} parameters needs {} KiB of workgroup memory, and this GPU has {} KiB; lower network.hidden, or use the CPU engine",
                network.dim(),
                with(THREADS[THREADS.len() - 1], 1).bytes().div_ceil(1024),
                memory / 1024
            )
        })
    }

    pub fn tiles(&self) -> usize {
        self.layers.iter().map(|layer| layer.tiles()).sum()
    }

    /// The number of tiles that each thread sums.
    pub fn tiles_each(&self) -> usize {
        (self.tiles() * self.slices).div_ceil(self.threads)
    }

    /// The length of one network.
    pub fn vectors(&self) -> usize {
        4 * self.tiles()
    }

    /// A line has one vector more than there are threads, so that neighbouring lines lie in different banks of memory.
    pub fn line_length(&self) -> usize {
        self.threads + 1
    }

    /// The scratch memory holds the lines, and afterwards each slice's gradient.
    pub fn scratch_vectors(&self) -> usize {
        let lines: usize = self.layers.iter().map(|layer| layer.input_vectors + layer.output_vectors).sum();
        (lines * self.line_length()).max(self.slices * self.vectors())
    }

    fn bytes(&self) -> usize {
        size_of::<Vector>() * (self.vectors() + self.scratch_vectors() + self.threads)
    }

    /// For each parameter in its usual order, its place among the vectors' numbers.
    pub fn places(&self) -> Vec<usize> {
        let mut places = Vec::new();
        for &at in &self.layers {
            let place = |output: usize, input: usize| 4 * at.vector(output, 0) + input;
            let Layer { inputs, outputs, .. } = at.layer;
            places.extend((0..outputs * inputs).map(|weight| place(weight / inputs, weight % inputs)));
            places.extend((0..at.layer.biases().len()).map(|output| place(output, inputs)));
        }
        places
    }
}
