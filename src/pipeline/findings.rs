//! The answers to the study's questions, in three parts that are each cached by what they depend on.

use std::collections::BTreeMap;

use moonbayes_core::error::Result;
use moonbayes_paper::questions::Experiment;
use moonbayes_paper::questions::analysis::{Analysis, Answers};
use moonbayes_paper::questions::clusters::Clustered;
use moonbayes_paper::questions::paper::Paper;

use super::llc_check;
use super::stages::{Results, Stage};
use super::study::Study;
use crate::store::Cache;

pub struct Findings {
    pub analysis: Analysis,
    /// Absent without clusters.
    pub paper: Option<Paper>,
}

struct Part {
    name: &'static str,
    /// The sections of the settings that it does not depend on. Nor does it on a stage of one of those names.
    unused: &'static [&'static str],
}

const ANSWERS: Part =
    Part { name: "answers", unused: &["tempering.", "cluster.", "llc.", "sgld.", "twins.", "report."] };
const ANALYSIS: Part = Part { name: "analysis", unused: &["tempering.", "report."] };
const PAPER: Part = Part { name: "paper", unused: &["report."] };

impl Part {
    fn cache<'a>(&self, study: &'a Study, stored: &Results) -> Cache<'a> {
        let is_used =
            |stage: Stage| !self.unused.iter().any(|prefix| prefix.strip_suffix('.') == Some(stage.about().name));
        let mut origin = study.run.origin(&[""], &[self.unused, &["smc.tolerance", "smc.budget"]].concat());
        origin.extend(stored.posterior_origin());
        for status in stored.statuses.iter().filter(|status| is_used(status.stage)) {
            origin.insert(status.stage.about().name.to_owned(), format!("{} {:?}", status.present, status.signature));
        }
        origin.insert("solutions".to_owned(), stored.fingerprint());
        origin.insert("chains".to_owned(), format!("{:?}", study.run.contents.chains));
        origin.insert("features".to_owned(), study.run.problem.data.train.names.join(","));
        study.run.folder.cache(self.name, &origin)
    }
}

/// Whether the run has ever had findings, under any settings.
pub(super) fn were_ever_made(study: &Study) -> bool {
    study.run.folder.remembers(PAPER.name)
}

/// The findings, if they have been worked out for what the run holds now.
pub(super) fn recall(study: &Study, stored: &Results) -> Option<Findings> {
    Some(Findings { paper: PAPER.cache(study, stored).read()?, analysis: ANALYSIS.cache(study, stored).read()? })
}

/// The findings, of which any part that is not cached is worked out.
pub(super) fn find(study: &Study, stored: &Results) -> Result<Findings> {
    let experiment = stored.experiment(study);
    let analysis = analysis(study, stored, &experiment)?;
    let paper = PAPER.cache(study, stored).get_or(|| {
        let clusters = analysis.clusters.as_ref().ok()?;
        Some(study.work.timed("temper", 1, |_| Paper::of(&experiment, clusters)))
    });
    Ok(Findings { analysis, paper })
}

pub(super) fn answers(study: &Study, stored: &Results, experiment: &Experiment) -> Answers {
    ANSWERS.cache(study, stored).get_or(|| study.work.timed("answers", 1, |_| Answers::of(experiment)))
}

fn analysis(study: &Study, stored: &Results, experiment: &Experiment) -> Result<Analysis> {
    let cache = ANALYSIS.cache(study, stored);
    if let Some(analysis) = cache.read() {
        return Ok(analysis);
    }
    let clustered = Clustered::new(experiment);
    let llc_checks = match &clustered {
        Ok(clustered) => llc_check::by_cluster(study, stored, clustered)?,
        Err(_) => BTreeMap::new(),
    };
    let answers = answers(study, stored, experiment);
    let analysis = study.work.timed("compare", 1, |_| Analysis::of(experiment, answers, &clustered, llc_checks));
    cache.write(&analysis);
    Ok(analysis)
}
