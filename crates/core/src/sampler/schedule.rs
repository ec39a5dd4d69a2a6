//! A particle system with the legs that it is to go through, and what it has kept on the way.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::system::{Leg, ParticleSystem};
use crate::kernel::{Job, Particles, Trace};
use crate::model::noise::Temperature;
use crate::stats::mean;

/// About the most points of log Z that a leg keeps.
const POINTS_IN_A_LEG: usize = 64;

/// A leg as it is planned. Its number of moves may depend on the tuning that it will begin with.
#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    /// With this share of the usual effort.
    Anneal { nbeta: f64, share: f64 },
    /// Keeps the particles after each of these moves, counted from 1.
    Stay { moves: usize, draws_after: Vec<usize> },
    /// Each particle gives `count` draws, an autocorrelation time apart but no more than `max_spacing` moves.
    Draw { count: usize, max_spacing: usize },
}

impl Step {
    pub fn anneal_to(nbeta: f64) -> Self {
        Self::Anneal { nbeta, share: 1.0 }
    }

    pub fn warm_up(moves: usize) -> Self {
        Self::Stay { moves, draws_after: Vec::new() }
    }

    fn leg(&self, context: &Context, system: &ParticleSystem) -> Leg {
        let stay = |moves, draws_after| Leg { to: system.nbeta(), moves, draws_after, log_z_spacing: moves };
        match *self {
            Self::Anneal { nbeta, share } => {
                let moves = system.moves_to(nbeta, share * context.effort_at(nbeta.max(system.nbeta())));
                Leg { to: nbeta, moves, draws_after: Vec::new(), log_z_spacing: moves.div_ceil(POINTS_IN_A_LEG) }
            }
            Self::Stay { moves, ref draws_after } => stay(moves, draws_after.clone()),
            Self::Draw { count, max_spacing } => {
                let spacing = (system.autocorrelation_time().ceil() as usize).min(max_spacing);
                stay(count * spacing, (1..=count).map(|draw| draw * spacing).collect())
            }
        }
    }

    /// The number of moves that the steps would have for this system as it is now.
    pub fn moves<'a>(steps: impl IntoIterator<Item = &'a Self>, context: &Context, system: &ParticleSystem) -> f64 {
        steps.into_iter().map(|step| step.leg(context, system).moves as f64).sum()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Schedule {
    pub system: ParticleSystem,
    /// Those that have not begun.
    pub steps: VecDeque<Step>,
    /// Whether each particle draws its own noise, if the noise is learned.
    draws_noise: bool,
    /// Pairs of nβ and log Z, in the order in which they were passed.
    pub log_zs: Vec<[f64; 2]>,
    draws: Vec<Particles>,
    /// In core-minutes.
    pub work: f64,
    pub moves: usize,
}

impl Schedule {
    pub fn new(system: ParticleSystem, steps: impl IntoIterator<Item = Step>) -> Self {
        let steps = steps.into_iter().collect();
        Self { system, steps, draws_noise: false, log_zs: Vec::new(), draws: Vec::new(), work: 0.0, moves: 0 }
    }

    pub fn drawing_noise(self) -> Self {
        Self { draws_noise: true, ..self }
    }

    pub fn is_over(&self) -> bool {
        self.steps.is_empty() && self.system.is_between_legs()
    }

    /// Begins the next leg if none is under way, and returns the work of the next segment.
    pub fn prepare(&mut self, context: &Context, max_segment_work: f64) -> f64 {
        if self.system.is_between_legs()
            && let Some(step) = self.steps.pop_front()
        {
            let population = &mut self.system.population;
            if let Temperature::Learned(prior) = context.density.temperature
                && self.draws_noise
                && population.is_independent
            {
                // The fit of such chains may improve for a long time, and the step sizes must follow the noise down.
                population.nbeta = prior.best_nbeta(mean(&population.losses));
            }
            let leg = step.leg(context, &self.system);
            self.moves += leg.moves;
            self.system.begin(context.density, context.points.as_ref(), leg, max_segment_work);
        }
        self.system.work_of_next_segment(context.density)
    }

    pub fn next_job(&mut self, context: &Context) -> Job<'_> {
        self.work += self.system.work_of_next_segment(context.density);
        let noise = match context.density.temperature {
            Temperature::Learned(prior) if self.draws_noise => Some(prior),
            _ => None,
        };
        self.system.next_job(context.density, noise)
    }

    pub fn finish_segment(&mut self, context: &Context, trace: Trace) {
        self.log_zs.extend(trace.log_zs);
        self.draws.extend(trace.draws);
        self.system.finish_segment(context.density, trace.statistics);
    }

    /// What has been drawn, particle after particle.
    pub fn draws(&self) -> Particles {
        let particles = self.system.population.losses.len();
        Particles::gathered((0..particles).flat_map(|particle| self.draws.iter().map(move |drawn| (drawn, particle))))
    }
}
