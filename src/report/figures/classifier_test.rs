//! The classifier two-sample test, and the features in which the solutions differ from the draws.

use moonbayes_chart::{Axis, Figure, Marker, Panel, Shape, Stroke, curve, outline};
use moonbayes_core::stats::Histogram;
use moonbayes_core::two_sample::THRESHOLD;
use moonbayes_core::two_sample::spaces::FeatureSpace;
use moonbayes_paper::analysis::classifier_test::ClassifierTest;
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;

use super::palette::{self, GUIDE, INK, Source};
use crate::text::{name_of, number, size};

const TEMPERED: Source = Source::Posterior(PosteriorKind::SmcTempered);

pub fn bound(classifier_test: &ClassifierTest, posterior: f64) -> Figure {
    // The prior has no place on a logarithmic axis, and is in the table.
    let by_rung: Vec<_> = classifier_test.by_rung.iter().filter(|test| test.nbeta > 0.0).collect();
    let space_curve = |(i, space): (usize, FeatureSpace)| {
        let bounds = by_rung.iter().map(|test| (test.nbeta, test.two_sample.bounds[i].total_variation()));
        curve(bounds, palette::aspect(space), (name_of(space), format!("in {}", name_of(space))))
    };
    let floor =
        by_rung.iter().map(|test| (test.nbeta, test.floor)).filter(|point| !point.1.is_nan()).collect::<Vec<_>>();
    let matched = classifier_test.matched.filter(|matched| matched.nbeta.value > 0.0).map(|matched| {
        Shape::Vertical(matched.nbeta.value, Stroke::Solid).named(
            TEMPERED.colour(),
            ("matched_nbeta", format!("tempered posterior: nβ = {}", number(matched.nbeta.value))),
        )
    });
    let panel =
        Panel::new(Axis::log("sample size nβ of the tempered posterior"), Axis::share("total variation, at least"))
            .with(matched)
            .with([Shape::Vertical(posterior, Stroke::Thin)
                .named(INK, ("posterior_nbeta", format!("the posterior: nβ = {}", size(posterior))))])
            .with(FeatureSpace::BOTH.into_iter().enumerate().flat_map(space_curve))
            .with(
                (!floor.is_empty())
                    .then(|| Shape::Points(floor, Marker::Speck).named(GUIDE, ("floor", "sampling floor"))),
            )
            .with([Shape::Horizontal(THRESHOLD, Stroke::Dashed).named(GUIDE, ("threshold", "threshold"))]);
    let caption = "How well a classifier tells SGD's solutions from each tempered posterior, with 95% bands: 0 is chance, and 1 is no overlap. \
                   If SGD sampled one of them, both curves would dip there to the sampling floor.";
    Figure::new("two_sample", caption, vec![panel])
}

fn samples(x: Axis, histogram: &Histogram, place: fn(f64) -> f64, classifier_test: &ClassifierTest) -> Panel {
    let edges: Vec<f64> = histogram.edges.iter().copied().map(place).collect();
    let matched = format!(
        "tempered posterior: nβ = {}",
        number(classifier_test.matched.map_or(f64::NAN, |matched| matched.nbeta.value))
    );
    let smc = Source::Posterior(PosteriorKind::Smc);
    let sources = [
        (INK, ("sgd", "the solutions").into()),
        (smc.colour(), smc.name()),
        (TEMPERED.colour(), ("smc_tempered", matched).into()),
    ];
    let marks = histogram.counts.iter().zip(sources).flat_map(|(counts, (colour, label))| {
        let total: f64 = counts.iter().sum();
        outline(&edges, &counts.iter().map(|count| count / total).collect::<Vec<_>>(), colour, Stroke::Solid, label)
    });
    Panel::new(x, Axis::linear("share of networks").reaching(0.0)).with(marks)
}

pub fn losses(histogram: &Histogram, classifier_test: &ClassifierTest) -> Figure {
    let panel = samples(Axis::log("training loss"), histogram, |log| libm::pow(10.0, log), classifier_test);
    let caption = "The distribution of loss. Some nβ always matches the median; SGD is a tempered posterior only if the whole shape matches too.";
    Figure::new("losses", caption, vec![panel])
}

pub fn differences(features: &[(String, &Histogram)], classifier_test: &ClassifierTest) -> Figure {
    let panels =
        features.iter().map(|(name, histogram)| samples(Axis::linear(name), histogram, |value| value, classifier_test));
    Figure::new(
        "differences",
        "Beside the loss, the features that best separate the solutions from the draws.",
        panels.collect(),
    )
}
