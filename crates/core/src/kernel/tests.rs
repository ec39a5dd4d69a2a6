use ndarray::Array2;

use super::*;
use crate::engine::hmc::{METROPOLIS, Metropolis};
use crate::engine::{EngineKind, losses};
use crate::model::Problem;
use crate::model::noise::Temperature;
use crate::parallel;
use crate::random::Key;
use crate::stats::{column, exps, log_normalize, mean, standard_error};
use crate::testing::assert_near;

fn small_regression() -> Problem {
    let x = Array2::from_shape_fn((6, 1), |(row, _)| row as f64 / 2.0 - 1.25);
    Problem::regression(x.view(), x.mapv(|x| (3.0 * x).sin()).view()).hidden(&[2]).build().unwrap()
}

/// The moves have the thermostat, with and without the noise, and corners that are rounded far more than ever in use.
fn assert_that_moves_keep_the_posterior(problem: &Problem, run: impl Fn(Density, Metropolis, Job)) {
    let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
    let density = Density::for_problem(problem, &*engine);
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
        run(density, metropolis, Job { population: &mut population, segment });
        let ours =
            Vec::from_iter(population.particles.iter().zip(&population.losses).map(|(w, &loss)| statistics(w, loss)));
        (0..2).all(|which| {
            let terms = from_prior.iter().zip(&prior_losses).map(|(w, &loss)| statistics(w, loss)[which]);
            let exact: f64 = terms.zip(&weights).map(|(term, weight)| term * weight).sum();
            let ours = column(&ours, which);
            assert_near(standard_error(&ours), 0.0, 0.05);
            (mean(&ours) - exact).abs() < 4.0 * standard_error(&ours)
        })
    };
    assert!(is_right(None, 0.0, METROPOLIS));
    assert!(is_right(Some(prior), 0.0, METROPOLIS));
    assert!(is_right(Some(prior), 1.0, METROPOLIS));
    assert!(!is_right(None, 1.0, |_| 0.0));
}

#[test]
fn each_kind_of_move_keeps_a_small_regressions_posterior_and_a_broken_one_does_not() {
    assert_that_moves_keep_the_posterior(&small_regression(), |density, metropolis, job| {
        let mut cpu = Cpu::new(density);
        cpu.0.metropolis = metropolis;
        cpu.run(vec![job]).unwrap();
    });
}

#[cfg(feature = "gpu")]
#[test]
#[ignore = "slow"]
fn each_kind_of_move_on_the_gpu_keeps_that_posterior_too() {
    let problem = small_regression();
    let kernel = crate::engine::Gpu::open().unwrap().load(&problem.network, &problem.data.train).unwrap();
    assert_that_moves_keep_the_posterior(&problem, |density, metropolis, job| {
        let mut gpu = Accelerated::new(density, &*kernel);
        gpu.mover.metropolis = metropolis;
        gpu.run(vec![job]).unwrap();
    });
}
