//! The posterior's cluster masses, from as many of SMC's replicates as their intervals need.

use moonbayes_core::reference::Sampled;
use moonbayes_core::stats::distance::kl;
use moonbayes_core::stats::{Estimate, bootstrap};

use super::bootstrapped_fit::{BootstrappedFit, ClusteredSeeds, MIN_RESAMPLES, resamples_for};
use super::cross_fit::{self, HeldOutTest, Question};
use super::verdict::Outcome;
use crate::analysis::clusters::partitions::{self, Clusterings};
use crate::analysis::clusters::posterior::Replicates;
use crate::analysis::clusters::smc::Target;
use crate::analysis::clusters::{Clustered, SmcAnalysis, SmcSource};
use crate::analysis::results::Answers;
use crate::cluster::KlWidth;
use crate::tempering::{Candidate, Choice, Population, Tempering};

/// The masses get at most this many times `smc.replicates`.
const MAX_BATCHES: usize = 4;
/// More replicates do not help once their own interval is below this share of the whole, to which they then add only
/// 6%.
const NEGLIGIBLE: f64 = 0.35;

/// Accumulates batches of replicates, each as large as the posterior's own, which is batch 0.
pub struct MassEstimator<'a> {
    source: SmcSource<'a>,
    clusterings: Clusterings<'a>,
    population: Population,
    width: KlWidth,
    batches: usize,
    pub smc: SmcAnalysis,
}

impl<'a> MassEstimator<'a> {
    /// `None` if there is no posterior.
    pub fn new(clustered: &'a Clustered<'a>, answers: &'a Answers) -> Option<Self> {
        let (source, classifier_test) =
            answers.smc_source(clustered.experiment).zip(answers.classifier_test.as_ref())?;
        let (partitions, clusterings) = partitions::fit(clustered, |clusterings| source.masses(clusterings));
        let smc = SmcAnalysis::new(
            &source,
            partitions,
            classifier_test.matched.map(|matched| matched.nbeta),
            classifier_test.effective,
        );
        let width = clustered.experiment.settings.cluster.kl_width;
        Some(Self { source, clusterings, population: clustered.population(), width, batches: 1, smc })
    }

    /// The number of the next batch, if one would narrow an interval that is too wide, or might settle a verdict.
    ///
    /// It looks only at what needs no D, so that the settings under `tempering` do not change the posterior's masses.
    pub fn next_batch(&self) -> Option<usize> {
        let KlWidth::AtMost(width) = self.width else { return None };
        let may_grow = self.batches < MAX_BATCHES && self.smc.masses().replicates() > 1;
        (may_grow && (self.has_kl_wider_than(width) || self.has_open_verdict())).then_some(self.batches)
    }

    /// Adds a batch of replicates, whose ladder must reach as far as the posterior's.
    pub fn add(&mut self, batch: &Sampled) {
        let masses = self.source.more_masses(batch, self.smc.masses().replicates(), &self.clusterings);
        self.smc.partitions.append(masses);
        self.batches += 1;
    }

    /// Untempered SGD against the posterior, and against the matched one.
    fn untempered(&self) -> Vec<Question> {
        let targets = [Target::Posterior].into_iter().chain(self.smc.matched.map(Target::Tempered));
        targets.map(|target| Question { candidate: Candidate::Sgd, target }).collect()
    }

    fn has_kl_wider_than(&self, width: f64) -> bool {
        let seeds = ClusteredSeeds::new(&self.population, Tempering::by_xi(Choice::Fit), Some(self.smc.masses()));
        let candidates = [Candidate::Sgd, Candidate::IntegratedControl];
        let bootstrapped_fit = BootstrappedFit::new(seeds, &candidates, resamples_for(self.population.members.len()));
        let control = Question { candidate: Candidate::IntegratedControl, target: Target::Posterior };
        self.untempered().iter().chain([&control]).any(|question| {
            let whole = width_of(
                bootstrapped_fit.against(&self.smc.masses().at_target(question.target)).kl(question.candidate),
            );
            whole > width && width_of(by_replicates_alone(&bootstrapped_fit, &self.smc, question)) > NEGLIGIBLE * whole
        })
    }

    fn has_open_verdict(&self) -> bool {
        let is_open = |tests: &Vec<HeldOutTest>| {
            let with = |outcome: Outcome| tests.iter().filter(move |test| Outcome::from_test(test) == outcome);
            with(Outcome::DoesNotAgree).count() == 0
                && with(Outcome::CannotTell).any(HeldOutTest::is_limited_by_replicates)
        };
        cross_fit::test(&self.population, Tempering::by_xi(Choice::Fit), &self.smc, &self.untempered())
            .iter()
            .any(is_open)
    }
}

fn width_of(estimate: Estimate) -> f64 {
    estimate.high() - estimate.low()
}

/// A question's KL, as if the seeds and the matched nβ had no error.
fn by_replicates_alone(
    bootstrapped_fit: &BootstrappedFit,
    smc: &SmcAnalysis,
    &Question { candidate, target }: &Question,
) -> Estimate {
    let posterior = smc.masses().at_target(match target {
        Target::Tempered(nbeta) => Target::Tempered(Estimate::without_interval(nbeta.value)),
        Target::Posterior => target,
    });
    let resampled = bootstrap("replicates", MIN_RESAMPLES, |stream| {
        let integrals = smc.masses().perturbed_integrals(Replicates::All, stream);
        let log_masses = bootstrapped_fit.seeds.population.log_masses(candidate, &[], Some(&integrals));
        kl(&posterior.perturbed(Replicates::All, stream), &log_masses)
    });
    Estimate::bootstrap_divergence(
        kl(&posterior.log_masses(Replicates::All), &bootstrapped_fit.fit.log_masses[&candidate]),
        &resampled,
    )
}
