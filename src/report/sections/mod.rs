//! A section for each question: its part of the report, and its lines in the terminal.

pub mod audit;
pub mod classifier_test;
pub mod contrast;
mod diffusion;
pub mod distance;
mod explorer;
mod free_energy;
pub mod gain;
pub mod llc_and_mass;
mod mass_comparison;
mod masses;
pub mod opening;
mod predictive;
mod readings;
pub mod reference;
pub mod scoreboard;
pub mod stages;
mod tables;
pub mod twins;

use moonbayes_core::advice::Advice;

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
    pub next: Vec<Advice>,
}

type SectionBuilder = fn(&Summary, &Advisor) -> Section;

/// In the order of the report: the first screen, and then each result with its detail folded away under it.
const RESULTS: [SectionBuilder; 17] = [
    opening::subject,
    opening::problems,
    scoreboard::answer,
    classifier_test::answers,
    free_energy::answer,
    masses::headline,
    reference::line,
    scoreboard::section,
    mass_comparison::section,
    llc_and_mass::section,
    audit::section,
    distance::section,
    contrast::section,
    predictive::section,
    twins::section,
    diffusion::section,
    free_energy::section,
];
/// The sections that remain where the networks have learned nothing.
const IF_NOTHING_IS_LEARNED: [SectionBuilder; 5] =
    [opening::subject, opening::problems, opening::nothing_learned, scoreboard::answer, scoreboard::section];
/// These come after any checks that were made on request.
const RECORD: [SectionBuilder; 3] = [stages::checks, reference::section, stages::reproduction];

fn section_builders(summary: &Summary) -> [&'static [SectionBuilder]; 2] {
    if summary.overview.has_learned_nothing() {
        [&IF_NOTHING_IS_LEARNED, &[stages::reproduction]]
    } else {
        [&RESULTS, &RECORD]
    }
}

pub fn all(summary: &Summary, advisor: &Advisor) -> impl Iterator<Item = Section> {
    section_builders(summary).into_iter().flatten().map(move |section| section(summary, advisor))
}

/// `supplements` are the checks that were made on request, each with its name.
pub fn page(summary: &Summary, advisor: &Advisor, in_sweep: bool, supplements: Vec<(&str, String)>) -> Page {
    let back =
        in_sweep.then(|| Element::Link("← All the runs of this sweep".to_owned(), "../../report.html".to_owned()));
    let advisor = advisor.inside();
    let mut elements = Vec::from_iter(back);
    let made = |section_builders: &[SectionBuilder]| {
        section_builders.iter().flat_map(|section| section(summary, &advisor).page).collect::<Vec<_>>()
    };
    elements.extend(made(section_builders(summary)[0]));
    if !supplements.is_empty() {
        elements.push(heading("Checks made on request"));
    }
    for (name, html) in supplements {
        let title = match name {
            "history" => "The LLC over training",
            "lemma" => "Lemma 3.3 inside a cluster",
            "paths" => super::paths::TITLE,
            _ => "Calibration of the LLC",
        };
        elements.extend([fold(title), Element::Part(html)]);
    }
    elements.extend(made(section_builders(summary)[1]));
    Page::new(opening::title(summary), elements)
}
