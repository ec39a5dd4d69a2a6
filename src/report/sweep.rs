//! A sweep's table and report.

use super::advice::{flags_without_paths, tables_needed};
use super::glossary::anchor;
use super::table::Cell::{Estimate, Link, Number, Rounded, Text};
use super::table::{Field, Table, chosen, field};
use super::{Element, Page, command, fold, heading};
use crate::input::DataSettings;
use crate::questions::direct::Answer;
use crate::questions::sweep::{CellResult, Sweep, SweepCell};
use crate::report::figures;
use crate::settings::Settings;
use crate::stats::Interval;
use crate::text::{name_of, yes_or_no};

const OPEN: &str = "Cells that need attention";

/// One of the verdict's reasons, from its code.
fn in_words(code: &str) -> String {
    match code {
        "tv_below" => "the masses are near",
        "tv_above" => "the masses differ",
        "tv_straddles" | "tv_undefined" => "the masses are too uncertain",
        "low_coverage" => "the posterior lies elsewhere",
        "unstable_clusters" => "the clusters do not repeat",
        "few_effective_solutions" => "a few solutions carry the masses",
        "inverted_weights" => "the rule favours high losses",
        "one_cluster" => "one cluster has nearly all",
        "mostly_at_chance" => "many seeds learned nothing",
        "spaces_disagree" => "another space disagrees",
        "reference_unsound" => "the reference is unsound",
        "no_clusters" => "there are no clusters",
        _ => "there is no reference",
    }
    .to_owned()
}

/// Why any cell has no answer or is unlike the rest, with what to do.
fn attention(sweep: &Sweep) -> Vec<Element> {
    let said = |cell: &SweepCell| {
        let Some(result) = &cell.result else {
            return vec![format!("{} failed: {}", cell.name, cell.error.as_deref().unwrap_or_default())];
        };
        let next = result.next.as_ref().map(|command| format!(" To settle it: `{command}`.")).unwrap_or_default();
        let lines = [
            (sweep.only_smc && result.reference_sound == Some(false))
                .then(|| format!("has no rank, since its reference is unsound.{next}")),
            (!sweep.only_smc && result.tempered == Answer::Undecided)
                .then(|| format!("is undecided. {}{next}", result.reason)),
            (!result.own_settings.is_empty())
                .then(|| format!("has settings of its own: `{}`.", result.own_settings.join(" "))),
        ];
        lines.into_iter().flatten().map(|line| format!("{} {line}", cell.name)).collect()
    };
    let lines: Vec<String> = sweep.cells.iter().flat_map(said).collect();
    if lines.is_empty() { Vec::new() } else { vec![heading(OPEN), Element::List(lines)] }
}

/// A cell's fields. Those with a heading are shown, and sweep.csv has them all in this order.
fn fields(sweep: &Sweep, cell: &SweepCell) -> Vec<Field> {
    let result = cell.result.as_ref();
    let number = |value: fn(&CellResult) -> f64| Number(result.map_or(f64::NAN, value));
    let text = |value: fn(&CellResult) -> String| Text(result.map(value).unwrap_or_default());
    let outcome = |value: fn(&CellResult) -> String| {
        result.map_or(Link("failed".to_owned(), format!("#{}", anchor(OPEN))), |result| Text(value(result)))
    };
    let estimate = |value: fn(&CellResult) -> (f64, Interval)| {
        let (value, interval) = result.map_or((f64::NAN, Interval::UNDEFINED), value);
        Estimate(value, interval)
    };
    let nats = |value: fn(&CellResult) -> (f64, Interval)| {
        let (value, interval) = result.map_or((f64::NAN, Interval::UNDEFINED), value);
        Rounded(value, interval)
    };
    let link = |value: &String| {
        if result.is_some() {
            Link(value.clone(), format!("cells/{}/report.html", cell.name))
        } else {
            Text(value.clone())
        }
    };
    let settings = sweep.keys.iter().zip(&cell.values).map(|(key, value)| field(key, key, link(value)));
    let results = [
        field("xi", "ξ", estimate(|result| result.xi)),
        field("alpha", "", number(|result| result.alpha)),
        field("llc", "", number(|result| result.llc)),
        field("inverse_d", "1/D", number(|result| result.inverse_d)),
        field("nbeta", "", estimate(|result| result.nbeta)),
        field("kl_untempered", "KL, untempered", estimate(|result| result.kl_untempered)),
        field("kl_tempered", "KL, tempered", estimate(|result| result.kl_tempered)),
        field("kl_control", "", estimate(|result| result.kl_control)),
        field("coverage", "coverage", number(|result| result.coverage)),
        field("split_half_ari", "", number(|result| result.split_half_ari)),
        field("beats_control", "beats control", text(|result| result.beats_control.map(yes_or_no).unwrap_or_default())),
        field("verdict", "verdict", outcome(|result| name_of(result.verdict))),
        field("reasons", "", text(|result| result.reasons.join(" "))),
        field("error", "", Text(cell.error.clone().unwrap_or_default())),
        field("cell", "", Text(cell.name.clone())),
        field("seeds", "", text(|result| result.seeds.to_string())),
        field("posterior", "", outcome(|result| name_of(result.posterior))),
        field("posterior_tv", "", estimate(|result| result.posterior_tv)),
        field("tempered", "tempered posterior?", outcome(|result| name_of(result.tempered))),
        field("tv", "bound", estimate(|result| result.tv)),
        field("matched_nbeta", "matched nβ", estimate(|result| result.matched_nbeta)),
        field("memory_weights", "memory: weights", estimate(|result| result.memory_weights)),
        field("memory_function", "memory: function", estimate(|result| result.memory_function)),
        field("same_cluster", "", estimate(|result| result.same_cluster)),
        field("reason", "", text(|result| result.reason.clone())),
        field("posterior_tv_floor", "", number(|result| result.posterior_tv_floor)),
        field("tv_floor", "floor", number(|result| result.tv_floor)),
        field("distance", "distance", estimate(|result| result.distance)),
        field("distance_floor", "its floor", number(|result| result.distance_floor)),
        field("prior_distance", "", number(|result| result.prior_distance)),
        field("spread_ratio", "", estimate(|result| result.spread_ratio)),
        field("tempered_distance", "", estimate(|result| result.tempered_distance)),
        field(
            "reference_sound",
            "reference sound",
            text(|result| result.reference_sound.map(yes_or_no).unwrap_or_default()),
        ),
        field(
            "why",
            "why",
            text(|result| result.reasons.iter().map(|code| in_words(code)).collect::<Vec<_>>().join("; ")),
        ),
        field("own_settings", "", text(|result| result.own_settings.join(" "))),
        field("log_evidence", "log evidence", nats(|result| result.log_evidence)),
        field("wbic", "WBIC", nats(|result| result.wbic)),
        field("waic", "WAIC", nats(|result| result.waic)),
        field("lambda", "λ(n)", estimate(|result| result.lambda)),
        field("best_noise", "", estimate(|result| result.best_noise)),
        field("parameters", "parameters", text(|result| result.parameters.to_string())),
    ];
    settings.chain(results).collect()
}

fn failures(sweep: &Sweep) -> String {
    match sweep.cells.iter().filter(|cell| cell.result.is_none()).count() {
        0 => String::new(),
        count => format!(" {count} of the {} cells failed.", sweep.cells.len()),
    }
}

/// sweep.csv.
pub fn table(sweep: &Sweep) -> Table {
    if sweep.only_smc {
        return ranking(sweep, &["best_noise", "reference_sound", "error", "cell"]);
    }
    Table::new("", sweep.cells.iter().map(|cell| fields(sweep, cell)))
}

/// The settings, and then these columns.
fn excerpt(sweep: &Sweep, caption: &str, columns: &[&str]) -> Table {
    let keys: Vec<&str> = sweep.keys.iter().map(String::as_str).chain(columns.iter().copied()).collect();
    Table::new(caption, sweep.cells.iter().map(|cell| chosen(fields(sweep, cell), &keys)))
}

/// The cells by falling evidence, with `more` columns.
fn ranking(sweep: &Sweep, more: &[&str]) -> Table {
    let criteria = ["rank", "parameters", "log_evidence", "wbic", "waic", "lambda"];
    let keys: Vec<&str> = sweep.keys.iter().map(String::as_str).chain(criteria).chain(more.iter().copied()).collect();
    let row = |(cell, rank): (&SweepCell, Option<usize>)| {
        let rank = field("rank", "rank", Text(rank.map(|rank| rank.to_string()).unwrap_or_default()));
        chosen(fields(sweep, cell).into_iter().chain([rank]).collect(), &keys)
    };
    let caption = "Each model's criteria in nats, with 95% intervals for the Monte Carlo error. Higher evidence is better, and lower WBIC and WAIC. A rank is one more than the number of models whose evidence is surely higher. A λ(n) above half the parameters is far from its limit.";
    Table::new(caption, sweep.ranked().into_iter().map(row)).saved_as("evidence")
}

/// For a sweep of posteriors alone: the best model, the table, and why any cell has no rank.
fn models(sweep: &Sweep) -> Page {
    let best: Vec<&str> =
        sweep.ranked().iter().filter(|(_, rank)| *rank == Some(1)).map(|(cell, _)| &*cell.name).collect();
    let verdict = match best[..] {
        _ if !sweep.has_one_data_set() => {
            "The cells have different data, so their evidence cannot be ranked.".to_owned()
        }
        [] => "No cell can be ranked: that needs a sound reference with two replicates.".to_owned(),
        [best] => format!("The evidence is highest for `{best}`."),
        _ => {
            format!("The evidence is highest for one of `{}`; more smc.replicates would tell which.", best.join("`, `"))
        }
    };
    let elements = [Element::Verdict(verdict + &failures(sweep)), Element::Table(ranking(sweep, &[]))]
        .into_iter()
        .chain(attention(sweep))
        .collect();
    Page::new("Which model do the data favour?", elements)
}

/// The tally of answers, the table, and why any cell has none.
pub fn brief(sweep: &Sweep) -> Page {
    if sweep.only_smc {
        return models(sweep);
    }
    let tally = |answer: fn(&CellResult) -> Answer| {
        let count = |wanted| sweep.cells.iter().filter(|cell| cell.result.as_ref().map(answer) == Some(wanted)).count();
        [Answer::Yes, Answer::No, Answer::Undecided]
            .map(|wanted| format!("{} {}", count(wanted), name_of(wanted)))
            .join(", ")
    };
    let verdict = format!(
        "Is SGD some tempered posterior? Of {} cells: {}. Is it the posterior? {}.",
        sweep.cells.len(),
        tally(|cell| cell.tempered),
        tally(|cell| cell.posterior)
    );
    let caption = "The bound is on the total variation between the solutions and the tempered posterior of the same median loss. The answer is no if it is surely above 0.2. The distance is from the posterior itself, and a floor is what its halves give.";
    let answers = excerpt(
        sweep,
        caption,
        &[
            "tempered",
            "tv",
            "tv_floor",
            "matched_nbeta",
            "distance",
            "distance_floor",
            "memory_weights",
            "memory_function",
        ],
    )
    .saved_as("answers");
    let elements = [Element::Verdict(verdict + &failures(sweep)), Element::Table(answers)]
        .into_iter()
        .chain(attention(sweep))
        .collect();
    Page::new("Does the answer hold across settings?", elements)
}

pub fn page(sweep: &Sweep, base: &Settings, grid: &[String]) -> Page {
    let mut page = brief(sweep);
    let guide = "A cell's settings link to its own report, and `sweep.csv` has more columns. Run any command in this page's folder; what it changes in a cell stays when the sweep is run again.";
    page.elements.insert(2, Element::Text(guide.to_owned()));
    page.elements.extend((sweep.only_smc || sweep.keys.len() == 2).then(|| heading("Figures")));
    if sweep.only_smc {
        page.elements.extend((0..sweep.keys.len()).map(|axis| Element::Figure(figures::sweep::evidence(sweep, axis))));
    } else {
        page.elements.extend(figures::sweep::maps(sweep).map(Element::Figure));
        let columns =
            ["verdict", "why", "kl_untempered", "kl_tempered", "beats_control", "coverage", "xi", "inverse_d"];
        let masses = excerpt(sweep, "The paper's test in each cell, with 95% intervals. KL is from `smc`.", &columns)
            .saved_as("verdicts");
        page.elements.extend([heading("The paper's test, on cluster masses"), Element::Table(masses)]);
        page.elements.extend((0..sweep.keys.len()).map(|axis| Element::Figure(figures::sweep::against(sweep, axis))));
    }
    let words = ["sweep", "DIR"].map(str::to_owned).into_iter().chain(grid.iter().cloned());
    let words = words.chain(flags_without_paths(base.departures(), "sweep.toml"));
    let is_swept =
        |cell: &SweepCell| sweep.keys.iter().zip(&cell.values).any(|(key, value)| DataSettings::is_path(key, value));
    let swept =
        sweep.cells.iter().any(is_swept).then(|| "In --grid, give each table's path in place of its name.".to_owned());
    let needs = tables_needed(base, "sweep.toml").into_iter().chain(swept).map(Element::Text);
    page.elements.extend(
        [heading("To reproduce this"), command(words)]
            .into_iter()
            .chain(needs)
            .chain([fold("Every setting"), Element::Code(base.without_folders().to_toml())]),
    );
    page
}
