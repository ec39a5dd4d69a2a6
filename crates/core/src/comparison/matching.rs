//! Finds the nβ that matches a sample's median loss. A tempered posterior's losses fall as nβ rises, so at most one nβ
//! can be SGD's.

use serde::{Deserialize, Serialize};

use crate::reference::Rung;
use crate::stats::interval::{Z, student_t};
use crate::stats::{Estimate, Interval, exps, log_normalize, median, quantile, solve, standard_error};

/// The largest factor in nβ by which draws are reweighted beyond the end of the ladder: half a rung.
const MAX_EXTRAPOLATION: f64 = 1.189_207_115_002_721;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Match {
    /// The matched nβ. The upper end of its interval is infinite if it lies beyond the coldest rung.
    pub nbeta: Estimate,
    /// The nβ of the rung whose draws can be reweighted to it.
    pub rung: f64,
}

/// The median loss after nβ changes by `change`, weighting each of a rung's sorted losses by exp(−change·L).
fn median_at(sorted: &[f64], change: f64) -> f64 {
    let weights = exps(&log_normalize(sorted.iter().map(|loss| -change * loss).collect()));
    let mut cumulative = 0.0;
    let reaches = |weight: &f64| {
        cumulative += weight;
        cumulative >= 0.5
    };
    sorted[weights.iter().position(reaches).unwrap_or(sorted.len() - 1)]
}

/// An nβ, and the rung from which draws are reweighted to it.
struct Inversion {
    nbeta: f64,
    rung_index: usize,
}

/// Finds the nβ whose median loss is `loss`. It is infinite if the ladder ends too soon.
fn invert(ladder: &[Rung], medians: &[f64], loss: f64) -> Inversion {
    let last = ladder.len() - 1;
    let (from, low, high) = match medians.iter().position(|&median| median <= loss) {
        Some(0) => return Inversion { nbeta: 0.0, rung_index: 0 },
        // Importance weights towards a hotter temperature are unbounded, which matters next to the prior.
        Some(colder) if colder == 1 || medians[colder - 1] - loss < loss - medians[colder] => {
            (colder - 1, ladder[colder - 1].nbeta, ladder[colder].nbeta)
        }
        Some(colder) => (colder, ladder[colder - 1].nbeta, ladder[colder].nbeta),
        None => (last, ladder[last].nbeta, MAX_EXTRAPOLATION * ladder[last].nbeta),
    };
    let mut sorted = ladder[from].draws.losses.clone();
    sorted.sort_by(f64::total_cmp);
    let at = |nbeta: f64| median_at(&sorted, nbeta - ladder[from].nbeta);
    if high > ladder[last].nbeta && at(high) > loss {
        Inversion { nbeta: f64::INFINITY, rung_index: last }
    } else {
        Inversion { nbeta: solve(|nbeta| -at(nbeta), -loss, low, high), rung_index: from }
    }
}

/// The match, unless the solutions' median loss is below the coldest rung's by more than its error.
pub fn find(ladder: &[Rung], losses: &[f64], effective: usize) -> Option<Match> {
    let medians: Vec<f64> = ladder.iter().map(|rung| median(&rung.draws.losses)).collect();
    let loss = median(losses);
    let coldest = ladder.len() - 1;
    let Inversion { nbeta, rung_index: from } = invert(ladder, &medians, loss);
    // The error of the solutions' median comes from their order statistics, and that of the rung's median from the
    // differences between replicates.
    let reach = (0.5 * Z / (effective as f64).sqrt()).min(0.5);
    let draws = &ladder[from].draws;
    let by_replicate: Vec<f64> = draws.by_group(&draws.losses).iter().map(|losses| median(losses)).collect();
    let rung_margin = (student_t(by_replicate.len() - 1) * standard_error(&by_replicate)).max(0.0);
    let [below, above] = [-reach, reach].map(|step| libm::hypot(quantile(losses, 0.5 + step) - loss, rung_margin));
    if loss + above < medians[coldest] {
        return None;
    }
    let nbeta = nbeta.min(MAX_EXTRAPOLATION * ladder[coldest].nbeta);
    let [low, high] = [loss + above, loss - below].map(|loss| invert(ladder, &medians, loss).nbeta);
    Some(Match {
        nbeta: Estimate::new(nbeta, Interval(low, high).hull(Interval(nbeta, nbeta))),
        rung: ladder[from].nbeta,
    })
}
