//! The methods that were judged, nearest first.

use moonbayes_core::comparison::{Comparison, Fault};
use moonbayes_core::stats::ranking::Rank;
use moonbayes_core::two_sample::{Answer, MIN_EFFECTIVE_DRAWS, THRESHOLD};
use serde_json::json;

use super::Section;
use crate::report::advice::Advisor;
use crate::report::figures::scoreboard::{self as figures, Placed};
use crate::report::table::Cell::{self, Brief, Count, Estimated, Number, Rounded, Text, TextWithJson};
use crate::report::table::{Field, Table, chosen, field};
use crate::report::{Element, heading};
use crate::summary::Summary;
use crate::summary::scoreboard::Row;
use crate::text::{listed, name_of, two_places};

/// How a method differs from the posterior, or why that is not known.
fn how_it_differs(comparison: &Comparison, is_withheld: bool) -> String {
    let fault = |fault: &Fault| match fault {
        Fault::TooNarrow if comparison.draws == 1 => "no spread",
        Fault::TooNarrow => "too narrow",
        Fault::TooWide => "too wide",
        Fault::OffCentre => "off centre",
        Fault::NoiseDiffers => "the noise differs",
    };
    match comparison.answer {
        _ if is_withheld || comparison.total_variation.value.is_nan() && comparison.answer == Answer::Yes => {
            String::new()
        }
        _ if comparison.distance.value.is_nan() => "overflows".to_owned(),
        _ if !comparison.faults.is_empty() => comparison.faults.iter().map(fault).collect::<Vec<_>>().join(", "),
        Answer::Yes => "none found".to_owned(),
        Answer::No => "same mean and spread, another shape".to_owned(),
        Answer::Undecided => "not clear".to_owned(),
    }
}

fn rank(rank: Option<Rank>) -> Cell {
    match rank {
        Some(Rank { best, worst }) if best == worst => TextWithJson(best.to_string(), json!([best, worst])),
        Some(Rank { best, worst }) => TextWithJson(format!("{best}–{worst}"), json!([best, worst])),
        None => TextWithJson(String::new(), json!(null)),
    }
}

/// A score's heading, which is empty if the score is of the other task.
pub fn heading_for_task<'a>(key: &str, heading: &'a str, is_regression: bool) -> &'a str {
    if key == if is_regression { "accuracy" } else { "rmse" } { "" } else { heading }
}

/// Whose noise a regression's scores use, if that is the same throughout.
pub fn noise_field(is_own: Option<bool>, is_regression: bool) -> Field {
    if !is_regression {
        return field("noise", "", TextWithJson(String::new(), json!(null)));
    }
    let (shown, key) = match is_own {
        Some(true) => ("own", "own"),
        Some(false) => ("posterior's", "posterior"),
        None => ("varies", "varies"),
    };
    field("noise", "noise", TextWithJson(shown.to_owned(), json!(key)))
}

/// Each row's columns, for summary.json, the CSV, the LaTeX, the page and the terminal.
pub fn fields(summary: &Summary) -> Vec<Vec<Field>> {
    let points = if summary.data.test_rows.is_some() { "test" } else { "training" };
    let is_regression = summary.data.noise.is_some();
    let columns = |row: &Row| {
        let found = &row.comparison;
        vec![
            field("name", "method", Text(row.name.clone())),
            field("rank", "rank", rank(row.rank)),
            field("answer", "posterior?", Text(name_of(found.answer))),
            field("distance", "distance", Rounded(found.distance)),
            field(
                "errs",
                "how it differs",
                TextWithJson(how_it_differs(found, summary.is_withheld()), json!(found.faults)),
            ),
            field("draws", "draws", Count(found.draws)),
            field("tv", "TV, at least", Rounded(found.total_variation)),
            field("spread_ratio", "spread ratio", Rounded(found.spread_ratio)),
            field("offset", "offset", Rounded(found.offset)),
            field("predictive_tv", "predictive TV", Brief(found.predictive_tv)),
            field("rmse", heading_for_task("rmse", "RMSE", is_regression), Brief(found.scores.rmse)),
            field("accuracy", heading_for_task("accuracy", "accuracy", is_regression), Brief(found.scores.accuracy)),
            field("log_loss", format!("{points} log loss"), Brief(found.scores.log_loss)),
            noise_field(Some(row.has_own_noise), is_regression),
            field("matched_nbeta", "matched nβ", Estimated(found.matched_nbeta)),
            field("rhat", "R-hat", Number(found.chains.map_or(f64::NAN, |chains| chains.rhat))),
            field("ess", "ESS", Number(found.chains.map_or(f64::NAN, |chains| chains.ess))),
            field("kind", "", Text(name_of(row.kind))),
            field("best_rank", "", Number(row.rank.map_or(f64::NAN, |rank| rank.best as f64))),
            field("worst_rank", "", Number(row.rank.map_or(f64::NAN, |rank| rank.worst as f64))),
            field("given_draws", "", Count(row.given_draws)),
            field("effective_draws", "", Count(found.effective_draws)),
            field("interval_coverage", "", Brief(found.scores.interval_coverage)),
            field("mean_loss", "", Number(found.mean_loss)),
            field("finding", "", Text(how_it_differs(found, summary.is_withheld()))),
        ]
    };
    summary.scoreboard.iter().map(columns).collect()
}

fn verdict(rows: &[Row]) -> Element {
    let rivals = || rows.iter().filter(|row| row.is_ranked());
    let names =
        |holds: fn(&Row) -> bool| rivals().filter(|row| holds(row)).map(|row| row.name.as_str()).collect::<Vec<_>>();
    let nearest = match names(|row| row.rank.is_some_and(|rank| rank.best == 1))[..] {
        [] => "Undecided, since the posterior failed its checks or did not fit the budget.".to_owned(),
        _ if rivals().count() == 1 => "There is none to judge yet.".to_owned(),
        [one] => format!("{one}."),
        ref several => format!("One of {}.", listed(several)),
    };
    let accepted = match &names(|row| row.comparison.answer == Answer::Yes)[..] {
        [] => "No method is shown to be the posterior.".to_owned(),
        accepted => format!("The test cannot tell {} from the posterior.", listed(accepted)),
    };
    let unranked = match &names(|row| row.rank.is_none())[..] {
        unranked if unranked.is_empty() || unranked.len() == rivals().count() => String::new(),
        unranked => format!(" Not ranked, for want of a distance: {}.", listed(unranked)),
    };
    Element::Answer(format!("Which method is nearest to the posterior? {nearest}{unranked}"), accepted)
}

/// Why any answer is undecided, and what a row of few draws means.
fn notes(summary: &Summary, advisor: &Advisor) -> Vec<String> {
    let rows = summary.scoreboard.iter().filter(|row| row.is_ranked());
    let note = |row: &Row| {
        let text = match row.comparison.effective_draws {
            _ if row.comparison.draws == 1 => {
                "is one draw, which cannot be tested. Even at the posterior's very centre it would be at about 0.65"
                    .to_owned()
            }
            _ if row.comparison.answer != Answer::Undecided || row.rank.is_none() => return None,
            _ if advisor.settings.smc.replicates < 2 => {
                "cannot be tested against a single replicate; raise smc.replicates".to_owned()
            }
            few if few < MIN_EFFECTIVE_DRAWS => {
                format!("has an effective sample size of {few}, and a yes needs {MIN_EFFECTIVE_DRAWS}; use its distance")
            }
            _ if row.comparison.chains.is_some_and(|chains| chains.is_unmixed()) => {
                "has chains that have not mixed, and so cannot get a yes. If each chain is an independent run, judge one draw of each".to_owned()
            }
            _ if row.comparison.total_variation.high() < THRESHOLD => {
                "is rounded so coarsely that a difference could be hidden; save its predictions with more digits"
                    .to_owned()
            }
            _ => format!(
                "has a total variation of at least {}, too near the threshold; more draws or smc.replicates may settle it",
                two_places(row.comparison.total_variation.value)
            ),
        };
        Some(format!("`{}` {text}.", row.name))
    };
    let thinned = rows.clone().filter(|row| row.comparison.draws < row.given_draws);
    rows.filter_map(note)
        .chain(thinned.map(|row| {
            format!("`{}` was thinned from {} draws to {}.", row.name, row.given_draws, row.comparison.draws)
        }))
        .collect()
}

fn table(summary: &Summary, caption: &str, columns: &[&str]) -> Table {
    Table::new(caption, fields(summary).into_iter().map(|fields| chosen(fields, columns)))
}

const HEADLINE: [&str; 6] = ["name", "rank", "answer", "distance", "errs", "draws"];
const SCORES: [&str; 5] = ["name", "rmse", "accuracy", "log_loss", "noise"];
const DETAIL: [&str; 5] = ["spread_ratio", "predictive_tv", "matched_nbeta", "rhat", "ess"];
const FOR_A_PAPER: [&str; 7] = ["name", "rmse", "accuracy", "log_loss", "distance", "spread_ratio", "noise"];

/// The ranking, for the first screen.
pub fn answer(summary: &Summary, advisor: &Advisor) -> Section {
    let rows = &summary.scoreboard;
    if rows.is_empty() {
        return Section::default();
    }
    let caption = "The distance is between predictions, in units of the posterior's spread; `floor` is the sampling floor. Brackets are 95% intervals, and methods share ranks where those overlap.";
    let ranking = table(summary, caption, &[&HEADLINE[..], &SCORES[1..4]].concat()).saved_as("ranking");
    let mut page = vec![verdict(rows), Element::Table(ranking)];
    let place = |Row { name, kind, comparison, .. }: &Row| Placed {
        name: name.clone(),
        kind: *kind,
        distance: comparison.distance,
        spread_ratio: comparison.spread_ratio,
    };
    if !summary.is_withheld() {
        page.push(Element::Figure(figures::distances(rows.iter().map(place).collect())));
    }
    let caption = "Scores are in the label's own units. A matched nβ of ∞ is colder than any that was sampled.";
    let tables = vec![
        Element::Table(table(summary, "Brackets are 95% intervals. `floor` is the sampling floor.", &HEADLINE)),
        Element::Table(table(summary, caption, &[SCORES, DETAIL].concat())),
        Element::List(notes(summary, advisor)),
    ];
    Section { page, lead: vec![verdict(rows)], tables, ..Section::default() }
}

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    if summary.scoreboard.is_empty() {
        return Section::default();
    }
    let caption = "Every method, nearest first, with 95% intervals. A spread ratio under 1 is overconfident, and the offset is that of the mean prediction, in units of the posterior's spread. \
        Scores are in the label's own units. A matched nβ of ∞ is colder than any that was sampled.";
    let methods = summary.scoreboard.iter().zip(fields(summary)).filter(|(row, _)| !row.is_baseline());
    let compact = methods.map(|(_, fields)| chosen(fields, &FOR_A_PAPER));
    let table = Table::new(caption, fields(summary)).with_latex_rows(compact).saved_as("scoreboard");
    Section {
        page: vec![heading("The methods in full"), Element::Table(table), Element::List(notes(summary, advisor))],
        ..Section::default()
    }
}
