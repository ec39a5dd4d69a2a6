//! One step of stochastic gradient Langevin dynamics, in devinterp's convention:
//! w ← w − (ε/2)·G·(nβ·∇L_batch + γ(w − centre)) + √(εG)·N(0, I), where the preconditioner G starts at 1.

use moonbayes_core::engine::{Batch, Block, Engine, LANES, LaneRng, Lanes, Target, vectorized};

/// RMSprop's memory of the squared gradient, and the floor under its root.
const MEMORY: f32 = 0.99;
const STABILITY: f32 = 0.1;

pub struct Langevin<'a> {
    engine: &'a dyn Engine,
    target: &'a Target,
    step: f32,
    rng: LaneRng,
    pub weights: Block,
    gradient: Block,
    noise: Block,
    /// √(εG) for every parameter.
    spreads: Block,
    /// RMSprop's running mean of the squared gradient, once there is one.
    squares: Option<Block>,
    /// Empty for the full batch.
    points: Vec<Lanes<u32>>,
}

impl<'a> Langevin<'a> {
    /// Batches are drawn with replacement; a `batch` of 0, or of n or more, is the full data.
    pub fn new(
        engine: &'a dyn Engine,
        target: &'a Target,
        step: f64,
        batch: usize,
        weights: Block,
        rng: LaneRng,
    ) -> Self {
        let zeros = Block::zeros(weights.dim());
        let mut spreads = zeros.clone();
        spreads.fill(step.sqrt() as f32);
        let points = vec![[0; LANES]; if batch < engine.points() { batch } else { 0 }];
        Self {
            engine,
            target,
            step: step as f32,
            rng,
            weights,
            gradient: zeros.clone(),
            noise: zeros,
            spreads,
            squares: None,
            points,
        }
    }

    /// Takes a step. With `adapt`, G first follows RMSprop (Li et al., 2016): G = 1/(√v + 0.1).
    ///
    /// A G that keeps changing biases the chain, so adapt during burn-in only.
    pub fn advance(&mut self, adapt: bool) {
        self.rng.indices(&mut self.points, self.engine.points());
        let batch = if self.points.is_empty() { Batch::Full } else { Batch::Points(&self.points) };
        self.engine.gradient(&self.weights, batch, &mut self.gradient);
        if adapt {
            self.precondition();
        }
        self.rng.gaussian(&mut self.noise);
        let target = self.target;
        let nbeta = self.target.nbeta as f32;
        vectorized(
            #[inline(always)]
            || {
                let pulls = self.gradient.iter().zip(target.centre.iter()).zip(target.stiffness.iter());
                let noise = self.noise.iter().zip(self.spreads.iter());
                for ((w, ((g, centre), stiffness)), (normal, spread)) in self.weights.iter_mut().zip(pulls).zip(noise) {
                    let force = nbeta.mul_add(*g, stiffness * (*w - centre));
                    *w = spread.mul_add((-0.5 * spread).mul_add(force, *normal), *w);
                }
            },
        );
    }

    fn precondition(&mut self) {
        let squares = self.squares.get_or_insert_with(|| Block::zeros(self.weights.dim()));
        vectorized(
            #[inline(always)]
            || {
                for ((square, g), spread) in squares.iter_mut().zip(self.gradient.iter()).zip(self.spreads.iter_mut()) {
                    *square = moonbayes_core::math::flush((1.0 - MEMORY).mul_add(g * g - *square, *square));
                    *spread = (self.step / (square.sqrt() + STABILITY)).sqrt();
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::engine::Custom;
    use moonbayes_core::random::Key;
    use moonbayes_core::stats::{mean, standard_error};
    use moonbayes_core::testing::{assert_near, quadratic};

    use super::*;

    #[test]
    fn the_stationary_variance_on_a_gaussian_is_the_closed_form() {
        let curvatures = [0.1, 1.0, 4.0];
        let nbeta = 50.0;
        let precision = 10.0;
        let step = 0.01;
        let engine = Custom { loss: &quadratic(&curvatures), origin: &[0.0; 3] };
        let centre = Block::zeros(3);
        let rng = LaneRng::new(std::array::from_fn(|lane| Key::new("test").with(lane as u64)));
        let target = Target::local(nbeta, precision, &centre);
        let mut chain = Langevin::new(&engine, &target, step, 0, centre, rng);
        (0..500).for_each(|_| chain.advance(false));
        let mut variances = [[0.0; LANES]; 3];
        for _ in 0..20_000 {
            chain.advance(false);
            variances
                .as_flattened_mut()
                .iter_mut()
                .zip(chain.weights.iter())
                .for_each(|(v, &w)| *v += f64::from(w * w) / 20_000.0);
        }
        for (by_chain, h) in variances.iter().zip(curvatures) {
            // The step's bias is part of the closed form: it doubles the stiffest direction's variance.
            let stiffness = nbeta * h + precision;
            assert_near(
                mean(by_chain),
                1.0 / stiffness / (1.0 - step * stiffness / 4.0),
                4.0 * standard_error(by_chain),
            );
        }
    }
}
