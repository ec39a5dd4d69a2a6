//! What the report's slider shows at each position, ready to display.

use serde_json::{Value, json};

use crate::questions::paper::Paper;
use crate::report::Element;
use crate::report::figures::Source;
use crate::tempering::Candidate;
use crate::text::number;

pub fn element(paper: &Paper) -> Element {
    let bars = |masses: &[f64]| {
        masses.iter().map(|&mass| json!([(mass * 1e4).round() / 1e4, number(mass)])).collect::<Value>()
    };
    let named = |source: Source| json!({ "label": source.label(), "colour": source.css_colour() });
    let posteriors = paper.explorer.iter().map(|against| {
        let rule = |by_xi: &Vec<(Vec<f64>, f64)>| {
            by_xi.iter().map(|(masses, kl)| json!({ "bars": bars(masses), "kl": number(*kl) })).collect::<Value>()
        };
        let mut values = named(Source::Posterior(against.posterior));
        (values["bars"], values["used"]) = (bars(&against.masses), against.used.into());
        (values["xi"], values["rules"]) =
            (against.xi.iter().map(|&xi| number(xi)).collect(), against.candidates.iter().map(rule).collect());
        values
    });
    let values = json!({
        "clusters": paper.clusters.iter().map(|cluster| cluster.name.as_str()).collect::<Value>(),
        "rule": Candidate::ALL.iter().position(|&candidate| candidate == paper.audit.verdict.rule.into()),
        "rules": Candidate::ALL.map(Source::Sgd).map(named),
        "posteriors": posteriors.collect::<Value>(),
    });
    // It goes between single quotes in the page, and has none of a user's text.
    Element::Explorer(values.to_string().replace('\'', "&#39;"))
}
