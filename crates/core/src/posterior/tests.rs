//! The route by mixing: when it must accept draws, and when it must not.

use ndarray::{Array2, ArrayView1};

use super::*;
use crate::engine::{EngineKind, Loss};
use crate::model::Problem;
use crate::parallel;
use crate::random::Key;
use crate::sampler::{FinishedRound, Kind};
use crate::stats::{log_sum_exp, mean, mean_of, standard_error, variance};
use crate::testing::{self, assert_near, posterior_after, posterior_from, some_moons};

fn with_replicates(replicates: usize) -> SmcSettings {
    SmcSettings { replicates, ..SmcSettings::default() }
}

/// The first round of chains. Each `run` has random numbers of its own.
fn chains(settings: SmcSettings, run: u64) -> Round {
    Round { spent: 1e-9 * run as f64, ..settings.first_chains().unwrap() }
}

fn first_round_of<M: Model>(model: &M, settings: SmcSettings, run: u64) -> FinishedRound {
    let round = chains(settings, run);
    FinishedRound { replicates: testing::run(&model.sampler(round.clone()), 0..settings.replicates as u64, &[]), round }
}

fn networks(problem: &Problem) -> Networks {
    Networks::new(problem.clone().into(), EngineKind::Simd)
}

/// A likelihood that is a mixture of normals, each with its weight, centre and width, under the prior N(0, 1).
fn mixture(parts: [(f64, f64, f64); 2]) -> LossProblem<impl Loss> {
    let loss = move |w: &[f64], gradient: &mut [f64]| {
        let parts = parts.map(|(weight, centre, width)| {
            let z = (w[0] - centre) / width;
            (libm::log(weight / width) - 0.5 * z * z, z / width)
        });
        let total = log_sum_exp(&parts.map(|part| part.0));
        gradient[0] = parts.iter().map(|(log, slope)| libm::exp(log - total) * slope).sum();
        -total
    };
    LossProblem::new(loss, 1, &[1.0]).unwrap()
}

/// The posterior's mass in the second part.
fn second_mass(parts: [(f64, f64, f64); 2]) -> f64 {
    let [first, second] = parts.map(|(weight, centre, width)| {
        let variance = 1.0 + width * width;
        weight * libm::exp(-0.5 * centre * centre / variance) / variance.sqrt()
    });
    second / (first + second)
}

/// A linear regression with correlated features, whose noise is learned.
fn regression() -> Problem {
    let stream = &mut Key::new("test").stream();
    let mut x = Array2::from_shape_simple_fn((80, 4), || stream.normal());
    x.rows_mut().into_iter().for_each(|mut row| row[3] = row[0] + 0.01 * row[3]);
    let y = Array2::from_shape_fn((80, 1), |(row, _)| x[[row, 0]] - 0.5 * x[[row, 1]] + 0.3 * stream.normal());
    Problem::regression(x.view(), y.view()).hidden(&[]).standardize(false).build().unwrap()
}

/// Its log evidence and the mean of its log noise, by quadrature over the noise.
fn exact_for(problem: &Problem) -> [f64; 2] {
    let data = &problem.data.train;
    let rows = data.len();
    let x = data.features.mapv(f64::from);
    let y = data.targets.column(0).mapv(f64::from);
    let log_likelihood = |noise: f64| {
        // The targets are normal with the covariance XXᵀ + 1 + s²I, which Gaussian elimination takes apart.
        let mut covariance = x.dot(&x.t()) + 1.0 + Array2::<f64>::eye(rows) * noise * noise;
        let mut rest = y.clone();
        let mut total = 0.0;
        for pivot in 0..rows {
            let row = covariance.row(pivot).to_owned();
            let value = rest[pivot];
            total -= 0.5 * (libm::log(std::f64::consts::TAU * row[pivot]) + value * value / row[pivot]);
            for below in pivot + 1..rows {
                let factor = row[below] / row[pivot];
                covariance.row_mut(below).scaled_add(-factor, &row);
                rest[below] -= factor * value;
            }
        }
        total
    };
    let log_noises = Vec::from_iter((0..60).map(|cell| -2.0 + 0.025 * f64::from(cell)));
    let logs = Vec::from_iter(log_noises.iter().map(|log| log_likelihood(log.exp())));
    let total = log_sum_exp(&logs);
    let mean = log_noises.iter().zip(&logs).map(|(log_noise, log)| log_noise * (log - total).exp()).sum();
    [total + libm::log(0.025 / libm::log(1e4)), mean]
}

#[test]
fn chains_that_mix_give_a_regressions_noise_and_more_work_on_its_evidence_keeps_their_draws() {
    let problem = regression();
    let [log_evidence, log_noise] = exact_for(&problem);
    let settings = SmcSettings::default();
    let quick = posterior_from(networks(&problem), settings, chains(settings, 0));
    assert!(quick.is_trusted() && quick.basis() == Basis::Mixing && !quick.reference().has_ladder);
    let logs = Vec::from_iter(quick.noises().into_iter().map(f64::ln));
    assert_near(mean(&logs), log_noise, 4.0 * (variance(&logs) / 200.0).sqrt());
    assert!(quick.log_evidence().interval.contains(log_evidence) && quick.log_evidence().high() > log_evidence + 1.0);
    assert!(quick.free_energy().criteria.wbic.value.is_nan() && quick.free_energy().criteria.waic.value.is_finite());

    let narrow = posterior_from(networks(&problem), SmcSettings { tolerance: 0.4, ..settings }, chains(settings, 0));
    let evidence = narrow.log_evidence();
    assert!(evidence.interval.contains(log_evidence) && evidence.high() - evidence.value <= 0.4, "{evidence}");
    assert!(narrow.draws() == quick.draws() && narrow.basis() == Basis::Mixing && narrow.reference().has_ladder);

    // Without a ladder, draws at another temperature are annealed from the posterior's.
    let [from_chains, from_ladder] = [&quick, &narrow].map(|posterior| {
        let draws = posterior.draws_at(20.0).unwrap();
        Vec::from_iter(draws.column(1).iter().map(|&weight| f64::from(weight)))
    });
    assert_near(variance(&from_chains) / variance(&from_ladder), 1.0, 0.3);
}

#[test]
fn two_wells_are_never_accepted_by_mixing_and_get_their_right_weights() {
    let parts = [(0.15, -1.0, 0.03), (0.85, 1.2, 0.05)];
    let share = |run: u64| {
        let posterior = posterior_from(mixture(parts), with_replicates(4), chains(with_replicates(4), run));
        assert!(posterior.basis() == Basis::Evidence && posterior.is_trusted());
        mean_of(posterior.draws(), |w| f64::from(w > 0.0))
    };
    let shares = parallel::map(0..10, share);
    assert!(standard_error(&shares) < 0.03);
    assert_near(mean(&shares), second_mass(parts), 4.0 * standard_error(&shares));
}

/// Two units can follow only two of the target's four bends, and each choice is a mode.
#[test]
#[ignore = "slow"]
fn a_network_too_narrow_for_its_target_is_never_accepted_by_mixing() {
    let stream = &mut Key::new("test").stream();
    let x = Array2::from_shape_simple_fn((400, 2), || stream.normal());
    let y = Array2::from_shape_fn((400, 1), |(row, _)| x[[row, 0]].abs() - x[[row, 1]].abs() + 0.1 * stream.normal());
    let problem = Problem::regression(x.view(), y.view()).hidden(&[2]).build().unwrap();
    for run in 0..10 {
        let first = first_round_of(&networks(&problem), with_replicates(4), run);
        let budget = 60.0 * first.work();
        assert_eq!(posterior_after(networks(&problem), vec![first], budget).basis(), Basis::Evidence, "{run}");
    }
}

#[test]
fn a_mode_with_nearly_all_the_mass_that_few_chains_find_is_never_passed_over() {
    // The second well is too narrow to be felt until the chains can no longer cross to it.
    let loss = |w: &[f64], gradient: &mut [f64]| {
        let (centre, depth) = if w[0] < 2.05 { (0.0, 0.0) } else { (2.2, 7.1) };
        gradient[0] = 1e4 * (w[0] - centre);
        5e3 * (w[0] - centre).powi(2) - depth
    };
    for (replicates, runs) in [(16, 3), (128, 1)] {
        let is_passed_to_smc = |run: u64| {
            let model = LossProblem::new(loss, 1, &[1.0]).unwrap();
            let mut first = first_round_of(&model, with_replicates(replicates), run);
            // Put exactly one chain in fifty there, in the state that it would have reached.
            let chains = first
                .replicates
                .iter_mut()
                .flat_map(|one| one.posterior.particles.chunks_mut(64).zip(one.posterior.losses.chunks_mut(64)));
            for (index, (draws, losses)) in chains.enumerate() {
                let centre = if index % 50 == 25 { 2.2 } else { 0.0 };
                for (draw, loss_of_draw) in draws.iter_mut().zip(losses) {
                    *draw += centre - if *draw > 2.05 { 2.2 } else { 0.0 };
                    *loss_of_draw = loss(&[f64::from(*draw)], &mut [0.0]);
                }
            }
            assert!(posterior_after(model, vec![first.clone()], 0.0).checks().fails(Quantity::StrayChain));
            // This is enough for the chains to be continued until they are given up, and for one round of SMC.
            let budget = 60.0 * first.work();
            let finished = posterior_after(LossProblem::new(loss, 1, &[1.0]).unwrap(), vec![first], budget);
            assert_eq!(finished.basis(), Basis::Evidence);
        };
        parallel::map(0..runs, is_passed_to_smc);
    }
}

#[test]
fn a_chain_whose_annealing_weight_stands_apart_is_not_passed_over() {
    let model = || mixture([(0.5, 0.0, 0.1), (0.5, 0.0, 0.2)]);
    let mut first = first_round_of(&model(), with_replicates(4), 0);
    assert!(posterior_after(model(), vec![first.clone()], 0.0).is_trusted());
    *first.replicates[2].chains.as_mut().unwrap().log_weights.last_mut().unwrap() += 30.0;
    assert!(posterior_after(model(), vec![first.clone()], 0.0).checks().fails(Quantity::StrayWeight));
    assert_eq!(posterior_after(model(), vec![first], 60.0).basis(), Basis::Evidence);
}

#[test]
fn evidence_that_shows_a_missed_mode_takes_the_draws_back() {
    let model = || mixture([(0.5, 0.0, 0.1), (0.5, 0.0, 0.2)]);
    let settings = SmcSettings { tolerance: 0.1, ..SmcSettings::default() };
    let right = posterior_from(model(), settings, chains(settings, 0));
    let sampled = right.sampled();
    let mut rounds = Vec::from_iter([&sampled.draws].into_iter().chain(sampled.later_rounds()).cloned());
    assert!(rounds.len() > 2 && posterior_after(model(), rounds.clone(), 0.0).is_trusted());
    let latest = rounds.last_mut().unwrap().replicates.iter_mut();
    latest.flat_map(|one| &mut one.forward.0[1..]).for_each(|point| point[1] += 8.0);
    assert!(posterior_after(model(), rounds, 0.0).checks().fails(Quantity::LostMode));
}

/// Far down a narrow, slanted valley, which the chains are still following when their first round ends.
#[test]
#[ignore = "slow"]
fn chains_that_still_drift_are_seldom_accepted() {
    let valley = |w: &[f64], gradient: &mut [f64]| {
        let (across, along) = (w[0] - w[1], w[0] + w[1] - 30.0);
        gradient.copy_from_slice(&[3e6 * across + along, -3e6 * across + along]);
        1.5e6 * across * across + 0.5 * along * along
    };
    let outcomes = parallel::map(0..100, |run| {
        let model = LossProblem::new(valley, 1, &[1.0; 2]).unwrap();
        let first = first_round_of(&model, with_replicates(4), run);
        let posterior = posterior_after(model, vec![first], 0.0);
        // The sum has the mean 20 and the variance 2/3.
        let sum = mean_of(posterior.draws().rows(), |draw: ArrayView1<f32>| f64::from(draw.sum()));
        (20.0 - sum > 0.25 * (2.0f64 / 3.0).sqrt(), posterior.is_trusted())
    });
    assert!(outcomes.iter().filter(|(lags, _)| *lags).count() >= 75);
    assert!(outcomes.iter().filter(|(_, is_accepted)| *is_accepted).count() <= 5);
}

#[test]
fn a_drift_that_leaves_rhat_low_is_caught() {
    let model = || LossProblem::new(testing::quadratic(&[1.0]), 1, &[1.0]).unwrap();
    let first = first_round_of(&model(), with_replicates(4), 0);
    // The halves of each chain differ by this many standard deviations.
    let failures = |drift: f64| {
        let fails = |run: u64| {
            let mut first = first.clone();
            let stream = &mut Key::new("test").with(run).stream();
            let losses =
                first.replicates.iter_mut().flat_map(|one| one.posterior.losses.iter_mut().zip((0..64).cycle()));
            losses.for_each(|(loss, draw)| *loss = stream.normal() - 2.0 * drift * f64::from(draw) / 64.0);
            let checks = posterior_after(model(), vec![first], 0.0).checks().clone();
            assert!(!checks.fails(Quantity::Rhat));
            checks.fails(Quantity::Drift)
        };
        (0..20).filter(|&run| fails(run)).count()
    };
    assert_eq!([0.0, 0.5].map(failures), [0, 20]);
}

#[test]
fn chains_that_stall_in_many_dimensions_stop_long_before_the_budget() {
    // Each of the first 20 parameters has two wells that no chain can cross.
    let loss = |w: &[f64], gradient: &mut [f64]| {
        let centre = |index: usize| if index < 20 { w[index].signum() } else { 0.0 };
        (0..w.len()).for_each(|index| gradient[index] = 400.0 * (w[index] - centre(index)));
        gradient.iter().map(|slope| slope * slope / 800.0).sum::<f64>()
    };
    let settings = with_replicates(2);
    let posterior = posterior_from(LossProblem::new(loss, 1, &[1.0; 300]).unwrap(), settings, chains(settings, 0));
    assert!(posterior.is_stalled() && posterior.sampled().spent() < 0.1 * settings.budget);
    assert!(posterior.checked().err().unwrap().to_string().contains("longer ones are not helping"));
}

#[test]
fn later_rounds_keep_within_the_limit_on_particles_and_depend_on_no_budget() {
    let problem = some_moons(24, 0).hidden(&[2]).build().unwrap();
    let next_after = |particles: usize, budget: f64| {
        let mut round = SmcSettings { particles, effort: 0.1, ..SmcSettings::default() }.first_round();
        let replicates = testing::replicates(&problem, round.clone(), 0..2);
        round.earlier_evidence = Some(0.0);
        let failed = posterior_after(networks(&problem), vec![FinishedRound { round, replicates }], 0.0);
        let planner = rounds::Planner {
            density: failed.density(),
            settings: SmcSettings { budget, ..with_replicates(2) },
            sampled: failed.sampled(),
        };
        let rounds::Next::Try(plan) = planner.for_draws(failed.checks()) else { panic!("no round follows") };
        plan.round
    };
    assert_eq!([16, 400, 600].map(|particles| next_after(particles, 60.0).particles), [64, 800, 600]);
    assert!(next_after(16, 60.0) == next_after(16, 1e-9) && next_after(16, 60.0).kind == Kind::Smc);
}
