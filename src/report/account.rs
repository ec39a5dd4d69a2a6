//! All that can be said of a run, as summary.json, as its report and for the terminal.

use std::path::Path;

use serde_json::{Value, json};

use super::advice::Place;
use super::sections::{self, Section};
use super::{Block, Page, doubts};
use crate::doubt::Doubt;
use crate::model::data::Data;
use crate::questions::overview::Overview;
use crate::questions::{Evidence, Findings};

const QUESTION: &str = "Does SGD sample a tempered Bayesian posterior?";

pub struct Account {
    pub place: Place,
    /// What the data is, in words.
    pub data: String,
    pub classes: usize,
    pub overview: Overview,
    /// Absent until there is a comparison that is up to date.
    pub findings: Option<Findings>,
    pub doubts: Vec<Doubt>,
}

impl Account {
    /// `engine` is that of the solutions, if there are any.
    pub fn new(evidence: &Evidence, engine: Option<String>, findings: Option<Findings>, mut place: Place) -> Self {
        place.solutions = evidence.solutions.len();
        let overview = Overview::of(evidence, engine);
        let mut doubts = overview.doubts(evidence);
        doubts.extend(findings.iter().flat_map(|findings| findings.doubts(evidence)));
        Self { place, data: describe(evidence.data), classes: evidence.data.classes.len(), overview, findings, doubts }
    }

    /// How many seeds did not diverge.
    pub fn solutions(&self) -> usize {
        self.place.solutions
    }

    /// The reason for the second answer.
    pub fn reason(&self) -> String {
        let direct = self.findings.as_ref().and_then(|findings| findings.survey.direct.as_ref());
        direct.map(|direct| sections::direct::tempered(direct, self.solutions())).unwrap_or_default()
    }

    fn sections(&self, place: &Place) -> impl Iterator<Item = Section> {
        sections::ALL.into_iter().map(move |section| section(self, place))
    }

    /// summary.json.
    pub fn json(&self) -> Value {
        let mut all = json!(self.overview);
        all["warnings"] = json!(doubts::warnings(&self.doubts, Some(&self.place)));
        for (key, value) in self.sections(&self.place).flat_map(|section| section.keys) {
            all[key] = value;
        }
        all
    }

    pub fn page(&self) -> Page {
        Page::new(QUESTION, self.sections(&self.place).flat_map(|section| section.page).collect())
    }

    /// After one stage: a line for each that has run. `folder` is the run's, as it was typed.
    pub fn of_stages(&self, folder: &Path) -> Vec<Block> {
        let warnings = doubts::warnings(&self.doubts, Some(&self.place.at(folder)));
        vec![Block::Warnings(warnings), Block::List(sections::stages::lines(&self.overview))]
    }

    /// After a comparison. It ends with the answers, since a terminal shows the end.
    pub fn brief(&self, folder: &Path) -> Vec<Block> {
        let (tables, leads): (Vec<_>, Vec<_>) =
            self.sections(&self.place.at(folder)).map(|section| (section.tables, section.lead)).unzip();
        self.of_stages(folder).into_iter().chain(tables.into_iter().chain(leads).flatten()).collect()
    }
}

/// What a user should be told of how the data was read.
pub fn describe(data: &Data) -> String {
    let (train, mut names) = (&data.train, data.train.names.clone());
    if names.len() > 12 {
        names.splice(10..names.len() - 1, ["…".to_owned()]);
    }
    format!(
        "{} rows, {} features ({}); class 1 is `{}` ({} rows)",
        train.len(),
        train.names.len(),
        names.join(", "),
        data.classes[1],
        train.labels.iter().filter(|&&label| label).count()
    )
}
