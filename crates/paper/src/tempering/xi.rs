//! The diffusion constant D_ξ = ξ^(2 − d_walk) of the paper's Eq. 13, and the scan that fits ξ.

use std::sync::LazyLock;

use moonbayes_core::stats::distance::kl_given;
use moonbayes_core::stats::{argmin, exps, log_normalize, logs, mean_of, median};

use super::rules::{Integrals, Population, Spectral};
use super::settings::Choice;

/// The value that the paper fitted.
pub const PAPER_XI: f64 = 0.5;

/// The values of ξ to scan: from 0.01 to 100, twenty points to a decade.
pub static XI_GRID: LazyLock<Vec<f64>> =
    LazyLock::new(|| (-40..=40).map(|i| libm::pow(10.0, f64::from(i) / 20.0)).collect());

/// log D_ξ: NaN where d_walk is not positive or no float holds D, but 0 at ξ = 1 whatever it is.
pub fn log_d_xi(walk_dimension: f64, log_xi: f64) -> f64 {
    match (2.0 - walk_dimension) * log_xi {
        _ if log_xi == 0.0 => 0.0,
        log_d if walk_dimension > 0.0 && log_d.abs() < 690.0 => log_d,
        _ => f64::NAN,
    }
}

/// What the theory needs of each cluster.
#[derive(Clone, Debug)]
pub struct ClusterProfile {
    /// log p_c.
    pub log_shares: Vec<f64>,
    /// L_c, the members' mean.
    pub losses: Vec<f64>,
    /// The members' mean loss plus any weight decay penalty, which is the objective that SGD minimized.
    pub objectives: Vec<f64>,
    /// The mean over all the members of their measured D.
    pub measured_d: f64,
    /// α_c, the members' median.
    pub alphas: Vec<f64>,
    /// The walk dimensions d_walk = 2λ_c/d_s.
    pub walks: Vec<f64>,
    /// d_s, if one is shared.
    pub spectral_dimension: Option<f64>,
}

impl ClusterProfile {
    pub fn from_population(population: &Population) -> Self {
        let alphas: Vec<f64> =
            population.by_cluster(|member| member.alpha).iter().map(|alphas| median(alphas)).collect();
        let shared = (population.spectral == Spectral::Shared).then(|| {
            median(&population.members.iter().map(|member| 2.0 * member.llc * member.alpha).collect::<Vec<_>>())
        });
        let walk = |llcs: &Vec<f64>, d_s: f64| 2.0 * mean_of(llcs.iter().filter(|llc| !llc.is_nan()), |&llc| llc) / d_s;
        let [mut counts, mut losses, mut objectives] = std::array::from_fn(|_| vec![0.0; population.k]);
        for member in &population.members {
            counts[member.cluster] += 1.0;
            losses[member.cluster] += member.loss;
            objectives[member.cluster] += member.objective;
        }
        let means = |sums: Vec<f64>| sums.iter().zip(&counts).map(|(sum, count)| sum / count).collect();
        Self {
            walks: match shared {
                Some(d_s) => population
                    .by_cluster(|member| member.llc)
                    .iter()
                    .map(|llcs| walk(llcs, if d_s > 0.0 { d_s } else { f64::NAN }))
                    .collect(),
                None => alphas.iter().map(|alpha| 1.0 / alpha).collect(),
            },
            spectral_dimension: shared,
            log_shares: counts.iter().map(|count| libm::log(count / population.members.len() as f64)).collect(),
            losses: means(losses),
            objectives: means(objectives),
            measured_d: mean_of(&population.members, |member| member.measured_d),
            alphas,
        }
    }

    /// Each cluster's [`log_d_xi`].
    pub fn log_d(&self, xi: f64) -> Vec<f64> {
        self.log_d_at(libm::log(xi)).collect()
    }

    fn log_d_at(&self, log_xi: f64) -> impl Iterator<Item = f64> {
        self.walks.iter().map(move |&walk| log_d_xi(walk, log_xi))
    }

    /// The log masses that Lemma 3.3 gives SGD: t_c ∝ exp(−L_c/D_c). A cluster with no members has none.
    pub fn theory(&self, mut log_d: Vec<f64>) -> Vec<f64> {
        for (value, loss) in log_d.iter_mut().zip(&self.objectives) {
            *value = if loss.is_nan() { f64::NEG_INFINITY } else { -loss * libm::exp(-*value) };
        }
        log_normalize(log_d)
    }

    /// The lemma's exact prediction, which also counts each cluster's volume: t_c ∝ Z_c(1/D_c).
    pub fn exact_theory(&self, mut log_d: Vec<f64>, integrals: &dyn Integrals) -> Vec<f64> {
        for (cluster, (value, loss)) in log_d.iter_mut().zip(&self.objectives).enumerate() {
            *value = if loss.is_nan() { f64::NEG_INFINITY } else { integrals.log_z(cluster, libm::exp(-*value)) };
        }
        log_normalize(log_d)
    }

    /// KL(p ‖ t) over the grid: the paper's Fig. 3.
    pub fn scan(&self) -> Vec<f64> {
        self.scan_with(|log_d| self.theory(log_d))
    }

    /// KL(p ‖ t) over the grid for any `theory`, which turns each cluster's log D into log masses.
    pub fn scan_with(&self, theory: impl Fn(Vec<f64>) -> Vec<f64>) -> Vec<f64> {
        static LOG_GRID: LazyLock<Vec<f64>> = LazyLock::new(|| logs(&XI_GRID));
        let shares = exps(&self.log_shares);
        let misfit = |&log_xi: &f64| {
            kl_given(shares.iter().copied(), &self.log_shares, &theory(self.log_d_at(log_xi).collect()))
        };
        LOG_GRID.iter().map(misfit).collect()
    }

    /// The given ξ, or the grid's best.
    pub fn choose(&self, xi: Choice) -> f64 {
        match xi {
            Choice::Fixed(xi) => xi,
            Choice::Fit => argmin(self.scan()).map_or(1.0, |best| XI_GRID[best]),
        }
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::testing::assert_near;

    use super::*;
    use crate::tempering::Member;

    #[test]
    fn the_scan_recovers_the_xi_that_made_the_masses() {
        // At ξ = 10, α = 1/3 gives D = 0.1 and α = 1/4 gives D = 0.01.
        let log_shares = log_normalize(vec![-0.1 / 0.1, -0.02 / 0.01, -0.3 / 0.1]);
        let profile = ClusterProfile {
            log_shares,
            losses: vec![],
            objectives: vec![0.1, 0.02, 0.3],
            measured_d: f64::NAN,
            alphas: vec![],
            walks: vec![3.0, 4.0, 3.0],
            spectral_dimension: None,
        };
        assert_near(profile.choose(Choice::Fit), 10.0, 1e-12);
        assert_near(profile.scan()[60], 0.0, 1e-14);
    }

    #[test]
    fn with_weight_decay_xi_is_fitted_on_the_loss_with_its_penalty() {
        // With α = 1/3, D = 1/ξ, and the odds of 2 between the clusters are exp(ξ·(the gap in the objective)).
        let member = |(cluster, objective)| Member { objective, alpha: 1.0 / 3.0, ..Member::with_loss(cluster, 0.1) };
        let members = [(0, 0.2), (0, 0.2), (1, 0.2 + 2f64.ln() / 10.0)].map(member).to_vec();
        let profile =
            ClusterProfile::from_population(&Population { members, k: 2, n: 9.0, spectral: Spectral::Cluster });
        assert_near(profile.choose(Choice::Fit), 10.0, 1e-12);
    }

    #[test]
    fn a_clusters_llc_sets_its_d_only_if_the_spectral_dimension_is_shared() {
        let member = |(cluster, llc, alpha)| Member { alpha, llc, ..Member::with_loss(cluster, 0.1) };
        let members = [(0, 1.0, 0.5), (0, 2.0, 0.5), (1, 4.0, 0.5)].map(member).to_vec();
        let log_d = |spectral| {
            ClusterProfile::from_population(&Population { members: members.clone(), k: 2, n: 9.0, spectral })
                .log_d(std::f64::consts::E)
        };
        // d_s is the median of 1, 2 and 4, so the walk dimensions are 2·1.5/2 and 2·4/2.
        assert_eq!([Spectral::Cluster, Spectral::Shared].map(log_d), [[0.0, 0.0], [0.5, -2.0]]);
    }

    #[test]
    fn d_is_undefined_without_a_usable_alpha_except_at_one() {
        let profile = ClusterProfile {
            log_shares: logs(&[0.25; 4]),
            losses: vec![],
            objectives: vec![0.1; 4],
            measured_d: f64::NAN,
            alphas: vec![],
            walks: vec![-5.0, f64::NAN, 1e4, 4.0],
            spectral_dimension: None,
        };
        assert_eq!(profile.log_d(1.0), [0.0; 4]);
        let log_d = profile.log_d(0.5);
        assert!(log_d[..3].iter().all(|value| value.is_nan()));
        assert_near(log_d[3], 4f64.ln(), 1e-15);
        assert_eq!(profile.choose(Choice::Fit), 1.0);
    }
}
