//! The last step: putting the questions to what a run holds, and writing the answers.

use super::inventory::Inventory;
use super::products::{self, REPORT, SHEETS};
use super::stages::{self, Results, Stage, llc, train};
use super::study::Study;
use super::{open, reference, scoreboard};
use crate::doubt::Doubt;
use crate::error::{Error, Result};
use crate::measure::calibration::{Check, brief_settings, exact_settings};
use crate::measure::llc::{LlcSampler, LlcSettings};
use crate::questions::clusters::Clustered;
use crate::questions::overview::Overview;
use crate::questions::paper::Paper;
use crate::questions::summary::{Analysis, Comparison, Summary};
use crate::questions::{self, Experiment, suspects};
use crate::report::advice::Advisor;
use crate::report::{self, Element, doubts};
use crate::seeds::Seeds;
use crate::store::derived::File;
use crate::store::origin::Origin;
use crate::store::sheets;

/// So many members of each cluster have their LLC checked against HMC.
const CHECKED: usize = 4;
/// Each part of the findings that is cached, and the settings that it does not depend on.
type Part = (&'static str, &'static [&'static str]);
const ANSWERS: Part = ("answers", &["tempering.", "cluster.", "llc.", "sgld.", "twins.", "report."]);
const ANALYSIS: Part = ("analysis", &["tempering.", "report."]);
pub(super) const PAPER: Part = ("paper", &["report."]);

/// What a command leaves behind, and what went wrong where there are results to show all the same.
pub struct Completion {
    pub summary: Summary,
    pub advisor: Advisor,
    pub failure: Option<Error>,
}

impl Completion {
    pub(super) fn or_failure(mut self) -> Result<Self> {
        self.failure.take().map_or(Ok(self), Err)
    }
}

/// Says how the data was read and what is doubtful about it, as is done before any work.
pub fn announce(study: &Study) {
    let (problem, data) = (&study.run.problem, &study.run.problem.data);
    study.work.note(&format!("Data: {}.", report::describe(&problem.into())));
    study.warn(&suspects::of_data(data));
}

/// Every stage that is missing or out of date, then the figures, the tables and the report.
pub fn complete(study: &Study) -> Result<Completion> {
    write_report(study, &stages::compute(study, &stages::ALL)?)
}

/// The same, but what the two answers need comes first, and `tell` gets them before the rest is begun.
pub fn complete_answers_first(study: &Study, tell: impl FnOnce(Vec<Element>)) -> Result<Completion> {
    stages::check(study, &stages::ALL)?;
    let held = stages::compute(study, &[Stage::Train, Stage::Smc, Stage::Colder])?;
    if !held.sound().is_empty() {
        let experiment = held.experiment(study);
        let comparison = answers(study, &held, &experiment)?;
        let (overview, advisor) = (
            Overview::of(&experiment, held.status(Stage::Train).signature.map(String::from)),
            stages::advisor(study, &held),
        );
        // What undermines the answers comes before them. The data's doubts have been announced already.
        let (unsound, announced) = (
            comparison.soundness.iter().find_map(|checks| checks.doubt(|_| true)),
            suspects::of_data(&experiment.problem.data),
        );
        let mut grave: Vec<Doubt> = unsound.into_iter().chain(overview.doubts(&experiment)).collect();
        grave.retain(|doubt| doubts::weight(doubt) >= 4 && !announced.contains(doubt));
        doubts::warnings(&grave, Some(&advisor)).iter().for_each(|warning| study.work.warn(warning));
        tell(report::answers(&comparison, &overview, &advisor));
    }
    drop(held);
    complete(study)
}

/// Compares what the run holds. With `strict`, a stage that has not run is an error and not just a warning.
pub fn compare(study: &Study, strict: bool) -> Result<Completion> {
    stages::check_k(study)?;
    write_report(study, &stages::read_once(study, |held| comparable(study, held, strict))?)
}

/// The posterior, computed unless it is only to be gathered. The report shows any comparison that the run has, but none is made for it.
pub(super) fn of_the_posterior(study: &Study, gather_only: bool) -> Result<Completion> {
    let is_there = |held: &Results| {
        held.statuses
            .iter()
            .filter(|status| stages::POSTERIOR.contains(&status.stage))
            .try_for_each(|status| status.require(|_| true))
    };
    let held =
        if gather_only { stages::read_once(study, is_there)? } else { stages::compute(study, &stages::POSTERIOR)? };
    study.commit()?;
    let found =
        if train::is_posterior_alone(study, &held)? { Some(findings(study, &held)?) } else { recall(study, &held) };
    report_on(study, &held, found)
}

/// Puts a check that has just been made on request into the run's report, if it has one.
pub(super) fn renew_report(probed: &Study) -> Result<()> {
    let study = open::existing(probed.run.path(), &[], probed.work)?;
    if !products::derived(&study.run, &study.run.folder.lock()?).has(REPORT.name) {
        return Ok(());
    }
    let held = stages::read(&study)?;
    report_on(&study, &held, recall(&study, &held)).map(drop)
}

fn comparable(study: &Study, held: &Results, strict: bool) -> Result<()> {
    held.status(Stage::Train).check(strict || !train::is_posterior_alone(study, held)?)?;
    held.statuses.iter().try_for_each(|status| status.check(strict && !held.sound().is_empty()))
}

fn write_report(study: &Study, held: &Results) -> Result<Completion> {
    study.commit()?;
    report_on(study, held, Some(findings(study, held)?))
}

fn report_on(study: &Study, held: &Results, findings: Option<(Analysis, Option<Paper>)>) -> Result<Completion> {
    let (summary, advisor) = summary(study, held, findings)?;
    let page = report::page(&summary, &advisor, study.run.folder.is_cell(), products::probes(&study.run)?);
    let files = products::draw(&page, study.pictures(), report::Layout::Report, study.work)?;
    study.deliver(&[(&SHEETS, &sheets_of(held, &summary, &advisor)), (&REPORT, &files)])?;
    let failure = train::require(study, held, |_| false).err().or_else(|| report::death(&summary, &advisor));
    Ok(Completion { summary, advisor, failure })
}

/// After a single stage: rebuilds solutions.csv and summary.json, and renews or removes the report. `doubt` stands in
/// for those of a comparison, if there is none.
pub fn publish(mut study: Study, mut held: Results, doubt: Option<Doubt>) -> Result<Completion> {
    study.commit()?;
    let folder = study.run.folder.clone();
    let lock = folder.lock()?;
    // Another command may have added seeds meanwhile, and whichever ends last must list them all.
    if let Some(now) = folder.settings()?.filter(|now| now.sgd.seeds != study.run.settings.sgd.seeds) {
        study.run.settings.sgd.seeds = now.sgd.seeds;
        drop(held);
        held = stages::read(&study)?;
    }
    let (findings, reported) = (recall(&study, &held), products::derived(&study.run, &lock).has(REPORT.name));
    if reported != findings.is_some() && comparable(&study, &held, false).is_ok() {
        drop(lock);
        return write_report(&study, &held);
    }
    let (mut summary, advisor) = summary(&study, &held, findings)?;
    summary.doubts.extend(doubt.filter(|_| summary.analysis.is_none()));
    study.deliver_under(&lock, &[(&SHEETS, &sheets_of(&held, &summary, &advisor))])?;
    if summary.analysis.is_none() {
        study.deliver_under(&lock, &[(&REPORT, &[])])?;
    }
    Ok(Completion { summary, advisor, failure: train::require(&study, &held, |_| false).err() })
}

fn summary(study: &Study, held: &Results, findings: Option<(Analysis, Option<Paper>)>) -> Result<(Summary, Advisor)> {
    Inventory::of(held, findings.as_ref()).remember(&study.run);
    let experiment = held.experiment(study);
    let soundness = findings.is_none().then(|| reference::soundness(study, held, &experiment)).flatten();
    let summary = Summary::of(
        &experiment,
        held.status(Stage::Train).signature.map(String::from),
        soundness,
        findings,
        scoreboard::rows(study, held, &experiment)?,
    );
    let mut advisor = stages::advisor(study, held);
    advisor.is_unsound = summary.is_unsound();
    Ok((summary, advisor))
}

/// All that a part of the findings is made from.
fn origin_of(study: &Study, held: &Results, (_, unused): Part) -> Origin {
    let mut origin = study.run.origin(&[""], unused);
    let is_used = |stage: Stage| !unused.iter().any(|prefix| prefix.strip_suffix('.') == Some(stage.about().name));
    let stages = held
        .statuses
        .iter()
        .filter(|status| is_used(status.stage))
        .map(|status| (status.stage.about().name, format!("{} {:?}", status.present, status.signature)));
    let others = [
        ("solutions", held.fingerprint()),
        ("chains", format!("{:?}", study.run.contents.chains)),
        ("features", study.run.problem.data.train.names.join(",")),
        ("revision", format!("{:?}", questions::REVISION)),
    ];
    origin.extend(stages.chain(others).map(|(key, value)| (key.to_owned(), value)));
    origin
}

/// The findings, if they have been worked out for what the run holds now.
pub(super) fn recall(study: &Study, held: &Results) -> Option<(Analysis, Option<Paper>)> {
    let paper = study.run.folder.recall(PAPER.0, &origin_of(study, held, PAPER))?;
    Some((study.run.folder.recall(ANALYSIS.0, &origin_of(study, held, ANALYSIS))?, paper))
}

pub(super) fn findings(study: &Study, held: &Results) -> Result<(Analysis, Option<Paper>)> {
    let experiment = held.experiment(study);
    let analysis = cached(study, held, ANALYSIS, || analyse(study, held, &experiment))?;
    let paper = cached(study, held, PAPER, || {
        let compare = |clusters| {
            let mut paper = study.work.timed("temper", 1, |_| Paper::of(&experiment, clusters));
            let unsound = analysis
                .comparison
                .soundness
                .iter()
                .find_map(|checks| checks.doubt(|nbeta| nbeta == experiment.problem.nbeta()));
            unsound.into_iter().for_each(|doubt| paper.audit.verdict.withdraw(doubt));
            paper
        };
        Ok(analysis.clusters.as_ref().ok().map(compare))
    })?;
    Ok((analysis, paper))
}

fn cached<T>(study: &Study, held: &Results, part: Part, work_out: impl FnOnce() -> Result<T>) -> Result<T>
where
    T: serde::Serialize + serde::de::DeserializeOwned,
{
    let (folder, origin) = (&study.run.folder, origin_of(study, held, part));
    let anew = || work_out().and_then(|found| folder.remember(part.0, &origin, &found).map(|()| found));
    folder.recall(part.0, &origin).map_or_else(anew, Ok)
}

fn answers(study: &Study, held: &Results, experiment: &Experiment) -> Result<Comparison> {
    cached(study, held, ANSWERS, || {
        let soundness = reference::soundness(study, held, experiment);
        Ok(study.work.timed("answers", 1, |_| Comparison::of(experiment, soundness)))
    })
}

fn analyse(study: &Study, held: &Results, experiment: &Experiment) -> Result<Analysis> {
    let (clustered, seeds) = (Clustered::new(experiment), held.sound_seeds());
    let chosen = |clustered: &Clustered, c| clustered.members(c).take(CHECKED).map(|member| seeds[member]).collect();
    let groups = clustered.iter().flat_map(|clustered| (0..clustered.k()).map(move |c| chosen(clustered, c)));
    let checks = check_llcs(study, held, &groups.collect::<Vec<_>>())?;
    let comparison = answers(study, held, experiment)?;
    Ok(study.work.timed("compare", 1, |_| Analysis::of(experiment, comparison, &clustered, checks)))
}

/// Sets the LLC of a few solutions against HMC, for a command that makes no comparison.
pub fn spot_check(study: &Study, held: &Results) -> Result<Option<Doubt>> {
    let chosen = held.llcs.keys().copied().take(CHECKED).collect();
    Ok(check_llcs(study, held, &[chosen])?.first().and_then(|check| check.doubt(None)))
}

/// Each group of seeds' mean LLC, against HMC.
fn check_llcs(study: &Study, held: &Results, chosen: &[Vec<u64>]) -> Result<Vec<Check>> {
    if held.llcs.is_empty() || study.run.settings.llc.sampler == LlcSampler::Hmc {
        return Ok(Vec::new());
    }
    let against = |settings: LlcSettings, groups: Vec<&Vec<u64>>| -> Result<Vec<Check>> {
        let exact = llc::for_a_check(
            study,
            held,
            &settings,
            groups.iter().copied().flatten().copied().collect::<Seeds>().to_vec(),
        )?;
        let check = |seeds: &Vec<u64>| {
            let (quick, exact): (Vec<_>, Vec<_>) = seeds.iter().map(|seed| (&held.llcs[seed], &exact[seed])).unzip();
            Check::of(&quick, &exact)
        };
        Ok(groups.into_iter().map(check).collect())
    };
    let settings = &study.run.settings.llc;
    if settings.sampler != LlcSampler::Corrected {
        return against(exact_settings(settings), chosen.iter().collect());
    }
    // This sampler is seldom far off, so a group gets the whole check only if a brief one leaves a doubt.
    let mut checks = against(brief_settings(settings), chosen.iter().collect())?;
    let doubtful: Vec<usize> = (0..chosen.len()).filter(|&group| !checks[group].is_close()).collect();
    let whole = against(exact_settings(settings), doubtful.iter().map(|&group| &chosen[group]).collect())?;
    doubtful.into_iter().zip(whole).for_each(|(group, check)| checks[group] = check);
    Ok(checks)
}

fn sheets_of(held: &Results, summary: &Summary, advisor: &Advisor) -> [File; 2] {
    let labels = summary.clustered().map_or(&[][..], |(clusters, _)| &clusters.labels);
    [
        (sheets::SOLUTIONS.to_owned(), sheets::solutions(held.solutions.values(), &held.llcs, labels)),
        (sheets::SUMMARY.to_owned(), sheets::json(&report::json(summary, advisor))),
    ]
}
