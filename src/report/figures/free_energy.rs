//! The free energy and the learning coefficient along the ladder.

use moonbayes_chart::{Axis, Figure, Marker, Panel, Shape, Stroke, curve};
use moonbayes_core::free_energy::{FreeEnergy, LadderRow};
use moonbayes_core::stats::Estimate;
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;

use super::palette::{GUIDE, INK, Source};
use crate::text::{number, size};

/// The number of rungs before its peak from which the evidence is plotted. Farther away it falls by thousands of nats.
const SHOULDER: usize = 3;

/// `llc` is the solutions' mean LLC as a point, and its localization.
pub fn ladder(free_energy: &FreeEnergy, posterior: f64, llc: Option<((f64, f64), f64)>) -> Figure {
    let colour = Source::Posterior(PosteriorKind::Smc).colour();
    let panel = |y: Axis, value: fn(&LadderRow) -> Estimate| {
        let points = free_energy.ladder.iter().map(|row| (row.nbeta, value(row)));
        Panel::new(Axis::log("sample size nβ"), y)
            .with([Shape::Vertical(posterior, Stroke::Thin)
                .named(INK, ("posterior_nbeta", format!("the posterior: nβ = {}", size(posterior))))])
            .with(curve(points, colour, ("ladder", "tempered posteriors")))
    };
    let llc = llc.map(|(point, localization)| {
        Shape::Points(vec![point], Marker::Ring)
            .named(INK, ("llc", format!("the solutions' LLC at γ = {localization}")))
    });
    let mut panels = vec![
        panel(Axis::linear("λ(nβ)").reaching(0.0), |row| row.lambda).with(llc),
        panel(Axis::linear("free energy, −log Z"), |row| -row.log_z),
        panel(Axis::log("mean loss"), |row| row.mean_loss),
    ];
    let mut caption = "The learning coefficient, the free energy and the mean loss of each tempered posterior, with 95% bands. A peak in λ marks a change of phase.".to_owned();
    if let Some(highest) = free_energy.highest() {
        let near = free_energy
            .ladder
            .iter()
            .enumerate()
            .filter(|(place, row)| place + SHOULDER >= highest || row.nbeta >= posterior);
        let points = near.map(|(_, row)| (row.noise, row.log_evidence));
        let marks = [
            (free_energy.criteria.noise.value, Stroke::Dotted, "noise", "the noise in use"),
            (free_energy.criteria.best_noise.value, Stroke::Dashed, "best_noise", "the best noise"),
        ];
        let marks = marks.into_iter().filter(|mark| mark.0.is_finite());
        panels.push(
            Panel::new(Axis::log("noise s"), Axis::linear("log evidence"))
                .with(marks.map(|(noise, stroke, key, name)| {
                    Shape::Vertical(noise, stroke).named(GUIDE, (key, format!("{name}: {}", number(noise))))
                }))
                .with(curve(points, colour, ("ladder", "tempered posteriors"))),
        );
        caption +=
            " Each tempered posterior is also the posterior at the noise s = √(n/nβ), which gives the last panel.";
    }
    Figure::new("free_energy", caption, panels)
}
