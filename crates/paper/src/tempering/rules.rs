//! The three tempering rules and the control, in log masses.

use moonbayes_core::stats::{log_normalize, log_sum_exp, logs, shares};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Density,
    Mass,
    MassN,
}

/// The two readings of the spectral dimension d_s in the paper's Eq. 13, D_ξ = ξ^(2 − 2λ/d_s).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spectral {
    /// Each cluster has its own, 2λα, so that λ cancels.
    Cluster,
    /// One for all, the median over the seeds of 2λα, so that a cluster's λ sets its D_ξ.
    Shared,
}

/// A distribution over clusters that is made from SGD's solutions and set against a posterior.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Candidate {
    /// Untempered: p_c.
    Sgd,
    /// The control, with no diffusion theory: Σ ρ(w_i)·exp(−nL_i).
    Reweighted,
    /// Σ ρ(w_i)·exp(−nL_i + L_i/D_c).
    Density,
    /// p_c^D_c.
    Mass,
    /// p_c^(n·D_c).
    MassN,
}

impl Candidate {
    pub const ALL: [Self; 5] = [Self::Sgd, Self::Reweighted, Self::Density, Self::Mass, Self::MassN];
}

impl From<Rule> for Candidate {
    fn from(rule: Rule) -> Self {
        match rule {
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
    pub fn heaviest(&self, candidate: Candidate, log_d: &[f64]) -> f64 {
        let inverse_d = |cluster: usize| if candidate == Candidate::Density { libm::exp(-log_d[cluster]) } else { 0.0 };
        let weights = self.members.iter().map(|member| self.log_weight(member, inverse_d(member.cluster))).collect();
        libm::exp(log_normalize(weights).into_iter().fold(f64::NEG_INFINITY, f64::max))
    }

    /// Normalised log masses, given each cluster's log D. They are NaN if a cluster that matters has no D.
    pub fn log_masses(&self, candidate: Candidate, log_d: &[f64]) -> Vec<f64> {
        let weighted = |inverse_d: Vec<f64>| {
            let weights = self.by_cluster(|member| self.log_weight(member, inverse_d[member.cluster]));
            weights.iter().map(|weights| log_sum_exp(weights)).collect()
        };
        let powered = |factor: f64| {
            let power = |(log_p, &log_d): (f64, &f64)| {
                if log_p.is_finite() { factor * libm::exp(log_d) * log_p } else { log_p }
            };
            logs(&self.shares()).into_iter().zip(log_d).map(power).collect()
        };
        log_normalize(match candidate {
            Candidate::Sgd => logs(&self.shares()),
            Candidate::Reweighted => weighted(vec![0.0; self.k]),
            Candidate::Density => weighted(log_d.iter().map(|&log_d| libm::exp(-log_d)).collect()),
            Candidate::Mass => powered(1.0),
            Candidate::MassN => powered(self.n),
        })
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::testing::assert_near;

    use super::*;

    fn population(n: f64) -> Population {
        let member =
            |cluster, loss, log_prior| Member { cluster, loss, objective: loss, log_prior, alpha: 0.25, llc: 1.0 };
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
        ];
        for (candidate, odds) in Candidate::ALL.into_iter().zip(odds) {
            let masses = population(10.0).log_masses(candidate, &logs(&[0.5, 2.0]));
            assert_near(masses[1], -odds.ln_1p(), 1e-12);
            assert_near(masses[0] - masses[1], odds.ln(), 1e-12);
        }
    }

    #[test]
    fn weight_decay_enters_only_the_term_that_undoes_sgd() {
        let mut population = population(10.0);
        population.members[2].objective += 0.4;
        let gap = |population: &Population, candidate| {
            population.log_masses(candidate, &logs(&[0.5, 2.0])).into_iter().reduce(|a, b| b - a).unwrap()
        };
        let plain = self::population(10.0);
        assert_near(gap(&population, Candidate::Density) - gap(&plain, Candidate::Density), 0.2, 1e-12);
        assert_eq!(gap(&population, Candidate::Reweighted), gap(&plain, Candidate::Reweighted));
    }

    #[test]
    fn a_mass_that_underflows_keeps_its_logarithm() {
        let masses = population(2000.0).log_masses(Candidate::MassN, &[0.0, 0.0]);
        assert_near(masses[1], -2000.0 * 2f64.ln(), 1e-9);
    }

    #[test]
    fn an_undefined_d_leaves_only_the_rules_undefined() {
        let defined =
            Candidate::ALL.map(|candidate| !population(10.0).log_masses(candidate, &[0.0, f64::NAN])[0].is_nan());
        assert_eq!(defined, [true, true, false, false, false]);
    }
}
