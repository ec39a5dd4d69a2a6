//! The instrument says yes where the truth is yes, and no where it is no.

use std::collections::HashMap;
use std::ops::Range;

use candle_core::{Device, Tensor, safetensors};
use serde_json::Value;

use crate::support::{Lab, NO_EXTRAS, Number, advice, assert_near, warns};

/// A posterior that is quick to sample well: 17 parameters, and 64 points.
const SETTINGS: &str = "--set data.n=64 --hidden 4 --set smc.particles=128 --set smc.draws=1";

/// One network of the shape 2-4-1, by tensor.
type Net = [Vec<f32>; 4];
const TENSORS: [(&str, &[usize]); 4] =
    [("0.weight", &[4, 2]), ("0.bias", &[4]), ("2.weight", &[1, 4]), ("2.bias", &[1])];

/// Draws from the posterior. They are independent of a run's, if it has only replicates before these.
fn independent_draws(lab: &Lab, replicates: Range<usize>, flags: &str) -> Vec<Net> {
    lab.run(&format!("sample source --sampler smc {SETTINGS} --set smc.replicates={} {flags}", replicates.end));
    lab.run("export source draws.safetensors --what smc");
    let file = safetensors::load(lab.path("draws.safetensors"), &Device::Cpu).unwrap();
    let stacks = TENSORS.map(|(name, _)| file[name].flatten_from(1).unwrap().to_vec2::<f32>().unwrap());
    (replicates.start * 128..stacks[0].len()).map(|net| stacks.each_ref().map(|stack| stack[net].clone())).collect()
}

fn compared(lab: &Lab, run: &str, nets: &[Net], flags: &str) -> Value {
    let stack = |(part, (name, shape)): (usize, (&str, &[usize]))| {
        let values = nets.iter().flat_map(|net| net[part].clone()).collect();
        (name.to_owned(), Tensor::from_vec(values, [&[nets.len()], shape].concat(), &Device::Cpu).unwrap())
    };
    safetensors::save(
        &TENSORS.into_iter().enumerate().map(stack).collect::<HashMap<_, _>>(),
        lab.path("nets.safetensors"),
    )
    .unwrap();
    lab.run(&format!("import {run} nets.safetensors {SETTINGS} {NO_EXTRAS} {flags}"));
    lab.run(&format!("sample {run} --sampler smc"));
    lab.run(&format!("report {run}"));
    lab.summary(run)
}

fn answers(summary: &Value) -> [&str; 2] {
    ["posterior", "tempered"].map(|question| summary["answers"][question]["answer"].as_str().unwrap())
}

/// The interval of the bound against the posterior, in one space.
fn bound(summary: &Value, space: &str) -> [f64; 2] {
    let row =
        summary["two_sample"].as_array().unwrap().iter().find(|row| row["space"] == space && row["nbeta"] == 64.0);
    [0, 1].map(|end| row.unwrap()["tv_interval"][end].number())
}

/// Small weights that have nothing to do with the data.
fn random(seed: usize) -> Net {
    let weight = |i: usize| (((seed * 17 + i + 1) as f64).powi(2) * 0.7391).sin() as f32 * 0.5;
    [0..8, 8..12, 12..16, 16..17].map(|part| part.map(weight).collect())
}

#[test]
fn langevin_between_two_rungs_is_a_tempered_posterior_at_one_over_t_and_not_the_posterior() {
    let (lab, t) = (Lab::new(), 1.0 / 19.0);
    let flags = format!(
        "{SETTINGS} --seeds 600 --lr 0.02 --batch 16 --epochs 1200 --set sgd.temperature={t} --set sgd.weight_decay={t}"
    );
    lab.run(&format!("train run {flags}"));
    lab.run("sample run --sampler smc --set smc.particles=256");
    let summary = lab.json("compare run");
    assert_eq!(answers(&summary), ["no", "yes"]);
    let found = &summary["answers"]["tempered"];
    assert_near(&found["nbeta"], 19.0, 0.15 * 19.0);
    assert!(found["nbeta_interval"][0].number() < 19.0 && found["nbeta_interval"][1].number() > 19.0, "{found}");

    // The same training without the noise is none of them, wherever the ladder has to go to see it.
    lab.run(&format!("train plain {SETTINGS} --seeds 300 --lr 0.3 --batch 16 --epochs 1200"));
    lab.run("sample plain --sampler smc");
    let summary = lab.json("compare plain");
    assert!(answers(&summary) == ["no", "no"] && summary["answers"]["tempered"]["nbeta"].number() > 64.0);
}

#[test]
fn the_posteriors_own_draws_are_the_posterior_however_their_units_are_ordered_and_not_if_rescaled() {
    let lab = Lab::new();
    let draws = independent_draws(&lab, 12..20, "");
    let summary = compared(&lab, "same", &draws, "");
    assert_eq!(answers(&summary), ["yes", "yes"], "{}", summary["answers"]);
    assert!(summary["predictive"]["tv"].number() < 0.02 && summary["predictive"]["agreement"].number() > 0.95);
    let balance = &summary["balance"][0];
    assert!(balance["exact"] == 2.0 && !warns(&summary, "smc_unbalanced"));
    // Q has a variance of about 12, and there are at least 2,048 units a side.
    ["smc", "sgd"].iter().for_each(|side| assert_near(&balance[side], 2.0, 4.0 * (12.0f64 / 2048.0).sqrt()));

    let changed = |factor: f32| {
        let change = |[inward, biases, outward, last]: &Net| {
            // Sorting the units is a permutation that a test of raw weights would see at once.
            let mut order = [0, 1, 2, 3];
            order.sort_by(|&a, &b| biases[a].total_cmp(&biases[b]));
            let inward = order.iter().flat_map(|&unit| [0, 1].map(|input| inward[2 * unit + input] * factor)).collect();
            [
                inward,
                order.map(|unit| biases[unit] * factor).to_vec(),
                order.map(|unit| outward[unit] / factor).to_vec(),
                last.clone(),
            ]
        };
        draws.iter().map(change).collect::<Vec<_>>()
    };
    assert_eq!(answers(&compared(&lab, "permuted", &changed(1.0), "")), ["yes", "yes"]);
    let rescaled = compared(&lab, "rescaled", &changed(2.0), "");
    assert_eq!(answers(&rescaled), ["no", "no"]);
    assert!(
        bound(&rescaled, "weights")[0] > 0.8
            && bound(&rescaled, "function")[0] == 0.0
            && bound(&rescaled, "function")[1] < 0.2
    );
    assert!(
        rescaled["differences"][0]["feature"] != "loss"
            && rescaled["differences"][0]["smc"]["separation"].number() > 0.8
    );
}

#[test]
#[ignore = "slow"]
fn spoiled_random_or_few_networks_are_never_taken_for_the_posterior() {
    let lab = Lab::new();
    let draws = independent_draws(&lab, 12..24, "");
    let spoiled =
        |kept: usize| (0..draws.len()).map(|i| if i < kept { draws[i].clone() } else { random(i) }).collect::<Vec<_>>();
    let third = compared(&lab, "third", &spoiled(1024), "--set smc.replicates=12");
    assert_eq!(answers(&third)[0], "no");
    assert!(third["answers"]["posterior"]["tv_interval"][0].number() < 1.0 / 3.0);

    let mostly = compared(&lab, "mostly", &spoiled(100), "--set cluster.space=function");
    assert_eq!(answers(&mostly)[0], "no");
    assert!(warns(&mostly, "mostly_at_chance") && mostly["audit"]["verdict"]["outcome"] == "cannot tell");

    for (index, twenty) in draws.chunks(20).take(2).enumerate() {
        assert!(!answers(&compared(&lab, &format!("twenty{index}"), twenty, "")).contains(&"yes"));
    }
}

/// Run by .ci/slow.
#[test]
#[ignore = "takes minutes"]
fn over_two_hundred_null_comparisons_the_interval_leaves_zero_at_most_one_time_in_twenty() {
    let alarm = |seed: &usize| {
        let (lab, flags) = (Lab::new(), format!("--set data.seed={seed}"));
        let summary = compared(&lab, "run", &independent_draws(&lab, 4..7, &flags), &flags);
        summary["answers"]["posterior"]["tv_interval"][0].number() > 0.0
    };
    let alarms = (0..200).filter(alarm).count();
    println!("{alarms} false alarms in 200");
    // Ten are expected at the very limit, and more than 15 then happen under one time in twenty.
    assert!(alarms <= 15);
}

#[test]
fn a_colder_ladder_is_the_same_in_steps_or_shards_and_leaves_the_rest_as_it_was() {
    let lab = Lab::new();
    // Pooled masses would draw on the colder rungs too.
    let flags = "--config small.toml --epochs 20 --set cluster.kl_width=none";
    let warm = lab.json(&format!("study steps {flags}"));
    lab.run("study steps --set smc.coldest=100");
    lab.together([0, 1].map(|shard| format!("sample steps --sampler smc --set smc.coldest=300 --shard {shard}/2")));
    let cold = lab.json("compare steps");
    lab.run(&format!("study whole {flags} --set smc.coldest=300"));
    lab.assert_same_results("whole", "steps");
    let [before, after] = [&warm, &cold].map(|summary| summary["tempered_posterior"]["rungs"].as_array().unwrap());
    assert!(
        warm["criteria"] == cold["criteria"]
            && warm["masses"]["smc"] == cold["masses"]["smc"]
            && after.starts_with(before)
    );
    assert_near(&after[after.len() - 1]["nbeta"], 300.0, 1e-9);
    lab.refuses(2, "study steps --set smc.coldest=64", "at least n = 65");
    lab.refuses(2, "train other --set sgd.temperature=0.1 --set sgd.momentum=0.9", "plain SGD");
    lab.refuses(2, "train steps --set sgd.temperature=0.1", "sgd.temperature = 0, not 0.1");
}

#[test]
fn steps_that_are_too_long_are_caught_and_the_advice_mends_them() {
    let lab = Lab::with_full_numbers();
    let said = lab.run("study run --config small.toml --set sgld.step=0.1 --set sgld.draws=400");
    let summary = lab.json("compare run");
    assert!(
        summary["sgld"]["loss"]["converged"] == false
            && summary["audit"]["sgld_starts"]["numbers"]["converged"] == false
    );
    let warnings = summary["warnings"].to_string().replace("},{", "\n");
    let mended = lab.json(&advice(&warnings, "the step is too long. Lower sgld.step").replace("study .", "study run"));
    assert!(!mended["warnings"].to_string().contains("the step is too long. Lower sgld.step"), "{}", said.err);

    lab.run("train other --config small.toml");
    let summary = lab.json("llc other --set llc.step=0.05");
    assert!(warns(&summary, "llc_biased") || warns(&summary, "llc_too_large"), "{summary}");
}

#[test]
fn networks_no_better_than_the_base_rate_are_at_chance() {
    let lab = Lab::new();
    let row =
        |i: i32| format!("{},{},{}\n", f64::from(i * i).sin(), f64::from(i * i * i).cos(), i32::from(i % 10 == 0));
    lab.write("rare.csv", "u,v,y\n".to_owned() + &(0..200).map(row).collect::<String>());
    let summary = lab.json("train run --seeds 16 --data rare.csv --lr 3");
    assert!(summary["sgd"]["loss"].number() < 0.6 && warns(&summary, "seeds_at_chance"), "{summary}");
}

#[test]
fn every_estimate_lies_in_its_interval() {
    fn check(value: &Value, path: &str) -> usize {
        let inside = |key: &String, interval: &Value| {
            let estimate = value.get(key.strip_suffix("_interval")?)?.as_f64()?;
            assert!(interval[0].as_f64()? <= estimate && estimate <= interval[1].as_f64()?, "{path}.{key}: {value}");
            Some(1)
        };
        match value {
            Value::Array(items) => items.iter().map(|item| check(item, path)).sum(),
            Value::Object(keys) => keys
                .iter()
                .map(|(key, inner)| inside(key, inner).unwrap_or(0) + check(inner, &format!("{path}.{key}")))
                .sum(),
            _ => 0,
        }
    }
    for space in ["units", "function"] {
        assert!(check(&Lab::new().json(&format!("study --config small.toml --set cluster.space={space}")), "") > 200);
    }
}
