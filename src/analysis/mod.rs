//! Turns a run's solutions and posteriors into its findings.

mod comparison;
mod diffusion;
mod doubts;
mod explorer;
mod sketch;
pub mod summary;
pub mod sweep;

use ndarray::{Array2, Axis};
use rayon::prelude::*;

use crate::audit::RESAMPLES;
use crate::audit::assessment::{Assessment, Divergence, Estimate};
use crate::audit::chains::Mixing;
use crate::audit::holdout::{Holdout, halves};
use crate::audit::ladder::Ladder;
use crate::audit::points::{self, Point};
use crate::audit::posterior::{Posterior, PosteriorKind};
use crate::audit::robustness::{self, Variant};
use crate::audit::verdict::{Grounds, Verdict};
use crate::cluster::{self, Assignment, Clustering, Embedding, Space};
use crate::data::Dataset;
use crate::dynamics::Tick;
use crate::dynamics::sgld::Chain;
use crate::dynamics::smc::{self, Replicate};
use crate::engine::Engine;
use crate::error::Result;
use crate::measure::calibration::Check;
use crate::measure::llc::LlcEstimate;
use crate::measure::solution::Solution;
use crate::network::{Network, squared_norm};
use crate::random::Key;
use crate::settings::Settings;
use crate::stats::{Interval, effective_size, exps, mean};
use crate::tempering::{Candidate, Choice, Member, Population};
pub use comparison::{Audit, ClusterRow, Comparison, Details, Findings, Masses, Tempered};
pub use diffusion::ClusterDiffusion;
pub use explorer::Explorer;
pub use sketch::{Histogram, Sketch};

/// Raised whenever a change alters a comparison, so that stored ones are made again.
pub const REVISION: u32 = 1;
/// [`Analysis::compare`] ticks this many times.
pub const TICKS: u64 = 8;

/// What a run has computed. A stage that has not run is empty.
pub struct Evidence<'a> {
    pub settings: &'a Settings,
    pub network: &'a Network,
    pub data: &'a Dataset,
    pub engine: &'a dyn Engine,
    /// Those that did not diverge, in seed order.
    pub solutions: Vec<&'a Solution>,
    pub diverged: usize,
    /// One for each solution.
    pub llcs: Vec<&'a LlcEstimate>,
    pub chains: Vec<&'a Chain>,
    pub replicates: Vec<&'a Replicate>,
}

/// The evidence with its solutions clustered.
pub struct Analysis<'a> {
    evidence: Evidence<'a>,
    embedding: Embedding<'a>,
    clustering: Clustering,
    population: Population,
    /// A random sample of the solutions, for the checks whose cost must not grow with the seeds, and its coordinates.
    sample: Vec<usize>,
    sample_points: Array2<f32>,
}

impl<'a> Analysis<'a> {
    pub fn new(evidence: Evidence<'a>) -> Result<Self> {
        let Evidence { settings, network, data, .. } = evidence;
        let weights: Vec<&[f32]> = evidence.solutions.iter().map(|solution| solution.weights()).collect();
        let embedding = Embedding::new(settings.cluster.space, network, data, &weights);
        let points = embedding.matrix(&weights);
        let clustering = Clustering::fit(points.view(), settings.cluster.k)?;
        let member = |(solution, &cluster): (&&Solution, &usize)| Member {
            cluster,
            loss: solution.loss,
            objective: solution.loss + 0.5 * settings.sgd.weight_decay * squared_norm(solution.weights()),
            log_prior: settings.prior.log_density(solution.weights()),
            alpha: solution.alpha,
        };
        let members = evidence.solutions.iter().zip(&clustering.labels).map(member).collect();
        let population = Population { members, k: settings.cluster.k, n: data.len() as f64 };
        let mut sample = Key::new("sample").stream().subset(weights.len(), robustness::MOST_SEEDS);
        sample.sort_unstable();
        let sample_points = points.select(Axis(0), &sample);
        Ok(Self { evidence, embedding, clustering, population, sample, sample_points })
    }

    /// A cluster's members, as places among the solutions, in a fixed random order.
    pub fn members(&self, cluster: usize) -> impl Iterator<Item = usize> {
        let order = Key::new("members").stream().permutation(self.clustering.labels.len());
        order.into_iter().filter(move |&solution| self.clustering.labels[solution] == cluster)
    }

    /// One quantity of the solutions, gathered by cluster.
    fn by_cluster(&self, value: impl Fn(usize) -> f64) -> Vec<Vec<f64>> {
        (0..self.population.k).map(|c| self.members(c).map(&value).filter(|value| !value.is_nan()).collect()).collect()
    }

    fn assign(&self, networks: &[&[f32]]) -> Vec<Assignment> {
        networks.par_iter().map(|weights| self.clustering.assign(&self.embedding.coordinates(weights))).collect()
    }

    fn labels(&self, networks: &[&[f32]]) -> Vec<usize> {
        self.assign(networks).iter().map(|assigned| assigned.cluster).collect()
    }

    /// `checks` sets each cluster's LLC against HMC, and is empty if that was not done.
    pub fn compare(&self, checks: &[Check], tick: Tick) -> Comparison {
        let (settings, k) = (self.evidence.settings.tempering, self.population.k);
        let step = || tick(1);
        let assessment = Assessment::of(&self.population, settings.xi, RESAMPLES);
        let (xi, halves) = (assessment.xi(), halves(&self.population));
        let log_d = assessment.profile().log_d(xi.used);
        step();
        let (sgld, mixing) = self.sgld().unzip();
        step();
        let mut rungs = self.rungs();
        let smc = rungs.last().map(|top| top.relabelled(PosteriorKind::Smc));
        let mut divergences: Vec<Divergence> =
            smc.iter().chain(&sgld).flat_map(|posterior| assessment.divergences(posterior)).collect();
        let tempered = self.tempered(&mut rungs, halves.as_ref(), &assessment);
        divergences.extend(tempered.iter().flat_map(|(.., rows)| rows.clone()));
        let (ladder, smc_tempered) = tempered.map(|(ladder, posterior, _)| (ladder, posterior)).unzip();
        let posteriors: Vec<&Posterior> = [&smc, &sgld, &smc_tempered].into_iter().flatten().collect();
        step();

        let weight = |member: &Member| self.population.log_weight(member, libm::exp(-log_d[member.cluster]));
        let effective_size = effective_size(&self.population.members.iter().map(weight).collect::<Vec<_>>());
        let separation = robustness::separation(self.sample_points.view(), k);
        step();
        let variants = smc.as_ref().map(|_| self.variants());
        step();
        let verdict = smc.as_ref().map_or(Verdict::without_reference(settings.rule), |smc| {
            let others = variants
                .iter()
                .flatten()
                .filter(|other| other.k == k && other.space != self.evidence.settings.cluster.space);
            Verdict::on(&Grounds {
                rule: settings.rule,
                total_variation: divergences[Candidate::from(settings.rule) as usize].tv_interval,
                coverage: smc.coverage(),
                split_half_ari: separation.iter().find(|row| row.k == k).map_or(f64::NAN, |row| row.split_half_ari),
                effective_size,
                least_nd: exps(&log_d).iter().map(|d| self.population.n * d).fold(f64::INFINITY, f64::min),
                other_spaces: others
                    .map(|other| (other.space, other.split_half_ari, other.tempered.tv_interval))
                    .collect(),
            })
        });
        let audit = Audit {
            uncertainty: if divergences.is_empty() {
                Point::lacking("a posterior")
            } else {
                let floors = smc.iter().chain(&sgld).map(|posterior| assessment.noise_floor(posterior)).collect();
                points::uncertainty(&divergences[0], &divergences[Candidate::from(settings.rule) as usize], floors)
            },
            xi_identified: points::identification(&xi, k),
            holdout: match (&halves, &smc) {
                (Some(halves), Some(smc)) => points::merit(Holdout::of(halves, settings.rule, smc)),
                (None, _) => Point::lacking("enough seeds for every cluster to be in both halves"),
                (_, None) => Point::lacking("the `smc` posterior"),
            },
            sgld_starts: mixing.zip(sgld.as_ref()).map_or(Point::lacking("the `sgld` posterior"), |(mixing, sgld)| {
                points::starts(mixing, sgld, smc.as_ref())
            }),
            clusters: points::existence(separation, k),
            coverage: smc.as_ref().map_or(Point::lacking("the `smc` posterior"), |smc| {
                points::overlap(smc, effective_size, self.population.members.len())
            }),
            choices: variants.map_or(Point::lacking("the `smc` posterior"), points::choices),
            verdict,
        };
        step();

        let estimates = estimates(&assessment, sgld.as_ref(), smc.as_ref(), smc_tempered.as_ref());
        let (diffusion, steady_state) = diffusion::measure(self, assessment.profile());
        step();
        let findings = Findings {
            clusters: self.cluster_rows(&assessment, &log_d, checks),
            masses: estimates.map(|estimate| estimate.masses.clone()),
            log_masses: estimates.map(|estimate| estimate.log_masses.clone()),
            mass_intervals: estimates.map(|estimate| estimate.intervals.clone()),
            coverage: posteriors
                .iter()
                .map(|posterior| (crate::text::name_of(posterior.kind), posterior.coverage()))
                .collect(),
            xi,
            divergences,
            tempered_posterior: ladder,
            diffusion,
            steady_state,
            audit,
        };
        let details = Details {
            labels: self.clustering.labels.clone(),
            llc_histogram: Histogram::of(&self.by_cluster(|solution| self.llc(solution))),
            sketch: Sketch::of(self),
            explorer: Explorer::of(&self.population, assessment.profile(), findings.xi.used, &posteriors),
        };
        step();
        Comparison { warnings: doubts::of(&self.evidence, &findings, &posteriors), findings, details }
    }

    fn llc(&self, solution: usize) -> f64 {
        self.evidence.llcs.get(solution).map_or(f64::NAN, |estimate| estimate.llc)
    }

    fn cluster_rows(&self, assessment: &Assessment, log_d: &[f64], checks: &[Check]) -> Vec<ClusterRow> {
        let (profile, llcs) = (assessment.profile(), self.by_cluster(|solution| self.llc(solution)));
        let losses = self.population.by_cluster(|member| member.loss);
        let row = |c: usize| ClusterRow {
            name: cluster::name(c),
            count: losses[c].len(),
            loss: profile.losses[c],
            loss_interval: Interval::of_mean(&losses[c]),
            alpha: profile.alphas[c],
            alpha_interval: assessment.alpha_interval(c),
            llc: mean(&llcs[c]),
            llc_interval: Interval::of_mean(&llcs[c]),
            llc_check: checks.get(c).copied(),
            d_s: 2.0 * mean(&llcs[c]) * profile.alphas[c],
            d_walk: 1.0 / profile.alphas[c],
            log_d_xi: log_d[c],
        };
        (0..self.population.k).map(row).collect()
    }

    /// The paper's posterior, from the chains that did not diverge.
    fn sgld(&self) -> Option<(Posterior, Mixing)> {
        let (chains, k) = (&self.evidence.chains, self.population.k);
        let sound: Vec<&Chain> = chains.iter().copied().filter(|chain| !chain.diverged()).collect();
        let dim = sound.first()?.start.len();
        let assigned: Vec<_> =
            sound.iter().map(|chain| self.assign(&chain.draws.chunks(dim).collect::<Vec<_>>())).collect();
        let clusters: Vec<Vec<usize>> =
            assigned.iter().map(|chain| chain.iter().map(|draw| draw.cluster).collect()).collect();
        let starts = self.labels(&sound.iter().map(|chain| &chain.start[..]).collect::<Vec<_>>());
        let losses: Vec<_> = sound.iter().map(|chain| chain.losses.clone()).collect();
        Some((
            Posterior::new(PosteriorKind::Sgld, &assigned, k),
            Mixing::of(&starts, &clusters, &losses, k, chains.len() - sound.len()),
        ))
    }

    /// The tempered posterior at each rung of the ladder, if SMC has run.
    fn rungs(&self) -> Vec<Posterior> {
        let replicates = &self.evidence.replicates;
        let count = if replicates.is_empty() { 0 } else { smc::ladder(self.evidence.data.len()).len() };
        let rung = |rung| {
            let assigned: Vec<_> =
                replicates.iter().map(|replicate| self.assign(&replicate.rung(rung, count).0)).collect();
            Posterior::new(PosteriorKind::SmcTempered, &assigned, self.population.k)
        };
        (0..count).map(rung).collect()
    }

    /// Chooses a rung. A fitted one is scored only on the seeds that the fit did not see.
    fn tempered(
        &self,
        rungs: &mut Vec<Posterior>,
        halves: Option<&[Population; 2]>,
        on_all: &Assessment,
    ) -> Option<(Ladder, Posterior, Vec<Divergence>)> {
        rungs.first()?;
        let settings = self.evidence.settings.tempering;
        let split = if settings.beta == Choice::Fit { Some(halves?) } else { None };
        let fitting = split.map_or(&self.population, |[fitting, _]| fitting);
        let ladder =
            Ladder::of(&smc::ladder(self.evidence.data.len()), rungs, settings.beta, &self.population, fitting);
        let posterior = rungs.swap_remove(ladder.rung);
        let held_out = split.map(|[_, scoring]| Assessment::of(scoring, settings.xi, RESAMPLES));
        let rows = held_out.as_ref().unwrap_or(on_all).divergences(&posterior);
        Some((ladder, posterior, rows))
    }

    /// The comparison with `smc` again, in every space.
    fn variants(&self) -> Vec<Variant> {
        let Evidence { settings, network, data, ref replicates, .. } = self.evidence;
        let weights: Vec<&[f32]> =
            self.sample.iter().map(|&solution| self.evidence.solutions[solution].weights()).collect();
        let population =
            self.population.with(self.sample.iter().map(|&solution| self.population.members[solution]).collect());
        let rungs = smc::ladder(data.len()).len();
        let in_space = |space| {
            let embedding = Embedding::new(space, network, data, &weights);
            let draws: Vec<_> =
                replicates.iter().map(|replicate| embedding.matrix(&replicate.rung(rungs - 1, rungs).0)).collect();
            robustness::variants(space, embedding.matrix(&weights).view(), &draws, &population, settings.tempering)
        };
        Space::ALL.into_par_iter().flat_map_iter(in_space).collect()
    }
}

fn estimates(
    assessment: &Assessment,
    sgld: Option<&Posterior>,
    smc: Option<&Posterior>,
    tempered: Option<&Posterior>,
) -> Masses<Estimate> {
    let [sgd, reweighted, density, mass, mass_n] = Candidate::ALL.map(|candidate| assessment.estimate(Some(candidate)));
    let [sgld, smc, smc_tempered] = [sgld, smc, tempered].map(|posterior| posterior.map(Estimate::from));
    Masses {
        sgd,
        theory: assessment.estimate(None),
        sgld,
        smc,
        smc_tempered,
        reweighted,
        tempered: Tempered { density, mass, mass_n },
    }
}
