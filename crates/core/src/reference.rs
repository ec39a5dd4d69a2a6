//! The output of the sampler: the reference posterior, and the tempered posteriors around it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use crate::engine::predictions;
use crate::model::Problem;
use crate::model::noise::Temperature;
use crate::parallel::{self, once};
use crate::sample::draws::{Dependence, Draws};
use crate::sampler::{Curve, Density, FinishedRound, Particles, Replicate, ladder};
use crate::stats::{column, mean, mean_of, median, variance};
use crate::two_sample::TwoSample;

/// The number of predictions from which the posterior's effective sample size is estimated. Those with the largest
/// variance are chosen, among the predictions at [`CANDIDATE_POINTS`] points.
const TRACKED_PREDICTIONS: usize = 8;
const CANDIDATE_POINTS: usize = 64;

/// The cached two-sample test between the halves of one rung's replicates.
type CachedHalvesTest = Arc<OnceLock<Option<TwoSample>>>;

/// Draws from one tempered posterior.
#[derive(Clone)]
pub struct Rung<'a> {
    pub nbeta: f64,
    pub draws: Draws<'a>,
    /// The number of consecutive draws that form one particle's Markov chain. It is 1 if the draws are not known to
    /// form chains.
    pub chain_length: usize,
    halves: CachedHalvesTest,
}

impl<'a> Rung<'a> {
    pub fn from_replicates(
        nbeta: f64,
        replicates: impl IntoIterator<Item = &'a Particles>,
        chain_length: usize,
    ) -> Self {
        let groups = replicates.into_iter().map(|one| (&one.particles[..], &one.losses[..]));
        let mut draws = Draws::from_groups(Dependence::Replicates, groups);
        draws.ess_fraction = ess_fraction_of_chains(&draws.losses, chain_length);
        Self { nbeta, draws, chain_length, halves: CachedHalvesTest::default() }
    }

    /// Draws at a nearby nβ, by importance resampling.
    pub fn reweighted(&self, nbeta: f64) -> Self {
        self.resampled(nbeta, &Vec::from_iter(self.draws.losses.iter().map(|loss| -(nbeta - self.nbeta) * loss)))
    }

    fn resampled(&self, nbeta: f64, log_weights: &[f64]) -> Self {
        Self { nbeta, draws: self.draws.resampled(log_weights), chain_length: 1, halves: CachedHalvesTest::default() }
    }

    /// The classifier two-sample test of one half of the replicates against the other, if there are at least two. It is
    /// the floor of every test against this rung, and also the check that the replicates agree.
    pub fn between_halves(&self, problem: &Problem) -> Option<TwoSample> {
        *once(&self.halves, || TwoSample::between_halves(problem, &self.draws))
    }
}

/// Each replicate's draws at an nβ past the end of the replicates' own ladder.
#[derive(Clone)]
pub struct ColderRung {
    pub nbeta: f64,
    pub replicates: Vec<Particles>,
    /// In core-minutes.
    pub work: f64,
}

impl ColderRung {
    /// Builds the rung from each replicate's draws and the work that they took.
    pub fn from_replicates(nbeta: f64, replicates: impl IntoIterator<Item = (Particles, f64)>) -> Self {
        let (replicates, works): (_, Vec<f64>) = replicates.into_iter().unzip();
        Self { nbeta, replicates, work: works.iter().sum() }
    }
}

/// Why the posterior's draws can be accepted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Chains that were annealed independently have mixed.
    Mixing,
    /// SMC's forward and backward passes agree on the evidence, so its weights are right.
    Evidence,
}

/// All that the sampler produced, as it is stored: the round that gave the draws, and what was added to it.
pub struct Sampled {
    pub draws: FinishedRound,
    /// The latest round of each kind that gives no draws.
    pub backward_pass: Option<FinishedRound>,
    pub ladder: Option<FinishedRound>,
    pub evidence: Option<FinishedRound>,
    pub colder: Vec<ColderRung>,
    /// The rungs from this nβ on have failed their checks, or have had none. The posterior's own is never left out.
    pub unusable_from: f64,
    /// The posterior's nβ. With a learned noise, it is the median over the draws.
    pub nbeta: f64,
    nbetas: Vec<f64>,
    /// The values of nβ that a replicate's own rungs have, as far as it goes.
    rungs: Vec<f64>,
    /// With a learned noise: the log weights that turn the posterior's draws into draws at that one nβ.
    log_weights_to_median: Option<Vec<f64>>,
    /// Each of the least certain predictions, at every draw. These often mix far more slowly than the loss.
    pub least_certain: Vec<Vec<f64>>,
    /// The effective sample size of the posterior's draws, as a fraction of their number.
    ess_fraction: f64,
    /// The cached tests, by the bits of the rung's first loss.
    halves: Mutex<BTreeMap<u64, CachedHalvesTest>>,
}

impl Sampled {
    /// There must be at least one replicate.
    pub fn new(density: Density, finished: FinishedRound) -> Self {
        let chain_length = finished.round.chain_length();
        let draws =
            Rung::from_replicates(0.0, finished.replicates.iter().map(|one| &one.posterior), chain_length).draws;
        let nbetas = draws.nbetas(density.temperature);
        let nbeta = density.temperature.fixed().unwrap_or_else(|| median(&nbetas));
        let log_weights_to_median = match density.temperature {
            Temperature::Fixed(_) => None,
            learned @ Temperature::Learned(_) => {
                Some(draws.losses.iter().map(|&loss| -nbeta * loss - learned.log_likelihood(loss)).collect())
            }
        };
        let least_certain = match density.problem {
            Some(problem) if chain_length > 1 => least_certain_predictions(problem, &draws),
            _ => Vec::new(),
        };
        // `min` passes over the NaN that no predictions give.
        let in_predictions = 1.0 / mean_of(&least_certain, |values| 1.0 / ess_fraction_of_chains(values, chain_length));
        let ess_fraction = in_predictions.min(draws.ess_fraction);
        Self {
            draws: finished,
            backward_pass: None,
            ladder: None,
            evidence: None,
            colder: Vec::new(),
            unusable_from: f64::INFINITY,
            nbeta,
            nbetas,
            rungs: ladder::rungs(density.engine.points(), density.temperature),
            log_weights_to_median,
            least_certain,
            ess_fraction,
            halves: Mutex::default(),
        }
    }

    pub fn basis(&self) -> Basis {
        if self.draws.round.has_chains() { Basis::Mixing } else { Basis::Evidence }
    }

    /// The rounds that were added to the draws.
    pub fn later_rounds(&self) -> impl Iterator<Item = &FinishedRound> {
        [&self.backward_pass, &self.ladder, &self.evidence].into_iter().flatten()
    }

    /// The round whose passes give the evidence. It is chosen by its work, and not by how well the passes agree.
    pub fn best_passes(&self) -> &FinishedRound {
        let work = |finished: &FinishedRound| finished.replicates.iter().flat_map(|one| &one.leg_works).sum::<f64>();
        let first = self.backward_pass.as_ref().unwrap_or(&self.draws);
        self.later_rounds().fold(first, |best, other| if work(other) > work(best) { other } else { best })
    }

    /// The round that has the draws at the rungs. Chains have none.
    pub fn round_of_the_rungs(&self) -> &FinishedRound {
        self.ladder.as_ref().unwrap_or(&self.draws)
    }

    /// The values of nβ, apart from the posterior's, at which every replicate has draws of its own.
    fn own_rungs(&self) -> &[f64] {
        let counts = self.round_of_the_rungs().replicates.iter().map(|replicate| replicate.rungs.len());
        &self.rungs[..counts.min().unwrap_or(0)]
    }

    /// The nβ of the coldest rung that the replicates reached, not counting the colder rungs added afterwards.
    pub fn coldest_own_nbeta(&self) -> f64 {
        self.own_rungs().last().map_or(self.nbeta, |last| last.max(self.nbeta))
    }

    /// The coldest nβ at which a replicate has draws of one fixed temperature, and those draws.
    pub fn coldest(&self) -> (f64, Vec<&Particles>) {
        if let Some(rung) = self.colder.last() {
            return (rung.nbeta, rung.replicates.iter().collect());
        }
        match self.own_rungs() {
            [hotter @ .., last] if *last > self.nbeta => {
                (*last, self.round_of_the_rungs().replicates.iter().map(|one| &one.rungs[hotter.len()]).collect())
            }
            _ => (self.nbeta, self.draws.replicates.iter().map(|one| &one.posterior).collect()),
        }
    }

    pub fn colder_work(&self) -> f64 {
        self.colder.iter().map(|rung| rung.work).sum()
    }

    /// The work of all the rounds and rungs, in core-minutes.
    pub fn spent(&self) -> f64 {
        self.draws.spent() + self.later_rounds().map(FinishedRound::spent).sum::<f64>() + self.colder_work()
    }

    /// Changes with any round or rung.
    pub fn fingerprint(&self) -> String {
        let rounds =
            Vec::from_iter([&self.draws].into_iter().chain(self.later_rounds()).map(FinishedRound::fingerprint));
        format!("{rounds:?} {:?}", Vec::from_iter(self.colder.iter().map(|rung| rung.nbeta)))
    }

    /// A view of the draws that can be used, rung by rung.
    pub fn reference(&self) -> Reference<'_> {
        self.view(self.best_passes(), self.unusable_from)
    }

    /// A view with the passes of this round, and the rungs that are hotter than `end`.
    pub fn view<'a>(&'a self, passes: &'a FinishedRound, end: f64) -> Reference<'a> {
        let cached = |rung: Rung<'a>| {
            let mut halves = self.halves.lock().expect("cloning does not panic");
            Rung { halves: halves.entry(rung.draws.losses[0].to_bits()).or_default().clone(), ..rung }
        };
        let with_rungs = self.round_of_the_rungs();
        let [_, at_rungs] = with_rungs.round.draws();
        let own = self.own_rungs().iter().enumerate().map(|(index, &nbeta)| {
            Rung::from_replicates(nbeta, with_rungs.replicates.iter().map(|one| &one.rungs[index]), at_rungs)
        });
        let colder = self.colder.iter().map(|rung| Rung::from_replicates(rung.nbeta, &rung.replicates, at_rungs));
        let mut rungs: Vec<Rung> = own.chain(colder).take_while(|rung| rung.nbeta < end).map(cached).collect();

        let by_replicate = self.draws.replicates.iter().map(|one| &one.posterior);
        let mut draws = cached(Rung::from_replicates(self.nbeta, by_replicate, self.draws.round.chain_length()));
        draws.draws.ess_fraction = self.ess_fraction;
        let posterior = rungs.partition_point(|rung| rung.nbeta < self.nbeta);
        let has_ladder = self.basis() == Basis::Evidence || !rungs.is_empty();
        let at_one_nbeta =
            self.log_weights_to_median.as_ref().map(|log_weights| draws.resampled(self.nbeta, log_weights));
        rungs.insert(posterior, at_one_nbeta.unwrap_or_else(|| draws.clone()));
        Reference {
            replicates: &passes.replicates,
            passes,
            rungs,
            has_ladder,
            posterior,
            draws,
            nbetas: &self.nbetas,
            coldest_own_nbeta: self.coldest_own_nbeta(),
        }
    }
}

/// The effective sample size of many short chains, as a fraction of their number of values. It is estimated from the
/// variance of the chains' means.
fn ess_fraction_of_chains(values: &[f64], length: usize) -> f64 {
    if length == 1 {
        return 1.0;
    }
    let means: Vec<f64> = values.chunks(length).map(mean).collect();
    (variance(values) / variance(&means) / length as f64).min(1.0)
}

fn least_certain_predictions(problem: &Problem, draws: &Draws) -> Vec<Vec<f64>> {
    let columns = problem.data.scoring_points().first(CANDIDATE_POINTS).columns();
    let predicted = parallel::map(&draws.networks, |weights| predictions(&problem.network, weights, &columns));
    let series = |index| Vec::from_iter(column(&predicted, index).into_iter().map(f64::from));
    let mut all: Vec<(f64, Vec<f64>)> =
        (0..predicted[0].len()).map(series).map(|values| (variance(&values), values)).collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().take(TRACKED_PREDICTIONS).map(|(_, values)| values).collect()
}

pub struct Reference<'a> {
    /// Those of the round whose `passes` give log Z.
    pub replicates: &'a [Replicate],
    pub passes: &'a FinishedRound,
    /// The rungs in order of increasing nβ. Each has one fixed nβ, even if the noise is learned.
    pub rungs: Vec<Rung<'a>>,
    /// Whether the rungs reach from near the prior. If not, the posterior's is the only one.
    pub has_ladder: bool,
    /// The index of the rung at the posterior's nβ.
    pub posterior: usize,
    draws: Rung<'a>,
    /// The nβ of each of the posterior's draws.
    pub nbetas: &'a [f64],
    coldest_own_nbeta: f64,
}

impl<'a> Reference<'a> {
    /// The posterior's draws. With a learned noise each has its own nβ, and the rung's `nbeta` is their median.
    pub fn posterior(&self) -> &Rung<'a> {
        &self.draws
    }

    pub fn passes(&self) -> Option<Vec<[&'a Curve; 2]>> {
        self.passes.passes()
    }

    /// Whether both passes went through this nβ.
    pub fn is_bracketed_at(&self, nbeta: f64) -> bool {
        let reaches = |curve: &&Curve| nbeta <= curve.coldest().max(self.draws.nbeta);
        nbeta <= self.coldest_own_nbeta && self.passes().is_some_and(|passes| passes.as_flattened().iter().all(reaches))
    }
}
