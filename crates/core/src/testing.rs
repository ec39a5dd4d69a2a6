//! What the unit tests share: values from other tools, and losses with known answers.

use proptest::test_runner::{Config, RngSeed};

use crate::checks::Checks;
use crate::engine::{Batch, Block, Engine, Lanes, Leapfrog, Proposal, Walker, trajectories_by_block};
use crate::error::Result;
use crate::model::data::Dataset;
use crate::model::network::Network;
use crate::model::{Problem, ProblemBuilder};
use crate::posterior::{Driver, Goal, Make, Model, NoStore, Outcome, Posterior, Shortfall, Store};
use crate::random::{Key, Stream};
use crate::sampler::{Budget, Density, FinishedRound, Particles, Replicate, Round, Sampler, Slot, SmcSettings};
use crate::two_sample::{Bound, FOLDS, Fold, TwoSample};

pub const NETWORKS: &[u8] = include_bytes!("../../../tests/reference/networks.safetensors");
pub const GRADIENTS: &[u8] = include_bytes!("../../../tests/reference/gradients.safetensors");
/// Each reference network's loss, exact LLC and that LLC's standard error.
pub const NETWORK_VALUES: &str = include_str!("../../../tests/reference/networks.csv");

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

pub fn dataset(file: &str) -> Dataset {
    let table =
        std::fs::read_to_string(format!("{}/../../tests/reference/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let [x, y, labels] = [0, 1, 2].map(|index| column(&table, index));
    Dataset {
        names: vec!["x1".to_owned(), "x2".to_owned()],
        features: ndarray::Array2::from_shape_fn((x.len(), 2), |(row, feature)| [&x, &y][feature][row] as f32),
        labels: labels.iter().map(|&label| label as u8).collect(),
        classes: 2,
        ..Dataset::default()
    }
}

/// The 2-8-8-1 network and scikit-learn's moons.
pub fn moons() -> (Network, Dataset) {
    (Network::new(2, &[8, 8]).unwrap(), dataset("moons.csv"))
}

pub fn column(csv: &str, index: usize) -> Vec<f64> {
    csv.lines().skip(1).map(|line| line.split(',').nth(index).unwrap().trim().parse().unwrap()).collect()
}

/// The sixteen parameter vectors in a reference file.
pub fn stacked(file: &[u8]) -> Vec<Vec<f32>> {
    let tensors = candle_core::safetensors::load_buffer(file, &candle_core::Device::Cpu).unwrap();
    let parts = ["0.weight", "0.bias", "2.weight", "2.bias", "4.weight", "4.bias"];
    let parts = parts.map(|name| tensors[name].flatten_from(1).unwrap());
    candle_core::Tensor::cat(&parts, 1).unwrap().to_vec2().unwrap()
}

/// L = ½·Σ hᵢwᵢ².
pub fn quadratic(curvatures: &[f64]) -> impl Fn(&[f64], &mut [f64]) -> f64 + Sync {
    move |w, gradient| {
        gradient.iter_mut().zip(w).zip(curvatures).for_each(|((slope, w), h)| *slope = h * w);
        0.5 * gradient.iter().zip(w).map(|(slope, w)| slope * w).sum::<f64>()
    }
}

/// A hundred walks in twelve dimensions with unit noise, a drift and a pull to the origin, seen at `steps`.
pub fn walks(steps: &[u64], drift: f64, pull: f64) -> Vec<Vec<Vec<f32>>> {
    let walk = |index| {
        let mut stream = Key::new("walk").with(index).stream();
        let mut position = [0.0; 12];
        let mut seen = Vec::new();
        for step in 1..=steps[steps.len() - 1] {
            position.iter_mut().for_each(|x| *x += drift - pull * *x + stream.normal());
            if steps.contains(&step) {
                seen.push(position.map(|x| x as f32).to_vec());
            }
        }
        seen
    };
    (0..100).map(walk).collect()
}

/// L = mean ½‖w − xᵢ‖² less its minimum, over the points xᵢ = ±√d·eⱼ. The gradient noise is exactly Σ = I.
pub struct Isotropic(pub usize);

impl Engine for Isotropic {
    fn dim(&self) -> usize {
        self.0
    }

    fn points(&self) -> usize {
        16 * self.0
    }

    fn loss(&self, weights: &Block) -> Lanes<f64> {
        weights.squared_distance(&Block::zeros(self.0)).map(|square| square / 2.0)
    }

    fn gradient(&self, weights: &Block, batch: Batch, gradient: &mut Block) {
        gradient.copy_from_slice(weights);
        let Batch::Points(points) = batch else { return };
        for (lane, &point) in points.iter().flat_map(|row| row.iter().enumerate()) {
            let sign = if point % 2 == 0 { 1.0 } else { -1.0 };
            gradient.rows_mut()[point as usize / 2 % self.0][lane] -=
                sign * (self.0 as f32).sqrt() / points.len() as f32;
        }
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        trajectories_by_block(self, leapfrog, walkers)
    }
}

/// Optimiser steps and gradient noise, from PyTorch.
pub const PYTORCH: &str = include_str!("../../../tests/reference/pytorch.json");

/// An engine that reports the given number of points, all identical.
pub struct Repeated<E>(pub E, pub usize);

impl<E: Engine> Engine for Repeated<E> {
    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn points(&self) -> usize {
        self.1
    }

    fn loss(&self, weights: &Block) -> Lanes<f64> {
        self.0.loss(weights)
    }

    fn gradient(&self, weights: &Block, batch: Batch, gradient: &mut Block) {
        self.0.gradient(weights, batch, gradient);
    }

    fn trajectories(&self, leapfrog: &Leapfrog, walkers: &mut [Walker]) -> Vec<Proposal> {
        trajectories_by_block(self, leapfrog, walkers)
    }
}

/// The twenty tiny points, with the labels 0, 1, 2, … in turn.
pub fn with_classes(classes: usize) -> Dataset {
    Dataset { labels: (0..20).map(|point| (point % classes) as u8).collect(), classes, ..dataset("tiny.csv") }
}

/// A problem on the given number of `rows` of the moons, chosen by `seed`.
pub fn some_moons(rows: usize, seed: u64) -> ProblemBuilder {
    let all = dataset("moons.csv");
    let some = all.select(&Key::new("test").with(seed).stream().subset(all.len(), rows));
    let labels: Vec<usize> = some.labels.iter().map(|&label| label.into()).collect();
    Problem::classification(some.features.mapv(f64::from).view(), &labels)
}

/// These replicates of one round, with no limit on their work.
pub fn replicates(problem: &Problem, round: Round, indices: std::ops::Range<u64>) -> Vec<Replicate> {
    let engine = crate::engine::EngineKind::Simd.build(&problem.network, &problem.data.train);
    run(&Sampler::new(Density::for_problem(problem, &*engine), None, round), indices, &[])
}

/// As [`replicates`], for any sampler and after any `earlier` ones.
pub fn run(sampler: &Sampler, indices: std::ops::Range<u64>, earlier: &[Replicate]) -> Vec<Replicate> {
    let slots: Vec<Slot> = indices.map(|index| (index, &() as _)).collect();
    sampler.replicates(&slots, earlier, &Budget::unlimited(), &|_| ()).unwrap().into_iter().flatten().collect()
}

/// What the driver makes of a posterior that begins with the round `first`, whatever the problem's size.
pub fn posterior_from<M: Model>(model: M, settings: SmcSettings, first: Round) -> Posterior<M> {
    drive(model, settings, &NoStore(settings.replicates), first)
}

/// What the driver makes of some `stored` rounds, with this `budget` in all.
pub fn posterior_after<M: Model>(model: M, stored: Vec<FinishedRound>, budget: f64) -> Posterior<M> {
    struct Stored(Vec<FinishedRound>, NoStore);
    impl Store for Stored {
        fn latest(&self, wanted: &dyn Fn(&Round) -> bool) -> Result<Option<FinishedRound>> {
            Ok(self.0.iter().rfind(|finished| wanted(&finished.round)).cloned())
        }
        fn replicates(
            &self,
            round: &Round,
            why: Option<Shortfall>,
            make: Make<Replicate>,
        ) -> Result<Option<Vec<Replicate>>> {
            self.1.replicates(round, why, make)
        }
        fn rung(
            &self,
            round: &Round,
            nbeta: f64,
            make: Option<Make<(Particles, f64)>>,
        ) -> Result<Option<Vec<(Particles, f64)>>> {
            self.1.rung(round, nbeta, make)
        }
        fn checks(&self, _: &str, _: &str, make: &dyn Fn() -> Checks) -> Option<Checks> {
            Some(make())
        }
        fn overrun(&self, _: &Round, forecast: Option<f64>) -> Option<f64> {
            forecast
        }
    }
    let settings = SmcSettings { replicates: stored[0].replicates.len(), budget, ..SmcSettings::default() };
    drive(model, settings, &Stored(stored, NoStore(settings.replicates)), settings.first_round())
}

fn drive<M: Model>(model: M, settings: SmcSettings, store: &dyn Store, first: Round) -> Posterior<M> {
    match (Driver { settings, goal: Goal::default(), store }).run(model, first).unwrap() {
        Outcome::Sampled(posterior) => *posterior,
        _ => panic!("there is no posterior"),
    }
}

/// The twenty tiny points with `count` targets. Point i has the target sin(i + target).
pub fn with_targets(count: usize) -> Dataset {
    let targets = ndarray::Array2::from_shape_fn((20, count), |(point, target)| ((point + target) as f32).sin());
    Dataset { labels: Vec::new(), classes: 0, targets, target_names: vec![String::new(); count], ..dataset("tiny.csv") }
}

/// Normal points in thirty dimensions, with the first coordinate shifted.
pub fn normal_cloud(count: usize, shift: f32, stream: &mut Stream) -> Vec<Vec<f32>> {
    (0..count)
        .map(|_| {
            (0..30)
                .map(|i| stream.normal() as f32 * (1.0 + 1.0 / (1.0 + i as f32)) + if i == 0 { shift } else { 0.0 })
                .collect()
        })
        .collect()
}

/// Four folds, with each point there `copies` times.
pub fn folds_of(points: &[Vec<f32>], copies: usize) -> Vec<Fold> {
    let fold = |part| {
        Fold::new(points.iter().skip(part).step_by(FOLDS).flat_map(|point| vec![&point[..]; copies]).collect(), 1.0)
    };
    (0..FOLDS).map(fold).collect()
}

/// Tests the given number of shifted points against a thousand unshifted ones.
pub fn test_of_shifted_normals(solutions: usize, shift: f32) -> TwoSample {
    let stream = &mut Key::new("test").stream();
    let sample = normal_cloud(solutions, shift, stream);
    let reference = normal_cloud(1000, 0.0, stream);
    TwoSample { bounds: [Bound::cross_fitted([&folds_of(&sample, 1), &folds_of(&reference, 1)], 0); 2] }
}
