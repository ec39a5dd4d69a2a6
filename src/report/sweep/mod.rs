//! A sweep's table and report.

pub mod cells;
mod figures;

use std::collections::BTreeSet;

use moonbayes_core::two_sample::Answer;
use moonbayes_input::DataSettings;

use super::advice::{flags_without_paths, tables_needed};
use super::glossary::anchor;
use super::table::Cell::{Link, Text};
use super::table::{Field, Table, chosen, field};
use super::{Element, Page, command, fold, heading};
use crate::report::sweep::cells::{Sweep, SweepCell};
use crate::settings::Settings;
use crate::text::{listed, name_of};

const OPEN: &str = "Runs that need attention";

/// Why any cell has no answer or is unlike the rest, with what to do.
fn attention(sweep: &Sweep) -> Vec<Element> {
    let said = |cell: &SweepCell| {
        let Some(result) = &cell.result else {
            return vec![format!("{} failed: {}", cell.name, cell.error.as_deref().unwrap_or_default())];
        };
        let next = result.next.as_ref().map(|command| format!(" To settle it: `{command}`.")).unwrap_or_default();
        let own_settings = result.column("own_settings").shown();
        let lines = [
            (sweep.only_smc && !result.has_evidence()).then(|| {
                format!("has no rank, since its posterior failed its checks or did not fit the budget.{next}")
            }),
            (!sweep.only_smc && result.column("tempered").shown() == name_of(Answer::Undecided))
                .then(|| format!("is undecided. {}{next}", result.column("reason").shown())),
            (sweep.only_smc && result.column(cells::BRACKETED).json() == false).then(|| {
                "was sampled by an earlier release, so its evidence has only the replicates' error.".to_owned()
            }),
            (!own_settings.is_empty()).then(|| format!("has settings of its own: `{own_settings}`.")),
        ];
        lines.into_iter().flatten().map(|line| format!("{} {line}", cell.name)).collect()
    };
    let lines: Vec<String> = sweep.cells.iter().flat_map(said).chain(warnings(sweep)).collect();
    if lines.is_empty() { Vec::new() } else { vec![heading(OPEN), Element::List(lines)] }
}

/// Each kind of warning that undermines some cells, with those cells and what the first of them found.
fn warnings(sweep: &Sweep) -> Vec<String> {
    let mut kinds: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for cell in &sweep.cells {
        for (code, finding) in cell.result.iter().flat_map(|result| &result.problems) {
            match kinds.iter_mut().find(|(known, ..)| known == code) {
                Some((.., names)) => names.push(&cell.name),
                None => kinds.push((code, finding, vec![&cell.name])),
            }
        }
    }
    let line = |(code, finding, names): (&str, &str, Vec<&str>)| match &names[..] {
        [only] => format!("{only}: {finding} [{code}]"),
        _ => format!("{}: {finding} The same warning holds for {}. [{code}]", names[0], listed(&names[1..])),
    };
    kinds.into_iter().map(line).collect()
}

/// What varies, and what the rest is.
fn subject(sweep: &Sweep) -> Element {
    let first = sweep.cells.iter().find_map(|cell| Some((&cell.name, &cell.result.as_ref()?.subject)));
    let first = first.map(|(name, subject)| format!(" The run {name} is as follows. {subject}"));
    let (count, keys) = (sweep.cells.len(), sweep.keys.join("` and `"));
    Element::Text(format!("This sweep varies `{keys}` over {count} runs.{}", first.unwrap_or_default()))
}

/// A cell's settings, and then its results. sweep.csv has them all in this order.
fn fields(sweep: &Sweep, cell: &SweepCell) -> Vec<Field> {
    let setting = |value: &String| match cell.has_report {
        true => Link(value.clone(), format!("cells/{}/report.html", cell.name)),
        false => Text(value.clone()),
    };
    let mut fields: Vec<Field> =
        sweep.keys.iter().zip(&cell.values).map(|(key, value)| field(key, key, setting(value))).collect();
    for mut result in cell.fields() {
        if cell.result.is_none()
            && (result.key.starts_with("verdict") || ["posterior", "tempered"].contains(&&*result.key))
        {
            result.cell = Link("failed".to_owned(), format!("#{}", anchor(OPEN)));
        }
        if result.key == "seeds" {
            fields.push(field("error", "", Text(cell.error.clone().unwrap_or_default())));
            fields.push(field("cell", "", Text(cell.name.clone())));
        }
        fields.push(result);
    }
    fields
}

fn failures(sweep: &Sweep) -> String {
    match sweep.cells.iter().filter(|cell| cell.result.is_none()).count() {
        0 => String::new(),
        count => format!(" {count} of the {} runs failed.", sweep.cells.len()),
    }
}

/// sweep.csv.
pub fn table(sweep: &Sweep) -> Table {
    if sweep.only_smc {
        return ranking(sweep, &["best_noise", "reference_sound", "error", "cell", "noise", cells::BRACKETED]);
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
    let criteria = ["rank", "parameters", "log_evidence", "wbic", "waic", "waic_reliable", "lambda"];
    let keys: Vec<&str> = sweep.keys.iter().map(String::as_str).chain(criteria).chain(more.iter().copied()).collect();
    let row = |(cell, rank): (&SweepCell, Option<usize>)| {
        let rank = field("rank", "rank", Text(rank.map(|rank| rank.to_string()).unwrap_or_default()));
        chosen(fields(sweep, cell).into_iter().chain([rank]).collect(), &keys)
    };
    let caption = "Each model's criteria in nats, with 95% intervals for the Monte Carlo error. Higher evidence is better, and lower WBIC and WAIC. A rank is one more than the number of models whose interval of evidence lies wholly above its own. A λ(n) above half the parameters is far from its limit.";
    Table::new(caption, sweep.ranked().into_iter().map(row)).saved_as("evidence")
}

/// For a sweep of posteriors alone: the best model, the table, and why any cell has no rank.
fn models(sweep: &Sweep) -> Page {
    let best: Vec<&str> =
        sweep.ranked().iter().filter(|(_, rank)| *rank == Some(1)).map(|(cell, _)| &*cell.name).collect();
    let verdict = match best[..] {
        _ if !sweep.has_one_data_set() => {
            "The runs have different data, so their evidence cannot be ranked.".to_owned()
        }
        [] => "No model can be ranked: that needs a posterior that passes its checks, with two replicates.".to_owned(),
        [best] => format!("The evidence is highest for `{best}`."),
        _ => {
            format!(
                "The evidence is highest for one of `{}`; a lower smc.tolerance would tell which.",
                best.join("`, `")
            )
        }
    };
    let elements = [Element::Verdict(verdict + &failures(sweep)), Element::Table(ranking(sweep, &[]))]
        .into_iter()
        .chain(attention(sweep))
        .collect();
    Page::new("Which model do the data favour?", elements)
}

/// The three KLs between cluster masses, and then their verdicts.
fn masses(sweep: &Sweep) -> Table {
    let columns = [
        "kl_untempered",
        "kl_tempered",
        "kl_from_tempered_posterior",
        "verdict_untempered",
        "verdict",
        "verdict_tempered_posterior",
    ];
    let caption = "KL between cluster masses, in nats, with 95% intervals. Tempered SGD is SGD's masses reweighted to predict the posterior's; \
                   the tempered posterior is a posterior that has seen another number of points. A verdict also rests on finer clusters.";
    excerpt(sweep, caption, &columns).saved_as("kl")
}

/// The classifier's answers. Runs that differ only in how they cluster or temper share a row, except in the CSV.
fn answers(sweep: &Sweep) -> Table {
    let columns = [
        "tempered",
        "tv",
        "tv_floor",
        "matched_nbeta",
        "distance",
        "distance_floor",
        "memory_weights",
        "memory_function",
    ];
    let row = |cell, keys: &[&str]| chosen(fields(sweep, cell), &[keys, &columns].concat());
    let all_keys: Vec<&str> = sweep.keys.iter().map(String::as_str).collect();
    let mut keys = all_keys.clone();
    keys.retain(|key| !key.starts_with("cluster.") && !key.starts_with("tempering."));
    let mut seen = BTreeSet::new();
    let mut shown: Vec<Vec<Field>> = sweep.cells.iter().map(|cell| row(cell, &keys)).collect();
    shown.retain(|row| seen.insert(Vec::from_iter(row.iter().map(|field| field.cell.shown()))));
    let caption = "TV is the total variation that a classifier shows between the solutions and the tempered posterior with their median loss; the answer is no if it is surely above 0.2. The energy distance is from the posterior itself. Memory is of the initialization, from 0 to 1. Brackets are 95% intervals.";
    Table::new(caption, shown).with_sheet(sweep.cells.iter().map(|cell| row(cell, &all_keys))).saved_as("answers")
}

/// The tally of answers, the tables, and why any cell has none.
pub fn brief(sweep: &Sweep) -> Page {
    if sweep.only_smc {
        return models(sweep);
    }
    let tally = |question: &str| {
        let answers = || sweep.cells.iter().flat_map(|cell| &cell.result).map(|result| result.column(question).shown());
        let count = |wanted: Answer| answers().filter(|answer| *answer == name_of(wanted)).count();
        [Answer::Yes, Answer::No, Answer::Undecided]
            .map(|wanted| format!("{} {}", count(wanted), name_of(wanted)))
            .join(", ")
    };
    let verdict = format!(
        "Do SGD's solutions follow a tempered posterior? Of {} runs: {}. Do they follow the posterior itself? {}.",
        sweep.cells.len(),
        tally("tempered"),
        tally("posterior")
    );
    let elements =
        [Element::Verdict(verdict + &failures(sweep)), Element::Table(masses(sweep)), Element::Table(answers(sweep))]
            .into_iter()
            .chain(attention(sweep))
            .collect();
    Page::new("Does SGD follow a tempered posterior under other settings?", elements)
}

pub fn page(sweep: &Sweep, base: &Settings, grid: &[String]) -> Page {
    let mut page = brief(sweep);
    let guide = "A run's settings link to its own report, and `sweep.csv` has more columns. Run any command in this page's folder; what it changes in a run stays when the sweep is run again.";
    page.elements.insert(2, Element::Text(guide.to_owned()));
    page.elements.insert(0, subject(sweep));
    page.elements.extend((sweep.only_smc || sweep.keys.len() == 2).then(|| heading("Figures")));
    if sweep.only_smc {
        page.elements.extend((0..sweep.keys.len()).map(|axis| Element::Figure(figures::evidence(sweep, axis))));
    } else {
        page.elements.extend(figures::maps(sweep).map(Element::Figure));
        let columns = [
            "kl_untempered",
            "kl_tempered",
            "kl_control",
            "beats_control",
            "coverage",
            "xi",
            "inverse_d",
            "verdict",
            "why",
        ];
        let tempering = excerpt(sweep, "Tempered SGD and its control in each run, with 95% intervals.", &columns);
        page.elements.extend([heading("What tempering does"), Element::Table(tempering.saved_as("verdicts"))]);
        page.elements.extend((0..sweep.keys.len()).map(|axis| Element::Figure(figures::against(sweep, axis))));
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
