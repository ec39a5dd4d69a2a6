//! SMC's results, as the tensors of a chunk.

use moonbayes_core::sampler::{ChainState, Curve, Particles, Replicate, Tuning};

use super::chunks::Values::{self, Doubles, Singles};
use super::chunks::{Record, Stored};
use super::legacy;

/// The names of one set of draws' parameters and losses.
const AT_RUNGS: [&str; 2] = ["particles", "losses"];
const AT_POSTERIOR: [&str; 2] = ["draws", "draw_losses"];

fn read(record: &Record, [particles, losses]: [&str; 2]) -> Option<Particles> {
    Some(Particles { particles: record.get(particles)?, losses: record.get(losses)? })
}

/// A replicate has only the tensors that its kind of round gives.
impl Stored for Replicate {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let particles = self.rungs.iter().map(|rung| &rung.particles[..]).collect::<Vec<_>>().concat();
        let losses = self.rungs.iter().map(|rung| &rung.losses[..]).collect::<Vec<_>>().concat();
        let mut fields = vec![
            ("forward", Doubles(self.forward.0.as_flattened().into())),
            ("leg_works", Doubles((&self.leg_works).into())),
            ("counts", Doubles(vec![self.rungs.len() as f64, self.stages as f64, self.work].into())),
        ];
        if !self.rungs.is_empty() {
            fields.extend([(AT_RUNGS[0], Singles(particles.into())), (AT_RUNGS[1], Doubles(losses.into()))]);
        }
        if !self.posterior.losses.is_empty() {
            fields.push((AT_POSTERIOR[0], Singles((&self.posterior.particles).into())));
            fields.push((AT_POSTERIOR[1], Doubles((&self.posterior.losses).into())));
        }
        fields.extend(self.backward.iter().map(|curve| ("backward", Doubles(curve.0.as_flattened().into()))));
        if let Some(ChainState { tuning, log_weights, has_second_peak, equal_effort }) = &self.chains {
            fields.push(("tuning", Doubles(tuning.to_numbers().into())));
            fields.push(("log_weights", Doubles(log_weights.into())));
            fields.push(("chains", Doubles(vec![f64::from(*has_second_peak), *equal_effort].into())));
        }
        fields
    }

    fn from_record(record: &Record) -> Option<Self> {
        let Some([rungs, stages, work]) = record.numbers("counts") else { return legacy::replicate(record) };
        let curve = |name| Some(Curve(record.get::<f64>(name)?.as_chunks().0.to_vec()));
        let split = |all: Particles| all.split(all.losses.len() / rungs as usize);
        let chains = || {
            let [has_second_peak, equal_effort] = record.numbers("chains")?;
            Some(ChainState {
                tuning: Tuning::from_numbers(&record.get("tuning")?)?,
                log_weights: record.get("log_weights")?,
                has_second_peak: has_second_peak != 0.0,
                equal_effort,
            })
        };
        Some(Self {
            rungs: read(record, AT_RUNGS).map(split).unwrap_or_default(),
            posterior: read(record, AT_POSTERIOR).unwrap_or_default(),
            forward: curve("forward")?,
            backward: curve("backward"),
            stages: stages as usize,
            work,
            leg_works: record.get("leg_works")?,
            chains: chains(),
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
