//! All that can be said of a run, as summary.json, as its report and for the terminal.

use std::path::Path;

use serde_json::{Value, json};

use super::advice::Place;
use super::sections::{self, Section};
use super::{Block, Page, doubts};
use crate::doubt::Doubt;
use crate::error::{Error, input};
use crate::model::data::Data;
use crate::questions::overview::Overview;
use crate::questions::{Evidence, Findings};
use crate::store::derived::REPORT;
use crate::text::{name_of, number, percent};

/// The terminal gives no more warnings, and no more commands, than this.
const MOST_ADVICE: usize = 3;
const QUESTION: &str = "Does SGD sample a tempered Bayesian posterior?";

pub struct Account {
    pub place: Place,
    /// What the data is, in words.
    pub data: String,
    pub classes: usize,
    pub overview: Overview,
    /// Absent until there is a comparison that is up to date.
    pub findings: Option<Findings>,
    /// Those of the stages first, and then those of the comparison.
    pub doubts: Vec<Doubt>,
    /// Whether the run is a cell of a sweep.
    pub in_sweep: bool,
}

impl Account {
    /// `engine` is that of the solutions, if there are any.
    pub fn new(evidence: &Evidence, engine: Option<String>, findings: Option<Findings>, mut place: Place) -> Self {
        place.solutions = evidence.solutions.len();
        let overview = Overview::of(evidence, engine);
        let mut doubts = overview.doubts(evidence);
        doubts.extend(findings.iter().flat_map(|findings| findings.doubts(evidence)));
        Self {
            place,
            data: describe(evidence.data),
            classes: evidence.data.classes.len(),
            overview,
            findings,
            doubts,
            in_sweep: false,
        }
    }

    /// How many seeds did not diverge.
    pub fn solutions(&self) -> usize {
        self.place.solutions
    }

    /// An error if there are no clusters because the networks have died.
    pub fn death(&self, folder: &Path) -> Option<Error> {
        let dead = |doubt: &&Doubt| matches!(doubt, Doubt::SeedsAtChance { count, of } if 2 * count > *of);
        let (dead, _) = (self.doubts.iter().find(dead)?, self.findings.as_ref()?.survey.clusters.as_ref().err()?);
        // A feature's scale is the likelier cause, and then its advice is the one to follow.
        let cause = self.doubts.iter().find(|doubt| matches!(doubt, Doubt::FeatureScale { .. })).unwrap_or(dead);
        let advice = doubts::of_doubt(cause).advice(doubts::remedy(cause, &self.place.at(folder)));
        Some(input!("the networks are dead, so they have no clusters. {} {advice}", doubts::of_doubt(dead).finding))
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
        let shown: Vec<Doubt> =
            self.doubts.iter().filter(|doubt| self.findings.is_none() || doubts::weight(doubt) > 0).cloned().collect();
        vec![
            Block::Warnings(doubts::warnings(&shown, Some(&self.place.at(folder)))),
            Block::List(sections::stages::lines(&self.overview)),
        ]
    }

    /// After a comparison: the answers, the few doubts that bear on them, and what to do next.
    pub fn brief(&self, folder: &Path) -> Vec<Block> {
        let place = self.place.at(folder);
        let mut shown: Vec<Doubt> = self.doubts.iter().filter(|doubt| doubts::weight(doubt) > 1).cloned().collect();
        shown.sort_by_key(|doubt| std::cmp::Reverse(doubts::weight(doubt)));
        shown.dedup_by_key(|doubt| doubts::of_doubt(doubt).code);
        shown.truncate(if self.solutions() == 0 { 1 } else { MOST_ADVICE });
        let (leads, next): (Vec<_>, Vec<_>) = self.sections(&place).map(|section| (section.lead, section.next)).unzip();
        let mut commands: Vec<String> = shown.iter().filter_map(|doubt| doubts::remedy(doubt, &place)).collect();
        let mut blocks = vec![Block::Warnings(doubts::warnings(&shown, Some(&place)))];
        blocks.extend(leads.into_iter().flatten());
        for command in next.into_iter().flatten().filter(|_| self.solutions() > 0) {
            if commands.len() < MOST_ADVICE && !commands.contains(&command) {
                blocks.push(Block::Code(format!("To settle more: {command}")));
                commands.push(command);
            }
        }
        let others = match self.doubts.len() - shown.len() {
            0 => String::new(),
            count => format!(", with {count} more warnings"),
        };
        blocks.push(Block::Code(format!(
            "The report{others}: {} (--full prints every table)",
            folder.join(REPORT).display()
        )));
        blocks
    }

    /// With every table and warning. It ends with the answers, since a terminal shows the end.
    pub fn full(&self, folder: &Path) -> Vec<Block> {
        let place = self.place.at(folder);
        let (tables, leads): (Vec<_>, Vec<_>) =
            self.sections(&place).map(|section| (section.tables, section.lead)).unzip();
        let start = [
            Block::Warnings(doubts::warnings(&self.doubts, Some(&place))),
            Block::List(sections::stages::lines(&self.overview)),
        ];
        let answers = leads.into_iter().flatten().filter(|block| matches!(block, Block::Answer(..)));
        start.into_iter().chain(tables.into_iter().flatten()).chain(answers).collect()
    }
}

/// What became of an import. A wrong activation shows as a poor fit.
pub fn imported(account: &Account, count: usize) -> String {
    let (network, fit) = (&account.place.settings.network, account.overview.sgd.as_ref());
    format!(
        "Imported {count} new networks with hidden layers {:?}. A state dict does not record its activation: with `{}` (network.activation) \
         their mean loss is {} and their accuracy {}. They have no diffusion exponent α, so only ξ = 1 applies.",
        network.hidden,
        name_of(network.activation),
        number(fit.map_or(f64::NAN, |fit| fit.loss)),
        percent(fit.map_or(f64::NAN, |fit| fit.accuracy))
    )
}

/// What a user should be told of how the data was read.
pub fn describe(data: &Data) -> String {
    let (train, reading) = (&data.train, &data.reading);
    let list = |mut items: Vec<String>| {
        if items.len() > 12 {
            items.splice(10..items.len() - 1, ["…".to_owned()]);
        }
        items.join(", ")
    };
    let classes = data.classes.iter().zip(train.sizes()).map(|(class, size)| format!("`{class}` ({size})"));
    let parts = [
        Some(format!("{} rows, {} features ({})", train.len(), train.names.len(), list(train.names.clone()))),
        reading.label.as_ref().map(|label| format!("the label is column `{label}`")),
        Some(format!("classes from 0: {}", classes.collect::<Vec<_>>().join(", "))),
        data.test.as_ref().map(|test| format!("{} test rows", test.len())),
        (!reading.left_out.is_empty()).then(|| format!("columns left out: {}", list(reading.left_out.clone()))),
        reading.header.map(|line| format!("the header is line {line}")),
        (!reading.passed_over.is_empty())
            .then(|| format!("lines passed over: {}", list(reading.passed_over.iter().map(u64::to_string).collect()))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
