//! What all the replicates of a round have in common.

use super::ladder;
use super::round::Round;
use crate::kernel::Density;
use crate::kernel::subset::Points;

pub struct Context<'a> {
    /// In the sampler's own coordinates.
    pub density: Density<'a>,
    /// What the engine's loss is made of, if it is a network's.
    pub points: Option<Points<'a>>,
    pub rungs: Vec<f64>,
    pub round: Round,
}

impl<'a> Context<'a> {
    pub fn new(density: Density<'a>, round: Round) -> Self {
        let points = density.problem.map(|problem| Points::new(&problem.network, &problem.data.train));
        Self { density, points, rungs: ladder::rungs(density.engine.points(), density.temperature), round }
    }

    /// The factor for the moves of the leg whose colder end is at this nβ.
    pub fn effort_at(&self, nbeta: f64) -> f64 {
        let allocation = &self.round.allocation;
        let rung = self.rungs.partition_point(|&rung| rung < nbeta);
        self.round.moves() * allocation.get(rung).or(allocation.last()).unwrap_or(&1.0)
    }
}
