//! The audit's seven points, each with its numbers and one sentence derived from them.

use serde::{Deserialize, Serialize};

use super::assessment::{Divergence, NoiseFloor, XiScan};
use super::chains::Mixing;
use super::holdout::{Holdout, Rival};
use super::posterior::Posterior;
use super::robustness::{Separation, Variant};
use super::verdict::{LEAST_ARI, LEAST_COVERAGE, LEAST_EFFECTIVE_SIZE};
use crate::stats::distance::total_variation;
use crate::stats::{Interval, extent, logs};
use crate::text::{name_of, number, percent};

/// A point's numbers, which are absent where a stage that they need has not run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point<T> {
    pub sentence: String,
    pub numbers: Option<T>,
}

impl<T> Point<T> {
    fn new(sentence: String, numbers: T) -> Self {
        Self { sentence, numbers: Some(numbers) }
    }

    pub fn lacking(what: &str) -> Self {
        Self { sentence: format!("Not known without {what}."), numbers: None }
    }
}

/// Point 1, for the headline posterior.
pub fn uncertainty(untempered: &Divergence, tempered: &Divergence, floors: Vec<NoiseFloor>) -> Point<Vec<NoiseFloor>> {
    let floor = floors.iter().find(|floor| floor.posterior == tempered.posterior);
    let sentence = format!(
        "KL from `{}` is {} {} untempered and {} {} tempered, where sampling noise alone would give up to {}.",
        name_of(tempered.posterior),
        number(untempered.kl),
        untempered.kl_interval,
        number(tempered.kl),
        tempered.kl_interval,
        number(floor.map_or(f64::NAN, |floor| floor.high))
    );
    Point::new(sentence, floors)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identification {
    pub identified: bool,
    /// The minimum has no defined grid point on one side of it.
    pub at_edge: bool,
    /// The interval's upper end over its lower.
    pub span: f64,
}

/// Point 2.
pub fn identification(xi: &XiScan, k: usize) -> Point<Identification> {
    let defined =
        extent(xi.grid.iter().zip(&xi.kl).filter(|(_, kl)| !kl.is_nan()).map(|(&xi, _)| xi)).unwrap_or((1.0, 1.0));
    let (at_edge, span) = (xi.best == defined.0 || xi.best == defined.1, xi.interval.1 / xi.interval.0);
    let faults = [
        (at_edge, "its minimum is at the edge of the grid".to_owned()),
        (span > 10.0, format!("its interval spans a factor of {}", number(span))),
        (k == 2, "with two clusters one parameter can fit anything".to_owned()),
    ];
    let faults: Vec<String> = faults.into_iter().filter_map(|(holds, fault)| holds.then_some(fault)).collect();
    let fit = format!("ξ = {} {}", number(xi.best), xi.interval);
    let sentence = if defined.0 == defined.1 {
        "ξ cannot be fitted, since some cluster has no positive α; only ξ = 1 applies.".to_owned()
    } else if faults.is_empty() {
        format!("{fit} is identified to within a factor of {}.", number(span))
    } else {
        format!("{fit} is not identified: {}.", faults.join(", and "))
    };
    Point::new(sentence, Identification { identified: faults.is_empty(), at_edge, span })
}

/// Point 3.
pub fn merit(holdout: Holdout) -> Point<Holdout> {
    let [fitted, control] = [Rival::Fitted, Rival::Reweighted].map(|rival| number(holdout.scores[rival as usize].kl));
    let sentence = format!(
        "On held-out seeds tempering {} the control: KL {fitted} against {control}, a gain of {} {}.",
        if holdout.beats_control { "beats" } else { "does not beat" },
        number(holdout.gain),
        holdout.gain_interval
    );
    Point::new(sentence, holdout)
}

/// Point 4.
pub fn starts(mixing: Mixing, sgld: &Posterior, smc: Option<&Posterior>) -> Point<Mixing> {
    let from_smc = smc.map(|smc| total_variation(&logs(&sgld.masses()), &logs(&smc.masses())));
    let sentence = format!(
        "{}: {} of its chains ever change cluster, and in total variation its masses are {} from the starts' shares{}.",
        match () {
            () if mixing.converged => "SGLD has converged",
            () if mixing.tv_from_starts < 0.1 => "SGLD mostly repeats its starts",
            () => "SGLD has left its starts but not converged",
        },
        percent(mixing.changed_cluster),
        number(mixing.tv_from_starts),
        from_smc.map(|tv| format!(" and {} from `smc`", number(tv))).unwrap_or_default()
    );
    Point::new(sentence, mixing)
}

/// Point 5.
pub fn existence(by_k: Vec<Separation>, k: usize) -> Point<Vec<Separation>> {
    let Some(own) = by_k.iter().find(|row| row.k == k) else { return Point::lacking("more distinct solutions") };
    let stable: Vec<String> =
        by_k.iter().filter(|row| row.split_half_ari >= LEAST_ARI).map(|row| row.k.to_string()).collect();
    let sentence = format!(
        "The {k} clusters {} between halves of the seeds (ARI {}, silhouette {}); {}.",
        if own.split_half_ari >= LEAST_ARI { "repeat" } else { "do not repeat" },
        number(own.split_half_ari),
        number(own.silhouette),
        if stable.is_empty() {
            "no k is stable".to_owned()
        } else {
            format!("ARI reaches {LEAST_ARI} for k = {}", stable.join(", "))
        }
    );
    Point::new(sentence, by_k)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlap {
    /// Of `smc`.
    pub coverage: f64,
    pub coverage_interval: Interval,
    /// Of the `density` weights.
    pub effective_size: f64,
}

/// Point 6.
pub fn overlap(smc: &Posterior, effective_size: f64, solutions: usize) -> Point<Overlap> {
    let overlap = Overlap { coverage: smc.coverage(), coverage_interval: smc.coverage_interval(), effective_size };
    let sentence = format!(
        "The posterior is {}where the solutions are: {} of its draws lie among them, and the `density` weights are worth {}{} of the {solutions} solutions.",
        if overlap.coverage < LEAST_COVERAGE { "not " } else { "" },
        percent(overlap.coverage),
        if effective_size < LEAST_EFFECTIVE_SIZE { "only " } else { "" },
        number(effective_size)
    );
    Point::new(sentence, overlap)
}

/// Point 7.
pub fn choices(variants: Vec<Variant>) -> Point<Vec<Variant>> {
    let Some((least, most)) = extent(variants.iter().map(|variant| variant.tempered.kl)) else {
        return Point::lacking("a defined D_ξ");
    };
    let count = |holds: fn(&Variant) -> bool| variants.iter().filter(|variant| holds(variant)).count();
    let sentence = format!(
        "Over {} choices of space and k, tempering lowers KL in {} and raises it in {}, and tempered KL runs from {} to {}.",
        variants.len(),
        count(|variant| variant.tempered.kl < variant.untempered.kl),
        count(|variant| variant.tempered.kl > variant.untempered.kl),
        number(least),
        number(most)
    );
    Point::new(sentence, variants)
}
