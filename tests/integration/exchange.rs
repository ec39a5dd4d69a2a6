use std::collections::HashMap;

use candle_core::{DType, Device, Tensor, safetensors};

use crate::support::{Lab, Number, assert_has, column, in_tests, warns};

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
    assert!(summary["xi"]["best"].is_null() && summary["xi"]["interval"][0].is_null());
    lab.refuses(2, "train stacked --seeds 100", "imported");
}

#[test]
fn wrong_shapes_and_non_finite_weights_are_refused_by_name() {
    let lab = Lab::new();
    save(&lab, "nan.safetensors", |name, tensor| (tensor * if name == "2.bias" { f64::NAN } else { 1.0 }).unwrap());
    lab.refuses(
        2,
        "import run networks.safetensors nan.safetensors",
        "nan.safetensors: `2.bias` of network 0 contains a non-finite weight",
    );
    lab.refuses(
        2,
        "import run networks.safetensors --hidden 8,4",
        "its networks are 2-8-8-1 relu with biases, and the run's are 2-8-4-1",
    );
    lab.refuses(2, "import run networks.safetensors --data iris", "`0` 2→8");
    lab.write("net.pt", "PK\x03\x04");
    lab.refuses(2, "import run net.pt", "python -c 'import sys, torch");
    lab.refuses(2, "import run moons.csv", "not a whole safetensors file");
}

#[test]
fn posterior_draws_are_exported_group_after_group() {
    let lab = Lab::new();
    lab.small_study("run");
    for (what, count) in [("sgd", 40), ("sgld", 4 * 20), ("smc", 2 * 16)] {
        lab.run(&format!("export run out.safetensors --what {what}"));
        assert_eq!(load(&lab, "out.safetensors")["0.weight"].dims(), [count, 4, 2]);
    }
    // Scored as solutions, the particles have the mean loss that the sampler reported.
    let again = lab.json("import again out.safetensors --config small.toml");
    crate::support::assert_near(&again["sgd"]["loss"], lab.json("compare run")["smc"]["mean_loss"].number(), 1e-6);
}

/// Saves a state dict of these tensors, filled with numbers that every float type has exactly.
fn state_dict(lab: &Lab, file: &str, kind: DType, tensors: &[(&str, &[usize])]) {
    let filled = |(index, &(name, shape)): (usize, &(&str, &[usize]))| {
        let values =
            (0..shape.iter().product()).map(|i: usize| ((i * i + 5 * index) % 17) as f32 / 16.0 - 0.5).collect();
        (name.to_owned(), Tensor::from_vec(values, shape, &Device::Cpu).unwrap().to_dtype(kind).unwrap())
    };
    safetensors::save(&tensors.iter().enumerate().map(filled).collect::<HashMap<_, _>>(), lab.path(file)).unwrap();
}

#[test]
fn layers_are_found_whatever_they_are_called_and_however_they_are_stored() {
    let lab = Lab::new();
    let import = |run: &str, kind, names: [&str; 4]| {
        let names = names.map(|name| format!("{name}.weight"));
        state_dict(
            &lab,
            "net.safetensors",
            kind,
            &[(&names[0], &[3, 2]), (&names[1], &[3, 3]), (&names[2], &[3, 3]), (&names[3], &[1, 3])],
        );
        assert_has(
            &lab.run(&format!("import {run} net.safetensors")).err,
            "hidden layers [3, 3, 3]. A state dict does not record its activation: with `relu`",
        );
        lab.weights(run)
    };
    let plain = import("plain", DType::F32, ["0", "2", "4", "6"]);
    assert!(
        import(
            "dropout",
            DType::F16,
            ["_orig_mod.module.net.0", "_orig_mod.module.net.9", "_orig_mod.module.net.12", "_orig_mod.module.net.15"]
        ) == plain
    );
    assert!(import("named", DType::BF16, ["model.stem", "model.fc2", "model.fc10", "model.classifier"]) == plain);
    assert!(!load(&lab, "weights.safetensors").contains_key("2.bias"));

    for (extra, cause) in [
        (&[("encoder.weight", &[3, 3][..]), ("decoder.weight", &[3, 3])][..], "neither shapes nor names"),
        (&[("bn.weight", &[3]), ("bn.bias", &[3])], "`bn.weight`, of shape [3]"),
        (&[("in.bias", &[3])], "only some of its layers have biases"),
        (&[("bn.running_mean", &[3])], "`bn.running_mean`"),
        (&[("conv.weight", &[3, 3, 5]), ("conv.bias", &[3])], "`conv.weight`"),
    ] {
        state_dict(
            &lab,
            "net.safetensors",
            DType::F32,
            &[&[("in.weight", &[3, 2][..]), ("out.weight", &[1, 3])], extra].concat(),
        );
        lab.refuses(2, "import other net.safetensors", cause);
    }
}
