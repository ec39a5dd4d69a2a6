//! A population with its tuning, which goes through the temperatures a leg at a time.

use serde::{Deserialize, Serialize};

use crate::kernel::hmc::{Curvatures, MoveStatistics, Tuning, allows_subsets, corner};
use crate::kernel::subset::{Arrangement, PILOTS, Points};
use crate::kernel::{Density, Job, Move, Population, Segment};
use crate::model::noise::NoisePrior;

/// Sets the number of moves in a leg at the usual effort.
const PACE: f64 = 60.0;
/// The number of moves in a leg of independent chains at the usual effort. Their draws do not rest on their weights, so
/// they are cooled quickly.
const MOVES_FOR_CHAINS: f64 = 2.0;
/// The curvatures are measured about this number of times in a leg.
const MEASUREMENTS: usize = 4;

/// Some moves with one tuning, during which nβ goes evenly from one value to another, or stays.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leg {
    pub to: f64,
    pub moves: usize,
    /// The moves, counted from 1, after which the particles and log Z are kept.
    pub draws_after: Vec<usize>,
    pub log_z_spacing: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    leg: Leg,
    from: f64,
    done: usize,
    most_in_a_segment: usize,
    /// For the subsets of this leg's moves, if they can have any.
    arrangement: Option<Arrangement>,
    statistics: MoveStatistics,
    curvatures: Curvatures,
}

/// All that the moves to come depend on, beside the sampler's own settings.
#[derive(Clone, Serialize, Deserialize)]
pub struct ParticleSystem {
    pub population: Population,
    pub tuning: Tuning,
    /// Some earlier particles, the latest first. They fill up the pilots of the subsets.
    earlier: Vec<Vec<f32>>,
    progress: Option<Progress>,
    /// Whether the next segment is one move with a subset, which shows whether subsets would pay again.
    is_trial_due: bool,
}

impl ParticleSystem {
    pub fn new(population: Population, tuning: Tuning) -> Self {
        Self { population, tuning, earlier: Vec::new(), progress: None, is_trial_due: false }
    }

    /// For particles that come with no tuning. It measures what it can before any move.
    pub fn untuned(density: Density, population: Population) -> Self {
        let mut curvatures = Curvatures::default();
        curvatures.measure(density, &population.particles, &vec![population.nbeta; population.losses.len()]);
        let mut tuning = Tuning::with_all_rows(density);
        tuning.adapt(density, MoveStatistics::default(), &curvatures, population.nbeta);
        Self::new(population, tuning)
    }

    /// A copy that goes its own way.
    pub fn branch(&self, purpose: u64) -> Self {
        Self { population: self.population.branch(purpose), ..self.clone() }
    }

    pub fn nbeta(&self) -> f64 {
        self.population.nbeta
    }

    pub fn autocorrelation_time(&self) -> f64 {
        self.population.autocorrelation.time()
    }

    /// The work of the next move, in core-minutes.
    pub fn work_of_a_move(&self, density: Density) -> f64 {
        self.population.losses.len() as f64 * self.tuning.work(density)
    }

    /// The number of moves that SMC takes to this nβ at the usual effort.
    ///
    /// The variance that a leg adds to log Z is proportional to the loss's autocorrelation time and to the square of the
    /// leg's length in standard deviations of nβ·L, over its moves. For a given work, this number makes the sum least.
    pub fn smc_moves_to(&self, to: f64) -> f64 {
        let span = if self.nbeta() > 0.0 && to > 0.0 { libm::log(to / self.nbeta()).abs() } else { 1.0 };
        let length = span * self.tuning.deviation.max(0.5);
        PACE * length * (self.autocorrelation_time() / self.tuning.leapfrogs.max(16.0)).sqrt()
    }

    /// The number of moves for the leg to this nβ, for SMC or for independent chains.
    pub fn moves_to(&self, to: f64, effort: f64) -> usize {
        let usual = if self.population.is_independent { MOVES_FOR_CHAINS } else { self.smc_moves_to(to) };
        ((effort * usual).ceil() as usize).max(1)
    }

    pub fn is_between_legs(&self) -> bool {
        self.progress.is_none()
    }

    pub fn begin(&mut self, density: Density, points: Option<&Points>, leg: Leg, max_segment_work: f64) {
        let stream = &mut self.population.next_key().stream();
        let candidates: Vec<&[f32]> =
            self.population.particles.iter().chain(&self.earlier).map(Vec::as_slice).collect();
        let pilots = std::array::from_fn(|pilot| candidates[pilot * candidates.len() / PILOTS]);
        let arrangement = points.filter(|_| allows_subsets(density)).map(|points| points.arrangement(pilots, stream));
        let (statistics, curvatures) = Default::default();
        let most_in_a_segment = ((max_segment_work / self.work_of_a_move(density)) as usize).max(1);
        self.progress =
            Some(Progress { leg, from: self.nbeta(), done: 0, most_in_a_segment, arrangement, statistics, curvatures });
    }

    /// The number of moves in the next segment. One ends wherever the curvatures are to be measured.
    fn moves_in_next_segment(&self) -> usize {
        let Some(Progress { leg, done, most_in_a_segment, .. }) = &self.progress else { return 0 };
        let interval = leg.moves.div_ceil(MEASUREMENTS);
        (interval - done % interval).min(leg.moves - done).min(*most_in_a_segment)
    }

    pub fn work_of_next_segment(&self, density: Density) -> f64 {
        let moves = if self.is_trial_due { 1.0 / 3.0 } else { self.moves_in_next_segment() as f64 };
        moves * self.work_of_a_move(density)
    }

    /// The leg's next segment. With a `noise` to learn, each particle draws an nβ of its own before each move.
    pub fn next_job(&mut self, density: Density, noise: Option<NoisePrior>) -> Job<'_> {
        let count = self.moves_in_next_segment();
        let Self { population, tuning, progress, is_trial_due, .. } = self;
        let Progress { leg, from, done, arrangement, curvatures, .. } = progress.as_mut().expect("a leg has begun");
        let all = density.engine.points();
        let mut moves = vec![Move { nbeta: leg.to, keeps_draws: false, keeps_log_z: false }];
        let mut rows = all / 3;
        if !*is_trial_due {
            if population.nbeta > 0.0 && done.is_multiple_of(leg.moves.div_ceil(MEASUREMENTS)) {
                let nbetas = population.draw_nbetas(noise);
                curvatures.measure(density, &population.particles, &nbetas);
            }
            let numbered = |number: usize| Move {
                nbeta: leg.to + (*from - leg.to) * (leg.moves - number) as f64 / leg.moves as f64,
                keeps_draws: leg.draws_after.binary_search(&number).is_ok(),
                keeps_log_z: (leg.moves - number).is_multiple_of(leg.log_z_spacing),
            };
            moves = (*done + 1..=*done + count).map(numbered).collect();
            rows = tuning.rows(density);
        }
        let steps = tuning.steps(density, 0.5 * (*from + leg.to));
        let segment = Segment {
            moves,
            step_sizes: steps.iter().zip(density.prior.sigmas()).map(|(step, sigma)| (step * sigma) as f32).collect(),
            leapfrogs: tuning.leapfrogs.ceil() as usize,
            corner: corner(density, &steps),
            subset: if rows < all { arrangement.as_ref().map(|arrangement| (rows, arrangement)) } else { None },
            noise,
        };
        Job { population, segment }
    }

    /// Takes in how the segment went. At the end of a leg, the tuning adapts.
    pub fn finish_segment(&mut self, density: Density, statistics: MoveStatistics) {
        let count = self.moves_in_next_segment();
        let all = density.engine.points();
        let Some(progress) = &mut self.progress else { return };
        if std::mem::take(&mut self.is_trial_due) {
            self.tuning.reconsider_subsets(statistics, all / 3);
        } else {
            progress.statistics.merge(statistics);
            let middle = progress.leg.moves.div_ceil(2);
            if (progress.done + 1..=progress.done + count).contains(&middle) {
                self.earlier.splice(..0, self.population.particles.iter().take(PILOTS / 2).cloned());
                self.earlier.truncate(PILOTS.saturating_sub(self.population.particles.len()).max(PILOTS / 2));
            }
            progress.done += count;
            // A short leg cannot afford the trial.
            self.is_trial_due = progress.done == progress.leg.moves
                && progress.leg.moves > 2
                && progress.arrangement.is_some()
                && self.tuning.rows(density) == all;
        }
        if progress.done == progress.leg.moves && !self.is_trial_due {
            self.tuning.adapt(density, progress.statistics, &progress.curvatures, self.population.nbeta);
            self.progress = None;
        }
    }
}
