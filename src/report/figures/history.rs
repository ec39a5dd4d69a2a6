//! Seeds over their training, and the paper's Fig. 2.

use moonbayes_chart::{Axis, Figure, Mark, Marker, Panel, Point, Shape, Stroke};
use moonbayes_core::stats::extent;
use moonbayes_paper::analysis::history::{Checkpoint, History, SeedHistory};
use moonbayes_paper::cluster;

use super::palette::{self, GUIDE, INK};

fn painted(shape: Shape, seed_history: &SeedHistory) -> Mark {
    shape.named(
        seed_history.cluster.map_or(INK, palette::cluster),
        seed_history.cluster.map(cluster::name).unwrap_or_default(),
    )
}

/// The seeds' histories in cluster order, which the legend follows.
fn histories(history: &History) -> Vec<&SeedHistory> {
    let mut histories: Vec<&SeedHistory> = history.seeds.iter().collect();
    histories.sort_by_key(|seed_history| seed_history.cluster);
    histories
}

pub fn over_training(history: &History, localization: f64) -> Figure {
    let panel = |y, value: fn(&Checkpoint) -> f64| {
        let line = |seed_history: &SeedHistory| {
            painted(
                Shape::Line(
                    seed_history.checkpoints.iter().map(|at| (at.step as f64, value(at))).collect(),
                    Stroke::Thin,
                ),
                seed_history,
            )
        };
        Panel::new(Axis::log("SGD steps"), y).with(histories(history).into_iter().map(line))
    };
    let negative = history.seeds.iter().flat_map(|seed_history| &seed_history.checkpoints).filter(|at| at.llc <= 0.0);
    let negative: Vec<Point> = negative.map(|at| (at.step as f64, at.llc)).collect();
    let llc =
        panel(Axis::linear(format!("LLC at γ = {localization}")), |at| if at.llc > 0.0 { at.llc } else { f64::NAN })
            .with([Shape::Horizontal(0.0, Stroke::Dotted).paint(GUIDE)])
            .with((!negative.is_empty()).then(|| {
                Shape::Points(negative, Marker::Cross)
                    .named(GUIDE, ("not_positive", "not near a minimum: the LLC does not apply"))
            }));
    let panels = vec![
        llc,
        panel(Axis::log("training loss"), |at| at.loss),
        panel(Axis::log("displacement R"), |at| at.displacement),
    ];
    Figure::new(
        "history",
        "Each followed seed's LLC, loss and distance from its initialization, over training.",
        panels,
    )
}

fn scatter(history: &History, point: fn(&SeedHistory) -> Point) -> impl Iterator<Item = Mark> {
    histories(history)
        .into_iter()
        .map(move |seed_history| painted(Shape::Points(vec![point(seed_history)], Marker::Dot), seed_history))
}

pub fn fig2a(history: &History) -> Figure {
    let (low, high) = extent(history.seeds.iter().map(|seed_history| seed_history.llc)).unwrap_or((0.0, 1.0));
    let panel = Panel::new(Axis::linear("LLC λ at the end"), Axis::linear("spectral dimension dₛ"))
        .with(scatter(history, |seed_history| (seed_history.llc, seed_history.d_s)))
        .with([Shape::Line(vec![(low, low), (high, high)], Stroke::Dashed)
            .named(GUIDE, ("brownian", "dₛ = λ, which is α = ½"))]);
    Figure::new(
        "fig2a",
        "Fig. 2a. Each seed's spectral dimension against its LLC. Lemma 3.4 puts every point under the line.",
        vec![panel],
    )
}

pub fn fig2b(history: &History) -> Figure {
    let point = |seed_history: &SeedHistory| {
        (seed_history.checkpoints.last().map_or(f64::NAN, |end| end.displacement), seed_history.mean_llc)
    };
    let panel = Panel::new(Axis::linear("total displacement"), Axis::linear("mean of λ over time"))
        .with(scatter(history, point));
    Figure::new("fig2b", "Fig. 2b. Each seed's mean LLC over training against how far it moved.", vec![panel])
}
