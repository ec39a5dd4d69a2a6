use std::collections::HashMap;

use candle_core::{DType, Device, Tensor, safetensors};

use crate::support::{Lab, assert_has, column, in_tests, warns};

fn load(lab: &Lab, file: &str) -> HashMap<String, Tensor> {
    safetensors::load(lab.path(file), &Device::Cpu).unwrap()
}

fn save(lab: &Lab, file: &str, change: impl Fn(&str, &Tensor) -> Tensor) {
    let changed = |(name, tensor): (String, Tensor)| (name.clone(), change(&name, &tensor));
    safetensors::save(&load(lab, "networks.safetensors").into_iter().map(changed).collect(), lab.path(file)).unwrap();
}

#[test]
fn pytorchs_networks_come_in_stacked_or_singly_with_pytorchs_losses() {
    let lab = Lab::new();
    let flags = "--config small.toml --data moons.csv --hidden 8,8";
    assert_has(&lab.run(&format!("import stacked networks.safetensors {flags}")).err, "only ξ = 1 applies");
    let theirs = column(&in_tests("reference/networks.csv"), "loss");
    let ours = lab.numbers("stacked/solutions.csv", "loss");
    assert!(
        ours.len() == 16
            && ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs.parse::<f64>().unwrap()).abs() < 1e-5)
    );

    let files: Vec<String> = (0..16).map(|index| format!("{index}.safetensors")).collect();
    for (index, file) in files.iter().enumerate() {
        save(&lab, file, |_, tensor| tensor.get(index).unwrap().to_dtype(DType::F64).unwrap());
    }
    lab.run(&format!("import singly {} networks.safetensors {flags}", files.join(" ")));
    assert!(lab.weights("stacked") == lab.weights("singly"));
    for (name, tensor) in load(&lab, "networks.safetensors") {
        let values =
            |tensor: &Tensor| (tensor.dims().to_vec(), tensor.flatten_all().unwrap().to_vec1::<f32>().unwrap());
        assert_eq!(values(&load(&lab, "weights.safetensors")[&name]), values(&tensor));
    }

    let summary = lab.json("study stacked");
    assert!(summary["xi"]["used"] == 1.0 && summary["clusters"][0]["alpha"].is_null() && warns(&summary, "imported"));
    assert!(summary["clusters"][0]["llc"].is_f64() && summary["divergences"][2]["kl"].is_f64());
    lab.refuses(2, "train stacked --seeds 100", "imported");
}

#[test]
fn wrong_shapes_and_non_finite_weights_are_refused_by_name() {
    let lab = Lab::new();
    save(&lab, "nan.safetensors", |name, tensor| (tensor * if name == "2.bias" { f64::NAN } else { 1.0 }).unwrap());
    lab.refuses(
        2,
        "import run networks.safetensors nan.safetensors",
        "nan.safetensors: `2.bias` of network 0 holds a non-finite weight",
    );
    lab.refuses(2, "import run networks.safetensors --hidden 8,4", "`2.weight` has shape [16, 8, 8]");
    lab.refuses(2, "import run networks.safetensors --hidden 8,8,8", "no tensor `6.weight`");
    lab.refuses(2, "import run moons.csv", "not a whole safetensors file");
}

#[test]
fn posterior_draws_are_exported_group_after_group() {
    let lab = Lab::new();
    lab.run("study run --config small.toml");
    for (what, count) in [("sgd", 40), ("sgld", 4 * 20), ("smc", 2 * 16)] {
        lab.run(&format!("export run out.safetensors --what {what}"));
        assert_eq!(load(&lab, "out.safetensors")["0.weight"].dims(), [count, 4, 2]);
    }
    // Scored as solutions, the particles have the mean loss that the sampler reported.
    let again = lab.json("import again out.safetensors --config small.toml");
    crate::support::assert_near(
        &again["sgd"]["loss"],
        lab.json("compare run")["smc"]["mean_loss"].as_f64().unwrap(),
        1e-6,
    );
}
