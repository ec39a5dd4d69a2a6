//! What does the ladder say of the model? Its free energy −log Z and its learning coefficient at every temperature, and
//! the criteria that choose between models.

mod information;
pub mod ladder;

use serde::Serialize;

use crate::model::Problem;
use crate::reference::Reference;
use crate::stats::{Estimate, argmin};
use information::{Waic, wbic};
pub use ladder::LadderRow;

/// The best noise may be extrapolated by this factor in nβ past the coldest rung: half a rung.
const REACH: f64 = 1.19;

/// Totals over the training points, in nats. The names are keys of summary.json.
#[derive(Clone, Debug, Serialize)]
pub struct Criteria {
    pub log_evidence: Estimate,
    /// λ(nβ) at the posterior.
    pub lambda: Estimate,
    pub wbic: Estimate,
    pub waic: Estimate,
    /// False if the log likelihood varies too much at some point. WAIC may then be far off, either way.
    pub waic_reliable: bool,
    /// WAIC's penalty, the effective number of parameters.
    pub p_waic: f64,
    /// The error that a sample of this many points leaves in WAIC, which is ArviZ's `se`.
    pub waic_sampling_se: f64,
    /// For regression: s, and the s of the highest evidence unless the ladder ends before it.
    pub noise: f64,
    pub best_noise: Estimate,
}

pub struct FreeEnergy {
    /// By rising nβ.
    pub ladder: Vec<LadderRow>,
    pub criteria: Criteria,
    /// How many points WAIC cannot be trusted at.
    pub unreliable_points: usize,
}

impl FreeEnergy {
    /// `log_evidence` and `lambda` are the posterior's.
    pub(crate) fn of(problem: &Problem, reference: &Reference, log_evidence: Estimate, lambda: Estimate) -> Self {
        let likelihood = problem.network.likelihood;
        let n = problem.n() as f64;
        let mut ladder = ladder::rows(reference);
        let mut best = None;
        if likelihood.noise().is_some() {
            let half_count = 0.5 * n * likelihood.outputs() as f64;
            for row in &mut ladder {
                row.noise = (n / row.nbeta).sqrt();
                row.log_evidence = row.log_z.shifted(n * problem.log_constant_at(row.noise));
            }
            best = best_noise(reference, &ladder, n, half_count);
        }
        let waic = Waic::of(problem, reference);
        let criteria = Criteria {
            log_evidence,
            lambda,
            wbic: wbic(problem, reference),
            waic: waic.total,
            waic_reliable: waic.unreliable_points == 0,
            p_waic: waic.penalty,
            waic_sampling_se: waic.sampling_error,
            noise: likelihood.noise().unwrap_or(f64::NAN),
            best_noise: best.unwrap_or(Estimate::normal(f64::NAN, f64::NAN)),
        };
        Self { ladder, criteria, unreliable_points: waic.unreliable_points }
    }

    /// The place of the rung at whose noise a regression's evidence is highest.
    pub fn highest(&self) -> Option<usize> {
        highest(&self.ladder)
    }

    /// Whether a regression's evidence is highest past the coldest rung.
    pub fn is_rising(&self) -> bool {
        self.highest() == Some(self.ladder.len() - 1) && self.criteria.best_noise.value.is_nan()
    }
}

fn highest(ladder: &[LadderRow]) -> Option<usize> {
    argmin(ladder.iter().map(|row| -row.log_evidence.value))
}

/// The noise of the highest evidence. There nβ·E L passes `half_count`, which is n·k/2, and is all but linear in nβ.
fn best_noise(reference: &Reference, ladder: &[LadderRow], n: f64, half_count: f64) -> Option<Estimate> {
    let place = highest(ladder)?;
    let own = &ladder[place];
    let excess = |row: &LadderRow| row.nbeta * row.mean_loss.value - half_count;
    let neighbour = ladder.get(if excess(own) > 0.0 { place.checked_sub(1)? } else { place + 1 });
    let slope = match neighbour {
        Some(other) => (excess(other) - excess(own)) / (other.nbeta - own.nbeta),
        None => own.mean_loss.value - own.lambda.value / own.nbeta,
    };
    let nbeta = own.nbeta - excess(own) / slope;
    let is_within_reach = neighbour.is_some() || nbeta <= REACH * own.nbeta;
    let noise = (n / nbeta).sqrt();
    let error = 0.5 * noise * own.nbeta * own.mean_loss.error() / (slope * nbeta);
    (slope > 0.0 && is_within_reach).then(|| ladder::estimate(reference, noise, error))
}
