//! Draws the kinetic energy afresh during a trajectory, and keeps the momentum's direction (Bussi et al., 2007).
//!
//! Plain HMC changes its energy only between trajectories, and by a random walk, so the loss can take ten or twenty of them
//! to decorrelate however long they are. The draws here are exact, so the Metropolis test leaves out the heat that they
//! bring, as in Metropolis-adjusted Langevin trajectories (Riou-Durand and Vogrinc, 2022).

use crate::model::noise::NoisePrior;
use crate::random::Stream;

#[derive(Clone, Copy)]
pub struct Thermostat {
    /// The number of leapfrog steps between draws.
    pub period: usize,
    /// If it is given, nβ is drawn afresh too, and the step size follows it.
    pub noise: Option<NoisePrior>,
}

/// What one draw does to a walker.
pub struct Refreshment {
    pub momentum_factor: f32,
    pub nbeta: f64,
    pub heat: f64,
}

impl Thermostat {
    /// Whether there is a draw after this step of so many. The reversed trajectory must have its draws at the same places.
    pub fn acts_after(self, step: usize, steps: usize) -> bool {
        step.min(steps - step).is_multiple_of(self.period)
    }

    /// A draw's random numbers, for a walker with `dim` parameters: its kinetic energy, and its nβ·L if the noise is drawn.
    pub fn gammas(self, dim: usize, stream: &mut Stream) -> [f64; 2] {
        [stream.gamma(0.5 * dim as f64), self.noise.map_or(0.0, |prior| stream.gamma(prior.shape))]
    }

    /// For a walker with `dim` parameters. Its `loss` matters only if the noise is drawn.
    pub fn draw(self, dim: usize, squared_momentum: f64, nbeta: f64, loss: f64, stream: &mut Stream) -> Refreshment {
        let kinetic = 0.5 * squared_momentum;
        let [drawn_kinetic, drawn_energy] = self.gammas(dim, stream);
        let momentum_factor = (drawn_kinetic / kinetic).sqrt() as f32;
        let mut refreshment =
            Refreshment { momentum_factor, nbeta, heat: kinetic * (f64::from(momentum_factor).powi(2) - 1.0) };
        if let Some(prior) = self.noise {
            // A draw that is out of the prior's range is a rejected Metropolis proposal.
            let drawn = drawn_energy / loss;
            let [least, most] = prior.nbetas();
            if (least..=most).contains(&drawn) {
                refreshment.heat += (drawn - nbeta) * loss;
                refreshment.nbeta = drawn;
            }
        }
        refreshment
    }
}
