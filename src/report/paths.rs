//! The theory's odds between clusters, region by region and along paths.

use moonbayes_paper::analysis::paths::{Between, ByLlc, Pair, Paths, Preference, ZeroFlux};

use super::advice::{Advisor, MORE};
use super::figures::wells as figures;
use super::notes::rate_of_measured_d;
use super::table::Cell::{Count, Estimated, Number, Text};
use super::table::{Field, Table, field};
use super::{Element, Page};
use crate::text::{listed, number, percent};

pub const TITLE: &str = "The weights between regions";

/// For `count` pairs from each two clusters.
pub fn page(paths: &Paths, advisor: &Advisor, count: usize) -> Page {
    let row = |between: &Between| {
        vec![
            field("from", "from", Text(between.from.clone())),
            field("to", "to", Text(between.to.clone())),
            field("pairs", "pairs", Count(between.pairs)),
            field("local", "region by region", Estimated(between.odds.local)),
            field("integral", "along the line", Estimated(between.odds.integral)),
            field("detour", "by a detour", Estimated(between.odds.detour)),
            field("opposite", "opposite signs", Count(between.opposite)),
        ]
    };
    let caption = "The theory's log odds, in nats, of a solution in the first cluster against one in the second, with the measured D. \
                   Each is a median over the pairs, with its 95% interval.";
    let mut elements = vec![
        Element::Verdict(format!("{} {}", preference(paths), zero_flux(paths))),
        Element::Text(
            "This evaluates the theory between trained networks. It does not observe SGD crossing between them."
                .to_owned(),
        ),
        Element::Table(Table::new(caption, paths.clusters.iter().map(row)).saved_as("paths")),
    ];
    elements.extend(rate_of_measured_d(&advisor.settings.sgd).map(Element::Text));
    if paths.preference == Preference::Undecided && paths.clusters.iter().all(|between| between.pairs == count) {
        let more = advisor.command("paths").with_option("pairs", &(MORE * count).to_string());
        elements.push(Element::Text(format!("More pairs may settle the preference: `{more}`.")));
    }
    elements.push(Element::Figure(figures::path(paths.typical())));
    match &paths.d_xi {
        Some(by_llc) => elements.extend(with_d_xi(by_llc)),
        None => elements
            .push(Element::Text(format!("The paper's D_ξ needs the solutions' LLCs: `{}`.", advisor.command("llc")))),
    }
    Page::new(TITLE, elements)
}

fn preference(paths: &Paths) -> String {
    let gap = format!("a median of {} nats", paths.local_gap);
    let opposite: usize = paths.clusters.iter().map(|between| between.opposite).sum();
    let details = format!("they differ by {gap}, and have opposite signs in {opposite} of {} pairs", paths.pairs.len());
    let comparisons = |agrees: Option<bool>| {
        let found = paths.clusters.iter().filter(|between| between.agrees() == agrees);
        listed(&Vec::from_iter(found.map(|between| format!("{} against {}", between.from, between.to))))
    };
    match paths.preference {
        Preference::Equal => {
            format!("The odds region by region and along a path agree, to {gap}, and so prefer the same cluster.")
        }
        Preference::Same => {
            format!("The odds region by region and along a path prefer the same cluster, though {details}.")
        }
        Preference::Different => format!(
            "The odds region by region and along a path prefer different clusters for {}: {details}.",
            comparisons(Some(false))
        ),
        Preference::Undecided if paths.clusters.iter().any(|between| between.agrees() == Some(true)) => format!(
            "The odds region by region and along a path prefer the same cluster for {}, and that is undecided for {}: {details}.",
            comparisons(Some(true)),
            comparisons(None)
        ),
        Preference::Undecided => {
            format!(
                "Whether the odds region by region and along a path prefer the same cluster is undecided: {details}."
            )
        }
    }
}

fn zero_flux(paths: &Paths) -> String {
    let detour = format!("a detour changes the integral by a median of {} nats", paths.detour_gap);
    let error = number(paths.grid_error);
    match paths.zero_flux {
        ZeroFlux::Possible => format!("A steady state of zero flux can exist, as far as these paths show: {detour}."),
        ZeroFlux::Impossible => {
            format!("No steady state of zero flux can exist: {detour}, where the integrals' own error is {error}.")
        }
        ZeroFlux::Undecided => format!(
            "Whether a steady state of zero flux can exist is undecided: {detour}, and the integrals' own error is {error}."
        ),
    }
}

fn with_d_xi(ByLlc { xi, d_s, pairs }: &ByLlc) -> Vec<Element> {
    let row = |pair: &Pair| -> Vec<Field> {
        vec![
            field("from", "from", Text(pair.from.clone())),
            field("to", "to", Text(pair.to.clone())),
            field("local", "region by region", Number(pair.odds.local)),
            field("integral", "along the line", Number(pair.odds.integral)),
            field("detour", "by a detour", Number(pair.odds.detour)),
            field("defined", "share of the line with a D_ξ", Number(pair.defined)),
        ]
    };
    let caption = format!(
        "The same for single pairs, with the paper's D_ξ from the LLC at each point, at ξ = {xi} and dₛ = {}. They have no intervals.",
        number(*d_s)
    );
    let mut elements = vec![Element::Table(Table::new(caption, pairs.iter().map(row)).saved_as("paths_d_xi"))];
    if pairs.iter().any(|pair| pair.odds.integral.is_nan() || pair.odds.detour.is_nan()) {
        let undefined = 1.0 - moonbayes_core::stats::mean_of(pairs, |pair| pair.defined);
        elements.push(Element::Text(format!(
            "Away from a minimum the LLC's estimate can be negative. D_ξ is then undefined, as it is at {} of these lines' points, and so is any integral through them.",
            percent(undefined)
        )));
    }
    elements
}
