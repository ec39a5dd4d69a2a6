//! A figure as plain data: panels of marks on two axes, over one legend. plotters draws it as SVG, PNG or PDF.
//!
//! This is a part of the application `moonbayes`. It is a crate so that it can be optimized without the rest, and may
//! change in any release.

mod axis;
mod draw;
mod heatmap;
mod label;
mod output;
mod pdf;
mod values;

pub use axis::Axis;
pub use heatmap::{Heatmap, Ramp};
use moonbayes_core::stats::{Estimate, Interval};
pub use output::Format;
pub use plotters::style::RGBColor;

pub const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);

pub type Point = (f64, f64);

pub struct Figure {
    /// The files' name, without `.png` or `.svg`.
    pub name: String,
    /// Explains how to read the figure.
    pub caption: String,
    panels: Vec<Panel>,
    /// The number of panels side by side.
    pub columns: usize,
    /// The size of all the panels together, in points, if it is not the default.
    size: Option<Point>,
}

impl Figure {
    pub fn new(name: &str, caption: impl Into<String>, panels: Vec<Panel>) -> Self {
        let columns = if panels.len() == 4 { 2 } else { panels.len().min(3) };
        Self { name: name.to_owned(), caption: caption.into(), panels, columns, size: None }
    }

    pub fn with_size(self, size: Point) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Shrinks the figure, so that its text is larger beside its panel.
    pub fn for_a_column(self) -> Self {
        self.with_size((460.0, 300.0))
    }

    /// Gives all the panels the same ranges, so that they can be compared by eye.
    pub fn with_shared_axes(mut self) -> Self {
        let all: Vec<Point> = self.panels.iter().flat_map(Panel::extent_points).collect();
        let [xs, ys] = [all.iter().map(|point| point.0).collect::<Vec<_>>(), all.iter().map(|point| point.1).collect()];
        let widened = |axis: Axis, values: &[f64]| values.iter().copied().fold(axis, Axis::reaching);
        let shared = |panel: Panel| Panel { x: widened(panel.x, &xs), y: widened(panel.y, &ys), ..panel };
        self.panels = self.panels.into_iter().map(shared).collect();
        self
    }

    /// Arranges the panels in one column.
    pub fn stacked(self) -> Self {
        Self { columns: 1, ..self }
    }
}

/// What a series or a panel is called. The key is for the figure's CSV, and never has a result in it. The text is for people.
#[derive(Clone, Default)]
pub struct Name {
    pub key: String,
    pub text: String,
}

impl<K: Into<String>, T: Into<String>> From<(K, T)> for Name {
    fn from((key, text): (K, T)) -> Self {
        Self { key: key.into(), text: text.into() }
    }
}

/// A name that is its own key, as a cluster's or a method's is.
impl From<String> for Name {
    fn from(text: String) -> Self {
        Self { key: text.clone(), text }
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Name {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

pub struct Panel {
    title: Name,
    x: Axis,
    y: Axis,
    /// Drawn under the marks, with its colour bar beside it.
    heatmap: Option<Heatmap>,
    marks: Vec<Mark>,
}

impl Panel {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { title: Name::default(), x, y, heatmap: None, marks: Vec::new() }
    }

    pub fn map(x: Axis, y: Axis, heatmap: Heatmap) -> Self {
        let [x, y] = [(x, &heatmap.edges[0]), (y, &heatmap.edges[1])]
            .map(|(axis, edges)| axis.with_exact_limits(edges[0], edges[edges.len() - 1]));
        Self { heatmap: Some(heatmap), ..Self::new(x, y) }
    }

    pub fn titled(self, title: impl Into<Name>) -> Self {
        Self { title: title.into(), ..self }
    }

    pub fn with(mut self, marks: impl IntoIterator<Item = Mark>) -> Self {
        self.marks.extend(marks);
        self
    }

    fn extent_points(&self) -> Vec<Point> {
        self.marks.iter().flat_map(|mark| mark.shape.extent_points()).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stroke {
    Solid,
    Thin,
    Dashed,
    Dotted,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Marker {
    Dot,
    Speck,
    Ring,
    Cross,
}

#[derive(Clone)]
pub enum Shape {
    /// Broken wherever a point is undefined.
    Line(Vec<Point>, Stroke),
    Vertical(f64, Stroke),
    Horizontal(f64, Stroke),
    Points(Vec<Point>, Marker),
    Band(Vec<(f64, Interval)>),
    Errors(Vec<(f64, Interval)>),
    /// Rectangles, each given by two opposite corners.
    Boxes(Vec<[Point; 2]>),
    Polygon(Vec<Point>),
    /// A few characters at a point.
    Note(Point, String),
}

#[derive(Clone)]
pub struct Mark {
    shape: Shape,
    colour: RGBColor,
    /// The series that the mark belongs to.
    name: Name,
    in_legend: bool,
    /// Whether the figure's CSV lists the mark. A histogram's fill is left out, since it would only repeat the outline.
    in_csv: bool,
}

impl Shape {
    pub fn paint(self, colour: RGBColor) -> Mark {
        self.named(colour, "")
    }

    pub fn named(self, colour: RGBColor, name: impl Into<Name>) -> Mark {
        let name = name.into();
        Mark { shape: self, colour, in_legend: !name.text.is_empty(), in_csv: true, name }
    }

    /// Part of a series that another mark shows in the legend.
    pub fn styled(self, colour: RGBColor, name: impl Into<Name>) -> Mark {
        Mark { in_legend: false, ..self.named(colour, name) }
    }

    /// The points that the axes must include. A coordinate that does not constrain its axis is NaN.
    fn extent_points(&self) -> Vec<Point> {
        match self {
            Self::Line(points, _) | Self::Points(points, _) | Self::Polygon(points) => points.clone(),
            Self::Note(point, _) => vec![*point],
            Self::Vertical(x, _) => vec![(*x, f64::NAN)],
            Self::Horizontal(y, _) => vec![(f64::NAN, *y)],
            Self::Band(spans) | Self::Errors(spans) => {
                spans.iter().flat_map(|&(x, span)| [(x, span.0), (x, span.1)]).collect()
            }
            Self::Boxes(boxes) => boxes.as_flattened().to_vec(),
        }
    }
}

pub fn zip<T: Copy>(x: &[f64], y: &[T]) -> Vec<(f64, T)> {
    x.iter().copied().zip(y.iter().copied()).collect()
}

/// A line through estimates, over the band of their intervals.
pub fn curve(points: impl IntoIterator<Item = (f64, Estimate)>, colour: RGBColor, name: impl Into<Name>) -> [Mark; 2] {
    let name = name.into();
    let (line, band) = points.into_iter().map(|(x, y)| ((x, y.value), (x, y.interval))).unzip();
    [Shape::Band(band).styled(colour, name.clone()), Shape::Line(line, Stroke::Solid).named(colour, name)]
}

impl Mark {
    /// Changes the stroke of a line. Any other mark is unchanged.
    pub fn stroked(self, stroke: Stroke) -> Self {
        if let Shape::Line(points, _) = self.shape { Self { shape: Shape::Line(points, stroke), ..self } } else { self }
    }
}

/// A histogram as a line over a pale fill, so that several can overlap and each keep its shape.
pub fn outline(edges: &[f64], heights: &[f64], colour: RGBColor, stroke: Stroke, name: impl Into<Name>) -> [Mark; 2] {
    let top = edges.windows(2).zip(heights).flat_map(|(bin, &height)| [(bin[0], height), (bin[1], height)]);
    let line: Vec<Point> = [(edges[0], 0.0)].into_iter().chain(top).chain([(edges[heights.len()], 0.0)]).collect();
    let fill = line.iter().map(|&(x, y)| (x, Interval(0.0, y))).collect();
    [Mark { in_csv: false, ..Shape::Band(fill).paint(colour) }, Shape::Line(line, stroke).named(colour, name)]
}

/// One series among several that stand side by side on an axis of categories.
pub struct Series {
    pub name: Name,
    pub colour: RGBColor,
    pub values: Vec<Estimate>,
}

impl Series {
    /// The x coordinate in each category of the `index`-th of `count` series.
    fn places(&self, index: usize, count: usize) -> Vec<f64> {
        let width = Self::width(count);
        (0..self.values.len()).map(|category| category as f64 - 0.4 + width * (index as f64 + 0.5)).collect()
    }

    /// The width of one of `count` series.
    fn width(count: usize) -> f64 {
        0.8 / count as f64
    }

    fn point_estimates(&self) -> Vec<f64> {
        self.values.iter().map(|estimate| estimate.value).collect()
    }

    fn intervals(&self) -> Vec<Interval> {
        self.values.iter().map(|estimate| estimate.interval).collect()
    }
}

/// Grouped bars with their intervals.
pub fn bars(all: &[Series]) -> Vec<Mark> {
    let marks = |(index, series): (usize, &Series)| {
        let places = series.places(index, all.len());
        let width = Series::width(all.len());
        let values = series.point_estimates();
        let intervals = series.intervals();
        let boxes =
            zip(&places, &values).into_iter().map(|(x, y)| [(x - 0.45 * width, 0.0), (x + 0.45 * width, y)]).collect();
        [
            Shape::Boxes(boxes).named(series.colour, series.name.clone()),
            Shape::Errors(zip(&places, &intervals)).styled(INK, series.name.clone()),
        ]
    };
    all.iter().enumerate().flat_map(marks).collect()
}

/// Grouped points with their intervals.
pub fn dots(all: &[Series]) -> Vec<Mark> {
    let marks = |(index, series): (usize, &Series)| {
        let places = series.places(index + 1, all.len() + 2);
        let values = series.point_estimates();
        let intervals = series.intervals();
        [
            Shape::Errors(zip(&places, &intervals)).styled(series.colour, series.name.clone()),
            Shape::Points(zip(&places, &values), Marker::Dot).named(series.colour, series.name.clone()),
        ]
    };
    all.iter().enumerate().flat_map(marks).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_numbers_and_markup_are_drawn_without_harm() {
        let colour = RGBColor(0, 0, 0);
        for values in [
            vec![],
            vec![0.0],
            vec![1.0, 1.0],
            vec![f64::NAN, f64::INFINITY],
            vec![-1e308, 1e-320, 1e308],
            vec![1.0, 1.0 + 1e-15],
        ] {
            let spans: Vec<_> = values.iter().map(|&value| (value, Interval(0.0, value))).collect();
            let marks = [
                Shape::Line(zip(&values, &values), Stroke::Dashed).named(colour, "<script>\u{1}\u{ffff}"),
                Shape::Band(spans).paint(colour),
            ];
            let figure = Figure::new("test", "", vec![Panel::new(Axis::log("a & b"), Axis::linear("y")).with(marks)]);
            let svg = figure.svg().unwrap();
            assert!(
                svg.contains("&lt;script&gt;")
                    && svg.contains("a &amp; b")
                    && !svg.contains(['\u{1}', '\u{ffff}'])
                    && !svg.contains("<script")
            );
            assert!(figure.png(&svg, None).unwrap().starts_with(b"\x89PNG"));
            assert!(figure.for_print(3.25, Format::Pdf).unwrap().starts_with(b"%PDF"));
        }
    }
}
