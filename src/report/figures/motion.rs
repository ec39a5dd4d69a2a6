//! What the theory assumes of SGD's motion: Fig. 1, the diffusion constant and the steady state.

use moonbayes_chart::{Axis, Figure, Marker, Panel, Series, Shape, Stroke, dots, zip};
use moonbayes_core::stats::interval::Z;
use moonbayes_core::stats::{Estimate, Interval, column};
use moonbayes_paper::analysis::diffusion::ClusterDiffusion;
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::cluster;
use moonbayes_paper::measure::steady_state::SteadyState;
use moonbayes_paper::tempering::Candidate;

use super::mass_comparison::cluster_axis;
use super::palette::{self, GUIDE, INK, Source};

pub fn fig1(clusters: &[ClusterDiffusion]) -> Figure {
    let lines = |values: fn(&ClusterDiffusion) -> &Vec<f64>| {
        let line = move |(c, one): (usize, &ClusterDiffusion)| {
            Shape::Line(zip(&one.growth.steps, values(one)), Stroke::Solid).named(palette::cluster(c), cluster::name(c))
        };
        clusters.iter().enumerate().map(line)
    };
    // The reference line is laid through the middle of the largest cluster's curve.
    let first = &clusters[0].growth;
    let steps = first.steps[first.steps.len() / 2];
    let through = first.displacement[first.steps.len() / 2];
    let brownian = [first.steps[0], first.steps[first.steps.len() - 1]].map(|t| (t, through * (t / steps).sqrt()));
    let panels = vec![
        Panel::new(Axis::log("SGD steps t"), Axis::log("mean displacement R"))
            .with(lines(|one| &one.growth.displacement))
            .with([Shape::Line(brownian.to_vec(), Stroke::Dashed).named(GUIDE, ("brownian", "Brownian slope ½"))]),
        Panel::new(Axis::log("SGD steps t"), Axis::linear("local slope α").reaching(0.0))
            .with(lines(|one| &one.growth.local_slope))
            .with([Shape::Horizontal(0.5, Stroke::Dashed).styled(GUIDE, "brownian")]),
    ];
    let caption = "Fig. 1. Distance from the starting weights, and its slope on log axes. The theory needs one slope throughout: \
                   a flat line in the lower panel, below ½ if the motion is subdiffusive.";
    Figure::new("fig1", caption, panels).stacked()
}

pub fn diffusion_constant(clusters: &[ClusterDiffusion], mass_comparison: &MassComparison) -> Figure {
    let sgd = Source::Sgd(Candidate::Sgd);
    let series = |name: (&str, &str), colour, value: &dyn Fn(usize) -> Estimate| Series {
        name: name.into(),
        colour,
        values: (0..clusters.len()).map(value).collect(),
    };
    let constants = [
        series(("gradient_noise", "from the gradient noise"), INK, &|c| clusters[c].d),
        series(("replicas", "from restarted replicas"), palette::ordered(1, 3), &|c| clusters[c].replica_d),
    ];
    let masses = [
        series(("gradient_noise", "from the gradient noise"), INK, &|c| {
            Estimate::without_interval(clusters[c].predicted_log_mass)
        }),
        series(("sgd", &sgd.label()), sgd.colour(), &|c| Estimate::without_interval(mass_comparison.log_masses.sgd[c])),
    ];
    let panels = vec![
        Panel::new(cluster_axis(clusters.len()), Axis::log("diffusion constant D")).with(dots(&constants)),
        Panel::new(cluster_axis(clusters.len()), Axis::linear("log mass")).with(dots(&masses)),
    ];
    let caption = "Left: D measured in two ways, with no fitted scale. Right: the log masses −L/D that it predicts, beside SGD's own. \
                   If the lemma held between clusters, the points on the right would coincide.";
    Figure::new("diffusion_constant", caption, panels)
}

pub fn steady_state(steady: &SteadyState, seeds: usize) -> Figure {
    let epochs: Vec<f64> = steady.epochs.iter().map(|&epoch| epoch as f64).collect();
    let curve = |shares: &[f64], colour, label: String| {
        let intervals: Vec<_> = shares.iter().map(|&share| Interval::wilson(share, seeds as f64, Z)).collect();
        [
            Shape::Band(zip(&epochs, &intervals)).styled(colour, &label),
            Shape::Line(zip(&epochs, shares), Stroke::Solid).named(colour, &label),
            Shape::Points(zip(&epochs, shares), Marker::Speck).styled(colour, label),
        ]
    };
    let masses = (0..steady.masses[0].len())
        .flat_map(|c| curve(&column(&steady.masses, c), palette::cluster(c), cluster::name(c)));
    let panels = vec![
        Panel::new(Axis::log("epochs"), Axis::share("mass")).with(masses),
        Panel::new(Axis::log("epochs"), Axis::linear("share that changed cluster").reaching(0.0)).with(curve(
            &steady.changed,
            INK,
            String::new(),
        )),
    ];
    let caption = "Each cluster's share of the seeds during training, and the share that changed cluster since the snapshot before. \
                   In a steady state the lines on the left end flat.";
    Figure::new("steady_state", caption, panels)
}
