//! What decided where the seeds ended.

use moonbayes_paper::analysis::twins::{DecidingFactor, MissingTwins, TwinAgreement};
use moonbayes_paper::dynamics::twins::{MAX_STEPS, noiseless_stride};

use super::Section;
use crate::report::advice::Advisor;
use crate::report::figures::twins as figures;
use crate::report::table::Cell::{Count, Estimated, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{Element, fold, heading};
use crate::summary::Summary;
use crate::text::{percent, two_places};

fn answered(twins: &TwinAgreement) -> Element {
    let deciding_factor = match twins.memory.deciding_factor() {
        DecidingFactor::Start => "Its initialization.",
        DecidingFactor::Noise => "SGD's noise: the initialization is forgotten.",
        DecidingFactor::Both => "Both its initialization and SGD's noise.",
    };
    let clusters = format!(
        ", and {} end in the same cluster ({} would by chance)",
        percent(twins.same_cluster.value),
        percent(twins.chance)
    );
    let reason = format!(
        "When retrained with other batches, a seed's memory of its initialization (0 is none, 1 is full) is {} in weights and {} in predictions{}.",
        two_places(twins.memory.weights.value),
        two_places(twins.memory.function.value),
        if twins.same_cluster.value.is_nan() { "" } else { &clusters }
    );
    Element::Answer(format!("What decides where a seed ends? {deciding_factor}"), reason)
}

pub fn why(absence: MissingTwins, advisor: &Advisor) -> String {
    match absence {
        MissingTwins::Imported => "Imported networks have no initialization to retrain from.".to_owned(),
        MissingTwins::NoneAsked => "twins.seeds is 0.".to_owned(),
        MissingTwins::NotRun => format!("They have not all been trained; run `{}`.", advisor.command("study")),
        MissingTwins::NotPlainSgd => "With momentum or Adam, taking the noise away changes the step itself.".to_owned(),
        MissingTwins::TooCostly => format!(
            "At this learning rate and with so many batches an epoch, each would cost over {MAX_STEPS} seeds' training."
        ),
        MissingTwins::TooFew => "Fewer than three pairs are there and have not diverged.".to_owned(),
    }
}

pub fn section(summary: &Summary, advisor: &Advisor) -> Section {
    if summary.overview.sgd.is_none() {
        return Section::default();
    }
    let Some(twins) = summary.twins() else {
        return Section::default();
    };
    let kinds = [("noiseless", &twins.noiseless), ("reshuffled", &twins.reshuffled)];
    let mut present = Vec::new();
    let mut page = vec![ heading("What decides where SGD ends?"),
        Element::Text(
            "Twins are trained from a seed's own initialization: `reshuffled` with other batches and noise, and `noiseless` by full-batch gradient descent. \
             Memory is 1 if a twin ends where its seed did, and 0 if it is no nearer to its seed than to any other, as in a steady state."
                .to_owned(),
        ),
    ];
    page.extend(summary.reshuffled_twins().map(answered));
    for (name, kind) in kinds {
        match kind {
            Ok(twins) => present.push((name, twins)),
            Err(absence) => {
                page.push(Element::Text(format!("There are no `{name}` twins. {}", why(*absence, advisor))));
            }
        }
    }

    if let (Ok(some), Ok(all)) = (&twins.noiseless, &twins.reshuffled)
        && noiseless_stride(summary.overview.n) > 1
        && some.seeds < all.seeds
    {
        page.push(Element::Text(format!(
            "Only {} of the {} seeds have a `noiseless` twin, since its cost grows with the square of the rows.",
            some.seeds, all.seeds
        )));
    }
    let table = || (!present.is_empty()).then(|| Element::Table(table(&present)));
    page.extend(
        table().into_iter().flat_map(|table| [fold("The twins"), table, Element::Figure(figures::memory(&present))]),
    );
    let lead = summary.reshuffled_twins().map(answered).into_iter().collect();
    Section { page, lead, tables: table().into_iter().collect(), ..Section::default() }
}

fn table(kinds: &[(&str, &TwinAgreement)]) -> Table {
    let row = |&(name, twins): &(&str, &TwinAgreement)| {
        vec![
            field("twin", "twin", Text(name.to_owned())),
            field("seeds", "seeds", Count(twins.seeds)),
            field("same_cluster", "in the seed's cluster", Estimated(twins.same_cluster)),
            field("chance", "by chance", Number(twins.chance)),
            field("mass_tv", "difference in cluster masses", Estimated(twins.mass_tv)),
            field("memory_weights", "memory in weights", Estimated(twins.memory.weights)),
            field("memory_function", "memory in predictions", Estimated(twins.memory.function)),
        ]
    };
    Table::new(
        "Twins beside their seeds, with 95% intervals. Masses are compared by total variation.",
        kinds.iter().map(row),
    )
    .saved_as("twins")
    .transposed()
}
