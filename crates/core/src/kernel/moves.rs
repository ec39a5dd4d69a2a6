//! The moves of a segment, on any device. The device does the arithmetic on the weights, and every decision is made here.

use super::density::Density;
use super::hmc::THERMOSTAT_PERIOD;
use super::population::Population;
use super::segment::{Job, Segment, Trace};
use super::subset::{PILOTS, Points, Subset};
use crate::engine::hmc::{METROPOLIS, Metropolis, acceptance};
use crate::engine::{End, Leapfrog, Start, Thermostat, Trajectories};
use crate::error::Result;
use crate::random::Key;
use crate::stats::{mean, mean_of, variance};

/// Most step sizes are drawn from the first range, in units of the tuned one. The share [`SHORT_STEPS`] is from the second,
/// since only short steps reach the narrow parts of a singular loss.
const STEP_RANGES: [[f64; 2]; 2] = [[0.7, 1.3], [0.0, 0.7]];
const SHORT_STEPS: f64 = 0.1;

/// The weights of all the jobs' particles, numbered one job after another, wherever a device holds them during a segment.
pub trait Weights {
    /// Replaces the particles from `first` on by their `parents`, which are counted from there.
    fn resample(&mut self, first: usize, parents: &[usize]);

    /// `subsets` has one for each of the `batches`.
    fn propose(&mut self, batches: &[Trajectories], subsets: &[Option<Subset>]) -> Result<Vec<Vec<End>>>;

    /// Moves those of the particles from `first` on whose proposals are `accepted`, and draws their units' scales. It returns
    /// their [`jump`](super::autocorrelation::jump).
    fn settle(&mut self, first: usize, accepted: &[bool], key: Key) -> f64;

    fn read(&self, first: usize, count: usize) -> Result<Vec<Vec<f32>>>;
}

pub struct Mover<'a> {
    pub density: Density<'a>,
    points: Option<Points<'a>>,
    /// Tests put a wrong one in its place.
    pub metropolis: Metropolis,
}

/// A job with the number of its first particle, and what it has left so far.
struct Underway<'a> {
    first: usize,
    population: &'a mut Population,
    segment: Segment<'a>,
    trace: Trace,
}

impl<'a> Mover<'a> {
    pub fn new(density: Density<'a>) -> Self {
        let points = density.problem.map(|problem| Points::new(&problem.network, &problem.data.train));
        Self { density, points, metropolis: METROPOLIS }
    }

    /// Runs the jobs' segments in step, so that the device gets one move of all their particles at once.
    pub fn run(&self, jobs: Vec<Job>, weights: &mut dyn Weights) -> Result<Vec<Trace>> {
        let mut all = Vec::new();
        let mut first = 0;
        for Job { population, segment } in jobs {
            let count = population.losses.len();
            all.push(Underway { first, population, segment, trace: Trace::default() });
            first += count;
        }
        for number in 0..all.iter().map(|job| job.segment.moves.len()).max().unwrap_or(0) {
            let mut moving = Vec::from_iter(all.iter_mut().filter(|job| number < job.segment.moves.len()));
            self.make_move(&mut moving, number, weights)?;
        }
        for job in &mut all {
            job.population.particles = weights.read(job.first, job.population.losses.len())?;
        }
        Ok(all.into_iter().map(|job| job.trace).collect())
    }

    fn make_move(&self, jobs: &mut [&mut Underway], number: usize, weights: &mut dyn Weights) -> Result<()> {
        let (mut starts, mut subsets) = (Vec::new(), Vec::new());
        for Underway { first, population, segment, .. } in jobs.iter_mut().map(|job| &mut **job) {
            if let Some(parents) = population.reweight(segment.moves[number].nbeta) {
                weights.resample(*first, &parents);
            }
            let nbetas = population.draw_nbetas(segment.noise);
            let key = population.next_key();
            subsets.push(
                (self.points.as_ref().zip(segment.subset))
                    .and_then(|(points, (rows, arrangement))| points.subset(arrangement, rows, &mut key.stream())),
            );
            starts.push(starts_of(population, &nbetas, key));
        }
        let batches: Vec<Trajectories> = (jobs.iter().zip(starts).zip(&subsets))
            .map(|((job, starts), subset)| Trajectories {
                first_particle: job.first,
                starts,
                leapfrog: Leapfrog {
                    prior: self.density.prior,
                    subset: subset.as_ref().map(|subset| &subset.rows[..]),
                    scales: &job.segment.step_sizes,
                    steps: job.segment.leapfrogs,
                    thermostat: Some(Thermostat { period: THERMOSTAT_PERIOD, noise: job.segment.noise }),
                    corner: job.segment.corner,
                },
            })
            .collect();
        let ends = weights.propose(&batches, &subsets)?;
        let starts = Vec::from_iter(batches.into_iter().map(|batch| batch.starts));

        for (((job, starts), ends), subset) in jobs.iter_mut().zip(starts).zip(ends).zip(&subsets) {
            if subset.is_some() {
                job.trace.statistics.acceptance_loss.add(self.acceptance_loss(&starts, &ends));
            }
            self.accept_or_reject(job, &starts, &ends, weights);
            let Underway { first, population, segment, trace } = job;
            if segment.moves[number].keeps_draws {
                population.particles = weights.read(*first, starts.len())?;
                trace.draws.push(population.snapshot());
            }
            if segment.moves[number].keeps_log_z {
                trace.log_zs.push([population.nbeta, population.log_z]);
            }
        }
        Ok(())
    }

    /// The Metropolis test.
    fn accept_or_reject(&self, job: &mut Underway, starts: &[Start], ends: &[End], weights: &mut dyn Weights) {
        let Underway { first, population, trace: Trace { statistics, .. }, .. } = job;
        let probabilities = Vec::from_iter(ends.iter().map(|end| acceptance(self.metropolis, end.energy_rise)));
        let accepted = Vec::from_iter(ends.iter().zip(&probabilities).map(|(end, &chance)| end.uniform < chance));
        let losses: Vec<f64> = (starts.iter().zip(ends).zip(&accepted))
            .map(|((start, end), &is_accepted)| if is_accepted { end.loss } else { start.loss })
            .collect();
        statistics.acceptance.add(mean(&probabilities));
        statistics.jump.add(weights.settle(*first, &accepted, population.next_key()));
        statistics.variance.add(mean_of(starts, |start| start.nbeta).powi(2) * variance(&losses));
        population.autocorrelation.record(&population.losses, &losses);
        population.losses = losses;
    }

    /// How much higher the mean acceptance would have been if the subset's loss were the true one.
    fn acceptance_loss(&self, starts: &[Start], ends: &[End]) -> f64 {
        mean_of(starts.iter().zip(ends).take(PILOTS), |(start, end)| {
            let missed = (end.loss - start.loss) - end.subset_loss_rise;
            let under_the_subset = acceptance(self.metropolis, end.energy_rise - start.nbeta * missed);
            under_the_subset - acceptance(self.metropolis, end.energy_rise)
        })
    }
}

/// A particle that has drawn a smaller noise than the population's takes shorter steps.
fn starts_of(population: &Population, nbetas: &[f64], key: Key) -> Vec<Start> {
    let start = |(index, (&loss, &nbeta)): (u64, (&f64, &f64))| {
        let key = key.with(index);
        let range = STEP_RANGES[usize::from(key.with(0).stream().uniform() < SHORT_STEPS)];
        let shortening = if nbeta == population.nbeta { 1.0 } else { (population.nbeta / nbeta).sqrt() };
        Start { loss, nbeta, step_range: range.map(|end| end * shortening), key }
    };
    (0..).zip(population.losses.iter().zip(nbetas)).map(start).collect()
}
