//! Twins: a seed trained again from the same start, with other noise or with none.

use moonbayes_core::engine::{Batch, Block, Engine, LANES, Lanes, lanes_of, vectorized};
use moonbayes_core::error::Result;
use moonbayes_core::limits;
use moonbayes_core::model::network::Network;
use moonbayes_core::random::Key;
use serde::{Deserialize, Serialize};

use super::sgd::{Descent, Sgd, SgdSettings};

/// A noiseless step stands for several of SGD's, up to this length.
const LONGEST_STEP: f64 = 0.16;
/// Each noiseless step costs what an epoch of SGD does, so past this many an epoch there are no noiseless twins.
pub const MAX_STEPS: u64 = 256;
/// A noiseless twin costs the square of the rows. So above this number of rows, fewer seeds get one, down to an eighth
/// of them.
const ROWS: usize = 512;
/// Gradient flow never climbs. A twin whose objective rises by this share had too long a step.
const CLIMB: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TwinSettings {
    /// How many of the run's seeds, from the first, get twins.
    pub seeds: usize,
}

impl Default for TwinSettings {
    fn default() -> Self {
        Self { seeds: 128 }
    }
}

impl TwinSettings {
    pub fn validate(self) -> Result<()> {
        limits::within("twins.seeds", self.seeds, 0..=limits::SEEDS)
    }
}

/// One seed's twins: their weights at each of [`SgdSettings::path_epochs`], end to end.
pub struct TwinPair {
    pub reshuffled: Vec<f32>,
    /// Empty where [`noiseless_steps`] gives none, and NaN for a seed that [`noiseless_stride`] leaves out.
    pub noiseless: Vec<f32>,
}

/// How many full-batch steps stand for an epoch: none with momentum or Adam, or where they would cost too much.
pub fn noiseless_steps(settings: &SgdSettings, n: usize) -> Option<u64> {
    let steps = settings.steps_per_epoch(n).div_ceil(((LONGEST_STEP / settings.lr) as u64).max(1));
    (settings.is_plain() && steps <= MAX_STEPS).then_some(steps)
}

/// The stride, in blocks of sixteen seeds, between the blocks that get noiseless twins.
pub fn noiseless_stride(n: usize) -> usize {
    (n / ROWS).clamp(1, 8)
}

/// The steps an epoch to try in turn: each twice the last, down to SGD's own length. Never empty.
pub fn refinements(settings: &SgdSettings, n: usize) -> Vec<Option<u64>> {
    let finest = settings.steps_per_epoch(n).min(MAX_STEPS);
    let finer = |steps: &Option<u64>| steps.filter(|&steps| steps < finest).map(|steps| Some((2 * steps).min(finest)));
    std::iter::successors(Some(noiseless_steps(settings, n)), finer).collect()
}

/// The twins of up to sixteen seeds, at one of the [`refinements`]. A seed whose noiseless twin climbs gets none, unless
/// no finer one is left.
pub fn train(
    engine: &dyn Engine,
    network: &Network,
    settings: &Sgd,
    seeds: &[u64],
    pass: usize,
) -> Vec<Option<TwinPair>> {
    let starts = Block::from_vectors(&lanes_of(seeds, |&seed| network.start(seed)));
    let passes = refinements(settings, engine.points());
    let is_chosen =
        lanes_of(seeds, |seed| (seed / LANES as u64).is_multiple_of(noiseless_stride(engine.points()) as u64));
    let NoiselessPaths { paths: mut noiseless, mut climbed } = match passes[pass] {
        Some(steps) if is_chosen.contains(&true) => descend(engine, settings, &starts, steps),
        _ => NoiselessPaths::default(),
    };
    for lane in (0..LANES).filter(|&lane| passes[pass].is_some() && !is_chosen[lane]) {
        noiseless[lane] = vec![f32::NAN; settings.path_epochs().len() * starts.dim()];
        climbed[lane] = false;
    }
    let mut descent = Descent::new(engine, settings, starts);
    let keys = lanes_of(seeds, |&seed| Key::new("twin batches").with(seed));
    let reshuffled = paths(settings, |epoch, keep| {
        descent.lr = settings.lr_in(epoch);
        descent.epoch(keys.map(|key| key.with(epoch as u64)), |_, _| ());
        keep(&descent.weights);
    });
    let pairs = reshuffled.into_iter().zip(noiseless).map(|(reshuffled, noiseless)| TwinPair { reshuffled, noiseless });
    pairs
        .zip(climbed)
        .take(seeds.len())
        .map(|(pair, climbed)| (!climbed || pass + 1 == passes.len()).then_some(pair))
        .collect()
}

/// Calls `run_epoch` for each epoch, which hands back the weights after it.
fn paths(settings: &SgdSettings, mut run_epoch: impl FnMut(usize, &mut dyn FnMut(&Block))) -> Lanes<Vec<f32>> {
    let mut paths: Lanes<Vec<f32>> = Default::default();
    let kept = settings.path_epochs();
    for epoch in 1..=settings.epochs {
        run_epoch(epoch, &mut |weights| {
            if kept.contains(&epoch) {
                paths.iter_mut().enumerate().for_each(|(lane, path)| path.extend(weights.lane(lane)));
            }
        });
    }
    paths
}

/// Each lane's path under gradient descent, and whether its objective rose.
#[derive(Default)]
struct NoiselessPaths {
    paths: Lanes<Vec<f32>>,
    climbed: Lanes<bool>,
}

/// Runs gradient descent with `steps` steps in each epoch.
fn descend(engine: &dyn Engine, settings: &Sgd, start: &Block, steps: u64) -> NoiselessPaths {
    let own_steps = settings.steps_per_epoch(engine.points());
    let mut gradient = Block::zeros(start.dim());
    let Descent { mut weights, decays, .. } = Descent::new(engine, settings, start.clone());
    let mut least = [f64::INFINITY; LANES];
    let mut climbed = [false; LANES];
    let found = paths(settings, |epoch, keep| {
        let step = (settings.lr_in(epoch) * own_steps as f64 / steps as f64) as f32;
        let losses = engine.loss_and_gradient(&weights, &mut gradient);
        for lane in 0..LANES {
            let objective = losses[lane] + settings.penalty(&weights.lane(lane));
            climbed[lane] |= objective.is_nan() || objective > (1.0 + CLIMB) * least[lane];
            least[lane] = least[lane].min(objective);
        }
        for done in 0..steps {
            if done > 0 {
                engine.gradient(&weights, Batch::Full, &mut gradient);
            }
            vectorized(
                #[inline(always)]
                || {
                    for ((w, g), decay) in weights.iter_mut().zip(gradient.iter()).zip(decays.iter()) {
                        *w = moonbayes_core::math::flush((-step).mul_add(decay.mul_add(*w, *g), *w));
                    }
                },
            );
        }

        keep(&weights);
    });
    NoiselessPaths { paths: found, climbed }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::engine::{Custom, EngineKind};
    use moonbayes_core::testing::{self, assert_near, quadratic};

    use super::*;
    use crate::cluster::{Clustering, Embedding, Space};

    #[test]
    fn at_the_default_rate_halving_the_noiseless_step_leaves_twins_in_their_clusters() {
        let (network, data) = testing::moons();
        let settings = SgdSettings::default().uniform();
        let engine = EngineKind::Simd.build(&network, &data);
        let steps = noiseless_steps(&settings, 512).unwrap();
        let starts: Vec<_> = (0..256).map(|seed| network.start(seed)).collect();
        let [long, short] = [steps, 2 * steps].map(|steps| {
            let paths = starts
                .chunks(LANES)
                .flat_map(|starts| descend(&*engine, &settings, &Block::from_vectors(starts), steps).paths);
            paths.map(|path| path[path.len() - network.dim()..].to_vec()).collect::<Vec<_>>()
        });
        let embedding = Embedding::new(Space::Units, &network, &data, &[]);
        let [long, short] =
            [&long, &short].map(|ends| embedding.matrix(&ends.iter().map(Vec::as_slice).collect::<Vec<_>>()));
        let clustering = Clustering::fit(long.view(), 3).unwrap();
        let moved = short
            .outer_iter()
            .zip(&clustering.labels)
            .filter(|(point, was)| clustering.assign(&point.to_vec()).cluster != **was)
            .count();
        assert!(steps < 64 && long != short && moved <= 256 / 50, "{moved} moved");
    }

    #[test]
    fn a_step_that_is_unstable_is_halved_until_it_is_not() {
        // At the curvature 40 a step must be under 0.05, so 0.16 and 0.08 climb and 0.04 does not.
        let engine = Custom { loss: &quadratic(&[40.0, 0.1]), origin: &[0.0; 2] };
        let settings = SgdSettings { lr: 0.01, batch: 1, epochs: 8, ..SgdSettings::default() }.uniform();
        let engine = testing::Repeated(engine, 16);
        let starts = Block::from_vectors(&[[0.0, 1.0], [1.0, 1.0]]);
        let tries: Vec<_> = refinements(&settings, 16)
            .iter()
            .map(|steps| descend(&engine, &settings, &starts, steps.unwrap()))
            .collect();
        let climbed: Vec<_> = tries.iter().map(|NoiselessPaths { climbed, .. }| [climbed[0], climbed[1]]).collect();
        assert_eq!(climbed, [[false, true], [false, true], [false; 2], [false; 2], [false; 2]]);
        let calm = &tries[0].paths[0];
        let path = &tries[2].paths[1];
        assert_near(calm[calm.len() - 1].into(), 0.984f64.powi(8), 1e-5);
        assert_near(path[path.len() - 2].into(), 0.6f64.powi(32), 1e-9);
        assert_near(path[path.len() - 1].into(), 0.996f64.powi(32), 1e-5);
    }
}
