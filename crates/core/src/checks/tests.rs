use super::*;
use crate::comparison::{ComparedSample, Comparison};
use crate::engine::{EngineKind, logits, predictions};
use crate::model::Problem;
use crate::model::network::Activation;
use crate::posterior::{Networks, Posterior};
use crate::random::Key;
use crate::sampler::{Particles, Replicate, Round, SmcSettings};
use crate::testing::{self, some_moons};

fn replicates(problem: &Problem, indices: std::ops::Range<u64>) -> Vec<Replicate> {
    testing::replicates(problem, SmcSettings::default().first_round(), indices)
}

fn posterior(problem: &Problem, replicates: &[Replicate]) -> Posterior {
    posterior_of_round(problem, SmcSettings::default().first_round(), replicates)
}

fn posterior_of_round(problem: &Problem, round: Round, replicates: &[Replicate]) -> Posterior {
    let model = Networks::new(problem.clone().into(), EngineKind::Simd);
    testing::posterior_after(model, vec![FinishedRound { round, replicates: replicates.to_vec() }], 0.0)
}

#[test]
fn each_check_catches_the_fault_that_it_is_for() {
    let problem = some_moons(64, 0).hidden(&[4]).prior_sigmas(&[1.0, 2.0], &[0.5; 2]).build().unwrap();
    let valid = replicates(&problem, 0..4);
    let failed = |replicates: &[Replicate]| {
        let checks = posterior(&problem, replicates).checks().all.clone();
        checks
            .iter()
            .filter(|check| !check.passed && check.nbeta == 64.0)
            .map(|check| check.quantity)
            .collect::<Vec<_>>()
    };
    assert!(posterior(&problem, &valid).checks().is_sound());

    // Particles that lag four rungs behind the temperature.
    let mut late = valid.clone();
    for replicate in &mut late {
        let hotter = &replicate.rungs[replicate.rungs.len() - 4];
        replicate.posterior = Particles::gathered((0..256).map(|draw| (hotter, draw / 2)));
    }
    let found = failed(&late);
    assert!(found.contains(&Quantity::RelaxedLoss), "{found:?}");

    // Half of the replicates with their units rescaled, which changes no loss.
    let mut apart = valid.clone();
    for weights in apart[..2].iter_mut().flat_map(|one| one.posterior.particles.chunks_mut(17)) {
        weights[..12].iter_mut().for_each(|w| *w *= 3.0);
        weights[12..16].iter_mut().for_each(|w| *w /= 3.0);
    }
    let found = failed(&apart);
    assert!(
        [Quantity::Virial(1), Quantity::RelaxedNorm, Quantity::Agreement].iter().all(|check| found.contains(check)),
        "{found:?}"
    );
    assert!(!failed(&apart[..1]).contains(&Quantity::Agreement));

    // Correct draws, but the forward pass underestimates log Z by a tenth and the backward pass overestimates it by as
    // much.
    let mut lagging = valid.clone();
    for replicate in &mut lagging {
        let forward = &mut replicate.forward;
        let backward = replicate.backward.as_mut().unwrap();
        forward.0.iter_mut().for_each(|point| point[1] *= 1.1);
        backward.0.iter_mut().for_each(|point| point[1] *= 0.9);
    }
    assert_eq!(failed(&lagging), [Quantity::Passes]);

    // Replicates that agree, after a round that found more evidence than they do.
    let evidence = posterior(&problem, &valid).log_evidence().value;
    let after = |earlier: f64| {
        let round = Round { earlier_evidence: Some(earlier), ..SmcSettings::default().first_round() };
        posterior_of_round(&problem, round, &valid)
    };
    assert!(after(evidence + 2.0).checks().is_sound());
    let lost = after(evidence + 10.0);
    assert_eq!(lost.checks().failure().map(|failure| failure.check.quantity), Some(Quantity::LostMode));
    let model = Networks::new(problem.clone().into(), EngineKind::Simd);
    let again = testing::posterior_after(model, vec![lost.sampled().draws.clone()], 2.0 * lost.work_needed());
    let next = &again.sampled().draws.round;
    assert_eq!((next.particles, next.earlier_evidence), (64, Some(evidence + 10.0)));
}

/// Run by .ci/slow.
#[test]
#[ignore = "takes minutes"]
fn few_of_a_hundred_correct_references_fail_a_check_or_differ_from_each_other() {
    let once = |seed: u64| {
        let problem = some_moons(64, seed).hidden(&[4]).build().unwrap();
        let all = replicates(&problem, 8 * seed..8 * seed + 8);
        let [first, second] = [&all[..4], &all[4..]].map(|half| posterior(&problem, half));
        let references = [first.reference(), second.reference()];
        let [reference, sample] =
            references.each_ref().map(|one| ComparedSample::from_reference(&problem, &one.posterior().draws));
        [!first.checks().is_sound(), Comparison::between(&sample, &reference).distance.low() > 0.0].map(usize::from)
    };
    let runs = parallel::map(0..100, once);
    let [failed, apart] = [0, 1].map(|which| column(&runs, which).iter().sum::<usize>());
    println!("{failed} of 100 doubted; {apart} intervals of the distance leave 0");
    // At most five are expected, and more than nine then occur in under 5% of runs.
    assert!(failed <= 9 && apart <= 9);
}

/// Simulation-based calibration (Talts et al.): a network from the prior labels the points, and its rank among the
/// posterior's draws must be uniform. Run by .ci/slow.
#[test]
#[ignore = "takes minutes"]
fn the_truths_rank_among_the_draws_is_uniform() {
    assert_calibrated(|problem, run| replicates(problem, run..run + 1).remove(0).posterior);
}

/// The same for independent chains. They are continued until they pass their checks, which is how users get them.
#[test]
#[ignore = "takes minutes"]
fn the_truths_rank_among_the_draws_of_chains_that_mix_is_uniform() {
    assert_calibrated(|problem, run| {
        let settings = SmcSettings::default();
        let first = Round { spent: 1e-9 * run as f64, ..settings.first_chains().unwrap() };
        let posterior =
            testing::posterior_from(Networks::new(problem.clone().into(), EngineKind::Simd), settings, first);
        assert!(posterior.is_trusted() && posterior.basis() == Basis::Mixing);
        posterior.sampled().draws.replicates[0].posterior.clone()
    });
}

fn assert_calibrated(sample: impl Fn(&Problem, u64) -> Particles + Sync) {
    let ranks = |run: u64| {
        let mut problem =
            some_moons(48, 0).hidden(&[4, 3]).prior_sigmas(&[1.5, 1.0, 2.0], &[1.5, 1.0, 2.0]).build().unwrap();
        let truth = problem.prior.draw(Key::new("truth").with(run));
        let columns = problem.data.train.columns();
        let mut stream = Key::new("labels").with(run).stream();
        let chances = predictions(&problem.network, &truth, &columns);
        problem.data.train.labels =
            chances.iter().map(|&chance| u8::from(stream.uniform() < f64::from(chance))).collect();
        let statistics = |weights: &[f32]| {
            let network = &problem.network;
            let labels = &problem.network.likelihood.targets(&problem.data.train);
            let fit: f64 =
                network.likelihood.losses(logits(network, weights, &columns), labels).into_iter().map(f64::from).sum();
            [
                fit,
                problem.prior.log_density(weights),
                logits(network, weights, &columns)[0].into(),
                weights[weights.len() - 1].into(),
            ]
        };
        let found = sample(&problem, run);
        let sample = statistics(&truth);
        let draws: Vec<_> = found.draws().step_by(29).take(9).map(statistics).collect();
        [0, 1, 2, 3].map(|which| draws.iter().filter(|draw| draw[which] < sample[which]).count())
    };
    assert_uniform(&parallel::map(0..1000, ranks));
}

/// Simulation-based calibration of a regression whose noise is learned. The noise's prior is in units of the targets'
/// standard deviation, so the ranks are uniform only over data sets with the same one. A simulated data set is
/// therefore kept only if its standard deviation is close to 1. Run by .ci/slow.
#[test]
#[ignore = "takes minutes"]
fn with_a_learned_noise_the_truths_rank_is_uniform_and_so_is_the_noises() {
    let x = ndarray::Array2::from_shape_fn((12, 1), |(row, _)| row as f64 / 3.0 - 1.8);
    let with_targets = |y: &ndarray::Array2<f64>| {
        Problem::regression(x.view(), y.view())
            .hidden(&[2])
            .activation(Activation::Tanh)
            .standardize(false)
            .build()
            .unwrap()
    };
    let Problem { network, prior, data, .. } = with_targets(&x);
    let columns = data.train.columns();
    let simulate = |key: Key| {
        let truth = prior.draw(key.with(0));
        let mut stream = key.stream();
        let noise = libm::pow(10.0, 4.0 * stream.uniform() - 3.0);
        let means = predictions(&network, &truth, &columns);
        let y = ndarray::Array2::from_shape_fn((12, 1), |(row, _)| f64::from(means[row]) + noise * stream.normal());
        // A very small noise is slow to sample. Selecting data sets by the data alone does not change the posterior.
        let roughness =
            y.windows((4, 1)).into_iter().map(|y| (y[[3, 0]] - 3.0 * y[[2, 0]] + 3.0 * y[[1, 0]] - y[[0, 0]]).abs());
        ((y.std(0.0) - 1.0).abs() < 0.03 && roughness.sum::<f64>() > 2.0).then_some((truth, noise, y))
    };
    let ranks = |run: u64| {
        let (truth, noise, y) = (0..).find_map(|attempt| simulate(Key::new("truth").with(run).with(attempt))).unwrap();
        let problem = with_targets(&y);
        let targets = network.likelihood.targets(&problem.data.train);
        let statistics = |weights: &[f32], noise: f64| {
            let outputs = logits(&network, weights, &columns);
            let fit: f32 = network.likelihood.losses(outputs.clone(), &targets).iter().sum();
            [noise, f64::from(fit) / (noise * noise), prior.log_density(weights), outputs[0].into()]
        };
        let found = posterior(&problem, &replicates(&problem, run..run + 1));
        let sample = statistics(&truth, noise);
        let draws = found.draws();
        let noises = found.noises();
        let draws = Vec::from_iter((0..9).map(|i| statistics(&draws.row(29 * i).to_vec(), noises[29 * i])));
        [0, 1, 2, 3].map(|which| draws.iter().filter(|draw| draw[which] < sample[which]).count())
    };
    assert_uniform(&parallel::map(0..1000, ranks));
}

/// A χ² test that a thousand runs' ranks among nine draws are uniform.
fn assert_uniform(runs: &[[usize; 4]]) {
    for which in 0..4 {
        let chi_square: f64 = crate::stats::shares(&column(runs, which), 10)
            .iter()
            .map(|share| (1000.0 * share - 100.0).powi(2) / 100.0)
            .sum();
        println!("statistic {which}: χ² = {chi_square:.1} on 9 degrees of freedom");
        // The 99.75% quantile, which corrects for testing four statistics.
        assert!(chi_square < 25.5);
    }
}
