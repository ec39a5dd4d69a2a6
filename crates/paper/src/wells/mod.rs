//! The Fokker–Planck equation ∂ᵃp/∂tᵃ = ∂/∂w (D·∂p/∂w + γ·p·L′) in one dimension, between reflecting walls.

mod evolution;
mod formula;
mod landscape;
mod particles;
mod settings;
mod tempering;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use moonbayes_core::error::Result;
use moonbayes_core::parallel;
use moonbayes_core::stats::distance::total_variation;
use moonbayes_core::stats::{argmin, exps, extent, log_normalize, logs};
use serde::Serialize;

use crate::tempering::Candidate;
use evolution::{Evolution, MERGED};

pub use evolution::Moment;
pub use landscape::{Convention, Landscape};
pub use particles::Simulation;
pub use settings::WellsSettings;
pub use tempering::{CandidateMasses, TemperingComparison};

/// Relaxation is drawn for these orders, and the user's own.
const ORDERS: [f64; 4] = [0.25, 0.5, 0.75, 1.0];

/// A basin with less mass than this does not matter.
const NEGLIGIBLE: f64 = 1e-4;

/// What is serialized is summary.json, less its warnings. Lists are over the basins, from left to right.
#[derive(Serialize)]
pub struct Wells {
    /// Each basin's two ends.
    pub basins: Vec<[f64; 2]>,
    /// The basins' masses in each steady state.
    pub masses: BTreeMap<Convention, Vec<f64>>,
    /// The total variation between `local` and `zero_flux`, each normalised inside the basin.
    pub shape_tv: Vec<f64>,
    pub start: f64,
    pub particles: Vec<Simulation>,
    /// Whether, by the equation, the particles had time to forget their start.
    pub particles_settled: bool,
    pub tempering: TemperingComparison,
    #[serde(skip)]
    pub landscape: Landscape,
    /// The evolution in time at each Caputo order.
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
        Ok(Self {
            basins: landscape
                .basins
                .iter()
                .map(|cells| [cells.start, cells.end].map(|edge| landscape.edge(edge)))
                .collect(),
            masses: Convention::ALL.map(|state| (state, masses(&landscape, state))).into(),
            shape_tv: landscape.basins.iter().map(shape).collect(),
            start,
            particles,
            particles_settled: total_variation(&logs(&after_burn_in.basins), &landscape.by_basin(&zero_flux)) < 0.01,
            tempering: TemperingComparison::compute(&landscape, settings.n),
            relaxation: parallel::map(orders, |order| (order, evolution.moments(order, &times(settings.time)))),
            by_step: parallel::map(0..=12, |share| with_step(&landscape.with_step(f64::from(share) / 12.0))),
            landscape,
        })
    }

    pub fn masses_in(&self, state: Convention) -> &[f64] {
        &self.masses[&state]
    }

    /// The evolution at one of the orders that were solved.
    pub fn at_order(&self, order: f64) -> &[Moment] {
        self.relaxation.iter().find(|solved| solved.0 == order).map_or(&[], |solved| &solved.1)
    }

    pub fn is_grid_too_coarse(&self) -> bool {
        self.is_too_coarse(1)
    }

    /// The evolution in time has a coarser grid than the rest.
    pub fn is_evolution_too_coarse(&self) -> bool {
        self.is_too_coarse(MERGED)
    }

    /// Whether some run of `merged` neighbouring cells holds so much of its basin's mass that the basin's shape is not
    /// resolved.
    fn is_too_coarse(&self, merged: usize) -> bool {
        let steady = exps(&self.landscape.steady(Convention::ZeroFlux));
        let basins = self.landscape.basins.iter().zip(self.masses_in(Convention::ZeroFlux));
        basins.filter(|(_, mass)| **mass > NEGLIGIBLE).any(|(cells, mass)| {
            steady[cells.clone()].chunks(merged).any(|cell| cell.iter().sum::<f64>() > 0.15 * mass)
        })
    }

    /// The fewest draws from the steady state that any basin with posterior mass has.
    pub fn fewest_draws(&self) -> f64 {
        let basins = self.tempering.masses(Candidate::Sgd).iter().zip(&self.tempering.posterior);
        let shares = basins.filter(|(_, mass)| **mass > NEGLIGIBLE).map(|(share, _)| *share);
        shares.fold(f64::INFINITY, f64::min) * tempering::DRAWS as f64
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
