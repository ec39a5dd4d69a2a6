//! The reference checks itself, and a fair start is compared with it.

use crate::support::{Lab, advice, assert_has, assert_near, warns};

const SETTINGS: &str = "--config small.toml --set data.n=128 --set smc.particles=128 --set smc.replicates=4";

#[test]
fn crippled_smc_is_unsound_everywhere_that_it_is_used_and_the_advice_mends_it() {
    let lab = Lab::new();
    let said = lab.run(&format!("study run {SETTINGS} --set smc.effort=0.01"));
    // The answers are printed before the LLC is begun, and so must their warning be.
    assert_has(said.err.split_once(" llc ").unwrap().0, "[reference_unsound]");
    assert_eq!(said.err.matches("[reference_unsound]").count(), 1);
    let summary = lab.json("compare run");
    assert!(
        summary["reference"]["sound"] == false
            && summary["audit"]["verdict"]["reasons"][0]["code"] == "reference_unsound"
    );
    for answer in ["posterior", "tempered"].map(|question| &summary["answers"][question]) {
        assert_eq!(answer["answer"], "undecided");
        assert_has(answer["reason"].as_str().unwrap(), "The reference failed its checks");
    }
    assert_has(
        lab.read("run/report.html").split_once("<div class=\"problem\">").unwrap().1.split("</p>").next().unwrap(),
        "checks, so do not trust",
    );
    lab.write("points.csv", "0,1\n");
    for line in ["predict run points.csv out.csv", "export run out.safetensors --what smc", "sample run --sampler smc"]
    {
        assert_has(&lab.run(line).err, "[reference_unsound]");
    }
    assert_has(&lab.run(&advice(&said.err, "[reference_unsound]")).out, "The reference passed");
    let mended = lab.json("compare run");
    assert!(
        mended["reference"]["sound"] == true
            && mended["answers"]["posterior"]["answer"] == "no"
            && !warns(&mended, "reference_unsound")
    );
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
    assert_has(&lab.run("study run").out, "(floor 0.");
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
        matching["distance"]["tempered"]["value"].as_f64() < Some(0.1)
            && matching["distance"]["posterior"]["interval"][0].as_f64() > Some(0.1)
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
    let [one, four] =
        [1, 4].map(|draws| lab.json(&format!("sample {draws} --sampler smc {SETTINGS} --set smc.draws={draws}")));
    assert!(one["smc"]["log_evidence"] == four["smc"]["log_evidence"] && four["smc"]["particles"] == 128);
    assert_eq!(lab.json("export 4 draws.safetensors --what smc")["networks"], 4 * 4 * 128);
    lab.run("sample other --sampler smc --config small.toml --set data.n=128 --set smc.particles=200 --set smc.replicates=4");
    let board = lab.json("judge other later=draws.safetensors")["scoreboard"].take();
    let row = board.as_array().unwrap().iter().find(|row| row["name"] == "later").unwrap();
    assert!(four["reference"]["sound"] == true && row["answer"] == "yes", "{row}");
    assert!(row["effective_draws"].as_u64() > Some(2 * 4 * 128), "{row}");
}
