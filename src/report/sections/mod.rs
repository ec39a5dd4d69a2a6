//! A section for each question: its part of the report, and its lines in the terminal.

pub mod audit;
mod diffusion;
pub mod direct;
pub mod distance;
mod explorer;
mod free_energy;
mod paper;
mod predictive;
pub mod reference;
pub mod scoreboard;
pub mod stages;
mod tables;
pub mod twins;

use super::advice::Advisor;
use super::page::{Element, Page};
use crate::questions::summary::Summary;

#[derive(Default)]
pub struct Section {
    pub page: Vec<Element>,
    /// For the terminal: its few lines, and the tables that `--full` adds.
    pub lead: Vec<Element>,
    pub tables: Vec<Element>,
    /// Commands that would settle what it leaves open, the most useful first.
    pub next: Vec<String>,
}

/// In the order of the report: the first screen, the paper's experiment, what decides SGD, and the checks.
const ALL: [fn(&Summary, &Advisor) -> Section; 18] = [
    stages::problems,
    scoreboard::answer,
    direct::answers,
    reference::line,
    twins::answer,
    direct::picture,
    scoreboard::section,
    distance::section,
    free_energy::section,
    paper::section,
    twins::section,
    diffusion::section,
    direct::section,
    predictive::section,
    stages::checks,
    reference::section,
    audit::section,
    stages::reproduction,
];

pub fn all(summary: &Summary, advisor: &Advisor) -> impl Iterator<Item = Section> {
    ALL.into_iter().map(move |section| section(summary, advisor))
}

pub fn page(summary: &Summary, advisor: &Advisor, in_sweep: bool) -> Page {
    let back =
        in_sweep.then(|| Element::Link("← All the cells of this sweep".to_owned(), "../../report.html".to_owned()));
    let elements = back.into_iter().chain(all(summary, &advisor.inside()).flat_map(|section| section.page)).collect();
    Page::new("Does SGD sample a tempered Bayesian posterior?", elements)
}
