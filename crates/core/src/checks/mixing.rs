//! Checks that chains which were annealed independently have mixed, so that their weights no longer matter.

use super::{Check, Quantity};
use crate::reference::Sampled;
use crate::sampler::Density;
use crate::stats::convergence::Convergence;
use crate::stats::{column, mean, mean_of, median, standard_error, variance};

pub const MAX_RHAT: f64 = 1.1;
pub const MIN_EFFECTIVE_DRAWS: f64 = 200.0;
/// The chains drift if their halves differ by this number of standard errors, and by [`MIN_DRIFT`] standard deviations.
const DRIFT_ERRORS: f64 = 2.5;
const MIN_DRIFT: f64 = 0.25;
/// A chain is a stray if its mean lies this many standard deviations from the median of the chains' means. Both are
/// robust, so that the stray does not hide itself.
const MAX_DISTANCE: f64 = 2.0;
/// A chain's annealing weight stands apart if it is this many robust standard deviations above the median, and at least
/// [`MIN_WEIGHT_GAP`] nats. The weights of one mode have a long tail towards the low side only.
const MAX_WEIGHT_DISTANCE: f64 = 8.0;
const MIN_WEIGHT_GAP: f64 = 5.0;
/// Turns a median absolute deviation into a normal distribution's standard deviation.
const MAD_TO_DEVIATION: f64 = 1.4826;

/// One quantity's values, as `[chain][draw]`.
type Series = Vec<Vec<f64>>;

pub(super) fn checks(density: Density, sampled: &Sampled) -> Vec<Check> {
    let reference = sampled.view(&sampled.draws, 0.0);
    let posterior = reference.posterior();
    let by_chain = |values: &[f64]| -> Series { values.chunks(posterior.chain_length).map(Vec::from).collect() };
    let norms =
        Vec::from_iter(posterior.draws.networks.iter().map(|weights| -2.0 * density.prior.log_density(weights)));
    // A learned noise is drawn given the loss, so it mixes if the loss does.
    let overall = [by_chain(&posterior.draws.losses), by_chain(&norms)];
    let predictions: Vec<Series> = match density.problem {
        Some(_) => sampled.least_certain.iter().map(|values| by_chain(values)).collect(),
        None => {
            let parameter = |index| Vec::from_iter(column(&posterior.draws.networks, index).into_iter().map(f64::from));
            (0..density.engine.dim()).map(|index| by_chain(&parameter(index))).collect()
        }
    };
    let diagnose = |all: &[Series]| Vec::from_iter(all.iter().map(|series| Convergence::from_chains(series)));
    let [of_overall, of_predictions] = [diagnose(&overall), diagnose(&predictions)];
    // An undefined R-hat is that of chains that have not moved.
    let rhats =
        of_overall.iter().chain(&of_predictions).map(|one| if one.rhat.is_nan() { f64::INFINITY } else { one.rhat });
    let rhat = rhats.fold(1.0, f64::max);
    let in_predictions = 1.0 / mean_of(&of_predictions, |one| 1.0 / one.ess_bulk);
    let effective = of_overall.iter().map(|one| one.ess_bulk).fold(in_predictions, f64::min);

    let states = Vec::from_iter(sampled.draws.replicates.iter().filter_map(|one| one.chains.as_ref()));
    let second_peaks = states.iter().filter(|state| state.has_second_peak).count();
    let chains = sampled.draws.round.population();
    let rungs = states.iter().map(|state| state.log_weights.len() / chains).min().unwrap_or(1);
    let log_weights =
        Vec::from_iter(states.iter().flat_map(|state| &state.log_weights[(rungs - 1) * chains..][..chains]).copied());
    let distance = overall.iter().chain(&predictions).map(distance_of_farthest_chain).fold(0.0, f64::max);

    let check = |quantity, value, expected, passed| Check {
        quantity,
        nbeta: posterior.nbeta,
        value,
        expected,
        se: f64::NAN,
        passed,
    };
    let drifts = overall.iter().map(|series| drift(series, posterior.nbeta));
    let drift = drifts.max_by(|a, b| {
        (!a.passed, a.value.abs()).partial_cmp(&(!b.passed, b.value.abs())).unwrap_or(std::cmp::Ordering::Equal)
    });
    let [weight_gap, allowed_gap] = lead_of_heaviest_chain(&log_weights);
    let mut checks = vec![
        check(Quantity::Rhat, rhat, MAX_RHAT, rhat <= MAX_RHAT),
        check(Quantity::EffectiveDraws, effective, MIN_EFFECTIVE_DRAWS, effective >= MIN_EFFECTIVE_DRAWS),
        check(Quantity::StrayChain, distance, MAX_DISTANCE, distance <= MAX_DISTANCE),
        check(Quantity::StrayWeight, weight_gap, allowed_gap, weight_gap <= allowed_gap),
    ];
    checks.extend(drift);
    if density.temperature.fixed().is_none() {
        checks.push(check(Quantity::SecondPeak, second_peaks as f64, 0.0, second_peaks == 0));
    }
    checks
}

/// The mean of the chains' second halves less that of their first, in standard deviations of the draws.
fn drift(series: &Series, nbeta: f64) -> Check {
    let deviation = variance(&series.concat()).sqrt();
    let change = |chain: &Vec<f64>| {
        let (first, second) = chain.split_at(chain.len() / 2);
        (mean(second) - mean(first)) / deviation
    };
    let changes: Vec<f64> = series.iter().map(change).collect();
    let value = mean(&changes);
    let se = standard_error(&changes);
    Check {
        quantity: Quantity::Drift,
        nbeta,
        value,
        expected: 0.0,
        se,
        passed: value.abs() <= MIN_DRIFT.max(DRIFT_ERRORS * se),
    }
}

/// In standard deviations of a typical chain.
fn distance_of_farthest_chain(series: &Series) -> f64 {
    let means: Vec<f64> = series.iter().map(|chain| mean(chain)).collect();
    let centre = median(&means);
    let deviation = median(&Vec::from_iter(series.iter().map(|chain| variance(chain)))).sqrt();
    means.iter().map(|mean| (mean - centre).abs() / deviation).fold(0.0, f64::max)
}

/// How far the highest log weight is above the median, and how far it may be.
fn lead_of_heaviest_chain(log_weights: &[f64]) -> [f64; 2] {
    let centre = median(log_weights);
    let deviation =
        MAD_TO_DEVIATION * median(&Vec::from_iter(log_weights.iter().map(|weight| (weight - centre).abs())));
    let highest = log_weights.iter().copied().fold(f64::MIN, f64::max);
    [highest - centre, MIN_WEIGHT_GAP.max(MAX_WEIGHT_DISTANCE * deviation)]
}
