//! The analyses, put together in the order in which they can be answered.

use std::collections::BTreeMap;

use moonbayes_core::checks::Checks;
use moonbayes_core::comparison::Comparison;
use moonbayes_core::error;
use moonbayes_core::posterior::{Posterior, Tempered};
use serde::{Deserialize, Serialize};

use super::Experiment;
use super::balance::Balance;
use super::classifier_test::ClassifierTest;
use super::clusters::{ClusterAnalysis, Clustered, SmcAnalysis, SmcSource};
use super::diffusion::Diffusion;
use super::distance::{Distance, Distances};
use super::predictive::Predictive;
use super::twins::Twins;
use crate::cluster::ClusteringError;
use crate::measure::calibration::LlcCheck;

/// The solutions against the posterior. It needs no clusters.
#[derive(Serialize, Deserialize)]
pub struct Answers {
    /// Absent without solutions or without SMC, as are the distances.
    pub classifier_test: Option<ClassifierTest>,
    pub distances: Option<Distances>,
    /// The draws at the matched nβ, if they passed their checks.
    matched: Option<Tempered>,
    /// Absent without SMC, as are the checks.
    pub predictive: Option<Predictive>,
    /// The posterior's checks, with the rung that the `tempered` result rests on covered too.
    pub checks: Option<Checks>,
    pub balance: Vec<Balance>,
    /// Whether the balance is of the parameters over their σ, as it is if they have several.
    pub is_scaled: bool,
}

impl Answers {
    pub fn compute(experiment: &Experiment) -> error::Result<Self> {
        let mut answers = Self {
            classifier_test: None,
            distances: None,
            matched: None,
            predictive: None,
            checks: experiment.checks.cloned(),
            balance: Balance::by_layer(experiment.problem, &experiment.sgd, experiment.posterior_draws()),
            is_scaled: experiment.problem.prior.common_variance().is_none(),
        };
        match experiment.posterior {
            Some(posterior) if experiment.sgd.is_empty() => {
                answers.predictive = Some(Predictive::compute(posterior, None))
            }
            Some(posterior) => answers.compare(experiment, posterior)?,
            None => (),
        }
        Ok(answers)
    }

    /// The experiment's posterior with the draws at the matched nβ, if it has one.
    pub fn smc_source<'a>(&'a self, experiment: &'a Experiment<'a>) -> Option<SmcSource<'a>> {
        SmcSource::new(experiment, self.matched.as_ref().map(Tempered::rung))
    }

    /// Compares the solutions with the posterior, and with the tempered posterior that has their median loss.
    fn compare(&mut self, experiment: &Experiment, posterior: &Posterior) -> error::Result<()> {
        let problem = experiment.problem;
        let reference = posterior.reference();
        let own = posterior.sample_from_networks(&experiment.sgd);
        let prior = posterior.sample_from_networks(&posterior.few_prior_draws()).predicted;

        let comparison = posterior.compare_sample(&own);
        let theirs = posterior.side(&reference.posterior().draws);
        let distance = Distance::measure(posterior.nbeta(), [&own, &theirs], &comparison, posterior.floor(), &prior);

        let tempered = posterior.matched(&comparison)?;
        let matched_rung = tempered.as_ref().filter(|tempered| tempered.checks.is_sound()).map(Tempered::rung);
        let mut matched = None;
        let mut matched_distance = None;
        if let Some(rung) = &matched_rung {
            let theirs = posterior.sample_from_networks(&rung.draws);
            let comparison = Comparison::between(&own, &theirs);
            let floor = Comparison::floor(problem, rung);
            matched_distance =
                Some(Distance::measure(rung.nbeta, [&own, &theirs], &comparison, floor.as_ref(), &prior));
            matched = Some((rung, comparison.test));
        }

        let mut classifier_test = ClassifierTest::test(posterior, &experiment.sgd, &comparison, matched);
        if let Some(checks) = &mut self.checks {
            tempered.iter().for_each(|tempered| checks.join(&tempered.checks));
            if matched_rung.is_none()
                && reference.has_ladder
                && (!checks.is_sound() || posterior.ladder_failure().is_some())
            {
                classifier_test.tempered.withdraw();
            }
        }
        self.classifier_test = Some(classifier_test);
        self.distances = Some(Distances::measure(experiment, &reference, distance, matched_distance));
        self.predictive = Some(Predictive::compute(posterior, Some((&experiment.sgd, &comparison))));
        self.matched = tempered.filter(|tempered| tempered.checks.is_sound());
        Ok(())
    }
}

/// The results that do not depend on the settings under `tempering`. They cost the most, so they are cached while ξ and
/// the rule change.
pub struct Analysis {
    pub answers: Answers,
    pub clusters: Result<ClusterAnalysis, ClusteringError>,
    pub twins: Twins,
    pub diffusion: Option<Diffusion>,
}

impl Analysis {
    /// `checks` sets each cluster's LLC against HMC, where that was done.
    pub fn compute(
        experiment: &Experiment,
        answers: Answers,
        clustered: &Result<Clustered, ClusteringError>,
        checks: BTreeMap<usize, LlcCheck>,
        smc: Option<SmcAnalysis>,
    ) -> Self {
        let clusters =
            clustered.as_ref().map(|clustered| ClusterAnalysis::compute(clustered, checks, smc)).map_err(|why| *why);
        let clustered = clustered.as_ref().ok();
        Self {
            answers,
            clusters,
            twins: Twins::compare(experiment, clustered),
            diffusion: clustered.and_then(Diffusion::measure),
        }
    }

    /// Whether it was made by a command that could not sample the replicates that its intervals need.
    pub fn lacks_replicates(&self) -> bool {
        self.smc().is_some_and(|smc| smc.lacks_replicates)
    }

    pub fn smc(&self) -> Option<&SmcAnalysis> {
        self.clusters.as_ref().ok()?.smc.as_ref()
    }
}
