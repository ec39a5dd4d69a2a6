//! The tempering rules and their controls, in log masses.

use moonbayes_core::stats::{log_normalize, log_sum_exp, logs, shares};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Integrated,
    Density,
    Mass,
    MassN,
}

impl Rule {
    pub const ALL: [Self; 4] = [Self::Integrated, Self::Density, Self::Mass, Self::MassN];

    /// The reweighting that uses no diffusion theory, and that this rule must beat.
    pub fn control(self) -> Candidate {
        if self == Self::Integrated { Candidate::IntegratedControl } else { Candidate::Reweighted }
    }
}

/// The two readings of the spectral dimension d_s in the paper's Eq. 13, D_ξ = ξ^(2 − 2λ/d_s).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spectral {
    /// Each cluster has its own, 2λα, so that λ cancels.
    Cluster,
    /// All clusters share one value, the median over the seeds of 2λα, so that a cluster's λ sets its D_ξ.
    Shared,
}

/// A distribution over clusters that is made from SGD's solutions and set against a posterior.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Candidate {
    /// Untempered: p_c.
    Sgd,
    /// `Density` at 1/D = 0: Σ ρ(w_i)·exp(−nL_i).
    Reweighted,
    /// Σ ρ(w_i)·exp(−nL_i + L_i/D_c).
    Density,
    /// p_c^D_c.
    Mass,
    /// p_c^(n·D_c).
    MassN,
    /// p_c·Z_c(n)/Z_c(1/D_c).
    Integrated,
    /// `Integrated` at 1/D = 0.
    IntegratedControl,
}

impl Candidate {
    pub const ALL: [Self; 7] = [
        Self::Sgd,
        Self::Reweighted,
        Self::Density,
        Self::Mass,
        Self::MassN,
        Self::Integrated,
        Self::IntegratedControl,
    ];

    /// Whether this candidate needs the [`Integrals`].
    pub fn is_integrated(self) -> bool {
        matches!(self, Self::Integrated | Self::IntegratedControl)
    }

    pub fn uses_diffusion(self) -> bool {
        !matches!(self, Self::Sgd | Self::Reweighted | Self::IntegratedControl)
    }
}

/// Each cluster's partition function Z_c(nβ), which is the integral of ρ·exp(−nβ·L) over it.
pub trait Integrals {
    /// log Z_c(nβ), up to a constant that all clusters and all nβ share. It is NaN where it is not known.
    fn log_z(&self, cluster: usize, nbeta: f64) -> f64;

    /// The log of the cluster's mass under the posterior, which is log Z_c(n) up to a constant.
    fn log_posterior_mass(&self, cluster: usize) -> f64;
}

impl From<Rule> for Candidate {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::Integrated => Self::Integrated,
            Rule::Density => Self::Density,
            Rule::Mass => Self::Mass,
            Rule::MassN => Self::MassN,
        }
    }
}

/// One solution, as tempering sees it.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub cluster: usize,
    pub loss: f64,
    /// What SGD descended: the loss, plus the penalty if there was weight decay.
    pub objective: f64,
    pub log_prior: f64,
    pub alpha: f64,
    pub llc: f64,
    /// The diffusion constant at this solution; NaN unless tempering uses it.
    pub measured_d: f64,
}

impl Member {
    /// A member of which only the loss is known, under a flat prior.
    pub fn with_loss(cluster: usize, loss: f64) -> Self {
        Self { cluster, loss, objective: loss, log_prior: 0.0, alpha: f64::NAN, llc: f64::NAN, measured_d: f64::NAN }
    }
}

/// Solutions in `k` clusters, to be compared with the posterior at sample size `n`.
#[derive(Clone, Debug)]
pub struct Population {
    pub members: Vec<Member>,
    pub k: usize,
    /// The posterior's nβ.
    pub n: f64,
    pub spectral: Spectral,
}

impl Population {
    /// The same clusters with other members, such as a resample or a half.
    #[must_use]
    pub fn with(&self, members: Vec<Member>) -> Self {
        Self { members, ..*self }
    }

    /// The members at these `indices`, put into `k` other clusters. `labels` has one label for each index.
    #[must_use]
    pub fn regrouped(&self, indices: &[usize], labels: impl IntoIterator<Item = usize>, k: usize) -> Self {
        let member = |(&index, cluster): (&usize, usize)| Member { cluster, ..self.members[index] };
        Self { members: indices.iter().zip(labels).map(member).collect(), k, ..*self }
    }

    /// p_c.
    pub fn shares(&self) -> Vec<f64> {
        shares(&self.members.iter().map(|member| member.cluster).collect::<Vec<_>>(), self.k)
    }

    /// One quantity of the members, gathered by cluster.
    pub fn by_cluster(&self, value: impl Fn(&Member) -> f64) -> Vec<Vec<f64>> {
        let mut groups = (0..self.k).map(|_| Vec::with_capacity(2 * self.members.len() / self.k)).collect::<Vec<_>>();
        self.members.iter().for_each(|member| groups[member.cluster].push(value(member)));
        groups
    }

    /// A member's log importance weight, given 1/D of its cluster. At 1/D = 0 it is the control's.
    pub fn log_weight(&self, member: &Member, inverse_d: f64) -> f64 {
        member.log_prior - self.n * member.loss + member.objective * inverse_d
    }

    /// The largest share of the weight that one member has, under `Density` or else under the control.
    pub fn max_weight_share(&self, candidate: Candidate, log_d: &[f64]) -> f64 {
        let inverse_d = |cluster: usize| if candidate == Candidate::Density { libm::exp(-log_d[cluster]) } else { 0.0 };
        let weights = self.members.iter().map(|member| self.log_weight(member, inverse_d(member.cluster))).collect();
        libm::exp(log_normalize(weights).into_iter().fold(f64::NEG_INFINITY, f64::max))
    }

    /// Normalised log masses, given each cluster's log D. They are NaN if a cluster that matters has no D, or lacks an
    /// integral that the candidate needs.
    pub fn log_masses(&self, candidate: Candidate, log_d: &[f64], integrals: Option<&dyn Integrals>) -> Vec<f64> {
        let inverse_d = |cluster: usize| if candidate.uses_diffusion() { libm::exp(-log_d[cluster]) } else { 0.0 };
        let inverse_d: Vec<f64> = (0..self.k).map(inverse_d).collect();
        if matches!(candidate, Candidate::Reweighted | Candidate::Density) {
            let weights = self.by_cluster(|member| self.log_weight(member, inverse_d[member.cluster]));
            return log_normalize(weights.iter().map(|weights| log_sum_exp(weights)).collect());
        }
        let log_mass = |(cluster, log_share): (usize, f64)| match candidate {
            _ if log_share == f64::NEG_INFINITY => log_share,
            Candidate::Mass | Candidate::MassN => self.exponent(candidate, log_d[cluster]) * log_share,
            Candidate::Integrated | Candidate::IntegratedControl => integrals.map_or(f64::NAN, |integrals| {
                log_share + integrals.log_posterior_mass(cluster) - integrals.log_z(cluster, inverse_d[cluster])
            }),
            _ => log_share,
        };
        log_normalize(logs(&self.shares()).into_iter().enumerate().map(log_mass).collect())
    }

    /// The log masses that `rule` would give if all clusters had equal shares, given the `log_masses` that it gave for
    /// `log_shares`.
    pub fn with_uniform_shares(&self, rule: Rule, log_shares: &[f64], log_d: &[f64], log_masses: &[f64]) -> Vec<f64> {
        let log_mass = |cluster: usize| match rule {
            Rule::Integrated | Rule::Density => log_masses[cluster] - log_shares[cluster],
            Rule::Mass | Rule::MassN => -self.exponent(rule.into(), log_d[cluster]) * libm::log(self.k as f64),
        };
        log_normalize((0..self.k).map(log_mass).collect())
    }

    /// The power to which `Mass` or `MassN` raises a share.
    fn exponent(&self, candidate: Candidate, log_d: f64) -> f64 {
        libm::exp(log_d) * if candidate == Candidate::MassN { self.n } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::testing::assert_near;

    use super::*;

    /// Two clusters with the prior masses 1/4 and 3/4, on which the loss is 0.1 and 0.3, at n = 10.
    struct Plateaus;

    impl Integrals for Plateaus {
        fn log_z(&self, cluster: usize, nbeta: f64) -> f64 {
            f64::ln([0.25, 0.75][cluster]) - nbeta * [0.1, 0.3][cluster]
        }

        fn log_posterior_mass(&self, cluster: usize) -> f64 {
            self.log_z(cluster, 10.0)
        }
    }

    fn population(n: f64) -> Population {
        let member = |cluster, loss, log_prior| Member { log_prior, ..Member::with_loss(cluster, loss) };
        Population {
            members: vec![member(0, 0.1, -1.0), member(0, 0.2, -2.0), member(1, 0.3, -0.5)],
            k: 2,
            n,
            spectral: Spectral::Cluster,
        }
    }

    #[test]
    fn each_rule_matches_a_worked_example() {
        // With n = 10 and D = (1/2, 2), each candidate's odds of the first cluster against the second:
        let odds = [
            2.0,
            ((-2f64).exp() + (-4f64).exp()) / (-3.5f64).exp(),
            ((-1.8f64).exp() + (-3.6f64).exp()) / (-3.35f64).exp(),
            (2f64 / 3.0).sqrt() * 9.0,
            (2f64 / 3.0).powi(5) * 3f64.powi(20),
            2.0 * (-0.1f64 * 8.0 + 0.3 * 9.5).exp(),
            2.0 * 2f64.exp(),
        ];
        for (candidate, odds) in Candidate::ALL.into_iter().zip(odds) {
            let masses = population(10.0).log_masses(candidate, &logs(&[0.5, 2.0]), Some(&Plateaus));
            assert_near(masses[1], -odds.ln_1p(), 1e-12);
            assert_near(masses[0] - masses[1], odds.ln(), 1e-12);
        }
    }

    #[test]
    fn weight_decay_enters_only_the_term_that_undoes_sgd() {
        let mut population = population(10.0);
        population.members[2].objective += 0.4;
        let gap = |population: &Population, candidate| {
            population.log_masses(candidate, &logs(&[0.5, 2.0]), None).into_iter().reduce(|a, b| b - a).unwrap()
        };
        let plain = self::population(10.0);
        assert_near(gap(&population, Candidate::Density) - gap(&plain, Candidate::Density), 0.2, 1e-12);
        assert_eq!(gap(&population, Candidate::Reweighted), gap(&plain, Candidate::Reweighted));
    }

    #[test]
    fn a_mass_that_underflows_keeps_its_logarithm() {
        let masses = population(2000.0).log_masses(Candidate::MassN, &[0.0, 0.0], None);
        assert_near(masses[1], -2000.0 * 2f64.ln(), 1e-9);
    }

    #[test]
    fn an_undefined_d_leaves_only_the_rules_undefined() {
        let defined = Candidate::ALL
            .map(|candidate| !population(10.0).log_masses(candidate, &[0.0, f64::NAN], Some(&Plateaus))[0].is_nan());
        assert_eq!(defined, [true, true, false, false, false, false, true]);
    }

    #[test]
    fn uniform_shares_give_what_a_population_with_them_does() {
        let uneven = population(10.0);
        let log_d = logs(&[0.5, 2.0]);
        let even = uneven.with([0, 1, 2, 2].map(|member| uneven.members[member]).to_vec());
        for rule in Rule::ALL {
            let masses = |population: &Population| population.log_masses(rule.into(), &log_d, Some(&Plateaus));
            let uniform = uneven.with_uniform_shares(rule, &logs(&uneven.shares()), &log_d, &masses(&uneven));
            assert_near(uniform[0], masses(&even)[0], 1e-12);
        }
    }
}
