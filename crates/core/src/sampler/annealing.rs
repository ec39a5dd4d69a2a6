//! One replicate's way from the prior: down the ladder, drawing at each rung and at the posterior, and back to the prior.

use std::f64::consts::SQRT_2;

use serde::{Deserialize, Serialize};

use super::chains;
use super::context::Context;
use super::curve::Curve;
use super::round::{ChainState, Kind, PARTICLES_FOR_A_CHAIN, Replicate, Round};
use super::schedule::{Schedule, Step};
use super::system::ParticleSystem;
use crate::error::{Error, Result};
use crate::kernel::hmc::{MAX_LEAPFROGS, Tuning};
use crate::kernel::{Particles, Population};
use crate::model::noise::{NoisePrior, Temperature};
use crate::random::Key;
use crate::stats::{argmin, mean, median, variance};

/// The first leg ends where nβ·L has this standard deviation under the prior.
const FIRST_LEG: f64 = 0.3;
/// Networks of the prior whose losses vary by more than this are out of all scale.
const ENORMOUS: f64 = 1e12;
/// A noise does not matter where its log evidence is this far below the best.
const NEGLIGIBLE_FALL: f64 = 6.0;
/// A pilot run makes this share of a pass's moves.
const PILOT_SHARE: f64 = 0.08;
/// A pilot run goes on until the evidence has fallen this many times as far as any smaller noise could make good, since a
/// better fit may be found only at a colder temperature than that at which it takes over.
const PILOT_MARGIN: f64 = 2.0;
/// A rise of the log evidence by this much in one leg shows that there is another peak.
const RISE: f64 = 1.0;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    Forward,
    /// A short pilot run continues to smaller noises, to look for a second peak of the evidence.
    Pilot {
        log_evidence_before: f64,
    },
    AtRungs,
    AtPosterior,
    Backward,
}

#[derive(Serialize, Deserialize)]
pub struct Annealing {
    phase: Phase,
    pub schedule: Schedule,
    /// The values of nβ that it passes before the first rung.
    approach: Vec<f64>,
    /// The particles as they reached each rung.
    at_rungs: Vec<ParticleSystem>,
    /// The nβ at which a pilot run has seen the evidence rise, or 0.
    second_peak: f64,
    /// For a round that gives no draws of the posterior: those from which the backward pass starts.
    accepted: Option<Particles>,
    /// Its work leaves out that of the present schedule.
    replicate: Replicate,
}

/// The values of nβ on the way to the first rung, for these draws of the prior.
pub fn approach(context: &Context, from_prior: &Particles) -> Result<Vec<f64>> {
    let deviation = variance(&from_prior.losses).sqrt();
    if !deviation.is_finite() || deviation > ENORMOUS {
        return Err(Error::Failed("SMC stalled at the prior: the networks have enormous losses".to_owned()));
    }
    let hotter = (1..).map(|leg| context.rungs[0] * libm::exp2(-f64::from(leg) / 2.0));
    let mut approach: Vec<f64> = hotter.take_while(|nbeta| nbeta * deviation > FIRST_LEG).collect();
    approach.reverse();
    Ok(approach)
}

/// The backward pass, for particles that are first cooled through any rungs up to `coldest`.
pub fn backward_pass(context: &Context, approach: &[f64], system: ParticleSystem, coldest: f64) -> Schedule {
    let all = || approach.iter().chain(&context.rungs).copied();
    let down: Vec<f64> = all().filter(|&nbeta| system.nbeta() < nbeta && nbeta <= coldest).collect();
    let turn = down.last().copied().unwrap_or(system.nbeta());
    let up = all().rev().filter(|&nbeta| nbeta < turn).chain([0.0]);
    Schedule::new(system, [Step::warm_up(2)].into_iter().chain(down.into_iter().chain(up).map(Step::anneal_to)))
}

/// A few draws, for a rung that no answer rests on by itself.
pub fn few_draws(context: &Context) -> Vec<Step> {
    vec![Step::Draw { count: context.round.draws()[1], max_spacing: context.round.moves().sqrt().ceil() as usize }]
}

/// A full set of draws, after two legs that let the particles and their tuning settle.
pub fn many_draws(context: &Context, max_spacing: usize) -> Vec<Step> {
    let settle = Step::warm_up(max_spacing.clamp(2, 16));
    vec![settle.clone(), settle, Step::Draw { count: context.round.draws()[0], max_spacing }]
}

impl Annealing {
    pub fn new(context: &Context, key: Key, from_prior: &Particles, accepted: Option<Particles>) -> Result<Self> {
        let approach = approach(context, from_prior)?;
        let population = Population::new(key, from_prior, 0.0, context.round.has_chains());
        let steps = approach.iter().chain(&context.rungs[..1]).copied().map(Step::anneal_to);
        Ok(Self {
            phase: Phase::Forward,
            schedule: Schedule::new(ParticleSystem::new(population, Tuning::new(context.density)), steps),
            approach,
            at_rungs: Vec::new(),
            second_peak: 0.0,
            accepted,
            replicate: Replicate { forward: Curve(vec![[0.0, 0.0]]), ..Replicate::default() },
        })
    }

    /// In core-minutes.
    pub fn work(&self) -> f64 {
        self.replicate.work + self.schedule.work
    }

    /// Takes in the schedule that has ended, and begins the next. After the last, it gives the replicate.
    pub fn advance(&mut self, context: &Context) -> Option<Replicate> {
        self.replicate.work += self.schedule.work;
        let system = self.schedule.system.clone();
        let log_zs = std::mem::take(&mut self.schedule.log_zs);
        (self.phase, self.schedule) = match (self.phase, context.density.temperature) {
            (Phase::Forward, _) => {
                self.replicate.forward.0.extend(log_zs);
                self.replicate.stages += self.schedule.moves;
                self.replicate.leg_works.push(self.schedule.work);
                self.at_rungs.push(system);
                self.after_a_rung(context)
            }
            (Phase::Pilot { log_evidence_before }, Temperature::Learned(prior)) => {
                self.after_a_pilot_leg(context, prior, system, log_evidence_before)
            }
            (Phase::Pilot { .. }, Temperature::Fixed(_)) => unreachable!("only a learned noise has a pilot run"),
            (Phase::AtRungs, _) => {
                self.replicate.rungs.push(self.schedule.draws());
                self.draw(context)
            }
            (Phase::AtPosterior, _) if context.round.has_chains() => {
                let chains = Some(self.chain_state(context, system.tuning));
                return Some(Replicate {
                    posterior: self.schedule.draws(),
                    chains,
                    ..std::mem::take(&mut self.replicate)
                });
            }
            (Phase::AtPosterior, _) => {
                self.replicate.posterior = self.schedule.draws();
                self.go_back(context, system)
            }
            (Phase::Backward, _) => {
                let backward = Some(Curve::from_backward_pass(log_zs));
                return Some(Replicate { backward, ..std::mem::take(&mut self.replicate) });
            }
        };
        None
    }

    fn chain_state(&self, context: &Context, tuning: Tuning) -> ChainState {
        let populations = self.at_rungs.iter().map(|system| &system.population);
        let log_weights = populations.flat_map(|at| at.log_weights.iter().map(|weight| at.log_z + weight)).collect();
        let leg = |at: &ParticleSystem| at.smc_moves_to(SQRT_2 * at.nbeta()) * at.work_of_a_move(context.density);
        let smc = Round { kind: Kind::Smc, effort: 1.0, ..context.round.clone() };
        let work_of_smc = smc.moves() * PARTICLES_FOR_A_CHAIN as f64 * self.at_rungs.iter().map(leg).sum::<f64>();
        let equal_effort = self.replicate.leg_works.iter().sum::<f64>() / work_of_smc;
        ChainState { tuning, log_weights, has_second_peak: self.second_peak > 0.0, equal_effort }
    }

    fn coldest(&self) -> &ParticleSystem {
        &self.at_rungs[self.at_rungs.len() - 1]
    }

    fn nearest_rung(&self, log_nbeta: f64) -> usize {
        argmin(self.at_rungs.iter().map(|system| (libm::log(system.nbeta()) - log_nbeta).abs())).unwrap_or(0)
    }

    fn cool(&self, context: &Context) -> (Phase, Schedule) {
        (Phase::Forward, Schedule::new(self.coldest().clone(), [Step::anneal_to(context.rungs[self.at_rungs.len()])]))
    }

    fn after_a_rung(&self, context: &Context) -> (Phase, Schedule) {
        if self.at_rungs.len() == context.rungs.len() {
            return self.draw(context);
        }
        let Temperature::Learned(prior) = context.density.temperature else { return self.cool(context) };
        let nbeta = self.coldest().nbeta();
        let log_evidence = |nbeta: f64| prior.log_evidence(nbeta, self.replicate.forward.at(nbeta));
        let now = log_evidence(nbeta);
        let matters = now > log_evidence(nbeta / SQRT_2) || now > self.best_evidence(prior) - NEGLIGIBLE_FALL;
        if matters || nbeta < self.second_peak.max(2.0 * prior.nbetas()[0]) {
            return self.cool(context);
        }
        self.pilot_leg(context, self.coldest().branch(0), now)
    }

    fn best_evidence(&self, prior: NoisePrior) -> f64 {
        let within = self.replicate.forward.0.iter().filter(|point| point[0] >= prior.nbetas()[0]);
        within.map(|&[nbeta, log_z]| prior.log_evidence(nbeta, log_z)).fold(f64::MIN, f64::max)
    }

    fn pilot_leg(&self, context: &Context, pilot: ParticleSystem, log_evidence_before: f64) -> (Phase, Schedule) {
        let Some(&nbeta) = context.rungs.iter().find(|&&nbeta| nbeta > pilot.nbeta()) else {
            return self.draw(context);
        };
        (Phase::Pilot { log_evidence_before }, Schedule::new(pilot, [Step::Anneal { nbeta, share: PILOT_SHARE }]))
    }

    fn after_a_pilot_leg(
        &mut self,
        context: &Context,
        prior: NoisePrior,
        pilot: ParticleSystem,
        before: f64,
    ) -> (Phase, Schedule) {
        let now = prior.log_evidence(pilot.nbeta(), pilot.population.log_z);
        if now > before + RISE {
            self.second_peak = pilot.nbeta();
            return self.cool(context);
        }
        // log Z never rises with nβ, so this is all that the evidence can still gain.
        let gain = prior.log_evidence(prior.nbetas()[1], pilot.population.log_z) - now;
        if now + PILOT_MARGIN * gain < self.best_evidence(prior) - NEGLIGIBLE_FALL {
            self.draw(context)
        } else {
            self.pilot_leg(context, pilot, now)
        }
    }

    /// What follows the forward pass: draws at the next rung that has none, or else at the posterior.
    fn draw(&self, context: &Context) -> (Phase, Schedule) {
        let learned = match context.density.temperature {
            Temperature::Learned(prior) => Some(prior),
            Temperature::Fixed(_) => None,
        };
        if let Kind::Chains { moves, .. } = context.round.kind {
            // Chains that start too cold soon warm up, as they draw their noise.
            let steps = chains::steps(0, moves, context.round.chain_length());
            return (Phase::AtPosterior, Schedule::new(self.coldest().branch(1), steps).drawing_noise());
        }
        // A fixed temperature's last rung is the posterior.
        let rungs = &self.at_rungs[..self.at_rungs.len() - usize::from(learned.is_none())];
        if context.round.kind != Kind::Evidence
            && let Some(system) = rungs.get(self.replicate.rungs.len())
        {
            return (Phase::AtRungs, Schedule::new(system.branch(1), few_draws(context)));
        }
        if let Some(accepted) = &self.accepted {
            let nbeta = learned.map_or(self.coldest().nbeta(), |prior| prior.best_nbeta(median(&accepted.losses)));
            let mut system = self.at_rungs[self.nearest_rung(libm::log(nbeta))].branch(2);
            system.population.replace(accepted);
            system.population.nbeta = nbeta;
            return self.go_back(context, system);
        }
        let system = learned.map_or_else(|| self.coldest().branch(1), |prior| self.spread_over_the_noise(prior));
        let spacing = max_spacing(self.replicate.leg_works.iter().sum(), system.work_of_a_move(context.density));
        (Phase::AtPosterior, Schedule::new(system, many_draws(context, spacing)).drawing_noise())
    }

    /// Particles from the rungs at evenly spaced quantiles of the noise's posterior, since moves would not carry them from
    /// one peak to another.
    fn spread_over_the_noise(&self, prior: NoisePrior) -> ParticleSystem {
        let forward = &self.replicate.forward;
        let posterior = prior.posterior(|nbeta| forward.at(nbeta), forward.coldest());
        let rung_at = |share: f64| self.nearest_rung(posterior.quantile(share));
        let mut system = self.at_rungs[rung_at(0.5)].branch(2);
        let count = system.population.losses.len();
        let offset = system.population.next_key().stream().uniform();
        let last_draw = |chain: usize| {
            let rung = &self.replicate.rungs[rung_at((chain as f64 + offset) / count as f64)];
            (rung, (chain + 1) * (rung.losses.len() / count) - 1)
        };
        system.population.replace(&Particles::gathered((0..count).map(last_draw)));
        system
    }

    /// The backward pass starts from the posterior's draws, which are the best that there are. With a learned noise they
    /// are first cooled to the last rung, unless that is far off and so may lie past another peak.
    fn go_back(&self, context: &Context, at_posterior: ParticleSystem) -> (Phase, Schedule) {
        let coldest = self.coldest();
        let end = coldest.nbeta().max(at_posterior.nbeta());
        let system = if 8.0 * at_posterior.nbeta() > end { at_posterior } else { coldest.branch(3) };
        (Phase::Backward, backward_pass(context, &self.approach, system, end))
    }

    /// The work that the whole replicate would take if its moves grew longer by this factor at each rung to come.
    pub fn forecast(&self, context: &Context, lengthening: f64) -> f64 {
        let density = context.density;
        let is_forward = self.phase == Phase::Forward;
        let system = if is_forward { &self.schedule.system } else { self.coldest() };
        let mut forward: f64 = self.replicate.leg_works.iter().sum();
        let mut one_move = system.work_of_a_move(density);
        let mut one_move_at_each_rung: f64 = self.at_rungs.iter().map(|system| system.work_of_a_move(density)).sum();
        if is_forward {
            forward += self.schedule.work;
            let end = match density.temperature {
                Temperature::Fixed(nbeta) => nbeta,
                Temperature::Learned(prior) => {
                    prior.best_nbeta(mean(&system.population.losses)).max(prior.baseline_nbeta())
                }
            };
            // Moves grow longer as the posterior narrows in some directions and stays wide in others.
            let has_flat_directions = density.problem.is_some_and(|problem| !problem.network.hidden().is_empty());
            let mut growth: f64 = 1.0;
            for &rung in context.rungs.iter().filter(|&&nbeta| system.nbeta() < nbeta && nbeta <= end) {
                if has_flat_directions {
                    growth = (lengthening * growth).min(MAX_LEAPFROGS / system.tuning.leapfrogs);
                }
                let moves = system.moves_to(system.nbeta() * SQRT_2, context.effort_at(rung)) as f64;
                forward += moves * growth.sqrt() * one_move;
                one_move_at_each_rung += growth * one_move;
            }
            one_move *= growth;
        }
        let at_rungs = Step::moves(&few_draws(context), context, system) * one_move_at_each_rung;
        let rest = match context.round.kind {
            Kind::Chains { moves, .. } => moves as f64 * one_move,
            Kind::Smc => {
                let at_posterior = Step::moves(&many_draws(context, max_spacing(forward, one_move)), context, system);
                at_rungs + at_posterior * one_move + forward
            }
            Kind::Ladder => at_rungs + forward,
            Kind::BackwardPass | Kind::Evidence => forward,
        };
        (forward + rest).max(self.work())
    }
}

/// The most moves between two of the posterior's draws. Sixteen draws then take as much work as the forward pass did.
fn max_spacing(forward_work: f64, work_of_a_move: f64) -> usize {
    (forward_work / work_of_a_move / 16.0).ceil() as usize
}
