//! The reference checks itself, and a fair start is compared with it.

use crate::support::{Lab, Number, advice, assert_has, assert_near, row, warns};

const SETTINGS: &str = "--config small.toml --set data.n=128 --set smc.draws=auto --set smc.replicates=4";

/// Enough for a round at this effort, and too little for another.
const CRIPPLED: &str = "--set smc.effort=0.005 --set smc.budget=0.001";

#[test]
fn crippled_smc_mends_itself() {
    let lab = Lab::new();
    let said = lab.run(&format!("study run {SETTINGS} --set smc.effort=0.005"));
    assert!(said.err.contains("failed a check, so it is sampled again") && !said.err.contains("[reference_unsound]"));
    let summary = lab.json("compare run");
    assert!(summary["reference"]["sound"] == true && summary["answers"]["posterior"]["answer"] == "no");
}

#[test]
fn what_rests_on_a_reference_that_still_fails_is_withheld_and_the_advice_mends_it() {
    let lab = Lab::new();
    let said = lab.run(&format!("study run {SETTINGS} {CRIPPLED}"));
    // The answers are printed before the LLC is begun, and so must their warning be.
    assert_has(said.err.split_once(" llc ").unwrap().0, "[reference_unsound]");
    assert_eq!(said.err.matches("[reference_unsound]").count(), 1);
    let summary = lab.json("judge run");
    assert!(
        summary["reference"]["sound"] == false
            && summary["audit"]["verdict"]["reasons"][0]["code"] == "reference_unsound"
    );
    for place in [
        "/smc/log_evidence",
        "/criteria/log_evidence",
        "/criteria/waic",
        "/masses/smc",
        "/distance",
        "/scoreboard/0/rank",
    ] {
        assert!(summary.pointer(place).unwrap().is_null(), "{place}");
    }
    assert!(row(&summary, "sgd")["log_loss"].is_f64() && row(&summary, "sgd")["distance"].is_null());
    for answer in ["posterior", "tempered"].map(|question| &summary["answers"][question]) {
        assert!(answer["answer"] == "undecided" && answer["tv"].is_null());
        assert_has(answer["reason"].as_str().unwrap(), "The posterior failed its checks");
    }
    let page = lab.read("run/report.html");
    assert_has(page.split_once("<div class=\"problem\">").unwrap().1.split("</p>").next().unwrap(), "is withheld");
    lab.write("points.csv", "0,1\n");
    for line in ["predict run points.csv out.csv", "export run out.safetensors --what smc"] {
        lab.refuses(2, line, "add --unchecked");
        assert_has(&lab.run(&format!("{line} --unchecked")).err, "[reference_unsound]");
    }
    assert_has(&lab.run(&advice(&said.err, "[reference_unsound]")).out, "passed all its");
    let mended = lab.json("compare run");
    assert!(mended["answers"]["posterior"]["answer"] == "no" && !warns(&mended, "reference_unsound"));
}

#[test]
fn a_job_that_cannot_fit_is_refused_or_done_without_and_a_larger_budget_gives_the_same_as_asking_at_once() {
    let lab = Lab::new();
    let flags = format!("{SETTINGS} --set smc.budget=0.0005");
    let refusal = lab.exits(2, &format!("sample alone --sampler smc {flags}")).err;
    assert!(lab.json(&advice(&refusal, "error:"))["criteria"]["log_evidence"].is_f64());

    let said = lab.run(&format!("study run {flags}"));
    assert_has(said.err.split_once(" llc ").unwrap().0, "[over_budget]");
    let summary = lab.json("compare run");
    assert!(summary["criteria"]["log_evidence"].is_null() && summary["answers"]["posterior"]["answer"] == "undecided");
    assert!(summary["llc"]["mean"].is_f64() && !warns(&summary, "stage_missing"));
    lab.refuses(2, "export run out.safetensors --what smc --unchecked", "smc.budget");
    assert_eq!(lab.run(&advice(&said.err, "[over_budget]")).computed(), ["smc"]);
    lab.run(&format!("study whole {SETTINGS}"));
    lab.assert_same_results("run", "whole");

    let said = lab.run(&format!("sweep models --only smc --grid network.hidden=4,6 {flags}")).out;
    assert!(lab.column("models/sweep.csv", "rank") == ["", ""] && said.contains("smc.budget=60"), "{said}");
}

#[test]
fn smc_alone_is_checked_and_any_two_replicates_give_a_floor() {
    let lab = Lab::new();
    for (replicates, agreement) in [(1, false), (2, true)] {
        let summary = lab.json(&format!("sample run --sampler smc {SETTINGS} --set smc.replicates={replicates}"));
        let checks = summary["reference"]["checks"].as_array().unwrap();
        let at_n = |name: &str| checks.iter().find(|check| check["name"] == name && check["nbeta"] == 128.0);
        assert!(
            summary["reference"]["sound"] == true
                && at_n("relaxation_loss").is_some()
                && at_n("agreement").is_some() == agreement
        );
        assert_eq!(at_n("virial_2").unwrap()["expected"], 20.0);
    }
    assert_has(&lab.run("study run").out, "sampling floor is 0.");
}

#[test]
fn solutions_that_are_worse_than_the_prior_are_not_said_to_match_it() {
    let lab = Lab::new();
    let summary = lab.json("study run --config small.toml --set network.init_scale=30 --lr 1e-9 --epochs 1");
    let reason = summary["answers"]["tempered"]["reason"].as_str().unwrap();
    assert!(reason.contains("worse than the prior") && !reason.contains("losses match"), "{reason}");
}

#[test]
fn seeds_start_at_the_prior_and_only_then_does_the_prior_bind_them() {
    let lab = Lab::new();
    lab.run("train run --config matched --seeds 400 --epochs 1 --set prior.sigma=2,1,0.5 --set prior.bias_sigma=0.3 --set prior.fan_in=true");
    lab.run("export run start.safetensors --epoch 0");
    let start = candle_core::safetensors::load(lab.path("start.safetensors"), &candle_core::Device::Cpu).unwrap();
    for (name, variance) in
        [("0.weight", 2.0), ("0.bias", 0.045), ("2.weight", 0.125), ("4.weight", 0.25 / 8.0), ("4.bias", 0.09 / 8.0)]
    {
        let values = start[name].flatten_all().unwrap().to_vec1::<f32>().unwrap();
        let (squares, count) = (values.iter().map(|&w| f64::from(w * w)).sum::<f64>(), values.len() as f64);
        assert_near(&(squares / count).into(), variance, 4.0 * variance * (2.0 / count).sqrt());
    }
    lab.refuses(2, "train run --seeds 500 --set prior.sigma=1", "prior.sigma = 2,1,0.5, not 1");
    lab.refuses(2, "train run --set network.init=pytorch", "network.init = prior");
    lab.refuses(2, "train other --set prior.sigma=1,2", "the network has 3 layers");
    lab.run("train plain --config small.toml");
    assert!(lab.run("train plain --set prior.sigma=3").computed().is_empty());
}

#[test]
#[ignore = "slow"]
fn langevin_is_a_tempered_posterior_of_a_prior_by_layer_only_with_the_decay_that_matches() {
    let (lab, t) = (Lab::new(), 1.0 / 19.0);
    let flags = format!(
        "--config matched --set data.n=64 --hidden 4 --set prior.sigma=0.5,1.5 --seeds 600 --lr 0.02 --batch 16 --epochs 1200 --set sgd.temperature={t} --set sgd.weight_decay={t}"
    );
    let [matching, uniform] = ["prior", "uniform"].map(|decay| {
        lab.run(&format!("train {decay} {flags} --set sgd.decay={decay}"));
        lab.run(&format!("sample {decay} --sampler smc"));
        lab.json(&format!("compare {decay}"))
    });
    assert!(matching["answers"]["tempered"]["answer"] == "yes" && uniform["answers"]["tempered"]["answer"] == "no");
    assert_near(&matching["answers"]["tempered"]["nbeta"], 19.0, 0.15 * 19.0);
    assert!(
        matching["distance"]["tempered"]["value"].number() < 0.1
            && matching["distance"]["posterior"]["interval"][0].number() > 0.1
    );
    // A unit has three parameters in and one out. Q has a variance of about 12, and there are 2,400 units or more.
    ["sgd", "smc"]
        .iter()
        .for_each(|side| assert_near(&matching["balance"][0][side], 2.0, 4.0 * (12.0f64 / 2400.0).sqrt()));
    assert!(
        matching["balance_note"].as_str().unwrap().contains("over their σ")
            && matching["distance"]["by_epoch"].as_array().unwrap().len() == 12
    );
}

#[test]
fn the_test_set_is_written_renewed_and_never_put_over_a_users_own() {
    let lab = Lab::new();
    for (share, rows) in [(0.25, 128), (0.5, 256)] {
        lab.run(&format!("sample run --sampler smc --config small.toml --data moons.csv --set data.test={share}"));
        assert_eq!(lab.column("run/test.csv", "label").len(), rows);
    }
    lab.run("sample run --sampler smc --set data.test=");
    assert!(!lab.path("run/test.csv").exists());
    lab.write("run/test.csv", "mine");
    lab.run("train run --set data.test=0.25");
    assert_eq!(lab.read("run/test.csv"), "mine");
}

#[test]
fn more_draws_from_each_particle_leave_the_ladder_alone_and_are_the_posteriors() {
    let lab = Lab::new();
    let [one, four] = [1, 4].map(|draws| {
        lab.json(&format!("sample {draws} --sampler smc {SETTINGS} --set smc.particles=128 --set smc.draws={draws}"))
    });
    assert!(one["ladder"][0]["mean_loss"] == four["ladder"][0]["mean_loss"] && four["smc"]["particles"] == 128);
    assert_eq!(lab.json("export 4 draws.safetensors --what smc")["networks"], 4 * 4 * 128);
    lab.run(&format!("sample other --sampler smc {SETTINGS}"));
    let board = lab.json("judge other later=draws.safetensors")["scoreboard"].take();
    let row = board.as_array().unwrap().iter().find(|row| row["name"] == "later").unwrap();
    assert!(four["reference"]["sound"] == true && row["answer"] == "yes", "{row}");
    assert!(row["effective_draws"].number() > 2.0 * 4.0 * 128.0, "{row}");
}
