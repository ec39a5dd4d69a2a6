//! Checks that the reference posterior's draws are correct, none of which needs a second sampler. Here U = nβ·L − log
//! ρ.

mod relaxation;
mod shared_noise;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::engine::gradients;
use crate::free_energy::evidence;
use crate::model::noise::Temperature;
use crate::parallel;
use crate::reference::{Reference, Rung};
use crate::sample::draws::Draws;
use crate::smc::Density;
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
/// The largest allowed standard deviation of the passes' estimates of the log evidence. Above it, the passes cannot all
/// have sampled one distribution, whatever their draws look like.
pub const MAX_LOG_EVIDENCE_SD: f64 = 2.0;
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
    /// The log evidence, which should not be far below what an earlier round of the sampler found.
    LostMode,
    /// The ratio of the largest to the smallest root-mean-square residual, among regression targets that share a
    /// learned noise. More sampling cannot fix a failure.
    SharedNoise,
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
    /// The value expected if the draws are correct.
    pub expected: f64,
    /// The standard error of the difference.
    pub se: f64,
    /// False if the difference is both large and statistically significant.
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
    pub fn run(density: Density, reference: &Reference) -> Self {
        let checker = Checker::new(density, reference);
        let check_rung = |(index, rung): (usize, &Rung)| {
            if index == reference.posterior {
                let mut checks = checker.all_checks(reference.posterior(), density.temperature);
                checks.extend(passes(density, reference).into_iter().chain(lost_mode(density, reference)));
                checks.extend(density.problem.and_then(|problem| shared_noise::check(problem, rung)));
                return checks;
            }
            let checker = Checker { min_effect_size: MIN_EFFECT_SIZE_OFF_POSTERIOR, ..checker };
            let temperature = Temperature::Fixed(rung.nbeta);
            let mut checks = checker.virials(rung, temperature);
            let is_last = index + 1 == reference.rungs.len();
            if !reference.is_bracketed_at(rung.nbeta)
                && (is_last || index.abs_diff(reference.posterior) % COSTLY_CHECK_SPACING == 0)
            {
                let count = if is_last { RELAXED_FOR_AN_ANSWER } else { RELAXED_FOR_THE_EVIDENCE };
                checks.extend(checker.relaxation_and_agreement(rung, temperature, count));
            }
            checks
        };
        Self { all: parallel::flat_map(reference.rungs.iter().enumerate(), check_rung) }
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
        let z_score = |check: &Check| (check.value - check.expected).abs() / check.se;
        let failures = || self.all.iter().filter(|check| !check.passed);
        let nbeta = failures().next_back()?.nbeta;
        let at_coldest = failures().filter(|check| check.nbeta == nbeta);
        let unfixable = failures().find(|check| check.quantity == Quantity::SharedNoise);
        let check = *unfixable.or(at_coldest.max_by(|a, b| z_score(a).total_cmp(&z_score(b))))?;
        Some(Failure { check, failed: failures().count(), of: self.all.len() })
    }
}

fn passes(density: Density, reference: &Reference) -> Option<Check> {
    let value = evidence::scatter(density, reference)?;
    Some(Check {
        quantity: Quantity::Passes,
        nbeta: reference.posterior().nbeta,
        value,
        expected: 0.0,
        se: value / (4.0 * reference.replicates.len() as f64 - 2.0).sqrt(),
        passed: value <= MAX_LOG_EVIDENCE_SD,
    })
}

/// Checks that the evidence is not far below an earlier round's. Replicates that all miss the dominant mode agree with
/// each other, so without this check the rounds would continue until that happened.
fn lost_mode(density: Density, reference: &Reference) -> Option<Check> {
    let expected = reference.earlier_evidence?;
    let found = evidence::log_evidence(density, reference);
    Some(Check {
        quantity: Quantity::LostMode,
        nbeta: reference.posterior().nbeta,
        value: found.value,
        expected,
        se: found.error(),
        passed: found.value >= expected + libm::log(SIGNIFICANCE_LEVEL),
    })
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
