//! What does the ladder say of the model? Its free energy −log Z and its learning coefficient at every temperature, and
//! the criteria that choose between models.

use serde::Serialize;

use super::reference::{Reference, Rung};
use crate::doubt::Doubt;
use crate::engine::logits;
use crate::model::Problem;
use crate::model::draws::Draws;
use crate::parallel;
use crate::stats::interval::student_t;
use crate::stats::{Interval, argmin, column, exps, log_normalize, log_sum_exp, mean, standard_error, variance};

/// The best noise may be extrapolated by this factor in nβ past the coldest rung: half a rung.
const REACH: f64 = 1.19;
/// WAIC is not to be trusted where a point's log likelihood has a larger variance (Vehtari, Gelman and Gabry, 2017).
const MOST_VARIANCE: f64 = 0.4;
/// λ(n) is doubted if it is surely past d/2 by this factor.
const EXCESS: f64 = 1.1;
/// So many points have their likelihoods in memory at once.
const SLICE: usize = 512;

/// The names here and below are keys of summary.json. Each `_se` is a Monte Carlo error.
#[derive(Clone, Debug, Serialize)]
pub struct LadderRow {
    pub nbeta: f64,
    /// log ∫ ρ·exp(−nβ·L), with no constant.
    pub log_z: f64,
    pub log_z_se: f64,
    pub mean_loss: f64,
    pub mean_loss_se: f64,
    /// λ(nβ) = (nβ)²·Var[L] (Imai, 2019).
    pub lambda: f64,
    pub lambda_se: f64,
    /// For regression: the noise whose posterior this rung is, and the evidence at that noise.
    pub noise: f64,
    pub log_evidence: f64,
}

/// Totals over the training points, in nats.
#[derive(Clone, Debug, Serialize)]
pub struct Criteria {
    pub log_evidence: f64,
    pub log_evidence_se: f64,
    /// λ(nβ) at the posterior.
    pub lambda: f64,
    pub lambda_se: f64,
    pub wbic: f64,
    pub wbic_se: f64,
    pub waic: f64,
    pub waic_se: f64,
    /// WAIC's penalty, the effective number of parameters.
    pub p_waic: f64,
    /// The error that a sample of this many points leaves in WAIC, which is ArviZ's `se`.
    pub waic_sampling_se: f64,
    /// For regression: s, and the s of the highest evidence unless the ladder ends before it.
    pub noise: f64,
    pub best_noise: f64,
    pub best_noise_se: f64,
}

pub struct FreeEnergy {
    /// By rising nβ.
    pub ladder: Vec<LadderRow>,
    pub criteria: Criteria,
    /// How many standard errors a 95% interval reaches each way, given how few replicates there are.
    reach: f64,
    /// How many points WAIC cannot be trusted at.
    pub wild_points: usize,
    /// d/2, which no learning coefficient exceeds.
    regular: f64,
}

impl FreeEnergy {
    pub fn of(problem: &Problem, reference: &Reference) -> Self {
        let (likelihood, n) = (problem.network.likelihood, problem.n() as f64);
        let (by_replicate, half_count) = (log_zs(reference), 0.5 * n * likelihood.outputs() as f64);
        let row = |(place, Rung { nbeta, draws }): (usize, &Rung)| {
            let (log_zs, centre) = (column(&by_replicate, place), mean(&draws.losses));
            let squares: Vec<f64> = draws.losses.iter().map(|loss| (nbeta * (loss - centre)).powi(2)).collect();
            let log_z = log_sum_exp(&log_zs) - libm::log(log_zs.len() as f64);
            let noise = likelihood.noise().map_or(f64::NAN, |_| (n / nbeta).sqrt());
            LadderRow {
                nbeta: *nbeta,
                log_z,
                log_z_se: standard_error(&log_zs),
                mean_loss: centre,
                mean_loss_se: error_of_mean(draws, &draws.losses),
                lambda: nbeta * nbeta * variance(&draws.losses),
                lambda_se: error_of_mean(draws, &squares),
                noise,
                log_evidence: log_z - half_count * libm::log(std::f64::consts::TAU * noise * noise),
            }
        };
        let ladder: Vec<LadderRow> = reference.rungs.iter().enumerate().map(row).collect();
        let (at_n, [wbic, wbic_se], waic) =
            (&ladder[reference.posterior], wbic(problem, reference), Waic::of(problem, &reference.posterior().draws));
        let [best_noise, best_noise_se] =
            likelihood.noise().and_then(|_| best_noise(&ladder, n, half_count)).unwrap_or([f64::NAN; 2]);
        let criteria = Criteria {
            log_evidence: at_n.log_z + n * likelihood.log_constant(),
            log_evidence_se: at_n.log_z_se,
            lambda: at_n.lambda,
            lambda_se: at_n.lambda_se,
            wbic,
            wbic_se,
            waic: waic.terms.iter().sum(),
            waic_se: standard_error(&waic.by_replicate),
            p_waic: waic.variances.iter().sum(),
            waic_sampling_se: n * standard_error(&waic.terms),
            noise: likelihood.noise().unwrap_or(f64::NAN),
            best_noise,
            best_noise_se,
        };
        let wild_points = waic.variances.iter().filter(|&&variance| variance > MOST_VARIANCE).count();
        Self {
            ladder,
            criteria,
            reach: student_t(by_replicate.len() - 1),
            wild_points,
            regular: problem.network.dim() as f64 / 2.0,
        }
    }

    /// One of the figures above, with the interval that its error gives.
    pub fn estimate(&self, value: f64, error: f64) -> (f64, Interval) {
        (value, Interval(value - self.reach * error, value + self.reach * error))
    }

    /// Whether a regression's evidence is highest past the coldest rung.
    pub fn is_rising(&self) -> bool {
        argmin(self.ladder.iter().map(|row| -row.log_evidence)) == Some(self.ladder.len() - 1)
            && self.criteria.best_noise.is_nan()
    }

    /// Whether λ(n) is too large to be near its limit.
    pub fn is_lambda_too_large(&self) -> bool {
        self.criteria.lambda - 3.0 * self.criteria.lambda_se > EXCESS * self.regular
    }

    pub fn doubts(&self) -> Vec<Doubt> {
        let rising = self
            .ladder
            .last()
            .filter(|_| self.is_rising())
            .map(|coldest| Doubt::EvidenceRising { noise: coldest.noise });
        rising
            .into_iter()
            .chain((self.wild_points > 0).then_some(Doubt::WaicUnreliable { points: self.wild_points }))
            .chain(
                self.is_lambda_too_large()
                    .then_some(Doubt::LambdaTooLarge { lambda: self.criteria.lambda, most: self.regular }),
            )
            .collect()
    }
}

/// From the scatter between replicates. A few can agree by luck, but never more closely than independent draws would.
fn error_of_mean(draws: &Draws, values: &[f64]) -> f64 {
    let means: Vec<f64> = draws.by_group(values).iter().map(|values| mean(values)).collect();
    standard_error(&means).max(standard_error(values))
}

/// As `[replicate][rung]`. SMC gives log Z at the posterior, and d log Z/d nβ = −E[L] carries it to the other rungs.
fn log_zs(reference: &Reference) -> Vec<Vec<f64>> {
    let losses: Vec<_> = reference.rungs.iter().map(|rung| rung.draws.by_group(&rung.draws.losses)).collect();
    let of_replicate = |(index, replicate): (usize, &&crate::dynamics::smc::Replicate)| {
        let at =
            |rung: usize| (reference.rungs[rung].nbeta, mean(&losses[rung][index]), variance(&losses[rung][index]));
        let mut log_zs = vec![0.0];
        for rung in 1..losses.len() {
            log_zs.push(log_zs[rung - 1] - integral_of_loss(at(rung - 1), at(rung)));
        }
        log_zs.iter().map(|log_z| log_z - log_zs[reference.posterior] + replicate.log_evidence).collect()
    };
    reference.replicates.iter().enumerate().map(of_replicate).collect()
}

/// ∫ E[L] d nβ between two rungs, each given as nβ, E[L] and Var[L]. It is the trapezium rule in log nβ, corrected by the
/// slopes (Friel, Hurn and Wyse, 2014). The colder rung's loss is integrated apart, since it can dwarf the rest.
fn integral_of_loss(hot: (f64, f64, f64), cold: (f64, f64, f64)) -> f64 {
    let (width, excess) = (libm::log(cold.0 / hot.0), hot.0 * (hot.1 - cold.1));
    let slopes = [excess - hot.0 * hot.0 * hot.2, -cold.0 * cold.0 * cold.2];
    cold.1 * (cold.0 - hot.0) + width * excess / 2.0 + width * width * (slopes[0] - slopes[1]) / 12.0
}

/// The noise of the highest evidence, and its error. There nβ·E[L] passes n·k/2, and it is all but linear in nβ.
fn best_noise(ladder: &[LadderRow], n: f64, half_count: f64) -> Option<[f64; 2]> {
    let highest = argmin(ladder.iter().map(|row| -row.log_evidence))?;
    let (own, excess) = (&ladder[highest], |row: &LadderRow| row.nbeta * row.mean_loss - half_count);
    let (slope, most) = match ladder.get(if excess(own) > 0.0 { highest.checked_sub(1)? } else { highest + 1 }) {
        Some(other) => ((excess(other) - excess(own)) / (other.nbeta - own.nbeta), f64::INFINITY),
        None => (own.mean_loss - own.lambda / own.nbeta, REACH * own.nbeta),
    };
    let nbeta = own.nbeta - excess(own) / slope;
    let noise = (n / nbeta).sqrt();
    (slope > 0.0 && nbeta <= most).then_some([noise, 0.5 * noise * own.nbeta * own.mean_loss_se / (slope * nbeta)])
}

/// The mean of −Σ log p(y|w) at 1/ln n of the posterior's nβ (Watanabe, 2013), and its error.
fn wbic(problem: &Problem, reference: &Reference) -> [f64; 2] {
    let (n, nbeta) = (problem.n() as f64, problem.nbeta() / libm::log(problem.n() as f64));
    // Weights toward the colder side are bounded.
    let from = &reference.rungs[reference.rungs.partition_point(|rung| rung.nbeta <= nbeta).saturating_sub(1)];
    let estimate = |losses: &Vec<f64>| {
        let weights = exps(&log_normalize(losses.iter().map(|loss| (from.nbeta - nbeta) * loss).collect()));
        problem.nbeta() * weights.iter().zip(losses).map(|(weight, loss)| weight * loss).sum::<f64>()
            - n * problem.network.likelihood.log_constant()
    };
    let by_replicate: Vec<f64> = from.draws.by_group(&from.draws.losses).iter().map(estimate).collect();
    [estimate(&from.draws.losses), standard_error(&by_replicate)]
}

/// Σ (−log E[p(y|w)] + Var[log p(y|w)]) under the posterior (Watanabe, 2010).
#[derive(Default)]
struct Waic {
    /// For each point, its term and the variance in it.
    terms: Vec<f64>,
    variances: Vec<f64>,
    by_replicate: Vec<f64>,
}

impl Waic {
    fn of(problem: &Problem, draws: &Draws) -> Self {
        let (network, likelihood, precision) =
            (&problem.network, problem.network.likelihood, problem.nbeta() / problem.n() as f64);
        let term = |logs: &[f64]| variance(logs) - log_sum_exp(logs) + libm::log(logs.len() as f64);
        let mut waic = Self { by_replicate: vec![0.0; draws.groups()], ..Self::default() };
        for rows in Vec::from_iter(0..problem.n()).chunks(SLICE) {
            let points = problem.data.train.select(rows);
            let (columns, targets) = (points.columns(), likelihood.targets(&points));
            let losses = parallel::map(&draws.networks, |weights| {
                likelihood.losses(logits(network, weights, &columns), &targets)
            });
            let of_point = |point: usize| {
                let logs: Vec<f64> = losses
                    .iter()
                    .map(|losses| likelihood.log_constant() - precision * f64::from(losses[point]))
                    .collect();
                (term(&logs), variance(&logs), draws.by_group(&logs).iter().map(|logs| term(logs)).collect::<Vec<_>>())
            };
            for (term, variance, by_replicate) in parallel::map(0..rows.len(), of_point) {
                waic.terms.push(term);
                waic.variances.push(variance);
                waic.by_replicate.iter_mut().zip(by_replicate).for_each(|(sum, term)| *sum += term);
            }
        }
        waic
    }
}
