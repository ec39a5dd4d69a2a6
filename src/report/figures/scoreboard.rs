//! Each method's distance from the posterior, and its spread.

use moonbayes_chart::{Axis, Figure, Marker, Panel, Shape, Stroke};
use moonbayes_core::stats::{Estimate, Interval};

use super::palette::{GUIDE, INK};
use crate::summary::scoreboard::Kind;
use crate::text::number;

/// The prior is drawn only if it is at most this many times as far as the farthest method.
const FARTHEST: f64 = 1.5;

pub struct Placed {
    pub name: String,
    pub kind: Kind,
    pub distance: Estimate,
    pub spread_ratio: Estimate,
}

/// Plots the `rows`, which must be sorted nearest first. The nearest goes at the top.
pub fn distances(mut rows: Vec<Placed>) -> Figure {
    rows.retain(|row| row.kind != Kind::Posterior);
    rows.reverse();
    let methods = rows.iter().filter(|row| ![Kind::Floor, Kind::Prior].contains(&row.kind));
    let reach = methods.map(|row| FARTHEST * row.distance.value).reduce(f64::max).unwrap_or(f64::INFINITY);
    let far_prior = rows.iter().position(|row| row.kind == Kind::Prior && row.distance.value > reach);
    let far_prior = far_prior
        .map(|place| format!(" The prior is off the scale, at {}.", number(rows.remove(place).distance.value)));

    let panel = |x: Axis, value: fn(&Placed) -> Estimate| {
        let marks = rows.iter().enumerate().flat_map(|(place, row)| {
            let Estimate { value, interval: Interval(low, high), .. } = value(row);
            let y = place as f64;
            let (colour, marker) =
                if [Kind::Floor, Kind::Prior].contains(&row.kind) { (GUIDE, Marker::Ring) } else { (INK, Marker::Dot) };
            [Shape::Line(vec![(low.max(0.0), y), (high, y)], Stroke::Solid), Shape::Points(vec![(value, y)], marker)]
                .map(|shape| shape.styled(colour, &row.name))
        });
        Panel::new(x, Axis::categories("", rows.iter().map(|row| row.name.clone()))).with(marks)
    };
    let panels = vec![
        panel(Axis::linear("distance from the posterior").reaching(0.0), |row| row.distance),
        panel(Axis::log("spread ratio").within(0.05, 1e3).reaching(0.5).reaching(2.0), |row| row.spread_ratio)
            .with([Shape::Vertical(1.0, Stroke::Dashed).paint(GUIDE)]),
    ];
    let caption = format!(
        "Each method's distance from the posterior and its spread, with 95% intervals. `floor` is the sampling floor. Left of the dashed line a method is overconfident; a ratio under 0.05 is drawn there.{}",
        far_prior.unwrap_or_default()
    );
    Figure::new("scoreboard", caption, panels).with_size((880.0, 80.0 + 20.0 * rows.len() as f64))
}
