//! The methods that were judged, nearest first.

use super::Section;
use crate::questions::direct::{Answer, LEAST_SOLUTIONS, THRESHOLD};
use crate::questions::scoreboard::{Fault, Kind, Row};
use crate::questions::summary::Summary;
use crate::report::advice::Advisor;
use crate::report::figures::scoreboard as figures;
use crate::report::table::Cell::{Count, Estimate, Number, Rounded, Text};
use crate::report::table::{Field, Table, chosen, field};
use crate::report::{Element, heading};
use crate::text::{listed, name_of, two_places};

/// Which way it errs, or why that cannot be said.
pub fn finding(row: &Row) -> String {
    let fault = |fault: &Fault| match fault {
        Fault::TooNarrow if row.draws == 1 => "no spread",
        Fault::TooNarrow => "too narrow",
        Fault::TooWide => "too wide",
        Fault::OffCentre => "off centre",
    };
    match row.answer {
        _ if row.distance.is_nan() => "overflows".to_owned(),
        _ if !row.errs.is_empty() => row.errs.iter().map(fault).collect::<Vec<_>>().join(", "),
        Answer::Yes => "none found".to_owned(),
        Answer::No => "in shape".to_owned(),
        Answer::Undecided => "not clear".to_owned(),
    }
}

fn fields(row: &Row, points: &str) -> Vec<Field> {
    let rank = row.rank.map(|[best, worst]| if best == worst { best.to_string() } else { format!("{best}–{worst}") });
    let ranks = row.rank.map_or([f64::NAN; 2], |ranks| ranks.map(|rank| rank as f64));
    vec![
        field("name", "method", Text(row.name.clone())),
        field("rank", "rank", Text(rank.unwrap_or_default())),
        field("answer", "posterior?", Text(name_of(row.answer))),
        field("distance", "distance", Rounded(row.distance, row.distance_interval)),
        field("errs", "how it errs", Text(finding(row))),
        field("draws", "draws", Count(row.draws)),
        field("tv", "bound on TV", Rounded(row.tv, row.tv_interval)),
        field("spread_ratio", "spread ratio", Rounded(row.spread_ratio, row.spread_ratio_interval)),
        field("offset", "offset", Rounded(row.offset, row.offset_interval)),
        field("predictive_tv", "predictive TV", Number(row.predictive_tv)),
        field("log_loss", format!("{points} log loss"), Number(row.log_loss)),
        field("matched_nbeta", "matched nβ", Estimate(row.matched_nbeta, row.matched_nbeta_interval)),
        field("rhat", "R-hat", Number(row.rhat)),
        field("ess", "ESS", Number(row.ess)),
        field("kind", "", Text(name_of(row.kind))),
        field("best_rank", "", Number(ranks[0])),
        field("worst_rank", "", Number(ranks[1])),
    ]
}

fn verdict(rows: &[Row]) -> Element {
    let rivals = || rows.iter().filter(|row| row.kind != Kind::Floor);
    let names =
        |holds: fn(&Row) -> bool| rivals().filter(|row| holds(row)).map(|row| row.name.as_str()).collect::<Vec<_>>();
    let nearest = match names(|row| row.rank.is_some_and(|[best, _]| best == 1))[..] {
        [] => "Undecided, since the reference failed its checks.".to_owned(),
        _ if rivals().count() == 1 => "There is none to judge yet.".to_owned(),
        [one] => format!("{one}."),
        ref several => format!("One of {}.", listed(several)),
    };
    let accepted = match &names(|row| row.answer == Answer::Yes)[..] {
        [] => "No method is shown to be the posterior.".to_owned(),
        accepted => format!("The test cannot tell {} from the posterior.", listed(accepted)),
    };
    Element::Answer(format!("Which method is nearest to the posterior? {nearest}"), accepted)
}

/// Why any answer is undecided, and what a row of few draws means.
fn notes(summary: &Summary, advisor: &Advisor) -> Vec<String> {
    let rows = summary.scoreboard.iter().filter(|row| row.kind != Kind::Floor);
    let note = |row: &Row| {
        let said = match row.effective_draws {
            _ if row.draws == 1 => {
                "is one draw, which cannot be tested. Even at the posterior's very centre it would be at about 0.65"
                    .to_owned()
            }
            _ if row.answer != Answer::Undecided || row.rank.is_none() => return None,
            _ if advisor.settings.smc.replicates < 2 => {
                "cannot be tested against a single replicate; raise smc.replicates".to_owned()
            }
            few if few < LEAST_SOLUTIONS => {
                format!("is worth {few} independent draws, and a yes needs {LEAST_SOLUTIONS}; go by its distance")
            }
            _ if row.tv_interval.1 < THRESHOLD => {
                "is rounded so coarsely that a difference could be hidden; save its predictions with more digits"
                    .to_owned()
            }
            _ => format!(
                "has a bound of {}, too near the threshold; more draws or smc.replicates may settle it",
                two_places(row.tv)
            ),
        };
        Some(format!("`{}` {said}.", row.name))
    };
    let thinned = rows.clone().filter(|row| row.draws < row.given_draws);
    rows.filter_map(note)
        .chain(
            thinned.map(|row| format!("`{}` was thinned from {} draws to {}.", row.name, row.given_draws, row.draws)),
        )
        .collect()
}

fn table(summary: &Summary, caption: &str, columns: &[&str]) -> Table {
    let all = || {
        summary
            .scoreboard
            .iter()
            .map(|row| fields(row, if summary.data.test_rows.is_some() { "test" } else { "training" }))
    };
    Table::new(caption, all().map(|fields| chosen(fields, columns)))
}

const HEADLINE: [&str; 6] = ["name", "rank", "answer", "distance", "errs", "draws"];
const DETAIL: [&str; 7] = ["name", "spread_ratio", "predictive_tv", "log_loss", "matched_nbeta", "rhat", "ess"];

/// For the first screen.
pub fn answer(summary: &Summary, advisor: &Advisor) -> Section {
    let rows = &summary.scoreboard;
    if rows.is_empty() {
        return Section::default();
    }
    let caption = "The distance is between predictions, in units of the posterior's spread; `floor` is one half of the posterior against the other. Methods share ranks where their 95% intervals overlap.";
    let page = vec![
        verdict(rows),
        Element::Table(table(summary, caption, &HEADLINE).saved_as("ranking")),
        Element::Figure(figures::distances(rows)),
    ];
    let tables = vec![
        Element::Table(table(summary, "", &HEADLINE)),
        Element::Table(table(summary, "A matched nβ of ∞ lies past the coldest rung.", &DETAIL)),
        Element::List(notes(summary, advisor)),
    ];
    Section { page, lead: vec![verdict(rows)], tables, ..Section::default() }
}

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    if summary.scoreboard.is_empty() {
        return Section::default();
    }
    let points = if summary.data.test_rows.is_some() { "test" } else { "training" };
    let caption = "Every method, nearest first, with 95% intervals. A spread ratio under 1 is overconfident, and the offset is that of the mean prediction, in units of the posterior's spread. \
        The floor's log loss is the posterior's. A matched nβ of ∞ lies past the coldest rung.";
    let table = Table::new(caption, summary.scoreboard.iter().map(|row| fields(row, points))).saved_as("scoreboard");
    Section {
        page: vec![heading("The methods in full"), Element::Table(table), Element::List(notes(summary, advisor))],
        ..Section::default()
    }
}
