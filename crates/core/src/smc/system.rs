//! A few particles on their way through the temperatures: reweighted, resampled and moved, a leg at a time.

use serde::{Deserialize, Serialize};

use super::mixing::{Autocorrelation, jump};
use super::subset::{Arrangement, GROUP, PILOTS, Subset};
use super::tuning::{MOST_LEAPFROGS, Tally, Tuning};
use super::{Particles, Smc};
use crate::engine::hmc::acceptance;
use crate::engine::{Generator, Leapfrog, Proposal, Walker};
use crate::model::noise::NoisePrior;
use crate::random::Key;
use crate::stats::{effective_size, log_sum_exp, mean, mean_of, resample, variance};

/// Sets how many moves a leg has at the usual effort.
const PACE: f64 = 60.0;
/// A long move comes with a brief one, of so many steps, for each so many of its own.
const BRIEF: usize = 8;
const STEPS_FOR_A_BRIEF_MOVE: f64 = 64.0;
/// Most steps are drawn from the first range, in units of the tuned step. This share is from the second, since only short
/// steps reach the narrow parts of a singular loss.
const STEP_RANGES: [[f64; 2]; 2] = [[0.7, 1.3], [0.0, 0.7]];
const SHORT_STEPS: f64 = 0.1;
/// The particles are resampled once their weights leave them this share of their worth. Each resampling loses some lines
/// of descent, and with them modes.
const LEAST_WORTH: f64 = 0.7;
/// The curvatures are measured about so many times in a leg.
const MEASUREMENTS: usize = 4;

/// Some moves with one tuning, during which nβ goes evenly from one value to another, or stays.
#[derive(Clone, Serialize, Deserialize)]
struct Leg {
    from: f64,
    to: f64,
    moves: usize,
    done: usize,
    /// For the subsets of this leg's moves, if they have any.
    arrangement: Option<Arrangement>,
    tally: Tally,
}

/// One trajectory for each particle.
#[derive(Clone, Copy)]
struct Move<'a> {
    scales: &'a [f32],
    steps: usize,
    /// How many rows give the force, and what they are chosen from if they are not all.
    rows: usize,
    arrangement: Option<&'a Arrangement>,
}

/// All that the rest of its way depends on, beside the sampler's own settings.
#[derive(Clone, Serialize, Deserialize)]
pub struct ParticleSystem {
    key: Key,
    /// How many keys it has used.
    keys: u64,
    pub nbeta: f64,
    /// Counted from where it began.
    pub log_z: f64,
    particles: Vec<Vec<f32>>,
    losses: Vec<f64>,
    /// Their exponentials have the mean 1.
    log_weights: Vec<f64>,
    /// Some of the particles as they were in the middle of the last leg.
    earlier: Vec<Vec<f32>>,
    memory: Autocorrelation,
    tuning: Tuning,
    leg: Option<Leg>,
}

impl ParticleSystem {
    pub fn new(smc: &Smc, key: Key, start: &Particles, nbeta: f64) -> Self {
        let count = start.losses.len();
        Self {
            key,
            keys: 0,
            nbeta,
            log_z: 0.0,
            particles: start.draws().map(Vec::from).collect(),
            losses: start.losses.clone(),
            log_weights: vec![0.0; count],
            earlier: Vec::new(),
            memory: Autocorrelation::new(count),
            tuning: Tuning::new(smc),
            leg: None,
        }
    }

    /// A copy with equal weights that goes its own way.
    pub fn branch(&self, purpose: u64) -> Self {
        let mut branch = Self { key: self.key.with(u64::MAX).with(self.keys).with(purpose), ..self.clone() };
        branch.resample();
        branch
    }

    /// The same tuning for other particles, which are equally weighted.
    pub fn with_particles(self, particles: &Particles) -> Self {
        Self { particles: particles.draws().map(Vec::from).collect(), losses: particles.losses.clone(), ..self }
    }

    pub fn particles(&self) -> Particles {
        Particles { particles: self.particles.concat(), losses: self.losses.clone() }
    }

    pub fn losses(&self) -> &[f64] {
        &self.losses
    }

    /// How many moves an independent loss takes.
    pub fn memory(&self) -> f64 {
        self.memory.time()
    }

    /// This factor in the length of its moves, unless they cannot grow so far.
    pub fn capped_growth(&self, growth: f64) -> f64 {
        growth.min(MOST_LEAPFROGS / self.tuning.leapfrogs)
    }

    pub fn next_key(&mut self) -> Key {
        self.keys += 1;
        self.key.with(self.keys)
    }

    /// How many moves the leg to this nβ should have.
    ///
    /// The variance that a leg adds to log Z goes as the loss's memory, times the leg's length in deviations of nβ·L
    /// squared, over its moves. For a given work the sum is least if the moves go as below.
    pub fn moves_to(&self, to: f64, effort: f64) -> usize {
        let span = if self.nbeta > 0.0 && to > 0.0 { libm::log(to / self.nbeta).abs() } else { 1.0 };
        let length = span * self.tuning.deviation.max(0.5);
        let moves = effort * PACE * length * (self.memory() / self.tuning.leapfrogs.max(16.0)).sqrt();
        (moves.ceil() as usize).max(1)
    }

    /// Forgets a tuning that was made for other particles, and measures what it can before any move.
    pub fn tune_afresh(&mut self, smc: &Smc) {
        let mut tally = Tally::default();
        self.measure(smc, &mut tally, &vec![self.nbeta; self.losses.len()]);
        self.tuning = Tuning::with_all_rows(smc);
        self.tuning.adapt(smc, &tally, self.nbeta);
    }

    fn measure(&self, smc: &Smc, tally: &mut Tally, nbetas: &[f64]) {
        tally.measure_curvatures(smc, &Vec::from_iter(self.particles.iter().map(Vec::as_slice)), nbetas);
    }

    pub fn begin_leg(&mut self, smc: &Smc, to: f64, moves: usize) {
        let stream = &mut self.next_key().stream();
        let candidates: Vec<&[f32]> = self.particles.iter().chain(&self.earlier).map(Vec::as_slice).collect();
        let pilots = std::array::from_fn(|pilot| candidates[pilot * candidates.len() / PILOTS]);
        let points = smc.points.as_ref().filter(|_| smc.density.engine.points() >= 4 * GROUP);
        let arrangement = points.map(|points| points.arrangement(pilots, stream));
        self.leg = Some(Leg { from: self.nbeta, to, moves, done: 0, arrangement, tally: Tally::default() });
    }

    /// The rows that the force of a move has.
    fn rows(&self, smc: &Smc) -> usize {
        let (all, size) = (smc.density.engine.points(), self.tuning.subset_size as usize);
        if smc.points.is_some() && all >= 4 * GROUP && 2 * size <= all { size } else { all }
    }

    /// How many brief moves go with each long one.
    fn brief_moves(&self) -> usize {
        (self.tuning.leapfrogs / STEPS_FOR_A_BRIEF_MOVE) as usize
    }

    /// The work of the next move, in core-minutes.
    pub fn work_of_a_move(&self, smc: &Smc) -> f64 {
        let [some, all] = [self.rows(smc), smc.density.engine.points()].map(|rows| smc.density.work_of_a_step(rows));
        let briefs = self.brief_moves() as f64;
        let steps = self.tuning.leapfrogs + 1.0 + briefs * (BRIEF + 1) as f64;
        self.losses.len() as f64 * (steps * some + (briefs + 1.0) * all / 2.0)
    }

    /// Makes the leg's next move. With a `noise` to learn, each particle first draws an nβ of its own.
    ///
    /// Fresh momenta only halve the loss's memory, however long the move. So a long move comes with some brief ones, which
    /// cost little and leave it only what is slow.
    pub fn advance(&mut self, smc: &Smc, noise: Option<NoisePrior>) {
        let Some(mut leg) = self.leg.take() else { return };
        let steps = self.tuning.steps(smc, 0.5 * (leg.from + leg.to));
        let scales: Vec<f32> =
            steps.iter().zip(smc.density.prior.sigmas()).map(|(step, sigma)| (step * sigma) as f32).collect();
        let long = Move {
            scales: &scales,
            steps: self.tuning.leapfrogs.ceil() as usize,
            rows: self.rows(smc),
            arrangement: leg.arrangement.as_ref(),
        };
        let parts = 1 + self.brief_moves();
        for part in 0..parts {
            let left = ((leg.moves - leg.done) * parts - part - 1) as f64 / (leg.moves * parts) as f64;
            self.reweight(leg.to + (leg.from - leg.to) * left);
            let nbetas = self.nbetas(noise);
            if part > 0 {
                self.move_all(smc, Move { steps: BRIEF, ..long }, &nbetas, None);
                continue;
            }
            if self.nbeta > 0.0 && leg.done % leg.moves.div_ceil(MEASUREMENTS) == 0 {
                self.measure(smc, &mut leg.tally, &nbetas);
            }
            self.move_all(smc, long, &nbetas, Some(&mut leg.tally));
        }
        if leg.done == leg.moves / 2 {
            self.earlier = self.particles.iter().take(PILOTS / 2).cloned().collect();
        }
        leg.done += 1;
        if leg.done < leg.moves {
            self.leg = Some(leg);
            return;
        }
        let all = smc.density.engine.points();
        if long.arrangement.is_some() && long.rows == all {
            // One move with a subset shows whether it would pay again.
            let (mut trial, nbetas) = (Tally::default(), self.nbetas(noise));
            self.move_all(smc, Move { rows: all / 3, ..long }, &nbetas, Some(&mut trial));
            self.tuning.reconsider_subsets(&trial, all / 3);
        }
        self.tuning.adapt(smc, &leg.tally, self.nbeta);
    }

    fn nbetas(&mut self, noise: Option<NoisePrior>) -> Vec<f64> {
        let key = self.next_key();
        let draw = |(place, &loss): (u64, &f64)| noise.map_or(self.nbeta, |prior| prior.draw(loss, key.with(place)));
        (0..).zip(&self.losses).map(draw).collect()
    }

    fn reweight(&mut self, nbeta: f64) {
        if nbeta == self.nbeta {
            return;
        }
        let count = self.losses.len() as f64;
        self.log_weights.iter_mut().zip(&self.losses).for_each(|(weight, loss)| *weight += (self.nbeta - nbeta) * loss);
        let gain = log_sum_exp(&self.log_weights) - libm::log(count);
        self.log_weights.iter_mut().for_each(|weight| *weight -= gain);
        (self.nbeta, self.log_z) = (nbeta, self.log_z + gain);
        if effective_size(&self.log_weights) < LEAST_WORTH * count {
            self.resample();
        }
    }

    fn resample(&mut self) {
        let log_weights = std::mem::replace(&mut self.log_weights, vec![0.0; self.losses.len()]);
        let chosen = resample(log_weights, &mut self.next_key().stream());
        self.memory.inherit(&chosen);
        (self.particles, self.losses) =
            chosen.into_iter().map(|one| (self.particles[one].clone(), self.losses[one])).unzip();
    }

    /// Moves each particle at its own nβ.
    fn move_all(&mut self, smc: &Smc, how: Move, nbetas: &[f64], tally: Option<&mut Tally>) {
        let (key, Move { scales, steps, rows, arrangement }) = (self.next_key(), how);
        let subset = smc.points.as_ref().zip(arrangement).filter(|_| rows < smc.density.engine.points());
        let subset = subset.and_then(|(points, arrangement)| points.subset(arrangement, rows, &mut key.stream()));
        let leapfrog = Leapfrog {
            prior: smc.density.prior,
            subset: subset.as_ref().map(|subset| &subset.rows[..]),
            scales,
            steps,
        };
        let walker = |place: usize| {
            let (key, nbeta) = (key.with(place as u64), nbetas[place]);
            let range = STEP_RANGES[usize::from(key.with(0).stream().uniform() < SHORT_STEPS)];
            Walker {
                weights: self.particles[place].clone(),
                loss: self.losses[place],
                nbeta,
                step_range: if nbeta == self.nbeta {
                    range
                } else {
                    range.map(|end| end * (self.nbeta / nbeta).sqrt())
                },
                generator: Generator::new(key),
            }
        };
        let mut walkers: Vec<Walker> = (0..nbetas.len()).map(walker).collect();
        let proposals = smc.density.engine.trajectories(&leapfrog, &mut walkers);
        let toll = subset.filter(|_| tally.is_some()).map(|subset| toll(smc, &subset, &walkers, &proposals));
        let acceptance =
            mean_of(walkers.iter_mut().zip(proposals), |(walker, proposal)| walker.consider(proposal, smc.metropolis));
        let (particles, losses): (Vec<_>, Vec<_>) =
            walkers.into_iter().map(|walker| (walker.weights, walker.loss)).unzip();
        if let Some(tally) = tally {
            tally.acceptance.add(acceptance);
            toll.into_iter().for_each(|toll| tally.toll.add(toll));
            tally.jump.add(jump(&self.particles, &particles, &smc.density.prior.widths));
            tally.variance.add(mean(nbetas).powi(2) * variance(&losses));
            self.memory.record(&self.losses, &losses);
        }
        (self.particles, self.losses) = (particles, losses);
    }
}

/// How much higher the mean acceptance would have been if the subset's loss were the true one.
fn toll(smc: &Smc, subset: &Subset, walkers: &[Walker], proposals: &[Proposal]) -> f64 {
    mean_of(walkers.iter().zip(proposals).take(PILOTS), |(start, end)| {
        let missed = (end.loss - start.loss) - (subset.loss(&end.weights) - subset.loss(&start.weights));
        let under_the_subset = acceptance(smc.metropolis, end.energy_rise - start.nbeta * missed);
        under_the_subset - acceptance(smc.metropolis, end.energy_rise)
    })
}
