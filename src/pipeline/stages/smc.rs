//! The reference posterior: round after round of replicates, and the ladder past them.
//!
//! Each round is stored by itself, and the run's posterior is the last that is whole. So is each colder rung, which is made
//! from the one before, so that going further later gives the same bits as asking at once.

use moonbayes_core::engine::EngineKind;
use moonbayes_core::error::Result;
use moonbayes_core::posterior::{Networks, Next, Posterior, Shortfall};
use moonbayes_core::reference::ColderRung;
use moonbayes_core::smc::{self, Density, Particles, Replicate, Round, Smc};
use moonbayes_core::stats::median;
use serde::{Deserialize, Serialize};

use super::checkpoint::Cached;
use super::checks;
use super::results::Results;
use super::stage::{Request, Stage};
use super::steps::Steps;
use crate::pipeline::open_run::OpenRun;
use crate::report::warnings;
use crate::settings::Settings;
use crate::store::cache_key::{self, Signature};
use crate::store::chunks::ChunkDir;
use crate::store::solutions::START;
use crate::store::{Cache, Run, legacy};
use crate::text::number;

const REVISION: u32 = 4;
/// The key, in the origin of a later round, of what was chosen for it.
const CHOSEN: &str = "chosen";
/// The work that more replicates for the cluster masses may always take, in core-minutes.
const LEAST_ALLOWANCE: f64 = 1.0;

pub(super) const STEPS: Steps = Steps {
    size: |Run { settings, problem, .. }| {
        let numbers = settings.smc.numbers_kept(problem.n(), problem.temperature(), problem.parameters());
        (numbers, "smc.particles, smc.replicates, smc.draws, smc.coldest or network.hidden")
    },
    compute,
    load,
};

/// What the rounds before have decided for a later one.
#[derive(Serialize, Deserialize)]
struct Chosen {
    replicates: usize,
    particles: usize,
    effort: f64,
    focus: Vec<f64>,
    expected_work: f64,
    earlier_evidence: Option<f64>,
    /// Their work, in core-minutes.
    spent: f64,
}

/// One round, as it is stored.
struct Attempt {
    round: Round,
    /// The work of the rounds before.
    spent: f64,
    request: Request,
}

impl Attempt {
    /// Colder rungs carry the replicates on and must be by the same sampler, so an older one will do only if it has them.
    fn first(run: &Run) -> Result<Self> {
        let smc = run.settings.smc;
        let left_out = ["smc.replicates", "smc.coldest", "smc.tolerance", "smc.budget", START];
        let cache_key = run.cache_key(&["smc.", "prior.", "likelihood."], &left_out);
        let request = Stage::Smc.request(REVISION, cache_key, (0..smc.replicates as u64).collect());
        let mut first = Self { round: smc.first_round(), spent: 0.0, request };
        let posterior = run.problem.temperature().fixed().unwrap_or(f64::INFINITY);
        let colder = smc::ladder::between(posterior, smc.coldest.unwrap_or(0.0));
        for revision in std::mem::take(&mut first.request.older) {
            let has_rungs = |engine| -> Result<bool> {
                let is_whole =
                    |&nbeta: &f64| first.at_rung(Signature { engine, revision }, nbeta).is_whole(run, revision);
                Ok(colder.iter().map(is_whole).collect::<Result<Vec<_>>>()?.iter().all(|&is_whole| is_whole))
            };
            let will_do = has_rungs(EngineKind::Simd)? || has_rungs(EngineKind::Candle)?;
            first.request.older.extend(will_do.then_some(revision));
        }
        Ok(first)
    }

    fn later(&self, chosen: Chosen) -> Self {
        let mut cache_key = self.request.cache_key.clone();
        cache_key.insert(CHOSEN.to_owned(), serde_json::json!(chosen).to_string());
        let mut request = Stage::Smc.request(REVISION, cache_key, self.request.ids.clone());
        request.older.clear();
        let Chosen { particles, effort, focus, expected_work, earlier_evidence, spent, .. } = chosen;
        let round = Round { particles, effort, focus, expected_work, earlier_evidence, draws: self.round.draws };
        Self { round, spent, request }
    }

    /// The last that is whole, or else the first.
    fn latest(run: &Run) -> Result<Self> {
        let mut latest = Self::first(run)?;
        for cache_key in ChunkDir::cache_keys(run.path(), Stage::Smc.about().folder)? {
            let Some(chosen) = cache_key.get(CHOSEN).and_then(|chosen| serde_json::from_str::<Chosen>(chosen).ok())
            else {
                continue;
            };
            if chosen.replicates == run.settings.smc.replicates && chosen.spent > latest.spent {
                let later = latest.later(chosen);
                if later.request.is_whole(run, REVISION)? {
                    latest = later;
                }
            }
        }
        Ok(latest)
    }

    fn at_rung(&self, made_by: Signature, nbeta: f64) -> Request {
        let mut request =
            Stage::Colder.request(made_by.revision, self.request.cache_key.clone(), self.request.ids.clone());
        // With a learned noise, which rung comes before this one depends on the replicates that are cooled together.
        if self.request.ids[0] > 0 {
            request.cache_key.insert("batch".to_owned(), format!("{:?}", self.request.ids));
        }
        request
            .cache_key
            .extend([("nbeta".to_owned(), format!("{nbeta:?}")), ("replicates".to_owned(), made_by.into())]);
        request.older.clear();
        request
    }

    fn sampler<'a>(&self, open_run: &'a OpenRun) -> Smc<'a> {
        Smc::new(Density::for_problem(&open_run.run.problem, &*open_run.engine), self.round.clone())
    }

    /// Computes this shard's replicates. If the budget stops any, it gives the least that the round would take.
    fn fill(&self, open_run: &OpenRun, results: &Results) -> Result<Option<f64>> {
        let (smc, count) = (self.sampler(open_run), self.request.ids.len() as f64);
        let allowance = (open_run.run.settings.smc.budget - self.spent) / count;
        let is_standardized = open_run.run.problem.data.scales.is_some();
        let forecasts = std::sync::Mutex::new(Vec::new());
        self.request.fill(open_run, smc::TICKS, |indices, tick| {
            let ended = smc.run(indices[0], allowance, &Cached::new(open_run, &self.request, indices[0]), tick);
            let ended = ended.map_err(|error| warnings::stalled(error, is_standardized, &results.advisor(open_run)))?;
            let overran =
                |overrun: smc::Overrun| forecasts.lock().expect("pushing does not panic").push(overrun.forecast);
            Ok(Vec::from_iter(ended.map_err(overran)))
        })?;
        let least = forecasts.into_inner().unwrap_or_default().into_iter().reduce(f64::min);
        if least.is_none() {
            Cached::clear(open_run, &self.request)?;
        }
        Ok(least.map(|least| count * least))
    }

    /// The engine that made the draws also checks them, so that no result depends on a later command's --engine.
    fn posterior(&self, run: &Run, made_by: Signature, replicates: Vec<Replicate>) -> Posterior {
        let model = Networks::new(run.problem.clone(), made_by.engine);
        Posterior::from_parts(model, legacy::round(&self.round, made_by.revision), replicates)
    }

    /// Adds the rung that `next_rung` asks for, again and again. One that is not stored is sampled only within this `budget`.
    fn cool(
        &self,
        open_run: &OpenRun,
        made_by: Signature,
        posterior: &mut Posterior,
        budget: f64,
        next_rung: impl Fn(&Posterior) -> Option<f64>,
    ) -> Result<()> {
        let smc = self.sampler(open_run);
        while let Some(nbeta) = next_rung(posterior) {
            let (request, (from, kept)) = (self.at_rung(made_by, nbeta), posterior.sampled().coldest());
            if self.spent + posterior.sampled().work() > budget && !request.is_whole(&open_run.run, made_by.revision)? {
                break;
            }
            request.fill(open_run, 1, |indices, tick| {
                let checkpoint = Cached::new(open_run, &request, indices[0]);
                let carried = smc.carry(
                    indices[0],
                    kept[(indices[0] - request.ids[0]) as usize],
                    [from, nbeta],
                    false,
                    &checkpoint,
                );
                tick(1);
                Ok(vec![carried])
            })?;
            Cached::clear(open_run, &request)?;
            posterior.add(ColderRung::from_replicates(
                nbeta,
                request.read::<(Particles, f64)>(&open_run.run)?.items.into_values(),
            ));
        }
        Ok(())
    }
}

/// If the settings or the solutions need the ladder to go further.
fn next_rung(run: &Run, results: &Results, posterior: &Posterior) -> Option<f64> {
    let Settings { smc, sgd, tempering, .. } = &run.settings;
    let losses: Vec<f64> = results.finite_solutions().iter().map(|solution| solution.loss).collect();
    if !results.status(Stage::Train).is_done() || losses.is_empty() {
        return posterior.next_rung(smc.coldest, None, None);
    }
    let inverse_d = tempering.greatest_inverse_d(if run.is_imported() { 0.0 } else { sgd.temperature });
    posterior.next_rung(smc.coldest, Some(median(&losses)), inverse_d)
}

/// What comes of asking for more replicates.
pub enum Batch {
    Sampled(Box<Posterior>),
    /// They are not stored, and this command may not sample them.
    Missing,
    /// They would take too much work, or the sampler that made the posterior is no longer there.
    OutOfReach,
}

/// More replicates of the posterior's own round, for its cluster masses alone, with a ladder that reaches `coldest`.
///
/// The posterior's own are batch 0. All the later ones together may take as much work as those did, or [`LEAST_ALLOWANCE`].
pub fn batch(open_run: &OpenRun, results: &Results, number: usize, coldest: f64, may_sample: bool) -> Result<Batch> {
    let (run, budget) = (&open_run.run, open_run.run.settings.smc.budget);
    let Some((own, made_by)) = results.sampled.as_ref().zip(results.status(Stage::Smc).signature) else {
        return Ok(Batch::OutOfReach);
    };
    let work = own.sampled().work();
    let allowance = work.max(LEAST_ALLOWANCE).min(budget - results.spent);
    if made_by.revision < REVISION || number as f64 * work > allowance {
        return Ok(Batch::OutOfReach);
    }
    let mut attempt = Attempt::latest(run)?;
    let count = attempt.request.ids.len() as u64;
    attempt.request.ids.iter_mut().for_each(|id| *id += number as u64 * count);
    attempt.request.older.clear();
    attempt.request.label = "smc masses";
    attempt.spent = results.spent + (number - 1) as f64 * work;

    let may_sample = may_sample && made_by.engine == open_run.context.engine;
    if !may_sample && !attempt.request.is_whole(run, REVISION)? {
        return Ok(Batch::Missing);
    }
    if attempt.fill(open_run, results)?.is_some() {
        return Ok(Batch::OutOfReach);
    }
    let mut posterior = attempt.posterior(run, made_by, attempt.request.read(run)?.items.into_values().collect());
    let budget = if may_sample { budget } else { 0.0 };
    attempt.cool(open_run, made_by, &mut posterior, budget, |so_far| so_far.next_rung(Some(coldest), None, None))?;
    Ok(match posterior.sampled().coldest().0 >= coldest {
        true => Batch::Sampled(posterior.into()),
        false if may_sample => Batch::OutOfReach,
        false => Batch::Missing,
    })
}

/// Where it is kept that the first round did not fit the budget, with the least that it would take.
fn overrun<'a>(run: &'a Run, attempt: &Attempt) -> Cache<'a> {
    let mut cache_key = attempt.request.cache_key.clone();
    cache_key.extend(cache_key::pick(&run.settings, &["smc.budget", "smc.replicates"], &[]));
    run.folder.cache("overrun", &cache_key)
}

/// A shard makes its part of the first round. Only a command that sees every replicate can tell what more is needed.
fn compute(open_run: &OpenRun, results: &Results) -> Result<()> {
    let (run, mut attempt) = (&open_run.run, Attempt::latest(&open_run.run)?);
    loop {
        if let Some(forecast) = attempt.fill(open_run, results)? {
            if attempt.spent == 0.0 {
                overrun(run, &attempt).write(&forecast);
            }
            return Ok(());
        }
        if open_run.context.shard.is_some() {
            return Ok(());
        }
        let loaded = attempt.request.read::<Replicate>(run)?;
        let made_by = loaded.signature.expect("every replicate is there");
        let mut posterior = attempt.posterior(run, made_by, loaded.items.into_values().collect());
        attempt.cool(open_run, made_by, &mut posterior, run.settings.smc.budget, |so_far| {
            next_rung(run, results, so_far)
        })?;

        let (key, spent) =
            (cache_key::digest(&attempt.request.dir(run)?.cache_key), attempt.spent + posterior.sampled().work());
        let check = || checks::compute(open_run, &key, &posterior);
        let Next::Try(round, why) = posterior.next(open_run.goal(), run.settings.smc.budget - spent, check) else {
            return Ok(());
        };
        open_run.context.note(&reason_for_more(why, &posterior, run));
        if made_by.revision < REVISION {
            attempt.request.older.clear();
        } else {
            let Round { particles, effort, focus, expected_work, earlier_evidence, .. } = round;
            attempt = attempt.later(Chosen {
                replicates: attempt.request.ids.len(),
                particles,
                effort,
                focus,
                expected_work,
                earlier_evidence,
                spent,
            });
        }
    }
}

fn reason_for_more(why: Shortfall, posterior: &Posterior, run: &Run) -> String {
    let reason = match why {
        Shortfall::WideEvidence => format!(
            "The log evidence is known only to within {} nats, and smc.tolerance is {}",
            number(posterior.log_evidence().high() - posterior.log_evidence().value),
            run.settings.smc.tolerance
        ),
        Shortfall::FailedCheck => "The posterior failed a check".to_owned(),
        Shortfall::FewEffectiveDraws => "The posterior's draws are worth too few independent ones".to_owned(),
    };
    format!("{reason}, so it is sampled again with more work.")
}

/// Once every replicate of a round is there, they become the run's posterior, with as many colder rungs as it needs and has.
fn load(open_run: &OpenRun, results: &mut Results) -> Result<()> {
    let (run, attempt) = (&open_run.run, Attempt::latest(&open_run.run)?);
    let replicates = results.take(open_run, Stage::Smc, Some(attempt.request.clone()))?;
    let status = results.status(Stage::Smc);
    let Some(made_by) = status.signature.filter(|_| status.is_done()) else {
        results.overrun = overrun(run, &attempt).read();
        return Ok(());
    };
    let mut posterior = attempt.posterior(run, made_by, replicates.into_values().collect());
    let coldest = run.settings.smc.coldest;
    while let Some(nbeta) = next_rung(run, results, &posterior) {
        let request = attempt.at_rung(made_by, nbeta);
        let replicates = match coldest.is_some_and(|coldest| nbeta <= coldest) {
            true => results.take::<(Particles, f64)>(open_run, Stage::Colder, Some(request))?,
            false => request.read(run)?.items,
        };
        if replicates.len() < attempt.request.ids.len() {
            break;
        }
        posterior.add(ColderRung::from_replicates(nbeta, replicates.into_values()));
    }
    results.spent = attempt.spent + posterior.sampled().work();
    results.is_checked = checks::recall(open_run, &results.status(Stage::Smc).key, &posterior);
    results.sampled = Some(posterior);
    Ok(())
}

/// Makes the checks of the posterior that has been read, unless they are known.
pub(super) fn check(open_run: &OpenRun, results: &mut Results) {
    if let Some(posterior) = &results.sampled {
        checks::compute(open_run, &results.status(Stage::Smc).key, posterior);
        results.is_checked = true;
    }
}
