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
/// The number of different findings that are spelled out for one kind of warning.
const MAX_FINDINGS: usize = 3;

/// Why any cell has no answer or is unlike the rest, with what to do.
fn attention(sweep: &Sweep) -> Vec<Element> {
    let message = |cell: &SweepCell| {
        let Some(result) = &cell.result else {
            return vec![format!("{} failed: {}", cell.name, cell.error.as_deref().unwrap_or_default())];
        };
        let next = result.next.as_ref().map(|command| format!(" To settle it: `{command}`.")).unwrap_or_default();
        let own_settings = result.column("own_settings").shown();
        let lacks_results = if sweep.only_smc { !result.is_sampled } else { !result.is_compared };
        let lines = [
            lacks_results.then(|| format!("has no results for its present settings and seeds.{next}")),
            (sweep.only_smc && result.is_sampled && !result.has_evidence()).then(|| {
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
    let lines: Vec<String> = sweep.cells.iter().flat_map(message).chain(warnings(sweep)).collect();
    if lines.is_empty() { Vec::new() } else { vec![heading(OPEN), Element::List(lines)] }
}

/// Each kind of warning that undermines some cells. A finding is given only for the cells whose numbers it has.
fn warnings(sweep: &Sweep) -> Vec<String> {
    let problems = sweep.cells.iter().flat_map(|cell| {
        let own = cell.result.iter().flat_map(|result| &result.problems);
        own.map(|(code, finding)| (code, (finding.as_str(), cell.name.as_str())))
    });
    let mut lines = Vec::new();
    for (code, cases) in grouped(problems) {
        let mut findings = grouped(cases).into_iter();
        for (finding, names) in findings.by_ref().take(MAX_FINDINGS) {
            lines.push(format!("{}: {finding} [{code}]", listed(&names)));
        }
        let others: Vec<&str> = findings.flat_map(|(_, names)| names).collect();
        if !others.is_empty() {
            lines.push(format!(
                "{}: each has its own numbers for this warning, in its report. [{code}]",
                listed(&others)
            ));
        }
    }
    lines
}

/// The values under each key, in the order met.
fn grouped<K: PartialEq, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}

/// What varies, and what the rest is.
fn subject(sweep: &Sweep) -> Element {
    let first = sweep.cells.iter().find_map(|cell| Some((&cell.name, &cell.result.as_ref()?.subject)));
    let first = first.map(|(name, subject)| format!(" The run {name} is as follows. {subject}"));
    let count = sweep.cells.len();
    let keys = sweep.keys.join("` and `");
    Element::Text(format!("This sweep varies `{keys}` over {count} runs.{}", first.unwrap_or_default()))
}

/// A cell's settings, and then its results. sweep.csv has them all in this order.
fn fields(sweep: &Sweep, cell: &SweepCell) -> Vec<Field> {
    let setting = |value: &String| {
        if cell.has_report {
            Link(value.clone(), format!("cells/{}/report.html", cell.name))
        } else {
            Text(value.clone())
        }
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
    let failed = sweep.cells.iter().filter(|cell| cell.result.is_none()).count();
    let uncompared =
        sweep.cells.iter().flat_map(|cell| &cell.result).filter(|result| !sweep.only_smc && !result.is_compared);
    let counts = [(failed, "failed"), (uncompared.count(), "must be compared again")];
    let sentences = counts.into_iter().filter(|(count, _)| *count > 0);
    sentences.map(|(count, what)| format!(" {count} of the {} runs {what}.", sweep.cells.len())).collect()
}

/// sweep.csv.
pub fn table(sweep: &Sweep) -> Table {
    if sweep.only_smc {
        return ranking(
            sweep,
            &["best_noise", "reference_sound", "error", "cell", "noise", cells::BRACKETED, cells::LABEL_NOISE],
        );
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
    let ranked = sweep.ranked();
    let at = |wanted| Vec::from_iter(ranked.iter().filter(|(_, rank)| *rank == wanted).map(|(cell, _)| &*cell.name));
    let best = at(Some(1));
    let unranked = at(None);
    let all = ranked.len();
    let compared = ranked.len() - unranked.len();
    let (start, rest) = if unranked.is_empty() {
        ("The evidence".to_owned(), String::new())
    } else {
        let rest = format!(" Not ranked, and perhaps better: `{}`.", unranked.join("`, `"));
        (format!("Of the {compared} models that could be ranked, among {all}, the evidence"), rest)
    };
    let verdict = match best[..] {
        _ if !sweep.has_one_data_set() => {
            "The runs have different data, so their evidence cannot be ranked.".to_owned()
        }
        [] => "No model can be ranked: that needs a posterior that passes its checks, with two replicates.".to_owned(),
        [only] if compared == 1 => format!("Only one model, `{only}`, could be ranked, so there is no winner.{rest}"),
        [best] => format!("{start} is highest for `{best}`.{rest}"),
        _ => format!(
            "{start} is highest for one of `{}`; a lower smc.tolerance would tell which.{rest}",
            best.join("`, `")
        ),
    };
    let noise = Vec::from_iter(sweep.has_noise().then_some(cells::LABEL_NOISE));
    let elements = [Element::Verdict(verdict + &failures(sweep)), Element::Table(ranking(sweep, &noise))]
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
    Table::new(caption, shown).with_csv(sweep.cells.iter().map(|cell| row(cell, &all_keys))).saved_as("answers")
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

/// In place of the page, while a command is changing one of the runs. `grid` has the sweep's own flags.
pub fn withdrawn(grid: &[String]) -> Page {
    let message = "A command has changed one of this sweep's runs, and has not finished. When it does, the table comes back. If it was stopped, run this in the page's folder:";
    let words = ["sweep", "."].map(str::to_owned).into_iter().chain(grid.iter().cloned());
    Page::new("This sweep's table is out of date", vec![Element::Text(message.to_owned()), command(words)])
}

pub fn page(sweep: &Sweep, base: &Settings, grid: &[String]) -> Page {
    let mut page = brief(sweep);
    let guide = "A run's settings link to its own report, and `sweep.csv` has more columns. Run any command in this page's folder; what it changes in a run stays when the sweep is run again.";
    page.elements.insert(2, Element::Text(guide.to_owned()));
    page.elements.insert(0, subject(sweep));
    if sweep.only_smc || sweep.keys.len() == 2 {
        page.elements.push(heading("Figures"));
    }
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
    let words = words.chain(flags_without_paths(base.changes_from_default(), "sweep.toml"));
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
