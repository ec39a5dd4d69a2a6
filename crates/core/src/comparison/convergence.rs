//! What are a sample's chains worth? A network's weights never mix, so it is judged by its loss and its predictions.

use serde::{Deserialize, Serialize};

use crate::engine::predictions;
use crate::model::Problem;
use crate::model::data::SCORED;
use crate::parallel;
use crate::random::Key;
use crate::sample::draws::{Dependence, Draws, Predict};
use crate::stats::convergence::Convergence;
use crate::stats::{column, variance};

/// So many of the predictions are judged: those that vary most.
const TRACKED_PREDICTIONS: usize = 8;
/// They are chosen among those at so many points.
const CANDIDATE_POINTS: usize = 64;
/// Chains with a larger R-hat have not mixed.
const MAX_RHAT: f64 = 1.1;
/// The usual effective sample size stands unless it is this many times what such chains can be worth.
const ESS_TOLERANCE: f64 = 1.25;

/// How well a sample's Markov chains have mixed, judged by their loss and their most uncertain predictions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainDiagnostics {
    /// How many chains there are.
    pub chains: usize,
    /// How many draws they have in all.
    pub draws: usize,
    /// The largest rank-normalized split R-hat.
    pub rhat: f64,
    /// The smallest bulk effective sample size. Chains that have not mixed are worth about one draw each.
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

    /// Which of so many judged points are looked at.
    pub(super) fn rows(points: usize) -> Vec<usize> {
        Key::new("judged points").stream().subset(points.min(SCORED), CANDIDATE_POINTS)
    }

    /// The same, given what a draw predicts at some points. Losses that are not known are passed over.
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
            // Chains of unequal length are judged by their ends.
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
        // The share 1 − 1/R̂² of the variance lies between the chains, and only more chains average it away. A sum of
        // autocorrelations misses that in chains that are too short for it to end.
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

    /// How many independent draws they are worth. A chain that shows nothing to judge it by is worth one.
    pub fn effective(&self) -> usize {
        (self.ess as usize).clamp(self.chains, self.draws)
    }
}
