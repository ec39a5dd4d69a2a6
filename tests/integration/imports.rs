//! Networks and predictions are read as they were meant, or refused.

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor, safetensors};
use serde_json::Value;

use crate::support::{Lab, Number, assert_has, assert_near, flags_in, row, table, wobble};

type Tensors = HashMap<String, Tensor>;

fn load(lab: &Lab, file: &str) -> Tensors {
    safetensors::load(lab.path(file), &Device::Cpu).unwrap()
}

/// Exports networks as a plain state dict, which records nothing.
fn export_bare(lab: &Lab, run_and_flags: &str, file: &str) {
    lab.run(&format!("export {run_and_flags} scratch.safetensors"));
    safetensors::save(&load(lab, "scratch.safetensors"), lab.path(file)).unwrap();
}

fn save_predictions(lab: &Lab, file: &str, predictions: candle_core::Result<Tensor>) {
    predictions.unwrap().save_safetensors("predictions", lab.path(file)).unwrap();
}

/// The outputs of linear models at the columns `a` and `b` of a table, as (draw, point, output).
fn outputs(lab: &Lab, file: &str, models: &Tensors) -> Tensor {
    let columns = ["a", "b"].map(|name| lab.numbers(file, name).iter().map(|&x| x as f32).collect::<Vec<_>>());
    let points = Tensor::new(columns.to_vec(), &Device::Cpu).unwrap().t().unwrap().contiguous().unwrap();
    let products = points.broadcast_matmul(&models["0.weight"].t().unwrap()).unwrap();
    products.broadcast_add(&models["0.bias"].unsqueeze(1).unwrap()).unwrap()
}

/// The draws of another reference than the one that `judge` will sample.
fn exact_draws(lab: &Lab, model: &str) -> Tensors {
    lab.run(&format!("sample other --sampler smc {model} --set smc.particles=240"));
    export_bare(lab, "other --what smc", "exact.safetensors");
    load(lab, "exact.safetensors")
}

fn classes(lab: &Lab, names: [&str; 2], scale: f64) {
    let point = |i: u32| {
        let (a, b) = (wobble(i), wobble(1000 + i));
        format!("{},{b},{}", scale * (a + 0.2 * scale.ln()), names[usize::from(a + b + 0.6 * wobble(2000 + i) > 0.0)])
    };
    lab.write("classes.csv", table("a,b,kind", 40, point));
}

/// A line with a noise of about 0.4, times `scale` about `level`.
fn line(lab: &Lab, file: &str, rows: u32, [level, scale]: [f64; 2]) {
    let point = |i: u32| {
        let (a, b) = (wobble(i), wobble(1000 + i));
        format!("{a},{b},{}", level + scale * (a - 0.5 * b + 0.4 * wobble(2000 + i)))
    };
    lab.write(file, table("a,b,y", rows, point));
}

fn answer<'a>(summary: &'a Value, name: &str) -> &'a str {
    row(summary, name)["answer"].as_str().unwrap()
}

#[test]
fn an_export_and_a_folder_bring_their_model_and_a_bare_state_dict_is_asked_about() {
    let lab = Lab::new();
    classes(&lab, ["no", "yes"], 1.0);
    let model = "--data classes.csv --hidden 4 --set network.activation=tanh --set prior.sigma=1.5 --set data.test=0.1";
    exact_draws(&lab, model);
    lab.run("export other own.safetensors --what smc");
    let bare = "judge bare m=exact.safetensors --data classes.csv --set prior.sigma=1.5 --set data.test=0.1";
    let said = lab.refuses(2, bare, "if their activation is tanh");
    assert_eq!(answer(&lab.json(&format!("{bare} {}", flags_in(&said, "use a new folder with"))), "m"), "yes");
    lab.run(&format!("import stated exact.safetensors --data classes.csv {}", flags_in(&said, "say so with")));

    lab.refuses(2, "judge own m=own.safetensors", "made for the table `classes.csv`");
    assert_eq!(answer(&lab.json("judge own m=own.safetensors --data classes.csv"), "m"), "yes");
    assert_eq!(lab.read("own/test.csv"), lab.read("other/test.csv"));
    lab.refuses(2, "import relu own.safetensors --data classes.csv --set network.activation=relu", "are 2-4-1 tanh");

    let trained = lab.json("train other --seeds 20")["sgd"].take();
    std::fs::remove_file(lab.path("classes.csv")).unwrap();
    assert_eq!(lab.json("import again other")["sgd"], trained);
    assert_has(&lab.read("again/config.toml"), "sigma = 1.5");
}

#[test]
fn an_export_brings_its_noise_and_a_runs_data_file_is_not_split_again() {
    let lab = Lab::new();
    line(&lab, "data.csv", 40, [500.0, 100.0]);
    let flags = "--data data.csv --set data.standardize=true";
    lab.run(&format!("train run {flags} --seeds 4 --set likelihood.noise=0.2 --set data.test=0.2"));
    lab.run("export run nets.safetensors");
    for (run, flags) in [("a", flags), ("b", "--data run/data.csv")] {
        let summary = lab.json(&format!("import {run} nets.safetensors {flags}"));
        assert_near(&summary["nbeta"], 32.0 / 0.04, 1e-9);
    }
}

#[test]
fn untrained_and_half_trained_networks_are_accepted() {
    let lab = Lab::new();
    for (source, init) in [("moons", "pytorch"), ("moons", "prior"), ("iris3", "pytorch"), ("sine", "pytorch")] {
        let run = format!("{source}-{init}");
        lab.run(&format!("train {run} --data {source} --seeds 8 --epochs 30 --set network.init={init}"));
        for epoch in [0, 2, 8, 30] {
            export_bare(&lab, &format!("{run} --epoch {epoch}"), "nets.safetensors");
            lab.run(&format!("import {run}-{epoch} nets.safetensors --data {source}"));
        }
    }
}

#[test]
fn classes_in_another_order_are_refused_with_the_order() {
    let lab = Lab::new();
    classes(&lab, ["benign", "Malignant"], 1.0);
    let models = exact_draws(&lab, "--data classes.csv --hidden none --set data.classes=Malignant,benign");
    let second = candle_nn::ops::sigmoid(&outputs(&lab, "classes.csv", &models)).unwrap();
    save_predictions(&lab, "proba.safetensors", Tensor::cat(&[(1.0 - &second).unwrap(), second], 2));
    for (run, file) in [("a", "proba"), ("b", "exact")] {
        let line = format!("judge {run} m={file}.safetensors --data classes.csv --hidden none");
        let said = lab.refuses(2, &line, "in the order Malignant, benign");
        assert_eq!(answer(&lab.json(&format!("{line} {}", flags_in(&said, "use a new folder with"))), "m"), "yes");
    }
    lab.refuses(2, "import c exact.safetensors --data classes.csv", "--set data.classes=Malignant,benign");
}

#[test]
fn networks_keep_the_scale_that_they_come_with_and_are_refused_on_another() {
    let lab = Lab::new();
    classes(&lab, ["no", "yes"], 20.0);
    for (run, standardize, rate) in [("raw", false, 0.003), ("scaled", true, 0.1)] {
        lab.run(&format!("train {run} --data classes.csv --hidden 4 --seeds 8 --epochs 1500 --lr {rate} --set data.standardize={standardize}"));
        export_bare(&lab, run, &format!("{run}.safetensors"));
    }
    lab.run("import a raw.safetensors --data classes.csv");
    assert_eq!(lab.column("a/solutions.csv", "loss"), lab.column("raw/solutions.csv", "loss"));
    // The choice holds when the table is named again.
    lab.run("llc a --data classes.csv --config small.toml --hidden 4 --set data.n=512");
    assert_has(&lab.read("a/config.toml"), "[chosen.data]\nstandardize = false");
    lab.refuses(2, "import b scaled.safetensors --data classes.csv", "--set data.standardize=true");
    lab.refuses(2, "judge scaled m=raw.safetensors", "on their original scale, where the run standardizes them");
}

#[test]
fn predictions_in_the_labels_units_are_refused_until_that_is_said() {
    let lab = Lab::new();
    line(&lab, "prices.csv", 40, [500.0, 100.0]);
    let model = "--data prices.csv --hidden none";
    let models = exact_draws(&lab, model);
    let (seen, prices) = (outputs(&lab, "other/data.csv", &models), lab.numbers("prices.csv", "y"));
    let mean = prices.iter().sum::<f64>() / 40.0;
    let deviation = (prices.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / 40.0).sqrt();
    save_predictions(&lab, "own.safetensors", seen.affine(deviation, mean));
    save_predictions(&lab, "seen.safetensors", Ok(seen));
    lab.refuses(2, &format!("judge run m=own.safetensors {model}"), "give --label-units m");
    lab.refuses(2, &format!("judge run m=seen.safetensors --label-units m {model}"), "leave out --label-units m");
    lab.refuses(2, "judge other m=exact.safetensors --label-units m", "is for predictions");
    let summary = lab.json(&format!("judge run own=own.safetensors seen=seen.safetensors --label-units own {model}"));
    assert_eq!([answer(&summary, "own"), answer(&summary, "seen")], ["yes"; 2]);
    assert_near(&row(&summary, "own")["log_loss"], row(&summary, "seen")["log_loss"].number(), 1e-4);
}

#[test]
fn a_long_test_set_keeps_its_order_and_rounding_changes_no_answer() {
    let lab = Lab::new();
    line(&lab, "train.csv", 40, [0.0, 1.0]);
    line(&lab, "test.csv", 513, [0.0, 1.0]);
    let model = "--data train.csv --set data.test=test.csv --hidden none";
    let exact = outputs(&lab, "test.csv", &exact_draws(&lab, model));
    let narrow = (&exact * 0.5).unwrap().broadcast_add(&(exact.mean_keepdim(0).unwrap() * 0.5).unwrap()).unwrap();
    save_predictions(&lab, "f32.safetensors", Ok(exact.clone()));
    save_predictions(&lab, "f16.safetensors", exact.to_dtype(DType::F16));
    save_predictions(&lab, "bf16.safetensors", exact.to_dtype(DType::BF16).unwrap().to_dtype(DType::F32));
    save_predictions(&lab, "four.safetensors", exact.to_dtype(DType::F64).unwrap().round_to(4));
    save_predictions(&lab, "narrow.safetensors", narrow.to_dtype(DType::BF16));
    let names = ["f32", "f16", "bf16", "four", "narrow"];
    let summary =
        lab.json(&format!("judge run {} {model}", names.map(|name| format!("{name}={name}.safetensors")).join(" ")));
    assert_eq!(names.map(|name| answer(&summary, name)), ["yes", "yes", "yes", "yes", "no"]);
    assert!(row(&summary, "f32")["distance"].number() < 0.1);
    assert_eq!(lab.numbers("run/test.csv", "a"), lab.numbers("test.csv", "a"));
}

#[test]
fn as_many_draws_as_points_are_refused_if_their_axes_are_swapped() {
    let lab = Lab::new();
    line(&lab, "train.csv", 40, [0.0, 1.0]);
    let square =
        outputs(&lab, "train.csv", &exact_draws(&lab, "--data train.csv --hidden none")).narrow(0, 0, 40).unwrap();
    save_predictions(&lab, "swapped.safetensors", square.transpose(0, 1).unwrap().contiguous());
    lab.refuses(2, "judge other m=swapped.safetensors", "(point, draw)");
}

#[test]
fn chains_count_for_what_they_are_worth_however_they_arrive() {
    let lab = Lab::new();
    line(&lab, "train.csv", 40, [0.0, 1.0]);
    // The posterior is normal, so this mixture of its draws is an exact chain with an autocorrelation of 0.99.
    let slow = |draws: &Tensor| {
        let mean = draws.mean_keepdim(0).unwrap();
        let noise = draws.broadcast_sub(&mean).unwrap();
        let mut chain = vec![noise.get(0).unwrap()];
        for i in 1..960 {
            let carried = if i % 240 == 0 { 0.0 } else { 0.99f64 };
            let fresh = (noise.get(i * 7 % 960).unwrap() * (1.0 - carried * carried).sqrt()).unwrap();
            chain.push(((&chain[i - 1] * carried).unwrap() + fresh).unwrap());
        }
        Tensor::stack(&chain, 0).unwrap().broadcast_add(&mean).unwrap()
    };
    let exact = exact_draws(&lab, "--data train.csv --hidden none");
    let save = |file: &str, arrange: &dyn Fn(Tensor) -> Tensor| {
        let tensors: Tensors = exact.iter().map(|(name, draws)| (name.clone(), arrange(slow(draws)))).collect();
        safetensors::save(&tensors, lab.path(file)).unwrap();
    };
    let by_chain = |flat: Tensor| flat.reshape([&[4, 240], &flat.dims()[1..]].concat()).unwrap();
    save("flat.safetensors", &|flat| flat);
    save("right.safetensors", &by_chain);
    save("swapped.safetensors", &|flat| by_chain(flat).transpose(0, 1).unwrap().contiguous().unwrap());
    let summary = lab.json("judge other flat=flat.safetensors right=right.safetensors swapped=swapped.safetensors");
    for name in ["flat", "right", "swapped"] {
        assert!(answer(&summary, name) == "undecided" && row(&summary, name)["ess"].number() < 40.0, "{name}");
    }
    assert_eq!(row(&summary, "swapped")["ess"], row(&summary, "right")["ess"]);
    for (run, axes, chains) in [("a", "", 4), ("b", "--axes draw,chain", 4), ("c", "--axes chain,draw", 240)] {
        assert_eq!(
            lab.json(&format!("import {run} swapped.safetensors --data train.csv {axes}"))["chains"]["chains"],
            chains
        );
    }
    lab.run("export a again.safetensors");
    assert_eq!(lab.json("import d again.safetensors --data train.csv")["chains"], lab.json("compare a")["chains"]);
}

#[test]
fn exported_sgld_is_judged_as_in_its_run() {
    let lab = Lab::new();
    lab.small_study("run");
    lab.run("export run sgld.safetensors --what sgld");
    let summary = lab.json("judge run m=sgld.safetensors");
    for key in ["answer", "ess", "distance", "tv"] {
        assert_eq!(row(&summary, "m")[key], row(&summary, "sgld")[key], "{key}");
    }
    assert_eq!(lab.json("import chains sgld.safetensors")["chains"]["chains"], 4);
}
