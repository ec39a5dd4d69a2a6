//! Trains seeds, recording how far each has moved.

mod optimizer;
mod settings;

use moonbayes_core::engine::{Batch, Block, Engine, LANES, LaneRng, Lanes, lanes_of, vectorized};
use moonbayes_core::model::network::Network;
use moonbayes_core::parallel::{self, Tick};
use moonbayes_core::random::Key;

use optimizer::update;
use settings::EARLY_STEPS;
pub use settings::{Decay, Optimizer, Sampling, Schedule, Sgd, SgdSettings};

/// SGD on a block, an epoch at a time.
pub struct Descent<'a> {
    engine: &'a dyn Engine,
    settings: &'a SgdSettings,
    pub weights: Block,
    /// The learning rate. It is `sgd.lr` until a schedule changes it.
    pub lr: f64,
    /// The strength and centre of a quadratic penalty that is added to the loss.
    pub tether: Option<(f32, &'a Block)>,
    pub(super) decays: Block,
    state: Block,
    gradient: Block,
    order: Vec<Lanes<u32>>,
    step: u64,
}

impl<'a> Descent<'a> {
    pub fn new(engine: &'a dyn Engine, settings: &'a Sgd, weights: Block) -> Self {
        Self {
            engine,
            settings,
            state: Block::zeros(settings.state_vectors() * weights.dim()),
            gradient: Block::zeros(weights.dim()),
            decays: Block::from_vectors(&[settings
                .decays(weights.dim())
                .iter()
                .map(|&decay| decay as f32)
                .collect::<Vec<_>>()]),
            weights,
            lr: settings.lr,
            order: vec![[0; LANES]; engine.points()],
            step: 0,
            tether: None,
        }
    }

    /// Runs one epoch with batches and noise from `keys`, calling `after_step` with each step's number and weights.
    pub fn epoch(&mut self, keys: Lanes<Key>, mut after_step: impl FnMut(u64, &Block)) {
        let mut rng = LaneRng::new(keys);
        match self.settings.sampling {
            Sampling::Shuffle => rng.permutations(&mut self.order),
            Sampling::Replace => rng.indices(&mut self.order, self.engine.points()),
        }
        let spread = (2.0 * self.lr * self.settings.temperature).sqrt() as f32;
        for points in self.order.chunks(self.settings.batch) {
            self.step += 1;
            self.engine.gradient(&self.weights, Batch::Points(points), &mut self.gradient);
            if let Some((stiffness, centre)) = self.tether {
                let pulls = self.weights.iter().zip(centre.iter());
                self.gradient.iter_mut().zip(pulls).for_each(|(g, (w, centre))| *g += stiffness * (w - centre));
            }
            update(
                self.settings,
                self.lr,
                self.step,
                &self.decays,
                &mut self.weights,
                &mut self.gradient,
                &mut self.state,
            );
            if spread > 0.0 {
                // The gradient is used up, so its block is free for the noise.
                rng.gaussian(&mut self.gradient);
                vectorized(
                    #[inline(always)]
                    || {
                        self.weights
                            .iter_mut()
                            .zip(self.gradient.iter())
                            .for_each(|(w, normal)| *w = spread.mul_add(*normal, *w))
                    },
                );
            }
            after_step(self.step, &self.weights);
        }
    }
}

/// All that is needed to study one seed's training, or to resume it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trajectory {
    pub seed: u64,
    pub epochs: usize,
    pub weights: Vec<f32>,
    pub optimizer_state: Vec<f32>,
    /// R(t) = ‖w_t − w_0‖ at the recorded steps.
    pub displacements: Vec<f32>,
    /// The weights at each snapshot epoch, end to end.
    pub snapshots: Vec<f32>,
}

impl Trajectory {
    /// The weights at each of [`SgdSettings::path_epochs`].
    pub fn path(&self) -> Vec<&[f32]> {
        let last = (!self.epochs.is_power_of_two()).then_some(&self.weights[..]);
        self.snapshots.chunks(self.weights.len()).chain(last).collect()
    }

    pub fn start(network: &Network, settings: &SgdSettings, seed: u64) -> Self {
        let optimizer_state = vec![0.0; settings.state_vectors() * network.dim()];
        Self { seed, weights: network.start(seed), optimizer_state, ..Self::default() }
    }
}

/// Continues trajectories of equal length up to `settings.epochs`, ticking once for each seed's epoch.
pub fn train(engine: &dyn Engine, network: &Network, settings: &Sgd, trajectories: &mut [Trajectory], tick: Tick) {
    parallel::map(trajectories.chunks_mut(LANES), |block| train_block(engine, network, settings, block, tick));
}

fn train_block(engine: &dyn Engine, network: &Network, settings: &Sgd, block: &mut [Trajectory], tick: Tick) {
    let origin = Block::from_vectors(&lanes_of(block, |run| network.start(run.seed)));
    let keys = lanes_of(block, |run| Key::new("batches").with(run.seed));
    let mut descent = Descent::new(engine, settings, Block::from_vectors(&lanes_of(block, |run| &run.weights)));
    descent.state = Block::from_vectors(&lanes_of(block, |run| &run.optimizer_state));
    descent.step = block[0].epochs as u64 * settings.steps_per_epoch(engine.points());
    for epoch in block[0].epochs + 1..=settings.epochs {
        descent.lr = settings.lr_in(epoch);
        descent.epoch(keys.map(|key| key.with(epoch as u64)), |step, weights| {
            if step % 100 == 0 || step < 100 && EARLY_STEPS.contains(&step) {
                for (run, square) in block.iter_mut().zip(weights.squared_distance(&origin)) {
                    run.displacements.push(square.sqrt() as f32);
                }
            }
        });
        if epoch.is_power_of_two() {
            block.iter_mut().enumerate().for_each(|(lane, run)| run.snapshots.extend(descent.weights.lane(lane)));
        }
        tick(block.len() as u64);
    }
    for (lane, run) in block.iter_mut().enumerate() {
        run.epochs = settings.epochs;
        run.weights = descent.weights.lane(lane);
        run.optimizer_state = descent.state.lane(lane);
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::engine::EngineKind;
    use moonbayes_core::testing;

    use super::*;

    #[test]
    fn langevin_training_has_the_closed_form_variance_on_a_quadratic() {
        let settings =
            SgdSettings { lr: 0.1, batch: 32, temperature: 0.02, weight_decay: 1.0, ..SgdSettings::default() }
                .uniform();
        let engine = testing::Isotropic(2);
        let mut descent = Descent::new(&engine, &settings, Block::zeros(2));
        let mut squares = [0.0; LANES];
        for epoch in 0..20_000 {
            descent.epoch(std::array::from_fn(|lane| Key::new("test").with(lane as u64).with(epoch)), |_, _| ());
            squares.iter_mut().zip(engine.loss(&descent.weights)).for_each(|(sum, square)| *sum += square / 20_000.0);
        }
        // With the stiffness h = 2, a step of lr gives T/(h·(1 − lr·h/2)).
        testing::assert_near(
            moonbayes_core::stats::mean(&squares),
            0.02 / 2.0 / 0.9,
            4.0 * moonbayes_core::stats::standard_error(&squares),
        );
    }

    #[test]
    fn training_under_each_schedule_ends_where_pytorchs_does_even_with_a_stop_on_the_way() {
        #[derive(serde::Deserialize)]
        struct Case {
            schedule: Schedule,
            optimizer: Optimizer,
            momentum: f64,
            rates: Vec<f64>,
            start: Vec<f32>,
            end: Vec<f32>,
        }
        let cases: Vec<Case> =
            serde_json::from_str(include_str!("../../../../../tests/reference/schedules.json")).unwrap();
        assert_eq!(cases.len(), 6);
        let network = Network::new(2, &[3]).unwrap();
        let engine = EngineKind::Simd.build(&network, &testing::dataset("tiny.csv"));
        for Case { schedule, optimizer, momentum, rates, start, end } in cases {
            let stated =
                SgdSettings { lr: 0.1, batch: 20, epochs: 7, schedule, optimizer, momentum, ..Default::default() };
            let mut sgd = stated.uniform();
            (1..).zip(rates).for_each(|(epoch, rate)| testing::assert_near(sgd.lr_in(epoch), rate, 1e-12));
            let mut seed = [Trajectory { weights: start, ..Trajectory::start(&network, &sgd, 0) }];
            for stop in [3, 7] {
                sgd.settings.epochs = stop;
                train(&*engine, &network, &sgd, &mut seed, &|_| ());
            }
            seed[0]
                .weights
                .iter()
                .zip(end)
                .for_each(|(&ours, theirs)| testing::assert_near(ours.into(), theirs.into(), 1e-5));
        }
    }

    #[test]
    fn the_engines_train_alike_with_a_short_last_batch_and_a_part_block() {
        let network = Network::new(2, &[5, 3, 7]).unwrap();
        let data = testing::dataset("tiny.csv");
        let settings =
            SgdSettings { epochs: 10, batch: 7, lr: 0.1, temperature: 0.001, ..SgdSettings::default() }.uniform();
        let [simd, candle] = [EngineKind::Simd, EngineKind::Candle].map(|kind| {
            let mut block: Vec<_> = (0..5).map(|seed| Trajectory::start(&network, &settings, seed)).collect();
            train(&*kind.build(&network, &data), &network, &settings, &mut block, &|_| ());
            block
        });
        for (a, b) in simd.iter().zip(&candle) {
            assert_eq!(a.displacements.len(), settings.recorded_steps(20).len());
            assert!(a.displacements[4] > 0.01);
            assert!(a.weights.iter().zip(&b.weights).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }
}
