//! A full set of draws at one nβ, made on demand. The ladder keeps only a few draws at each rung.

use serde::{Deserialize, Serialize};

use super::{Model, Posterior};
use crate::checks::Checks;
use crate::error::{Result, require};
use crate::reference::Rung;
use crate::sampler::{Kind, Particles, Round, Slot, ladder};
use crate::stats::argmin;

/// Draws that fail their checks are made once more, with this many times the effort.
const RETRY_EFFORT_FACTOR: f64 = 4.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Tempered {
    pub nbeta: f64,
    replicates: Vec<Particles>,
    chain_length: usize,
    pub checks: Checks,
}

impl Tempered {
    pub fn rung(&self) -> Rung<'_> {
        Rung::from_replicates(self.nbeta, &self.replicates, self.chain_length)
    }
}

fn by_replicate(rung: &Rung) -> Vec<Particles> {
    let draws = &rung.draws;
    let groups = draws.by_group(&draws.networks).into_iter().zip(draws.by_group(&draws.losses));
    groups.map(|(networks, losses)| Particles { particles: networks.concat(), losses }).collect()
}

#[doc(hidden)]
impl<M: Model> Posterior<M> {
    /// Draws at any nβ from near the prior's to the coldest rung's.
    pub fn tempered_at(&self, nbeta: f64) -> Result<Tempered> {
        let rungs = self.reference().rungs;
        let hottest = ladder::rungs(self.density().engine.points(), self.density().temperature)[0];
        let coldest = rungs[rungs.len() - 1].nbeta;
        require!(
            (0.999 * hottest..=coldest).contains(&nbeta),
            "nbeta must be from {hottest:.3} to {coldest}, which is the range that was sampled; smc.coldest takes it further"
        );
        let nearest = argmin(rungs.iter().map(|rung| libm::log(rung.nbeta / nbeta).abs())).unwrap_or(0);
        self.tempered_from(&rungs[nearest], nbeta)
    }

    /// Draws at `nbeta`, starting from the nearest rung. If that is the prior, or is near and has as many draws as the
    /// posterior, it is only resampled.
    pub(super) fn tempered_from(&self, rung: &Rung, nbeta: f64) -> Result<Tempered> {
        let reference = self.reference();
        let round = Round { kind: Kind::Smc, ..self.sampled.round_of_the_rungs().round.clone() };
        let [posterior_draws, rung_draws] = round.draws();
        let is_posterior = Some(nbeta) == self.density().temperature.fixed();
        if posterior_draws == rung_draws && reference.has_ladder || is_posterior || rung.nbeta == 0.0 {
            let checks =
                if rung.nbeta > 0.0 { Checks::for_rung(self.density(), &reference, rung) } else { Checks::default() };
            let chain_length = if is_posterior { rung.chain_length } else { 1 };
            return Ok(Tempered { nbeta, replicates: by_replicate(&rung.reweighted(nbeta)), chain_length, checks });
        }
        let kept = by_replicate(rung);
        let slots: Vec<Slot> = (0..kept.len() as u64).map(|index| (index, &() as _)).collect();
        let attempt = |round: Round| {
            let draws = |index: u64| &kept[index as usize];
            let annealed = self.model.sampler(round).anneal_to(&slots, &draws, [rung.nbeta, nbeta], true, &|_| ())?;
            let replicates: Vec<Particles> = annealed.into_iter().map(|(draws, _)| draws).collect();
            let checks = Checks::for_rung(
                self.density(),
                &reference,
                &Rung::from_replicates(nbeta, &replicates, posterior_draws),
            );
            Ok(Tempered { nbeta, replicates, chain_length: posterior_draws, checks })
        };
        let first = attempt(round.clone())?;
        if first.checks.is_sound() {
            return Ok(first);
        }
        attempt(Round { effort: RETRY_EFFORT_FACTOR * round.effort, ..round })
    }
}
