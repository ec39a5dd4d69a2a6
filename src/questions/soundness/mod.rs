//! Is the reference what it claims to be? Three checks that need no second sampler, with U = nβ·L − log ρ.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::direct::{THRESHOLD, between_halves};
use super::reference::{Reference, Rung};
use crate::doubt::{Doubt, Quantity, RungCheck};
use crate::dynamics::relaxation::relax;
use crate::engine::{Block, Engine, EngineKind, LANES};
use crate::model::Problem;
use crate::model::draws::Draws;
use crate::parallel;
use crate::stats::interval::{Z, student_like};
use crate::stats::{column, mean, normal_quantile, variance};

/// A difference is large at this share of the quantity's standard deviation over the draws: a total variation of 0.1.
const LARGE: f64 = 0.25;
/// It is clear if chance would give any so great, among all of a run's checks, under this share of the time.
const FALSE_ALARMS: f64 = 0.01;
/// Every rung has its virials checked, and every so many the checks that cost more.
const SPACING: usize = 4;
/// So many draws are relaxed at a rung that an answer may use, and at one that only vouches for log Z.
const RELAXED: [usize; 2] = [256, 96];

/// By rising nβ.
#[derive(Clone, Serialize, Deserialize)]
pub struct Soundness {
    pub checks: Vec<RungCheck>,
}

struct Checker<'a> {
    problem: &'a Problem,
    engine: Box<dyn Engine + Send>,
    /// The normal's point past which a difference is clear.
    z: f64,
}

impl Soundness {
    pub fn of(problem: &Problem, reference: &Reference) -> Self {
        let (checker, rungs, at_n) = (Checker::new(problem, reference), &reference.rungs, reference.posterior);
        let check = |(i, rung): (usize, &Rung)| {
            let relaxed = if i == at_n || i + 1 == rungs.len() {
                Some(RELAXED[0])
            } else {
                (i.abs_diff(at_n) % SPACING == 0).then_some(RELAXED[1])
            };
            [checker.virials(rung), relaxed.map_or_else(Vec::new, |count| checker.costly(rung, count))].concat()
        };
        Self { checks: parallel::flat_map(rungs.iter().enumerate(), check) }
    }

    /// Adds the checks that cost more at the rung of this nβ, unless it has them.
    pub fn cover(&mut self, problem: &Problem, reference: &Reference, nbeta: f64) {
        let is_done = self.checks.iter().any(|check| check.nbeta == nbeta && check.quantity == Quantity::RelaxedLoss);
        if let Some(rung) = reference.rungs.iter().find(|rung| rung.nbeta == nbeta && !is_done) {
            self.checks.extend(Checker::new(problem, reference).costly(rung, RELAXED[0]));
            self.checks.sort_by(|a, b| a.nbeta.total_cmp(&b.nbeta));
        }
    }

    /// The clearest failure at the coldest rung that is `used` and has one.
    pub fn failure(&self, used: impl Fn(f64) -> bool) -> Option<RungCheck> {
        let clearness = |check: &RungCheck| (check.value - check.expected).abs() / check.se;
        let failures = self.checks.iter().copied().filter(|check| !check.passed && used(check.nbeta));
        failures.max_by(|a, b| a.nbeta.total_cmp(&b.nbeta).then(clearness(a).total_cmp(&clearness(b))))
    }

    pub fn doubt(&self, used: impl Fn(f64) -> bool) -> Option<Doubt> {
        let (failed, of) = (self.checks.iter().filter(|check| !check.passed).count(), self.checks.len());
        self.failure(used).map(|check| Doubt::ReferenceUnsound { check, failed, of })
    }

    pub fn is_sound(&self) -> bool {
        self.failure(|_| true).is_none()
    }
}

impl<'a> Checker<'a> {
    fn new(problem: &'a Problem, reference: &Reference) -> Self {
        // Counted from the posterior's rung down, so that colder ones change no verdict.
        let count = (reference.posterior + 1) * (problem.network.layers().len() + 1);
        let engine = EngineKind::Simd.build(&problem.network, &problem.data.train);
        Self { problem, engine, z: -normal_quantile(FALSE_ALARMS / (2 * count) as f64) }
    }

    /// Whether the mean of `values` is that of `expected`, draw by draw. Copies of one particle count once.
    fn check(&self, quantity: Quantity, nbeta: f64, draws: &Draws, values: &[f64], expected: &[f64]) -> RungCheck {
        let (gap, families) = (mean(values) - mean(expected), draws.families());
        let residual =
            |family: &Vec<usize>| family.iter().map(|&draw| values[draw] - expected[draw] - gap).sum::<f64>();
        let (squares, freedom) =
            (families.iter().map(|family| residual(family).powi(2)).sum::<f64>(), (families.len() - 1) as f64);
        let se = (squares * (freedom + 1.0) / freedom).sqrt() / values.len() as f64;
        // What is undefined passes neither.
        let passed = gap.abs() <= student_like(self.z, freedom) * se || gap.abs() <= LARGE * variance(values).sqrt();
        RungCheck { quantity, nbeta, value: mean(values), expected: mean(expected), se, passed }
    }

    fn virials(&self, Rung { nbeta, draws }: &Rung) -> Vec<RungCheck> {
        let (Problem { network, prior, .. }, sigmas) = (self.problem, self.problem.prior.sigmas().collect::<Vec<_>>());
        let of_block = |networks: &[&[f32]]| {
            let mut gradient = Block::zeros(prior.widths.len());
            self.engine.loss_and_gradient(&Block::of(networks), &mut gradient);
            let of_one = |(lane, weights): (usize, &&[f32])| {
                let term = |i: usize| {
                    let (w, slope) = (f64::from(weights[i]), f64::from(gradient.rows()[i][lane]));
                    w * (nbeta * slope + w / (sigmas[i] * sigmas[i]))
                };
                network.layers().iter().map(|layer| layer.parameters().map(term).sum()).collect::<Vec<f64>>()
            };
            networks.iter().enumerate().map(of_one).collect::<Vec<_>>()
        };
        let virials = parallel::flat_map(draws.networks.chunks(LANES), of_block);
        let of_layer = |(depth, layer): (usize, &crate::model::network::Layer)| {
            let count = vec![layer.parameters().len() as f64; draws.len()];
            self.check(Quantity::Virial(depth + 1), *nbeta, draws, &column(&virials, depth), &count)
        };
        network.layers().iter().enumerate().map(of_layer).collect()
    }

    /// Relaxation of so many draws, and agreement if there are two replicates.
    fn costly(&self, Rung { nbeta, draws }: &Rung, count: usize) -> Vec<RungCheck> {
        let (some, prior) = (draws.thinned(count), &self.problem.prior);
        let (ends, losses): (Vec<_>, Vec<_>) = relax(&*self.engine, prior, *nbeta, &some.networks).into_iter().unzip();
        let norm = |weights: &[f32]| -2.0 * prior.log_density(weights);
        let (before, after): (Vec<_>, Vec<_>) =
            some.networks.iter().zip(&ends).map(|(start, end)| (norm(start), norm(end))).unzip();
        let agreement = between_halves(self.problem, draws).map(|bound| {
            let (value, low) = (bound.tv(), bound.interval().0);
            RungCheck {
                quantity: Quantity::Agreement,
                nbeta: *nbeta,
                value,
                expected: 0.0,
                se: (bound.interval().1 - low) / (2.0 * Z),
                passed: low <= THRESHOLD,
            }
        });
        let relaxed = [(Quantity::RelaxedLoss, &some.losses, &losses), (Quantity::RelaxedNorm, &before, &after)];
        relaxed
            .map(|(quantity, before, after)| self.check(quantity, *nbeta, &some, before, after))
            .into_iter()
            .chain(agreement)
            .collect()
    }
}
