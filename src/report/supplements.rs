//! The results of the LLC's calibration and of the lemma's test.

use moonbayes_paper::cluster;
use moonbayes_paper::dynamics::sgd::Sampling;
use moonbayes_paper::measure::calibration::{Calibration, GridPoint};
use moonbayes_paper::measure::lemma::{AGREEMENT, LemmaTest};
use moonbayes_paper::measure::llc::LlcSettings;

use super::advice::{Advisor, MORE};
use super::notes::rate_of_measured_d;
use super::table::Cell::{Count, Estimated, Number, Text};
use super::table::{Table, field};
use super::{Element, Page};
use crate::report::figures::supplements;
use crate::text::{name_of, yes_or_no};

pub fn calibration(calibration: &Calibration, settings: &LlcSettings) -> Page {
    let row = |trial: &GridPoint| {
        vec![
            field("localization", "γ", Number(trial.localization)),
            field("step", "ε", Number(trial.step)),
            field("llc", name_of(calibration.sampler), Estimated(trial.check.llc)),
            field("hmc", "HMC", Estimated(trial.check.hmc)),
            field("error", "RMS gap", Number(trial.error)),
            field("diverged_chains", "diverged", Count(trial.diverged_chains)),
            field("negative", "negative", Count(trial.negative)),
            field("agrees", "agrees", Text(yes_or_no(trial.check.agrees))),
        ]
    };
    let caption = format!(
        "The mean LLC of {} solutions at each localization γ and step ε, with 95% intervals.",
        calibration.seeds.len()
    );
    let advice = calibration.recommended.as_ref().map_or(
        "No step both agrees with HMC and gives positive values. Train for longer, or use --set llc.sampler=hmc."
            .to_owned(),
        |best| format!("Recommended: --set llc.localization={} --set llc.step={:e}", best.localization, best.step),
    );
    let elements = vec![
        Element::Table(Table::new(caption, calibration.trials.iter().map(row)).saved_as("calibration")),
        Element::Figure(supplements::calibration(calibration, settings.localization)),
        Element::Verdict(advice),
    ];
    Page::new("Calibration of the LLC", elements)
}

/// The page for a test of `members` solutions from each cluster, run for `length` epochs.
pub fn lemma(tests: &[Vec<LemmaTest>], advisor: &Advisor, members: usize, length: usize) -> Page {
    let settings = &advisor.settings.sgd;
    let longer = advisor
        .command("lemma")
        .with_option("members", &members.to_string())
        .with_option("length", &(MORE * length).to_string());
    let row = |cluster: usize, test: &LemmaTest| {
        vec![
            field("cluster", "cluster", Text(cluster::name(cluster))),
            field("seed", "seed", Count(test.seed as usize)),
            field("sample_size", "1/D", Number(test.sample_size)),
            field("sgd_loss", "loss under SGD", Estimated(test.sgd.mean)),
            field("hmc_loss", "loss under HMC", Estimated(test.hmc.mean)),
            field("distance", "KS distance", Number(test.distance)),
            field("noise", "by chance", Number(test.noise)),
            field(
                "agrees",
                "agrees",
                Text(if test.settled { yes_or_no(test.agrees) } else { "not settled".to_owned() }),
            ),
            field("tether", "", Number(test.tether)),
        ]
    };
    let rows = tests.iter().enumerate().flat_map(|(cluster, tests)| tests.iter().map(move |test| row(cluster, test)));
    let caption = format!(
        "SGD carried on from a solution, beside HMC at sample size 1/D, with the same localization around that solution for both. They agree if the Kolmogorov–Smirnov distance is at most {AGREEMENT}."
    );
    let agreeing = tests.iter().flatten().filter(|test| test.agrees).count();
    let all = tests.iter().flatten().count();
    let settled = tests.iter().flatten().filter(|test| test.settled).count();
    let mut elements = vec![
        Element::Table(Table::new(caption, rows).saved_as("lemma")),
        Element::Figure(supplements::lemma(tests)),
        Element::Verdict(format!(
            "The distributions of loss agree at {agreeing} of the {settled} solutions at which both have settled."
        )),
    ];
    if settled < all {
        elements.push(Element::Text(format!(
            "{} of {all} have not settled, and are not judged. A longer test may settle them: `{longer}`.",
            all - settled
        )));
    }
    elements.extend(
        rate_of_measured_d(settings).map(|rate| Element::Text(rate + " SGD is carried on at that first rate.")),
    );
    if settings.sampling == Sampling::Shuffle && settings.temperature == 0.0 {
        let command = advisor.in_new_folder("sgd.sampling", "replace".to_owned()).unwrap_or_default();
        elements.push(Element::Text(format!("D assumes batches drawn with replacement, and this run reshuffles. For the lemma's own case, train with `{command}`.")));
    }
    Page::new("Lemma 3.3 inside a cluster", elements)
}
