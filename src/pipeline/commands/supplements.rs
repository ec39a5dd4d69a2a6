//! Checks that are made on request: the LLC's calibration, the test of Lemma 3.3, and the paths between clusters.

use moonbayes_core::error::{Error, Result, require};
use moonbayes_core::parallel;
use moonbayes_paper::analysis::Experiment;
use moonbayes_paper::analysis::clusters::Clustered;
use moonbayes_paper::analysis::paths::{self, Paths};
use moonbayes_paper::measure::calibration;
use moonbayes_paper::measure::lemma::{self, LemmaTest};

use super::finish;
use crate::pipeline::outputs::{CALIBRATION, LEMMA, PATHS};
use crate::pipeline::stages;
use crate::pipeline::{OpenRun, Supplement, write};
use crate::report::{self, flattened, warnings};

/// The number of solutions that the calibration uses, spread evenly from the lowest loss to the highest.
const CALIBRATED: usize = 6;

pub fn calibrate(open_run: &OpenRun) -> Result<Supplement> {
    let results = stages::read_trained(open_run)?;
    let mut finite_solutions = results.finite_solutions();
    finite_solutions.sort_by(|a, b| a.loss.total_cmp(&b.loss));
    let count = CALIBRATED.min(finite_solutions.len());
    let centres: Vec<_> = (0..count)
        .map(|i| finite_solutions[(2 * i + 1) * finite_solutions.len() / (2 * count)])
        .map(|solution| (solution.seed(), solution.weights()))
        .collect();
    let plan = stages::llc::plan(open_run, &results)?;
    let settings = &plan.settings;
    let total = count as u64 * calibration::ticks(settings);
    let calibration = open_run
        .context
        .timed("calibrate", total, |tick| calibration::calibrate(&*open_run.engine, &plan, &centres, tick));
    let supplement =
        Supplement { json: flattened(&calibration), page: report::supplements::calibration(&calibration, settings) };
    write::supplement(open_run, &CALIBRATION, &supplement, Vec::new())?;
    finish::after_a_supplement(open_run)?;
    Ok(supplement)
}

/// Tests `members` solutions from each cluster, for `length` epochs of SGD and as many moves of HMC.
pub fn test_lemma(open_run: &OpenRun, members: usize, length: usize) -> Result<Supplement> {
    let settings = &open_run.run.settings;
    require_a_measured_d(open_run)?;
    let results = stages::read_trained(open_run)?;
    let experiment = results.experiment(open_run);
    let finite_solutions = results.finite_solutions();
    let clustered = clusters_of(open_run, &experiment)?;
    let chosen: Vec<Vec<usize>> =
        (0..settings.cluster.k).map(|c| clustered.members(c).take(members).collect()).collect();
    let tests: Vec<Vec<LemmaTest>> = open_run.context.timed("lemma", chosen.concat().len() as u64, |tick| {
        let test = |&member: &usize| {
            let test = lemma::test(
                &*open_run.engine,
                &open_run.run.sgd(),
                finite_solutions[member].seed(),
                finite_solutions[member].weights(),
                length,
            );
            tick(1);
            test
        };
        parallel::map(&chosen, |members| parallel::map(members, test))
    });
    let advisor = results.advisor(open_run);
    let supplement = |advisor: &_| Supplement {
        json: flattened(&tests),
        page: report::supplements::lemma(&tests, advisor, members, length),
    };
    write::supplement(open_run, &LEMMA, &supplement(&advisor.inside()), Vec::new())?;
    finish::after_a_supplement(open_run)?;
    Ok(supplement(&advisor))
}

/// Evaluates the theory between `count` pairs of solutions from each two clusters.
pub fn paths(open_run: &OpenRun, count: usize) -> Result<Supplement> {
    require_a_measured_d(open_run)?;
    let results = stages::read_trained(open_run)?;
    let experiment = results.experiment(open_run);
    let clustered = clusters_of(open_run, &experiment)?;
    require!(
        clustered.k() >= 2 && experiment.solutions.len() >= 3,
        "paths need two clusters, and a third solution for the detour; raise cluster.k or train more seeds"
    );
    let plan = (!experiment.llcs.is_empty()).then(|| stages::llc::plan(open_run, &results)).transpose()?;
    let routes = paths::routes(&clustered, count);
    let paths = open_run
        .context
        .timed("paths", routes.len() as u64, |tick| Paths::compute(&clustered, &routes, plan.as_ref(), tick));
    let advisor = results.advisor(open_run);
    let supplement =
        |advisor: &_| Supplement { json: flattened(&paths), page: report::paths::page(&paths, advisor, count) };
    write::supplement(open_run, &PATHS, &supplement(&advisor.inside()), Vec::new())?;
    finish::after_a_supplement(open_run)?;
    Ok(supplement(&advisor))
}

fn require_a_measured_d(open_run: &OpenRun) -> Result<()> {
    require!(
        !open_run.run.is_imported(),
        "imported networks have no SGD settings, which the measured D needs; train here"
    );
    require!(
        open_run.run.settings.sgd.is_plain(),
        "the measured D is defined for plain SGD only; train a run without sgd.momentum or Adam"
    );
    Ok(())
}

pub(super) fn clusters_of<'a>(open_run: &OpenRun, experiment: &'a Experiment) -> Result<Clustered<'a>> {
    Clustered::new(experiment).map_err(|why| Error::Input(warnings::no_clusters(why, &open_run.advisor()).observation))
}
