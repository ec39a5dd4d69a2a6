//! L and D on a fine grid, the basins between L's maxima, and the four steady states.

use std::ops::Range;

use moonbayes_core::error::{Result, require};
use moonbayes_core::stats::{argmin, exps, extent, log_normalize, log_sum_exp};
use serde::Serialize;

use super::formula::Formula;

pub const CELLS: usize = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Convention {
    /// e^−Φ with Φ = ∫ γL′/D dw: the equation's own.
    ZeroFlux,
    /// e^−Φ/√D.
    Stratonovich,
    /// e^−Φ/D.
    Ito,
    /// e^(−γL/D): Lemma 3.3, region by region.
    Local,
}

impl Convention {
    pub const ALL: [Self; 4] = [Self::ZeroFlux, Self::Stratonovich, Self::Ito, Self::Local];

    /// The power of D that divides e^−Φ; `Local` has no such form.
    pub fn power(self) -> Option<f64> {
        [Some(0.0), Some(0.5), Some(1.0), None][self as usize]
    }
}

/// Values are at the centres of equal cells.
#[derive(Clone)]
pub struct Landscape {
    pub domain: (f64, f64),
    pub gamma: f64,
    pub w: Vec<f64>,
    pub loss: Vec<f64>,
    pub diffusion: Vec<f64>,
    /// Each basin's cells, from left to right.
    pub basins: Vec<Range<usize>>,
}

impl Landscape {
    pub fn new(loss: &Formula, diffusion: &Formula, (low, high): (f64, f64), gamma: f64) -> Result<Self> {
        // Edges as well as centres, since a formula often fails just at a round number.
        let nodes: Vec<f64> =
            (0..=2 * CELLS).map(|i| (low * (2 * CELLS - i) as f64 + high * i as f64) / (2 * CELLS) as f64).collect();
        let [losses, diffusions] =
            [loss, diffusion].map(|formula| nodes.iter().map(|&w| formula.at(w)).collect::<Vec<_>>());
        for ((w, l), d) in nodes.iter().zip(&losses).zip(&diffusions) {
            require!(
                l.abs() < 1e100,
                "--loss is not finite, or is past 1e100, at w = {w}; change it or narrow --domain"
            );
            require!(*d > 0.0, "--diffusion is not positive at w = {w}, where it is {d}");
            require!((1e-30..1e30).contains(d), "--diffusion must be from 1e-30 to 1e30, and is {d:e} at w = {w}");
        }
        let log_diffusions = moonbayes_core::stats::logs(&diffusions);
        let pole = singularity(&nodes, &losses, |w| loss.at(w));
        require!(
            pole.is_none(),
            "--loss is not finite near w = {:.6}; change it or narrow --domain",
            pole.unwrap_or(0.0)
        );
        let zero = singularity(&nodes, &log_diffusions, |w| libm::log(diffusion.at(w)));
        require!(zero.is_none(), "--diffusion is not positive and finite near w = {:.6}", zero.unwrap_or(0.0));

        let [w, loss, diffusion] =
            [nodes, losses, diffusions].map(|values| values.into_iter().skip(1).step_by(2).collect::<Vec<_>>());
        Ok(Self { domain: (low, high), gamma, basins: basins(&loss), w, loss, diffusion })
    }

    /// From L and D at evenly spaced points of a path, whose first is at w = 0 and whose last is at w = 1.
    pub fn along_a_path(loss: Vec<f64>, diffusion: Vec<f64>) -> Self {
        let spacing = 1.0 / (loss.len() - 1) as f64;
        let w = (0..loss.len()).map(|point| point as f64 * spacing).collect();
        Self { domain: (-0.5 * spacing, 1.0 + 0.5 * spacing), gamma: 1.0, basins: basins(&loss), w, loss, diffusion }
    }

    /// The log of the ratio of a steady state's densities in the first cell and in the last.
    pub fn log_odds_of_the_ends(&self, state: Convention) -> f64 {
        let log_densities = self.log_densities(state);
        log_densities[0] - log_densities[log_densities.len() - 1]
    }

    pub fn spacing(&self) -> f64 {
        (self.domain.1 - self.domain.0) / self.w.len() as f64
    }

    /// Where a cell begins.
    pub fn edge(&self, cell: usize) -> f64 {
        let cells = self.w.len();
        (self.domain.0 * (cells - cell) as f64 + self.domain.1 * cell as f64) / cells as f64
    }

    /// A copy of this landscape, with D's deviation from the middle of its range scaled by `share`.
    pub fn with_step(&self, share: f64) -> Self {
        let middle = extent(self.diffusion.iter().copied()).map_or(1.0, |(low, high)| 0.5 * (low + high));
        Self { diffusion: self.diffusion.iter().map(|d| (1.0 - share) * middle + share * d).collect(), ..self.clone() }
    }

    /// Φ, summed outwards from the lowest loss so that high walls cost the wells no precision.
    pub fn potential(&self) -> Vec<f64> {
        let rise = |i: usize| {
            2.0 * self.gamma * (self.loss[i + 1] - self.loss[i]) / (self.diffusion[i] + self.diffusion[i + 1])
        };
        let mut potential = vec![0.0; self.w.len()];
        let lowest = argmin(self.loss.iter().copied()).unwrap_or(0);
        (lowest..self.w.len() - 1).for_each(|i| potential[i + 1] = potential[i] + rise(i));
        (0..lowest).rev().for_each(|i| potential[i] = potential[i + 1] - rise(i));
        potential
    }

    /// Each cell's log mass.
    pub fn steady(&self, state: Convention) -> Vec<f64> {
        log_normalize(self.log_densities(state))
    }

    /// Up to a constant.
    pub fn log_densities(&self, state: Convention) -> Vec<f64> {
        match state.power() {
            Some(power) => {
                self.potential().iter().zip(&self.diffusion).map(|(phi, &d)| -phi - power * libm::log(d)).collect()
            }
            None => self.loss.iter().zip(&self.diffusion).map(|(l, d)| -self.gamma * l / d).collect(),
        }
    }

    /// Each basin's log mass, from each cell's.
    pub fn by_basin(&self, log_masses: &[f64]) -> Vec<f64> {
        log_normalize(self.basins.iter().map(|cells| log_sum_exp(&log_masses[cells.clone()])).collect())
    }

    pub fn basin_of(&self, cell: usize) -> usize {
        self.basins.partition_point(|cells| cells.end <= cell)
    }
}

/// The mean of `values` under masses given as logarithms, which need not be normalised.
pub fn expectation(log_masses: &[f64], values: &[f64]) -> f64 {
    exps(&log_normalize(log_masses.to_vec())).iter().zip(values).map(|(mass, value)| mass * value).sum()
}

/// Splits at each maximum that stands above rounding error; a flat top is split in its middle.
fn basins(loss: &[f64]) -> Vec<Range<usize>> {
    let above = |a: f64, b: f64| a - b > 1e-13 * (a.abs() + b.abs()).max(1e-2);
    let mut edges = vec![0];
    let mut floor = loss[0];
    let mut top = None::<Range<usize>>;
    for (i, &l) in loss.iter().enumerate() {
        match &mut top {
            None if above(l, floor) => top = Some(i..i + 1),
            None => floor = floor.min(l),
            Some(cells) if above(loss[cells.start], l) => {
                edges.push(cells.start.midpoint(cells.end));
                top = None;
                floor = l;
            }
            Some(cells) if l > loss[cells.start] => *cells = i..i + 1,
            Some(cells) => cells.end = i + 1,
        }
    }
    edges.push(loss.len());
    edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Where a function runs away between nodes: each extremum is closed in on, and must stay near its neighbours.
fn singularity(nodes: &[f64], values: &[f64], function: impl Fn(f64) -> f64) -> Option<f64> {
    let runs_away = |(nodes, values): (&[f64], &[f64])| {
        let sign = (values[2] - values[1]).signum();
        if values[2] == values[1] || sign * (values[2] - values[3]) < 0.0 {
            return None;
        }
        let (mut low, mut high) = (nodes[1], nodes[3]);
        for _ in 0..60 {
            let (left, right) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
            if sign * function(left) < sign * function(right) { low = left } else { high = right }
        }
        let (least, most) = extent(values.iter().copied())?;
        let bounded = (function(low) - values[2]).abs() <= 2.0 * (most - least) + 1e-9 * (1.0 + values[2].abs());
        (!bounded).then_some(low)
    };
    nodes.windows(5).zip(values.windows(5)).find_map(runs_away)
}
