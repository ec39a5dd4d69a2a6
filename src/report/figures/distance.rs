//! The distance against the sample size and against training time.

use moonbayes_chart::{Axis, Figure, Panel, Shape, Stroke, curve};
use moonbayes_core::two_sample::spaces::FeatureSpace;
use moonbayes_paper::analysis::distance::Distances;

use super::palette::{self, GUIDE, INK};
use crate::text::size;

pub fn curves(distances: &Distances) -> Figure {
    let posterior = &distances.posterior;
    let colour = palette::aspect(FeatureSpace::Function);
    let panel = |x, y| {
        Panel::new(Axis::log(x), Axis::linear(y).reaching(0.0)).with([Shape::Horizontal(
            posterior.floor,
            Stroke::Dashed,
        )
        .named(GUIDE, ("floor", "sampling floor"))])
    };
    let by_nbeta = panel("sample size nβ", "distance from the tempered posterior")
        .with([Shape::Vertical(posterior.nbeta, Stroke::Thin)
            .named(INK, ("posterior_nbeta", format!("the posterior: nβ = {}", size(posterior.nbeta))))])
        .with(curve(distances.by_nbeta.iter().map(|at| (at.nbeta, at.distance)), colour, ("sgd", "the solutions")));
    let by_epoch = (!distances.by_epoch.is_empty()).then(|| {
        panel("epochs", "distance from the posterior")
            .with([Shape::Horizontal(posterior.prior, Stroke::Dotted).named(GUIDE, ("prior", "the prior"))])
            .with(curve(
                distances.by_epoch.iter().map(|at| (at.epoch as f64, at.distance)),
                colour,
                ("sgd", "the solutions"),
            ))
    });
    let caption = "The distance of the solutions from each tempered posterior and, if they were trained here, from the posterior as training went on. \
                   The bands are 95%, from 256 networks a side.";
    Figure::new("distance", caption, [by_nbeta].into_iter().chain(by_epoch).collect())
}
