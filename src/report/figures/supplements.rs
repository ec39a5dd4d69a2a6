//! The figures of the LLC's calibration and of the lemma's test.

use moonbayes_chart::{Axis, Figure, Marker, Panel, Shape, Stroke};
use moonbayes_core::stats::quantile;
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::cluster;
use moonbayes_paper::measure::calibration::{Calibration, GridPoint};
use moonbayes_paper::measure::lemma::{LemmaTest, Losses};
use moonbayes_paper::tempering::Candidate;

use super::palette::{self, GUIDE, Source};

fn step_key(trial: &GridPoint) -> String {
    format!("step_{:e}", trial.step)
}

/// `shown` is the localization whose traces are drawn.
pub fn calibration(calibration: &Calibration, shown: f64) -> Figure {
    let groups: Vec<&[GridPoint]> = calibration.trials.chunk_by(|a, b| a.localization == b.localization).collect();
    // A chain on the edge of diverging must not set the scale.
    let on_scale = |trials: &[GridPoint]| {
        let sizes: Vec<f64> =
            trials.iter().map(|trial| trial.check.llc.value.abs()).filter(|size| size.is_finite()).collect();
        let most = 3.0 * quantile(&sizes, 0.5);
        move |(_, trial): &(usize, &GridPoint)| trial.check.llc.value.abs() <= most
    };
    let estimates = |trials: &&[GridPoint]| {
        let reference = trials[0].check;
        let left_out = match trials.len() - trials.iter().enumerate().filter(on_scale(trials)).count() {
            0 => String::new(),
            count => format!(" ({count} off the scale)"),
        };
        let steps = trials.iter().enumerate().filter(on_scale(trials)).flat_map(|(i, trial)| {
            let colour = palette::ordered(i, trials.len());
            let check = trial.check;
            [
                Shape::Errors(vec![(trial.step, check.llc.interval)]).styled(colour, step_key(trial)),
                Shape::Points(vec![(trial.step, check.llc.value)], Marker::Dot)
                    .named(colour, (step_key(trial), format!("ε = {:e}", trial.step))),
            ]
        });
        Panel::new(Axis::log("step ε"), Axis::linear("mean LLC"))
            .titled((format!("γ = {}", trials[0].localization), format!("γ = {}{left_out}", trials[0].localization)))
            .with([
                Shape::Band(trials.iter().map(|trial| (trial.step, reference.hmc.interval)).collect())
                    .styled(GUIDE, "hmc"),
                Shape::Horizontal(reference.hmc.value, Stroke::Dashed).named(GUIDE, ("hmc", "HMC")),
            ])
            .with(steps)
    };
    let traces = |trials: &&[GridPoint]| {
        let trace = |(i, trial): (usize, &GridPoint)| {
            let points = trial
                .trace
                .iter()
                .enumerate()
                .map(|(span, &value)| ((span as f64 + 0.5) / trial.trace.len() as f64, value));
            Shape::Line(points.collect(), Stroke::Solid).styled(palette::ordered(i, trials.len()), step_key(trial))
        };
        let reference = trials[0].check.hmc.value;
        Panel::new(Axis::share("share of the chain, after burn-in"), Axis::linear("nβ·(L − L*)"))
            .titled(format!("loss traces at γ = {shown}"))
            .with(trials.iter().enumerate().filter(on_scale(trials)).map(trace))
            .with([Shape::Horizontal(reference, Stroke::Dashed).styled(GUIDE, "hmc")])
    };
    let panels =
        groups.iter().map(estimates).chain(groups.iter().filter(|trials| trials[0].localization == shown).map(traces));
    let caption = "Fast LLC estimates against HMC's. A good step lies on the dashed line and has a flat trace; a short one has not \
                   spread out, and a long one overshoots.";
    Figure::new("calibration", caption, panels.collect())
}

pub fn lemma(tests: &[Vec<LemmaTest>]) -> Figure {
    let curve = |losses: &Losses| {
        Shape::Line(
            losses.percentiles.iter().enumerate().map(|(percent, &loss)| (loss, percent as f64 / 100.0)).collect(),
            Stroke::Solid,
        )
    };
    let panel = |cluster: usize, test: &LemmaTest| {
        Panel::new(Axis::linear("loss"), Axis::share("share of draws below"))
            .titled(format!("{}, seed {}", cluster::name(cluster), test.seed))
            .with([
                curve(&test.sgd).named(Source::Sgd(Candidate::Sgd).colour(), ("sgd", "SGD, carried on")),
                curve(&test.hmc)
                    .named(Source::Posterior(PosteriorKind::Smc).colour(), ("hmc", "HMC at sample size 1/D")),
            ])
    };
    let panels =
        tests.iter().enumerate().flat_map(|(cluster, tests)| tests.iter().map(move |test| panel(cluster, test)));
    Figure::new(
        "lemma",
        "The distribution of loss under SGD and under exp(−L/D), from the same solution. Where the lemma holds, the curves coincide.",
        panels.take(12).collect(),
    )
}
