//! What decides where a seed ends: its start, or the noise? A steady state forgets its start.

use moonbayes_core::parallel;
use moonbayes_core::stats::distance::total_variation;
use moonbayes_core::stats::interval::student_t;
use moonbayes_core::stats::{Estimate, Interval, RESAMPLES, bootstrap, logs, mean_of, shares, standard_error};
use moonbayes_core::two_sample::spaces::{FeatureSpace, Spaces};
use serde::{Deserialize, Serialize};

use super::Experiment;
use super::clusters::Clustered;
use crate::dynamics::twins::{TwinPair, noiseless_steps};
use crate::measure::solution::Provenance;

/// A memory above this means that the initialization decides the result. Below 1 minus this, it has been forgotten.
const REMEMBERED: f64 = 0.8;

#[derive(Serialize, Deserialize)]
pub struct Twins {
    pub noiseless: Result<TwinAgreement, MissingTwins>,
    pub reshuffled: Result<TwinAgreement, MissingTwins>,
}

/// Why there are no twins of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MissingTwins {
    Imported,
    NoneAsked,
    NotRun,
    NotPlainSgd,
    TooCostly,
    /// Fewer than three pairs have not diverged.
    TooFew,
}

/// How closely the twins of one kind resemble their seeds. The names are keys of summary.json.
#[derive(Serialize, Deserialize)]
pub struct TwinAgreement {
    /// Pairs in which neither diverged.
    pub seeds: usize,
    /// The share of twins in their seed's cluster, and the share that independent twins would have.
    pub same_cluster: Estimate,
    pub chance: f64,
    /// The total variation between the twins' cluster masses and their seeds'.
    pub mass_tv: Estimate,
    /// The memory at the end of training.
    pub memory: Memory,
    pub by_epoch: Vec<Memory>,
}

/// 1 if the start decides everything, and 0 in a steady state.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Memory {
    pub epoch: usize,
    pub weights: Estimate,
    pub function: Estimate,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DecidingFactor {
    Start,
    Noise,
    Both,
}

impl Memory {
    pub fn deciding_factor(&self) -> DecidingFactor {
        match self.weights.interval.hull(self.function.interval) {
            Interval(low, _) if low > REMEMBERED => DecidingFactor::Start,
            Interval(_, high) if high < 1.0 - REMEMBERED => DecidingFactor::Noise,
            _ => DecidingFactor::Both,
        }
    }
}

impl Twins {
    pub fn compare(experiment: &Experiment, clustered: Option<&Clustered>) -> Self {
        let sgd = &experiment.settings.sgd;
        let lacking = if experiment.provenance == Provenance::Imported {
            Some(MissingTwins::Imported)
        } else if experiment.settings.twins.seeds == 0 {
            Some(MissingTwins::NoneAsked)
        } else if experiment.twins.is_empty() {
            Some(MissingTwins::NotRun)
        } else {
            None
        };
        let no_noiseless = if noiseless_steps(sgd, experiment.problem.n()).is_some() {
            None
        } else if sgd.is_plain() {
            Some(MissingTwins::TooCostly)
        } else {
            Some(MissingTwins::NotPlainSgd)
        };
        let measure_kind = |absence: Option<MissingTwins>, path| {
            absence.map_or_else(|| TwinAgreement::measure(experiment, clustered, path), Err)
        };
        Self {
            noiseless: measure_kind(lacking.or(no_noiseless), |pair| &pair.noiseless),
            reshuffled: measure_kind(lacking, |pair| &pair.reshuffled),
        }
    }
}

impl TwinAgreement {
    fn measure(
        experiment: &Experiment,
        clustered: Option<&Clustered>,
        path: fn(&TwinPair) -> &Vec<f32>,
    ) -> Result<Self, MissingTwins> {
        let sgd = &experiment.settings.sgd;
        let dim = experiment.problem.network.dim();
        let spaces = Spaces::for_problem(experiment.problem);
        let mut pairs: Vec<[Vec<&[f32]>; 2]> = Vec::new();
        for (seed, twin) in experiment.twins.iter().map(|&(seed, pair)| (seed, path(pair))) {
            if let Ok(index) = experiment.solutions.binary_search_by_key(&seed, |solution| solution.seed())
                && twin.iter().all(|w| w.is_finite())
            {
                pairs.push([experiment.solutions[index].trajectory.path(), twin.chunks(dim).collect()]);
            }
        }
        if pairs.len() < 3 {
            return Err(MissingTwins::TooFew);
        }
        let at = |time: usize| [0, 1].map(|side| pairs.iter().map(|pair| pair[side][time]).collect::<Vec<_>>());
        let memory_at = |(time, epoch): (usize, usize)| {
            let [weights, function] = FeatureSpace::BOTH.map(|aspect| {
                memory(&at(time).map(|side| side.iter().map(|weights| spaces.coordinates(aspect, weights)).collect()))
            });
            Memory { epoch, weights, function }
        };
        let by_epoch = parallel::map(sgd.path_epochs().into_iter().enumerate(), memory_at);
        let mut agreement = Self {
            seeds: pairs.len(),
            same_cluster: Estimate::UNDEFINED,
            chance: f64::NAN,
            mass_tv: Estimate::UNDEFINED,
            memory: by_epoch[by_epoch.len() - 1],
            by_epoch,
        };
        if let Some(clustered) = clustered {
            let [own, twins] = at(agreement.by_epoch.len() - 1).map(|side| clustered.labels(&side));
            agreement.count(&own.into_iter().zip(twins).collect::<Vec<_>>(), clustered.k());
        }
        Ok(agreement)
    }

    /// Fills in the cluster statistics, from the cluster of each seed and of its twin.
    fn count(&mut self, labels: &[(usize, usize)], k: usize) {
        let masses = |labels: &[(usize, usize)]| {
            <[Vec<usize>; 2]>::from(labels.iter().copied().unzip()).map(|side| shares(&side, k))
        };
        let distance = |[own, twins]: [Vec<f64>; 2]| total_variation(&logs(&own), &logs(&twins));
        let [own, twins] = masses(labels);
        self.same_cluster = Estimate::wilson(mean_of(labels, |(own, twin)| f64::from(own == twin)), labels.len());
        self.chance = own.iter().zip(&twins).map(|(p, q)| p * q).sum();
        let resampled = bootstrap("twins", RESAMPLES, |stream| distance(masses(&stream.resample(labels))));
        self.mass_tv = Estimate::bootstrap_distance(distance([own, twins]), &resampled);
        // If no twin moved, every resample gives zero, though a share as large as this might move.
        let unseen = Estimate::wilson(0.0, labels.len()).high();
        self.mass_tv.interval = self.mass_tv.interval.hull(Interval(self.mass_tv.value, unseen));
    }
}

/// 1 − (a twin's mean squared distance from its own seed)/(that from the other seeds), with a jackknife interval.
///
/// The divisor is 2·Var x when twins and seeds have one distribution. Unlike that, it stays fair when they do not.
fn memory([own, twins]: &[Vec<Vec<f32>>; 2]) -> Estimate {
    let count = own.len() as f64;
    let centre =
        |side: &[Vec<f32>]| (0..side[0].len()).map(|i| mean_of(side, |point| point[i].into())).collect::<Vec<f64>>();
    let square = |a: &[f32], b: &[f64]| a.iter().zip(b).map(|(&a, b)| (f64::from(a) - b).powi(2)).sum::<f64>();
    // Each point's squared distances from all the points of the other side, summed.
    let to_all = |side: &[Vec<f32>], other: &[Vec<f32>]| {
        let centre = centre(other);
        let scatter: f64 = other.iter().map(|point| square(point, &centre)).sum();
        side.iter().map(|point| count * square(point, &centre) + scatter).collect::<Vec<_>>()
    };
    let paired: Vec<f64> =
        own.iter().zip(twins).map(|(a, b)| square(a, &b.iter().map(|&b| b.into()).collect::<Vec<_>>())).collect();
    let rows = to_all(own, twins);
    let columns = to_all(twins, own);
    let diagonal = paired.iter().sum::<f64>();
    let all = rows.iter().sum::<f64>();
    let ratio = |diagonal: f64, all: f64, count: f64| 1.0 - diagonal * (count - 1.0) / (all - diagonal);
    let without: Vec<f64> = (0..own.len())
        .map(|i| ratio(diagonal - paired[i], all - rows[i] - columns[i] + paired[i], count - 1.0))
        .collect();
    let estimate = ratio(diagonal, all, count);
    let margin = student_t(own.len() - 1) * (count - 1.0) * standard_error(&without);
    Estimate::new(estimate, Interval(estimate - margin, estimate + margin).clamp(f64::NEG_INFINITY, 1.0))
}

#[cfg(test)]
mod tests {
    use moonbayes_core::random::Key;

    use super::*;

    #[test]
    fn memory_is_the_share_of_variance_that_twins_have_in_common_and_its_interval_covers_that() {
        for (shared, shrink, truth) in [(0.0, 1.0, 0.0), (0.7, 1.0, 0.7), (0.0, 0.0, 0.0)] {
            let covers = |run: u64| {
                let mut stream = Key::new("test").with(run).stream();
                let starts: Vec<[f64; 5]> =
                    (0..100).map(|_| [(); 5].map(|()| stream.normal() * f64::sqrt(shared))).collect();
                let mut side = |scale: f64| {
                    let end = |start: &[f64; 5]| {
                        start.map(|x| (x + scale * stream.normal() * f64::sqrt(1.0 - shared)) as f32).to_vec()
                    };
                    starts.iter().map(end).collect()
                };
                let Interval(low, high) = memory(&[side(1.0), side(shrink)]).interval;
                assert!(high - low < 0.3);
                f64::from(low - 1e-9 <= truth && truth <= high + 1e-9)
            };
            assert!(mean_of(0..400, covers) > 0.95 - 3.0 * 0.011, "{shared} {shrink}");
        }
    }
}
