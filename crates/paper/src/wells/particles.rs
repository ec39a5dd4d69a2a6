//! An independent check: Langevin particles under each convention should land on its own steady state.

use moonbayes_core::engine::{Block, LANES, LaneRng};
use moonbayes_core::parallel;
use moonbayes_core::random::Key;
use moonbayes_core::stats::{column, exps, mean, standard_error};
use serde::Serialize;

use super::landscape::{CELLS, Convention, Landscape, expectation};

const BLOCKS: u64 = 48;
/// The number of steps between observations of a particle, and the number of observations. The first half is burn-in.
const RUN: usize = 100;
const RUNS: usize = 800;
/// The step, as a share of the quickest relaxation time. It biases a spread by about half of this.
const STEP: f64 = 0.03;

/// Each particle's averages over time count as one independent value.
#[derive(Clone, Debug, Serialize)]
pub struct Simulation {
    pub state: Convention,
    pub masses: Vec<f64>,
    pub masses_se: Vec<f64>,
    pub mean: f64,
    pub mean_se: f64,
    pub steady_mean: f64,
    /// Whether the masses and the mean are within four errors of the steady state's, allowing for the step's bias.
    pub agrees: bool,
}

fn slopes(landscape: &Landscape, values: &[f64]) -> Vec<f64> {
    let slope = |i: usize| {
        let before = i.saturating_sub(1);
        let after = (i + 1).min(CELLS - 1);
        (values[after] - values[before]) / (landscape.w[after] - landscape.w[before])
    };
    (0..CELLS).map(slope).collect()
}

fn time_step(landscape: &Landscape) -> f64 {
    let by_loss = slopes(landscape, &landscape.loss);
    let by_diffusion = slopes(landscape, &landscape.diffusion);
    let across = 30.0 / (landscape.domain.1 - landscape.domain.0);
    let rate = |(i, d): (usize, &f64)| {
        ((landscape.gamma * by_loss[i]).powi(2) + by_diffusion[i].powi(2)) / d + d * across * across
    };
    STEP / expectation(
        &landscape.steady(Convention::ZeroFlux),
        &landscape.diffusion.iter().enumerate().map(rate).collect::<Vec<_>>(),
    )
}

/// The time that particles have in which to forget their start.
pub fn burn_in(landscape: &Landscape) -> f64 {
    time_step(landscape) * (RUN * RUNS / 2) as f64
}

/// Itô steps of dw = (−γL′ + (1 − power)·D′) dt + √(2D) dW, for a state with a power of D.
pub fn simulate(landscape: &Landscape, state: Convention, start: f64) -> Option<Simulation> {
    let power = state.power()?;
    let dt = time_step(landscape);
    let spacing = landscape.spacing();
    let by_loss = slopes(landscape, &landscape.loss);
    let by_diffusion = slopes(landscape, &landscape.diffusion);
    // Drift and spread in cells. On a steep wall the drift is capped, or a step would overshoot the well.
    let in_cell = |i: usize| {
        let spread = (2.0 * landscape.diffusion[i] * dt).sqrt() / spacing;
        let drift = ((1.0 - power) * by_diffusion[i] - landscape.gamma * by_loss[i]) * dt / spacing;
        (drift.max(-4.0 * spread).min(4.0 * spread) as f32, spread as f32)
    };
    let table: Vec<(f32, f32)> = (0..CELLS).map(in_cell).collect();
    let cell = |place: f64| (place as u32 as usize).min(CELLS - 1);
    let run_block = |block: u64| {
        let mut rng = LaneRng::new(std::array::from_fn(|lane| {
            Key::new("particles").with(state as u64).with(block).with(lane as u64)
        }));
        let mut noise = Block::zeros(RUN);
        let mut places = [(start - landscape.domain.0) / spacing; LANES];
        let mut averages = vec![vec![0.0; 1 + landscape.basins.len()]; LANES];
        for run in 0..RUNS {
            rng.gaussian(&mut noise);
            for noise in noise.rows() {
                for (place, normal) in places.iter_mut().zip(noise) {
                    let (drift, spread) = table[cell(*place)];
                    *place = CELLS as f64 - (CELLS as f64 - (*place + f64::from(drift + spread * normal)).abs()).abs();
                }
            }
            if run < RUNS / 2 {
                continue;
            }
            for (average, place) in averages.iter_mut().zip(places) {
                average[0] += landscape.w[cell(place)] / (RUNS / 2) as f64;
                average[1 + landscape.basin_of(cell(place))] += 1.0 / (RUNS / 2) as f64;
            }
        }
        averages
    };
    let averages: Vec<Vec<f64>> = parallel::flat_map(0..BLOCKS, run_block);
    let (mut masses, mut masses_se): (Vec<_>, Vec<_>) =
        (0..averages[0].len()).map(|i| column(&averages, i)).map(|all| (mean(&all), standard_error(&all))).unzip();
    let mean = masses.remove(0);
    let mean_se = masses_se.remove(0);

    let steady = landscape.steady(state);
    let steady_mean = expectation(&steady, &landscape.w);
    let deviation =
        expectation(&steady, &landscape.w.iter().map(|w| (w - steady_mean).powi(2)).collect::<Vec<_>>()).sqrt();
    let near = |((mass, error), exact): ((&f64, &f64), f64)| (mass - exact).abs() <= 4.0 * error + STEP / 10.0;
    let agrees = masses.iter().zip(&masses_se).zip(exps(&landscape.by_basin(&steady))).all(near)
        && (mean - steady_mean).abs() <= 4.0 * mean_se + deviation * STEP / 3.0;
    Some(Simulation { state, masses, masses_se, mean, mean_se, steady_mean, agrees })
}
