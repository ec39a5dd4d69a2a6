//! A model's free energy −log Z and its learning coefficient at every temperature, and the criteria for model
//! selection.

pub mod evidence;
mod information;
pub mod ladder;

use serde::Serialize;

use crate::model::Problem;
use crate::reference::Reference;
use crate::stats::{Estimate, argmin};
pub use information::log_likelihoods;
use information::{Waic, wbic};
pub use ladder::LadderRow;

/// The best noise may be extrapolated by this factor in nβ past the coldest rung: half a rung.
const MAX_EXTRAPOLATION: f64 = 1.19;

/// Totals over the training points, in nats. The names are keys of summary.json.
#[derive(Clone, Debug, Serialize)]
pub struct Criteria {
    pub log_evidence: Estimate,
    /// Whether the log evidence's interval also covers a backward pass. If not, it reflects only the differences
    /// between replicates.
    pub log_evidence_bracketed: bool,
    /// λ(nβ) at the posterior.
    pub lambda: Estimate,
    pub wbic: Estimate,
    pub waic: Estimate,
    /// False if the log likelihood varies too much at some point. WAIC may then be far off, either way.
    pub waic_reliable: bool,
    /// WAIC's penalty, the effective number of parameters.
    pub p_waic: f64,
    /// The standard error of WAIC that comes from having a finite number of data points. This is ArviZ's `se`.
    pub waic_sampling_se: f64,
    /// For regression: s in the units that the network sees. A learned one has its posterior's median and central 95%.
    pub noise: Estimate,
    /// The noise in each target's own units.
    pub label_noise: Vec<f64>,
    /// The s of the highest evidence, unless the ladder ends before it.
    pub best_noise: Estimate,
}

impl Criteria {
    /// Undefined criteria, for a posterior that failed its checks.
    pub fn withheld() -> Self {
        let unknown = Estimate::normal(f64::NAN, f64::NAN);
        Self {
            log_evidence: unknown,
            log_evidence_bracketed: false,
            lambda: unknown,
            wbic: unknown,
            waic: unknown,
            waic_reliable: false,
            p_waic: f64::NAN,
            waic_sampling_se: f64::NAN,
            noise: Estimate::UNDEFINED,
            label_noise: Vec::new(),
            best_noise: unknown,
        }
    }
}

pub struct FreeEnergy {
    /// In order of increasing nβ.
    pub ladder: Vec<LadderRow>,
    pub criteria: Criteria,
    /// The number of points at which WAIC is unreliable.
    pub unreliable_points: usize,
}

impl FreeEnergy {
    /// `log_evidence` and `noise` are the posterior's. WBIC needs a ladder, or passes that agree.
    pub(crate) fn estimate(
        problem: &Problem,
        reference: &Reference,
        log_evidence: Estimate,
        noise: Option<Estimate>,
        passes_agree: bool,
    ) -> Self {
        let likelihood = problem.network.likelihood;
        let n = problem.n() as f64;
        let mut ladder = ladder::rows(reference);
        let mut best = None;
        if likelihood.is_regression() {
            let half_count = 0.5 * n * likelihood.outputs() as f64;
            for row in &mut ladder {
                row.noise = (n / row.nbeta).sqrt();
                row.log_evidence = row.log_z.shifted(n * problem.log_constant_at(row.noise));
            }
            // A learned noise's own rung may lie too near the next to give a slope.
            let mut evenly_spaced = ladder.clone();
            evenly_spaced.retain(|row| !problem.learns_noise() || row.nbeta != reference.posterior().nbeta);
            if reference.has_ladder {
                best = best_noise(reference, &evenly_spaced, n, half_count);
            }
        }
        let waic = Waic::estimate(problem, reference);
        let criteria = Criteria {
            log_evidence,
            log_evidence_bracketed: reference.passes().is_some(),
            lambda: ladder[reference.posterior].lambda,
            wbic: if reference.has_ladder || passes_agree { wbic(problem, reference) } else { Estimate::UNDEFINED },
            waic: waic.total,
            waic_reliable: waic.unreliable_points == 0,
            p_waic: waic.penalty,
            waic_sampling_se: waic.sampling_error,
            noise: noise.unwrap_or(Estimate::UNDEFINED),
            label_noise: noise
                .iter()
                .flat_map(|noise| {
                    (0..likelihood.outputs()).map(|target| noise.value * problem.data.target_scale(target).deviation())
                })
                .collect(),
            best_noise: best.unwrap_or(Estimate::normal(f64::NAN, f64::NAN)),
        };
        Self { ladder, criteria, unreliable_points: waic.unreliable_points }
    }

    /// If not, the posterior's own row is the only one.
    pub fn has_ladder(&self) -> bool {
        self.ladder.len() > 1
    }

    /// The index of the rung at whose noise a regression's evidence is highest.
    pub fn highest(&self) -> Option<usize> {
        highest(&self.ladder)
    }

    /// Whether a regression's evidence is highest past the coldest rung.
    pub fn is_rising(&self) -> bool {
        self.has_ladder() && self.highest() == Some(self.ladder.len() - 1) && self.criteria.best_noise.value.is_nan()
    }
}

fn highest(ladder: &[LadderRow]) -> Option<usize> {
    argmin(ladder.iter().map(|row| -row.log_evidence.value))
}

/// The noise that maximizes the evidence. At that noise nβ·E L equals `half_count`, which is n·k/2, and is almost
/// linear in nβ.
fn best_noise(reference: &Reference, ladder: &[LadderRow], n: f64, half_count: f64) -> Option<Estimate> {
    let index = highest(ladder)?;
    let best = &ladder[index];
    let excess = |row: &LadderRow| row.nbeta * row.mean_loss.value - half_count;
    let neighbour = ladder.get(if excess(best) > 0.0 { index.checked_sub(1)? } else { index + 1 });
    let slope = match neighbour {
        Some(other) => (excess(other) - excess(best)) / (other.nbeta - best.nbeta),
        None => best.mean_loss.value - best.lambda.value / best.nbeta,
    };
    let nbeta = best.nbeta - excess(best) / slope;
    let is_within_reach = neighbour.is_some() || nbeta <= MAX_EXTRAPOLATION * best.nbeta;
    let noise = (n / nbeta).sqrt();
    let error = 0.5 * noise * best.nbeta * best.mean_loss.error() / (slope * nbeta);
    (slope > 0.0 && is_within_reach).then(|| evidence::estimate(reference, noise, error))
}
