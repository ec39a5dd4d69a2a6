//! The reference posterior.

use super::{Request, START, Stage};
use crate::dynamics::smc::{self, Replicate, Smc};
use crate::pipeline::Study;
use crate::store::Run;
use crate::store::chunks::Values::{Doubles, Singles};
use crate::store::chunks::{Record, Stored, Values};

pub const SMC: Stage = Stage {
    name: "smc",
    folder: "smc",
    items: "SMC replicates",
    command: "sample --sampler smc",
    revision: 2,
    chunk: 4,
    by_seed: false,
    optional: false,
    size: |run| {
        let (settings, rungs) = (run.settings.smc, smc::ladder(run.data.train.len()).len());
        let draws = (settings.particles * settings.replicates * rungs) as f64;
        (draws * (run.network.dim() + 2) as f64, "smc.particles, smc.replicates or network.hidden")
    },
    compute: |study, _| {
        let smc = sampler(study);
        study.fill(&SMC, &order(&study.run), smc::TICKS, |indices, tick| smc.run(indices, tick))
    },
    load: |study, held| {
        held.replicates = held.take(study, &SMC, Some(order(&study.run)))?;
        Ok(())
    },
};

pub(super) fn sampler<'a>(study: &'a Study) -> Smc<'a> {
    let Run { network, data, settings, .. } = &study.run;
    Smc::new(&*study.engine, Some((network, &data.train)), settings.prior, settings.smc.particles)
}

pub(super) fn order(run: &Run) -> Request {
    let origin = run.origin(&["smc.", "prior."], &["smc.replicates", "smc.coldest", START]);
    // Colder rungs carry the replicates on, and must be by the same sampler.
    Request {
        may_be_old: super::colder::rungs(run).is_empty(),
        ..Request::new(origin, (0..run.settings.smc.replicates as u64).collect())
    }
}

impl Stored for Replicate {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let evidence = Doubles(vec![self.log_evidence, self.stages as f64].into());
        vec![
            ("particles", Singles(&self.particles)),
            ("losses", Doubles((&self.losses).into())),
            ("evidence", evidence),
        ]
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [log_evidence, stages] = record.numbers("evidence")?;
        Some(Self {
            log_evidence,
            stages: stages as usize,
            particles: record.get("particles")?,
            losses: record.get("losses")?,
        })
    }
}
