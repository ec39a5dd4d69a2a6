//! Which sampler to use, and for how long. A pilot of a few solutions decides, before any estimate is reported.

use moonbayes_core::engine::chains::Chains;
use moonbayes_core::engine::hmc::Hmc;
use moonbayes_core::engine::{Accelerator, Block, Engine, LANES, LaneRng, Target, lanes_of, losses};
use moonbayes_core::error::Result;
use moonbayes_core::model::Problem;
use moonbayes_core::parallel::Tick;
use moonbayes_core::random::Key;
use moonbayes_core::stats::{mean_of, median};
use serde::{Deserialize, Serialize};

use super::subsets::{SHARE_OF_THE_WORK, Subset, subsets_near};
use super::{CORRECTED_STEP_FACTOR, LlcDiagnostics, LlcEstimate, LlcSampler, LlcSettings, STRIDE, estimate};
use crate::dynamics::step_factor;

/// The number of solutions in the pilot: the seeds below this number, or the first networks that were imported.
pub const PILOT: usize = 16;
/// A sampler passes if its mean over the pilot is within this share of HMC's.
const TOLERANCE: f64 = 0.05;
/// An LLC that is nearer to zero than this counts as this large.
const SMALL: f64 = 0.5;
/// Chains are added a batch at a time, until it is clear whether a sampler passes.
const MAX_BATCHES: u64 = 8;
/// The lengths of trajectory that HMC may have.
const LEAPFROGS: [usize; 4] = [16, 64, 256, 1024];
/// A sampler is tried only if HMC takes this many times its work. Trying any other would cost more than it could save.
const MIN_SAVING: f64 = 4.0;
/// By what factors the quick sampler's step may be shortened, and its chains lengthened.
const CORRECTED_CANDIDATES: [(f64, usize); 6] = [(1.0, 1), (1.0, 4), (4.0, 4), (1.0, 16), (4.0, 16), (16.0, 16)];

/// All that decides the estimates of one set of solutions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LlcPlan {
    /// The settings, whose sampler is never `Auto`.
    pub settings: LlcSettings,
    /// The posterior's nβ, from which the LLC's own follows.
    pub posterior_nbeta: f64,
    /// The subsets from which HMC takes its force. With none, it takes all the rows.
    pub subsets: Vec<Subset>,
}

impl LlcPlan {
    /// For a problem's networks. A learned noise is taken to be the `pilot`'s median residual, so that the LLC needs no
    /// posterior. Networks that have learned nothing are ignored in choosing the sampler.
    pub fn for_networks(problem: &Problem, engine: &dyn Engine, settings: &LlcSettings, pilot: &[Vec<f32>]) -> Self {
        let losses = losses(engine, pilot);
        let chance = problem.data.train.baseline_loss();
        let finite: Vec<f64> = losses.iter().copied().filter(|loss| loss.is_finite()).collect();
        let nbeta = problem.nbeta_by_residuals(if finite.is_empty() { std::slice::from_ref(&chance) } else { &finite });
        let learned = pilot.iter().zip(&losses).filter(|(_, loss)| **loss < 0.999 * chance);
        let learned = Vec::from_iter(learned.map(|(weights, _)| &weights[..]));
        Self::choose(engine, settings, nbeta, subsets_near(problem, &learned, settings.localization), &learned)
    }

    /// The plan for these `settings`. `Auto` becomes the quickest sampler that agrees with HMC at the `pilot`.
    pub(super) fn choose(
        engine: &dyn Engine,
        settings: &LlcSettings,
        posterior_nbeta: f64,
        subsets: Vec<Subset>,
        pilot: &[&[f32]],
    ) -> Self {
        let stated = Self { settings: settings.clone(), posterior_nbeta, subsets: Vec::new() };
        if settings.sampler != LlcSampler::Auto {
            return stated;
        }
        let quick = |(shorter, longer): (f64, usize), leapfrogs: usize| {
            let step = settings.step / shorter;
            let steps = settings.steps * longer;
            let burn_in = settings.burn_in * longer;
            stated.with(LlcSettings {
                sampler: LlcSampler::Corrected,
                step,
                steps,
                burn_in,
                leapfrogs,
                ..settings.clone()
            })
        };
        if pilot.is_empty() {
            return quick(CORRECTED_CANDIDATES[0], settings.leapfrogs);
        }
        let rows = engine.points();
        let exact = Self { subsets, ..stated.clone() };
        let mut reference = PilotEstimates::with_converged_hmc(engine, &exact, pilot);
        let longest = reference.plan.settings.leapfrogs;
        let shorter =
            LEAPFROGS.into_iter().filter(|&leapfrogs| leapfrogs < longest).map(|leapfrogs| exact.by_hmc(leapfrogs));
        let mut candidates: Vec<Self> =
            CORRECTED_CANDIDATES.into_iter().map(|factors| quick(factors, longest)).chain(shorter).collect();
        let fallback = exact.by_hmc(longest);
        candidates.retain(|candidate| MIN_SAVING * candidate.cost(rows) <= fallback.cost(rows));
        candidates.sort_by(|a, b| a.cost(rows).total_cmp(&b.cost(rows)));
        candidates.into_iter().find(|candidate| reference.passes(candidate)).unwrap_or(fallback)
    }

    pub fn with(&self, settings: LlcSettings) -> Self {
        let subsets = if settings.sampler == LlcSampler::Hmc { self.subsets.clone() } else { Vec::new() };
        Self { settings, posterior_nbeta: self.posterior_nbeta, subsets }
    }

    /// HMC on the same local posterior. It has as many moves as by default, or more if the settings ask for more.
    fn by_hmc(&self, leapfrogs: usize) -> Self {
        let reference = LlcSettings { leapfrogs, ..self.settings.clone() }.reference_hmc();
        let steps = reference.steps.max(self.settings.steps);
        let burn_in = reference.burn_in.max(self.settings.burn_in);
        self.with(LlcSettings { chains: self.settings.chains, steps, burn_in, ..reference })
    }

    /// The nβ at which the LLC is estimated, for a loss over this number of rows.
    pub fn nbeta(&self, rows: usize) -> f64 {
        self.settings.nbeta.unwrap_or_else(|| self.posterior_nbeta / libm::log(rows as f64))
    }

    /// On the CPU.
    pub fn estimate(&self, engine: &dyn Engine, centres: &[(u64, &[f32])], tick: Tick) -> Vec<LlcEstimate> {
        self.estimate_on(None, engine, centres, tick).expect("only a GPU can fail")
    }

    /// Whether a GPU would run its chains. The other samplers take minibatches, which are too small to fill one.
    pub fn suits_a_gpu(&self) -> bool {
        self.settings.sampler == LlcSampler::Hmc
    }

    /// Calls [`estimate`] with the step and nβ scaled to suit the posterior.
    pub fn estimate_on(
        &self,
        gpu: Option<&dyn Accelerator>,
        engine: &dyn Engine,
        centres: &[(u64, &[f32])],
        tick: Tick,
    ) -> Result<Vec<LlcEstimate>> {
        let rows = engine.points();
        let step = self.settings.step * step_factor(rows, self.posterior_nbeta);
        let settings = LlcSettings { step, nbeta: Some(self.nbeta(rows)), ..self.settings.clone() };
        estimate(gpu, engine, &settings, &self.subsets, centres, tick)
    }

    /// How many rows' gradients a chain takes. A loss counts as a third of a gradient.
    fn cost(&self, rows: usize) -> f64 {
        let LlcSettings { sampler, steps, burn_in, batch, .. } = self.settings;
        if sampler == LlcSampler::Hmc {
            let share = if self.subsets.is_empty() { 1.0 } else { SHARE_OF_THE_WORK };
            return share * (steps + burn_in) as f64 * rows as f64;
        }
        let batch = if batch == 0 { rows } else { batch.min(rows) };
        ((steps + burn_in) as f64 * batch as f64 + (steps / STRIDE) as f64 * rows as f64 / 3.0)
            / CORRECTED_STEP_FACTOR as f64
    }
}

/// One plan's estimates at the pilot, batch after batch.
struct PilotEstimates<'a> {
    engine: &'a dyn Engine,
    plan: LlcPlan,
    pilot: &'a [&'a [f32]],
    estimates: Vec<LlcEstimate>,
}

impl<'a> PilotEstimates<'a> {
    fn new(engine: &'a dyn Engine, plan: &LlcPlan, pilot: &'a [&'a [f32]]) -> Self {
        // A batch of HMC fills two blocks. The quick sampler's chains cost little.
        let blocks = if plan.settings.sampler == LlcSampler::Hmc { 2 } else { 8 };
        let plan = plan.with(LlcSettings { chains: (blocks * LANES).div_ceil(pilot.len()), ..plan.settings.clone() });
        Self { engine, plan, pilot, estimates: Vec::new() }
    }

    /// HMC whose trajectories cross the local posterior where it is widest, or are longer still if its chains then rise.
    fn with_converged_hmc(engine: &'a dyn Engine, stated: &LlcPlan, pilot: &'a [&'a [f32]]) -> Self {
        let nbeta = stated.nbeta(engine.points());
        let localization = stated.settings.localization;
        let centres = Block::from_vectors(pilot);
        let target = Target::local(nbeta, localization, &centres);
        let rng = LaneRng::new(lanes_of(&Vec::from_iter(0..LANES as u64), |&lane| Key::new("llc pilot").with(lane)));
        let steps = Hmc::new(engine, &target, centres, rng).warm_up(0.5 / (nbeta + localization).sqrt(), 32, STRIDE);
        let needed = (1.0 / localization.sqrt() / median(&steps)).max(stated.settings.leapfrogs as f64);
        let longest = LEAPFROGS[LEAPFROGS.len() - 1];
        for leapfrogs in LEAPFROGS.into_iter().filter(|&leapfrogs| leapfrogs as f64 >= needed && leapfrogs < longest) {
            let mut trials = Self::new(engine, &stated.by_hmc(leapfrogs), pilot);
            if !trials.are_rising() {
                return trials;
            }
        }
        Self::new(engine, &stated.by_hmc(longest), pilot)
    }

    fn first(&mut self, batches: u64) -> &[LlcEstimate] {
        for batch in (self.estimates.len() / self.pilot.len()) as u64..batches {
            // These numbers lie past every seed's, so that no chain here is also one that is reported.
            let numbered = (0..).zip(self.pilot).map(|(index, &centre)| (((batch + 1) << 32) + index, centre));
            self.estimates.extend(self.plan.estimate(self.engine, &Vec::from_iter(numbered), &|_| ()));
        }
        &self.estimates[..batches as usize * self.pilot.len()]
    }

    fn are_rising(&mut self) -> bool {
        let parameters = self.engine.dim();
        LlcDiagnostics::from_estimates(&Vec::from_iter(self.first(1)), parameters).rise.is_some()
    }

    /// Whether the `candidate` plan's estimates agree with these reference estimates.
    fn passes(&mut self, candidate: &LlcPlan) -> bool {
        let mut theirs = PilotEstimates::new(self.engine, candidate, self.pilot);
        if theirs.are_rising() {
            return false;
        }
        for batches in 1..=MAX_BATCHES {
            let [own, theirs] = [self.first(batches), theirs.first(batches)];
            let tolerance = TOLERANCE * mean_of(own, |estimate| estimate.llc.abs()).max(SMALL);
            let gap = mean_of(own.iter().zip(theirs), |(own, theirs)| theirs.llc - own.llc).abs();
            let variance = mean_of(own.iter().chain(theirs), |estimate| estimate.standard_error.powi(2));
            let error = (2.0 * variance / own.len() as f64).sqrt();
            if gap + error <= tolerance {
                return true;
            }
            if gap.is_nan() || gap - error > tolerance {
                return false;
            }
        }
        false
    }
}
