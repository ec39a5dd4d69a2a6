//! The audit's seven points, and the verdict that rests on them.

use moonbayes_core::parallel;
use moonbayes_core::stats::{Estimate, effective_size, exps, extent};
use serde::{Deserialize, Serialize};

use super::SgdMasses;
use super::assessment::{Assessment, Divergence, NoiseFloor, XiScan};
use super::holdout::Holdout;
use super::verdict::{Grounds, Verdict};
use crate::cluster::Space;
use crate::questions::Experiment;
use crate::questions::clusters::chains::Mixing;
use crate::questions::clusters::posterior::PosteriorMasses;
use crate::questions::clusters::robustness::{Partition, Separation};
use crate::tempering::{Candidate, Member, Population, Rule};

/// The comparison is repeated for many partitions, so each gets fewer resamples.
const RESAMPLES: u64 = 200;

/// A point is absent where something that it needs is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audit {
    pub uncertainty: Option<Vec<NoiseFloor>>,
    pub xi_identified: Identification,
    pub holdout: Option<Holdout>,
    pub sgld_starts: Option<Mixing>,
    pub clusters: Option<Vec<Separation>>,
    pub coverage: Option<Overlap>,
    pub choices: Option<Vec<Variant>>,
    pub verdict: Verdict,
}

impl Audit {
    pub(super) fn of(seeds: &SgdMasses, experiment: &Experiment, xi: &XiScan, divergences: &[Divergence]) -> Self {
        let (grouped, rule, k) = (seeds.grouped, seeds.settings.rule, seeds.population.k);
        let (smc, sgld) = (grouped.smc.as_ref(), grouped.sgld.as_ref());
        let floors: Vec<_> = smc
            .into_iter()
            .chain(sgld.map(|(sgld, _)| sgld))
            .map(|posterior| seeds.assessment.noise_floor(posterior))
            .collect();
        let space = experiment.settings.cluster.space;
        let variants = parallel::map(&grouped.partitions, |partition| match smc {
            Some(smc) if (partition.space, partition.k) == (space, k) => {
                Variant::own(partition, rule, smc, divergences)
            }
            _ => Variant::other(seeds, partition),
        });
        let coverage =
            smc.map(|smc| Overlap { space, coverage: smc.coverage(), effective_size: effective_solutions(seeds) });
        let grounds = |candidate: Candidate| {
            let others = variants.iter().filter(|other| other.k == k && other.space != space);
            let distance = |other: &Variant| {
                if candidate == Candidate::Sgd { other.untempered.tv.interval } else { other.tempered.tv.interval }
            };
            let both = seeds
                .assessment
                .distribution(Some(candidate))
                .masses
                .into_iter()
                .map(|mass| mass.value)
                .zip(smc?.masses());
            Some(Grounds {
                candidate,
                space,
                total_variation: Divergence::first(divergences, candidate)?.tv.interval,
                coverage: coverage.as_ref()?.coverage.value,
                split_half_ari: grouped.stability(),
                shared_mass: both.map(|(own, theirs)| if own < theirs { own } else { theirs }).fold(0.0, f64::max),
                at_chance: experiment.at_chance() as f64 / experiment.solutions.len() as f64,
                effective_size: coverage.as_ref()?.effective_size,
                least_nd: least_nd(seeds.population.n, &seeds.assessment.log_d()),
                other_spaces: others.map(|other| (other.space, other.split_half_ari, distance(other))).collect(),
            })
        };
        Self {
            verdict: Verdict::of(rule, grounds),
            uncertainty: (!floors.is_empty()).then_some(floors),
            xi_identified: Identification::of(xi, k),
            holdout: seeds.halves.as_ref().zip(smc).map(|(halves, smc)| Holdout::of(halves, rule, smc)),
            sgld_starts: sgld.map(|(_, mixing)| mixing.clone()),
            clusters: grouped.separation.iter().any(|row| row.k == k).then(|| grouped.separation.clone()),
            coverage,
            choices: extent(variants.iter().map(|variant| variant.tempered.kl.value)).map(|_| variants),
        }
    }
}

/// The least n·D_c.
pub fn least_nd(n: f64, log_d: &[f64]) -> f64 {
    exps(log_d).iter().map(|d| n * d).fold(f64::INFINITY, f64::min)
}

/// How many solutions the `density` weights are worth.
fn effective_solutions(seeds: &SgdMasses) -> f64 {
    let (population, log_d) = (&seeds.population, seeds.assessment.log_d());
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
}

impl Identification {
    /// An interval that spans a larger factor identifies nothing.
    pub const WIDEST: f64 = 10.0;

    /// With two clusters one parameter can fit anything.
    pub fn of(xi: &XiScan, k: usize) -> Self {
        let defined = xi.defined();
        let at_edge = xi.best.value == defined.0 || xi.best.value == defined.1;
        let span = xi.best.high() / xi.best.low();
        Self { identified: !(at_edge || span > Self::WIDEST || k == 2), at_edge, span }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlap {
    pub space: Space,
    /// Of `smc`.
    pub coverage: Estimate,
    /// Of the `density` weights.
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
    /// By the configured rule.
    pub tempered: Divergence,
    pub control: Divergence,
}

impl Variant {
    /// The run's own choice, whose rows Table 2 has already, from all the seeds.
    fn own(partition: &Partition, rule: Rule, smc: &PosteriorMasses, table: &[Divergence]) -> Self {
        let &Partition { space, k, split_half_ari, .. } = partition;
        let [untempered, tempered, control] = [Candidate::Sgd, rule.into(), Candidate::Reweighted]
            .map(|candidate| Divergence::first(table, candidate).expect("the table has every candidate").clone());
        Self { space, k, split_half_ari, coverage: smc.coverage().value, untempered, tempered, control }
    }

    fn other(seeds: &SgdMasses, partition: &Partition) -> Self {
        let &Partition { space, k, split_half_ari, ref labels, ref posterior } = partition;
        let member = |(&solution, &cluster): (&usize, &usize)| Member { cluster, ..seeds.population.members[solution] };
        let population =
            Population { k, ..seeds.population.with(seeds.grouped.sample.iter().zip(labels).map(member).collect()) };
        let assessment = Assessment::of(&population, seeds.settings.xi, RESAMPLES);
        let [untempered, tempered, control] =
            assessment.distances(posterior, [Candidate::Sgd, seeds.settings.rule.into(), Candidate::Reweighted]);
        Self { space, k, split_half_ari, coverage: posterior.coverage().value, untempered, tempered, control }
    }
}
