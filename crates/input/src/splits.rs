//! Whether two runs' data are splits of one table.

use moonbayes_core::model::data::{Data, Dataset, Scale};
use moonbayes_core::stats::{mean, mean_of, variance};

/// Rounding moves a column's mean by less than this share of its standard deviation.
const ROUNDING: f64 = 1e-4;

/// The features and then the targets or the class, in their own units, over the training and the test rows. A column that
/// is constant in training is NaN if it was standardized, since its test values are then lost.
fn columns(data: &Data) -> Vec<Vec<f64>> {
    let sets = || [&data.train].into_iter().chain(&data.test);
    let restored = |part: fn(&Dataset) -> &ndarray::Array2<f32>, scales: &Option<Vec<Scale>>| {
        let restore_column = |column: usize| {
            let scale = scales.as_ref().map_or(Scale::NONE, |scales| scales[column]);
            let restore = |&x: &f32| if scale.deviation() > 0.0 { scale.restore(x.into()) } else { f64::NAN };
            sets().flat_map(|set| part(set).column(column).into_iter().map(restore)).collect()
        };
        Vec::from_iter((0..part(&data.train).ncols()).map(restore_column))
    };
    let mut all = restored(|set| &set.features, &data.scales);
    all.extend(restored(|set| &set.targets, &data.target_scales));
    if !data.train.is_regression() {
        all.push(sets().flat_map(|set| &set.labels).map(|&label| label.into()).collect());
    }
    all
}

/// Whether both have the same rows, in any order. The test compares each column's mean and its mean product with the
/// label.
pub fn have_the_same_rows(one: &Data, other: &Data) -> bool {
    let [first, second] = [one, other].map(columns);
    if one.classes != other.classes || first.len() != second.len() || first[0].len() != second[0].len() {
        return false;
    }
    let units: Vec<[f64; 2]> = first.iter().map(|column| [mean(column), variance(column).sqrt()]).collect();
    let moments = |columns: &[Vec<f64>], column: usize| {
        let at = |column: usize, row: usize| (columns[column][row] - units[column][0]) / units[column][1].max(1e-30);
        let rows = 0..columns[0].len();
        [mean_of(rows.clone(), |row| at(column, row)), mean_of(rows, |row| at(column, row) * at(first.len() - 1, row))]
    };
    let differs = |column| {
        let [first, second] = [moments(&first, column), moments(&second, column)];
        (first[0] - second[0]).abs() > ROUNDING || (first[1] - second[1]).abs() > ROUNDING
    };
    !(0..first.len()).any(differs)
}
