//! How the sampler's work is shared between the draws, the ladder and the evidence, and what a budget does to it.

use serde_json::Value;

use crate::support::{Lab, Number, advice, assert_has, table, warns, wobble};

/// Large enough for independent chains to be tried first, and quick since it is a logistic regression.
const LARGE: &str =
    "--data wide.csv --hidden none --seeds 24 --epochs 3 --set llc.seeds=0 --set sgld.draws=20 --set twins.seeds=4";
const SMALL: &str = "--sampler smc --set data.n=24 --hidden 2";

fn with_a_wide_table() -> Lab {
    let lab = Lab::new();
    let stream = std::cell::RefCell::new(moonbayes_core::random::Key::new("wide").stream());
    let row = |_| {
        let features = Vec::from_iter((0..100).map(|_| stream.borrow_mut().normal()));
        let label = u8::from(features[0] + stream.borrow_mut().normal() > 0.0);
        features.iter().map(|x| format!("{x:.2},")).collect::<String>() + &label.to_string()
    };
    let header: String = (0..100).map(|column| format!("x{column},")).collect();
    lab.write("wide.csv", table(&(header + "label"), 1000, row));
    lab
}

fn draws(lab: &Lab, run: &str) -> Vec<u8> {
    lab.run(&format!("export {run} {run}/draws.safetensors --what smc"));
    lab.files(run).remove("draws.safetensors").unwrap()
}

fn half_width(summary: &Value) -> f64 {
    summary["smc"]["log_evidence_interval"][1].number() - summary["smc"]["log_evidence"].number()
}

#[test]
fn chains_give_draws_before_the_evidence_and_the_same_ones_from_shards() {
    let lab = with_a_wide_table();
    let quick = lab.json(&format!("sample quick --sampler smc {LARGE} --set smc.tolerance=1000"));
    assert!(quick["reference"]["basis"] == "mixing" && quick["reference"]["rhat"].number() <= 1.1);
    assert!(half_width(&quick) > 2.0 && quick["criteria"]["wbic"].is_null() && quick["criteria"]["waic"].is_f64());

    let parts = format!("sample parts --sampler smc {LARGE} --set smc.tolerance=1000 --threads 8");
    lab.together([0, 1].map(|shard| format!("{parts} --shard {shard}/2")));
    assert_eq!(lab.json(&parts)["criteria"], quick["criteria"]);
}

#[test]
#[ignore = "slow"]
fn a_budget_withholds_only_what_needs_the_ladder_and_a_larger_one_keeps_the_draws() {
    let lab = with_a_wide_table();
    let quick = lab.json(&format!("sample quick --sampler smc {LARGE} --set smc.tolerance=1000"));
    let said = lab.run(&format!("study run {LARGE} --set smc.budget={}", 1.5 * quick["smc"]["work"].number()));
    let short = lab.summary("run");
    assert!(warns(&short, "no_ladder") && short["answers"]["posterior"]["answer"] != Value::Null);
    assert!(short["masses"]["smc"].is_array() && short["answers"]["tempered"]["answer"] == "undecided");
    assert!(short["masses"]["smc_tempered"].is_null() && short["smc"]["log_evidence"] == quick["smc"]["log_evidence"]);

    let whole = lab.json(&advice(&said.err, "[no_ladder]"));
    assert!(!warns(&whole, "no_ladder") && whole["criteria"]["wbic"].is_f64() && whole["ladder"][5].is_object());
    assert!((whole["smc"]["log_evidence"].number() - quick["smc"]["log_evidence"].number()).abs() < half_width(&quick));
    assert!(half_width(&whole) < 0.5 * half_width(&quick) && draws(&lab, "run") == draws(&lab, "quick"));
}

#[test]
fn the_draws_are_the_same_whichever_commands_and_threads_made_them() {
    let lab = Lab::new();
    lab.write("curve.csv", table("x,y", 40, |i| format!("{},{}", wobble(i), wobble(i).abs() + 0.2 * wobble(i + 99))));
    let settings =
        "--config small.toml --data curve.csv --set smc.effort=0.1 --set smc.tolerance= --set smc.budget=0.01";
    lab.run(&format!("study direct {settings} --threads 8"));
    let sampled = lab.json(&format!("sample later --sampler smc {settings} --threads 1"));
    let [direct, later] = [lab.summary("direct"), lab.json("study later --threads 1")];
    assert!(half_width(&sampled) < half_width(&direct), "{}", half_width(&direct));
    assert!(draws(&lab, "direct") == draws(&lab, "later") && direct["divergences"] == later["divergences"]);
    assert_eq!(lab.read("direct/solutions.csv"), lab.read("later/solutions.csv"));
}

#[test]
fn the_replicates_share_the_budget_and_a_larger_one_continues_their_work() {
    let lab = Lab::new();
    let sample = format!("{SMALL} --set smc.tolerance=100");
    let whole = lab.json(&format!("sample whole {sample}"))["smc"].take();
    let with_share =
        |run: &str, share: f64| format!("sample {run} {sample} --set smc.budget={}", share * whole["work"].number());
    assert_eq!(lab.json(&with_share("exact", 1.001))["smc"], whole);

    let refusal = lab.exits(2, &with_share("short", 0.97)).err;
    let forecast: f64 = refusal.split("at least ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!((0.5..1.01).contains(&(forecast / whole["work"].number())), "{refusal}");
    let finished = lab.files("short/store/smc");
    assert!((1..4).contains(&finished.len()));
    assert_eq!(lab.json(&advice(&refusal, "[over_budget]"))["smc"], whole);
    assert!(finished.iter().all(|(name, bytes)| lab.files("short/store/smc")[name] == *bytes));
}

#[test]
fn a_page_without_a_posterior_says_what_is_withheld_and_how_to_get_it() {
    let lab = Lab::with_figures();
    lab.write("curve.csv", table("x,y", 40, |i| format!("{},{}", wobble(i), wobble(i).abs() + 0.2 * wobble(i + 99))));
    lab.run("study run --config small.toml --data curve.csv --set smc.budget=1e-7");
    let page = lab.read("run/report.html");
    assert!(!page.contains("Compute it") && !page.contains("Where the control matches"));
    assert_eq!(lab.summary("run")["audit"]["verdict"]["reasons"][0]["code"], "over_budget");
}

#[test]
#[ignore = "slow"]
fn a_failure_at_a_very_cold_rung_only_ends_the_ladder() {
    let lab = Lab::new();
    let plain = lab.json(&format!("sample plain {SMALL}"));
    let cold = lab.json(&format!("sample cold {SMALL} --set smc.coldest=1e9 --set smc.budget=0.07"));
    assert!(warns(&cold, "ladder_ended") && cold["reference"]["sound"] == true);
    assert!(cold["smc"]["log_evidence"] == plain["smc"]["log_evidence"] && draws(&lab, "cold") == draws(&lab, "plain"));
    let coldest = cold["ladder"].as_array().unwrap().last().unwrap()["nbeta"].number();
    assert!((1e3..1e9).contains(&coldest), "{coldest}");
}

/// Fifty units fit these targets better and better, and each chain does so in its own way.
#[test]
#[ignore = "slow"]
fn chains_that_do_not_mix_are_given_up_long_before_the_budget() {
    let lab = Lab::new();
    let row = |i: u32| {
        let x = [0, 1, 2, 3, 4, 5].map(|column| wobble(6 * i + column));
        let y = (3.0 * x[0] * x[1]).sin() + (2.0 * x[2]).exp() * x[3] + x[4] * x[5];
        format!("{},{y}", x.map(|x| x.to_string()).join(","))
    };
    lab.write("exact.csv", table("a,b,c,d,e,f,y", 260, row));
    let said = lab.run("sample run --sampler smc --data exact.csv --hidden 50");
    assert_has(&advice(&said.err, "[chains_stalled]"), "network.hidden=25");
    assert!(
        lab.summary("run")["smc"]["work"].number() < 15.0 && lab.run("sample run --sampler smc").computed().is_empty()
    );
}
