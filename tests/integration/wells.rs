use crate::support::{Lab, assert_near};

#[test]
fn the_default_double_well_has_the_known_masses() {
    let lab = Lab::with_figures();
    let summary = lab.json("wells run --time 7");
    for (state, left) in [("zero_flux", 0.8729), ("stratonovich", 0.9063), ("ito", 0.9316), ("local", 0.4063)] {
        assert_near(&summary["masses"][state][0], left, 1e-4);
    }
    assert!(lab.read("run/evolution.csv").starts_with("time,mean,variance,total,"));
    assert_eq!(lab.numbers("run/evolution.csv", "time").last(), Some(&7.0));
    assert!(lab.numbers("run/evolution.csv", "total").iter().all(|total| (total - 1.0).abs() < 1e-9));
}

#[test]
fn formulas_and_negative_numbers_pass_as_people_type_them() {
    let lab = Lab::new();
    lab.run("wells run --loss -(-w^2)/2 --diffusion 1e-1 --domain -4..4 --start -1 --order 0.5 --time 1");
    assert_near(&(*lab.numbers("run/evolution.csv", "mean").last().unwrap()).into(), -0.4276, 0.002);
}

#[test]
#[ignore = "slow"]
fn three_equal_wells_have_equal_masses() {
    let summary = Lab::new().json("wells run --loss -cos(pi*w) --diffusion 1e-4");
    assert_eq!(summary["masses"]["local"].as_array().unwrap().len(), 3);
    assert_near(&summary["masses"]["zero_flux"][1], 1.0 / 3.0, 1e-6);
}

#[test]
fn a_bad_landscape_is_refused_with_its_cause() {
    let lab = Lab::new();
    for (flags, cause) in [
        ("--loss '(w^2'", "--loss"),
        ("--loss x^2", "`x`"),
        ("--diffusion w", "not positive at w = -3"),
        ("--loss 'log(w)'", "not finite"),
        ("--domain 2..2", "empty"),
        ("--order 1.5", "--order must be above 0 and at most 1"),
        ("--order 0", "--order must be above 0 and at most 1"),
        ("--start 9", "--start must lie in the domain"),
    ] {
        lab.refuses(2, &format!("wells run {flags}"), cause);
    }
}
