//! A particle system with a plan, which it follows a move at a time.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::system::ParticleSystem;
use super::{Particles, Smc};
use crate::model::noise::Temperature;

/// A leg leaves about so many points of log Z at the most.
const POINTS_IN_A_LEG: usize = 64;

/// One leg of a plan.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Part {
    /// With this share of the usual effort.
    GoTo {
        nbeta: f64,
        share: f64,
    },
    Stay {
        moves: usize,
    },
    /// Each particle gives so many draws, as far apart as its memory needs but no farther than the `widest`.
    Draw {
        each: usize,
        widest: usize,
    },
}

impl Part {
    pub fn go_to(nbeta: f64) -> Self {
        Self::GoTo { nbeta, share: 1.0 }
    }

    /// How many moves it has, unless it goes somewhere, for particles with this memory.
    pub fn moves(self, memory: f64) -> usize {
        match self {
            Self::GoTo { .. } => 0,
            Self::Stay { moves } => moves,
            Self::Draw { each, widest } => each * (memory.ceil() as usize).min(widest),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Trip {
    pub system: ParticleSystem,
    plan: VecDeque<Part>,
    /// Whether each particle draws its own noise, if the noise is learned.
    draws_noise: bool,
    /// How many moves of the present leg are left, and how many lie between two things that are kept.
    left: usize,
    spacing: usize,
    /// nβ and log Z on the way.
    pub passed: Vec<[f64; 2]>,
    drawn: Vec<Particles>,
}

impl Trip {
    pub fn new(system: ParticleSystem, plan: impl IntoIterator<Item = Part>) -> Self {
        let plan = plan.into_iter().collect();
        Self { system, plan, draws_noise: false, left: 0, spacing: 1, passed: Vec::new(), drawn: Vec::new() }
    }

    pub fn drawing_noise(self) -> Self {
        Self { draws_noise: true, ..self }
    }

    pub fn is_over(&self) -> bool {
        self.plan.is_empty()
    }

    /// Makes one move, and returns its work.
    pub fn advance(&mut self, smc: &Smc) -> f64 {
        let (part, system) = (self.plan[0], &mut self.system);
        if self.left == 0 {
            let (to, moves, spacing) = match part {
                Part::GoTo { nbeta, share } => {
                    let moves = system.moves_to(nbeta, share * smc.effort_at(nbeta.max(system.nbeta)));
                    (nbeta, moves, moves.div_ceil(POINTS_IN_A_LEG))
                }
                Part::Stay { moves } => (system.nbeta, moves, 1),
                Part::Draw { each, .. } => {
                    let moves = part.moves(system.memory());
                    (system.nbeta, moves, moves / each)
                }
            };
            system.begin_leg(smc, to, moves);
            (self.left, self.spacing) = (moves, spacing);
        }
        let noise = match smc.density.temperature {
            Temperature::Learned(prior) if self.draws_noise => Some(prior),
            _ => None,
        };
        let work = system.work_of_a_move(smc);
        system.advance(smc, noise);
        self.left -= 1;
        match part {
            Part::GoTo { .. } if self.left.is_multiple_of(self.spacing) => {
                self.passed.push([system.nbeta, system.log_z])
            }
            Part::Draw { .. } if self.left.is_multiple_of(self.spacing) => self.drawn.push(system.particles()),
            _ => (),
        }
        if self.left == 0 {
            self.plan.pop_front();
        }
        work
    }

    /// What has been drawn, particle after particle.
    pub fn draws(&self) -> Particles {
        let particles = self.system.losses().len();
        Particles::gathered((0..particles).flat_map(|particle| self.drawn.iter().map(move |drawn| (drawn, particle))))
    }
}
