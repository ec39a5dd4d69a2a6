//! log Z and the evidence, with intervals that allow for particles that lag.
//!
//! This is bidirectional Monte Carlo. A lag biases every replicate's forward pass, from the prior, low by about the
//! same amount, so the differences between replicates do not reveal it. It biases the backward pass, to the prior,
//! high. The estimate lies midway between the two, and its interval covers both.

use crate::model::noise::Temperature;
use crate::reference::Reference;
use crate::sampler::{Curve, Density, FinishedRound};
use crate::stats::interval::student_t;
use crate::stats::{Estimate, Interval, column, log_sum_exp, mean, mean_of, standard_error, variance};

/// The ratio of variances that four replicates with independent passes exceed at most 10% of the time.
const CRITICAL_VARIANCE_RATIO: f64 = 4.2;

/// An estimate whose standard error comes from the reference's replicates. They are few, so the interval uses Student's
/// t.
pub fn estimate(reference: &Reference, value: f64, error: f64) -> Estimate {
    Estimate::with_error(value, error, student_t(reference.replicates.len() - 1))
}

/// The largest allowed standard deviation of the passes' estimates of the log evidence. Above it, the passes cannot all
/// have sampled one distribution, whatever their draws look like.
pub const MAX_SCATTER: f64 = 2.0;

/// The log evidence, with any learned noise integrated out.
pub fn log_evidence(density: Density, reference: &Reference) -> Estimate {
    match Passes::read(density, reference.passes) {
        Some(passes) => bracket(&passes.0, errors_from_increments(&by_rung(reference))[reference.posterior]),
        // Chains are cooled too quickly for their forward pass to be any guide by itself.
        None if !reference.has_ladder => Estimate::UNDEFINED,
        None => log_zs(reference)[reference.posterior].shifted(density.log_constant(reference.posterior().nbeta)),
    }
}

/// Each replicate's log evidence from its forward and its backward pass.
pub struct Passes(Vec<[f64; 2]>);

impl Passes {
    /// `None` unless the round has both passes.
    pub fn read(density: Density, finished: &FinishedRound) -> Option<Self> {
        let read = |curve: &Curve| match density.temperature {
            Temperature::Fixed(nbeta) => curve.at(nbeta) + density.log_constant(nbeta),
            Temperature::Learned(prior) => {
                let posterior = prior.posterior(|nbeta| curve.at(nbeta), curve.coldest());
                posterior.log_integral() + density.log_constant(prior.baseline_nbeta())
            }
        };
        Some(Self(finished.passes()?.into_iter().map(|curves| curves.map(read)).collect()))
    }

    /// The standard deviation of the log evidence over all forward and backward passes.
    pub fn scatter(&self) -> f64 {
        variance(self.0.as_flattened()).sqrt()
    }

    pub fn agree(&self) -> bool {
        self.scatter() <= MAX_SCATTER
    }

    /// Whether the replicates differ far more than each one's two passes do. They have then kept different modes, which
    /// more particles can fix and more moves hardly can.
    pub fn differ_by_mode(&self) -> bool {
        let within = mean_of(&self.0, |[forward, backward]| (0.5 * (backward - forward)).powi(2));
        variance(&midpoints(&self.0)) > CRITICAL_VARIANCE_RATIO * within
    }

    /// From the forward passes alone. Their estimate of Z is unbiased even if the particles lag or lose modes, so it
    /// exceeds k times the truth with probability at most 1/k.
    pub fn forward(&self) -> f64 {
        forward_and_backward(&self.0)[0]
    }

    /// From the backward passes alone. If they began at the posterior, their estimate of 1/Z is unbiased.
    pub fn backward(&self) -> f64 {
        forward_and_backward(&self.0)[1]
    }

    /// With the error that the differences between the replicates give.
    pub fn estimate(&self) -> Estimate {
        bracket(&self.0, 0.0)
    }
}

fn forward_and_backward(estimates: &[[f64; 2]]) -> [f64; 2] {
    let inverses = Vec::from_iter(estimates.iter().map(|passes| -passes[1]));
    [log_mean_exp(&column(estimates, 0)), -log_mean_exp(&inverses)]
}

/// log Z at every rung.
pub fn log_zs(reference: &Reference) -> Vec<Estimate> {
    let by_rung = by_rung(reference);
    let at_rung = |(estimates, error): (&Vec<[f64; 2]>, f64)| {
        if reference.passes().is_some() {
            return bracket(estimates, error);
        }
        let forward = column(estimates, 0);
        estimate(reference, log_mean_exp(&forward), standard_error(&forward))
    };
    by_rung.iter().zip(errors_from_increments(&by_rung)).map(at_rung).collect()
}

/// The mean of Z is unbiased, and the mean of log Z is not.
fn log_mean_exp(values: &[f64]) -> f64 {
    log_sum_exp(values) - libm::log(values.len() as f64)
}

fn midpoints(estimates: &[[f64; 2]]) -> Vec<f64> {
    estimates.iter().map(|passes| mean(passes)).collect()
}

/// Combines each replicate's forward and backward estimates. A few replicates can agree by chance, so the standard
/// error is at least `min_error`. The interval is also widened by half the gap between the passes, which is bias and is
/// not part of the standard error.
fn bracket(estimates: &[[f64; 2]], min_error: f64) -> Estimate {
    let [forward, backward] = forward_and_backward(estimates);
    let error = standard_error(&midpoints(estimates)).max(min_error);
    let half_width = 0.5 * (backward - forward).abs() + student_t(estimates.len() - 1) * error;
    let value = 0.5 * (forward + backward);
    Estimate { value, interval: Interval(value - half_width, value + half_width), standard_error: Some(error) }
}

/// At each rung, the standard error that log Z would have if its increments between rungs were independent.
fn errors_from_increments(by_rung: &[Vec<[f64; 2]>]) -> Vec<f64> {
    let mut before = vec![0.0; by_rung[0].len()];
    let mut squares = 0.0;
    let next = |estimates: &Vec<[f64; 2]>| {
        let now = midpoints(estimates);
        squares += standard_error(&Vec::from_iter(now.iter().zip(&before).map(|(now, before)| now - before))).powi(2);
        before = now;
        f64::sqrt(squares)
    };
    by_rung.iter().map(next).collect()
}

/// The mean and variance of the loss in one replicate at one rung.
#[derive(Clone, Copy)]
struct LossMoments {
    nbeta: f64,
    mean: f64,
    variance: f64,
}

/// log Z as `[rung][replicate][pass]`. At rungs that the passes do not cover, it comes from thermodynamic integration
/// of d log Z/d nβ = −E L.
fn by_rung(reference: &Reference) -> Vec<Vec<[f64; 2]>> {
    let losses: Vec<_> = reference.rungs.iter().map(|rung| rung.draws.by_group(&rung.draws.losses)).collect();
    let last_bracketed =
        reference.rungs.partition_point(|rung| reference.is_bracketed_at(rung.nbeta)).saturating_sub(1);
    let for_replicate = |replicate: usize| {
        let level = |rung: usize| LossMoments {
            nbeta: reference.rungs[rung].nbeta,
            mean: mean(&losses[rung][replicate]),
            variance: variance(&losses[rung][replicate]),
        };
        let mut integrals = vec![0.0];
        for rung in 1..losses.len() {
            integrals.push(integrals[rung - 1] + integral_of_loss(level(rung - 1), level(rung)));
        }
        let forward = &reference.replicates[replicate].forward;
        let at = |rung: usize| match &reference.replicates[replicate].backward {
            None => [integrals[reference.posterior] - integrals[rung] + forward.last(); 2],
            Some(backward) => {
                let from = rung.min(last_bracketed);
                [forward, backward]
                    .map(|curve| curve.at(reference.rungs[from].nbeta) - (integrals[rung] - integrals[from]))
            }
        };
        (0..losses.len()).map(at).collect()
    };
    let by_replicate: Vec<Vec<[f64; 2]>> = (0..reference.replicates.len()).map(for_replicate).collect();
    (0..losses.len()).map(|rung| column(&by_replicate, rung)).collect()
}

/// ∫ E L d nβ between two rungs. It is the trapezium rule in log nβ, corrected by the slopes (Friel, Hurn and Wyse,
/// 2014). The colder rung's loss is integrated apart, since it can dwarf the rest.
fn integral_of_loss(hot: LossMoments, cold: LossMoments) -> f64 {
    let width = libm::log(cold.nbeta / hot.nbeta);
    let excess = hot.nbeta * (hot.mean - cold.mean);
    let hot_slope = excess - hot.nbeta * hot.nbeta * hot.variance;
    let cold_slope = -cold.nbeta * cold.nbeta * cold.variance;
    cold.mean * (cold.nbeta - hot.nbeta) + width * excess / 2.0 + width * width * (hot_slope - cold_slope) / 12.0
}
