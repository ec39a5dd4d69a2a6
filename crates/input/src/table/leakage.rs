//! Features that would give the label away: copies of it, and columns that number or identify the rows.

use std::collections::HashSet;

use moonbayes_core::error::{Result, require};
use moonbayes_core::stats::extent;
use ndarray::{Array1, ArrayView1};

use super::columns::{is_called_id, named, whole_numbers};
use super::layout::Table;
use super::words::{is_among, words};
use crate::DataSettings;
use crate::points::RawData;

/// A column of such a name is a feature even if it goes up by one from row to row.
const MEASURES: &str = "x t time year month week day hour minute second age step epoch dose depth";
/// A pattern in fewer rows than this may be chance.
const MIN_ROWS: usize = 8;

/// Whether the values are consecutive whole numbers, each once, in any order.
fn counts_rows(values: ArrayView1<f64>) -> bool {
    let span = extent(values.iter().copied()).map_or(0.0, |(low, high)| high - low + 1.0);
    let whole = values.iter().filter(|x| x.fract() == 0.0).map(|&x| x as i64);
    values.len() >= MIN_ROWS && span == values.len() as f64 && whole.collect::<HashSet<_>>().len() == values.len()
}

/// The features that map one to one onto a `label`. Any two columns whose values never repeat do so trivially. The
/// label must therefore either repeat in rows that differ, or be monotonic in one feature among several.
fn copies_of(label: ArrayView1<f64>, data: &RawData) -> Vec<usize> {
    let mut order: Vec<usize> = (0..label.len()).collect();
    order.sort_by(|&a, &b| label[a].total_cmp(&label[b]));
    let groups: Vec<&[usize]> = order.chunk_by(|&a, &b| label[a] == label[b]).collect();
    let differs = |pair: &&[usize]| !data.classes.is_empty() || data.values.row(pair[0]) != data.values.row(pair[1]);
    let repeats = groups.iter().flat_map(|rows| rows.windows(2)).filter(differs).count();
    let may_be_in_step = groups.len() >= 2 * MIN_ROWS && data.values.ncols() > 1;
    let is_copy = |&feature: &usize| {
        let values = data.values.column(feature);
        let value_per_label = || groups.iter().map(|rows| values[rows[0]]);
        groups.iter().all(|rows| rows.iter().all(|&row| values[row] == values[rows[0]]))
            && (repeats >= MIN_ROWS
                || may_be_in_step && (value_per_label().is_sorted() || value_per_label().rev().is_sorted()))
            && value_per_label().map(f64::to_bits).collect::<HashSet<_>>().len() == groups.len()
    };
    (0..data.values.ncols()).filter(is_copy).collect()
}

/// Refuses any of the `features` that may leak the label, and asks the user to keep or drop it. Their values are in
/// `data`, with each category as its index.
pub fn refuse(table: &Table, settings: &DataSettings, features: &[usize], data: &RawData) -> Result<()> {
    let is_counter = |&feature: &usize| {
        let column = features[feature];
        let name = &table.names[features[feature]];
        let is_measure = features.len() == 1 || words(name).iter().any(|word| is_among(word, MEASURES)) && name != "X";
        let is_id = is_called_id(name) && whole_numbers(table, column).is_some();
        !table.categories.contains_key(&column) && (is_id || !is_measure && counts_rows(data.values.column(feature)))
    };
    let counters = (0..features.len()).filter(is_counter).collect();
    let classes: Array1<f64> = data.labels.iter().map(|&class| class.into()).collect();
    let labels = data.targets.columns().into_iter().chain((!classes.is_empty()).then(|| classes.view()));
    let copies = labels.flat_map(|label| copies_of(label, data)).collect();

    let dropped = named(table, "data.drop", settings.drop.as_ref())?;
    let kept = named(table, "data.keep", settings.keep.as_ref())?;
    let suspects: [(Vec<usize>, &str); 2] = [
        (counters, "may only number the rows or identify them"),
        (copies, "maps one to one onto the label, so it may be a copy of it"),
    ];
    for (found, why) in suspects {
        let columns = Vec::from_iter(found.iter().map(|&feature| features[feature]).filter(|at| !kept.contains(at)));
        let leave_out = table.flag("data.drop", &[&dropped[..], &columns].concat());
        let keep = table.flag("data.keep", &[&kept[..], &columns].concat());
        require!(
            columns.is_empty(),
            advice: [leave_out, keep];
            "column `{}` {why}, and would then give the label away; leave it out with {leave_out}, or keep it as a feature with {keep}",
            table.listed(&columns)
        );
    }
    Ok(())
}
