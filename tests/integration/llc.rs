//! The LLC that is reported by default is the one that long runs of HMC give.

use crate::support::{Lab, Number, assert_has, table, warns, wobble};

/// Returns the sampler that was chosen.
fn assert_default_is_right(lab: &Lab, run: &str, flags: &str) -> String {
    lab.run(&format!("train {run} {flags}"));
    let mean_and_error = |flags: &str| {
        let said = lab.json(&format!("llc {run} {flags}"))["llc"].take();
        let errors = lab.numbers(&format!("{run}/solutions.csv"), "llc_se");
        (
            said["mean"].number(),
            errors.iter().map(|error| error * error).sum::<f64>().sqrt() / errors.len() as f64,
            said,
        )
    };
    let (own, own_error, said) = mean_and_error("");
    let long = "--set llc.sampler=hmc --set llc.leapfrogs=128 --set llc.burn_in=12800 --set llc.steps=25600 --set llc.chains=4";
    let (exact, its_error, _) = mean_and_error(long);
    println!(
        "{run}: {own:.3} ± {own_error:.3} by {} with {} steps, and {exact:.3} ± {its_error:.3} by long HMC",
        said["sampler"], said["steps"]
    );
    assert!(
        (own - exact).abs() <= (0.05 * exact.abs()).max(3.0 * own_error.hypot(its_error)),
        "{run}: {own} for {exact}"
    );
    said["sampler"].as_str().unwrap().to_owned()
}

#[test]
fn where_the_quick_sampler_is_biased_another_is_used() {
    let lab = Lab::with_full_numbers();
    let flags = "--data sine --set data.n=64 --seeds 8";
    assert_eq!(assert_default_is_right(&lab, "sine", flags), "hmc");
    assert_has(
        &lab.run(
            "llc sine --set llc.sampler=corrected --set llc.steps=2304 --set llc.burn_in=768 --set llc.leapfrogs=16",
        )
        .err,
        "[llc_biased]",
    );
    assert_has(&lab.run("llc sine").out, "at nβ = 385 and γ = 30");
}

#[test]
#[ignore = "slow"]
fn the_default_is_right_on_the_moons_and_on_three_regressions() {
    let lab = Lab::new();
    let row = |i| {
        let (a, b) = (wobble(i), wobble(i + 500));
        format!("{a},{b},{}", 1.5 * (2.0 * a - b).tanh() - (a + 1.5 * b + 0.5).tanh() + 0.1 * wobble(i + 1000))
    };
    lab.write("teacher.csv", table("a,b,y", 200, row));
    assert_eq!(assert_default_is_right(&lab, "moons", "--seeds 16"), "corrected");
    // With less training the students are not at a minimum, and both samplers give about 0.
    let teacher = "teacher.csv --set network.activation=tanh --epochs 3200";
    for (run, flags) in [("sine", "sine"), ("diabetes", "diabetes"), ("teacher", teacher)] {
        assert_default_is_right(&lab, run, &format!("--seeds 16 --data {flags}"));
    }
}

#[test]
fn a_study_estimates_only_the_first_seeds_and_the_command_llc_does_the_rest() {
    let lab = Lab::new();
    let known = |run: &str| {
        let llcs = lab.column(&format!("{run}/solutions.csv"), "llc");
        llcs.into_iter().take_while(|llc| !llc.is_empty()).collect::<Vec<_>>()
    };
    let none = lab.json("study run --config small.toml --set llc.seeds=0");
    assert!(none["llc"].is_null() && none["masses"]["sgld"].is_array() && !warns(&none, "stage_missing"));

    // Two seeds cannot fill three clusters.
    let few = lab.json("compare run --set llc.seeds=2");
    assert!(few["clusters"].as_array().unwrap().iter().any(|cluster| cluster["llc"].is_null()));
    assert!(few["llc"]["seeds"] == 2 && !warns(&few, "stage_missing"));
    let first = known("run");

    lab.run("llc run");
    assert!(first.len() == 2 && known("run").len() == 40 && known("run").starts_with(&first));
    assert_eq!(lab.json("compare run")["llc"]["seeds"], 40);
}
