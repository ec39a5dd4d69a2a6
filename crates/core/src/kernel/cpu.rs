//! Segments of moves on the processor, by any [`Engine`](crate::engine::Engine).

use super::autocorrelation::jump;
use super::density::Density;
use super::hmc::{MoveStatistics, THERMOSTAT_PERIOD};
use super::population::Population;
use super::rescale::rescale_units;
use super::segment::{Device, Job, Segment, Trace};
use super::subset::{PILOTS, Points, Subset};
use crate::engine::hmc::{METROPOLIS, Metropolis, acceptance};
use crate::engine::{Generator, Leapfrog, Proposal, Thermostat, Walker};
use crate::error::Result;
use crate::parallel;
use crate::stats::{mean, mean_of, variance};

/// Most step sizes are drawn from the first range, in units of the tuned one. The share [`SHORT_STEPS`] is from the second,
/// since only short steps reach the narrow parts of a singular loss.
const STEP_RANGES: [[f64; 2]; 2] = [[0.7, 1.3], [0.0, 0.7]];
const SHORT_STEPS: f64 = 0.1;

pub struct Cpu<'a> {
    density: Density<'a>,
    points: Option<Points<'a>>,
    /// Tests put a wrong one in its place.
    pub metropolis: Metropolis,
}

impl Device for Cpu<'_> {
    fn run(&self, jobs: Vec<Job>) -> Result<Vec<Trace>> {
        Ok(parallel::map(jobs, |job| self.run_segment(job.population, &job.segment)))
    }
}

impl<'a> Cpu<'a> {
    pub fn new(density: Density<'a>) -> Self {
        let points = density.problem.map(|problem| Points::new(&problem.network, &problem.data.train));
        Self { density, points, metropolis: METROPOLIS }
    }

    fn run_segment(&self, population: &mut Population, segment: &Segment) -> Trace {
        let mut trace = Trace::default();
        for one in &segment.moves {
            population.reweight(one.nbeta);
            self.move_by_hmc(population, segment, &mut trace.statistics);
            let stream = &mut population.next_key().stream();
            population.particles.iter_mut().for_each(|weights| rescale_units(self.density, weights, stream));
            if one.keeps_draws {
                trace.draws.push(population.snapshot());
            }
            if one.keeps_log_z {
                trace.log_zs.push([population.nbeta, population.log_z]);
            }
        }
        trace
    }

    fn move_by_hmc(&self, population: &mut Population, segment: &Segment, statistics: &mut MoveStatistics) {
        let nbetas = population.draw_nbetas(segment.noise);
        let key = population.next_key();
        let subset = (self.points.as_ref().zip(segment.subset))
            .and_then(|(points, (rows, arrangement))| points.subset(arrangement, rows, &mut key.stream()));
        let leapfrog = Leapfrog {
            prior: self.density.prior,
            subset: subset.as_ref().map(|subset| &subset.rows[..]),
            scales: &segment.step_sizes,
            steps: segment.leapfrogs,
            thermostat: Some(Thermostat { period: THERMOSTAT_PERIOD, noise: segment.noise }),
            corner: segment.corner,
        };
        let walker = |index: usize| {
            let key = key.with(index as u64);
            let range = STEP_RANGES[usize::from(key.with(0).stream().uniform() < SHORT_STEPS)];
            let shortening = if segment.noise.is_some() { (population.nbeta / nbetas[index]).sqrt() } else { 1.0 };
            Walker {
                weights: population.particles[index].clone(),
                loss: population.losses[index],
                nbeta: nbetas[index],
                step_range: range.map(|end| end * shortening),
                generator: Generator::new(key),
            }
        };
        let mut walkers: Vec<Walker> = (0..nbetas.len()).map(walker).collect();
        let proposals = self.density.engine.trajectories(&leapfrog, &mut walkers);
        if let Some(subset) = &subset {
            statistics.acceptance_loss.add(self.acceptance_loss(subset, &walkers, &proposals));
        }
        let acceptance =
            mean_of(walkers.iter_mut().zip(proposals), |(walker, proposal)| walker.consider(proposal, self.metropolis));
        let (particles, losses): (Vec<_>, Vec<_>) =
            walkers.into_iter().map(|walker| (walker.weights, walker.loss)).unzip();
        statistics.acceptance.add(acceptance);
        statistics.jump.add(jump(&population.particles, &particles, &self.density.prior.widths));
        statistics.variance.add(mean(&nbetas).powi(2) * variance(&losses));
        population.autocorrelation.record(&population.losses, &losses);
        population.particles = particles;
        population.losses = losses;
    }

    /// How much higher the mean acceptance would have been if the subset's loss were the true one.
    fn acceptance_loss(&self, subset: &Subset, walkers: &[Walker], proposals: &[Proposal]) -> f64 {
        mean_of(walkers.iter().zip(proposals).take(PILOTS), |(start, end)| {
            let missed = (end.loss - start.loss) - (subset.loss(&end.weights) - subset.loss(&start.weights));
            let under_the_subset = acceptance(self.metropolis, end.energy_rise - start.nbeta * missed);
            under_the_subset - acceptance(self.metropolis, end.energy_rise)
        })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::engine::{EngineKind, losses};
    use crate::kernel::{Move, Particles};
    use crate::model::Problem;
    use crate::model::noise::Temperature;
    use crate::random::Key;
    use crate::stats::{column, exps, log_normalize, standard_error};
    use crate::testing::assert_near;

    /// The moves have the thermostat, with and without the noise, and corners that are rounded far more than ever in use.
    #[test]
    fn each_kind_of_move_keeps_a_small_regressions_posterior_and_a_broken_one_does_not() {
        let x = Array2::from_shape_fn((6, 1), |(row, _)| row as f64 / 2.0 - 1.25);
        let problem = Problem::regression(x.view(), x.mapv(|x| (3.0 * x).sin()).view()).hidden(&[2]).build().unwrap();
        let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
        let density = Density::for_problem(&problem, &*engine);
        let Temperature::Learned(prior) = density.temperature else { panic!("the noise is learned") };
        let statistics = |weights: &[f32], loss: f64| [libm::log(loss), problem.prior.log_density(weights)];

        let from_prior = Vec::from_iter((0..60_000).map(|draw| problem.prior.draw(Key::new("test").with(draw))));
        let prior_losses = losses(&*engine, &from_prior);
        let is_right = |noise: Option<_>, corner: f32, metropolis: Metropolis| {
            let temperature = noise.map_or(Temperature::Fixed(6.0), Temperature::Learned);
            let weights = exps(&log_normalize(parallel::map(&prior_losses, |&loss| temperature.log_likelihood(loss))));
            let start = Particles { particles: from_prior[..2048].concat(), losses: prior_losses[..2048].to_vec() };
            let mut population = Population::new(Key::new("moves"), &start, 6.0, true);
            let moves = vec![Move { nbeta: 6.0, keeps_draws: false, keeps_log_z: false }; 30];
            let segment = Segment { moves, step_sizes: vec![0.12; 7], leapfrogs: 40, corner, subset: None, noise };
            Cpu { metropolis, ..Cpu::new(density) }.run_segment(&mut population, &segment);
            let ours = Vec::from_iter(
                population.particles.iter().zip(&population.losses).map(|(w, &loss)| statistics(w, loss)),
            );
            (0..2).all(|which| {
                let terms = from_prior.iter().zip(&prior_losses).map(|(w, &loss)| statistics(w, loss)[which]);
                let exact: f64 = terms.zip(&weights).map(|(term, weight)| term * weight).sum();
                let ours = column(&ours, which);
                assert_near(standard_error(&ours), 0.0, 0.05);
                (mean(&ours) - exact).abs() < 4.0 * standard_error(&ours)
            })
        };
        assert!(
            is_right(None, 0.0, METROPOLIS)
                && is_right(Some(prior), 0.0, METROPOLIS)
                && is_right(Some(prior), 1.0, METROPOLIS)
        );
        assert!(!is_right(None, 1.0, |_| 0.0));
    }
}
