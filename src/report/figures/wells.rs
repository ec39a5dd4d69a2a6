//! The figures of one-dimensional landscapes: the Fokker–Planck study, and a path between two networks.

use moonbayes_chart::{Axis, Figure, Mark, Name, Panel, Series, Shape, Stroke, bars, zip};
use moonbayes_core::stats::{Estimate, exps, mean, quantile};
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::analysis::paths::Pair;
use moonbayes_paper::tempering::Candidate;
use moonbayes_paper::wells::{Convention, Landscape, Moment, Wells};

use super::palette::{self, GUIDE, INK, Source};
use crate::text::name_of;

/// A landscape's cells are averaged into at most this number of points of a curve.
const MAX_POINTS: usize = 1000;
/// The maximum number of basins for which bars are drawn.
const MAX_BASINS: usize = 24;

fn curve(landscape: &Landscape, values: &[f64]) -> Vec<(f64, f64)> {
    let pooled = values.len().div_ceil(MAX_POINTS);
    landscape.w.chunks(pooled).map(mean).zip(values.chunks(pooled).map(mean)).collect()
}

/// One quantity along a landscape.
fn profile(landscape: &Landscape, key: &str, values: &[f64]) -> Mark {
    Shape::Line(curve(landscape, values), Stroke::Solid).styled(INK, key)
}

/// A line of one steady state.
fn steady_line(state: Convention, points: Vec<(f64, f64)>) -> Mark {
    let stroke = if state == Convention::Local { Stroke::Dashed } else { Stroke::Solid };
    Shape::Line(points, stroke).named(palette::steady_state(state as usize), name_of(state))
}

fn borders(wells: &Wells) -> impl Iterator<Item = Mark> {
    wells.basins[1..]
        .iter()
        .take(MAX_BASINS)
        .map(|[left, _]| Shape::Vertical(*left, Stroke::Dotted).named(GUIDE, ("border", "between basins")))
}

fn basin_panel(wells: &Wells, series: impl Iterator<Item = (Name, moonbayes_chart::RGBColor, Vec<f64>)>) -> Panel {
    let shown = |masses: Vec<f64>| masses.into_iter().take(MAX_BASINS).map(Estimate::without_interval).collect();
    let series: Vec<Series> =
        series.map(|(name, colour, masses)| Series { name, colour, values: shown(masses) }).collect();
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
    let panel = |y, key, values| {
        Panel::new(Axis::linear("w"), y).with(borders(wells)).with([profile(&wells.landscape, key, values)])
    };
    let panels = vec![
        panel(Axis::linear("loss L"), "loss", &inside),
        panel(Axis::linear("diffusion constant D").reaching(0.0), "diffusion", diffusion),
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
        steady_line(state, curve(&wells.landscape, &density))
    };
    let panel = Panel::new(Axis::linear("w"), Axis::linear("density").reaching(0.0))
        .with(Convention::ALL.map(line))
        .with(borders(wells));
    let caption = "The four steady states. The lemma's (`local`) has the equation's own shape (`zero_flux`) wherever D is constant, but not its height.";
    Figure::new("densities", caption, vec![panel])
}

/// The straight line between two trained networks.
pub fn path(pair: &Pair) -> Figure {
    let line = &pair.line;
    let panel = |y| Panel::new(Axis::linear(format!("share of the way from {} to {}", pair.from, pair.to)), y);
    let state = |state: Convention| {
        let log_densities = line.log_densities(state);
        let from_the_start = Vec::from_iter(log_densities.iter().map(|at| at - log_densities[0]));
        steady_line(state, curve(line, &from_the_start))
    };
    let panels = vec![
        panel(Axis::linear("loss L").reaching(0.0)).with([profile(line, "loss", &line.loss)]),
        panel(Axis::log("measured D")).with([profile(line, "diffusion", &line.diffusion)]),
        panel(Axis::linear("log density, nats")).with([Convention::ZeroFlux, Convention::Local].map(state)),
    ];
    let caption = format!(
        "L, D and two steady states along a typical straight line, from seed {} to seed {} with its hidden units aligned. \
         `local` is the lemma's exp(−L/D), and `zero_flux` is exp(−∫ dL/D). Their gap at the right end is the gap in log odds.",
        pair.seeds[0], pair.seeds[1]
    );
    Figure::new("paths", caption, panels)
}

pub fn masses(wells: &Wells) -> Figure {
    let series = Convention::ALL
        .map(|state| (name_of(state).into(), palette::steady_state(state as usize), wells.masses_in(state).to_vec()));
    let caption = "Each basin's mass in each steady state. Where `local` differs from `zero_flux`, the lemma fails between basins.";
    Figure::new("basin_masses", caption, vec![basin_panel(wells, series.into_iter())])
}

pub fn relaxation(wells: &Wells) -> Figure {
    let panel = |y, value: fn(&Moment) -> f64| {
        let line = |(i, (order, moments)): (usize, &(f64, Vec<Moment>))| {
            let points = moments[1..].iter().map(|moment| (moment.time, value(moment))).collect();
            Shape::Line(points, Stroke::Solid).named(
                palette::ordered(i, wells.relaxation.len()),
                (format!("order_{order}"), format!("order {order}")),
            )
        };
        Panel::new(Axis::log("time"), y).with(wells.relaxation.iter().enumerate().map(line))
    };
    let steady = |value| [Shape::Horizontal(value, Stroke::Dashed).named(GUIDE, ("steady_state", "steady state"))];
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
    let line =
        |state: Convention| steady_line(state, zip(&steps, &moonbayes_core::stats::column(&masses, state as usize)));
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
        ((name_of(candidate), label).into(), Source::Sgd(candidate).colour(), tempering.masses(candidate).to_vec())
    });
    let exact = (
        ("posterior", format!("exact posterior, n = {}", tempering.n)).into(),
        Source::Posterior(PosteriorKind::Smc).colour(),
        tempering.posterior.clone(),
    );
    let caption = "The rule `density` applied to draws from the steady state. With a constant D it recovers the exact posterior; with a varying D it need not.";
    Figure::new("tempering", caption, vec![basin_panel(wells, seeds.into_iter().chain([exact]))])
}
