//! SMC's results, as the tensors of a chunk.

use moonbayes_core::smc::{Curve, Particles, Replicate};

use super::chunks::Values::{self, Doubles, Singles};
use super::chunks::{Record, Stored};
use super::legacy;

/// The names of one set of draws' parameters and losses.
const AT_RUNGS: [&str; 2] = ["particles", "losses"];
const AT_POSTERIOR: [&str; 2] = ["draws", "draw_losses"];

fn read(record: &Record, [particles, losses]: [&str; 2]) -> Option<Particles> {
    Some(Particles { particles: record.get(particles)?, losses: record.get(losses)? })
}

impl Stored for Replicate {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let backward = self.backward.as_ref().expect("a new replicate has both passes");
        let particles = self.rungs.iter().map(|rung| &rung.particles[..]).collect::<Vec<_>>().concat();
        let losses = self.rungs.iter().map(|rung| &rung.losses[..]).collect::<Vec<_>>().concat();
        vec![
            (AT_RUNGS[0], Singles(particles.into())),
            (AT_RUNGS[1], Doubles(losses.into())),
            (AT_POSTERIOR[0], Singles((&self.posterior.particles).into())),
            (AT_POSTERIOR[1], Doubles((&self.posterior.losses).into())),
            ("forward", Doubles(self.forward.0.as_flattened().into())),
            ("backward", Doubles(backward.0.as_flattened().into())),
            ("leg_works", Doubles((&self.leg_works).into())),
            ("counts", Doubles(vec![self.rungs.len() as f64, self.stages as f64, self.work].into())),
        ]
    }

    fn from_record(record: &Record) -> Option<Self> {
        let Some([rungs, stages, work]) = record.numbers("counts") else { return legacy::replicate(record) };
        let curve = |name| Some(Curve(record.get::<f64>(name)?.as_chunks().0.to_vec()));
        let at_rungs = read(record, AT_RUNGS)?;
        Some(Self {
            rungs: at_rungs.split(at_rungs.losses.len() / rungs as usize),
            posterior: read(record, AT_POSTERIOR)?,
            forward: curve("forward")?,
            backward: Some(curve("backward")?),
            stages: stages as usize,
            work,
            leg_works: record.get("leg_works")?,
        })
    }
}

/// One replicate at a colder rung, and its work.
impl Stored for (Particles, f64) {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        vec![
            (AT_RUNGS[0], Singles((&self.0.particles).into())),
            (AT_RUNGS[1], Doubles((&self.0.losses).into())),
            ("work", Doubles(vec![self.1].into())),
        ]
    }

    fn from_record(record: &Record) -> Option<Self> {
        Some((read(record, AT_RUNGS)?, record.numbers("work").map_or(0.0, |[work]| work)))
    }
}
