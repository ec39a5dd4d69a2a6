//! The paper's posterior: SGLD chains on ρ(w)·exp(−nβ·L(w)), at the posterior's nβ.

use moonbayes_core::engine::{Block, Engine, LaneRng, Target, lanes_of};
use moonbayes_core::error::Result;
use moonbayes_core::limits;
use moonbayes_core::model::prior::Prior;
use moonbayes_core::parallel::Tick;
use moonbayes_core::random::Key;
use moonbayes_core::stats::ranks;
use serde::{Deserialize, Serialize};

use super::langevin::Langevin;
use super::step_factor;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// The solutions with the lowest sum of their ranks in loss and in LLC, as in the paper.
    Best,
    /// Solutions chosen at random.
    Random,
    /// Draws from the prior.
    Prior,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SgldSettings {
    pub start: Start,
    pub chains: usize,
    /// Draws kept from each chain.
    pub draws: usize,
    pub step: f64,
    /// Steps before the first draw.
    pub burn_in: usize,
    /// Steps from one draw to the next.
    pub thin: usize,
    /// Points in a minibatch; 0 is the full data.
    pub batch: usize,
}

impl Default for SgldSettings {
    fn default() -> Self {
        Self { start: Start::Best, chains: 16, draws: 1000, step: 1e-5, burn_in: 0, thin: 1, batch: 0 }
    }
}

impl SgldSettings {
    pub fn validate(&self) -> Result<()> {
        limits::within("sgld.chains", self.chains, 1..=limits::CHAINS)?;
        limits::within("sgld.draws", self.draws, 1..=limits::STEPS)?;
        limits::positive("sgld.step", self.step)?;
        limits::within("sgld.burn_in", self.burn_in, 0..=limits::STEPS)?;
        limits::within("sgld.thin", self.thin, 1..=limits::STEPS)?;
        limits::within("sgld.batch", self.batch, 0..=limits::ROWS)
    }

    pub fn steps(&self) -> u64 {
        self.burn_in as u64 + self.draws as u64 * self.thin as u64
    }
}

#[derive(Clone, Debug, Default)]
pub struct Chain {
    pub index: u64,
    pub start: Vec<f32>,
    /// The draws, end to end.
    pub draws: Vec<f32>,
    /// Each draw's loss on the full data.
    pub losses: Vec<f64>,
}

impl Chain {
    pub fn diverged(&self) -> bool {
        !(self.draws.iter().all(|w| w.is_finite()) && self.losses.iter().all(|loss| loss.is_finite()))
    }
}

/// Solutions by the sum of their ranks in loss and in LLC, the lowest first. An LLC that is NaN ranks last.
///
/// If only the first solutions have an LLC, only they are ranked. If none has, the loss alone decides.
pub fn best_first(losses: &[f64], llcs: &[f64]) -> Vec<usize> {
    let count = if llcs.is_empty() { losses.len() } else { llcs.len() };
    let mut llcs: Vec<f64> = llcs.iter().map(|llc| llc.min(f64::INFINITY)).collect();
    llcs.resize(count, f64::INFINITY);
    let by_loss = ranks(&losses[..count]);
    let by_llc = ranks(&llcs);
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by(|&a, &b| (by_loss[a] + by_llc[a]).total_cmp(&(by_loss[b] + by_llc[b])));
    order
}

/// Fills in the draws of up to sixteen chains, ticking once for each chain's step.
pub fn sample(
    engine: &dyn Engine,
    prior: &Prior,
    nbeta: f64,
    settings: &SgldSettings,
    chains: &mut [Chain],
    tick: Tick,
) {
    let target = Target::tempered(nbeta, prior);
    let starts = Block::from_vectors(&lanes_of(chains, |chain| &chain.start));
    let rng = LaneRng::new(lanes_of(chains, |chain| Key::new("sgld").with(chain.index)));
    let mut langevin = Langevin::new(
        engine,
        &target,
        settings.step * step_factor(engine.points(), nbeta),
        settings.batch,
        starts,
        rng,
    );
    chains.iter_mut().for_each(|chain| chain.draws.reserve_exact(settings.draws * engine.dim()));
    for step in 1..=settings.steps() {
        langevin.advance(false);
        tick(chains.len() as u64);
        let after_burn_in = step.saturating_sub(settings.burn_in as u64);
        if after_burn_in > 0 && after_burn_in % settings.thin as u64 == 0 {
            for (lane, (chain, loss)) in chains.iter_mut().zip(engine.loss(&langevin.weights)).enumerate() {
                chain.draws.extend(langevin.weights.rows().iter().map(|row| row[lane]));
                chain.losses.push(loss);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use moonbayes_core::engine::LANES;
    use moonbayes_core::stats::{mean, mean_of, standard_error};
    use moonbayes_core::testing::{Isotropic, assert_near};

    use super::*;

    fn chains(settings: &SgldSettings) -> Vec<Chain> {
        let mut chains: Vec<Chain> =
            (0..LANES as u64).map(|index| Chain { index, start: vec![3.0; 2], ..Chain::default() }).collect();
        sample(&Isotropic(2), &Prior::isotropic(0.25, 2), 32.0, settings, &mut chains, &|_| ());
        chains
    }

    #[test]
    fn chains_sample_a_gaussian_posterior_with_its_prior_and_the_steps_own_bias() {
        let settings = SgldSettings { draws: 4000, step: 0.01, burn_in: 200, thin: 3, ..SgldSettings::default() };
        let chains = chains(&settings);
        // The 32 points and the prior's 16 give a stiffness of 48, and L = ½‖w‖² in two dimensions.
        let variance = 1.0 / 48.0 / (1.0 - 0.01 * 48.0 / 4.0);
        let squares: Vec<f64> = chains.iter().map(|chain| mean_of(&chain.draws, |&w| f64::from(w * w))).collect();
        assert_near(mean(&squares), variance, 4.0 * standard_error(&squares));
        assert!(4.0 * standard_error(&squares) < 0.05 * variance);
        assert_near(mean(&chains[0].losses), squares[0], 1e-6);
    }

    #[test]
    fn burn_in_and_thinning_only_choose_among_the_steps() {
        let every = chains(&SgldSettings { draws: 11, ..SgldSettings::default() });
        let some = chains(&SgldSettings { draws: 3, burn_in: 2, thin: 3, ..SgldSettings::default() });
        assert_eq!(some[5].losses, [4, 7, 10].map(|step| every[5].losses[step]));
    }

    #[test]
    fn the_best_starts_have_the_least_sum_of_ranks() {
        // The ranks in loss are 1, 2, 3, 4, 5 and in LLC 5, 2, 4, 1, 3.
        assert_eq!(best_first(&[0.1, 0.2, 0.3, 0.4, 9.0], &[f64::NAN, 2.0, 700.0, 1.0, 3.0]), [1, 3, 0, 2, 4]);
    }
}
