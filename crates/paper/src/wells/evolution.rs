//! The equation in time, at any Caputo order.
//!
//! Order 1 is solved once, by implicit steps that grow with time. Order a is that solution read at a random time
//! t^a·X, with X Mittag-Leffler distributed (subordination; Meerschaert and Scheffler, 2004). So every order is an
//! average of positive densities of mass 1, and ten times the time adds a fixed amount of work.

use std::f64::consts::{LN_10, PI};

use super::landscape::{CELLS, Landscape};

/// The number of the landscape's cells that are merged into one cell of this coarser grid.
pub const MERGED: usize = 20;
/// The gap in ln t between stored states, and the implicit steps taken across it.
const GAP: f64 = LN_10 / 100.0;
const STEPS: usize = 40;
/// A bound that the random factor X almost never exceeds.
const LONGEST: f64 = 50.0;

/// Σp, Σp·(w − start), Σp·(w − start)², then each basin's mass. All are linear in p, so they can be averaged.
type Sums = Vec<f64>;

#[derive(Clone, Debug, serde::Serialize)]
pub struct Moment {
    pub time: f64,
    pub mean: f64,
    pub variance: f64,
    pub total: f64,
    pub basins: Vec<f64>,
}

/// Jump rates between neighbouring cells, by the Scharfetter–Gummel flux, whose steady state is exactly e^−Φ.
struct JumpProcess {
    left: Vec<f64>,
    right: Vec<f64>,
    inverse_pivots: Vec<f64>,
}

impl JumpProcess {
    fn from_landscape(landscape: &Landscape) -> Self {
        let cells = CELLS / MERGED;
        let width = landscape.spacing() * MERGED as f64;
        let potential = landscape.potential();
        let bernoulli = |x: f64| if x == 0.0 { 1.0 } else { x / libm::expm1(x) };
        let mut chain = Self { left: vec![0.0; cells], right: vec![0.0; cells], inverse_pivots: vec![0.0; cells] };
        for i in 1..cells {
            let rise = between(&potential, i * MERGED + MERGED / 2) - between(&potential, i * MERGED - MERGED / 2);
            let rate = between(&landscape.diffusion, i * MERGED) / (width * width);
            chain.right[i - 1] = rate * bernoulli(rise);
            chain.left[i] = rate * bernoulli(-rise);
        }
        chain
    }

    /// One backward Euler step. The elimination is arranged to subtract nothing, so that masses stay positive and
    /// their sum exact to rounding however long the step is.
    fn step(&mut self, masses: &mut [f64], dt: f64) {
        let mut kept = 0.0;
        let mut inflow = 0.0;
        for (i, mass) in masses.iter_mut().enumerate() {
            let surplus = 1.0 + dt * self.left[i] * kept;
            self.inverse_pivots[i] = 1.0 / (surplus + dt * self.right[i]);
            *mass += inflow;
            kept = surplus * self.inverse_pivots[i];
            inflow = flush(dt * self.right[i] * self.inverse_pivots[i] * *mass);
        }
        inflow = 0.0;
        for (i, mass) in masses.iter_mut().enumerate().rev() {
            *mass = flush((*mass + inflow) * self.inverse_pivots[i]);
            inflow = dt * self.left[i] * *mass;
        }
    }
}

/// A value at the left edge of one of the landscape's cells.
fn between(values: &[f64], cell: usize) -> f64 {
    0.5 * (values[cell - 1] + values[cell])
}

/// Subnormal numbers are slow.
fn flush(mass: f64) -> f64 {
    if mass < 1e-280 { 0.0 } else { mass }
}

/// The solution of order 1, from all mass at one point.
pub struct Evolution {
    start: f64,
    initial: Sums,
    first_time: f64,
    /// `GAP` apart in ln t.
    states: Vec<Sums>,
}

impl Evolution {
    /// Serves every order up to `time`, and order 1 up to `horizon` as well.
    pub fn solve(landscape: &Landscape, start: f64, time: f64, horizon: f64) -> Self {
        let mut chain = JumpProcess::from_landscape(landscape);
        let centres: Vec<usize> = (MERGED / 2..CELLS).step_by(MERGED).collect();
        let sums = |masses: &[f64]| {
            let mut sums = vec![0.0; 3 + landscape.basins.len()];
            for (&centre, mass) in centres.iter().zip(masses) {
                let moved = between(&landscape.w, centre) - start;
                [1.0, moved, moved * moved].iter().zip(&mut sums).for_each(|(power, sum)| *sum += mass * power);
                sums[3 + landscape.basin_of(centre)] += mass;
            }
            sums
        };
        // Sharing the start between two cells keeps its mean exact.
        let place = ((start - landscape.domain.0) / (landscape.spacing() * MERGED as f64) - 0.5)
            .clamp(0.0, centres.len() as f64 - 1.0);
        let mut masses: Vec<f64> =
            (0..centres.len()).map(|cell| (1.0 - (cell as f64 - place).abs()).max(0.0)).collect();
        let initial = sums(&masses);

        // The first step ends before much can happen, at a whole number of gaps before `time`.
        let fastest = chain.left.iter().chain(&chain.right).copied().fold(0.0, f64::max);
        let early = (1e-4 * time.min(1.0)).min(1.0 / fastest).max(1e-40);
        let first_time = time * libm::exp(-GAP * (libm::log(time / early) / GAP).ceil());
        let mut now = first_time;
        let mut states = Vec::new();
        let growth = libm::expm1(GAP / STEPS as f64);
        (0..STEPS).for_each(|_| chain.step(&mut masses, first_time / STEPS as f64));
        while now < horizon.max(LONGEST * time.max(1.0)) {
            states.push(sums(&masses));
            for _ in 0..STEPS {
                chain.step(&mut masses, now * growth);
                now += now * growth;
            }
        }
        states.push(sums(&masses));
        Self { start, initial, first_time, states }
    }

    /// Adds `weight` times the state of order 1 at a time given by its logarithm.
    fn add(&self, log_time: f64, weight: f64, sums: &mut Sums) {
        let place = ((log_time - libm::log(self.first_time)) / GAP).min(self.states.len() as f64 - 1.0);
        let (before, after, share) = if place < 0.0 {
            (&self.initial, &self.states[0], libm::exp(place * GAP))
        } else {
            (&self.states[place as usize], &self.states[place.ceil() as usize], place.fract())
        };
        sums.iter_mut()
            .zip(before.iter().zip(after))
            .for_each(|(sum, (a, b))| *sum += weight * ((1.0 - share) * a + share * b));
    }

    pub fn moments(&self, order: f64, times: &[f64]) -> Vec<Moment> {
        let clock = clock(order);
        let moment = |&time: &f64| {
            let mut sums = vec![0.0; self.initial.len()];
            clock.iter().for_each(|&(log_x, weight)| self.add(order * libm::log(time) + log_x, weight, &mut sums));
            let moved = sums[1] / sums[0];
            Moment {
                time,
                mean: self.start + moved,
                variance: (sums[2] / sums[0] - moved * moved).max(0.0),
                total: sums[0],
                basins: sums.split_off(3),
            }
        };
        times.iter().map(moment).collect()
    }
}

/// The distribution of ln X, as values `GAP` apart and their weights.
///
/// By Kanter's (1975) representation X = E^(1−a)·sin u / (sin(au)^a·sin((1−a)u)^(1−a)), with E exponential and u
/// uniform on (0, π). Both are integrated in variables that stretch their tails, where the slow relaxation comes from.
fn clock(order: f64) -> Vec<(f64, f64)> {
    if order == 1.0 {
        return vec![(0.0, 1.0)];
    }
    let grid = |first: i32, last: i32| (first..last).map(|i| f64::from(i) / 16.0);
    let exponentials: Vec<(f64, f64)> =
        grid(-500, 60).map(|log_e| (log_e, libm::exp(log_e - libm::exp(log_e)))).collect();
    let mut weights = std::collections::BTreeMap::new();
    for share in grid(-400, 400).map(|logit| 1.0 / (1.0 + libm::exp(-logit))) {
        let term = |power: f64| power * libm::log(libm::sin(power * PI * share));
        let angular = term(1.0) - term(order) - term(1.0 - order);
        for (log_e, density) in &exponentials {
            let place = ((1.0 - order) * log_e + angular) / GAP;
            let weight = share * (1.0 - share) * density;
            *weights.entry(place.floor() as i64).or_insert(0.0) += weight * (1.0 + place.floor() - place);
            *weights.entry(place.floor() as i64 + 1).or_insert(0.0) += weight * (place - place.floor());
        }
    }
    let total: f64 = weights.values().sum();
    weights.into_iter().map(|(place, weight)| (place as f64 * GAP, weight / total)).collect()
}
