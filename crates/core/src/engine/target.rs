//! The target density of a sampler.

use crate::engine::{Block, LANES, Lanes, vectorized};
use crate::model::prior::Prior;

/// ∝ exp(−nβ·L(w) − γ·Σ ((w − centre)/width)²/2).
pub struct Target {
    /// The inverse temperature, nβ: the sample size to which the likelihood is tempered.
    pub nbeta: f64,
    /// γ: the localization, or the prior's precision.
    precision: f64,
    pub(super) widths: Vec<f32>,
    pub centre: Block,
    /// γ/width², by which each parameter is pulled to the centre.
    pub stiffness: Block,
}

impl Target {
    pub fn new(nbeta: f64, precision: f64, widths: Vec<f32>, centre: Block) -> Self {
        let stiffness =
            Block::from_vectors(&[widths.iter().map(|width| precision as f32 / (width * width)).collect::<Vec<_>>()]);
        Self { nbeta, precision, widths, centre, stiffness }
    }

    /// A local posterior about each lane's centre.
    pub fn local(nbeta: f64, localization: f64, centre: &Block) -> Self {
        Self::new(nbeta, localization, vec![1.0; centre.dim()], centre.clone())
    }

    pub fn tempered(nbeta: f64, prior: &Prior) -> Self {
        Self::new(nbeta, prior.precision(), prior.widths.clone(), Block::zeros(prior.widths.len()))
    }

    /// γ·Σ ((w − centre)/width)² in each lane, summed in f64 in index order.
    pub(super) fn prior_energy(&self, weights: &Block) -> Lanes<f64> {
        let mut sums = [0.0; LANES];
        vectorized(
            #[inline(always)]
            || {
                for ((w, centre), width) in weights.rows().iter().zip(self.centre.rows()).zip(&self.widths) {
                    for lane in 0..LANES {
                        let gap = f64::from((w[lane] - centre[lane]) / width);
                        sums[lane] += gap * gap;
                    }
                }
            },
        );
        sums.map(|sum| self.precision * sum)
    }
}
