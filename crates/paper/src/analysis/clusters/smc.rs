//! The cluster masses of SMC's posterior, and of the tempered posterior at any nβ on its ladder.

use std::ops::Range;

use moonbayes_core::model::noise::Temperature;
use moonbayes_core::parallel;
use moonbayes_core::random::{Key, Stream};
use moonbayes_core::reference::{Reference, Rung};
use moonbayes_core::sampler::{Density, draw_from_prior};
use moonbayes_core::stats::{Estimate, Interval, column, variance};
use serde::{Deserialize, Serialize};

use super::pooling::{self, Pool};
use super::posterior::{PosteriorKind, PosteriorMasses, ReplicateWeights, Replicates};
use crate::cluster::Assignment;
use crate::tempering::Integrals;

/// The number of prior draws to pool with a replicate for each of its posterior draws. They cost almost nothing.
const PRIOR_DRAWS_EACH: usize = 2;
const MIN_PRIOR_DRAWS: usize = 128;
/// A cluster's integral is not known where its weights have a smaller effective sample size than this. It would then
/// rest on the one draw that came nearest, and could be too small by any factor.
const MIN_EFFECTIVE_DRAWS: f64 = 2.0;

/// The variance of the loss within a cluster is not given for fewer draws than this.
const MIN_DRAWS_FOR_A_VARIANCE: f64 = 20.0;

/// Several partitions of the networks.
pub trait Assigner: Sync {
    /// Each partition's number of clusters.
    fn counts(&self) -> Vec<usize>;

    /// Each network's cluster in each partition, indexed as `[partition][network]`.
    fn assign(&self, networks: &[&[f32]]) -> Vec<Vec<Assignment>>;
}

/// Some replicates of SMC.
#[derive(Clone, Copy)]
pub struct SmcDraws<'a> {
    pub density: Density<'a>,
    pub reference: &'a Reference<'a>,
    /// The replicates' draws at the matched nβ, if they have any.
    pub matched: Option<&'a Rung<'a>>,
    /// The index of the first of these replicates.
    pub first: usize,
}

/// Which of SMC's posteriors is meant.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Posterior,
    /// The tempered posterior at a rung or at the matched nβ. If the nβ has an interval, the masses' errors allow for
    /// it.
    Tempered(Estimate),
}

/// Each replicate's cluster masses at one temperature.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Shares {
    /// The masses, indexed as `[replicate][cluster]`.
    masses: Vec<Vec<f64>>,
    covered: Vec<f64>,
    /// Each cluster's sum of squared weights, over all the replicates.
    squares: Vec<f64>,
}

impl Shares {
    /// The masses of one replicate, whose draws have these `weights`.
    fn weighted(weights: &[f64], assigned: &[Assignment], k: usize) -> Self {
        let mut masses = vec![0.0; k];
        let mut squares = vec![0.0; k];
        let mut covered = 0.0;
        for (weight, draw) in weights.iter().zip(assigned) {
            masses[draw.cluster] += weight;
            squares[draw.cluster] += weight * weight;
            covered += weight * f64::from(draw.covered);
        }
        let total: f64 = weights.iter().sum();
        Self {
            masses: vec![masses.iter().map(|mass| mass / total).collect()],
            covered: vec![covered / total],
            squares: squares.iter().map(|square| square / (total * total)).collect(),
        }
    }

    fn counted(assigned: &[Assignment], k: usize) -> Self {
        Self::weighted(&vec![1.0; assigned.len()], assigned, k)
    }

    fn append(&mut self, other: Self) {
        self.masses.extend(other.masses);
        self.covered.extend(other.covered);
        self.squares.iter_mut().zip(other.squares).for_each(|(own, more)| *own += more);
    }

    /// Interpolates linearly between `self`, at a `share` of 0, and `next`, at 1.
    fn toward(&self, next: &Self, share: f64) -> Self {
        let mix =
            |own: &[f64], next: &[f64]| own.iter().zip(next).map(|(a, b)| a + share * (b - a)).collect::<Vec<_>>();
        Self {
            masses: self.masses.iter().zip(&next.masses).map(|(own, next)| mix(own, next)).collect(),
            covered: mix(&self.covered, &next.covered),
            squares: mix(&self.squares, &next.squares),
        }
    }

    fn has_enough_draws(&self, cluster: usize) -> bool {
        let total: f64 = self.masses.iter().map(|masses| masses[cluster]).sum();
        total > 0.0 && total * total >= MIN_EFFECTIVE_DRAWS * self.squares[cluster]
    }

    fn as_posterior(&self, kind: PosteriorKind) -> PosteriorMasses {
        let effective_draws = (self.masses.len() as f64).powi(2) / self.squares.iter().sum::<f64>();
        PosteriorMasses::from_groups(kind, self.masses.clone(), self.covered.clone(), effective_draws.round() as usize)
    }
}

/// What the pooled draws give at one nβ.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct GridPoint {
    nbeta: f64,
    shares: Shares,
    /// Each replicate's log Z. `mean_losses` has each replicate's mean loss.
    log_zs: Vec<f64>,
    mean_losses: Vec<f64>,
}

/// The grid points on either side of an nβ.
struct Bracket<'a> {
    hot: &'a GridPoint,
    cold: &'a GridPoint,
    /// How far the nβ lies from `hot` to `cold`, from 0 to 1.
    share: f64,
}

/// SMC's cluster masses under one partition. Each replicate pools its own draws, so their estimates are independent and
/// give the errors.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SmcMasses {
    posterior: Shares,
    grid: Vec<GridPoint>,
    /// The plain shares of the draws at each nβ where pooled ones are not wanted or cannot be had.
    counted: Vec<(f64, Shares)>,
    /// The losses of the posterior's draws, as `[replicate][cluster]`.
    losses: Vec<Vec<LossSums>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct LossSums {
    count: f64,
    sum: f64,
    squares: f64,
}

impl LossSums {
    fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum + other.sum, squares: self.squares + other.squares }
    }

    fn mean(self) -> f64 {
        self.sum / self.count
    }

    fn variance(self) -> f64 {
        (self.squares - self.sum * self.mean()) / (self.count - 1.0)
    }
}

impl SmcMasses {
    /// Estimates the masses under each of the `partitions`. The ladder is these `rungs`, which the draws must reach.
    /// The integrals are always pooled, and a posterior's masses are if `is_pooled`.
    pub fn estimate(draws: SmcDraws, rungs: &[f64], is_pooled: bool, partitions: &dyn Assigner) -> Vec<Self> {
        // Without a ladder the draws at other temperatures are too far off to be pooled.
        let has_ladder = draws.reference.has_ladder;
        let grid = if has_ladder { pooling::grid(rungs) } else { rungs.to_vec() };
        let is_pooled = is_pooled && has_ladder;
        let one = |replicate: usize| Self::from_replicate(draws, replicate, &grid, is_pooled, partitions);
        let mut by_replicate = parallel::map(0..draws.reference.replicates.len(), one).into_iter();
        let mut all = by_replicate.next().expect("at least one replicate");
        for masses in by_replicate {
            all.iter_mut().zip(masses).for_each(|(own, more)| own.append(more));
        }
        all
    }

    fn from_replicate(
        draws: SmcDraws,
        replicate: usize,
        grid: &[f64],
        is_pooled: bool,
        partitions: &dyn Assigner,
    ) -> Vec<Self> {
        let SmcDraws { density, reference, matched, first } = draws;
        let count = (PRIOR_DRAWS_EACH * reference.posterior().draws.group(replicate).len()).max(MIN_PRIOR_DRAWS);
        let key = Key::new("pooled prior").with((first + replicate) as u64);
        let prior = draw_from_prior(density.engine, density.prior, count, key);

        let end = grid[grid.len() - 1];
        let mut rungs: Vec<&Rung> = reference.rungs.iter().filter(|rung| rung.nbeta <= end).collect();
        let posterior_nbeta = reference.posterior().nbeta;
        rungs.extend(matched.filter(|matched| reference.rungs.iter().all(|rung| rung.nbeta != matched.nbeta)));
        // The prior and the posterior get draws of their own.
        rungs.retain(|rung| rung.nbeta > 0.0 && rung.nbeta != posterior_nbeta);
        rungs.push(reference.posterior());
        rungs.sort_by(|a, b| a.nbeta.total_cmp(&b.nbeta));

        let mut pool = Pool::default();
        let mut ranges = Vec::new();
        if reference.has_ladder {
            ranges.push((0.0, pool.add(Temperature::Fixed(0.0), &Vec::from_iter(prior.draws()), &prior.losses)));
        }
        let mut own_draws = 0..0;
        for Rung { nbeta, draws, .. } in rungs {
            let is_posterior = *nbeta == posterior_nbeta;
            let temperature = if is_posterior { density.temperature } else { Temperature::Fixed(*nbeta) };
            let group = draws.group(replicate);
            let range = pool.add(temperature, &draws.networks[group.clone()], &draws.losses[group]);
            if is_posterior {
                own_draws = range.clone();
            }
            ranges.push((*nbeta, range));
        }
        ranges.retain(|(nbeta, _)| !is_pooled || *nbeta > end);

        let mut weights = pool.weights(grid.iter().copied().map(Temperature::Fixed).chain([density.temperature]));
        let at_posterior = weights.pop().expect("the last target").weights;
        let under = |(assigned, k): (Vec<Assignment>, usize)| {
            let counted = |range: &Range<usize>| Shares::counted(&assigned[range.clone()], k);
            let mut losses = vec![LossSums::default(); k];
            for draw in own_draws.clone() {
                let (sums, loss) = (&mut losses[assigned[draw].cluster], pool.losses[draw]);
                *sums = sums.plus(LossSums { count: 1.0, sum: loss, squares: loss * loss });
            }
            let point = |(&nbeta, at): (&f64, &pooling::Weights)| GridPoint {
                nbeta,
                shares: Shares::weighted(&at.weights, &assigned, k),
                log_zs: vec![at.log_z - weights[0].log_z],
                mean_losses: vec![at.mean_loss],
            };
            Self {
                posterior: if is_pooled { Shares::weighted(&at_posterior, &assigned, k) } else { counted(&own_draws) },
                grid: grid.iter().zip(&weights).map(point).collect(),
                counted: ranges.iter().map(|(nbeta, range)| (*nbeta, counted(range))).collect(),
                losses: vec![losses],
            }
        };
        partitions.assign(&pool.networks).into_iter().zip(partitions.counts()).map(under).collect()
    }

    /// Appends more replicates, on the same ladder.
    pub fn append(&mut self, other: Self) {
        self.posterior.append(other.posterior);
        self.losses.extend(other.losses);
        for (own, more) in self.grid.iter_mut().zip(other.grid) {
            own.shares.append(more.shares);
            own.log_zs.extend(more.log_zs);
            own.mean_losses.extend(more.mean_losses);
        }
        for (nbeta, more) in other.counted {
            if let Some((_, own)) = self.counted.iter_mut().find(|(own, _)| *own == nbeta) {
                own.append(more);
            }
        }
    }

    pub fn replicates(&self) -> usize {
        self.losses.len()
    }

    /// The values of nβ at which the masses are tabulated, from 0 to the coldest rung.
    pub fn nbetas(&self) -> Vec<f64> {
        self.grid.iter().map(|point| point.nbeta).collect()
    }

    /// If not, only the posterior's own masses are known.
    pub fn has_ladder(&self) -> bool {
        self.grid.len() > 1
    }

    pub fn coldest(&self) -> f64 {
        self.grid[self.grid.len() - 1].nbeta
    }

    pub fn posterior(&self) -> PosteriorMasses {
        self.posterior.as_posterior(PosteriorKind::Smc)
    }

    pub fn at_target(&self, target: Target) -> PosteriorMasses {
        let Target::Tempered(nbeta) = target else { return self.posterior() };
        let kind = PosteriorKind::SmcTempered;
        let masses = match self.counted.iter().find(|(sampled, _)| *sampled == nbeta.value) {
            Some((_, shares)) => shares.as_posterior(kind),
            None => self.pooled(nbeta.value),
        };
        if nbeta.low().is_nan() {
            return masses;
        }
        masses.with_uncertain_nbeta([nbeta.low(), nbeta.value, nbeta.high()].map(|end| self.pooled(end).masses()))
    }

    /// The pooled masses at this nβ, or at the coldest rung if this nβ is colder.
    fn pooled(&self, nbeta: f64) -> PosteriorMasses {
        let Bracket { hot, cold, share } = self.neighbours(nbeta.min(self.coldest()));
        hot.shares.toward(&cold.shares, share).as_posterior(PosteriorKind::SmcTempered)
    }

    /// The points on each side of an nβ that is on the ladder, and how far it lies from the first to the second.
    fn neighbours(&self, nbeta: f64) -> Bracket<'_> {
        let index = self.grid.partition_point(|point| point.nbeta <= nbeta).max(1) - 1;
        let hot = &self.grid[index];
        match self.grid.get(index + 1) {
            Some(cold) if nbeta > hot.nbeta => {
                Bracket { hot, cold, share: (nbeta - hot.nbeta) / (cold.nbeta - hot.nbeta) }
            }
            _ => Bracket { hot, cold: hot, share: 0.0 },
        }
    }

    /// The mean loss of the posterior's draws in a cluster.
    pub fn posterior_loss(&self, cluster: usize) -> Estimate {
        let mut by_replicate = column(&self.losses, cluster);
        by_replicate.retain(|sums| sums.count > 0.0);
        let mean = by_replicate.iter().copied().fold(LossSums::default(), LossSums::plus).mean();
        let means: Vec<f64> = by_replicate.into_iter().map(LossSums::mean).collect();
        Estimate::new(mean, Interval::t_interval(&means).including(mean).clamp(0.0, f64::INFINITY))
    }

    /// Whether enough of the posterior's draws lie in a cluster to give the log of its mass.
    pub fn is_visited(&self, cluster: usize) -> bool {
        column(&self.losses, cluster).iter().map(|sums| sums.count).sum::<f64>() >= MIN_EFFECTIVE_DRAWS
    }

    /// The variance of the loss of the posterior's draws in a cluster, with the jackknife's error over the replicates.
    pub fn loss_variance(&self, cluster: usize) -> Estimate {
        let by_replicate = column(&self.losses, cluster);
        let without = |left_out: Option<usize>| {
            let others = by_replicate.iter().enumerate().filter(|(replicate, _)| Some(*replicate) != left_out);
            others.fold(LossSums::default(), |all, (_, &own)| all.plus(own))
        };
        if without(None).count < MIN_DRAWS_FOR_A_VARIANCE {
            return Estimate::UNDEFINED;
        }
        let count = by_replicate.len() as f64;
        let jackknife = Vec::from_iter((0..by_replicate.len()).map(|replicate| without(Some(replicate)).variance()));
        Estimate::normal(without(None).variance(), (count - 1.0) * (variance(&jackknife) / count).sqrt())
    }

    pub fn integrals(&self, used: Replicates) -> PooledIntegrals<'_> {
        let weights = ReplicateWeights::new(self.replicates(), used);
        PooledIntegrals { masses: self, weights, log_posterior: self.posterior().log_masses(used) }
    }

    /// The integrals as another run of the sampler might have estimated them. With an equal stream,
    /// [`PosteriorMasses::perturbed`] gives the masses of that same run.
    pub fn perturbed_integrals(&self, used: Replicates, stream: &Stream) -> PooledIntegrals<'_> {
        PooledIntegrals {
            masses: self,
            weights: ReplicateWeights::perturbed(self.replicates(), used, &mut stream.clone()),
            log_posterior: self.posterior().perturbed(used, &mut stream.clone()),
        }
    }
}

/// Z_c(nβ) as Z(nβ) times the cluster's mass there. Nothing is known past the coldest rung.
pub struct PooledIntegrals<'a> {
    masses: &'a SmcMasses,
    weights: ReplicateWeights,
    log_posterior: Vec<f64>,
}

impl PooledIntegrals<'_> {
    /// The cluster's mass at an nβ on the ladder, on however few draws it rests.
    pub fn mass(&self, cluster: usize, nbeta: f64) -> f64 {
        let Bracket { hot, cold, share } = self.masses.neighbours(nbeta);
        let (mass, error) = self.weights.combine(|replicate| {
            (1.0 - share) * hot.shares.masses[replicate][cluster] + share * cold.shares.masses[replicate][cluster]
        });
        // This is `mass + error` for a small error, and stays positive for a large one.
        let length = (mass * mass + error * error).sqrt();
        if error < 0.0 { mass * mass / (length - error) } else { length + error }
    }
}

impl Integrals for PooledIntegrals<'_> {
    fn log_z(&self, cluster: usize, nbeta: f64) -> f64 {
        // A 1/D that stands for the coldest rung may pass it by rounding.
        if !self.masses.has_ladder() || !(0.0..=self.masses.coldest() * (1.0 + 1e-9)).contains(&nbeta) {
            return f64::NAN;
        }
        let Bracket { hot, cold, share } = self.masses.neighbours(nbeta);
        if !(hot.shares.has_enough_draws(cluster) && cold.shares.has_enough_draws(cluster)) {
            return f64::NAN;
        }
        // Cubic Hermite interpolation, since the slope of log Z is minus the mean loss.
        let (log_z, error) = self.weights.combine(|replicate| {
            let rise = cold.log_zs[replicate] - hot.log_zs[replicate];
            let [start, end] = [hot, cold].map(|point| -point.mean_losses[replicate] * (cold.nbeta - hot.nbeta) - rise);
            hot.log_zs[replicate] + share * (rise + (1.0 - share) * ((1.0 - share) * start - share * end))
        });
        log_z + error + libm::log(self.mass(cluster, nbeta))
    }

    fn log_posterior_mass(&self, cluster: usize) -> f64 {
        self.log_posterior[cluster]
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::engine::Loss;
    use moonbayes_core::posterior::LossProblem;
    use moonbayes_core::sampler::SmcSettings;
    use moonbayes_core::stats::{exps, log_normalize, log_sum_exp};
    use moonbayes_core::testing::assert_near;

    use super::*;
    use crate::tempering::{Candidate, Member, Population, Spectral};

    const N: usize = 24;
    /// Where the two wells meet.
    const RIDGE: f32 = 0.475;

    struct DoubleWell;

    impl Loss for DoubleWell {
        fn evaluate(&self, w: &[f64], gradient: &mut [f64]) -> f64 {
            let x = w[0] - 0.5;
            let square = (w[0] - 0.5).powi(2) - 1.0;
            gradient[0] = 4.0 * x * square - 0.1;
            square * square - 0.1 * w[0] + 0.2
        }
    }

    impl Assigner for DoubleWell {
        fn counts(&self) -> Vec<usize> {
            vec![2]
        }

        fn assign(&self, networks: &[&[f32]]) -> Vec<Vec<Assignment>> {
            vec![networks.iter().map(|w| Assignment { cluster: usize::from(w[0] > RIDGE), covered: true }).collect()]
        }
    }

    /// Each well's log Z, by the midpoint rule.
    fn quadrature(nbeta: f64) -> [f64; 2] {
        [-1.0, 1.0].map(|side| {
            let points = (0..7000).map(|step| f64::from(RIDGE) + side * 1e-3 * (f64::from(step) + 0.5));
            let log_density = |w: f64| -0.5 * w * w - nbeta * DoubleWell.evaluate(&[w], &mut [0.0]);
            log_sum_exp(&points.map(log_density).collect::<Vec<_>>())
        })
    }

    #[test]
    fn pooled_draws_give_the_rule_its_exact_masses_on_the_double_well_and_none_past_the_ladder() {
        let mut settings = SmcSettings::default();
        settings.replicates = 24;
        settings.particles = 64;
        settings.tolerance = 100.0;
        let posterior = LossProblem::new(DoubleWell, N, &[1.0]).unwrap().sample_unchecked(&settings).unwrap();
        let reference = posterior.reference();
        let draws = SmcDraws { density: posterior.density(), reference: &reference, matched: None, first: 0 };
        let rungs: Vec<f64> = reference.rungs.iter().map(|rung| rung.nbeta).collect();
        let smc = SmcMasses::estimate(draws, &rungs, true, &DoubleWell).remove(0);

        let members = [0, 1, 1, 1].map(|well| Member::with_loss(well, 0.0)).to_vec();
        let population = Population { members, k: 2, n: N as f64, spectral: Spectral::Cluster };
        let left = |inverse_d: [f64; 2], integrals: PooledIntegrals| {
            exps(&population.log_masses(Candidate::Integrated, &inverse_d.map(|b| -b.ln()), Some(&integrals)))[0]
        };
        // None of these is a rung, and the wells may differ in D.
        for inverse_d in [[0.0, 0.0], [0.3, 0.3], [3.3, 3.3], [2.0, 5.0], [20.0, 20.0]] {
            let exact = |well: usize| {
                f64::ln([0.25, 0.75][well]) + quadrature(N as f64)[well] - quadrature(inverse_d[well])[well]
            };
            let perturbed =
                |run| left(inverse_d, smc.perturbed_integrals(Replicates::All, &Key::new("test").with(run).stream()));
            let error = variance(&Vec::from_iter((0..200).map(perturbed))).sqrt();
            assert!(error < 0.02, "{error}");
            assert_near(
                left(inverse_d, smc.integrals(Replicates::All)),
                exps(&log_normalize(vec![exact(0), exact(1)]))[0],
                3.5 * error,
            );
        }
        // Var L within a well is the second derivative of its log Z.
        for well in 0..2 {
            let [below, at, above] = [-0.1, 0.0, 0.1].map(|change| quadrature(N as f64 + change)[well]);
            let found = smc.loss_variance(well);
            assert!(found.error() < 0.3 * found.value, "{found:?}");
            assert_near(found.value, (below - 2.0 * at + above) / 0.01, 4.0 * found.error());
        }
        assert!(left([3.0, 1.01 * N as f64], smc.integrals(Replicates::All)).is_nan());
    }
}
