//! Convergence diagnostics for a sample's Markov chains. A network's weights never mix, so the diagnostics use its loss
//! and its predictions.

use serde::{Deserialize, Serialize};

use crate::engine::predictions;
use crate::model::Problem;
use crate::model::data::MAX_DISTANCE_POINTS;
use crate::parallel;
use crate::random::Key;
use crate::sample::draws::{Dependence, Draws, Predict};
use crate::stats::convergence::Convergence;
use crate::stats::{column, variance};

/// The number of predictions to diagnose. Those with the largest variance are chosen.
const TRACKED_PREDICTIONS: usize = 8;
/// The number of points from whose predictions those are chosen.
const CANDIDATE_POINTS: usize = 64;
/// Chains with a larger R-hat have not mixed.
const MAX_RHAT: f64 = 1.1;
/// For unmixed chains, the usual effective sample size is kept unless it exceeds the bound implied by R-hat by this
/// factor.
const ESS_TOLERANCE: f64 = 1.25;

/// How well a sample's Markov chains have mixed, judged by their loss and their most uncertain predictions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainDiagnostics {
    /// The number of chains.
    pub chains: usize,
    /// The total number of draws in all the chains.
    pub draws: usize,
    /// The largest rank-normalized split R-hat.
    pub rhat: f64,
    /// The smallest bulk effective sample size. Chains that have not mixed count for about one draw each.
    pub ess: f64,
}

#[doc(hidden)]
impl ChainDiagnostics {
    /// `None` unless the draws are chains.
    pub fn from_draws(problem: &Problem, draws: &Draws) -> Option<Self> {
        let points = problem.data.judged_points();
        let columns = points.select(&Self::rows(points.len())).columns();
        Self::in_predictions(draws, &|weights| predictions(&problem.network, weights, &columns))
    }

    /// The rows to diagnose, chosen among the given number of judged points.
    pub(super) fn rows(points: usize) -> Vec<usize> {
        Key::new("judged points").stream().subset(points.min(MAX_DISTANCE_POINTS), CANDIDATE_POINTS)
    }

    /// As [`Self::from_draws`], given a function that returns a draw's predictions at some points. Unknown losses are
    /// ignored.
    pub fn in_predictions(draws: &Draws, predict: Predict) -> Option<Self> {
        if draws.dependence != Dependence::Chains || draws.is_empty() {
            return None;
        }
        let predicted = parallel::map(&draws.networks, |draw| predict(draw));
        let series = |i| column(&predicted, i).into_iter().map(f64::from).collect::<Vec<_>>();
        let mut all: Vec<(f64, Vec<f64>)> =
            (0..predicted[0].len()).map(series).map(|values| (variance(&values), values)).collect();
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        let diagnose = |values: &Vec<f64>| {
            // Chains of unequal length are cut to the shortest, keeping their last draws.
            let chains = draws.by_group(values);
            let length = chains.iter().map(Vec::len).min().unwrap_or(0);
            Convergence::from_chains(
                &chains.iter().map(|chain| chain[chain.len() - length..].to_vec()).collect::<Vec<_>>(),
            )
        };
        let found = parallel::map(
            all.iter().take(TRACKED_PREDICTIONS).map(|(_, values)| values).chain([&draws.losses]),
            diagnose,
        );
        let (rhat, ess) =
            found.iter().fold((f64::NAN, f64::NAN), |(rhat, ess), one| (one.rhat.max(rhat), one.ess_bulk.min(ess)));
        let mut found = Self { chains: draws.groups(), draws: draws.len(), rhat, ess };
        // A fraction 1 − 1/R̂² of the variance lies between the chains, and only more chains average it away. The sum
        // of autocorrelations misses this if the chains are too short for the autocorrelation to decay.
        let between_chain_ess = found.chains as f64 / (1.0 - 1.0 / (rhat * rhat));
        if found.is_unmixed() && ess > ESS_TOLERANCE * between_chain_ess {
            found.ess = between_chain_ess;
        }
        Some(found)
    }

    /// Whether the chains disagree too much for any sample of them to pass as the posterior.
    pub fn is_unmixed(&self) -> bool {
        self.rhat > MAX_RHAT
    }

    /// The effective sample size as a whole number. If it is undefined, each chain counts as one draw.
    pub fn effective(&self) -> usize {
        (self.ess as usize).clamp(self.chains, self.draws)
    }
}
