//! A sweep's table and report.

use super::table::Cell::{Estimate, Number, Text};
use super::table::{Table, field};
use super::{Block, Page, command, heading};
use crate::questions::paper::verdict::Outcome;
use crate::questions::sweep::{Cell, CellResult, Sweep};
use crate::report::figures;
use crate::settings::Settings;
use crate::stats::Interval;
use crate::text::{name_of, yes_or_no};

pub fn table(sweep: &Sweep) -> Table {
    let row = |cell: &Cell| {
        let result = cell.result.as_ref();
        let number = |value: fn(&CellResult) -> f64| Number(result.map_or(f64::NAN, value));
        let estimate = |value: fn(&CellResult) -> (f64, Interval)| {
            let (value, interval) = result.map_or((f64::NAN, Interval::UNDEFINED), value);
            Estimate(value, interval)
        };
        let settings = sweep.keys.iter().zip(&cell.values).map(|(key, value)| field(key, key, Text(value.clone())));
        let results = [
            field("xi", "ξ", estimate(|result| result.xi)),
            field("alpha", "", number(|result| result.alpha)),
            field("llc", "", number(|result| result.llc)),
            field("inverse_d", "1/D", number(|result| result.inverse_d)),
            field("nbeta", "fitted nβ", estimate(|result| result.nbeta)),
            field("kl_untempered", "KL, untempered", estimate(|result| result.kl_untempered)),
            field("kl_tempered", "KL, tempered", estimate(|result| result.kl_tempered)),
            field("kl_control", "", estimate(|result| result.kl_control)),
            field("coverage", "coverage", number(|result| result.coverage)),
            field("split_half_ari", "", number(|result| result.split_half_ari)),
            field(
                "beats_control",
                "beats control",
                Text(result.and_then(|result| result.beats_control).map(yes_or_no).unwrap_or_default()),
            ),
            field("verdict", "verdict", Text(result.map_or("failed".to_owned(), |result| name_of(result.verdict)))),
            field("reasons", "", Text(result.map(|result| result.reasons.join(" ")).unwrap_or_default())),
            field("error", "", Text(cell.error.clone().unwrap_or_default())),
            field("cell", "", Text(cell.name.clone())),
            field("seeds", "", Text(result.map(|result| result.seeds.to_string()).unwrap_or_default())),
        ];
        settings.chain(results).collect()
    };
    Table::new("A row for each cell, with 95% intervals. KL is from `smc`.", sweep.cells.iter().map(row))
}

/// The tally of verdicts, the table, and why any cell failed.
pub fn brief(sweep: &Sweep) -> Page {
    let count = |holds: &dyn Fn(&CellResult) -> bool| {
        sweep.cells.iter().filter_map(|cell| cell.result.as_ref()).filter(|result| holds(result)).count()
    };
    let tally = [Outcome::Agrees, Outcome::DoesNotAgree, Outcome::CannotTell]
        .map(|outcome| format!("{}: {}", name_of(outcome), count(&|result| result.verdict == outcome)));
    let verdict = format!(
        "Of {} cells, {}. Tempering beats the control in {}.",
        sweep.cells.len(),
        tally.join("; "),
        count(&|result| result.beats_control == Some(true))
    );
    let failures =
        sweep.cells.iter().filter_map(|cell| Some(format!("{} failed: {}", cell.name, cell.error.as_ref()?)));
    Page::new(
        "Does the answer hold across settings?",
        vec![Block::Verdict(verdict), Block::Table(table(sweep)), Block::List(failures.collect())],
    )
}

pub fn page(sweep: &Sweep, base: &Settings, grid: &[String]) -> Page {
    let mut page = brief(sweep);
    page.blocks.push(Block::Text(
        "Each cell has a full report in its own folder under `cells/`, and `sweep.csv` has more columns.".to_owned(),
    ));
    page.blocks.extend((0..sweep.keys.len()).map(|axis| Block::Figure(figures::sweep::against(sweep, axis))));
    let changes = base.departures().into_iter().flat_map(|change| ["--set".to_owned(), change]);
    let words = ["sweep", "DIR"].map(str::to_owned).into_iter().chain(grid.iter().cloned()).chain(changes);
    page.blocks.extend([heading("To reproduce this"), command(words), Block::Code(base.to_toml())]);
    page
}
