//! Rank-normalised split R-hat and bulk ESS (Vehtari et al., 2021), with ArviZ's conventions.

use serde::{Deserialize, Serialize};

use super::{mean, mean_of, median, normal_quantile, ranks, variance};

/// Longer chains are thinned to this, because the autocorrelation's cost is quadratic at worst.
const MAX_DRAWS: usize = 10_000;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Convergence {
    pub rhat: f64,
    pub ess_bulk: f64,
    /// R-hat under 1.01, ESS of 400 or more, and no chain constant.
    pub converged: bool,
}

impl Convergence {
    /// The diagnostics for chains of equal length. They are undefined if a chain has fewer than four draws, a draw is
    /// not finite, or all draws are equal.
    pub fn from_chains(chains: &[Vec<f64>]) -> Self {
        let constant = |chain: &Vec<f64>| chain.iter().all(|&draw| draw == chain[0]);
        let usable = chains.iter().all(|chain| chain.len() >= 4 && chain.iter().all(|draw| draw.is_finite()));
        if !usable || chains.iter().flatten().all(|&draw| draw == chains[0][0]) {
            return Self { rhat: f64::NAN, ess_bulk: f64::NAN, converged: false };
        }
        let stride = chains[0].len().div_ceil(MAX_DRAWS);
        let half = chains[0].len().div_ceil(stride) / 2;
        let mut halves = Vec::new();
        for chain in chains {
            let thinned: Vec<f64> = chain.iter().copied().step_by(stride).collect();
            halves.extend(thinned[..half].iter().chain(&thinned[thinned.len() - half..]));
        }
        let centre = median(&halves);
        let folded: Vec<f64> = halves.iter().map(|draw| (draw - centre).abs()).collect();
        let bulk = normal_scores(&halves);
        let rhat = rhat(&bulk, half).max(rhat(&normal_scores(&folded), half));
        let ess_bulk = effective_sample_size(&bulk, half);
        Self { rhat, ess_bulk, converged: rhat < 1.01 && ess_bulk >= 400.0 && !chains.iter().any(constant) }
    }
}

fn normal_scores(draws: &[f64]) -> Vec<f64> {
    ranks(draws).iter().map(|rank| normal_quantile((rank - 0.375) / (draws.len() as f64 + 0.25))).collect()
}

struct Variances {
    /// The mean variance within chains.
    within: f64,
    /// The estimate of the variance that also counts the spread between chains.
    pooled: f64,
}

fn variances(draws: &[f64], length: usize) -> Variances {
    let within =
        mean_of(draws.chunks(length), |chain| if chain.iter().all(|&x| x == chain[0]) { 0.0 } else { variance(chain) });
    let between = variance(&draws.chunks(length).map(mean).collect::<Vec<_>>());
    Variances { within, pooled: within * (length - 1) as f64 / length as f64 + between }
}

fn rhat(draws: &[f64], length: usize) -> f64 {
    let Variances { within, pooled } = variances(draws, length);
    (pooled / within).sqrt()
}

/// Geyer's initial monotone sequence: autocorrelations are summed in pairs while the pairs stay positive.
fn effective_sample_size(draws: &[f64], length: usize) -> f64 {
    let Variances { within, pooled } = variances(draws, length);
    let centre = |chain: &[f64]| {
        let centre = mean(chain);
        chain.iter().map(|draw| draw - centre).collect()
    };
    let centred: Vec<Vec<f64>> = draws.chunks(length).map(centre).collect();
    let correlation = |lag: usize| {
        let covariance =
            mean_of(&centred, |chain| chain.iter().zip(&chain[lag..]).map(|(a, b)| a * b).sum::<f64>() / length as f64);
        if lag == 0 { 1.0 } else { 1.0 - (within - covariance) / pooled }
    };
    let mut lag = 0;
    let mut sum = 0.0;
    let mut ceiling = f64::INFINITY;
    let last_even = loop {
        let even = correlation(lag);
        let odd = correlation(lag + 1);
        if lag + 4 >= length || even + odd <= 0.0 {
            break if even + odd >= 0.0 { even } else { even.max(0.0) };
        }
        ceiling = ceiling.min(even + odd);
        sum += ceiling;
        lag += 2;
    };
    let total = draws.len() as f64;
    total / (2.0 * sum - 1.0 + last_even).max(1.0 / libm::log10(total))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_near;

    #[test]
    fn fixed_arrays_match_arviz() {
        #[derive(Deserialize)]
        struct Case {
            chains: Vec<Vec<f64>>,
            #[serde(rename = "r_hat")]
            rhat: f64,
            ess_bulk: f64,
        }
        let cases: Vec<Case> = serde_json::from_str(include_str!("../../../../tests/reference/arviz.json")).unwrap();
        assert_eq!(cases.len(), 5);
        for case in cases {
            let ours = Convergence::from_chains(&case.chains);
            assert_near(ours.rhat, case.rhat, 1e-9);
            assert_near(ours.ess_bulk, case.ess_bulk, 1e-6);
        }
    }

    #[test]
    fn constant_and_non_finite_chains_never_count_as_converged() {
        let mut stream = crate::random::Key::new("test").stream();
        let good: Vec<Vec<f64>> = (0..4).map(|_| (0..500).map(|_| stream.normal()).collect()).collect();
        assert!(Convergence::from_chains(&good).converged);
        let mut broken = good.clone();
        broken[1][7] = f64::NAN;
        let rare_visit = |chain| (0..500).map(|draw| f64::from(chain == 0 && draw % 250 == 0)).collect();
        for chains in [
            broken,
            vec![vec![1.0; 500]; 4],
            vec![vec![0.0; 500], vec![1.0; 500]],
            (0..4).map(rare_visit).collect(),
            vec![],
        ] {
            assert!(!Convergence::from_chains(&chains).converged);
        }
    }
}
