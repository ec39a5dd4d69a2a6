//! Which round should follow those that a posterior has had.
//!
//! The rounds for the draws and for the ladder depend on nothing but the rounds before, so a budget only decides how far
//! they get.

use crate::checks::mixing::{MAX_RHAT, MIN_EFFECTIVE_DRAWS};
use crate::checks::{Checks, Quantity};
use crate::free_energy::evidence::{self, MAX_SCATTER, Passes};
use crate::limits;
use crate::reference::{Basis, Sampled};
use crate::sampler::{ChainProgress, Curve, Density, FinishedRound, Kind, Round, SmcSettings, ladder};
use crate::stats::{mean_of, median, variance};

/// Independent chains are tried first from this number of rows times parameters. Below it SMC takes seconds, and gives the
/// ladder and the evidence too.
const MIN_SIZE_FOR_CHAINS: usize = 100_000;
/// The least and the greatest factor by which chains are lengthened in a round.
const CHAIN_GROWTH: [f64; 2] = [1.5, 3.0];
/// R-hat² − 1 falls in proportion to the moves, for chains that are mixing. They have stalled if, over at least this growth
/// of their moves, it has fallen by less than the growth's cube root.
const STALL_GROWTH: usize = 4;
/// A smaller R-hat is too uncertain to show a stall.
const STALLED_RHAT: f64 = 1.5;
/// The variance of SMC's log Z grows with the learning coefficient. Above this one, SMC does not get further than chains.
const MAX_LAMBDA_FOR_SMC: f64 = 100.0;
/// The least and the greatest factor by which the work of SMC grows in a round.
const GROWTH: [f64; 2] = [2.0, 16.0];
/// A failed check does not say how much more work it needs. It gets this many times as much.
const AFTER_A_FAILURE: f64 = 4.0;
/// A round aims this far inside the tolerance, so that it seldom takes another.
const MARGIN: f64 = 0.8;
/// A round for the evidence is planned to take at most this share of the work that is left, since its cost is uncertain.
const SHARE_OF_WHAT_IS_LEFT: f64 = 0.6;
/// A leg's share of the work changes by at most these factors from one round to the next.
const REALLOCATION: [f64; 2] = [0.4, 8.0];
/// The particles grow to at most this number, or by at most this factor if they start from many.
const MAX_PARTICLES: usize = 1024;
const MAX_PARTICLE_GROWTH: usize = 8;
/// SMC's draws should be worth this number of independent ones for a comparison, or this share of their number.
const EFFECTIVE_DRAWS: f64 = 256.0;
const EFFECTIVE_SHARE: f64 = 0.25;
/// The ladder goes by itself to at most this many times the posterior's nβ. Networks that fit perfectly match no nβ at all.
const REACH: f64 = 64.0;

/// Why there is another round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortfall {
    /// The chains have this R-hat and effective sample size.
    Unmixed {
        rhat: f64,
        effective_draws: f64,
    },
    /// The chains will not mix, so SMC takes over.
    SeparateModes,
    FailedCheck,
    FewEffectiveDraws,
    NoLadder,
    /// The log evidence's interval has this half-width.
    WideEvidence(f64),
}

/// A round, with what it is expected to take in core-minutes.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub round: Round,
    pub why: Shortfall,
    /// With less work left than this, the round is not worth starting.
    pub least: f64,
    /// The work of this round and any later ones, until the shortfall has gone.
    pub in_all: f64,
}

/// What is to follow for the draws.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    Done,
    Try(Plan),
    /// Longer chains are not helping, and SMC would not.
    Stalled,
}

/// The round with which a posterior begins.
pub fn first_round(density: Density, settings: SmcSettings) -> Round {
    let is_large = density.problem.is_some() && density.engine.points() * density.engine.dim() >= MIN_SIZE_FOR_CHAINS;
    match settings.first_chains() {
        Some(chains) if is_large => chains,
        _ => settings.first_round(),
    }
}

/// The factor by which the work must grow to take the passes' disagreement from `now` to `aim`. A wide one is a lag, which
/// shrinks as the work grows. Less of a narrow one is, and an error shrinks only as the root of the work.
fn growth_needed(now: f64, aim: f64) -> f64 {
    let narrow = now.min(2.0 * MAX_SCATTER).max(aim.min(now));
    now / narrow * libm::pow(narrow / aim, 1.7)
}

pub struct Planner<'a> {
    pub density: Density<'a>,
    pub settings: SmcSettings,
    pub sampled: &'a Sampled,
}

impl Planner<'_> {
    /// After draws with these `checks`.
    pub fn for_draws(&self, checks: &Checks) -> Next {
        let draws = &self.sampled.draws;
        if checks.noises_differ() {
            return Next::Done;
        }
        let passes = Passes::read(self.density, draws);
        let mut earlier_evidence =
            passes.iter().map(Passes::forward).chain(draws.round.earlier_evidence).reduce(f64::max);
        let mut spent = draws.spent();
        if let Some(lost) = checks.find(Quantity::LostMode).filter(|check| !check.passed) {
            earlier_evidence = earlier_evidence.into_iter().chain([lost.expected]).reduce(f64::max);
            spent = self.sampled.spent();
        }
        let plan = match &draws.round.kind {
            Kind::Chains { .. } if checks.is_sound() => return Next::Done,
            Kind::Chains { moves, earlier } => match self.after_chains(checks, *moves, earlier) {
                Next::Try(plan) => plan,
                other => return other,
            },
            _ if !checks.is_sound() => self.after_a_failure(draws, checks),
            _ if self.has_few_effective_draws() => {
                let round = self.grown(draws, AFTER_A_FAILURE, true);
                let work = AFTER_A_FAILURE * draws.work();
                Plan { round, why: Shortfall::FewEffectiveDraws, least: work, in_all: work }
            }
            _ => return Next::Done,
        };
        Next::Try(Plan { round: Round { earlier_evidence, spent, ..plan.round }, ..plan })
    }

    fn has_few_effective_draws(&self) -> bool {
        let reference = self.sampled.reference();
        let draws = &reference.posterior().draws;
        // Each particle is worth a draw, even if it never moves.
        let particles = self.sampled.draws.round.particles * self.settings.replicates;
        draws.ess_fraction < EFFECTIVE_SHARE.min(EFFECTIVE_DRAWS / draws.len() as f64)
            && (particles as f64) < EFFECTIVE_DRAWS
    }

    fn after_chains(&self, checks: &Checks, moves: usize, earlier: &[ChainProgress]) -> Next {
        let draws = &self.sampled.draws;
        let value = |quantity| checks.find(quantity).map_or(f64::NAN, |check| check.value);
        let rhat = value(Quantity::Rhat);
        let effective_draws = value(Quantity::EffectiveDraws);
        let has_stray_chain = checks.fails(Quantity::StrayChain);
        let excess = |rhat: f64| rhat * rhat - 1.0;
        let is_stalled = earlier.iter().rfind(|then| STALL_GROWTH * then.moves <= moves).is_some_and(|then| {
            let is_progressing = libm::cbrt(moves as f64 / then.moves as f64) * excess(rhat) < excess(then.rhat);
            let stays_apart = has_stray_chain && then.has_stray_chain;
            !is_progressing && (rhat > STALLED_RHAT || stays_apart) || stays_apart && rhat <= MAX_RHAT
        });
        let has_other_modes = [Quantity::SecondPeak, Quantity::LostMode].iter().any(|&quantity| checks.fails(quantity))
            || checks.fails(Quantity::StrayWeight) && rhat <= MAX_RHAT;
        if is_stalled && self.lambda_within_chains() > MAX_LAMBDA_FOR_SMC {
            return Next::Stalled;
        }
        if is_stalled || has_other_modes {
            let round = self.settings.first_round();
            let work = self.work_of_smc(round.effort);
            return Next::Try(Plan { round, why: Shortfall::SeparateModes, least: work, in_all: work });
        }

        let needed = (MIN_EFFECTIVE_DRAWS / effective_draws).max(excess(rhat) / excess(MAX_RHAT)).max(CHAIN_GROWTH[0]);
        let longer = (needed.min(CHAIN_GROWTH[1]) * moves as f64).ceil() as usize;
        let cooling: f64 = draws.replicates.iter().flat_map(|one| &one.leg_works).sum();
        let work_of_a_move = match earlier.last() {
            Some(before) => draws.work() / (moves - before.moves) as f64,
            None => (draws.work() - cooling) / moves as f64,
        };
        let work = (longer - moves) as f64 * work_of_a_move;
        let earlier = [earlier, &[ChainProgress { moves, rhat, has_stray_chain }]].concat();
        let expected_work = work / self.settings.replicates as f64;
        Next::Try(Plan {
            round: Round { kind: Kind::Chains { moves: longer, earlier }, expected_work, ..draws.round.clone() },
            why: Shortfall::Unmixed { rhat, effective_draws },
            // The backward pass must fit too.
            least: work + cooling,
            in_all: (needed - 1.0) * moves as f64 * work_of_a_move + cooling,
        })
    }

    /// (nβ)²·Var L within a typical chain.
    fn lambda_within_chains(&self) -> f64 {
        let FinishedRound { round, replicates } = &self.sampled.draws;
        let chains = replicates.iter().flat_map(|one| one.posterior.losses.chunks(round.chain_length()));
        self.sampled.nbeta.powi(2) * median(&Vec::from_iter(chains.map(variance)))
    }

    /// The effort at which SMC's two passes would take as much work as the chains' do.
    fn equal_effort(&self) -> f64 {
        mean_of(self.sampled.draws.replicates.iter().filter_map(|one| one.chains.as_ref()), |state| state.equal_effort)
    }

    /// The work of SMC's two passes at this effort, as the chains' cooling suggests it.
    fn work_of_smc(&self, effort: f64) -> f64 {
        work_of_passes(&self.sampled.draws) * effort / self.equal_effort()
    }

    /// Another round of the same kind as one of SMC that failed these `checks`.
    fn after_a_failure(&self, failed: &FinishedRound, checks: &Checks) -> Plan {
        let passes = Passes::read(self.density, failed);
        let scatter = passes.as_ref().map_or(0.0, Passes::scatter);
        let needed = growth_needed(scatter, 0.5 * MAX_SCATTER).max(AFTER_A_FAILURE).max(1.0 / failed.round.effort);
        let has_too_few_modes = match passes {
            _ if checks.fails(Quantity::LostMode) => true,
            Some(passes) if !passes.agree() => passes.differ_by_mode(),
            // The replicates lag little, and still differ.
            _ => checks.failure().is_some_and(|failure| failure.check.quantity == Quantity::Agreement),
        };
        let round = self.grown(failed, needed, has_too_few_modes);
        let least = (round.expected_work * self.settings.replicates as f64).max(scatter / MAX_SCATTER * failed.work());
        Plan { round, why: Shortfall::FailedCheck, least, in_all: least.max(needed * failed.work()) }
    }

    /// For chains, unless they have a ladder that passed its `checks`.
    pub fn for_ladder(&self, checks: &Checks) -> Option<Plan> {
        let adds_to = Some(self.sampled.draws.fingerprint());
        if let Some(failed) = &self.sampled.ladder {
            return (!checks.is_sound())
                .then(|| Plan { why: Shortfall::NoLadder, ..self.after_a_failure(failed, checks) });
        }
        let scatter = Passes::read(self.density, self.sampled.backward_pass.as_ref()?)?.scatter();
        let first = self.work_of_smc(self.settings.effort);
        let work = work_of_passes(&self.sampled.draws);
        Some(Plan {
            round: Round { kind: Kind::Ladder, adds_to, ..self.settings.first_round() },
            why: Shortfall::NoLadder,
            least: first.max(scatter / MAX_SCATTER * work),
            in_all: first.max(growth_needed(scatter, 0.5 * MAX_SCATTER) * work),
        })
    }

    /// Unless the log evidence is within the tolerance. The round is made smaller if little work is `left`.
    pub fn for_evidence(&self, left: f64) -> Option<Plan> {
        let best = self.sampled.best_passes();
        let passes = Passes::read(self.density, best)?;
        let estimate = evidence::log_evidence(self.density, &self.sampled.reference());
        let half_width = estimate.high() - estimate.value;
        let tolerance = self.settings.tolerance_in_force();
        if half_width.is_nan() || half_width <= tolerance {
            return None;
        }
        let work = work_of_passes(best);
        let needed = growth_needed(half_width, MARGIN * tolerance).max(GROWTH[0]);
        let growth = needed.min(SHARE_OF_WHAT_IS_LEFT * left / work).max(GROWTH[0]);
        let grown = if best.round.has_chains() {
            Round {
                effort: growth.min(GROWTH[1] / self.equal_effort()).floor() * self.equal_effort(),
                ..self.settings.first_round()
            }
        } else {
            self.grown(best, growth, passes.differ_by_mode())
        };
        let round = Round {
            kind: Kind::Evidence,
            expected_work: 0.0,
            earlier_evidence: None,
            spent: self.sampled.evidence.as_ref().map_or(0.0, FinishedRound::spent),
            adds_to: Some(self.sampled.draws.fingerprint()),
            ..grown
        };
        let least = GROWTH[0] * work / SHARE_OF_WHAT_IS_LEFT;
        Some(Plan { round, why: Shortfall::WideEvidence(half_width), least, in_all: least.max(needed * work) })
    }

    /// A round of SMC with about `growth` times the work. Some of that goes into more particles if it `adds_particles`.
    fn grown(&self, finished: &FinishedRound, growth: f64, adds_particles: bool) -> Round {
        let round = &finished.round;
        let growth = growth.clamp(GROWTH[0], GROWTH[1].max(1.0 / round.effort)).floor();
        let fits = |factor: &usize| {
            let settings = SmcSettings { particles: factor * round.particles, ..self.settings };
            let engine = self.density.engine;
            settings.particles <= MAX_PARTICLES.max(MAX_PARTICLE_GROWTH * self.settings.particles)
                && settings.numbers_kept(engine.points(), self.density.temperature, engine.dim())
                    <= limits::STORED_NUMBERS
        };
        let most = if adds_particles { growth.min(4.0) as usize } else { 1 };
        let factor = (2..=most).rfind(fits).unwrap_or(1);
        Round {
            particles: factor * round.particles,
            effort: round.effort * growth / (factor as f64).sqrt(),
            allocation: self.allocation(finished),
            // The draws grow more slowly than the passes.
            expected_work: (finished.work() + (growth - 1.0) * work_of_passes(finished))
                / self.settings.replicates as f64,
            spent: finished.spent(),
            ..round.clone()
        }
    }

    /// How the next round should share its moves among the legs.
    ///
    /// The two passes differ most where a leg is slow to mix, as at a change of phase. The sum of their squared differences
    /// is least if each leg's moves grow as the root of its own, over its work.
    fn allocation(&self, finished: &FinishedRound) -> Vec<f64> {
        let replicates = &finished.replicates;
        let Some(passes) = finished.passes() else { return Vec::new() };
        let legs = replicates.iter().map(|replicate| replicate.leg_works.len()).min().unwrap_or(0);
        let ends = [vec![0.0], ladder::rungs(self.density.engine.points(), self.density.temperature)].concat();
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
        let factors = at_the_same_work(ideal.map(|factor| factor.clamp(REALLOCATION[0], REALLOCATION[1])).collect());
        let before = &finished.round.allocation;
        factors.enumerate().map(|(leg, factor)| factor * before.get(leg).or(before.last()).unwrap_or(&1.0)).collect()
    }

    /// The nβ of the next rung, if the ladder has yet to reach `coldest`, networks with this median `loss`, or an nβ that is
    /// `wanted` and near.
    pub fn next_rung(&self, coldest: Option<f64>, loss: Option<f64>, wanted: Option<f64>) -> Option<f64> {
        let (from, replicates) = self.sampled.coldest();
        let own_end = self.sampled.coldest_own_nbeta();
        let coldest = coldest.unwrap_or(0.0);
        if from < coldest {
            return ladder::between(own_end, coldest).into_iter().find(|&nbeta| nbeta > from);
        }
        let passes = Passes::read(self.density, self.sampled.round_of_the_rungs());
        let losses: Vec<f64> = replicates.iter().flat_map(|one| &one.losses).copied().collect();
        let is_short = loss.is_some_and(|loss| loss < median(&losses))
            || wanted.is_some_and(|wanted| from < wanted && wanted <= ladder::NEAR * from);
        if !is_short || from >= 0.99 * REACH * self.sampled.nbeta || !passes.is_some_and(|passes| passes.agree()) {
            return None;
        }
        ladder::between(own_end.max(coldest), 2.0 * from).into_iter().find(|&nbeta| nbeta > from)
    }

    pub fn lacks_backward_pass(&self) -> bool {
        self.sampled.basis() == Basis::Mixing && self.sampled.backward_pass.is_none()
    }

    /// The backward pass from chains that have mixed.
    pub fn backward_pass(&self) -> Round {
        let draws = &self.sampled.draws;
        let expected_work = 0.5 * work_of_passes(draws) / self.settings.replicates as f64;
        Round {
            kind: Kind::BackwardPass,
            expected_work,
            spent: 0.0,
            adds_to: Some(draws.fingerprint()),
            ..draws.round.clone()
        }
    }
}

/// The backward passes take about as much work as the forward ones.
fn work_of_passes(finished: &FinishedRound) -> f64 {
    2.0 * finished.replicates.iter().flat_map(|one| &one.leg_works).sum::<f64>()
}
