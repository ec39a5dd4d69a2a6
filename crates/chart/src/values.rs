//! A figure's data as a table: a row for each thing that is drawn.

use crate::{Axis, Figure, Marker, Name, Panel, Shape, Stroke};

impl Figure {
    /// The header and the rows, with each cell formatted by `write_number` or `write_text`. On an axis of categories, a
    /// coordinate is written as its category's name.
    pub fn rows(&self, write_number: fn(f64) -> String, write_text: fn(&str) -> String) -> Vec<Vec<String>> {
        let header =
            ["panel", "series", "mark", "x", "y", "y_low", "y_high", "value", "label"].map(str::to_owned).to_vec();
        [header].into_iter().chain(self.panels.iter().flat_map(|panel| panel.rows(write_number, write_text))).collect()
    }
}

impl Panel {
    fn rows(&self, write_number: fn(f64) -> String, write_text: fn(&str) -> String) -> Vec<Vec<String>> {
        const NONE: f64 = f64::NAN;
        let name = write_text(&if self.title.key.is_empty() {
            format!("{} by {}", self.y.label, self.x.label)
        } else {
            self.title.key.clone()
        });
        let mut rows = Vec::new();
        // Dense marks are meant only to be looked at, so their numbers are rounded to a few digits.
        let mut add = |series: &Name, mark: &str, dense: bool, [x, y, rest @ ..]: [f64; 5]| {
            let number = |value: f64| write_number(if dense { rounded(value) } else { value });
            let place = |axis: &Axis, value| axis.category(value).map_or_else(|| number(value), write_text);
            let start = [name.clone(), write_text(&series.key), mark.to_owned(), place(&self.x, x), place(&self.y, y)];
            rows.push(start.into_iter().chain(rest.map(number)).chain([write_text(&series.text)]).collect());
        };
        for ((x, y), value) in self.heatmap.iter().flat_map(|heatmap| heatmap.cells()) {
            add(&Name::default(), "cell", true, [x, y, NONE, NONE, value]);
        }
        for (index, mark) in self.marks.iter().enumerate().filter(|(_, mark)| mark.in_csv) {
            let mut at = |kind: &str, dense, x, y, low, high| add(&mark.name, kind, dense, [x, y, low, high, NONE]);
            match &mark.shape {
                Shape::Line(points, stroke) => {
                    points
                        .iter()
                        .for_each(|&(x, y)| at(&format!("line {index}"), *stroke == Stroke::Thin, x, y, NONE, NONE));
                }
                Shape::Points(points, marker) => {
                    points.iter().for_each(|&(x, y)| {
                        at("point", matches!(marker, Marker::Speck | Marker::Cross), x, y, NONE, NONE)
                    });
                }
                Shape::Vertical(x, _) => at("rule", false, *x, NONE, NONE, NONE),
                Shape::Horizontal(y, _) => at("rule", false, NONE, *y, NONE, NONE),
                Shape::Band(spans) | Shape::Errors(spans) => {
                    spans.iter().for_each(|&(x, span)| at("interval", false, x, NONE, span.0, span.1))
                }
                Shape::Boxes(boxes) => boxes
                    .iter()
                    .for_each(|&[(left, _), (right, top)]| at("bar", false, 0.5 * (left + right), top, NONE, NONE)),
                Shape::Note(..) | Shape::Polygon(_) => (),
            }
        }
        rows
    }
}

fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}
