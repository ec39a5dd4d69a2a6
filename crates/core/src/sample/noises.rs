//! The noise that goes with each of a regression's draws.

use crate::model::Problem;

/// The standard deviations of the normals that a regression's draws predict.
#[derive(Clone)]
pub enum Noises<'a> {
    /// For each draw, or one for all, which is NaN if it is not known. Classes have none.
    ByDraw(Vec<f64>),
    /// For each draw, as `[target][point]`.
    ByPoint(&'a [Vec<f32>]),
}

impl Noises<'_> {
    /// For draws that bring no noise of their own: that of the posterior with this nβ.
    pub fn shared(problem: &Problem, nbeta: f64) -> Self {
        Self::ByDraw(Vec::from_iter(problem.noise.map(|_| problem.noise_at(nbeta))))
    }

    /// `place` is that of one of the draw's predictions.
    pub fn at(&self, draw: usize, place: usize) -> f64 {
        match self {
            Self::ByDraw(noises) => noises[draw % noises.len()],
            Self::ByPoint(noises) => noises[draw][place].into(),
        }
    }

    /// Over the draws: for each place, or one for all.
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
