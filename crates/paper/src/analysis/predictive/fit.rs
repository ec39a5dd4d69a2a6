//! A regression's predictions, for drawing: a band over its one feature, or else against what was observed.

use moonbayes_core::comparison::scores::LEVEL;
use moonbayes_core::engine::predictions;
use moonbayes_core::model::Problem;
use moonbayes_core::model::data::Dataset;
use moonbayes_core::parallel;
use moonbayes_core::sample::draws::Draws;
use moonbayes_core::stats::{Interval, extent, mean, mean_of, normal_cdf, quantile, solve_until};
use serde::{Deserialize, Serialize};

const TARGETS: usize = 3;
const NETWORKS: usize = 512;
const POINTS: usize = 200;
/// The number of nodes in a band, and the share of the data's range by which it extends past the data on each side.
const NODES: usize = 64;
const MARGIN: f64 = 0.25;

#[derive(Serialize, Deserialize)]
pub struct RegressionFit {
    pub target: String,
    /// If the data has only one feature: its name, and some training points.
    pub feature: Option<(String, Vec<(f64, f64)>)>,
    /// The predictions of the posterior, and then of the solutions if there are any.
    pub sides: Vec<Vec<Predicted>>,
}

#[derive(Serialize, Deserialize)]
pub struct Predicted {
    /// The one feature, or else the observed target.
    pub at: f64,
    pub mean: f64,
    /// The central 90% of the networks' outputs, and of new points with their noise.
    pub networks: Interval,
    pub points: Interval,
}

impl RegressionFit {
    /// The fit of each of the first few targets, for a regression with this noise.
    pub fn by_target(problem: &Problem, noise: f64, scored: &Dataset, samples: &[&Draws]) -> Vec<Self> {
        let train = &problem.data.train;
        let is_band = train.names.len() == 1;
        let shown = if is_band { train } else { scored }.sample("drawn points", POINTS);
        let (low, high) = extent(train.features.iter().map(|&x| f64::from(x))).unwrap_or_default();
        let node =
            |i: usize| (low + (high - low) * ((1.0 + 2.0 * MARGIN) * i as f64 / (NODES - 1) as f64 - MARGIN)) as f32;
        let columns: Vec<f32> = if is_band { (0..NODES).map(node).collect() } else { shown.columns() };
        let count = columns.len() / train.names.len();
        let predict = |draws: &&Draws| {
            parallel::map(draws.thinned(NETWORKS).networks, |weights| predictions(&problem.network, weights, &columns))
        };
        let predicted: Vec<_> = samples.iter().map(predict).collect();
        let fit_target = |(target, name): (usize, &String)| {
            let observed = |point: usize| f64::from(shown.targets[[point, target]]);
            let at = |side: &Vec<Vec<f32>>, point: usize| {
                let outputs: Vec<f64> = side.iter().map(|one| one[target * count + point].into()).collect();
                Predicted::from_draws(if is_band { columns[point].into() } else { observed(point) }, &outputs, noise)
            };
            let data = || (0..shown.len()).map(|point| (shown.features[[point, 0]].into(), observed(point))).collect();
            Self {
                target: name.clone(),
                feature: is_band.then(|| (train.names[0].clone(), data())),
                sides: predicted.iter().map(|side| parallel::map(0..count, |point| at(side, point))).collect(),
            }
        };
        train.target_names.iter().enumerate().take(TARGETS).map(fit_target).collect()
    }
}

impl Predicted {
    fn from_draws(at: f64, outputs: &[f64], noise: f64) -> Self {
        let tails = [0.5 - LEVEL / 2.0, 0.5 + LEVEL / 2.0];
        let (least, most) = extent(outputs.iter().copied()).unwrap_or_default();
        let below = |y: f64| mean_of(outputs, |output| normal_cdf((y - output) / noise));
        let range = [least - 2.0 * noise, most + 2.0 * noise];
        let [low, high] = tails.map(|tail| solve_until(below, tail, range, |low, high| high - low < 0.01 * noise));
        Self {
            at,
            mean: mean(outputs),
            networks: Interval(quantile(outputs, tails[0]), quantile(outputs, tails[1])),
            points: Interval(low, high),
        }
    }
}
