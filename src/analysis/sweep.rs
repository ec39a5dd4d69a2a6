//! What a sweep keeps of each cell's findings.

use serde::Serialize;

use super::Findings;
use crate::audit::verdict::Outcome;
use crate::stats::Interval;
use crate::tempering::Candidate;

#[derive(Debug, Serialize)]
pub struct Sweep {
    /// The swept settings.
    pub keys: Vec<String>,
    pub cells: Vec<Cell>,
}

#[derive(Debug, Serialize)]
pub struct Cell {
    pub index: usize,
    /// The cell's folder, under `cells/`.
    pub name: String,
    pub values: Vec<String>,
    pub result: Option<CellResult>,
    pub error: Option<String>,
}

/// α, the LLC and D are means over the seeds; each KL is from `smc`.
#[derive(Debug, Serialize)]
pub struct CellResult {
    pub xi: (f64, Interval),
    pub alpha: f64,
    pub llc: f64,
    pub inverse_d: f64,
    pub nbeta: (f64, Interval),
    pub kl_untempered: (f64, Interval),
    pub kl_tempered: (f64, Interval),
    pub kl_control: (f64, Interval),
    pub coverage: f64,
    pub split_half_ari: f64,
    pub beats_control: Option<bool>,
    pub verdict: Outcome,
    /// The codes of the verdict's reasons.
    pub reasons: Vec<String>,
}

impl Cell {
    pub fn new(index: usize, name: String, values: Vec<String>, outcome: Result<Findings, String>) -> Self {
        Self { index, name, values, result: outcome.as_ref().ok().map(CellResult::of), error: outcome.err() }
    }
}

impl CellResult {
    fn of(findings: &Findings) -> Self {
        let (audit, unknown) = (&findings.audit, (f64::NAN, Interval::UNDEFINED));
        let kl = |candidate| findings.headline(candidate).map_or(unknown, |row| (row.kl, row.kl_interval));
        let own = audit.clusters.numbers.iter().flatten().find(|row| row.k == findings.clusters.len());
        Self {
            xi: if findings.xi.used == findings.xi.best {
                (findings.xi.best, findings.xi.interval)
            } else {
                (findings.xi.used, Interval::UNDEFINED)
            },
            alpha: findings.pooled(|cluster| findings.clusters[cluster].alpha),
            llc: findings.pooled(|cluster| findings.clusters[cluster].llc),
            inverse_d: findings.inverse_d(),
            nbeta: findings.tempered_posterior.as_ref().map_or(unknown, |ladder| (ladder.nbeta, ladder.nbeta_interval)),
            kl_untempered: kl(Candidate::Sgd),
            kl_tempered: kl(audit.verdict.rule.into()),
            kl_control: kl(Candidate::Reweighted),
            coverage: audit.coverage.numbers.as_ref().map_or(f64::NAN, |overlap| overlap.coverage),
            split_half_ari: own.map_or(f64::NAN, |row| row.split_half_ari),
            beats_control: audit.holdout.numbers.as_ref().map(|holdout| holdout.beats_control),
            verdict: audit.verdict.outcome,
            reasons: audit.verdict.reasons.iter().map(|reason| reason.code.clone()).collect(),
        }
    }
}
