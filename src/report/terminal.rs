//! What is said of a run in the terminal.

use std::path::Path;

use super::advice::Advisor;
use super::page::Element;
use super::{doubts, sections};
use crate::doubt::Doubt;
use crate::questions::summary::Summary;
use crate::report::remedies;
use crate::store::derived::REPORT;

/// The terminal gives no more warnings, and no more commands, than this.
const MOST_ADVICE: usize = 3;

/// After one stage: a line for each that has run.
pub fn of_stages(summary: &Summary, advisor: &Advisor) -> Vec<Element> {
    let shown: Vec<Doubt> = summary
        .doubts
        .iter()
        .filter(|doubt| summary.analysis.is_none() || doubts::weight(doubt) > 0)
        .cloned()
        .collect();
    vec![Element::Warnings(doubts::warnings(&shown, Some(advisor))), Element::List(sections::stages::lines(summary))]
}

/// The few doubts that bear most on the answers.
fn weightiest(summary: &Summary) -> Vec<Doubt> {
    let mut shown: Vec<Doubt> = summary.doubts.iter().filter(|doubt| doubts::weight(doubt) > 1).cloned().collect();
    shown.sort_by_key(|doubt| std::cmp::Reverse(doubts::weight(doubt)));
    shown.dedup_by_key(|doubt| doubts::of_doubt(doubt).code);
    shown.truncate(if summary.solutions() == 0 && summary.soundness.is_none() { 1 } else { MOST_ADVICE });
    shown
}

/// After `judge`: the scoreboard, and the checks of the reference.
pub fn judged(summary: &Summary, advisor: &Advisor, folder: &Path) -> Vec<Element> {
    let (board, warnings) =
        (sections::scoreboard::answer(summary, advisor), doubts::warnings(&weightiest(summary), Some(advisor)));
    let report = Element::Code(format!(
        "The report: {}; the table: {}",
        folder.join(REPORT).display(),
        folder.join("tables/scoreboard.csv").display()
    ));
    let said = board.lead.into_iter().chain(board.tables).chain(sections::reference::line(summary, advisor).lead);
    [Element::Warnings(warnings)].into_iter().chain(said).chain([report]).collect()
}

/// After a comparison: the answers, the few doubts that bear on them, and what to do next.
pub fn brief(summary: &Summary, advisor: &Advisor, folder: &Path) -> Vec<Element> {
    let shown = weightiest(summary);
    let (leads, next): (Vec<_>, Vec<_>) =
        sections::all(summary, advisor).map(|section| (section.lead, section.next)).unzip();
    let mut commands: Vec<String> = shown.iter().filter_map(|doubt| remedies::remedy(doubt, advisor)).collect();
    let mut elements = vec![Element::Warnings(doubts::warnings(&shown, Some(advisor)))];
    elements.extend(leads.into_iter().flatten());
    for command in next.into_iter().flatten().filter(|_| summary.solutions() > 0) {
        if commands.len() < MOST_ADVICE && !commands.contains(&command) {
            elements.push(Element::Code(format!("To settle more: {command}")));
            commands.push(command);
        }
    }
    let others = match summary.doubts.len() - shown.len() {
        0 => String::new(),
        count => format!(", with {count} more warnings"),
    };
    elements.push(Element::Code(format!(
        "The report{others}: {} (--full prints every table)",
        folder.join(REPORT).display()
    )));
    elements
}

/// With every table and warning. It ends with the answers, since a terminal shows the end.
pub fn full(summary: &Summary, advisor: &Advisor) -> Vec<Element> {
    let (tables, leads): (Vec<_>, Vec<_>) =
        sections::all(summary, advisor).map(|section| (section.tables, section.lead)).unzip();
    let start = [
        Element::Warnings(doubts::warnings(&summary.doubts, Some(advisor))),
        Element::List(sections::stages::lines(summary)),
    ];
    let answers = leads.into_iter().flatten().filter(|element| matches!(element, Element::Answer(..)));
    start.into_iter().chain(tables.into_iter().flatten()).chain(answers).collect()
}
