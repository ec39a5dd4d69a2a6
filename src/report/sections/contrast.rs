//! How the solutions differ from the posterior's draws.

use moonbayes_core::stats::{Estimate, Interval};
use moonbayes_core::two_sample::spaces::FeatureSpace;
use moonbayes_core::two_sample::{Answer, THRESHOLD};
use moonbayes_paper::analysis::balance::Balance;
use moonbayes_paper::analysis::classifier_test::{ClassifierTest, Need, RungTest};
use moonbayes_paper::analysis::contrast::{Contrast, Feature, Spread};
use moonbayes_paper::analysis::results::Answers;

use super::Section;
use crate::report::Element::{self, Figure};
use crate::report::advice::Advisor;
use crate::report::figures::classifier_test as figures;
use crate::report::table::Cell::{Count, Estimated, Number, Text};
use crate::report::table::{Table, field};
use crate::report::{fold, heading};
use crate::summary::Summary;
use crate::text::{name_of, number};

/// The number of features to name and plot.
const NAMED: usize = 3;
const NO_BALANCE: &str =
    "The balance identity is for hidden ReLU or linear units only, since no others can be rescaled.";

/// Why there is no balance, or what it is of if not the parameters themselves.
pub fn balance_note(answers: &Answers) -> Option<&'static str> {
    if answers.balance.is_empty() {
        return Some(NO_BALANCE);
    }
    answers.is_scaled.then_some("The prior has several σ, so this is the balance of the parameters over their σ.")
}

pub fn name(feature: Feature) -> String {
    match feature {
        Feature::Loss => "loss".to_owned(),
        Feature::Norm(layer) => format!("norm of layer {layer}"),
        Feature::DeadUnits(layer) => format!("inactive units in layer {layer}"),
        Feature::Balance(layer) => format!("balance of layer {layer}"),
    }
}

/// The features that best separate the solutions from the nearest candidate, unless the test found no difference.
pub fn differences(classifier_test: &ClassifierTest) -> Option<String> {
    let separating =
        classifier_test.contrasts.features.iter().take(NAMED).filter(|contrast| contrast.separation() > THRESHOLD);
    let described = |contrast: &Contrast| {
        format!(
            "{} ({} against {})",
            name(contrast.feature),
            number(contrast.sgd.median),
            number(contrast.tempered.unwrap_or(contrast.smc).median)
        )
    };
    let described = separating.map(described).collect::<Vec<_>>();
    let whose = match classifier_test.matched {
        Some(matched) if matched.nbeta.value == 0.0 => "prior's draws",
        Some(_) => "tempered posterior",
        None => "posterior's draws",
    };
    (classifier_test.tempered.answer != Answer::Yes
        && classifier_test.tempered.need != Some(Need::PassingChecks)
        && !described.is_empty())
    .then(|| format!("The solutions differ most from the {whose} in these medians: {}.", described.join(", ")))
}

pub fn section(summary: &Summary, _: &Advisor) -> Section {
    let Some(answers) = summary.answers() else { return Section::default() };
    if summary.solutions() == 0 {
        return Section::default();
    }
    let note = answers.balance.is_empty().then_some(NO_BALANCE);
    let balance = || {
        Some(note.map_or_else(
            || Element::Table(balance(&answers.balance, answers.is_scaled)),
            |note| Element::Text(note.to_owned()),
        ))
    };
    let mut page = Vec::new();
    let mut tables = Vec::new();
    if let Some(classifier_test) = &answers.classifier_test {
        let shown: Vec<_> =
            classifier_test.contrasts.features.iter().zip(&classifier_test.contrasts.histograms).collect();
        let (loss, others): (Vec<_>, Vec<_>) =
            shown.into_iter().partition(|(contrast, _)| contrast.feature == Feature::Loss);

        page.extend(loss.iter().map(|(_, histogram)| Figure(figures::losses(histogram, classifier_test))));
        let others: Vec<_> =
            others.into_iter().take(NAMED).map(|(contrast, histogram)| (name(contrast.feature), histogram)).collect();
        page.extend([
            Figure(figures::differences(&others, classifier_test)),
            Element::Table(features(classifier_test)),
        ]);
        tables.extend([Element::Table(by_rung(classifier_test)), Element::Table(features(classifier_test))]);
    }
    if answers.classifier_test.is_none() && note.is_some() {
        return Section::default();
    }
    page.extend(
        balance()
            .into_iter()
            .chain(answers.classifier_test.iter().map(|classifier_test| Element::Table(by_rung(classifier_test)))),
    );
    page.insert(
        0,
        if answers.classifier_test.is_some() {
            fold("How the two differ")
        } else {
            heading("The balance of the hidden units")
        },
    );
    Section { page, tables: tables.into_iter().chain(balance()).collect(), ..Section::default() }
}

fn by_rung(classifier_test: &ClassifierTest) -> Table {
    let row = |test: &RungTest| {
        let bounds = FeatureSpace::BOTH
            .iter()
            .zip(test.two_sample.bounds)
            .map(|(space, bound)| field(name_of(space), name_of(space), Estimated(bound.total_variation())));
        [field("nbeta", "nβ", Number(test.nbeta))]
            .into_iter()
            .chain(bounds)
            .chain([field("floor", "sampling floor", Number(test.floor))])
            .collect()
    };
    let caption = "The least total variation that a classifier shows between the solutions and each tempered posterior, from their weights and from their predictions, and the sampling floor.";
    Table::new(caption, classifier_test.by_rung.iter().map(row)).saved_as("two_sample")
}

fn features(classifier_test: &ClassifierTest) -> Table {
    let row = |contrast: &Contrast| {
        let unknown = Spread { median: f64::NAN, range: [f64::NAN; 2], separation: f64::NAN };
        let spread =
            |spread: Spread| Estimated(Estimate::new(spread.median, Interval(spread.range[0], spread.range[1])));
        vec![
            field("feature", "feature", Text(name(contrast.feature))),
            field("sgd", "SGD", spread(contrast.sgd)),
            field("smc", "posterior", spread(contrast.smc)),
            field("smc_separation", "KS", Number(contrast.smc.separation)),
            field("tempered", "tempered posterior", spread(contrast.tempered.unwrap_or(unknown))),
            field("tempered_separation", "KS", Number(contrast.tempered.unwrap_or(unknown).separation)),
        ]
    };
    let caption = "Each feature's median and middle 90%. KS is its Kolmogorov–Smirnov distance from SGD's: 0 if alike, and 1 with no overlap.";
    Table::new(caption, classifier_test.contrasts.features.iter().map(row)).saved_as("differences")
}

fn balance(layers: &[Balance], is_scaled: bool) -> Table {
    let row = |layer: &Balance| {
        vec![
            field("layer", "hidden layer", Count(layer.layer)),
            field("exact", "exact", Number(layer.exact)),
            field("smc", "posterior (smc)", Estimated(layer.smc)),
            field("sgd", "SGD", Estimated(layer.sgd)),
        ]
    };
    let caption = "Balance: a unit's squared incoming norm less its squared outgoing norm, as a mean. Every tempered posterior has the exact value, which is proportional to σ². So it checks SMC, and a wrong sign under SGD rules out every σ and β.";
    let scaled = "Scaled balance: with each parameter over its σ, a unit's squared incoming norm less its squared outgoing norm, as a mean. Every tempered posterior has the exact value, so it checks SMC.";
    Table::new(if is_scaled { scaled } else { caption }, layers.iter().map(row)).saved_as("balance")
}
