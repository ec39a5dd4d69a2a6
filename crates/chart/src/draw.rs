//! Draws a figure with plotters. Sizes are in points, which `Renderer` turns into pixels.

use moonbayes_core::error::{Error, Result};
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::label::{FONT_SIZE, font, is_wide, truncate_to_width, width_of};
use crate::{Axis, Figure, Heatmap, INK, Mark, Marker, Panel, Point, Shape, Stroke};

const LEGEND_ROW: f64 = 22.0;
const LEGEND_MARGIN: f64 = 12.0;
const LEGEND_KEY_WIDTH: f64 = 26.0;
/// The width reserved beside a heatmap for its colour bar.
const COLOUR_BAR_WIDTH: f64 = 62.0;

type Drawn<B> = Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;
type Pixel = (i32, i32);

impl Figure {
    pub(crate) fn failed(&self, error: impl std::fmt::Display) -> Error {
        Error::Failed(format!("cannot draw {}: {error}", self.name))
    }

    fn grid(&self) -> (usize, usize) {
        (self.panels.len().div_ceil(self.columns), self.columns)
    }

    /// The size of all the panels together.
    fn plot_size(&self) -> Point {
        let (rows, columns) = self.grid();
        let height = if rows == 1 { [400.0, 360.0, 330.0][columns - 1] } else { 290.0 * rows as f64 };
        self.size.unwrap_or(([680.0, 880.0, 1020.0][columns - 1], height))
    }

    pub(crate) fn size(&self) -> Point {
        let (width, height) = self.plot_size();
        (width, height + self.legend().last().map_or(0.0, |(_, (_, y))| (y + LEGEND_ROW).round()))
    }

    fn max_label_width(&self) -> f64 {
        self.plot_size().0 - LEGEND_MARGIN - LEGEND_KEY_WIDTH - 6.0
    }

    /// Each legend entry and its position. The legend is below the panels, so that it covers no data.
    fn legend(&self) -> Vec<(&Mark, Point)> {
        let mut entries = Vec::<(&Mark, Point)>::new();
        let mut x = LEGEND_MARGIN;
        let mut y = LEGEND_ROW / 2.0;
        for mark in self.panels.iter().flat_map(|panel| &panel.marks) {
            if !mark.in_legend || entries.iter().any(|(known, _)| known.name.text == mark.name.text) {
                continue;
            }
            let width = LEGEND_KEY_WIDTH + 6.0 + width_of(&truncate_to_width(&mark.name.text, self.max_label_width()));
            if x + width > self.plot_size().0 && x > LEGEND_MARGIN {
                x = LEGEND_MARGIN;
                y += LEGEND_ROW;
            }
            entries.push((mark, (x, y)));
            x += width + 16.0;
        }
        entries
    }

    pub(crate) fn draw<B: DrawingBackend>(&self, root: &DrawingArea<B, Shift>, renderer: Renderer) -> Result<()> {
        let draw = || -> Drawn<B> {
            root.fill(&WHITE)?;
            let (plots, legend) = root.split_vertically(renderer.px(self.plot_size().1));
            for (area, panel) in plots.split_evenly(self.grid()).iter().zip(&self.panels) {
                renderer.panel(root, area, panel)?;
            }
            for (mark, place) in self.legend() {
                renderer.legend_entry(&legend, mark, place, self.max_label_width())?;
            }
            root.present()
        };
        draw().map_err(|error| self.failed(error))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Renderer {
    /// Pixels per point.
    pub scale: f64,
    /// Whether the output can use only the embedded font. An SVG's viewer finds others.
    pub has_one_font: bool,
}

impl Renderer {
    fn px(self, points: f64) -> i32 {
        (points * self.scale).round() as i32
    }

    pub fn size(self, (width, height): Point) -> (u32, u32) {
        (self.px(width) as u32, self.px(height) as u32)
    }

    fn text(self) -> TextStyle<'static> {
        font(FONT_SIZE * self.scale).color(&INK)
    }

    /// The text, shortened to fit in `max_width` points.
    fn label(self, text: &str, max_width: f64) -> String {
        truncate_to_width(
            &text
                .chars()
                .map(|letter| if self.has_one_font && is_wide(letter) { '?' } else { letter })
                .collect::<String>(),
            max_width,
        )
    }

    fn axis_label(self, axis: &Axis, max_width: f64) -> String {
        let font_lacks_label = self.has_one_font && axis.label.contains(is_wide);
        match axis.fallback_label {
            Some(fallback) if font_lacks_label => self.label(fallback, max_width),
            _ => self.label(&axis.label, max_width),
        }
    }

    fn line(self, colour: impl Color, width: f64) -> ShapeStyle {
        colour.stroke_width(self.px(width) as u32)
    }

    fn panel<B: DrawingBackend>(
        self,
        root: &DrawingArea<B, Shift>,
        area: &DrawingArea<B, Shift>,
        panel: &Panel,
    ) -> Drawn<B> {
        let extent_points = panel.extent_points();
        let mut x = panel.x.fit(extent_points.iter().map(|point| point.0));
        let mut y = panel.y.fit(extent_points.iter().map(|point| point.1));
        let [across, down] = <[u32; 2]>::from(area.dim_in_pixel()).map(|pixels| f64::from(pixels) / self.scale);
        // Only the names of categories can be long.
        let each = ((across - 50.0) / x.ticks.len() as f64).max(60.0);
        x.ticks.iter_mut().for_each(|tick| tick.1 = self.label(&tick.1, each));
        y.ticks.iter_mut().for_each(|tick| tick.1 = self.label(&tick.1, across / 4.0));
        let widest = y.ticks.iter().map(|tick| width_of(&tick.1)).fold(30.0, f64::max);
        let mut builder = ChartBuilder::on(area);
        builder
            .margin(self.px(10.0))
            .margin_right(self.px(if panel.heatmap.is_some() { COLOUR_BAR_WIDTH } else { 18.0 }))
            .x_label_area_size(self.px(44.0))
            .y_label_area_size(self.px(widest + 32.0));
        if !panel.title.text.is_empty() {
            builder.caption(self.label(&panel.title.text, across - 15.0), self.text());
        }
        let mut chart = builder.build_cartesian_2d(x.clone(), y.clone())?;
        let mut mesh = chart.configure_mesh();
        if !x.grid {
            mesh.disable_x_mesh();
        }
        mesh.bold_line_style(self.line(RGBColor(236, 236, 236), 0.5))
            .axis_style(self.line(INK, 0.75))
            .set_all_tick_mark_size(self.px(4.0))
            .label_style(self.text())
            .x_desc(self.axis_label(&panel.x, across - widest - 30.0))
            .y_desc(self.axis_label(&panel.y, down - 45.0))
            .draw()?;

        let corners = [(x.low, y.low), (x.high, y.high)].map(|corner| chart.backend_coord(&corner));
        let to_pixel = |(px, py): Point| {
            let place = (x.place(px), y.place(py));
            (!place.0.is_nan() && !place.1.is_nan()).then(|| chart.backend_coord(&place))
        };
        let mut marks = panel.heatmap.as_ref().map(Heatmap::marks).unwrap_or_default();
        marks.extend(panel.marks.iter().cloned());
        marks.iter().try_for_each(|mark| self.mark(root, mark, corners, &to_pixel))?;
        panel.heatmap.iter().try_for_each(|heatmap| self.colour_bar(root, heatmap, corners))
    }

    /// Draws a heatmap's colour bar to its right.
    fn colour_bar<B: DrawingBackend>(
        self,
        area: &DrawingArea<B, Shift>,
        heatmap: &Heatmap,
        [low, high]: [Pixel; 2],
    ) -> Drawn<B> {
        let colours = heatmap.colours().collect::<Vec<_>>();
        let left = high.0 + self.px(6.0);
        let height = |level: usize| low.1 + (high.1 - low.1) * level as i32 / colours.len() as i32;
        for (level, colour) in colours.iter().enumerate() {
            area.draw(&Rectangle::new(
                [(left, height(level + 1)), (left + self.px(9.0), height(level))],
                colour.filled(),
            ))?;
        }
        let [least, most] = heatmap.range;
        let style = self.text().pos(Pos::new(HPos::Left, VPos::Center));
        [(least, low.1), (0.5 * (least + most), (low.1 + high.1) / 2), (most, high.1)].into_iter().try_for_each(
            |(value, y)| {
                area.draw_text(
                    &((value * 100.0).round() / 100.0).to_string().replace('-', "−"),
                    &style,
                    (left + self.px(12.0), y),
                )
            },
        )
    }

    /// Draws a legend entry: a small sample of the mark, and its label.
    fn legend_entry<B: DrawingBackend>(
        self,
        area: &DrawingArea<B, Shift>,
        mark: &Mark,
        (x, y): Point,
        max_width: f64,
    ) -> Drawn<B> {
        let span = moonbayes_core::stats::Interval(y - 6.0, y + 6.0);
        let shape = match mark.shape {
            Shape::Line(_, stroke) | Shape::Vertical(_, stroke) | Shape::Horizontal(_, stroke) => {
                Shape::Line(vec![(x, y), (x + LEGEND_KEY_WIDTH, y)], stroke)
            }
            // A speck is too small to show its colour.
            Shape::Points(_, Marker::Speck) => Shape::Points(vec![(x + LEGEND_KEY_WIDTH / 2.0, y)], Marker::Dot),
            Shape::Points(_, marker) => Shape::Points(vec![(x + LEGEND_KEY_WIDTH / 2.0, y)], marker),
            Shape::Note(_, ref text) => Shape::Note((x + LEGEND_KEY_WIDTH / 2.0, y), text.clone()),
            Shape::Band(_) => Shape::Band(vec![(x, span), (x + LEGEND_KEY_WIDTH, span)]),
            Shape::Errors(_) => Shape::Errors(vec![(x + LEGEND_KEY_WIDTH / 2.0, span)]),
            Shape::Boxes(_) | Shape::Polygon(_) => {
                Shape::Boxes(vec![[(x + 4.0, span.0), (x + LEGEND_KEY_WIDTH - 4.0, span.1)]])
            }
        };
        self.mark(area, &shape.paint(mark.colour), [(0, 0); 2], &|(x, y)| Some((self.px(x), self.px(y))))?;
        area.draw_text(
            &self.label(&mark.name.text, max_width),
            &self.text().pos(Pos::new(HPos::Left, VPos::Center)),
            (self.px(x + LEGEND_KEY_WIDTH + 6.0), self.px(y)),
        )
    }

    fn mark<B: DrawingBackend>(
        self,
        area: &DrawingArea<B, Shift>,
        mark: &Mark,
        [low, high]: [Pixel; 2],
        to_pixel: &dyn Fn(Point) -> Option<Pixel>,
    ) -> Drawn<B> {
        let colour = mark.colour;
        let ends =
            |&(x, span): &(f64, moonbayes_core::stats::Interval)| to_pixel((x, span.0)).zip(to_pixel((x, span.1)));
        match &mark.shape {
            Shape::Line(points, stroke) => {
                let pixels: Vec<_> = points.iter().map(|&point| to_pixel(point)).collect();
                pixels
                    .split(Option::is_none)
                    .try_for_each(|run| self.path(area, run.iter().flatten().copied().collect(), colour, *stroke))
            }
            Shape::Vertical(x, stroke) => to_pixel((*x, 1.0))
                .map_or(Ok(()), |(x, _)| self.path(area, vec![(x, low.1), (x, high.1)], colour, *stroke)),
            Shape::Horizontal(y, stroke) => to_pixel((1.0, *y))
                .map_or(Ok(()), |(_, y)| self.path(area, vec![(low.0, y), (high.0, y)], colour, *stroke)),
            Shape::Points(points, marker) => {
                points.iter().filter_map(|&point| to_pixel(point)).try_for_each(|at| match marker {
                    Marker::Dot => area.draw(&Circle::new(at, self.px(4.0), colour.filled())),
                    Marker::Speck => area.draw(&Circle::new(at, self.px(2.0), colour.mix(0.7).filled())),
                    Marker::Ring => area.draw(&Circle::new(at, self.px(5.0), self.line(colour, 1.5))),
                    Marker::Cross => area.draw(&Cross::new(at, self.px(2.0), self.line(colour, 0.75))),
                })
            }
            Shape::Note(point, text) => to_pixel(*point).map_or(Ok(()), |(x, y)| {
                // The text has a pale background, so that it is legible over any colour.
                let across = self.px(3.0 + 3.5 * text.chars().count() as f64);
                let up = self.px(8.0);
                area.draw(&Rectangle::new([(x - across, y - up), (x + across, y + up)], WHITE.mix(0.7).filled()))?;
                area.draw_text(text, &self.text().pos(Pos::new(HPos::Center, VPos::Center)), (x, y))
            }),
            Shape::Band(spans) => {
                spans.iter().map(ends).collect::<Vec<_>>().split(Option::is_none).try_for_each(|run| {
                    let (lower, upper): (Vec<_>, Vec<_>) = run.iter().flatten().copied().unzip();
                    area.draw(&Polygon::new(
                        lower.into_iter().chain(upper.into_iter().rev()).collect::<Vec<_>>(),
                        colour.mix(0.2),
                    ))
                })
            }
            Shape::Errors(spans) => spans.iter().filter_map(ends).try_for_each(|(a, b)| {
                let cap = |(x, y): Pixel| vec![(x - self.px(3.0), y), (x + self.px(3.0), y)];
                [vec![a, b], cap(a), cap(b)]
                    .into_iter()
                    .try_for_each(|path| area.draw(&PathElement::new(path, self.line(colour, 1.0))))
            }),
            Shape::Polygon(outline) => {
                let mut pixels: Vec<_> = outline.iter().filter_map(|&point| to_pixel(point)).collect();
                pixels.dedup();
                area.draw(&Polygon::new(pixels, colour.filled()))
            }
            Shape::Boxes(boxes) => {
                let corners =
                    boxes.iter().filter_map(|&[a, b]| to_pixel(a).zip(to_pixel(b))).filter(|(a, b)| a.1 != b.1);
                corners.into_iter().try_for_each(|(a, b)| {
                    area.draw(&Rectangle::new([(a.0, a.1.min(b.1)), (b.0, a.1.max(b.1))], colour.filled()))
                })
            }
        }
    }

    fn path<B: DrawingBackend>(
        self,
        area: &DrawingArea<B, Shift>,
        mut pixels: Vec<Pixel>,
        colour: RGBColor,
        stroke: Stroke,
    ) -> Drawn<B> {
        // plotters draws line joins wrongly between points that almost coincide.
        let last = pixels.last().copied();
        pixels.dedup_by(|next, kept| {
            (next.0 - kept.0).abs() + (next.1 - kept.1).abs() < self.px(2.0) && Some(*next) != last
        });
        pixels.dedup();
        let dashes =
            |dash: f64| DashedPathElement::new(pixels.clone(), self.px(dash), self.px(4.0), self.line(colour, 1.5));
        match stroke {
            _ if pixels.len() < 2 => Ok(()),
            Stroke::Solid => area.draw(&PathElement::new(pixels, self.line(colour, 2.0))),
            Stroke::Thin => area.draw(&PathElement::new(pixels, self.line(colour.mix(0.65), 1.0))),
            Stroke::Dashed => area.draw(&dashes(8.0)),
            Stroke::Dotted => area.draw(&dashes(2.0)),
        }
    }
}
