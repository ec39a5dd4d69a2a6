//! The table of a Bayesian deep learning paper: each method's scores, averaged over the splits of one table.

use moonbayes_core::stats::Estimate;
use moonbayes_core::two_sample::Answer;
use serde_json::{Value, json};

use super::figures::scoreboard::{self as figures, Placed};
use super::sections::scoreboard::{heading_for_task, noise_field};
use super::table::Cell::{self, Count, Estimated, Link, Text, TextWithJson, WithError};
use super::table::{Field, Table, chosen, field, json_object};
use super::{Element, Page, flattened, heading};
use crate::settings::FORMAT;
use crate::summary::scoreboard::{Kind, Row};
use crate::summary::splits::{DISTANCE, LOG_LOSS, Score, Split, Splits};
use crate::text::{listed, name_of, with_error};

const SPREAD_RATIO: Score = |found| found.spread_ratio.value;

/// Each score's key and heading. Methods are compared in pairs on the first four.
const SCORES: [(&str, &str, Score); 8] = [
    ("rmse", "RMSE", |found| found.scores.rmse.value),
    ("accuracy", "accuracy", |found| found.scores.accuracy.value),
    ("log_loss", "test log loss", LOG_LOSS),
    ("distance", "distance", DISTANCE),
    ("spread_ratio", "spread ratio", SPREAD_RATIO),
    ("interval_coverage", "", |found| found.scores.interval_coverage.value),
    ("offset", "", |found| found.offset.value),
    ("predictive_tv", "", |found| found.predictive_tv.value),
];

/// How many splits gave each answer.
fn answers(splits: &Splits, method: &str) -> Cell {
    let rows = || splits.all.iter().filter(|split| !split.is_withheld).filter_map(|split| split.row(method));
    let counts = [Answer::Yes, Answer::No, Answer::Undecided]
        .map(|answer| (name_of(answer), rows().filter(|row| row.comparison.answer == answer).count()));
    let given = counts.iter().filter(|(_, count)| *count > 0).map(|(answer, count)| format!("{count} {answer}"));
    TextWithJson(given.collect::<Vec<_>>().join(", "), counts.into_iter().collect())
}

fn fields(splits: &Splits, method: &Row) -> Vec<Field> {
    let name = &method.name;
    let lacking = splits.lacking(&method.name);
    let mut fields = vec![
        field("name", "method", Text(name.clone())),
        field("runs", "splits", Count(splits.all.len() - lacking.len())),
    ];
    fields.extend(SCORES.map(|(key, heading, score)| {
        field(key, heading_for_task(key, heading, splits.is_regression), WithError(splits.mean(name, score)))
    }));
    let rows = || splits.all.iter().filter_map(|split| split.row(name));
    let is_uniform = rows().all(|row| row.has_own_noise == method.has_own_noise);
    fields.push(noise_field(is_uniform.then_some(method.has_own_noise), splits.is_regression));
    fields.push(field("answers", "follows the posterior?", answers(splits, name)));
    fields.extend([field("kind", "", Text(name_of(method.kind))), field("missing", "", Cell::list(lacking))]);
    fields
}

/// Every two methods that share a split. Each difference is put in a `cell`.
fn pairs(splits: &Splits, cell: fn(Estimate) -> Cell) -> Vec<Vec<Field>> {
    let names: Vec<&str> =
        splits.methods().into_iter().filter(|row| !row.is_baseline()).map(|row| &*row.name).collect();
    let pair_fields = |pair: [&str; 2]| {
        let shared = splits.all.iter().filter(|split| pair.iter().all(|name| split.row(name).is_some())).count();
        let mut fields = vec![
            field("name", "method", Text(pair[0].to_owned())),
            field("minus", "minus", Text(pair[1].to_owned())),
            field("runs", "splits", Count(shared)),
        ];
        fields.extend(SCORES[..4].iter().map(|&(key, heading, score)| {
            field(key, heading_for_task(key, heading, splits.is_regression), cell(splits.difference(pair, score)))
        }));
        (shared > 0).then_some(fields)
    };
    let later = |first: usize| (first + 1..names.len()).map(move |second| [second, first]);
    (0..names.len()).flat_map(later).filter_map(|pair| pair_fields(pair.map(|place| names[place]))).collect()
}

/// summary.json.
pub fn json(splits: &Splits) -> Value {
    let describe_split = |withheld_only: bool| {
        Vec::from_iter(splits.all.iter().filter(|split| split.is_withheld || !withheld_only).map(|split| &split.name))
    };
    flattened(json!({
        "format": FORMAT,
        "version": env!("CARGO_PKG_VERSION"),
        "runs": describe_split(false),
        "withheld": describe_split(true),
        "scoreboard": splits.methods().into_iter().map(|row| json_object(&fields(splits, row))).collect::<Value>(),
        "differences": pairs(splits, WithError).iter().map(|pair| json_object(pair)).collect::<Value>(),
        "notes": gaps(splits),
    }))
}

/// Among the methods that every split has: the one with the lowest mean, and any that the splits do not tell from it.
fn leaders(splits: &Splits, methods: &[&Row], score: Score) -> String {
    let (mut ranked, unranked): (Vec<&str>, Vec<&str>) =
        methods.iter().map(|row| &*row.name).partition(|name| splits.is_complete(name, score));
    ranked.sort_by(|a, b| splits.mean(a, score).value.total_cmp(&splits.mean(b, score).value));
    let Some((&best, rest)) = ranked.split_first() else { return "unknown".to_owned() };
    let near = Vec::from_iter(rest.iter().filter(|name| !splits.is_worse([name, best], score)));
    let mut text = best.to_owned();
    if rest.is_empty() {
        text += ", the only one that is ranked";
    } else if !near.is_empty() {
        text += &format!(" on average, but the splits do not show it to be ahead of {}", listed(&near));
    }
    if !unranked.is_empty() {
        text += &format!(" (not ranked, for want of a score in some split: {})", listed(&unranked));
    }
    text
}

/// Which methods are missing from which split, and where the posterior is withheld.
fn gaps(splits: &Splits) -> Vec<String> {
    let methods = splits.methods().into_iter().filter(|row| row.is_ranked() && !row.is_baseline());
    let mut gaps: Vec<String> = methods
        .map(|row| (&row.name, splits.lacking(&row.name)))
        .filter(|(_, lacking)| !lacking.is_empty())
        .map(|(name, lacking)| {
            format!(
                "`{name}` is missing from {}, so it is not ranked, and its means are over the other splits.",
                lacking.join(", ")
            )
        })
        .collect();
    gaps.extend(splits.all.iter().filter(|split| split.is_withheld).map(|split| {
        format!(
            "The posterior of {} failed its checks or did not fit the budget, so that split is left out of every score that needs the posterior or its noise.",
            split.name
        )
    }));
    gaps
}

/// The answer, the table and what it lacks.
pub fn brief(splits: &Splits) -> Page {
    let all = splits.methods();
    let methods: Vec<&Row> = all.iter().copied().filter(|row| !row.is_baseline()).collect();
    let rivals: Vec<&Row> = methods.iter().copied().filter(|row| row.is_ranked()).collect();
    let answer = Element::Answer(
        format!(
            "Nearest to the posterior: {}. Lowest test log loss: {}.",
            leaders(splits, &rivals, DISTANCE),
            leaders(splits, &methods, LOG_LOSS)
        ),
        "One method is ahead of another only if the 95% interval of their paired differences leaves out 0.".to_owned(),
    );
    let guide = |kind: Kind| {
        let found = splits.mean(&all.iter().find(|row| row.kind == kind)?.name, DISTANCE);
        Some(with_error(found.value, found.error()))
    };
    let scale = guide(Kind::Floor).zip(guide(Kind::Prior));
    let caption = format!(
        "Means over {} splits, ± one standard error, in the label's own units. The distance is between a method's predictions and the posterior's{}.",
        splits.all.len(),
        scale
            .map(|(floor, prior)| format!(": the sampling floor is {floor}, and the prior is at {prior}"))
            .unwrap_or_default()
    );
    let mut columns = vec!["name", "rmse", "accuracy", "log_loss", "distance", "spread_ratio", "noise"];
    if methods.iter().any(|row| !splits.lacking(&row.name).is_empty()) {
        columns.push("runs");
    }
    let table = Table::new(caption, methods.iter().map(|row| fields(splits, row)))
        .with_csv(all.iter().map(|row| fields(splits, row)))
        .with_latex_rows(methods.iter().map(|row| chosen(fields(splits, row), &columns)))
        .saved_as("scoreboard");
    Page::new(
        "How do the methods compare over the splits?",
        vec![answer, Element::Table(table), Element::List(gaps(splits))],
    )
}

/// `subject` says what the data and the model are.
pub fn page(splits: &Splits, subject: &str) -> Page {
    let mut page = brief(splits);
    page.elements.insert(0, Element::Text(subject.to_owned()));
    let place = |row: &&Row| Placed {
        name: row.name.clone(),
        kind: row.kind,
        distance: splits.mean(&row.name, DISTANCE),
        spread_ratio: splits.mean(&row.name, SPREAD_RATIO),
    };
    if splits.all.iter().any(|split| !split.is_withheld) {
        page.elements.push(Element::Figure(figures::distances(splits.methods().iter().map(place).collect())));
    }
    let shown = pairs(splits, Estimated);
    let with_errors = pairs(splits, WithError);
    if !shown.is_empty() {
        // The CSV has the standard errors first, and then the ends of the intervals.
        let with_both = with_errors.into_iter().map(|mut row| {
            let ends = |one: &Field| {
                let estimate = one.cell.estimate();
                [("low", estimate.low()), ("high", estimate.high())]
                    .map(|(end, value)| field(format!("{}_{end}", one.key), "", Cell::Number(value)))
            };
            row.extend(Vec::from_iter(row.iter().filter(|one| matches!(one.cell, WithError(_))).flat_map(ends)));
            row
        });
        let caption = "The first method's score minus the second's, split by split, with 95% intervals. One method is ahead of another only if the interval leaves out 0.";
        let table = Table::new(caption, shown).with_csv(with_both).saved_as("differences");
        page.elements.extend([heading("Paired differences"), Element::Table(table)]);
    }
    let describe_split = |split: &Split| {
        let name = split.link.clone().map_or_else(|| Text(split.name.clone()), |link| Link(split.name.clone(), link));
        vec![field("run", "run", name), field("withheld", "posterior withheld", Cell::flag(Some(split.is_withheld)))]
    };
    let runs = Table::new(
        "Each run is one split, and links to its own report if it has one.",
        splits.all.iter().map(describe_split),
    );
    page.elements.extend([heading("The splits"), Element::Table(runs.saved_as("splits"))]);
    page
}
