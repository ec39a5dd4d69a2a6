//! The two ensembles' predictions: maps of classes, and a regression's fit.

use moonbayes_chart::{Axis, Figure, Heatmap, Marker, Panel, RGBColor, Ramp, Shape, Stroke};
use moonbayes_core::stats::{Interval, extent, mean_of};
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::analysis::predictive::fit::{Predicted, RegressionFit};
use moonbayes_paper::analysis::predictive::maps::Maps;

use super::palette::{self, GUIDE, INK, Source};

pub fn maps(maps: &Maps, classes: &[(String, usize)], shows_points: bool) -> Figure {
    let shown_data = if shows_points { &maps.data[..] } else { &[] };
    let panel = |title: String, values: Vec<f64>, ramp, range| {
        let field = Heatmap { edges: maps.edges.clone(), values, ramp, range, is_smooth: true };
        Panel::map(Axis::feature(&maps.axes[0], 0), Axis::feature(&maps.axes[1], 1), field).titled(title).with(
            shown_data.iter().zip(classes).enumerate().map(|(class, (points, (name, _)))| {
                let colour = if classes.len() == 2 { INK } else { palette::class(class, classes.len()) };
                Shape::Points(points.clone(), [Marker::Speck, Marker::Cross][class % 2])
                    .named(colour, (format!("class_{class}"), format!("class {name}")))
            }),
        )
    };
    let row = |what: &str, [sgd, smc]: &[Vec<f64>; 2], ramp, top: f64| {
        let gaps: Vec<f64> = sgd.iter().zip(smc).map(|(sgd, smc)| sgd - smc).collect();
        let widest = (gaps.iter().fold(0.05, |widest, gap| gap.abs().max(widest)) * 20.0).ceil() / 20.0;
        [
            panel(format!("{what}: SGD"), sgd.clone(), ramp, [0.0, top]),
            panel(format!("{what}: posterior"), smc.clone(), ramp, [0.0, top]),
            panel(format!("{what}: SGD less posterior"), gaps, Ramp::Diverging, [-widest, widest]),
        ]
    };
    let panels =
        row("mean", &maps.mean, Ramp::Rising, 1.0).into_iter().chain(row("spread", &maps.spread, Ramp::Rising, 0.5));
    let caption = format!(
        "Above: the mean probability of {}. Below: its standard deviation between networks. The maps reach well past the data, \
         where a posterior is unsure and an ensemble need not be.",
        if let [_, (second, _)] = classes {
            format!("the class {second}")
        } else {
            "the class that the posterior favours".to_owned()
        }
    );
    Figure::new("predictions", caption, panels.collect())
}

/// The minimum number of rows that are averaged into one mark, where individual rows must not be shown.
const GROUP: usize = 5;

/// The means of points that are neighbours in their predictions.
fn grouped(mut points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    points.sort_by(|a, b| a.1.total_cmp(&b.1));
    let groups = points.len() / GROUP;
    let members = |group: usize| &points[group * points.len() / groups..(group + 1) * points.len() / groups];
    (0..groups)
        .map(|group| (mean_of(members(group), |point| point.0), mean_of(members(group), |point| point.1)))
        .collect()
}

/// Plots the `fits`, of which there must be at least one.
pub fn fits(fits: &[RegressionFit], shows_points: bool) -> Figure {
    let sources = [(Source::Posterior(PosteriorKind::Smc).colour(), "posterior"), (INK, "SGD")];
    let panel = |fit: &RegressionFit, side: &[Predicted], (colour, name): (RGBColor, &str)| {
        let means: Vec<(f64, f64)> = side.iter().map(|one| (one.at, one.mean)).collect();
        let spans = |span: fn(&Predicted) -> Interval| side.iter().map(|one| (one.at, span(one))).collect::<Vec<_>>();
        // The sides share a frame.
        let (low, high) =
            extent(fit.sides.iter().flatten().flat_map(|one| [one.points.0, one.points.1])).unwrap_or_default();
        let y = |label: String| Axis::linear(label).reaching(low).reaching(high);
        let Some((feature, data)) = &fit.feature else {
            let means = if shows_points { means } else { grouped(means) };
            let (least, most) = extent(means.iter().map(|point| point.0)).unwrap_or_default();
            return Panel::new(Axis::linear(format!("observed {}", fit.target)), y("predicted".to_owned()))
                .titled(name)
                .with([
                    Shape::Line(vec![(least, least), (most, most)], Stroke::Dashed).named(GUIDE, ("exact", "no error")),
                    Shape::Points(means, Marker::Speck).named(colour, (name.to_lowercase(), name)),
                ]);
        };
        let edge = |end: fn(Interval) -> f64| {
            Shape::Line(side.iter().map(|one| (one.at, end(one.points))).collect(), Stroke::Dashed)
        };
        Panel::new(Axis::linear(feature), y(fit.target.clone()))
            .titled(name)
            .with(shows_points.then(|| {
                Shape::Points(data.clone(), Marker::Speck).named(GUIDE, ("training_points", "training points"))
            }))
            .with([
                Shape::Band(spans(|one| one.networks)).styled(colour, (name.to_lowercase(), name)),
                Shape::Line(means, Stroke::Solid).named(colour, (name.to_lowercase(), name)),
                edge(|span| span.0).named(INK, ("new_points", "90% of new points")),
                edge(|span| span.1).styled(INK, ("new_points", "90% of new points")),
            ])
    };
    let panels =
        fits.iter().flat_map(|fit| fit.sides.iter().zip(sources).map(|(side, source)| panel(fit, side, source)));
    let caption = match fits[0].feature {
        Some(_) => {
            "Each ensemble's mean, with a band for 90% of its networks. The dashed lines add the noise, and should contain 90% of new points."
        }
        None if shows_points => {
            "Each ensemble's mean prediction against the observed target, at some of the scored points."
        }
        None => {
            "Each ensemble's mean prediction against the observed target. A mark is the mean of five or more scored points with similar predictions."
        }
    };
    let mut figure =
        Figure::new("predictions", format!("{caption} The units are those that the network sees."), panels.collect());
    figure.columns = fits[0].sides.len();
    figure
}
