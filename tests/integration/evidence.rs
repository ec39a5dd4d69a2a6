//! The learned noise and the evidence's interval, held against a line whose posterior is known up to one integral.

use std::f64::consts::TAU;

use moonbayes::ndarray::{Array2, array};
use moonbayes::{Activation, Estimate, LossProblem, Problem, SmcSettings};
use moonbayes_core::random::Key;
use moonbayes_core::stats::log_sum_exp;

use crate::support::{Lab, Number, advice, assert_has, assert_near, row, table, warns, wobble};

/// y = w·x with noise, and a standard normal prior on w.
struct Line {
    x: Array2<f64>,
    y: Array2<f64>,
}

/// One value of the noise s, with the log evidence there and the posterior of w given it.
struct AtNoise {
    noise: f64,
    log_evidence: f64,
    mean: f64,
    variance: f64,
}

impl Line {
    fn new(rows: usize, slope: f64, noise: f64, seed: u64) -> Self {
        let mut random = Key::new("line").with(seed).stream();
        let x = Array2::from_shape_simple_fn((rows, 1), || random.normal());
        Self { y: x.mapv(|x| slope * x + noise * random.normal()), x }
    }

    fn problem(&self) -> Problem {
        Problem::regression(self.x.view(), self.y.view()).hidden(&[]).bias(false).standardize(false).build().unwrap()
    }

    /// Evenly over the prior of log s.
    fn grid(&self) -> Vec<AtNoise> {
        let [xx, xy, yy] = [(&self.x, &self.x), (&self.x, &self.y), (&self.y, &self.y)].map(|(a, b)| (a * b).sum());
        let at = |node: u32| {
            let noise = self.y.std(0.0) * 10f64.powf((f64::from(node) + 0.5) / 2500.0 - 3.0);
            let variance = 1.0 / (1.0 + xx / (noise * noise));
            let mean = variance * xy / (noise * noise);
            let at_zero = self.y.len() as f64 * (TAU * noise * noise).ln() + yy / (noise * noise);
            AtNoise { noise, log_evidence: 0.5 * (mean * mean / variance + variance.ln() - at_zero), mean, variance }
        };
        (0..10_000).map(at).collect()
    }

    fn log_evidence(&self) -> f64 {
        log_sum_exp(&Vec::from_iter(self.grid().iter().map(|at| at.log_evidence))) - 10_000f64.ln()
    }

    fn expectation(&self, of: impl Fn(&AtNoise) -> f64) -> f64 {
        let total = self.log_evidence() + 10_000f64.ln();
        self.grid().iter().map(|at| (at.log_evidence - total).exp() * of(at)).sum()
    }

    /// The share of the noise's posterior that lies below this.
    fn share_below(&self, noise: f64) -> f64 {
        self.expectation(|at| f64::from(at.noise < noise))
    }
}

fn contains(estimate: Estimate, exact: f64) -> bool {
    (estimate.low()..=estimate.high()).contains(&exact)
}

#[test]
fn a_line_with_a_learned_noise_has_the_evidence_noise_and_predictive_density_of_the_closed_form() {
    for rows in [6, 400] {
        let (line, test) = (Line::new(rows, 0.8, 0.3, 0), Line::new(20, 0.8, 0.3, 1));
        let problem = Problem::regression(line.x.view(), line.y.view()).hidden(&[]).bias(false).standardize(false);
        let mut settings = SmcSettings::default();
        (settings.replicates, settings.tolerance) = (16, 0.15);
        let posterior = problem.test_targets(test.x.view(), test.y.view()).build().unwrap().sample(&settings).unwrap();
        let evidence = posterior.log_evidence();
        assert!((evidence.value - line.log_evidence()).abs() < 0.15, "{evidence} for {}", line.log_evidence());

        // The 4,096 draws are taken to be worth half their number.
        let noise = posterior.noise().unwrap();
        for (found, share) in [(noise.low(), 0.025), (noise.value, 0.5), (noise.high(), 0.975)] {
            assert_near(&line.share_below(found).into(), share, 4.0 * (share * (1.0 - share) / 2048.0).sqrt());
        }
        let log_density = |(x, y): (&f64, &f64)| {
            let density = |at: &AtNoise| {
                let variance = at.noise * at.noise + x * x * at.variance;
                (-0.5 * (y - at.mean * x).powi(2) / variance).exp() / (TAU * variance).sqrt()
            };
            line.expectation(density).ln()
        };
        let exact = -test.x.iter().zip(&test.y).map(log_density).sum::<f64>() / 20.0;
        assert_near(&posterior.scores().log_loss.value.into(), exact, 0.1 / (rows as f64).sqrt());
        let deviation = posterior.predict(array![[0.0]].view()).unwrap().standard_deviation.unwrap()[[0, 0]];
        assert_near(&(deviation / line.expectation(|at| at.noise * at.noise).sqrt()).into(), 1.0, 0.05);
    }
}

#[test]
fn of_two_peaks_in_the_noise_the_higher_is_found() {
    // A steep line is either all noise, or a weight that the prior all but rules out.
    for (slope, is_fitted) in [(12.0, true), (17.0, false)] {
        let line = Line::new(20, slope, 0.05, 0);
        let grid = line.grid();
        let is_peak = |three: &&[AtNoise]| three[1].log_evidence > three[0].log_evidence.max(three[2].log_evidence);
        let peaks = Vec::from_iter(grid.windows(3).filter(is_peak).map(|three| three[1].log_evidence));
        assert!(peaks.len() == 2 && (peaks[0] > peaks[1]) == is_fitted, "{peaks:?}");

        let posterior = line.problem().sample(&SmcSettings::default()).unwrap();
        let (evidence, noise) = (posterior.log_evidence(), posterior.noise().unwrap());
        assert!((evidence.value - line.log_evidence()).abs() < 1.0, "{evidence} for {}", line.log_evidence());
        assert_near(&line.share_below(noise.value).into(), 0.5, 0.1);
    }
}

#[test]
#[ignore = "slow"]
fn a_network_finds_the_wave_that_a_first_peak_takes_for_noise() {
    let mut random = Key::new("wave").stream();
    let x = Array2::from_shape_simple_fn((100, 1), || 2.0 * random.uniform() - 1.0);
    let y = x.mapv(|x| 1.4 * (7.0 * x).sin() + 0.05 * random.normal());
    let problem = Problem::regression(x.view(), y.view()).hidden(&[8]).activation(Activation::Tanh).build().unwrap();
    let posterior = problem.sample(&SmcSettings::default()).unwrap();
    println!("log evidence {}, noise {}", posterior.log_evidence(), posterior.noise().unwrap());
    // The first peak is at the wave's own deviation, which is 1. Eight units do not fit it exactly, which adds a little.
    assert!((0.04..0.08).contains(&posterior.noise().unwrap().value));
}

/// How many of a hundred runs give an interval that contains the truth, and how many give no number.
fn coverage(run: impl Fn(u64) -> (Option<Estimate>, f64) + Sync) -> [usize; 2] {
    let runs = moonbayes_core::parallel::map(0..100, run);
    let covered = runs.iter().filter(|(found, exact)| found.is_some_and(|found| contains(found, *exact))).count();
    [covered, runs.iter().filter(|(found, _)| found.is_none()).count()]
}

#[test]
#[ignore = "slow"]
fn at_a_low_effort_the_interval_contains_the_evidence_or_there_is_no_number() {
    for effort in [0.03, 0.2, 1.0] {
        let mut settings = SmcSettings::default();
        (settings.effort, settings.tolerance) = (effort, 1000.0);
        let of_a_line = |seed: u64| {
            let line = Line::new(50, 0.8, 0.1, seed);
            (line.problem().sample(&settings).ok().map(|posterior| posterior.log_evidence()), line.log_evidence())
        };
        // L = ½·Σ hᵢ(wᵢ − cᵢ)², in thirteen dimensions with h from 1 to 10⁴.
        let of_a_gaussian = |seed: u64| {
            let mut random = Key::new("gaussian").with(seed).stream();
            let terms = Vec::from_iter((0..13).map(|i| (10f64.powf(f64::from(i) / 3.0), 1.5 * random.normal())));
            let loss = |w: &[f64], gradient: &mut [f64]| {
                (0..13).for_each(|i| gradient[i] = terms[i].0 * (w[i] - terms[i].1));
                (0..13).map(|i| 0.5 * gradient[i] * (w[i] - terms[i].1)).sum::<f64>()
            };
            let exact = terms.iter().map(|(h, centre)| -0.5 * (h.ln_1p() + centre * centre * h / (1.0 + h))).sum();
            let posterior = LossProblem::new(loss, 1, &[1.0; 13]).unwrap().sample(&settings);
            (posterior.ok().map(|posterior| posterior.log_evidence()), exact)
        };
        for (name, [covered, withheld]) in [("line", coverage(of_a_line)), ("Gaussian", coverage(of_a_gaussian))] {
            println!("{name} at effort {effort}: {covered} of 100 contain the truth, and {withheld} give no number");
            assert!(covered + withheld >= 90 && covered >= 50);
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_mode_that_some_replicates_lose_gets_the_particles_to_keep_it() {
    // Two wells. The far one ends up with all the mass, but has so little when they part that sixteen particles often lose it.
    let error = |place: u32| {
        let centre = 2.7 + 0.02 * f64::from(place);
        let loss = |w: &[f64], gradient: &mut [f64]| {
            let [near, far] = [0.5 * w[0] * w[0], 0.5 * (w[0] - centre).powi(2) - 0.02];
            gradient[0] = if near < far { w[0] } else { w[0] - centre };
            near.min(far)
        };
        let mut settings = SmcSettings::default();
        (settings.budget, settings.tolerance) = (0.1, 100.0);
        let posterior = LossProblem::new(loss, 1000, &[1.0]).unwrap().sample(&settings).ok()?;
        let exact = 20.0 - 0.5 * (1001f64.ln() + centre * centre * 1000.0 / 1001.0);
        Some(posterior.log_evidence().value - exact)
    };
    let errors = Vec::from_iter(moonbayes_core::parallel::map(0..8, error).into_iter().flatten());
    // The near well alone gives 16 less.
    assert!(errors.len() >= 4 && errors.iter().all(|error| error.abs() < 3.0), "{errors:?}");
}

/// A curve that a line does not fit, with a noise of 0.1, in units of a hundredth.
fn curve(lab: &Lab) {
    let row = |i| format!("{},{}", wobble(i), 100.0 * (wobble(i).abs() + 0.1 * wobble(i + 99)));
    lab.write("curve.csv", table("x,y", 60, row));
}

#[test]
fn a_tables_noise_is_learned_by_every_command_and_each_draw_has_its_own() {
    let lab = Lab::new();
    curve(&lab);
    let summary = lab.json("study run --config small.toml --data curve.csv --hidden 4 --set smc.draws=auto");
    let criteria = &summary["criteria"];
    assert_near(&criteria["label_noise"][0], 10.0, 2.0);
    let [low, noise, high] =
        ["/noise_interval/0", "/noise", "/noise_interval/1"].map(|at| criteria.pointer(at).unwrap().number());
    assert!(0.7 * noise < low && low < 0.9 * noise && high > 1.1 * noise);
    assert_near(&summary["nbeta"], 60.0 / noise / noise, 1e-6);
    assert!(summary["sgld"].is_object() && summary["llc"]["nbeta"].is_f64() && !warns(&summary, "noise_guessed"));
    assert_has(&lab.read("run/config.toml"), "[chosen.likelihood]\nnoise = \"learn\"");
    assert!(
        lab.run("study run").computed().is_empty()
            && lab.run("study run --set likelihood.noise=learn").computed().is_empty()
    );

    lab.write("points.csv", "x\n0.5\n");
    lab.run("predict run points.csv out.csv");
    assert_near(&lab.numbers("out.csv", "smc_sd_y")[0].into(), 10.5, 2.0);
    lab.run("export run draws.safetensors --what smc");
    let tensors = candle_core::safetensors::load(lab.path("draws.safetensors"), &candle_core::Device::Cpu).unwrap();
    let noises = tensors["noise"].to_vec1::<f32>().unwrap();
    assert!(noises.len() == 512 && noises.iter().filter(|&&one| f64::from(one) < noise).count() == 256);
    assert!(row(&lab.json("judge run own=draws.safetensors"), "own")["distance"].number() < 0.1);
}

#[test]
fn a_seeds_llc_does_not_depend_on_its_batch() {
    let lab = Lab::new();
    curve(&lab);
    let llcs = |run: &str, seeds: &str| {
        lab.run(&format!("train {run} --config small.toml --data curve.csv --seeds {seeds}"));
        lab.run(&format!("llc {run}"));
        lab.column(&format!("{run}/solutions.csv"), "llc")
    };
    assert_eq!(llcs("all", "0..24")[20..], llcs("some", "20..24"));
}

#[test]
fn a_network_that_interpolates_is_said_to() {
    let lab = Lab::new();
    lab.write("exact.csv", table("x,y", 12, |i| format!("{},{}", wobble(i), 0.5 * wobble(i))));
    let summary = lab.json("sample run --sampler smc --data exact.csv --hidden none");
    assert!(warns(&summary, "noise_at_limit") && summary["criteria"]["noise"].number() < 0.001);
}

#[test]
fn the_evidence_gets_work_until_it_is_within_the_tolerance_and_a_wider_one_stands_if_the_budget_ends() {
    let lab = Lab::new();
    let sample = "sample run --sampler smc --set data.n=32 --hidden 2";
    let first = lab.json(sample)["smc"].take();
    let stopped =
        lab.run(&format!("{sample} --set smc.tolerance=0.15 --set smc.budget={}", 2.0 * first["work"].number()));
    assert!(stopped.computed().is_empty() && stopped.out.contains("log evidence"), "{}", stopped.out);
    let narrow = lab.json(&advice(&stopped.err, "[smc_uncertain]"));
    let reach = narrow["smc"]["log_evidence_interval"][1].number() - narrow["smc"]["log_evidence"].number();
    assert!(reach <= 0.15 && narrow["smc"]["mean_loss"] == first["mean_loss"] && !warns(&narrow, "smc_uncertain"));
    // Shards make the first round, and the next command the rest.
    let again = sample.replace("run", "again") + " --set smc.tolerance=0.15";
    lab.together([0, 1].map(|shard| format!("{again} --shard {shard}/2")));
    assert!(lab.run("report again").computed().is_empty());
    assert_eq!(lab.json(&again)["criteria"], narrow["criteria"]);
}
