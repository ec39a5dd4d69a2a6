//! Samples a small network's posterior, queries it, and compares two methods with it:
//! `cargo run --release --example posterior`.

use moonbayes::ndarray::{Array2, array};
use moonbayes::{
    Activation, Comparison, Error, LlcSampler, LlcSettings, Posterior, Problem, Sample, SgdSettings, SmcSettings,
};

/// Sixty points of sin 2x, each a little off the curve.
fn data() -> (Array2<f64>, Array2<f64>) {
    let features = Array2::from_shape_fn((60, 1), |(row, _)| row as f64 / 15.0 - 2.0);
    let wobble = |row: usize| 0.28 * ((row * row) as f64).sin();
    let targets = Array2::from_shape_fn((60, 1), |(row, _)| (2.0 * features[[row, 0]]).sin() + wobble(row));
    (features, targets)
}

fn describe(posterior: &Posterior) -> Result<(), Error> {
    println!("The posterior passed its {} checks.", posterior.checks().all.len());
    println!("Its log evidence is {}, and its learning coefficient {}.", posterior.log_evidence(), posterior.lambda());

    let points = array![[0.5], [4.0]];
    let predictions = posterior.predict(points.view())?;
    for (row, x) in points.iter().enumerate() {
        println!("At x = {x} it predicts {:.2} ± {:.2}.", predictions.mean[[row, 0]], predictions.spread[[row, 0]]);
    }
    Ok(())
}

fn print(name: &str, comparison: &Comparison) {
    let Comparison { answer, distance, spread_ratio, .. } = comparison;
    println!("Does {name} follow it? {answer:?}. The distance is {distance}, and the spread ratio {spread_ratio}.");
}

fn main() -> Result<(), Error> {
    let (features, targets) = data();
    let problem = Problem::regression(features.view(), targets.view())
        .hidden(&[6])
        .activation(Activation::Tanh)
        .noise(0.2)
        .build()?;
    let posterior = problem.sample(&SmcSettings::default())?;
    describe(&posterior)?;

    // Each seed of SGD gives one network.
    let mut sgd = SgdSettings::default();
    sgd.lr = 0.1;
    sgd.epochs = 1000;
    let solutions = moonbayes::train(&problem, &sgd)?;
    print("SGD", &posterior.compare(&Sample::of_solutions(&problem, &solutions)?)?);

    // Your own method's networks go in as an array, with a row for each. These are from a hotter posterior.
    let draws = posterior.draws_at(posterior.nbeta() / 4.0)?;
    print("a tempered posterior", &posterior.compare(&Sample::of_networks(&problem, draws.view())?)?);

    let mut llc = LlcSettings::default();
    llc.sampler = LlcSampler::Hmc;
    for estimate in moonbayes::estimate_llcs(&problem, &solutions[..1], &llc)? {
        println!("The first seed's LLC is {:.2} ± {:.2}.", estimate.llc, estimate.standard_error);
        estimate.warnings().iter().for_each(|warning| eprintln!("warning: {}", warning.message));
    }
    Ok(())
}
