//! The figures of the Fokker–Planck study.

use moonbayes_chart::{Axis, Figure, Panel, Series, Shape, Stroke, bars, zip};
use moonbayes_core::stats::{Estimate, exps, mean, quantile};
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::tempering::Candidate;
use moonbayes_paper::wells::{Convention, Moment, Wells};

use super::palette::{self, GUIDE, INK, Source};
use crate::text::name_of;

/// The number of the landscape's cells that are averaged into one point of a curve.
const POOLED: usize = 60;
/// The maximum number of basins for which bars are drawn.
const MAX_BASINS: usize = 24;

fn curve(wells: &Wells, values: &[f64]) -> Vec<(f64, f64)> {
    wells.landscape.w.chunks(POOLED).map(mean).zip(values.chunks(POOLED).map(mean)).collect()
}

fn borders(wells: &Wells) -> impl Iterator<Item = moonbayes_chart::Mark> {
    wells.basins[1..]
        .iter()
        .take(MAX_BASINS)
        .map(|[left, _]| Shape::Vertical(*left, Stroke::Dotted).named(GUIDE, "between basins"))
}

fn basin_panel(wells: &Wells, series: impl Iterator<Item = (String, moonbayes_chart::RGBColor, Vec<f64>)>) -> Panel {
    let shown = |masses: Vec<f64>| masses.into_iter().take(MAX_BASINS).map(Estimate::without_interval).collect();
    let series: Vec<Series> =
        series.map(|(label, colour, masses)| Series { label, colour, values: shown(masses) }).collect();
    let names = (1..=wells.basins.len().min(MAX_BASINS)).map(|basin| basin.to_string());
    Panel::new(Axis::categories("basin, from the left", names), Axis::share("mass")).with(bars(&series))
}

pub fn landscape(wells: &Wells) -> Figure {
    let loss = &wells.landscape.loss;
    let diffusion = &wells.landscape.diffusion;
    // The walls would flatten the wells, so the axis stops a little above the highest barrier.
    let barrier = wells.landscape.basins[1..].iter().map(|cells| loss[cells.start]).reduce(f64::max);
    let top = barrier.map_or(f64::INFINITY, |barrier| barrier + 2.0 * (barrier - quantile(loss, 0.0)));
    let inside: Vec<f64> = loss.iter().map(|&l| if l > top { f64::NAN } else { l }).collect();
    let panel = |y, values| {
        Panel::new(Axis::linear("w"), y)
            .with(borders(wells))
            .with([Shape::Line(curve(wells, values), Stroke::Solid).paint(INK)])
    };
    let panels = vec![
        panel(Axis::linear("loss L"), &inside),
        panel(Axis::linear("diffusion constant D").reaching(0.0), diffusion),
    ];
    Figure::new(
        "landscape",
        "The loss, without its high walls, and the diffusion constant. Basins meet at the maxima of L.",
        panels,
    )
}

pub fn densities(wells: &Wells) -> Figure {
    let line = |state: Convention| {
        let density: Vec<f64> =
            exps(&wells.landscape.steady(state)).iter().map(|mass| mass / wells.landscape.spacing()).collect();
        Shape::Line(curve(wells, &density), stroke(state)).named(palette::steady_state(state as usize), name_of(state))
    };
    let panel = Panel::new(Axis::linear("w"), Axis::linear("density").reaching(0.0))
        .with(Convention::ALL.map(line))
        .with(borders(wells));
    let caption = "The four steady states. The lemma's (`local`) has the equation's own shape (`zero_flux`) wherever D is constant, but not its height.";
    Figure::new("densities", caption, vec![panel])
}

fn stroke(state: Convention) -> Stroke {
    if state == Convention::Local { Stroke::Dashed } else { Stroke::Solid }
}

pub fn masses(wells: &Wells) -> Figure {
    let series = Convention::ALL
        .map(|state| (name_of(state), palette::steady_state(state as usize), wells.masses_in(state).to_vec()));
    let caption = "Each basin's mass in each steady state. Where `local` differs from `zero_flux`, the lemma fails between basins.";
    Figure::new("basin_masses", caption, vec![basin_panel(wells, series.into_iter())])
}

pub fn relaxation(wells: &Wells) -> Figure {
    let panel = |y, value: fn(&Moment) -> f64| {
        let line = |(i, (order, moments)): (usize, &(f64, Vec<Moment>))| {
            let points = moments[1..].iter().map(|moment| (moment.time, value(moment))).collect();
            Shape::Line(points, Stroke::Solid)
                .named(palette::ordered(i, wells.relaxation.len()), format!("order {order}"))
        };
        Panel::new(Axis::log("time"), y).with(wells.relaxation.iter().enumerate().map(line))
    };
    let steady = |value| [Shape::Horizontal(value, Stroke::Dashed).named(GUIDE, "steady state")];
    let panels = vec![
        panel(Axis::share("left basin's mass"), |moment| moment.basins[0])
            .with(steady(wells.masses_in(Convention::ZeroFlux)[0])),
        panel(Axis::linear("mean of w"), |moment| moment.mean).with(steady(wells.particles[0].steady_mean)),
    ];
    Figure::new(
        "relaxation",
        "Relaxation from one point. Every order tends to the dashed line; a lower order gets there far more slowly.",
        panels,
    )
}

pub fn by_step(wells: &Wells) -> Figure {
    let (steps, masses): (Vec<f64>, Vec<[f64; 4]>) = wells.by_step.iter().copied().unzip();
    let line = |state: Convention| {
        Shape::Line(zip(&steps, &moonbayes_core::stats::column(&masses, state as usize)), stroke(state))
            .named(palette::steady_state(state as usize), name_of(state))
    };
    let panel =
        Panel::new(Axis::linear("step in D: its largest value less its least"), Axis::share("left basin's mass"))
            .with(Convention::ALL.map(line));
    let caption = "D is flattened to a constant, on the left, and grows back to the one given, on the right. With no step the four states are one.";
    Figure::new("diffusion_step", caption, vec![panel])
}

pub fn tempering(wells: &Wells) -> Figure {
    let tempering = &wells.tempering;
    let seeds = [
        (Candidate::Sgd, "steady state"),
        (Candidate::Density, "tempered (density)"),
        (Candidate::Reweighted, "reweighted (control)"),
    ];
    let seeds = seeds.map(|(candidate, label)| {
        (label.to_owned(), Source::Sgd(candidate).colour(), tempering.masses(candidate).to_vec())
    });
    let exact = (
        format!("exact posterior, n = {}", tempering.n),
        Source::Posterior(PosteriorKind::Smc).colour(),
        tempering.posterior.clone(),
    );
    let caption = "The rule `density` applied to draws from the steady state. With a constant D it recovers the exact posterior; with a varying D it need not.";
    Figure::new("tempering", caption, vec![basin_panel(wells, seeds.into_iter().chain([exact]))])
}
