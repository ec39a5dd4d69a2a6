//! The noise that goes with each of a regression's draws.

use crate::model::Problem;

/// The standard deviations of the normals that a regression's draws predict.
#[derive(Clone)]
pub enum Noises<'a> {
    /// One noise for each draw, or one for all, which is NaN if it is unknown. Empty for classification.
    ByDraw(Vec<f64>),
    /// For each draw, as `[target][point]`.
    ByPoint(&'a [Vec<f32>]),
}

impl Noises<'_> {
    /// The noise of the posterior at `nbeta`, for draws that have none of their own.
    pub fn shared(problem: &Problem, nbeta: f64) -> Self {
        Self::ByDraw(Vec::from_iter(problem.noise.map(|_| problem.noise_at(nbeta))))
    }

    /// The noise of one draw's prediction at index `place`.
    pub fn at(&self, draw: usize, place: usize) -> f64 {
        match self {
            Self::ByDraw(noises) => noises[draw % noises.len()],
            Self::ByPoint(noises) => noises[draw][place].into(),
        }
    }

    /// The root mean square of the noise over the draws: one for each prediction, or one for all.
    pub fn root_mean_squares(&self) -> Vec<f64> {
        let (draws, places) = match self {
            Self::ByDraw(noises) => (noises.len(), noises.len().min(1)),
            Self::ByPoint(noises) => (noises.len(), noises[0].len()),
        };
        let mut squares = vec![0.0; places];
        for draw in 0..draws {
            squares.iter_mut().enumerate().for_each(|(place, sum)| *sum += self.at(draw, place).powi(2));
        }
        squares.into_iter().map(|sum| (sum / draws as f64).sqrt()).collect()
    }
}
