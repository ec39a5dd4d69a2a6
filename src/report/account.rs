//! All that can be said of a run, as summary.json, as its report and for the terminal.

use std::path::Path;

use serde_json::{Value, json};

use super::advice::Advisor;
use super::sections::{self, Section};
use super::{Element, Page, doubts};
use crate::doubt::Doubt;
use crate::error::{Error, input};
use crate::model::data::Data;
use crate::questions::overview::Overview;
use crate::questions::{Experiment, Findings};
use crate::store::derived::REPORT;
use crate::text::{name_of, number, percent};

/// The terminal gives no more warnings, and no more commands, than this.
const MOST_ADVICE: usize = 3;
const QUESTION: &str = "Does SGD sample a tempered Bayesian posterior?";

pub struct Account {
    pub advisor: Advisor,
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
    pub fn new(
        experiment: &Experiment,
        engine: Option<String>,
        findings: Option<Findings>,
        mut advisor: Advisor,
    ) -> Self {
        advisor.solutions = experiment.solutions.len();
        let overview = Overview::of(experiment, engine);
        let mut doubts = overview.doubts(experiment);
        doubts.extend(findings.iter().flat_map(|findings| findings.doubts(experiment)));
        Self {
            advisor,
            data: describe(experiment.data),
            classes: experiment.data.classes.len(),
            overview,
            findings,
            doubts,
            in_sweep: false,
        }
    }

    /// How many seeds did not diverge.
    pub fn solutions(&self) -> usize {
        self.advisor.solutions
    }

    /// An error if there are no clusters because the networks have died.
    pub fn death(&self, folder: &Path) -> Option<Error> {
        let dead = |doubt: &&Doubt| matches!(doubt, Doubt::SeedsAtChance { count, of } if 2 * count > *of);
        let (dead, _) = (self.doubts.iter().find(dead)?, self.findings.as_ref()?.analysis.clusters.as_ref().err()?);
        // A feature's scale is the likelier cause, and then its advice is the one to follow.
        let cause = self.doubts.iter().find(|doubt| matches!(doubt, Doubt::FeatureScale { .. })).unwrap_or(dead);
        let advice = doubts::of_doubt(cause).advice(doubts::remedy(cause, &self.advisor.at(folder)));
        Some(input!("the networks are dead, so they have no clusters. {} {advice}", doubts::of_doubt(dead).finding))
    }

    /// The reason for the second answer.
    pub fn reason(&self) -> String {
        let direct = self.findings.as_ref().and_then(|findings| findings.analysis.direct.as_ref());
        direct.map(|direct| sections::direct::tempered(direct, self.solutions())).unwrap_or_default()
    }

    fn sections(&self, advisor: &Advisor) -> impl Iterator<Item = Section> {
        sections::ALL.into_iter().map(move |section| section(self, advisor))
    }

    /// summary.json.
    pub fn json(&self) -> Value {
        let mut all = json!(self.overview);
        all["warnings"] = json!(doubts::warnings(&self.doubts, Some(&self.advisor)));
        for (key, value) in self.sections(&self.advisor).flat_map(|section| section.keys) {
            all[key] = value;
        }
        all
    }

    pub fn page(&self) -> Page {
        Page::new(QUESTION, self.sections(&self.advisor).flat_map(|section| section.page).collect())
    }

    /// After one stage: a line for each that has run. `folder` is the run's, as it was typed.
    pub fn of_stages(&self, folder: &Path) -> Vec<Element> {
        let shown: Vec<Doubt> =
            self.doubts.iter().filter(|doubt| self.findings.is_none() || doubts::weight(doubt) > 0).cloned().collect();
        vec![
            Element::Warnings(doubts::warnings(&shown, Some(&self.advisor.at(folder)))),
            Element::List(sections::stages::lines(&self.overview)),
        ]
    }

    /// After a comparison: the answers, the few doubts that bear on them, and what to do next.
    pub fn brief(&self, folder: &Path) -> Vec<Element> {
        let advisor = self.advisor.at(folder);
        let mut shown: Vec<Doubt> = self.doubts.iter().filter(|doubt| doubts::weight(doubt) > 1).cloned().collect();
        shown.sort_by_key(|doubt| std::cmp::Reverse(doubts::weight(doubt)));
        shown.dedup_by_key(|doubt| doubts::of_doubt(doubt).code);
        shown.truncate(if self.solutions() == 0 { 1 } else { MOST_ADVICE });
        let (leads, next): (Vec<_>, Vec<_>) =
            self.sections(&advisor).map(|section| (section.lead, section.next)).unzip();
        let mut commands: Vec<String> = shown.iter().filter_map(|doubt| doubts::remedy(doubt, &advisor)).collect();
        let mut elements = vec![Element::Warnings(doubts::warnings(&shown, Some(&advisor)))];
        elements.extend(leads.into_iter().flatten());
        for command in next.into_iter().flatten().filter(|_| self.solutions() > 0) {
            if commands.len() < MOST_ADVICE && !commands.contains(&command) {
                elements.push(Element::Code(format!("To settle more: {command}")));
                commands.push(command);
            }
        }
        let others = match self.doubts.len() - shown.len() {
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
    pub fn full(&self, folder: &Path) -> Vec<Element> {
        let advisor = self.advisor.at(folder);
        let (tables, leads): (Vec<_>, Vec<_>) =
            self.sections(&advisor).map(|section| (section.tables, section.lead)).unzip();
        let start = [
            Element::Warnings(doubts::warnings(&self.doubts, Some(&advisor))),
            Element::List(sections::stages::lines(&self.overview)),
        ];
        let answers = leads.into_iter().flatten().filter(|element| matches!(element, Element::Answer(..)));
        start.into_iter().chain(tables.into_iter().flatten()).chain(answers).collect()
    }
}

/// What became of an import. A wrong activation shows as a poor fit.
pub fn imported(account: &Account, count: usize) -> String {
    let (network, fit) = (&account.advisor.settings.network, account.overview.sgd.as_ref());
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
    let (train, notes) = (&data.train, &data.notes);
    let list = |mut items: Vec<String>| {
        if items.len() > 12 {
            items.splice(10..items.len() - 1, ["…".to_owned()]);
        }
        items.join(", ")
    };
    let classes = data.classes.iter().zip(train.sizes()).map(|(class, size)| format!("`{class}` ({size})"));
    let parts = [
        Some(format!("{} rows, {} features ({})", train.len(), train.names.len(), list(train.names.clone()))),
        notes.label.as_ref().map(|label| format!("the label is column `{label}`")),
        Some(format!("classes from 0: {}", classes.collect::<Vec<_>>().join(", "))),
        data.test.as_ref().map(|test| format!("{} test rows", test.len())),
        (!notes.left_out.is_empty()).then(|| format!("columns left out: {}", list(notes.left_out.clone()))),
        notes.header.map(|line| format!("the header is line {line}")),
        (!notes.passed_over.is_empty())
            .then(|| format!("lines passed over: {}", list(notes.passed_over.iter().map(u64::to_string).collect()))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
