//! Writes the part of the shader that depends on the network. Its loops over units are unrolled, since wgpu unrolls none.

use super::layout::{LayerLayout, Layout, UNROLLED_ROWS};
use crate::model::likelihood::Likelihood;
use crate::model::network::{Activation, Network};

const COMPONENTS: [char; 4] = ['x', 'y', 'z', 'w'];
/// The number of partial sums that a workgroup returns, for the host to add in double precision.
pub const PARTIAL_SUMS: usize = 8;

/// The number of vectors in a row of the table, which has the features and then the labels.
pub fn row_vectors(network: &Network) -> usize {
    (network.inputs() + network.likelihood.target_columns()).div_ceil(4)
}

pub fn source(network: &Network, layout: &Layout) -> String {
    let mut writer = Writer { network, layout, lines: Vec::new() };
    writer.constants();
    writer.row_loss();
    writer.backpropagate();
    writer.tile_at();
    writer.sum_gradient();
    writer.rescale_units();
    let fixed = [include_str!("functions.wgsl"), include_str!("rescale.wgsl"), include_str!("trajectory.wgsl")];
    fixed.join("\n") + &writer.lines.join("\n")
}

struct Writer<'a> {
    network: &'a Network,
    layout: &'a Layout,
    lines: Vec<String>,
}

/// The input to a layer that its bias multiplies.
fn with_bias(mut inputs: Vec<String>, at: LayerLayout) -> Vec<String> {
    inputs.extend(at.layer.biased.then(|| "1.0".to_owned()));
    inputs
}

impl Writer<'_> {
    fn write(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn constants(&mut self) {
        let Self { network, layout, .. } = *self;
        for (name, value) in [
            ("THREADS", layout.threads),
            ("VECTORS", layout.vectors()),
            ("SCRATCH_VECTORS", layout.scratch_vectors()),
            ("LINE_LENGTH", layout.line_length()),
            ("TILES", layout.tiles()),
            ("SLICES", layout.slices),
            ("OUTPUTS", network.likelihood.outputs()),
            ("LABELS", network.likelihood.target_columns()),
            ("PARTIAL_SUMS", PARTIAL_SUMS),
        ] {
            self.write(format!("const {name} = {value}u;"));
        }
    }

    /// The forward pass of one row, which ends with a `Head` named `head`. For the force, a ReLU's corner is rounded, and
    /// each layer's inputs are kept.
    fn forward(&mut self, is_for_force: bool) {
        let Self { network, layout, .. } = *self;
        let vectors = row_vectors(network);
        (0..vectors).for_each(|part| self.write(format!("let row{part} = table[{vectors}u * row + {part}u];")));
        let column = |index: usize| format!("row{}.{}", index / 4, COMPONENTS[index % 4]);
        let mut values = Vec::from_iter((0..network.inputs()).map(column));
        for (depth, &at) in layout.layers.iter().enumerate() {
            let inputs = with_bias(values, at);
            if is_for_force {
                self.keep(at.first_line, &inputs);
            }
            values = (0..at.layer.outputs).map(|output| self.unit(depth, output, &inputs, is_for_force)).collect();
        }
        let labels = Vec::from_iter((network.inputs()..).take(network.likelihood.target_columns()).map(column));
        let likelihood = match network.likelihood {
            Likelihood::Bernoulli => "bernoulli",
            Likelihood::Categorical(_) => "categorical",
            Likelihood::Gaussian { .. } => "gaussian",
        };
        self.write(format!("let head = {likelihood}(Outputs({}), Labels({}));", values.join(", "), labels.join(", ")));
    }

    /// Computes one unit, and returns the name of its value. A hidden unit's slope is the second component of its `unit`.
    fn unit(&mut self, depth: usize, output: usize, inputs: &[String], is_for_force: bool) -> String {
        let sum = format!("sum{depth}_{output}");
        self.write(format!("var {sum} = 0.0;"));
        for (part, four) in inputs.chunks(4).enumerate() {
            let terms =
                COMPONENTS.iter().zip(four).map(|(component, input)| format!("{sum} += w.{component} * {input};"));
            let vector = self.layout.layers[depth].vector(output, part);
            self.write(format!("{{ let w = weights[{vector}]; {} }}", String::from_iter(terms)));
        }
        if depth + 1 == self.layout.layers.len() {
            return sum;
        }
        let activated = match self.network.activation {
            Activation::Relu if is_for_force => format!("rounded_relu({sum}, corner)"),
            Activation::Relu => format!("relu({sum})"),
            Activation::Tanh => format!("hyperbolic_tangent({sum})"),
            Activation::Gelu => format!("gelu({sum})"),
            Activation::Linear => format!("vec2f({sum}, 1.0)"),
        };
        self.write(format!("let unit{depth}_{output} = {activated};"));
        format!("unit{depth}_{output}.x")
    }

    /// Stores this thread's `values` in the lines of scratch from the `first` on.
    fn keep(&mut self, first: usize, values: &[String]) {
        for (line, four) in (first..).zip(values.chunks(4)) {
            let padded: [&str; 4] = std::array::from_fn(|index| four.get(index).map_or("0.0", String::as_str));
            self.write(format!("scratch[{line}u * LINE_LENGTH + thread] = vec4f({});", padded.join(", ")));
        }
    }

    fn row_loss(&mut self) {
        self.write("fn row_loss(row: u32) -> f32 {");
        self.forward(false);
        self.write("return head.loss; }");
    }

    fn backpropagate(&mut self) {
        self.write("fn backpropagate(thread: u32, row: u32, factor: f32, corner: Corner) {");
        self.forward(true);
        let last = self.layout.layers.len() - 1;
        for output in 0..self.network.likelihood.outputs() {
            self.write(format!("let delta{last}_{output} = factor * head.derivatives[{output}];"));
        }
        for (depth, &at) in self.layout.layers.iter().enumerate().rev() {
            let deltas = Vec::from_iter((0..at.layer.outputs).map(|output| format!("delta{depth}_{output}")));
            self.keep(at.first_output_line(), &deltas);
            let Some(below) = depth.checked_sub(1) else { break };
            for part in 0..at.layer.inputs.div_ceil(4) {
                let sum = format!("back{below}_{part}");
                self.write(format!("var {sum} = vec4f();"));
                for (output, delta) in deltas.iter().enumerate() {
                    self.write(format!("{sum} += weights[{}] * {delta};", at.vector(output, part)));
                }
                for (unit, component) in (4 * part..at.layer.inputs).zip(COMPONENTS) {
                    self.write(format!("let delta{below}_{unit} = {sum}.{component} * unit{below}_{unit}.y;"));
                }
            }
        }
        self.write("}");
    }

    fn tile_at(&mut self) {
        self.write("fn tile_at(index: u32) -> Tile { var tile: Tile;");
        for &LayerLayout { first_vector, input_vectors, first_line, .. } in &self.layout.layers {
            let first_tile = first_vector / 4;
            let tile = format!("tile_of_layer(index, {first_tile}u, {input_vectors}u, {first_line}u)");
            self.write(format!("if index % TILES >= {first_tile}u {{ tile = {tile}; }}"));
        }
        self.write("return tile; }");
    }

    /// Leaves each slice's part of the gradient of the rows' summed loss in scratch.
    fn sum_gradient(&mut self) {
        let tiles = 0..self.layout.tiles_each();
        self.write("fn sum_gradient(thread: u32, rows: Rows, corner: Corner) {");
        for tile in tiles.clone() {
            self.write(format!("let tile{tile} = tile_at(thread + {tile}u * THREADS); var sum{tile} = mat4x4f();"));
        }
        self.write("for (var done = 0u; done < rows.count; done += THREADS) {");
        self.write("let row = row_at(rows, done + thread); backpropagate(thread, row.index, row.factor, corner);");
        self.write("workgroupBarrier();");
        self.write(format!("for (var first = 0u; first < THREADS / SLICES; first += {UNROLLED_ROWS}u) {{"));
        for tile in tiles.clone() {
            for row in 0..UNROLLED_ROWS {
                self.write(format!("sum{tile} += outer_product(tile{tile}, first + {row}u);"));
            }
        }
        self.write("} workgroupBarrier(); }");
        tiles.for_each(|tile| self.write(format!("store_tile(tile{tile}, sum{tile});")));
        self.write("workgroupBarrier(); }");
    }

    fn rescale_units(&mut self) {
        self.write("fn rescale_units(thread: u32, key: vec2u) {");
        let can_rescale = matches!(self.network.activation, Activation::Relu | Activation::Linear);
        for pair in self.layout.layers.windows(2).filter(|_| can_rescale) {
            let [below, above] =
                [pair[0], pair[1]].map(|LayerLayout { layer, first_vector, input_vectors, .. }| {
                    format!("Layer({first_vector}u, {input_vectors}u, {}u)", layer.outputs)
                });
            let excess = pair[0].layer.incoming(0).count() as f32 - pair[1].layer.outputs as f32;
            self.write(format!("rescale_layer(thread, key, {below}, {above}, {excess:?});"));
        }
        self.write("}");
    }
}
