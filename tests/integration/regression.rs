//! Regression, held against the closed forms of a linear model.

use std::f64::consts::TAU;

use serde_json::Value;

use crate::support::{Lab, Number, advice, assert_has, assert_near, warns, wobble};

/// The preset's model on a run's data.csv. Its features are centred and at right angles, so under the prior N(0, 1)
/// every parameter's posterior is a normal of its own.
struct Linear {
    /// Each feature and then the constant: its values, its mean square, and its mean product with the target.
    columns: Vec<(Vec<f64>, f64, f64)>,
    y: Vec<f64>,
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

impl Linear {
    fn load(lab: &Lab, run: &str) -> Self {
        let column = |name| lab.numbers(&format!("{run}/data.csv"), name);
        let y = column("y");
        let describe = |x: Vec<f64>| {
            let (square, product) = (mean(x.iter().map(|x| x * x)), mean(x.iter().zip(&y).map(|(x, y)| x * y)));
            (x, square, product)
        };
        Self {
            columns: ["x1", "x2", "x3", "x4"]
                .map(column)
                .into_iter()
                .chain([vec![1.0; y.len()]])
                .map(describe)
                .collect(),
            y,
        }
    }

    /// Each parameter's mean and variance.
    fn posterior(&self, nbeta: f64) -> Vec<(f64, f64)> {
        self.columns.iter().map(|(_, h, b)| (nbeta * b / (1.0 + nbeta * h), 1.0 / (1.0 + nbeta * h))).collect()
    }

    fn log_z(&self, nbeta: f64) -> f64 {
        let gains = self.posterior(nbeta).into_iter().map(|(mean, variance)| mean * mean / variance + variance.ln());
        0.5 * (gains.sum::<f64>() - nbeta * mean(self.y.iter().map(|y| y * y)))
    }

    /// E[L] and (nβ)²·Var[L], from the derivatives of log Z.
    fn loss_and_lambda(&self, nbeta: f64) -> (f64, f64) {
        let [below, at, above] = [0.999, 1.0, 1.001].map(|factor| self.log_z(factor * nbeta));
        ((below - above) / (0.002 * nbeta), (below - 2.0 * at + above) / 1e-6)
    }

    fn log_evidence(&self, noise: f64) -> f64 {
        let n = self.y.len() as f64;
        self.log_z(n / noise / noise) - 0.5 * n * (TAU * noise * noise).ln()
    }

    fn waic(&self, noise: f64) -> f64 {
        let (square, posterior) = (noise * noise, self.posterior(self.y.len() as f64 / noise / noise));
        let term = |(i, y): (usize, &f64)| {
            let parts = self
                .columns
                .iter()
                .zip(&posterior)
                .map(|((x, ..), (mean, variance))| (x[i] * mean, x[i] * x[i] * variance));
            let (miss, spread) = parts.fold((*y, 0.0), |(miss, spread), part| (miss - part.0, spread + part.1));
            let variance = (spread * spread / 2.0 + miss * miss * spread) / (square * square);
            0.5 * (miss * miss / (square + spread) + (TAU * (square + spread)).ln()) + variance
        };
        self.y.iter().enumerate().map(term).sum()
    }
}

/// Within four of its own errors, which must be under `most`.
#[track_caller]
fn assert_within_error(found: &Value, key: &str, exact: f64, most: f64) {
    let error = found[format!("{key}_se")].number();
    assert!(error < most, "{key} has the error {error}");
    assert_near(&found[key], exact, 4.0 * error);
}

#[test]
fn the_posterior_and_its_ladder_are_the_closed_forms() {
    let lab = Lab::new();
    let flags = "--data linear --hidden none --set data.n=96 --set data.stretch=2 --set data.noise=0.3 --set likelihood.noise=0.6";
    let said = lab.run(&format!("sample run --sampler smc {flags} --set smc.replicates=24 --set smc.effort=8"));
    assert_has(&said.err, "a regression on `y`, with noise 0.6");
    assert_has(&advice(&said.err, "[evidence_rising]"), "likelihood.noise=learn");
    let (summary, exact) = (lab.json("sample run --sampler smc --set smc.coldest=2000"), Linear::load(&lab, "run"));
    assert!(summary["reference"]["sound"] == true && !warns(&summary, "evidence_rising"));
    for rung in summary["ladder"].as_array().unwrap() {
        let nbeta = rung["nbeta"].number();
        let (loss, lambda) = exact.loss_and_lambda(nbeta);
        assert_within_error(rung, "log_z", exact.log_z(nbeta), 0.08);
        assert_within_error(rung, "mean_loss", loss, 0.03 * loss);
        assert_within_error(rung, "lambda", lambda, 0.1 * lambda);
    }
    let (criteria, nbeta) = (&summary["criteria"], 96.0 / 0.36);
    assert_within_error(criteria, "log_evidence", exact.log_evidence(0.6), 0.06);
    assert_near(&summary["smc"]["log_evidence"], criteria["log_evidence"].number(), 1e-9);
    assert_within_error(
        criteria,
        "wbic",
        nbeta * exact.loss_and_lambda(nbeta / 96f64.ln()).0 + 48.0 * (TAU * 0.36).ln(),
        0.3,
    );
    assert_within_error(criteria, "waic", exact.waic(0.6), 0.1);
    let best = (2000..4000)
        .map(|i| f64::from(i) / 1e4)
        .max_by(|a, b| exact.log_evidence(*a).total_cmp(&exact.log_evidence(*b)));
    assert_within_error(criteria, "best_noise", best.unwrap(), 0.001);

    lab.run("export run draws.safetensors --what smc");
    let tensors = candle_core::safetensors::load(lab.path("draws.safetensors"), &candle_core::Device::Cpu).unwrap();
    let parts = ["0.weight", "0.bias"].map(|name| tensors[name].flatten_from(1).unwrap());
    let draws: Vec<Vec<f32>> = candle_core::Tensor::cat(&parts, 1).unwrap().to_vec2().unwrap();
    // The draws are taken to be worth half their number.
    let (posterior, error) = (exact.posterior(nbeta), (2.0 / draws.len() as f64).sqrt());
    let score = |draw: &[f32], i: usize| (f64::from(draw[i]) - posterior[i].0) / posterior[i].1.sqrt();
    for i in 0..5 {
        assert!(mean(draws.iter().map(|draw| score(draw, i))).abs() < 4.0 * error);
        for j in 0..5 {
            let covariance = mean(draws.iter().map(|draw| score(draw, i) * score(draw, j)));
            assert!(
                (covariance - f64::from(i == j)).abs() < 4.0 * error * (1.0 + f64::from(i == j)).sqrt(),
                "{i}, {j}: {covariance}"
            );
        }
    }
}

#[cfg(feature = "gpu")]
#[test]
fn on_the_gpu_the_evidence_and_the_learned_noise_are_the_closed_forms() {
    let lab = Lab::new();
    let flags = "--data linear --hidden none --set data.n=40 --set data.noise=0.3 --set likelihood.noise=learn";
    let summary = lab.json(&format!("sample run --sampler smc --engine gpu {flags} --set smc.replicates=8"));
    let exact = Linear::load(&lab, "run");
    // The noise's logarithm is uniform from 0.001 to 10 times the targets' deviation.
    let centre = mean(exact.y.iter().copied());
    let deviation = mean(exact.y.iter().map(|y| (y - centre).powi(2))).sqrt();
    let noises = Vec::from_iter((0..4000).map(|i| deviation * 10f64.powf(f64::from(i) / 1000.0 - 3.0)));
    let evidences = Vec::from_iter(noises.iter().map(|&noise| exact.log_evidence(noise).exp()));
    let total: f64 = evidences.iter().sum();
    assert_within_error(&summary["criteria"], "log_evidence", (total / 4000.0).ln(), 0.3);
    let mut below = 0.0;
    let median = evidences.iter().position(|evidence| {
        below += evidence;
        below > total / 2.0
    });
    // The posterior's deviation is a ninth of the noise, and the draws are worth over 500.
    let noise = noises[median.unwrap()];
    assert_near(&summary["criteria"]["noise"], noise, 4.0 * 1.25 * noise / 9.0 / 500f64.sqrt());
}

#[test]
#[ignore = "slow"]
fn plain_sgd_is_the_posterior_only_on_white_features_at_the_right_rate() {
    let lab = Lab::new();
    let answers = |run: &str, flags: &str| {
        lab.run(&format!("train {run} --config mandt {flags}"));
        lab.run(&format!("sample {run} --sampler smc"));
        lab.json(&format!("compare {run}"))["answers"].take()
    };
    assert_eq!(answers("right", "")["posterior"]["answer"], "yes");
    let twice = answers("twice", "--lr 0.0625");
    assert_eq!((&twice["posterior"]["answer"], &twice["tempered"]["answer"]), (&"no".into(), &"yes".into()));
    // The formula is the limit of small rates, and takes the residuals' variance to be exactly s².
    assert_near(&twice["tempered"]["nbeta"], 1024.0, 200.0);
    let stretched = answers("stretched", "--set data.stretch=2 --set smc.coldest=4096");
    assert_eq!((&stretched["posterior"]["answer"], &stretched["tempered"]["answer"]), (&"no".into(), &"no".into()));
}

#[test]
#[ignore = "slow"]
fn the_llc_and_sgld_have_the_posteriors_scale_however_small_the_noise() {
    let lab = Lab::new();
    for noise in [0.5, 0.003] {
        let flags =
            "--config mandt --seeds 8 --epochs 400 --lr 0.002 --set sgd.sampling=shuffle --set llc.localization=1";
        lab.run(&format!("train run{noise} {flags} --set data.noise={noise}"));
        let summary = lab.json(&format!("sample run{noise} --sampler sgld --set sgld.thin=20 --set sgld.burn_in=1000"));
        let nbeta = 512.0 / noise / noise;
        assert_near(&summary["llc"]["nbeta"], nbeta / 512f64.ln(), 1e-3);
        // A regular model has d/2.
        assert_near(&summary["llc"]["mean"], 2.5, 0.25);
        let least = summary["sgd"]["loss"].number();
        assert_near(&summary["sgld"]["mean_loss"], least + 2.5 / nbeta, 0.3 / nbeta);
    }
}

/// Two features and two targets far from the unit scale.
fn table(rows: u32) -> String {
    let row = |i: u32| {
        let (a, b, wobble) = (f64::from(i).sin(), f64::from(3 * i).cos(), f64::from(i * i).sin());
        format!("{a},{},{b},{}\n", 500.0 + 100.0 * a + 40.0 * wobble, 0.01 * (b - a + 0.5 * wobble))
    };
    "a,price,b,rate\n".to_owned() + &(0..rows).map(row).collect::<String>()
}

#[test]
fn every_command_works_on_several_targets_and_predicts_in_their_own_units() {
    let lab = Lab::with_figures();
    lab.write("table.csv", table(60));
    let flags = "--config small.toml --data table.csv --set data.label=price,rate --set data.test=0.2 --lr 1e-7";
    let said = lab.run(&format!("train raw {flags} --set likelihood.noise=20 --set data.standardize=false"));
    let standardised = advice(&said.err, "[target_scale]").replace("train raw-standardize-true", "study run");
    let summary = lab.json(&format!("{standardised} --lr 0.05"));
    assert!(
        !warns(&summary, "target_scale") && summary["sgd"]["accuracy"].is_null() && summary["masses"]["smc"].is_array()
    );
    // The noise of `price` is 28, and `rate` adds nothing to the mean of the squares.
    assert_near(&summary["predictive"]["smc"]["rmse"], 28.0 / 2f64.sqrt(), 8.0);
    assert!(lab.read("run/test.csv").starts_with("a,b,price,rate\n"));
    assert_has(&lab.read("run/report.html"), "observed rate");

    lab.write("points.csv", "b,a\n0,0.5\n");
    lab.run("predict run points.csv out.csv");
    for (column, expected, tolerance) in
        [("smc_mean_price", 550.0, 25.0), ("sgd_mean_rate", -0.005, 0.004), ("smc_sd_price", 33.0, 12.0)]
    {
        assert_near(&lab.numbers("out.csv", column)[0].into(), expected, tolerance);
    }
    for line in [
        "predict run table.csv out.csv",
        "predict run run/test.csv out.csv",
        "history run --checkpoints 2 --seeds-per-cluster 1",
        "lemma run --members 1 --length 20",
    ] {
        lab.run(line);
    }
    lab.run("export run nets.safetensors");
    lab.run("import again nets.safetensors --config run/config.toml");
    assert_eq!(lab.column("again/solutions.csv", "loss"), lab.column("run/solutions.csv", "loss"));
    // Another noise changes the posterior and the LLC, and not the training.
    assert_eq!(lab.run("study run --set likelihood.noise=1").computed().len(), 3);
}

#[test]
fn the_task_follows_the_labels_unless_it_is_said() {
    let lab = Lab::new();
    let rows = |label: fn(u32) -> String| {
        (0..40).map(|i| format!("{},{}\n", f64::from(i).sin(), label(i))).collect::<String>()
    };
    let [few, many, fine]: [fn(u32) -> String; 3] =
        [|i| (i % 5).to_string(), |i| (i * 7 % 41).to_string(), |i| format!("{}.5", i % 3)];
    for (case, (label, flags, read)) in [
        (few, "", "classes from 0"),
        (few, "--set data.task=regression", "a regression"),
        (many, "", "a regression"),
        (fine, "", "a regression"),
    ]
    .into_iter()
    .enumerate()
    {
        lab.write("table.csv", rows(label));
        assert_has(&lab.run(&format!("train run{case} --data table.csv --seeds 1 --epochs 1 {flags}")).err, read);
    }
    lab.write("table.csv", rows(|i| (3 + i % 6).to_string()));
    lab.refuses(2, "train run --data table.csv", "--set data.task=classification or --set data.task=regression");
}

#[test]
fn a_wrong_regression_is_named() {
    let lab = Lab::new();
    for (name, rows) in [("gap", "4,\n"), ("infinite", "4,inf\n"), ("word", "4,high\n")] {
        lab.write(&format!("{name}.csv"), format!("x,y\n1,0.5\n2,1.25\n{rows}3,0.75\n5,0.1\n"));
    }
    lab.write("constant.csv", "x,y\n1,2.5\n2,2.5\n3,2.5\n");
    for (flags, cause) in [
        ("--data gap.csv", "line 4: the value of `y` is missing"),
        ("--data infinite.csv", "`inf` in column `y` is not a finite number"),
        ("--data word.csv", "`high` in column `y`"),
        ("--data constant.csv --set data.task=regression", "the target `y` is constant"),
        ("--data sine --set likelihood.noise=small", "expected \"learn\" or a number"),
        ("--data sine --set data.noise=0", "a noise of 0"),
        ("--data sine --set likelihood.noise=0", "a noise of 0"),
        ("--data sine --set likelihood.noise=1e-6", "the limits are"),
        ("--data sine --set smc.coldest=1000", "at least n/s² = 12800"),
        ("--data sine --set network.logits=2", "this is a regression"),
        ("--set likelihood.noise=0.1", "these labels are classes"),
        ("--set data.task=regression", "`moons` is a classification"),
        ("--hidden ''", "or `none`"),
    ] {
        lab.refuses(2, &format!("study run {flags}"), cause);
    }
}

#[test]
#[ignore = "slow"]
fn the_direct_test_sees_the_weights_of_linear_networks() {
    let lab = Lab::new();
    for (run, shape) in [("bare", "--hidden none"), ("deep", "--hidden 3 --set network.activation=linear")] {
        lab.run(&format!("sample {run} --sampler smc --set data.n=64 {shape}"));
        for (nbeta, answer) in [(64, "yes"), (4, "no")] {
            lab.run(&format!("export {run} draws.safetensors --what smc --nbeta {nbeta}"));
            let other = format!("{run}{nbeta}");
            lab.run(&format!("import {other} draws.safetensors --config {run}/config.toml --set smc.particles=240"));
            lab.run(&format!("sample {other} --sampler smc"));
            let summary = lab.json(&format!("compare {other}"));
            let in_weights = summary["two_sample"]
                .as_array()
                .unwrap()
                .iter()
                .find(|row| row["space"] == "weights" && row["nbeta"] == 64.0);
            assert_eq!(summary["answers"]["posterior"]["answer"], answer, "{other}");
            assert_eq!(in_weights.unwrap()["tv_interval"][0].number() > 0.2, answer == "no", "{other}");
        }
    }
}

#[test]
fn a_sweep_of_posteriors_trains_nothing_and_favours_the_true_model() {
    let lab = Lab::with_figures();
    let flags = "--only smc --set data.n=64 --set data.noise=0.4 --set smc.particles=64 --grid network.hidden=4,none";
    for (source, best) in [("linear", "none"), ("sine", "4")] {
        let said = lab.run(&format!("sweep {source} --data {source} {flags}"));
        assert_eq!(said.computed(), ["smc", "smc"]);
        assert_has(&said.out, &format!("highest for `network.hidden={best}`"));
        assert_eq!(lab.column(&format!("{source}/sweep.csv"), "rank"), ["1", "2"]);
    }
    assert!(lab.path("sine/plots/evidence_network_hidden.png").exists());
    assert_has(&lab.read("sine/cells/network.hidden=4/report.html"), "90% of new points");
    assert_has(&lab.run("sweep sine --only smc --grid data.n=32,64 --hidden none").out, "different data");
}

#[test]
fn a_lambda_above_half_the_parameters_is_doubted() {
    let lab = Lab::new();
    for (sigma, is_doubted) in [(1.0, false), (0.05, true)] {
        let summary = lab.json(&format!("sample run --sampler smc --config mandt --set prior.sigma={sigma}"));
        assert_eq!(warns(&summary, "lambda_too_large"), is_doubted, "{}", summary["criteria"]);
    }
}

#[test]
fn densities_and_criteria_are_in_the_labels_own_units() {
    let lab = Lab::new();
    // The two are the same once they are standardized.
    let [metres, centimetres] = [1.0, 128.0].map(|unit| {
        let row = |i| format!("{},{}", wobble(i), unit * (wobble(i) + 0.5 * wobble(i + 99)));
        lab.write(&format!("{unit}.csv"), crate::support::table("x,y", 40, row));
        lab.json(&format!(
            "judge {unit} --config small.toml --data {unit}.csv --hidden none --set data.standardize=true"
        ))
    });
    for (place, points) in [
        ("/criteria/log_evidence", -40.0),
        ("/smc/log_evidence", -40.0),
        ("/ladder/0/log_evidence", -40.0),
        ("/criteria/waic", 40.0),
        ("/criteria/wbic", 40.0),
        ("/predictive/smc/log_loss", 1.0),
        ("/scoreboard/0/log_loss", 1.0),
        ("/ladder/0/log_z", 0.0),
        ("/criteria/noise", 0.0),
    ] {
        let expected = metres.pointer(place).unwrap().number() + points * 128f64.ln();
        assert_near(centimetres.pointer(place).unwrap(), expected, 1e-6);
    }
}

#[test]
fn an_unreliable_waic_is_marked_wherever_it_appears() {
    let lab = Lab::with_figures();
    // With few rows, each one's likelihood depends much on the weights.
    for (rows, is_reliable) in [(8, false), (512, true)] {
        let flags = format!("--only smc --data linear --hidden none --set data.n={rows} --grid prior.sigma=1,2");
        lab.run(&format!("sweep {rows} {flags} --set smc.particles=64"));
        let said = lab.run(&format!("sample {rows}/cells/prior.sigma=1 --sampler smc")).out;
        let page = lab.read(&format!("{rows}/cells/prior.sigma=1/report.html"));
        assert_eq!([said.contains("(unreliable)"), page.contains("is unreliable")], [!is_reliable; 2], "{said}");
        assert_eq!(
            lab.column(&format!("{rows}/sweep.csv"), "waic_reliable"),
            [if is_reliable { "yes" } else { "no" }; 2]
        );
        assert_eq!(lab.read(&format!("{rows}/plots/evidence_prior_sigma.svg")).contains("WAIC"), is_reliable);
    }
}
