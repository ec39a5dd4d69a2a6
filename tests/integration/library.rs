//! The public API, used as a Rust program would use it.

use std::f64::consts::TAU;

use moonbayes::ndarray::{Array2, Array3, Axis, array};
use moonbayes::{
    Answer, DrawCount, Error, Estimate, Fault, LlcSampler, LlcSettings, LossProblem, Problem, Sample, SgdSettings,
    SmcSettings,
};
use moonbayes_core::random::Key;

use crate::support::{Lab, assert_has, row, wobble};

const ROWS: usize = 50;
const NOISE: f64 = 0.5;

/// y = w·x with noise, and a standard normal prior on w. Everything about it has a closed form.
struct Line {
    x: Array2<f64>,
    y: Array2<f64>,
}

impl Line {
    fn new() -> Self {
        let x = Array2::from_shape_fn((ROWS, 1), |(row, _)| wobble(row as u32));
        let y = Array2::from_shape_fn((ROWS, 1), |(row, _)| 0.8 * x[[row, 0]] + NOISE * wobble(1000 + row as u32));
        Self { x, y }
    }

    fn problem(&self) -> Problem {
        Problem::regression(self.x.view(), self.y.view()).hidden(&[]).bias(false).noise(NOISE).build().unwrap()
    }

    /// The posterior's mean and standard deviation of w.
    fn posterior(&self) -> (f64, f64) {
        let precision = 1.0 + (&self.x * &self.x).sum() / (NOISE * NOISE);
        ((&self.x * &self.y).sum() / (NOISE * NOISE) / precision, precision.sqrt().recip())
    }

    fn log_evidence(&self) -> f64 {
        let (mean, deviation) = self.posterior();
        let at_zero =
            -0.5 * ROWS as f64 * (TAU * NOISE * NOISE).ln() - (&self.y * &self.y).sum() / (2.0 * NOISE * NOISE);
        at_zero + 0.5 * (mean / deviation).powi(2) + deviation.ln()
    }

    /// Independent normal draws about the posterior's mean, at this multiple of its spread.
    fn draws(&self, width: f64) -> Array2<f32> {
        let ((mean, deviation), mut random) = (self.posterior(), Key::new("line").stream());
        Array2::from_shape_simple_fn((1000, 1), || (mean + width * deviation * random.normal()) as f32)
    }
}

/// As many draws as the default has, with an error that is itself well known.
fn many_replicates() -> SmcSettings {
    let mut settings = SmcSettings::default();
    (settings.replicates, settings.effort, settings.draws) = (16, 4.0, DrawCount::Each(4));
    settings
}

#[track_caller]
fn assert_contains(estimate: Estimate, exact: f64, largest_error: f64) {
    assert!((estimate.value - exact).abs() < 4.0 * estimate.error(), "{estimate} is far from {exact}");
    assert!(estimate.error() < largest_error, "{estimate}");
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, cause: &str) {
    match result {
        Err(Error::Input(message)) => assert_has(&message, cause),
        Err(other) => panic!("`{other}` is not about the input"),
        Ok(_) => panic!("nothing was said about `{cause}`"),
    }
}

#[test]
fn a_posterior_from_arrays_is_the_closed_form() {
    let line = Line::new();
    let posterior = line.problem().sample(&many_replicates()).unwrap();
    let (mean, deviation) = line.posterior();
    assert!(posterior.checks().is_sound() && posterior.nbeta() == ROWS as f64 / (NOISE * NOISE));
    assert_contains(posterior.log_evidence(), line.log_evidence(), 0.1);
    assert_contains(posterior.lambda(), 0.5, 0.1);

    // A tenth of the deviation is three errors of the mean of 1,024 draws, and four of their deviation.
    let predictions = posterior.predict(array![[3.0]].view()).unwrap();
    assert!((predictions.mean[[0, 0]] - 3.0 * mean).abs() < 0.4 * deviation);
    assert!((predictions.spread[[0, 0]] / (3.0 * deviation) - 1.0).abs() < 0.1);
    let with_noise = predictions.standard_deviation.unwrap()[[0, 0]];
    assert!((with_noise - NOISE.hypot(3.0 * deviation)).abs() < 0.01);

    let hotter = posterior.draws_at(posterior.nbeta() / 4.0).unwrap();
    assert!((f64::from(hotter.std(1.0)) / deviation - 2.0).abs() < 0.25);
}

#[test]
fn the_evidence_of_standardized_targets_is_in_their_own_units() {
    let mut line = Line::new();
    for column in [&mut line.x, &mut line.y] {
        *column = (&*column - column.mean().unwrap()) / column.std(0.0);
    }
    let prices = 300.0 + 20.0 * &line.y;
    let problem = Problem::regression(line.x.view(), prices.view()).hidden(&[]).bias(false).noise(NOISE);
    let posterior = problem.standardize(true).build().unwrap().sample(&many_replicates()).unwrap();
    assert_contains(posterior.log_evidence(), line.log_evidence() - ROWS as f64 * 20f64.ln(), 0.1);
}

#[test]
fn exact_draws_are_the_posterior_and_narrow_ones_are_not() {
    let line = Line::new();
    let problem = line.problem();
    let posterior = problem.sample(&SmcSettings::default()).unwrap();
    for (width, answer, faults) in [(1.0, Answer::Yes, &[][..]), (0.3, Answer::No, &[Fault::TooNarrow])] {
        let draws = line.draws(width);
        let predictions =
            Array3::from_shape_fn((1000, ROWS, 1), |(draw, point, _)| f64::from(draws[[draw, 0]]) * line.x[[point, 0]]);
        for sample in [
            Sample::of_networks(&problem, draws.view()),
            Sample::of_chains(&problem, draws.view().into_shape_with_order((4, 250, 1)).unwrap()),
            Sample::of_predictions(&problem, predictions.view()),
        ] {
            let comparison = posterior.compare(&sample.unwrap()).unwrap();
            assert_eq!((comparison.answer, &comparison.faults[..]), (answer, faults), "at a width of {width}");
            let ratio = comparison.spread_ratio;
            assert!(ratio.low() < width && width < ratio.high() && ratio.high() < 1.25 * width, "{ratio}");
        }
    }
    assert_eq!(posterior.floor().unwrap().answer, Answer::Yes);
}

#[test]
fn a_loss_of_your_own_has_the_same_posterior() {
    let line = Line::new();
    let [xx, xy, yy] = [&line.x * &line.x, &line.x * &line.y, &line.y * &line.y].map(|terms| terms.mean().unwrap());
    let negative_log_likelihood = |w: &[f64], gradient: &mut [f64]| {
        gradient[0] = (w[0] * xx - xy) / NOISE.powi(2);
        0.5 * ((w[0] * w[0] * xx - 2.0 * w[0] * xy + yy) / NOISE.powi(2) + (TAU * NOISE * NOISE).ln())
    };
    let posterior =
        LossProblem::new(negative_log_likelihood, ROWS, &[1.0]).unwrap().sample(&many_replicates()).unwrap();
    let ((mean, deviation), draws) = (line.posterior(), posterior.draws().mapv(f64::from));
    assert_contains(posterior.log_evidence(), line.log_evidence(), 0.1);
    assert!((draws.mean().unwrap() - mean).abs() < 0.13 * deviation && (draws.std(1.0) / deviation - 1.0).abs() < 0.1);
}

#[test]
fn a_posterior_that_fails_a_check_is_given_only_on_request() {
    // The checks find that this gradient is not the loss's.
    let wrong = |w: &[f64], gradient: &mut [f64]| {
        gradient[0] = 3.0 * w[0];
        0.5 * w[0] * w[0]
    };
    let (problem, mut settings) = (|| LossProblem::new(wrong, 100, &[1.0]).unwrap(), SmcSettings::default());
    settings.budget = 1e-3;
    assert_has(&problem().sample(&settings).err().unwrap().to_string(), "the posterior failed");
    assert!(!problem().sample_unchecked(&settings).unwrap().checks().is_sound());
}

#[test]
fn the_library_and_the_command_give_the_same_numbers() {
    let lab = Lab::new();
    lab.run("study run --config small.toml --data tiny.csv --set llc.sampler=hmc");
    let summary = lab.json("judge run");
    let [x1, x2, labels] = ["x1", "x2", "label"].map(|column| lab.numbers("tiny.csv", column));
    let features = Array2::from_shape_fn((labels.len(), 2), |(row, column)| [&x1, &x2][column][row]);
    let labels: Vec<usize> = labels.iter().map(|&label| label as usize).collect();
    let problem = Problem::classification(features.view(), &labels).hidden(&[4, 4]).build().unwrap();

    let mut sgd = SgdSettings::default();
    (sgd.seeds, sgd.lr, sgd.epochs) = ((0..40).collect(), 0.05, 100);
    let solutions = moonbayes::train(&problem, &sgd).unwrap();
    assert_eq!(
        Vec::from_iter(solutions.iter().map(|solution| solution.loss)),
        lab.numbers("run/solutions.csv", "loss")
    );

    let mut llc = LlcSettings::default();
    assert_eq!(moonbayes::estimate_llcs(&problem, &solutions[..6], &llc).unwrap().len(), 6);
    // Chains that hardly move give an LLC near zero.
    let mut stuck = llc.clone();
    (stuck.sampler, stuck.step) = (LlcSampler::Corrected, 1e-9);
    assert_has(&moonbayes::estimate_llcs(&problem, &solutions, &stuck).unwrap_err().to_string(), "biased");
    (llc.sampler, llc.chains, llc.steps, llc.burn_in) = (LlcSampler::Hmc, 2, 96, 32);
    let estimates = moonbayes::estimate_llcs(&problem, &solutions, &llc).unwrap();
    assert_eq!(Vec::from_iter(estimates.iter().map(|estimate| estimate.llc)), lab.numbers("run/solutions.csv", "llc"));

    let mut smc = SmcSettings::default();
    (smc.replicates, smc.draws, smc.tolerance) = (2, DrawCount::Each(1), 100.0);
    let posterior = problem.sample(&smc).unwrap();
    assert_eq!(summary["smc"]["log_evidence"], posterior.log_evidence().value);
    let comparison = posterior.compare(&Sample::of_solutions(&problem, &solutions).unwrap()).unwrap();
    assert_eq!(row(&summary, "sgd")["distance"], comparison.distance.value);
}

#[test]
fn a_real_table_is_predicted_in_its_own_units() {
    let lab = Lab::new();
    lab.run("train run --data iris3 --seeds 1 --epochs 1");
    let header = lab.read("run/data.csv");
    let names: Vec<&str> = header.lines().next().unwrap().split(',').take(4).collect();
    let columns: Vec<Vec<f64>> = names.iter().map(|name| lab.numbers("run/data.csv", name)).collect();
    let features = Array2::from_shape_fn((150, 4), |(row, column)| 100.0 + 50.0 * columns[column][row]);
    let labels: Vec<usize> = lab.numbers("run/data.csv", "label").iter().map(|&label| label as usize).collect();

    let start = || Problem::classification(features.view(), &labels).hidden(&[]);
    assert_refused(start().build(), "call `standardize(true)`");
    let posterior = start().standardize(true).build().unwrap().sample(&SmcSettings::default()).unwrap();
    let probabilities = posterior.predict(features.view()).unwrap().mean;
    assert!(probabilities.sum_axis(Axis(1)).iter().all(|total| (total - 1.0).abs() < 1e-5));
    let right = labels.iter().enumerate().filter(|&(row, &label)| probabilities[[row, label]] > 0.5).count();
    assert!(right >= 140 && posterior.scores().accuracy.value > 0.93, "{right}");
}

#[test]
fn bad_arrays_are_refused_with_their_cause() {
    let x = array![[0.5], [-1.0], [1.0], [0.0]];
    let classes = |labels: &[usize]| Problem::classification(x.view(), labels).hidden(&[]);
    assert_refused(classes(&[0, 1, 1]).build(), "4 rows of features and 3 labels");
    assert_refused(classes(&[1, 2, 1, 2]).build(), "no training row has the class 0");
    assert_refused(classes(&[0, 1, 0, usize::MAX]).build(), "the number of classes");
    assert_refused(classes(&[0, 1, 0, 1]).noise(1.0).build(), "is for regression");
    assert_refused(classes(&[0, 1, 0, 1]).prior_sigma(0.0).build(), "sigma");
    assert_refused(classes(&[0, 1, 0, 1]).test_labels(x.view(), &[0, 1, 2, 1]).build(), "has the class 2");
    assert_refused(classes(&[0, 1, 0, 1]).test_targets(x.view(), x.view()).build(), "features and targets");
    let gap = array![[0.5], [f64::NAN], [1.0], [0.0]];
    assert_refused(Problem::regression(x.view(), gap.view()).noise(1.0).build(), "target 0 is NaN in row 1");
    assert_refused(LossProblem::new(|_: &[f64], _: &mut [f64]| 0.0, 10, &[]), "the number of parameters");

    let problem = classes(&[0, 1, 0, 1]).build().unwrap();
    let mut settings = SmcSettings::default();
    settings.particles = 1;
    assert_refused(problem.sample(&settings), "smc.particles");
    (settings.particles, settings.budget) = (32, 1e-9);
    assert_refused(problem.sample(&settings), "raise `budget`");
    settings.budget = 1.0;
    let posterior = problem.sample(&settings).unwrap();
    assert_refused(posterior.predict(array![[1.0, 2.0]].view()), "the points have 2 features");
    assert_refused(posterior.predict(gap.view()), "NaN");
    assert_refused(posterior.draws_at(1e6), "nbeta must be from");
    assert_refused(Sample::of_networks(&problem, array![[1.0]].view()), "draw 0 has 1 parameters");
    assert_refused(Sample::of_networks(&problem, array![[1.0, f32::NAN]].view()), "NaN");
    assert_refused(Sample::of_chains(&problem, Array3::zeros((0, 5, 2)).view()), "no draws");
    assert_refused(Sample::of_predictions(&problem, Array3::from_elem((3, 4, 1), 1.5).view()), "probabilit");
    let of_another = Sample::of_networks(&Line::new().problem(), array![[1.0]].view()).unwrap();
    assert_refused(posterior.compare(&of_another), "each draw has 1 numbers, and the posterior's problem needs 2");
}

#[test]
fn each_fault_of_an_llc_gets_its_warning() {
    let quadratic = |w: &[f64], gradient: &mut [f64]| {
        gradient.copy_from_slice(w);
        0.5 * w.iter().map(|w| w * w).sum::<f64>()
    };
    let codes = |centre: f64, step: f64| {
        let mut settings = LlcSettings::default();
        (settings.sampler, settings.step, settings.steps) = (LlcSampler::Sgld, step, 2000);
        (settings.nbeta, settings.localization, settings.burn_in, settings.chains) = (Some(82.07), 1.0, 400, 32);
        let estimate = moonbayes::estimate_llc(&quadratic, &[centre; 8], &settings, 0).unwrap();
        Vec::from_iter(estimate.warnings().into_iter().map(|warning| warning.code))
    };
    assert!(codes(0.0, 1e-3).is_empty());
    let assert_gives = |centre, step, code: &str| assert_eq!(codes(centre, step), [code]);
    assert_gives(1.0, 1e-3, "llc_negative");
    assert_gives(0.0, 0.04, "llc_too_large");
    assert_gives(0.0, 0.1, "llc_diverged");
    assert_gives(0.0, 1e-6, "llc_rising");
}
