//! The multistate Bennett acceptance ratio (MBAR; Shirts and Chodera, 2008), which pools the draws of several
//! distributions so that all of them count towards an average under any one.

use linfa_linalg::cholesky::SolveC;
use ndarray::{Array1, Array2, Axis};

use super::log_sum_exp;

/// Newton's method ends when each state's expected number of draws is within this share of its real one.
const TOLERANCE: f64 = 1e-8;
const MAX_STEPS: usize = 50;
const MAX_HALVINGS: usize = 30;
/// Keeps the Hessian invertible. Adding a constant to every log Z changes nothing, and two states may not overlap.
const RIDGE: f64 = 1e-6;

/// One of the distributions that were sampled.
pub struct State {
    /// The number of pooled draws that come from this state. They follow those of the previous state.
    pub draws: usize,
    /// Its log density at every pooled draw, up to a constant.
    pub log_densities: Vec<f64>,
}

/// The log density, at each pooled draw, of the mixture that all of them are from, up to one constant.
///
/// A draw's importance weight for any distribution is that distribution's density over this one. Each state should
/// overlap the next.
pub fn log_mixture(states: &[State]) -> Vec<f64> {
    let mut mixture = Mixture::new(states, log_zs_by_neighbours(states));
    for _ in 0..MAX_STEPS {
        match mixture.improved(states) {
            Some(better) => mixture = better,
            None => break,
        }
    }
    mixture.log_densities
}

/// A first guess, by importance sampling from each state to the next.
fn log_zs_by_neighbours(states: &[State]) -> Array1<f64> {
    let mut log_zs = Array1::zeros(states.len());
    let mut first = 0;
    for (place, pair) in states.windows(2).enumerate() {
        let own_draws = first..first + pair[0].draws;
        let ratios: Vec<f64> =
            own_draws.map(|draw| pair[1].log_densities[draw] - pair[0].log_densities[draw]).collect();
        log_zs[place + 1] = log_zs[place] + log_sum_exp(&ratios) - libm::log(pair[0].draws as f64);
        first += pair[0].draws;
    }
    log_zs
}

/// The mixture under one guess at each state's normalizing constant.
struct Mixture {
    log_zs: Array1<f64>,
    log_densities: Vec<f64>,
    /// The probability that a draw came from a state, as `[draw, state]`.
    responsibilities: Array2<f64>,
    /// The convex function of `log_zs` whose minimum is the estimate.
    objective: f64,
}

impl Mixture {
    fn new(states: &[State], log_zs: Array1<f64>) -> Self {
        let offsets: Vec<f64> =
            states.iter().zip(&log_zs).map(|(state, z)| libm::log(state.draws as f64) - z).collect();
        let mut responsibilities = Array2::zeros((states[0].log_densities.len(), states.len()));
        let mut log_densities = Vec::new();
        for (draw, mut row) in responsibilities.rows_mut().into_iter().enumerate() {
            let terms = states.iter().zip(&offsets).map(|(state, offset)| state.log_densities[draw] + offset);
            row.iter_mut().zip(terms).for_each(|(slot, term)| *slot = term);
            let top = row.fold(f64::NEG_INFINITY, |top, &term| top.max(term));
            // Smaller terms are lost in rounding, and their products would be slow subnormals.
            row.mapv_inplace(|term| if term - top < -40.0 { 0.0 } else { libm::exp(term - top) });
            let total = row.sum();
            row /= total;
            log_densities.push(top + libm::log(total));
        }
        let by_state: f64 = states.iter().zip(&log_zs).map(|(state, z)| state.draws as f64 * z).sum();
        Self { objective: log_densities.iter().sum::<f64>() + by_state, log_zs, log_densities, responsibilities }
    }

    /// After one step of Newton's method, unless this is the minimum.
    fn improved(&self, states: &[State]) -> Option<Self> {
        let expected = self.responsibilities.sum_axis(Axis(0));
        let draws = Array1::from_iter(states.iter().map(|state| state.draws as f64));
        let excess = &expected - &draws;
        if excess.iter().zip(&draws).all(|(excess, draws)| excess.abs() <= TOLERANCE * draws) {
            return None;
        }
        let mut hessian =
            Array2::from_diag(&(expected + RIDGE)) - self.responsibilities.t().dot(&self.responsibilities);
        let step = hessian.solvec(&excess.insert_axis(Axis(1))).ok()?.remove_axis(Axis(1));
        let shortened = |halvings: usize| Self::new(states, &self.log_zs + &step * libm::exp2(-(halvings as f64)));
        (0..MAX_HALVINGS).map(shortened).find(|next| next.objective < self.objective)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Key;
    use crate::stats::{mean, standard_error};
    use crate::testing::assert_near;

    /// log Z at `target` less that at the first of the `precisions`, from draws of normals in ten dimensions.
    fn log_ratio(precisions: &[f64], target: f64, seed: u64) -> f64 {
        let mut stream = Key::new("test").with(seed).stream();
        let counts = || (0..precisions.len()).map(|state| 100 + 50 * state);
        let mut energies = Vec::new();
        for (precision, count) in precisions.iter().zip(counts()) {
            let mut energy = || (0..10).map(|_| stream.normal().powi(2)).sum::<f64>() / (2.0 * precision);
            energies.extend((0..count).map(|_| energy()));
        }
        let state = |(precision, draws): (&f64, usize)| State {
            draws,
            log_densities: energies.iter().map(|energy| -precision * energy).collect(),
        };
        let mixture = log_mixture(&precisions.iter().zip(counts()).map(state).collect::<Vec<_>>());
        let log_z = |precision: f64| {
            log_sum_exp(
                &energies.iter().zip(&mixture).map(|(energy, log)| -precision * energy - log).collect::<Vec<_>>(),
            )
        };
        log_z(target) - log_z(precisions[0])
    }

    #[test]
    fn it_gives_the_normalizing_constants_of_normals_at_and_between_the_states() {
        for target in [3.0, 64.0] {
            let found: Vec<f64> = (0..20).map(|seed| log_ratio(&[1.0, 2.0, 4.0, 16.0, 64.0], target, seed)).collect();
            assert_near(mean(&found), -5.0 * f64::ln(target), 4.0 * standard_error(&found));
            assert!(standard_error(&found) < 0.1, "{found:?}");
        }
    }

    #[test]
    fn states_that_do_not_overlap_still_give_finite_weights() {
        assert!(log_ratio(&[1.0, 1e9], 1e9, 0).is_finite());
    }
}
