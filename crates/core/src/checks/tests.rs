use super::*;
use crate::comparison::{Comparison, Side};
use crate::engine::{EngineKind, logits, predictions};
use crate::model::Problem;
use crate::model::method::Form;
use crate::posterior::{Networks, Posterior};
use crate::random::Key;
use crate::smc::{Replicate, Smc, SmcSettings, ladder};
use crate::testing::some_moons;

fn replicates(problem: &Problem, particles: usize, indices: std::ops::Range<u64>) -> Vec<Replicate> {
    let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
    let sampler = Smc::of(Density::of(problem, &*engine), &SmcSettings { particles, ..SmcSettings::default() });
    sampler.run(&indices.collect::<Vec<_>>(), &(), &|_| ()).unwrap()
}

fn posterior(problem: &Problem, replicates: &[Replicate]) -> Posterior {
    Posterior::from_parts(Networks::new(problem.clone().into(), EngineKind::Simd), replicates.to_vec(), Vec::new())
}

#[test]
fn each_check_catches_the_fault_that_it_is_for() {
    let problem = some_moons(64, 0).hidden(&[4]).prior_sigmas(&[1.0, 2.0], &[0.5; 2]).build().unwrap();
    let sound = replicates(&problem, 128, 0..4);
    let failed = |replicates: &[Replicate]| {
        let checks = posterior(&problem, replicates).checks().all.clone();
        checks
            .iter()
            .filter(|check| !check.passed && check.nbeta == 64.0)
            .map(|check| check.quantity)
            .collect::<Vec<_>>()
    };
    assert!(posterior(&problem, &sound).checks().is_sound());

    // Particles that lag four rungs behind the temperature.
    let (mut late, rungs) = (sound.clone(), ladder(64, 64.0).len());
    for replicate in &mut late {
        replicate.particles.rotate_right(4 * 128 * problem.network.dim());
        replicate.losses.rotate_right(4 * 128);
    }
    let found = failed(&late);
    assert!(found.contains(&Quantity::RelaxedLoss), "{found:?}");

    // Half of the replicates with their units rescaled, which changes no loss.
    let mut apart = sound.clone();
    for weights in apart[..2].iter_mut().flat_map(|one| one.particles.chunks_mut(17).skip(128 * (rungs - 1))) {
        weights[..12].iter_mut().for_each(|w| *w *= 3.0);
        weights[12..16].iter_mut().for_each(|w| *w /= 3.0);
    }
    let found = failed(&apart);
    assert!(
        [Quantity::Virial(1), Quantity::RelaxedNorm, Quantity::Agreement].iter().all(|check| found.contains(check)),
        "{found:?}"
    );
    assert!(!failed(&apart[..1]).contains(&Quantity::Agreement));
}

/// Run by .ci/slow.
#[test]
#[ignore = "takes minutes"]
fn of_a_hundred_sound_references_few_are_doubted_and_halves_of_them_are_at_no_distance() {
    for particles in [16, 128] {
        let once = |seed: u64| {
            let problem = some_moons(64, seed).hidden(&[4]).build().unwrap();
            let all = replicates(&problem, particles, 8 * seed..8 * seed + 8);
            let [first, second] = [&all[..4], &all[4..]].map(|half| posterior(&problem, half));
            let references = [first.reference(), second.reference()];
            let [theirs, own] =
                references.each_ref().map(|one| Side::new(&problem, &one.posterior().draws, Form::Weights));
            [!first.checks().is_sound(), Comparison::between(&own, &theirs).distance.low() > 0.0].map(usize::from)
        };
        let runs = parallel::map(0..100, once);
        let [doubted, apart] = [0, 1].map(|which| column(&runs, which).iter().sum::<usize>());
        println!("{particles} particles: {doubted} of 100 doubted; {apart} intervals of the distance leave 0");
        // Five are expected at the very limit, and more than nine then happen under one time in twenty.
        assert!(doubted <= 9 && apart <= 9);
    }
}

/// Simulation-based calibration (Talts et al.): a network from the prior labels the points, and its rank among the
/// posterior's draws must be uniform. Run by .ci/slow.
#[test]
#[ignore = "takes minutes"]
fn the_truths_rank_among_the_draws_is_uniform() {
    let ranks = |run: u64| {
        let mut problem =
            some_moons(48, 0).hidden(&[4, 3]).prior_sigmas(&[1.5, 1.0, 2.0], &[1.5, 1.0, 2.0]).build().unwrap();
        let (truth, columns, mut stream) = (
            problem.prior.draw(Key::new("truth").with(run)),
            problem.data.train.columns(),
            Key::new("labels").with(run).stream(),
        );
        let chances = predictions(&problem.network, &truth, &columns);
        problem.data.train.labels =
            chances.iter().map(|&chance| u8::from(stream.uniform() < f64::from(chance))).collect();
        let statistics = |weights: &[f32]| {
            let (network, labels) = (&problem.network, &problem.network.likelihood.targets(&problem.data.train));
            let fit: f64 =
                network.likelihood.losses(logits(network, weights, &columns), labels).into_iter().map(f64::from).sum();
            [
                fit,
                problem.prior.log_density(weights),
                logits(network, weights, &columns)[0].into(),
                weights[weights.len() - 1].into(),
            ]
        };
        let found = replicates(&problem, 128, run..run + 1)[0].posterior(ladder(48, 48.0).len());
        let (own, draws): (_, Vec<_>) =
            (statistics(&truth), found.draws().step_by(14).take(9).map(statistics).collect());
        [0, 1, 2, 3].map(|which| draws.iter().filter(|draw| draw[which] < own[which]).count())
    };
    let runs = parallel::map(0..1000, ranks);
    for which in 0..4 {
        let chi_square: f64 = crate::stats::shares(&column(&runs, which), 10)
            .iter()
            .map(|share| (1000.0 * share - 100.0).powi(2) / 100.0)
            .sum();
        println!("statistic {which}: χ² = {chi_square:.1} on 9 degrees of freedom");
        // Its 99.75% point, which allows for the four.
        assert!(chi_square < 25.5);
    }
}
