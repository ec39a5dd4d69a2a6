//! Did the SGLD chains mix, or do their masses only repeat where they were started?

use moonbayes_core::stats::convergence::Convergence;
use moonbayes_core::stats::distance::total_variation;
use moonbayes_core::stats::{logs, mean_of, shares};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mixing {
    /// Chains that are used, and those left out for a non-finite weight or loss.
    pub chains: usize,
    pub diverged: usize,
    pub loss: Convergence,
    /// For each cluster, the convergence of the indicator that a draw is in it.
    pub membership: Vec<Convergence>,
    /// Whether the loss and every cluster's membership converged.
    pub converged: bool,
    /// The share of chains that are ever in another cluster than that of their start.
    pub changed_cluster: f64,
    /// Each cluster's share of the starts.
    pub start_shares: Vec<f64>,
    /// The total variation between the chains' masses and `start_shares`.
    pub tv_from_starts: f64,
}

impl Mixing {
    /// Measures the mixing from each chain's starting cluster, and each draw's cluster and loss.
    pub fn measure(starts: &[usize], clusters: &[Vec<usize>], losses: &[Vec<f64>], k: usize, diverged: usize) -> Self {
        let inside = |c: usize| {
            clusters.iter().map(|chain| chain.iter().map(|&at| f64::from(at == c)).collect()).collect::<Vec<_>>()
        };
        let membership: Vec<_> = (0..k).map(|c| Convergence::from_chains(&inside(c))).collect();
        let loss = Convergence::from_chains(losses);
        let start_shares = shares(starts, k);
        Self {
            chains: starts.len(),
            diverged,
            converged: diverged == 0 && loss.converged && membership.iter().all(|cluster| cluster.converged),
            loss,
            membership,
            changed_cluster: mean_of(starts.iter().zip(clusters), |(start, chain)| {
                f64::from(chain.iter().any(|at| at != start))
            }),
            tv_from_starts: total_variation(&logs(&shares(&clusters.concat(), k)), &logs(&start_shares)),
            start_shares,
        }
    }
}
