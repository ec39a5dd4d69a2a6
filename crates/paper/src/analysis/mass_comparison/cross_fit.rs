//! The total variation between cluster masses, measured on solutions and replicates that were not used to fit the
//! clusters.
//!
//! The plug-in value is too high: noise adds to it in every cluster, and clusters favour the solutions that they were fitted
//! to. So one half fits the clusters and picks those in which the candidate has more mass than the posterior. The other half
//! measures that excess, and then the two swap. The mean is unbiased for a lower bound on the total variation.

use moonbayes_core::stats::distance::total_variation;
use moonbayes_core::stats::interval::Z;
use moonbayes_core::stats::{Estimate, Interval, normal_quantile, quantile};
use serde::{Deserialize, Serialize};

use super::bootstrapped_fit::{BootstrappedFit, ClusteredSeeds, Resampled, Unknown, resamples_for};
use super::fit::TemperingFit;
use crate::analysis::clusters::SmcAnalysis;
use crate::analysis::clusters::partitions::{CrossFitted, Partition};
use crate::analysis::clusters::posterior::Replicates;
use crate::analysis::clusters::smc::Target;
use crate::tempering::{Candidate, Population, Tempering};

/// A difference on either of two partitions decides, so the lower end is wrong half as often as a 95% interval's.
const LOWER_TAIL: f64 = 0.0125;
const UPPER_TAIL: f64 = 0.025;
/// The replicates may limit a test whose interval is wider, by this factor, than counting the seeds makes it.
const WIDENED: f64 = 1.15;

/// The test on one partition.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOutTest {
    pub cells: usize,
    pub tv: Estimate,
    /// How far the interval reaches above its value, and how far it would from the seeds' binomial error alone.
    pub margin: f64,
    pub margin_of_seeds: f64,
    pub unknown: Option<Unknown>,
}

impl HeldOutTest {
    fn unknown(cells: usize, why: Unknown) -> Self {
        Self { cells, tv: Estimate::UNDEFINED, margin: f64::NAN, margin_of_seeds: f64::NAN, unknown: Some(why) }
    }

    pub fn is_limited_by_replicates(&self) -> bool {
        self.margin > WIDENED * self.margin_of_seeds
    }
}

/// A candidate, and the posterior that it should match.
#[derive(Clone, Copy)]
pub struct Question {
    pub candidate: Candidate,
    pub target: Target,
}

/// One half's measure of the excess: its value, and its value in each resample.
type Excess = Result<Resampled<f64>, Unknown>;

/// Each question's test on each partition, as `[question][partition]`.
pub fn test(
    population: &Population,
    tempering: Tempering,
    smc: &SmcAnalysis,
    questions: &[Question],
) -> Vec<Vec<HeldOutTest>> {
    let mut candidates: Vec<Candidate> = questions.iter().map(|question| question.candidate).collect();
    candidates.sort_unstable();
    candidates.dedup();
    let tester = Tester { population, tempering, smc, questions, candidates };
    let by_partition: Vec<Vec<HeldOutTest>> = smc.partitions.all.iter().map(|partition| tester.on(partition)).collect();
    (0..questions.len()).map(|question| moonbayes_core::stats::column(&by_partition, question)).collect()
}

struct Tester<'a> {
    population: &'a Population,
    tempering: Tempering,
    smc: &'a SmcAnalysis,
    questions: &'a [Question],
    candidates: Vec<Candidate>,
}

impl Tester<'_> {
    /// Tests each question on one partition.
    fn on(&self, CrossFitted { whole, by_half }: &CrossFitted) -> Vec<HeldOutTest> {
        let all_unknown = |why| vec![HeldOutTest::unknown(whole.k, why); self.questions.len()];
        let Some(by_half) = by_half else { return all_unknown(Unknown::FewSolutions) };
        if whole.smc.replicates() < 2 {
            return all_unknown(Unknown::OneReplicate);
        }
        let everyone = whole.regroup(self.population);
        let fit = ClusteredSeeds::new(&everyone, self.tempering, Some(&whole.smc)).fit(&self.candidates);
        let [first, second] = [0, 1].map(|half| self.excesses(&by_half[half], half));
        let combine = |(question, halves): (&Question, (Excess, Excess))| match halves {
            (Ok(first), Ok(second)) => {
                let posterior = whole.smc.at_target(question.target).log_masses(Replicates::All);
                self.combined(
                    whole.k,
                    [first, second],
                    total_variation(&posterior, &fit.log_masses[&question.candidate]),
                )
            }
            (Err(why), _) | (_, Err(why)) => HeldOutTest::unknown(whole.k, why),
        };
        self.questions.iter().zip(first.into_iter().zip(second)).map(combine).collect()
    }

    /// Measures each question's excess on a partition that was fitted to this `half`.
    fn excesses(&self, partition: &Partition, half: usize) -> Vec<Excess> {
        let populations =
            self.smc.partitions.halves.each_ref().map(|indices| partition.regroup_some(self.population, indices));
        let [choosing, measuring] = [half, 1 - half].map(|half| ClusteredSeeds {
            replicates: Replicates::Half(half),
            ..ClusteredSeeds::new(&populations[half], self.tempering, Some(&partition.smc))
        });
        let choice = choosing.fit(&self.candidates);
        let bootstrapped_fit = BootstrappedFit::new(measuring, &self.candidates, resamples_for(partition.labels.len()));
        let excess = |&Question { candidate, target }: &Question| {
            if let Some(why) =
                choosing.unknown(&choice, candidate).or(measuring.unknown(&bootstrapped_fit.fit, candidate))
            {
                return Err(why);
            }
            let posterior = partition.smc.at_target(target);
            let own = &choice.log_masses[&candidate];
            let theirs = posterior.log_masses(choosing.replicates);
            let chosen: Vec<usize> = (0..partition.k).filter(|&cell| own[cell] > theirs[cell]).collect();
            let in_those = |b: &[f64], fit: &TemperingFit| {
                chosen.iter().map(|&cell| libm::exp(fit.log_masses[&candidate][cell]) - libm::exp(b[cell])).sum()
            };
            Ok(bootstrapped_fit.against(&posterior).measure(in_those))
        };
        self.questions.iter().map(excess).collect()
    }

    /// The mean of the two halves, with an interval that also reaches the `plug_in` value. Cells that the halves pick badly
    /// make the mean too low, which must not pass for agreement.
    fn combined(&self, cells: usize, [first, second]: [Resampled<f64>; 2], plug_in: f64) -> HeldOutTest {
        let value = 0.5 * (first.value + second.value);
        let errors: Vec<f64> =
            first.resamples.iter().zip(&second.resamples).map(|(a, b)| 0.5 * (a + b) - value).collect();
        // Resampling a few seeds can show no scatter at all, and it takes the draws of a chain to be independent.
        let binomial_variance = |count: usize| 0.25 / count.max(1) as f64;
        let seeds = self.population.members.len();
        let effective = self.smc.effective_solutions;
        let least_error = binomial_variance(effective.min(seeds)).sqrt();
        let from_dependence = (binomial_variance(effective) - binomial_variance(seeds)).max(0.0).sqrt();
        let margin = |sign: f64, tail: f64| {
            // A resample without masses could be anywhere.
            let outward: Vec<f64> =
                errors.iter().map(|error| if error.is_nan() { 1.0 } else { sign * error }).collect();
            let z = -normal_quantile(tail);
            libm::hypot(quantile(&outward, 1.0 - tail).max(0.0), z * from_dependence).max(z * least_error)
        };
        let (below, above) = (margin(-1.0, LOWER_TAIL), margin(1.0, UPPER_TAIL));
        let interval = Interval(value - below, (value.max(0.0) + above).max(plug_in));
        let tv = Estimate::new(value, interval).clamp(0.0, 1.0);
        HeldOutTest { cells, tv, margin: above, margin_of_seeds: Z * least_error, unknown: None }
    }
}
