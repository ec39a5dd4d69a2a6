//! Checks that are made on request: the LLC's calibration, and the test of Lemma 3.3.

use moonbayes_core::error::{Error, Result, require};
use moonbayes_core::parallel;
use moonbayes_paper::measure::calibration;
use moonbayes_paper::measure::lemma::{self, LemmaTest};
use moonbayes_paper::questions::clusters::Clustered;

use super::products::{CALIBRATION, LEMMA};
use super::study::{Probe, Study};
use super::{publish, stages};
use crate::report::{self, doubts, flattened};

/// The calibration uses so many solutions, spread evenly from the lowest loss to the highest.
const CALIBRATED: usize = 6;

pub fn calibrate(study: &Study) -> Result<Probe> {
    let stored = stages::read_trained(study)?;
    let mut sound = stored.sound();
    sound.sort_by(|a, b| a.loss.total_cmp(&b.loss));
    let count = CALIBRATED.min(sound.len());
    let centres: Vec<_> = (0..count)
        .map(|i| sound[(2 * i + 1) * sound.len() / (2 * count)])
        .map(|solution| (solution.seed(), solution.weights()))
        .collect();
    let plan = stages::llc::plan(study, &stored)?;
    let settings = &plan.settings;
    let total = count as u64 * calibration::ticks(settings);
    let calibration =
        study.work.timed("calibrate", total, |tick| calibration::calibrate(&*study.engine, &plan, &centres, tick));
    let probe = Probe { json: flattened(&calibration), page: report::probes::calibration(&calibration, settings) };
    study.deliver_probe(&CALIBRATION, &probe, Vec::new())?;
    publish::renew_report(study)?;
    Ok(probe)
}

/// Tests so many `members` of each cluster, for `length` epochs of SGD and as many moves of HMC.
pub fn test_lemma(study: &Study, members: usize, length: usize) -> Result<Probe> {
    let settings = &study.run.settings;
    require!(
        !study.run.is_imported(),
        "imported networks have no SGD settings to carry on with; train here to test the lemma"
    );
    require!(
        settings.sgd.is_plain(),
        "the lemma's D is defined for plain SGD only; train a run without sgd.momentum or Adam"
    );
    let stored = stages::read_trained(study)?;
    let (experiment, sound) = (stored.experiment(study), stored.sound());
    let clustered =
        Clustered::new(&experiment).map_err(|why| Error::Input(doubts::no_clusters(why, &study.advisor()).finding))?;
    let chosen: Vec<Vec<usize>> =
        (0..settings.cluster.k).map(|c| clustered.members(c).take(members).collect()).collect();
    let tests: Vec<Vec<LemmaTest>> = study.work.timed("lemma", chosen.concat().len() as u64, |tick| {
        let test = |&member: &usize| {
            let test =
                lemma::test(&*study.engine, &study.run.sgd(), sound[member].seed(), sound[member].weights(), length);
            tick(1);
            test
        };
        parallel::map(&chosen, |members| parallel::map(members, test))
    });
    let advisor = stored.advisor(study);
    let probe =
        |advisor: &_| Probe { json: flattened(&tests), page: report::probes::lemma(&tests, advisor, members, length) };
    study.deliver_probe(&LEMMA, &probe(&advisor.inside()), Vec::new())?;
    publish::renew_report(study)?;
    Ok(probe(&advisor))
}
