//! What a sweep keeps of each cell's findings. A column is defined here once, for the JSON, the CSV, the page, the LaTeX
//! and the figures.

use moonbayes_core::stats::ranking::rank;
use moonbayes_core::stats::{Estimate, Interval};
use moonbayes_core::two_sample::Answer;
use moonbayes_paper::analysis::classifier_test::{ClassifierTest, TestResult};
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::analysis::mass_comparison::ClusterRow;
use moonbayes_paper::analysis::mass_comparison::verdict::{Judgement, Outcome, Verdict};
use moonbayes_paper::tempering::Candidate;
use serde_json::{Value, json};

use crate::report::advice::{Advisor, SAMPLE};
use crate::report::json::paired;
use crate::report::sections::classifier_test::{next_for_a_cell, tempered_reason};
use crate::report::sections::opening::what_was_run;
use crate::report::table::Cell::{self, Count, Estimated, Number, Rounded, Text, TextWithJson};
use crate::report::table::{Field, field, json_object};
use crate::report::warnings::{self, Severity, Warning};
use crate::settings::Settings;
use crate::summary::Summary;
use crate::text::name_of;

/// What a cell's columns are read from.
struct Source<'a> {
    summary: &'a Summary,
    advisor: &'a Advisor,
    /// What the sweep asks of the cell.
    asked: &'a Settings,
}

impl Source<'_> {
    /// Whether a command has changed the cell's settings or seeds since it was last compared.
    fn lacks_comparison(&self) -> bool {
        self.summary.analysis.is_none()
    }
}

/// How a column's value is found. It is absent if the cell lacks what it needs.
enum Reader {
    Estimate(fn(&Summary) -> Option<Estimate>),
    /// An estimate in nats, which keeps two decimals however large it is.
    Nats(fn(&Summary) -> Option<Estimate>),
    Number(fn(&Summary) -> Option<f64>),
    Other(fn(&Source) -> Cell),
}

/// Each column's key, its heading if any table shows it, and its value. sweep.csv has them all in this order.
const COLUMNS: &[(&str, &str, Reader)] = &[
    ("xi", "ξ", Reader::Estimate(|run| Some(run.mass_comparison.as_ref()?.xi.in_use()))),
    ("alpha", "", Reader::Number(|run| over_seeds(run, |cluster| cluster.alpha))),
    ("llc", "", Reader::Number(|run| over_seeds(run, |cluster| cluster.llc))),
    ("inverse_d", "1/D", Reader::Number(|run| Some(run.diffusion()?.inverse_d))),
    ("nbeta", "", Reader::Estimate(|run| Some(run.mass_comparison.as_ref()?.tempered_posterior.as_ref()?.nbeta))),
    ("kl_untempered", "KL(posterior ‖ SGD)", Reader::Estimate(|run| kl(run, Candidate::Sgd))),
    (
        "kl_tempered",
        "KL(posterior ‖ tempered SGD)",
        Reader::Estimate(|run| kl(run, run.mass_comparison.as_ref()?.audit.verdict.rule.into())),
    ),
    (
        "kl_control",
        "KL(posterior ‖ control)",
        Reader::Estimate(|run| kl(run, run.mass_comparison.as_ref()?.audit.verdict.rule.control())),
    ),
    (
        "coverage",
        "coverage",
        Reader::Number(|run| Some(run.mass_comparison.as_ref()?.audit.coverage.as_ref()?.coverage.value)),
    ),
    ("split_half_ari", "", Reader::Number(split_half_ari)),
    ("beats_control", "beats control", Reader::Other(|cell| Cell::flag(beats_control(cell.summary)))),
    ("verdict", "verdict on tempered SGD", Reader::Other(|cell| outcome(cell, |verdict| &verdict.tempered))),
    ("reasons", "", Reader::Other(|cell| Cell::list(reasons(cell).iter().map(|reason| reason.0.to_owned()).collect()))),
    ("seeds", "", Reader::Other(|cell| Count(cell.summary.overview.sgd.as_ref().map_or(0, |sgd| sgd.seeds)))),
    ("posterior", "", Reader::Other(|cell| answer(cell, |classifier_test| &classifier_test.posterior))),
    ("posterior_tv", "", Reader::Estimate(|run| Some(run.classifier_test()?.posterior.test.total_variation()))),
    (
        "tempered",
        "tempered posterior?",
        Reader::Other(|cell| answer(cell, |classifier_test| &classifier_test.tempered)),
    ),
    ("tv", "TV, at least", Reader::Estimate(|run| Some(run.classifier_test()?.tempered.test.total_variation()))),
    ("matched_nbeta", "matched nβ", Reader::Estimate(|run| Some(run.classifier_test()?.matched?.nbeta))),
    ("memory_weights", "memory: weights", Reader::Estimate(|run| Some(run.reshuffled_twins()?.memory.weights))),
    ("memory_function", "memory: predictions", Reader::Estimate(|run| Some(run.reshuffled_twins()?.memory.function))),
    ("same_cluster", "", Reader::Estimate(|run| Some(run.reshuffled_twins()?.same_cluster))),
    ("reason", "", Reader::Other(|cell| Text(tempered_reason(cell.summary)))),
    ("posterior_tv_floor", "", Reader::Number(|run| Some(run.classifier_test()?.posterior.test.floor))),
    ("tv_floor", "sampling floor of TV", Reader::Number(|run| Some(run.classifier_test()?.tempered.test.floor))),
    ("distance", "distance", Reader::Estimate(|run| Some(run.distances()?.posterior.distance))),
    ("distance_floor", "sampling floor of distance", Reader::Number(|run| Some(run.distances()?.posterior.floor))),
    ("prior_distance", "", Reader::Number(|run| Some(run.distances()?.posterior.prior))),
    ("spread_ratio", "", Reader::Estimate(|run| Some(run.distances()?.posterior.spread_ratio))),
    ("tempered_distance", "", Reader::Estimate(|run| Some(run.distances()?.tempered.as_ref()?.distance))),
    (
        "reference_sound",
        "passed its checks",
        Reader::Other(|cell| Cell::flag(cell.summary.checks.as_ref().map(|checks| checks.is_sound()))),
    ),
    (
        "why",
        "why",
        Reader::Other(|cell| Text(reasons(cell).iter().map(|reason| reason.1).collect::<Vec<_>>().join("; "))),
    ),
    ("own_settings", "", Reader::Other(own_settings)),
    (EVIDENCE, "log evidence", Reader::Nats(|run| Some(run.criteria()?.log_evidence))),
    ("wbic", "WBIC", Reader::Nats(|run| Some(run.criteria()?.wbic))),
    ("waic", "WAIC", Reader::Nats(|run| Some(run.criteria()?.waic))),
    ("lambda", "λ(n)", Reader::Estimate(|run| Some(run.criteria()?.lambda))),
    ("best_noise", "", Reader::Estimate(|run| Some(run.criteria()?.best_noise))),
    ("parameters", "parameters", Reader::Other(|cell| Count(cell.summary.overview.parameters))),
    (
        WAIC_RELIABLE,
        "WAIC reliable",
        Reader::Other(|cell| Cell::flag(cell.summary.criteria().map(|found| found.waic_reliable))),
    ),
    ("noise", "noise", Reader::Estimate(|run| Some(run.criteria()?.noise))),
    (
        BRACKETED,
        "",
        Reader::Other(|cell| Cell::flag(cell.summary.criteria().map(|found| found.log_evidence_bracketed))),
    ),
    (
        "kl_from_tempered_posterior",
        "KL(tempered posterior ‖ SGD)",
        Reader::Estimate(|run| {
            Some(run.mass_comparison.as_ref()?.divergence(PosteriorKind::SmcTempered, Candidate::Sgd)?.kl)
        }),
    ),
    ("verdict_untempered", "verdict on SGD", Reader::Other(|cell| outcome(cell, |verdict| &verdict.untempered))),
    (
        "verdict_tempered_posterior",
        "against the tempered posterior",
        Reader::Other(|cell| outcome(cell, |verdict| &verdict.tempered_posterior)),
    ),
    (
        "nbeta_by_masses",
        "",
        Reader::Estimate(|run| Some(run.mass_comparison.as_ref()?.tempered_posterior.as_ref()?.nbeta_by_masses)),
    ),
    (LABEL_NOISE, "noise, in the label's units", Reader::Estimate(label_noise)),
];

const WAIC_RELIABLE: &str = "waic_reliable";
pub const BRACKETED: &str = "log_evidence_bracketed";
pub const LABEL_NOISE: &str = "label_noise";
const EVIDENCE: &str = "log_evidence";

/// The mean over the seeds of what is known by cluster.
fn over_seeds(run: &Summary, estimate: fn(&ClusterRow) -> Estimate) -> Option<f64> {
    let mass_comparison = run.mass_comparison.as_ref()?;
    Some(mass_comparison.pooled(|cluster| estimate(&mass_comparison.clusters[cluster]).value))
}

/// The noise of a regression's first target, in the label's own units.
fn label_noise(run: &Summary) -> Option<Estimate> {
    let criteria = run.criteria()?;
    let scale = criteria.label_noise.first()? / criteria.noise.value;
    let noise = criteria.noise;
    Some(Estimate::new(scale * noise.value, Interval(scale * noise.low(), scale * noise.high())))
}

/// KL(posterior ‖ candidate), for the SMC posterior.
fn kl(run: &Summary, candidate: Candidate) -> Option<Estimate> {
    Some(run.mass_comparison.as_ref()?.headline(candidate)?.kl)
}

fn beats_control(run: &Summary) -> Option<bool> {
    Some(run.mass_comparison.as_ref()?.audit.holdout.as_ref()?.beats_control)
}

fn split_half_ari(run: &Summary) -> Option<f64> {
    Some(run.mass_comparison.as_ref()?.separation()?.split_half_ari)
}

fn outcome(cell: &Source, question: fn(&Verdict) -> &Judgement) -> Cell {
    if cell.lacks_comparison() {
        return Text(String::new());
    }
    Text(name_of(
        cell.summary
            .mass_comparison
            .as_ref()
            .map_or(Outcome::CannotTell, |mass_comparison| question(&mass_comparison.audit.verdict).outcome),
    ))
}

fn answer(cell: &Source, question: fn(&ClassifierTest) -> &TestResult) -> Cell {
    if cell.lacks_comparison() {
        return Text(String::new());
    }
    Text(name_of(
        cell.summary.classifier_test().map_or(Answer::Undecided, |classifier_test| question(classifier_test).answer),
    ))
}

/// The reasons for tempered SGD's verdict, each as its code and in a few words.
fn reasons(cell: &Source) -> Vec<(String, &'static str)> {
    if cell.lacks_comparison() {
        return Vec::new();
    }
    let Some(mass_comparison) = &cell.summary.mass_comparison else {
        return vec![("no_clusters".to_owned(), "there are no clusters")];
    };
    let worded = warnings::verdict_reasons(&mass_comparison.audit.verdict.tempered, cell.summary, cell.advisor);
    worded.into_iter().map(|reason| (reason.code, reason.in_brief)).collect()
}

/// Where the cell's settings are not the sweep's, as `KEY=VALUE`.
fn own_settings(cell: &Source) -> Cell {
    Cell::list(cell.advisor.settings.without_folders().changes_from(&cell.asked.without_folders()))
}

/// Every column of a cell. One that failed has no `source`, and its columns are empty.
fn fields(source: Option<&Source>) -> Vec<Field> {
    let summary = source.map(|source| source.summary);
    let read = |reader: &Reader| match reader {
        Reader::Estimate(read) => Estimated(summary.and_then(read).unwrap_or(Estimate::UNDEFINED)),
        Reader::Nats(read) => Rounded(summary.and_then(read).unwrap_or(Estimate::UNDEFINED)),
        Reader::Number(read) => Number(summary.and_then(read).unwrap_or(f64::NAN)),
        Reader::Other(read) => source.map_or(TextWithJson(String::new(), Value::Null), read),
    };
    COLUMNS.iter().map(|(key, heading, reader)| field(*key, *heading, read(reader))).collect()
}

#[derive(Clone)]
pub struct CellResult {
    pub fields: Vec<Field>,
    /// Whether its solutions have been compared, and whether it has tried for a posterior, under its present settings.
    pub is_compared: bool,
    pub is_sampled: bool,
    /// The command that would compute what it lacks, settle the second answer, or fix the posterior.
    pub next: Option<String>,
    /// What was run, in words.
    pub subject: String,
    /// The code and the finding of each warning that undermines its results.
    pub problems: Vec<(String, String)>,
}

impl CellResult {
    /// `asked` is what the sweep asks of the cell.
    pub fn from_summary(summary: &Summary, advisor: &Advisor, asked: &Settings) -> Self {
        // No column of a sweep rests on SGLD.
        let undermines = |warning: &Warning| {
            let is_serious = warning.is_on_first_screen || warning.severity >= Severity::Moderate;
            is_serious && !warning.code.starts_with("sgld_") && warning.matters_to(&summary.overview)
        };
        let serious = warnings::all(summary, advisor).into_iter().filter(undermines);
        let is_compared = summary.analysis.is_some();
        let is_sampled = summary.checks.is_some() || summary.is_withheld();
        let next = match (is_compared, is_sampled, summary.overview.sgd.is_some()) {
            (false, _, true) => Some(advisor.command("study")),
            (_, false, false) => Some(advisor.command(SAMPLE)),
            _ => next_for_a_cell(summary, advisor),
        };
        Self {
            fields: fields(Some(&Source { summary, advisor, asked })),
            is_compared,
            is_sampled,
            next: next.map(|command| command.to_string()),
            subject: what_was_run(summary, advisor),
            problems: serious.map(|warning| (warning.code, warning.observation)).collect(),
        }
    }

    pub fn column(&self, key: &str) -> &Cell {
        &self.fields.iter().find(|field| field.key == key).expect("the key of a column").cell
    }

    pub fn is_waic_reliable(&self) -> bool {
        self.column(WAIC_RELIABLE).json() == true
    }

    /// Whether the cell has a log evidence, which it does not if its posterior is withheld.
    pub fn has_evidence(&self) -> bool {
        !self.column(EVIDENCE).estimate().value.is_nan()
    }
}

#[derive(Clone)]
pub struct SweepCell {
    pub index: usize,
    /// The cell's folder, under `cells/`.
    pub name: String,
    pub values: Vec<String>,
    pub result: Option<CellResult>,
    pub error: Option<String>,
    /// Whether the cell has a report. A cell that failed may still have one, which says why.
    pub has_report: bool,
}

impl SweepCell {
    pub fn fields(&self) -> Vec<Field> {
        self.result.as_ref().map_or_else(|| fields(None), |result| result.fields.clone())
    }
}

#[derive(Clone)]
pub struct Sweep {
    /// The swept settings.
    pub keys: Vec<String>,
    /// Whether only the posteriors were asked for.
    pub only_smc: bool,
    pub cells: Vec<SweepCell>,
}

impl Sweep {
    /// Evidence compares models of the same data only.
    pub fn has_one_data_set(&self) -> bool {
        !self.keys.iter().any(|key| key.starts_with("data."))
    }

    /// Whether any cell is a regression with a posterior.
    pub fn has_noise(&self) -> bool {
        self.cells
            .iter()
            .flat_map(|cell| &cell.result)
            .any(|result| !result.column(LABEL_NOISE).estimate().value.is_nan())
    }

    /// By falling evidence, each with its best rank unless its evidence cannot be trusted or compared.
    pub fn ranked(&self) -> Vec<(&SweepCell, Option<usize>)> {
        let free_energy = |cell: &SweepCell| match &cell.result {
            Some(result) if self.has_one_data_set() => -result.column(EVIDENCE).estimate(),
            _ => Estimate::without_interval(f64::INFINITY),
        };
        let contender = |cell: &SweepCell| {
            if cell.result.is_some() { free_energy(cell) } else { Estimate::UNDEFINED }
        };
        let ranks = rank(&self.cells.iter().map(contender).collect::<Vec<_>>());
        let mut cells: Vec<_> =
            self.cells.iter().zip(ranks).map(|(cell, rank)| (cell, rank.map(|rank| rank.best))).collect();
        cells.sort_by(|(a, a_rank), (b, b_rank)| {
            a_rank.is_none().cmp(&b_rank.is_none()).then(free_energy(a).value.total_cmp(&free_energy(b).value))
        });
        cells
    }

    /// The sweep as `--json` prints it.
    pub fn json(&self) -> Value {
        let cell_json = |SweepCell { index, name, values, result, error, .. }: &SweepCell| {
            let result = result.as_ref().map(|result| {
                let mut columns = json_object(&result.fields);
                columns["next"] = json!(result.next);
                paired(columns)
            });
            json!({ "index": index, "name": name, "values": values, "result": result, "error": error })
        };
        json!({ "keys": self.keys, "only_smc": self.only_smc, "cells": self.cells.iter().map(cell_json).collect::<Value>() })
    }
}
