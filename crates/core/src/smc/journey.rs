//! The whole way of one replicate: down the ladder, drawing at each rung and at the posterior, and back up to the prior.

use serde::{Deserialize, Serialize};

use super::system::ParticleSystem;
use super::trip::{Part, Trip};
use super::{Curve, Particles, Replicate, Smc, draw_from_prior};
use crate::error::{Error, Result};
use crate::model::noise::{NoisePrior, Temperature};
use crate::random::Key;
use crate::stats::{argmin, variance};

/// The first leg ends where nβ·L has this standard deviation under the prior.
const FIRST_LEG: f64 = 0.3;
/// Networks of the prior whose losses vary by more than this are out of all scale.
const ENORMOUS: f64 = 1e12;
/// A noise does not matter where its evidence is so many nats below the best.
const FALL: f64 = 6.0;
/// A scout makes this share of a pass's moves.
const SCOUTS_SHARE: f64 = 0.08;
/// A scout goes on until the evidence has fallen this many times as far as any smaller noise could make good, since a
/// better fit may be found only at a colder temperature than that at which it takes over.
const SCOUTS_MARGIN: f64 = 2.0;
/// A rise of the evidence by so many nats in one leg shows that there is another peak.
const RISE: f64 = 1.0;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    Cooling,
    /// Looking for another peak of the evidence. It has the log evidence at the last rung that was passed.
    Scouting(f64),
    AtRungs,
    AtPosterior,
    /// Getting to where the way back begins.
    Turning,
    Heating,
}

#[derive(Serialize, Deserialize)]
pub struct Journey {
    phase: Phase,
    trip: Trip,
    /// The values of nβ that it passes before the first rung.
    approach: Vec<f64>,
    /// The particles as they reached each rung.
    stops: Vec<ParticleSystem>,
    /// A scout has seen the evidence rise at this nβ.
    promising: f64,
    forward: Curve,
    found: Replicate,
    /// The work that the way down took.
    cooling_work: f64,
}

impl Journey {
    pub fn new(smc: &Smc, key: Key) -> Result<Self> {
        let drawn = draw_from_prior(smc.density.engine, smc.density.prior, smc.round.particles, key.with(0));
        let deviation = variance(&drawn.losses).sqrt();
        if !deviation.is_finite() || deviation > ENORMOUS {
            return Err(Error::Failed("SMC stalled at the prior: the networks have enormous losses".to_owned()));
        }
        let hotter = (1..).map(|leg| smc.rungs[0] * libm::exp2(-f64::from(leg) / 2.0));
        let mut approach: Vec<f64> = hotter.take_while(|nbeta| nbeta * deviation > FIRST_LEG).collect();
        approach.reverse();
        let plan = approach.iter().chain(&smc.rungs[..1]).copied().map(Part::go_to);
        Ok(Self {
            phase: Phase::Cooling,
            trip: Trip::new(ParticleSystem::new(smc, key, &drawn, 0.0), plan),
            approach,
            stops: Vec::new(),
            promising: 0.0,
            forward: Curve(vec![[0.0, 0.0]]),
            found: Replicate::default(),
            cooling_work: 0.0,
        })
    }

    /// In core-minutes.
    pub fn work(&self) -> f64 {
        self.found.work
    }

    /// Makes one move, and after the last gives the replicate.
    pub fn advance(&mut self, smc: &Smc) -> Option<Replicate> {
        let work = self.trip.advance(smc);
        self.found.work += work;
        if self.phase == Phase::Cooling {
            self.found.stages += 1;
            self.cooling_work += work;
        }
        if !self.trip.is_over() {
            return None;
        }
        let (system, passed) = (self.trip.system.clone(), std::mem::take(&mut self.trip.passed));
        (self.phase, self.trip) = match (self.phase, smc.density.temperature) {
            (Phase::Cooling, _) => {
                self.forward.0.extend(passed);
                self.found.leg_works.push(self.cooling_work - self.found.leg_works.iter().sum::<f64>());
                self.stops.push(system);
                self.after_a_rung(smc)
            }
            (Phase::Scouting(before), Temperature::Learned(prior)) => self.after_scouting(smc, prior, system, before),
            (Phase::Scouting(_), Temperature::Fixed(_)) => unreachable!("only a noise is scouted for"),
            (Phase::AtRungs, _) => {
                self.found.rungs.push(self.trip.draws());
                self.draw(smc)
            }
            (Phase::AtPosterior, _) => {
                self.found.posterior = self.trip.draws();
                self.turn(smc, system)
            }
            (Phase::Turning, _) => {
                let way = self.approach.iter().chain(&smc.rungs).filter(|&&nbeta| nbeta < system.nbeta);
                let plan = Vec::from_iter(way.rev().chain([&0.0]).copied().map(Part::go_to));
                let start = [system.nbeta, system.log_z];
                let mut trip = Trip::new(system, plan);
                trip.passed.push(start);
                (Phase::Heating, trip)
            }
            (Phase::Heating, _) => {
                let (forward, backward) = (self.forward.clone(), Some(Curve::of_heating(passed)));
                return Some(Replicate { forward, backward, ..std::mem::take(&mut self.found) });
            }
        };
        None
    }

    fn last_stop(&self) -> &ParticleSystem {
        &self.stops[self.stops.len() - 1]
    }

    fn cool(&self, smc: &Smc) -> (Phase, Trip) {
        (Phase::Cooling, Trip::new(self.last_stop().clone(), [Part::go_to(smc.rungs[self.stops.len()])]))
    }

    fn after_a_rung(&self, smc: &Smc) -> (Phase, Trip) {
        if self.stops.len() == smc.rungs.len() {
            return self.draw(smc);
        }
        let Temperature::Learned(prior) = smc.density.temperature else { return self.cool(smc) };
        let nbeta = self.last_stop().nbeta;
        let [before, now] = [nbeta / 2f64.sqrt(), nbeta].map(|nbeta| prior.log_evidence(nbeta, self.forward.at(nbeta)));
        if now > before || now > self.best_evidence(prior) - FALL || nbeta < self.promising.max(2.0 * prior.nbetas()[0])
        {
            return self.cool(smc);
        }
        self.scout(smc, self.last_stop().branch(0), now)
    }

    fn best_evidence(&self, prior: NoisePrior) -> f64 {
        let within = self.forward.0.iter().filter(|point| point[0] >= prior.nbetas()[0]);
        within.map(|&[nbeta, log_z]| prior.log_evidence(nbeta, log_z)).fold(f64::MIN, f64::max)
    }

    fn scout(&self, smc: &Smc, system: ParticleSystem, log_evidence: f64) -> (Phase, Trip) {
        let Some(&nbeta) = smc.rungs.iter().find(|&&nbeta| nbeta > system.nbeta) else { return self.draw(smc) };
        (Phase::Scouting(log_evidence), Trip::new(system, [Part::GoTo { nbeta, share: SCOUTS_SHARE }]))
    }

    fn after_scouting(&mut self, smc: &Smc, prior: NoisePrior, scout: ParticleSystem, before: f64) -> (Phase, Trip) {
        let now = prior.log_evidence(scout.nbeta, scout.log_z);
        if now > before + RISE {
            self.promising = scout.nbeta;
            return self.cool(smc);
        }
        // log Z never rises with nβ, so this is all that the evidence can still gain.
        let gain = prior.log_evidence(prior.nbetas()[1], scout.log_z) - now;
        if now + SCOUTS_MARGIN * gain < self.best_evidence(prior) - FALL {
            self.draw(smc)
        } else {
            self.scout(smc, scout, now)
        }
    }

    /// At the next rung that has no draws, or else at the posterior.
    fn draw(&self, smc: &Smc) -> (Phase, Trip) {
        let learned = match smc.density.temperature {
            Temperature::Learned(prior) => Some(prior),
            Temperature::Fixed(_) => None,
        };
        // A fixed temperature's last rung is the posterior.
        let rungs = &self.stops[..self.stops.len() - usize::from(learned.is_none())];
        if let Some(stop) = rungs.get(self.found.rungs.len()) {
            return (Phase::AtRungs, Trip::new(stop.branch(1), smc.few_draws()));
        }
        let system = learned.map_or_else(|| self.last_stop().branch(1), |prior| self.spread_over_the_noise(prior));
        let plan = smc.many_draws(widest(self.cooling_work, system.work_of_a_move(smc)));
        (Phase::AtPosterior, Trip::new(system, plan).drawing_noise())
    }

    /// Particles from the rungs at evenly spaced quantiles of the noise's posterior, which moves would not carry from one
    /// peak to another.
    fn spread_over_the_noise(&self, prior: NoisePrior) -> ParticleSystem {
        let posterior = prior.posterior(|nbeta| self.forward.at(nbeta), self.forward.coldest());
        let nearest_rung = |share: f64| {
            let log_nbeta = posterior.quantile(share);
            argmin(self.stops.iter().map(|stop| (libm::log(stop.nbeta) - log_nbeta).abs())).unwrap_or(0)
        };
        let mut system = self.stops[nearest_rung(0.5)].branch(2);
        let (count, offset) = (system.losses().len(), system.next_key().stream().uniform());
        let last_draw = |chain: usize| {
            let rung = &self.found.rungs[nearest_rung((chain as f64 + offset) / count as f64)];
            (rung, (chain + 1) * (rung.losses.len() / count) - 1)
        };
        system.with_particles(&Particles::gathered((0..count).map(last_draw)))
    }

    /// The way back starts from the posterior's draws, which are the best that there are. With a learned noise they are
    /// first cooled to the last rung, unless that is far off and so may lie past another peak.
    fn turn(&self, smc: &Smc, drawn: ParticleSystem) -> (Phase, Trip) {
        let end = self.last_stop();
        let system = if 8.0 * drawn.nbeta > end.nbeta { drawn } else { end.branch(3) };
        let colder = smc.rungs.iter().filter(|&&nbeta| system.nbeta < nbeta && nbeta <= end.nbeta);
        let plan = Vec::from_iter([Part::Stay { moves: 2 }].into_iter().chain(colder.copied().map(Part::go_to)));
        (Phase::Turning, Trip::new(system, plan))
    }

    /// The work that the whole journey is expected to take. It errs on the low side.
    pub fn forecast(&self, smc: &Smc) -> f64 {
        let system = if self.phase == Phase::Cooling { &self.trip.system } else { self.last_stop() };
        let end = match smc.density.temperature {
            Temperature::Fixed(nbeta) => nbeta,
            Temperature::Learned(prior) => {
                prior.best_nbeta(crate::stats::mean(system.losses())).max(prior.baseline_nbeta())
            }
        };
        let (mut cooling, mut a_move) = (self.cooling_work, system.work_of_a_move(smc));
        let mut at_rungs: f64 = self.stops.iter().map(|stop| stop.work_of_a_move(smc)).sum();
        if self.phase == Phase::Cooling {
            // Moves grow longer as the posterior narrows in some directions and stays wide in others.
            let has_flat_directions = smc.density.problem.is_some_and(|problem| !problem.network.hidden().is_empty());
            let mut growth = 1.0;
            for &rung in smc.rungs.iter().filter(|&&nbeta| system.nbeta < nbeta && nbeta <= end) {
                growth = system.capped_growth(growth * if has_flat_directions { 1.19 } else { 1.0 });
                let moves = system.moves_to(system.nbeta * 2f64.sqrt(), smc.effort_at(rung)) as f64;
                cooling += moves * growth.sqrt() * a_move;
                at_rungs += growth * a_move;
            }
            a_move *= growth;
        }
        let moves = |plan: &[Part]| plan.iter().map(|part| part.moves(system.memory())).sum::<usize>() as f64;
        (2.0 * cooling + moves(&smc.few_draws()) * at_rungs + moves(&smc.many_draws(widest(cooling, a_move))) * a_move)
            .max(self.work())
    }
}

/// How many moves the posterior's draws may lie apart: sixteen of them then take as much work as the way down did.
fn widest(cooling_work: f64, work_of_a_move: f64) -> usize {
    (cooling_work / work_of_a_move / 16.0).ceil() as usize
}
