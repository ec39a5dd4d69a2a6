//! Methods held against the posterior. Another run's draws stand in for a method that is right.

use std::collections::HashMap;

use candle_core::{Device, Tensor, safetensors};
use serde_json::Value;

use crate::support::{Lab, Number, assert_has, assert_near, row, warns};

const MODEL: &str = "--set data.n=64 --hidden 4";

type Tensors = HashMap<String, Tensor>;

/// The draws of an independent reference, at this nβ.
fn draws(lab: &Lab, model: &str, nbeta: u32) -> Tensors {
    lab.run(&format!("sample other --sampler smc {model} --set smc.particles=240"));
    lab.run(&format!("export other at{nbeta}.safetensors --what smc --nbeta {nbeta}"));
    safetensors::load(lab.path(&format!("at{nbeta}.safetensors")), &Device::Cpu).unwrap()
}

fn save(lab: &Lab, name: &str, tensors: &Tensors, change: impl Fn(&Tensor) -> candle_core::Result<Tensor>) {
    let changed: Tensors = tensors.iter().map(|(name, tensor)| (name.clone(), change(tensor).unwrap())).collect();
    safetensors::save(&changed, lab.path(&format!("{name}.safetensors"))).unwrap();
}

fn save_predictions(lab: &Lab, name: &str, predictions: candle_core::Result<Tensor>) {
    predictions.unwrap().save_safetensors("predictions", lab.path(&format!("{name}.safetensors"))).unwrap();
}

/// The outputs of networks with one hidden layer at these columns of a run's test.csv, as (draw, point, output).
fn outputs(lab: &Lab, run: &str, features: &[&str], networks: &Tensors) -> Tensor {
    let column =
        |name: &&str| lab.numbers(&format!("{run}/test.csv"), name).iter().map(|&x| x as f32).collect::<Vec<_>>();
    let points =
        Tensor::new(features.iter().map(column).collect::<Vec<_>>(), &Device::Cpu).unwrap().t().unwrap().contiguous();
    let layer = |x: Tensor, name: &str| {
        x.broadcast_matmul(&networks[&format!("{name}.weight")].t()?)?
            .broadcast_add(&networks[&format!("{name}.bias")].unsqueeze(1)?)
    };
    layer(layer(points.unwrap(), "0").unwrap().relu().unwrap(), "2").unwrap()
}

#[test]
fn true_draws_get_a_yes_in_any_form_and_wrong_ones_are_told_how_they_err() {
    let lab = Lab::new();
    let exact = draws(&lab, MODEL, 64);
    draws(&lab, MODEL, 8);
    save(&lab, "chains", &exact, |stack| stack.reshape([&[4, 240], &stack.dims()[1..]].concat()));
    save(&lab, "five", &exact, |stack| stack.narrow(0, 0, 5));
    save(&lab, "map", &exact, |stack| stack.get(7));
    let logits = outputs(&lab, "other", &["x1", "x2"], &exact);
    let right = candle_nn::ops::sigmoid(&logits).unwrap();
    save_predictions(&lab, "one", Ok(right.clone()));
    save_predictions(&lab, "two", Tensor::cat(&[(1.0 - &right).unwrap(), right.clone()], 2));
    save_predictions(
        &lab,
        "narrow",
        (&right * 0.3).unwrap().broadcast_add(&(right.mean_keepdim(0).unwrap() * 0.7).unwrap()),
    );
    save_predictions(&lab, "shifted", candle_nn::ops::sigmoid(&(logits + 0.5).unwrap()));
    let methods = ["at64", "at8", "chains", "five", "map", "one", "two", "narrow", "shifted"]
        .map(|name| format!("{name}={name}.safetensors"));
    let said = lab.run(&format!("judge run {} --set data.n=64", methods.join(" ")));
    assert_eq!(said.computed(), ["smc"]);
    assert_has(&said.out, "`five` has an effective sample size of 5");

    let summary: Value = serde_json::from_str(&lab.read("run/summary.json")).unwrap();
    let said_of =
        |name| (row(&summary, name)["answer"].as_str().unwrap(), row(&summary, name)["finding"].as_str().unwrap());
    for name in ["at64", "chains", "one", "two"] {
        assert_eq!(said_of(name), ("yes", "none found"), "{name}");
        assert!(row(&summary, name)["rank"][0] == 1 && row(&summary, name)["rank"][1].number() >= 4.0);
        for key in ["distance", "log_loss", "predictive_tv"] {
            assert_near(
                &row(&summary, name)[key],
                row(&summary, "at64")[key].number(),
                if key == "distance" { 0.05 } else { 1e-5 },
            );
        }
    }
    assert_eq!(
        [said_of("narrow"), said_of("shifted"), said_of("at8")],
        [("no", "too narrow"), ("no", "off centre"), ("no", "too wide, off centre")]
    );
    assert_near(&row(&summary, "narrow")["spread_ratio"], 0.3, 0.03);
    assert_near(&row(&summary, "at8")["matched_nbeta"], 8.0, 2.0);
    assert!(said_of("map").1.starts_with("no spread") && said_of("five").0 == "undecided");
    assert!(row(&summary, "chains")["rhat"].number() < 1.1 && row(&summary, "one")["matched_nbeta"].is_null());
    assert_eq!(summary["scoreboard"][11]["name"], "prior");
    assert_eq!(lab.numbers("run/tables/scoreboard.csv", "distance")[11], summary["scoreboard"][11]["distance"]);
    let page = lab.read("run/report.html");
    let first_screen = page.split("<h2").next().unwrap();
    assert!(
        first_screen.contains("id=\"scoreboard\"")
            && first_screen.contains("2-4-1 relu")
            && !first_screen.contains("class=\"problem")
    );
}

#[test]
fn a_regressions_predictions_score_as_its_networks_do() {
    let (lab, model) = (Lab::new(), format!("{MODEL} --data sine --set data.noise=1"));
    let outputs = outputs(&lab, "other", &["x1"], &draws(&lab, &model, 64));
    save_predictions(&lab, "right", Ok(outputs.clone()));
    save_predictions(&lab, "high", outputs + 0.3);
    let summary =
        lab.json(&format!("judge run nets=at64.safetensors right=right.safetensors high=high.safetensors {model}"));
    assert_eq!(["nets", "right", "high"].map(|name| &row(&summary, name)["answer"]), ["yes", "yes", "no"]);
    assert_near(&row(&summary, "right")["log_loss"], row(&summary, "nets")["log_loss"].number(), 1e-5);
}

#[test]
fn a_method_is_kept_as_safetensors_and_damage_to_it_is_named() {
    let lab = Lab::new();
    lab.run("judge run nets=networks.safetensors --config small.toml --data moons.csv --hidden 8,8");
    let (name, mut bytes) = lab.files("run/store/judged").pop_first().unwrap();
    let tensors = candle_core::safetensors::load_buffer(&bytes, &candle_core::Device::Cpu).unwrap();
    assert_eq!(tensors["draws"].dims(), [16, 105]);
    *bytes.last_mut().unwrap() ^= 1;
    lab.write(&format!("run/store/judged/{name}"), bytes);
    assert_has(&lab.exits(1, "judge run").err, &format!("{name} is damaged"));
}

#[test]
fn a_run_remembers_its_methods_and_pays_for_each_once() {
    let lab = Lab::new();
    let study = lab.json("study run --config small.toml");
    lab.run("export run a.safetensors");
    lab.run("export run b.safetensors --epoch 2");
    let rows = |line: &str| {
        let said = lab.run(line);
        assert!(said.computed().is_empty() && !said.err.contains("compare"), "{}", said.err);
        (said.err.matches("judge ").count(), said.err, lab.column("run/tables/scoreboard.csv", "name").len())
    };
    assert!(matches!(rows("judge run sgd=a.safetensors"), (5, _, 6)));
    assert!(matches!(rows("judge run <b>=b.safetensors"), (1, _, 7)));
    assert!(
        matches!(rows("judge run <b>= a.safetensors b.safetensors"), (1, said, 7) if said.contains("80 networks; it replaces"))
    );
    assert!(!lab.read("run/report.html").contains("<td><b>"));
    assert!(matches!(rows("judge run --forget <b>"), (0, _, 6)));
    let summary = lab.json("study run");
    for name in ["sgd", "sgd (run)"] {
        assert!(
            row(&summary, name)["distance"] == study["distance"]["posterior"]["value"]
                && row(&summary, name)["tv"] == study["answers"]["posterior"]["tv"]
        );
    }
    assert_eq!(row(&summary, "floor")["distance"], study["distance"]["posterior"]["floor"]);
    assert_eq!(row(&summary, "prior")["distance"], study["distance"]["posterior"]["prior"]);
    // Another prior is another posterior, and the methods are judged by that.
    assert!(row(&lab.json("judge run --set prior.sigma=2"), "sgd")["distance"] != row(&summary, "sgd")["distance"]);
}

#[test]
fn a_new_folder_takes_its_shape_from_the_files_and_long_chains_are_thinned() {
    let lab = Lab::new();
    let flags = "--config small.toml --hidden 3 --set network.logits=2 --set network.bias=false --set sgld.start=prior";
    lab.run(&format!("sample source --sampler sgld {flags} --set sgld.draws=2500"));
    lab.run("export source long.safetensors --what sgld");
    let said = lab.run("judge run long=long.safetensors --chains long --config small.toml --json");
    assert_has(&said.err, "10000 networks; chains: 4; thinned to 3336");
    assert!(
        ["hidden = [3]", "logits = 2", "bias = false"].iter().all(|line| lab.read("run/config.toml").contains(line))
    );
    assert!(warns(&serde_json::from_str(&said.out).unwrap(), "method_unmixed"));
}

#[test]
fn a_wrong_file_is_refused_by_name_before_any_work() {
    let lab = Lab::new();
    let flat = |value: f32, shape: &[usize]| Tensor::full(value, shape, &Device::Cpu);
    for (name, value, shape) in [
        ("fine", 0.5, &[3, 65, 1][..]),
        ("logits", -1.5, &[3, 65, 1]),
        ("sums", 0.9, &[3, 65, 2]),
        ("nan", f32::NAN, &[3, 65, 1]),
        ("short", 0.5, &[3, 64, 1]),
        ("flat", 0.5, &[3, 65]),
        ("three", 0.3, &[3, 65, 3]),
    ] {
        save_predictions(&lab, name, flat(value, shape));
    }
    lab.run("judge run fine=fine.safetensors --config small.toml");
    for (words, cause) in [
        (
            "a=fine.safetensors b=networks.safetensors",
            "networks.safetensors: its networks are 2-8-8-1 relu with biases, and the run's are 2-4-4-1",
        ),
        ("a=logits.safetensors", "apply the sigmoid"),
        ("a=sums.safetensors", "apply the softmax"),
        ("a=nan.safetensors", "a NaN or an infinity in draw 0 at row 1"),
        ("a=short.safetensors", "64 points, and the run's test.csv has 65 rows"),
        ("a=flat.safetensors", "must be (draw, point, output)"),
        ("a=three.safetensors", "3 outputs, and the data has 2 classes"),
        ("a=fine.safetensors,networks.safetensors", "both networks and predictions"),
        ("a=missing.safetensors", "cannot read missing.safetensors"),
        ("fine.safetensors", "give each method a name"),
        ("a=fine.safetensors a=fine.safetensors", "named twice"),
        ("a=fine.safetensors --chains b", "names no method"),
        ("--forget b", "no method `b`"),
        ("--set data.seed=1", "has the method `fine`"),
    ] {
        lab.refuses(2, &format!("judge run {words}"), cause);
    }
    lab.refuses(2, "judge new a=networks.safetensors --hidden 4", "the run's are 2-4-1");
}
