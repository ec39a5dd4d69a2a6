//! Is SGD's ensemble Bayesian where it matters, in its predictions?

pub mod fit;
pub mod maps;

use moonbayes_core::comparison::Comparison;
use moonbayes_core::comparison::scores::Scores;
use moonbayes_core::posterior::Posterior;
use moonbayes_core::sample::draws::Draws;
use moonbayes_core::stats::Estimate;
use serde::{Deserialize, Serialize};

use fit::RegressionFit;
use maps::Maps;

/// Intervals are over the points. The names, but for the last two, are keys of summary.json.
#[derive(Serialize, Deserialize)]
pub struct Predictive {
    /// Whether the points were held out from training.
    pub held_out: bool,
    pub points: usize,
    /// The share of points at which the two ensembles choose the same class.
    pub agreement: Estimate,
    /// The mean total variation between their predictions.
    pub tv: Estimate,
    /// The mean total variation between two halves of the posterior's replicates.
    pub tv_floor: f64,
    pub sgd: Option<Scores>,
    pub smc: Scores,
    pub maps: Option<Maps>,
    /// The fits of a regression's first few targets.
    pub fits: Vec<RegressionFit>,
}

impl Predictive {
    /// `own` has the solutions and their comparison with the posterior. Without it, what compares the two is undefined.
    pub fn compute(posterior: &Posterior, own: Option<(&Draws, &Comparison)>) -> Self {
        let problem = posterior.problem();
        let reference = posterior.reference();
        let draws = &reference.posterior().draws;
        let points = problem.data.judged_points();
        let (solutions, comparison) = own.unzip();
        let maps = match solutions {
            Some(solutions) if !points.is_regression() => {
                Maps::compute(problem, [&solutions.networks, &draws.networks])
            }
            _ => None,
        };
        Self {
            held_out: problem.data.test.is_some(),
            points: points.len(),
            agreement: comparison.map_or(Estimate::UNDEFINED, |comparison| comparison.agreement),
            tv: comparison.map_or(Estimate::UNDEFINED, |comparison| comparison.predictive_tv),
            tv_floor: posterior.floor().map_or(f64::NAN, |floor| floor.predictive_tv.value),
            sgd: comparison.map(|comparison| comparison.scores.clone()),
            smc: posterior.scores(),
            maps,
            fits: posterior.noise().map_or_else(Vec::new, |noise| {
                RegressionFit::by_target(
                    problem,
                    noise.value,
                    &points,
                    &Vec::from_iter([draws].into_iter().chain(solutions)),
                )
            }),
        }
    }
}
