//! Each solution's local learning coefficient, by the plan that a pilot chose.

use std::collections::BTreeMap;

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::Result;
use moonbayes_core::model::noise::LikelihoodSettings;
use moonbayes_paper::dynamics::sgd::{self, Trajectory};
use moonbayes_paper::measure::llc::{LlcEstimate, LlcPlan, LlcSampler, LlcSettings, PILOT};

use super::results::Results;
use super::stage::{Request, Stage};
use super::{Steps, train};
use crate::pipeline::study::Study;
use crate::settings::Settings;
use crate::store::chunks::Values::{self, Doubles};
use crate::store::chunks::{Record, Stored};
use crate::store::origin::{self, SOLUTIONS};

pub(super) const STEPS: Steps = Steps {
    size: |run| (50.0 * run.settings.sgd.seeds.len() as f64, "sgd.seeds"),
    compute: |study, stored| {
        train::require(study, stored, |seed| study.work.takes(seed))?;
        let request = request(study, stored, &study.run.settings.llc, wanted_seeds(study, stored));
        if request.adopt(study)?.is_empty() { Ok(()) } else { estimate(study, stored, &request, &plan(study, stored)?) }
    },
    load: |study, stored| {
        let request = request(study, stored, &study.run.settings.llc, wanted_seeds(study, stored));
        let items: BTreeMap<u64, Item> = stored.take(study, Stage::Llc, Some(request))?;
        stored.llc_plan = items.values().next().and_then(|item| item.plan(study));
        stored.llcs = items.into_iter().map(|(seed, item)| (seed, item.estimate)).collect();
        Ok(())
    },
};

/// Those of the first `llc.seeds` seeds that did not diverge.
fn wanted_seeds(study: &Study, stored: &Results) -> Vec<u64> {
    let Settings { sgd, llc, .. } = &study.run.settings;
    let is_sound = |seed: &u64| stored.solutions.get(seed).is_some_and(|solution| !solution.diverged());
    sgd.seeds.iter().copied().take(llc.seeds).filter(is_sound).collect()
}

fn request(study: &Study, stored: &Results, settings: &LlcSettings, ids: Vec<u64>) -> Request {
    let likelihood = LikelihoodSettings { noise: study.run.noise_in_force(&study.run.settings) };
    let mut origin = origin::pick(
        &Settings { llc: settings.clone(), likelihood, ..Settings::default() },
        &["llc.", "likelihood."],
        &["llc.seeds"],
    );
    origin.insert(SOLUTIONS.to_owned(), train::identity(&study.run, stored));
    // Revision 1 rounds a chain up to whole strides, and is otherwise the same.
    Stage::Llc.request(if settings.has_whole_strides() { 1 } else { 2 }, origin, ids)
}

/// The plan of the estimates that the run has, or else the one that the pilot chooses now.
pub fn plan(study: &Study, stored: &Results) -> Result<LlcPlan> {
    let (problem, settings) = (&study.run.problem, &study.run.settings.llc);
    if let Some(posterior_nbeta) = problem.temperature().fixed().filter(|_| settings.sampler != LlcSampler::Auto) {
        return Ok(LlcPlan { settings: settings.clone(), posterior_nbeta });
    }
    let dir = request(study, stored, settings, Vec::new()).dir(&study.run)?;
    if let Some(&first) = dir.ids()?.items.keys().next()
        && let Some(plan) = dir.load::<Item>(|seed| seed == first)?.items[&first].plan(study)
    {
        return Ok(plan);
    }
    Ok(study.work.timed("llc pilot", 1, |_| {
        // The choice must not depend on the engine, and so not on the solutions that another has trained.
        let engine = EngineKind::default().build(&problem.network, &problem.data.train);
        let pilot: Vec<Vec<f32>> = if study.run.is_imported() {
            stored.sound().iter().take(PILOT).map(|solution| solution.weights().to_vec()).collect()
        } else {
            let training = study.run.sgd();
            let mut seeds: Vec<_> =
                (0..PILOT as u64).map(|seed| Trajectory::start(&problem.network, &training, seed)).collect();
            sgd::train(&*engine, &problem.network, &training, &mut seeds, &|_| ());
            seeds.into_iter().map(|seed| seed.weights).collect()
        };
        LlcPlan::for_networks(problem, &*engine, settings, &pilot)
    }))
}

fn estimate(study: &Study, stored: &Results, request: &Request, plan: &LlcPlan) -> Result<()> {
    let is_stated = !study.run.problem.learns_noise() && request.origin["llc.sampler"] != "auto";
    request.fill(study, plan.settings.chains as u64, |seeds, tick| {
        let centres: Vec<_> = seeds.iter().map(|seed| (*seed, stored.solutions[seed].weights())).collect();
        let item = |estimate| Item { estimate, chosen: (!is_stated).then(|| chosen(plan)) };
        Ok(plan.estimate(&*study.engine, &centres, tick).into_iter().map(item).collect())
    })
}

/// The LLCs of a few seeds, given in order, by another plan than the run's.
pub fn for_a_check(
    study: &Study,
    stored: &Results,
    plan: &LlcPlan,
    seeds: Vec<u64>,
) -> Result<BTreeMap<u64, LlcEstimate>> {
    let mut request = request(study, stored, &plan.settings, seeds);
    request.label = "llc check";
    estimate(study, stored, &request, plan)?;
    Ok(request.read::<Item>(&study.run)?.items.into_iter().map(|(seed, item)| (seed, item.estimate)).collect())
}

/// An estimate, with what a pilot chose for it if the settings leave anything open.
struct Item {
    estimate: LlcEstimate,
    chosen: Option<[f64; 6]>,
}

fn chosen(LlcPlan { settings, posterior_nbeta }: &LlcPlan) -> [f64; 6] {
    let [steps, burn_in, leapfrogs] = [settings.steps, settings.burn_in, settings.leapfrogs].map(|count| count as f64);
    [*posterior_nbeta, f64::from(settings.sampler == LlcSampler::Hmc), settings.step, steps, burn_in, leapfrogs]
}

impl Item {
    fn plan(&self, study: &Study) -> Option<LlcPlan> {
        let mut settings = study.run.settings.llc.clone();
        let Some([posterior_nbeta, is_hmc, step, steps, burn_in, leapfrogs]) = self.chosen else {
            return Some(LlcPlan { settings, posterior_nbeta: study.run.problem.temperature().fixed()? });
        };
        if settings.sampler == LlcSampler::Auto {
            settings.sampler = if is_hmc == 1.0 { LlcSampler::Hmc } else { LlcSampler::Corrected };
            settings.step = step;
            [settings.steps, settings.burn_in, settings.leapfrogs] =
                [steps, burn_in, leapfrogs].map(|count| count as usize);
        }
        Some(LlcPlan { settings, posterior_nbeta })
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
