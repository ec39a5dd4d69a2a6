//! A paper's table: methods with their own noise, the posterior's row, and the mean over splits.

use std::collections::HashMap;
use std::f64::consts::TAU;

use candle_core::{Device, Tensor, safetensors};
use moonbayes_core::stats::{mean, mean_of, standard_error};

use crate::support::{Lab, Number, assert_has, assert_near, row, table, wobble};

const MODEL: &str = "--config small.toml --set data.source=line.csv --hidden none --set data.test=0.25";
const POINTS: usize = 10;

type ByDrawAndPoint<'a> = &'a dyn Fn(usize, usize) -> f64;

/// A line in large units, which is therefore standardized.
fn line(lab: &Lab, file: &str, slope: f64) {
    lab.write(
        file,
        table("x,y", 40, |i| format!("{},{}", wobble(i), 500.0 + slope * wobble(i) + 20.0 * wobble(i + 99))),
    );
}

fn save(lab: &Lab, name: &str, tensors: &[(&str, &[usize], Vec<f64>)]) {
    let tensor = |(key, shape, values): &(&str, &[usize], Vec<f64>)| {
        (key.to_string(), Tensor::from_vec(values.clone(), *shape, &Device::Cpu).unwrap())
    };
    safetensors::save(&tensors.iter().map(tensor).collect::<HashMap<_, _>>(), lab.path(&format!("{name}.safetensors")))
        .unwrap();
}

#[test]
fn a_method_is_scored_with_its_own_noise_in_the_labels_units() {
    let lab = Lab::new();
    line(&lab, "line.csv", 60.0);
    lab.write("test.csv", table("x,y", POINTS as u32, |i| format!("{},{}", wobble(i + 300), 480 + 7 * i)));
    lab.run(&format!("sample run --sampler smc {MODEL} --set data.test=test.csv"));
    let (x, y) = (lab.numbers("test.csv", "x"), lab.numbers("test.csv", "y"));
    let mean_at = |draw: usize, point: usize| 490.0 + 20.0 * draw as f64 + 5.0 * x[point];
    let all = |at: ByDrawAndPoint| Vec::from_iter((0..2 * POINTS).map(|i| at(i / POINTS, i % POINTS)));
    let means = ("predictions", &[2, POINTS, 1][..], all(&mean_at));
    let by_point = |draw: usize, point: usize| (10 + 30 * draw + point) as f64;
    save(&lab, "by_draw", &[means.clone(), ("noise", &[2], vec![10.0, 40.0])]);
    save(&lab, "by_point", &[means.clone(), ("noise", &[2, POINTS, 1], all(&by_point))]);
    save(&lab, "plain", std::slice::from_ref(&means));
    let methods =
        ["by_draw", "by_point", "plain"].map(|name| format!("{name}={name}.safetensors --label-units {name}"));
    lab.run(&format!("judge run {}", methods.join(" ")));

    let summary = lab.json("compare run");
    let posteriors = summary["criteria"]["label_noise"][0].number();
    let noises: [(&str, &str, ByDrawAndPoint); 3] = [
        ("by_draw", "own", &|draw, _| by_point(draw, 0)),
        ("by_point", "own", &by_point),
        ("plain", "posterior", &|_, _| posteriors),
    ];
    let rmse = mean_of(0..POINTS, |point| (y[point] - 500.0 - 5.0 * x[point]).powi(2)).sqrt();
    for (name, whose, noise) in noises {
        let density = |draw: usize, point: usize| {
            (-0.5 * ((y[point] - mean_at(draw, point)) / noise(draw, point)).powi(2)).exp()
                / TAU.sqrt()
                / noise(draw, point)
        };
        let log_loss = -mean_of(0..POINTS, |point| mean_of(0..2, |draw| density(draw, point)).ln());
        assert_near(&row(&summary, name)["log_loss"], log_loss, 1e-4);
        assert_near(&row(&summary, name)["rmse"], rmse, 1e-3);
        assert!(
            row(&summary, name)["noise"] == whose
                && row(&summary, name)["distance"] == row(&summary, "plain")["distance"]
        );
    }
    for name in ["posterior", "floor"] {
        assert!(["log_loss", "rmse"].iter().all(|key| row(&summary, name)[key] == summary["predictive"]["smc"][key]));
    }
    let latex = lab.read("run/tables/scoreboard.tex");
    assert!(
        latex.matches("begin{tabular}").count() == 1 && latex.contains("\nposterior &") && !latex.contains("R-hat"),
        "{latex}"
    );

    save(&lab, "two", &[("predictions", &[1, POINTS, 2], all(&mean_at))]);
    save(&lab, "negative", &[means.clone(), ("noise", &[2], vec![1.0, -2.0])]);
    save(&lab, "short", &[means, ("noise", &[POINTS], vec![1.0; POINTS])]);
    save(&lab, "heads", &[("0.weight", &[2, 1], vec![1.0; 2]), ("0.bias", &[2], vec![0.0; 2])]);
    for (files, cause) in [
        ("two.safetensors", "their standard deviations as `noise`"),
        ("heads.safetensors", "their standard deviations as `noise`"),
        ("negative.safetensors", "in draw 1, and must be positive"),
        ("short.safetensors", "must be [2] for each draw, or [2, 10, 1]"),
        ("by_draw.safetensors,plain.safetensors", "must all have a `noise`"),
    ] {
        lab.refuses(2, &format!("judge run bad={files} --label-units bad"), cause);
    }
}

#[test]
fn a_networks_noise_follows_it_through_an_export_and_scores_outlast_a_withheld_posterior() {
    let lab = Lab::new();
    line(&lab, "line.csv", 60.0);
    lab.run(&format!("sample run --sampler smc {MODEL}"));
    lab.run("export run draws.safetensors --what smc --log-likelihood");
    let summary = lab.json("judge run own=draws.safetensors");
    let log_loss = row(&summary, "posterior")["log_loss"].number();
    assert_near(&row(&summary, "own")["log_loss"], log_loss, 1e-6);

    let withheld = lab.json(&format!("judge poor own=draws.safetensors {MODEL} --set smc.budget=1e-7"));
    assert!(
        row(&withheld, "own")["distance"].is_null() && row(&withheld, "own")["rmse"] == row(&summary, "own")["rmse"]
    );
    assert_near(&row(&withheld, "own")["log_loss"], log_loss, 1e-6);
}

#[test]
fn splits_are_averaged_compared_in_pairs_and_refused_unless_they_are_alike() {
    let lab = Lab::new();
    line(&lab, "line.csv", 60.0);
    save(&lab, "flat", &[("predictions", &[1, POINTS, 1], vec![0.0; POINTS]), ("noise", &[], vec![3.0])]);
    let judged = |seed: usize| {
        let method = if seed < 2 { "flat=flat.safetensors" } else { "" };
        lab.run(&format!("sample split{seed} --sampler smc {MODEL} --set data.seed={seed}"));
        lab.json(&format!("judge split{seed} {method}"))
    };
    let runs = [0, 1, 2].map(judged);
    let losses =
        |name: &str, count: usize| Vec::from_iter(runs[..count].iter().map(|run| row(run, name)["log_loss"].number()));
    let said = lab.run("scoreboard table split0 split1 split2");
    assert!(said.computed().is_empty());
    assert_has(&said.out, "`flat` is missing from split2");
    let headline = "Lowest test log loss: posterior, the only one that is ranked (not ranked, for want of a score in some split: flat)";
    assert_has(&Vec::from_iter(said.out.split_whitespace()).join(" "), headline);
    let page = lab.read("table/report.html");
    assert!(
        ["line.csv</code>, 30 rows", "1-1 linear", "href=\"../split2/report.html\""]
            .iter()
            .all(|part| page.contains(part)),
        "{page}"
    );
    let summary: serde_json::Value = serde_json::from_str(&lab.read("table/summary.json")).unwrap();
    for (name, count) in [("posterior", 3), ("flat", 2)] {
        assert_eq!(row(&summary, name)["runs"], count);
        assert_near(&row(&summary, name)["log_loss"], mean(&losses(name, count)), 1e-12);
        assert_near(&row(&summary, name)["log_loss_se"], standard_error(&losses(name, count)), 1e-12);
    }
    let gaps = Vec::from_iter(losses("flat", 2).iter().zip(losses("posterior", 2)).map(|(flat, exact)| flat - exact));
    assert_near(&summary["differences"][0]["log_loss_se"], standard_error(&gaps), 1e-12);
    assert_eq!(lab.numbers("table/tables/differences.csv", "log_loss"), [mean(&gaps)]);
    // Student's t with one degree of freedom.
    let high = lab.numbers("table/tables/differences.csv", "log_loss_high")[0];
    assert!((high - mean(&gaps) - 12.7062 * standard_error(&gaps)).abs() < 1e-3 && page.contains("with 95% intervals"));
    assert_eq!(lab.read("table/tables/scoreboard.tex").matches("begin{tabular}").count(), 1);

    line(&lab, "other.csv", 61.0);
    for (flags, cause) in [
        ("--data other.csv --set data.seed=5", "have different data"),
        ("--set prior.sigma=2 --set data.standardize=true --set data.seed=5", "prior.sigma = 1, not 2"),
        ("--set data.seed=1", "have the same split"),
        ("--set data.test=", "has no test set"),
        ("--set data.seed=5", "`sample` has not finished"),
    ] {
        lab.run(&format!("train odd {MODEL} --seeds 1 {flags}"));
        lab.refuses(2, "scoreboard table split0 split1 odd", cause);
        std::fs::remove_dir_all(lab.path("odd")).unwrap();
    }
    lab.refuses(2, "scoreboard split0 split1 split2", "the first folder is the one to write");
}
