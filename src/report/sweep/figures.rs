//! A sweep's results against one of its settings, or as maps over two.

use moonbayes_chart::{Axis, Figure, Heatmap, Marker, Panel, RGBColor, Ramp, Shape, Stroke};
use moonbayes_core::stats::extent;
use moonbayes_paper::tempering::Candidate;

use super::cells::{CellResult, LABEL_NOISE, Sweep, SweepCell};
use crate::report::figures::mass_comparison::kl_axis;
use crate::report::figures::palette::{self, GUIDE, INK, Source};
use crate::text::{number, two_places};

/// The maximum number of combinations of the other settings that a legend names.
const NAMED: usize = 12;

/// The maximum number of columns for which a map prints its values.
const MAX_NOTED: usize = 6;

/// One column against the `axis`-th swept setting, with a line for each combination of the others. Any `floor` is marked.
fn panel(sweep: &Sweep, axis: usize, y: Axis, colour: RGBColor, column: &str, floor: Option<&str>) -> Panel {
    let key = &sweep.keys[axis];
    let mut values: Vec<&String> = Vec::new();
    let mut lines: Vec<(String, Vec<&SweepCell>)> = Vec::new();
    for cell in &sweep.cells {
        if !values.contains(&&cell.values[axis]) {
            values.push(&cell.values[axis]);
        }
        let others = sweep.keys.iter().zip(&cell.values).filter(|(other, _)| *other != key);
        let others = others.map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ");
        match lines.iter_mut().find(|(name, _)| *name == others) {
            Some((_, cells)) => cells.push(cell),
            None => lines.push((others, vec![cell])),
        }
    }
    let numbers: Option<Vec<f64>> = values.iter().map(|value| value.parse().ok()).collect();
    let x = match numbers.clone().and_then(extent) {
        Some((low, high)) if low > 0.0 && high >= 4.0 * low => Axis::log(key),
        Some(_) => Axis::linear(key),
        None => Axis::categories(key, values.iter().map(|value| value.rsplit('/').next().unwrap_or(value).to_owned())),
    };
    let place = |cell: &SweepCell| {
        let index = values.iter().position(|value| **value == cell.values[axis]).unwrap_or(0);
        numbers.as_ref().map_or(index as f64, |numbers| numbers[index])
    };
    let marks = lines.iter().enumerate().flat_map(|(line, (name, cells))| {
        let mut known: Vec<_> = cells
            .iter()
            .filter_map(|cell| Some((place(cell), cell.result.as_ref()?.column(column).estimate())))
            .collect();
        known.sort_by(|a, b| a.0.total_cmp(&b.0));
        let points: Vec<_> = known.iter().map(|&(x, y)| (x, y.value)).collect();
        let colour = if lines.len() > 1 { palette::ordered(line, lines.len()) } else { colour };
        [
            Shape::Errors(known.iter().map(|&(x, y)| (x, y.interval)).collect()).styled(colour, name),
            Shape::Line(points.clone(), Stroke::Thin).styled(colour, name),
            Shape::Points(points, Marker::Dot).named(colour, (name, if lines.len() <= NAMED { name } else { "" })),
        ]
    });
    let floors = sweep
        .cells
        .iter()
        .filter_map(|cell| Some((place(cell), cell.result.as_ref()?.column(floor?).estimate().value)));
    Panel::new(x, y)
        .with(marks)
        .with(floors.map(|floor| Shape::Points(vec![floor], Marker::Speck).named(GUIDE, ("floor", "sampling floor"))))
}

/// The criteria against the `axis`-th swept setting.
pub fn evidence(sweep: &Sweep, axis: usize) -> Figure {
    let key = &sweep.keys[axis];
    let panel = |label: &str, value| panel(sweep, axis, Axis::linear(label), INK, value, None);
    let mut panels = vec![panel("log evidence", "log_evidence"), panel("λ(n)", "lambda")];
    let mut caption =
        format!("Each model's criteria against {key}, with 95% intervals. The data favour a high evidence");
    if sweep.cells.iter().flat_map(|cell| &cell.result).all(|result| result.is_waic_reliable()) {
        panels.insert(1, panel("WAIC", "waic"));
        caption += " and a low WAIC.";
    } else {
        caption += ". WAIC is left out, since it is unreliable for some of the models.";
    }
    if sweep.has_noise() {
        panels.push(panel("noise, in the label's units", LABEL_NOISE));
    }
    Figure::new(&format!("evidence_{}", key.replace('.', "_")), caption, panels)
}

/// The answers against the `axis`-th swept setting.
pub fn against(sweep: &Sweep, axis: usize) -> Figure {
    let bound = panel(sweep, axis, Axis::share("TV from the tempered, at least"), INK, "tv", Some("tv_floor"));
    let key = &sweep.keys[axis];
    let panel = |y, colour, value| panel(sweep, axis, y, colour, value, None);
    let [untempered, tempered, control] =
        [Candidate::Sgd, Candidate::Density, Candidate::Reweighted].map(|candidate| Source::Sgd(candidate).colour());

    let kl = |label| kl_axis(label).reaching(1e-3).reaching(1.0);
    let panels = vec![
        panel(kl("KL(posterior ‖ SGD)"), untempered, "kl_untempered"),
        panel(kl("KL(posterior ‖ tempered SGD)"), tempered, "kl_tempered"),
        panel(kl("KL(posterior ‖ control)"), control, "kl_control"),
        panel(kl("KL(tempered posterior ‖ SGD)"), INK, "kl_from_tempered_posterior"),
        panel(Axis::linear("distance from the posterior").reaching(0.0), INK, "distance"),
        panel(Axis::linear("spread ratio").reaching(0.0), INK, "spread_ratio"),
        panel(Axis::linear("distance from the match").reaching(0.0), INK, "tempered_distance"),
        bound,
        panel(Axis::log("matched nβ"), INK, "matched_nbeta"),
        panel(Axis::linear("memory in predictions").reaching(0.0), INK, "memory_function"),
        panel(Axis::log("ξ"), INK, "xi"),
        panel(Axis::linear("α"), INK, "alpha"),
        panel(Axis::linear("LLC"), INK, "llc"),
        panel(Axis::log("measured 1/D"), INK, "inverse_d"),
        panel(Axis::log("mass-fitted nβ"), INK, "nbeta_by_masses"),
        panel(Axis::share("coverage"), INK, "coverage"),
    ];
    let caption = format!(
        "Each cell's results against {key}, with 95% intervals. If the theory holds, tempered KL stays below \
         the control's, and the matched nβ follows 1/D."
    );
    Figure::new(&format!("sweep_{}", key.replace('.', "_")), caption, panels)
}

/// For a sweep over exactly two settings. The first runs along x.
pub fn maps(sweep: &Sweep) -> Option<Figure> {
    let [x, y]: &[String; 2] = sweep.keys[..].try_into().ok()?;
    // The last setting varies fastest.
    let down = sweep.cells.iter().take_while(|cell| cell.values[0] == sweep.cells[0].values[0]).count();
    let across = sweep.cells.len() / down;
    let cells = || {
        (0..down).flat_map(|row| {
            (0..across).map(move |column| (column, row, sweep.cells[column * down + row].result.as_ref()))
        })
    };
    let name = |cell: &SweepCell, axis: usize| cell.values[axis].rsplit('/').next().unwrap_or_default().to_owned();
    // A map of several columns shows the largest.
    let panel = |title: &str, keys: &[&str], shade: fn(f64) -> f64, range| {
        let value =
            |result: &CellResult| keys.iter().map(|key| result.column(key).estimate().value).fold(f64::NAN, f64::max);
        let values =
            || cells().map(|(column, row, result)| ((column as f64, row as f64), result.map_or(f64::NAN, value)));
        let edges = [across, down].map(|count| (0..=count).map(|edge| edge as f64 - 0.5).collect());
        let field = Heatmap {
            edges,
            values: values().map(|(_, value)| shade(value)).collect(),
            ramp: Ramp::Rising,
            range,
            is_smooth: false,
        };
        let shown = |value: f64| if value.abs() < 1.5 { two_places(value) } else { number(value) };
        let failed = cells().filter(|cell| cell.2.is_none()).map(|(column, row, _)| (column as f64, row as f64));
        let failed: Vec<_> = failed.collect();
        let has_room = across <= MAX_NOTED && down <= 2 * MAX_NOTED;
        let notes = values()
            .filter(|(at, _)| has_room && !failed.contains(at))
            .map(|(at, value)| Shape::Note(at, shown(value)).paint(INK));
        let x = Axis::categories(x, sweep.cells.iter().step_by(down).map(|cell| name(cell, 0)));
        Panel::map(x, Axis::categories(y, sweep.cells[..down].iter().map(|cell| name(cell, 1))), field)
            .titled(title)
            .with(notes)
            .with(failed.iter().map(|&at| Shape::Note(at, "×".to_owned()).named(INK, ("failed", "the run failed"))))
    };
    let log = |value: f64| value.log10();
    let sizes = extent(cells().filter_map(|(.., result)| Some(log(result?.column("matched_nbeta").estimate().value))))
        .unwrap_or((0.0, 1.0));
    let share = |title, keys: &[&str]| panel(title, keys, |value| value, [0.0, 1.0]);
    let kl = |title, key| panel(title, &[key], |value| value.min(1.0), [0.0, 1.0]);
    let panels = vec![
        kl("KL(posterior ‖ SGD)", "kl_untempered"),
        kl("KL(posterior ‖ tempered SGD)", "kl_tempered"),
        kl("KL(tempered posterior ‖ SGD)", "kl_from_tempered_posterior"),
        share("TV from the posterior, at least", &["posterior_tv"]),
        share("TV from the tempered, at least", &["tv"]),
        panel("matched nβ (shade: log₁₀)", &["matched_nbeta"], log, [sizes.0.floor(), sizes.1.floor() + 1.0]),
        share("memory in weights", &["memory_weights"]),
        share("memory in predictions", &["memory_function"]),
        share("twins in their seed's cluster", &["same_cluster"]),
        share("distance from the posterior", &["distance"]),
        share("distance from the match", &["tempered_distance"]),
        share("sampling floor of TV", &["tv_floor", "posterior_tv_floor"]),
    ];
    let caption = "First row: KL between cluster masses, shaded up to 1. Second: the lower bound on the total variation from the posterior, and from the tempered posterior of the same median loss. \
                   Third: how much reshuffled twins remember of their initialization. SGD is a posterior only where the total variation is pale, and can be in a steady state only where memory is. \
        Last: the distances, and what the bounds are between halves of a posterior.";
    Some(Figure::new("sweep_maps", caption, panels))
}
