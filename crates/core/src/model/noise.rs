//! A regression's noise: normal, with one standard deviation s for all the targets, in the units that the network sees.
//!
//! The noise acts as a temperature, nβ = n/s², so learning it adds no parameter to the network's.

use serde::{Deserialize, Serialize};

use super::data::Dataset;
use crate::error::{Result, require};
use crate::limits;
use crate::random::{Key, hash};
use crate::stats::LogDensity;

/// A learned s lies between these multiples of the targets' root-mean-square deviation.
const RANGE: [f64; 2] = [0.001, 10.0];
/// A density is truncated where it has fallen this many nats below its peak.
const NEGLIGIBLE: f64 = 30.0;

/// Written as `"learn"` or as a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "expected \"learn\" or a number")]
pub enum NoiseSetting {
    Learn,
    #[serde(untagged)]
    Fixed(f64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LikelihoodSettings {
    pub noise: Option<NoiseSetting>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RegressionNoise {
    Known(f64),
    Learned(NoisePrior),
}

impl RegressionNoise {
    /// `None` for classes.
    pub(super) fn from_setting(data: &Dataset, setting: Option<NoiseSetting>) -> Result<Option<Self>> {
        if !data.is_regression() {
            require!(
                setting.is_none(),
                "likelihood.noise is for regression, and these labels are classes; see data.task"
            );
            return Ok(None);
        }
        let prior = NoisePrior::for_data(data);
        let Some(NoiseSetting::Fixed(noise)) = setting else {
            require!(
                prior.nbetas().iter().all(|nbeta| (1e-30..=1e30).contains(nbeta)),
                "the targets' standard deviation is {:e}, which is too far from 1 to learn a noise; set data.standardize=true",
                prior.deviation
            );
            return Ok(Some(Self::Learned(prior)));
        };
        require!(noise > 0.0, "a regression with a noise of {noise} has no posterior; set likelihood.noise above 0");
        let nbeta = prior.rows / noise / noise;
        let most = prior.nbetas()[1].clamp(limits::NBETA, 1e30);
        require!(
            (1e-30..=most).contains(&nbeta),
            "a noise of {noise:e} gives the posterior nβ = n/s² = {nbeta:.1e}, and the limits are 1e-30 and {most:.1e}; change likelihood.noise, or set data.standardize=true"
        );
        Ok(Some(Self::Known(noise)))
    }

    pub fn setting(self) -> NoiseSetting {
        if let Self::Known(noise) = self { NoiseSetting::Fixed(noise) } else { NoiseSetting::Learn }
    }
}

/// The nβ of a posterior.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Temperature {
    Fixed(f64),
    Learned(NoisePrior),
}

impl Temperature {
    pub fn fixed(self) -> Option<f64> {
        if let Self::Fixed(nbeta) = self { Some(nbeta) } else { None }
    }

    /// The log of the posterior's density divided by the prior's, up to a constant, for a network with this loss.
    pub fn log_likelihood(self, loss: f64) -> f64 {
        match self {
            Self::Fixed(nbeta) => -nbeta * loss,
            Self::Learned(prior) => prior.given_loss(loss).log_integral(),
        }
    }

    /// The nβ of one draw of the posterior. With a learned noise it is drawn conditionally on the weights, whose hash
    /// also seeds the random stream.
    pub fn nbeta_for_draw(self, weights: &[f32], loss: f64) -> f64 {
        match self {
            Self::Fixed(nbeta) => nbeta,
            Self::Learned(prior) => prior.draw(loss, Key::new("noise").with(hash(weights))),
        }
    }
}

/// The uniform prior on log s, and so on log nβ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NoisePrior {
    rows: f64,
    /// Half the number of targets in all the rows. The likelihood's constant is nβ to this power.
    pub shape: f64,
    /// The targets' root-mean-square deviation.
    deviation: f64,
}

impl NoisePrior {
    fn for_data(data: &Dataset) -> Self {
        let rows = data.len() as f64;
        let targets = data.targets.ncols() as f64;
        Self { rows, shape: 0.5 * rows * targets, deviation: (2.0 * data.baseline_loss() / targets).sqrt() }
    }

    /// The least and the greatest s.
    pub fn noises(self) -> [f64; 2] {
        RANGE.map(|multiple| multiple * self.deviation)
    }

    /// The least and the greatest nβ.
    pub fn nbetas(self) -> [f64; 2] {
        let [least, most] = self.noises();
        [most, least].map(|noise| self.rows / (noise * noise))
    }

    /// The nβ at which all of the targets' variance is noise.
    pub fn baseline_nbeta(self) -> f64 {
        self.rows / (self.deviation * self.deviation)
    }

    /// The likeliest nβ for a network with this loss. Its s is the root-mean-square residual, if that is in range.
    pub fn best_nbeta(self, loss: f64) -> f64 {
        let [least, most] = self.nbetas();
        (self.shape / loss).clamp(least, most)
    }

    /// The log evidence at the noise of this nβ, less a constant.
    pub fn log_evidence(self, nbeta: f64, log_z: f64) -> f64 {
        log_z + self.shape * libm::log(nbeta / self.baseline_nbeta())
    }

    /// The posterior of log nβ, given log Z up to the `coldest` nβ. Its integral is the evidence, less the likelihood's
    /// constant at [`Self::baseline_nbeta`].
    pub fn posterior(self, log_z: impl Fn(f64) -> f64, coldest: f64) -> LogDensity {
        let [least, most] = self.nbetas().map(libm::log);
        let end = libm::log(coldest).min(most);
        // No peak is narrower than 1/√shape.
        self.density_over([least, end], (8.0 * self.shape.sqrt() * (end - least)).ceil() as usize, log_z)
    }

    /// The posterior of log nβ for one network with this loss. Then nβ has a truncated Gamma distribution.
    pub fn given_loss(self, loss: f64) -> LogDensity {
        let [least, most] = self.nbetas().map(libm::log);
        let best = self.best_nbeta(loss);
        let steep = NEGLIGIBLE / (self.shape - best * loss).abs();
        let above = (2.0 * NEGLIGIBLE / self.shape).sqrt();
        let [below, above] = [above + NEGLIGIBLE / self.shape, above].map(|reach| reach.min(steep));
        let centre = libm::log(best);
        self.density_over([(centre - below).max(least), (centre + above).min(most)], 64, |nbeta| -nbeta * loss)
    }

    pub fn draw(self, loss: f64, key: Key) -> f64 {
        libm::exp(self.given_loss(loss).quantile(key.stream().uniform()))
    }

    fn density_over(self, log_nbetas: [f64; 2], cells: usize, log_z: impl Fn(f64) -> f64) -> LogDensity {
        let log_prior = -libm::log(2.0 * libm::log(RANGE[1] / RANGE[0]));
        let log_density = |nbeta: f64| log_prior + self.log_evidence(nbeta, log_z(nbeta));
        LogDensity::new(log_nbetas, cells, |log_nbeta| log_density(libm::exp(log_nbeta)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{mean, standard_error, variance};
    use crate::testing::assert_near;

    #[test]
    fn nbeta_given_a_loss_is_gamma_and_stays_in_range() {
        for shape in [2.0, 50.0, 1e6] {
            let prior = NoisePrior { rows: 2.0 * shape, shape, deviation: 1.0 };
            let draws = |loss| (0..20_000).map(|i| prior.draw(loss, Key::new("test").with(i))).collect::<Vec<_>>();
            let usual = draws(0.02);
            assert_near(mean(&usual), shape / 0.02, 4.0 * standard_error(&usual));
            assert_near(variance(&usual) * 0.02 * 0.02 / shape, 1.0, 4.0 * ((2.0 + 6.0 / shape) / 20_000.0).sqrt());
            // With no loss at all, the density of nβ is a power up to its limit.
            let shares: Vec<f64> = draws(0.0).iter().map(|nbeta| nbeta / prior.nbetas()[1]).collect();
            assert_near(mean(&shares), shape / (shape + 1.0), 4.0 * standard_error(&shares));
        }
    }
}
