//! The output of SMC: the reference posterior, and the tempered posteriors around it.

use std::sync::{Arc, OnceLock};

use crate::engine::predictions;
use crate::model::Problem;
use crate::model::noise::Temperature;
use crate::parallel::{self, once};
use crate::sample::draws::{Dependence, Draws};
use crate::smc::{Curve, Density, Particles, Replicate, Round, ladder};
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

/// All that the sampler produced, as it is stored.
pub struct Sampled {
    pub round: Round,
    pub replicates: Vec<Replicate>,
    /// The values of nβ, apart from the posterior's, at which every replicate has draws.
    ladder: Vec<f64>,
    pub colder: Vec<ColderRung>,
    /// The posterior's nβ. With a learned noise, it is the median over the draws.
    pub nbeta: f64,
    nbetas: Vec<f64>,
    /// With a learned noise: the log weights that turn the posterior's draws into draws at that one nβ.
    log_weights_to_median: Option<Vec<f64>>,
    /// The effective sample size of the posterior's draws, as a fraction of their number.
    ess_fraction: f64,
    halves: CachedHalvesTest,
    /// One cached test for each rung of `ladder`, followed by one for each colder rung.
    halves_of_rungs: Vec<CachedHalvesTest>,
}

impl Sampled {
    /// `replicates` must not be empty.
    pub fn new(density: Density, round: Round, replicates: Vec<Replicate>) -> Self {
        let mut ladder = ladder::rungs(density.engine.points(), density.temperature);
        ladder.truncate(replicates.iter().map(|replicate| replicate.rungs.len()).min().unwrap_or(0));
        let draws = Rung::from_replicates(0.0, replicates.iter().map(|one| &one.posterior), round.draws()[0]);
        let chain_length = draws.chain_length;
        let draws = draws.draws;
        let nbetas = draws.nbetas(density.temperature);
        let nbeta = density.temperature.fixed().unwrap_or_else(|| median(&nbetas));
        let log_weights_to_median = match density.temperature {
            Temperature::Fixed(_) => None,
            learned @ Temperature::Learned(_) => {
                Some(draws.losses.iter().map(|&loss| -nbeta * loss - learned.log_likelihood(loss)).collect())
            }
        };
        let in_predictions = match density.problem {
            Some(problem) if chain_length > 1 => ess_fraction_of_predictions(problem, &draws, chain_length),
            _ => 1.0,
        };
        let ess_fraction = in_predictions.min(draws.ess_fraction);
        let halves = CachedHalvesTest::default();
        let halves_of_rungs = ladder.iter().map(|_| CachedHalvesTest::default()).collect();
        Self {
            round,
            replicates,
            ladder,
            colder: Vec::new(),
            nbeta,
            nbetas,
            log_weights_to_median,
            ess_fraction,
            halves,
            halves_of_rungs,
        }
    }

    pub fn add(&mut self, rung: ColderRung) {
        self.colder.push(rung);
        self.halves_of_rungs.push(CachedHalvesTest::default());
    }

    /// The nβ of the coldest rung that the replicates reached, not counting the colder rungs added afterwards.
    pub fn coldest_own_nbeta(&self) -> f64 {
        self.ladder.last().map_or(self.nbeta, |last| last.max(self.nbeta))
    }

    /// The coldest nβ at which a replicate has draws of one fixed temperature, and those draws.
    pub fn coldest(&self) -> (f64, Vec<&Particles>) {
        if let Some(rung) = self.colder.last() {
            return (rung.nbeta, rung.replicates.iter().collect());
        }
        let replicates = self.replicates.iter();
        match self.ladder.last().filter(|&&last| last > self.nbeta) {
            Some(&last) => (last, replicates.map(|one| &one.rungs[self.ladder.len() - 1]).collect()),
            None => (self.nbeta, replicates.map(|one| &one.posterior).collect()),
        }
    }

    /// In core-minutes.
    pub fn work(&self) -> f64 {
        self.replicates.iter().map(|replicate| replicate.work).chain(self.colder.iter().map(|rung| rung.work)).sum()
    }

    /// A view of the draws, rung by rung.
    pub fn reference(&self) -> Reference<'_> {
        let [at_posterior, at_rungs] = self.round.draws();
        let own = self.ladder.iter().enumerate();
        let own = own.map(|(index, &nbeta)| {
            Rung::from_replicates(nbeta, self.replicates.iter().map(|one| &one.rungs[index]), at_rungs)
        });
        let colder = self.colder.iter().map(|rung| Rung::from_replicates(rung.nbeta, &rung.replicates, at_rungs));
        let mut rungs: Vec<Rung> = own
            .chain(colder)
            .zip(&self.halves_of_rungs)
            .map(|(rung, halves)| Rung { halves: halves.clone(), ..rung })
            .collect();

        let mut draws =
            Rung::from_replicates(self.nbeta, self.replicates.iter().map(|one| &one.posterior), at_posterior);
        draws.draws.ess_fraction = self.ess_fraction;
        draws.halves = self.halves.clone();
        let posterior = rungs.partition_point(|rung| rung.nbeta < self.nbeta);
        let at_one_nbeta =
            self.log_weights_to_median.as_ref().map(|log_weights| draws.resampled(self.nbeta, log_weights));
        rungs.insert(posterior, at_one_nbeta.unwrap_or_else(|| draws.clone()));
        Reference {
            replicates: &self.replicates,
            rungs,
            posterior,
            draws,
            nbetas: &self.nbetas,
            earlier_evidence: self.round.earlier_evidence,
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

/// As [`ess_fraction_of_chains`], for the most uncertain predictions. These often mix far more slowly than the loss.
fn ess_fraction_of_predictions(problem: &Problem, draws: &Draws, length: usize) -> f64 {
    let columns = problem.data.scoring_points().first(CANDIDATE_POINTS).columns();
    let predicted = parallel::map(&draws.networks, |weights| predictions(&problem.network, weights, &columns));
    let series = |index| Vec::from_iter(column(&predicted, index).into_iter().map(f64::from));
    let mut all: Vec<(f64, Vec<f64>)> =
        (0..predicted[0].len()).map(series).map(|values| (variance(&values), values)).collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    1.0 / mean_of(all.iter().take(TRACKED_PREDICTIONS), |(_, values)| 1.0 / ess_fraction_of_chains(values, length))
}

pub struct Reference<'a> {
    pub replicates: &'a [Replicate],
    /// The rungs in order of increasing nβ. Each has one fixed nβ, even if the noise is learned.
    pub rungs: Vec<Rung<'a>>,
    /// The index of the rung at the posterior's nβ.
    pub posterior: usize,
    draws: Rung<'a>,
    /// The nβ of each of the posterior's draws.
    pub nbetas: &'a [f64],
    /// As in [`Round`].
    pub earlier_evidence: Option<f64>,
    coldest_own_nbeta: f64,
}

impl<'a> Reference<'a> {
    /// The posterior's draws. With a learned noise each has its own nβ, and the rung's `nbeta` is their median.
    pub fn posterior(&self) -> &Rung<'a> {
        &self.draws
    }

    /// Each replicate's log Z along its forward and its backward pass. `None` if there were no backward passes.
    pub fn passes(&self) -> Option<Vec<[&'a Curve; 2]>> {
        let both = |replicate: &'a Replicate| Some([&replicate.forward, replicate.backward.as_ref()?]);
        self.replicates.iter().map(both).collect()
    }

    /// Whether both passes went through this nβ.
    pub fn is_bracketed_at(&self, nbeta: f64) -> bool {
        nbeta <= self.coldest_own_nbeta && self.passes().is_some()
    }
}
