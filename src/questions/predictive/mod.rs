//! Is SGD's ensemble Bayesian where it matters, in its predictions?

pub mod fit;
pub mod maps;
pub mod scores;

use serde::{Deserialize, Serialize};

use crate::measure::prediction::Ensemble;
use crate::model::Problem;

use crate::engine::predictions;
use crate::model::draws::Draws;
use crate::stats::interval::Z;
use crate::stats::{Interval, mean, mean_of};
use fit::Fit;
use maps::Maps;
use scores::Scores;

/// At most so many points are scored.
const MOST_POINTS: usize = 8192;

/// Intervals are over the points. The names, but for the last two, are keys of summary.json.
#[derive(Serialize, Deserialize)]
pub struct Predictive {
    /// Whether the points were held out from training.
    pub held_out: bool,
    pub points: usize,
    /// The share of points at which the two ensembles choose the same class.
    pub agreement: f64,
    pub agreement_interval: Interval,
    /// The mean total variation between their predictions.
    pub tv: f64,
    pub tv_interval: Interval,
    /// The same between two halves of the posterior's replicates.
    pub tv_floor: f64,
    pub sgd: Option<Scores>,
    pub smc: Scores,
    pub maps: Option<Maps>,
    /// For a regression's first few targets.
    pub fits: Vec<Fit>,
}

impl Predictive {
    /// What compares the two is undefined without a sample of one's `own`.
    pub fn of(problem: &Problem, own: Option<&Draws>, posterior: &Draws) -> Self {
        let points = problem.data.test.as_ref().unwrap_or(&problem.data.train).sample("scored points", MOST_POINTS);
        let columns = points.columns();
        let of = |networks: &[&[f32]]| Ensemble::of(&problem.network, networks, &columns);
        let (sgd, smc) = (own.map(|own| of(&own.networks)), of(&posterior.networks));
        let choosing = sgd.as_ref().filter(|_| !points.is_regression());
        let agreement = choosing.map_or(f64::NAN, |sgd| {
            mean_of(0..points.len(), |point| f64::from(sgd.choice(point) == smc.choice(point)))
        });
        let distances = sgd.as_ref().map(|sgd| sgd.distances(&smc)).unwrap_or_default();
        let score = |(ensemble, draws): (&Ensemble, &Draws)| {
            Scores::of(problem, &points, ensemble, &draws.networks, |weights| {
                predictions(&problem.network, weights, &columns)
            })
        };
        Self {
            held_out: problem.data.test.is_some(),
            points: points.len(),
            agreement,
            agreement_interval: Interval::of_share(agreement, points.len() as f64, Z),
            tv: mean(&distances),
            tv_interval: Interval::of_mean(&distances).clamp(0.0, 1.0),
            tv_floor: posterior
                .halves()
                .map_or(f64::NAN, |[first, second]| mean(&of(&first.networks).distances(&of(&second.networks)))),
            sgd: sgd.as_ref().zip(own).map(score),
            smc: score((&smc, posterior)),
            maps: own
                .filter(|_| !points.is_regression())
                .and_then(|own| Maps::of(problem, [&own.networks, &posterior.networks])),
            fits: Fit::of(problem, &points, &[posterior].into_iter().chain(own).collect::<Vec<_>>()),
        }
    }
}
