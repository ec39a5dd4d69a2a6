//! The posterior's sampler: annealing from the prior, moved by HMC. It tunes itself.
//!
//! Sequential Monte Carlo (SMC) takes weighted particles down a ladder of temperatures, with draws at each rung, and back
//! up, which shows how far they lagged. Independent chains are cooled quickly, and then stay at the posterior until they
//! have mixed. This module runs one round of either; [`crate::posterior`] decides which rounds there are.
//!
//! Each module imports only those before it.

mod budget;
mod curve;
pub mod ladder;

mod round;

mod context;
mod system;

mod schedule;

pub mod chains;
mod settings;

mod annealing;

use serde::{Deserialize, Serialize};

use crate::engine::{Accelerator, Engine, losses};
use crate::error::Result;
use crate::kernel::{Accelerated, Cpu, Device, Population, Rotation};
use crate::model::noise::Temperature;
use crate::model::prior::Prior;
use crate::parallel::{self, Tick};
use crate::random::Key;
use crate::stats::mean;
use annealing::Annealing;
use context::Context;
use schedule::{Schedule, Step};
use system::ParticleSystem;

pub use crate::kernel::hmc::Tuning;
pub use crate::kernel::{Density, Particles};
pub use budget::Budget;
pub use curve::Curve;
pub use round::{ChainProgress, ChainState, DrawCount, FinishedRound, Kind, Replicate, Round};
pub use settings::SmcSettings;

/// The number of times that a replicate ticks.
pub const TICKS: u64 = 1000;
/// Moves usually grow longer by this factor from one rung to the next.
const USUAL_LENGTHENING: f64 = 1.19;
/// The number of short legs that tune particles which come with no tuning.
const WARM_UP_LEGS: usize = 6;
/// The most moves between such particles' draws, at the usual effort.
const MAX_SPACING_AFTER_WARM_UP: f64 = 6.0;

/// Where a replicate's unfinished work may be kept. Going on from there gives the same bits as never stopping.
pub trait Checkpoint {
    fn resume(&self) -> Option<Vec<u8>>;
    /// Called after every segment. The work `must` be kept if it stops there.
    fn offer(&self, underway: &dyn Fn() -> Vec<u8>, must: bool);
}

/// Keeps nothing.
impl Checkpoint for () {
    fn resume(&self) -> Option<Vec<u8>> {
        None
    }
    fn offer(&self, _: &dyn Fn() -> Vec<u8>, _: bool) {}
}

/// A replicate's number, and where its unfinished work is kept.
pub type Slot<'a> = (u64, &'a dyn Checkpoint);

/// A replicate's unfinished work.
#[derive(Serialize, Deserialize)]
enum Task {
    Annealing(Box<Annealing>),
    Schedule(Box<Schedule>),
}

/// What a task leaves.
enum Finished {
    Replicate(Box<Replicate>),
    Schedule(Box<Schedule>),
}

impl Task {
    fn schedule(&mut self) -> &mut Schedule {
        match self {
            Self::Annealing(annealing) => &mut annealing.schedule,
            Self::Schedule(schedule) => schedule,
        }
    }

    fn work(&self) -> f64 {
        match self {
            Self::Annealing(annealing) => annealing.work(),
            Self::Schedule(schedule) => schedule.work,
        }
    }

    /// The work that is expected in all, and the least that it could well be.
    fn forecasts(&self, context: &Context) -> [f64; 2] {
        let [expected, if_moves_stay] = match self {
            Self::Annealing(annealing) => [USUAL_LENGTHENING, 1.0].map(|factor| annealing.forecast(context, factor)),
            Self::Schedule(schedule) => {
                let stays = schedule.steps.iter().filter(|step| matches!(step, Step::Stay { .. }));
                let left =
                    Step::moves(stays, context, &schedule.system) * schedule.system.work_of_a_move(context.density);
                [schedule.work + left; 2]
            }
        };
        [expected, (expected / 8.0).max(if_moves_stay / 3.0)]
    }
}

pub struct Sampler<'a> {
    context: Context<'a>,
    device: Box<dyn Device + 'a>,
    /// What takes networks to the coordinates of the context's density.
    rotation: Option<&'a Rotation>,
}

impl<'a> Sampler<'a> {
    /// The `density` is that of the turned features, if there is a `rotation`.
    pub fn new(density: Density<'a>, rotation: Option<&'a Rotation>, round: Round) -> Self {
        Self { context: Context::new(density, round), device: Box::new(Cpu::new(density)), rotation }
    }

    /// Makes its moves on a GPU, which must have the density's loss.
    pub fn on(self, accelerator: &'a dyn Accelerator) -> Self {
        Self { device: Box::new(Accelerated::new(self.context.density, accelerator)), ..self }
    }

    /// Makes these replicates, side by side on the device. One that the `budget` stops is `None`.
    ///
    /// Every round but one of SMC and the first of chains goes on from `earlier` replicates, which have the chains or the
    /// accepted draws.
    pub fn replicates(
        &self,
        slots: &[Slot],
        earlier: &[Replicate],
        budget: &Budget,
        tick: Tick,
    ) -> Result<Vec<Option<Replicate>>> {
        let round = &self.context.round;
        let finished = self.run(slots, |index| self.start(index, earlier.get(index as usize)), budget, tick)?;
        let replicate = |(finished, index): (Finished, u64)| match finished {
            Finished::Replicate(mut replicate) => {
                replicate.rungs.iter_mut().chain([&mut replicate.posterior]).for_each(|draws| self.turn_back(draws));
                *replicate
            }
            Finished::Schedule(schedule) => {
                let mut replicate = Replicate { work: schedule.work, ..earlier[index as usize].clone() };
                if let (Kind::Chains { moves, earlier }, Some(state)) = (&round.kind, &mut replicate.chains) {
                    let mut later = schedule.draws();
                    self.turn_back(&mut later);
                    let lengths = [earlier[earlier.len() - 1].moves, *moves];
                    replicate.posterior = chains::joined(&replicate.posterior, &later, lengths, round.chain_length());
                    state.tuning = schedule.system.tuning;
                } else {
                    replicate.backward = Some(Curve::from_backward_pass(schedule.log_zs));
                    replicate.posterior = Particles::default();
                }
                replicate
            }
        };
        Ok(finished.into_iter().zip(slots).map(|(one, slot)| one.map(|one| replicate((one, slot.0)))).collect())
    }

    fn start(&self, index: u64, earlier: Option<&Replicate>) -> Result<Task> {
        let context = &self.context;
        let (density, round) = (context.density, &context.round);
        // Each round has random numbers of its own.
        let purpose = match round.kind {
            Kind::Smc => "smc",
            Kind::Chains { .. } => "chains",
            Kind::BackwardPass => "backward pass",
            Kind::Ladder => "ladder",
            Kind::Evidence => "evidence",
        };
        let key = Key::new(purpose).with(index).with(round.spent.to_bits());
        let from_prior = || draw_from_prior(density.engine, density.prior, round.population(), key.with(0));
        let last_draws = |earlier: &Replicate| self.turned(earlier.posterior.last_of_each(round.population()));
        let (earlier, state) = match earlier {
            Some(earlier @ Replicate { chains: Some(state), .. }) if round.has_chains() => (earlier, state),
            _ => {
                let accepted = if round.kind.gives_draws() { None } else { earlier.map(last_draws) };
                return Ok(Task::Annealing(Annealing::new(context, key, &from_prior(), accepted)?.into()));
            }
        };
        let losses = &earlier.posterior.losses;
        let nbeta_at = |loss: f64| match density.temperature {
            Temperature::Fixed(nbeta) => nbeta,
            Temperature::Learned(prior) => prior.best_nbeta(loss),
        };
        let population = Population::new(key, &last_draws(earlier), nbeta_at(mean(losses)), true);
        let system = ParticleSystem::new(population, state.tuning.clone());
        let schedule = if let Kind::Chains { moves, earlier } = &round.kind {
            let steps = chains::steps(earlier[earlier.len() - 1].moves, *moves, round.chain_length());
            Schedule::new(system, steps).drawing_noise()
        } else {
            // With a learned noise, the pass starts past every noise that the chains have drawn.
            let coldest = 2.0 * nbeta_at(losses.iter().copied().fold(f64::INFINITY, f64::min));
            annealing::backward_pass(context, &annealing::approach(context, &from_prior())?, system, coldest)
        };
        Ok(Task::Schedule(schedule.into()))
    }

    /// Anneals each replicate from its draws at one nβ, and gives `many` or a few draws at another, with their work.
    pub fn anneal_to<'d>(
        &self,
        slots: &[Slot],
        draws: &dyn Fn(u64) -> &'d Particles,
        [from, to]: [f64; 2],
        many: bool,
        tick: Tick,
    ) -> Result<Vec<(Particles, f64)>> {
        let context = &self.context;
        let start = |index: u64| {
            let key = Key::new("carried").with(index).with(to.to_bits());
            let particles = self.turned(draws(index).last_of_each(context.round.particles));
            let system = ParticleSystem::untuned(context.density, Population::new(key, &particles, from, false));
            let mut steps = vec![Step::warm_up(2); WARM_UP_LEGS];
            steps.extend(ladder::on_the_way(from, to).into_iter().map(Step::anneal_to));
            let max_spacing = (MAX_SPACING_AFTER_WARM_UP * context.round.moves().sqrt()).ceil() as usize;
            steps.extend(if many {
                annealing::many_draws(context, max_spacing)
            } else {
                annealing::few_draws(context)
            });
            Ok(Task::Schedule(Schedule::new(system, steps).into()))
        };
        let draws_and_work = |finished: Option<Finished>| {
            let Some(Finished::Schedule(schedule)) = finished else { unreachable!("nothing stops a schedule") };
            let mut draws = schedule.draws();
            self.turn_back(&mut draws);
            (draws, schedule.work)
        };
        Ok(self.run(slots, start, &Budget::unlimited(), tick)?.into_iter().map(draws_and_work).collect())
    }

    fn turned(&self, mut particles: Particles) -> Particles {
        self.rotation.inspect(|rotation| rotation.apply(&mut particles));
        particles
    }

    fn turn_back(&self, particles: &mut Particles) {
        self.rotation.inspect(|rotation| rotation.undo(particles));
    }

    /// Runs the tasks until each has ended or the budget has stopped it. The device gets a segment of each in one call.
    fn run(
        &self,
        slots: &[Slot],
        start: impl Fn(u64) -> Result<Task>,
        budget: &Budget,
        tick: Tick,
    ) -> Result<Vec<Option<Finished>>> {
        struct Running {
            slot: usize,
            task: Task,
            ticks: u64,
        }
        let context = &self.context;
        let offer = |running: &Running, must: bool| {
            let bytes = || postcard::to_allocvec(&running.task).expect("a task has a fixed layout");
            slots[running.slot].1.offer(&bytes, must);
        };
        let mut all = Vec::new();
        for (slot, (index, checkpoint)) in slots.iter().enumerate() {
            let resumed: Option<Task> = checkpoint.resume().and_then(|bytes| postcard::from_bytes(&bytes).ok());
            let task = resumed.map_or_else(|| start(*index), Ok)?;
            budget.add(task.work());
            all.push(Running { slot, task, ticks: 0 });
        }
        let mut finished: Vec<Option<Finished>> = slots.iter().map(|_| None).collect();
        while !all.is_empty() {
            let prepare = |one: &mut Running| one.task.schedule().prepare(context, self.device.max_segment_work());
            let mut works = parallel::map(&mut all, prepare).into_iter();
            all.retain_mut(|running| {
                let next = works.next().expect("one for each task");
                let [expected, least] = running.task.forecasts(context);
                let share = running.task.work() / expected.max(context.round.expected_work);
                let due = ((TICKS as f64 * share) as u64).clamp(running.ticks, TICKS - 1);
                tick(due - std::mem::replace(&mut running.ticks, due));
                let goes_on = budget.take(next, least);
                if !goes_on {
                    offer(running, true);
                }
                goes_on
            });
            let traces = self.device.run(parallel::map(&mut all, |one| one.task.schedule().next_job(context)))?;
            for (mut running, trace) in std::mem::take(&mut all).into_iter().zip(traces) {
                running.task.schedule().finish_segment(context, trace);
                let replicate = match &mut running.task {
                    Task::Annealing(annealing) if annealing.schedule.is_over() => annealing.advance(context),
                    _ => None,
                };
                finished[running.slot] = match (replicate, running.task) {
                    (Some(replicate), _) => Some(Finished::Replicate(replicate.into())),
                    (None, Task::Schedule(schedule)) if schedule.is_over() => Some(Finished::Schedule(schedule)),
                    (None, task) => {
                        let running = Running { task, ..running };
                        offer(&running, false);
                        all.push(running);
                        continue;
                    }
                };
                tick(TICKS - running.ticks);
            }
        }
        Ok(finished)
    }
}

/// Draws `count` networks from the prior, and computes their losses.
pub fn draw_from_prior(engine: &dyn Engine, prior: &Prior, count: usize, key: Key) -> Particles {
    let draws: Vec<_> = (0..count as u64).map(|slot| prior.draw(key.with(slot))).collect();
    Particles { particles: draws.concat(), losses: losses(engine, &draws) }
}

#[cfg(test)]
mod tests;
