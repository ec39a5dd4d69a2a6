//! True draws of a user's own model, by rejection sampling that shares no code with the program.

use std::collections::HashMap;

use candle_core::{Device, Tensor, safetensors};
use serde_json::Value;

use crate::support::{Lab, NO_EXTRAS, Number, assert_has, assert_near, warns};

const HIDDEN: usize = 3;
const DATA: &str = "--set data.n=6";

/// A network of the shape 2-3-`logits`, and each layer's σ.
#[derive(Clone, Copy)]
struct Model {
    logits: usize,
    bias: bool,
    sigmas: [f64; 2],
}

const USUAL: Model = Model { logits: 1, bias: true, sigmas: [1.0; 2] };

/// The weights and the biases of each layer in turn.
type Net = [Vec<f64>; 4];

fn probability([inward, biases, outward, last]: &Net, x: [f64; 2]) -> f64 {
    let unit = |j: usize| (inward[2 * j] * x[0] + inward[2 * j + 1] * x[1] + biases[j]).max(0.0);
    let logit = |k: usize| (0..HIDDEN).map(|j| outward[k * HIDDEN + j] * unit(j)).sum::<f64>() + last[k];
    1.0 / (1.0 + (if last.len() == 2 { logit(0) - logit(1) } else { -logit(0) }).exp())
}

fn points(lab: &Lab, file: &str) -> Vec<([f64; 2], f64)> {
    let [x, y, label] = ["x1", "x2", "label"].map(|name| lab.numbers(file, name));
    (0..x.len()).map(|i| ([x[i], y[i]], label[i])).collect()
}

fn true_draws(lab: &Lab, model: Model, count: usize) -> Vec<Net> {
    lab.run(&format!("train data {DATA} --seeds 1 --epochs 1"));
    let (points, mut state) = (points(lab, "data/data.csv"), 1u64);
    let mut uniform = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    };
    let propose = || {
        let ([first, second], kept) = (model.sigmas, f64::from(model.bias));
        let parts = [
            (2 * HIDDEN, first),
            (HIDDEN, kept * first),
            (model.logits * HIDDEN, second),
            (model.logits, kept * second),
        ];
        let mut normal = || (-2.0 * uniform().ln()).sqrt() * (std::f64::consts::TAU * uniform()).cos();
        let net: Net = parts.map(|(length, sigma)| (0..length).map(|_| sigma * normal()).collect());
        let likelihood: f64 = points.iter().map(|&(x, label)| (1.0 - label - probability(&net, x)).abs()).product();
        (uniform() < likelihood).then_some(net)
    };
    std::iter::repeat_with(propose).flatten().take(count).collect()
}

/// `stack` is the leading axes.
fn save(lab: &Lab, file: &str, model: Model, nets: &[Net], stack: &[usize]) {
    let tensors: [(&str, &[usize]); 4] = [
        ("0.weight", &[HIDDEN, 2]),
        ("0.bias", &[HIDDEN]),
        ("2.weight", &[model.logits, HIDDEN]),
        ("2.bias", &[model.logits]),
    ];
    let tensor = |(part, (name, shape)): (usize, (&str, &[usize]))| {
        let values = nets.iter().flat_map(|net| net[part].clone()).collect();
        (name.to_owned(), Tensor::from_vec(values, [stack, shape].concat(), &Device::Cpu).unwrap())
    };
    let kept = tensors.into_iter().enumerate().filter(|(part, _)| model.bias || part % 2 == 0);
    safetensors::save(&kept.map(tensor).collect::<HashMap<_, _>>(), lab.path(file)).unwrap();
}

fn compared(lab: &Lab, import: &str) -> Value {
    lab.run(import);
    let run = import.split(' ').nth(1).unwrap();
    lab.run(&format!("sample {run} --sampler smc {NO_EXTRAS}"));
    lab.run(&format!("report {run}"));
    lab.summary(run)
}

fn answer(summary: &Value) -> &str {
    summary["answers"]["posterior"]["answer"].as_str().unwrap()
}

#[test]
fn true_draws_get_a_yes_from_their_own_model_and_none_from_another_prior() {
    assert_true_draws_are_recognized(&[Model { sigmas: [0.4, 2.5], ..USUAL }]);
}

#[test]
#[ignore = "slow"]
fn true_draws_with_two_logits_or_no_biases_get_a_yes() {
    assert_true_draws_are_recognized(&[Model { logits: 2, ..USUAL }, Model { bias: false, ..USUAL }]);
}

fn assert_true_draws_are_recognized(models: &[Model]) {
    for &model in models {
        let lab = Lab::new();
        save(&lab, "nets.safetensors", model, &true_draws(&lab, model, 600), &[600]);
        let mut own = compared(&lab, &format!("import plain nets.safetensors {DATA}"));
        if model.sigmas != USUAL.sigmas {
            assert_ne!(answer(&own), "yes");
            own = compared(&lab, &format!("import own nets.safetensors {DATA} --set prior.sigma=0.4,2.5"));
        }
        assert_eq!(answer(&own), "yes", "{}", own["answers"]);
        assert!(own["distance"]["posterior"]["value"].number() < 0.1);
    }
}

#[test]
fn a_file_of_another_model_than_the_one_asked_for_is_refused() {
    let lab = Lab::new();
    save(&lab, "nets.safetensors", USUAL, &true_draws(&lab, USUAL, 2), &[2]);
    lab.refuses(2, "import run nets.safetensors --set network.logits=2", "the run's are 2-3-2 relu");
    lab.refuses(2, "import run nets.safetensors --set network.bias=false", "the run's are 2-3-1 relu without biases");
    lab.refuses(2, "train run --data iris3 --set network.logits=2", "is for two classes");
}

#[test]
#[ignore = "slow"]
fn chains_keep_their_repeats_and_count_for_what_they_are_worth() {
    let lab = Lab::new();
    let draws = true_draws(&lab, USUAL, 800);
    save(&lab, "four.safetensors", USUAL, &draws, &[4, 200]);
    let four = compared(&lab, &format!("import four four.safetensors {DATA}"));
    assert!(
        answer(&four) == "yes" && four["chains"]["chains"] == 4 && four["chains"]["rhat"].number() < 1.02,
        "{}",
        four["chains"]
    );
    assert!(four["chains"]["ess"].number() > 500.0 && !warns(&four, "chains_unmixed"));

    // The same chains as a file each, one of them twice.
    draws.chunks(200).enumerate().for_each(|(i, chain)| save(&lab, &format!("{i}.safetensors"), USUAL, chain, &[200]));
    let files = [0, 1, 2, 1, 3].map(|i| format!("{i}.safetensors")).join(" ");
    assert_eq!(compared(&lab, &format!("import files {files} --chains {DATA}"))["answers"], four["answers"]);
    lab.refuses(2, "import files 0.safetensors", "cannot be in one run");

    // Twenty true draws, each held for twenty steps, exactly or all but.
    for jitter in [0.0, 1e-4] {
        let step = |i: usize| draws[i / 20].clone().map(|part| part.iter().map(|w| w + jitter * i as f64).collect());
        save(&lab, "sticky.safetensors", USUAL, &(0..400).map(step).collect::<Vec<_>>(), &[400]);
        let sticky = compared(&lab, &format!("import sticky{jitter} sticky.safetensors --chains {DATA}"));
        assert!(
            sticky["sgd"]["seeds"] == 400
                && sticky["chains"]["ess"].number() < 40.0
                && warns(&sticky, "chains_unmixed")
        );
        assert_eq!(answer(&sticky), "undecided");
        assert_has(sticky["answers"]["posterior"]["reason"].as_str().unwrap(), "200 effective draws");
    }
}

#[test]
fn the_distance_is_what_plain_code_computes_from_the_runs_files() {
    let lab = Lab::new();
    // Shrinking the last layer pulls every prediction toward even odds.
    let shrunk =
        |[inward, biases, outward, last]: Net| [inward, biases, outward.iter().map(|w| w / 4.0).collect(), last];
    let own: Vec<Net> = true_draws(&lab, USUAL, 150).into_iter().map(shrunk).collect();
    save(&lab, "nets.safetensors", USUAL, &own, &[150]);
    let found = &compared(
        &lab,
        &format!("import run nets.safetensors {DATA} --set smc.particles=64 --set smc.draws=1"),
    )["distance"]["posterior"];
    lab.run("export run draws.safetensors --what smc");
    let file = safetensors::load(lab.path("draws.safetensors"), &Device::Cpu).unwrap();
    let stacks = ["0.weight", "0.bias", "2.weight", "2.bias"]
        .map(|name| file[name].flatten_from(1).unwrap().to_vec2::<f32>().unwrap());
    let theirs: Vec<Net> =
        (0..256).map(|i| stacks.each_ref().map(|stack| stack[i].iter().map(|&w| w.into()).collect())).collect();

    let points = points(&lab, "run/test.csv");
    for (key, shown) in [("value", (|p| p) as fn(f64) -> f64), ("labels", f64::round)] {
        let predict = |nets: &[Net]| {
            nets.iter()
                .map(|net| points.iter().map(|point| shown(probability(net, point.0))).collect())
                .collect::<Vec<Vec<f64>>>()
        };
        let (x, y) = (predict(&own), predict(&theirs));
        // The mean of a power of the gap, over the pairs that count.
        let mean = |a: &[Vec<f64>], b: &[Vec<f64>], power: f64, counts: fn(usize, usize) -> bool| {
            let pairs = (0..a.len()).flat_map(|i| (0..b.len()).map(move |j| (i, j))).filter(|&(i, j)| counts(i, j));
            let gaps: Vec<f64> = pairs
                .map(|(i, j)| a[i].iter().zip(&b[j]).map(|(a, b)| (a - b).powi(2)).sum::<f64>().powf(power / 2.0))
                .collect();
            gaps.iter().sum::<f64>() / gaps.len() as f64
        };
        let spread = mean(&y, &y, 1.0, |i, j| i / 64 != j / 64);
        let distance =
            ((2.0 * mean(&x, &y, 1.0, |_, _| true) - mean(&x, &x, 1.0, |i, j| i != j) - spread) / spread).sqrt();
        assert_near(&found[key], distance, 1e-4);
        if key == "value" {
            assert!(found["interval"][0].number() > 0.0 && found["floor"].number() < distance, "{found}");
            assert_near(
                &found["spread_ratio"],
                (mean(&x, &x, 2.0, |i, j| i != j) / mean(&y, &y, 2.0, |i, j| i != j)).sqrt(),
                1e-4,
            );
        }
    }
}
