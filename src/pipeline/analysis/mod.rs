//! Runs the analyses, in parts that are each cached under the inputs that they depend on.

pub mod llc_check;
pub mod scoreboard;

use std::collections::BTreeMap;
use std::fmt::Debug;

use moonbayes_core::draft::{self, Saving};
use moonbayes_core::error::Result;
use moonbayes_paper::analysis::Experiment;
use moonbayes_paper::analysis::clusters::survey::{self, Survey, USUAL_K};
use moonbayes_paper::analysis::clusters::{Clustered, SmcAnalysis};
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::mass_comparison::precision::MassEstimator;
use moonbayes_paper::analysis::results::{Analysis, Answers};

use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::smc::{self, Batch};
use crate::pipeline::stages::{Results, Stage};
use crate::store::Cache;

/// Whether a command may sample the replicates that the intervals of the cluster masses need.
#[derive(Clone, Copy, PartialEq)]
pub enum Sampling {
    Allowed,
    Forbidden,
}

pub struct AnalysisResults {
    pub analysis: Analysis,
    /// Absent without clusters.
    pub mass_comparison: Option<MassComparison>,
}

struct Part {
    name: &'static str,
    /// The sections of the settings that this part does not depend on. It does not depend on stages with those names
    /// either.
    unused: &'static [&'static str],
}

const ANSWERS: Part =
    Part { name: "answers", unused: &["tempering.", "cluster.", "llc.", "sgld.", "twins.", "report."] };
/// All of the analysis but its answers.
const ANALYSIS: Part = Part { name: "analysis", unused: &["tempering.", "report."] };
/// The other spaces, at the usual values of k and at any other of the user's.
const SURVEY: Part =
    Part { name: "alternatives", unused: &["tempering.", "cluster.k", "cluster.space", "twins.", "report."] };
const SURVEY_AT_K: Part =
    Part { name: "alternatives-at-k", unused: &["tempering.", "cluster.space", "twins.", "report."] };
const SEPARATION: Part = Part { name: "separation", unused: &["tempering.", "cluster.k", "twins.", "report."] };
const MASS_COMPARISON: Part = Part { name: "paper", unused: &["report."] };

impl Part {
    /// This part's cache entry. `detail` holds any further input that it depends on.
    fn cache<'a>(&self, open_run: &'a OpenRun, results: &Results, detail: impl Debug) -> Cache<'a> {
        let is_used =
            |stage: Stage| !self.unused.iter().any(|prefix| prefix.strip_suffix('.') == Some(stage.about().name));
        let mut cache_key = open_run.run.cache_key(&[""], &[self.unused, &["smc.tolerance", "smc.budget"]].concat());
        cache_key.extend(results.posterior_cache_key());
        for status in results.statuses.iter().filter(|status| is_used(status.stage)) {
            cache_key
                .insert(status.stage.about().name.to_owned(), format!("{} {:?}", status.present, status.signature));
        }
        cache_key.insert("solutions".to_owned(), results.fingerprint());
        cache_key.insert("chains".to_owned(), format!("{:?}", open_run.run.contents.chains));
        cache_key.insert("features".to_owned(), open_run.run.problem.data.train.names.join(","));
        cache_key.insert("detail".to_owned(), format!("{detail:?}"));
        open_run.run.folder.cache(self.name, &cache_key)
    }
}

/// Whether the run has ever been analysed, under any settings.
pub fn was_ever_computed(open_run: &OpenRun) -> bool {
    open_run.run.folder.has_cache(MASS_COMPARISON.name)
}

/// The cached analysis, if there is one for what the run holds now.
pub fn read_cached(open_run: &OpenRun, results: &Results) -> Option<AnalysisResults> {
    let (clusters, twins, diffusion) = ANALYSIS.cache(open_run, results, ()).read()?;
    let analysis = Analysis { answers: ANSWERS.cache(open_run, results, ()).read()?, clusters, twins, diffusion };
    Some(AnalysisResults { mass_comparison: mass_comparison_cache(open_run, results, &analysis).read()?, analysis })
}

/// The analysis, computing any part that is not cached.
pub fn compute(open_run: &OpenRun, results: &Results, sampling: Sampling) -> Result<AnalysisResults> {
    let experiment = results.experiment(open_run);
    let cache = ANALYSIS.cache(open_run, results, ());
    let analysis = open_run.in_turn(cache.key(), || analysis(open_run, results, &experiment, &cache, sampling))?;
    let mass_comparison = mass_comparison_cache(open_run, results, &analysis).get_or(|| {
        let clusters = analysis.clusters.as_ref().ok()?;
        let survey = survey(open_run, results, &experiment, &analysis.answers);
        Some(open_run.context.timed("temper", 1, |_| MassComparison::compute(&experiment, clusters, &survey)))
    });
    Ok(AnalysisResults { analysis, mass_comparison })
}

fn mass_comparison_cache<'a>(open_run: &'a OpenRun, results: &Results, analysis: &Analysis) -> Cache<'a> {
    MASS_COMPARISON.cache(open_run, results, analysis.smc().map(|smc| smc.masses().replicates()))
}

pub fn answers(open_run: &OpenRun, results: &Results, experiment: &Experiment) -> Result<Answers> {
    let cache = ANSWERS.cache(open_run, results, ());
    open_run.in_turn(cache.key(), || match open_run.read_cached(&cache) {
        Some(answers) => Ok(answers),
        None => {
            open_run.context.timed("answers", 1, |_| Answers::compute(experiment)).inspect(|found| cache.write(found))
        }
    })
}

fn analysis(
    open_run: &OpenRun,
    results: &Results,
    experiment: &Experiment,
    cache: &Cache,
    sampling: Sampling,
) -> Result<Analysis> {
    let mut answers = answers(open_run, results, experiment)?;
    if let Some((clusters, twins, diffusion)) = open_run.read_cached(cache) {
        let analysis = Analysis { answers, clusters, twins, diffusion };
        if sampling == Sampling::Forbidden || !analysis.lacks_replicates() {
            return Ok(analysis);
        }
        answers = analysis.answers;
    }
    let clustered = Clustered::new(experiment);
    let (llc_checks, smc) = match &clustered {
        Ok(clustered) => (
            llc_check::by_cluster(open_run, results, clustered)?,
            masses(open_run, results, clustered, &answers, sampling)?,
        ),
        Err(_) => (BTreeMap::new(), None),
    };
    let analysis =
        open_run.context.timed("compare", 1, |_| Analysis::compute(experiment, answers, &clustered, llc_checks, smc));
    cache.write(&(&analysis.clusters, &analysis.twins, &analysis.diffusion));
    Ok(analysis)
}

/// The posterior's cluster masses, with as many more replicates as their intervals need.
fn masses(
    open_run: &OpenRun,
    results: &Results,
    clustered: &Clustered,
    answers: &Answers,
    sampling: Sampling,
) -> Result<Option<SmcAnalysis>> {
    let Some(mut estimator) = open_run.context.timed("masses", 1, |_| MassEstimator::new(clustered, answers)) else {
        return Ok(None);
    };
    while !draft::makes(Saving::RoughIntervals)
        && let Some(number) = estimator.next_batch()
    {
        let coldest = estimator.smc.masses().coldest();
        match smc::batch(open_run, results, number, coldest, sampling == Sampling::Allowed)? {
            Batch::Sampled(batch) => estimator.add(&batch),
            Batch::Missing => return Ok(Some(SmcAnalysis { lacks_replicates: true, ..estimator.smc })),
            Batch::OutOfReach => break,
        }
    }
    Ok(Some(estimator.smc))
}

/// A sweep's cells share its parts, however they cluster.
fn survey(open_run: &OpenRun, results: &Results, experiment: &Experiment, answers: &Answers) -> Survey {
    let source = answers.smc_source(experiment);
    let settings = experiment.settings.cluster;
    if draft::makes(Saving::NoCrossChecks) {
        return Survey { alternatives: Vec::new(), separation: survey::separation(experiment, &[settings.k], &[]) };
    }
    let alternatives = |part: Part, only_k: Option<usize>| match &source {
        Some(source) => open_run.cached(part.cache(open_run, results, settings.kl_width), || {
            open_run.context.timed("survey", 1, |_| survey::alternatives(experiment, source, only_k))
        }),
        None => Vec::new(),
    };
    let own = if USUAL_K.contains(&settings.k) { Vec::new() } else { alternatives(SURVEY_AT_K, Some(settings.k)) };
    let alternatives = Survey::merged(alternatives(SURVEY, None), own);
    let counts = survey::counts_to_separate(settings.k);
    let separation = open_run.cached(SEPARATION.cache(open_run, results, &counts), || {
        open_run.context.timed("stability", 1, |_| survey::separation(experiment, &counts, &alternatives))
    });
    Survey { alternatives, separation }
}
