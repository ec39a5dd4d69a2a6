//! How far are the solutions from the posterior, from each tempered posterior, and at each time in their training?

use moonbayes_core::comparison::distance::{MAX_DRAWS_PER_CURVE_POINT, PredictionCloud, Separation};
use moonbayes_core::comparison::{ComparedSample, Comparison, Predicted};
use moonbayes_core::engine::predictions;
use moonbayes_core::reference::{Reference, Rung};
use moonbayes_core::sample::draws::Draws;
use moonbayes_core::stats::Estimate;
use serde::{Deserialize, Serialize};

use super::Experiment;

/// The distance of the solutions from one posterior. The names here and below are keys of summary.json.
#[derive(Clone, Serialize, Deserialize)]
pub struct Distance {
    pub nbeta: f64,
    #[serde(rename = "value,interval")]
    pub distance: Estimate,
    /// The distance between two halves of that posterior, and then the distance from that posterior to the prior.
    pub floor: f64,
    pub prior: f64,
    pub spread_ratio: Estimate,
    /// The distance with each prediction replaced by its class; undefined for regression.
    pub labels: Estimate,
}

impl Distance {
    /// From the `comparison` of the solutions with the posterior at this nβ, and that posterior's `floor`.
    pub fn measure(
        nbeta: f64,
        sides: [&ComparedSample; 2],
        comparison: &Comparison,
        floor: Option<&Comparison>,
        prior: &Predicted,
    ) -> Self {
        let [own, posterior] = sides.map(|side| &side.predicted.cloud);
        let likelihood = sides[0].problem.network.likelihood;
        let labels = if likelihood.is_regression() {
            Estimate::UNDEFINED
        } else {
            own.in_labels(likelihood).separation_from(&posterior.in_labels(likelihood)).distance
        };
        Self {
            nbeta,
            distance: comparison.distance,
            floor: floor.map_or(f64::NAN, |floor| floor.distance.value),
            prior: prior.cloud.separation_from(posterior).distance.value,
            spread_ratio: comparison.spread_ratio,
            labels,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct AtRung {
    pub nbeta: f64,
    #[serde(rename = "value,interval")]
    pub distance: Estimate,
}

/// The distance of the solutions from the posterior at one epoch of training.
#[derive(Serialize, Deserialize)]
pub struct AtEpoch {
    pub epoch: usize,
    #[serde(rename = "value,interval")]
    pub distance: Estimate,
    pub spread_ratio: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Distances {
    pub posterior: Distance,
    /// The distance from the tempered posterior at the matched nβ.
    pub tempered: Option<Distance>,
    pub by_nbeta: Vec<AtRung>,
    pub by_epoch: Vec<AtEpoch>,
}

impl Distances {
    /// Adds the two curves. Both pass through the distance from the `posterior`; their other points are from fewer draws.
    pub fn measure(
        experiment: &Experiment,
        reference: &Reference,
        posterior: Distance,
        tempered: Option<Distance>,
    ) -> Self {
        let network = &experiment.problem.network;
        let columns = experiment.problem.data.scoring_points().columns();
        let cloud = |draws: &Draws| {
            PredictionCloud::from_draws(draws, MAX_DRAWS_PER_CURVE_POINT, &|weights| {
                predictions(network, weights, &columns)
            })
        };

        let solutions = cloud(&experiment.sgd);
        let at_rung = |Rung { nbeta, draws, .. }: &Rung| {
            let is_posterior = *nbeta == posterior.nbeta;
            let distance =
                if is_posterior { posterior.distance } else { solutions.separation_from(&cloud(draws)).distance };
            AtRung { nbeta: *nbeta, distance }
        };
        let by_nbeta = reference.rungs.iter().map(at_rung).collect();

        let posterior_cloud = cloud(&reference.posterior().draws);
        let at_epoch = |(epoch, draws): (usize, Draws)| {
            let Separation { distance, spread_ratio } = if epoch == experiment.settings.sgd.epochs {
                Separation { distance: posterior.distance, spread_ratio: posterior.spread_ratio }
            } else {
                cloud(&draws).separation_from(&posterior_cloud)
            };
            AtEpoch { epoch, distance, spread_ratio: spread_ratio.value }
        };
        let by_epoch = experiment.snapshots().into_iter().map(at_epoch).collect();
        Self { posterior, tempered, by_nbeta, by_epoch }
    }
}
