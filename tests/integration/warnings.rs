//! Warnings that no other test is about. Each appears in a run that deserves it, and not in every run.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Lab, files_under, in_tests, table, warns};

/// `cases` are commands, each with codes that it must give.
fn assert_warned(lab: &Lab, cases: &[(String, &str)]) {
    let summaries: Vec<Value> = cases.iter().map(|(command, _)| lab.json(command)).collect();
    for ((command, codes), summary) in cases.iter().zip(&summaries) {
        for code in codes.split_whitespace() {
            assert!(warns(summary, code), "`{command}` did not give {code}: {}", summary["warnings"]);
            assert!(!summaries.iter().all(|summary| warns(summary, code)), "every run gave {code}");
        }
    }
}

#[test]
fn a_doubtful_study_says_why() {
    let lab = Lab::new();
    lab.write("lone.csv", "a,y\n0.1,cat\n0.2,cat\n1,dog\n1.2,dog\n-1,dgo\n");
    ["train", "llc", "sample"]
        .iter()
        .for_each(|stage| drop(lab.run(&format!("{stage} untwinned --config small.toml"))));
    let study = |run: &str, flags: &str| format!("study {run} --config small.toml {flags}");
    let linear = |run: &str, flags: &str| study(run, &format!("--set network.hidden=[] --seeds 8 {flags}"));
    let cases = [
        (
            study("usual", "--beta fit"),
            "waic_unreliable few_draws sgld_not_converged xi_not_identified low_coverage \
             unstable_clusters few_effective_solutions drifting",
        ),
        (study("few", "--beta fit --seeds 20"), "beta_not_identified"),
        (linear("lone", "--data lone.csv"), "lone_class"),
        (linear("single", "--set smc.replicates=1 --set sgd.momentum=0.5"), "smc_uncertain not_plain_sgd"),
        (study("fine", "--xi 0.01"), "inverted_weights"),
        (linear("wild", "--lr 1.5 --set sgd.batch=1 --beta fit"), "one_cluster beta_not_fitted no_power_law"),
        // The first step overshoots, and the weights then come back.
        (
            linear("shrinking", "--lr 10 --set sgd.batch=65 --set sgd.weight_decay=0.01 --xi 0.5"),
            "alpha_not_positive d_undefined",
        ),
        ("compare untwinned".to_owned(), "twins_missing"),
        ("train plain --config small.toml".to_owned(), ""),
    ];
    assert_warned(&lab, &cases);
}

#[test]
fn a_doubtful_landscape_says_why() {
    let cases = [
        ("--diffusion 1e-9", "grid_too_coarse inverted_weights"),
        ("--diffusion 1e-4", "evolution_too_coarse"),
        ("--loss (w^2-1)^2+w/3 --diffusion 0.05", "particles_not_settled few_draws"),
        ("--loss w^2/2+0.3*tanh(500*w) --diffusion 0.3", "particles_disagree"),
    ];
    assert_warned(&Lab::new(), &cases.map(|(flags, codes)| (format!("wells run --time 1 {flags}"), codes)));
}

#[test]
fn judged_networks_that_predict_nothing_are_doubted() {
    let lab = Lab::new();
    lab.write("line.csv", table("x,y", 20, |i| format!("{},{}", f64::from(i) / 5.0 - 2.0, i / 10)));
    let flags = "--config small.toml --data line.csv --set network.hidden=[]";
    lab.run(&format!("train trained {flags}"));
    lab.run(&format!("train untrained {flags} --lr 1e-9 --epochs 1"));
    let judge = |method: &str| format!("judge run {method}={method} {flags}");
    assert_warned(&lab, &[(judge("trained"), ""), (judge("untrained"), "method_at_chance")]);
}

/// The manual's table is what scripts go by.
#[test]
fn every_warning_is_in_the_manual_and_in_a_test() {
    let text = |folder: &str| -> String {
        files_under(&in_tests(folder)).values().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
    };
    let words = |text: &str| -> BTreeSet<String> {
        text.split(|c: char| !c.is_ascii_lowercase() && c != '_').map(str::to_owned).collect()
    };
    let (manual, source) = (words(&text("../docs")), text("../src/report/doubts"));
    let unit_tests = std::fs::read_to_string(in_tests("../src/report/doubts/tests.rs")).unwrap();
    let tested = words(&(text("integration") + &unit_tests));
    let calls = ["Doubt::new(", "with_remedy(", "of_too_few_solutions(", "of_density(", "matching("];
    let after_calls = calls.iter().flat_map(|call| source.split(call).skip(1));
    let codes = after_calls.filter_map(|rest| rest.trim_start().strip_prefix('"'));
    let codes: Vec<&str> = codes.filter_map(|rest| rest.split('"').next()).collect();
    assert!(codes.len() > 50);
    for code in codes {
        assert!(manual.contains(code), "{code} is not in the manual");
        assert!(tested.contains(code), "{code} has no test");
    }
}
