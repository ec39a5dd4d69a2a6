//! The one loop over rounds, for the library and the command: first the draws, then the ladder, then the evidence.

use super::rounds::{Next, Plan, Planner, Shortfall};
use super::store::Store;
use super::{Model, Posterior};
use crate::checks::{Checks, Quantity};
use crate::error::Result;
use crate::parallel::Tick;
use crate::reference::{Basis, ColderRung, Sampled};
use crate::sampler::{Budget, FinishedRound, Kind, Particles, Replicate, Round, Slot, SmcSettings};

/// With no tolerance stated, the evidence may always take this many core-minutes.
const MIN_WORK_FOR_EVIDENCE: f64 = 1.0;

/// What a posterior is wanted for, beside draws that pass their checks. Nothing here changes the draws, unless the work
/// shows that they are wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Goal {
    /// It counts only if no tolerance is stated.
    pub evidence: EvidenceGoal,
    /// If there are solutions: their median loss, which the ladder should reach.
    pub loss: Option<f64>,
    /// An nβ that the ladder should reach, if it is near.
    pub nbeta: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EvidenceGoal {
    /// Whatever the two passes give.
    #[default]
    Any,
    /// The usual tolerance, with as much work again as the draws took.
    IfCheap,
    /// The usual tolerance, up to the budget.
    Narrow,
}

pub enum Outcome<M> {
    Sampled(Box<Posterior<M>>),
    /// There are draws with this nβ, and the store has not given their checks.
    Unchecked {
        nbeta: f64,
    },
    /// No round is whole. If the budget stopped the first, this is the least that it would take.
    Missing {
        overrun: Option<f64>,
    },
}

pub struct Driver<'a> {
    pub settings: SmcSettings,
    pub goal: Goal,
    pub store: &'a dyn Store,
}

/// How a phase of the work ends.
enum Progress {
    Done,
    /// There are new draws, or the present ones have been shown to be wrong.
    Again,
    Unchecked,
}

/// A round that was not made. If the budget stopped it, this is the least that it would take.
struct NotMade(Option<f64>);

impl Driver<'_> {
    /// Takes what the store has, and adds what the goal needs. A posterior that has no round yet begins with the `first`.
    pub fn run<M: Model>(&self, model: M, first: Round) -> Result<Outcome<M>> {
        let draws = match self.store.latest(&|round| round.kind.gives_draws())? {
            Some(draws) => draws,
            None => match self.make(&model, first, None, &[], self.settings.budget)? {
                Ok(draws) => draws,
                Err(NotMade(overrun)) => return Ok(Outcome::Missing { overrun }),
            },
        };
        let sampled = Sampled::new(model.density(), draws);
        let mut posterior = Posterior::unchecked(model, sampled);
        loop {
            match self.improve(&mut posterior)? {
                Progress::Done => return Ok(Outcome::Sampled(posterior.into())),
                Progress::Again => (),
                Progress::Unchecked => return Ok(Outcome::Unchecked { nbeta: posterior.nbeta() }),
            }
        }
    }

    /// All the work that goes with the present draws.
    fn improve<M: Model>(&self, posterior: &mut Posterior<M>) -> Result<Progress> {
        let sampled = &mut posterior.sampled;
        let adds_to = Some(sampled.draws.fingerprint());
        let later = [Kind::BackwardPass, Kind::Ladder, Kind::Evidence];
        for (kind, kept) in later.iter().zip([&mut sampled.backward_pass, &mut sampled.ladder, &mut sampled.evidence]) {
            if kept.is_none() {
                *kept = self.store.latest(&|round| round.kind == *kind && round.adds_to == adds_to)?;
            }
        }
        let density = posterior.model.density();
        let fingerprint = sampled.draws.fingerprint().to_string();
        let Some(checks) = self.store.checks("reference", &fingerprint, &|| Checks::for_draws(density, sampled)) else {
            return Ok(Progress::Unchecked);
        };
        sampled.unusable_from = if sampled.basis() == Basis::Mixing { 0.0 } else { f64::INFINITY };
        posterior.checks = checks;
        posterior.checks.join(&Checks::for_lost_mode(density, sampled));
        posterior.work_needed = 0.0;

        match self.planner(posterior).for_draws(&posterior.checks) {
            Next::Done => (),
            Next::Stalled => posterior.is_stalled = true,
            Next::Try(plan) => {
                if let Some(draws) = self.follow(posterior, plan, f64::INFINITY)? {
                    posterior.sampled = Sampled::new(posterior.density(), draws);
                    return Ok(Progress::Again);
                }
            }
        }
        if !posterior.is_trusted() {
            return Ok(Progress::Done);
        }
        if self.planner(posterior).lacks_backward_pass() {
            let round = self.planner(posterior).backward_pass();
            let made = self.make(&posterior.model, round, None, &posterior.sampled.draws.replicates, f64::INFINITY)?;
            posterior.sampled.backward_pass = made.ok();
            if has_lost_a_mode(posterior) {
                return Ok(Progress::Again);
            }
        }
        for phase in [Self::add_ladder, Self::add_colder_rungs, Self::narrow_evidence] {
            match phase(self, posterior)? {
                Progress::Done => (),
                other => return Ok(other),
            }
        }
        // This check is listed as it would be if every round had been there from the start.
        posterior.checks.all.retain(|check| check.quantity != Quantity::LostMode);
        posterior.checks.join(&Checks::for_lost_mode(posterior.model.density(), &posterior.sampled));
        Ok(Progress::Done)
    }

    /// Chains get a ladder if it is needed, or if it is a cheap way to the evidence.
    fn add_ladder<M: Model>(&self, posterior: &mut Posterior<M>) -> Result<Progress> {
        if posterior.sampled.basis() == Basis::Evidence {
            return Ok(Progress::Done);
        }
        let is_needed = self.settings.coldest.is_some() || self.goal.loss.is_some();
        loop {
            let mut checks = Checks::default();
            if let Some(ladder) = &posterior.sampled.ladder {
                let check = || Checks::for_ladder(posterior.density(), &posterior.sampled, ladder);
                let Some(found) = self.store.checks("ladder", &ladder.fingerprint().to_string(), &check) else {
                    return Ok(Progress::Unchecked);
                };
                checks = found;
                posterior.ladder_failure = checks.failure();
                if checks.is_sound() {
                    posterior.sampled.unusable_from = f64::INFINITY;
                    posterior.checks.join(&checks);
                }
            }
            let Some(plan) = self.planner(posterior).for_ladder(&checks) else { return Ok(Progress::Done) };
            let allowance = if is_needed { f64::INFINITY } else { self.allowance_for_evidence(&posterior.sampled) };
            let is_for_evidence = plan.in_all <= allowance && self.planner(posterior).for_evidence(allowance).is_some();
            if !is_needed && !is_for_evidence {
                return Ok(Progress::Done);
            }
            let Some(ladder) = self.follow(posterior, plan, allowance)? else { return Ok(Progress::Done) };
            posterior.sampled.ladder = Some(ladder);
            if has_lost_a_mode(posterior) {
                return Ok(Progress::Again);
            }
        }
    }

    /// A rung that fails its checks only ends the ladder.
    fn add_colder_rungs<M: Model>(&self, posterior: &mut Posterior<M>) -> Result<Progress> {
        if !posterior.reference().has_ladder {
            return Ok(Progress::Done);
        }
        self.cool(&posterior.model, &mut posterior.sampled, self.settings.coldest)?;
        let sampled = &posterior.sampled;
        let Some(last) = sampled.colder.last() else { return Ok(Progress::Done) };
        let fingerprint =
            format!("{} {:?}", sampled.round_of_the_rungs().fingerprint(), (sampled.colder.len(), last.nbeta));
        let check = || Checks::for_colder_rungs(posterior.density(), sampled);
        let Some(mut checks) = self.store.checks("colder", &fingerprint, &check) else {
            return Ok(Progress::Unchecked);
        };
        let end = checks.first_failure().unwrap_or(f64::INFINITY);
        checks.all.retain(|check| check.nbeta <= end);
        posterior.ladder_failure = checks.failure();
        checks.all.retain(|check| check.nbeta < end);
        posterior.checks.join(&checks);
        posterior.sampled.unusable_from = end;
        Ok(Progress::Done)
    }

    /// Adds each colder rung from the one before, so that going further later gives the same bits as asking at once.
    fn cool(&self, model: &impl Model, sampled: &mut Sampled, coldest: Option<f64>) -> Result<()> {
        loop {
            let planner = Planner { density: model.density(), settings: self.settings, sampled };
            let Some(nbeta) = planner.next_rung(coldest, self.goal.loss, self.goal.nbeta) else { return Ok(()) };
            let round = &sampled.round_of_the_rungs().round;
            let (from, kept) = sampled.coldest();
            let make = |slots: &[Slot], _: &[(Particles, f64)], tick: Tick| {
                let draws = |index: u64| kept[index as usize % kept.len()];
                let cooled =
                    model.fastest_sampler(round.clone())?.anneal_to(slots, &draws, [from, nbeta], false, tick)?;
                Ok(cooled.into_iter().map(Some).collect())
            };
            let is_affordable = sampled.spent() <= self.settings.budget;
            let Some(replicates) = self.store.rung(round, nbeta, is_affordable.then_some(&make))? else {
                return Ok(());
            };
            sampled.colder.push(ColderRung::from_replicates(nbeta, replicates));
        }
    }

    fn narrow_evidence<M: Model>(&self, posterior: &mut Posterior<M>) -> Result<Progress> {
        loop {
            let allowance = self.allowance_for_evidence(&posterior.sampled);
            let left = allowance.min(self.settings.budget - posterior.sampled.spent());
            let Some(plan) = self.planner(posterior).for_evidence(left) else { return Ok(Progress::Done) };
            let Some(evidence) = self.follow(posterior, plan, allowance)? else { return Ok(Progress::Done) };
            posterior.sampled.evidence = Some(evidence);
            if has_lost_a_mode(posterior) {
                return Ok(Progress::Again);
            }
        }
    }

    /// The work that may still go into the evidence, if the budget has it.
    fn allowance_for_evidence(&self, sampled: &Sampled) -> f64 {
        match self.goal.evidence {
            _ if self.settings.states_tolerance() => f64::INFINITY,
            EvidenceGoal::Any => 0.0,
            EvidenceGoal::IfCheap => {
                let used: f64 = sampled.ladder.iter().chain(&sampled.evidence).map(FinishedRound::spent).sum();
                sampled.draws.spent().max(MIN_WORK_FOR_EVIDENCE) - used
            }
            EvidenceGoal::Narrow => f64::INFINITY,
        }
    }

    fn planner<'a, M: Model>(&self, posterior: &'a Posterior<M>) -> Planner<'a> {
        Planner { density: posterior.density(), settings: self.settings, sampled: &posterior.sampled }
    }

    /// Makes the plan's round, if it fits the budget and the `allowance`. If not, the posterior notes what it needs.
    fn follow<M: Model>(
        &self,
        posterior: &mut Posterior<M>,
        plan: Plan,
        allowance: f64,
    ) -> Result<Option<FinishedRound>> {
        let spent = posterior.sampled.spent();
        let left = allowance.min(self.settings.budget - spent);
        let mut needed = plan.in_all;
        if plan.least <= left {
            match self.make(&posterior.model, plan.round, Some(plan.why), &posterior.sampled.draws.replicates, left)? {
                Ok(finished) => return Ok(Some(finished)),
                Err(NotMade(overrun)) => needed = needed.max(overrun.unwrap_or(0.0)),
            }
        }
        if posterior.work_needed == 0.0 {
            posterior.work_needed = spent + needed;
        }
        Ok(None)
    }

    /// A round that takes no more work than `limit`, and goes on from the `earlier` replicates.
    fn make(
        &self,
        model: &impl Model,
        round: Round,
        why: Option<Shortfall>,
        earlier: &[Replicate],
        limit: f64,
    ) -> Result<Result<FinishedRound, NotMade>> {
        let forecast = std::cell::Cell::new(None);
        let make = |slots: &[Slot], stored: &[Replicate], tick: Tick| {
            // A shard has its share of the budget.
            let count = slots.len() + stored.len();
            let share = count as f64 / self.settings.replicates as f64;
            let budget = Budget::new(share * limit, count);
            budget.add(stored.iter().map(|replicate| replicate.work).sum());
            let replicates = model.fastest_sampler(round.clone())?.replicates(slots, earlier, &budget, tick)?;
            forecast.set(budget.overrun().map(|overrun| overrun / share));
            Ok(replicates)
        };
        Ok(match self.store.replicates(&round, why, &make)? {
            Some(replicates) => Ok(FinishedRound { round, replicates }),
            None => Err(NotMade(self.store.overrun(&round, forecast.get()))),
        })
    }

    /// More replicates of the round of SMC that gave the posterior's draws, with a ladder that reaches `coldest`. The store
    /// decides their numbers. They are not checked.
    pub fn more_replicates<M: Model>(&self, posterior: &Posterior<M>, coldest: f64) -> Result<Option<Sampled>> {
        let round = posterior.sampled.draws.round.clone();
        let Ok(draws) = self.make(&posterior.model, round, None, &[], self.settings.budget)? else { return Ok(None) };
        let mut sampled = Sampled::new(posterior.density(), draws);
        self.cool(&posterior.model, &mut sampled, Some(coldest))?;
        Ok((sampled.coldest().0 >= coldest).then_some(sampled))
    }
}

fn has_lost_a_mode<M: Model>(posterior: &Posterior<M>) -> bool {
    !Checks::for_lost_mode(posterior.density(), &posterior.sampled).is_sound()
}
