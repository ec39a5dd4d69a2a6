//! Whether points to predict at are on their original scale, or standardized as a run's data.csv is.

use std::collections::HashSet;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, require};
use moonbayes_core::model::data::{Data, features};
use moonbayes_core::stats::extent;
use ndarray::{Array2, ArrayView1};

/// A value is outside the data if it lies this many standard deviations beyond their range.
const MARGIN: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Units {
    /// As in the table that the run was made from
    Original,
    /// As in the run's data.csv and test.csv
    Standardized,
}

/// Infers the points' units. They are taken to be original, unless the points are rows of the run's own standardized
/// data. If they only look standardized, the error asks the user to say.
pub fn infer(points: &Array2<f64>, data: &Data) -> Result<Units> {
    let Some(scales) = &data.scales else { return Ok(Units::Original) };
    let [as_given, standardized] = [None, Some(&scales[..])].map(|scales| features(points, scales));
    let sets = || [&data.train].into_iter().chain(&data.test).map(|set| &set.features);
    let bits = |row: ArrayView1<f32>| row.iter().map(|x| x.to_bits()).collect::<Vec<_>>();
    let own: HashSet<Vec<u32>> = sets().flat_map(|set| set.rows().into_iter().map(bits)).collect();
    let are_own = |points: &Array2<f32>| points.rows().into_iter().all(|row| own.contains(&bits(row)));
    // Round numbers can be rows of the standardized data by chance.
    let is_no_chance = as_given.iter().any(|x| (16.0 * x).fract() != 0.0) || sets().any(|set| *set == as_given);
    if are_own(&standardized) {
        return Ok(Units::Original);
    }
    if are_own(&as_given) && is_no_chance {
        return Ok(Units::Standardized);
    }
    let share_outside = |points: &Array2<f32>, feature: usize| {
        let (low, high) = extent(data.train.features.column(feature).iter().map(|&x| f64::from(x))).unwrap_or_default();
        let is_outside = |x: &&f32| !(low - MARGIN..=high + MARGIN).contains(&f64::from(**x));
        points.column(feature).iter().filter(is_outside).count() as f64 / points.nrows() as f64
    };
    let fit_as_given = (0..scales.len()).all(|feature| share_outside(&as_given, feature) <= 0.1);
    let misfit = if fit_as_given {
        (0..scales.len()).find(|&feature| share_outside(&standardized, feature) > 0.5)
    } else {
        None
    };
    require!(
        misfit.is_none(),
        advice: ["original", "standardized"].map(|units| Advice::option("units", units));
        "on their original scale these points lie outside the data in `{}`, but they would fit if they are standardized as the run's data.csv is; say which with --units original or --units standardized",
        misfit.map_or("", |feature| &data.train.names[feature])
    );
    Ok(Units::Original)
}
