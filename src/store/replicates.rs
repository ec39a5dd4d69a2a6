//! SMC's results, as the tensors of a chunk.

use moonbayes_core::smc::{Curve, Particles, Passes, Replicate};

use super::chunks::Values::{self, Doubles, Singles};
use super::chunks::{Record, Stored};

/// The names of one set of draws' parameters and losses.
const AT_RUNGS: [&str; 2] = ["particles", "losses"];
const AT_POSTERIOR: [&str; 2] = ["draws", "draw_losses"];

fn read(record: &Record, [particles, losses]: [&str; 2]) -> Option<Particles> {
    Some(Particles { particles: record.get(particles)?, losses: record.get(losses)? })
}

/// Cuts draws into sets of so many.
fn split(all: &Particles, each: usize) -> Vec<Particles> {
    let parts = all.particles.chunks(all.particles.len() / all.losses.len() * each).zip(all.losses.chunks(each));
    parts.map(|(particles, losses)| Particles { particles: particles.to_vec(), losses: losses.to_vec() }).collect()
}

impl Stored for Replicate {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let Passes::Both { forward, backward } = &self.passes else { unreachable!("a new replicate has both passes") };
        let particles = self.rungs.iter().map(|rung| &rung.particles[..]).collect::<Vec<_>>().concat();
        let losses = self.rungs.iter().map(|rung| &rung.losses[..]).collect::<Vec<_>>().concat();
        vec![
            (AT_RUNGS[0], Singles(particles.into())),
            (AT_RUNGS[1], Doubles(losses.into())),
            (AT_POSTERIOR[0], Singles((&self.posterior.particles).into())),
            (AT_POSTERIOR[1], Doubles((&self.posterior.losses).into())),
            ("forward", Doubles(forward.0.as_flattened().into())),
            ("backward", Doubles(backward.0.as_flattened().into())),
            ("leg_works", Doubles((&self.leg_works).into())),
            ("counts", Doubles(vec![self.rungs.len() as f64, self.stages as f64, self.work].into())),
        ]
    }

    fn from_record(record: &Record) -> Option<Self> {
        let Some([rungs, stages, work]) = record.numbers("counts") else { return with_one_pass(record) };
        let curve = |name| Some(Curve(record.get::<f64>(name)?.as_chunks().0.to_vec()));
        let at_rungs = read(record, AT_RUNGS)?;
        Some(Self {
            rungs: split(&at_rungs, at_rungs.losses.len() / rungs as usize),
            posterior: read(record, AT_POSTERIOR)?,
            passes: Passes::Both { forward: curve("forward")?, backward: curve("backward")? },
            stages: stages as usize,
            work,
            leg_works: record.get("leg_works")?,
        })
    }
}

/// Up to revision 3 the posterior was the last rung, and any later draws of it lay draw after draw.
fn with_one_pass(record: &Record) -> Option<Replicate> {
    let ([log_z, stages], count) = (record.numbers("evidence")?, record.cache_key.get("smc.particles")?.parse().ok()?);
    let mut rungs = split(&read(record, AT_RUNGS)?, count);
    let mut draws = vec![rungs.pop()?];
    draws.extend(read(record, AT_POSTERIOR).iter().flat_map(|later| split(later, count)));
    let posterior = Particles::gathered((0..count).flat_map(|particle| draws.iter().map(move |draw| (draw, particle))));
    Some(Replicate {
        rungs,
        posterior,
        passes: Passes::Forward(log_z),
        stages: stages as usize,
        ..Replicate::default()
    })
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
