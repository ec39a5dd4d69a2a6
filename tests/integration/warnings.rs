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
    assert_warned(
        &lab,
        &[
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
        ],
    );
}

#[test]
#[ignore = "slow"]
fn a_doubtful_landscape_says_why() {
    let wells = |(flags, codes)| (format!("wells run --time 1 {flags}"), codes);
    assert_warned(
        &Lab::new(),
        &[
            ("--diffusion 1e-9", "grid_too_coarse inverted_weights"),
            ("--diffusion 1e-4", "evolution_too_coarse"),
            ("--loss (w^2-1)^2+w/3 --diffusion 0.05", "particles_not_settled few_draws"),
            ("--loss w^2/2+0.3*tanh(500*w) --diffusion 0.3", "particles_disagree"),
        ]
        .map(wells),
    );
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

/// The words in the quoted text of each call of this function.
fn quoted_in_calls<'a>(source: &'a str, function: &str) -> Vec<&'a str> {
    let mut words = Vec::new();
    for (start, _) in source.match_indices(function).filter(|(start, _)| !source[..*start].ends_with('!')) {
        let mut depth = 0;
        let closes = |letter: char| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            letter == ')' && depth == 0
        };
        let call = source[start..].split(closes).next().unwrap();
        words.extend(call.split('"').skip(1).step_by(2).flat_map(str::split_whitespace));
    }
    words
}

/// The codes that some test requires to be given. A code that is only mentioned, or required to be absent, does not count.
fn required_codes(source: &str) -> BTreeSet<&str> {
    let mut codes =
        BTreeSet::from_iter(["assert_gives(", "assert_warned("].iter().flat_map(|call| quoted_in_calls(source, call)));
    let assertions = source.split(';').filter(|statement| statement.contains("assert") && !statement.contains("||"));
    codes.extend(assertions.flat_map(|statement| quoted_in_calls(statement, "warns(")));
    // The terminal gives a code in brackets.
    let printed = ["assert_has(", "advice("].iter().flat_map(|call| quoted_in_calls(source, call));
    codes.extend(printed.filter_map(|word| word.strip_prefix('[')?.strip_suffix(']')));
    codes
}

/// The manual's table is what scripts go by.
#[test]
fn every_warning_is_in_the_manual_and_required_by_a_test() {
    let example = "assert!(warns(a, 'one') && !warns(f(b), 'two')); assert!(warns(a, 'three') || b); x('four'); advice(a, '[five]')";
    assert_eq!(required_codes(&example.replace('\'', "\"")), BTreeSet::from(["one", "five"]));

    let text = |folder: &str| -> String {
        files_under(&in_tests(folder)).values().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
    };
    let read = |file: &str| std::fs::read_to_string(in_tests(file)).unwrap();
    let (manual, source) = (read("../docs/results.md"), text("../src/report/warnings"));
    let tests = text("integration") + &read("../src/report/warnings/tests.rs");
    let calls = ["Warning::new(", "with_remedy(", "of_too_few_solutions(", "of_density(", "matching("];
    let after_calls = calls.iter().flat_map(|call| source.split(call).skip(1));
    let codes = after_calls.filter_map(|rest| rest.trim_start().strip_prefix('"'));
    let codes: Vec<&str> =
        codes.filter_map(|rest| rest.split('"').next()).chain(["feature_scale", "target_scale"]).collect();
    assert!(codes.len() > 50);
    let required = required_codes(&tests);
    let undocumented = Vec::from_iter(codes.iter().filter(|code| !manual.contains(&format!("`{code}`"))));
    let untested = Vec::from_iter(codes.iter().filter(|code| !required.contains(*code)));
    assert!(
        undocumented.is_empty() && untested.is_empty(),
        "not in the manual: {undocumented:?}; no test: {untested:?}"
    );
}
