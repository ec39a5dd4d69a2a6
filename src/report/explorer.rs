//! What the report's slider shows at each position, ready to display.

use serde_json::{Value, json};

use super::Block;
use crate::analysis::{Explorer, Findings};
use crate::figures::Source;
use crate::tempering::Candidate;
use crate::text::number;

pub fn block(explorer: &Explorer, findings: &Findings) -> Block {
    let bars = |masses: &[f64]| masses.iter().map(|&mass| json!([mass, number(mass)])).collect::<Value>();
    let posteriors = explorer.posteriors.iter().map(|(kind, masses)| {
        let source = Source::Posterior(*kind);
        json!({ "label": source.label(), "colour": source.css_colour(), "bars": bars(masses) })
    });
    let rules = explorer.candidates.iter().map(|(candidate, settings)| {
        let source = Source::Seeds(*candidate);
        let at = settings
            .iter()
            .map(|at| json!({ "bars": bars(&at.masses), "kl": at.kl.iter().map(|&kl| number(kl)).collect::<Value>() }));
        json!({ "label": source.label(), "colour": source.css_colour(), "at": at.collect::<Value>() })
    });
    let values = json!({
        "clusters": findings.clusters.iter().map(|cluster| cluster.name.as_str()).collect::<Value>(),
        "xi": explorer.xi.iter().map(|&xi| number(xi)).collect::<Value>(),
        "used": explorer.used,
        "rule": Candidate::from(findings.audit.verdict.rule) as usize,
        "posteriors": posteriors.collect::<Value>(),
        "rules": rules.collect::<Value>(),
    });
    Block::Explorer(values.to_string())
}
