//! The results of `history`: the paper's Fig. 2 and Table 1.

use moonbayes_core::stats::Estimate;
use moonbayes_paper::analysis::history::{Checkpoint, ClusterHistory, History, SeedHistory};
use moonbayes_paper::cluster;

use super::figures::history as figures;
use super::table::Cell::{Count, Estimated, Number, Text};
use super::table::{Table, field};
use super::{Element, Page};
use crate::text::percent;

/// history.csv.
pub fn csv_table(history: &History) -> Table {
    let row = |seed_history: &SeedHistory, at: &Checkpoint| {
        let place = [
            ("seed", Count(seed_history.seed as usize)),
            ("cluster", Text(seed_history.cluster.map(cluster::name).unwrap_or_default())),
            ("epoch", Count(at.epoch)),
            ("step", Count(at.step as usize)),
        ];
        let values = [
            ("loss", at.loss),
            ("test_loss", at.test_loss),
            ("displacement", at.displacement),
            ("llc", at.llc),
            ("llc_se", at.llc_se),
        ];
        place
            .into_iter()
            .chain(values.map(|(key, value)| (key, Number(value))))
            .map(|(key, cell)| field(key, "", cell))
            .collect()
    };
    Table::new(
        "",
        history
            .seeds
            .iter()
            .flat_map(|seed_history| seed_history.checkpoints.iter().map(move |at| row(seed_history, at))),
    )
}

fn table1(history: &History, localization: f64) -> Table {
    let row = |group: &ClusterHistory| {
        vec![
            field("cluster", "cluster", Text(group.name.clone())),
            field("seeds", "seeds", Count(group.seeds)),
            field("not_at_a_minimum", "left out: λ < 0", Count(group.not_at_a_minimum)),
            field("llc", "λ", Estimated(group.llc)),
            field("mean_llc", "λ over time", Estimated(group.mean_llc)),
            field("d_s", "d_s", Estimated(group.d_s)),
            field("alpha", "α", Estimated(group.alpha)),
            field("r_squared", "R-squared", Number(group.r_squared)),
            field("lemma_3_4", "Lemma 3.4 holds", Estimated(group.lemma_3_4)),
            field("corollary_3_3", "Corollary 3.3 holds", Estimated(group.corollary_3_3)),
        ]
    };
    let caption = format!(
        "Table 1. Means over seeds, with 95% intervals, at γ = {localization}. d_s is from the regression of Eq. 17, log R = d_s/(2λ)·log t + c."
    );
    Table::new(caption, history.clusters.iter().chain([&history.all]).map(row)).saved_as("table1").transposed()
}

pub fn page(history: &History, localization: f64) -> Page {
    let share =
        |share: Estimate| format!("{} [{}, {}]", percent(share.value), percent(share.low()), percent(share.high()));
    let all = &history.all;
    let verdict = match all.seeds {
        0 => "No seed ends near a minimum, so neither inequality can be judged.".to_owned(),
        seeds => format!(
            "Of {seeds} seeds, Lemma 3.4 (d_s ≤ λ) holds for {}, and Corollary 3.3 (d_s ≤ the mean of λ over time) for {}. Since d_s = 2λα, the lemma says only that α ≤ ½.",
            share(all.lemma_3_4),
            share(all.corollary_3_3)
        ),
    };
    let drawn = [figures::over_training(history, localization), figures::fig2a(history), figures::fig2b(history)];
    let elements = [Element::Table(table1(history, localization)), Element::Verdict(verdict)]
        .into_iter()
        .chain(drawn.map(Element::Figure));
    Page::new("The LLC over training", elements.collect())
}
