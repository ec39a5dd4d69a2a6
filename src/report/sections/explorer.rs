//! What the report's slider shows at each position, ready to display.

use serde_json::{Value, json};

use crate::questions::paper::Paper;
use crate::report::Block;
use crate::report::figures::Source;
use crate::tempering::Candidate;
use crate::text::number;

pub fn block(paper: &Paper) -> Block {
    let explorer = &paper.explorer;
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
        "clusters": paper.clusters.iter().map(|cluster| cluster.name.as_str()).collect::<Value>(),
        "xi": explorer.xi.iter().map(|&xi| number(xi)).collect::<Value>(),
        "used": explorer.used,
        "rule": explorer.candidates.iter().position(|(candidate, _)| *candidate == Candidate::from(paper.audit.verdict.rule)),
        "posteriors": posteriors.collect::<Value>(),
        "rules": rules.collect::<Value>(),
    });
    Block::Explorer(values.to_string())
}
