//! `paths`, on training where the theory is true and on training where it is not.

use crate::support::{Lab, Number, assert_has};

#[test]
fn under_langevin_training_the_three_odds_agree_and_under_plain_sgd_they_do_not() {
    let lab = Lab::new();
    let train = "--config small.toml --set data.n=128 --seeds 60 -k 2";
    lab.run(&format!("train warm {train} --lr 0.01 --set sgd.temperature=0.02 --set sgd.weight_decay=0.02"));
    let warm = lab.json("paths warm");
    assert!(warm["preference"] == "equal" && warm["zero_flux"] == "possible" && warm["d_xi"].is_null());
    let pairs = warm["pairs"].as_array().unwrap();
    assert!(pairs.len() >= 6 && pairs.iter().any(|pair| pair["local"].number().abs() > 2.0));
    for pair in pairs {
        assert!(pair["from"] == "C1" && pair["to"] == "C2");
        assert!(
            ["local", "detour"].iter().all(|key| (pair[key].number() - pair["integral"].number()).abs() < 0.2),
            "{pair}"
        );
    }

    lab.run(&format!("train cold {train}"));
    lab.run("llc cold");
    let cold = lab.json("paths cold");
    assert!(cold["preference"] != "equal" && cold["zero_flux"] == "impossible");
    // Half the steps give the same integrals, to far less than the gaps between the formulas.
    assert!(cold["grid_error"].number() < 0.05 * cold["detour_gap"].number().min(cold["local_gap"].number()));
    assert!(cold["d_xi"]["xi"] == 0.5 && cold["d_xi"]["pairs"][0]["defined"].number() > 0.0);
}

#[test]
fn it_joins_the_report_and_refuses_training_that_has_no_measured_d() {
    let lab = Lab::new();
    lab.small_study("run");
    assert_has(&lab.run("paths run --pairs 2").out.replace("\n", " "), "undecided");
    assert_has(&lab.read("run/report.html"), "does not observe SGD crossing");
    lab.run("compare run -k 2");
    assert!(!lab.path("run/paths.json").exists() && !lab.read("run/report.html").contains("SGD crossing"));

    lab.run("train fast --config small.toml --seeds 8 --set sgd.momentum=0.5");
    lab.refuses(2, "paths fast", "plain SGD only");
}
