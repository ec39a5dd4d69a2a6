//! Maps of the two ensembles' predictions.

use super::chart::{Axis, Figure, Heatmap, Marker, Panel, Ramp, Shape};
use super::palette::INK;
use crate::questions::predictive::Maps;

pub fn maps(maps: &Maps, classes: &[(String, usize)]) -> Figure {
    let panel = |title: String, values: Vec<f64>, ramp, range| {
        let field = Heatmap { edges: maps.edges.clone(), values, ramp, range };
        Panel::map(Axis::feature(&maps.axes[0], 0), Axis::feature(&maps.axes[1], 1), field)
            .titled(title)
            .with([Shape::Points(maps.data.clone(), Marker::Speck).named(INK, "training points")])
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
