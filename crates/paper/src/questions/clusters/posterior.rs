//! A posterior's cluster masses, with the uncertainty that its independent chains or replicates give.

use moonbayes_core::random::Stream;
use moonbayes_core::stats::interval::{Z, student_t};
use moonbayes_core::stats::{Estimate, Interval, RESAMPLES, bootstrap, column, mean, mean_of, shares, standard_error};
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PosteriorMasses {
    pub kind: PosteriorKind,
    /// Each chain's or replicate's share of draws in each cluster. Draws within one are not independent.
    groups: Vec<Vec<f64>>,
    /// Each one's share of draws that lie among the solutions.
    covered: Vec<f64>,
    pub draws: usize,
}

impl PosteriorMasses {
    /// From at least one group of draws, all of one size.
    pub fn new(kind: PosteriorKind, groups: &[Vec<Assignment>], k: usize) -> Self {
        let masses = |group: &Vec<Assignment>| shares(&group.iter().map(|draw| draw.cluster).collect::<Vec<_>>(), k);
        Self {
            kind,
            groups: groups.iter().map(masses).collect(),
            covered: groups.iter().map(|group| mean_of(group, |draw| f64::from(draw.covered))).collect(),
            draws: groups.iter().map(Vec::len).sum(),
        }
    }

    pub fn masses(&self) -> Vec<f64> {
        mean_masses(&self.groups)
    }

    /// The masses with their intervals.
    pub fn estimates(&self) -> Vec<Estimate> {
        (0..self.groups[0].len()).map(|cluster| self.share(&column(&self.groups, cluster))).collect()
    }

    pub fn coverage(&self) -> Estimate {
        self.share(&self.covered)
    }

    /// A share, given each group's. Wilson's interval is folded in so that a share near 0 or 1, whose
    /// scatter says little, keeps its width.
    fn share(&self, by_group: &[f64]) -> Estimate {
        let (share, groups) = (mean(by_group), by_group.len());
        if groups < 2 {
            return Estimate::new(share, Interval(0.0, 1.0));
        }
        let interval = if self.kind == PosteriorKind::Sgld {
            // A chain that never moves is worth one draw, and so is a chain that shows no variation to judge it by.
            let worth = share * (1.0 - share) / standard_error(by_group).powi(2);
            let worth = if worth.is_finite() { worth.clamp(groups as f64, self.draws as f64) } else { groups as f64 };
            let resampled = bootstrap("chains", RESAMPLES, |stream| mean(&stream.resample(by_group)));
            Interval::percentile(&resampled).hull(Interval::of_share(share, worth, student_t(groups - 1)))
        } else {
            Interval::of_mean(by_group).hull(Interval::of_share(share, self.draws as f64, Z))
        };
        Estimate::new(share, interval.clamp(0.0, 1.0))
    }

    /// Log masses as another run of the sampler might have given them; NaN with a single group.
    pub fn perturbed(&self, stream: &mut Stream) -> Vec<f64> {
        let (centre, count) = (self.masses(), self.groups.len());
        if count < 2 {
            return vec![f64::NAN; centre.len()];
        }
        let (mut masses, independent) = match self.kind {
            PosteriorKind::Sgld => (mean_masses(&stream.resample(&self.groups)), count),
            _ => (self.student_draw(stream), self.draws),
        };
        // A cluster that was never drawn shows no scatter, yet may have mass: Jeffreys' Gamma(½) draws' worth.
        for (mass, _) in masses.iter_mut().zip(centre).filter(|(_, centre)| *centre == 0.0) {
            *mass = stream.normal().powi(2) / 2.0 / independent as f64;
        }
        log_of_clipped(&masses)
    }

    /// Replicates are too few to resample, so this draws from the multivariate t that they imply.
    fn student_draw(&self, stream: &mut Stream) -> Vec<f64> {
        let (centre, count) = (self.masses(), self.groups.len());
        let chi_square: f64 = (1..count).map(|_| stream.normal().powi(2)).sum();
        let mut masses = centre.clone();
        for group in &self.groups {
            let weight = stream.normal() / (chi_square * count as f64).sqrt();
            masses
                .iter_mut()
                .zip(group)
                .zip(&centre)
                .for_each(|((mass, own), centre)| *mass += weight * (own - centre));
        }
        masses
    }
}

fn mean_masses(groups: &[Vec<f64>]) -> Vec<f64> {
    (0..groups[0].len()).map(|cluster| mean(&column(groups, cluster))).collect()
}

/// Normalised log masses from masses that noise may have pushed below zero.
pub fn log_of_clipped(masses: &[f64]) -> Vec<f64> {
    moonbayes_core::stats::log_normalize(masses.iter().map(|mass| libm::log(mass.clamp(0.0, f64::INFINITY))).collect())
}
