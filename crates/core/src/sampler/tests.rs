use super::*;
use crate::engine::hmc::{METROPOLIS, Metropolis};
use crate::engine::{Batch, Block, Custom, EngineKind, Generator, Lanes, Leapfrog, Loss, Proposal, Walker};
use crate::error::Error;
use crate::kernel::subset::Points;
use crate::kernel::{Job, Trace};
use crate::model::Problem;
use crate::model::data::{Data, Dataset};
use crate::model::network::{Activation, NetworkSettings};
use crate::model::noise::Temperature;
use crate::parallel;
use crate::stats::{exps, log_normalize, log_sum_exp, mean, mean_of, standard_error, variance};
use crate::testing::{self, assert_near, replicates};

const TOO_LENIENT: Metropolis = |rise| -0.25 * rise;
const SIGN_LOST: Metropolis = |rise| -rise.abs();

fn round(particles: usize, effort: f64) -> Round {
    SmcSettings { particles, effort, ..SmcSettings::default() }.first_round()
}

fn problem(train: Dataset, hidden: &[usize], activation: Activation) -> Problem {
    let network = NetworkSettings { hidden: hidden.to_vec(), activation, ..NetworkSettings::default() };
    Problem::new(&network, &Default::default(), None, Data { train, ..Data::default() }).unwrap()
}

/// For a loss that is not a network's.
fn run(engine: &dyn Engine, round: Round, metropolis: Metropolis, count: u64) -> Vec<Replicate> {
    let (prior, temperature) = (&Prior::isotropic(1.0, engine.dim()), Temperature::Fixed(engine.points() as f64));
    let density = Density { engine, prior, temperature, problem: None };
    let mut cpu = Cpu::new(density);
    cpu.0.metropolis = metropolis;
    testing::run(&Sampler { device: Box::new(cpu), ..Sampler::new(density, None, round) }, 0..count, &[])
}

/// log Z at the posterior, by the pass from the prior and by the pass back.
fn log_zs(replicate: &Replicate) -> [f64; 2] {
    let (forward, backward) = (&replicate.forward, replicate.backward.as_ref().unwrap());
    [forward, backward].map(|curve| curve.at(forward.coldest()))
}

fn midpoints(replicates: &[Replicate]) -> Vec<f64> {
    replicates.iter().map(|replicate| mean(&log_zs(replicate))).collect()
}

/// The reference's log Z comes with its own standard error.
fn matches_reference(file: &str, hidden: &[usize], [log_evidence, its_error]: [f64; 2], loss: f64) {
    let found = replicates(&problem(testing::dataset(file), hidden, Activation::Relu), round(16, 2.0), 0..16);
    let ours = midpoints(&found);
    let tolerance = 3.5 * standard_error(&ours).hypot(its_error);
    assert!(tolerance < 0.35, "{ours:?} are too noisy to tell");
    assert_near(mean(&ours), log_evidence, tolerance);
    let losses: Vec<f64> = found.iter().map(|replicate| mean(&replicate.posterior.losses)).collect();
    assert_near(mean(&losses), loss, 4.0 * standard_error(&losses).hypot(0.002 * loss));
}

#[test]
fn twenty_points_match_importance_sampling_from_the_prior() {
    matches_reference("tiny.csv", &[4, 4], [-12.604, 0.01], 0.4706);
}

#[test]
#[ignore = "slow"]
fn the_small_network_matches_the_reference() {
    matches_reference("moons.csv", &[4, 4], [-85.87, 0.03], 0.0980);
}

#[test]
#[ignore = "slow"]
fn the_default_network_matches_the_reference() {
    matches_reference("moons.csv", &[8, 8], [-78.86, 0.03], 0.0956);
}

#[test]
fn every_rung_matches_importance_sampling_from_the_prior() {
    let problem = problem(testing::dataset("tiny.csv"), &[3], Activation::Relu);
    let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
    let draws = draw_from_prior(&*engine, &problem.prior, 400_000, Key::new("test")).losses;
    let found = replicates(&problem, round(16, 1.0), 0..48);
    for (rung, nbeta) in ladder::rungs(20, problem.temperature()).iter().enumerate() {
        let weights = exps(&log_normalize(draws.iter().map(|loss| -nbeta * loss).collect()));
        let exact: f64 = draws.iter().zip(weights).map(|(loss, weight)| loss * weight).sum();
        let ours: Vec<f64> =
            found.iter().map(|one| mean(&one.rungs.get(rung).unwrap_or(&one.posterior).losses)).collect();
        assert_near(mean(&ours), exact, 4.0 * standard_error(&ours));
    }
}

#[test]
fn three_classes_with_tanh_match_brute_force() {
    let problem = problem(testing::with_classes(3).sample("test", 9), &[2], Activation::Tanh);
    let data = &problem.data.train;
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
    let ours: Vec<f64> = replicates(&problem, round(16, 1.0), 0..200).iter().map(|one| log_zs(one)[0].exp()).collect();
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
    let replicates = run(&engine, round(64, 2.0), metropolis, 96);
    let agrees = |values: Vec<f64>, exact: f64| {
        let error = standard_error(&values);
        (mean(&values) - exact).abs() < 4.0 * error && error < 0.02
    };
    let share =
        |replicate: &Replicate, cut: f64| mean_of(&replicate.posterior.particles, |&w| f64::from(f64::from(w) > cut));
    agrees(replicates.iter().map(|replicate| log_zs(replicate)[0]).collect(), above(-8.0).ln())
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
#[ignore = "slow"]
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
    let problem = problem(testing::dataset("moons.csv"), &[4], Activation::Relu);
    let Problem { network, data, .. } = &problem;
    let engine = EngineKind::Simd.build(network, &data.train);
    let ends: Vec<Particles> =
        replicates(&problem, round(16, 1.0), 0..24).into_iter().map(|one| one.posterior).collect();

    let (draws, points) = (Vec::from_iter(ends[0].draws()), Points::new(network, &data.train));
    let stream = &mut Key::new("test").stream();
    let arrangement = points.arrangement(std::array::from_fn(|pilot| draws[8 * pilot]), stream);
    let subset = points.subset(&arrangement, 160, stream).unwrap();
    let misses: Vec<f64> = draws.iter().zip(&ends[0].losses).map(|(w, loss)| 512.0 * (subset.loss(w) - loss)).collect();
    assert!(variance(&misses) < 0.5, "{}", variance(&misses));

    // Integrating by parts gives E[w·∇U] = d, for U = nL + ‖w‖²/2.
    let virial = |weights: &[f32]| {
        let mut gradient = Block::zeros(network.dim());
        engine.loss_and_gradient(&Block::from_vectors(&[weights]), &mut gradient);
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

/// The errors of log Z by each pass, and of the mean loss in its standard deviations, for L = ½·Σ hᵢ(wᵢ − 2)² with h from 1 to 10⁴.
fn errors_on_a_badly_conditioned_gaussian(effort: f64) -> [f64; 3] {
    let curvatures: Vec<f64> = (0..13).map(|i| 10f64.powf(f64::from(i) / 3.0)).collect();
    let loss = testing::quadratic(&curvatures);
    let engine = Custom { loss: &loss, origin: &[-2.0; 13] };
    let ours = run(&engine, round(16, effort), METROPOLIS, 8);
    let sum = |term: fn(f64) -> f64| curvatures.iter().map(|&h| term(h)).sum::<f64>();
    // Under the posterior w − 2 has the variance 1/(1 + h) and the mean −2/(1 + h).
    let log_evidence = sum(|h| -0.5 * h.ln_1p() - 2.0 * h / (1.0 + h));
    let mean_loss = sum(|h| 0.5 * h / (1.0 + h) + 2.0 * h / (1.0 + h).powi(2));
    let deviation = sum(|h| 0.5 * (h / (1.0 + h)).powi(2) + 4.0 * h * h / (1.0 + h).powi(3)).sqrt();
    [
        mean_of(&ours, |one| log_zs(one)[0]) - log_evidence,
        mean_of(&ours, |one| log_zs(one)[1]) - log_evidence,
        (mean_of(&ours, |one| mean(&one.posterior.losses)) - mean_loss) / deviation,
    ]
}

#[test]
fn a_badly_conditioned_gaussian_is_matched_and_at_a_low_effort_the_passes_err_each_way() {
    let [forward, backward, loss] = errors_on_a_badly_conditioned_gaussian(1.0);
    assert!(forward.abs() < 1.0 && backward.abs() < 1.0 && loss.abs() < 0.25, "{forward} {backward} {loss}");
    let [forward, backward, _] = errors_on_a_badly_conditioned_gaussian(0.01);
    assert!(forward < -1.0 && backward > 1.0, "{forward} {backward}");
}

#[test]
fn effort_has_limits() {
    let valid = |effort| SmcSettings { effort, ..SmcSettings::default() }.validate().is_ok();
    assert_eq!([0.0, 0.001, 1000.0, 1001.0, f64::NAN].map(valid), [false, true, true, false, false]);
}

/// Resumes from its one checkpoint, and collects them all.
#[derive(Default)]
struct Kept(Option<Vec<u8>>, std::cell::RefCell<Vec<Vec<u8>>>);

impl Checkpoint for Kept {
    fn resume(&self) -> Option<Vec<u8>> {
        self.0.clone()
    }
    fn offer(&self, underway: &dyn Fn() -> Vec<u8>, _: bool) {
        self.1.borrow_mut().push(underway());
    }
}

#[test]
fn carrying_on_from_any_segment_or_from_the_end_of_a_budget_gives_the_same_bits() {
    let train = testing::some_moons(40, 0).build().unwrap().data.train;
    let targets = ndarray::Array2::from_shape_fn((40, 1), |(row, _)| f32::from(train.labels[row]));
    let train = Dataset { labels: Vec::new(), classes: 0, targets, target_names: vec![String::new()], ..train };
    let problem = problem(train, &[2], Activation::Relu);
    let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
    let sampler = |round: Round| Sampler::new(Density::for_problem(&problem, &*engine), None, round);
    let smc = sampler(Round { draws: DrawCount::Each(2), ..round(16, 0.3) });
    let first_chains = SmcSettings::default().first_chains().unwrap();
    let chains = testing::run(&sampler(first_chains.clone()), 0..1, &[]);
    let earlier = vec![ChainProgress { moves: chains::shortest(64), rhat: 2.0, has_stray_chain: false }];
    let longer = sampler(Round { kind: Kind::Chains { moves: 200, earlier }, ..first_chains });
    let run = |sampler: &Sampler, limit: f64, kept: &Kept| {
        sampler.replicates(&[(0, kept)], &chains, &Budget::new(limit, 1), &|_| ()).unwrap().remove(0)
    };
    let whole = run(&smc, 1.0, &Kept::default()).unwrap();
    let works: [&dyn Fn(&Kept) -> String; 3] =
        [&|kept| format!("{:?}", run(&smc, 1.0, kept)), &|kept| format!("{:?}", run(&longer, 1.0, kept)), &|kept| {
            format!("{:?}", smc.anneal_to(&[(0, kept)], &|_| &whole.posterior, [400.0, 800.0], true, &|_| ()))
        }];
    for work in works {
        let all = Kept::default();
        let (expected, segments) = (work(&all), all.1.take());
        for done in (1..=8).map(|eighth| eighth * segments.len() / 8) {
            let resumed = Kept(Some(segments[done - 1].clone()), Default::default());
            assert!(work(&resumed) == expected && resumed.1.take().len() == segments.len() - done);
        }
    }
    let stopped = Kept::default();
    assert!(run(&smc, 0.6 * whole.work, &stopped).is_none());
    let resumed = run(&smc, 1.0, &Kept(stopped.1.take().pop(), Default::default()));
    assert_eq!(format!("{:?}", resumed.unwrap()), format!("{whole:?}"));
}

#[test]
fn a_device_that_fails_gives_its_error() {
    struct Lost;
    impl Device for Lost {
        fn run(&self, _: Vec<Job>) -> Result<Vec<Trace>> {
            Err(Error::Failed("the device was lost".to_owned()))
        }

        fn max_segment_work(&self) -> f64 {
            1.0
        }
    }
    let problem = problem(testing::dataset("tiny.csv"), &[2], Activation::Relu);
    let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
    let sampler = Sampler::new(Density::for_problem(&problem, &*engine), None, round(16, 1.0));
    let sampler = Sampler { device: Box::new(Lost), ..sampler };
    let error = sampler.replicates(&[(0, &())], &[], &Budget::unlimited(), &|_| ()).unwrap_err();
    assert_eq!(error.to_string(), "the device was lost");
}

/// An engine that runs each trajectory by itself in double precision, apart from the lanes of the others.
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

    fn gradient(&self, weights: &Block, batch: Batch, gradient: &mut Block) {
        self.0.gradient(weights, batch, gradient);
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        let run = |walker: &mut Walker| {
            let mut stream =
                walker.generator.0.iter().fold(Key::new("test"), |key, &word| key.with(word.into())).stream();
            walker.generator = Generator::new(Key::new("test").with(stream.bits()));
            let (nbeta, [least, most]) = (walker.nbeta, walker.step_range);
            // The prior is N(0, 1), in one dimension.
            let loss_and_force = |w: f64| {
                let mut slope = [0.0];
                (self.0.loss.evaluate(&[w], &mut slope), nbeta * slope[0] + w)
            };
            let energy = |w: f64, p: f64| nbeta * loss_and_force(w).0 + 0.5 * (w * w + p * p);
            let step = (least + (most - least) * stream.uniform()) * f64::from(leapfrog.scales[0]);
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
    let evidences =
        midpoints(&run(&OtherDevice(Custom { loss: &shifted, origin: &[0.0] }), round(16, 2.0), METROPOLIS, 32));
    assert!(standard_error(&evidences) < 0.05);
    assert_near(mean(&evidences), -100.0 / 51.0 - 0.5 * 51f64.ln(), 4.0 * standard_error(&evidences));
}
