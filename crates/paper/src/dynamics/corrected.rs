//! Langevin dynamics with both of SGLD's first-order biases taken out, so that it can take longer steps.
//!
//! Each step's noise is the mean of two successive draws (Leimkuhler and Matthews, 2013), which is exact on a Gaussian
//! at any stable step. And each draw is shrunk by the noise that the minibatch itself adds (after Vollmer,
//! Zygalakis and Teh, 2016), estimated from the difference between the gradients of the batch's two halves.

use moonbayes_core::engine::{Batch, Block, Engine, LANES, LaneRng, Lanes, Target, vectorized};

/// The variance that minibatches have added, in units of the variance that a step should have in one direction.
#[derive(Clone, Copy, Default)]
pub struct BatchNoise {
    pub added: f64,
    /// The part of that variance that shrinking the injected noise could not cancel.
    pub uncorrected: f64,
}

pub struct CorrectedLangevin<'a> {
    engine: &'a dyn Engine,
    target: &'a Target,
    step: f32,
    rng: LaneRng,
    pub weights: Block,
    pub batch_noise: Lanes<BatchNoise>,
    halves: [Block; 2],
    noise: Block,
    last_noise: Block,
    /// Empty for the full batch.
    points: Vec<Lanes<u32>>,
}

impl<'a> CorrectedLangevin<'a> {
    /// Takes the same arguments as `Langevin::new`. An odd `batch` gets one point more.
    pub fn new(
        engine: &'a dyn Engine,
        target: &'a Target,
        step: f64,
        batch: usize,
        weights: Block,
        mut rng: LaneRng,
    ) -> Self {
        let [first, second, noise, mut last_noise] = std::array::from_fn(|_| Block::zeros(weights.dim()));
        rng.gaussian(&mut last_noise);
        let points = vec![[0; LANES]; if batch < engine.points() { batch.next_multiple_of(2) } else { 0 }];
        Self {
            engine,
            target,
            step: step as f32,
            rng,
            weights,
            batch_noise: Default::default(),
            halves: [first, second],
            noise,
            last_noise,
            points,
        }
    }

    pub fn advance(&mut self) {
        self.rng.indices(&mut self.points, self.engine.points());
        self.rng.gaussian(&mut self.noise);
        let [first, second] = &mut self.halves;
        if self.points.is_empty() {
            self.engine.gradient(&self.weights, Batch::Full, first);
            second.copy_from_slice(first);
        } else {
            let (some, others) = self.points.split_at(self.points.len() / 2);
            self.engine.gradient(&self.weights, Batch::Points(some), first);
            self.engine.gradient(&self.weights, Batch::Points(others), second);
        }
        let shrinks = self.shrinks();
        let target = self.target;
        let half_nbeta = 0.5 * self.target.nbeta as f32;
        let spread = self.step.sqrt();
        vectorized(
            #[inline(always)]
            || {
                let state = self.weights.rows_mut().iter_mut().zip(self.last_noise.rows_mut());
                let slopes = self.halves[0].rows().iter().zip(self.halves[1].rows()).zip(self.noise.rows());
                let penalties = target.centre.rows().iter().zip(target.stiffness.rows());
                for (((weights, last), ((&a, &b), &noise)), (&centre, &stiffness)) in state.zip(slopes).zip(penalties) {
                    let mut w = *weights;
                    let mut previous = *last;
                    for lane in 0..LANES {
                        let new = (-shrinks[lane]).mul_add(a[lane] - b[lane], noise[lane]);
                        let force = half_nbeta.mul_add(a[lane] + b[lane], stiffness[lane] * (w[lane] - centre[lane]));
                        w[lane] = (0.5 * spread).mul_add((-spread).mul_add(force, new + previous[lane]), w[lane]);
                        previous[lane] = new;
                    }
                    *weights = w;
                    *last = previous;
                }
            },
        );
    }

    /// The multiple of the halves' gap to take from each lane's injected noise. Half of that gap has the covariance of
    /// the whole batch's gradient, so along the gap the injected noise is reduced by the variance that the batch adds,
    /// as far as possible.
    fn shrinks(&mut self) -> Lanes<f32> {
        let scale = self.step * (self.target.nbeta as f32 / 4.0).powi(2);
        vectorized(
            #[inline(always)]
            || {
                let mut squares = [0f32; LANES];
                let mut overlaps = [0f32; LANES];
                for ((a, b), noise) in self.halves[0].rows().iter().zip(self.halves[1].rows()).zip(self.noise.rows()) {
                    for lane in 0..LANES {
                        let gap = a[lane] - b[lane];
                        squares[lane] = gap.mul_add(gap, squares[lane]);
                        overlaps[lane] = gap.mul_add(noise[lane], overlaps[lane]);
                    }
                }
                let mut shrinks = [0.0; LANES];
                for lane in 0..LANES {
                    let added = scale * squares[lane];
                    self.batch_noise[lane].added += f64::from(added);
                    self.batch_noise[lane].uncorrected += f64::from((added - 1.0).max(0.0));
                    // (1 − √(1 − added))/squares, in a form that holds at 0 too.
                    shrinks[lane] = overlaps[lane] * scale / (added.max(1.0) + (1.0 - added).max(0.0).sqrt());
                }
                shrinks
            },
        )
    }
}
