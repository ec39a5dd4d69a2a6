//! Each method's distance from the posterior, and its spread.

use moonbayes_chart::{Axis, Figure, Marker, Panel, Shape, Stroke};
use moonbayes_core::stats::{Estimate, Interval};

use super::palette::{GUIDE, INK};
use crate::summary::scoreboard::{Kind, Row};

pub fn distances(rows: &[Row]) -> Figure {
    // The nearest is at the top.
    let rows: Vec<&Row> = rows.iter().rev().collect();
    let panel = |x: Axis, value: fn(&Row) -> Estimate| {
        let marks = rows.iter().enumerate().flat_map(|(place, row)| {
            let (Estimate { value, interval: Interval(low, high), .. }, y) = (value(row), place as f64);
            let (colour, marker) =
                if [Kind::Floor, Kind::Prior].contains(&row.kind) { (GUIDE, Marker::Ring) } else { (INK, Marker::Dot) };
            [Shape::Line(vec![(low, y), (high, y)], Stroke::Solid), Shape::Points(vec![(value, y)], marker)]
                .map(|shape| shape.of(colour, &row.name))
        });
        Panel::new(x, Axis::categories("", rows.iter().map(|row| row.name.clone()))).with(marks)
    };
    let panels = vec![
        panel(Axis::linear("distance from the posterior").reaching(0.0), |row| row.comparison.distance),
        panel(Axis::log("spread ratio").within(0.05, 1e3).reaching(0.5).reaching(2.0), |row| {
            row.comparison.spread_ratio
        })
        .with([Shape::Vertical(1.0, Stroke::Dashed).paint(GUIDE)]),
    ];
    let caption = "Each method's distance from the posterior and its spread, with 95% intervals. Left of the dashed line a method is overconfident; a ratio under 0.05 is drawn there.";
    Figure::new("scoreboard", caption, panels).of_size((880.0, 80.0 + 20.0 * rows.len() as f64))
}
