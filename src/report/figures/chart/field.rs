//! A map of values over a grid, in a few levels of colour.

use plotters::style::RGBColor;

use super::{Mark, Point, Shape};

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
    /// Along x and then up y. A cell that is NaN stays blank.
    pub values: Vec<f64>,
    pub ramp: Ramp,
    /// The values at the two ends of the ramp.
    pub range: [f64; 2],
}

impl Heatmap {
    /// From the lowest level to the highest. All are pale enough for dark marks to show on them.
    pub(super) fn colours(&self) -> impl Iterator<Item = RGBColor> {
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
    pub(super) fn cells(&self) -> impl Iterator<Item = (Point, f64)> {
        let (middle, across) = (|edges: &[f64], i: usize| 0.5 * (edges[i] + edges[i + 1]), self.edges[0].len() - 1);
        let cell = move |(i, &value): (usize, &f64)| {
            ((middle(&self.edges[0], i % across), middle(&self.edges[1], i / across)), value)
        };
        self.values.iter().enumerate().map(cell)
    }

    /// Boxes for each level. Neighbours in a row share one, which keeps the SVG small.
    pub(super) fn marks(&self) -> Vec<Mark> {
        let ([xs, ys], [low, high]) = (&self.edges, self.range);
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
