//! A posterior's cluster masses, with the uncertainty that its independent chains or replicates give.

use moonbayes_core::random::Stream;
use moonbayes_core::stats::interval::{Z, student_t};
use moonbayes_core::stats::{
    Estimate, Interval, RESAMPLES, bootstrap, column, logs, mean, mean_of, shares, standard_error,
};
use serde::{Deserialize, Serialize};

use crate::cluster::Assignment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PosteriorKind {
    /// The paper's protocol.
    Sgld,
    /// The reference.
    Smc,
    /// The reference at the matched β, or at a fitted or chosen one.
    SmcTempered,
}

impl PosteriorKind {
    pub const ALL: [Self; 3] = [Self::Smc, Self::Sgld, Self::SmcTempered];
}

/// The replicates that an estimate rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replicates {
    All,
    /// The even-numbered replicates (0) or the odd-numbered ones (1).
    Half(usize),
}

/// How much each replicate counts in an estimate, and in one draw of that estimate's error.
pub struct ReplicateWeights {
    mean: Vec<f64>,
    error: Vec<f64>,
}

impl ReplicateWeights {
    /// Equal weights for the replicates that are `used`, and zero weights for the error.
    pub fn new(count: usize, used: Replicates) -> Self {
        let is_used = |replicate: usize| used == Replicates::All || used == Replicates::Half(replicate % 2);
        let size = (0..count).filter(|&replicate| is_used(replicate)).count() as f64;
        Self {
            mean: (0..count).map(|replicate| f64::from(is_used(replicate)) / size).collect(),
            error: vec![0.0; count],
        }
    }

    /// Replicates are too few to resample, so the error is a draw of the multivariate t that their scatter implies. A half
    /// of the replicates uses the scatter of all of them.
    pub fn perturbed(count: usize, used: Replicates, stream: &mut Stream) -> Self {
        let Self { mean: weights, .. } = Self::new(count, used);
        let size = weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
        let chi_square: f64 = (1..count).map(|_| stream.normal().powi(2)).sum();
        let error: Vec<f64> = (0..count).map(|_| stream.normal() / (chi_square * size).sqrt()).collect();
        let centre = mean(&error);
        Self { mean: weights, error: error.iter().map(|weight| weight - centre).collect() }
    }

    /// The estimate and its error, given each replicate's own `value`.
    pub fn combine(&self, value: impl Fn(usize) -> f64) -> (f64, f64) {
        let mut estimate = 0.0;
        let mut error = 0.0;
        for (replicate, (mean, weight)) in self.mean.iter().zip(&self.error).enumerate() {
            let value = value(replicate);
            estimate += mean * value;
            error += weight * value;
        }
        (estimate, error)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PosteriorMasses {
    pub kind: PosteriorKind,
    /// Each chain's or replicate's share of draws in each cluster. Draws within one are not independent.
    groups: Vec<Vec<f64>>,
    /// Each group's share of draws that lie among the solutions.
    covered: Vec<f64>,
    /// The number of draws or, if they are weighted, their effective sample size.
    pub draws: usize,
    /// If this posterior's nβ is itself an estimate: how each mass changes over that interval, with the value at 0.
    changes_with_nbeta: Vec<Estimate>,
}

impl PosteriorMasses {
    /// Counts the masses in at least one group of draws, all of one size.
    pub fn new(kind: PosteriorKind, groups: &[Vec<Assignment>], k: usize) -> Self {
        let masses = |group: &Vec<Assignment>| shares(&group.iter().map(|draw| draw.cluster).collect::<Vec<_>>(), k);
        let covered = groups.iter().map(|group| mean_of(group, |draw| f64::from(draw.covered))).collect();
        Self::from_groups(kind, groups.iter().map(masses).collect(), covered, groups.iter().map(Vec::len).sum())
    }

    /// Builds the estimate from each group's masses and coverage.
    pub fn from_groups(kind: PosteriorKind, groups: Vec<Vec<f64>>, covered: Vec<f64>, draws: usize) -> Self {
        Self { kind, groups, covered, draws, changes_with_nbeta: Vec::new() }
    }

    /// Allows for the error of its nβ, given the masses at the lower end of that interval, at its value and at its upper end.
    pub fn with_uncertain_nbeta(self, [low, middle, high]: [Vec<f64>; 3]) -> Self {
        let change = |c: usize| Estimate::new(0.0, Interval(low[c] - middle[c], high[c] - middle[c]));
        Self { changes_with_nbeta: (0..middle.len()).map(change).collect(), ..self }
    }

    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    pub fn masses(&self) -> Vec<f64> {
        mean_masses(&self.groups)
    }

    /// The masses with their intervals.
    pub fn estimates(&self) -> Vec<Estimate> {
        (0..self.groups[0].len()).map(|cluster| self.share(&column(&self.groups, cluster))).collect()
    }

    /// The coverage, without its interval.
    pub fn covered(&self) -> f64 {
        mean(&self.covered)
    }

    pub fn coverage(&self) -> Estimate {
        self.share(&self.covered)
    }

    /// A share, given each group's. Wilson's interval is folded in so that a share near 0 or 1, whose
    /// scatter says little, keeps its width.
    fn share(&self, by_group: &[f64]) -> Estimate {
        let share = mean(by_group);
        let groups = by_group.len();
        if groups < 2 {
            return Estimate::new(share, Interval(0.0, 1.0));
        }
        let interval = if self.kind == PosteriorKind::Sgld {
            // A chain that never moves counts as one draw, and so does a chain that shows no variation to judge it by.
            let effective_size = share * (1.0 - share) / standard_error(by_group).powi(2);
            let effective_size = if effective_size.is_finite() {
                effective_size.clamp(groups as f64, self.draws as f64)
            } else {
                groups as f64
            };
            let resampled = bootstrap("chains", RESAMPLES, |stream| mean(&stream.resample(by_group)));
            Interval::percentile(&resampled).hull(Interval::wilson(share, effective_size, student_t(groups - 1)))
        } else {
            Interval::t_interval(by_group).hull(Interval::wilson(share, self.draws as f64, Z))
        };
        Estimate::new(share, interval.clamp(0.0, 1.0))
    }

    /// The log masses, estimated from only the replicates that are `used`.
    pub fn log_masses(&self, used: Replicates) -> Vec<f64> {
        if used == Replicates::All {
            return logs(&self.masses());
        }
        let weights = ReplicateWeights::new(self.groups(), used);
        (0..self.groups[0].len()).map(|c| libm::log(weights.combine(|group| self.groups[group][c]).0)).collect()
    }

    /// Log masses as another run of the sampler might have given them; NaN with a single group.
    ///
    /// Equal streams weigh the replicates alike, so estimates that share replicates keep their correlation.
    pub fn perturbed(&self, used: Replicates, stream: &mut Stream) -> Vec<f64> {
        let centre = self.masses();
        let count = self.groups();
        if count < 2 {
            return vec![f64::NAN; centre.len()];
        }
        let (mut masses, independent) = if self.kind == PosteriorKind::Sgld {
            (mean_masses(&stream.resample(&self.groups)), count)
        } else {
            let weights = ReplicateWeights::perturbed(count, used, stream);
            let combined = (0..centre.len()).map(|c| weights.combine(|group| self.groups[group][c]));
            (combined.map(|(mass, error)| mass + error).collect(), self.draws)
        };
        // A cluster that was never drawn shows no scatter, yet may have mass: give it a Gamma(½) count, from Jeffreys'
        // prior.
        for (mass, _) in masses.iter_mut().zip(centre).filter(|(_, centre)| centre * (self.draws as f64) < 0.5) {
            *mass = mass.max(0.0) + stream.normal().powi(2) / 2.0 / independent as f64;
        }
        if !self.changes_with_nbeta.is_empty() {
            let z = stream.normal();
            masses.iter_mut().zip(&self.changes_with_nbeta).for_each(|(mass, change)| *mass += change.moved(z));
        }
        log_of_clipped(&masses)
    }
}

fn mean_masses(groups: &[Vec<f64>]) -> Vec<f64> {
    (0..groups[0].len()).map(|cluster| mean(&column(groups, cluster))).collect()
}

/// Normalised log masses from masses that noise may have pushed below zero.
pub fn log_of_clipped(masses: &[f64]) -> Vec<f64> {
    moonbayes_core::stats::log_normalize(masses.iter().map(|mass| libm::log(mass.clamp(0.0, f64::INFINITY))).collect())
}
