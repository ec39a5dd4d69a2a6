//! The audit's seven points, and the verdicts beside them.

use moonbayes_core::parallel;
use moonbayes_core::stats::{Estimate, effective_size, exps, extent};
use serde::{Deserialize, Serialize};

use super::bootstrapped_fit::{
    BootstrappedFit, ClusteredSeeds, Divergence, Gain, MIN_RESAMPLES, NoiseFloor, Unknown, XiScan,
};
use super::cross_fit::{self, Question};
use super::holdout::Holdout;
use super::table::SgdMasses;
use super::verdict::{Caveat, Judgement, Reason, Verdict, VerdictInputs};
use crate::analysis::Experiment;
use crate::analysis::clusters::chains::Mixing;
use crate::analysis::clusters::smc::Target;
use crate::analysis::clusters::survey::{Alternative, Separation, Survey};
use crate::analysis::clusters::{SmcAnalysis, sample_of};
use crate::cluster::Space;
use crate::tempering::{Candidate, Member, Rule};

/// Clusters repeat between halves of the seeds if their adjusted Rand index is this high.
pub const MIN_ARI: f64 = 0.8;

/// The audit's results. Each is `None` if an input that it needs is missing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audit {
    pub uncertainty: Option<Vec<NoiseFloor>>,
    pub xi_identified: Identification,
    pub holdout: Option<Holdout>,
    pub sgld_starts: Option<Mixing>,
    pub clusters: Option<Vec<Separation>>,
    pub coverage: Option<Overlap>,
    pub choices: Option<Vec<Variant>>,
    pub tempering: Option<Gain>,
    pub verdict: Verdict,
}

impl Audit {
    /// `tempered` is the tempered posterior, if there is one.
    pub(super) fn compute(
        masses: &SgdMasses,
        experiment: &Experiment,
        survey: &Survey,
        xi: &XiScan,
        divergences: &[Divergence],
        tempered: Option<Target>,
    ) -> Self {
        let rule = masses.settings.rule;
        let bootstrapped_fit = &masses.bootstrapped_fit;
        let k = masses.population().k;
        let space = experiment.settings.cluster.space;
        let smc = masses.smc.as_ref();
        let floors: Vec<_> =
            masses.posteriors().map(|posterior| bootstrapped_fit.against(posterior).noise_floor()).collect();
        let sample = sample_of(experiment);
        let variant = |alternative: &Alternative| {
            let split_half_ari = alternative.split_half_ari?;
            Some(match smc {
                Some(smc) if (alternative.space, alternative.partition.k) == (space, k) => {
                    let row = |candidate| Divergence::first(divergences, candidate).expect("a row of Table 2").clone();
                    Variant::new(alternative, split_half_ari, smc.covered(), headline(rule).map(row))
                }
                _ => Variant::other(masses, &sample, alternative, split_half_ari),
            })
        };
        let variants = parallel::flat_map(&survey.alternatives, variant);
        Self {
            verdict: verdict(masses, experiment, tempered),
            tempering: smc.map(|smc| bootstrapped_fit.against(smc).gain(rule)),
            uncertainty: (!floors.is_empty()).then_some(floors),
            xi_identified: Identification::from_scan(xi, k),
            holdout: masses
                .halves
                .as_ref()
                .zip(smc)
                .map(|(halves, smc)| Holdout::score(halves, rule, smc, bootstrapped_fit.seeds.smc)),
            sgld_starts: masses.cluster_analysis.sgld.as_ref().map(|sgld| sgld.mixing.clone()),
            clusters: survey.separation.iter().any(|row| row.k == k).then(|| survey.separation.clone()),
            coverage: smc.map(|smc| Overlap {
                space,
                coverage: smc.coverage(),
                effective_size: effective_solutions(bootstrapped_fit),
            }),
            choices: extent(variants.iter().map(|variant| variant.tempered.kl.value)).map(|_| variants),
        }
    }
}

/// Untempered SGD, a rule and its control.
pub fn headline(rule: Rule) -> [Candidate; 3] {
    [Candidate::Sgd, rule.into(), rule.control()]
}

fn verdict(masses: &SgdMasses, experiment: &Experiment, tempered: Option<Target>) -> Verdict {
    let rule = masses.settings.rule;
    let diffusion = masses.bootstrapped_fit.seeds.tempering.source;
    let [untempered, tempered, tempered_posterior] = match &masses.cluster_analysis.smc {
        Some(smc) => judgements(masses, smc, experiment, tempered),
        None => {
            let failure = experiment.checks.and_then(|checks| checks.failure());
            let reason = failure.map_or(Reason::NoReference, |failure| Reason::Caveat(Caveat::FailedChecks(failure)));
            std::array::from_fn(|_| Judgement::undecided(reason.clone()))
        }
    };
    Verdict { rule, diffusion, untempered, tempered, tempered_posterior }
}

/// The three judgements, in the order of [`Verdict::all`].
fn judgements(
    masses: &SgdMasses,
    smc: &SmcAnalysis,
    experiment: &Experiment,
    tempered: Option<Target>,
) -> [Judgement; 3] {
    let BootstrappedFit { seeds, fit, .. } = &masses.bootstrapped_fit;
    let mut questions = [Candidate::Sgd, masses.settings.rule.into()]
        .map(|candidate| Question { candidate, target: Target::Posterior })
        .to_vec();
    questions.extend(tempered.map(|target| Question { candidate: Candidate::Sgd, target }));
    let tests = cross_fit::test(seeds.population, seeds.tempering, smc, &questions);
    let at_chance = experiment.at_chance() as f64 / experiment.solutions.len() as f64;
    let effective_size = effective_solutions(&masses.bootstrapped_fit);
    let least_nd = least_nd(seeds.population.n, &fit.log_d());
    std::array::from_fn(|index| {
        let Some(&Question { candidate, target }) = questions.get(index) else {
            return Judgement::undecided(Reason::Unknown(Unknown::NoTemperedPosterior));
        };
        let posterior = smc.masses().at_target(target);
        let both = exps(&fit.log_masses[&candidate]).into_iter().zip(posterior.masses());
        let verdict_inputs = VerdictInputs {
            candidate,
            held_out: tests[index].clone(),
            space: experiment.settings.cluster.space,
            coverage: posterior.covered(),
            shared_mass: both.map(|(own, theirs)| if theirs < own { theirs } else { own }).fold(0.0, f64::max),
            at_chance,
            effective_size,
            least_nd,
        };
        verdict_inputs.judge()
    })
}

/// The least n·D_c.
pub fn least_nd(n: f64, log_d: &[f64]) -> f64 {
    exps(log_d).iter().map(|d| n * d).fold(f64::INFINITY, f64::min)
}

/// The effective sample size of the `density` weights.
fn effective_solutions(bootstrapped_fit: &BootstrappedFit) -> f64 {
    let population = bootstrapped_fit.seeds.population;
    let log_d = bootstrapped_fit.fit.log_d();
    let weight = |member: &Member| population.log_weight(member, libm::exp(-log_d[member.cluster]));
    effective_size(&population.members.iter().map(weight).collect::<Vec<_>>())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identification {
    pub identified: bool,
    /// The minimum has no defined grid point on one side of it.
    pub at_edge: bool,
    /// The interval's upper end over its lower.
    pub span: f64,
    /// Whether the theory at the best ξ is surely nearer to SGD's masses than uniform masses are.
    pub beats_uniform: bool,
}

impl Identification {
    /// An interval that spans a larger factor identifies nothing.
    pub const WIDEST: f64 = 10.0;

    /// ξ is never identified with `k` = 2, since one parameter can then fit any masses.
    pub fn from_scan(xi: &XiScan, k: usize) -> Self {
        let defined = xi.defined();
        let at_edge = !(defined.0 < xi.best.value && xi.best.value < defined.1);
        let span = xi.best.high() / xi.best.low();
        let beats_uniform = xi.least_kl().high() < xi.kl_uniform;
        Self { identified: !at_edge && span <= Self::WIDEST && k > 2 && beats_uniform, at_edge, span, beats_uniform }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlap {
    pub space: Space,
    /// The coverage of the SMC posterior.
    pub coverage: Estimate,
    /// The effective sample size of the `density` weights.
    pub effective_size: f64,
}

/// The comparison with `smc` under one choice of space and k.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    pub space: Space,
    pub k: usize,
    pub split_half_ari: f64,
    pub coverage: f64,
    pub untempered: Divergence,
    /// The divergence of SGD as tempered by the configured rule.
    pub tempered: Divergence,
    pub control: Divergence,
}

impl Variant {
    fn new(alternative: &Alternative, split_half_ari: f64, coverage: f64, rows: [Divergence; 3]) -> Self {
        let [untempered, tempered, control] = rows;
        Self {
            space: alternative.space,
            k: alternative.partition.k,
            split_half_ari,
            coverage,
            untempered,
            tempered,
            control,
        }
    }

    /// A variant other than the run's own space and k. It uses only the `sample` of the seeds.
    fn other(masses: &SgdMasses, sample: &[usize], alternative: &Alternative, split_half_ari: f64) -> Self {
        let partition = &alternative.partition;
        let candidates = headline(masses.settings.rule);
        let population = masses.population().regrouped(sample, partition.labels.iter().copied(), partition.k);
        let seeds = ClusteredSeeds::new(&population, masses.bootstrapped_fit.seeds.tempering, Some(&partition.smc));
        let bootstrapped_fit = BootstrappedFit::new(seeds, &candidates, MIN_RESAMPLES);
        let posterior = partition.smc.posterior();
        let paired = bootstrapped_fit.against(&posterior);
        Self::new(
            alternative,
            split_half_ari,
            posterior.covered(),
            candidates.map(|candidate| paired.divergence(candidate)),
        )
    }
}
