//! A section for each question: its part of the report, and its lines in the terminal.

pub mod audit;
pub mod contrast;
mod diffusion;
pub mod direct;
pub mod distance;
mod explorer;
mod free_energy;
mod opening;
mod paper;
mod predictive;
pub mod reference;
pub mod scoreboard;
pub mod stages;
mod tables;
pub mod twins;

use super::advice::Advisor;
use super::page::{Element, Page};
use super::{fold, heading};
use crate::summary::Summary;

#[derive(Default)]
pub struct Section {
    pub page: Vec<Element>,
    /// For the terminal: its few lines, and the tables that `--full` adds.
    pub lead: Vec<Element>,
    pub tables: Vec<Element>,
    /// Commands that would settle what it leaves open, the most useful first.
    pub next: Vec<String>,
}

type Maker = fn(&Summary, &Advisor) -> Section;

/// In the order of the report: the first screen, and then each result with its detail folded away under it.
const RESULTS: [Maker; 17] = [
    opening::subject,
    opening::problems,
    scoreboard::answer,
    direct::answers,
    free_energy::answer,
    reference::line,
    twins::answer,
    direct::picture,
    scoreboard::section,
    paper::section,
    audit::section,
    distance::section,
    contrast::section,
    predictive::section,
    twins::section,
    diffusion::section,
    free_energy::section,
];
/// These come after any checks that were made on request.
const RECORD: [Maker; 3] = [stages::checks, reference::section, stages::reproduction];

pub fn all(summary: &Summary, advisor: &Advisor) -> impl Iterator<Item = Section> {
    RESULTS.into_iter().chain(RECORD).map(move |section| section(summary, advisor))
}

/// `probes` are the checks that were made on request, each with its name.
pub fn page(summary: &Summary, advisor: &Advisor, in_sweep: bool, probes: Vec<(&str, String)>) -> Page {
    let back =
        in_sweep.then(|| Element::Link("← All the cells of this sweep".to_owned(), "../../report.html".to_owned()));
    let (advisor, mut elements) = (advisor.inside(), Vec::from_iter(back));
    let made = |makers: &[Maker]| makers.iter().flat_map(|section| section(summary, &advisor).page).collect::<Vec<_>>();
    elements.extend(made(&RESULTS));
    elements.extend((!probes.is_empty()).then(|| heading("Checks made on request")));
    for (name, html) in probes {
        let title = match name {
            "history" => "The LLC over training",
            "lemma" => "Lemma 3.3 inside a cluster",
            _ => "Calibration of the LLC",
        };
        elements.extend([fold(title), Element::Part(html)]);
    }
    elements.extend(made(&RECORD));
    Page::new(opening::title(summary), elements)
}
