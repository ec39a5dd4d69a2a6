//! A sweep's results against one of its settings.

use super::chart::{Axis, Figure, Marker, Panel, Shape, Stroke};
use super::palette::{self, INK, Source};
use super::paper::kl_axis;
use crate::questions::sweep::{Cell, CellResult, Sweep};
use crate::stats::{Interval, extent};
use crate::tempering::Candidate;

/// A legend has room for so many combinations of the other settings.
const NAMED: usize = 12;

/// Against the `axis`-th swept setting, with a line for each combination of the others.
pub fn against(sweep: &Sweep, axis: usize) -> Figure {
    let key = &sweep.keys[axis];
    let (mut values, mut lines): (Vec<&String>, Vec<(String, Vec<&Cell>)>) = (Vec::new(), Vec::new());
    for cell in &sweep.cells {
        values.extend((!values.contains(&&cell.values[axis])).then_some(&cell.values[axis]));
        let others = sweep.keys.iter().zip(&cell.values).filter(|(other, _)| *other != key);
        let others = others.map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ");
        match lines.iter_mut().find(|(name, _)| *name == others) {
            Some((_, cells)) => cells.push(cell),
            None => lines.push((others, vec![cell])),
        }
    }
    let numbers: Option<Vec<f64>> = values.iter().map(|value| value.parse().ok()).collect();
    let x = || match numbers.clone().and_then(extent) {
        Some((low, high)) if low > 0.0 && high >= 4.0 * low => Axis::log(key),
        Some(_) => Axis::linear(key),
        None => Axis::categories(key, values.iter().map(|value| value.rsplit('/').next().unwrap_or(value).to_owned())),
    };
    let place = |cell: &Cell| {
        let index = values.iter().position(|value| **value == cell.values[axis]).unwrap_or(0);
        numbers.as_ref().map_or(index as f64, |numbers| numbers[index])
    };
    let panel = |y: Axis, colour, value: fn(&CellResult) -> (f64, Interval)| {
        let marks = lines.iter().enumerate().flat_map(|(line, (name, cells))| {
            let mut known: Vec<_> =
                cells.iter().filter_map(|cell| Some((place(cell), value(cell.result.as_ref()?)))).collect();
            known.sort_by(|a, b| a.0.total_cmp(&b.0));
            let points: Vec<_> = known.iter().map(|&(x, (y, _))| (x, y)).collect();
            let colour = if lines.len() > 1 { palette::ordered(line, lines.len()) } else { colour };
            [
                Shape::Errors(known.iter().map(|&(x, (_, interval))| (x, interval)).collect()).paint(colour),
                Shape::Line(points.clone(), Stroke::Thin).paint(colour),
                Shape::Points(points, Marker::Dot).named(colour, if lines.len() <= NAMED { name } else { "" }),
            ]
        });
        Panel::new(x(), y).with(marks)
    };
    let [untempered, tempered, control] =
        [Candidate::Sgd, Candidate::Density, Candidate::Reweighted].map(|candidate| Source::Seeds(candidate).colour());
    let kl = |label| kl_axis(label).reaching(1e-3).reaching(1.0);
    let panels = vec![
        panel(kl("KL, untempered"), untempered, |cell| cell.kl_untempered),
        panel(kl("KL, tempered"), tempered, |cell| cell.kl_tempered),
        panel(kl("KL, control"), control, |cell| cell.kl_control),
        panel(Axis::log("ξ"), INK, |cell| cell.xi),
        panel(Axis::linear("α"), INK, |cell| (cell.alpha, Interval::UNDEFINED)),
        panel(Axis::linear("LLC"), INK, |cell| (cell.llc, Interval::UNDEFINED)),
        panel(Axis::log("measured 1/D"), INK, |cell| (cell.inverse_d, Interval::UNDEFINED)),
        panel(Axis::log("fitted nβ"), INK, |cell| cell.nbeta),
        panel(Axis::share("coverage"), INK, |cell| (cell.coverage, Interval::UNDEFINED)),
    ];
    let caption = format!(
        "Each cell's results against {key}, with 95% intervals; KL is from the posterior (smc). If the theory holds, tempered KL stays below \
         the control's, and the fitted nβ follows 1/D."
    );
    Figure::new(&format!("sweep_{}", key.replace('.', "_")), caption, panels)
}
