//! Each solution's local learning coefficient, by the plan that a pilot chose.

use std::collections::BTreeMap;

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::Result;
use moonbayes_core::model::noise::LikelihoodSettings;
use moonbayes_paper::dynamics::sgd::{self, Trajectory};
use moonbayes_paper::measure::llc::{LlcEstimate, LlcPlan, LlcSampler, LlcSettings, PILOT};

use super::results::Results;
use super::stage::{Request, Stage};
use super::steps::Steps;
use super::train;
use crate::pipeline::gpu;
use crate::pipeline::open_run::OpenRun;
use crate::settings::Settings;
use crate::store::cache_key::{self, SOLUTIONS};
use crate::store::chunks::Values::{self, Doubles};
use crate::store::chunks::{Record, Stored};

pub(super) const STEPS: Steps = Steps {
    size: |run| (50.0 * run.settings.sgd.seeds.len() as f64, "sgd.seeds"),
    compute: |open_run, results| {
        train::require(open_run, results, |seed| open_run.context.takes(seed))?;
        let request = request(open_run, results, &open_run.run.settings.llc, wanted_seeds(open_run, results));
        // Which engine a GPU's command uses depends on the plan.
        let is_on_cpu = open_run.context.engine != EngineKind::Gpu;
        if is_on_cpu && request.adopt(open_run)?.is_empty() {
            return Ok(());
        }
        open_run.commit()?;
        estimate(open_run, results, &request, &plan(open_run, results)?)
    },
    load: |open_run, results| {
        let request = request(open_run, results, &open_run.run.settings.llc, wanted_seeds(open_run, results));
        let items: BTreeMap<u64, Item> = results.take(open_run, Stage::Llc, Some(request))?;
        results.llc_plan = items.values().next().and_then(|item| item.plan(open_run));
        results.llcs = items.into_iter().map(|(seed, item)| (seed, item.estimate)).collect();
        Ok(())
    },
};

/// The seeds, among the first `llc.seeds`, that did not diverge.
fn wanted_seeds(open_run: &OpenRun, results: &Results) -> Vec<u64> {
    let Settings { sgd, llc, .. } = &open_run.run.settings;
    let is_finite = |seed: &u64| results.solutions.get(seed).is_some_and(|solution| !solution.diverged());
    sgd.seeds.iter().copied().take(llc.seeds).filter(is_finite).collect()
}

fn request(open_run: &OpenRun, results: &Results, settings: &LlcSettings, ids: Vec<u64>) -> Request {
    let likelihood = LikelihoodSettings { noise: open_run.run.noise_in_force(&open_run.run.settings) };
    let mut cache_key = cache_key::pick(
        &Settings { llc: settings.clone(), likelihood, ..Settings::default() },
        &["llc.", "likelihood."],
        &["llc.seeds"],
    );
    cache_key.insert(SOLUTIONS.to_owned(), train::identity(&open_run.run, results));
    // Revision 1 rounds a chain up to whole strides, and is otherwise the same.
    Stage::Llc.request(if settings.has_whole_strides() { 1 } else { 2 }, cache_key, ids)
}

/// The plan of the estimates that the run has, or else the one that the pilot chooses now.
pub fn plan(open_run: &OpenRun, results: &Results) -> Result<LlcPlan> {
    let problem = &open_run.run.problem;
    let settings = &open_run.run.settings.llc;
    if settings.sampler != LlcSampler::Auto
        && let Some(posterior_nbeta) = problem.temperature().fixed()
    {
        return Ok(LlcPlan { settings: settings.clone(), posterior_nbeta, subsets: Vec::new() });
    }
    let dir = request(open_run, results, settings, Vec::new()).dir(&open_run.run)?;
    if let Some(&first) = dir.ids()?.items.keys().next()
        && let item = &dir.load::<Item>(|seed| seed == first)?.items[&first]
        // Only the pilot can give the subsets again.
        && item.chosen.is_none_or(|[_, method, ..]| method != HMC_ON_SUBSETS)
        && let Some(plan) = item.plan(open_run)
    {
        return Ok(plan);
    }
    let mut cache_key = dir.cache_key;
    if open_run.run.is_imported() {
        cache_key.insert("pilot".to_owned(), results.fingerprint());
    }
    let choose = || {
        // The choice must not depend on the engine, and so not on the solutions that another has trained.
        let engine = EngineKind::default().build(&problem.network, &problem.data.train);
        let pilot: Vec<Vec<f32>> = if open_run.run.is_imported() {
            results.finite_solutions().iter().take(PILOT).map(|solution| solution.weights().to_vec()).collect()
        } else {
            let training = open_run.run.sgd();
            let mut seeds: Vec<_> =
                (0..PILOT as u64).map(|seed| Trajectory::start(&problem.network, &training, seed)).collect();
            sgd::train(&*engine, &problem.network, &training, &mut seeds, &|_| ());
            seeds.into_iter().map(|seed| seed.weights).collect()
        };
        LlcPlan::for_networks(problem, &*engine, settings, &pilot)
    };
    let cache = open_run.run.folder.cache("llc-pilot", &cache_key);
    Ok(open_run.cached(cache, || open_run.context.timed("llc pilot", 1, |_| choose())))
}

fn estimate(open_run: &OpenRun, results: &Results, request: &Request, plan: &LlcPlan) -> Result<()> {
    let is_stated = !open_run.run.problem.learns_noise() && request.cache_key["llc.sampler"] != "auto";
    let problem = &open_run.run.problem;
    let mut request = request.clone();
    let mut accelerator = None;
    if let Some(gpu) = gpu::open(open_run.context)?.filter(|_| plan.suits_a_gpu()) {
        request.engine = Some(EngineKind::Gpu);
        request.chunk = gpu.kind().chains();
        accelerator = Some(gpu.load(&problem.network, &problem.data.train)?);
    }
    request.fill(open_run, plan.settings.chains as u64, |seeds, tick| {
        let centres: Vec<_> = seeds.iter().map(|seed| (*seed, results.solutions[seed].weights())).collect();
        let item = |estimate| Item { estimate, chosen: (!is_stated).then(|| chosen(plan)) };
        Ok(plan.estimate_on(accelerator.as_deref(), &*open_run.engine, &centres, tick)?.into_iter().map(item).collect())
    })
}

/// The LLCs of a few seeds, given in order, by another plan than the run's.
pub fn estimate_for_check(
    open_run: &OpenRun,
    results: &Results,
    plan: &LlcPlan,
    seeds: Vec<u64>,
) -> Result<BTreeMap<u64, LlcEstimate>> {
    let mut request = request(open_run, results, &plan.settings, seeds);
    request.label = "llc check";
    estimate(open_run, results, &request, plan)?;
    Ok(request.read::<Item>(&open_run.run)?.items.into_iter().map(|(seed, item)| (seed, item.estimate)).collect())
}

/// An estimate, with what a pilot chose for it if the settings leave anything open.
struct Item {
    estimate: LlcEstimate,
    chosen: Option<[f64; 6]>,
}

/// The number that is stored for this method. Plain HMC has 1, and any other sampler 0.
const HMC_ON_SUBSETS: f64 = 2.0;

fn chosen(LlcPlan { settings, posterior_nbeta, subsets }: &LlcPlan) -> [f64; 6] {
    let [steps, burn_in, leapfrogs] = [settings.steps, settings.burn_in, settings.leapfrogs].map(|count| count as f64);
    let method = if subsets.is_empty() { f64::from(settings.sampler == LlcSampler::Hmc) } else { HMC_ON_SUBSETS };
    [*posterior_nbeta, method, settings.step, steps, burn_in, leapfrogs]
}

impl Item {
    fn plan(&self, open_run: &OpenRun) -> Option<LlcPlan> {
        let mut settings = open_run.run.settings.llc.clone();
        let Some([posterior_nbeta, method, step, steps, burn_in, leapfrogs]) = self.chosen else {
            return Some(LlcPlan {
                settings,
                posterior_nbeta: open_run.run.problem.temperature().fixed()?,
                subsets: Vec::new(),
            });
        };
        if settings.sampler == LlcSampler::Auto {
            settings.sampler = if method != 0.0 { LlcSampler::Hmc } else { LlcSampler::Corrected };
            settings.step = step;
            [settings.steps, settings.burn_in, settings.leapfrogs] =
                [steps, burn_in, leapfrogs].map(|count| count as usize);
        }
        Some(LlcPlan { settings, posterior_nbeta, subsets: Vec::new() })
    }
}

impl Stored for Item {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let LlcEstimate { llc, standard_error, diverged_chains, trace, rise, chains } = &self.estimate;
        let estimate = vec![*llc, *standard_error, rise[0], rise[1], *chains as f64, *diverged_chains as f64];
        let mut fields = vec![("estimate", Doubles(estimate.into())), ("trace", Doubles(trace.into()))];
        fields.extend(self.chosen.iter().map(|chosen| ("chosen", Doubles(chosen.into()))));
        fields
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [llc, standard_error, rise, rise_error, chains, diverged] = record.numbers("estimate")?;
        let estimate = LlcEstimate {
            llc,
            standard_error,
            diverged_chains: diverged as usize,
            trace: record.get("trace")?,
            rise: [rise, rise_error],
            chains: chains as usize,
        };
        Some(Self { estimate, chosen: record.numbers("chosen") })
    }
}
