//! The chains of each sampler of the local posterior, and the traces that they leave.

use moonbayes_core::engine::chains::{Chains, DeviceChains};
use moonbayes_core::engine::hmc::Hmc;
use moonbayes_core::engine::{Accelerator, Block, Engine, LANES, LaneRng, Target, lanes_of, losses};
use moonbayes_core::error::Result;
use moonbayes_core::parallel::{self, Tick};
use moonbayes_core::random::Key;
use moonbayes_core::stats::{column, mean, mean_of};

use super::subsets::{MIN_ACCEPTANCE, Subset};
use super::{CORRECTED_STEP_FACTOR, LlcSampler, LlcSettings, STRIDE};
use crate::dynamics::corrected::{BatchNoise, CorrectedLangevin};
use crate::dynamics::langevin::Langevin;

/// A trace is the mean over chains in this many equal spans of the time after burn-in.
const SPANS: usize = 12;

#[derive(Clone)]
pub struct Chain {
    /// Not finite if it diverged.
    pub trace: Vec<f64>,
    batch_noise: BatchNoise,
    /// Its acceptance rate in the trial of the subsets, or NaN.
    pub acceptance: f64,
}

impl Chain {
    /// The chain of this `index`, from all the chains' mean losses in each span.
    fn new(spans: &[Vec<f64>], index: usize, loss_at_centre: f64, nbeta: f64) -> Self {
        let trace = spans.iter().map(|losses| nbeta * (losses[index] - loss_at_centre)).collect();
        Self { trace, batch_noise: BatchNoise::default(), acceptance: f64::NAN }
    }
}

/// Whether a corrected chain diverged, or the chains left more minibatch noise uncorrected than SGLD's shorter steps
/// would have.
pub fn needs_sgld_fallback(chains: &[Chain]) -> bool {
    let excess = |chain: &Chain| CORRECTED_STEP_FACTOR as f64 * chain.batch_noise.uncorrected - chain.batch_noise.added;
    chains.iter().any(|chain| !mean(&chain.trace).is_finite()) || mean_of(chains, excess) > 0.0
}

/// Each centre's chains. Those of HMC run on the `gpu`, if there is one.
pub fn run_chains(
    gpu: Option<&dyn Accelerator>,
    engine: &dyn Engine,
    settings: &LlcSettings,
    subsets: &[Subset],
    centres: &[(u64, &[f32])],
    tick: Tick,
) -> Result<Vec<Vec<Chain>>> {
    let nbeta = settings.nbeta.expect("a plan gives nβ");
    let starts: Vec<(Key, &[f32])> = centres
        .iter()
        .flat_map(|&(seed, centre)| {
            (0..settings.chains as u64).map(move |chain| (Key::new("llc").with(seed).with(chain), centre))
        })
        .collect();
    let run_block = |block: &[(Key, &[f32])]| {
        let centre = Block::from_vectors(&lanes_of(block, |chain| chain.1));
        let target = Target::local(nbeta, settings.localization, &centre);
        let rng = LaneRng::new(lanes_of(block, |chain| chain.0));
        let chains = match settings.sampler {
            LlcSampler::Hmc => by_hmc(&mut Hmc::new(engine, &target, centre, rng), settings, subsets, nbeta),
            _ => by_langevin(engine, settings, &target, rng),
        };
        tick(block.len() as u64);
        chains.into_iter().take(block.len())
    };
    let chains = match gpu {
        Some(gpu) if settings.sampler == LlcSampler::Hmc && !starts.is_empty() => {
            let at_centres = losses(engine, &Vec::from_iter(starts.iter().map(|start| start.1)));
            let mut on_device = DeviceChains::new(gpu, &starts, at_centres, nbeta, settings.localization);
            let chains = by_hmc(&mut on_device, settings, subsets, nbeta);
            on_device.finish()?;
            tick(starts.len() as u64);
            chains
        }
        _ => parallel::flat_map(starts.chunks(LANES), run_block),
    };
    Ok(chains.chunks(settings.chains).map(Vec::from).collect())
}

/// For `chains` that stand at their centres.
fn by_hmc<'a>(chains: &mut impl Chains<'a>, settings: &LlcSettings, subsets: &'a [Subset], nbeta: f64) -> Vec<Chain> {
    let at_centres = chains.losses().to_vec();
    // The step is tuned on all the rows, since no step mends a poor subset.
    let burn_in = settings.burn_in / settings.leapfrogs;
    let trials = if subsets.is_empty() { 0 } else { burn_in / 2 };
    let steps = chains.warm_up(0.5 / (nbeta + settings.localization).sqrt(), burn_in - trials, settings.leapfrogs);
    let mut turns = subsets.iter().cycle();
    let mut advance = |leapfrogs: usize| {
        if let Some(rows) = turns.next() {
            chains.use_subset(rows);
        }
        (chains.make_move(&steps, leapfrogs), chains.losses().to_vec())
    };
    let in_trials: Vec<Vec<f64>> = (0..trials).map(|_| advance(settings.leapfrogs).0).collect();
    let acceptances = Vec::from_iter((0..steps.len()).map(|chain| mean(&column(&in_trials, chain))));
    let will_all_be_made_again = steps.len().is_multiple_of(settings.chains)
        && acceptances.chunks(settings.chains).all(|of_a_centre| mean(of_a_centre) < MIN_ACCEPTANCE);
    let spans = if will_all_be_made_again {
        Vec::new()
    } else {
        span_means(settings.steps, settings.leapfrogs, 1, |leapfrogs| advance(leapfrogs).1)
    };
    let chain =
        |index: usize| Chain { acceptance: acceptances[index], ..Chain::new(&spans, index, at_centres[index], nbeta) };
    (0..steps.len()).map(chain).collect()
}

/// Runs one chain in each lane.
fn by_langevin(engine: &dyn Engine, settings: &LlcSettings, target: &Target, rng: LaneRng) -> Vec<Chain> {
    let &LlcSettings { sampler, step, steps, burn_in, batch, .. } = settings;
    let centre = target.centre.clone();
    let at_centres = engine.loss(&centre);
    let (spans, weights, batch_noise) = if sampler == LlcSampler::Corrected {
        let mut langevin =
            CorrectedLangevin::new(engine, target, CORRECTED_STEP_FACTOR as f64 * step, batch, centre, rng);
        (0..burn_in.div_ceil(CORRECTED_STEP_FACTOR)).for_each(|_| langevin.advance());
        let spans = span_means(steps, STRIDE, CORRECTED_STEP_FACTOR, |stride| {
            (0..stride).for_each(|_| langevin.advance());
            engine.loss(&langevin.weights).to_vec()
        });
        (spans, langevin.weights, langevin.batch_noise)
    } else {
        let mut langevin = Langevin::new(engine, target, step, batch, centre, rng);
        (0..burn_in).for_each(|_| langevin.advance(sampler == LlcSampler::Rmsprop));
        let spans = span_means(steps, STRIDE, 1, |stride| {
            (0..stride).for_each(|_| langevin.advance(false));
            engine.loss(&langevin.weights).to_vec()
        });
        (spans, langevin.weights, Default::default())
    };
    let chain = |lane: usize| {
        let mut chain =
            Chain { batch_noise: batch_noise[lane], ..Chain::new(&spans, lane, at_centres[lane], target.nbeta) };
        if !weights.lane(lane).iter().all(|weight| weight.is_finite()) {
            chain.trace.fill(f64::NAN);
        }
        chain
    };
    (0..LANES).map(chain).collect()
}

/// How the draws of a chain are grouped.
pub struct Layout {
    pub spans: usize,
    /// The number of draws in each span.
    pub each: usize,
}

pub fn layout(steps: usize, stride: usize) -> Layout {
    let spans = SPANS.min(steps.div_ceil(stride));
    Layout { spans, each: steps.div_ceil(stride * spans) }
}

/// Shares the steps out evenly among draws at most a `stride` apart, and averages those within equal spans. Taking several
/// steps `at_once` leaves the spans as they are.
pub fn span_means(
    steps: usize,
    stride: usize,
    at_once: usize,
    mut draw: impl FnMut(usize) -> Vec<f64>,
) -> Vec<Vec<f64>> {
    let spans = layout(steps, stride).spans;
    let steps = steps.div_ceil(at_once);
    let each = steps.div_ceil(stride * spans);
    let before = |draw: usize| steps * draw / (spans * each);
    let span = |span: usize| {
        let mut means = Vec::new();
        for i in span * each..(span + 1) * each {
            let losses = draw(before(i + 1) - before(i));
            means.resize(losses.len(), 0.0);
            means.iter_mut().zip(losses).for_each(|(mean, loss)| *mean += loss / each as f64);
        }
        means
    };
    (0..spans).map(span).collect()
}
