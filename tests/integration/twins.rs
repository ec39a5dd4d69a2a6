use serde_json::Value;

use crate::support::{Lab, Number, assert_has, assert_near};

fn twins(lab: &Lab, flags: &str) -> Value {
    lab.run(&format!("train run --config small.toml {flags}"));
    lab.run("twins run");
    lab.run("report run");
    lab.summary("run")["twins"].take()
}

#[test]
fn with_a_full_batch_every_twin_is_its_seed() {
    let lab = Lab::new();
    let twins = twins(&lab, "--batch 65 --lr 0.1");
    for kind in ["reshuffled", "noiseless"] {
        assert!(twins[kind]["seeds"] == 40 && twins[kind]["same_cluster"] == 1.0 && twins[kind]["mass_tv"] == 0.0);
        ["weights", "function"].iter().for_each(|space| assert_near(&twins[kind]["memory"][space], 1.0, 1e-6));
    }
    assert_eq!(twins["decided_by"], "start");
    assert_has(&lab.run("compare run").out, "What decides where a seed ends? Its initialization.");
}

#[test]
#[ignore = "slow"]
fn langevin_training_that_has_relaxed_has_no_memory_and_passes_the_lemmas_test() {
    let lab = Lab::new();
    let twins = twins(
        &lab,
        "--seeds 400 --set twins.seeds=400 --lr 0.02 --epochs 1000 --set sgd.temperature=0.05 --set sgd.weight_decay=0.05",
    );
    let kin = &twins["reshuffled"];
    for space in ["weights", "function"] {
        let [low, high] = [0, 1].map(|end| kin["memory"][format!("{space}_interval")][end].number());
        assert_near(&kin["memory"][space], 0.0, high - low);
        assert!(kin["by_epoch"][0][space].number() > 0.5);
    }
    assert_near(&kin["same_cluster"], kin["chance"].number(), 4.0 * 0.5 / 20.0);
    assert_eq!(twins["decided_by"], "noise");

    let agreeing = |run: &str| {
        let tests = lab.json(&format!("lemma {run} --members 1 --length 3000"));
        assert!(tests.as_array().unwrap().iter().all(|test| test[0]["settled"] == true), "{tests}");
        tests.as_array().unwrap().iter().filter(|test| test[0]["agrees"] == true).count()
    };
    lab.run("train plain --config small.toml");
    assert_eq!((agreeing("run"), agreeing("plain")), (3, 0));
    assert_has(&lab.run("lemma run --length 8").out, "not settled");
}

#[test]
fn what_does_not_apply_is_left_out_with_its_reason() {
    let twins = twins(&Lab::new(), "--set sgd.optimizer=adam --set twins.seeds=20");
    assert!(twins["noiseless"].is_null() && twins["reshuffled"]["seeds"] == 20);
    assert_has(twins["reasons"]["noiseless"].as_str().unwrap(), "Adam");
    let lab = Lab::new();
    lab.run("import run networks.safetensors");
    lab.run("twins run");
    lab.run("report run");
    assert_has(lab.summary("run")["twins"]["reasons"]["reshuffled"].as_str().unwrap(), "Imported");
}

#[test]
fn the_scale_of_the_start_moves_the_start_and_not_the_posterior() {
    let lab = Lab::new();
    let said = lab.run("sweep all --config small.toml --grid network.init_scale=1,2");
    assert_eq!(said.computed().iter().filter(|stage| **stage == "smc").count(), 1);
    let start = |scale| {
        lab.run(&format!("export all/cells/network.init_scale={scale} start.safetensors --epoch 0"));
        let file = candle_core::safetensors::load(lab.path("start.safetensors"), &candle_core::Device::Cpu).unwrap();
        file["2.weight"].flatten_all().unwrap().to_vec1::<f32>().unwrap()
    };
    assert_eq!(start(1).iter().map(|w| 2.0 * w).collect::<Vec<_>>(), start(2));
    lab.refuses(2, "train all/cells/network.init_scale=1 --set network.init_scale=2", "network.init_scale = 1, not 2");
}

#[test]
fn a_long_table_has_fewer_noiseless_twins_and_says_so() {
    let lab = Lab::new();
    let twins = twins(&lab, "--set data.n=1100 --epochs 5");
    assert!(twins["noiseless"]["seeds"] == 24 && twins["reshuffled"]["seeds"] == 40, "{twins}");
    assert_has(&lab.read("run/report.html"), "Only 24 of the 40 seeds");
}
