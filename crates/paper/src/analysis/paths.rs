//! The theory's odds between solutions of different clusters, where D is not constant between them.
//!
//! Lemma 3.3 gives each region the density exp(−L/D). The steady state of the paper's equation is exp(−∫ dL/D) instead, and
//! in many dimensions it has zero flux only if that integral is the same along every path.

use moonbayes_core::engine::losses;
use moonbayes_core::parallel::{self, Tick};
use moonbayes_core::random::Key;
use moonbayes_core::stats::{Estimate, RESAMPLES, argmin, bootstrap, median};
use serde::Serialize;

use super::Experiment;
use super::clusters::Clustered;
use crate::cluster;
use crate::measure::alignment::aligned;
use crate::measure::gradient_noise::GradientNoise;
use crate::measure::llc::LlcPlan;
use crate::tempering::{Choice, ClusterProfile, PAPER_XI, Population, Spectral, log_d_xi};
use crate::wells::{Convention, Landscape};

/// The number of steps along a straight line: with the measured D, and with D_ξ, whose LLCs cost far more.
pub const STEPS: usize = 128;
const STEPS_FOR_LLC: usize = 16;
/// D_ξ is found for one pair from each of at most this number of comparisons.
const PAIRS_FOR_LLC: usize = 3;
/// A difference of less than this many nats does not matter.
pub const NEGLIGIBLE: f64 = 1.0;
/// A gap is real only if it is this many times the integral's own error.
const MARGIN: f64 = 3.0;
/// With fewer pairs a median has no 95% interval.
const MIN_PAIRS: usize = 6;

/// The log odds of the first solution against the second, in nats. `T` is a number, or its median over some pairs.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Odds<T> {
    /// Region by region: L/D at the second less L/D at the first.
    pub local: T,
    /// ∫ dL/D along the straight line, once the hidden units are aligned.
    pub integral: T,
    /// The same along two straight lines, through a third solution.
    pub detour: T,
}

#[derive(Clone, Serialize)]
pub struct Pair {
    /// The clusters' names.
    pub from: String,
    pub to: String,
    /// The seeds of the two ends, and of the solution that the detour goes through.
    pub seeds: [u64; 3],
    #[serde(flatten)]
    pub odds: Odds<f64>,
    /// How much the integral and the detour, together, change with half the steps.
    pub grid_error: f64,
    /// The share of the straight line's points at which D is defined.
    pub defined: f64,
    #[serde(skip)]
    pub line: Landscape,
}

/// The medians over the pairs from two clusters.
#[derive(Clone, Debug, Serialize)]
pub struct Between {
    pub from: String,
    pub to: String,
    pub pairs: usize,
    #[serde(flatten)]
    pub odds: Odds<Estimate>,
    /// The number of pairs in which `local` and `integral` have opposite signs.
    pub opposite: usize,
}

/// Whether the two formulas prefer the same cluster.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Preference {
    /// They give the same odds, and so the same preference whichever it is.
    Equal,
    Same,
    /// They differ for at least one comparison of two clusters.
    Different,
    Undecided,
}

/// Whether a steady state of zero flux can exist.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ZeroFlux {
    Possible,
    Impossible,
    Undecided,
}

/// A few pairs under the paper's D_ξ, with the LLC estimated at each point of a path.
#[derive(Serialize)]
pub struct ByLlc {
    pub xi: f64,
    /// The spectral dimension that all the points share.
    pub d_s: f64,
    pub pairs: Vec<Pair>,
}

/// What is serialized is paths.json.
#[derive(Serialize)]
pub struct Paths {
    pub preference: Preference,
    pub zero_flux: ZeroFlux,
    /// Medians over all the pairs, of the size of the gap from `integral`.
    pub local_gap: Estimate,
    pub detour_gap: Estimate,
    pub grid_error: f64,
    pub clusters: Vec<Between>,
    pub pairs: Vec<Pair>,
    /// Absent without the solutions' LLCs.
    pub d_xi: Option<ByLlc>,
}

/// The solutions at a pair's two ends and on its detour, by their indices, and the ends' clusters.
#[derive(Clone, Copy)]
pub struct Route {
    clusters: [usize; 2],
    solutions: [usize; 3],
}

/// Up to `count` routes between each two clusters. No solution is an end of two routes between the same clusters. There must
/// be at least three solutions.
pub fn routes(clustered: &Clustered, count: usize) -> Vec<Route> {
    let members: Vec<Vec<usize>> = (0..clustered.k()).map(|c| clustered.members(c).take(count).collect()).collect();
    let solutions = clustered.experiment.solutions.len();
    let mut all = Vec::new();
    for (from, to) in (0..members.len()).flat_map(|from| (from + 1..members.len()).map(move |to| (from, to))) {
        for (&first, &second) in members[from].iter().zip(&members[to]) {
            let mut stream = Key::new("detour").with(first as u64).with(second as u64).stream();
            let mut others = std::iter::repeat_with(|| stream.below(solutions));
            let via = others.find(|other| ![first, second].contains(other)).expect("an endless list");
            all.push(Route { clusters: [from, to], solutions: [first, second, via] });
        }
    }
    all
}

/// D at each of some networks.
type Diffusions<'a> = &'a (dyn Fn(&[Vec<f32>]) -> Vec<f64> + Sync);

impl Pair {
    /// With the measured D, at this number of `steps` along each line.
    pub fn with_measured_d(experiment: &Experiment, route: Route, steps: usize) -> Self {
        let Experiment { engine, settings, .. } = experiment;
        let measured = |weights: &Vec<f32>| {
            GradientNoise::variance_at(*engine, weights).diffusion_constant(settings.sgd, engine.points())
        };
        Self::along(experiment, route, steps, &|networks| networks.iter().map(measured).collect())
    }

    fn along(experiment: &Experiment, route: Route, steps: usize, diffusions: Diffusions) -> Self {
        let solutions = route.solutions.map(|index| experiment.solutions[index]);
        let first = solutions[0].weights();
        let [second, via] = [1, 2].map(|other| aligned(&experiment.problem.network, first, solutions[other].weights()));
        let training = experiment.training();
        let landscape = |[from, to]: [&[f32]; 2]| {
            let point = |step: usize| {
                let share = step as f32 / steps as f32;
                from.iter().zip(to).map(|(from, to)| (1.0 - share) * from + share * to).collect()
            };
            let points: Vec<Vec<f32>> = (0..=steps).map(point).collect();
            let objectives = losses(experiment.engine, &points).into_iter().zip(&points);
            Landscape::along_a_path(
                objectives.map(|(loss, at)| loss + training.penalty(at)).collect(),
                diffusions(&points),
            )
        };
        let lines = [[first, &second], [first, &via], [&via, &second]].map(landscape);
        let integrals = |lines: &[Landscape; 3]| {
            let [line, out, back] = lines.each_ref().map(|line| line.log_odds_of_the_ends(Convention::ZeroFlux));
            [line, out + back]
        };
        let [integral, detour] = integrals(&lines);
        let [rough_integral, rough_detour] = integrals(&lines.each_ref().map(with_half_the_steps));
        let [line, ..] = lines;
        Self {
            from: cluster::name(route.clusters[0]),
            to: cluster::name(route.clusters[1]),
            seeds: solutions.map(|solution| solution.seed()),
            odds: Odds { local: line.log_odds_of_the_ends(Convention::Local), integral, detour },
            grid_error: (integral - rough_integral).abs() + (detour - rough_detour).abs(),
            defined: line.diffusion.iter().filter(|d| **d > 0.0).count() as f64 / (steps + 1) as f64,
            line,
        }
    }

    fn local_gap(&self) -> f64 {
        (self.odds.local - self.odds.integral).abs()
    }
}

fn with_half_the_steps(line: &Landscape) -> Landscape {
    let [loss, diffusion] = [&line.loss, &line.diffusion].map(|values| values.iter().copied().step_by(2).collect());
    Landscape::along_a_path(loss, diffusion)
}

/// The median over the pairs at which the value is defined, with its bootstrap interval. The odds have heavy tails.
fn median_over(pairs: &[Pair], value: fn(&Pair) -> f64) -> Estimate {
    let values: Vec<f64> = pairs.iter().map(value).filter(|value| value.is_finite()).collect();
    if values.len() < MIN_PAIRS {
        return Estimate::without_interval(median(&values));
    }
    Estimate::bootstrapped(median(&values), &bootstrap("pairs", RESAMPLES, |stream| median(&stream.resample(&values))))
}

impl Between {
    fn from_pairs(pairs: &[Pair]) -> Self {
        Self {
            from: pairs[0].from.clone(),
            to: pairs[0].to.clone(),
            pairs: pairs.len(),
            odds: Odds {
                local: median_over(pairs, |pair| pair.odds.local),
                integral: median_over(pairs, |pair| pair.odds.integral),
                detour: median_over(pairs, |pair| pair.odds.detour),
            },
            opposite: pairs.iter().filter(|pair| pair.odds.local * pair.odds.integral < 0.0).count(),
        }
    }

    /// Whether the two formulas prefer the same cluster, if each clearly prefers one.
    pub fn agrees(&self) -> Option<bool> {
        let prefers_the_first = |odds: Estimate| (odds.low() > 0.0 || odds.high() < 0.0).then_some(odds.value > 0.0);
        Some(prefers_the_first(self.odds.local)? == prefers_the_first(self.odds.integral)?)
    }
}

impl Paths {
    /// Ticks once for each route. D_ξ needs the `llc` plan, and the solutions' LLCs.
    pub fn compute(clustered: &Clustered, routes: &[Route], llc: Option<&LlcPlan>, tick: Tick) -> Self {
        let pairs = parallel::map(routes, |&route| {
            let pair = Pair::with_measured_d(clustered.experiment, route, STEPS);
            tick(1);
            pair
        });
        Self { d_xi: llc.map(|plan| ByLlc::compute(clustered, routes, plan)), ..Self::from_pairs(pairs) }
    }

    fn from_pairs(pairs: Vec<Pair>) -> Self {
        let clusters: Vec<Between> =
            pairs.chunk_by(|a, b| a.from == b.from && a.to == b.to).map(Between::from_pairs).collect();
        let local_gap = median_over(&pairs, Pair::local_gap);
        let detour_gap = median_over(&pairs, |pair| (pair.odds.detour - pair.odds.integral).abs());
        let grid_error = median_over(&pairs, |pair| pair.grid_error).value;
        let preference = if local_gap.high() <= NEGLIGIBLE {
            Preference::Equal
        } else if clusters.iter().any(|between| between.agrees() == Some(false)) {
            Preference::Different
        } else if clusters.iter().all(|between| between.agrees() == Some(true)) {
            Preference::Same
        } else {
            Preference::Undecided
        };
        let zero_flux = if detour_gap.high() <= NEGLIGIBLE {
            ZeroFlux::Possible
        } else if detour_gap.low() > NEGLIGIBLE.max(MARGIN * grid_error) {
            ZeroFlux::Impossible
        } else {
            ZeroFlux::Undecided
        };
        Self { preference, zero_flux, local_gap, detour_gap, grid_error, clusters, pairs, d_xi: None }
    }

    /// The pair whose two formulas differ by about the median.
    pub fn typical(&self) -> &Pair {
        &self.pairs[argmin(self.pairs.iter().map(|pair| (pair.local_gap() - self.local_gap.value).abs())).unwrap_or(0)]
    }
}

impl ByLlc {
    /// ξ is the stated one or else the paper's. A point between solutions has no exponent α, so all share one d_s.
    fn compute(clustered: &Clustered, routes: &[Route], plan: &LlcPlan) -> Self {
        let experiment = clustered.experiment;
        let xi = if let Choice::Fixed(xi) = experiment.settings.tempering.xi { xi } else { PAPER_XI };
        let population = Population { spectral: Spectral::Shared, ..clustered.population() };
        let d_s = ClusterProfile::from_population(&population).spectral_dimension.unwrap_or(f64::NAN);
        let diffusions = |networks: &[Vec<f32>]| {
            let centres = Vec::from_iter((0..).zip(networks.iter().map(Vec::as_slice)));
            let estimates = plan.estimate(experiment.engine, &centres, &|_| ());
            let walk_dimension = |llc: f64| if d_s > 0.0 { 2.0 * llc / d_s } else { f64::NAN };
            estimates.iter().map(|estimate| libm::exp(log_d_xi(walk_dimension(estimate.llc), libm::log(xi)))).collect()
        };
        let firsts = routes.chunk_by(|a, b| a.clusters == b.clusters).take(PAIRS_FOR_LLC);
        Self {
            xi,
            d_s,
            pairs: parallel::map(firsts, |alike| Pair::along(experiment, alike[0], STEPS_FOR_LLC, &diffusions)),
        }
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::testing::assert_near;

    use super::*;

    /// The default landscape of `wells`, from its left minimum to its right.
    fn double_well(steps: usize) -> Landscape {
        let points = || (0..=steps).map(move |step| 2.0 * step as f64 / steps as f64 - 1.0);
        let loss = points().map(|w| (w * w - 1.0).powi(2)).collect();
        Landscape::along_a_path(loss, points().map(|w| 0.3 + 0.1 * libm::tanh(5.0 * w)).collect())
    }

    #[test]
    fn between_the_double_wells_minima_the_left_has_half_of_the_density_by_region_and_most_along_the_path() {
        let left_share = |state| 1.0 / (1.0 + libm::exp(-double_well(STEPS).log_odds_of_the_ends(state)));
        assert_near(left_share(Convention::Local), 0.5, 1e-12);
        assert_near(left_share(Convention::ZeroFlux), 0.91, 0.005);
        let [usual, fine] =
            [STEPS, 64 * STEPS].map(|steps| double_well(steps).log_odds_of_the_ends(Convention::ZeroFlux));
        assert_near(usual, fine, 1e-3);
    }

    #[test]
    fn a_verdict_needs_a_clear_sign_enough_pairs_and_a_gap_past_the_grids_error() {
        let verdicts = |count: usize, [local, integral, detour]: [f64; 3], grid_error: f64| {
            let pair = |index: usize| {
                let scatter = 0.1 * (index as f64 - 0.5 * (count - 1) as f64);
                let odds = Odds { local: local + scatter, integral: integral + scatter, detour: detour + scatter };
                let (from, to) = (cluster::name(0), cluster::name(1));
                Pair { from, to, seeds: [0; 3], odds, grid_error, defined: 1.0, line: double_well(2) }
            };
            let paths = Paths::from_pairs((0..count).map(pair).collect());
            (paths.preference, paths.zero_flux)
        };
        assert_eq!(verdicts(20, [0.0, 0.1, 0.2], 0.01), (Preference::Equal, ZeroFlux::Possible));
        assert_eq!(verdicts(20, [5.0, 50.0, 90.0], 1.0), (Preference::Same, ZeroFlux::Impossible));
        assert_eq!(verdicts(20, [-5.0, 50.0, 90.0], 20.0), (Preference::Different, ZeroFlux::Undecided));
        assert_eq!(verdicts(20, [0.0, 50.0, 90.0], 1.0).0, Preference::Undecided);
        assert_eq!(verdicts(3, [-5.0, 50.0, 90.0], 1.0), (Preference::Undecided, ZeroFlux::Undecided));
    }
}
