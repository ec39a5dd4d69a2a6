//! A section for each question: its keys in summary.json, its part of the report, and its lines in the terminal.

mod audit;
mod diffusion;
pub mod direct;
mod explorer;
mod paper;
mod predictive;
pub mod stages;
mod tables;
mod twins;

use serde_json::Value;

use super::advice::Advisor;
use super::{Account, Element};

#[derive(Default)]
pub struct Section {
    pub keys: Vec<(String, Value)>,
    pub page: Vec<Element>,
    /// For the terminal: its few lines, and the tables that `--full` adds.
    pub lead: Vec<Element>,
    pub tables: Vec<Element>,
    /// Commands that would settle what it leaves open, the most useful first.
    pub next: Vec<String>,
}

/// In the order of the report: the first screen, the paper's experiment, what decides SGD, and the checks.
pub const ALL: [fn(&Account, &Advisor) -> Section; 12] = [
    stages::problems,
    direct::answers,
    twins::answer,
    direct::picture,
    paper::section,
    twins::section,
    diffusion::section,
    direct::section,
    predictive::section,
    stages::checks,
    audit::section,
    stages::reproduction,
];

/// The entries of a JSON object.
fn keys(object: Value) -> Vec<(String, Value)> {
    if let Value::Object(entries) = object { entries.into_iter().collect() } else { Vec::new() }
}
