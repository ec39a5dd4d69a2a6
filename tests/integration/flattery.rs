//! No method gets a better score or answer than it has earned.

use std::collections::HashMap;

use candle_core::{Device, Tensor, safetensors};
use moonbayes_core::random::Key;
use moonbayes_core::stats::{mean, mean_of, variance};

use crate::support::{Lab, Number, advice, assert_gives, assert_has, assert_near, row, table, wobble};

const LINE: &str = "--data line.csv --hidden none";
const ROWS: usize = 40;

/// Each tensor's name, shape and values.
fn save(lab: &Lab, name: &str, tensors: &[(&str, &[usize], Vec<f64>)]) {
    let tensor = |(key, shape, values): &(&str, &[usize], Vec<f64>)| {
        (key.to_string(), Tensor::from_vec(values.clone(), *shape, &Device::Cpu).unwrap())
    };
    let tensors: HashMap<_, _> = tensors.iter().map(tensor).collect();
    safetensors::save(&tensors, lab.path(&format!("{name}.safetensors"))).unwrap();
}

/// Linear models, as a slope and an intercept each, along these `axes`.
fn save_lines(lab: &Lab, name: &str, axes: &[usize], lines: &[[f64; 2]]) {
    let part = |place: usize| lines.iter().map(|line| line[place]).collect();
    save(lab, name, &[("0.weight", &[axes, &[1, 1]].concat(), part(0)), ("0.bias", &[axes, &[1]].concat(), part(1))]);
}

/// A lab with a line whose features have mean 0, and independent draws from its posterior at a noise of ½.
fn line_and_exact_draws(count: usize) -> (Lab, Vec<[f64; 2]>) {
    let lab = Lab::new();
    let x = |i: u32| if i.is_multiple_of(2) { wobble(i) } else { -wobble(i - 1) };
    lab.write("line.csv", table("x,y", ROWS as u32, |i| format!("{},{}", x(i), x(i) + 0.5 * wobble(i + 99))));
    let (x, y) = (lab.numbers("line.csv", "x"), lab.numbers("line.csv", "y"));
    let sum = |term: &dyn Fn(usize) -> f64| (0..ROWS).map(term).sum::<f64>() / 0.25;
    let precisions = [1.0 + sum(&|i| x[i] * x[i]), 1.0 + sum(&|_| 1.0)];
    let centre = [sum(&|i| x[i] * y[i]) / precisions[0], sum(&|i| y[i]) / precisions[1]];
    let mut stream = Key::new("test").stream();
    let draws = (0..count).map(|_| [0, 1].map(|i| centre[i] + stream.normal() / precisions[i].sqrt())).collect();
    (lab, draws)
}

#[test]
fn a_confident_mistake_costs_all_of_its_log_loss() {
    let lab = Lab::new();
    // The first point is on the wrong side.
    let label = |i: u32| u32::from(wobble(i) > 0.0) ^ u32::from(i == 0);
    lab.write("line.csv", table("x,y", ROWS as u32, |i| format!("{},{}", wobble(i), label(i))));
    let logits: Vec<f64> = (0..ROWS as u32).map(|i| 100.0 * wobble(i)).collect();
    let sigmoid = |logit: f64| 1.0 / (1.0 + (-logit).exp());
    save_lines(&lab, "net", &[], &[[100.0, 0.0]]);
    let both = |factor: f64| {
        logits.iter().flat_map(|&logit| [sigmoid(-logit), sigmoid(logit)].map(|p| (factor * p).min(1.0))).collect()
    };
    save(&lab, "both", &[("predictions", &[1, ROWS, 2], both(1.0))]);
    save(&lab, "zero", &[("predictions", &[1, ROWS, 1], logits.iter().map(|&logit| f64::from(logit > 0.0)).collect())]);
    save(&lab, "excess", &[("predictions", &[1, ROWS, 2], vec![0.509; 2 * ROWS])]);
    let methods = ["net", "both", "zero", "excess"].map(|name| format!("{name}={name}.safetensors")).join(" ");
    let summary = lab.json(&format!("judge run {methods} {LINE}"));
    let exact = -mean_of(0..ROWS as u32, |i| sigmoid(logits[i as usize] * (2.0 * f64::from(label(i)) - 1.0)).ln());
    assert!(exact * ROWS as f64 > 100.0);
    for (name, expected) in [("net", exact), ("both", exact), ("excess", 2f64.ln())] {
        assert_near(&row(&summary, name)["log_loss"], expected, 1e-5);
    }
    assert_gives(&summary, "log_loss_infinite");
    assert_eq!(
        lab.numbers("run/tables/scoreboard.csv", "log_loss").iter().filter(|loss| loss.is_infinite()).count(),
        1
    );
}

#[test]
fn a_yes_covers_the_noise() {
    let (lab, draws) = line_and_exact_draws(600);
    let x = lab.numbers("line.csv", "x");
    let means = (
        "predictions",
        &[600, ROWS, 1][..],
        draws.iter().flat_map(|[a, b]| x.iter().map(move |x| a * x + b)).collect(),
    );
    let by_point = (0..600 * ROWS).map(|i| if i % ROWS == 3 { 5.0 } else { 0.5 }).collect();
    let noises: [(&str, &[usize], Vec<f64>); 5] = [
        ("same", &[], vec![0.5]),
        ("near", &[], vec![0.52]),
        ("tiny", &[600], vec![0.001; 600]),
        ("large", &[], vec![0.7]),
        ("uneven", &[600, ROWS, 1], by_point),
    ];
    for (name, shape, values) in &noises {
        save(&lab, name, &[means.clone(), ("noise", shape, values.clone())]);
    }
    let methods = noises.each_ref().map(|(name, ..)| format!("{name}={name}.safetensors")).join(" ");
    let summary = lab.json(&format!("judge run {methods} {LINE} --set likelihood.noise=0.5 --set smc.replicates=8"));
    for (name, ..) in noises {
        let expected =
            if ["same", "near"].contains(&name) { ["yes", "none found"] } else { ["no", "the noise differs"] };
        assert_eq!(["answer", "finding"].map(|key| &row(&summary, name)[key]), expected, "{}", row(&summary, name));
    }
}

#[test]
fn chains_that_have_not_mixed_are_worth_a_draw_each_and_never_get_a_yes() {
    let (lab, draws) = line_and_exact_draws(400);
    let flags = format!("{LINE} --set likelihood.noise=0.5");
    let mut stream = Key::new("jitter").stream();
    for (name, chains, length) in [("short", 30, 8), ("longer", 100, 16), ("many", 400, 8)] {
        let held = draws[..chains].iter().flat_map(|&draw| std::iter::repeat_n(draw, length));
        let stuck = Vec::from_iter(held.map(|draw| draw.map(|w| w + 1e-3 * stream.normal())));
        save_lines(&lab, name, &[chains, length], &stuck);
        let summary = lab.json(&format!("judge run {name}={name}.safetensors {flags}"));
        assert_near(&row(&summary, name)["effective_draws"], 1.1 * chains as f64, 0.15 * chains as f64);
        assert_eq!(row(&summary, name)["answer"], "undecided");

        let by_step = Vec::from_iter((0..stuck.len()).map(|i| stuck[i % chains * length + i / chains]));
        save_lines(&lab, "flat", &[stuck.len()], &by_step);
        lab.refuses(2, "judge run flat=flat.safetensors", &format!("`flat`: draws that lie {chains} apart"));
        let summary = lab.json("judge run flat=flat.safetensors --axes draw,chain");
        assert_eq!(row(&summary, "flat")["ess"], row(&summary, name)["ess"]);
    }
    lab.run(&format!("import many many.safetensors {flags}"));
    lab.run("sample many --sampler smc");
    lab.run("report many");
    let answers = &lab.summary("many")["answers"];
    assert!(answers["posterior"]["answer"] == "undecided" && answers["tempered"]["answer"] == "undecided");
    assert_has(answers["posterior"]["reason"].as_str().unwrap(), "a yes needs chains that have mixed");
}

#[test]
fn thinning_keeps_both_of_two_members_that_take_turns() {
    let (lab, draws) = line_and_exact_draws(8192);
    let turns = Vec::from_iter(draws.iter().zip([-0.2, 0.2].iter().cycle()).map(|(&[a, b], shift)| [a, b + shift]));
    save_lines(&lab, "turns", &[8192], &turns);
    let line = format!("judge run turns=turns.safetensors {LINE} --set likelihood.noise=0.5");
    lab.refuses(2, &line, "draws that lie 2 apart");
    let summary = lab.json(&format!("{line} --axes independent"));
    let x = lab.numbers("line.csv", "x");
    let spread = |lines: &[[f64; 2]]| mean_of(&x, |x| variance(&Vec::from_iter(lines.iter().map(|[a, b]| a * x + b))));
    assert!(mean(&x).abs() < 1e-9 && row(&summary, "turns")["offset"].number() < 0.2);
    assert_near(&row(&summary, "turns")["spread_ratio"], (spread(&turns) / spread(&draws)).sqrt(), 0.15);
}

#[test]
fn a_tensor_that_would_be_ignored_is_refused_and_no_type_crashes_the_command() {
    let (lab, _) = line_and_exact_draws(0);
    let weights = ("log_weights", &[3][..], vec![0.0; 3]);
    save(&lab, "outputs", &[("predictions", &[3, ROWS, 1], vec![0.0; 3 * ROWS]), weights.clone()]);
    save(&lab, "nets", &[("0.weight", &[3, 1, 1], vec![1.0; 3]), ("0.bias", &[3, 1], vec![0.0; 3]), weights]);
    for words in ["outputs.safetensors", "nets.safetensors", "nets.safetensors --layers 0"] {
        assert_has(&lab.refuses(2, &format!("judge run m={words} {LINE}"), "`log_weights`"), "resample the draws");
    }
    for (kind, bits) in
        [("F8_E4M3", 8), ("F8_E5M2", 8), ("F8_E8M0", 8), ("F6_E2M3", 6), ("F4", 4), ("C64", 64), ("I8", 8), ("BOOL", 8)]
    {
        for (name, shape, count) in [("0.weight", "4,1,1", 4), ("predictions", "4,40,1", 4 * ROWS)] {
            let bytes = count * bits / 8;
            let header = format!(r#"{{"{name}":{{"dtype":"{kind}","shape":[{shape}],"data_offsets":[0,{bytes}]}}}}"#);
            lab.write(
                "odd.safetensors",
                [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; bytes]].concat(),
            );
            lab.refuses(2, &format!("judge run m=odd.safetensors {LINE}"), &format!("`{name}` contains {kind}"));
        }
    }
}

#[test]
fn targets_share_a_learned_noise_only_if_their_residuals_are_alike() {
    let lab = Lab::new();
    for (name, noise) in [("alike", 0.5), ("unlike", 0.05)] {
        let point = |i: u32| format!("{},{},{}", wobble(i), wobble(i) + noise * wobble(i + 300), 0.5 * wobble(i + 600));
        lab.write(&format!("{name}.csv"), table("x,a,b", 100, point));
    }
    let sample =
        |name: &str| format!("sample {name} --sampler smc --data {name}.csv --hidden none --set data.label=a,b");
    assert_near(&lab.json(&sample("alike"))["criteria"]["noise"], 0.5, 0.05);

    let said = lab.run(&sample("unlike"));
    assert_eq!(said.computed(), ["smc"]);
    assert!(["log_evidence", "noise"].iter().all(|key| lab.summary("unlike")["criteria"][key].is_null()));
    lab.refuses(2, "predict unlike unlike.csv out.csv", "one target at a time");
    let alone = lab.json(&advice(&said.err, "[noises_differ]"));
    assert_eq!(alone["features"], 1);
    assert_near(&alone["criteria"]["noise"], 0.05, 0.01);
}
