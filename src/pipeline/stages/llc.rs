//! Each solution's local learning coefficient.

use std::collections::BTreeMap;

use moonbayes_core::error::Result;
use moonbayes_paper::measure::llc::{self, LlcEstimate, LlcSettings};

use super::results::Results;
use super::stage::{Request, Stage};
use super::{Steps, train};
use crate::pipeline::study::Study;
use crate::settings::Settings;
use crate::store::chunks::Values::{self, Doubles};
use crate::store::chunks::{Record, Stored};
use crate::store::origin::{self, SOLUTIONS};

pub(super) const STEPS: Steps = Steps {
    size: |run| (50.0 * run.settings.sgd.seeds.len() as f64, "sgd.seeds"),
    compute: |study, stored| {
        train::require(study, stored, |seed| study.work.takes(seed))?;
        let settings = &study.run.settings.llc;
        estimate(study, stored, &request(study, stored, settings, stored.sound_seeds()), settings)
    },
    load: |study, stored| {
        let request = request(study, stored, &study.run.settings.llc, stored.sound_seeds());
        stored.take(study, Stage::Llc, Some(request)).map(|items| stored.llcs = items)
    },
};

fn request(study: &Study, stored: &Results, settings: &LlcSettings, ids: Vec<u64>) -> Request {
    let mut origin = origin::pick(
        &Settings { llc: settings.clone(), likelihood: study.run.settings.likelihood, ..Settings::default() },
        &["llc.", "likelihood."],
        &[],
    );
    origin.insert(SOLUTIONS.to_owned(), train::identity(&study.run, stored));
    // Revision 1 rounds a chain up to whole strides, and is otherwise the same.
    Stage::Llc.request(if settings.has_whole_strides() { 1 } else { 2 }, origin, ids)
}

fn estimate(study: &Study, stored: &Results, request: &Request, settings: &LlcSettings) -> Result<()> {
    request.fill(study, settings.chains as u64, |seeds, tick| {
        let centres: Vec<_> = seeds.iter().map(|seed| (*seed, stored.solutions[seed].weights())).collect();
        Ok(llc::estimate(&*study.engine, settings, &centres, tick))
    })
}

/// The LLCs of a few seeds, given in order, under other settings than the run's.
pub fn for_a_check(
    study: &Study,
    stored: &Results,
    settings: &LlcSettings,
    seeds: Vec<u64>,
) -> Result<BTreeMap<u64, LlcEstimate>> {
    let mut request = request(study, stored, settings, seeds);
    request.label = "llc check";
    estimate(study, stored, &request, settings)?;
    Ok(request.read(&study.run)?.items)
}

impl Stored for LlcEstimate {
    fn fields(&self) -> Vec<(&'static str, Values<'_>)> {
        let estimate = vec![
            self.llc,
            self.standard_error,
            self.rise[0],
            self.rise[1],
            self.chains as f64,
            self.diverged_chains as f64,
        ];
        vec![("estimate", Doubles(estimate.into())), ("trace", Doubles((&self.trace).into()))]
    }

    fn from_record(record: &Record) -> Option<Self> {
        let [llc, standard_error, rise, rise_error, chains, diverged] = record.numbers("estimate")?;
        let trace = record.get("trace")?;
        Some(Self {
            llc,
            standard_error,
            diverged_chains: diverged as usize,
            trace,
            rise: [rise, rise_error],
            chains: chains as usize,
        })
    }
}
