//! What the report's slider shows at each position, ready to display.

use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::tempering::Candidate;
use serde_json::{Value, json};

use crate::report::Element;
use crate::report::figures::Source;
use crate::report::table::Cell::{Number, Text};
use crate::report::table::{Table, field};
use crate::text::{name_of, number, without_rounding_noise};

pub fn element(mass_comparison: &MassComparison) -> Element {
    let bars = |masses: &[f64]| {
        masses
            .iter()
            .map(|&mass| json!([(mass * 1e4).round() / 1e4, number(without_rounding_noise(mass))]))
            .collect::<Value>()
    };
    let named = |source: Source| json!({ "label": source.label(), "colour": source.css_colour() });
    let posteriors = mass_comparison.explorer.iter().map(|against| {
        let rule = |by_xi: &Vec<(Vec<f64>, f64)>| {
            by_xi.iter().map(|(masses, kl)| json!({ "bars": bars(masses), "kl": number(*kl) })).collect::<Value>()
        };
        let mut values = named(Source::Posterior(against.posterior));
        values["bars"] = bars(&against.masses);
        values["used"] = against.used.into();
        values["xi"] = against.xi.iter().map(|&xi| number(xi)).collect();
        values["rules"] = against.candidates.iter().map(rule).collect();
        values
    });
    let values = json!({
        "clusters": mass_comparison.clusters.iter().map(|cluster| cluster.name.as_str()).collect::<Value>(),
        "rule": Candidate::ALL.iter().position(|&candidate| candidate == mass_comparison.audit.verdict.rule.into()),
        "rules": Candidate::ALL.map(Source::Sgd).map(named),
        "posteriors": posteriors.collect::<Value>(),
    });
    // It goes between single quotes in the page, and has none of a user's text.
    Element::Explorer(values.to_string().replace('\'', "&#39;"), csv_table(mass_comparison))
}

/// Every number that the slider can show.
fn csv_table(mass_comparison: &MassComparison) -> Table {
    let mut rows = Vec::new();
    for against in &mass_comparison.explorer {
        for (candidate, by_xi) in Candidate::ALL.into_iter().zip(&against.candidates) {
            rows.extend(against.xi.iter().zip(by_xi).map(|(&xi, (masses, kl))| {
                let names = [("posterior", name_of(against.posterior)), ("candidate", name_of(candidate))]
                    .map(|(key, name)| field(key, "", Text(name)));
                let masses = mass_comparison.clusters.iter().zip(masses).map(|(cluster, &mass)| {
                    field(format!("mass_{}", cluster.name), "", Number(without_rounding_noise(mass)))
                });
                names
                    .into_iter()
                    .chain([field("xi", "", Number(xi)), field("kl", "", Number(*kl))])
                    .chain(masses)
                    .collect()
            }));
        }
    }
    Table::new("", rows).saved_as("slider")
}
