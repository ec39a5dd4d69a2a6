//! Does the LLC predict a cluster's mass? Singular learning theory says that −log mass = n·L + λ·log n + a constant.
//!
//! The loss and the LLC go together across clusters, so the LLC could seem to help only by standing in for the loss. Its
//! coefficient therefore comes from a regression in which the loss has a coefficient of its own.

use moonbayes_core::stats::interval::student_t;
use moonbayes_core::stats::{Basis, Estimate, mean, mean_of, standard_error, variance};
use moonbayes_core::two_sample::Answer;
use serde::{Deserialize, Serialize};

use crate::analysis::clusters::partitions::Partition;
use crate::tempering::Population;

/// A regression on two terms and a constant needs more clusters than this leaves.
const MIN_CLUSTERS: usize = 5;
/// Below this coefficient, leaving the LLC's term out is nearer the truth than the theory's coefficient of 1.
const HALFWAY: f64 = 0.5;
/// If less than this share of the LLCs' scatter is real, and the rest is their error, no coefficient is given.
const MIN_RELIABILITY: f64 = 0.5;

/// One cluster's terms, in nats. What is unknown is not finite.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    /// −log mass, under the posterior and under SGD.
    pub posterior: f64,
    pub sgd: f64,
    /// nβ times the solutions' mean loss.
    pub loss: f64,
    /// λ·log n, with λ the solutions' mean LLC.
    pub llc: Estimate,
    /// The same with λ = (nβ)²·Var L over the posterior's draws in the cluster, which no localization hides.
    pub variance: Estimate,
}

/// How well one kind of λ predicts one kind of mass.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Prediction {
    /// Whether the prediction with λ is better than that by the loss alone, and than no prediction.
    pub answer: Answer,
    /// The number of clusters in which all the terms are known.
    pub clusters: usize,
    /// The coefficient of λ·log n, which the theory says is 1.
    pub coefficient: Estimate,
    /// The standard deviation of each prediction's error, in nats. Only its constant is fitted.
    pub error_with_llc: f64,
    pub error_of_loss: f64,
    /// The same for predicting that all masses are equal.
    pub error_of_equal_masses: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LlcAndMass {
    pub clusters: Vec<Terms>,
    pub posterior: Prediction,
    pub sgd: Prediction,
    pub posterior_by_variance: Prediction,
}

impl LlcAndMass {
    /// On a `partition` of the `population`, for data with this number of `rows`.
    pub fn test(population: &Population, partition: &Partition, rows: usize) -> Self {
        let population = partition.regroup(population);
        let log_n = libm::log(rows as f64);
        let term = |lambda: f64, error: f64| Estimate::normal(lambda * log_n, error * log_n);
        let masses = partition.smc.posterior().masses();
        let losses = population.by_cluster(|member| member.loss);
        let llcs = population.by_cluster(|member| member.llc);
        let terms = |cluster: usize| {
            let llcs = Vec::from_iter(llcs[cluster].iter().copied().filter(|llc| !llc.is_nan()));
            let variance = partition.smc.loss_variance(cluster);
            Terms {
                posterior: if partition.smc.is_visited(cluster) { -libm::log(masses[cluster]) } else { f64::NAN },
                sgd: -libm::log(losses[cluster].len() as f64 / population.members.len() as f64),
                loss: population.n * mean(&losses[cluster]),
                llc: term(mean(&llcs), standard_error(&llcs)),
                variance: term(population.n.powi(2) * variance.value, population.n.powi(2) * variance.error()),
            }
        };
        Self::from_terms((0..partition.k).map(terms).collect())
    }

    fn from_terms(clusters: Vec<Terms>) -> Self {
        Self {
            posterior: Prediction::test(&clusters, |terms| (terms.posterior, terms.llc)),
            sgd: Prediction::test(&clusters, |terms| (terms.sgd, terms.llc)),
            posterior_by_variance: Prediction::test(&clusters, |terms| (terms.posterior, terms.variance)),
            clusters,
        }
    }
}

impl Prediction {
    /// `pick` gives a cluster's −log mass and its λ·log n.
    fn test(clusters: &[Terms], pick: fn(&Terms) -> (f64, Estimate)) -> Self {
        let is_known = |terms: &&Terms| {
            let (measured, term) = pick(terms);
            (measured + terms.loss + term.value + term.error()).is_finite()
        };
        let known: Vec<&Terms> = clusters.iter().filter(is_known).collect();
        let losses: Vec<f64> = known.iter().map(|terms| terms.loss).collect();
        let (measured, terms): (Vec<f64>, Vec<Estimate>) = known.iter().map(|terms| pick(terms)).unzip();
        let error = |share: f64| {
            let miss = |index: usize| measured[index] - losses[index] - share * terms[index].value;
            variance(&Vec::from_iter((0..known.len()).map(miss))).sqrt()
        };
        let (error_with_llc, error_of_loss, error_of_equal_masses) =
            (error(1.0), error(0.0), variance(&measured).sqrt());
        let coefficient =
            if known.len() < MIN_CLUSTERS { Estimate::UNDEFINED } else { coefficient(measured, losses, &terms) };
        let answer = if coefficient.low() > 0.0 && error_with_llc < error_of_loss.min(error_of_equal_masses) {
            Answer::Yes
        } else if coefficient.high() < HALFWAY {
            Answer::No
        } else {
            Answer::Undecided
        };
        Self { answer, clusters: known.len(), coefficient, error_with_llc, error_of_loss, error_of_equal_masses }
    }
}

/// The least-squares coefficient of the `terms`, with Student's interval. Errors in the terms would shrink it, so it is
/// divided by their reliability (Spearman's correction for attenuation).
fn coefficient(measured: Vec<f64>, losses: Vec<f64>, terms: &[Estimate]) -> Estimate {
    let others = Basis::orthonormalize(terms.len(), [losses].into_iter());
    let [x, y] = [terms.iter().map(|term| term.value).collect(), measured].map(|column| others.residual(column));
    let freedom = terms.len() - others.0.len();
    let squares: f64 = x.iter().map(|x| x * x).sum();
    let slope = x.iter().zip(&y).map(|(x, y)| x * y).sum::<f64>() / squares;
    let scatter = x.iter().zip(&y).map(|(x, y)| (y - slope * x).powi(2)).sum::<f64>() / (freedom - 1) as f64;
    let reliability = 1.0 - mean_of(terms, |term| term.error().powi(2)) * freedom as f64 / squares;
    if reliability.is_nan() || reliability < MIN_RELIABILITY {
        return Estimate::UNDEFINED;
    }
    Estimate::with_error(slope / reliability, (scatter / squares).sqrt() / reliability, student_t(freedom - 1))
}

#[cfg(test)]
mod tests {
    use moonbayes_core::random::Key;
    use moonbayes_core::testing::{assert_near, quadratic};

    use super::*;
    use crate::measure::llc::{LlcSampler, LlcSettings, estimate_llc};

    const N: f64 = 2000.0;
    /// The number of curved directions in each of ten regions, which is twice its λ. The others are flat.
    const CURVED: [usize; 10] = [1, 4, 2, 6, 3, 5, 1, 6, 2, 4];

    /// Each region's loss is its least value plus ½·Σ h·w², so that its mass under a normal prior has a closed form. The
    /// curvatures h differ, which the theory's constant does not allow for. The LLCs are estimated as a user's are.
    fn regions() -> Vec<Terms> {
        let settings = LlcSettings {
            sampler: LlcSampler::Hmc,
            localization: 1.0,
            nbeta: Some(N / libm::log(N)),
            chains: 16,
            ..LlcSettings::default()
        };
        let region = |(index, curved): (usize, usize)| {
            let stream = &mut Key::new("regions").with(index as u64).stream();
            let curvatures =
                Vec::from_iter((0..6).map(|axis| f64::from(axis < curved) * libm::exp(0.5 * stream.normal())));
            let loss = 10.0 * stream.uniform();
            let measured = loss + 0.5 * curvatures.iter().map(|h| libm::log(1.0 + N * h)).sum::<f64>();
            let estimate = estimate_llc(&quadratic(&curvatures), &[0.0; 6], &settings, index as u64).unwrap();
            let llc = Estimate::normal(estimate.llc * libm::log(N), estimate.standard_error * libm::log(N));
            Terms { posterior: measured, sgd: loss + stream.normal(), loss, llc, variance: Estimate::UNDEFINED }
        };
        CURVED.into_iter().enumerate().map(region).collect()
    }

    #[test]
    fn a_known_llc_predicts_the_mass_and_shuffled_or_irrelevant_ones_do_not() {
        let regions = regions();
        let found = LlcAndMass::from_terms(regions.clone());
        assert_eq!(found.posterior.answer, Answer::Yes);
        // The estimates are at a smaller nβ and localized, and the curvatures differ, so the coefficient is only near 1.
        assert_near(found.posterior.coefficient.value, 1.0, 0.15);
        assert!(found.posterior.error_with_llc < 0.2 * found.posterior.error_of_loss);
        assert_eq!([found.sgd.answer, found.posterior_by_variance.answer], [Answer::No, Answer::Undecided]);

        let shuffled = |turn: u64| {
            let order = Key::new("shuffle").with(turn).stream().permutation(regions.len());
            let each = regions.iter().zip(order).map(|(own, other)| Terms { llc: regions[other].llc, ..own.clone() });
            LlcAndMass::from_terms(each.collect()).posterior.answer
        };
        // A one-sided test at 2.5% says yes 10 times in 400, give or take 3.
        assert!((0..400).filter(|&turn| shuffled(turn) == Answer::Yes).count() <= 20);
    }

    #[test]
    fn an_llc_that_only_follows_the_loss_or_is_mostly_error_gets_no_credit() {
        let stream = &mut Key::new("test").stream();
        let mut answer = |slope: f64, error: f64| {
            let cluster = |index: u32| {
                let loss = f64::from(index);
                let llc = Estimate::normal(-slope * loss + stream.normal(), error);
                Terms { posterior: 0.1 * stream.normal(), sgd: 0.0, loss, llc, variance: llc }
            };
            LlcAndMass::from_terms((0..10).map(cluster).collect()).posterior
        };
        let follower = answer(1.0, 0.01);
        assert!(follower.error_with_llc < follower.error_of_loss && follower.answer == Answer::No);
        assert_eq!(answer(0.0, 1.5).answer, Answer::Undecided);
    }

    #[test]
    fn a_formula_that_does_worse_than_equal_masses_is_never_a_yes() {
        let stream = &mut Key::new("test").stream();
        let cluster = |_| {
            let llc = Estimate::normal(3.0 * stream.normal(), 0.01);
            let loss = 30.0 * stream.normal();
            Terms { posterior: llc.value + 0.1 * stream.normal(), sgd: 0.0, loss, llc, variance: llc }
        };
        let found = LlcAndMass::from_terms((0..200).map(cluster).collect()).posterior;
        assert!(found.coefficient.low() > 0.9 && found.error_with_llc < found.error_of_loss);
        assert_eq!(found.answer, Answer::Undecided);
    }
}
