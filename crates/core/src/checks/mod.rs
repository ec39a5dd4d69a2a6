//! Checks that the reference posterior's draws are correct, none of which needs a second sampler. Here U = nβ·L − log
//! ρ.

pub mod mixing;
mod relaxation;
mod shared_noise;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::engine::gradients;
use crate::free_energy::evidence::Passes;
use crate::model::noise::Temperature;
use crate::parallel;
use crate::reference::{Basis, Reference, Rung, Sampled};
use crate::sample::draws::Draws;
use crate::sampler::{Density, FinishedRound};
use crate::stats::interval::{Z, approximate_t_quantile};
use crate::stats::{column, mean, normal_quantile, variance};
use crate::two_sample::THRESHOLD;
use relaxation::relax;

/// A difference counts as large from this fraction of the quantity's standard deviation over the draws. That
/// corresponds to a total variation of about 0.1.
const MIN_EFFECT_SIZE: f64 = 0.25;
/// The probability that chance alone makes any of a run's checks significant.
const SIGNIFICANCE_LEVEL: f64 = 0.01;
/// Replaces [`MIN_EFFECT_SIZE`] at rungs other than the posterior's. Their draws are used only for curves, and an
/// answer that needs one of those temperatures has its own draws checked.
const MIN_EFFECT_SIZE_OFF_POSTERIOR: f64 = 0.5;
/// The spacing, in rungs, of the costlier checks. They run only where there is no backward pass to reveal a lag. The
/// virial checks run at every rung.
const COSTLY_CHECK_SPACING: usize = 4;
/// The number of draws to relax at a rung that an answer may use.
const RELAXED_FOR_AN_ANSWER: usize = 256;
/// The number of draws to relax at a rung that is checked only to support log Z.
const RELAXED_FOR_THE_EVIDENCE: usize = 96;
/// The number of networks whose gradients are in memory at once.
const GRADIENTS_AT_ONCE: usize = 256;

/// What a check of the posterior looks at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Quantity {
    /// Σ w·∂U/∂w over a layer, counted from 1, where U is minus the log density. Its mean is the layer's number of
    /// parameters.
    Virial(usize),
    /// The mean loss before long HMC moves, which should be the mean after them.
    RelaxedLoss,
    /// The mean squared norm of the parameters before long HMC moves, in units of the prior's σ. It should equal the
    /// mean after them.
    RelaxedNorm,
    /// How well a classifier tells one half of the replicates from the other, as a total variation.
    Agreement,
    /// The standard deviation of the log evidence over every replicate's forward and backward passes.
    Passes,
    /// The log evidence, which should not be far below what another round of the sampler found.
    LostMode,
    /// The ratio of the largest to the smallest root-mean-square residual, among regression targets that share a
    /// learned noise. More sampling cannot fix a failure.
    SharedNoise,
    /// Of independent chains: the largest rank-normalized R-hat among the loss, the norm and the least certain predictions.
    Rhat,
    /// The least effective sample size of those.
    EffectiveDraws,
    /// The change of the loss or the norm between the chains' halves, in standard deviations.
    Drift,
    /// How far one chain's mean lies from the others', in standard deviations.
    StrayChain,
    /// How far one chain's log annealing weight lies above the others'.
    StrayWeight,
    /// The number of replicates that found a second peak of the evidence, at a smaller noise.
    SecondPeak,
}

impl Quantity {
    /// Its stable name, as in summary.json.
    pub fn name(self) -> String {
        match self {
            Self::Virial(layer) => format!("virial_{layer}"),
            Self::RelaxedLoss => "relaxation_loss".to_owned(),
            Self::RelaxedNorm => "relaxation_norm".to_owned(),
            Self::Agreement => "agreement".to_owned(),
            Self::Passes => "passes".to_owned(),
            Self::LostMode => "lost_mode".to_owned(),
            Self::SharedNoise => "shared_noise".to_owned(),
            Self::Rhat => "rhat".to_owned(),
            Self::EffectiveDraws => "effective_draws".to_owned(),
            Self::Drift => "drift".to_owned(),
            Self::StrayChain => "stray_chain".to_owned(),
            Self::StrayWeight => "stray_weight".to_owned(),
            Self::SecondPeak => "second_peak".to_owned(),
        }
    }
}

/// One check, of the draws at one nβ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// What was checked.
    pub quantity: Quantity,
    /// The nβ of the draws.
    pub nbeta: f64,
    /// The value observed in the draws.
    pub value: f64,
    /// The value expected if the draws are correct or, where there is no standard error, the limit.
    pub expected: f64,
    /// The standard error of the difference, or NaN.
    pub se: f64,
    /// False if the difference is both large and statistically significant, or the value is past its limit.
    pub passed: bool,
}

/// The check that matters most among those that failed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub check: Check,
    /// The number of checks that failed, out of `of` in all.
    pub failed: usize,
    pub of: usize,
}

/// The checks that a posterior makes of its own draws.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checks {
    /// Every check, in order of increasing nβ.
    pub all: Vec<Check>,
}

impl Checks {
    /// Whether every check passed.
    pub fn is_sound(&self) -> bool {
        self.all.iter().all(|check| check.passed)
    }
}

#[doc(hidden)]
impl Checks {
    /// The checks of the round that gave the posterior's draws.
    pub fn for_draws(density: Density, sampled: &Sampled) -> Self {
        let end = match sampled.basis() {
            Basis::Mixing => 0.0,
            Basis::Evidence => sampled.coldest_own_nbeta().next_up(),
        };
        let reference = &sampled.view(&sampled.draws, end);
        let posterior = reference.posterior();
        let checker = Checker::new(density, reference);
        let at_posterior = || {
            let mut checks;
            if sampled.basis() == Basis::Mixing {
                checks = mixing::checks(density, sampled);
                // The rest are slower, and would say nothing new of chains that have not mixed.
                if checks.iter().any(|check| !check.passed) {
                    return checks;
                }
                checks.extend(checker.virials(posterior, density.temperature));
                checks.extend(checker.agreement(posterior));
            } else {
                checks = checker.all_checks(posterior, density.temperature);
                checks.extend(passes(density, &sampled.draws, posterior.nbeta));
            }
            let at_one_nbeta = &reference.rungs[reference.posterior];
            checks.extend(density.problem.and_then(|problem| shared_noise::check(problem, at_one_nbeta)));
            checks
        };
        let at_rung =
            |index| if index == reference.posterior { at_posterior() } else { checker.at_rung(reference, index) };
        Self { all: parallel::flat_map(0..reference.rungs.len(), at_rung) }
    }

    /// The checks of a round that gave a ladder to chains.
    pub fn for_ladder(density: Density, sampled: &Sampled, ladder: &FinishedRound) -> Self {
        let reference = &sampled.view(ladder, sampled.coldest_own_nbeta().next_up());
        let checker = Checker::new(density, reference);
        let at_rung = |index| match index == reference.posterior {
            true => Vec::from_iter(passes(density, ladder, sampled.nbeta)),
            false => checker.at_rung(reference, index),
        };
        Self { all: parallel::flat_map(0..reference.rungs.len(), at_rung) }
    }

    /// The checks of the rungs that were added past the replicates' own.
    pub fn for_colder_rungs(density: Density, sampled: &Sampled) -> Self {
        let reference = &sampled.view(sampled.round_of_the_rungs(), f64::INFINITY);
        let checker = Checker::new(density, reference);
        let colder = reference.rungs.len() - sampled.colder.len()..reference.rungs.len();
        Self { all: parallel::flat_map(colder, |index| checker.at_rung(reference, index)) }
    }

    /// Checks that the draws' evidence is not far below what the forward passes of another round found. Replicates that all
    /// miss the dominant mode agree with each other, so without this check the rounds would continue until that happened.
    pub fn for_lost_mode(density: Density, sampled: &Sampled) -> Self {
        let later = Vec::from_iter(sampled.later_rounds().filter_map(|finished| Passes::read(density, finished)));
        let forward = later.iter().map(Passes::forward).chain(sampled.draws.round.earlier_evidence).reduce(f64::max);
        // Every later round's backward pass starts from the draws.
        let own = Passes::read(density, &sampled.draws).map(|passes| passes.estimate());
        let from_draws = later.iter().map(Passes::backward).chain(own.map(|own| own.value)).reduce(f64::min);
        let check = |(value, expected): (f64, f64)| Check {
            quantity: Quantity::LostMode,
            nbeta: sampled.nbeta,
            value,
            expected,
            se: own.map_or(f64::NAN, |own| own.error()),
            passed: value >= expected + libm::log(SIGNIFICANCE_LEVEL),
        };
        Self { all: Vec::from_iter(from_draws.zip(forward).map(check)) }
    }

    /// The check of this quantity. If there are several, it is the first.
    pub fn find(&self, quantity: Quantity) -> Option<&Check> {
        self.all.iter().find(|check| check.quantity == quantity)
    }

    pub fn fails(&self, quantity: Quantity) -> bool {
        self.all.iter().any(|check| check.quantity == quantity && !check.passed)
    }

    /// Runs every check on draws at one fixed nβ, which an answer will use.
    pub fn for_rung(density: Density, reference: &Reference, rung: &Rung) -> Self {
        Self { all: Checker::new(density, reference).all_checks(rung, Temperature::Fixed(rung.nbeta)) }
    }

    /// Adds each check in `others` whose quantity and nβ have not been checked here.
    pub fn join(&mut self, others: &Self) {
        let is_new =
            |check: &&Check| !self.all.iter().any(|own| own.nbeta == check.nbeta && own.quantity == check.quantity);
        self.all.extend(Vec::from_iter(others.all.iter().filter(is_new).copied()));
        self.all.sort_by(|a, b| a.nbeta.total_cmp(&b.nbeta));
    }

    /// The nβ of the hottest rung that failed.
    pub fn first_failure(&self) -> Option<f64> {
        self.all.iter().find(|check| !check.passed).map(|check| check.nbeta)
    }

    /// Whether the targets cannot share one noise.
    pub fn noises_differ(&self) -> bool {
        self.failure().is_some_and(|failure| failure.check.quantity == Quantity::SharedNoise)
    }

    /// The most significant failure at the coldest rung that has one. A failure that more sampling cannot fix takes
    /// priority.
    pub fn failure(&self) -> Option<Failure> {
        // R-hat is the first thing to know of chains.
        let z_score = |check: &Check| match check.quantity {
            Quantity::Rhat => f64::INFINITY,
            _ if check.se.is_nan() => 0.0,
            _ => (check.value - check.expected).abs() / check.se,
        };
        let failures = || self.all.iter().filter(|check| !check.passed);
        let nbeta = failures().next_back()?.nbeta;
        let at_coldest = failures().filter(|check| check.nbeta == nbeta);
        let unfixable = failures().find(|check| check.quantity == Quantity::SharedNoise);
        let check = *unfixable.or(at_coldest.max_by(|a, b| z_score(a).total_cmp(&z_score(b))))?;
        Some(Failure { check, failed: failures().count(), of: self.all.len() })
    }
}

fn passes(density: Density, finished: &FinishedRound, nbeta: f64) -> Option<Check> {
    let passes = Passes::read(density, finished)?;
    let value = passes.scatter();
    let se = value / (4.0 * finished.replicates.len() as f64 - 2.0).sqrt();
    Some(Check { quantity: Quantity::Passes, nbeta, value, expected: 0.0, se, passed: passes.agree() })
}

#[derive(Clone, Copy)]
struct Checker<'a> {
    density: Density<'a>,
    /// The critical z-score, above which a difference is significant.
    z: f64,
    min_effect_size: f64,
}

impl<'a> Checker<'a> {
    fn new(density: Density<'a>, reference: &Reference) -> Self {
        // The correction counts only the posterior's rung and the hotter ones, so that adding colder rungs changes no
        // result.
        let count = (reference.posterior + 1) * (density.layers().len() + 1);
        Self { density, z: -normal_quantile(SIGNIFICANCE_LEVEL / (2 * count) as f64), min_effect_size: MIN_EFFECT_SIZE }
    }

    /// The checks of a rung that is not the posterior's.
    fn at_rung(&self, reference: &Reference, index: usize) -> Vec<Check> {
        let rung = &reference.rungs[index];
        let checker = Checker { min_effect_size: MIN_EFFECT_SIZE_OFF_POSTERIOR, ..*self };
        let temperature = Temperature::Fixed(rung.nbeta);
        let mut checks = checker.virials(rung, temperature);
        let is_last = index + 1 == reference.rungs.len();
        let is_due = is_last || index.abs_diff(reference.posterior).is_multiple_of(COSTLY_CHECK_SPACING);
        if is_due && !reference.is_bracketed_at(rung.nbeta) {
            let count = if is_last { RELAXED_FOR_AN_ANSWER } else { RELAXED_FOR_THE_EVIDENCE };
            checks.extend(checker.relaxation_and_agreement(rung, temperature, count));
        }
        checks
    }

    fn all_checks(&self, rung: &Rung, temperature: Temperature) -> Vec<Check> {
        [self.virials(rung, temperature), self.relaxation_and_agreement(rung, temperature, RELAXED_FOR_AN_ANSWER)]
            .concat()
    }

    /// A paired test of whether `values` and `expected` have the same mean. Each of the `dependent_sets` counts as one
    /// independent observation.
    fn check(
        &self,
        quantity: Quantity,
        nbeta: f64,
        dependent_sets: &[Vec<usize>],
        values: &[f64],
        expected: &[f64],
    ) -> Check {
        let gap = mean(values) - mean(expected);
        let residual = |set: &Vec<usize>| set.iter().map(|&draw| values[draw] - expected[draw] - gap).sum::<f64>();
        let squares: f64 = dependent_sets.iter().map(|set| residual(set).powi(2)).sum();
        let degrees_of_freedom = (dependent_sets.len() - 1) as f64;
        let se = (squares * (degrees_of_freedom + 1.0) / degrees_of_freedom).sqrt() / values.len() as f64;
        // NaN fails both comparisons, and so fails the check.
        let passed = gap.abs() <= approximate_t_quantile(self.z, degrees_of_freedom) * se
            || gap.abs() <= self.min_effect_size * variance(values).sqrt();
        Check { quantity, nbeta, value: mean(values), expected: mean(expected), se, passed }
    }

    fn virials(&self, Rung { nbeta, draws, chain_length, .. }: &Rung, temperature: Temperature) -> Vec<Check> {
        let layers = self.density.layers();
        let sigmas = Vec::from_iter(self.density.prior.sigmas());
        let nbetas = draws.nbetas(temperature);
        let mut virials: Vec<Vec<f64>> = Vec::new();
        for networks in draws.networks.chunks(GRADIENTS_AT_ONCE) {
            for (weights, gradient) in networks.iter().zip(gradients(self.density.engine, networks)) {
                let nbeta = nbetas[virials.len()];
                let term = |i: usize| {
                    let w = f64::from(weights[i]);
                    w * (nbeta * f64::from(gradient[i]) + w / (sigmas[i] * sigmas[i]))
                };
                virials.push(layers.iter().map(|layer| layer.clone().map(term).sum()).collect());
            }
        }
        let dependent_sets = dependent_sets(draws, *chain_length);
        let check_layer = |depth: usize| {
            let parameters = vec![layers[depth].len() as f64; draws.len()];
            self.check(Quantity::Virial(depth + 1), *nbeta, &dependent_sets, &column(&virials, depth), &parameters)
        };
        (0..layers.len()).map(check_layer).collect()
    }

    /// The relaxation checks on about `count` draws, and the agreement check if it applies.
    ///
    /// If the draws form chains, each chain's first two draws are compared with its last two after relaxation. The
    /// chain's own moves then count towards the relaxation, so few more are needed.
    fn relaxation_and_agreement(&self, rung: &Rung, temperature: Temperature, count: usize) -> Vec<Check> {
        let length = rung.chain_length;
        let ends = (rung.chain_length / 2).clamp(1, 2);
        let stride = (ends * rung.draws.len() / length).div_ceil(count);
        let from = |first: usize| {
            rung.draws.filtered(|draw| {
                (draw / length).is_multiple_of(stride) && (first..first + ends).contains(&(draw % length))
            })
        };
        let before = from(0);
        let last = from(length - ends);
        let after = relax(self.density, rung.nbeta, &last.networks, &last.nbetas(temperature), length > 1);
        let prior = self.density.prior;
        let dependent_sets = dependent_sets(&before, ends);
        let squared_norm = |weights: &[f32]| -2.0 * prior.log_density(weights);
        let norms_before: Vec<f64> = before.networks.iter().map(|weights| squared_norm(weights)).collect();
        let norms_after: Vec<f64> = after.iter().map(|walker| squared_norm(&walker.weights)).collect();
        let losses_after: Vec<f64> = after.iter().map(|walker| walker.loss).collect();
        let mut checks = vec![
            self.check(Quantity::RelaxedLoss, rung.nbeta, &dependent_sets, &before.losses, &losses_after),
            self.check(Quantity::RelaxedNorm, rung.nbeta, &dependent_sets, &norms_before, &norms_after),
        ];
        checks.extend(self.agreement(rung));
        checks
    }

    /// Tests one half of the replicates against the other. This needs a network and at least two replicates.
    fn agreement(&self, rung: &Rung) -> Option<Check> {
        let bound = rung.between_halves(self.density.problem?)?.total_variation();
        (!bound.value.is_nan()).then(|| Check {
            quantity: Quantity::Agreement,
            nbeta: rung.nbeta,
            value: bound.value,
            expected: 0.0,
            se: (bound.high() - bound.low()) / (2.0 * Z),
            passed: bound.low() <= THRESHOLD,
        })
    }
}

/// The sets of draws that depend on each other: chains of `chain_length` draws or, if that is 1, exact duplicates.
fn dependent_sets(draws: &Draws, chain_length: usize) -> Vec<Vec<usize>> {
    if chain_length == 1 {
        return draws.duplicate_sets();
    }
    Vec::from_iter(0..draws.len()).chunks(chain_length).map(Vec::from).collect()
}
