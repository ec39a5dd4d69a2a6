//! How much work a posterior needs: round after round, until it meets its goal or the budget ends.

use std::sync::OnceLock;

use super::{Model, Posterior};
use crate::checks::{MAX_LOG_EVIDENCE_SD, Quantity};
use crate::error::{Result, input, require};
use crate::free_energy::evidence;
use crate::limits;
use crate::parallel;
use crate::reference::{ColderRung, Sampled};
use crate::smc::{Curve, Round, Smc, SmcSettings, ladder};
use crate::stats::{mean_of, median, number};

/// A round has from so many to so many times the work of the one before.
const GROWTH: [f64; 2] = [2.0, 16.0];
/// A failed check does not say how much more work it needs. It gets this many times as much.
const AFTER_A_FAILURE: f64 = 4.0;
/// A round aims this far inside the tolerance, so that it seldom takes another.
const MARGIN: f64 = 0.8;
/// A leg's share of the work changes by at most these factors from one round to the next.
const REFOCUS: [f64; 2] = [0.4, 8.0];
const MOST_PARTICLES: usize = 1024;
/// The posterior's draws should be worth so many independent ones for a comparison, or this share of their number.
const EFFECTIVE_DRAWS: f64 = 256.0;
const EFFECTIVE_SHARE: f64 = 0.25;
/// The ladder goes by itself to at most this many times the posterior's nβ. Networks that fit perfectly match no nβ at all.
const REACH: f64 = 64.0;

/// What a posterior is wanted for, beside passing its checks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// The log evidence, with a 95% interval of this half-width.
    Evidence(f64),
    /// Comparisons with its draws.
    Draws,
}

/// Why a round is not enough.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortfall {
    WideEvidence,
    FailedCheck,
    FewEffectiveDraws,
}

/// What is to follow a round.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    Done,
    Try(Round, Shortfall),
    /// The goal is expected to take at least so many core-minutes more, and no round that could help fits the budget.
    TooCostly(f64),
}

#[doc(hidden)]
impl<M: Model> Posterior<M> {
    /// With so many core-minutes `left`. The checks are slow, so they are made only if the evidence asks for no more work.
    /// `before_checks` is called first.
    pub fn next(&self, goal: Goal, left: f64, before_checks: impl FnOnce()) -> Next {
        let (round, work, reference) = (&self.sampled.round, self.sampled.work(), self.sampled.reference());
        let found = evidence::forward_log_evidence(self.density(), &reference);
        let earlier_evidence = round.earlier_evidence.into_iter().chain(found).reduce(f64::max);
        let differs_by_mode = evidence::differs_by_mode(self.density(), &reference);
        // `least` times the work is needed for it to be of any use, and `wanted` to meet the goal.
        let grown = |why: Shortfall, least: f64, wanted: f64, adds_particles: bool| {
            // Earlier releases did not count their work.
            let affordable = if work > 0.0 { left / work } else { f64::INFINITY };
            if affordable < least.max(GROWTH[0]) {
                return Next::TooCostly(wanted.max(GROWTH[0]) * work);
            }
            let growth = wanted.clamp(GROWTH[0], GROWTH[1].max(1.0 / round.effort)).min(affordable).floor();
            let more = if adds_particles && round.particles < MOST_PARTICLES { growth.min(4.0) } else { 1.0 };
            // The draws grow more slowly than the passes.
            let expected_work = 0.7 * growth * work / self.sampled.replicates.len() as f64;
            let effort = round.effort * growth / more.sqrt();
            Next::Try(
                Round {
                    particles: round.particles * more as usize,
                    effort,
                    draws: round.draws,
                    focus: self.focus(),
                    expected_work,
                    earlier_evidence,
                },
                why,
            )
        };
        // An error shrinks as the root of the work, and a lag as the work itself.
        let needed = |now: f64, aim: f64| libm::pow(now / aim, 1.7);

        let scatter = evidence::scatter(self.density(), &reference).unwrap_or(0.0);
        let (to_be_trusted, evidence) = (scatter / MAX_LOG_EVIDENCE_SD, self.log_evidence());
        let for_evidence = match goal {
            Goal::Evidence(tolerance)
                if evidence.high() - evidence.value > tolerance && reference.passes().is_some() =>
            {
                grown(
                    Shortfall::WideEvidence,
                    to_be_trusted,
                    needed(evidence.high() - evidence.value, MARGIN * tolerance),
                    differs_by_mode,
                )
            }
            _ => Next::Done,
        };
        if let Next::Try(..) = for_evidence {
            return for_evidence;
        }
        before_checks();
        let draws = &reference.posterior().draws;
        if self.checks().noises_differ() {
            Next::Done
        } else if let Some(failure) = self.checks().failure() {
            let wanted = needed(scatter, 0.5 * MAX_LOG_EVIDENCE_SD).max(AFTER_A_FAILURE).max(1.0 / round.effort);
            let has_too_few_modes = match failure.check.quantity {
                Quantity::LostMode => true,
                _ if to_be_trusted >= 1.0 => differs_by_mode,
                // The replicates lag little, and still differ.
                quantity => quantity == Quantity::Agreement,
            };
            grown(Shortfall::FailedCheck, to_be_trusted, wanted, has_too_few_modes)
        } else if goal == Goal::Draws
            && draws.ess_fraction < EFFECTIVE_SHARE.min(EFFECTIVE_DRAWS / draws.len() as f64)
            // Each particle is worth a draw, even if it never moves.
            && ((round.particles * reference.replicates.len()) as f64) < EFFECTIVE_DRAWS
        {
            grown(Shortfall::FewEffectiveDraws, 0.0, AFTER_A_FAILURE, true)
        } else {
            for_evidence
        }
    }

    /// How the next round should share its moves among the legs.
    ///
    /// The two passes differ most where a leg is slow to mix, as at a change of phase. The sum of their squared differences
    /// is least if each leg's moves grow as the root of its own, over its work.
    fn focus(&self) -> Vec<f64> {
        let (replicates, density) = (&self.sampled.replicates, self.density());
        let Some(passes) = self.sampled.reference().passes() else { return Vec::new() };
        let legs = replicates.iter().map(|replicate| replicate.leg_works.len()).min().unwrap_or(0);
        let ends = [vec![0.0], ladder::rungs(density.engine.points(), density.temperature)].concat();
        let squared_difference = |leg: usize| {
            let gain = |curve: &Curve| curve.at(ends[leg + 1]) - curve.at(ends[leg]);
            mean_of(&passes, |[forward, backward]| (gain(backward) - gain(forward)).powi(2))
        };
        // A few replicates say little of one leg, so its neighbours count too.
        let smoothed =
            |leg: usize| mean_of([leg.saturating_sub(1), leg, leg, (leg + 1).min(legs - 1)], squared_difference);
        let works: Vec<f64> = (0..legs).map(|leg| mean_of(replicates, |replicate| replicate.leg_works[leg])).collect();
        let at_the_same_work = |factors: Vec<f64>| {
            let scale =
                works.iter().sum::<f64>() / factors.iter().zip(&works).map(|(factor, work)| factor * work).sum::<f64>();
            factors.into_iter().map(move |factor| scale * factor)
        };
        let ideal = at_the_same_work((0..legs).map(|leg| (smoothed(leg) / works[leg]).sqrt().max(1e-9)).collect());
        let factors = at_the_same_work(ideal.map(|factor| factor.clamp(REFOCUS[0], REFOCUS[1])).collect());
        let before = &self.sampled.round.focus;
        factors.enumerate().map(|(leg, factor)| factor * before.get(leg).or(before.last()).unwrap_or(&1.0)).collect()
    }

    /// The nβ of the next rung, if the ladder has yet to reach `coldest`, networks with this median `loss`, or an nβ that is
    /// `wanted` and near.
    pub fn next_rung(&self, coldest: Option<f64>, loss: Option<f64>, wanted: Option<f64>) -> Option<f64> {
        let (from, replicates) = self.sampled.coldest();
        let (coldest_own_nbeta, coldest) = (self.sampled.coldest_own_nbeta(), coldest.unwrap_or(0.0));
        if from < coldest {
            return ladder::between(coldest_own_nbeta, coldest).into_iter().find(|&nbeta| nbeta > from);
        }
        let reference = self.sampled.reference();
        let is_following =
            evidence::scatter(self.density(), &reference).is_some_and(|scatter| scatter <= MAX_LOG_EVIDENCE_SD);
        let losses: Vec<f64> = replicates.iter().flat_map(|one| &one.losses).copied().collect();
        let is_short = loss.is_some_and(|loss| loss < median(&losses))
            || wanted.is_some_and(|wanted| from < wanted && wanted <= ladder::NEAR * from);
        let is_needed = is_short && from < 0.99 * REACH * self.nbeta();
        let mut further = ladder::between(coldest_own_nbeta.max(coldest), 2.0 * from).into_iter();
        further.find(|&nbeta| nbeta > from).filter(|_| is_needed && is_following)
    }

    /// All the work at once, with nothing kept on the way. It may fail its checks.
    pub(super) fn sample_unchecked(model: M, settings: &SmcSettings) -> Result<Self> {
        settings.validate()?;
        let density = model.density();
        settings.check_ladder(density.engine.points(), density.temperature)?;
        limits::storable(
            settings.numbers_kept(density.engine.points(), density.temperature, density.engine.dim()),
            "smc.particles or smc.draws",
        )?;
        let sampled = sample(&model, settings, settings.first_round(), settings.budget)?;
        let sampled = sampled.map_err(|forecast| {
            input!(
                "this posterior would take at least {} core-minutes; raise `budget` in SmcSettings",
                number(forecast)
            )
        })?;
        let (mut posterior, mut left) = (Self { model, sampled, checks: OnceLock::new() }, settings.budget);
        loop {
            while let Some(nbeta) = posterior.next_rung(settings.coldest, None, None) {
                posterior.add(posterior.cooled(nbeta));
                require!(
                    posterior.sampled.work() <= left,
                    "the sampler reached only nβ = {nbeta:.0}; raise `budget` in SmcSettings"
                );
            }
            left -= posterior.sampled.work();
            let Next::Try(round, _) = posterior.next(Goal::Evidence(settings.tolerance), left, || ()) else {
                return Ok(posterior);
            };
            let Ok(sampled) = sample(&posterior.model, settings, round, left)? else { return Ok(posterior) };
            posterior = Self { model: posterior.model, sampled, checks: OnceLock::new() };
        }
    }

    fn cooled(&self, nbeta: f64) -> ColderRung {
        let (smc, (from, kept)) = (Smc::new(self.density(), self.sampled.round.clone()), self.sampled.coldest());
        let cooled = parallel::map((0..).zip(kept), |(index, kept)| smc.carry(index, kept, [from, nbeta], false, &()));
        ColderRung::from_replicates(nbeta, cooled)
    }
}

/// One round's replicates or, if they pass the `budget`, the least that they would take.
fn sample(model: &impl Model, settings: &SmcSettings, round: Round, budget: f64) -> Result<Result<Sampled, f64>> {
    let (smc, count) = (Smc::new(model.density(), round.clone()), settings.replicates as f64);
    let ends = parallel::map(0..settings.replicates as u64, |index| smc.run(index, budget / count, &(), &|_| ()));
    let replicates: Result<Vec<_>, _> = ends.into_iter().collect::<Result<Vec<_>>>()?.into_iter().collect();
    Ok(replicates.map(|all| Sampled::new(model.density(), round, all)).map_err(|overrun| count * overrun.forecast))
}
