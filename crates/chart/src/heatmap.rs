//! A heatmap: values on a grid, drawn in a few levels of colour.

use moonbayes_core::stats::contours;
use plotters::style::RGBColor;

use crate::{Mark, Point, Shape};

/// Odd, so that a diverging scale has a level for zero.
const LEVELS: usize = 11;

#[derive(Clone, Copy)]
pub enum Ramp {
    Rising,
    /// White in the middle.
    Diverging,
}

pub struct Heatmap {
    /// The cells' edges, in x and in y.
    pub edges: [Vec<f64>; 2],
    /// The values in row-major order, with x varying fastest. A cell that is NaN stays blank.
    pub values: Vec<f64>,
    pub ramp: Ramp,
    /// The values at the two ends of the ramp.
    pub range: [f64; 2],
    /// Whether the cells are samples of a continuous function. The grid must then be square.
    pub is_smooth: bool,
}

impl Heatmap {
    /// The colours, from the lowest level to the highest. All are pale enough for dark marks to show on them.
    pub(crate) fn colours(&self) -> impl Iterator<Item = RGBColor> {
        let stops: [[f64; 3]; 3] = match self.ramp {
            Ramp::Rising => [[255.0, 250.0, 220.0], [140.0, 205.0, 190.0], [60.0, 120.0, 190.0]],
            Ramp::Diverging => [[65.0, 135.0, 195.0], [248.0, 248.0, 248.0], [215.0, 95.0, 70.0]],
        };
        (0..LEVELS).map(move |level| {
            let along = 2.0 * level as f64 / (LEVELS - 1) as f64;
            let half = (along as usize).min(1);
            let [red, green, blue] = [0, 1, 2]
                .map(|i| (stops[half][i] + (along - half as f64) * (stops[half + 1][i] - stops[half][i])) as u8);
            RGBColor(red, green, blue)
        })
    }

    /// Each cell's middle and its value.
    pub(crate) fn cells(&self) -> impl Iterator<Item = (Point, f64)> {
        let middle = |edges: &[f64], i: usize| 0.5 * (edges[i] + edges[i + 1]);
        let across = self.edges[0].len() - 1;
        let cell = move |(i, &value): (usize, &f64)| {
            ((middle(&self.edges[0], i % across), middle(&self.edges[1], i / across)), value)
        };
        self.values.iter().enumerate().map(cell)
    }

    pub(crate) fn marks(&self) -> Vec<Mark> {
        if self.is_smooth && self.values.iter().all(|value| value.is_finite()) { self.regions() } else { self.boxes() }
    }

    /// A filled polygon for every contour, largest first, in the colour of the level just inside it.
    fn regions(&self) -> Vec<Mark> {
        let [low, high] = self.range;
        let cells = self.edges[0].len() - 1;
        let colours = self.colours().collect::<Vec<_>>();
        // The outer cells are repeated past the frame, and a rim below every level then closes each contour.
        let side = cells + 4;
        let place = |axis: usize, i: usize| {
            self.edges[axis][0] + (i as f64 - 1.5) * (self.edges[axis][1] - self.edges[axis][0])
        };
        let nodes: Vec<Point> = (0..side * side).map(|node| (place(0, node % side), place(1, node / side))).collect();
        let value = |node: usize| {
            let [column, row] = [node % side, node / side];
            let is_rim = [column, row].iter().any(|&i| i == 0 || i == side - 1);
            if is_rim {
                2.0 * low - high
            } else {
                self.values[(row.clamp(2, cells + 1) - 2) * cells + column.clamp(2, cells + 1) - 2]
            }
        };
        let mut regions =
            vec![([0, side - 1, side * side - 1, side * (side - 1)].map(|corner| nodes[corner]).to_vec(), 0)];
        for level in 1..LEVELS {
            let threshold = low + (high - low) * level as f64 / LEVELS as f64;
            let loops =
                contours(&nodes, &(0..nodes.len()).map(|node| (value(node) - threshold) as f32).collect::<Vec<_>>());
            let is_hole = |own: usize| {
                (0..loops.len()).filter(|&other| other != own && encloses(&loops[other], loops[own][0])).count() % 2
            };
            regions.extend((0..loops.len()).map(|own| (loops[own].clone(), level - is_hole(own))));
        }
        regions.sort_by(|a, b| area(&b.0).total_cmp(&area(&a.0)));
        regions.into_iter().map(|(outline, level)| Shape::Polygon(outline).paint(colours[level])).collect()
    }

    /// Rectangles for each level. Neighbouring cells of one level in a row are merged, which keeps the SVG small.
    fn boxes(&self) -> Vec<Mark> {
        let [xs, ys] = &self.edges;
        let [low, high] = self.range;
        let level = |value: &f64| {
            (!value.is_nan()).then(|| (((value - low) / (high - low) * LEVELS as f64) as usize).min(LEVELS - 1))
        };
        let mut boxes = vec![Vec::new(); LEVELS];
        for (row, values) in self.values.chunks(xs.len() - 1).enumerate() {
            let mut first = 0;
            for run in values.chunk_by(|a, b| level(a) == level(b)) {
                if let Some(level) = level(&run[0]) {
                    boxes[level].push([(xs[first], ys[row]), (xs[first + run.len()], ys[row + 1])]);
                }
                first += run.len();
            }
        }
        boxes.into_iter().zip(self.colours()).map(|(boxes, colour)| Shape::Boxes(boxes).paint(colour)).collect()
    }
}

fn sides(outline: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    outline.iter().copied().zip(outline.iter().copied().cycle().skip(1))
}

fn area(outline: &[Point]) -> f64 {
    let (x, y) = outline[0];
    0.5 * sides(outline).map(|(a, b)| (a.0 - x) * (b.1 - y) - (b.0 - x) * (a.1 - y)).sum::<f64>().abs()
}

/// Whether a ray to the right of the point crosses the outline an odd number of times.
fn encloses(outline: &[Point], (x, y): Point) -> bool {
    sides(outline).filter(|(a, b)| (a.1 > y) != (b.1 > y) && x < a.0 + (y - a.1) / (b.1 - a.1) * (b.0 - a.0)).count()
        % 2
        == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_region_over_a_cell_has_the_colour_of_its_value() {
        // Hills and hollows, so that some contours are holes in others.
        let values = (0..400)
            .map(|cell| (0.5 * f64::from(cell % 20)).sin() * (0.4 * f64::from(cell / 20)).cos() * 0.999 + 1e-4)
            .collect();
        let edges = [0.0, 5.0].map(|start| (0..=20).map(|edge| start + f64::from(edge)).collect());
        let heatmap = Heatmap { edges, values, ramp: Ramp::Rising, range: [-1.0, 1.0], is_smooth: true };
        let marks = heatmap.marks();
        let colours = heatmap.colours().collect::<Vec<_>>();
        for (at, value) in heatmap.cells() {
            let top =
                marks.iter().rfind(|mark| matches!(&mark.shape, Shape::Polygon(outline) if encloses(outline, at)));
            assert!(top.unwrap().colour == colours[((value + 1.0) / 2.0 * LEVELS as f64) as usize], "{at:?}");
        }
    }
}
