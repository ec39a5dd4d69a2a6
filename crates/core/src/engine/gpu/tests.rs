//! These need a device. Mesa's software Vulkan will do.

use std::sync::{Arc, LazyLock};

use ndarray::Array2;

use super::check::{losses_and_gradients, require_agreement};
use super::device::Device;
use super::kernel::{DRAWS_MOMENTUM, Kernel, RESCALES};
use super::layout::Layout;
use super::particles::Particles;
use super::*;
use crate::engine::{
    Centre, DeviceParticles, EngineKind, Leapfrog, Start, Thermostat, Trajectories, gradients, logits, losses,
};
use crate::model::Problem;
use crate::model::likelihood::Likelihood;
use crate::model::network::{Activation, NetworkSettings};
use crate::model::noise::Temperature;
use crate::random::Key;
use crate::stats::{mean, standard_error};
use crate::testing::{self, assert_near};

static DEVICE: LazyLock<Arc<Device>> = LazyLock::new(|| Arc::new(Device::open().unwrap()));

fn slices(networks: &[Vec<f32>]) -> Vec<&[f32]> {
    networks.iter().map(Vec::as_slice).collect()
}

/// Random data for a likelihood.
fn data(rows: usize, inputs: usize, likelihood: Likelihood) -> Dataset {
    let stream = &mut Key::new("test").stream();
    let targets = if likelihood.is_regression() { likelihood.outputs() } else { 0 };
    let classes = likelihood.outputs().max(2);
    Dataset {
        names: vec![String::new(); inputs],
        features: Array2::from_shape_simple_fn((rows, inputs), || stream.normal() as f32),
        labels: (0..rows).map(|row| (row * 7 % 23 % classes) as u8).collect(),
        classes,
        targets: Array2::from_shape_simple_fn((rows, targets), || stream.normal() as f32),
        target_names: vec![String::new(); targets],
    }
}

#[track_caller]
fn assert_matches_candle(rows: usize, inputs: usize, settings: NetworkSettings, likelihood: Likelihood) {
    let data = data(rows, inputs, likelihood);
    let network = Network::from_settings(&NetworkSettings { init_scale: 2.0, ..settings }, inputs, likelihood).unwrap();
    let networks = Vec::from_iter((0..3).map(|seed| network.start(seed)));
    let networks = slices(&networks);
    let ours = losses_and_gradients(&Kernel::new(DEVICE.clone(), &network, &data).unwrap(), &networks).unwrap();
    let candle = EngineKind::Candle.build(&network, &data);
    let theirs = losses(&*candle, &networks).into_iter().zip(gradients(&*candle, &networks));
    for ((loss, gradient), (true_loss, true_gradient)) in ours.into_iter().zip(theirs) {
        assert_near(loss, true_loss, 1e-5 * (1.0 + true_loss));
        for (ours, theirs) in gradient.into_iter().zip(true_gradient) {
            assert_near(ours.into(), theirs.into(), 2e-5 * (1.0 + f64::from(theirs.abs())));
        }
    }
}

#[test]
fn losses_and_gradients_match_candles_for_each_activation_and_likelihood() {
    let likelihoods = [Likelihood::Bernoulli, Likelihood::Categorical(5), Likelihood::Gaussian { outputs: 3 }];
    let activations = [Activation::Relu, Activation::Tanh, Activation::Gelu, Activation::Linear];
    let pairs = activations.into_iter().flat_map(|activation| likelihoods.map(|likelihood| (activation, likelihood)));
    let shapes: [&[usize]; 5] = [&[5], &[3, 6], &[4, 1, 7], &[], &[8]];
    for (case, (activation, likelihood)) in pairs.enumerate() {
        let hidden = shapes[case % shapes.len()].to_vec();
        let settings = NetworkSettings { hidden, activation, bias: case % 7 != 2, ..NetworkSettings::default() };
        assert_matches_candle(2 + 13 * case, 1 + case % 5, settings, likelihood);
    }
}

#[test]
#[ignore = "slow"]
fn so_do_those_of_wide_networks_which_need_a_smaller_workgroup() {
    for (inputs, hidden) in [(8, vec![50]), (30, vec![16, 16]), (2, vec![40, 40])] {
        let settings = NetworkSettings { hidden, ..NetworkSettings::default() };
        assert_matches_candle(75, inputs, settings, Likelihood::Gaussian { outputs: 1 });
    }
}

#[test]
fn a_network_that_does_not_fit_is_refused_with_the_reason() {
    let layout = |hidden: &[usize], kibibytes: usize| Layout::new(&Network::new(8, hidden).unwrap(), 1024 * kibibytes);
    assert_eq!([48, 32, 16].map(|memory| layout(&[50], memory).unwrap().threads), [64, 32, 16]);
    let refusal = layout(&[128, 128], 48).err().unwrap().to_string();
    assert!(refusal.contains("KiB of workgroup memory, and this GPU has 48 KiB"), "{refusal}");
}

/// A regression with a learned noise, and some draws of its prior.
struct Fixture {
    problem: Problem,
    kernel: Kernel,
    networks: Vec<Vec<f32>>,
    losses: Vec<f64>,
    scales: Vec<f32>,
}

impl Fixture {
    fn new(device: Arc<Device>, particles: u64) -> Self {
        let x = Array2::from_shape_fn((70, 1), |(row, _)| row as f64 / 30.0 - 1.1);
        let builder = Problem::regression(x.view(), x.mapv(|x| (3.0 * x).sin()).view()).hidden(&[2, 5]);
        let problem = builder.prior_sigmas(&[0.5, 2.0, 1.0], &[3.0, 1.0, 1.0]).build().unwrap();
        let networks = Vec::from_iter((0..particles).map(|draw| problem.prior.draw(Key::new("test").with(draw))));
        Self {
            kernel: Kernel::new(device, &problem.network, &problem.data.train).unwrap(),
            losses: losses(&*EngineKind::Simd.build(&problem.network, &problem.data.train), &networks),
            scales: problem.prior.widths.clone(),
            networks,
            problem,
        }
    }

    fn upload(&self) -> Particles<'_> {
        Particles::new(&self.kernel, &slices(&self.networks), &self.problem.prior, Centre::Origin).unwrap()
    }

    fn trajectories(&self, losses: &[f64], steps: usize, step: f64, seed: u64) -> Trajectories<'_> {
        let key = Key::new("trajectory").with(seed);
        let start = |(index, &loss)| Start { loss, nbeta: 1.0, step_range: [step; 2], key: key.with(index) };
        let prior = &self.problem.prior;
        let leapfrog = Leapfrog { prior, subset: None, scales: &self.scales, steps, thermostat: None, corner: 0.0 };
        Trajectories { first_particle: 0, starts: (0..).zip(losses).map(start).collect(), leapfrog }
    }

    /// With a thermostat that draws the noise.
    fn long_trajectories(&self, steps: usize, step: f64) -> [Trajectories<'_>; 1] {
        let Temperature::Learned(prior) = self.problem.temperature() else { panic!("the noise is learned") };
        let mut all = self.trajectories(&self.losses, steps, step, 0);
        all.leapfrog.thermostat = Some(Thermostat { period: 4, noise: Some(prior) });
        [all]
    }
}

#[test]
fn a_reversed_trajectory_returns_to_its_start_and_its_energy() {
    let fixture = Fixture::new(DEVICE.clone(), 5);
    let subset = Vec::from_iter((0..23).map(|index| (3 * index, 0.5 + index as f32 / 23.0)));
    let mut particles = fixture.upload();
    let mut losses = fixture.losses.clone();
    let [(out, far), (back, home)] = [(0.01, RESCALES), (-0.01, RESCALES | DRAWS_MOMENTUM)].map(|(step, left_out)| {
        let mut all = [fixture.trajectories(&losses, 30, step, 0)];
        all[0].leapfrog.subset = Some(&subset);
        all[0].leapfrog.corner = 0.05;
        let mut batch = particles.batch(&all);
        batch.walkers.iter_mut().for_each(|walker| walker.flags &= !left_out);
        let ends = particles.run(&all, &batch).unwrap().concat();
        losses = ends.iter().map(|end| end.loss).collect();
        let jumps = Vec::from_iter((0..5).map(|particle| particles.accept(particle)));
        (ends, (particles.download(0..5).unwrap(), jumps))
    });
    for (particle, start) in fixture.networks.iter().enumerate() {
        let in_widths = |weights: &[f32]| fixture.problem.prior.rescaled_by_widths(weights);
        let distance = |end: &[f32]| crate::engine::squared_distance(&in_widths(start), &in_widths(end));
        assert!(distance(&far.0[particle]) > 0.1 && distance(&home.0[particle]) < 1e-8);
        assert_near(far.1[particle] / distance(&far.0[particle]), 1.0, 1e-4);
        assert_near(out[particle].energy_rise, -back[particle].energy_rise, 1e-3);

        let subset_loss = |weights: &[f32]| {
            let Problem { network, data, .. } = &fixture.problem;
            let outputs = logits(network, weights, &data.train.columns());
            let by_row = network.likelihood.losses(outputs, &network.likelihood.targets(&data.train));
            crate::stats::mean_of(&subset, |&(row, factor)| f64::from(factor * by_row[row as usize]))
        };
        assert_near(out[particle].subset_loss_rise, subset_loss(&far.0[particle]) - subset_loss(start), 1e-3);
    }
}

#[test]
fn short_steps_conserve_the_energy_less_the_thermostats_heat_and_diverging_ones_are_rejected() {
    let fixture = Fixture::new(DEVICE.clone(), 8);
    let rises = |step: f64| {
        let ends = fixture.upload().propose(&fixture.long_trajectories(41, step)).unwrap().concat();
        Vec::from_iter(ends.iter().map(|end| end.energy_rise))
    };
    assert!(rises(1e-4).iter().all(|rise| rise.abs() < 0.01), "{:?}", rises(1e-4));
    assert!(rises(100.0).iter().all(|&rise| crate::engine::hmc::acceptance(|rise| -rise, rise) == 0.0));
}

#[test]
fn how_a_trajectory_is_cut_into_dispatches_changes_no_bit() {
    let mut fixture = Fixture::new(DEVICE.clone(), 20);
    let run = |fixture: &Fixture| {
        let mut particles = fixture.upload();
        let ends = particles.propose(&fixture.long_trajectories(21, 0.01)).unwrap().concat();
        (0..20).for_each(|particle| _ = particles.accept(particle));
        (Vec::from_iter(ends.iter().map(|end| [end.loss, end.energy_rise])), particles.download(0..20).unwrap())
    };
    let whole = run(&fixture);
    fixture.kernel.max_steps = 3;
    *fixture.kernel.allowance.get_mut().unwrap() = 1.0;
    assert_eq!(run(&fixture), whole);
}

#[test]
fn particles_follow_their_acceptances_and_their_parents() {
    let fixture = Fixture::new(DEVICE.clone(), 6);
    let engine = EngineKind::Simd.build(&fixture.problem.network, &fixture.problem.data.train);
    let mut particles = fixture.upload();
    let mut expected = fixture.losses.clone();
    for turn in 0..3 {
        particles.resample(2, &[3, 0, 0, 1]);
        expected = [0, 1, 5, 2, 2, 3].map(|parent| expected[parent]).to_vec();
        // The first two particles sit out.
        let all = [Trajectories { first_particle: 2, ..fixture.trajectories(&expected[2..], 5, 0.02, turn) }];
        let ends = particles.propose(&all).unwrap().concat();
        for particle in [2 + turn as usize, 5] {
            particles.accept(particle);
            expected[particle] = ends[particle - 2].loss;
        }
        let networks = [0..2, 2..6].map(|range| particles.download(range).unwrap()).concat();
        for (found, expected) in losses(&*engine, &networks).into_iter().zip(&expected) {
            assert_near(found / expected, 1.0, 1e-4);
        }
    }
}

#[test]
fn momenta_are_normal_and_rescaling_keeps_the_prior_and_mends_a_wrong_scale() {
    let mut fixture = Fixture::new(DEVICE.clone(), 1000);
    let [first, second] = [0, 1].map(|layer| fixture.problem.network.layers()[layer]);
    for weights in &mut fixture.networks {
        first.parameters().for_each(|i| weights[i] *= 1.5);
        second.weights().for_each(|i| weights[i] /= 1.5);
    }
    let mut particles = fixture.upload();
    for turn in 0..20 {
        let ends = particles.propose(&[fixture.trajectories(&fixture.losses, 0, 0.0, turn)]).unwrap().concat();
        ends.iter().zip(&fixture.losses).for_each(|(end, loss)| assert_near(end.loss / loss, 1.0, 1e-3));
    }
    let [draws, momenta] = [particles.download(0..1000).unwrap(), particles.momenta().unwrap()];
    let assert_mean =
        |values: Vec<f64>, expected: f64| assert_near(mean(&values), expected, 4.0 * standard_error(&values));
    for (i, sigma) in fixture.problem.prior.sigmas().enumerate() {
        assert_mean(draws.iter().map(|draw| (f64::from(draw[i]) / sigma).powi(2)).collect(), 1.0);
    }
    let normals = Vec::from_iter(momenta.concat().into_iter().map(f64::from));
    for (power, moment) in [(1, 0.0), (2, 1.0), (4, 3.0)] {
        assert_mean(normals.iter().map(|normal| normal.powi(power)).collect(), moment);
    }
    for lag in [1, 2, 4, fixture.kernel.dim()] {
        assert_mean(normals.iter().zip(&normals[lag..]).map(|(a, b)| a * b).collect(), 0.0);
    }
}

#[test]
fn a_device_that_computes_something_else_is_refused() {
    let (network, data) = (Network::new(2, &[3]).unwrap(), testing::dataset("tiny.csv"));
    let networks = Vec::from_iter((0..5).map(|seed| network.start(seed)));
    let kernel = Kernel::new(DEVICE.clone(), &network, &data).unwrap();
    let against =
        |data: &Dataset| require_agreement(&kernel, &*EngineKind::Candle.build(&network, data), &slices(&networks));
    against(&data).unwrap();
    let refusal = against(&data.select(&Vec::from_iter(1..data.len()))).unwrap_err().to_string();
    assert!(refusal.contains("differs from the CPU in 5 losses and 5 gradients"), "{refusal}");
}

#[test]
fn a_cut_off_dispatch_too_large_a_buffer_and_a_lost_device_are_errors() {
    let device = Arc::new(Device::open().unwrap());
    let mut fixture = Fixture::new(device.clone(), 1);
    if device.kind == GpuKind::Software {
        fixture.kernel.max_steps = usize::MAX;
        *fixture.kernel.allowance.get_mut().unwrap() = 1e15;
        let outcome = fixture.upload().propose(&[fixture.trajectories(&fixture.losses, 40_000, 1e-6, 0)]);
        assert!(outcome.unwrap_err().to_string().contains("cut a computation short"));
    }
    assert!(device.zeros::<f32>(1 << 50).unwrap_err().to_string().contains("lower smc.particles"));
    let mut particles = fixture.upload();
    device.device.destroy();
    let outcome = particles.propose(&[fixture.trajectories(&fixture.losses, 3, 0.01, 0)]);
    assert!(outcome.as_ref().unwrap_err().to_string().contains("was lost"), "{outcome:?}");
}
