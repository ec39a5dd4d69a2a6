//! The table of a Bayesian deep learning paper: each method's scores, averaged over the splits of one table.

use moonbayes_core::two_sample::Answer;
use serde_json::{Value, json};

use super::figures::scoreboard::{self as figures, Placed};
use super::sections::scoreboard::{noise_field, of_the_task};
use super::table::Cell::{self, Count, Text, WithError, Worded};
use super::table::{Field, Table, chosen, field, json_object};
use super::{Element, Page, flattened, heading};
use crate::settings::FORMAT;
use crate::summary::scoreboard::{Kind, Row};
use crate::summary::splits::{DISTANCE, LOG_LOSS, Score, Splits};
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
    Worded(given.collect::<Vec<_>>().join(", "), counts.into_iter().collect())
}

fn fields(splits: &Splits, method: &Row) -> Vec<Field> {
    let (name, lacking) = (&method.name, splits.lacking(&method.name));
    let mut fields = vec![
        field("name", "method", Text(name.clone())),
        field("runs", "splits", Count(splits.all.len() - lacking.len())),
    ];
    fields.extend(SCORES.map(|(key, heading, score)| {
        field(key, of_the_task(key, heading, splits.is_regression), WithError(splits.mean(name, score)))
    }));
    let rows = || splits.all.iter().filter_map(|split| split.row(name));
    let is_uniform = rows().all(|row| row.has_own_noise == method.has_own_noise);
    fields.push(noise_field(is_uniform.then_some(method.has_own_noise), splits.is_regression));
    fields.push(field("answers", "follows the posterior?", answers(splits, name)));
    fields.extend([field("kind", "", Text(name_of(method.kind))), field("missing", "", Cell::list(lacking))]);
    fields
}

/// Every two methods that share a split.
fn pairs(splits: &Splits) -> Vec<Vec<Field>> {
    let names: Vec<&str> = splits.methods().into_iter().filter(|row| !row.is_guide()).map(|row| &*row.name).collect();
    let of_pair = |pair: [&str; 2]| {
        let shared = splits.all.iter().filter(|split| pair.iter().all(|name| split.row(name).is_some())).count();
        let mut fields = vec![
            field("name", "method", Text(pair[0].to_owned())),
            field("minus", "minus", Text(pair[1].to_owned())),
            field("runs", "splits", Count(shared)),
        ];
        fields.extend(SCORES[..4].iter().map(|&(key, heading, score)| {
            field(key, of_the_task(key, heading, splits.is_regression), WithError(splits.difference(pair, score)))
        }));
        (shared > 0).then_some(fields)
    };
    let later = |first: usize| (first + 1..names.len()).map(move |second| [second, first]);
    (0..names.len()).flat_map(later).filter_map(|pair| of_pair(pair.map(|place| names[place]))).collect()
}

/// summary.json.
pub fn json(splits: &Splits) -> Value {
    let of_split = |withheld_only: bool| {
        Vec::from_iter(splits.all.iter().filter(|split| split.is_withheld || !withheld_only).map(|split| &split.name))
    };
    flattened(json!({
        "format": FORMAT,
        "version": env!("CARGO_PKG_VERSION"),
        "runs": of_split(false),
        "withheld": of_split(true),
        "scoreboard": splits.methods().into_iter().map(|row| json_object(&fields(splits, row))).collect::<Value>(),
        "differences": pairs(splits).iter().map(|pair| json_object(pair)).collect::<Value>(),
        "notes": gaps(splits),
    }))
}

/// The method with the lowest mean, and those that its paired differences do not tell from it.
fn leaders(splits: &Splits, methods: &[&Row], score: Score) -> String {
    let scored: Vec<&str> =
        methods.iter().map(|row| &*row.name).filter(|name| !splits.mean(name, score).value.is_nan()).collect();
    let is_beaten = |name: &str| scored.iter().any(|other| splits.difference([name, other], score).low() > 0.0);
    match scored.iter().copied().filter(|name| !is_beaten(name)).collect::<Vec<_>>()[..] {
        [] => "unknown".to_owned(),
        [one] => one.to_owned(),
        ref several => format!("one of {}", listed(several)),
    }
}

/// Which methods are missing from which split, and where the posterior is withheld.
fn gaps(splits: &Splits) -> Vec<String> {
    let methods = splits.methods().into_iter().filter(|row| row.is_rival() && !row.is_guide());
    let mut gaps: Vec<String> = methods
        .map(|row| (&row.name, splits.lacking(&row.name)))
        .filter(|(_, lacking)| !lacking.is_empty())
        .map(|(name, lacking)| {
            format!("`{name}` is missing from {}, so its means are over the other splits.", lacking.join(", "))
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
    let methods: Vec<&Row> = all.iter().copied().filter(|row| !row.is_guide()).collect();
    let rivals: Vec<&Row> = methods.iter().copied().filter(|row| row.is_rival()).collect();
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
        scale.map(|(floor, prior)| format!(": exact draws score {floor}, and the prior {prior}")).unwrap_or_default()
    );
    let mut columns = vec!["name", "rmse", "accuracy", "log_loss", "distance", "spread_ratio", "noise"];
    columns.extend(methods.iter().any(|row| !splits.lacking(&row.name).is_empty()).then_some("runs"));
    let table = Table::new(caption, methods.iter().map(|row| fields(splits, row)))
        .with_sheet(all.iter().map(|row| fields(splits, row)))
        .for_a_paper(methods.iter().map(|row| chosen(fields(splits, row), &columns)))
        .saved_as("scoreboard");
    Page::new(
        "How do the methods compare over the splits?",
        vec![answer, Element::Table(table), Element::List(gaps(splits))],
    )
}

pub fn page(splits: &Splits) -> Page {
    let mut page = brief(splits);
    let place = |row: &&Row| Placed {
        name: row.name.clone(),
        kind: row.kind,
        distance: splits.mean(&row.name, DISTANCE),
        spread_ratio: splits.mean(&row.name, SPREAD_RATIO),
    };
    if splits.all.iter().any(|split| !split.is_withheld) {
        page.elements.push(Element::Figure(figures::distances(splits.methods().iter().map(place).collect())));
    }
    let (pairs, caption) =
        (pairs(splits), "The first method's score minus the second's, split by split, ± one standard error.");
    if !pairs.is_empty() {
        page.elements.extend([
            heading("Paired differences"),
            Element::Table(Table::new(caption, pairs).saved_as("differences")),
        ]);
    }
    let names: Vec<&str> = splits.all.iter().map(|split| &*split.name).collect();
    page.elements.push(Element::Text(format!("The splits are the runs `{}`.", names.join("`, `"))));
    page
}
