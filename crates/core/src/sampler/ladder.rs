//! The rungs: the values of nβ at which draws are kept, a factor of √2 apart.

use crate::model::noise::Temperature;

/// An nβ is near the end of a ladder if it is within this factor. Each further rung costs more, and is likelier to fail.
pub const NEAR: f64 = 8.0;

/// By rising nβ, from near 1 or below. With a fixed temperature the last is the posterior's. With a learned noise they
/// reach the end of its prior, and a replicate goes only as far as the evidence needs.
pub fn rungs(rows: usize, temperature: Temperature) -> Vec<f64> {
    let (anchor, end) = match temperature {
        Temperature::Fixed(nbeta) => (nbeta, nbeta),
        Temperature::Learned(prior) => (prior.baseline_nbeta(), prior.nbetas()[1]),
    };
    let hotter = (0..=2 * rows.max(anchor as usize).ilog2()).rev();
    hotter.map(|rung| libm::exp2(-f64::from(rung) / 2.0) * anchor).chain(between(anchor, end)).collect()
}

/// The rungs past `from`, of which the last is `end`.
pub fn between(from: f64, end: f64) -> Vec<f64> {
    let steps = (1..).map(|rung| from * libm::exp2(f64::from(rung) / 2.0)).take_while(|&nbeta| nbeta < end);
    steps.chain((end > from).then_some(end)).collect()
}

/// The ends of the legs from one nβ to another, hotter or colder. None is much longer than the gap between two rungs.
pub fn on_the_way(from: f64, to: f64) -> Vec<f64> {
    let legs = (2.0 * libm::log2(to / from).abs()).round().max(1.0);
    let within = (1..legs as u32).map(|leg| from * libm::pow(to / from, f64::from(leg) / legs));
    within.chain([to]).collect()
}
