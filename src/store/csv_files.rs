//! CSV files. Numbers round-trip, what is unknown is empty, and text cannot become a spreadsheet's formula.

use std::collections::BTreeMap;

use moonbayes_core::ensemble::Ensemble;
use moonbayes_core::model::Problem;
use moonbayes_core::posterior::Predictions;
use moonbayes_input::saved;
pub use moonbayes_input::saved::cell_text as text;
use moonbayes_paper::cluster;
use moonbayes_paper::measure::llc::LlcEstimate;
use moonbayes_paper::measure::solution::Solution;

pub const SOLUTIONS: &str = "solutions.csv";
pub const DATA: &str = "data.csv";
pub const TEST: &str = "test.csv";
pub const SUMMARY: &str = "summary.json";

pub fn json(value: &impl serde::Serialize) -> Vec<u8> {
    format!("{:#}\n", serde_json::json!(value)).into_bytes()
}

pub fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    saved::csv(&mut rows.into_iter())
}

pub fn number(value: f64) -> String {
    if value.is_nan() { String::new() } else { format!("{value:?}") }
}

/// `labels` has a cluster for each solution that did not diverge, or is empty.
pub fn solutions<'a>(
    solutions: impl Iterator<Item = &'a Solution>,
    llcs: &BTreeMap<u64, LlcEstimate>,
    labels: &[usize],
) -> Vec<u8> {
    let header =
        ["seed", "status", "loss", "accuracy", "test_loss", "displacement", "alpha", "llc", "llc_se", "cluster"];
    let mut labels = labels.iter();
    let row = |solution: &Solution| {
        let mut row = vec![solution.seed().to_string(), if solution.diverged() { "diverged" } else { "ok" }.to_owned()];
        if !solution.diverged() {
            let (llc, error) =
                llcs.get(&solution.seed()).map_or((f64::NAN, f64::NAN), |llc| (llc.llc, llc.standard_error));
            row.extend(
                [
                    solution.loss,
                    solution.accuracy,
                    solution.test_loss,
                    solution.displacement,
                    solution.alpha,
                    llc,
                    error,
                ]
                .map(number),
            );
            row.extend(labels.next().map(|&label| cluster::name(label)));
        }
        row.resize(header.len(), String::new());
        row
    };
    csv([header.map(str::to_owned).to_vec()].into_iter().chain(solutions.map(row)))
}

/// A row a point: its features as given, and then for each of the `sides` each class's probability, the spread and the
/// likeliest class. A regression has each target's mean, its spread, and that with the noise, all in the label's units.
pub fn predictions<'a>(
    problem: &Problem,
    sides: &[&str],
    slices: impl Iterator<Item = (ndarray::ArrayView2<'a, f64>, Vec<Ensemble>)>,
) -> Vec<u8> {
    let data = &problem.data;
    let ends: Vec<String> = match problem.noise {
        Some(_) => data
            .train
            .target_names
            .iter()
            .flat_map(|name| ["mean", "spread", "sd"].map(|kind| format!("{kind}_{name}")))
            .collect(),
        None => data
            .classes
            .iter()
            .map(|class| format!("p_{class}"))
            .chain(["spread", "class"].map(str::to_owned))
            .collect(),
    };
    let sides = sides.iter().flat_map(|side| ends.iter().map(move |end| format!("{side}_{end}")));
    let header = data.train.names.iter().map(|name| text(name)).chain(sides).collect();
    let rows = slices.flat_map(|(given, ensembles)| {
        let sides: Vec<_> =
            ensembles.into_iter().map(|ensemble| (Predictions::from_ensemble(problem, &ensemble), ensemble)).collect();
        let row = move |point: usize| {
            let side_cells = |(predicted, ensemble): &(Predictions, Ensemble)| -> Vec<String> {
                let is_defined = ensemble.is_defined(point);
                if let Some(with_noise) = &predicted.standard_deviation {
                    let target_values =
                        |target| [&predicted.mean, &predicted.spread, with_noise].map(|all| all[[point, target]]);
                    let values = (0..with_noise.ncols()).flat_map(target_values);
                    return values.map(|value| if is_defined { number(value) } else { String::new() }).collect();
                }
                let numbers = predicted.mean.row(point).into_iter().chain([&ensemble.spread[point]]);
                let class = if is_defined { text(&data.classes[ensemble.choice(point)]) } else { String::new() };
                numbers.map(|&value| number(value)).chain([class]).collect()
            };
            given.row(point).iter().map(|&x| number(x)).chain(sides.iter().flat_map(side_cells)).collect()
        };
        (0..given.nrows()).map(row)
    });
    csv([header].into_iter().chain(rows))
}
