use super::*;
use crate::engine::{Batch, Block, Custom, EngineKind, Generator, Lanes, Leapfrog, Loss, Proposal, Walker};
use crate::model::network::{Activation, Network, NetworkSettings};
use crate::stats::{exps, log_normalize, log_sum_exp, mean, mean_of, standard_error, variance};
use crate::testing::{self, assert_near};

const TOO_LENIENT: Metropolis = |rise| -0.25 * rise;
const SIGN_LOST: Metropolis = |rise| -rise.abs();

fn replicates(smc: &Smc, count: u64) -> Result<Vec<Replicate>> {
    smc.run(&(0..count).collect::<Vec<_>>(), &(), &|_| ())
}

/// The reference's log Z comes with its own standard error.
fn matches_reference(file: &str, hidden: &[usize], [log_evidence, its_error]: [f64; 2], loss: f64) {
    let (network, data) = (Network::new(2, hidden).unwrap(), testing::dataset(file));
    let engine = EngineKind::Simd.build(&network, &data);
    let replicates = replicates(
        &Smc::new(&*engine, Some((&network, &data)), &Prior::isotropic(1.0, engine.dim()), 256),
        if network.dim() < 100 { 20 } else { 6 },
    )
    .unwrap();
    let (rungs, ours) =
        (ladder(data.len(), engine.nbeta()).len(), replicates.iter().map(|one| one.log_evidence).collect::<Vec<_>>());
    let tolerance = 3.5 * standard_error(&ours).hypot(its_error);
    assert!(tolerance < 0.3, "{ours:?} are too noisy to tell");
    assert_near(log_sum_exp(&ours) - (ours.len() as f64).ln(), log_evidence, tolerance);
    let losses: Vec<f64> = replicates.iter().map(|replicate| mean(replicate.rung(rungs - 1, rungs).1)).collect();
    assert_near(mean(&losses), loss, 4.0 * standard_error(&losses).hypot(0.002 * loss));
}

#[test]
fn twenty_points_match_importance_sampling_from_the_prior() {
    matches_reference("tiny.csv", &[4, 4], [-12.604, 0.01], 0.4706);
}

#[test]
fn the_small_network_matches_the_reference() {
    matches_reference("moons.csv", &[4, 4], [-85.87, 0.03], 0.0980);
}

#[test]
fn the_default_network_matches_the_reference() {
    matches_reference("moons.csv", &[8, 8], [-78.86, 0.03], 0.0956);
}

#[test]
fn every_rung_matches_importance_sampling_from_the_prior() {
    let (network, data) = (Network::new(2, &[3]).unwrap(), testing::dataset("tiny.csv"));
    let engine = EngineKind::Simd.build(&network, &data);
    let draws = draw_from_prior(&*engine, &Prior::isotropic(1.0, engine.dim()), 400_000, Key::new("test")).losses;
    let replicates =
        replicates(&Smc::new(&*engine, Some((&network, &data)), &Prior::isotropic(1.0, engine.dim()), 100), 32)
            .unwrap();
    let ladder = ladder(20, 20.0);
    for (rung, nbeta) in ladder.iter().enumerate() {
        let weights = exps(&log_normalize(draws.iter().map(|loss| -nbeta * loss).collect()));
        let exact: f64 = draws.iter().zip(weights).map(|(loss, weight)| loss * weight).sum();
        let ours: Vec<f64> = replicates.iter().map(|replicate| mean(replicate.rung(rung, ladder.len()).1)).collect();
        assert_near(mean(&ours), exact, 4.0 * standard_error(&ours));
    }
}

#[test]
fn three_classes_with_tanh_match_brute_force() {
    let settings = NetworkSettings {
        hidden: vec![2],
        activation: Activation::Tanh,
        init_scale: 1.0,
        ..NetworkSettings::default()
    };
    let (network, data) = (
        Network::of(&settings, 2, crate::model::likelihood::Likelihood::Categorical(3)).unwrap(),
        testing::with_classes(3).sample("test", 9),
    );
    let engine = EngineKind::Simd.build(&network, &data);
    // The likelihood is worked out here in full, so that nothing is shared with the engine.
    let likelihood = |draw: u64| {
        let w: Vec<f64> =
            Prior::isotropic(1.0, 15).draw(Key::new("test").with(draw)).into_iter().map(f64::from).collect();
        let of_point = |(x, &label): (ndarray::ArrayView1<f32>, &u8)| {
            let [a, b] = [0, 1]
                .map(|unit| (w[2 * unit] * f64::from(x[0]) + w[2 * unit + 1] * f64::from(x[1]) + w[4 + unit]).tanh());
            let odds = [0, 1, 2].map(|class| (w[6 + 2 * class] * a + w[7 + 2 * class] * b + w[12 + class]).exp());
            odds[usize::from(label)] / odds.iter().sum::<f64>()
        };
        data.features.rows().into_iter().zip(&data.labels).map(of_point).product::<f64>()
    };
    let brute: Vec<f64> = parallel::map(0..400_000, likelihood);
    let ours: Vec<f64> =
        replicates(&Smc::new(&*engine, Some((&network, &data)), &Prior::isotropic(1.0, engine.dim()), 256), 32)
            .unwrap()
            .iter()
            .map(|one| one.log_evidence.exp())
            .collect();
    let tolerance = 4.0 * standard_error(&brute).hypot(standard_error(&ours));
    assert!(tolerance < 0.1 * mean(&brute));
    assert_near(mean(&ours), mean(&brute), tolerance);
}

/// Whether log Z and the mass above each cut are within four errors of quadrature, for a loss in one variable.
fn passes(loss: &impl Loss, cuts: &[f64], metropolis: Metropolis) -> bool {
    let grid = (-80_000..80_000).map(|i| (f64::from(i) + 0.5) * 1e-4);
    let density = |w: f64| (-0.5 * w * w - loss.evaluate(&[w], &mut [0.0])).exp() / std::f64::consts::TAU.sqrt();
    let above = |cut: f64| grid.clone().filter(|&w| w > cut).map(density).sum::<f64>() * 1e-4;
    let engine = Custom { loss, origin: &[0.0] };
    let replicates =
        replicates(&Smc { metropolis, ..Smc::new(&engine, None, &Prior::isotropic(1.0, engine.dim()), 512) }, 24)
            .unwrap();
    let agrees = |values: Vec<f64>, exact: f64| {
        let error = standard_error(&values);
        (mean(&values) - exact).abs() < 4.0 * error && error < 0.02
    };
    let share = |replicate: &Replicate, cut: f64| mean_of(&replicate.particles, |&w| f64::from(f64::from(w) > cut));
    agrees(replicates.iter().map(|replicate| replicate.log_evidence).collect(), above(-8.0).ln())
        && cuts.iter().all(|&cut| {
            agrees(replicates.iter().map(|replicate| share(replicate, cut)).collect(), above(cut) / above(-8.0))
        })
}

fn only_the_right_sampler_passes(loss: &impl Loss, cuts: &[f64]) {
    assert_eq!(
        [METROPOLIS, TOO_LENIENT, SIGN_LOST].map(|metropolis| passes(loss, cuts, metropolis)),
        [true, false, false]
    );
}

#[test]
fn a_skewed_target_is_matched_and_a_broken_sampler_is_caught() {
    // A Gumbel likelihood.
    let loss = |w: &[f64], gradient: &mut [f64]| {
        gradient[0] = 4.0 - 4.0 * (-4.0 * w[0]).exp();
        4.0 * w[0] + (-4.0 * w[0]).exp()
    };
    only_the_right_sampler_passes(&loss, &[-0.3, 0.0, 0.6]);
}

#[test]
fn an_unequal_mixture_is_matched_and_a_broken_sampler_is_caught() {
    let loss = |w: &[f64], gradient: &mut [f64]| {
        let parts = [(0.3, -1.0, 0.1), (0.7, 1.2, 0.3)].map(|(weight, centre, width): (f64, f64, f64)| {
            let z = (w[0] - centre) / width;
            ((weight / width).ln() - 0.5 * z * z, z / width)
        });
        let total = log_sum_exp(&parts.map(|part| part.0));
        gradient[0] = parts.iter().map(|(log, slope)| (log - total).exp() * slope).sum();
        -total
    };
    only_the_right_sampler_passes(&loss, &[-1.1, -0.3, 1.4]);
}

#[test]
fn with_forces_from_subsets_the_virial_and_the_balance_are_exact() {
    let (network, data) = (Network::new(2, &[4]).unwrap(), testing::dataset("moons.csv"));
    let engine = EngineKind::Simd.build(&network, &data);
    let prior = Prior::isotropic(1.0, engine.dim());
    let smc = Smc::new(&*engine, Some((&network, &data)), &prior, 128);
    let ends: Vec<Particles> =
        replicates(&smc, 24).unwrap().iter().map(|one| one.posterior(ladder(512, 512.0).len())).collect();

    let draws: Vec<&[f32]> = ends[0].draws().collect();
    let pilots = std::array::from_fn(|pilot| draws[4 * pilot]);
    let subset = Points::new(&network, &data).subset(pilots, 160, &mut Key::new("test").stream()).unwrap();
    let misses: Vec<f64> = draws.iter().zip(&ends[0].losses).map(|(w, loss)| 512.0 * (subset.loss(w) - loss)).collect();
    assert!(variance(&misses) < 0.5, "{}", variance(&misses));

    // Integrating by parts gives E[w·∇U] = d, for U = nL + ‖w‖²/2.
    let virial = |weights: &[f32]| {
        let mut gradient = Block::zeros(network.dim());
        engine.loss_and_gradient(&Block::of(&[weights]), &mut gradient);
        weights.iter().zip(gradient.lane(0)).map(|(w, g)| f64::from(w * (512.0 * g + w))).sum::<f64>()
    };
    // Each of the four units has three parameters in and one out.
    let balance = |weights: &[f32]| {
        let squares = |part: &[f32]| part.iter().map(|&w| f64::from(w * w)).sum::<f64>();
        (squares(&weights[..12]) - squares(&weights[12..16])) / 4.0
    };
    for (statistic, exact) in [(&virial as &dyn Fn(&[f32]) -> f64, 17.0), (&balance, 2.0)] {
        let means: Vec<f64> = ends.iter().map(|kept| mean_of(kept.draws(), statistic)).collect();
        assert!(standard_error(&means) < 0.05 * exact, "{means:?}");
        assert_near(mean(&means), exact, 4.0 * standard_error(&means));
    }
}

/// The errors of log Z, and of the mean loss in its standard deviations, for L = ½·Σ hᵢ(wᵢ − 2)² with h from 1 to 10⁴.
fn errors_on_a_badly_conditioned_gaussian(effort: f64) -> [f64; 2] {
    let curvatures: Vec<f64> = (0..13).map(|i| 10f64.powf(f64::from(i) / 3.0)).collect();
    let (loss, prior) = (testing::quadratic(&curvatures), Prior::isotropic(1.0, 13));
    let engine = Custom { loss: &loss, origin: &[-2.0; 13] };
    let ours = replicates(&Smc { effort, ..Smc::new(&engine, None, &prior, 64) }, 4).unwrap();
    let sum = |term: fn(f64) -> f64| curvatures.iter().map(|&h| term(h)).sum::<f64>();
    // Under the posterior w − 2 has the variance 1/(1 + h) and the mean −2/(1 + h).
    let log_evidence = sum(|h| -0.5 * h.ln_1p() - 2.0 * h / (1.0 + h));
    let mean_loss = sum(|h| 0.5 * h / (1.0 + h) + 2.0 * h / (1.0 + h).powi(2));
    let deviation = sum(|h| 0.5 * (h / (1.0 + h)).powi(2) + 4.0 * h * h / (1.0 + h).powi(3)).sqrt();
    [
        mean_of(&ours, |one| one.log_evidence) - log_evidence,
        (mean_of(&ours, |one| mean(&one.losses)) - mean_loss) / deviation,
    ]
}

#[test]
fn a_badly_conditioned_gaussian_is_matched_but_not_at_a_low_effort() {
    let [evidence, loss] = errors_on_a_badly_conditioned_gaussian(1.0);
    assert!(evidence.abs() < 0.6 && loss.abs() < 0.25, "{evidence} {loss}");
    let [evidence, loss] = errors_on_a_badly_conditioned_gaussian(0.01);
    assert!(evidence < -3.0 && loss > 0.5, "{evidence} {loss}");
}

#[test]
fn effort_has_limits() {
    let valid = |effort| SmcSettings { effort, ..SmcSettings::default() }.validate().is_ok();
    assert_eq!([0.0, 0.001, 1000.0, 1001.0, f64::NAN].map(valid), [false, true, true, false, false]);
}

#[test]
fn carrying_on_from_any_stage_gives_the_same_bits() {
    /// Resumes from its one checkpoint, and collects them all.
    struct Kept(Option<Vec<u8>>, std::cell::RefCell<Vec<Vec<u8>>>);
    impl Checkpoint for Kept {
        fn resume(&self) -> Option<Underway> {
            self.0.as_ref().map(|bytes| postcard::from_bytes(bytes).unwrap())
        }
        fn offer(&self, underway: &Underway) {
            self.1.borrow_mut().push(postcard::to_allocvec(underway).unwrap());
        }
    }
    let problem = testing::some_moons(40, 0).hidden(&[3]).build().unwrap();
    let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
    let smc = Smc::new(&*engine, Some((&problem.network, &problem.data.train)), &problem.prior, 16);
    let start = smc.run(&[0], &(), &|_| ()).unwrap()[0].posterior(ladder(40, 40.0).len());
    let works: [&dyn Fn(&Kept) -> String; 2] = [&|kept| format!("{:?}", smc.run(&[0, 5], kept, &|_| ())), &|kept| {
        format!("{:?}", smc.cool(0, &start, [40.0, 80.0], kept))
    }];
    for work in works {
        let whole = Kept(None, Default::default());
        let (expected, stages) = (work(&whole), whole.1.take());
        for done in [1, stages.len() / 2, stages.len()] {
            let resumed = Kept(Some(stages[done - 1].clone()), Default::default());
            assert!(work(&resumed) == expected && resumed.1.take().len() == stages.len() - done);
        }
    }
}

/// An engine that runs each trajectory by itself in double precision, as another device might. It has no gradient to give.
struct OtherDevice<'a>(Custom<'a>);

impl Engine for OtherDevice<'_> {
    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn points(&self) -> usize {
        50
    }

    fn loss(&self, weights: &Block) -> Lanes<f64> {
        self.0.loss(weights)
    }

    fn gradient(&self, _: &Block, _: Batch, _: &mut Block) {
        panic!("the sampler asked for one step's gradient");
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        let run = |walker: &mut Walker| {
            let mut stream =
                walker.generator.0.iter().fold(Key::new("test"), |key, &word| key.with(word.into())).stream();
            walker.generator = Generator::new(Key::new("test").with(stream.bits()));
            // The prior is N(0, 1), in one dimension.
            let loss_and_force = |w: f64| {
                let mut slope = [0.0];
                (self.0.loss.evaluate(&[w], &mut slope), leapfrog.nbeta * slope[0] + w)
            };
            let energy = |w: f64, p: f64| leapfrog.nbeta * loss_and_force(w).0 + 0.5 * (w * w + p * p);
            let step = 2.0 * stream.uniform() * leapfrog.step;
            let (mut w, mut p) = (f64::from(walker.weights[0]), stream.normal());
            let before = energy(w, p);
            for _ in 0..leapfrog.steps {
                p -= 0.5 * step * loss_and_force(w).1;
                w += step * p;
                p -= 0.5 * step * loss_and_force(w).1;
            }
            let (loss, energy_rise) = (loss_and_force(w).0, energy(w, p) - before);
            Proposal { weights: vec![w as f32], loss, energy_rise, uniform: stream.uniform() }
        };
        walkers.iter_mut().map(run).collect()
    }
}

#[test]
fn another_device_needs_only_to_run_the_trajectories() {
    // With L = ½(w − 2)² and n = 50, Z = exp(−2n/(1 + n))/√(1 + n).
    let loss = testing::quadratic(&[1.0]);
    let shifted = |w: &[f64], gradient: &mut [f64]| loss(&[w[0] - 2.0], gradient);
    let (engine, prior) = (OtherDevice(Custom { loss: &shifted, origin: &[0.0] }), Prior::isotropic(1.0, 1));
    let found = replicates(&Smc::new(&engine, None, &prior, 100), 16).unwrap();
    let evidences: Vec<f64> = found.iter().map(|one| one.log_evidence).collect();
    assert!(standard_error(&evidences) < 0.05);
    assert_near(mean(&evidences), -100.0 / 51.0 - 0.5 * 51f64.ln(), 4.0 * standard_error(&evidences));
}
