//! Networks going out of a run.

use std::path::Path;

use serde_json::json;

use super::Study;
use super::stages::{SGLD, SMC, train};
use crate::dynamics::sgld::Chain;
use crate::error::{Result, require};
use crate::store::weights;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Exported {
    /// The solutions that did not diverge, in seed order
    Sgd,
    /// The draws of the chains that did not diverge, chain after chain
    Sgld,
    /// The posterior's particles, replicate after replicate
    Smc,
}

impl Study<'_> {
    /// Returns how many networks were written.
    pub fn export(&self, file: &Path, what: Exported) -> Result<usize> {
        require!(
            file.extension().is_some_and(|kind| kind == "safetensors"),
            "{} must end in .safetensors",
            file.display()
        );
        let (held, network) = (self.holdings()?, &self.run.network);
        let evidence = held.evidence(self);
        let (networks, metadata): (Vec<&[f32]>, _) = match what {
            Exported::Sgd => {
                train::require(self, &held, |_| true)?;
                (evidence.weights(), ("seeds", json!(held.sound_seeds())))
            }
            Exported::Sgld => {
                held.tally(&SGLD).require(|_| true)?;
                let sound: Vec<&Chain> = held.chains.values().filter(|chain| !chain.diverged()).collect();
                require!(!sound.is_empty(), "every SGLD chain diverged; lower sgld.step");
                let indices: Vec<u64> = sound.iter().map(|chain| chain.index).collect();
                (sound.iter().flat_map(|chain| chain.draws.chunks(network.dim())).collect(), ("chains", json!(indices)))
            }
            Exported::Smc => {
                held.tally(&SMC).require(|_| true)?;
                let draws = evidence.reference.iter().flat_map(|reference| reference.posterior().particles.concat());
                (draws.collect(), ("chains", json!(held.replicates.keys().collect::<Vec<_>>())))
            }
        };
        weights::write(file, network, &networks, metadata)?;
        Ok(networks.len())
    }
}
