//! The Fokker–Planck equation ∂ᵃp/∂tᵃ = ∂/∂w (D·∂p/∂w + γ·p·L′) in one dimension, between reflecting walls.

mod evolution;
mod formula;
mod landscape;
mod link;
mod particles;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::doubt::Doubt;
use crate::error::Result;
use crate::parallel;
use crate::stats::distance::total_variation;
use crate::stats::{argmin, exps, extent, log_normalize, logs};
use crate::tempering::Candidate;
use crate::text::name_of;
pub use evolution::Moment;
use evolution::{Evolution, MERGED};
pub use landscape::{Convention, Landscape};
pub use link::{CandidateMasses, Link};
pub use particles::Simulation;
pub use settings::WellsSettings;

/// Relaxation is drawn for these orders, and the user's own.
const ORDERS: [f64; 4] = [0.25, 0.5, 0.75, 1.0];

/// What is serialized is summary.json, less its warnings. Lists are over the basins, from left to right.
#[derive(Serialize)]
pub struct Wells {
    /// Each basin's two ends.
    pub basins: Vec<[f64; 2]>,
    /// By steady state.
    pub masses: BTreeMap<String, Vec<f64>>,
    /// The total variation between `local` and `zero_flux`, each normalised inside the basin.
    pub shape_tv: Vec<f64>,
    pub start: f64,
    pub particles: Vec<Simulation>,
    /// Whether, by the equation, the particles had time to forget their start.
    pub particles_settled: bool,
    pub tempering: Link,
    #[serde(skip)]
    pub doubts: Vec<Doubt>,
    #[serde(skip)]
    pub landscape: Landscape,
    /// For each order.
    #[serde(skip)]
    pub relaxation: Vec<(f64, Vec<Moment>)>,
    /// The range of D, as it grows from zero to the one given, and the left basin's mass in each steady state.
    #[serde(skip)]
    pub by_step: Vec<(f64, [f64; 4])>,
}

impl Wells {
    pub fn solve(settings: &WellsSettings) -> Result<Self> {
        let landscape = settings.landscape()?;
        let last = landscape.basins[landscape.basins.len() - 1].clone();
        let start = settings
            .start
            .unwrap_or_else(|| landscape.w[last.start + argmin(landscape.loss[last].iter().copied()).unwrap_or(0)]);
        let burn_in = particles::burn_in(&landscape).min(1e30);
        let (evolution, particles) = rayon::join(
            || Evolution::solve(&landscape, start, settings.time, burn_in),
            || parallel::flat_map(Convention::ALL, |state| particles::simulate(&landscape, state, start)),
        );
        let [zero_flux, local] = [Convention::ZeroFlux, Convention::Local].map(|state| landscape.steady(state));
        let shape = |cells: &std::ops::Range<usize>| {
            let [a, b] = [&zero_flux, &local].map(|state| log_normalize(state[cells.clone()].to_vec()));
            total_variation(&a, &b)
        };
        let after_burn_in = evolution.moments(1.0, &[burn_in]).remove(0);
        let mut orders = [&ORDERS[..], &[settings.order]].concat();
        orders.sort_by(f64::total_cmp);
        orders.dedup();
        let mut wells = Self {
            basins: landscape
                .basins
                .iter()
                .map(|cells| [cells.start, cells.end].map(|edge| landscape.edge(edge)))
                .collect(),
            masses: Convention::ALL.map(|state| (name_of(state), masses(&landscape, state))).into(),
            shape_tv: landscape.basins.iter().map(shape).collect(),
            start,
            particles,
            particles_settled: total_variation(&logs(&after_burn_in.basins), &landscape.by_basin(&zero_flux)) < 0.01,
            tempering: Link::of(&landscape, settings.n),
            doubts: Vec::new(),
            relaxation: parallel::map(orders, |order| (order, evolution.moments(order, &times(settings.time)))),
            by_step: parallel::map(0..=12, |share| with_step(&landscape.with_step(f64::from(share) / 12.0))),
            landscape,
        };
        wells.doubts = wells.doubts(&exps(&zero_flux));
        Ok(wells)
    }

    pub fn masses_in(&self, state: Convention) -> &[f64] {
        &self.masses[&name_of(state)]
    }

    /// The evolution at one of the orders that were solved.
    pub fn at_order(&self, order: f64) -> &[Moment] {
        self.relaxation.iter().find(|solved| solved.0 == order).map_or(&[], |solved| &solved.1)
    }

    fn doubts(&self, steady: &[f64]) -> Vec<Doubt> {
        // No cell may hold a large part of its basin, or the grid does not see that basin's shape.
        let coarse = |merged: usize| {
            let mut basins = self
                .landscape
                .basins
                .iter()
                .zip(self.masses_in(Convention::ZeroFlux))
                .filter(|(_, mass)| **mass > 1e-4);
            basins.any(|(cells, mass)| {
                steady[cells.clone()].chunks(merged).any(|cell| cell.iter().sum::<f64>() > 0.15 * mass)
            })
        };
        let Link { n, d, posterior, .. } = &self.tempering;
        let mut shares = self.tempering.masses(Candidate::Sgd).iter().zip(posterior);
        let doubts = [
            coarse(1).then_some(Doubt::GridTooCoarse).or(coarse(MERGED).then_some(Doubt::EvolutionTooCoarse)),
            match self.particles_settled {
                true => self.particles.iter().any(|ensemble| !ensemble.agrees).then_some(Doubt::ParticlesDisagree),
                false => Some(Doubt::ParticlesNotSettled),
            },
            d.iter()
                .map(|d| n * d)
                .filter(|&nd| nd <= 1.0)
                .reduce(f64::min)
                .map(|least_nd| Doubt::BasinInverted { least_nd }),
            shares
                .any(|(share, &mass)| share * (link::DRAWS as f64) < 10.0 && mass > 1e-4)
                .then_some(Doubt::BasinUnvisited),
        ];
        doubts.into_iter().flatten().collect()
    }
}

fn masses(landscape: &Landscape, state: Convention) -> Vec<f64> {
    exps(&landscape.by_basin(&landscape.steady(state)))
}

fn with_step(landscape: &Landscape) -> (f64, [f64; 4]) {
    let range = extent(landscape.diffusion.iter().copied()).map_or(0.0, |(low, high)| high - low);
    (range, Convention::ALL.map(|state| masses(landscape, state)[0]))
}

/// Zero, then 25 to a decade, ending at `last`.
fn times(last: f64) -> Vec<f64> {
    let count = (25.0 * (3.0 + libm::log10(last).max(0.0))).round() as i32;
    [0.0].into_iter().chain((-count..=0).map(|i| last * libm::pow(10.0, f64::from(i) / 25.0))).collect()
}
