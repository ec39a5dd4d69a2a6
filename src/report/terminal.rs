//! What is said of a run in the terminal.

use std::path::Path;

use super::advice::Advisor;
use super::page::Element;
use super::warnings::{self, Severity, Warning};
use super::{sections, subheading};
use crate::store::derived::{REPORT, plot};
use crate::summary::Summary;

/// The terminal gives no more warnings, and no more commands, than this.
const MAX_ADVICE: usize = 3;

/// After one stage: a line for each that has run.
pub fn after_stage(summary: &Summary, advisor: &Advisor) -> Vec<Element> {
    let (mut shown, _) = warnings::warnings_and_findings(summary, advisor);
    shown.retain(|warning| summary.analysis.is_none() || warning.severity >= Severity::Minor);
    shown.retain(|warning| warning.matters_to(&summary.overview));
    vec![Element::Warnings(shown), Element::List(sections::stages::lines(summary))]
}

/// The few of a run's `warnings` that bear most on the answers.
fn most_severe(summary: &Summary, mut warnings: Vec<Warning>) -> Vec<Warning> {
    warnings.retain(|warning| warning.severity >= Severity::Moderate && warning.matters_to(&summary.overview));
    warnings.sort_by_key(|warning| std::cmp::Reverse(warning.severity));
    warnings.dedup_by(|a, b| a.code == b.code);
    warnings.truncate(if summary.solutions() == 0 && summary.checks.is_none() && !summary.is_withheld() {
        1
    } else {
        MAX_ADVICE
    });
    warnings
}

/// After `judge`: the scoreboard, and the checks of the reference.
pub fn judged(summary: &Summary, advisor: &Advisor, folder: &Path) -> Vec<Element> {
    let board = sections::scoreboard::answer(summary, advisor);
    let warnings = most_severe(summary, warnings::all(summary, advisor));
    let report = Element::Code(format!(
        "The report: {}; the table: {}",
        folder.join(REPORT).display(),
        folder.join("tables/scoreboard.csv").display()
    ));
    let said = board.lead.into_iter().chain(board.tables).chain(sections::reference::line(summary, advisor).lead);
    [Element::Warnings(warnings)].into_iter().chain(said).chain([report]).collect()
}

/// After a comparison: the answers, the few warnings that bear on them, and what to do next.
pub fn brief(summary: &Summary, advisor: &Advisor, folder: &Path) -> Vec<Element> {
    let (all, _) = warnings::warnings_and_findings(summary, advisor);
    let count = all.len();
    let shown = most_severe(summary, all);
    let (leads, next): (Vec<_>, Vec<_>) =
        sections::all(summary, advisor).map(|section| (section.lead, section.next)).unzip();
    let mut commands: Vec<_> = shown.iter().filter_map(|warning| warning.fix.clone()).collect();
    let mut elements = vec![Element::Warnings(shown.clone())];
    elements.extend(leads.into_iter().flatten());
    for command in next.into_iter().flatten() {
        if summary.solutions() > 0 && commands.len() < MAX_ADVICE && !commands.contains(&command) {
            elements.push(Element::Code(format!("To settle more: {command}")));
            commands.push(command);
        }
    }
    let is_explained = !summary.overview.has_learned_nothing();
    if is_explained && let Some((cluster_analysis, _)) = summary.clustered() {
        let path = |name: &str| folder.join(plot(name, "png")).display().to_string();
        let llcs = cluster_analysis.llc_histogram.as_ref().map(|_| format!("{} (LLCs) and ", path("fig4a")));
        elements.push(Element::Code(format!("Fig. 3: {}", path("fig3"))));
        elements.push(Element::Code(format!("Fig. 4: {}{} (masses)", llcs.unwrap_or_default(), path("fig4b"))));
    }
    let others = match count - shown.len() {
        1 if is_explained => ", with one more warning".to_owned(),
        count if count > 0 && is_explained => format!(", with {count} more warnings"),
        _ => String::new(),
    };
    elements.push(Element::Code(format!(
        "The report{others}: {} (--full prints every table)",
        folder.join(REPORT).display()
    )));
    elements
}

/// The output of `--full`, with every table and warning. It ends with the answers, since a terminal shows the end.
pub fn full(summary: &Summary, advisor: &Advisor) -> Vec<Element> {
    let (tables, leads): (Vec<_>, Vec<_>) =
        sections::all(summary, advisor).map(|section| (section.tables, section.lead)).unzip();
    let (warnings, findings) = warnings::warnings_and_findings(summary, advisor);
    let mut start = vec![Element::Warnings(warnings), Element::List(sections::stages::lines(summary))];
    if !findings.is_empty() {
        let lines = findings.iter().map(|finding| format!("{} [{}]", finding.message, finding.code));
        start.extend([subheading("Findings"), Element::List(lines.collect())]);
    }
    let answers =
        leads.into_iter().flatten().filter(|element| matches!(element, Element::Answer(..) | Element::Table(_)));
    start.into_iter().chain(tables.into_iter().flatten()).chain(answers).collect()
}
